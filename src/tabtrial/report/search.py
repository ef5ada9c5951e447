"""The report's section on the search."""

from collections import Counter

import numpy as np
import pandas as pd

from tabtrial.metrics.base import Metric
from tabtrial.report import figures
from tabtrial.report.document import Block, Bullets, Figure, Grid, Text
from tabtrial.search.cache import TrialRecord
from tabtrial.search.plan import Plan
from tabtrial.search.selection import Winner, leaderboard
from tabtrial.search.studies import importances

# Fewer trials cannot be split into better and worse ones.
FEWEST_TRIALS_FOR_IMPORTANCE = 5
# For each study, and of failures. The rest would bury those that matter.
MOST_HYPERPARAMETERS = 4
MOST_CAUSES = 8
HEADINGS = {
    "study": "Study",
    "best": "Best trial",
    "default": "Default",
    "cv": "Tuned",
    "trials": "Trials",
    "pruned": "Pruned",
    "failed": "Failed",
    "seconds": "Seconds",
}


def search_blocks(plan: Plan, winner: Winner) -> list[Block]:
    """The leaderboard, the progress, the winner's weights, the hyperparameters that mattered, and any failures."""
    records = sorted((record for study in winner.studies.values() for record in study), key=lambda each: each.elapsed)
    board = pd.DataFrame(leaderboard(winner, plan.metric))[list(HEADINGS)].rename(columns=HEADINGS)
    caution = "The search selected on these scores, so they are optimistic: do not quote them."
    causes = Counter(f"{record.study}: {record.cause}" for record in records if record.state == "failed")
    return [
        Grid("leaderboard", board, f"Cross-validated {plan.metric.name}. {caution}"),
        *_progress(records, plan.metric),
        Figure("weights", figures.bars(winner.weights, "The served model's members", "Weight")),
        _hyperparameters(plan, winner),
        Bullets([f"Failed {count} times: {cause}" for cause, count in causes.most_common(MOST_CAUSES)]),
    ]


def _progress(records: list[TrialRecord], metric: Metric) -> list[Block]:
    trials = [(record.elapsed, score) for record in records if (score := record.score(metric)) is not None]
    if not trials:
        return []
    better = np.minimum if metric.lower_is_better else np.maximum
    best_so_far = better.accumulate([score for _, score in trials]).tolist()
    return [Figure("progress", figures.progress(trials, best_so_far, metric.name))]


def _hyperparameters(plan: Plan, winner: Winner) -> Block:
    lines = []
    for family in plan.families:
        study = winner.studies[family.name]
        if sum(record.state == "complete" for record in study) >= FEWEST_TRIALS_FOR_IMPORTANCE:
            ranked = list(importances(study, plan.space(family)).items())
            lines += [[family.name, name, importance] for name, importance in ranked[:MOST_HYPERPARAMETERS]]
    if not lines:
        return Text("No study completed five trials, which is the least for judging hyperparameter importance.")
    caption = "The hyperparameters that most set a study's best trials apart (PED-ANOVA). Rough where trials are few."
    return Grid("hyperparameters", pd.DataFrame(lines, columns=["Study", "Hyperparameter", "Importance"]), caption)

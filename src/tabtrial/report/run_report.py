"""The report of a run."""

from collections import Counter

import numpy as np
import pandas as pd

from tabtrial.data.privacy import FEWEST_SUMMARISED_SUBJECTS, are_enough
from tabtrial.data.profile import summary_by_outcome
from tabtrial.evaluation.curves import equal_bins
from tabtrial.evaluation.metrics import LOWER_IS_BETTER
from tabtrial.report import figures
from tabtrial.report.document import Block, Bullets, Document, Figure, Grid, Text
from tabtrial.report.facts import RunFacts
from tabtrial.report.performance import evaluation_summary, performance_blocks, subgroup_blocks
from tabtrial.search.selection import leaderboard
from tabtrial.search.studies import importances

MOST_LISTED, MOST_DRAWN_COLUMNS, FEWEST_TRIALS_FOR_IMPORTANCE = 100, 15, 5


def run_report(facts: RunFacts) -> Document:
    found = facts.assessment
    sections = {
        "Summary": [Text(facts.what_won()), *evaluation_summary(found, facts.cautions())],
        "Test performance": performance_blocks(found),
        "Decision threshold": [Text(facts.threshold())] if found.target.classes else [],
        "Subgroups": subgroup_blocks(found),
        "What drives the predictions": _explanation(facts),
        "Data": _data(facts),
        "The search": _search(facts),
        "Methods": [Text(facts.methods_paragraph()), _tripod(facts)],
    }
    return Document(f"{facts.name}: predicting {found.target.name}", sections)  # type: ignore[arg-type]


def _data(facts: RunFacts) -> list[Block]:
    table, target = facts.table, facts.table.target
    parts = {
        "Training": table.y[facts.train],
        "Outer folds" if facts.config.nested else "Test": facts.assessment.scorer.y,
    }
    sizes = pd.DataFrame({"Split": list(parts), "Rows": [len(y) for y in parts.values()]})
    for code, label in enumerate(target.classes[:12]):
        sizes[f"{target.name} = {label}"] = [
            f"{(y == code).sum():,} ({(y == code).mean():.1%})" for y in parts.values()
        ]
    if not target.classes:
        subjects = [table.subjects[facts.train], facts.assessment.scorer.row_subjects]
        sizes[f"{target.name}: mean (SD)"] = [
            f"{y.mean():.4g} ({y.std(ddof=1):.4g})" if are_enough(about) else "too few"
            for y, about in zip(parts.values(), subjects, strict=True)
        ]
    cut = f" The first {MOST_LISTED} of {len(table.features):,} are shown." * (len(table.features) > MOST_LISTED)
    blocks: list[Block] = [
        Grid("splits", sizes, "Rows and events."),
        Grid("columns", summary_by_outcome(table, table.features[:MOST_LISTED]), f"The columns used.{cut}"),
    ]
    if table.ignored:
        left_out = pd.DataFrame(list(table.ignored.items())[:MOST_LISTED], columns=["Column", "Reason"])
        blocks.append(Grid("left_out", left_out, "Columns left out."))
    return [*blocks, Bullets([finding.message for finding in facts.findings[:MOST_LISTED]])]


def _explanation(facts: RunFacts) -> list[Block]:
    predictor = facts.predictor
    values, contributions, subjects = facts.explained
    if not are_enough(subjects):
        return [Text("The rows explained are about too few subjects for their SHAP values to be shown.")]
    target, names = predictor.target, predictor.player_names
    sizes = np.abs(contributions).mean(axis=0)
    order = np.argsort(-sizes, kind="stable")
    effects = {}
    for player in order[:MOST_DRAWN_COLUMNS]:
        if player < len(predictor.background.players):
            column = predictor.background.players[player]
            is_ordered = predictor.schema.columns[column].kind in ("number", "date")
            effects[names[player]] = _binned_effects(values[:, column], contributions[:, player], subjects, is_ordered)
    what = target.name if not target.classes else "the predicted class's probability"
    what = f"the probability of {target.classes[target.positive]}" if target.task == "binary" else what
    largest = {names[player]: float(sizes[player]) for player in order[:MOST_DRAWN_COLUMNS]}
    importance = pd.DataFrame({"Column": [names[player] for player in order], "Mean absolute SHAP value": sizes[order]})
    return [
        Text(
            f"SHAP values of the whole served model on {len(values):,} rows: how far each column moves {what} from its "
            "average. They add up to each prediction. They describe the model, not causes."
        ),
        Figure("shap_importance", figures.bars(largest, "Mean absolute SHAP value", f"Effect on {what}")),
        Figure(
            "shap_summary",
            figures.shap_summary(effects, f"Effect on {what}"),
            "Each dot is the mean of at least five subjects.",
        ),
        Grid("shap", importance.head(MOST_DRAWN_COLUMNS), "The columns that matter most to the model."),
    ]


def _binned_effects(
    values: np.ndarray, contributions: np.ndarray, subjects: np.ndarray, is_ordered: bool
) -> list[tuple[float | None, float]]:
    known = np.flatnonzero(~np.isnan(values))
    bins = [np.flatnonzero(values == level) for level in np.unique(values[known])]
    if is_ordered and len(bins) > 5:
        bins = [known[rows] for rows in equal_bins(values[known], subjects[known], 7, FEWEST_SUMMARISED_SUBJECTS)]
    places = [index / max(len(bins) - 1, 1) if is_ordered else None for index in range(len(bins))]
    pairs = zip([*places, None], [*bins, np.flatnonzero(np.isnan(values))], strict=True)
    return [(place, float(contributions[rows].mean())) for place, rows in pairs if are_enough(subjects[rows])]


def _search(facts: RunFacts) -> list[Block]:
    winner, metric = facts.winner, facts.plan.metric
    titles = {"study": "Study", "best": "Best trial", "default": "Default", "cv": "Tuned", "trials": "Trials"}
    titles |= {"pruned": "Pruned", "failed": "Failed", "seconds": "Seconds"}
    board = pd.DataFrame(leaderboard(winner, metric))[list(titles)].rename(columns=titles)
    caption = (
        f"Cross-validated {metric}. The search selected on these scores, so they are optimistic: do not quote them."
    )
    blocks: list[Block] = [Grid("leaderboard", board, caption)]
    records = sorted(
        (record for study in winner.studies.values() for record in study), key=lambda record: record.elapsed
    )
    if trials := [
        (record.elapsed, record.metrics[f"cv_{metric}"]) for record in records if f"cv_{metric}" in record.metrics
    ]:
        best = (np.minimum if metric in LOWER_IS_BETTER else np.maximum).accumulate([score for _, score in trials])
        blocks.append(Figure("progress", figures.progress(trials, best.tolist(), metric)))
    blocks.append(Figure("weights", figures.bars(winner.weights, "The served model's members", "Weight")))
    lines = []
    for family in facts.plan.families:
        study = winner.studies[family.name]
        if sum(record.state == "complete" for record in study) >= FEWEST_TRIALS_FOR_IMPORTANCE:
            lines += [[family.name, *pair] for pair in list(importances(study, facts.plan.space(family)).items())[:4]]
    if lines:
        caption = (
            "The hyperparameters that most set a study's best trials apart (PED-ANOVA). Rough where trials are few."
        )
        blocks.append(
            Grid("hyperparameters", pd.DataFrame(lines, columns=["Study", "Hyperparameter", "Importance"]), caption)
        )
    else:
        blocks.append(Text("No study completed five trials, which is the least for judging hyperparameter importance."))
    causes = Counter(f"{record.study}: {record.cause}" for record in records if record.state == "failed")
    return [*blocks, Bullets([f"Failed {count} times: {cause}" for cause, count in causes.most_common(8)])]


def _tripod(facts: RunFacts) -> Grid:
    table, config = facts.table, facts.config
    n_incomplete = int(table.frame[table.features].isna().any(axis=1).sum())
    resampling = [name for name in facts.plan.resampling if name != "none"]
    items = {
        "Source of data": config.source or "For the authors: setting, dates, eligibility and treatments.",
        "Data preparation": f"{len(table.ignored)} columns were left out. The checks' findings are under Data.",
        "Outcome": f"{table.target.name} ({table.target.task}). For the authors: its definition, timing and blinding.",
        "Predictors": (
            f"{len(table.features):,} columns, listed under Data. For the authors: how and when they were measured."
        ),
        "Sample size": f"All {len(table.y):,} rows with an outcome were used. For the authors: why that is enough.",
        "Missing data": f"{n_incomplete:,} rows lack a predictor. Trees route missing values; other models use the "
        "training fold's median and an indicator.",
        "Partitioning": facts.split(),
        "Model building": facts.modelling(),
        "Class imbalance": f"Searched: {', '.join(resampling)}, with recalibration."
        if resampling
        else "No rebalancing was used.",
        "Fairness": f"Performance is given by {', '.join(config.subgroups)}."
        if config.subgroups
        else "No subgroups were examined.",
        "Model output": facts.output(),
        "Model performance": f"See Test performance. {facts.uncertainty()}",
        "Model specification": f"The MLflow model {facts.name} holds every parameter, and the code to predict.",
    }
    caption = "TRIPOD+AI topics that software can fill. This is an aid to reporting, not a claim of compliance."
    return Grid("tripod", pd.DataFrame(items.items(), columns=["Topic", "This run"]), caption)

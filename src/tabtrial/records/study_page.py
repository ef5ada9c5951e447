"""What a study's run holds in MLflow."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tabtrial.data.findings import counted
from tabtrial.families.base import Space
from tabtrial.metrics.base import Metric
from tabtrial.records.trial_page import OPTIMISTIC, cv_score
from tabtrial.report import study_figures
from tabtrial.report.search import FEWEST_TRIALS_FOR_IMPORTANCE
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.studies import importances, searched_space
from tabtrial.tracking.addresses import artifact_file, run_page
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.markdown import bullets, escaped, link, paragraphs
from tabtrial.tracking.recorder import RecordedStudy
from tabtrial.tracking.store import BEST_TAG

IMPORTANCE_FILE = "importance.svg"
PANELS_FILE = "hyperparameters.svg"
# The rest would bury those that matter.
MOST_CAUSES = 3


def study_entry(study: RecordedStudy, cache: Cache, metric: Metric) -> Entry:
    """A study's description, its best trial's params and scores, its progress and its figures."""
    best = study.best
    opening = f"{counted(len(study.records), 'trial')} of {escaped(best.study)}: {states_of(study.records)}."
    if not study.is_finished:
        opening += " The search stopped before its end."
    if best.state != "complete":
        return Entry(description=paragraphs(opening, failures_of(study.records)))

    scored = [record for record in study.records if record.score(metric) is not None]
    ranked = sorted(scored, key=lambda record: record.rank)
    space = searched_space(cache.attachments(best)["space"], ranked)
    shares = importances(ranked, space) if space and len(ranked) >= FEWEST_TRIALS_FOR_IMPORTANCE else {}
    files = _figures(ranked, space, shares, metric)
    best_link = link(best.name, run_page(study.best_run)) if study.best_run else escaped(best.name)
    panels_link = link("The score against each hyperparameter", run_page(study.run, PANELS_FILE))
    description = paragraphs(
        f"{opening} The best was {best_link}, with {cv_score(best, metric)}. {OPTIMISTIC}",
        failures_of(study.records),
        panels_link if PANELS_FILE in files else "",
        f"![Importance]({artifact_file(study.run, IMPORTANCE_FILE)})" if shares else "",
    )
    # Params cannot change, so they wait for the end of the search, and name the trial that they belong to.
    has_params_due = study.is_finished and not study.run.data.params
    return Entry(
        params={"trial": best.name} | best.params if has_params_due else {},
        metrics={f"cv_{name}": score for name, score in best.scores.items()},
        series=progress_of(study.records, metric),
        tags={BEST_TAG: best.name},
        files=files,
        description=description,
    )


def _figures(ranked: list[TrialRecord], space: Space, shares: dict[str, float], metric: Metric) -> dict[str, str]:
    if shares:
        files = {IMPORTANCE_FILE: study_figures.importance(shares)}
    else:
        needed = f"Importance takes {FEWEST_TRIALS_FOR_IMPORTANCE} complete trials that differ"
        files = {IMPORTANCE_FILE: study_figures.note(f"{needed}. Try a longer search.")}
    if space and ranked:
        files[PANELS_FILE] = study_figures.by_hyperparameter(ranked, space, metric)
    return files


def states_of(records: Iterable[TrialRecord]) -> str:
    """Such as "6 complete, 3 pruned"."""
    counts = Counter(record.state for record in records)
    return ", ".join(f"{counts[state]:,} {state}" for state in ("complete", "pruned", "failed") if counts[state])


def failures_of(records: Iterable[TrialRecord]) -> str:
    """The commonest causes of failed trials, as a list."""
    causes = Counter(record.cause for record in records if record.state == "failed")
    return bullets(f"{count:,} failed with {escaped(cause)}" for cause, count in causes.most_common(MOST_CAUSES))


def progress_of(records: Sequence[TrialRecord], metric: Metric) -> dict[str, dict[int, float]]:
    """The stepped metric `best_so_far`. Its step is the number of trials that had ended."""
    better = min if metric.lower_is_better else max
    steps: dict[int, float] = {}
    for step, record in enumerate(sorted(records, key=lambda record: (record.ended, record.number)), 1):
        scores = [score for score in (steps.get(step - 1), record.score(metric)) if score is not None]
        if scores:
            steps[step] = better(scores)
    return {"best_so_far": steps}

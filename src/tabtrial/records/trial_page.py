"""What a trial's run holds in MLflow."""

from collections.abc import Callable, Sequence
from typing import Any

from tabtrial.metrics.base import Metric
from tabtrial.report import figures
from tabtrial.report.document import shown
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.coordinator import OUT_OF_TIME
from tabtrial.search.studies import SURVIVING_SHARE
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.markdown import escaped, paragraphs

# A weight's path is logged as a metric at about so many steps.
MOST_PATH_STEPS = 12
# A trial's curve by its kind: how to draw it, and its title.
CURVES: dict[str, tuple[Callable[[Any, str], str], str]] = {
    "roc": (figures.roc, "out-of-fold ROC"),
    "residuals": (figures.residuals, "out-of-fold residuals"),
}
# How the names of an ensemble's weights begin, among its metrics.
MEMBER_WEIGHT = "weight."
FAMILY_WEIGHT = "family_weight."
OPTIMISTIC = "The search selected on cross-validated scores, so they are optimistic: quote the search's test scores."


def trial_entry(
    record: TrialRecord, ensembles: Sequence[TrialRecord], cache: Cache, metric: Metric, proper_loss: str
) -> Entry:
    """A trial's name, description, params, metrics and files. `ensembles` are the search's trials of ensembles."""
    attached = cache.attachments(record)
    paths = attached.get("details", {}).pop("weights_path", {})
    weights = _weights(record, ensembles)
    metrics = record.metrics | weights | {"fit_seconds": record.seconds}
    if record.bar is not None:
        # Its loss on a few folds is no metric: beside whole trials' losses, it could pass for the best.
        metrics["missed_bar_by"] = record.rung_losses[-1] - record.bar
    # MLflow plots runs against their params, and not against their metrics.
    params = record.params | {name: f"{weight:.4g}" for name, weight in weights.items()}
    # An ensemble's trial has no family, and no rows of its own.
    if record.rows:
        params |= {"family": record.study, "training_rows": record.rows}
    return Entry(
        params,
        metrics,
        series={f"weight_path.{name}": _thinned(path) for name, path in paths.items()},
        files=_files(record, attached, paths),
        name=_name(record),
        description=_description(record, metric, proper_loss),
    )


def _weights(record: TrialRecord, ensembles: Sequence[TrialRecord]) -> dict[str, float]:
    """With a zero for each member that only others use, so that the trials line up side by side."""
    if not record.weights:
        return {}
    members = sorted({name for other in ensembles if other.pool == record.pool for name in other.weights})
    by_family = {name: weight for name, weight in record.metrics.items() if name.startswith(FAMILY_WEIGHT)}
    return by_family | {MEMBER_WEIGHT + name: record.weights.get(name, 0.0) for name in members}


def _files(record: TrialRecord, attached: dict[str, Any], paths: dict[str, list[float]]) -> dict[str, object]:
    files: dict[str, object] = {}
    for kind in CURVES.keys() & attached.keys():
        draw, title = CURVES[kind]
        files[f"{kind}.json"] = attached[kind]
        files[f"{kind}.svg"] = draw(attached[kind], f"{record.name}: {title}")
    if record.weights:
        files["weights.json"] = record.weights
        files["weights.svg"] = figures.bars(record.weights, record.name, "Weight")
    if paths:
        files["weights_path.json"] = paths
        files["weights_path.svg"] = figures.weights_path(paths)
    if details := attached.get("details"):
        files["details.json"] = details
    return files


def _thinned(path: list[float]) -> dict[int, float]:
    steps = {*range(0, len(path), len(path) // MOST_PATH_STEPS + 1), len(path) - 1}
    return {step: path[step] for step in steps}


def _name(record: TrialRecord) -> str:
    """The word comes first, because the table of runs shows only the start of a name."""
    if record.state == "pruned":
        return f"pruned {record.name}"
    return record.name


def _description(record: TrialRecord, metric: Metric, proper_loss: str) -> str:
    if record.state == "failed":
        return f"This trial failed: {escaped(record.cause)}"
    if record.state == "pruned":
        return _why_pruned(record, proper_loss)
    by_weight = sorted(record.weights.items(), key=lambda member: -member[1])
    members = ", ".join(f"{name} ({weight:.2f})" for name, weight in by_weight if weight)
    return paragraphs(
        f"Complete, with {cv_score(record, metric)}. {OPTIMISTIC}", members and escaped(f"Members: {members}.")
    )


def cv_score(record: TrialRecord, metric: Metric) -> str:
    """A complete trial's score, in Markdown that can follow "with"."""
    score = record.score(metric)
    if score is None:
        return f"no cross-validated {escaped(metric.name)}, which is not defined for its predictions"
    return f"a cross-validated {escaped(metric.name)} of **{shown(score)}**"


def _why_pruned(record: TrialRecord, proper_loss: str) -> str:
    if record.cause == OUT_OF_TIME:
        return "Pruned: the time limit came before its last fold. Nothing went wrong, and it has no score."
    opening = f"Pruned to save time: it was {escaped(record.cause)}. Nothing went wrong, and it has no score."
    # Earlier releases did not keep the bar.
    if record.bar is None:
        return opening
    loss = record.rung_losses[-1]
    return paragraphs(
        opening,
        f"On those folds its {proper_loss} was {shown(loss)}. The bar was **{shown(record.bar)}**, which it missed by "
        f"{shown(loss - record.bar)}. The best {SURVIVING_SHARE:.0%} of the study's earlier trials set that bar, on "
        "the same folds. Some folds are easier than others, so neither figure compares with a complete trial's score.",
    )

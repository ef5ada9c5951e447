"""Figures of predicted risks, for classes and for a time to an event. All are drawn from grids or bins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tabtrial.evaluation.intervals import Estimate
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS
from tabtrial.report.figures import HEADROOM, UNIT
from tabtrial.report.svg import BLACK, COLOURS, GREY, Chart
from tabtrial.tasks import curves
from tabtrial.tasks.outcomes import Outcomes

# An axis of risks ends at the first of these that holds this share of the rows. Rare events would otherwise crowd
# into its corner.
REACHES = (0.1, 0.2, 0.5, 1.0)
SHARE_WITHIN_REACH = 0.99
# Two outcomes' bars lie over each other, so that each stands at its own risks beside the threshold. More share a bin.
N_OVERLAID_BINS = 20
OVERLAID_OPACITY = 0.55
N_SHARED_BINS = 10
# The share of a bin's width that sets it apart from the next.
RISK_BAR_GAP = 0.12
# No model's benefit exceeds the share of events. Harm has no such bound, so only this much of that share is shown.
SHOWN_HARM = 0.15

ABOUT_DECISION_CURVE = (
    "The model helps where it is above acting on everybody and on nobody. Its line ends where it would act on fewer "
    "than five subjects."
)
ABOUT_POOLED_CURVES = "The curve pools the outer folds, and the AUC is the mean of theirs."


@dataclass(frozen=True)
class Risks:
    """For each row: whether it had the event, its predicted risk of it, its weight, and its subject."""

    is_event: np.ndarray
    risk: np.ndarray
    weights: np.ndarray
    subjects: np.ndarray

    @cached_property
    def curve(self) -> dict[str, Any]:
        """The ROC curve and the precisions."""
        return curves.roc_and_precision(self.is_event, self.risk, self.weights)

    @cached_property
    def highest_shared(self) -> float:
        """The highest risk that enough subjects reach. Above it, a curve would show the outcomes of a very few."""
        order = np.flatnonzero(self.weights > 0)
        order = order[np.argsort(-self.risk[order])]
        first_rows = np.sort(np.unique(self.subjects[order], return_index=True)[1])
        return float(self.risk[order[first_rows[FEWEST_SUMMARISED_SUBJECTS - 1]]])

    @property
    def prevalence(self) -> float:
        """The share of events."""
        return float(np.average(self.is_event, weights=self.weights))

    def rates(self, is_called: np.ndarray) -> "Rates":
        """How well these calls find the events."""

        def share(hits: np.ndarray, rows: np.ndarray) -> float:
            return float(np.average(hits[rows], weights=self.weights[rows])) if rows.any() else np.nan

        return Rates(share(is_called, self.is_event), share(is_called, ~self.is_event), share(self.is_event, is_called))


class Rates(NamedTuple):
    """Where a decision rule lies on the ROC curve and on the curve of precision."""

    sensitivity: float
    false_positive_rate: float
    precision: float


def threshold_label(threshold: float) -> str:
    """The key of a threshold's mark."""
    return f"Threshold {threshold:.3g}"


def _reach(risks: Sequence[np.ndarray], threshold: float | None) -> float:
    needed = max(threshold or 0, *(np.quantile(risk, SHARE_WITHIN_REACH) for risk in risks))
    return next((reach for reach in REACHES if needed < reach), REACHES[-1])


def _mark_threshold(chart: Chart, threshold: float | None) -> None:
    if threshold is not None:
        chart.vertical(threshold, BLACK, threshold_label(threshold), "dotted")


def precision_recall_chart(by_label: Mapping[str, Risks], title: str) -> Chart:
    """Each event's precision at every recall."""
    chart = Chart(title, UNIT, "Recall (sensitivity)", UNIT, "Precision", is_square=True)
    for index, (label, risks) in enumerate(by_label.items()):
        # The precision at a recall is that of the fewest rows that reach it.
        shown = np.greater(curves.GRID, risks.rates(risks.risk > risks.highest_shared).sensitivity)
        chart.line(curves.GRID[shown], np.array(risks.curve["precision"])[shown], COLOURS[index], label)
        if len(by_label) == 1:
            chart.line(UNIT, [risks.prevalence] * 2, GREY, "Chance", "dashed")
    return chart


def calibration(by_label: Mapping[str, Sequence[tuple[float, Estimate]]], title: str, noun: str) -> str:
    """For each bin of each event, the observed share against the mean prediction. `noun` is what is predicted."""
    # The intervals of several events would hide each other.
    has_intervals = len(by_label) == 1
    highest = [
        max(predicted, observed.high if has_intervals else observed.value)
        for bins in by_label.values()
        for predicted, observed in bins
    ]
    axis = (0.0, min(HEADROOM * max(highest, default=0), 1) or 1)
    chart = Chart(title, axis, f"Predicted {noun}", axis, f"Observed {noun}", is_square=True)
    for index, (label, bins) in enumerate(by_label.items()):
        colour = COLOURS[index]
        chart.line([predicted for predicted, _ in bins], [observed.value for _, observed in bins], colour, label)
        for predicted, observed in bins:
            chart.dot(predicted, observed.value, colour)
            if has_intervals:
                chart.line([predicted, predicted], [observed.low, observed.high], colour, stroke="thin")
    if has_intervals:
        chart.key("A bin, with 95% interval", COLOURS[0], "whisker")
    chart.line(axis, axis, GREY, "Perfect calibration", "dashed")
    if not highest:
        chart.note("The rows are too few for a bin.")
    return chart.svg()


def decision_curve(by_label: Mapping[str, Risks], title: str, threshold: float | None) -> str:
    """The net benefit of acting on the model at each threshold, beside acting on everybody and on nobody."""
    reach = _reach([risks.risk for risks in by_label.values()], threshold)
    thresholds = curves.GRID[1:-1]
    shown = thresholds <= reach
    top = max(risks.prevalence for risks in by_label.values())
    chart = Chart(title, (0, reach), "Risk at which one would act", (-SHOWN_HARM * top, HEADROOM * top), "Net benefit")
    chart.line(chart.x, (0, 0), BLACK, stroke="thin")
    for index, (label, risks) in enumerate(by_label.items()):
        everybody = curves.net_benefit(risks.is_event, np.ones(len(risks.risk)), risks.weights)
        benefit = curves.net_benefit(risks.is_event, risks.risk, risks.weights)
        is_shared = shown & (thresholds <= risks.highest_shared)
        # At a threshold of zero, the model too acts on everybody.
        chart.line([0, *thresholds[shown]], [risks.prevalence, *everybody[shown]], COLOURS[index], stroke="dashed")
        chart.line([0, *thresholds[is_shared]], [risks.prevalence, *benefit[is_shared]], COLOURS[index], label)
    if len(by_label) == 1:
        chart.key("Act on everybody", COLOURS[0], "dashed")
    else:
        chart.key("Act on everybody (in the class's colour)", GREY, "dashed")
    chart.key("Act on nobody", BLACK, "thin")
    _mark_threshold(chart, threshold)
    return chart.svg()


def risk_distribution(
    by_outcome: Mapping[str, tuple[np.ndarray, Outcomes]], title: str, x_label: str, threshold: float | None
) -> str:
    """How the predicted risk is spread within each outcome.

    `by_outcome` holds the risks of each outcome's rows, and those rows' outcomes.
    """
    reach = _reach([risk for risk, _ in by_outcome.values()], threshold)
    are_overlaid = len(by_outcome) <= 2
    edges = np.linspace(0, reach, (N_OVERLAID_BINS if are_overlaid else N_SHARED_BINS) + 1)
    shares = {
        label: curves.histogram(risk, rows.subjects, edges, rows.weights) / rows.weights.sum()
        for label, (risk, rows) in by_outcome.items()
    }
    top = HEADROOM * max(share.max() for share in shares.values()) or 1
    chart = Chart(title, (0, reach), x_label, (0, top), "Share of the outcome's rows")
    gap = RISK_BAR_GAP * edges[1]
    width = (edges[1] - gap) / (1 if are_overlaid else len(shares))
    opacity = OVERLAID_OPACITY if are_overlaid else 1
    for index, (label, heights) in enumerate(shares.items()):
        chart.key(label, COLOURS[index], opacity=opacity)
        offset = gap / 2 + (0 if are_overlaid else index * width)
        for start, height in zip(edges[:-1] + offset, heights, strict=True):
            chart.box((start, start + width), (0, height), COLOURS[index], opacity)
    _mark_threshold(chart, threshold)
    if reach < 1:
        chart.note("The last bars also hold any higher risks.")
    return chart.svg()

"""The figures. All are drawn from grids or bins, never from rows, and each is returned as SVG text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.proportions import Share
from tabtrial.report.svg import BLACK, COLOURS, GREY, Chart, span_of
from tabtrial.tasks import curves
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import relative

# The axis of a probability or a share.
UNIT = (0.0, 1.0)
# An axis reaches this far beyond the largest value, so that nothing touches the frame.
HEADROOM = 1.05
LIGHT_GREY = "#999999"
# Appended to a colour, these make it 40% and 20% opaque.
PALE = "66"
FAINT = "33"
# Bars of risk are a tenth wide, which includes the gap that sets each tenth apart.
N_RISK_BARS = 10
RISK_BAR_WIDTH = 0.09
RISK_BAR_GAP = 0.005
# The histogram of residuals reaches this many RMSEs to each side, in bars of half an RMSE.
RESIDUAL_REACH = 3.5
N_RESIDUAL_BARS = 14
# In rows: half a bar's thickness, and the distance between the whiskers of two series.
HALF_BAR = 0.35
SERIES_OFFSET = 0.34
# More dots would only enlarge the file.
MOST_DRAWN_TRIALS = 400
# The axis of scores covers these quantiles and the best, so that a few bad trials do not flatten the rest.
SHOWN_SCORES = (0.15, 0.85)
# A class's label -> whether each row has it, and each row's predicted probability of it.
Risks = Mapping[str, tuple[np.ndarray, np.ndarray]]


def roc(by_class: Mapping[str, Mapping[str, Any]], title: str) -> str:
    """Each class's or horizon's ROC curve, as `curves.roc_and_precision` gives it. The diagonal is chance."""
    chart = Chart(title, UNIT, "1 - specificity", UNIT, "Sensitivity")
    chart.line(UNIT, UNIT, GREY, dashed=True)
    for colour, (label, curve) in zip(COLOURS, by_class.items(), strict=False):
        about = curve.get("label", f"class {label}")
        chart.line(curve["fpr"], curve["tpr"], colour, f"AUC {curve['auc']:.3f}, {about}")
    return chart.svg()


def precision_recall(by_class: Mapping[str, Mapping[str, Any]]) -> str:
    """Each class's precision at every recall, as `curves.roc_and_precision` gives it."""
    chart = Chart("Precision and recall", UNIT, "Recall (sensitivity)", UNIT, "Precision")
    for colour, (label, curve) in zip(COLOURS, by_class.items(), strict=False):
        chart.line(curves.GRID, curve["precision"], colour, f"Class {label}")
    return chart.svg()


def calibration(risks: Risks, outcomes: Outcomes) -> str:
    """The share of events against the predicted risk, in bins. Honest probabilities lie on the diagonal."""
    weights = outcomes.weights
    chart = Chart("Calibration", UNIT, "Predicted probability", UNIT, "Observed share")
    chart.line(UNIT, UNIT, GREY, dashed=True)
    for colour, (label, (is_event, risk)) in zip(COLOURS, risks.items(), strict=False):
        predicted = []
        observed = []
        for rows in curves.calibration_bins(risk, outcomes.subjects):
            is_inside = np.bincount(rows, minlength=len(risk)) > 0
            predicted.append(float(np.average(risk[rows], weights=weights[rows])))
            observed.append(Share.of(is_event, is_inside, None, weights, (is_event, ~is_event)))
        chart.line(predicted, [share.value for share in observed], colour, f"Class {label}")
        for mean, share in zip(predicted, observed, strict=True):
            chart.dot(mean, share.value, colour)
            # The intervals of several classes would hide each other.
            if len(risks) == 1:
                chart.line([mean, mean], share.limits, colour + PALE)
    return chart.svg()


def decision_curve(risks: Risks, weights: np.ndarray) -> str:
    """The net benefit of acting on the model at each threshold, beside acting on everybody and on nobody."""
    thresholds = curves.GRID[1:-1]
    # No model's benefit exceeds the share of events. Harm has no such bound, so only its start is shown.
    top = max(np.average(is_event, weights=weights) for is_event, _ in risks.values())
    benefits = (-0.15 * top, HEADROOM * top)
    everybody_label = "Act on everybody" if len(risks) == 1 else ""
    chart = Chart("Decision curve", UNIT, "Risk at which one would act", benefits, "Net benefit")
    chart.line(UNIT, (0, 0), BLACK, "Act on nobody", dashed=True)
    for colour, (label, (is_event, risk)) in zip(COLOURS, risks.items(), strict=False):
        everybody = curves.net_benefit(is_event, np.ones(len(risk)), weights)
        shown = everybody > chart.y[0]
        chart.line(thresholds[shown], everybody[shown], colour, everybody_label, dashed=True)
        chart.line(thresholds, curves.net_benefit(is_event, risk, weights), colour, f"Model, class {label}")
    return chart.svg()


def risk_distribution(by_outcome: Mapping[str, tuple[np.ndarray, Outcomes]], x_label: str) -> str:
    """How the predicted risk is spread within each outcome.

    `by_outcome` holds the risks of each outcome's rows, and those rows' outcomes.
    """
    edges = np.linspace(0, 1, N_RISK_BARS + 1)
    shares = {
        label: curves.histogram(risk, rows.subjects, edges, rows.weights) / rows.weights.sum()
        for label, (risk, rows) in by_outcome.items()
        if len(risk)
    }
    top = HEADROOM * max(share.max() for share in shares.values()) or 1
    chart = Chart("Predicted risk by outcome", UNIT, x_label, (0, top), "Share of the outcome's rows")
    width = RISK_BAR_WIDTH / len(shares)
    for index, (colour, (label, heights)) in enumerate(zip(COLOURS, shares.items(), strict=False)):
        chart.key(f"Class {label}", colour)
        starts = np.arange(N_RISK_BARS) / N_RISK_BARS + RISK_BAR_GAP + index * width
        for start, height in zip(starts, heights, strict=True):
            chart.box((start, start + width), (0, height), colour)
    return chart.svg()


def residuals(bands: Mapping[str, Sequence[float]], title: str) -> str:
    """The errors' mean and spread along the prediction, as `curves.residual_bands` gives them."""
    mean = np.array(bands["mean"])
    deviation = np.array(bands["deviation"])
    lows = (mean - deviation).tolist()
    highs = (mean + deviation).tolist()
    x = span_of(bands["prediction"])
    chart = Chart(title, x, "Prediction (bins of equal size)", span_of([0, *lows, *highs]), "Observed - predicted")
    chart.band(bands["prediction"], lows, highs, COLOURS[0], opacity=0.2)
    chart.line(x, (0, 0), GREY, dashed=True)
    chart.line(bands["prediction"], mean, COLOURS[0], "Mean")
    chart.key("± one standard deviation", COLOURS[0] + FAINT)
    for point in zip(bands["prediction"], mean, strict=True):
        chart.dot(*point, COLOURS[0])
    return chart.svg()


def residual_histogram(errors: np.ndarray, outcomes: Outcomes) -> str:
    """How the errors are spread. The outermost bars also hold those beyond them."""
    reach = RESIDUAL_REACH * float(np.sqrt(np.average(errors**2, weights=outcomes.weights))) or 1.0
    edges = np.linspace(-reach, reach, N_RESIDUAL_BARS + 1)
    counts = curves.histogram(errors, outcomes.subjects, edges, relative(outcomes.weights))
    top = HEADROOM * counts.max() or 1
    chart = Chart("Distribution of residuals", (-reach, reach), "Observed - predicted", (0, top), "Rows")
    # A little less than the space between the edges, which leaves a gap.
    width = reach / 7.4
    for count, start in zip(counts, edges, strict=False):
        chart.box((start, start + width), (0, count), COLOURS[0])
    return chart.svg()


def bars(values: Mapping[str, float], title: str, x_label: str) -> str:
    """A horizontal bar for each label, from the top down. No value may be negative."""
    chart = Chart(title, (0, HEADROOM * max(values.values()) or 1), x_label, rows=list(values))
    for row, value in enumerate(values.values()):
        chart.box((0, value), (row - HALF_BAR, row + HALF_BAR), COLOURS[0])
    return chart.svg()


def intervals(series: Mapping[str, Mapping[str, Estimate]], title: str, x_label: str) -> str:
    """For each named series, a point and a whisker on each labelled row."""
    rows = list(dict.fromkeys(row for estimates in series.values() for row in estimates))
    ends = [end for estimates in series.values() for e in estimates.values() for end in (e.low, e.value, e.high)]
    chart = Chart(title, span_of(ends), x_label, rows=rows)
    for index, (name, estimates) in enumerate(series.items()):
        if len(series) > 1:
            chart.key(name, COLOURS[index])
        offset = (index - (len(series) - 1) / 2) * SERIES_OFFSET
        for row, estimate in estimates.items():
            y = rows.index(row) + offset
            chart.line((estimate.low, estimate.high), (y, y), COLOURS[index])
            chart.dot(estimate.value, y, COLOURS[index])
    return chart.svg()


def by_subset_size(series: Mapping[str, Mapping[int, Estimate]], metric: str) -> str:
    """For each model, its score and interval against the number of columns that it was given."""
    ends = [end for scores in series.values() for e in scores.values() for end in (e.low, e.high)]
    sizes = span_of(size for scores in series.values() for size in scores)
    chart = Chart("Score by number of columns", sizes, "Columns", span_of(ends), metric)
    for colour, (model, scores) in zip(COLOURS, series.items(), strict=False):
        lows = [estimate.low for estimate in scores.values()]
        highs = [estimate.high for estimate in scores.values()]
        chart.band(list(scores), lows, highs, colour, opacity=0.12)
        chart.line(scores, [estimate.value for estimate in scores.values()], colour, model)
    return chart.svg()


def progress(trials: Sequence[tuple[float, float]], best_so_far: Sequence[float], metric: str) -> str:
    """The trials, as pairs of seconds and score in order of time, with the best score up to each."""
    seconds, scores = zip(*trials, strict=True)
    y = span_of([*np.quantile(scores, SHOWN_SCORES), best_so_far[-1]])
    chart = Chart("Progress of the search", (0, 1.03 * max(seconds) or 1), "Seconds", y, f"Cross-validated {metric}")
    stride = len(trials) // MOST_DRAWN_TRIALS + 1
    for second, score in trials[::stride]:
        if y[0] <= score <= y[1]:
            chart.dot(second, score, LIGHT_GREY, radius=2)
    # Each point twice, shifted by one, makes a staircase.
    chart.line(np.repeat(seconds, 2)[1:], np.repeat(best_so_far, 2)[:-1], COLOURS[0], "Best so far")
    chart.key("Complete trials", LIGHT_GREY)
    return chart.svg()


def weights_path(paths: Mapping[str, Sequence[float]]) -> str:
    """Each member's weight at every step of an ensemble's descent."""
    n_steps = max(map(len, paths.values())) - 1
    chart = Chart("Weights during the descent", (0, max(n_steps, 1)), "Iteration", UNIT, "Weight")
    for colour, (name, path) in zip(COLOURS, paths.items(), strict=False):
        chart.line(range(len(path)), path, colour, name)
    return chart.svg()


def shap_summary(effects: Mapping[str, Sequence[tuple[float | None, float]]], x_label: str) -> str:
    """For each column, each bin's place from low (0) to high (1), or None, and its mean contribution."""
    x = span_of([0, *(mean for bins in effects.values() for _, mean in bins)])
    chart = Chart("SHAP summary", x, x_label, rows=list(effects))
    chart.line((0, 0), chart.y, GREY, dashed=True)
    for row, bins in enumerate(effects.values()):
        for place, mean in bins:
            chart.dot(mean, row, _colour_of(place), radius=4.5)
    for label, colour in (("Low values", COLOURS[0]), ("High values", COLOURS[1]), ("A level, or missing", GREY)):
        chart.key(label, colour)
    return chart.svg()


def _colour_of(place: float | None) -> str:
    """From the first of COLOURS, blue, at 0 to the second, orange, at 1."""
    if place is None:
        return GREY
    red = 213 * place
    green = 114 - 20 * place
    blue = 178 - 178 * place
    return f"rgb({red:.0f},{green:.0f},{blue:.0f})"

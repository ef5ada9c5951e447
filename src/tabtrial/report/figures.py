"""The figures. All are drawn from grids or bins, never from rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.proportions import wilson
from tabtrial.report.svg import COLOURS, GREY, Chart, span_of
from tabtrial.tasks import curves

UNIT = (0.0, 1.0)
# A class's label -> whether each row has it, and each row's predicted probability of it.
Risks = Mapping[str, tuple[np.ndarray, np.ndarray]]


def roc(by_class: Mapping[str, Mapping[str, Any]], title: str) -> str:
    chart = Chart(title, UNIT, "1 - specificity", UNIT, "Sensitivity")
    chart.line(UNIT, UNIT, GREY, dashed=True)
    for colour, (label, curve) in zip(COLOURS, by_class.items(), strict=False):
        chart.line(curve["fpr"], curve["tpr"], colour, f"AUC {curve['auc']:.3f}, class {label}")
    return chart.svg()


def precision_recall(by_class: Mapping[str, Mapping[str, Any]]) -> str:
    chart = Chart("Precision and recall", UNIT, "Recall (sensitivity)", UNIT, "Precision")
    for colour, (label, curve) in zip(COLOURS, by_class.items(), strict=False):
        chart.line(curves.GRID, curve["precision"], colour, f"Class {label}")
    return chart.svg()


def calibration(risks: Risks, subjects: np.ndarray) -> str:
    chart = Chart("Calibration", UNIT, "Predicted probability", UNIT, "Observed share")
    chart.line(UNIT, UNIT, GREY, dashed=True)
    for colour, (label, pair) in zip(COLOURS, risks.items(), strict=False):
        bins = curves.calibration_bins(*pair, subjects)
        chart.line([risk for risk, _, _ in bins], [events / rows for _, events, rows in bins], colour, f"Class {label}")
        for risk, events, rows in bins:
            chart.dot(risk, events / rows, colour)
            if len(risks) == 1:
                chart.line([risk, risk], wilson(events, rows), colour + "66")
    return chart.svg()


def decision_curve(risks: Risks) -> str:
    top, thresholds = max(is_event.mean() for is_event, _ in risks.values()), curves.GRID[1:-1]
    chart = Chart("Decision curve", UNIT, "Risk at which one would act", (-0.15 * top, 1.05 * top), "Net benefit")
    chart.line(UNIT, (0, 0), "#000000", "Act on nobody", dashed=True)
    for colour, (label, (is_event, risk)) in zip(COLOURS, risks.items(), strict=False):
        everybody = curves.net_benefit(is_event, np.ones(len(risk)))
        shown = everybody > chart.y[0]
        chart.line(thresholds[shown], everybody[shown], colour, "Act on everybody" * (len(risks) == 1), dashed=True)
        chart.line(thresholds, curves.net_benefit(is_event, risk), colour, f"Model, class {label}")
    return chart.svg()


def risk_distribution(by_outcome: Mapping[str, tuple[np.ndarray, np.ndarray]], x_label: str) -> str:
    """`by_outcome` holds the risks of each outcome's rows, and those rows' subjects."""
    edges = np.linspace(0, 1, 11)
    shares = {
        label: curves.histogram(*pair, edges) / len(pair[0]) for label, pair in by_outcome.items() if len(pair[0])
    }
    top = 1.05 * max(share.max() for share in shares.values()) or 1
    chart = Chart("Predicted risk by outcome", UNIT, x_label, (0, top), "Share of the outcome's rows")
    width = 0.09 / len(shares)
    for index, (colour, (label, heights)) in enumerate(zip(COLOURS, shares.items(), strict=False)):
        chart.key(f"Class {label}", colour)
        for start, height in zip(np.arange(10) / 10 + 0.005 + index * width, heights, strict=True):
            chart.box((start, start + width), (0, height), colour)
    return chart.svg()


def residuals(bands: Mapping[str, Sequence[float]], title: str) -> str:
    mean, deviation = np.array(bands["mean"]), np.array(bands["deviation"])
    lows, highs, x = (mean - deviation).tolist(), (mean + deviation).tolist(), span_of(bands["prediction"])
    chart = Chart(title, x, "Prediction (bins of equal size)", span_of([0, *lows, *highs]), "Observed - predicted")
    chart.band(bands["prediction"], lows, highs, COLOURS[0], 0.2)
    chart.line(x, (0, 0), GREY, dashed=True)
    chart.line(bands["prediction"], mean, COLOURS[0], "Mean")
    chart.key("± one standard deviation", COLOURS[0] + "33")
    for point in zip(bands["prediction"], mean, strict=True):
        chart.dot(*point, COLOURS[0])
    return chart.svg()


def residual_histogram(errors: np.ndarray, subjects: np.ndarray) -> str:
    reach = 3.5 * float(np.sqrt(np.mean(errors**2))) or 1.0
    edges = np.linspace(-reach, reach, 15)
    counts = curves.histogram(errors, subjects, edges)
    chart = Chart(
        "Distribution of residuals", (-reach, reach), "Observed - predicted", (0, 1.05 * counts.max() or 1), "Rows"
    )
    for count, start in zip(counts, edges, strict=False):
        chart.box((start, start + reach / 7.4), (0, count), COLOURS[0])
    return chart.svg()


def bars(values: Mapping[str, float], title: str, x_label: str) -> str:
    chart = Chart(title, (0, 1.05 * max(values.values()) or 1), x_label, rows=list(values))
    for row, value in enumerate(values.values()):
        chart.box((0, value), (row - 0.35, row + 0.35), COLOURS[0])
    return chart.svg()


def intervals(series: Mapping[str, Mapping[str, Estimate]], title: str, x_label: str) -> str:
    """For each named series, a point and a whisker on each labelled row."""
    rows = list(dict.fromkeys(row for estimates in series.values() for row in estimates))
    ends = [end for estimates in series.values() for e in estimates.values() for end in (e.low, e.value, e.high)]
    chart = Chart(title, span_of(ends), x_label, rows=rows)
    for index, (name, estimates) in enumerate(series.items()):
        chart.key(name * (len(series) > 1), COLOURS[index])
        for row, estimate in estimates.items():
            y = rows.index(row) + (index - (len(series) - 1) / 2) * 0.34
            chart.line((estimate.low, estimate.high), (y, y), COLOURS[index])
            chart.dot(estimate.value, y, COLOURS[index])
    return chart.svg()


def by_subset_size(series: Mapping[str, Mapping[int, Estimate]], metric: str) -> str:
    ends = [end for scores in series.values() for e in scores.values() for end in (e.low, e.high)]
    sizes = span_of(size for scores in series.values() for size in scores)
    chart = Chart("Score by number of columns", sizes, "Columns", span_of(ends), metric)
    for colour, (model, scores) in zip(COLOURS, series.items(), strict=False):
        chart.band(list(scores), [e.low for e in scores.values()], [e.high for e in scores.values()], colour, 0.12)
        chart.line(scores, [e.value for e in scores.values()], colour, model)
    return chart.svg()


def progress(trials: Sequence[tuple[float, float]], best_so_far: Sequence[float], metric: str) -> str:
    seconds, scores = zip(*trials, strict=True)
    y = span_of([*np.quantile(scores, [0.15, 0.85]), best_so_far[-1]])
    chart = Chart("Progress of the search", (0, 1.03 * max(seconds) or 1), "Seconds", y, f"Cross-validated {metric}")
    for second, score in trials[:: len(trials) // 400 + 1]:
        if y[0] <= score <= y[1]:
            chart.dot(second, score, "#999999", 2)
    chart.line(np.repeat(seconds, 2)[1:], np.repeat(best_so_far, 2)[:-1], COLOURS[0], "Best so far")
    chart.key("Complete trials", "#999999")
    return chart.svg()


def weights_path(paths: Mapping[str, Sequence[float]]) -> str:
    chart = Chart(
        "Weights during the descent", (0, max(max(map(len, paths.values())) - 1, 1)), "Iteration", UNIT, "Weight"
    )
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
            colour = GREY if place is None else f"rgb({213 * place:.0f},{114 - 20 * place:.0f},{178 - 178 * place:.0f})"
            chart.dot(mean, row, colour, 4.5)
    for label, colour in (("Low values", COLOURS[0]), ("High values", COLOURS[1]), ("A level, or missing", GREY)):
        chart.key(label, colour)
    return chart.svg()

"""The figures that several pages share. All are drawn from grids or bins, never from rows, and returned as SVG text."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tabtrial.data.findings import counted
from tabtrial.evaluation.intervals import Estimate
from tabtrial.report.marks import Stroke, series_style
from tabtrial.report.svg import BLACK, COLOURS, GREY, Chart, Row, span_of

# The axis of a probability or a share.
UNIT = (0.0, 1.0)
# An axis reaches this far beyond the largest value, so that nothing touches the frame.
HEADROOM = 1.05
LIGHT_GREY = "#999999"
BAND_OPACITY = 0.2
LIMIT_STROKES: tuple[Stroke, ...] = ("dotted", "dashed")
# More lines in one figure could not be told apart.
MOST_LINES = 6
# In rows: half a bar's thickness, and the height that the whiskers of all series share.
HALF_BAR = 0.32
SERIES_SPREAD = 0.7
# More dots would only enlarge the file.
MOST_DRAWN_TRIALS = 400
# The axis of scores covers these quantiles and the best, so that a few bad trials do not flatten the rest.
SHOWN_SCORES = (0.15, 0.85)
# Keeps a row that has no score in the figure.
NO_SCORE = Estimate(math.nan, math.nan, math.nan)

Item = TypeVar("Item")
Label = TypeVar("Label", bound=str | Row)


def in_parts(items: Sequence[Item]) -> list[Sequence[Item]]:
    """The items, shared evenly among as few figures as can show them."""
    n_parts = math.ceil(len(items) / MOST_LINES)
    starts = [math.ceil(part * len(items) / n_parts) for part in range(n_parts)]
    return [items[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]


def part_name(name: str, index: int) -> str:
    """The anchor and the file name of one of several figures of a kind."""
    return f"{name}_part_{index + 1}" if index else name


def part_title(title: str, index: int, n_parts: int) -> str:
    """The title of one of several figures of a kind."""
    return f"{title} ({index + 1} of {n_parts})" if n_parts > 1 else title


def roc_chart(by_class: Mapping[str, Mapping[str, Any]], title: str) -> Chart:
    """Each class's or horizon's ROC curve, as `curves.roc_and_precision` gives it. The AUC may be an `Estimate`."""
    chart = Chart(title, UNIT, "1 − specificity", UNIT, "Sensitivity", is_square=True)
    for index, (label, curve) in enumerate(by_class.items()):
        colour, stroke = series_style(index)
        chart.line(curve["fpr"], curve["tpr"], colour, f"{curve.get('label', label)}: AUC {curve['auc']:.3f}", stroke)
    chart.line(UNIT, UNIT, GREY, "Chance", "dashed")
    return chart


def roc(by_class: Mapping[str, Mapping[str, Any]], title: str) -> str:
    """A trial's ROC curves, as its task's `trial_curve` gives them."""
    chart = roc_chart(by_class, title)
    n_possible = max((curve.get("one_of", 0) for curve in by_class.values()), default=0)
    if not by_class:
        chart.note("The subjects with each outcome are too few for a curve.")
    elif n_possible > len(by_class):
        chart.note(f"Of {n_possible} curves, {len(by_class)} are drawn here.")
    return chart.svg()


def residuals(bands: Mapping[str, Sequence[float]], title: str) -> str:
    """The errors' mean and spread along the prediction, as `curves.residual_bands` gives them."""
    mean = np.array(bands["mean"])
    deviation = np.array(bands["deviation"])
    lows = (mean - deviation).tolist()
    highs = (mean + deviation).tolist()
    x = span_of(bands["prediction"])
    chart = Chart(title, x, "Prediction (bins of equal size)", span_of([0, *lows, *highs]), "Observed − predicted")
    chart.band(bands["prediction"], lows, highs, COLOURS[0], BAND_OPACITY)
    chart.line(bands["prediction"], mean, COLOURS[0], "Mean")
    chart.key("± 1 standard deviation", COLOURS[0], opacity=BAND_OPACITY)
    chart.line(x, (0, 0), GREY, "No error", "dashed")
    for point in zip(bands["prediction"], mean, strict=True):
        chart.dot(*point, COLOURS[0])
    if not len(mean):
        chart.note("The rows are too few for a bin.")
    return chart.svg()


def bars(values: Mapping[str, float], title: str, x_label: str, limits: Mapping[str, float] | None = None) -> str:
    """A horizontal bar for each label, from the top down, and a line at each named limit. No value may be negative."""
    limits = limits or {}
    chart = Chart(title, (0, HEADROOM * max([*values.values(), *limits.values()]) or 1), x_label, rows=list(values))
    for row, value in enumerate(values.values()):
        chart.box((0, value), (row - HALF_BAR, row + HALF_BAR), COLOURS[0])
    for (name, limit), stroke in zip(limits.items(), itertools.cycle(LIMIT_STROKES)):
        chart.vertical(limit, BLACK, f"{name} from {limit:g}", stroke)
    return chart.svg()


def intervals(
    series: Mapping[str, Mapping[Label, Estimate]], title: str, x_label: str, overall: float = math.nan
) -> str:
    """For each named series, a point and a whisker on each labelled row. `overall` is the score of all rows."""
    rows = list(dict.fromkeys(row for estimates in series.values() for row in estimates))
    drawn = [estimate for estimates in series.values() for estimate in estimates.values()]
    ends = [end for estimate in drawn for end in (estimate.low, estimate.value, estimate.high)]
    chart = Chart(title, span_of([overall, *ends]), x_label, rows=rows)
    for index, (name, estimates) in enumerate(series.items()):
        colour, _ = series_style(index)
        chart.key(f"{name}, with 95% interval" if len(series) > 1 else "Score, with 95% interval", colour, "whisker")
        offset = (index - (len(series) - 1) / 2) * SERIES_SPREAD / len(series)
        for row, estimate in estimates.items():
            y = rows.index(row) + offset
            chart.line((estimate.low, estimate.high), (y, y), colour, stroke="thin")
            chart.dot(estimate.value, y, colour)
    if math.isfinite(overall):
        chart.vertical(overall, GREY, "All rows", "dashed")
    if not all(math.isfinite(estimate.value) for estimate in drawn):
        chart.note("Where there is no point, the rows are too few or too alike for a score.")
    return chart.svg()


def by_subset_size(series: Mapping[str, Mapping[int, Estimate]], metric: str) -> str:
    """For each model, its score and interval against the number of columns that it was given."""
    ends = [end for scores in series.values() for e in scores.values() for end in (e.low, e.value, e.high)]
    sizes = span_of(size for scores in series.values() for size in scores)
    chart = Chart("Score by number of columns", sizes, "Columns", span_of(ends), metric, is_count=True)
    opacity = BAND_OPACITY / math.sqrt(len(series))
    for index, (model, scores) in enumerate(series.items()):
        colour, stroke = series_style(index)
        lows = [estimate.low for estimate in scores.values()]
        highs = [estimate.high for estimate in scores.values()]
        chart.band(list(scores), lows, highs, colour, opacity)
        chart.line(scores, [estimate.value for estimate in scores.values()], colour, model, stroke)
        for size, estimate in scores.items():
            chart.dot(size, estimate.value, colour, radius=2.5)
    chart.key("95% interval", COLOURS[0] if len(series) == 1 else BLACK, opacity=opacity)
    return chart.svg()


def progress(trials: Sequence[tuple[float, float]], best_so_far: Sequence[float], metric: str) -> str:
    """The trials, as pairs of seconds and score in order of time, with the best score up to each."""
    seconds, scores = zip(*trials, strict=True)
    low, high = span_of([*np.quantile(scores, SHOWN_SCORES), best_so_far[-1]])
    end = HEADROOM * max(seconds) or 1
    chart = Chart("Progress of the search", (0, end), "Seconds", (low, high), f"Cross-validated {metric}")
    shown = [(second, score) for second, score in trials if low <= score <= high]
    stride = len(shown) // MOST_DRAWN_TRIALS + 1
    for second, score in shown[::stride]:
        chart.dot(second, score, LIGHT_GREY, radius=2.5)
    # Each point twice, shifted by one, makes a staircase.
    chart.line([*np.repeat(seconds, 2)[1:], end], np.repeat(best_so_far, 2), COLOURS[0], "Best so far")
    chart.key("A complete trial" if stride == 1 else f"One in {stride} complete trials", LIGHT_GREY, "dot")
    if len(shown) < len(trials):
        chart.note(f"{counted(len(trials) - len(shown), 'trial')} scored worse than the axis shows.")
    return chart.svg()


def weights_path(paths: Mapping[str, Sequence[float]]) -> str:
    """Each member's weight at every step of an ensemble's descent."""
    n_steps = max(map(len, paths.values())) - 1
    chart = Chart("Weights during the descent", (0, max(n_steps, 1)), "Iteration", UNIT, "Weight", is_count=True)
    for index, (name, path) in enumerate(paths.items()):
        colour, stroke = series_style(index)
        chart.line(range(len(path)), path, colour, name, stroke)
    return chart.svg()

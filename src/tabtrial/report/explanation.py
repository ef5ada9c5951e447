"""The report's section on what drives the predictions."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabtrial.data.findings import counted
from tabtrial.predictor.columns import Column
from tabtrial.predictor.model import Predictor
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS, are_enough
from tabtrial.report import figures
from tabtrial.report.by_task import report_for
from tabtrial.report.document import Block, Figure, Grid, Text
from tabtrial.report.svg import BLACK, COLOURS, GREY, Chart, Row, Span, span_of
from tabtrial.tasks.curves import equal_bins
from tabtrial.training.explanation import Explanation

# More would not fit a figure that is read at a glance.
MOST_DRAWN_COLUMNS = 15
MOST_COLUMNS_OF_A_CLASS = 5
# The summary goes on in another figure after so many rows, but a column's levels stay together.
MOST_ROWS = 26
# A number with more distinct values than this is cut into N_BINS bins. Otherwise each value is named, like a level.
MOST_UNBINNED_VALUES = 5
N_BINS = 7
# From the lowest bin to the highest. The middle is pale, so that it passes for neither end nor for a level.
LOW_COLOUR, HIGH_COLOUR = COLOURS[:2]
MIDDLE_COLOUR = "#c4bcc4"
DOT_RADIUS = 4.5
MISSING = "(missing)"
DOTS_CAPTION = "Each dot is the mean of at least five subjects. Levels with fewer are pooled, or have no dot."


class Dot(NamedTuple):
    """The mean contribution of some rows. `place` is their bin's, from low (0) to high (1), if they are in one."""

    effect: float
    place: float | None = None
    is_missing: bool = False


# The rows of a figure.
Effects = list[tuple[Row, list[Dot]]]


def explanation_blocks(predictor: Predictor, explanation: Explanation) -> list[Block]:
    """The columns that matter most, and which of their values push the prediction which way."""
    if not are_enough(explanation.outcomes.subjects):
        return [Text("The rows explained are about too few subjects for their SHAP values to be shown.")]
    names = predictor.player_names
    size_of = {names[player]: size for player, size in _largest(explanation, MOST_DRAWN_COLUMNS).items()}

    what = report_for(explanation.outcomes.task).explained
    introduction = (
        f"SHAP values of the whole served model on {len(explanation.values):,} rows: how far each column moves {what} "
        "from its average. They add up to each prediction. They describe the model, not causes."
    )
    x_label = f"Effect on {what}"
    which = f"The {len(size_of)} largest of {len(names)}." if len(size_of) < len(names) else ""
    if explanation.by_class:
        summaries = _class_summaries(predictor, explanation)
    else:
        summaries = _summaries(_largest_effects(predictor, explanation, MOST_DRAWN_COLUMNS), x_label)
    table = pd.DataFrame(size_of.items(), columns=["Column", "Mean absolute SHAP value"])
    return [
        Text(introduction),
        Figure("shap_importance", figures.bars(size_of, "Mean absolute SHAP value", x_label), which),
        *summaries,
        Grid("shap", table, "The columns that matter most to the model."),
    ]


def _largest(explanation: Explanation, most: int) -> dict[int, float]:
    """The mean absolute contributions of the players that have the largest, in order."""
    sizes = np.average(np.abs(explanation.contributions), axis=0, weights=explanation.outcomes.weights)
    return {player: float(sizes[player]) for player in np.argsort(-sizes, kind="stable")[:most].tolist()}


def _largest_effects(predictor: Predictor, explanation: Explanation, most: int) -> list[Effects]:
    # The last player may stand for all the other columns, and has no values of its own.
    columns = [player for player in _largest(explanation, most) if player < len(predictor.background.players)]
    return [_effects(predictor, explanation, player) for player in columns]


def _class_summaries(predictor: Predictor, explanation: Explanation) -> list[Block]:
    """A summary for each class. A mean over rows that explain different classes would have no direction."""
    classes = predictor.target.classes
    text = "Each class has a summary of its own: how the columns that matter most to it move its probability."
    if len(explanation.by_class) < len(classes):
        text += f" Only the {len(explanation.by_class)} commonest of the {len(classes)} classes are drawn."
    blocks: list[Block] = [Text(text)]
    for code, contributions in explanation.by_class.items():
        of_class = dataclasses.replace(explanation, contributions=contributions)
        effects = _largest_effects(predictor, of_class, MOST_COLUMNS_OF_A_CLASS)
        x_label = f"Effect on the probability of {classes[code]!r}"
        blocks += _summaries(effects, x_label, f"SHAP summary: {classes[code]}", n_before=len(blocks) - 1)
    return blocks


def _effects(predictor: Predictor, explanation: Explanation, player: int) -> Effects:
    """A measurement's one row, with a dot for each bin; or a row for each level."""
    position = predictor.background.players[player]
    column = predictor.schema.columns[position]
    values = explanation.values[:, position]
    subjects = explanation.outcomes.subjects

    def dots(rows: np.ndarray, place: float | None = None, is_missing: bool = False) -> list[Dot]:
        if not are_enough(subjects[rows]):
            return []
        mean = np.average(explanation.contributions[rows, player], weights=explanation.outcomes.weights[rows])
        return [Dot(float(mean), place, is_missing)]

    known = np.flatnonzero(~np.isnan(values))
    missing = dots(np.flatnonzero(np.isnan(values)), is_missing=True)
    by_value = {value: np.flatnonzero(values == value) for value in np.unique(values[known]).tolist()}
    is_ordered = column.kind in ("number", "date")
    if is_ordered and (len(by_value) > MOST_UNBINNED_VALUES or column.kind == "date"):
        bins = equal_bins(values[known], subjects[known], N_BINS, FEWEST_SUMMARISED_SUBJECTS)
        places = _places([values[known[rows]].mean() for rows in bins])
        binned = [dot for rows, place in zip(bins, places, strict=True) for dot in dots(known[rows], place)]
        return [(Row(column.name), binned + missing)]
    if not is_ordered and not column.levels:
        unnamed = [dot for rows in by_value.values() for dot in dots(rows)]
        label = "(free text, which is kept private)" if column.kind == "text" else "(levels, which are kept private)"
        return [(Row(label, column.name), unnamed + missing)]

    effects = [(Row(_name(column, value), column.name), dots(rows)) for value, rows in by_value.items()]
    # A value that few share is not even named.
    rare = [rows for rows, (_, found) in zip(by_value.values(), effects, strict=True) if not found]
    effects = [(row, found) for row, found in effects if found]
    if not is_ordered:
        effects.sort(key=lambda pair: -pair[1][0].effect)
    if rare:
        effects.append((Row(f"({counted(len(rare), 'rarer level')})", column.name), dots(np.concatenate(rare))))
    if missing or not effects:
        effects.append((Row(MISSING if is_ordered else "(not known to the model)", column.name), missing))
    return effects


def _places(means: list[float]) -> list[float]:
    """Each bin's rank from 0 to 1. Bins that hold one and the same value share theirs."""
    distinct, ranks = np.unique(np.array(means, np.float32), return_inverse=True)
    return list(ranks / (len(distinct) - 1)) if len(distinct) > 1 else [0.5] * len(means)


def _name(column: Column, value: float) -> str:
    if column.levels:
        return column.levels[int(value)] or MISSING
    if column.yes_no and value in (0, 1):
        return "yes" if value else "no"
    if column.unit:
        return str(column.written(value))
    return f"{value:.7g}{'%' if column.percent else ''}"


def _summaries(columns: Sequence[Effects], x_label: str, title: str = "SHAP summary", n_before: int = 0) -> list[Block]:
    parts: list[Effects] = []
    for effects in columns:
        if not parts or len(parts[-1]) + len(effects) > MOST_ROWS:
            parts.append([])
        parts[-1] += effects
    x = span_of([0, *(dot.effect for part in parts for _, dots in part for dot in dots)])
    blocks: list[Block] = []
    for index, part in enumerate(parts):
        svg = _summary(part, figures.part_title(title, index, len(parts)), x, x_label)
        blocks.append(Figure(figures.part_name("shap_summary", n_before + index), svg, DOTS_CAPTION))
    return blocks


def _summary(effects: Effects, title: str, x: Span, x_label: str) -> str:
    chart = Chart(title, x, x_label, rows=[row for row, _ in effects])
    drawn = [(position, dot) for position, (_, dots) in enumerate(effects) for dot in dots]
    if any(dot.place is not None for _, dot in drawn):
        for label, colour in (("Low", LOW_COLOUR), ("Middle", MIDDLE_COLOUR), ("High", HIGH_COLOUR)):
            chart.key(f"{label} values", colour, "dot")
    if any(dot.place is None and not dot.is_missing for _, dot in drawn):
        chart.key("A level", BLACK, "dot")
    if any(dot.is_missing for _, dot in drawn):
        chart.key("Missing", BLACK, "ring")
    chart.vertical(0, GREY, "No effect", "dashed")
    for position, dot in drawn:
        chart.dot(dot.effect, position, _colour_of(dot.place), DOT_RADIUS, "ring" if dot.is_missing else "dot")
    return chart.svg()


def _colour_of(place: float | None) -> str:
    if place is None:
        return BLACK
    stops = [bytes.fromhex(colour.removeprefix("#")) for colour in (LOW_COLOUR, MIDDLE_COLOUR, HIGH_COLOUR)]
    channels = [round(np.interp(place, (0, 0.5, 1), levels)) for levels in zip(*stops, strict=True)]
    return f"#{bytes(channels).hex()}"

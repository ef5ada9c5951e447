"""A readable model in full: its formula in words, its table of terms, its curves, and a worked example."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import singledispatch

import numpy as np
import pandas as pd

from tabtrial import notation
from tabtrial.exports.terms import column_of, decimal, example, score_names
from tabtrial.predictor import additive
from tabtrial.predictor.columns import Column
from tabtrial.predictor.intervals import Interval
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.schema import Schema
from tabtrial.predictor.target import REPLIES, Target
from tabtrial.report.document import Block, Grid, Text, shown

INTERCEPT = "(intercept)"
# So many digits of each step of the example are enough to check a hand's work by.
EXAMPLE_DIGITS = 6
# The exponential of more would overflow.
LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Term:
    """One line of the table. `change` is what its ratio is taken of, and `per` says over which difference."""

    text: str
    coefficients: np.ndarray
    change: np.ndarray | None = None
    per: str = ""


@dataclass(frozen=True)
class Wording:
    """How a response is put: from the score to the prediction, and what the exponential of a coefficient is called."""

    formula: str
    # None where effects add up in the target's own units.
    ratio: str | None


def model_blocks(
    model: additive.Additive, schema: Schema, target: Target, selected: Mapping[str, float] | None, name: str = "model"
) -> list[Block]:
    """All that is needed to compute a prediction. `selected` is how often resamples use each column."""
    wording = _wording(model.response, target)
    blocks: list[Block] = [Text(f"{_how_to_add(model)} {wording.formula}")]
    blocks.append(_terms_table(model, schema, target, wording, selected, name))
    blocks += map(Text, _how_to_read([column_of(schema, effect) for effect in model.effects]))
    if isinstance(model.response, additive.ProportionalHazards) and target.event:
        table = {"Horizon": target.event.horizons, "Baseline survival": list(map(decimal, model.response.survival))}
        blocks.append(Grid(f"{name}_baseline", pd.DataFrame(table), "At a score of 0."))
    if model.form == "points":
        blocks.append(_risk_table(model, target, name))
    return blocks


def _how_to_read(columns: list[Column]) -> list[str]:
    """Where a value does not enter the table as the number that it seems to be."""
    sentences = []
    if percentages := [column.name for column in columns if column.percent]:
        sentences.append(f"Take {', '.join(percentages)} in percent: 12% is 12.")
    by_codes: dict[str, list[str]] = {}
    for column in columns:
        if column.missing_numbers:
            by_codes.setdefault(" or ".join(map(decimal, column.missing_numbers)), []).append(column.name)
    return sentences + [f"In {', '.join(names)}, take {codes} as missing." for codes, names in by_codes.items()]


def _how_to_add(model: additive.Additive) -> str:
    if model.form == "points":
        score = f"{decimal(model.intercept[0])} + {decimal(model.scale)} × total"
        return f"Add up the points of the one line of each column that applies. The score is {score}."
    text = "The score is the intercept plus what each column adds."
    if any(isinstance(effect, additive.Line | additive.Logarithm) for effect in model.effects):
        text += " Where a term says “times”, multiply the coefficient by it, with x as the column's value."
    if any(isinstance(effect, additive.Curve) for effect in model.effects):
        text += " Between two values marked “at”, interpolate in a straight line; beyond the ends, take the end's."
    return text


@singledispatch
def _wording(response: additive.Response, target: Target) -> Wording:
    raise NotImplementedError


@_wording.register
def _(response: additive.LogOdds, target: Target) -> Wording:
    reference = target.classes[response.reference]
    if len(target.classes) == 2:
        event = target.classes[1 - response.reference]
        return Wording(f"The probability that {target.name} = {event!r} is 1 / (1 + exp(−score)).", "Odds ratio")
    formula = (
        f"Each class has a score, and that of {reference!r} is 0. "
        "A class's probability is exp(its score) over the sum of exp(score) for all the classes."
    )
    return Wording(formula, "Odds ratio")


@_wording.register
def _(response: additive.Identity, target: Target) -> Wording:
    floor = "" if response.lowest is None else f", or {decimal(response.lowest)} if it is less"
    return Wording(f"The predicted {target.name} is the score{floor}.", None)


@_wording.register
def _(response: additive.Exponential, target: Target) -> Wording:
    return Wording(f"The predicted {target.name} is exp(min(score, {decimal(response.highest)})).", "Factor")


@_wording.register
def _(response: additive.ProportionalHazards, target: Target) -> Wording:
    formula = "The risk by a horizon is 1 − S ^ exp(score), where S is that horizon's baseline survival."
    return Wording(
        formula, "Subdistribution hazard ratio" if target.event and target.event.competing else "Hazard ratio"
    )


@singledispatch
def _terms(effect: additive.Effect, column: Column) -> list[Term]:
    """The effect's lines, of which the last is for a missing value."""
    raise NotImplementedError


def _less(number: float) -> str:
    return f"− {decimal(number)}" if number > 0 else f"+ {decimal(-number)}"


@_terms.register
def _(effect: additive.Line, column: Column) -> list[Term]:
    text = f"times (x {_less(effect.origin)})" if effect.origin else "times x"
    per = f" per {decimal(effect.step)}"
    if column.yes_no:
        text += " (yes is 1, no is 0)"
        per = " for yes"
    return [Term(text, effect.slope, effect.slope * effect.step, per), Term("missing", effect.missing)]


@_terms.register
def _(effect: additive.Logarithm, column: Column) -> list[Term]:
    offset = f" + {decimal(effect.offset)}" if effect.offset else ""
    text = f"times ln(max(x, {decimal(effect.lowest)}){offset})"
    per = f" per doubling of x{offset}"
    return [Term(text, effect.slope, effect.slope * math.log(2), per), Term("missing", effect.missing)]


def _value(column: Column, number: float) -> str:
    if column.yes_no:
        return f"{decimal(number)} ({'yes' if number else 'no'})"
    return decimal(number)


@_terms.register
def _(effect: additive.Curve, column: Column) -> list[Term]:
    texts = [f"at {_value(column, knot)}" for knot in effect.knots]
    return _steps([*texts, "missing"], effect.heights, effect.missing)


@_terms.register
def _(effect: additive.Ranges, column: Column) -> list[Term]:
    cuts = list(map(decimal, effect.cuts))
    texts = ["any value"]
    if column.yes_no and cuts:
        texts = ["no", "yes"]
    elif cuts:
        between = [f"{low} to below {high}" for low, high in itertools.pairwise(cuts)]
        texts = [f"below {cuts[0]}", *between, f"{cuts[-1]} or more"]
    return _steps([*texts, "missing"], effect.heights, effect.missing)


@_terms.register
def _(effect: additive.Levels, column: Column) -> list[Term]:
    levels = [column.levels[code] for code in effect.codes]
    texts = [f"is {level}" if level else "missing" for level in levels]
    other = "any other level" if "" in levels else "any other level, or missing"
    return _steps([*texts, other], effect.heights, effect.missing)


def _steps(texts: list[str], heights: np.ndarray, missing: np.ndarray) -> list[Term]:
    return [Term(text, height, height) for text, height in zip(texts, [*heights, missing], strict=True)]


def _terms_table(
    model: additive.Additive,
    schema: Schema,
    target: Target,
    wording: Wording,
    selected: Mapping[str, float] | None,
    name: str,
) -> Grid:
    is_points = model.form == "points"
    suffixes = [f": {score}" if score else "" for score in score_names(model, target)]

    def line(column: str, term: Term) -> dict[str, str]:
        cells = {"Column": column, "Term": term.text}
        for score, suffix in enumerate(suffixes):
            cells[("Points" if is_points else "Coefficient") + suffix] = decimal(term.coefficients[score])
            if not is_points:
                cells[(wording.ratio or "Difference") + suffix] = _ratio(term, score, wording)
        return cells

    lines = [] if is_points else [line(INTERCEPT, Term("", model.intercept))]
    for effect in model.effects:
        first, *others = [line(effect.column, term) for term in _terms(effect, column_of(schema, effect))]
        if selected is not None:
            first["Chosen in resamples"] = f"{selected[effect.column]:.0%}"
        lines += [first, *others]
    caption = "The whole model, with every digit that it has."
    if not is_points:
        caption += (
            " A line is compared with its column's line of 0, unless it says otherwise. The coefficients were"
            " selected and shrunk for prediction, so they have no intervals, and are not causal effects."
        )
    return Grid(name, pd.DataFrame(lines, columns=None if lines else ["Column", "Term", "Points"]).fillna(""), caption)


def _ratio(term: Term, score: int, wording: Wording) -> str:
    if term.change is None:
        return ""
    change = float(term.change[score])
    if wording.ratio:
        return f"{notation.number(math.exp(min(change, LARGEST_EXPONENT)))}{term.per}"
    return f"{shown(change)}{term.per}"


def _risk_table(model: additive.Additive, target: Target, name: str) -> Grid:
    tables = [effect for effect in model.effects if isinstance(effect, additive.Ranges | additive.Levels)]
    totals = np.arange(sum(int(max(each.heights.max(), each.missing.max())) for each in tables) + 1)
    outputs = model.response.of(model.scores_of(totals[:, None]))
    table = (
        REPLIES[target.task](target, None, None).table(outputs, pd.RangeIndex(len(totals))).drop(columns="prediction")
    )
    table.insert(0, "Total", totals)
    return Grid(f"{name}_risks", table, "From the total of the points to the risk.")


def decision_blocks(predictor: Predictor) -> list[Block]:
    """How the predicted label, or the decision, follows from the risks. Nothing where the likeliest class is taken."""
    target = predictor.target
    threshold = predictor.threshold
    if target.event and threshold is not None:
        return [Text(f"The decision is 1 if the risk by {target.event.horizons[-1]} is {decimal(threshold)} or more.")]
    if predictor.class_weights is None:
        return []
    if threshold is not None:
        event = target.classes[target.positive]
        return [Text(f"The prediction is {event!r} if its probability is above {decimal(threshold)}.")]
    weights = {"Class": list(map(str, target.classes)), "Weight": list(map(decimal, predictor.class_weights))}
    caption = "The prediction is the class whose probability times its weight is the largest."
    return [Grid("model_decision", pd.DataFrame(weights), caption)]


def interval_blocks(interval: Interval | None) -> list[Block]:
    """How the ends of a prediction interval follow from the prediction."""
    if interval is None:
        return []
    table = pd.DataFrame({"Prediction": interval.knots, "Below": interval.below, "Above": interval.above})
    caption = "How far the prediction interval reaches. Interpolate between the lines; beyond them, take the nearest."
    if interval.lowest is not None:
        caption += f" It stops at {decimal(interval.lowest)}."
    return [Grid("model_interval", table, caption)]


def example_blocks(predictor: Predictor) -> list[Block]:
    """One made-up row, from its values to what `predict` replies."""
    model = predictor.readable
    assert model
    schema = predictor.schema
    values = example(predictor)[None]
    headings = [f"Adds to {name}" if name else "Adds" for name in score_names(model, predictor.target)]

    def digits(numbers: np.ndarray) -> list[str]:
        return [f"{number + 0.0:.{EXAMPLE_DIGITS}g}" for number in numbers]

    lines = []
    for effect in model.effects:
        column = column_of(schema, effect)
        x = values[:, schema.names.index(effect.column)]
        written = ""
        if not np.isnan(x[0]):
            written = column.levels[int(x[0])] if column.levels else _value(column, x[0])
        lines.append([effect.column, written or "missing", *digits(effect.of(x)[0])])
    totals = model.totals(schema, values)
    lines += [["(total)", "", *digits(totals[0])], ["(score)", "", *digits(model.scores_of(totals)[:, 0])]]
    reply = predictor.reply.table(predictor.outputs(values), pd.RangeIndex(1))
    result = ", ".join(f"{name} = {shown(cells.tolist()[0])}" for name, cells in reply.items())
    caption = f"A worked example, for a made-up subject. The served model replies: {result}."
    return [Grid("worked_example", pd.DataFrame(lines, columns=["Column", "Value", *headings]), caption)]

"""A readable model as one SELECT.

It works in steps, each a named table: the cleaned cells, the scores, and what `predict` replies.
"""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from tabtrial.exports.sql_cells import N_STEPS, Step, reading
from tabtrial.exports.sql_text import BREAK, TABLE, at_least, case, double, identifier, indented, numeral, quoted
from tabtrial.exports.terms import LOWEST_EXPONENT, column_of, reach_of, spellings
from tabtrial.predictor import additive
from tabtrial.predictor.columns import Column
from tabtrial.predictor.model import Predictor

# A database merges a plain step into its query by copying each expression to wherever its name is used, so
# that the copies multiply from step to step. It merges none that numbers its rows.
NOT_MERGED = {"place": "ROW_NUMBER() OVER ()"}


def as_sql(predictor: Predictor, keep: Sequence[str] = (), missing: Sequence[str] = ()) -> str:
    """The statement, over the table `input_rows`. The columns in `keep` are passed through, and come first.

    `missing` are more values that mean missing. A row with other text in place of a number gets a reply of NULLs.
    """
    model = predictor.readable
    assert model
    cleaning: list[Step] = [{} for _ in range(N_STEPS)]
    unreadable = []
    sums: list[list[str]] = [[] for _ in model.intercept]
    for number, effect in enumerate(model.effects, 1):
        column = column_of(predictor.schema, effect)
        read = reading(column, f"x{number}", missing)
        for step, own in zip(cleaning, read.steps, strict=True):
            step.update(own)
        if read.is_unreadable:
            unreadable.append((read.is_unreadable, "0"))
        for score, terms in enumerate(sums):
            terms.append(_contribution(effect, column, f"x{number}", score))
    scores = {f"score{score}": _score(model, score, terms) for score, terms in enumerate(sums)}
    *between, reply = _replying(model.response, predictor, list(scores))
    cleaning[-1]["is_read"] = case(unreadable, "1")
    first, *later = cleaning
    later += [step | {"is_read": "is_read"} for step in (scores, *between)]

    kept = [f"kept{number}" for number in range(len(keep))]
    passed = {alias: f"{TABLE}.{identifier(name)}" for alias, name in zip(kept, keep, strict=True)}
    steps = [passed | first, *({alias: alias for alias in kept} | step for step in later)]
    names = map(identifier, [*keep, *predictor.reply.columns])
    replies = [case([("is_read = 1", expression)], "NULL") for expression in reply.values()]
    statement = _select(
        dict(zip(names, [*kept, *replies], strict=True)), f"(\n{indented(_chained(steps))}\n) AS scored"
    )
    return statement.replace(BREAK, "\n") + "\n"


def _chained(steps: list[Step]) -> str:
    """A query for the last step's rows. Steps that were nested instead would overflow SQLite's parser."""
    named = []
    source = TABLE
    for number, step in enumerate(steps, 1):
        named.append(f"step{number} AS (\n{indented(_select(step | NOT_MERGED, source))}\n)")
        source = f"step{number}"
    return "WITH " + ",\n".join(named) + f"\nSELECT * FROM {source}"


def _select(step: Step, source: str) -> str:
    columns = ",\n".join(f"{expression} AS {name}" for name, expression in step.items())
    return f"SELECT\n{indented(columns)}\nFROM {source}"


def _label(label: Any) -> str:
    if isinstance(label, bool):
        return str(label).upper()
    return repr(label) if isinstance(label, int | float) else quoted(str(label))


def _score(model: additive.Additive, score: int, terms: list[str]) -> str:
    total = "\n+ ".join(terms) or "0"
    if model.scale != 1:
        total = f"{numeral(model.scale)} * (\n{indented(total)}\n)"
    return double(f"{numeral(model.intercept[score])}\n+ {total}")


@singledispatch
def _contribution(effect: additive.Effect, column: Column, x: str, score: int) -> str:
    """What the effect adds to one score, where `x` is its cleaned cell."""
    raise NotImplementedError


def _if_missing(effect: additive.Effect, x: str, score: int) -> tuple[str, str]:
    return f"{x} IS NULL", numeral(effect.missing[score])


@_contribution.register
def _(effect: additive.Line, column: Column, x: str, score: int) -> str:
    measured = f"({x} - {numeral(effect.origin)})" if effect.origin else x
    return case([_if_missing(effect, x, score)], f"{numeral(effect.slope[score])} * {measured}")


@_contribution.register
def _(effect: additive.Logarithm, column: Column, x: str, score: int) -> str:
    logarithm = f"LN({at_least(x, effect.lowest)} + {numeral(effect.offset)})"
    return case([_if_missing(effect, x, score)], f"{numeral(effect.slope[score])} * {logarithm}")


@_contribution.register
def _(effect: additive.Curve, column: Column, x: str, score: int) -> str:
    return _interpolated(effect, x, score)


def _interpolated(effect: additive.Curve, x: str, score: int) -> str:
    knots = list(map(numeral, effect.knots))
    heights = list(map(numeral, effect.heights[:, score]))
    branches = [_if_missing(effect, x, score), (f"{x} < {knots[0]}", heights[0])]
    for start in range(len(knots) - 1):
        low, high = knots[start : start + 2]
        first, second = heights[start : start + 2]
        branches.append((f"{x} < {high}", f"{first} + ({second} - {first}) * ({x} - {low}) / ({high} - {low})"))
    return case(branches, heights[-1])


@_contribution.register
def _(effect: additive.Ranges, column: Column, x: str, score: int) -> str:
    cuts = effect.cuts
    if column.single_precision:
        # A REAL that was written as the cut must reach it too.
        cuts = cuts - np.abs(np.spacing(cuts.astype(np.float32))) / 2
    heights = list(map(numeral, effect.heights[:, score]))
    below = [(f"{x} < {numeral(cut)}", height) for cut, height in zip(cuts, heights, strict=False)]
    return case([_if_missing(effect, x, score), *below], heights[-1])


@_contribution.register
def _(effect: additive.Levels, column: Column, x: str, score: int) -> str:
    branches = []
    for code, heights in zip(effect.codes, effect.heights, strict=True):
        texts = map(quoted, spellings(column, code))
        if not column.keep_case:
            # The database's own idea of lower case is applied to both sides.
            texts = map("LOWER({})".format, texts)
        branches.append((f"{x} IN ({', '.join(texts)})", numeral(heights[score])))
    return case(branches, numeral(effect.missing[score]))


@singledispatch
def _replying(response: additive.Response, predictor: Predictor, scores: list[str]) -> list[Step]:
    """The steps from the scores on. The last has the columns of the reply, in order."""
    raise NotImplementedError


def _first_largest(values: list[str], results: list[str]) -> str:
    branches = [
        (" AND ".join(f"{value} >= {other}" for other in values[place + 1 :]), results[place])
        for place, value in enumerate(values[:-1])
    ]
    return case(branches, results[-1])


@_replying.register
def _(response: additive.LogOdds, predictor: Predictor, scores: list[str]) -> list[Step]:
    every = [*scores[: response.reference], "0", *scores[response.reference :]]
    with_largest = {score: score for score in scores} | {"largest": _first_largest(every, every)}
    odds = {
        f"odds{code}": f"EXP({at_least(f'{score} - largest', LOWEST_EXPONENT)})" for code, score in enumerate(every)
    }
    weighted = list(odds)
    if predictor.class_weights is not None:
        weighted = [f"{weight!r} * {name}" for weight, name in zip(predictor.class_weights.tolist(), odds, strict=True)]
    prediction = _first_largest(weighted, list(map(_label, predictor.target.classes)))
    return [with_largest, odds, {"prediction": prediction} | {name: f"{name} / ({' + '.join(odds)})" for name in odds}]


def _with_interval(prediction: str, predictor: Predictor) -> list[Step]:
    interval = predictor.interval
    assert interval
    below, above = (_interpolated(reach_of(interval), "predicted", side) for side in range(2))
    ends = {"predicted": "predicted", "low": f"predicted - {below}", "high": f"predicted + {above}"}
    low = "low"
    if interval.lowest is not None:
        lowest = numeral(interval.lowest)
        low = case([(f"predicted < {lowest}", "predicted"), (f"low < {lowest}", lowest)], "low")
    return [{"predicted": prediction}, ends, {"prediction": "predicted", "lower": low, "upper": "high"}]


def _bounded_exponential(score: str, highest: float) -> str:
    top = numeral(highest)
    bottom = numeral(LOWEST_EXPONENT)
    return f"EXP(CASE WHEN {score} > {top} THEN {top} WHEN {score} < {bottom} THEN {bottom} ELSE {score} END)"


@_replying.register
def _(response: additive.Identity, predictor: Predictor, scores: list[str]) -> list[Step]:
    return _with_interval(scores[0] if response.lowest is None else at_least(scores[0], response.lowest), predictor)


@_replying.register
def _(response: additive.Exponential, predictor: Predictor, scores: list[str]) -> list[Step]:
    return _with_interval(_bounded_exponential(scores[0], response.highest), predictor)


@_replying.register
def _(response: additive.ProportionalHazards, predictor: Predictor, scores: list[str]) -> list[Step]:
    ratio = {"ratio": _bounded_exponential(scores[0], additive.LARGEST_SCORE)}
    logarithms = [f"LN({double(numeral(survival))}) * ratio" for survival in response.survival]
    risks = {f"risk{place}": f"1 - EXP({at_least(each, LOWEST_EXPONENT)})" for place, each in enumerate(logarithms)}
    last = list(risks.values())[-1]
    reply = {"prediction": last} | risks
    if predictor.threshold is not None:
        reply["decision"] = case([(f"{last} >= {numeral(predictor.threshold)}", "1")], "0")
    return [ratio, reply]

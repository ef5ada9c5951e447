"""A readable model as one SELECT. A user's names and levels appear only as quoted identifiers and quoted text.

It works outwards in steps, each a derived table: the cleaned cells, the scores, and what `predict` replies. A bound is
a CASE, since GREATEST and LEAST are not in every database.
"""

from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from tabtrial.exports.terms import (
    BLANK_WORDS,
    LOWEST_EXPONENT,
    NO_WORDS,
    YES_WORDS,
    column_of,
    decimal,
    reach_of,
    spellings,
)
from tabtrial.predictor import additive
from tabtrial.predictor.columns import Column
from tabtrial.predictor.model import Predictor

TABLE = "input_rows"
# The standard asks for a length. No level is this long.
TEXT_TYPE = "VARCHAR(4000)"
INDENT = "  "

# A step's columns: each one's expression, by its name.
Step = dict[str, str]


def as_sql(predictor: Predictor, keep: Sequence[str] = ()) -> str:
    """The statement, over the table `input_rows`. The columns in `keep` are passed through, and come first."""
    model = predictor.readable
    assert model
    inputs = {}
    sums: list[list[str]] = [[] for _ in model.intercept]
    for number, effect in enumerate(model.effects, 1):
        column = column_of(predictor.schema, effect)
        inputs[f"x{number}"] = _cleaned(column)
        for score, terms in enumerate(sums):
            terms.append(_contribution(effect, column, f"x{number}", score))
    scores = {f"score{score}": _score(model, score, terms) for score, terms in enumerate(sums)}
    *between, reply = _replying(model.response, predictor, list(scores))

    kept = [f"kept{number}" for number in range(len(keep))]
    first = {alias: f"{TABLE}.{_identifier(name)}" for alias, name in zip(kept, keep, strict=True)}
    statement = _select(first | inputs or {"one": "1"}, TABLE)
    steps = [{alias: alias for alias in kept} | step for step in (scores, *between)]
    names = map(_identifier, [*keep, *predictor.reply.columns])
    steps.append(dict(zip(names, [*kept, *reply.values()], strict=True)))
    for number, step in enumerate(steps, 1):
        statement = _select(step, f"(\n{_indented(statement)}\n) AS step{number}")
    return statement.replace(_BREAK, "\n") + "\n"


# Stands for a line break within a user's text until the indenting is done. No name or level holds it.
_BREAK = "\0"


def _indented(text: str) -> str:
    return INDENT + text.replace("\n", f"\n{INDENT}")


def _select(step: Step, source: str) -> str:
    columns = ",\n".join(f"{expression} AS {name}" for name, expression in step.items())
    return f"SELECT\n{_indented(columns)}\nFROM {source}"


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\n", _BREAK) + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\n", _BREAK) + "'"


def _label(label: Any) -> str:
    if isinstance(label, bool):
        return str(label).upper()
    return repr(label) if isinstance(label, int | float) else _text(str(label))


def _number(number: float) -> str:
    # In brackets, two minus signs cannot meet and begin a comment.
    return f"({decimal(number)})" if number < 0 else decimal(number)


def _case(branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    lines = [f"WHEN {condition} THEN {result}" for condition, result in branches]
    return f"CASE\n{_indented(chr(10).join([*lines, f'ELSE {otherwise}']))}\nEND" if lines else otherwise


def _at_least(expression: str, bound: float) -> str:
    return f"CASE WHEN {expression} < {_number(bound)} THEN {_number(bound)} ELSE {expression} END"


def _among(expression: str, texts: Iterable[str]) -> str:
    return f"{expression} IN ({', '.join(map(_text, texts))})"


def _cleaned(column: Column) -> str:
    """A category as text, and a number as a double or NULL."""
    # With its table's name, a column that is absent is an error. Without, SQLite would take the name as text.
    cell = f"{TABLE}.{_identifier(column.label if isinstance(column.label, str) else column.name)}"
    text = f"TRIM(CAST({cell} AS {TEXT_TYPE}))"
    if column.kind == "category":
        return f"COALESCE({text if column.keep_case else f'LOWER({text})'}, '')"
    branches = [(_among(f"LOWER({text})", BLANK_WORDS), "NULL")]
    if column.yes_no:
        branches += [(_among(f"LOWER({text})", YES_WORDS), "1"), (_among(f"LOWER({text})", NO_WORDS), "0")]
        # Through text, since PostgreSQL will not make a double of a boolean.
        cell = text
    digits = f"REPLACE({text}, '%', '')"
    if column.has_decimal_comma:
        branches.append((f"{text} LIKE '%,%'", _double(f"REPLACE(REPLACE({digits}, '.', ''), ',', '.')")))
    if column.percent:
        branches.append((f"{digits} <> {text}", _double(digits)))
    if not column.has_decimal_comma:
        # SQLite would read "1,200" as 1.
        branches.append((f"{text} LIKE '%,___%'", _double(f"REPLACE({digits}, ',', '')")))
    number = _case(branches, f"100 * {_double(cell)}" if column.fractions else _double(cell))
    for code in column.missing_numbers:
        number = f"NULLIF({number}, {_number(code)})"
    return number


def _double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def _score(model: additive.Additive, score: int, terms: list[str]) -> str:
    total = "\n+ ".join(terms) or "0"
    if model.scale != 1:
        total = f"{_number(model.scale)} * (\n{_indented(total)}\n)"
    return _double(f"{_number(model.intercept[score])}\n+ {total}")


@singledispatch
def _contribution(effect: additive.Effect, column: Column, x: str, score: int) -> str:
    """What the effect adds to one score, where `x` is its cleaned cell."""
    raise NotImplementedError


def _if_missing(effect: additive.Effect, x: str, score: int) -> tuple[str, str]:
    return f"{x} IS NULL", _number(effect.missing[score])


@_contribution.register
def _(effect: additive.Line, column: Column, x: str, score: int) -> str:
    measured = f"({x} - {_number(effect.origin)})" if effect.origin else x
    return _case([_if_missing(effect, x, score)], f"{_number(effect.slope[score])} * {measured}")


@_contribution.register
def _(effect: additive.Logarithm, column: Column, x: str, score: int) -> str:
    logarithm = f"LN({_at_least(x, effect.lowest)} + {_number(effect.offset)})"
    return _case([_if_missing(effect, x, score)], f"{_number(effect.slope[score])} * {logarithm}")


@_contribution.register
def _(effect: additive.Curve, column: Column, x: str, score: int) -> str:
    return _interpolated(effect, x, score)


def _interpolated(effect: additive.Curve, x: str, score: int) -> str:
    knots = list(map(_number, effect.knots))
    heights = list(map(_number, effect.heights[:, score]))
    branches = [_if_missing(effect, x, score), (f"{x} < {knots[0]}", heights[0])]
    for start in range(len(knots) - 1):
        low, high = knots[start : start + 2]
        first, second = heights[start : start + 2]
        branches.append((f"{x} < {high}", f"{first} + ({second} - {first}) * ({x} - {low}) / ({high} - {low})"))
    return _case(branches, heights[-1])


@_contribution.register
def _(effect: additive.Ranges, column: Column, x: str, score: int) -> str:
    cuts = effect.cuts
    if column.single_precision:
        # A REAL that was written as the cut must reach it too.
        cuts = cuts - np.abs(np.spacing(cuts.astype(np.float32))) / 2
    heights = list(map(_number, effect.heights[:, score]))
    below = [(f"{x} < {_number(cut)}", height) for cut, height in zip(cuts, heights, strict=False)]
    return _case([_if_missing(effect, x, score), *below], heights[-1])


@_contribution.register
def _(effect: additive.Levels, column: Column, x: str, score: int) -> str:
    branches = []
    for code, heights in zip(effect.codes, effect.heights, strict=True):
        texts = map(_text, spellings(column, code))
        if not column.keep_case:
            # The database's own idea of lower case is applied to both sides.
            texts = map("LOWER({})".format, texts)
        branches.append((f"{x} IN ({', '.join(texts)})", _number(heights[score])))
    return _case(branches, _number(effect.missing[score]))


@singledispatch
def _replying(response: additive.Response, predictor: Predictor, scores: list[str]) -> list[Step]:
    """The steps from the scores on. The last has the columns of the reply, in order."""
    raise NotImplementedError


def _first_largest(values: list[str], results: list[str]) -> str:
    branches = [
        (" AND ".join(f"{value} >= {other}" for other in values[place + 1 :]), results[place])
        for place, value in enumerate(values[:-1])
    ]
    return _case(branches, results[-1])


@_replying.register
def _(response: additive.LogOdds, predictor: Predictor, scores: list[str]) -> list[Step]:
    every = [*scores[: response.reference], "0", *scores[response.reference :]]
    with_largest = {score: score for score in scores} | {"largest": _first_largest(every, every)}
    odds = {
        f"odds{code}": f"EXP({_at_least(f'{score} - largest', LOWEST_EXPONENT)})" for code, score in enumerate(every)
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
        lowest = _number(interval.lowest)
        low = _case([(f"predicted < {lowest}", "predicted"), (f"low < {lowest}", lowest)], "low")
    return [{"predicted": prediction}, ends, {"prediction": "predicted", "lower": low, "upper": "high"}]


def _bounded_exponential(score: str, highest: float) -> str:
    top = _number(highest)
    bottom = _number(LOWEST_EXPONENT)
    return f"EXP(CASE WHEN {score} > {top} THEN {top} WHEN {score} < {bottom} THEN {bottom} ELSE {score} END)"


@_replying.register
def _(response: additive.Identity, predictor: Predictor, scores: list[str]) -> list[Step]:
    return _with_interval(scores[0] if response.lowest is None else _at_least(scores[0], response.lowest), predictor)


@_replying.register
def _(response: additive.Exponential, predictor: Predictor, scores: list[str]) -> list[Step]:
    return _with_interval(_bounded_exponential(scores[0], response.highest), predictor)


@_replying.register
def _(response: additive.ProportionalHazards, predictor: Predictor, scores: list[str]) -> list[Step]:
    ratio = {"ratio": _bounded_exponential(scores[0], additive.LARGEST_SCORE)}
    logarithms = [f"LN({_double(_number(survival))}) * ratio" for survival in response.survival]
    risks = {f"risk{place}": f"1 - EXP({_at_least(each, LOWEST_EXPONENT)})" for place, each in enumerate(logarithms)}
    return [ratio, {"prediction": list(risks.values())[-1]} | risks]

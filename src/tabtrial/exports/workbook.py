"""A readable model as a calculator with live formulas.

The first sheet takes one subject's values and shows the prediction. The second holds the coefficients, to which the
formulas refer. A user's names and levels are only ever in cells of text, and never inside a formula.
"""

import io
import math
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from tabtrial.exports.terms import (
    BLANK_WORDS,
    LOWEST_EXPONENT,
    NO_WORDS,
    YES_WORDS,
    column_of,
    decimal,
    example,
    reach_of,
    score_names,
    spellings,
)
from tabtrial.predictor import additive
from tabtrial.predictor.columns import Column
from tabtrial.predictor.model import Predictor

INPUT_FILL = PatternFill("solid", fgColor="FFF6CC")
NAME_WIDTH = 36
NUMBER_WIDTH = 18
# On the calculator: the name, the value as typed, the value as read, and then one column for each score.
TYPED = 2
READ = 3
FIRST_SCORE = 4
# On the other sheets: the name, the term's own number or level, and then one column for each score.
MARK = 2
FIRST_COEFFICIENT = 3
# Enough to undo the error of multiplying by 100, which would put 29% below a cut at 29.
PERCENT_DECIMALS = 10
NOTE = "Type over the yellow cells, which start with a made-up example. Leave one empty if its value is missing."


class Formula(str):
    """Text that is meant to be run. No other is."""


class Sheet:
    """A worksheet that is written from the top down."""

    def __init__(self, book: openpyxl.Workbook, title: str) -> None:
        self.cells = book.create_sheet(title)
        self.cells.column_dimensions["A"].width = NAME_WIDTH
        self.cells.sheet_format.defaultColWidth = NUMBER_WIDTH
        self.n_rows = 0

    def add(self, *values: Any, is_heading: bool = False) -> int:
        """Write the next row, and return its number."""
        self.n_rows += 1
        for column, value in enumerate(values, 1):
            self.put(self.n_rows, column, value).font = Font(bold=is_heading)
        return self.n_rows

    def put(self, row: int, column: int, value: Any) -> Any:
        """Write one cell, and return it."""
        cell = self.cells.cell(row, column)
        if isinstance(value, Formula):
            cell.value = f"={value}"
        elif isinstance(value, str):
            cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value)
            cell.data_type = "s"
            # So that it stays text when it is edited, too.
            cell.quotePrefix = True
        else:
            cell.value = value
        return cell

    def at(self, column: int, first: int, last: int | None = None) -> str:
        """A reference to one cell, or to those of a column from the first row to the last."""
        letter = get_column_letter(column)
        return f"{self.cells.title}!${letter}${first}" + (f":${letter}${last}" if last else "")


@dataclass(frozen=True)
class Rows:
    """The rows of the second sheet that hold an effect. The one after the `last` is for a missing value."""

    sheet: Sheet
    first: int
    last: int

    def marks(self, skipped: int = 0) -> str:
        """The knots, cuts or levels."""
        return self.sheet.at(MARK, self.first + skipped, self.last)

    def heights(self, score: int) -> str:
        """Their contributions."""
        return self.sheet.at(FIRST_COEFFICIENT + score, self.first, self.last)

    def cell(self, column: int, place: int) -> str:
        """One cell of the row at this place."""
        return self.sheet.at(column, self.first + place)

    def missing(self, score: int) -> str:
        """What a missing value contributes."""
        return self.sheet.at(FIRST_COEFFICIENT + score, self.last + 1)


def as_workbook(predictor: Predictor) -> bytes:
    """The .xlsx file. It holds no results, so a spreadsheet computes them on opening."""
    model = predictor.readable
    assert model
    book = openpyxl.Workbook()
    book.remove(book.active)
    calculator, terms, words = (Sheet(book, title) for title in ("Calculator", "Model", "Spellings"))
    headings = [f"Adds to {name or 'the total'}" for name in score_names(model, predictor.target)]
    terms.add("Term", "At", *headings, is_heading=True)
    words.add("Column", "Written as", "Is level number", is_heading=True)
    calculator.add(f"Predicting {predictor.target.name}", is_heading=True)
    calculator.add(NOTE)
    calculator.add()

    first = calculator.add("Column", "Value", "Read as", *headings, is_heading=True) + 1
    values = example(predictor)
    for effect in model.effects:
        value = values[predictor.schema.names.index(effect.column)]
        _add_input(effect, column_of(predictor.schema, effect), value, calculator, terms, words)
    intercept = terms.add("Intercept", None, *model.intercept.tolist())
    scale = terms.at(MARK, terms.add("Factor of the total", model.scale))

    scores = range(len(headings))
    last = calculator.add()
    total = calculator.add(
        "Total", None, None, *(Formula(f"SUM({calculator.at(FIRST_SCORE + score, first, last)})") for score in scores)
    )
    formulas = [
        Formula(f"{terms.at(FIRST_COEFFICIENT + score, intercept)}+{scale}*{calculator.at(FIRST_SCORE + score, total)}")
        for score in scores
    ]
    row = calculator.add("Score", None, None, *formulas)
    calculator.add()
    calculator.add("Result", is_heading=True)
    cells = [calculator.at(FIRST_SCORE + score, row) for score in scores]
    results = _results(model.response, predictor, cells, terms)
    for name, formula in zip(predictor.reply.columns, results, strict=True):
        calculator.cells.cell(calculator.add(name, Formula(formula)), TYPED).alignment = Alignment(horizontal="right")

    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _add_input(
    effect: additive.Effect, column: Column, value: float, calculator: Sheet, terms: Sheet, words: Sheet
) -> None:
    """One column's row of the calculator, and its rows on the other sheets."""
    first = terms.add(column.name, is_heading=True) + 1
    for term in _terms(effect, column):
        terms.add(*term)
    rows = Rows(terms, first, terms.n_rows)
    terms.add("any other level" if isinstance(effect, additive.Levels) else "missing", None, *effect.missing.tolist())

    row = calculator.add(column.name)
    typed = calculator.at(TYPED, row)
    read = calculator.at(READ, row)
    if isinstance(effect, additive.Levels):
        cell = calculator.put(row, TYPED, column.levels[int(value)])
        # Or the level "007" would become a number as it is typed.
        cell.number_format = "@"
        choices = DataValidation(type="list", formula1=rows.marks(), allow_blank=True)
        choices.add(cell)
        calculator.cells.add_data_validation(choices)
        calculator.put(row, READ, _level_number(effect, column, typed, words))
        is_missing = f"{read}=0"
    else:
        cell = calculator.put(row, TYPED, None if math.isnan(value) else value / (100 if column.percent else 1))
        if column.percent:
            # A spreadsheet keeps a typed 12% as 0.12. In a cell of this format, it does so with a typed 12 too.
            cell.number_format = "0.0%"
        calculator.put(row, READ, _number(column, typed))
        is_missing = f"ISTEXT({read})"
    cell.fill = INPUT_FILL
    cell.alignment = Alignment(horizontal="right")
    for score in range(len(effect.missing)):
        formula = f"IF({is_missing},{rows.missing(score)},{_contribution(effect, rows, read, score)})"
        calculator.put(row, FIRST_SCORE + score, Formula(formula))


def _level_number(effect: additive.Levels, column: Column, typed: str, words: Sheet) -> Formula:
    """The place of the typed level among the effect's, or 0. Not by MATCH, to which * and ? are wildcards."""
    first = words.n_rows + 1
    for number, code in enumerate(effect.codes, 1):
        for text in sorted({text if column.keep_case else text.lower() for text in spellings(column, code)}):
            words.add(column.name, text, number)
    key = f'TRIM({typed}&"")' if column.keep_case else f'LOWER(TRIM({typed}&""))'
    matches = f"EXACT({key},{words.at(MARK, first, words.n_rows)})"
    return Formula(f"SUMPRODUCT(--{matches},{words.at(FIRST_COEFFICIENT, first, words.n_rows)})")


def _number(column: Column, typed: str) -> Formula:
    """The typed number, or the text "missing". Any other text is an error, as it is to the predictor."""

    def is_among(texts: list[str]) -> str:
        quoted = ",".join(f'"{text}"' for text in texts)
        return f'SUMPRODUCT(--EXACT(LOWER(TRIM({typed}&"")),{{{quoted}}}))>0'

    otherwise = "NA()"
    if column.yes_no:
        otherwise = f"IF({is_among(YES_WORDS)},1,IF({is_among(NO_WORDS)},0,NA()))"
    number = f"ROUND(100*{typed},{PERCENT_DECIMALS})" if column.percent else f"{typed}+0"
    if column.missing_numbers:
        written = typed if column.fractions else number
        is_code = ",".join(f"{written}={decimal(code)}" for code in column.missing_numbers)
        number = f'IF(OR({is_code}),"missing",{number})'
    return Formula(f'IF(ISNUMBER({typed}),{number},IF({is_among(BLANK_WORDS)},"missing",{otherwise}))')


@singledispatch
def _terms(effect: additive.Effect, column: Column) -> list[list[Any]]:
    """The effect's rows on the second sheet, but for that of a missing value."""
    raise NotImplementedError


@singledispatch
def _contribution(effect: additive.Effect, rows: Rows, x: str, score: int) -> str:
    """What the effect adds to one score, where `x` is the cell of a value that is not missing."""
    raise NotImplementedError


@_terms.register
def _(effect: additive.Line, column: Column) -> list[list[Any]]:
    return [["for each unit above", effect.origin, *effect.slope.tolist()]]


@_contribution.register
def _(effect: additive.Line, rows: Rows, x: str, score: int) -> str:
    return f"{rows.cell(FIRST_COEFFICIENT + score, 0)}*({x}-{rows.cell(MARK, 0)})"


@_terms.register
def _(effect: additive.Logarithm, column: Column) -> list[list[Any]]:
    slope = ["for each unit of its logarithm", None, *effect.slope.tolist()]
    return [slope, ["of a value of at least", effect.lowest], ["to which is first added", effect.offset]]


@_contribution.register
def _(effect: additive.Logarithm, rows: Rows, x: str, score: int) -> str:
    return f"{rows.cell(FIRST_COEFFICIENT + score, 0)}*LN(MAX({x},{rows.cell(MARK, 1)})+{rows.cell(MARK, 2)})"


@_terms.register
def _(effect: additive.Curve, column: Column) -> list[list[Any]]:
    return _knot_terms(effect)


def _knot_terms(effect: additive.Curve) -> list[list[Any]]:
    return [
        ["at", knot, *heights] for knot, heights in zip(effect.knots.tolist(), effect.heights.tolist(), strict=True)
    ]


@_contribution.register
def _(effect: additive.Curve, rows: Rows, x: str, score: int) -> str:
    # The first height, and of each rise the share that the value has passed.
    last = len(effect.knots) - 1
    if not last:
        return rows.cell(FIRST_COEFFICIENT + score, 0)

    def ends(column: int) -> tuple[str, str]:
        return rows.sheet.at(column, rows.first, rows.last - 1), rows.sheet.at(column, rows.first + 1, rows.last)

    lows, highs = ends(MARK)
    before, after = ends(FIRST_COEFFICIENT + score)
    held = f"MEDIAN({x},{rows.cell(MARK, 0)},{rows.cell(MARK, last)})"
    passed = f"({held}>={highs})+({held}>{lows})*({held}<{highs})*({held}-{lows})/({highs}-{lows})"
    return f"{rows.cell(FIRST_COEFFICIENT + score, 0)}+SUMPRODUCT({after}-{before},{passed})"


@_terms.register
def _(effect: additive.Ranges, column: Column) -> list[list[Any]]:
    lowest, *others = effect.heights.tolist()
    later = [["from", cut, *heights] for cut, heights in zip(effect.cuts.tolist(), others, strict=True)]
    return [["the lowest values", None, *lowest], *later]


@_contribution.register
def _(effect: additive.Ranges, rows: Rows, x: str, score: int) -> str:
    n_reached = f"SUMPRODUCT(--({rows.marks(skipped=1)}<={x}))" if len(effect.cuts) else "0"
    return f"INDEX({rows.heights(score)},1+{n_reached})"


@_terms.register
def _(effect: additive.Levels, column: Column) -> list[list[Any]]:
    pairs = zip(effect.codes, effect.heights.tolist(), strict=True)
    return [["is" if column.levels[code] else "blank", column.levels[code], *heights] for code, heights in pairs]


@_contribution.register
def _(effect: additive.Levels, rows: Rows, x: str, score: int) -> str:
    return f"INDEX({rows.heights(score)},{x})"


@singledispatch
def _results(response: additive.Response, predictor: Predictor, scores: list[str], terms: Sheet) -> list[str]:
    """A formula for each column of the reply. What they need is added to the second sheet."""
    raise NotImplementedError


@_results.register
def _(response: additive.LogOdds, predictor: Predictor, scores: list[str], terms: Sheet) -> list[str]:
    every = [*scores[: response.reference], "0", *scores[response.reference :]]
    labels = predictor.target.classes
    weights = [1] * len(labels) if predictor.class_weights is None else predictor.class_weights.tolist()
    first = terms.add("Class", "Weight in the decision", "Odds", "Weighted", is_heading=True) + 1
    for label, weight, score in zip(labels, weights, every, strict=True):
        row = terms.n_rows + 1
        odds = Formula(f"EXP(MAX({score}-MAX({','.join(every)}),{LOWEST_EXPONENT}))")
        terms.add(label, weight, odds, Formula(f"B{row}*C{row}"))
    names, odds_cells, weighted = (terms.at(column, first, terms.n_rows) for column in (1, 3, 4))
    chances = [f"{terms.at(3, first + code)}/SUM({odds_cells})" for code in range(len(labels))]
    return [f"INDEX({names},MATCH(MAX({weighted}),{weighted},0))", *chances]


def _with_interval(prediction: str, predictor: Predictor, terms: Sheet) -> list[str]:
    interval = predictor.interval
    assert interval
    predicted = terms.at(MARK, terms.add("Prediction", Formula(prediction)))
    reach = reach_of(interval)
    first = terms.add("Reach of the interval", "At", "Below", "Above", is_heading=True) + 1
    for term in _knot_terms(reach):
        terms.add(*term)
    below, above = (_contribution(reach, Rows(terms, first, terms.n_rows), predicted, side) for side in range(2))
    low = f"{predicted}-({below})"
    if interval.lowest is not None:
        low = f"MIN(MAX({low},{decimal(interval.lowest)}),{predicted})"
    return [predicted, low, f"{predicted}+({above})"]


@_results.register
def _(response: additive.Identity, predictor: Predictor, scores: list[str], terms: Sheet) -> list[str]:
    prediction = scores[0] if response.lowest is None else f"MAX({scores[0]},{decimal(response.lowest)})"
    return _with_interval(prediction, predictor, terms)


@_results.register
def _(response: additive.Exponential, predictor: Predictor, scores: list[str], terms: Sheet) -> list[str]:
    highest = terms.at(MARK, terms.add("Highest score", response.highest))
    return _with_interval(f"EXP(MIN({scores[0]},{highest}))", predictor, terms)


@_results.register
def _(response: additive.ProportionalHazards, predictor: Predictor, scores: list[str], terms: Sheet) -> list[str]:
    risks = []
    for horizon, survival in zip(predictor.target.horizons, response.survival.tolist(), strict=True):
        baseline = terms.at(MARK, terms.add(f"Baseline survival for risk_{horizon}", survival))
        risks.append(
            f"1-EXP(MAX(LN({baseline})*EXP(MIN({scores[0]},{decimal(additive.LARGEST_SCORE)})),{LOWEST_EXPONENT}))"
        )
    results = [risks[-1], *risks]
    if predictor.threshold is not None:
        threshold = terms.at(MARK, terms.add("Threshold of the decision", predictor.threshold))
        results.append(f"IF({risks[-1]}>={threshold},1,0)")
    return results

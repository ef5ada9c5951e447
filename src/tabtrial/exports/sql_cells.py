"""How the query reads a cell. Text is never left to a database's own CAST: SQLite would read "<5" and "n.d." as 0."""

import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabtrial.exports.sql_text import TABLE, among, case, double, identifier, numeral, quoted
from tabtrial.exports.terms import BLANK_WORDS, NO_WORDS, YES_WORDS
from tabtrial.predictor.columns import Column
from tabtrial.predictor.conventions import with_missing

# The standard asks for a length. No level is this long.
TEXT_TYPE = "VARCHAR(4000)"
# As for the predictor, a bound or a price is its number.
IGNORED_SIGNS = "<>=≤≥$€£¥₹"
# What may be left of a number without its digits.
NUMBER_FORMS = [
    sign + point + power for sign in ("", "-", "+") for point in ("", ".") for power in ("", "e", "e-", "e+")
]
# A cell's text while it is blank, and once it has proved to be no number.
BLANK = "''"
NO_NUMBER = "'?'"
N_STEPS = 4

# A step's columns: each one's expression, by its name.
Step = dict[str, str]


@dataclass(frozen=True)
class Reading:
    """The `N_STEPS` steps from a cell to its value, and for a number a condition on the last but one: it is none."""

    steps: list[Step]
    is_unreadable: str | None = None


def reading(column: Column, x: str, missing: Sequence[str]) -> Reading:
    """Under the name `x`, a category as text, and a number as a double or NULL. `missing` are more words for blank."""
    # With its table's name, a column that is absent is an error. Without, SQLite would take the name as text.
    cell = f"{TABLE}.{identifier(column.label if isinstance(column.label, str) else column.name)}"
    text = f"COALESCE(TRIM(CAST({cell} AS {TEXT_TYPE})), '')"
    # The database's own idea of lower case is applied to both sides.
    declared = [(f"LOWER({text}) = LOWER({quoted(word)})", BLANK) for word in missing]
    if column.kind == "category":
        level = case(declared, text if column.keep_case else f"LOWER({text})")
        return Reading([{x: level}, *[{x: x}] * (N_STEPS - 1)])

    words = [*declared, (among(f"LOWER({text})", BLANK_WORDS), BLANK)]
    if column.yes_no:
        words += [(among(f"LOWER({text})", YES_WORDS), "'1'"), (among(f"LOWER({text})", NO_WORDS), "'0'")]
    typed = f"{x}_cell"
    signs = IGNORED_SIGNS + "%" * column.percent
    steps = [
        {x: case(words, f"TRIM({_without(f'LOWER({text})', signs)})"), typed: cell},
        {x: _with_decimal_point(column, x), typed: typed},
        {x: case([(f"{x} = {BLANK} OR {_is_number(x)}", x)], NO_NUMBER), typed: typed},
        {x: _value(with_missing(column, missing), x, typed)},
    ]
    return Reading(steps, f"{x} = {NO_NUMBER}")


def _without(text: str, characters: Iterable[str]) -> str:
    for character in characters:
        text = f"REPLACE({text}, {quoted(character)}, '')"
    return text


def _with_decimal_point(column: Column, text: str) -> str:
    """The text without marks between thousands. One that has two readings is left as no number."""
    has_no_zero = f"{text} NOT LIKE '0%' AND {text} NOT LIKE '-0%'"
    if not column.has_decimal_comma:
        is_grouped = f"{text} LIKE '%,___.%'"
        if column.number_style == "point":
            is_grouped += f" OR ({text} LIKE '%,___' AND {has_no_zero})"
        return case([(is_grouped, _without(text, ","))], text)
    branches = [
        (f"{text} LIKE '%,%.%'", NO_NUMBER),
        (f"{text} LIKE '%,%'", f"REPLACE({_without(text, '.')}, ',', '.')"),
    ]
    if column.number_style == "comma_grouped":
        # The text "1.234" is 1234 and the number 1.234 is not, but a query cannot tell which it was given.
        branches.append((f"{text} LIKE '%.___' AND {text} NOT LIKE '%____.___' AND {has_no_zero}", NO_NUMBER))
    return case(branches, text)


def _is_number(text: str) -> str:
    form = _without(text, string.digits)
    # "3-5" and "38+2" have the form of a number with a sign, and "e5" that of a power.
    has_inner_sign = f"REPLACE(REPLACE({text}, '+', '-'), 'e-', 'e') LIKE '_%-%'"
    is_partial = f"{text} LIKE 'e%' OR {text} LIKE '%e' OR {among(text, NUMBER_FORMS)}"
    return f"({among(form, NUMBER_FORMS)} AND NOT ({has_inner_sign} OR {is_partial}))"


def _value(column: Column, text: str, typed: str) -> str:
    branches = [(f"{text} IN ({BLANK}, {NO_NUMBER})", "NULL")]
    written = f"CAST({typed} AS {TEXT_TYPE})"
    if not column.yes_no:
        # A number's own type may hold more digits than its text. PostgreSQL will not make a double of a boolean.
        branches.append((f"{text} = {written}", double(typed)))
    number = case(branches, double(text))
    for code in column.missing_numbers:
        number = f"NULLIF({number}, {numeral(code)})"
    if column.fractions:
        has_sign = f"{written} <> {_without(written, '%')}"
        return f"{case([(has_sign, '1')], '100')} * {number}"
    return number

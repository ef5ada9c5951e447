"""The pieces from which SQL is put together. A user's names and levels appear only as quoted identifiers and text.

A bound is a CASE, since GREATEST and LEAST are not in every database.
"""

from collections.abc import Iterable

from tabtrial.exports.terms import decimal

TABLE = "input_rows"
INDENT = "  "
# Stands for a line break within a user's text until the indenting is done. No name or level holds it.
BREAK = "\0"


def indented(text: str) -> str:
    """Every line, one level further in."""
    return INDENT + text.replace("\n", f"\n{INDENT}")


def identifier(name: str) -> str:
    """A column's name, quoted."""
    return '"' + name.replace('"', '""').replace("\n", BREAK) + '"'


def quoted(text: str) -> str:
    """A text, quoted."""
    return "'" + text.replace("'", "''").replace("\n", BREAK) + "'"


def numeral(number: float) -> str:
    """A number. In brackets, two minus signs cannot meet and begin a comment."""
    return f"({decimal(number)})" if number < 0 else decimal(number)


def double(expression: str) -> str:
    """The expression as a float64."""
    return f"CAST({expression} AS DOUBLE PRECISION)"


def case(branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    """The result of the first condition that holds."""
    lines = [f"WHEN {condition} THEN {result}" for condition, result in branches]
    return f"CASE\n{indented(chr(10).join([*lines, f'ELSE {otherwise}']))}\nEND" if lines else otherwise


def at_least(expression: str, bound: float) -> str:
    """The larger of the two."""
    return f"CASE WHEN {expression} < {numeral(bound)} THEN {numeral(bound)} ELSE {expression} END"


def among(expression: str, texts: Iterable[str]) -> str:
    """Whether the expression is one of the texts."""
    return f"{expression} IN ({', '.join(map(quoted, texts))})"

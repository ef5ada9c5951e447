"""A row of a text file or a sheet, before it is known to be data."""

from tabtrial.predictor.cells import tidy
from tabtrial.predictor.dates import is_common_date
from tabtrial.predictor.numerals import parse_number

# Its line, counted from 1, and its cells.
Row = tuple[int, list[str]]


def filled_cells(cells: list[str]) -> list[str]:
    """The cells that are not blank, tidied."""
    return [text for cell in cells if (text := tidy(cell))]


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, as opposed to a word."""
    return parse_number(tidy(cell), "point") is not None or is_common_date(tidy(cell))

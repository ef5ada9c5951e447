"""How a table is laid out, so that all of it can be read on paper and on a phone.

A screen can scroll a wide table. Paper cannot, so there it is printed in parts that repeat its first columns.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from tabtrial.report.lettering import FONT_SIZE, width_of

# Widths are in ems of the table's font. A4 is narrower than Letter; between page.html's margins it is this wide.
PAGE_WIDTH = 64
# In the smaller font of a table that then just fits.
DENSE_PAGE_WIDTH = 73
CELL_PADDING = 0.9
# A longer word may be broken anywhere.
LONGEST_WORD = 12
# A column is not squeezed below this to wrap its text.
NARROWEST_TEXT = 8
# The columns that every part repeats take at most this much.
MOST_REPEATED = 30
# A matrix's classes are numbered if their names would take more than this much across its top.
WIDEST_NAMED_MATRIX = 48
# The shade of a cell that holds its whole row.
DARKEST = 0.45
# Such as "(0.78 to 0.88)" or "[24, 41]", which stays on one line.
_INTERVAL = re.compile(r"(\S*\d%? )(\(\S+ to \S+\)|\[\S+, \S+\])")


class Cell(NamedTuple):
    """A cell's text, any interval that follows it, and the opacity of its background."""

    text: str
    interval: str = ""
    shade: float = 0


@dataclass
class Column:
    """A heading, and the cells below it."""

    heading: str
    cells: list[Cell]

    def __post_init__(self) -> None:
        texts = {cell.text for cell in self.cells}
        words = {word for text in texts for word in text.split()}
        longest_word = max(_ems(words), _ems(set(self.heading.split()), is_bold=True))
        longest_text = max(_ems(texts), _ems({self.heading}, is_bold=True))
        longest_interval = _ems({cell.interval for cell in self.cells})
        self.has_long_word = longest_word > LONGEST_WORD
        widths = (min(longest_word, LONGEST_WORD), min(longest_text, NARROWEST_TEXT), longest_interval)
        self.least_width = round(max(widths), 1)


@dataclass
class Layout:
    """A table's caption and columns, and its parts on paper if it does not fit there whole."""

    caption: str
    columns: list[Column]
    parts: list[list[Column]]

    @property
    def is_dense(self) -> bool:
        """Whether it is printed in the smaller font."""
        return PAGE_WIDTH < _width(self.columns) <= DENSE_PAGE_WIDTH


def _ems(texts: set[str], is_bold: bool = False) -> float:
    return max((width_of(text, is_bold) for text in texts), default=0) / FONT_SIZE


def layout_of(frame: pd.DataFrame, caption: str, is_matrix: bool, shown: Callable[[object], str]) -> Layout:
    """How the page shows a table, whose cells `shown` writes."""
    columns = [Column(str(heading), [_cell(shown(cell)) for cell in cells]) for heading, cells in frame.items()]
    if is_matrix:
        columns = _shaded(columns, frame)
        if _width(columns[1:]) > WIDEST_NAMED_MATRIX:
            columns = _numbered(columns)
            caption += " Across the top are the numbers of the predicted classes."
    parts = [] if _width(columns) <= DENSE_PAGE_WIDTH else _parts(columns)
    return Layout(caption, columns, parts)


def _cell(text: str) -> Cell:
    match = _INTERVAL.fullmatch(text)
    return Cell(match[1], match[2]) if match else Cell(text)


def _width(columns: list[Column]) -> float:
    return sum(column.least_width + CELL_PADDING for column in columns)


def _shaded(columns: list[Column], frame: pd.DataFrame) -> list[Column]:
    numbers = frame.iloc[:, 1:]
    shades = (DARKEST * numbers.div(numbers.sum(axis="columns"), axis="index")).fillna(0).round(2).to_numpy()
    shaded = [
        Column(column.heading, [Cell(cell.text, shade=shade) for cell, shade in zip(column.cells, own, strict=True)])
        for column, own in zip(columns[1:], shades.T.tolist(), strict=True)
    ]
    return [columns[0], *shaded]


def _numbered(columns: list[Column]) -> list[Column]:
    labels, *others = columns
    numbered = [Cell(f"{number}. {cell.text}", cell.interval) for number, cell in enumerate(labels.cells, 1)]
    headed = [Column(str(number), column.cells) for number, column in enumerate(others, 1)]
    return [Column(labels.heading, numbered), *headed]


def _parts(columns: list[Column]) -> list[list[Column]]:
    n_repeated = 1
    while not _tell_rows_apart(columns[:n_repeated]) and _width(columns[: n_repeated + 1]) <= MOST_REPEATED:
        n_repeated += 1
    repeated = columns[:n_repeated]
    parts = [list(repeated)]
    for column in columns[n_repeated:]:
        if _width([*parts[-1], column]) > PAGE_WIDTH:
            parts.append(list(repeated))
        parts[-1].append(column)
    return parts


def _tell_rows_apart(columns: list[Column]) -> bool:
    rows = list(zip(*(column.cells for column in columns), strict=True))
    return len(set(rows)) == len(rows)

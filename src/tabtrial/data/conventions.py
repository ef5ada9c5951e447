"""A file's way of writing numbers and dates, worked out from the cells that prove it."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Self

import pandas as pd

from tabtrial.config import ReadOptions
from tabtrial.predictor import cells
from tabtrial.predictor.columns import Column
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.schema import Schema, find_columns

SAMPLED_ROWS = 2000
_DOT_THOUSANDS = re.compile(r"\d\.\d{3}(?!\d)")


def spellings(series: pd.Series, most: int = SAMPLED_ROWS) -> list[str]:
    """The distinct spellings among evenly spaced cells of a column of text."""
    if series.dtype.kind in "iufbM":
        return []
    sample = series.array[:: len(series) // most + 1]
    return [cells.tidy(text) for text in {cell for cell in sample.to_numpy(object).tolist() if isinstance(cell, str)}]


def _proven_marks(texts: list[str]) -> set[str]:
    if not any("," in text or text.count(".") > 1 for text in texts):
        # Only a point can be proven, and one cell is enough.
        return {"."} if any("." in text and cells.decimal_mark(text) for text in texts) else set()
    numbers = [text for text in texts if cells.parse_number(text, "point") is not None]
    is_numeric = len(numbers) >= 0.5 * sum(text.lower() not in cells.MISSING_AMONG_NUMBERS for text in texts)
    return {cells.decimal_mark(text) for text in numbers if is_numeric} - {""}


def _proven_orders(texts: list[str]) -> set[str]:
    found = [match for text in texts if (match := cells.YEAR_LAST.fullmatch(text.lower()))]
    day_first = any(int(date[1]) > 12 >= int(date[3]) for date in found)
    month_first = any(int(date[3]) > 12 >= int(date[1]) for date in found)
    return {order for order, proven in (("dmy", day_first), ("mdy", month_first)) if proven}


@dataclass
class Conventions:
    """An option wins, then a column's own evidence, then that of the whole file."""

    options: ReadOptions
    file_marks: set[str]
    file_orders: set[str]

    @classmethod
    def of(cls, frame: pd.DataFrame, options: ReadOptions) -> Self:
        marks, orders = set(), set()
        for name in frame.columns[:300]:
            texts = spellings(frame[name], 100)
            marks |= _proven_marks(texts)
            orders |= _proven_orders(texts)
        return cls(options, marks, orders)

    def number_style(self, texts: list[str]) -> cells.NumberStyle | None:
        marks = {self.options.decimal} if self.options.decimal else _proven_marks(texts) or self.file_marks
        if marks == {","}:
            return "comma_grouped" if any(_DOT_THOUSANDS.search(text) for text in texts) else "comma"
        return "point" if marks == {"."} else None

    def date_order(self, name: str, texts: list[str]) -> str:
        if self.options.date_order:
            return self.options.date_order
        if len(own := _proven_orders(texts)) > 1:
            raise InputError(f"Column {name!r} mixes day-first and month-first dates. Write them all the same way.")
        orders = own or self.file_orders
        if not orders and any(re.match(r"\d\d?\.\d\d?\.", text) for text in texts):
            return "dmy"  # Nobody writes month.day.year.
        return next(iter(orders)) if len(orders) == 1 else ""

    def applied(self, column: Column, series: pd.Series) -> Column:
        """A trained column, set to read this file where the file shows its own convention."""
        if column.kind == "number":
            return dataclasses.replace(column, number_style=self.number_style(spellings(series)) or column.number_style)
        if column.kind == "date":
            return dataclasses.replace(
                column, date_order=self.date_order(column.name, spellings(series)) or column.date_order
            )
        return column


def adapted(schema: Schema, frame: pd.DataFrame, options: ReadOptions) -> Schema:
    """The schema with which to read another file than the one it was trained on."""
    conventions = Conventions.of(frame, options)
    positions = find_columns(schema.names, tuple(frame.columns))
    pairs = zip(schema.columns, positions, strict=True)
    return Schema([conventions.applied(column, frame.iloc[:, position]) for column, position in pairs])

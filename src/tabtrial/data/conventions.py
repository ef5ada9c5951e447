"""A training table's way of writing numbers and dates, worked out from the cells that prove it."""

import re
from dataclasses import dataclass
from typing import Self

from tabtrial.config import TableOptions
from tabtrial.data.reading import RawTable
from tabtrial.predictor import dates, numerals
from tabtrial.predictor.conventions import own_date_order
from tabtrial.predictor.frames import spellings

# So many columns, and so many cells of each, are asked for evidence.
MOST_COLUMNS = 300
MOST_CELLS = 100
# With no more distinct cells than this, "1,2" and "2,3" may be lists of answers and not decimals.
MOST_LISTS_OF_ANSWERS = 10


@dataclass
class Conventions:
    """A column's own cells come first. Where they prove nothing, the other columns that are learned from may."""

    options: TableOptions
    marks: set[str]
    orders: set[str]

    @classmethod
    def of(cls, raw: RawTable, options: TableOptions) -> Self:
        """The evidence of the columns that will be read as numbers or dates. Unused and constant ones give none."""
        unused = {*options.drop, *options.categories, *raw.declared.categories, options.group}
        marks: set[str] = set()
        orders: set[str] = set()
        for name in [name for name in raw.frame.columns if name not in unused][:MOST_COLUMNS]:
            texts = [text for text in spellings(raw.frame[name], MOST_CELLS) if text]
            if len(texts) < 2:
                continue
            if (proven := numerals.proven_marks(texts)) and numerals.mostly_numbers(texts[:20]):
                is_measured = len(texts) > MOST_LISTS_OF_ANSWERS or raw.declared.separator == ";"
                marks |= proven if is_measured else proven - {","}
            elif 2 * sum(dates.common_form(text) is not None for text in texts[:20]) > len(texts[:20]):
                orders |= dates.proven_orders(texts)
        return cls(options, marks, orders)

    def number_style(self, texts: list[str]) -> numerals.NumberStyle:
        """How to read "1,234" and "1.234" in the column that has these distinct cells."""
        marks = {self.options.decimal} if self.options.decimal else numerals.proven_marks(texts) or self.marks
        return numerals.style_for(marks, texts) or "plain"

    def date_order(self, name: str, texts: list[str]) -> str:
        """How to read "01/02/03" in the column that has these distinct cells; "" if nothing settles it."""
        if own := own_date_order(name, texts, self.options.date_order):
            return own
        if not self.orders and any(re.match(r"\d\d?\.\d\d?\.", text) for text in texts):
            return "dmy"  # Nobody writes month.day.year.
        return next(iter(self.orders)) if len(self.orders) == 1 else ""

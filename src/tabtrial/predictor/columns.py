"""How one of the user's columns becomes numbers: one value a cell, whatever its kind."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from . import cells, dates, durations, numerals
from .errors import InputError

Kind = Literal["number", "category", "date", "text"]
DATE_PARTS = 5
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_BARE_NUMBER = re.compile(r"-?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]\d+)?")


@dataclass
class Column:
    """A cell reads as its number, its days since 1970, its level's code, or a bit mask of known words.

    The fields are what training learned about the column. They are saved with the model.
    """

    name: str
    kind: Kind
    number_style: numerals.NumberStyle = "plain"
    # Values are in percent: "12%" is 12. With `fractions`, a bare number is as a workbook holds it: 0.12 is 12.
    percent: bool = False
    fractions: bool = False
    yes_no: bool = False
    # Trained on float32, so that 0.1 in a file must be rounded as it was in the frame.
    single_precision: bool = False
    # For a number that is a duration or a time of day.
    unit: durations.Unit = ""
    date_order: str = ""
    zone: str = ""
    first_short_year: int = dates.FIRST_SHORT_YEAR
    keep_case: bool = False
    # What the user declared missing, and the masked forms of the stray text that training read as missing.
    missing_numbers: list[float] = field(default_factory=list)
    missing_digests: list[str] = field(default_factory=list)
    missing_forms: list[str] = field(default_factory=list)
    # Level or word -> code, most frequent first. A private column is keyed by digests.
    codes: dict[str, int] = field(default_factory=dict)
    private: bool = False
    # Each code's level as the training table spelled it. Empty for a private column, and in older models.
    levels: list[str] = field(default_factory=list)
    # The share of the training rows whose level was too rare to keep.
    rare_share: float = 0.0
    # A number outside these two is far from anything in training. Empty if unknown.
    fences: list[float] = field(default_factory=list)
    # A date outside these two counts as the nearer one. Empty for other kinds, and in models of formats 1 and 2.
    span: list[float] = field(default_factory=list)
    # A lossless change of units that keeps timestamps and huge values exact enough for float32.
    shift: float = 0.0
    scale: float = 1.0
    # The training table's own label, if that is not `name`: a whole number, or padded text.
    label: str | int | None = None
    # 1 if the prediction never falls as the value rises, and -1 if it never rises. For a category, yes is above no.
    direction: int = 0

    @cached_property
    def n_codes(self) -> int:
        """How many levels or words the column knows."""
        return max(self.codes.values(), default=-1) + 1

    @property
    def has_decimal_comma(self) -> bool:
        """Whether the column's text is read with a comma before the decimals."""
        return self.number_style in ("comma", "comma_grouped")

    def read(self, series: pd.Series) -> np.ndarray:
        """Every cell's value, NaN where it is missing. An error names the first row at fault."""
        values = self._read_at_once(series)
        if values is not None:
            return values
        positions, distinct = cells.distinct(series, self._hashable)
        table = np.empty(len(distinct))
        for position, cell in enumerate(distinct):
            try:
                table[position] = self.read_cell(cell)
            except InputError as error:
                row = series.index[np.argmax(positions == position)]
                raise InputError(f"{str(series.index.name or 'row').capitalize()} {row}: {error}") from None
        return table[positions]

    def _hashable(self, cell: Any) -> Any:
        number = numerals.typed_number(cell) if self.kind == "number" else None
        return cells.spelling(cell) if number is None else number

    def _read_at_once(self, series: pd.Series) -> np.ndarray | None:
        if self.kind == "date" and series.dtype.kind == "M":
            return dates.typed_days(series, self.zone)
        if self.unit and series.dtype.kind == "m":
            return np.asarray(series.dt.total_seconds() / durations.SECONDS_IN[self.unit])
        if self.kind != "number" or self.unit:
            return None
        if series.dtype.kind in "iuf":
            numbers = series.to_numpy(np.float64, na_value=np.nan)
        else:
            numbers = None if self.number_style == "comma_grouped" else numerals.plain_numbers(series)
        return None if numbers is None else self.from_bare_numbers(numbers)

    def from_bare_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """The values of numbers that were written without a percent sign."""
        is_missing = ~np.isfinite(numbers)
        if self.missing_numbers:
            is_missing |= np.isin(numbers, self._missing_codes)
        return np.where(is_missing, np.nan, self._rounded(100 * numbers if self.fractions else numbers))

    def _rounded(self, numbers: Any) -> Any:
        if not self.single_precision:
            return numbers
        return np.float32(np.clip(numbers, -_LARGEST_FLOAT32, _LARGEST_FLOAT32)).astype(float)

    @cached_property
    def _missing_codes(self) -> list[float]:
        return [code for number in self.missing_numbers for code in (number, *numerals.float32_twins(number))]

    def read_cell(self, cell: Any) -> float:
        """One cell's value. No other cell has a say in it."""
        if self.kind == "category":
            return self._code(cells.level_key(cell, self.keep_case))
        if self.kind == "text":
            known = {self.codes.get(cells.digest(word)) for word in cells.words(cells.spelling(cell))}
            return float(sum(1 << code for code in known if code is not None))
        number = numerals.typed_number(cell) if self.kind == "number" and not self.unit else None
        if number is not None:
            return self._finished(number, is_bare=True)
        text = cells.spelling(cell)
        return self._finished(self._parse(text), is_bare="%" not in text)

    def _finished(self, value: float, is_bare: bool) -> float:
        if not math.isfinite(value) or value in self._missing_codes:
            return math.nan
        return float(self._rounded(100 * value if self.fractions and is_bare else value))

    def _parse(self, text: str) -> float:
        if self.is_blank(text):
            return math.nan
        if self.yes_no and text.lower() in cells.TRUE_WORDS | cells.FALSE_WORDS:
            return float(text.lower() in cells.TRUE_WORDS)
        try:
            value = self._quantity(text)
        except cells.AmbiguousCellError as error:
            raise InputError(f"{text!r} in column {self.name!r} is ambiguous: {error}") from None
        if value is not None:
            return value
        if self.missing_forms and cells.form(text) in self.missing_forms:
            return math.nan
        holds = "durations or times, such as '2 days 03:00:00' or '13:45'" if self.unit else f"{self.kind}s"
        raise InputError(
            f"Column {self.name!r} holds {holds}, but has {text[:60]!r}. "
            "Correct the cell, leave it blank, or name it in --missing."
        )

    def _quantity(self, text: str) -> float | None:
        if self.kind == "date":
            return dates.parse_date(text, self.date_order, self.zone, self.first_short_year)
        if self.unit:
            seconds = durations.parse_seconds(text)
            return None if seconds is None else seconds / durations.SECONDS_IN[self.unit]
        value = numerals.parse_number(text, self.number_style)
        if value is not None and "%" in text and not self.percent:
            raise cells.AmbiguousCellError("the column was trained without percent signs; write it as it was")
        return value

    def is_blank(self, text: str) -> bool:
        """Whether the text says that the value is missing, in a usual way or in one that the user declared."""
        return text.lower() in cells.MISSING_AMONG_NUMBERS or self._is_declared_missing(text)

    def _is_declared_missing(self, text: str) -> bool:
        return bool(self.missing_digests) and cells.digest(cells.level_key(text)) in self.missing_digests

    def knows(self, cell: Any) -> bool:
        """Whether the cell names one of a category's levels."""
        return self._lookup(cells.level_key(cell, self.keep_case)) is not None

    def _code(self, key: str) -> float:
        code = self._lookup("" if self._is_declared_missing(key) else key)
        if code is None:
            others = [""] if self.is_blank(key) else _other_keys(key)
            code = next((found for other in others if (found := self._lookup(other)) is not None), None)
        return math.nan if code is None else code

    def _lookup(self, key: str) -> int | None:
        return self.codes.get(cells.digest(key) if self.private else key)

    def written(self, value: float) -> Any:
        """A cell of a number or date column that reads as `value`, whatever the conventions."""
        if math.isnan(value):
            return None
        if self.kind == "date":
            return str(np.datetime64(round(value * dates.SECONDS_PER_DAY), "s"))
        if self.unit:
            return str(pd.Timedelta(seconds=value * durations.SECONDS_IN[self.unit]))
        return f"{numerals.unambiguous(value)}%" if self.percent else value

    def extra_features(self, values: np.ndarray) -> np.ndarray:
        """A date's calendar parts, or a text's word indicators."""
        if self.kind == "text":
            return (values.astype(np.int64)[:, None] >> np.arange(self.n_codes)) & 1
        days = np.floor(np.nan_to_num(values)).astype(np.int64)
        month = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        season = days * (2 * np.pi / dates.DAYS_PER_YEAR)
        parts = np.column_stack([month, (days + 3) % 7, (values - days) * 24, np.sin(season), np.cos(season)])
        return np.where(np.isnan(values)[:, None], np.nan, parts)


def value_alias(key: str) -> str:
    """What a level is still known by once another container has retyped it, or "" if it is only text.

    A spreadsheet makes a number of the code "007", and a frame adds midnight to the level "2024-03-01".
    """
    if _BARE_NUMBER.fullmatch(key):
        with contextlib.suppress(cells.AmbiguousCellError):
            return f"#{numerals.parse_number(key, 'plain')!r}"
    elif key[:1].isdecimal():
        with contextlib.suppress(cells.AmbiguousCellError):
            if (days := dates.parse_date(key, "")) is not None:
                return f"#day {days!r}"
        if (seconds := durations.parse_seconds(key)) is not None:
            return f"#seconds {float(seconds)!r}"
    return ""


def _other_keys(key: str) -> Iterator[str]:
    """The keys under which a level may be stored if its own is not, the closest first."""
    yield cells.without_zero_decimals(key)
    if alias := value_alias(key):
        yield alias
    if _BARE_NUMBER.fullmatch(key) and "," not in key:
        for twin in numerals.float32_twins(float(key)):
            yield repr(twin)

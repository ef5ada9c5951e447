"""How one of the user's columns becomes numbers: one value a cell, whatever its kind."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import cells
from .errors import InputError

Kind = Literal["number", "category", "date", "text"]
DATE_PARTS = 5
_BLANK, _NULL = pa.scalar("", pa.large_string()), pa.scalar(None, pa.large_string())


@dataclass
class Column:
    """A cell reads as its number, its days since 1970, its level's code, or a bit mask of known words."""

    name: str
    kind: Kind
    number_style: cells.NumberStyle = "plain"
    percent: bool = False
    yes_no: bool = False
    date_order: str = ""
    keep_case: bool = False
    missing_numbers: list[float] = field(default_factory=list)
    missing_digests: list[str] = field(default_factory=list)
    # Level or word -> code, most frequent first. A private column is keyed by digests.
    codes: dict[str, int] = field(default_factory=dict)
    private: bool = False
    # A lossless change of units that keeps timestamps and huge values exact enough for float32.
    shift: float = 0.0
    scale: float = 1.0

    @cached_property
    def n_codes(self) -> int:
        return max(self.codes.values(), default=-1) + 1

    def read(self, series: pd.Series) -> np.ndarray:
        values = self._read_at_once(series)
        if values is not None:
            return self.without_missing(values)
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
        return cell if self.kind == "number" and type(cell) in (float, int) else cells.spelling(cell)

    def without_missing(self, values: np.ndarray) -> np.ndarray:
        is_declared = np.isin(values, self.missing_numbers) if self.missing_numbers else False
        return np.where(~np.isfinite(values) | is_declared, np.nan, values)

    def _read_at_once(self, series: pd.Series) -> np.ndarray | None:
        if self.kind == "date" and series.dtype.kind == "M":
            moments = series.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
            return np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / 86400)
        if self.kind != "number":
            return None
        if series.dtype.kind in "iuf":
            return series.to_numpy(dtype=np.float64, na_value=np.nan)
        return None if self.number_style == "comma_grouped" else plain_numbers(series)

    def read_cell(self, cell: Any) -> float:
        if self.kind == "category":
            return self._code(cells.level_key(cell, self.keep_case))
        if self.kind == "text":
            known = {self.codes.get(cells.digest(word)) for word in cells.words(cells.spelling(cell))}
            return float(sum(1 << code for code in known if code is not None))
        is_number = self.kind == "number" and type(cell) in (float, int)
        value = float(cell) if is_number else self._parse(cells.spelling(cell))
        return value if math.isfinite(value) and value not in self.missing_numbers else math.nan

    def _parse(self, text: str) -> float:
        lower = text.lower()
        if lower in cells.MISSING_AMONG_NUMBERS or self._declared_missing(text):
            return math.nan
        if self.yes_no and lower in cells.TRUE_WORDS | cells.FALSE_WORDS:
            return float(lower in cells.TRUE_WORDS)
        try:
            if self.kind == "date":
                value = cells.parse_date(text, self.date_order)
            else:
                value = cells.parse_number(text, self.number_style)
            if value is not None and "%" in text and not self.percent:
                raise cells.AmbiguousCellError("the column was trained without percent signs; write it as it was")
        except cells.AmbiguousCellError as error:
            raise InputError(f"{text!r} in column {self.name!r} is ambiguous: {error}") from None
        if value is None:
            raise InputError(
                f"Column {self.name!r} holds {self.kind}s, but has {text[:60]!r}. Correct the cell or leave it blank."
            )
        return value

    def _declared_missing(self, text: str) -> bool:
        return bool(self.missing_digests) and cells.digest(cells.level_key(text)) in self.missing_digests

    def _code(self, key: str) -> float:
        code = self._lookup(key)
        if code is None and (key.lower() in cells.MISSING_AMONG_NUMBERS or self._declared_missing(key)):
            code = self._lookup("")
        elif code is None and (alias := numeric_alias(key)):
            code = self._lookup(alias)
        return math.nan if code is None else code

    def _lookup(self, key: str) -> int | None:
        return self.codes.get(cells.digest(key) if self.private else key)

    def extra_features(self, values: np.ndarray) -> np.ndarray:
        """A date's calendar parts, or a text's word indicators."""
        if self.kind == "text":
            return (values.astype(np.int64)[:, None] >> np.arange(self.n_codes)) & 1
        days = np.floor(np.nan_to_num(values)).astype(np.int64)
        month = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        season = days * (2 * np.pi / 365.2425)
        parts = np.column_stack([month, (days + 3) % 7, (values - days) * 24, np.sin(season), np.cos(season)])
        return np.where(np.isnan(values)[:, None], np.nan, parts)


def numeric_alias(key: str) -> str:
    """What a code such as "007" is still known by after a spreadsheet or JSON made it a number."""
    return f"#{float(key)!r}" if key.replace(".", "", 1).isdecimal() else ""


def plain_numbers(series: pd.Series) -> np.ndarray | None:
    """A text column's values if every cell is blank or an ordinary number, without a Python loop."""
    if not isinstance(series.dtype, pd.StringDtype):
        return None
    text = pc.utf8_trim_whitespace(pa.array(series.array, pa.large_string()))
    try:
        numbers = pc.cast(pc.if_else(pc.equal(text, _BLANK), _NULL, text), pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy(zero_copy_only=False)

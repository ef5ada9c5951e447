"""Digests of single cells, which are the same whatever file, type or spelling a value arrives in.

A guess can be checked against a digest, so they are stored only inside an encrypted ledger. Stored ledgers hold
them, so the way in which they are made may not change.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data.conventions import Conventions
from tabtrial.data.declared import Declared
from tabtrial.data.kinds import parse_column
from tabtrial.data.provenance import RowMatcher
from tabtrial.predictor.cells import FALSE_WORDS, TRUE_WORDS
from tabtrial.predictor.conventions import NO_HINTS, Hints
from tabtrial.predictor.errors import InputError

BLANK = 0
# Values get 16 bits. Two that collide count as one more chance tie, which matching allows for.
N_DIGESTS = 2**16
# A database gives as 1 and 0 what a frame holds as true and false.
_TRUTH_VALUES = dict.fromkeys(TRUE_WORDS, "1") | dict.fromkeys(FALSE_WORDS, "0")
# A longer run of digits is an identifier that no float could hold.
_NUMBER = r"-?\d{1,15}(?:\.\d+)?"
# A value's digest is of its single-precision form, in which any further digit is lost.
MOST_DIGITS = 7
# So many numbers show how precisely a column is written.
MOST_NUMBERS_READ = 500


@dataclass(frozen=True)
class Digests:
    """Some rows, by column name. `values` has 16 bits a cell, and `keys`, the identifiers, have 64."""

    n_rows: int
    values: dict[str, np.ndarray]
    keys: dict[str, np.ndarray]
    # For the columns of numbers among `values`, how many significant digits they have on average.
    digits: dict[str, float] = field(default_factory=dict)


class GivenRows:
    """Rows among which a version's own are sought. `cleaned` holds those columns of `raw` that are parsed already."""

    def __init__(self, raw: pd.DataFrame, cleaned: Mapping[str, pd.Series], hints: Hints = NO_HINTS) -> None:
        self.raw = raw
        self.matcher = RowMatcher(raw)
        self._cleaned = cleaned
        self._hints = hints
        self._values: dict[str, np.ndarray] = {}
        self._keys: dict[str, np.ndarray] = {}
        self._digits: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self.raw)

    @cached_property
    def _names(self) -> dict[str, str]:
        # A database may change the case of a column's name.
        return {name.casefold(): name for name in self.raw.columns}

    def own_name(self, name: str) -> str | None:
        """How these rows spell a column's name, or None if they lack it."""
        return name if name in self.raw.columns else self._names.get(name.casefold())

    def digests(self, values: Iterable[str], keys: Iterable[str]) -> Digests:
        """The digests of those of the named columns that these rows have."""
        own_names = {name: own for name in values if (own := self.own_name(name))}
        return Digests(
            len(self),
            {name: self._value_digests(own) for name, own in own_names.items()},
            {name: self._key_digests(own) for name in keys if (own := self.own_name(name))},
            {name: self._digits[own] for name, own in own_names.items() if own in self._digits},
        )

    def column(self, name: str) -> pd.Series:
        """A column as numbers, days or levels."""
        if name in self._cleaned:
            return self._cleaned[name]
        hints = self._hints
        options = TableOptions(decimal=hints.decimal, date_order=hints.date_order, missing=hints.missing)
        conventions = Conventions(options, set(), set())
        declared = Declared(percentages=list(hints.percentages))
        try:
            return parse_column(self.raw[name], conventions, declared, is_category=False).values
        except InputError:
            return parse_column(self.raw[name], conventions, declared, is_category=True).values

    def _value_digests(self, name: str) -> np.ndarray:
        if name not in self._values:
            column = self.column(name)
            if column.dtype.kind == "f" and (digits := _mean_digits(column.to_numpy())):
                self._digits[name] = digits
            hashes = _hashes(column, np.float32)
            short = hashes % np.uint64(N_DIGESTS - 1) + np.uint64(1)
            self._values[name] = np.where(hashes == BLANK, BLANK, short).astype(np.uint16)
        return self._values[name]

    def _key_digests(self, name: str) -> np.ndarray:
        if name not in self._keys:
            column = self.column(name)
            if column.dtype.kind == "f" and column.abs().max() >= 10**15:
                # As floats, neighbouring identifiers of this length are equal.
                column = self.raw[name].astype("str").where(column.notna()).astype("category")
            self._keys[name] = _hashes(column, np.float64)
        return self._keys[name]


def _mean_digits(numbers: np.ndarray) -> float | None:
    """How many significant digits the numbers have on average. None if all are zero or blank."""
    numbers = numbers[np.isfinite(numbers) & (numbers != 0)]
    if not len(numbers):
        return None
    sampled = numbers[:: len(numbers) // MOST_NUMBERS_READ + 1]
    mantissas = [f"{abs(number):.{MOST_DIGITS - 1}e}".partition("e")[0] for number in sampled.tolist()]
    return float(np.mean([len(mantissa.replace(".", "").rstrip("0")) for mantissa in mantissas]))


def _hashes(column: pd.Series, precision: type) -> np.ndarray:
    if column.dtype.kind == "f":
        return _number_hashes(column.to_numpy(), precision)
    levels = pd.Series(column.cat.categories, dtype="str").str.strip().str.lower()
    levels = levels.mask(levels.isin(_TRUTH_VALUES), levels[levels.isin(_TRUTH_VALUES)].map(_TRUTH_VALUES))
    hashes = pd.util.hash_array(levels.to_numpy(object), categorize=False)
    # A spreadsheet makes a number of the code "007".
    is_number = levels.str.fullmatch(_NUMBER).to_numpy(bool)
    hashes[is_number] = _number_hashes(levels[is_number].astype(float).to_numpy(), precision)
    return np.asarray(np.append(hashes, np.uint64(BLANK))[column.cat.codes.to_numpy()])


def _number_hashes(numbers: np.ndarray, precision: type) -> np.ndarray:
    with np.errstate(over="ignore"):
        # Adding zero turns -0.0 into 0.0.
        rounded = numbers.astype(precision).astype(np.float64) + 0.0
    # The bits are inverted because the hash of zero is zero, which stands for a blank.
    hashes = pd.util.hash_array(~rounded.view(np.uint64))
    hashes[np.isnan(numbers)] = BLANK
    return np.asarray(hashes)

"""A digest of a table's cells that depends on neither the file's format nor any option."""

import hashlib
import itertools

import numpy as np
import pandas as pd

from tabtrial.predictor import cells, dates
from tabtrial.predictor.numerals import parse_number, plain_numbers

# Several columns are hashed at once, or a wide table would spend seconds on the calls alone.
NUMBERS_AT_ONCE = 100_000
# Stored versions hold these digests, so none of the following may change.
# A prime that makes a row's hash depend on the order of its cells.
MULTIPLIER = np.uint64(1_000_003)
# The binary digits of a number that survive saving it again, even in single precision.
KEPT_BITS = 24
# Stands for a blank, since NaN has many bit patterns.
BLANK = -1.5e308


def fingerprint(frame: pd.DataFrame) -> str:
    """One digest of all cells, in their order. It tells whether two tables are the same, and nothing of any row."""
    return digest_of(row_hashes(frame))


def digest_of(hashes: np.ndarray) -> str:
    """One digest of some `row_hashes`, in their order."""
    return hashlib.sha256(hashes.tobytes()).hexdigest()


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """A hash of each row. A guessed row can be checked against one, so they are never stored."""
    hashes = np.zeros(len(frame), np.uint64)
    columns = (series for _, series in frame.items())
    while batch := list(itertools.islice(columns, NUMBERS_AT_ONCE // (len(frame) + 1) + 1)):
        numbers = [_numbers(series) for series in batch]
        of_numbers = iter(_number_hashes(np.array([values for values in numbers if values is not None])))
        for series, values in zip(batch, numbers, strict=True):
            hashes *= MULTIPLIER
            if values is None:
                hashes += _text_hashes(series)
            else:
                hashes += next(of_numbers)
    return hashes


def _numbers(series: pd.Series) -> np.ndarray | None:
    if series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy(dtype=float, na_value=np.nan))
    return plain_numbers(series)


def _text_hashes(series: pd.Series) -> np.ndarray:
    positions, distinct = cells.distinct(series)
    keys = [cells.level_key(cell) for cell in distinct]
    values = [_value(key) for key in keys]
    is_text = np.array([value is None for value in values])
    hashes = np.where(
        is_text, pd.util.hash_array(np.array(keys, dtype=object)), _number_hashes(np.array(values, dtype=float))
    )
    return np.asarray(hashes[positions])


def _value(key: str) -> float | None:
    """Stored versions hold these digests, so a spelling that counts as text here must go on doing so."""
    if key in cells.MISSING_AMONG_NUMBERS:
        return np.nan
    number = parse_number(key, "comma")
    if number is None and dates.is_common_date(key):
        return dates.parse_date(key, "dmy")
    return number


def _number_hashes(values: np.ndarray) -> np.ndarray:
    """Without the last digits, which change when a file is saved again."""
    mantissa, exponent = np.frexp(values)
    rounded = np.ldexp(np.round(mantissa * 2**KEPT_BITS), exponent - KEPT_BITS) + 0.0
    return np.asarray(pd.util.hash_array(np.nan_to_num(rounded, nan=BLANK).ravel())).reshape(values.shape)

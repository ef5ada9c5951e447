"""A digest of a table's cells that depends on neither the file's format nor any option."""

import hashlib
import itertools

import numpy as np
import pandas as pd

from tabtrial.predictor import cells, dates
from tabtrial.predictor.numerals import parse_number, plain_numbers

NUMBERS_AT_ONCE = 100_000


def fingerprint(frame: pd.DataFrame) -> str:
    hashes, columns = np.zeros(len(frame), np.uint64), (series for _, series in frame.items())
    # Several columns at once, or a wide table would spend seconds on the calls alone.
    while batch := list(itertools.islice(columns, NUMBERS_AT_ONCE // (len(frame) + 1) + 1)):
        numbers = [_numbers(series) for series in batch]
        of_numbers = iter(_number_hashes(np.array([values for values in numbers if values is not None])))
        for series, values in zip(batch, numbers, strict=True):
            hashes = hashes * np.uint64(1_000_003) + (_text_hashes(series) if values is None else next(of_numbers))
    return hashlib.sha256(hashes.tobytes()).hexdigest()


def _numbers(series: pd.Series) -> np.ndarray | None:
    return series.to_numpy(dtype=float, na_value=np.nan) if series.dtype.kind in "iuf" else plain_numbers(series)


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
    return dates.parse_date(key, "dmy") if number is None and dates.is_common_date(key) else number


def _number_hashes(values: np.ndarray) -> np.ndarray:
    """Without the last digits, which change when a file is saved again."""
    mantissa, exponent = np.frexp(values)
    rounded = np.ldexp(np.round(mantissa * 2**24), exponent - 24) + 0.0
    return np.asarray(pd.util.hash_array(np.nan_to_num(rounded, nan=-1.5e308).ravel())).reshape(values.shape)

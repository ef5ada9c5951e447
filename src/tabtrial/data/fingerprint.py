"""A digest of a table's cells that depends on neither the file's format nor any option."""

import hashlib

import numpy as np
import pandas as pd

from tabtrial.predictor import cells
from tabtrial.predictor.columns import plain_numbers


def fingerprint(frame: pd.DataFrame) -> str:
    hashes = np.zeros(len(frame), np.uint64)
    for _, series in frame.items():
        hashes = hashes * np.uint64(1_000_003) + _cell_hashes(series)
    return hashlib.sha256(hashes.tobytes()).hexdigest()


def _cell_hashes(series: pd.Series) -> np.ndarray:
    numbers = series.to_numpy(dtype=float, na_value=np.nan) if series.dtype.kind in "iuf" else plain_numbers(series)
    if numbers is not None:
        return _number_hashes(numbers)
    positions, distinct = pd.factorize(series.map(cells.spelling) if series.dtype == object else series)
    keys = [*map(cells.level_key, distinct.tolist()), ""]
    values = [np.nan if key in cells.MISSING_AMONG_NUMBERS else cells.parse_number(key, "comma") for key in keys]
    values = [cells.parse_date(key, "dmy") if value is None else value for key, value in zip(keys, values, strict=True)]
    is_text = np.array([value is None for value in values])
    hashes = np.where(
        is_text, pd.util.hash_array(np.array(keys, dtype=object)), _number_hashes(np.array(values, dtype=float))
    )
    return np.asarray(hashes[positions])


def _number_hashes(values: np.ndarray) -> np.ndarray:
    """Without the last digits, which change when a file is saved again."""
    mantissa, exponent = np.frexp(values)
    rounded = np.ldexp(np.round(mantissa * 2**24), exponent - 24) + 0.0
    return np.asarray(pd.util.hash_array(np.nan_to_num(rounded, nan=-1.5e308)))

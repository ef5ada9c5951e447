"""Rounding to significant digits."""

import numpy as np

# The significant digits that float32 tells apart.
FLOAT32_DIGITS = 7
# Powers of ten up to this one are exact in float64.
LARGEST_EXACT_POWER = 22


def significant(values: np.ndarray, n_digits: int) -> np.ndarray:
    """Numbers rounded to so many digits. Zero, and what is not finite, stay as they are."""
    with np.errstate(all="ignore"):
        decimals = n_digits - 1 - np.floor(np.log10(np.abs(values)))
        # Powers of ten are exact only above 1, so one of the two factors is always 1.
        up = 10.0 ** np.maximum(decimals, 0)
        down = 10.0 ** np.maximum(-decimals, 0)
        rounded = np.round(values * up / down) / up * down
    return np.where(np.isfinite(rounded), rounded, values)


def as_written(values: np.ndarray) -> np.ndarray:
    """Undoes float32's rounding of a short decimal, so that 0.7 is not a little less than 0.7."""
    with np.errstate(all="ignore"):
        n_decimals = FLOAT32_DIGITS - 1 - np.floor(np.log10(np.abs(values)))
        power = 10 ** n_decimals.clip(0, LARGEST_EXACT_POWER)
        short = np.round(values * power) / power
        is_same = np.isfinite(values.astype(np.float32)) & (short.astype(np.float32) == values.astype(np.float32))
    return np.where(is_same, short, values)

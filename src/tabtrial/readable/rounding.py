"""Round numbers for knots and cuts. They are easier to read, and none of them is one subject's own value."""

import math

import numpy as np

from tabtrial.predictor.digits import significant
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS

# A knot may move this share of the way to its neighbour, in order to be rounder.
LEEWAY = 0.3
# An end knot may move inwards past this share of the subjects.
END_LEEWAY = 0.01
# A float64 holds so many digits for sure.
MOST_DIGITS = 15


def roundest(low: float, high: float) -> float:
    """The number from `low` to `high` with the fewest digits, where a last 5 counts as half a digit."""
    if low <= 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    largest = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(largest, largest - MOST_DIGITS, -1):
        for multiple in (10, 5, 1):
            # Through text, which alone gives the float nearest to a decimal.
            step = float(f"{multiple}e{exponent}")
            if step and math.isfinite(step):
                number = float(f"{round(middle / step) * multiple}e{exponent}")
                if low <= number <= high:
                    return number
    return middle


def spread_of(values: np.ndarray) -> float:
    """The standard deviation of values that vary, even if their squares would overflow."""
    span = np.ptp(values)
    return float((values / span).std() * span)


def round_step(spread: float) -> float:
    """A difference of about `spread` that is 1, 2 or 5 times a power of ten."""
    exponent = math.floor(math.log10(spread))
    steps = [float(f"{multiple}e{exponent}") for multiple in (1, 2, 5, 10)]
    return min(steps, key=lambda step: abs(math.log(step / spread)))


def knots_of(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Round knots at both ends of some values, and near these shares of the way through them.

    `ordered` holds one value of each subject, sorted. Enough subjects lie between any two knots, and from the last on,
    so there may be fewer knots than were asked for, or none. A value that many subjects share takes up less of the way
    than their number, or a column of mostly zeros would get no knots among its other values.
    """
    fewest = FEWEST_SUMMARISED_SUBJECTS
    count = len(ordered)
    if count < 2 * fewest:
        return np.empty(0)
    n_ties = np.searchsorted(ordered, ordered, "right") - np.searchsorted(ordered, ordered)
    way = np.cumsum(n_ties**-0.5)
    centres = np.searchsorted(way, shares * way[-1])
    gaps = np.diff(shares, prepend=0, append=1)
    reach = LEEWAY * np.minimum(gaps[1:], gaps[:-1])
    firsts = np.minimum(np.searchsorted(way, (shares - reach) * way[-1]), centres - fewest // 2)
    lasts = np.maximum(np.searchsorted(way, (shares + reach) * way[-1]), centres + fewest // 2)
    inner = [
        roundest(ordered[first], ordered[last])
        for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True)
        if first >= 0 and last < count
    ]

    lowest = _end(ordered)
    highest = -_end(-ordered[::-1]) + 0.0
    knots = [lowest]
    for knot in sorted(inner):
        n_before, n_after = np.diff(np.searchsorted(ordered, [knots[-1], knot, highest]))
        if min(n_before, n_after) >= fewest:
            knots.append(knot)
    return np.array([*knots, highest]) if highest > lowest else np.empty(0)


def _end(ordered: np.ndarray) -> float:
    """A round number near the lowest values, which enough subjects reach."""
    fewest = FEWEST_SUMMARISED_SUBJECTS
    first = ordered[fewest - 1]
    if np.count_nonzero(ordered == first) >= fewest:
        return float(first)
    return roundest(first, ordered[min(2 * fewest - 2 + int(END_LEEWAY * len(ordered)), len(ordered) - 1)])


def to_decimals(values: np.ndarray, decimals: int) -> np.ndarray:
    """Rounded to the floats that such decimals are read as, and without a negative zero."""
    return significant(np.round(values, decimals), MOST_DIGITS) + 0.0

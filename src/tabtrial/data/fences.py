"""The bounds beyond which a number is far from anything in training.

The lowest and the highest value are each one subject's own, so the bounds are built without them.
"""

import math

import numpy as np

from tabtrial.data.serials import are_years
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS

# How many spans of the usual range a fence may stand beyond it. The first that holds every training value is taken,
# so that a long tail raises no alarm; the steps are coarse, so that they say next to nothing about its end.
REACHES = (1, 4, 16)
# The subjects at the ends of a column are looked for among so many of its most extreme rows.
MOST_EXTREME_ROWS = 2000
# Later rows have later dates, so only a date this many years beyond the usual ones is far: a typo or a placeholder.
YEARS_BEYOND_USUAL_DATES = 30
DAYS_IN_A_YEAR = 365
# The ends of the training period are rounded to about such a part of its length, so that they are nobody's dates.
STEPS_IN_A_SPAN = 4


def fences_around(values: np.ndarray, subjects: np.ndarray) -> list[float]:
    """A low and a high bound, or nothing if too few subjects vary. Both arrays have one entry a row."""
    is_known = ~np.isnan(values)
    known = values[is_known]
    if ((known == 0) | (known == 1)).all():
        return [-0.5, 1.5]
    low = _lowest_shared(known, subjects[is_known])
    high = -_lowest_shared(-known, subjects[is_known])
    span = high - low
    if not 0 < span < 1e300:
        return []
    above = next((high + reach * span for reach in REACHES if high + reach * span >= known.max()), high + span)
    below = next((low - reach * span for reach in REACHES if low - reach * span <= known.min()), low - span)
    step = 10.0 ** math.floor(math.log10(span))
    below = math.floor(below / step) * step
    # A positive quantity in a larger unit, such as creatinine in mg/dl, is far away by its ratio alone.
    if low > 0 and 0 < (by_ratio := low * (low / high) / 2) < known.min():
        below = max(below, 2.0 ** math.floor(math.log2(by_ratio)))
    return [float(below), float(math.ceil(above / step) * step)]


def number_fences(values: np.ndarray, subjects: np.ndarray) -> list[float]:
    """As `fences_around`, but calendar years may move on as dates do."""
    return _widened(fences_around(values, subjects), YEARS_BEYOND_USUAL_DATES if are_years(values) else 0)


def date_fences(days: np.ndarray, subjects: np.ndarray) -> list[float]:
    """As `fences_around`, for days since 1970."""
    return _widened(fences_around(days, subjects), YEARS_BEYOND_USUAL_DATES * DAYS_IN_A_YEAR)


def _widened(fences: list[float], margin: float) -> list[float]:
    return fences and [fences[0] - margin, fences[1] + margin]


def date_span(days: np.ndarray) -> list[float]:
    """Round dates just outside the training period, at which a model's trend over time stops.

    Every row that a model is asked about is later than training, and a trend that is only noise would grow for ever.
    """
    known = days[~np.isnan(days)]
    if not len(known):
        return []
    usual_length = np.subtract(*np.quantile(known, [0.9, 0.1]))
    step = 2.0 ** math.floor(math.log2(max(usual_length / STEPS_IN_A_SPAN, 1)))
    return [math.floor(known.min() / step) * step, math.ceil(known.max() / step) * step]


def _lowest_shared(values: np.ndarray, subjects: np.ndarray) -> float:
    """The lowest value that enough subjects reach for it to describe none of them."""
    rows = np.arange(len(values))
    if len(rows) > MOST_EXTREME_ROWS:
        rows = np.argpartition(values, MOST_EXTREME_ROWS)[:MOST_EXTREME_ROWS]
    rows = rows[np.argsort(values[rows], kind="stable")]
    firsts = np.sort(np.unique(subjects[rows], return_index=True)[1])
    if len(firsts) < FEWEST_SUMMARISED_SUBJECTS:
        return float(values[rows[-1]])
    return float(values[rows[firsts[FEWEST_SUMMARISED_SUBJECTS - 1]]])

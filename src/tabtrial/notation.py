"""Writing numbers for people: as few digits as will do, but never so few that the meaning changes."""

import math
from dataclasses import dataclass

NOT_DEFINED = "not defined"
USUAL_DIGITS = 3
# A float holds no more.
MOST_DIGITS = 15
# Numbers in this range are written out in full. Three digits would need an exponent, which is harder to read.
WRITTEN_OUT_FROM = 1000
WRITTEN_OUT_BELOW = 1e12
# A smaller relative difference comes from arithmetic, and not from the data.
ROUNDING_ERROR = 1e-12
# The last digit that is shown divides an interval, or a spread, into at least so many steps.
STEPS_IN_A_SPAN = 4
# No test is exact enough for a smaller p-value to mean more.
SMALLEST_P = 1e-4
CUSTOMARY_LEVELS = (0.001, 0.01, 0.05)


def number(value: float, digits: int = USUAL_DIGITS, span: float = 0.0, keeps_zeros: bool = False) -> str:
    """At least so many significant digits, and enough to tell apart values that lie within `span` of each other.

    Only 1 is written as 1: it is a perfect score, a certainty, and a ratio of no effect.
    """
    if not math.isfinite(value):
        return NOT_DEFINED if math.isnan(value) else str(value)
    digits = _digits_for(value, span, digits)
    if abs(value - 1) > ROUNDING_ERROR:
        while _rounded(value, digits) == 1:
            digits += 1
    return _written(value, digits, keeps_zeros)


def percent(share: float, decimals: int = 0, span: float = 0.0) -> str:
    """A share in percent. Only none is 0% and only all is 100%. `span` is as for `number`."""
    if not math.isfinite(share):
        return NOT_DEFINED
    to_nearer_end = min(abs(share), abs(1 - share))
    if to_nearer_end > ROUNDING_ERROR:
        # Under 1%, a first digit alone would turn 0.14% into 0.1%.
        n_digits = 2 if abs(share) < 0.01 else 1
        decimals = max(decimals, n_digits - 1 - _exponent(100 * to_nearer_end + ROUNDING_ERROR))
    if span > ROUNDING_ERROR:
        decimals = max(decimals, -_exponent(100 * span / STEPS_IN_A_SPAN))
    return f"{100 * share:,.{decimals}f}%"


def probability(value: float) -> str:
    """A threshold, with three digits of its distance to 0 or to 1, whichever is nearer."""
    return number(value, USUAL_DIGITS, span=(1 - value) / 10 ** (USUAL_DIGITS - 1) * STEPS_IN_A_SPAN)


def interval(value: float, low: float, high: float, in_percent: bool = False) -> tuple[str, str, str]:
    """A value and the two ends of its interval, with the digits that keep the three apart."""
    span = high - low if math.isfinite(high - low) else 0.0
    if in_percent:
        return percent(value, span=span), percent(low, span=span), percent(high, span=span)
    middle, lower, upper = (number(each, span=span, keeps_zeros=True) for each in (value, low, high))
    if low < 1 < high:
        # The ends already say that it may be 1.
        middle = _written(value, _digits_for(value, span, USUAL_DIGITS), keeps_zeros=True)
    return middle, lower, upper


@dataclass(frozen=True)
class PValue:
    """Formats with two digits, or with more where rounding would put it on a customary level such as 0.05."""

    value: float

    def __format__(self, spec: str) -> str:
        if not math.isfinite(self.value):
            return NOT_DEFINED
        if self.value < SMALLEST_P:
            return f"<{SMALLEST_P:g}"
        digits = 2
        while (rounded := _rounded(self.value, digits)) in CUSTOMARY_LEVELS and rounded != self.value:
            digits += 1
        return _written(self.value, digits, keeps_zeros=True)


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _digits_for(value: float, span: float, fewest: int) -> int:
    step = span / STEPS_IN_A_SPAN
    if not value or not ROUNDING_ERROR * abs(value) < step < math.inf:
        return fewest
    return min(max(_exponent(value) - _exponent(step) + 1, fewest), MOST_DIGITS)


def _written(value: float, digits: int, keeps_zeros: bool) -> str:
    if WRITTEN_OUT_FROM <= abs(_rounded(value, digits)) < WRITTEN_OUT_BELOW:
        return f"{value:,.{max(digits - 1 - _exponent(_rounded(value, digits)), 0)}f}"
    if not value:
        return "0"
    return format(value, f"{'#' if keeps_zeros else ''}.{digits}g").rstrip(".")

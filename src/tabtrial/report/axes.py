"""The extent of an axis, and the numbers along it."""

import math
from collections.abc import Iterable
from functools import lru_cache

from tabtrial.report.lettering import width_of

Span = tuple[float, float]
Ticks = tuple[tuple[float, str], ...]

MOST_STEPS = 7
FEWER_STEPS = 4
ROUND_FACTORS = (1, 2, 5, 10)
# In pixels, between two numbers on a horizontal axis.
TICK_GAP = 8
# Keeps a tick that lies on the end of an axis, but for rounding.
ROUNDING = 1e-9
# Values that differ by less than this share of their size differ only by rounding.
SMALLEST_RANGE = 1e-9
# Ticks beyond these sizes are written with an exponent.
WRITTEN_OUT = (1e-5, 1e10)
# Four digits need no separator, and may be a year.
SEPARATED_FROM = 10_000
# From steps of these sizes on, ticks are in millions or in thousands: 2.5M, or 250k.
SHORTENED = ((1e5, 1e6, "M"), (1e4, 1e3, "k"))


def span_of(values: Iterable[float], margin: float = 0.05) -> Span:
    """An axis that holds the finite values, with a `margin` of their range at each end."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    low = min(finite)
    high = max(finite)
    room = (high - low) * margin
    if high - low <= SMALLEST_RANGE * abs(high):
        # An axis needs a length, even for a single value.
        room = abs(high) * 0.1 or 1
    return low - room, high + room


@lru_cache(256)
def ticks(span: Span, most_steps: int = MOST_STEPS, is_count: bool = False) -> Ticks:
    """Round numbers within the span, with labels that tell them apart. Those of a count are whole."""
    low, high = span
    rough = max((high - low) / most_steps, is_count)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in ROUND_FACTORS if unit * factor >= rough * (1 - ROUNDING))
    first = math.ceil(low / step - ROUNDING)
    last = math.floor(high / step + ROUNDING)
    largest = max(abs(low), abs(high))
    return tuple((index * step, _label(index * step, step, largest)) for index in range(first, last + 1))


def _label(value: float, step: float, largest: float) -> str:
    for least_step, unit, suffix in SHORTENED:
        if value and step >= least_step and unit <= largest < WRITTEN_OUT[1]:
            return _label(value / unit, step / unit, largest / unit) + suffix
    last_place = math.floor(math.log10(step) + ROUNDING)
    if WRITTEN_OUT[0] <= largest < WRITTEN_OUT[1]:
        separator = "," if largest >= SEPARATED_FROM else ""
        text = f"{value:{separator}.{max(-last_place, 0)}f}"
    else:
        text = f"{value:.{max(math.floor(math.log10(largest)) - last_place, 0)}e}" if value else "0"
    return text.replace("-", "−")


def spaced_ticks(span: Span, length: float, is_count: bool, least_width: float) -> Ticks:
    """As many as fit side by side along `length` pixels, if each takes at least `least_width`."""
    for most_steps in (MOST_STEPS, FEWER_STEPS):
        found = ticks(span, most_steps, is_count)
        # One number alone gives no scale.
        if len(found) > 1 and _stride(found, span, length, least_width) == 1:
            return found
    found = ticks(span, MOST_STEPS, is_count)
    return found[:: _stride(found, span, length, least_width)] if len(found) > 1 else found


def _stride(found: Ticks, span: Span, length: float, least_width: float) -> int:
    distance = (found[1][0] - found[0][0]) / (span[1] - span[0]) * length
    return math.ceil((max(widest(found), least_width) + TICK_GAP) / distance)


def widest(found: Ticks) -> float:
    """The width of the widest label."""
    return max((width_of(label) for _, label in found), default=0)

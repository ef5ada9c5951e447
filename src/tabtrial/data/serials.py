"""Telling numbers that were handed out from numbers that were measured."""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from tabtrial.data.names import (
    hints_at_a_subject,
    mentions_a_subject,
    names_a_counter,
    names_a_quantity,
    names_a_time,
    names_an_identifier,
)

# Ages, pulses and scores start below this, and often fill their range as serial numbers do.
SMALLEST_SERIAL_NUMBER = 100
# Serial numbers that have lost their first few still start within this share of their largest.
LOST_SHARE = 0.1
# Hardly anything is measured to four digits without gaps, or to six digits at all.
SMALLEST_LONG_NUMBER = 1000
SMALLEST_UNMEASURED_NUMBER = 100_000
# Calendar years are long and have no gaps, but are quantities.
FIRST_YEAR = 1880
LAST_YEAR = 2100
# Evenly spread numbers span 3.5 standard deviations. A measurement has tails, and spans more.
WIDEST_EVEN_SPAN = 3.8
# A sample of them may span more by chance: this much, over the root of how many differ.
CHANCE_SPAN = 2.0
# Fewer numbers than this rise from each to the next by chance too often.
FEWEST_ORDERED = 8
# A column counts rows if this share of its numbers are distinct, or follow on from the one before.
DISTINCT_SHARE = 0.95
FOLLOWING_SHARE = 0.9
# In a shorter table, a measurement may well fill its range or rise throughout.
FEWEST_COUNTED_ROWS = 50
# Larger rising numbers are timestamps.
LARGEST_ROW_NUMBER = 1e9
# Of two measurements that round to within one of each other, this share are equal.
TIED_SHARE = 1 / 3
# Numbers with so few ties that chance gives it this seldom were kept apart on purpose. A table has many columns.
CHANCE_OF_SO_FEW_TIES = 1e-6


def could_be_codes(name: str, numbers: np.ndarray) -> bool:
    """Whether numbers without blanks are whole, and neither their name nor their range shows them to be quantities."""
    if len(numbers) < 2 or numbers.min() < 0 or (numbers % 1 != 0).any() or names_a_quantity(name):
        return False
    return not are_years(numbers) or hints_at_a_subject(name)


def are_years(numbers: np.ndarray) -> bool:
    """Whether there are numbers beside the blanks, and all of them could be calendar years."""
    known = numbers[~np.isnan(numbers)]
    return bool(len(known) and known.min() >= FIRST_YEAR and known.max() <= LAST_YEAR)


def are_handed_out(name: str, numbers: np.ndarray) -> bool:
    """Whether a column's numbers could be patient numbers. `numbers` has no blanks, and is in the table's order.

    Such numbers are whole. They are spread evenly, or are long, or rise down the table. A measurement instead thins
    out towards its extremes.
    """
    levels = np.unique(numbers)
    if not could_be_codes(name, levels):
        return False
    is_even = _are_even(numbers)
    is_long = bool(levels[0] >= SMALLEST_LONG_NUMBER)
    is_rising = len(levels) >= FEWEST_ORDERED and bool((np.diff(pd.unique(numbers)) > 0).all())
    if hints_at_a_subject(name):
        return is_even or is_long or (is_rising and not start_like_a_measurement(levels))
    if np.median(np.diff(levels)) == 1:
        return is_even or is_long
    # Counts in round thousands are long, but have few digits that matter.
    if (levels % 10 == 0).all():
        return False
    # Any column rises if the table is sorted by it, so only long numbers count.
    if is_rising and is_long:
        return True
    return (is_even and _are_even(levels)) or bool(levels[0] >= SMALLEST_UNMEASURED_NUMBER)


def start_like_a_measurement(numbers: np.ndarray) -> bool:
    """Whether they start where ages do. So may patient numbers, but a table sorted by them then proves nothing."""
    return bool(max(1, LOST_SHARE * numbers.max()) < numbers.min() < SMALLEST_SERIAL_NUMBER)


def run_in_steps(numbers: np.ndarray) -> bool:
    """Whether the distinct numbers lie on one ladder and fill most of its rungs, as seats do."""
    gaps = np.diff(np.unique(numbers))
    if not len(gaps):
        return False
    steps = gaps / gaps.min()
    return bool(steps.mean() < 1.5 and np.allclose(steps, steps.round()))


def count_rows(name: str, numbers: np.ndarray) -> bool:
    """Whether whole numbers, without blanks and in the table's order, only number its rows."""
    # Patients numbered from 1 are still patients, whom a test file could share.
    if mentions_a_subject(name):
        return False
    n_distinct = len(np.unique(numbers))
    if n_distinct >= DISTINCT_SHARE * len(numbers) and names_a_counter(name):
        return True
    # A life table has a row for each age. A row for each day only numbers the rows, under another name.
    if names_a_quantity(name) and not names_a_time(name):
        return False
    steps = np.diff(numbers)
    # A count may start again a few times, where files were stacked.
    if (np.abs(steps) == 1).mean() > FOLLOWING_SHARE and n_distinct > len(numbers) / 4:
        return True
    # Numbers with gaps that are called an id are one, which a later extract will share.
    may_be_serial = not names_a_quantity(name) and not names_an_identifier(name)
    if may_be_serial and n_distinct >= DISTINCT_SHARE * len(numbers) and _avoid_each_other(numbers):
        return True
    if n_distinct < len(numbers) or len(numbers) < FEWEST_COUNTED_ROWS:
        return False
    if np.ptp(numbers) < 2 * len(numbers):
        return True
    # Any column rises if the table is sorted by it, but a measurement then has tails.
    is_of_one_length = numbers[0] > numbers[-1] / 10
    has_no_tails = is_of_one_length or (may_be_serial and _are_even(numbers))
    return bool((steps > 0).all() and has_no_tails and numbers[-1] < LARGEST_ROW_NUMBER)


def _avoid_each_other(numbers: np.ndarray) -> bool:
    """Whether whole numbers often lie side by side but hardly ever coincide, as measurements would."""
    gaps = np.diff(np.sort(numbers))
    n_ties = np.count_nonzero(gaps == 0)
    n_close = np.count_nonzero(gaps <= 1)
    return bool(bdtr(n_ties, n_close, TIED_SHARE) < CHANCE_OF_SO_FEW_TIES)


def _are_even(numbers: np.ndarray) -> bool:
    widest = WIDEST_EVEN_SPAN + CHANCE_SPAN / np.sqrt(len(pd.unique(numbers)))
    return bool(np.ptp(numbers) <= widest * numbers.std())

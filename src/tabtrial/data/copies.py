"""Finding rows that are copies of one record. Equal rows are copies only where chance does not explain them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammainc, pdtr

from tabtrial.data.chance import MOST_COARSE_LEVELS, expected_equals
from tabtrial.data.keys import first_rows, is_first, joined
from tabtrial.data.stamps import FEWEST_PAIRS, possible_stamps
from tabtrial.tasks.outcomes import Outcomes

# A table without copies is said to have some about this rarely.
FALSE_ALARM_RATE = 1e-3
# Where there are copies, at most this share of the records found may be chance ties, even with the margin below.
MOST_CHANCE_SHARE = 0.5
# Real columns depend on each other in more ways than `expected_equals` sees, so chance gets this benefit of the doubt.
CHANCE_MARGIN = 3.0
# A class was upsampled if at most this share of the rows that chance would leave without an equal have none.
UPSAMPLED_SINGLES = 0.2
# Rows that differ in a column are copies if their outcomes differ at most this share as often as strangers' do,
# and luck would give such agreement less often than this.
MOST_DIFFERING_OUTCOMES = 0.25
LUCK = 0.01
# A table fills its grid if it holds this share of all combinations of its columns' values.
FILLED_SHARE = 0.8
# A patient may be entered under two or three numbers. A row that more groups share, on average, is the study's plan.
FEWEST_GROUPS_ON_A_SCHEDULE = 4


@dataclass(frozen=True)
class Copies:
    """Which rows of a table are one record."""

    # For each row, the position of the first copy of its record: its own, if it has none.
    records: np.ndarray
    # The columns in which copies differ all the same, such as a batch or a time of loading.
    stamps: list[Hashable]


def find_copies(features: pd.DataFrame, outcomes: Outcomes | None = None, groups: np.ndarray | None = None) -> Copies:
    """The rows that are equal more often than chance explains, in all columns or in all but a few.

    With `outcomes`, an upsampled class is recognised even where the columns are too coarse to prove each copy.
    Rows that differ in a column are copies only if their outcomes bear that out, so without `outcomes` none are.
    With `groups`, equal rows of different groups need proof of their own, so that one patient's unchanged visits
    never tie that patient to another.
    """
    exact = _equal_records(features, outcomes, groups)
    if outcomes is None or not len(features):
        return Copies(exact, [])
    best = Copies(exact, [])
    most_new = 0
    for stamps in possible_stamps(features):
        loose = _equal_records(features.drop(columns=stamps), outcomes, groups)
        is_new = exact[loose] != exact
        if groups is not None:
            is_new &= groups[loose] != groups
        new = np.flatnonzero(is_new)
        if len(new) > most_new and _share_outcomes(outcomes.values, new, loose[new]):
            best = Copies(first_rows(joined(exact, loose)), stamps)
            most_new = len(new)
    return best


def record_ids(
    features: pd.DataFrame, outcomes: Outcomes | None = None, groups: np.ndarray | None = None
) -> np.ndarray:
    """For each row, the position of the first copy of its record. See `find_copies`."""
    return find_copies(features, outcomes, groups).records


def rows_among(values: np.ndarray, others: np.ndarray, outcomes: Outcomes | None = None) -> np.ndarray:
    """Marks the rows of `values` that are copies of rows of `others`.

    With the `outcomes` of `others`, the columns in which its own copies differ are not compared.
    """
    if outcomes is not None:
        is_compared = ~pd.RangeIndex(others.shape[1]).isin(find_copies(pd.DataFrame(others), outcomes).stamps)
        values = values[:, is_compared]
        others = others[:, is_compared]
    # Copies within either table say nothing about ties between the two, so each record is entered once.
    theirs = np.unique(record_ids(pd.DataFrame(others)))
    ours, record_of = np.unique(record_ids(pd.DataFrame(values)), return_inverse=True)
    records = record_ids(pd.DataFrame(np.concatenate([others[theirs], values[ours]])))
    return np.asarray(records[len(theirs) :] < len(theirs))[record_of]


def _share_outcomes(y: np.ndarray, rows: np.ndarray, originals: np.ndarray) -> bool:
    """Whether rows have their originals' outcomes. One mixture tested at several ages, say, does not."""
    if len(rows) < FEWEST_PAIRS:
        return False
    n_differing, n_by_chance = _differing_outcomes(y, rows, originals)
    return bool(n_differing <= MOST_DIFFERING_OUTCOMES * n_by_chance and pdtr(n_differing, n_by_chance) < LUCK)


def _differing_outcomes(y: np.ndarray, rows: np.ndarray, originals: np.ndarray) -> tuple[int, float]:
    """How many rows have another outcome than their originals, and how many strangers would."""
    codes = pd.factorize(y)[0]
    shares = np.bincount(codes) / len(codes)
    return int(np.count_nonzero(codes[rows] != codes[originals])), float(np.sum(1 - shares[codes[originals]]))


def _equal_records(features: pd.DataFrame, outcomes: Outcomes | None, groups: np.ndarray | None) -> np.ndarray:
    own = np.arange(len(features))
    patterns = pd.factorize(pd.util.hash_pandas_object(features, index=False).to_numpy())[0]
    if not len(own) or patterns.max() == own[-1]:
        return own
    records = np.where(_are_copies(features, patterns, outcomes), first_rows(patterns), own)
    if groups is None or (records == own).all():
        return records
    first_in_group = first_rows(patterns * (len(own) + 1) + groups + 1)
    records = np.where(np.bincount(records)[records] > 1, first_in_group, own)
    kept = np.flatnonzero(records == own)
    if outcomes is not None:
        outcomes = outcomes[kept]
    shared = _equal_records(features.iloc[kept], outcomes, None)
    if outcomes is not None and _is_a_schedule(shared, outcomes.values):
        return records
    across = own.copy()
    across[kept] = kept[shared]
    return across[records]


def _is_a_schedule(records: np.ndarray, y: np.ndarray) -> bool:
    """Whether many groups hold the same rows, each with outcomes of its own, as when all are seen at the same ages."""
    copied = np.flatnonzero(~is_first(records))
    n_records = len(np.unique(records[copied]))
    if not n_records or len(copied) + n_records < FEWEST_GROUPS_ON_A_SCHEDULE * n_records:
        return False
    n_differing, n_by_chance = _differing_outcomes(y, copied, records[copied])
    return n_differing > MOST_DIFFERING_OUTCOMES * n_by_chance


def _are_copies(features: pd.DataFrame, patterns: np.ndarray, outcomes: Outcomes | None) -> np.ndarray:
    """Marks the rows whose pattern of values is one record. `patterns` numbers the distinct rows."""
    _, first, counts = np.unique(patterns, return_index=True, return_counts=True)
    distinct = features.iloc[first]
    expected = np.maximum(expected_equals(distinct, counts), np.finfo(float).tiny)
    is_copied = _beyond_chance(counts, CHANCE_MARGIN * expected)
    if _fills_its_grid(distinct):
        return np.asarray(is_copied[patterns])
    values = np.zeros(len(patterns), int)
    classes = np.zeros(len(patterns), int)
    if outcomes is not None:
        values = pd.factorize(outcomes.values)[0]
        classes = pd.factorize(outcomes.task.class_codes(outcomes))[0]
    for label in range(classes.max() + 1):
        rows = classes == label
        held = patterns[rows]
        repeats = np.unique(held * len(patterns) + values[rows], return_counts=True)[1]
        in_class = np.bincount(held, minlength=len(counts))
        if _are_multiples(repeats) or _lacks_single_rows(in_class, counts - in_class, expected):
            is_copied = is_copied | (in_class > 1)
    return np.asarray(is_copied[patterns])


def _beyond_chance(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Marks the patterns that repeat too often for chance, by Benjamini and Hochberg's rule over Poisson tails."""
    # The chance of so many equal rows, given that there is one.
    tails = np.where(counts > 1, gammainc(counts, expected) / -np.expm1(-expected), 1.0)
    ordered = np.sort(tails[counts > 1])
    n_found = np.arange(1, len(ordered) + 1)
    n_by_chance = ordered * len(counts)
    is_proven = (n_by_chance <= MOST_CHANCE_SHARE * n_found) & (gammainc(n_found, n_by_chance) < FALSE_ALARM_RATE)
    return np.asarray(tails <= ordered[is_proven].max(initial=-1.0))


def _fills_its_grid(distinct: pd.DataFrame) -> bool:
    """Whether most combinations of the columns' values occur, as in a designed experiment with replicates."""
    n_combinations = 1
    for _, values in distinct.items():
        n_levels = values.nunique(dropna=False)
        n_combinations *= n_levels
        if n_levels > MOST_COARSE_LEVELS or FILLED_SHARE * n_combinations > len(distinct):
            return False
    return True


def _are_multiples(repeats: np.ndarray) -> bool:
    """Whether every count has a common factor, as when rows were stacked several times."""
    factor = np.gcd.reduce(repeats)
    # A count of independent rows is a multiple of the factor with at most about this probability.
    chance = 1 / np.sqrt(2 * factor)
    return bool(factor > 1 and chance ** len(repeats) < FALSE_ALARM_RATE / 10)


def _lacks_single_rows(counts: np.ndarray, elsewhere: np.ndarray, expected: np.ndarray) -> bool:
    """Whether hardly any pattern occurs once in a class, though chance would leave many alone: rows were redrawn.

    `counts` and `elsewhere` are each pattern's rows in the class and outside it.
    """
    rates = (expected * counts / (counts + elsewhere))[counts > 0]
    n_by_chance = np.sum(rates * np.exp(-rates) / -np.expm1(-rates))
    # The other classes show how often a pattern stands alone, unless this one is large enough to exhaust them.
    if 2 * len(rates) < np.count_nonzero(elsewhere):
        n_by_chance = max(n_by_chance, len(rates) * np.mean(elsewhere[elsewhere > 0] == 1))
    n_single = np.count_nonzero(counts == 1)
    return bool(n_single <= UPSAMPLED_SINGLES * n_by_chance and pdtr(n_single, n_by_chance) < FALSE_ALARM_RATE)

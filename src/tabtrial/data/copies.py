"""Finding rows that are copies of one record. Equal rows are copies only where chance does not explain them."""

import numpy as np
import pandas as pd
from scipy.special import gammainc, pdtr

from tabtrial.data.chance import MOST_COARSE_LEVELS, expected_equals
from tabtrial.tasks.outcomes import Outcomes

# A table without copies is said to have some about this rarely.
FALSE_ALARM_RATE = 1e-3
# Where there are copies, at most this share of the records found may be chance ties, even with the margin below.
MOST_CHANCE_SHARE = 0.5
# Real columns depend on each other in more ways than `expected_equals` sees, so chance gets this benefit of the doubt.
CHANCE_MARGIN = 3.0
# A class was upsampled if at most this share of the rows that chance would leave without an equal have none.
UPSAMPLED_SINGLES = 0.2


def record_ids(
    features: pd.DataFrame, outcomes: Outcomes | None = None, groups: np.ndarray | None = None
) -> np.ndarray:
    """For each row, the position of the first copy of its record: its own, if it has none.

    With `outcomes`, an upsampled class is recognised even where the columns are too coarse to prove each copy.
    With `groups`, equal rows of different groups need proof of their own, so that one patient's unchanged visits
    never tie that patient to another.
    """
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
    across = own.copy()
    across[kept] = kept[record_ids(features.iloc[kept], None if outcomes is None else outcomes[kept])]
    return across[records]


def rows_among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Marks the rows of `values` that are copies of rows of `others`."""
    # Copies within either table say nothing about ties between the two, so each record is entered once.
    theirs = np.unique(record_ids(pd.DataFrame(others)))
    ours, record_of = np.unique(record_ids(pd.DataFrame(values)), return_inverse=True)
    records = record_ids(pd.DataFrame(np.concatenate([others[theirs], values[ours]])))
    return np.asarray(records[len(theirs) :] < len(theirs))[record_of]


def first_rows(keys: np.ndarray) -> np.ndarray:
    """For each row, the position of the first row with its key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])


def _are_copies(features: pd.DataFrame, patterns: np.ndarray, outcomes: Outcomes | None) -> np.ndarray:
    """Marks the rows whose pattern of values is one record. `patterns` numbers the distinct rows."""
    _, first, counts = np.unique(patterns, return_index=True, return_counts=True)
    distinct = features.iloc[first]
    expected = np.maximum(expected_equals(distinct, counts), np.finfo(float).tiny)
    is_copied = _beyond_chance(counts, CHANCE_MARGIN * expected)
    if _fills_its_grid(distinct):
        return np.asarray(is_copied[patterns])
    values = classes = np.zeros(len(patterns), int)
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
        if n_levels > MOST_COARSE_LEVELS or n_combinations > 1.25 * len(distinct):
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

"""Recognising a repeated identifier, whatever it is called, from how the rows that share a value hang together."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabtrial.data.keys import is_constant_within, is_first, key_codes, pair_off
from tabtrial.data.names import hints_at_a_subject, mentions_a_place
from tabtrial.data.serials import are_handed_out, could_be_codes, count_rows, start_like_a_measurement

# Ordinary categories have fewer levels than this. Where the name hints at a subject, fewer will do.
FEWEST_LEVELS = 15
FEWEST_HINTED_LEVELS = 8
# With a larger share of distinct values, a column hardly repeats.
MOST_DISTINCT_SHARE = 0.9
# Where few rows share a value, as with a family's ticket, likeness in the other columns alone is not enough.
MOST_WITNESSED_SHARE = 0.7
# Labels with more rows each than this are kinds of subject, not subjects.
MOST_ROWS_EACH = 40
# Subjects have similar numbers of rows, while a few diagnoses or breeds hold most. This bounds sd / mean.
MOST_UNEVENNESS = 0.9
# Levels with so many rows each show it, if their outcomes are alike.
FEWEST_TELLING_ROWS = 10
# A table is laid out subject by subject if its rows form at most this many runs for each level.
MOST_RUNS_EACH = 1.2
# With fewer rows each, the runs are the ties of a sorted measurement.
FEWEST_RUN_ROWS = 2
# Subjects are seen once at each visit if chance would give this many pairs of rows that share both, and hardly any do.
FEWEST_EXPECTED_CLASHES = 20
MOST_CLASHING_SHARE = 0.02
# Likeness is 0 if rows of one level differ as much as those of two, and 1 if they never differ.
ALIKE = 0.25
NEARLY_EQUAL = 0.7
# A diagnosis makes a column or two alike. A subject makes more so.
FEWEST_ALIKE_COLUMNS = 3
# A count of the days of a study makes one column alike, such as the weather.
FEWEST_WITNESSES_OF_A_COUNT = 2
# Standard errors by which likeness must exceed 0. There is one outcome, but many columns to be lucky in.
OUTCOME_PROOF = 3.3
COLUMN_PROOF = 4.0
# A column is a trend in the key, as an age band is in age, if neighbouring levels keep under this share of its variety.
TREND_SHARE = 0.5
# A column that pairs off with the key this well is its other spelling, and no witness.
TWIN_SHARE = 0.95
# More pairs of rows, or more columns, add time but no certainty.
MOST_PAIRS = 2000
MOST_WITNESSES = 60
# A wide table's identifiers stand among its first or last columns. Trying thousands more would only find luck.
MOST_OUTER_COLUMNS = 50
# Enough rows to rule out most columns without reading them whole.
MOST_PROBED_ROWS = 1000


@dataclass(frozen=True)
class _Pairs:
    """Row positions. Each of `rows` has a partner of its own level, one of the next level, and one of any."""

    rows: np.ndarray
    same: np.ndarray
    neighbour: np.ndarray
    stranger: np.ndarray


def repeated_keys(
    columns: Mapping[str, pd.Series],
    candidates: list[str],
    known: list[np.ndarray],
    y: np.ndarray | None,
    distinct: np.ndarray,
) -> list[str]:
    """The `candidates` whose values each stand for one subject with several rows.

    `known` holds the codes of the identifiers found already, `y` the outcomes, and `distinct` marks one row of each
    record. A column that is constant for each subject, such as the diagnosis, makes that subject's rows alike too.
    So the finest keys are judged first, and such a column is then judged on one row of each subject.
    """
    outermost = {*candidates[:MOST_OUTER_COLUMNS], *candidates[-MOST_OUTER_COLUMNS:]}
    possible = {
        name: key_codes(columns[name])
        for name in candidates
        if (name in outermost or hints_at_a_subject(name)) and _could_be_key(name, columns[name])
    }
    keys = list(known)
    found = []
    for name in sorted(possible, key=lambda name: (-possible[name].max(), not hints_at_a_subject(name))):
        codes = possible[name]
        is_judged = distinct & (codes >= 0)
        for key in keys:
            if is_constant_within(codes, key):
                is_judged &= is_first(key)
        if _is_key(name, columns, y, np.flatnonzero(is_judged)):
            found.append(name)
            keys.append(codes)
    return found


def _could_be_key(name: str, values: pd.Series) -> bool:
    if values.dtype.kind != "f":
        return len(values.cat.categories) >= FEWEST_HINTED_LEVELS
    numbers = values.to_numpy()
    if (numbers[:MOST_PROBED_ROWS] % 1 > 0).any():
        return False
    numbers = numbers[~np.isnan(numbers)]
    n_levels = len(pd.unique(numbers))
    if n_levels < FEWEST_HINTED_LEVELS:
        return False
    return are_handed_out(name, numbers) or (could_be_codes(name, numbers) and _lie_together(numbers, n_levels))


def _lie_together(cells: np.ndarray, n_levels: int) -> bool:
    """Whether the rows of each level follow one another."""
    return bool(1 + np.count_nonzero(np.diff(cells)) <= MOST_RUNS_EACH * n_levels)


def _is_key(name: str, columns: Mapping[str, pd.Series], y: np.ndarray | None, rows: np.ndarray) -> bool:
    is_number = columns[name].dtype.kind == "f"
    codes = pd.factorize(columns[name].iloc[rows], sort=True)[0]
    sizes = np.bincount(codes)
    if not FEWEST_HINTED_LEVELS <= len(sizes) <= MOST_DISTINCT_SHARE * len(rows):
        return False
    numbers = columns[name].dropna().to_numpy() if is_number else np.empty(0)
    # Other numbers are here only because they lie together, as any measurement does in a table sorted by it.
    looks_like_a_key = not is_number or are_handed_out(name, numbers)
    if looks_like_a_key and hints_at_a_subject(name):
        return True
    if len(sizes) < FEWEST_LEVELS:
        return False
    are_small = sizes.mean() <= MOST_ROWS_EACH
    if not are_small and not is_number:
        return False
    pairs = _pairs(codes, rows)
    of_outcome = 0.0
    if y is not None:
        of_outcome = _likeness(pd.Series(y, dtype=float), pairs, OUTCOME_PROOF)
    if looks_like_a_key and of_outcome >= NEARLY_EQUAL:
        return True
    # A postcode fixes its region and its deprivation score, and tables are sorted by ward.
    if mentions_a_place(name):
        return False
    # Stacked files of different subjects are laid out just as stacked visits are. Only likeness tells them apart.
    if is_number and count_rows(name, numbers):
        return bool(of_outcome) or _witnesses(name, columns, pairs, len(sizes))[0] >= FEWEST_WITNESSES_OF_A_COUNT
    if len(sizes) > MOST_WITNESSED_SHARE * len(rows):
        return False
    may_be_measured = is_number and (not looks_like_a_key or start_like_a_measurement(numbers))
    if are_small and _is_laid_out_by_subject(codes, may_be_measured, is_number and of_outcome >= ALIKE):
        return True
    if are_small and looks_like_a_key and _is_seen_once_a_visit(codes, columns, rows):
        return True
    are_even = _are_of_like_size(sizes)
    # A few states or breeds hold most rows, and each fixes its tax or its adult weight. So many rows would show a
    # likeness of outcomes, and without one nothing can be flattered.
    is_harmless = y is not None and not of_outcome and not are_even and sizes.mean() >= FEWEST_TELLING_ROWS
    if is_harmless or not looks_like_a_key:
        return False
    n_alike, fixes_a_measurement = _witnesses(name, columns, pairs, len(sizes))
    n_alike += of_outcome >= ALIKE
    if is_number:
        return fixes_a_measurement or bool(are_small and are_even and n_alike)
    return are_even and (fixes_a_measurement or n_alike >= FEWEST_ALIKE_COLUMNS)


def _is_laid_out_by_subject(codes: np.ndarray, may_be_measured: bool, has_like_outcomes: bool) -> bool:
    """Whether each level's rows follow one another, and not merely because the table is sorted by a measurement."""
    sizes = np.bincount(codes)
    if not _lie_together(codes, len(sizes)):
        return False
    if has_like_outcomes:
        return True
    is_sorted = len(set(np.sign(np.diff(pd.unique(codes))))) == 1
    return _are_of_like_size(sizes) and sizes.mean() >= FEWEST_RUN_ROWS and not (may_be_measured and is_sorted)


def _is_seen_once_a_visit(codes: np.ndarray, columns: Mapping[str, pd.Series], rows: np.ndarray) -> bool:
    """Whether some coarser column, such as the week, never repeats within a level. The rows' order does not matter."""
    n_levels = codes.max() + 1
    share_of_equal_pairs = _n_equal_pairs(codes) / math.comb(len(rows), 2)
    for values in itertools.islice(columns.values(), MOST_WITNESSES):
        visits = pd.factorize(values.iloc[rows], use_na_sentinel=False)[0]
        if visits.max() + 1 >= n_levels:
            continue
        by_chance = share_of_equal_pairs * _n_equal_pairs(visits)
        n_clashes = _n_equal_pairs(visits * n_levels + codes)
        if by_chance >= FEWEST_EXPECTED_CLASHES and n_clashes <= MOST_CLASHING_SHARE * by_chance:
            return True
    return False


def _n_equal_pairs(codes: np.ndarray) -> float:
    sizes = np.bincount(pd.factorize(codes)[0])
    return float(sizes @ (sizes - 1) / 2)


def _are_of_like_size(sizes: np.ndarray) -> bool:
    return bool(sizes.std() <= MOST_UNEVENNESS * sizes.mean())


def _witnesses(name: str, columns: Mapping[str, pd.Series], pairs: _Pairs, n_levels: int) -> tuple[int, bool]:
    """How many other columns are alike within a level, and whether one is a measurement taken once for each."""
    n_alike = 0
    fixes_a_measurement = False
    for other in [other for other in columns if other != name][:MOST_WITNESSES]:
        values = columns[other]
        likeness = _likeness(values, pairs, COLUMN_PROOF)
        if likeness < ALIKE:
            continue
        is_number = values.dtype.kind == "f"
        if not is_number and pair_off(key_codes(values), key_codes(columns[name]), TWIN_SHARE):
            continue
        n_alike += 1
        is_fine = is_number and values.nunique() >= min(n_levels / 2, FEWEST_LEVELS)
        fixes_a_measurement |= is_fine and likeness >= NEARLY_EQUAL
    return n_alike, fixes_a_measurement


def _pairs(codes: np.ndarray, rows: np.ndarray) -> _Pairs:
    random = np.random.default_rng(0)
    order = np.lexsort((random.random(len(codes)), codes))
    ordered = codes[order]
    places = random.permutation(np.flatnonzero(np.diff(ordered) == 0))[:MOST_PAIRS]
    sizes = np.bincount(codes)
    starts = sizes.cumsum() - sizes
    beside = ordered[places] + 1
    beside[beside == len(sizes)] = len(sizes) - 2
    neighbours = starts[beside] + random.integers(sizes[beside])
    in_order = rows[order]
    return _Pairs(in_order[places], in_order[places + 1], in_order[neighbours], random.choice(rows, len(places)))


def _likeness(values: pd.Series, pairs: _Pairs, proof: float) -> float:
    """How much less rows of one level differ than rows of neighbouring levels, or 0 if chance could explain it.

    Neighbours are the yardstick because people of one age are alike too, but no more than people a year apart.
    """
    taken = values.iloc[np.concatenate([pairs.rows, pairs.same, pairs.neighbour, pairs.stranger])]
    ranks = pd.factorize(taken, sort=True)[0].reshape(4, -1)
    ranks = ranks[:, (ranks >= 0).all(axis=0)]
    distances = np.abs(ranks[1:] - ranks[0]).astype(float)
    if values.dtype.kind != "f":
        distances = np.sign(distances)
    within, between, at_large = distances.sum(axis=1)
    error = np.sqrt(np.sum((distances[1] - distances[0]) ** 2))
    if between <= TREND_SHARE * at_large or between - within <= proof * error:
        return 0.0
    return float(1 - within / between)

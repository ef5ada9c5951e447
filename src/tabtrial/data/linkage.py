"""Pairing the rows of two extracts by their values, without taking chance ties for one record.

A pair's score is the log likelihood ratio of Fellegi and Sunter's record linkage: rare values that agree count for
it, and cells that differ against it. That treats columns as independent, which they are not. So a score must also
stand out from those that the old table's own rows reach with each other.

Cells are digests, laid out column by row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabtrial.data.digests import BLANK, N_DIGESTS

UNPAIRED = -1
# A row is distinctive if a stranger would equal it less often than this, by its values' frequencies...
CHANCE_OF_A_TIE = 1e-3
# ...and at most this share of the old rows that are as rare have an equal among the others.
MOST_TIED_SHARE = 0.005
# At most this share of the pairs that differ in some cells may be strangers.
MOST_FALSE_SHARE = 0.05
# Once most old rows are found again, so many strangers may be expected however few pairs are left. A missed old row
# flatters a score, while a new one that is left out does no harm.
STRANGERS_IN_A_KNOWN_COHORT = 0.5
# A column that differs so often within one record was recomputed.
RECOMPUTED_RATE = 0.9
# Pairs are sought among the rows that agree on a few columns, and so many sets of columns are tried.
N_BLOCKINGS = 24
# A set has enough columns if a stranger agrees on them with some old row about once in e^3 = 20 times.
SPARE_INFORMATION = 3.0
# So many rows show how columns have changed, and what strangers score.
MOST_PROBES = 2000
# Ties are beyond chance if they exceed the mean of so many random divisions by so many standard deviations.
N_DIVISIONS = 40
DEVIATIONS = 3.0
# An odd number that makes a row's hash depend on the order of its cells.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Bounds the memory of scoring pairs.
CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Ties:
    """The new rows that equal an old one. Each array has an entry for each new row."""

    # An equal old row, where the values are too rare for a stranger to have them.
    distinctive: np.ndarray
    # For the other rows, an equal old row that no other new row has taken.
    plain: np.ndarray
    # Marks the rows with an equal, taken or not, that could be a stranger.
    is_plain_tie: np.ndarray
    are_beyond_chance: bool


class Linker:
    """Pairs new rows with `old` ones. Old rows of one unit are known to be alike, and say nothing about chance."""

    def __init__(self, old: np.ndarray, units: np.ndarray) -> None:
        self.old = old
        self.units = units
        self._columns = np.arange(len(old))[:, None]

    @cached_property
    def counts(self) -> np.ndarray:
        """How many old rows have each digest, laid out column by digest."""
        return np.array([np.bincount(cells, minlength=N_DIGESTS) for cells in self.old], np.int32)

    def _counts_of(self, cells: np.ndarray) -> np.ndarray:
        return np.asarray(self.counts[self._columns, cells])

    @cached_property
    def chance_agreement(self) -> np.ndarray:
        """For each column, how often two old rows agree."""
        sampled = self.old[:, spread(self.old.shape[1])]
        return np.asarray(self._counts_of(sampled).mean(axis=1) / self.old.shape[1])

    def is_recoded(self, new: np.ndarray) -> np.ndarray:
        """Marks the columns in which most old values recur, and yet few of the new ones are known."""
        recurring = (self._counts_of(self.old[:, spread(self.old.shape[1])]) > 1).mean(axis=1)
        known = (self._counts_of(new[:, spread(new.shape[1])]) > 0).mean(axis=1)
        return np.asarray((recurring > 0.5) & (known < recurring / 2))

    def scores(
        self, new: np.ndarray, rows: np.ndarray, partners: np.ndarray, change_rates: np.ndarray, are_old: bool = False
    ) -> np.ndarray:
        """The evidence that `rows` are their `partners`, given how often each column differs within one record.

        Rows that `are_old` stand in for strangers, so their own cells do not count towards a value's frequency.
        """
        for_equal = np.log((1 - change_rates) * self.old.shape[1])[:, None]
        for_unequal = np.log(change_rates / np.maximum(1 - self.chance_agreement, change_rates))[:, None]
        found = np.empty(len(rows))
        step = CELLS_AT_ONCE // len(new) + 1
        for start in range(0, len(rows), step):
            piece = slice(start, start + step)
            theirs = self.old[:, partners[piece]]
            counts = np.maximum(self._counts_of(theirs) - are_old, 1)
            if_equal = np.maximum(for_equal - np.log(counts), 0)
            # Tests are left undone together, so shared blanks would count one fact many times.
            if_equal[theirs == BLANK] = 0
            found[piece] = np.where(new[:, rows[piece]] == theirs, if_equal, for_unequal).sum(axis=0)
        return found

    def ties(self, new: np.ndarray, is_open: np.ndarray, is_free: np.ndarray) -> Ties:
        """Exact matches. Plain ones are made only between the new rows that are open and the old that are free."""
        n_old = self.old.shape[1]
        patterns, distinct = pd.factorize(np.concatenate([_row_hashes(self.old), _row_hashes(new)]))
        theirs = patterns[:n_old]
        ours = patterns[n_old:]
        holder = np.full(len(distinct), UNPAIRED)
        holder[theirs] = np.arange(n_old)
        is_rare = np.zeros(len(distinct), bool)
        is_rare[theirs] = self._is_distinctive(theirs, holder)

        rows = np.flatnonzero(is_open & ~is_rare[ours])
        free = np.flatnonzero(is_free & ~is_rare[theirs])
        plain = np.full(len(ours), UNPAIRED)
        plain[rows] = _paired_off(ours[rows], theirs[free], free)
        is_plain_tie = is_open & ~is_rare[ours] & (holder[ours] != UNPAIRED)
        # Rare rows are counted too: leaving out the old table's alone would make the two tables differ.
        is_beyond = is_plain_tie.any() and _share_more_than_chance(ours[is_open], theirs[is_free])
        return Ties(np.where(is_rare[ours], holder[ours], UNPAIRED), plain, is_plain_tie, bool(is_beyond))

    def _is_distinctive(self, patterns: np.ndarray, holder: np.ndarray) -> np.ndarray:
        n_old = len(patterns)
        rarity = np.zeros(n_old)
        for counts, cells in zip(self.counts, self.old, strict=True):
            rarity -= np.log(counts[cells] / n_old)
        is_shared = np.zeros(len(holder), bool)
        is_shared[patterns[self.units != self.units[holder[patterns]]]] = True
        is_tied = is_shared[patterns]
        lowest = np.log(n_old / CHANCE_OF_A_TIE)
        if is_tied.any():
            order = np.argsort(-rarity)
            is_clear = np.cumsum(is_tied[order]) <= MOST_TIED_SHARE * np.arange(1, n_old + 1)
            lowest = max(lowest, rarity[order][is_clear].min(initial=np.inf))
        return np.asarray((rarity >= lowest) & ~is_tied)

    def near(self, new: np.ndarray, rows: np.ndarray, free: np.ndarray, change_rates: np.ndarray) -> np.ndarray:
        """For each of `rows`, the `free` old row that it is beyond chance, though cells may differ; or UNPAIRED."""
        if not len(rows) or not len(free):
            return np.full(len(rows), UNPAIRED)
        cells = new[:, rows]
        partners, scores = self._best(cells, free, change_rates)
        if scores.max() < np.log(len(free)):
            return np.full(len(rows), UNPAIRED)
        # What a new row can expect by chance: the best that some old rows do among as many others.
        n_old = self.old.shape[1]
        probes = spread(n_old)
        others = np.random.default_rng(1).permutation(n_old)[: len(free)]
        strangers, by_chance = self._best(self.old[:, probes], others, change_rates, self.units[probes])
        n_allowed = STRANGERS_IN_A_KNOWN_COHORT if 2 * len(free) < n_old else 0.0
        is_paired = _stands_out(scores, by_chance, len(free), n_allowed)
        # Relatives, such as one mixture at two ages, score as high as a corrected row, but differ in more cells.
        is_close = self._is_close(cells, partners, change_rates)
        is_close_by_chance = self._is_close(self.old[:, probes], strangers, change_rates)
        is_paired |= _stands_out(
            np.where(is_close, scores, -np.inf), np.where(is_close_by_chance, by_chance, -np.inf), len(free), n_allowed
        )
        return np.where(is_paired, partners, UNPAIRED)

    def _is_close(self, new: np.ndarray, partners: np.ndarray, change_rates: np.ndarray) -> np.ndarray:
        """Marks the rows that differ from their partners in one cell at most, recomputed columns apart."""
        n_differing = np.zeros(len(partners), int)
        for column in np.flatnonzero(change_rates <= RECOMPUTED_RATE):
            n_differing += new[column] != self.old[column, partners]
        return n_differing <= 1

    def _best(
        self, new: np.ndarray, free: np.ndarray, change_rates: np.ndarray, units: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each new row's best partner and its score. With `units`, a row is not paired within its own."""
        random = np.random.default_rng(0)
        partners = np.full(new.shape[1], UNPAIRED)
        best = np.full(new.shape[1], -np.inf)
        old = np.ascontiguousarray(self.old[:, free])
        for columns in self._blockings(len(free), random):
            blocks, distinct = pd.factorize(_row_hashes(new[columns]))
            their_blocks = pd.Index(distinct).get_indexer(_row_hashes(old[columns]))
            # One old row stands for each block, and another the next time.
            members = random.permutation(np.flatnonzero(their_blocks >= 0))
            if units is not None:
                unit_of_block = np.empty(len(distinct), units.dtype)
                # Rows of one block take turns at being the one that gets a partner.
                turns = random.permutation(len(blocks))
                unit_of_block[blocks[turns]] = units[turns]
                members = members[self.units[free[members]] != unit_of_block[their_blocks[members]]]
            member_of = np.full(len(distinct), UNPAIRED)
            member_of[their_blocks[members]] = free[members]
            offered = member_of[blocks]
            is_news = (offered != UNPAIRED) & (offered != partners)
            if units is not None:
                is_news &= self.units[offered] != units
            rows = np.flatnonzero(is_news)
            scores = self.scores(new, rows, offered[rows], change_rates, are_old=units is not None)
            is_better = scores > best[rows]
            best[rows[is_better]] = scores[is_better]
            partners[rows[is_better]] = offered[rows[is_better]]
        return partners, best

    def _blockings(self, n_free: int, random: np.random.Generator) -> list[np.ndarray]:
        """Sets of columns. Each column is left out in turn, so that no edited cell can hide a row."""
        information = -np.log(self.chance_agreement)
        finest_first = np.argsort(-information)
        found = {}
        for turn in range(N_BLOCKINGS):
            columns = random.permutation(np.delete(finest_first, turn % len(finest_first)))
            n_needed = np.searchsorted(information[columns].cumsum(), np.log(n_free) + SPARE_INFORMATION) + 1
            found[frozenset(columns[:n_needed].tolist())] = columns[:n_needed]
        return list(found.values())


def spread(n_rows: int) -> np.ndarray:
    """The positions of enough rows to judge a table by, from all over it."""
    return np.random.default_rng(0).choice(n_rows, min(n_rows, MOST_PROBES), replace=False)


def _stands_out(scores: np.ndarray, by_chance: np.ndarray, n_free: int, n_allowed: float) -> np.ndarray:
    """Marks the scores that are too high, and too many, to be those of strangers."""
    ranked = np.sort(scores)[::-1]
    n_accepted = np.arange(1, len(scores) + 1)
    # With so many true pairs among all possible ones, a pair with this score is likelier true than not.
    is_likely = ranked >= np.log(len(scores) * n_free / n_accepted)
    n_false = len(scores) * (1 - np.searchsorted(np.sort(by_chance), ranked) / len(by_chance))
    has_few_false = n_false <= np.maximum(MOST_FALSE_SHARE * n_accepted, n_allowed)
    lowest = ranked[is_likely & has_few_false].min(initial=np.inf)
    return np.asarray(scores >= lowest)


def _row_hashes(cells: np.ndarray) -> np.ndarray:
    hashes = np.zeros(cells.shape[1], np.uint64)
    for column in cells:
        hashes += column
        hashes *= MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _paired_off(ours: np.ndarray, theirs: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The nth of our rows with a pattern gets the position of the nth of theirs, if there is one."""

    def numbered(patterns: np.ndarray) -> np.ndarray:
        return np.asarray(patterns * (len(ours) + len(theirs)) + pd.Series(patterns).groupby(patterns).cumcount())

    return np.asarray(np.append(positions, UNPAIRED)[pd.Index(numbered(theirs)).get_indexer(numbered(ours))])


def _share_more_than_chance(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether more rows of two tables pair off than when all their rows are divided between them at random."""
    totals = np.bincount(np.concatenate([ours, theirs]))
    is_repeated = totals > 1
    own = np.bincount(ours, minlength=len(totals))[is_repeated]
    totals = totals[is_repeated]
    # The patterns that occur once cannot pair off, and are drawn as one.
    urn = np.append(totals, len(ours) + len(theirs) - totals.sum())
    random = np.random.default_rng(0)
    by_chance = []
    for _ in range(N_DIVISIONS):
        drawn = random.multivariate_hypergeometric(urn, len(ours))[:-1]
        by_chance.append(np.minimum(drawn, totals - drawn).sum())
    return bool(np.minimum(own, totals - own).sum() > np.mean(by_chance) + DEVIATIONS * np.std(by_chance))

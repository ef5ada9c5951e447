"""One splitter for plain, grouped and time-ordered rows."""

import itertools
from dataclasses import dataclass

import numpy as np

from tabtrial.evaluation.balancing import balanced_parts
from tabtrial.predictor.errors import InputError
from tabtrial.tasks.outcomes import Outcomes

Fold = tuple[np.ndarray, np.ndarray]
# Past this, more validation rows tell a search nothing new, and are better used for training.
MOST_VALIDATION_ROWS = 30_000
# A part is stratified if no class misses its share by more than this many rows, or this much of that share.
STRATIFIED_ROWS = 2
STRATIFIED_SHARE = 0.05


def default_fold_count(n_rows: int) -> int:
    return 5 if n_rows < 100 else 8 if n_rows < 10_000 else 5 if n_rows < 100_000 else 3


def is_stratified(outcomes: Outcomes, parts: list[np.ndarray]) -> bool:
    """Whether each part, given as positions, holds its share of every class or band of the outcome.

    A split aims at that, but large groups or an inherited split can prevent it.
    """
    strata = outcomes.task.strata(outcomes)
    shares = np.bincount(strata) / len(outcomes)
    for rows in parts:
        expected = shares * len(rows)
        misses = np.abs(np.bincount(strata[rows], minlength=len(shares)) - expected)
        if (misses > np.maximum(STRATIFIED_ROWS, STRATIFIED_SHARE * expected)).any():
            return False
    return True


@dataclass
class Splitter:
    """Rows of one unit stay together. With `times`, training rows are the earlier ones."""

    outcomes: Outcomes
    times: np.ndarray | None = None
    seed: int = 0

    def hold_out(self, share: float, was_tested: np.ndarray | None = None) -> Fold:
        """Training and test rows. `was_tested` gives the sides of the first rows, which they keep."""
        rows = np.arange(len(self.outcomes))
        if self.times is not None:
            return self._checked(self._timed_fold(rows, 1 - share, 1), "test set")
        is_test = np.zeros(len(rows), bool)
        settled = self.outcomes.units[:0]
        if was_tested is not None:
            settled = self.outcomes.units[: len(was_tested)]
            is_test = np.isin(self.outcomes.units, np.setdiff1d(settled[was_tested], settled[~was_tested]))
        settled = np.concatenate([settled, self.outcomes.units[self.outcomes.task.too_rare_to_test(self.outcomes)]])
        free = rows[~np.isin(self.outcomes.units, settled)]
        if len(free):
            is_test[free] = self._deal(free, np.array([share, 1 - share])) == 0
        return self._checked((rows[~is_test], rows[is_test]), "test set")

    def folds(self, rows: np.ndarray, count: int, complete: bool = False) -> list[Fold]:
        """Training and validation positions within `rows`. If `complete`, every row is validated once."""
        if self.times is not None:
            cuts = np.linspace(0.5, 1, count + 1)
            folds = [self._timed_fold(rows, start, end) for start, end in itertools.pairwise(cuts)]
        else:
            share = 1 / count if complete else min(1 / count, MOST_VALIDATION_ROWS / len(rows))
            dealt = self._deal(rows, np.array([share] * count + [1 - share * count] * (share * count < 0.999)))
            folds = [(np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)) for fold in range(count)]
        usable = [(train, valid) for train, valid in folds if len(train) > 1 and len(valid)]
        self._checked(usable[0] if usable else folds[0], "validation fold", 1)
        return usable

    def _deal(self, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Each row's part. Every stratum is spread over the parts in proportion to their shares."""
        random = np.random.default_rng(self.seed)
        _, unit_of, sizes = np.unique(self.outcomes.units[rows], return_inverse=True, return_counts=True)
        row_strata = self.outcomes.task.strata(self.outcomes[rows])
        if len(sizes) < len(rows):
            return np.asarray(balanced_parts(unit_of, row_strata, shares, random)[unit_of])
        # Single rows are dealt in the order of their strata. A search resumes only if this gives the same folds.
        strata = np.empty(len(sizes), int)
        strata[unit_of] = row_strata
        order = np.lexsort([random.random(len(sizes)), strata])
        # A unit goes to the part furthest below its share; for many units, an even sequence does as well.
        parts, filled = np.empty(len(sizes), int), np.zeros(len(shares))
        if len(sizes) > 20_000:
            turns = (np.arange(len(sizes)) * (np.sqrt(5) - 1) / 2) % 1
            parts[order] = np.searchsorted(shares.cumsum()[:-1], turns, "right")
        else:
            for unit in order:
                parts[unit] = ((filled + sizes[unit] / 2) / shares).argmin()
                filled[parts[unit]] += sizes[unit]
        return parts[unit_of]

    def _timed_fold(self, rows: np.ndarray, start: float, end: float) -> Fold:
        """Validate on the units that first appear in a span of time; train on the rows before it."""
        assert self.times is not None
        times, unit_of = self.times[rows], np.unique(self.outcomes.units[rows], return_inverse=True)[1]
        first_seen = np.full(unit_of.max() + 1, np.inf)
        np.minimum.at(first_seen, unit_of, times)
        first_seen = first_seen[unit_of]
        low, high = np.quantile(first_seen, [start, end], method="higher")
        return np.flatnonzero(times < low), np.flatnonzero((first_seen >= low) & ((first_seen < high) | (end == 1)))

    def _checked(self, fold: Fold, what: str, fewest: int = 2) -> Fold:
        if len(fold[0]) < 2 or len(fold[1]) < fewest:
            cause = "distinct times at which groups or rows start" if self.times is not None else "groups or rows"
            raise InputError(
                f"There are too few {cause} to set a {what} apart ({len(fold[0])} rows to train, {len(fold[1])} "
                "to score). Check --group, --time and --test-size."
            )
        return fold

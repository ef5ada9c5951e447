"""One splitter for plain, grouped and time-ordered rows."""

import itertools
from dataclasses import dataclass

import numpy as np

from tabtrial.evaluation.balancing import balanced_parts, spread_evenly
from tabtrial.predictor.errors import InputError
from tabtrial.tasks.outcomes import Outcomes

# The positions of the rows to train on, and of those to score.
Fold = tuple[np.ndarray, np.ndarray]
# Past this, more validation rows tell a search nothing new, and are better used for training.
MOST_VALIDATION_ROWS = 30_000
# A part is stratified if no class misses its share by more than this many rows, or this much of that share.
STRATIFIED_ROWS = 2
STRATIFIED_SHARE = 0.05
# Folds for a table of fewer than so many rows. A tiny table cannot fill many, and a large one does not need them.
FOLDS_BELOW_ROWS = {100: 5, 10_000: 8, 100_000: 5}
FEWEST_DEFAULT_FOLDS = 3
# In time order, this share of the rows is only ever trained on, so that the first fold has enough to learn from.
EARLY_SHARE = 0.5
# Shares that add up to this much cover all rows, but for rounding.
WHOLE_SHARE = 0.999
# Up to this many single rows are dealt one by one. For more, an even sequence does as well and is faster.
MOST_DEALT_ROWS = 20_000
# One row has no spread to learn from, or to put an interval on.
FEWEST_ROWS = 2


def default_fold_count(n_rows: int) -> int:
    """How many cross-validation folds a table of this size gets."""
    for limit, n_folds in FOLDS_BELOW_ROWS.items():
        if n_rows < limit:
            return n_folds
    return FEWEST_DEFAULT_FOLDS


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
        if was_tested is None:
            was_tested = np.zeros(0, bool)
        units = self.outcomes.units
        inherited = units[: len(was_tested)]
        # A unit that was ever trained on stays in training.
        is_test = np.isin(units, np.setdiff1d(inherited[was_tested], inherited[~was_tested]))
        too_rare = units[self.outcomes.task.too_rare_to_test(self.outcomes)]
        free = rows[~np.isin(units, np.concatenate([inherited, too_rare]))]
        if len(free):
            is_test[free] = self._deal(free, np.array([share, 1 - share])) == 0
        return self._checked((rows[~is_test], rows[is_test]), "test set")

    def folds(self, rows: np.ndarray, count: int, complete: bool = False) -> list[Fold]:
        """Training and validation positions within `rows`. If `complete`, every row is validated once.

        There may be fewer than `count`, since a fold with nothing to train on or to score is left out.
        """
        if self.times is not None:
            cuts = np.linspace(EARLY_SHARE, 1, count + 1)
            folds = [self._timed_fold(rows, start, end) for start, end in itertools.pairwise(cuts)]
        else:
            dealt = self._deal(rows, _fold_shares(len(rows), count, complete))
            folds = [(np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)) for fold in range(count)]
        usable = [(train, valid) for train, valid in folds if len(train) >= FEWEST_ROWS and len(valid)]
        if not usable:
            raise self._too_few(folds[0], "validation fold")
        return usable

    def outer_folds(self, count: int) -> list[Fold]:
        """Folds in which every row is scored once, except those that training cannot spare: all train on these."""
        rows = np.arange(len(self.outcomes))
        units = self.outcomes.units
        free = rows[~np.isin(units, units[self.outcomes.task.too_rare_to_test(self.outcomes)])]
        if len(free) < FEWEST_ROWS:
            raise self._too_few((rows, free), "test set")
        return [(np.setdiff1d(rows, free[test]), free[test]) for _, test in self.folds(free, count, complete=True)]

    def _deal(self, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Each row's part. Every stratum is spread over the parts in proportion to their shares."""
        random = np.random.default_rng(self.seed)
        units, unit_of = np.unique(self.outcomes.units[rows], return_inverse=True)
        row_strata = self.outcomes.task.strata(self.outcomes[rows])
        if len(units) < len(rows):
            return np.asarray(balanced_parts(unit_of, row_strata, shares, random)[unit_of])
        # Single rows are dealt in the order of their strata. A search resumes only if this gives the same folds.
        strata = np.empty(len(units), int)
        strata[unit_of] = row_strata
        order = np.lexsort([random.random(len(units)), strata])
        if len(units) > MOST_DEALT_ROWS:
            return spread_evenly(order, shares)[unit_of]
        return _dealt_in_turn(order, shares)[unit_of]

    def _timed_fold(self, rows: np.ndarray, start: float, end: float) -> Fold:
        """Validate on the units that first appear in a span of time; train on the rows before it."""
        assert self.times is not None
        times = self.times[rows]
        units, unit_of = np.unique(self.outcomes.units[rows], return_inverse=True)
        unit_starts = np.full(len(units), np.inf)
        np.minimum.at(unit_starts, unit_of, times)
        first_seen = unit_starts[unit_of]
        low, high = np.quantile(first_seen, [start, end], method="higher")
        is_scored = first_seen >= low
        # The last span includes its end.
        if end < 1:
            is_scored &= first_seen < high
        return np.flatnonzero(times < low), np.flatnonzero(is_scored)

    def _checked(self, fold: Fold, what: str) -> Fold:
        if min(map(len, fold)) < FEWEST_ROWS:
            raise self._too_few(fold, what)
        return fold

    def _too_few(self, fold: Fold, what: str) -> InputError:
        train, scored = fold
        lacking = "groups or rows"
        if self.times is not None:
            lacking = "distinct times at which groups or rows start"
        return InputError(
            f"There are too few {lacking} to set a {what} apart ({len(train)} rows to train, {len(scored)} "
            "to score). Check --group, --time and --test-size."
        )


def _fold_shares(n_rows: int, count: int, complete: bool) -> np.ndarray:
    """Each fold's share of the rows; and last, if any are left, the share that is never validated."""
    share = 1 / count
    if not complete:
        share = min(share, MOST_VALIDATION_ROWS / n_rows)
    shares = [share] * count
    if share * count < WHOLE_SHARE:
        shares.append(1 - share * count)
    return np.array(shares)


def _dealt_in_turn(order: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each row goes to the part that is furthest below its share (Sainte-Laguë's rule)."""
    parts = np.empty(len(order), int)
    filled = np.zeros(len(shares))
    for row in order:
        parts[row] = ((filled + 0.5) / shares).argmin()
        filled[parts[row]] += 1
    return parts

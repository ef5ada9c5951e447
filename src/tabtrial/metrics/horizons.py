"""The scores of predicted risks at each horizon, weighted for censoring.

Censoring is estimated from the rows that are scored, and anew in each bootstrap sample: a later period, another
cohort or a subgroup is censored in its own way.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tabtrial.predictor.kernels import compiled
from tabtrial.tasks.censoring import COMPETING, Censoring, Status, share


@dataclass(frozen=True)
class HorizonScores:
    """Each score is laid out sample by horizon, with NaN where it is not defined."""

    # With weights laid out sample by row.
    censoring: Censoring
    horizons: np.ndarray
    risks: np.ndarray
    # Marks the horizons to which enough of the rows, as they are, were followed.
    is_judged: np.ndarray
    # Rows are ranked only against those with the same number here. See `Scorer.measure`.
    folds: np.ndarray
    _known: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)

    def named(self, name: str, wanted: np.ndarray | None = None) -> np.ndarray:
        """One of the task's `horizon_metrics`, at the horizons in the `wanted` positions, or at all."""
        positions = range(len(self.horizons)) if wanted is None else wanted.tolist()
        for index in positions:
            if (name, index) not in self._known:
                self._known[name, index] = self._score(name, index)
        return np.column_stack([self._known[name, index] for index in positions])

    @cached_property
    def _statuses(self) -> dict[int, Status]:
        return {index: self.censoring.status(self.horizons[index]) for index in np.flatnonzero(self.is_judged).tolist()}

    def _score(self, name: str, index: int) -> np.ndarray:
        if index not in self._statuses:
            return np.full(len(self.censoring.weights), np.nan)
        formula = {"brier": self._brier, "time_auc": self._area, "uno_c": self._concordance}[name]
        with np.errstate(invalid="ignore"):
            values = formula(self._statuses[index], self.risks[index].astype(float))
        # A bootstrap sample may have drawn nobody who reached the horizon.
        return np.where(self.censoring.observed_until(self.horizons[index]) > 0, values, np.nan)

    def _brier(self, status: Status, risks: np.ndarray) -> np.ndarray:
        return np.asarray(status.weights @ (risks - status.has_event) ** 2 / status.weights.sum(axis=1))

    @cached_property
    def _rows_by_fold(self) -> list[np.ndarray]:
        """Each fold's rows, in order of time."""
        order = self.censoring.order
        return [order[self.folds[order] == fold] for fold in np.unique(self.folds)]

    def _area(self, status: Status, risks: np.ndarray) -> np.ndarray:
        """How often an event by the horizon has a higher risk than a row without one, such as a competing event."""
        has_event, weights = status
        ranks = np.unique(risks, return_inverse=True)[1]
        pairs = np.zeros((2, len(weights)))
        for rows in self._rows_by_fold:
            _add_ranked_pairs(rows[np.argsort(ranks[rows])], ranks, has_event, weights, pairs)
        won, total = pairs
        return np.asarray(won / total)

    @cached_property
    def _pair_weights(self) -> np.ndarray:
        """An event's weight against a row that was followed further: both had to stay under observation until then."""
        return share(self.censoring.ending_weights, self.censoring.observed_until(self.censoring.times))

    def _concordance(self, status: Status, risks: np.ndarray) -> np.ndarray:
        """Uno's C: how often an event by the horizon has a higher risk than a row that had not had it by then.

        Those are the rows that were followed further and, as Wolbers has it, those that a competing event had ended.
        """
        censoring = self.censoring
        times = np.ascontiguousarray(censoring.times)
        ranks = np.unique(risks, return_inverse=True)[1]
        everybody = np.ones(len(times), bool)
        is_competing = censoring.endings == COMPETING
        pairs = np.zeros((2, len(censoring.weights)))
        weights = np.ascontiguousarray(censoring.weights)
        ended = censoring.ending_weights
        for rows in self._rows_by_fold:
            latest_first = rows[::-1].copy()
            _add_timed_pairs(
                latest_first, times, ranks, status.has_event, self._pair_weights, everybody, weights, pairs
            )
            if is_competing.any():
                _add_timed_pairs(rows, times, ranks, status.has_event, ended, is_competing, ended, pairs)
        won, total = pairs
        return np.asarray(won / total)


# Both loops add to `sums`, for each sample, the weight of the pairs that the event wins and the weight of all pairs.
# An equal risk wins half of a pair. Weights are laid out sample by row.


@compiled
def _add_ranked_pairs(
    rows: np.ndarray, ranks: np.ndarray, is_case: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Each case against every other row. `rows` are in order of their risks' `ranks`."""
    for sample in range(weights.shape[0]):
        all_cases = below = cases = controls = 0.0
        for place in range(rows.size):
            row = rows[place]
            cases += weights[sample, row] * is_case[row]
            controls += weights[sample, row] * (not is_case[row])
            if place + 1 == rows.size or ranks[rows[place + 1]] != ranks[row]:
                sums[0, sample] += cases * (below + controls / 2)
                all_cases += cases
                below += controls
                cases = controls = 0.0
        sums[1, sample] += all_cases * below


@compiled
def _add_timed_pairs(
    rows: np.ndarray,
    times: np.ndarray,
    ranks: np.ndarray,
    is_case: np.ndarray,
    cases: np.ndarray,
    is_control: np.ndarray,
    controls: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each case against the controls before it in `rows`, but not against the other cases of its own time.

    A Fenwick tree holds the weight of the controls so far by their rank, so that n rows take n log n steps.
    """
    n_ranks = ranks.max() + 1
    for sample in range(cases.shape[0]):
        tree = np.zeros(n_ranks + 1)
        at_rank = np.zeros(n_ranks)
        total = 0.0
        n_entered = 0
        for row in rows:
            if not is_case[row] or cases[sample, row] == 0:
                continue
            while not (is_case[rows[n_entered]] and times[rows[n_entered]] == times[row]):
                other = rows[n_entered]
                weight = controls[sample, other] * is_control[other]
                total += weight
                at_rank[ranks[other]] += weight
                node = ranks[other] + 1
                while weight > 0 and node <= n_ranks:
                    tree[node] += weight
                    node += node & -node
                n_entered += 1
            below = at_rank[ranks[row]] / 2
            node = ranks[row]
            while node > 0:
                below += tree[node]
                node -= node & -node
            sums[0, sample] += cases[sample, row] * below
            sums[1, sample] += cases[sample, row] * total

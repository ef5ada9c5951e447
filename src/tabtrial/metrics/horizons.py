"""The scores of predicted risks at each horizon, weighted for censoring.

Censoring is estimated from the rows that are scored, and anew in each bootstrap sample: a later period, another
cohort or a subgroup is censored in its own way.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabtrial.predictor.kernels import compiled
from tabtrial.tasks.censoring import COMPETING, Censoring, share
from tabtrial.tasks.curves import area_under_roc, ranked_counts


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

    def named(self, name: str) -> np.ndarray:
        """The score of one of the task's `horizon_metrics`."""
        return self._scores[name]

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        shape = (len(self.censoring.weights), len(self.horizons))
        scores = {name: np.full(shape, np.nan) for name in ("brier", "time_auc", "uno_c")}
        for index in np.flatnonzero(self.is_judged):
            horizon = self.horizons[index]
            risks = self.risks[index].astype(float)
            has_event, weights = self.censoring.status(horizon)
            # A bootstrap sample may have drawn nobody who reached the horizon.
            is_defined = self.censoring.observed_until(horizon) > 0
            with np.errstate(invalid="ignore"):
                found = {
                    "brier": weights @ (risks - has_event) ** 2 / weights.sum(axis=1),
                    "time_auc": self._area(has_event, risks, weights),
                    "uno_c": self._concordance(has_event, risks),
                }
            for name, values in found.items():
                scores[name][is_defined, index] = values[is_defined]
        return scores

    def _area(self, has_event: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How often an event by the horizon has a higher risk than a row without one, such as a competing event."""
        won = np.zeros(len(weights))
        total = np.zeros(len(weights))
        for fold in np.unique(self.folds):
            rows = self.folds == fold
            events, others = ranked_counts(has_event[rows], risks[rows], weights[:, rows])
            pairs = events[:, -1] * others[:, -1]
            won += np.nan_to_num(area_under_roc(events, others)) * pairs
            total += pairs
        return won / total

    def _concordance(self, has_event: np.ndarray, risks: np.ndarray) -> np.ndarray:
        """Uno's C: how often an event by the horizon has a higher risk than a row that had not had it by then.

        Those are the rows that were followed further and, as Wolbers has it, those that a competing event had ended.
        """
        censoring = self.censoring
        order = censoring.order
        ranks = np.unique(risks, return_inverse=True)[1][order]
        times = censoring.ordered_times
        is_case = has_event[order]
        cases = censoring.ending_weights[:, order] * is_case
        # Events at one time are not compared with each other, so they form one step. They come first at their time.
        is_tied = is_case[1:] & is_case[:-1] & (times[1:] == times[:-1])
        steps = np.append(0, np.cumsum(~is_tied))

        later = censoring.weights[:, order]
        cases_of_later = share(cases, censoring.observed_until(times))
        competing = censoring.ending_weights[:, order] * (censoring.endings[order] == COMPETING)
        pairs = np.zeros((2, len(cases)))
        for fold in np.unique(self.folds):
            rows = np.flatnonzero(self.folds[order] == fold)
            pairs += _pairs(rows[::-1], steps, ranks, cases_of_later, later)
            if competing.any():
                pairs += _pairs(rows, steps, ranks, cases, competing)
        won, total = pairs
        return np.asarray(won / total)


def _pairs(
    rows: np.ndarray, steps: np.ndarray, ranks: np.ndarray, cases: np.ndarray, controls: np.ndarray
) -> np.ndarray:
    """For each sample, the weight of the pairs that the case wins, and of all pairs.

    `rows` are walked in their order, and each case is paired with the controls of the steps before its own.
    """
    sums = np.zeros((2, len(cases)))
    _add_pairs(*(each.take(rows, axis=-1) for each in (steps, ranks, cases, controls)), sums)
    return sums


@compiled
def _add_pairs(steps: np.ndarray, ranks: np.ndarray, cases: np.ndarray, controls: np.ndarray, sums: np.ndarray) -> None:
    """A Fenwick tree holds the weight of the controls so far by their rank, so that n rows take n log n steps."""
    n_ranks = ranks.max() + 1
    for sample in range(cases.shape[0]):
        tree = np.zeros(n_ranks + 1)
        at_rank = np.zeros(n_ranks)
        total = 0.0
        n_entered = 0
        for row in range(steps.size):
            while steps[n_entered] != steps[row]:
                weight = controls[sample, n_entered]
                total += weight
                at_rank[ranks[n_entered]] += weight
                node = ranks[n_entered] + 1
                while weight > 0 and node <= n_ranks:
                    tree[node] += weight
                    node += node & -node
                n_entered += 1
            if cases[sample, row] > 0:
                # An equal risk wins half of the pair.
                below = at_rank[ranks[row]] / 2
                node = ranks[row]
                while node > 0:
                    below += tree[node]
                    node -= node & -node
                sums[0, sample] += cases[sample, row] * below
                sums[1, sample] += cases[sample, row] * total

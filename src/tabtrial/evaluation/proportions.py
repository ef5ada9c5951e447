"""Score intervals for the metrics that are shares of rows. They stay sound for a class of a few rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from tabtrial.metrics import METRICS, by_class_metrics
from tabtrial.metrics.scorer import Scorer, ratio
from tabtrial.tasks.curves import ranked_counts
from tabtrial.tasks.weighting import typical_weight

Z_95 = float(ndtri(0.975))
Limits = tuple[float, float]


def wilson(successes: float, total: float) -> Limits:
    """Wilson's 95% interval for a share. The counts need not be whole."""
    if not total:
        return 0.0, 1.0
    centre = (successes + Z_95**2 / 2) / (total + Z_95**2)
    radius = Z_95 * np.sqrt(max(successes * (total - successes), 0) / total + Z_95**2 / 4) / (total + Z_95**2)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)


@dataclass(frozen=True)
class Share:
    """A share of the population, and the number of independent rows that would measure it as well.

    Under sampling weights the hits and the misses are each counted in rows of their own usual weight, and the interval
    of that plain share is carried over to the population's odds. For a case-control sample this is the usual
    correction of a predictive value for prevalence.
    """

    value: float
    size: float
    # What a hit weighs beside a miss.
    tilt: float = 1.0

    @classmethod
    def of(
        cls,
        hits: np.ndarray,
        counted: np.ndarray,
        unit_of: np.ndarray | None,
        weights: np.ndarray | None = None,
        possible: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> "Share":
        """The share of `hits` among the `counted` rows. `unit_of` numbers the rows' groups, if there are any.

        `possible` marks the rows that could have been counted as hits, and as misses, where those are not just the
        counted ones: a further false alarm would weigh as much as a control does, even if there has been none.
        """
        if not counted.any():
            return cls(np.nan, 0)
        weights = np.ones(len(hits)) if weights is None else weights
        could_hit, could_miss = possible or (counted, counted)
        of_hit = _usual_weight(weights[hits & counted], weights[could_hit if could_hit.any() else counted])
        of_miss = _usual_weight(weights[~hits & counted], weights[could_miss if could_miss.any() else counted])
        hits = hits[counted]
        weights = weights[counted]
        counts = weights / np.where(hits, of_hit, of_miss)
        size = counts.sum() if unit_of is None else _size_in_groups(hits, counts, unit_of[counted])
        return cls(float(np.average(hits, weights=weights)), float(size), of_hit / of_miss)

    def discounted(self, extra_variance: float) -> "Share":
        """The same share, measured with this many times the variance."""
        return Share(self.value, self.size / extra_variance, self.tilt)

    @property
    def limits(self) -> Limits:
        """The 95% interval."""
        low, high = wilson(_tilted(self.value, 1 / self.tilt) * self.size, self.size)
        return _tilted(low, self.tilt), _tilted(high, self.tilt)


def _usual_weight(seen: np.ndarray, possible: np.ndarray) -> float:
    """Of the rows that were seen and one more that might have been, as Fay and Feuer (1997) add one."""
    return typical_weight(np.append(seen, typical_weight(possible)))


def _tilted(share: float, factor: float) -> float:
    """The share whose odds are so many times as large."""
    return share * factor / (share * factor + (1 - share))


def _size_in_groups(hits: np.ndarray, counts: np.ndarray, unit_of: np.ndarray) -> float:
    """Groups shrink the size by their design effect and their degrees of freedom (Korn and Graubard, 1998)."""
    total = counts.sum()
    sizes = np.bincount(unit_of, counts)
    n_units = np.count_nonzero(sizes)
    # The size if each group's rows all fared alike, which must be assumed where the rows cannot show otherwise.
    least = min(total**2 / np.sum(sizes**2), total)
    if n_units < 2 or hits.all() or not hits.any():
        return float(least)
    value = counts @ hits / total
    residuals = np.bincount(unit_of, counts * hits) - value * sizes
    variance = np.sum(residuals**2) / total**2 * n_units / (n_units - 1)
    size = min(value * (1 - value) / variance, total) if variance else total
    return float(max(size * (Z_95 / stdtrit(n_units - 1, 0.975)) ** 2, least))


@dataclass(frozen=True)
class ScoreLimits:
    """By metric: the `exact` intervals, and the limits that a bootstrap interval must at `least` reach."""

    exact: dict[str, Limits]
    least: dict[str, Limits]

    @classmethod
    def of(cls, scorer: Scorer, unit_of: np.ndarray | None, extra_variance: float = 1.0) -> "ScoreLimits":
        """The limits for a model of classes. `unit_of` numbers the rows' groups, if there are any."""
        shares = {name: share.discounted(extra_variance) for name, share in _class_shares(scorer, unit_of).items()}
        exact = _exact_limits(scorer, shares)
        return cls(exact, _least_limits(scorer, shares, exact["balanced_accuracy"]))


def _class_shares(scorer: Scorer, unit_of: np.ndarray | None) -> dict[str, Share]:
    """Accuracy, and each class's shares under keys such as "recall/2". "overlap" is that of its rows and its calls."""
    is_right = scorer.decisions == scorer.outcomes.values
    weights = scorer.outcomes.weights
    everybody = np.ones(len(is_right), bool)
    shares = {"accuracy": Share.of(is_right, everybody, unit_of, weights)}
    for code in range(len(scorer.outputs)):
        actual = scorer.outcomes.values == code
        called = scorer.decisions == code
        shares[f"recall/{code}"] = Share.of(is_right, actual, unit_of, weights)
        shares[f"precision/{code}"] = Share.of(is_right, called, unit_of, weights, (actual, ~actual))
        shares[f"specificity/{code}"] = Share.of(~called, ~actual, unit_of, weights)
        shares[f"overlap/{code}"] = Share.of(is_right, actual | called, unit_of, weights, (actual, everybody))
    return shares


def _exact_limits(scorer: Scorer, shares: dict[str, Share]) -> dict[str, Limits]:
    """The intervals of the metrics that are a share, a function of one, or a mean of independent ones."""
    limits = {name: share.limits for name, share in shares.items()}
    codes = range(len(scorer.outputs))
    for code in codes:
        low, high = limits.pop(f"overlap/{code}")
        limits[f"f1/{code}"] = (2 * low / (1 + low), 2 * high / (1 + high))
    # Each class's distance to its own limit adds in squares (Zou and Donner, 2008).
    recalls = [share for code in codes if (share := shares[f"recall/{code}"]).size]
    values = np.array([share.value for share in recalls])
    below, above = np.linalg.norm([share.limits for share in recalls] - values[:, None], axis=0) / len(values)
    limits["balanced_accuracy"] = (values.mean() - below, values.mean() + above)
    return limits | scorer.classification.one_class_limits(limits)


def _least_limits(scorer: Scorer, shares: dict[str, Share], balanced: Limits) -> dict[str, Limits]:
    task = scorer.classification
    sizes = np.array([shares[f"recall/{code}"].size for code in range(len(scorer.outputs))])
    present = sizes[sizes > 0]
    # The number of rows that would give a plain proportion the variance of a mean over classes.
    effective = len(present) ** 2 / (1 / present).sum()
    limits = {metric.name: wilson(scorer.value(metric) * effective, effective) for metric in by_class_metrics(task)}
    if len(present) < 2:
        # Rows of one class say nothing about a correlation.
        return limits | {"mcc": (-1.0, 1.0)}
    n_events, n_others = task.ranked_pairs(sizes)
    auc = scorer.value(METRICS["roc_auc"])
    limits["roc_auc"] = (_auc_lower_limit(auc, n_events, n_others), auc)
    low, high = wilson(scorer.value(METRICS["average_precision"]) * n_events, n_events)
    if scorer.outcomes.is_weighted:
        low = wilson(_cautious_average_precision(scorer) * n_events, n_events)[0]
    limits["average_precision"] = (low, high)
    limits["mcc"] = _mcc_limits(scorer, balanced)
    return limits


def _cautious_average_precision(scorer: Scorer) -> float:
    """As if one more false alarm outranked every event, by as much as it outweighs one.

    Where few controls stand for many, a sample mostly lacks those with the very highest risks. Its precision there is
    then too high, and no resample can show that.
    """
    outcomes = scorer.outcomes
    areas = []
    for code in np.intersect1d(scorer.classification.scored_classes, outcomes.values):
        is_event = outcomes.values == code
        unseen = max(typical_weight(outcomes.weights[~is_event]) - typical_weight(outcomes.weights[is_event]), 0)
        (events,), (others,) = ranked_counts(is_event, scorer.outputs[code], outcomes.weights[None])
        areas.append(np.diff(events, prepend=0) @ ratio(events, events + others + unseen, 0) / events[-1])
    return float(np.mean(areas))


def _mcc_limits(scorer: Scorer, balanced: Limits) -> Limits:
    """Where resamples cannot show the doubt, the limits of the `balanced` accuracy stand in, on MCC's scale.

    On that scale, as for MCC, chance is 0 and no error is 1.
    """
    mcc = scorer.value(METRICS["mcc"])
    tallies = scorer.tallies
    if (scorer.decisions == scorer.outcomes.values).all():
        # Without a single error, every resample scores 1.
        return min(2 * balanced[0] - 1, mcc), mcc
    if np.count_nonzero(tallies.right) < 2:
        # No resample finds a second class, however often further rows would.
        n_present = np.count_nonzero(tallies.actual)
        low, high = ((n_present * limit - 1) / (n_present - 1) for limit in balanced)
        return min(low, mcc), max(high, mcc)
    return mcc, mcc


def _auc_lower_limit(auc: float, n_events: float, n_others: float) -> float:
    """Newcombe's score limit, which stays below 1 when a small test set happens to be ranked perfectly."""
    area = np.linspace(0, 1, 2001)
    extra = ((n_events + n_others) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
    error = np.sqrt(area * (1 - area) * (1 + extra) / (n_events * n_others))
    return float(area[auc - area <= Z_95 * error].min())

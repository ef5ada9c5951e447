"""Bootstrap intervals and paired differences. Whole groups are resampled, never their rows."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from tabtrial.evaluation.metrics import LOWER_IS_BETTER, Scorer, metric_names
from tabtrial.evaluation.proportions import Z_95, Limits, Share, class_shares_of, share_limits, wilson

MOST_SAMPLES, FEWEST_SAMPLES, CELL_BUDGET, CELLS_AT_ONCE = 1000, 100, 5_000_000, 2_000_000
BY_CLASS = ("precision", "recall", "specificity", "f1")


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or "#.3g"
        value, low, high = (
            f"{n:,.0f}" if 1000 <= abs(n) < 1e12 else format(n, spec).rstrip(".") for n in dataclasses.astuple(self)
        )
        return f"{value} ({low} to {high})" if np.isfinite(self.value) else "not defined"

    def covering(self, low: float, high: float) -> "Estimate":
        return Estimate(self.value, min(self.low, low), max(self.high, high))


@dataclass(frozen=True)
class Gain:
    """How much better one model scores than another on the same rows. Above zero is better, for any metric."""

    estimate: Estimate
    lower_bound_90: float

    @property
    def is_beyond_chance(self) -> bool:
        return self.lower_bound_90 > 0


def _auc_lower_limit(auc: float, n_events: float, n_others: float) -> float:
    """Newcombe's score limit, which stays below 1 when a small test set happens to be ranked perfectly."""
    area = np.linspace(0, 1, 2001)
    extra = ((n_events + n_others) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
    return float(area[auc - area <= Z_95 * np.sqrt(area * (1 - area) * (1 + extra) / (n_events * n_others))].min())


def _spread(values: np.ndarray) -> float:
    """The standard deviation, also of numbers whose squares would overflow or vanish."""
    unit = np.abs(values).max() or 1
    return float((values / unit).std() * unit)


class Bootstrap:
    """The same resamples for every model scored through it, so that differences are paired."""

    def __init__(self, units: np.ndarray, n_outputs: int) -> None:
        self.unit_of = np.unique(units, return_inverse=True)[1]
        self.n_units = int(self.unit_of.max()) + 1
        cells = len(units) * (n_outputs if n_outputs > 2 else 1)
        self.n_samples = int(np.clip(CELL_BUDGET // cells, FEWEST_SAMPLES, MOST_SAMPLES))
        # The bootstrap's spread is too small for few units; this is Student's correction of it.
        self.freedom = max(self.n_units - 1, 1)
        self.widening = np.sqrt(self.n_units / self.freedom)

    def _weights(self) -> Iterator[np.ndarray]:
        random = np.random.default_rng(0)
        step = max(CELLS_AT_ONCE // len(self.unit_of), 1)
        for start in range(0, self.n_samples, step):
            draws = random.integers(self.n_units, size=(min(step, self.n_samples - start), self.n_units))
            yield np.array([np.bincount(draw, minlength=self.n_units) for draw in draws], float)[:, self.unit_of]

    def samples(self, scorer: Scorer, measure: Callable[[Scorer], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """For each measure: its value on the rows as they are, then on every resample."""
        batches = [measure(scorer), *(measure(dataclasses.replace(scorer, given_weights=w)) for w in self._weights())]
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    def estimate(self, samples: np.ndarray) -> Estimate:
        value, drawn = float(samples[0]), samples[1:][np.isfinite(samples[1:])]
        if not len(drawn) or not np.isfinite(value):
            return Estimate(value, np.nan, np.nan)
        reach = float(stdtrit(self.freedom, 0.975)) * self.widening
        spread = _spread(drawn)
        if self.n_samples < 4 * FEWEST_SAMPLES:
            # Too few resamples for their tails, but then so many rows that the statistic is normal.
            return Estimate(value, value - reach * spread, value + reach * spread)
        # BCa, with the acceleration taken from the resamples' skew.
        bias = ndtri(np.clip(np.mean(drawn < value) + np.mean(drawn == value) / 2, 0.01, 0.99))
        is_varied = spread > 1e-12 * abs(value) > 0
        acceleration = np.mean(((drawn - drawn.mean()) / spread) ** 3) / 6 if is_varied else 0
        z = bias + np.array([-reach, reach])
        low, high = np.quantile(drawn, ndtr(bias + z / np.maximum(1 - acceleration * z, 0.1)))
        return Estimate(value, min(float(low), value), max(float(high), value))

    def gain(self, metric: str, ours: np.ndarray, theirs: np.ndarray) -> Gain:
        gains = theirs - ours if metric in LOWER_IS_BETTER else ours - theirs
        drawn = gains[1:][np.isfinite(gains[1:])]
        error = _spread(drawn) * self.widening if len(drawn) and self.n_units > 1 else np.inf
        return Gain(self.estimate(gains), float(gains[0] - stdtrit(self.freedom, 0.9) * error))

    def metric_samples(self, scorer: Scorer, names: tuple[str, ...] = ()) -> dict[str, np.ndarray]:
        """Samples of the named metrics; by default of all, and of each class's under keys such as "recall/2"."""

        def measure(sample: Scorer) -> dict[str, np.ndarray]:
            measured = {name: getattr(sample, name) for name in names or metric_names(scorer.target)}
            for name in BY_CLASS if scorer.target.classes and not names else ():
                measured |= {f"{name}/{label}": values for label, values in enumerate(sample.by_class(name).T)}
            return measured

        return self.samples(scorer, measure)

    def estimates(self, scorer: Scorer, samples: dict[str, np.ndarray]) -> dict[str, Estimate]:
        """Each sampled metric's interval.

        Shares of rows get score intervals, which the bootstrap of a small class cannot match. Other metrics of
        classes are widened to score limits, because no resample shows an error that no row made.
        """
        found = {name: self.estimate(values) for name, values in samples.items()}
        if not scorer.target.classes:
            return found
        shares = class_shares_of(scorer, self.groups)
        exact = share_limits(scorer, shares)
        least = _least_limits(scorer, shares, exact["balanced_accuracy"][0])
        for name, estimate in found.items():
            if not np.isfinite(estimate.value):
                continue
            if name in exact:
                found[name] = Estimate(estimate.value, *exact[name]).covering(estimate.value, estimate.value)
            elif name in least:
                wide = estimate.covering(*least[name])
                found[name] = Estimate(wide.value, max(wide.low, -1 if name == "mcc" else 0), min(wide.high, 1))
        return found

    @property
    def groups(self) -> np.ndarray | None:
        """Each row's unit, or None if every row stands alone."""
        return self.unit_of if self.n_units < len(self.unit_of) else None


def _least_limits(scorer: Scorer, shares: dict[str, Share], lowest_balanced: float) -> dict[str, Limits]:
    """What a bootstrap interval must at least cover."""
    sizes = np.array([shares[f"recall/{label}"].size for label in range(scorer.target.size)])
    present = sizes[sizes > 0]
    # The number of rows that would give a plain proportion the variance of a mean over classes.
    effective = len(present) ** 2 / (1 / present).sum()
    limits = {name: wilson(scorer.value(name) * effective, effective) for name in BY_CLASS}
    if len(present) > 1:
        n_events = sizes[scorer.scored_classes].sum()
        n_others = sizes.sum() - n_events if scorer.target.task == "binary" else n_events
        auc = scorer.value("roc_auc")
        mcc = scorer.value("mcc")
        limits["roc_auc"] = (_auc_lower_limit(auc, n_events, n_others), auc)
        limits["average_precision"] = wilson(scorer.value("average_precision") * n_events, n_events)
        limits["mcc"] = (min(2 * lowest_balanced - 1, mcc) if shares["accuracy"].value == 1 else mcc, mcc)
    return limits

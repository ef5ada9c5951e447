"""Bootstrap intervals and paired differences. Whole groups are resampled, never their rows."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from tabtrial.evaluation.proportions import ScoreLimits, Share
from tabtrial.metrics import METRICS
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.notation import NOT_DEFINED, interval
from tabtrial.tasks.weighting import effective_units

# More rows get fewer resamples, within a budget of rows times classes times resamples.
MOST_SAMPLES = 1000
FEWEST_SAMPLES = 100
CELL_BUDGET = 5_000_000
# A batch of resamples that stays in the processor's cache is scored twice as fast. But each batch sorts the rows
# again, so it holds at least so many resamples, as far as the bound on its memory allows.
CACHED_CELLS = 60_000
FEWEST_SAMPLES_AT_ONCE = 15
MOST_CELLS_AT_ONCE = 2_000_000
# Fewer resamples do not show their own tails.
FEWEST_SAMPLES_FOR_QUANTILES = 400
# Under cross-validation each row is scored once and also trains the other folds' models, so the rows' errors are
# not independent. Where there is nothing to learn, that doubles a score's variance; a real signal makes it less.
CROSS_VALIDATED_VARIANCE = 2.0
# A tail is heavy if one error in so many holds most of the squared error. Among normal errors it holds a fifth.
ERRORS_TO_A_LARGE_ONE = 33


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. It formats as "0.830 (0.780 to 0.880)", or with "%" as "83% (78% to 88%)"."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        if not np.isfinite(self.value):
            return NOT_DEFINED
        value, low, high = interval(self.value, self.low, self.high, in_percent=spec.endswith("%"))
        if np.isnan(self.high - self.low):
            return f"{value} (no interval)"
        return f"{value} ({low} to {high})"

    def covering(self, low: float, high: float) -> "Estimate":
        """The same, with its interval widened to reach these limits."""
        return Estimate(self.value, min(self.low, low), max(self.high, high))


@dataclass(frozen=True)
class Gain:
    """How much better one model scores than another on the same rows. Above zero is better, for any metric."""

    estimate: Estimate
    lower_bound_90: float

    @property
    def is_beyond_chance(self) -> bool:
        """Whether the one-sided 90% bound is above zero: the standard of the promotion gate."""
        return self.lower_bound_90 > 0


def share_estimate(share: Share, is_cross_validated: bool) -> Estimate:
    """A share of rows with its score interval."""
    return Estimate(share.value, *share.discounted(CROSS_VALIDATED_VARIANCE if is_cross_validated else 1).limits)


def degrees_of_freedom(units: np.ndarray, weights: np.ndarray) -> float:
    """Those of a mean over these rows. Where a few carry most of the weight, its spread is known only roughly."""
    return max(effective_units(units, weights) - 1, 1)


def has_heavy_tail(errors: np.ndarray, weights: np.ndarray) -> bool:
    """Whether a few errors outweigh the rest. No resample then shows the larger ones that these rows happen to lack."""
    squares = np.sort(weights * (errors / (np.abs(errors).max() or 1)) ** 2)
    n_ordinary = len(errors) - len(errors) // ERRORS_TO_A_LARGE_ONE
    return bool(squares[n_ordinary:].sum() > squares[:n_ordinary].sum())


class Bootstrap:
    """The same resamples for every model scored through it, so that differences are paired."""

    def __init__(
        self, units: np.ndarray, n_outputs: int, is_cross_validated: bool = False, weights: np.ndarray | None = None
    ) -> None:
        self.unit_of = np.unique(units, return_inverse=True)[1]
        self.n_units = int(self.unit_of.max()) + 1
        # Of two classes only one is scored.
        n_curves = n_outputs if n_outputs > 2 else 1
        self.n_samples = int(np.clip(CELL_BUDGET // (len(units) * n_curves), FEWEST_SAMPLES, MOST_SAMPLES))
        # The bootstrap's spread is too small for few units; this is Student's correction of it.
        self.freedom = degrees_of_freedom(units, np.ones(len(units)) if weights is None else weights)
        self.extra_variance = CROSS_VALIDATED_VARIANCE if is_cross_validated else 1.0
        self.widening = np.sqrt(self.extra_variance * min(self.n_units, self.freedom + 1) / self.freedom)

    @classmethod
    def of(cls, scorer: Scorer) -> "Bootstrap":
        """For a scorer's rows. A single group would give intervals of no width, so it is resampled within."""
        outcomes = scorer.outcomes
        varied = (each for each in (outcomes.units, outcomes.subjects) if (each != each[0]).any())
        units = next(varied, np.arange(len(outcomes)))
        return cls(units, outcomes.task.target.size, scorer.folds is not None, outcomes.weights)

    @property
    def groups(self) -> np.ndarray | None:
        """Each row's unit, or None if every row stands alone."""
        return self.unit_of if self.n_units < len(self.unit_of) else None

    def _resamples(self) -> Iterator[np.ndarray]:
        random = np.random.default_rng(0)
        n_rows = len(self.unit_of)
        wanted = max(CACHED_CELLS // n_rows, FEWEST_SAMPLES_AT_ONCE)
        step = max(min(wanted, MOST_CELLS_AT_ONCE // n_rows), 1)
        for start in range(0, self.n_samples, step):
            draws = random.integers(self.n_units, size=(min(step, self.n_samples - start), self.n_units))
            counts = np.array([np.bincount(draw, minlength=self.n_units) for draw in draws], float)
            # Unlike an index, `take` keeps each sample's rows side by side in memory.
            yield counts.take(self.unit_of, axis=1)

    def samples(self, scorer: Scorer, metrics: list[Metric], by_class: bool = False) -> dict[str, np.ndarray]:
        """For each metric: its value on the rows as they are, then on every resample.

        With `by_class`, each class's or horizon's own scores come too, under keys such as "recall/2".
        """

        def measure(sample: Scorer) -> dict[str, np.ndarray]:
            measured = {metric.name: sample.measure(metric) for metric in metrics}
            for name, scores in sample.by_output(metrics if by_class else []).items():
                measured |= {f"{name}/{code}": values for code, values in enumerate(scores.T)}
            return measured

        batches = [measure(scorer)]
        batches += [measure(dataclasses.replace(scorer, resamples=counts)) for counts in self._resamples()]
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    def estimate(self, samples: np.ndarray) -> Estimate:
        """The interval of one of the arrays that `samples` gives."""
        value = float(samples[0])
        drawn = _finite(samples[1:])
        if not len(drawn) or not np.isfinite(value):
            return Estimate(value, np.nan, np.nan)
        reach = float(stdtrit(self.freedom, 0.975)) * self.widening
        spread = _spread(drawn)
        if self.n_samples < FEWEST_SAMPLES_FOR_QUANTILES:
            # There are then so many rows that the statistic is normal.
            return Estimate(value, value - reach * spread, value + reach * spread)
        # BCa, with the acceleration taken from the resamples' skew.
        bias = ndtri(np.clip(np.mean(drawn < value) + np.mean(drawn == value) / 2, 0.01, 0.99))
        is_varied = spread > 1e-12 * abs(value) > 0
        acceleration = np.mean(((drawn - drawn.mean()) / spread) ** 3) / 6 if is_varied else 0
        z = bias + np.array([-reach, reach])
        low, high = np.quantile(drawn, ndtr(bias + z / np.maximum(1 - acceleration * z, 0.1)))
        return Estimate(value, min(float(low), value), max(float(high), value))

    def gain(self, metric: Metric, ours: np.ndarray, theirs: np.ndarray) -> Gain:
        """The paired difference of two models' samples of one metric."""
        gains = theirs - ours if metric.lower_is_better else ours - theirs
        drawn = _finite(gains[1:])
        error = _spread(drawn) * self.widening if len(drawn) and self.n_units > 1 else np.inf
        return Gain(self.estimate(gains), float(gains[0] - stdtrit(self.freedom, 0.9) * error))

    def estimates(self, scorer: Scorer, samples: dict[str, np.ndarray]) -> dict[str, Estimate]:
        """Each sampled metric's interval.

        Shares of rows get score intervals, which the bootstrap of a small class cannot match. Other metrics of
        classes are widened to score limits, because no resample shows an error that no row made.
        """
        found = {name: self.estimate(values) for name, values in samples.items()}
        if not any(METRICS[name].needs == "decisions" for name in scorer.outcomes.task.metrics):
            return found
        limits = ScoreLimits.of(scorer, self.groups, self.extra_variance)
        for name, estimate in found.items():
            if not np.isfinite(estimate.value):
                continue
            if name in limits.exact:
                found[name] = Estimate(estimate.value, *limits.exact[name]).covering(estimate.value, estimate.value)
            elif name in limits.least:
                wide = estimate.covering(*limits.least[name])
                found[name] = Estimate(wide.value, max(wide.low, METRICS[name].lowest), min(wide.high, 1))
        return found


def _finite(values: np.ndarray) -> np.ndarray:
    return np.asarray(values[np.isfinite(values)])


def _spread(values: np.ndarray) -> float:
    """The standard deviation, also of numbers whose squares would overflow or vanish."""
    unit = np.abs(values).max() or 1
    return float((values / unit).std() * unit)

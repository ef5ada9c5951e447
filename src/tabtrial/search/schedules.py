"""Which study goes next, on how many rows, and for how long."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from tabtrial.ensembles import blend
from tabtrial.families.base import Family
from tabtrial.metrics import metrics_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.search.cache import TrialRecord
from tabtrial.search.plan import Plan
from tabtrial.search.pool import TrialPool
from tabtrial.search.studies import Study

BATCH = 4
# The most of the search's worker time that one trial may take. Variety pays on small tables, so starts get less.
START_SHARE, TUNED_SHARE = 0.15, 0.25
# Every family gets at least this share of the time that an equal split would give it.
EXPLORATION = 0.15
# The search has converged once the blend has not gained this much for so many trials and such a share of its time.
SMALLEST_GAIN, PATIENCE_TRIALS, PATIENCE_SHARE = 0.003, 40, 0.4


@dataclass
class Budget:
    """`reserve` gives the seconds needed after the search, from the model's prediction cost."""

    deadline: float = math.inf
    reserve: Callable[[float], float] = lambda _: 0.0
    # While this is true, tracking has fallen behind, and no new trial starts.
    is_backed_up: Callable[[], bool] = lambda: False


@dataclass
class Assignment:
    family: Family
    rows: int
    seconds_per_fold: float = math.inf


@dataclass
class FixedSchedule:
    """The same number of trials for every study, with no decision by the clock."""

    plan: Plan
    studies: dict[str, Study]
    budget: Budget
    pool: TrialPool
    n_workers: int

    def seconds_left(self) -> float:
        cost = sum(sorted(record.cost for record in self.pool.records.values())[-3:])
        return self.budget.deadline - self.budget.reserve(cost) - time.monotonic()

    def observe(self, record: TrialRecord) -> None:
        pass

    def restore(self, records: list[TrialRecord]) -> None:
        pass

    def next(self) -> Assignment | None:
        studies, most = self.studies, self.plan.options.trials or 0
        ready = [f for f in self.plan.families if studies[f.name].can_ask and studies[f.name].n_asked < most]
        family = min(ready, key=lambda family: studies[family.name].n_asked // BATCH, default=None)
        return Assignment(family, min(self.plan.shape.n_rows, family.most_rows)) if family else None


@dataclass
class TimedSchedule(FixedSchedule):
    """Starting points in turn; then time goes to each family in proportion to its weight in the blend."""

    spent: Counter[str] = field(default_factory=Counter)
    latest: dict[str, TrialRecord] = field(default_factory=dict)
    failures: Counter[str] = field(default_factory=Counter)
    weights: Counter[str] = field(default_factory=Counter)
    has_converged: bool = False

    def __post_init__(self) -> None:
        self._cost = self._blend_seconds = 0.0
        self._began = self._improved = self._next_look = time.monotonic()
        self._best_loss, self._trials_since = math.inf, 0
        self._worker_seconds = self.seconds_left() * self.n_workers
        self._turns = {family.name: [start.turn for start in self.plan.starts(family)] for family in self.plan.families}

    def seconds_left(self) -> float:
        ensemble_trials = sum(min(method.n_trials, 10) for method in self.plan.methods)
        reserve = self.budget.reserve(self._cost) + ensemble_trials * (0.03 + 1.5 * self._blend_seconds)
        return self.budget.deadline - reserve - time.monotonic()

    def observe(self, record: TrialRecord) -> None:
        self.spent[record.study] += record.seconds + 0.05  # type: ignore[assignment]
        self.failures[record.study] = self.failures[record.study] + 1 if record.state == "failed" else 0
        if record.state == "complete":
            self.latest[record.study] = record
        self._trials_since += not record.is_start
        if self.pool.records and time.monotonic() >= self._next_look:
            self._look_at_blend()

    def restore(self, records: list[TrialRecord]) -> None:
        for record in records:
            self.observe(record)
        self._trials_since, self.has_converged = 0, False

    def _look_at_blend(self) -> None:
        started, pool = time.monotonic(), self.pool.snapshot()
        mixture = blend.fit(blend.DEFAULT, pool)
        loss = Scorer(pool.outcomes, mixture.outputs(pool.outputs)).value(metrics_of(pool.outcomes.task)[0])
        self.weights = Counter()
        for member, weight in zip(mixture.members, mixture.weights, strict=True):
            self.weights[pool.families[member]] += weight
        self._cost, now = float(pool.costs[mixture.members].sum()), time.monotonic()
        if loss < self._best_loss * (1 - SMALLEST_GAIN):
            self._best_loss, self._improved, self._trials_since = loss, now, 0
        is_stale = now - self._improved > PATIENCE_SHARE * (now - self._began)
        self.has_converged = is_stale and self._trials_since >= PATIENCE_TRIALS
        self._blend_seconds = now - started
        self._next_look = now + max(0.4, 25 * self._blend_seconds)

    def next(self) -> Assignment | None:
        left, n_folds = self.seconds_left() * self.n_workers, len(self.pool.dataset.folds)
        families = [family for family in self.plan.families if self._is_worth_asking(family, left)]
        if not families or self.has_converged:
            return None
        family = min(families, key=self._priority)
        is_small = self.plan.shape.n_rows < 10_000
        share = START_SHARE if is_small and self._next_turn(family) < math.inf else TUNED_SHARE
        seconds = max(min(max(share, 0.6 / len(self.plan.families)) * self._worker_seconds, 0.7 * left), 0.0)
        return Assignment(family, self._rows(family, seconds), seconds / n_folds)

    def _next_turn(self, family: Family) -> float:
        turns, asked = self._turns[family.name], self.studies[family.name].n_asked
        return turns[asked] if asked < len(turns) else math.inf

    def _priority(self, family: Family) -> tuple[float, float]:
        share = EXPLORATION / len(self.plan.families) + (1 - EXPLORATION) * self.weights[family.name]
        latest = self.latest.get(family.name)
        in_flight = (latest.seconds if latest else self._worker_seconds) if self.studies[family.name].is_busy else 0
        turn = self._next_turn(family)
        # A family that only a subsample has tried, and that earns weight, gets the whole table before others start.
        if latest and latest.rows < min(self.plan.shape.n_rows, family.most_rows) and not in_flight:
            turn = min(turn, 5) if self.weights[family.name] > 0.3 else turn
        return turn, (self.spent[family.name] + in_flight) / share

    def _is_worth_asking(self, family: Family, left: float) -> bool:
        if self.failures[family.name] >= 3:
            return False
        if not (latest := self.latest.get(family.name)):
            return left > 0.03 * self._worker_seconds or not self.pool.records
        return left > latest.seconds * (0.7 if family.watches_clock else 1.3)

    def _rows(self, family: Family, seconds: float) -> int:
        """A subsample first, where a fit may be slow; then as many rows as its measured time allows."""
        most, latest = min(self.plan.shape.n_rows, family.most_rows), self.latest.get(family.name)
        if not latest:
            return most if most < 1.5 * family.first_rows else family.first_rows
        growth = seconds / max(latest.seconds, 1e-3)
        growth = max(1, 4 * growth) if family.watches_clock else min(growth**0.5, 8)
        return int(min(most, max(latest.rows * growth, family.first_rows)))

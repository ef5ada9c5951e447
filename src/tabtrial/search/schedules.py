"""Which study goes next, on how many rows, and for how long.

With a number of trials, `FixedSchedule` gives every family the same. Against the clock, which is the default,
`TimedSchedule` gives time to the families that earn it. Both read the time from the `Budget` alone.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from tabtrial.families.base import Family
from tabtrial.search.cache import TrialRecord
from tabtrial.search.plan import Plan
from tabtrial.search.pool import TrialPool
from tabtrial.search.studies import Study
from tabtrial.search.worth import Worth

# With a number of trials, a study is asked for so many before it is told any result, so that workers can share them.
BATCH = 4
# Without a blend to look at, the final model is taken to cost as much as so many of the slowest trials.
ASSUMED_MEMBERS = 3

# The most of the search's worker time that one trial may take. Variety pays on small tables, so starts get less.
START_SHARE = 0.15
TUNED_SHARE = 0.25
SMALL_TABLE_ROWS = 10_000
# With few families those shares would leave time unused, so one trial of each may take this much between them.
ONE_ROUND_SHARE = 0.6
# A fit that is cut much shorter is worse than none, so a very short search makes a few whole ones.
LEAST_TRIAL_SECONDS = 1.0
# No trial is given all that is left, since a fit overruns its allowance.
MOST_SHARE_OF_REST = 0.7

# A family with this weight in the blend gets so many tuned trials before any other gets more, however slow it is.
CARRYING_WEIGHT = 0.1
FIRST_TUNED_TRIALS = 3
# They come after every starting point.
FIRST_TUNING_TURN = 1000
# Charged to each trial for asking and recording, so that a very quick family cannot take endless turns.
OVERHEAD_SECONDS = 0.05
# A family that fails so often in a row will keep failing.
MOST_FAILURES_IN_A_ROW = 3
# A family's first trial is of unknown length, so it starts only while this share of the time is left.
LEAST_SHARE_FOR_FIRST_TRIAL = 0.03
# A later one needs this multiple of the last one's time. A family that watches the clock can cut its fit short.
TIME_NEEDED = 1.3
TIME_NEEDED_IF_WATCHING = 0.7

# A family with this weight in the blend from a subsample alone gets more rows by this turn.
PROMISING_WEIGHT = 0.3
PROMISING_TURN = 5
# A subsample is worth its extra trial only if the table is this many times larger.
LEAST_SUBSAMPLE_RATIO = 1.5
# A fit's time may grow with the square of its rows, and a measurement says little about a far larger fit.
MOST_ROW_GROWTH = 8
# A family that watches the clock ends in time anyway, so it may take this many times the rows that would fit.
ROW_BONUS_IF_WATCHING = 4
# Keeps a fit too quick to measure from dividing by zero.
SHORTEST_SECONDS = 1e-3

# Blending holds up the workers, so the pause between two looks is many times as long as one takes.
PAUSE_PER_BLEND = 25
SHORTEST_PAUSE_SECONDS = 0.4
# Time is kept for so many trials of each ensemble. One is a blend and its scoring, and then its recording.
MOST_RESERVED_TRIALS = 3
BLENDS_PER_ENSEMBLE_TRIAL = 1.5
RECORDING_SECONDS = 0.03


@dataclass(frozen=True)
class Budget:
    """The time that a search may take. The default has no limit."""

    # When the whole command must end, as a reading of `clock`.
    deadline: float = math.inf
    # The seconds needed after the search, given the model's nanoseconds to predict a row.
    reserve: Callable[[float], float] = lambda _: 0.0
    # While this is true, tracking has fallen behind, and no new trial starts.
    is_backed_up: Callable[[], bool] = lambda: False
    clock: Callable[[], float] = time.monotonic
    # How many searches share the workers and this time.
    n_searches: int = 1
    # If the winner is fitted again afterwards, how long that takes for each second that its trials took.
    refit_ratio: float = 0.0
    # Hears of each fit's seconds by the clock and by the processor.
    on_fit: Callable[[float, float], None] = lambda *_: None

    def seconds_left(self, cost: float) -> float:
        """How long the search may go on, if its model takes `cost` nanoseconds to predict a row."""
        return self.deadline - self.reserve(cost) - self.clock()


@dataclass(frozen=True)
class Assignment:
    """The next trial: its family, and the most rows and seconds that each of its folds may use."""

    family: Family
    rows: int
    seconds_per_fold: float = math.inf


class FixedSchedule:
    """The same number of trials for every study. The clock can end it, but decides nothing else."""

    def __init__(
        self, plan: Plan, studies: dict[str, Study], budget: Budget, pool: TrialPool, n_workers: float
    ) -> None:
        self.plan = plan
        self.studies = studies
        self.budget = budget
        self.pool = pool
        self.n_workers = n_workers

    def seconds_left(self) -> float:
        """The time until running trials must be stopped."""
        records = self.pool.records.values()
        cost = sum(sorted(record.cost for record in records)[-ASSUMED_MEMBERS:])
        fitting_seconds = sum(sorted(record.seconds for record in records)[-ASSUMED_MEMBERS:])
        return self._seconds_left_for(cost, fitting_seconds)

    def _seconds_left_for(self, cost: float, fitting_seconds: float) -> float:
        """The time left if the model predicts a row in `cost` nanoseconds, and its members took so long to fit."""
        return self.budget.seconds_left(cost) - self.budget.refit_ratio * fitting_seconds / self.n_workers

    def observe(self, record: TrialRecord) -> None:
        """Learn from a trial that has just ended."""

    def restore(self, records: list[TrialRecord]) -> None:
        """Learn from the trials of an earlier process."""

    def next(self) -> Assignment | None:
        """The trial to start now, or None if none should start before another has ended."""
        ready = [family for family in self.plan.families if self._has_trials_to_ask(family)]
        if not ready:
            return None
        family = min(ready, key=lambda family: self.studies[family.name].n_asked // BATCH)
        return Assignment(family, self._all_rows(family))

    def _has_trials_to_ask(self, family: Family) -> bool:
        study = self.studies[family.name]
        return study.can_ask and study.n_asked < (self.plan.options.trials or 0)

    def _all_rows(self, family: Family) -> int:
        return min(self.plan.shape.n_rows, family.most_rows)


class TimedSchedule(FixedSchedule):
    """Starting points in turn; then the next trial goes to the family that has added most to the blend per second."""

    def __init__(
        self, plan: Plan, studies: dict[str, Study], budget: Budget, pool: TrialPool, n_workers: float
    ) -> None:
        super().__init__(plan, studies, budget, pool, n_workers)
        # By family: its worker seconds, its last complete trial, and its failures in a row.
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._latest: dict[str, TrialRecord] = {}
        self._failures: Counter[str] = Counter()
        self._turns = {family.name: [start.turn for start in plan.starts(family)] for family in plan.families}

        self._next_look = budget.clock()
        self._blend_seconds = 0.0
        self._worth = Worth(pool, len(plan.families), self._next_look)
        self._worker_seconds = self.seconds_left() * n_workers

    def seconds_left(self) -> float:
        """The time until running trials must be stopped, so that the ensembles' studies fit in too."""
        n_trials = sum(min(method.n_trials, MOST_RESERVED_TRIALS) for method in self.plan.methods)
        # Of several searches, only one is recorded.
        seconds_each = RECORDING_SECONDS + self.budget.n_searches * BLENDS_PER_ENSEMBLE_TRIAL * self._blend_seconds
        return self._seconds_left_for(self._worth.cost, self._worth.members_seconds) - n_trials * seconds_each

    def observe(self, record: TrialRecord) -> None:
        """Charge a trial to its family, and now and then see what each family is worth."""
        self._spent[record.study] += record.seconds + OVERHEAD_SECONDS
        if record.state == "failed":
            self._failures[record.study] += 1
        else:
            self._failures[record.study] = 0
        if record.state == "complete":
            self._latest[record.study] = record
        self._worth.observe(record)
        if self.pool.records and self.budget.clock() >= self._next_look:
            self._look_at_blend()

    def restore(self, records: list[TrialRecord]) -> None:
        """Charge an earlier process's trials. Whoever resumes wants more, so convergence is judged afresh."""
        for record in records:
            self.observe(record)
        self._worth.start_afresh()

    def next(self) -> Assignment | None:
        """The trial to start now, or None if none would end in time or the search has converged."""
        # A trial that joins the blend must leave time for its own refit.
        left = self.seconds_left() * self.n_workers / (1 + self.budget.refit_ratio)
        families = [family for family in self.plan.families if self._is_worth_asking(family, left)]
        if not families or self._worth.has_converged:
            return None
        family = min(families, key=self._priority)
        seconds = self._allowance(family, left)
        return Assignment(family, self._rows(family, seconds), seconds / len(self.pool.dataset.folds))

    def _look_at_blend(self) -> None:
        started = self.budget.clock()
        self._worth.look(started)
        now = self.budget.clock()
        self._blend_seconds = now - started
        self._next_look = now + max(
            SHORTEST_PAUSE_SECONDS, PAUSE_PER_BLEND * self._blend_seconds * self.budget.n_searches
        )

    def _is_worth_asking(self, family: Family, left: float) -> bool:
        if self._failures[family.name] >= MOST_FAILURES_IN_A_ROW or self._worth.is_spent(family.name):
            return False
        latest = self._latest.get(family.name)
        if latest is None:
            # With no model at all, any chance of one is worth taking.
            return left > LEAST_SHARE_FOR_FIRST_TRIAL * self._worker_seconds or not self.pool.records
        if family.watches_clock:
            return left > TIME_NEEDED_IF_WATCHING * latest.seconds
        return left > TIME_NEEDED * latest.seconds

    def _priority(self, family: Family) -> tuple[float, float]:
        """Lowest first: starting points by their turn, then whichever family has had least of its due."""
        weight = self._worth.weights[family.name]
        in_flight = self._seconds_in_flight(family)
        turn = self._next_turn(family)
        latest = self._latest.get(family.name)
        is_subsampled = latest is not None and latest.rows < self._all_rows(family)
        if is_subsampled and not in_flight and weight > PROMISING_WEIGHT:
            turn = min(turn, PROMISING_TURN)
        if weight >= CARRYING_WEIGHT and self._worth.n_tuned[family.name] < FIRST_TUNED_TRIALS and not in_flight:
            turn = min(turn, FIRST_TUNING_TURN)
        return turn, (self._spent[family.name] + in_flight) / self._worth.due(family.name)

    def _seconds_in_flight(self, family: Family) -> float:
        """What its running trial is expected to take: as long as its last, or at worst the whole search."""
        if not self.studies[family.name].is_busy:
            return 0.0
        if latest := self._latest.get(family.name):
            return latest.seconds
        return self._worker_seconds

    def _next_turn(self, family: Family) -> float:
        """The turn of its next starting point, or infinity once only tuning is left."""
        waiting = self._turns[family.name][self.studies[family.name].n_asked :]
        return next(iter(waiting), math.inf)

    def _allowance(self, family: Family, left: float) -> float:
        """The worker seconds that its next trial may take."""
        share = TUNED_SHARE
        if self.plan.shape.n_rows < SMALL_TABLE_ROWS and self._next_turn(family) < math.inf:
            share = START_SHARE
        share = max(share, ONE_ROUND_SHARE / len(self.plan.families))
        seconds = min(max(share * self._worker_seconds, LEAST_TRIAL_SECONDS), MOST_SHARE_OF_REST * left)
        return max(seconds, 0.0)

    def _rows(self, family: Family, seconds: float) -> int:
        """A subsample first, where a fit may be slow; then as many rows as its measured time allows."""
        most = self._all_rows(family)
        latest = self._latest.get(family.name)
        if latest is None:
            if most < LEAST_SUBSAMPLE_RATIO * family.first_rows:
                return most
            return family.first_rows
        time_ratio = seconds / max(latest.seconds, SHORTEST_SECONDS)
        if family.watches_clock:
            growth = max(1, ROW_BONUS_IF_WATCHING * time_ratio)
        else:
            growth = min(time_ratio**0.5, MOST_ROW_GROWTH)
        return int(min(most, max(latest.rows * growth, family.first_rows)))

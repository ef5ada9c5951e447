"""One search: it alone asks and tells its studies. `driver` feeds its trials to the workers."""

import dataclasses
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np

from tabtrial.families.base import Params, Space
from tabtrial.search.cache import Cache, TrialEnd, TrialRecord
from tabtrial.search.dataset import Dataset
from tabtrial.search.executors import Executor
from tabtrial.search.fixed_trials import results_of
from tabtrial.search.plan import Plan
from tabtrial.search.pool import TrialPool
from tabtrial.search.schedules import BATCH, Budget, FixedSchedule, TimedSchedule
from tabtrial.search.studies import Study
from tabtrial.search.trials import RunningTrial, score_record
from tabtrial.search.worker import FoldJob

OUT_OF_TIME = "stopped at the time limit"
MOST_LISTED_FAILURES = 8


class Search:
    """The trials of one plan on one set of rows, carrying on from those that `cache` holds.

    Hand it to `driver.run_searches`, then to `selection.choose_winner`. `on_trial` hears of each trial once it is safe
    on disk.
    """

    def __init__(
        self,
        dataset: Dataset,
        plan: Plan,
        executor: Executor,
        cache: Cache,
        budget: Budget,
        on_trial: Callable[[TrialRecord], None] = lambda _: None,
    ) -> None:
        self.dataset = dataset
        self.plan = plan
        self.executor = executor
        self.cache = cache
        self.budget = budget
        self._on_trial = on_trial
        self.records = cache.records()
        self.pool = TrialPool(dataset, cache)
        self.pool.restore(self.records)
        # A resumed search counts on from where it stopped.
        self._began = budget.clock() - max((record.elapsed for record in self.records), default=0)
        self.running: list[RunningTrial] = []
        executor.share(dataset, cache.folder)

    def study(self, name: str, space: Space, starts: list[Params], batch: int | None) -> Study:
        """A study that knows the trials which this search has already made under its name."""
        study = Study(name, space, starts, self.dataset.seed, batch, self.records)
        study.replay()
        return study

    def open(self) -> None:
        """Open the families' studies, and start the schedule's clock."""
        if self.plan.options.trials is None:
            self._open_studies(TimedSchedule, batch=None)
        else:
            self._open_studies(FixedSchedule, batch=BATCH)

    def _open_studies(self, schedule: type[FixedSchedule], batch: int | None) -> None:
        self._studies: dict[str, Study] = {}
        for family in self.plan.families:
            starts = [start.params for start in self.plan.starts(family)]
            self._studies[family.name] = self.study(family.name, self.plan.space(family), starts, batch)
        n_workers = self.executor.n_workers / self.budget.n_searches
        self._schedule = schedule(self.plan, self._studies, self.budget, self.pool, n_workers)
        self._schedule.restore(self.records)

    @property
    def n_started(self) -> int:
        """How many trials have ended or are running."""
        return len(self.records) + len(self.running)

    def seconds_left(self) -> float:
        """The time until running trials must be stopped."""
        return self._schedule.seconds_left()

    def start_trial(self) -> bool:
        """Add the next trial to `running`. False if none should start now."""
        assignment = self._schedule.next()
        if assignment is None:
            return False
        study = self._studies[assignment.family.name]
        record = dataclasses.replace(study.ask(), rows=assignment.rows)
        seed = study.trial_seed(record.number)
        self.running.append(RunningTrial(self.dataset, assignment.family, record, seed, assignment.seconds_per_fold))
        return True

    def receive(self, trial: RunningTrial, job: FoldJob, future: Future[Any]) -> None:
        """Take a finished job, and end its trial if that is complete, has failed or should be pruned."""
        if trial not in self.running:
            return  # Another of its jobs has failed.
        results = results_of(future)
        if isinstance(results, str):
            self._end(trial, "failed", results)
            return
        for result in results:
            self.budget.on_fit(result.seconds, result.cpu_seconds)
        if trial.receive(job, results):
            if len(trial.results) == trial.n_folds:
                self._end(trial, "complete")
            elif self._studies[trial.record.study].should_prune(trial.record):
                self._end(trial, "pruned", f"worse than most after {len(trial.results)} of {trial.n_folds} folds")

    def stop(self) -> None:
        """End the trials that are still running."""
        for trial in list(self.running):
            self._end(trial, "pruned", OUT_OF_TIME)

    def _end(self, trial: RunningTrial, state: TrialEnd, cause: str = "") -> None:
        self.running.remove(trial)
        study = self._studies[trial.record.study]
        record = dataclasses.replace(trial.record, state=state, cause=cause)
        if state == "complete":
            attachments = self._score_and_offer(trial, record)
            self.finish(study, record, attachments)
            self.pool.evict(record)
        else:
            self.finish(study, record, {})
        study.replay()
        self._schedule.observe(record)

    def _score_and_offer(self, trial: RunningTrial, record: TrialRecord) -> dict[str, Any]:
        """Complete a trial's record and offer its model to the pool. Returns its attachments."""
        out_of_fold = trial.out_of_fold(trial.n_folds)
        curve = score_record(record, self.plan.scorer(out_of_fold.outcomes, out_of_fold.outputs), self.plan.metric)
        details = trial.details()
        for key, by_fold in details.items():
            if isinstance(by_fold[0], int | float):
                record.metrics[key] = float(np.mean(by_fold))
        member = trial.member(out_of_fold)
        record.cost = member.cost()
        self.pool.offer(record, member, out_of_fold.outputs)
        return curve | {"details": details}

    def finish(self, study: Study, record: TrialRecord, attachments: dict[str, Any]) -> None:
        """Make a trial durable, then known."""
        record.ended = time.time()
        record.elapsed = self.budget.clock() - self._began
        self.cache.add(record, attachments | {"space": study.space_as_json()})
        self.records.append(record)
        study.tell(record)
        self._on_trial(record)

    def failure_summary(self) -> str:
        """The commonest causes of failed trials, one a line, each with its count."""
        causes = Counter(f"{record.study}: {record.cause}" for record in self.records if record.state == "failed")
        return "\n".join(f"  {count} x {cause}" for cause, count in causes.most_common(MOST_LISTED_FAILURES))

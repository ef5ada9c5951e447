"""The loop that alone asks and tells the studies, and keeps the workers fed."""

import math
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import numpy as np

from tabtrial.families import logistic
from tabtrial.predictor.ensemble import Member
from tabtrial.predictor.errors import TabtrialError
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.dataset import Dataset
from tabtrial.search.executors import Executor, WorkerLostError
from tabtrial.search.plan import Plan
from tabtrial.search.pool import TrialPool
from tabtrial.search.schedules import BATCH, Budget, FixedSchedule, TimedSchedule
from tabtrial.search.studies import Study
from tabtrial.search.trials import RunningTrial, score_record
from tabtrial.search.worker import FoldJob, run_job

OUT_OF_TIME = "stopped at the time limit"
BASELINE_STUDY, BASELINE_CELLS = "baseline", 500_000


class Search:
    def __init__(
        self,
        dataset: Dataset,
        plan: Plan,
        executor: Executor,
        cache: Cache,
        budget: Budget,
        on_trial: Callable[[TrialRecord], None] = lambda _: None,
    ) -> None:
        self.dataset, self.plan, self.executor, self.cache, self.budget = dataset, plan, executor, cache, budget
        self._on_trial = on_trial
        self.records = cache.records()
        self.pool = TrialPool(dataset, cache)
        self.pool.restore(self.records)
        self._began = time.monotonic() - max((record.elapsed for record in self.records), default=0)
        self._running: list[RunningTrial] = []
        self._futures: dict[Future[Any], tuple[RunningTrial, FoldJob]] = {}
        executor.share(dataset, cache.folder)

    def study(self, name: str, space: Any, starts: list[dict[str, Any]], batch: int | None) -> Study:
        study = Study(name, space, starts, self.dataset.seed, batch, self.records)
        study.replay()
        return study

    def fit_baseline(self) -> tuple[Member, np.ndarray]:
        """A plain linear model and its out-of-fold outputs. It is also the model of last resort."""
        family = logistic.FAMILY
        rows = max(
            BASELINE_CELLS // min(self.dataset.x.shape[1], 500) // max(self.dataset.task.target.size // 3, 1), 2000
        )
        record = TrialRecord(BASELINE_STUDY, 0, family.starts(self.dataset.shape)[0].params, is_start=True, rows=rows)
        trial = RunningTrial(self.dataset, family, record, self.dataset.seed, math.inf)
        for job, future in [(job, self.executor.submit(run_job, job)) for job in iter(trial.next_job, None)]:
            if isinstance(results := future.result(), str):
                raise TabtrialError(f"Even a plain linear model cannot be fitted to this table: {results}")
            trial.receive(job, results)
        _, outputs, calibration = trial.out_of_fold(trial.n_folds)
        return trial.member(calibration), outputs

    def run(self) -> None:
        """Run the families' studies until the schedule ends."""
        plan, is_fixed = self.plan, self.plan.options.trials is not None
        self._studies = {
            family.name: self.study(
                family.name, plan.space(family), [s.params for s in plan.starts(family)], BATCH if is_fixed else None
            )
            for family in plan.families
        }
        schedule = FixedSchedule if is_fixed else TimedSchedule
        self._schedule = schedule(plan, self._studies, self.budget, self.pool, self.executor.n_workers)
        self._schedule.restore(self.records)
        while (left := self._schedule.seconds_left()) > 0:
            is_held = self._feed()
            if not self._futures and not is_held:
                break
            if not self._futures:
                time.sleep(0.01)
            for future in wait(self._futures, min(left, 0.05 if is_held else 1), FIRST_COMPLETED).done:
                self._receive(future)
        if self._futures:
            self.executor.abandon()
        for trial in list(self._running):
            self._end(trial, "pruned", OUT_OF_TIME)

    def _feed(self) -> bool:
        """Submit jobs until each worker has one and one more waits. Whether new trials were held back."""
        while len(self._futures) <= self.executor.n_workers:
            ready = next(((trial, job) for trial in self._running if (job := trial.next_job())), None)
            if ready:
                self._futures[self.executor.submit(run_job, ready[1])] = ready
                continue
            if self.budget.is_backed_up():
                return True
            if not (assignment := self._schedule.next()):
                break
            study = self._studies[assignment.family.name]
            record = study.ask()
            record.rows, seed = assignment.rows, study.trial_seed(record.number)
            self._running.append(
                RunningTrial(self.dataset, assignment.family, record, seed, assignment.seconds_per_fold)
            )
        return False

    def _receive(self, future: Future[Any]) -> None:
        trial, job = self._futures.pop(future)
        if trial not in self._running:
            return
        try:
            results = future.result()
        except WorkerLostError as error:
            results = str(error)
        if isinstance(results, str):
            self._end(trial, "failed", results)
        elif trial.receive(job, results):
            if len(trial.results) == trial.n_folds:
                self._end(trial, "complete")
            elif self._studies[trial.record.study].should_prune(trial.record):
                self._end(trial, "pruned", f"worse than most after {len(trial.results)} of {trial.n_folds} folds")

    def _end(self, trial: RunningTrial, state: Any, cause: str = "") -> None:
        self._running.remove(trial)
        record, study = trial.record, self._studies[trial.record.study]
        record.state, record.cause = state, cause
        attachments: dict[str, Any] = {}
        if state == "complete":
            outcomes, outputs, calibration = trial.out_of_fold(trial.n_folds)
            attachments = score_record(record, self.plan.scorer(outcomes, outputs), self.plan.metric)
            attachments["details"] = details = trial.details()
            record.metrics |= {
                key: float(np.mean(each)) for key, each in details.items() if isinstance(each[0], int | float)
            }
            member = trial.member(calibration)
            record.cost = member.cost()
            self.pool.offer(record, member, outputs)
        self.finish(study, record, attachments)
        if state == "complete":
            self.pool.evict(record)
        study.replay()
        self._schedule.observe(record)

    def finish(self, study: Study, record: TrialRecord, attachments: dict[str, Any]) -> None:
        """Make a trial durable, then known."""
        record.ended, record.elapsed = time.time(), time.monotonic() - self._began
        self.cache.add(record, attachments | {"space": study.space_as_json()})
        self.records.append(record)
        study.tell(record)
        self._on_trial(record)

    def failure_summary(self) -> str:
        causes = Counter(f"{record.study}: {record.cause}" for record in self.records if record.state == "failed")
        return "\n".join(f"  {count} x {cause}" for cause, count in causes.most_common(8))

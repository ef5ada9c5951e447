"""The loop that alone asks and tells the studies, and keeps the workers fed."""

import dataclasses
import math
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import numpy as np

from tabtrial.families import logistic
from tabtrial.families.base import Params, Space
from tabtrial.predictor.ensemble import Member
from tabtrial.predictor.errors import TabtrialError
from tabtrial.search.cache import Cache, TrialEnd, TrialRecord
from tabtrial.search.dataset import Dataset
from tabtrial.search.executors import Executor, WorkerLostError
from tabtrial.search.plan import Plan
from tabtrial.search.pool import TrialPool
from tabtrial.search.schedules import BATCH, Budget, FixedSchedule, TimedSchedule
from tabtrial.search.studies import Study
from tabtrial.search.trials import RunningTrial, score_record
from tabtrial.search.worker import FoldJob, run_job

OUT_OF_TIME = "stopped at the time limit"
BASELINE_STUDY = "baseline"
# The baseline is fitted before the clock is consulted, so it gets only the rows that make about so many cells.
BASELINE_CELLS = 500_000
FEWEST_BASELINE_ROWS = 2000
# Columns beyond so many cost it no rows, and every third class costs as much as the whole of a binary fit.
MOST_COUNTED_COLUMNS = 500
CLASSES_PER_FIT = 3
# How long the loop waits for a result before it looks at the clock again, and at a store that has fallen behind.
POLL_SECONDS = 1.0
HELD_POLL_SECONDS = 0.05
HELD_IDLE_SECONDS = 0.01
MOST_LISTED_FAILURES = 8


class Search:
    """The trials of one plan on one set of rows, carrying on from those that `cache` holds.

    Call `run`, then hand it to `selection.choose_winner`. `on_trial` hears of each trial once it is safe on disk.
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
        self._running: list[RunningTrial] = []
        self._futures: dict[Future[Any], tuple[RunningTrial, FoldJob]] = {}
        executor.share(dataset, cache.folder)

    def study(self, name: str, space: Space, starts: list[Params], batch: int | None) -> Study:
        """A study that knows the trials which this search has already made under its name."""
        study = Study(name, space, starts, self.dataset.seed, batch, self.records)
        study.replay()
        return study

    def fit_baseline(self) -> tuple[Member, np.ndarray]:
        """A plain linear model and its out-of-fold outputs. It is also the model of last resort."""
        family = logistic.FAMILY
        n_columns = min(self.dataset.x.shape[1], MOST_COUNTED_COLUMNS)
        n_fits = max(self.dataset.task.target.size // CLASSES_PER_FIT, 1)
        rows = max(BASELINE_CELLS // n_columns // n_fits, FEWEST_BASELINE_ROWS)
        record = TrialRecord(BASELINE_STUDY, 0, family.starts(self.dataset.shape)[0].params, is_start=True, rows=rows)
        trial = RunningTrial(self.dataset, family, record, self.dataset.seed, math.inf)
        submitted = [(job, self.executor.submit(run_job, job)) for job in iter(trial.next_job, None)]
        for job, future in submitted:
            results = future.result()
            if isinstance(results, str):
                raise TabtrialError(f"Even a plain linear model cannot be fitted to this table: {results}")
            trial.receive(job, results)
        out_of_fold = trial.out_of_fold(trial.n_folds)
        return trial.member(out_of_fold), out_of_fold.outputs

    def run(self) -> None:
        """Run the families' studies until the schedule ends. Trials that are still running then count as pruned."""
        if self.plan.options.trials is None:
            self._open_studies(TimedSchedule, batch=None)
        else:
            self._open_studies(FixedSchedule, batch=BATCH)
        while (left := self._schedule.seconds_left()) > 0:
            is_held = self._feed()
            if self._futures:
                poll_seconds = HELD_POLL_SECONDS if is_held else POLL_SECONDS
                done = wait(self._futures, min(left, poll_seconds), FIRST_COMPLETED).done
                # In the order of submission, since a set's order differs from run to run.
                for future in [each for each in self._futures if each in done]:
                    self._receive(future)
            elif is_held:
                time.sleep(HELD_IDLE_SECONDS)
            else:
                break
        if self._futures:
            self.executor.abandon()
        for trial in list(self._running):
            self._end(trial, "pruned", OUT_OF_TIME)

    def _open_studies(self, schedule: type[FixedSchedule], batch: int | None) -> None:
        self._studies: dict[str, Study] = {}
        for family in self.plan.families:
            starts = [start.params for start in self.plan.starts(family)]
            self._studies[family.name] = self.study(family.name, self.plan.space(family), starts, batch)
        self._schedule = schedule(self.plan, self._studies, self.budget, self.pool, self.executor.n_workers)
        self._schedule.restore(self.records)

    def _feed(self) -> bool:
        """Submit jobs until each worker has one and one more waits. Whether new trials were held back."""
        while len(self._futures) <= self.executor.n_workers:
            # Trials under way come first, so that few are left unfinished at the limit.
            if self._submit_next_job():
                continue
            if self.budget.is_backed_up():
                return True
            assignment = self._schedule.next()
            if assignment is None:
                break
            study = self._studies[assignment.family.name]
            record = dataclasses.replace(study.ask(), rows=assignment.rows)
            seed = study.trial_seed(record.number)
            trial = RunningTrial(self.dataset, assignment.family, record, seed, assignment.seconds_per_fold)
            self._running.append(trial)
        return False

    def _submit_next_job(self) -> bool:
        for trial in self._running:
            if job := trial.next_job():
                self._futures[self.executor.submit(run_job, job)] = (trial, job)
                return True
        return False

    def _receive(self, future: Future[Any]) -> None:
        trial, job = self._futures.pop(future)
        if trial not in self._running:
            return  # Another of its jobs has failed.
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

    def _end(self, trial: RunningTrial, state: TrialEnd, cause: str = "") -> None:
        self._running.remove(trial)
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

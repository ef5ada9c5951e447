"""The loop that keeps the workers fed, for one search or for several that share them."""

import functools
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabtrial.search.coordinator import Search
from tabtrial.search.dataset import Dataset
from tabtrial.search.executors import Executor, Function
from tabtrial.search.trials import RunningTrial
from tabtrial.search.worker import FoldJob, run_job

# How long the loop waits for a result before it looks at the clock again, and at a store that has fallen behind.
POLL_SECONDS = 1.0
HELD_POLL_SECONDS = 0.05
HELD_IDLE_SECONDS = 0.01
# Workers that have more to do are given so long to end their last jobs. New ones would take longer to start.
GRACE_SECONDS = 1.5


def _on_own_dataset(function: Function, index: int, datasets: list[Dataset], argument: Any) -> Any:
    return function(datasets[index], argument)


@dataclass
class Lane:
    """One search's use of workers that hold the rows of several. It is an `Executor`; `lanes` makes them."""

    executor: Executor
    index: int
    n_workers: int

    def share(self, data: Any, folder: Path) -> None:
        """The workers have this search's rows already."""

    def submit(self, function: Function, argument: Any) -> Future[Any]:
        """The future of `function(dataset, argument)`."""
        return self.executor.submit(functools.partial(_on_own_dataset, function, self.index), argument)

    def abandon(self) -> None:
        """Stop whatever is running, in every lane."""
        self.executor.abandon()

    def close(self) -> None:
        """The workers are not this lane's to close."""


def lanes(executor: Executor, datasets: list[Dataset], folder: Path) -> list[Lane]:
    """Give the workers all the datasets at once, and return an executor for each."""
    executor.share(datasets, folder)
    return [Lane(executor, index, executor.n_workers) for index in range(len(datasets))]


def run_searches(searches: list[Search]) -> None:
    """Run the families' studies until the schedules end. Trials that are still running then count as pruned.

    Several searches must be on lanes of one executor. They start their trials in turn, so each gets as far as the
    others, whatever slows the machine down meanwhile.
    """
    _Driver(searches).run()


class _Driver:
    def __init__(self, searches: list[Search]) -> None:
        self._searches = searches
        self._executor = searches[0].executor
        self._futures: dict[Future[Any], tuple[Search, RunningTrial, FoldJob]] = {}

    def run(self) -> None:
        for search in self._searches:
            search.open()
        while (left := min(search.seconds_left() for search in self._searches)) > 0:
            is_held = self._feed()
            if self._futures:
                poll_seconds = HELD_POLL_SECONDS if is_held else POLL_SECONDS
                self._receive_some(min(left, poll_seconds))
            elif is_held:
                time.sleep(HELD_IDLE_SECONDS)
            else:
                break
        self._free_the_workers()
        for search in self._searches:
            search.stop()

    def _feed(self) -> bool:
        """Submit jobs until each worker has one and one more waits. Whether new trials were held back."""
        while len(self._futures) <= self._executor.n_workers:
            # Trials under way come first, so that few are left unfinished at the limit.
            if self._submit_next_job():
                continue
            if any(search.budget.is_backed_up() for search in self._searches):
                return True
            in_turn = sorted(self._searches, key=lambda search: search.n_started)
            if not any(search.start_trial() for search in in_turn):
                break
        return False

    def _submit_next_job(self) -> bool:
        for search in self._searches:
            for trial in search.running:
                if job := trial.next_job():
                    self._futures[search.executor.submit(run_job, job)] = (search, trial, job)
                    return True
        return False

    def _receive_some(self, most_seconds: float) -> None:
        done = wait(self._futures, most_seconds, FIRST_COMPLETED).done
        # In the order of submission, since a set's order differs from run to run.
        for future in [each for each in self._futures if each in done]:
            search, trial, job = self._futures.pop(future)
            search.receive(trial, job, future)

    def _free_the_workers(self) -> None:
        busy = {future for future in self._futures if not future.cancel()}
        if self._searches[0].budget.refit_ratio:
            busy = wait(busy, GRACE_SECONDS).not_done
        if busy:
            self._executor.abandon()

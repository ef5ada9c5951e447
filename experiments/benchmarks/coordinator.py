"""How many workers does one coordinator keep busy? The search and its tracking are real, and the workers simulated.

A simulated worker waits as long as a fit would take, and then returns a real fit of that family, made beforehand.
"""

import argparse
import contextlib
import dataclasses
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scale import synthetic

from tabtrial.commands.run import run
from tabtrial.config import RunConfig
from tabtrial.data.table import load_table
from tabtrial.report.console import Console
from tabtrial.search.executors import Function
from tabtrial.search.worker import FoldJob

N_FOLDS = 5
MODELS = "logistic,lasso,decision_tree,lightgbm,xgboost,mlp,extra_trees,random_features"
# By the name of a family and a fold.
FITS: dict[tuple[str, int], Any] = {}


class SimulatedWorkers:
    """An executor whose every trial takes `seconds` of worker time."""

    def __init__(self, n_workers: int, seconds: float) -> None:
        self.n_workers = n_workers
        self.seconds_a_fold = seconds / N_FOLDS
        self.spans: list[tuple[float, float]] = []
        self._threads = ThreadPoolExecutor(n_workers)

    def share(self, data: Any, folder: Path) -> None:
        self._data = data

    def submit(self, function: Function, job: FoldJob) -> Future[Any]:
        for fold in job.folds:
            if (job.family.name, fold) not in FITS:
                (FITS[job.family.name, fold],) = function(self._data, dataclasses.replace(job, folds=(fold,)))
        return self._threads.submit(self._wait, job)

    def _wait(self, job: FoldJob) -> list[Any]:
        seconds = self.seconds_a_fold * len(job.folds)
        self.spans.append((time.monotonic(), time.monotonic() + seconds))
        time.sleep(seconds)
        times = {"seconds": self.seconds_a_fold, "cpu_seconds": self.seconds_a_fold}
        return [dataclasses.replace(FITS[job.family.name, fold], **times) for fold in job.folds]

    def abandon(self) -> None:
        """Waiting does no harm."""

    def busy_workers(self) -> float:
        """The mean number at work, from when the baseline's last fold ended until the last job began."""
        first = self.spans[N_FOLDS][0]
        last = max(start for start, _ in self.spans)
        return sum(max(min(end, last) - max(start, first), 0) for start, end in self.spans) / (last - first)


def search(n_workers: int, seconds: float, **options: Any) -> SimulatedWorkers:
    options |= {"target": "y", "models": MODELS, "folds": N_FOLDS, "test_size": 0.2, "ensembles": "none"}
    table, config = load_table(synthetic(5000, 10, 2, 0), RunConfig.parse(options))
    workers = SimulatedWorkers(n_workers, seconds)
    run(table, config, "table", workers, time.monotonic(), Console(quiet=True))
    return workers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[16, 64, 256])
    parser.add_argument("--seconds", type=float, nargs="+", default=[2, 10], help="a trial's worker time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        search(1, 0, trials=1)
        for seconds in arguments.seconds:
            for n_workers in arguments.workers:
                busy = search(n_workers, seconds, time_limit=12 + seconds).busy_workers()
                print(
                    f"trials of {seconds:g} s, {n_workers} workers: {busy:.0f} busy ({busy / n_workers:.0%})",
                    flush=True,
                )


if __name__ == "__main__":
    main()

"""Writes a search's trials to MLflow from a thread of its own, so that no trial waits for the store."""

import queue
import threading
import time
from collections.abc import Callable

from mlflow.entities import Run

from tabtrial.search.cache import TrialRecord
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.environment import is_disk_full
from tabtrial.tracking.store import KIND_TAG, PARENT_TAG, STORE_ERRORS, Store

SEARCH_TAG = "tabtrial.search"
STATUSES = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
MOST_WAITING, LONGEST_OUTAGE_SECONDS = 12, 600


class Recorder:
    """Adding a trial that the store already holds changes nothing, so a resumed search simply adds them all."""

    def __init__(
        self,
        store: Store,
        search: Run,
        describe: Callable[[TrialRecord], Entry],
        archive: Callable[[TrialRecord], None],
    ) -> None:
        self.store, self.search, self._describe, self._archive = store, search, describe, archive
        self.cpu_seconds = 0.0
        self._waiting: queue.Queue[TrialRecord | None] = queue.Queue()
        self._known: dict[str, Run] | None = None
        self._best: dict[str, TrialRecord] = {}
        self._error: Exception | None = None
        self._last_write = time.monotonic()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, record: TrialRecord) -> None:
        if self._error:
            raise self._error
        self._waiting.put(record)

    @property
    def n_waiting(self) -> int:
        return self._waiting.qsize()

    def is_backed_up(self) -> bool:
        """True if the store is slower than the trials. If it is away altogether, trials go on and wait on disk."""
        return self.n_waiting > MOST_WAITING and time.monotonic() - self._last_write < 2

    def close(self, status: str, timeout: float | None = None) -> None:
        """Write what is waiting, then give the studies their final state."""
        self._status = status
        self._waiting.put(None)
        self._thread.join(timeout)
        if self._error:
            raise self._error

    def _work(self) -> None:
        try:
            while record := self._waiting.get():
                self._patiently(lambda: self._write(record))
            self._patiently(self._end_studies)
        except Exception as error:
            self._error = error

    def _patiently(self, write: Callable[[], None]) -> None:
        started = time.monotonic()
        while True:
            try:
                write()
            except STORE_ERRORS as error:
                is_refusal = getattr(error, "error_code", "") in ("INVALID_PARAMETER_VALUE", "PERMISSION_DENIED")
                if is_refusal or is_disk_full(error) or time.monotonic() - started > LONGEST_OUTAGE_SECONDS:
                    raise
                self._known = None  # The write may have landed: look again before repeating it.
                time.sleep(1)
            else:
                self._last_write, self.cpu_seconds = time.monotonic(), time.thread_time()
                return

    def _runs(self) -> dict[str, Run]:
        if self._known is None:
            found = self.store.runs(
                self.search.info.experiment_id, f"tags.`{SEARCH_TAG}` = '{self.search.info.run_id}'"
            )
            self._known = {run.info.run_name: run for run in found}
        return self._known

    def _place(self, kind: str, parent: Run, record: TrialRecord) -> dict[str, str]:
        ids = {PARENT_TAG: parent.info.run_id, SEARCH_TAG: self.search.info.run_id}
        return ids | {KIND_TAG: kind, "tabtrial.study": record.study}

    def _write(self, record: TrialRecord) -> None:
        runs, status = self._runs(), STATUSES[record.state]
        if record.study not in runs:
            tags = self._place("study", self.search, record)
            runs[record.study] = self.store.start_run(
                self.search.info.experiment_id, record.study, tags, record.started
            )
        self._best[record.study] = min(record, self._best.get(record.study, record), key=lambda trial: trial.rank)
        self._archive(record)
        if not (run := runs.pop(record.name, None)):
            entry, study = self._describe(record), runs[record.study]
            entry.tags = self._place("trial", study, record) | {"tabtrial.state": record.state}
            entry.tags |= {"tabtrial.cause": record.cause} if record.cause else {}
            self.store.log_ended_run(study, record.name, entry, status, record.started, record.ended)
        elif run.info.status != status:
            self.store.log(run, self._describe(record), record.ended)
            self.store.end_run(run, status, record.ended)

    def _end_studies(self) -> None:
        for study, best in self._best.items():
            scores = {key: value for key, value in best.metrics.items() if key.startswith("cv_")}
            self.store.log(
                self._runs()[study], Entry(metrics=scores, tags={"tabtrial.best": best.name} if scores else {})
            )
            self.store.end_run(self._runs()[study], "FAILED" if best.state == "failed" else self._status)


def end_abandoned(store: Store, search_id: str) -> None:
    """Mark the runs that a killed process left open."""
    search = store.client.get_run(search_id)
    condition = f"tags.`{SEARCH_TAG}` = '{search_id}' and attributes.status = 'RUNNING'"
    for run in [*store.runs(search.info.experiment_id, condition), search]:
        if run.info.status == "RUNNING":
            store.end_run(run, "KILLED")

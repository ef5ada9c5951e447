"""Writes a search's trials to MLflow from a thread of its own, so that no trial waits for the store."""

import dataclasses
import queue
import threading
import time
from collections.abc import Callable, Sequence

from mlflow.entities import Run

from tabtrial.search.cache import TrialRecord
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.outages import retry_during_outage
from tabtrial.tracking.store import KIND_TAG, PARENT_TAG, VERSION_TAG, Store, is_active

SEARCH_TAG = "tabtrial.search"
STUDY_TAG = "tabtrial.study"
# Repeats the run's name, which a user may change.
TRIAL_TAG = "tabtrial.trial"
STATUSES = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
# More would take over half a second to write once the search has ended.
MOST_WAITING = 12
# A store that has taken no write for so long is away, and not merely slow.
SILENT_SECONDS = 2


@dataclasses.dataclass
class _Recorded:
    """What the store holds of a search, by name."""

    studies: dict[str, Run]
    trials: dict[str, Run]


class Recorder:
    """Adding a trial that the store already holds changes nothing, so a resumed search simply adds them all.

    `earlier` names the search runs that this one continues. Their trials stay where they are, and a trial whose run
    a user deleted stays deleted.
    """

    def __init__(
        self,
        store: Store,
        search: Run,
        describe: Callable[[TrialRecord], Entry],
        archive: Callable[[TrialRecord], None],
        earlier: Sequence[str] = (),
    ) -> None:
        self.store = store
        self.search = search
        self.cpu_seconds = 0.0
        self._describe = describe
        self._archive = archive
        self._earlier = earlier
        self._waiting: queue.Queue[TrialRecord | None] = queue.Queue()
        self._known: _Recorded | None = None
        self._best: dict[str, TrialRecord] = {}
        self._error: Exception | None = None
        self._status = "RUNNING"
        self._last_write = time.monotonic()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, record: TrialRecord) -> None:
        """Queue a finished trial. Raises the error that stopped an earlier write, if one did."""
        if self._error:
            raise self._error
        self._waiting.put(record)

    @property
    def n_waiting(self) -> int:
        """How many trials are not yet written."""
        return self._waiting.qsize()

    def is_backed_up(self) -> bool:
        """True if the store is slower than the trials. If it is away altogether, trials go on and wait on disk."""
        return self.n_waiting > MOST_WAITING and time.monotonic() - self._last_write < SILENT_SECONDS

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
                self._write_through_outages(lambda: self._write(record))
            self._write_through_outages(self._end_studies)
        except Exception as error:
            self._error = error

    def _write_through_outages(self, write: Callable[[], None]) -> None:
        retry_during_outage(write, self.store.uri, self._forget)
        self._last_write = time.monotonic()
        self.cpu_seconds = time.thread_time()

    def _forget(self) -> None:
        """A failed write may have landed: look again before repeating it."""
        self._known = None

    def _recorded(self) -> _Recorded:
        if self._known is None:
            known = _Recorded({}, {})
            for search_id in (*self._earlier, self.search.info.run_id):
                studies, trials = runs_below(self.store, self.search.info.experiment_id, search_id)
                if search_id == self.search.info.run_id:
                    known.studies = {_name(run, STUDY_TAG): run for run in studies if is_active(run)}
                # Of two runs for one trial, the whole one counts.
                for run in sorted(trials, key=lambda run: run.info.status == "RUNNING"):
                    known.trials.setdefault(_name(run, TRIAL_TAG), run)
            self._known = known
        return self._known

    def _start(self, kind: str, name: str, parent: Run, record: TrialRecord, tags: dict[str, str]) -> Run:
        place = {
            KIND_TAG: kind,
            PARENT_TAG: parent.info.run_id,
            SEARCH_TAG: self.search.info.run_id,
            STUDY_TAG: record.study,
        }
        return self.store.start_run(self.search.info.experiment_id, name, place | tags, record.started)

    def _start_trial(self, record: TrialRecord) -> Run:
        studies = self._recorded().studies
        if record.study not in studies:
            studies[record.study] = self._start("study", record.study, self.search, record, {})
        tags = {TRIAL_TAG: record.name, "tabtrial.state": record.state}
        if record.cause:
            tags["tabtrial.cause"] = record.cause
        return self._start("trial", record.name, studies[record.study], record, tags)

    def _write(self, record: TrialRecord) -> None:
        self._best[record.study] = min(record, self._best.get(record.study, record), key=lambda trial: trial.rank)
        self._archive(record)
        run = self._recorded().trials.pop(record.name, None) or self._start_trial(record)
        # The status comes last, so a run that has the right one is whole.
        status = STATUSES[record.state]
        if is_active(run) and run.info.status != status:
            self.store.log(run, self._describe(record), record.ended)
            self.store.end_run(run, status, record.ended)

    def _end_studies(self) -> None:
        for name, started in self._recorded().studies.items():
            # A user may have deleted it meanwhile.
            if name not in self._best or not (run := self.store.active_run(started.info.run_id)):
                continue
            best = self._best[name]
            if scores := {key: value for key, value in best.metrics.items() if key.startswith("cv_")}:
                self.store.log(run, Entry(metrics=scores, tags={"tabtrial.best": best.name}))
            self.store.end_run(run, "FAILED" if best.state == "failed" else self._status)
        # A request that a proxy sent twice leaves an empty twin of the run.
        for twin in _open_runs(self.store, self.search.info.experiment_id, self.search.info.run_id):
            self.store.discard_run(twin)


def _name(run: Run, tag: str) -> str:
    return str(run.data.tags.get(tag, run.info.run_name))


def runs_below(store: Store, experiment: str, search_id: str) -> tuple[list[Run], list[Run]]:
    """A search's studies and trials, deleted ones too. Each is found by either of two tags, in case one was deleted."""

    def tagged(tag: str, run_id: str) -> dict[str, Run]:
        found = store.runs(experiment, f"tags.`{tag}` = '{run_id}'", with_deleted=True)
        return {run.info.run_id: run for run in found}

    below = tagged(SEARCH_TAG, search_id)
    studies = tagged(PARENT_TAG, search_id)
    studies |= {run_id: run for run_id, run in below.items() if run.data.tags.get(KIND_TAG) == "study"}
    for study_id in studies:
        below |= tagged(PARENT_TAG, study_id)
    return list(studies.values()), [run for run_id, run in below.items() if run_id not in studies]


def _open_runs(store: Store, experiment: str, search_id: str) -> list[Run]:
    return list(store.runs(experiment, f"tags.`{SEARCH_TAG}` = '{search_id}' and attributes.status = 'RUNNING'"))


def end_abandoned(store: Store, experiment: str, search_id: str, keep_trials: bool = False) -> None:
    """Mark the runs that a killed process left open. `keep_trials` leaves its trials for a recorder to complete."""
    for run in _open_runs(store, experiment, search_id):
        if not (keep_trials and TRIAL_TAG in run.data.tags):
            store.end_run(run, "KILLED")
    search = store.active_run(search_id)
    if search and search.info.status == "RUNNING":
        store.end_run(search, "FINISHED" if VERSION_TAG in search.data.tags else "KILLED")

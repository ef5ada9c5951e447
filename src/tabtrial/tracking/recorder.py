"""Writes a search's trials to MLflow from a thread of its own, so that no trial waits for the store."""

import dataclasses
import queue
import threading
import time
from collections.abc import Callable, Sequence

from mlflow.entities import Run

from tabtrial.search.cache import TrialRecord
from tabtrial.tracking.entry import DESCRIPTION_TAG, Entry
from tabtrial.tracking.outages import retry_during_outage
from tabtrial.tracking.store import KIND_TAG, PARENT_TAG, VERSION_TAG, Store, is_active

SEARCH_TAG = "tabtrial.search"
STUDY_TAG = "tabtrial.study"
# Repeats the run's name, which a user may change.
TRIAL_TAG = "tabtrial.trial"
# MLflow has no status for a pruned trial, and shows a killed run as it does a crash.
STATUSES = {"complete": "FINISHED", "pruned": "FINISHED", "failed": "FAILED"}
# Starts the name of a study's best trial.
BEST_MARK = "★ "
# More would take over half a second to write once the search has ended.
MOST_WAITING = 12
# A store that has taken no write for so long is away, and not merely slow.
SILENT_SECONDS = 2


@dataclasses.dataclass
class _Recorded:
    """What the store holds of a search, by name."""

    studies: dict[str, Run]
    trials: dict[str, Run]


@dataclasses.dataclass(frozen=True)
class RecordedStudy:
    """A study at the end of a search. `is_finished` is False if the search stopped early."""

    run: Run
    records: Sequence[TrialRecord]
    best: TrialRecord
    # None if a user deleted it.
    best_run: Run | None
    is_finished: bool


class Recorder:
    """Adding a trial that the store already holds changes nothing, so a resumed search simply adds them all.

    `describe` gives a trial's entry, from the trial and all the ensembles' trials. `summarise` gives a study's.
    `earlier` names the search runs that this one continues. Their trials stay where they are, and a trial whose run
    a user deleted stays deleted.
    """

    def __init__(
        self,
        store: Store,
        search: Run,
        describe: Callable[[TrialRecord, Sequence[TrialRecord]], Entry],
        summarise: Callable[[RecordedStudy], Entry],
        archive: Callable[[TrialRecord], None],
        earlier: Sequence[str] = (),
    ) -> None:
        self.store = store
        self.search = search
        self.cpu_seconds = 0.0
        self._describe = describe
        self._summarise = summarise
        self._archive = archive
        self._earlier = earlier
        self._waiting: queue.Queue[TrialRecord | None] = queue.Queue()
        self._known: _Recorded | None = None
        self._by_study: dict[str, list[TrialRecord]] = {}
        self._ensembles: list[TrialRecord] = []
        self._n_released = 0
        self._error: Exception | None = None
        self._status = "RUNNING"
        self._last_write = time.monotonic()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, record: TrialRecord) -> None:
        """Queue a finished trial. Raises the error that stopped an earlier write, if one did."""
        if self._error:
            raise self._error
        self._by_study.setdefault(record.study, []).append(record)
        # An ensemble's entry lists the members that any of them uses, so it waits for the rest, which take moments.
        if record.pool:
            self._ensembles.append(record)
        else:
            self._waiting.put(record)

    def release_ensembles(self) -> None:
        """Queue the ensembles' trials, whose studies have ended."""
        for record in self._ensembles[self._n_released :]:
            self._waiting.put(record)
        self._n_released = len(self._ensembles)

    @property
    def records(self) -> list[TrialRecord]:
        """Every trial that was added."""
        return [record for records in self._by_study.values() for record in records]

    def trial_run(self, name: str) -> Run | None:
        """The run of the trial with this name, if it has one. Call it after `close`."""
        run = self._recorded().trials.get(name)
        return run if run and is_active(run) else None

    def study_run(self, name: str) -> Run | None:
        """The run of the study with this name, if this search has one. Call it after `close`."""
        return self._recorded().studies.get(name)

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
        self.release_ensembles()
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

    def _start_trial(self, record: TrialRecord, entry: Entry) -> Run:
        studies = self._recorded().studies
        if record.study not in studies:
            studies[record.study] = self._start("study", record.study, self.search, record, {})
        tags = {TRIAL_TAG: record.name, "tabtrial.state": record.state}
        if record.cause:
            tags["tabtrial.cause"] = record.cause
        if entry.description:
            tags[DESCRIPTION_TAG] = entry.description
        return self._start("trial", entry.name or record.name, studies[record.study], record, tags)

    def _write(self, record: TrialRecord) -> None:
        self._archive(record)
        trials = self._recorded().trials
        if record.name in trials and not _is_open(trials[record.name], record):
            return
        entry = self._describe(record, self._ensembles)
        if record.name not in trials:
            trials[record.name] = self._start_trial(record, entry)
        # The name and the description came with the run's start, where they cost no write of their own.
        self.store.log(trials[record.name], dataclasses.replace(entry, name="", description=""), record.ended)
        self.store.end_run(trials[record.name], STATUSES[record.state], record.ended)

    def _end_study(self, run: Run, records: list[TrialRecord]) -> None:
        best = min(records, key=lambda record: record.rank)
        study = RecordedStudy(run, records, best, self.trial_run(best.name), self._status == "FINISHED")
        # At the best trial's time, so that its scores are logged once however often the search is resumed.
        self.store.amend(run, self._summarise(study), best.ended)
        for record in records:
            self._mark(record, is_best=record is best and best.state == "complete")
        self.store.end_run(run, "FAILED" if best.state == "failed" else self._status)

    def _mark(self, record: TrialRecord, is_best: bool) -> None:
        """Put the mark on a trial's name, or take it off one that was the best before the search was resumed."""
        run = self.trial_run(record.name)
        marked = BEST_MARK + record.name
        before, after = (record.name, marked) if is_best else (marked, record.name)
        # A name that a user gave stays, as does a trial of an earlier search.
        if not run or run.info.run_name != before or run.data.tags.get(SEARCH_TAG) != self.search.info.run_id:
            return
        # It may have been deleted or renamed since it was written.
        if (run := self.store.active_run(run.info.run_id)) and run.info.run_name == before:
            self.store.client.update_run(run.info.run_id, name=after)

    def _end_studies(self) -> None:
        for name, started in self._recorded().studies.items():
            # A user may have deleted it meanwhile.
            if name in self._by_study and (run := self.store.active_run(started.info.run_id)):
                self._end_study(run, self._by_study[name])
        # A request that a proxy sent twice leaves an empty twin of the run.
        for twin in _open_runs(self.store, self.search.info.experiment_id, self.search.info.run_id):
            self.store.discard_run(twin)


def _is_open(run: Run, record: TrialRecord) -> bool:
    """Whether a trial's run still lacks something. The status comes last, so a run that has the right one is whole."""
    # Earlier releases ended a pruned trial as killed.
    is_whole = run.info.status == STATUSES[record.state] or (run.info.status, record.state) == ("KILLED", "pruned")
    return is_active(run) and not is_whole


def _name(run: Run, tag: str) -> str:
    """If the tag was deleted, the last word of the run's name, which follows any mark."""
    return str(run.data.tags.get(tag, run.info.run_name.rpartition(" ")[2]))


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

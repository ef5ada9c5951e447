"""What a search writes to MLflow and to the persisted studies."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from tabtrial.metrics.base import Metric
from tabtrial.records import search_page
from tabtrial.records.study_page import study_entry
from tabtrial.records.trial_page import trial_entry
from tabtrial.records.workspace import Workspace
from tabtrial.search.archive import Archive
from tabtrial.search.cache import Cache, DamagedSearchError, TrialRecord
from tabtrial.tracking.recorder import Recorder
from tabtrial.tracking.store import STORE_ERRORS, Run, Store
from tabtrial.training.setup import Setup

# How long a failing run waits for its last trials to be written.
SECONDS_TO_WRAP_UP = 10


def journal_of(store: Store, run: Run) -> Path:
    """The file that holds a search's Optuna studies, unless a database does."""
    return store.folder / "mlruns" / "optuna" / f"{run.info.run_id}.journal"


@contextlib.contextmanager
def recording(store: Store, run: Run, setup: Setup, workspace: Workspace) -> Iterator[Recorder]:
    """Records trials, starting with those that an earlier process finished. No run is left open, however it ends."""
    cache = workspace.cache()
    metric = setup.prepared.plan.metric
    proper_loss = setup.table.outcomes.task.metrics[0]
    with _closing(store, run, cache, metric):
        # Opened at once, because a wrong address or password must not be waited out as an outage.
        archive = Archive(f"{setup.name}/{run.info.run_id}", journal_of(store, run), metric, proper_loss)

        def persist(record: TrialRecord) -> None:
            archive.add(record, cache.attachments(record)["space"])

        describe = functools.partial(trial_entry, cache=cache, metric=metric, proper_loss=proper_loss)
        summarise = functools.partial(study_entry, cache=cache, metric=metric)
        recorder = Recorder(store, run, describe, summarise, persist, workspace.saved.earlier_runs)
        try:
            for record in cache.records():
                recorder.add(record)
            yield recorder
        except BaseException as error:
            # The error at hand is the one to report.
            with contextlib.suppress(Exception):
                recorder.close(_status_after(error), SECONDS_TO_WRAP_UP)
            raise


@contextlib.contextmanager
def _closing(store: Store, run: Run, cache: Cache, metric: Metric) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        with contextlib.suppress(OSError, DamagedSearchError, *STORE_ERRORS):
            store.end_run(run, _status_after(error))
            if ended := store.active_run(run.info.run_id):
                store.amend(ended, search_page.stopped(ended, error, cache.records(), metric))
        raise
    store.end_run(run)


def _status_after(error: BaseException) -> str:
    if isinstance(error, Exception):
        return "FAILED"
    return "KILLED"  # By Ctrl-C or a signal.

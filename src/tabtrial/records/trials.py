"""What a search writes to MLflow and to the persisted studies."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tabtrial.records.workspace import Workspace
from tabtrial.report import figures
from tabtrial.search.archive import Archive
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.recorder import Recorder
from tabtrial.tracking.store import STORE_ERRORS, Run, Store

# A weight's path is logged as a metric at about so many steps.
MOST_PATH_STEPS = 12
# How long a failing run waits for its last trials to be written.
SECONDS_TO_WRAP_UP = 10
# A trial's curve by its kind: how to draw it, and its title.
CURVES: dict[str, tuple[Callable[[Any, str], str], str]] = {
    "roc": (figures.roc, "out-of-fold ROC"),
    "residuals": (figures.residuals, "out-of-fold residuals"),
}


def trial_entry(record: TrialRecord, cache: Cache) -> Entry:
    """What a trial's run holds: its params, metrics, curve and weights."""
    attached = cache.attachments(record)
    details = attached.get("details", {})
    paths = details.pop("weights_path", {})
    files: dict[str, object] = {}
    for kind in CURVES.keys() & attached.keys():
        draw, title = CURVES[kind]
        files[f"{kind}.json"] = attached[kind]
        files[f"{kind}.svg"] = draw(attached[kind], f"{record.name}: {title}")
    if record.weights:
        files["weights.json"] = record.weights
        files["weights.svg"] = figures.bars(record.weights, record.name, "Weight")
    if paths:
        files["weights_path.json"] = paths
        files["weights_path.svg"] = figures.weights_path(paths)
    if details:
        files["details.json"] = details
    metrics = record.metrics | {"fit_seconds": record.seconds}
    if record.state == "pruned" and record.rung_losses:
        metrics["loss_when_pruned"] = record.rung_losses[-1]
    params = dict(record.params)
    # An ensemble's trial has no family, and no rows of its own.
    if record.rows:
        params |= {"family": record.study, "training_rows": record.rows}
    series = {f"weight_path.{name}": _thinned(path) for name, path in paths.items()}
    return Entry(params, metrics, series, files=files)


def _thinned(path: list[float]) -> dict[int, float]:
    steps = {*range(0, len(path), len(path) // MOST_PATH_STEPS + 1), len(path) - 1}
    return {step: path[step] for step in steps}


def journal_of(store: Store, run: Run) -> Path:
    """The file that holds a search's Optuna studies, unless a database does."""
    return store.folder / "mlruns" / "optuna" / f"{run.info.run_id}.journal"


@contextlib.contextmanager
def recording(store: Store, run: Run, name: str, workspace: Workspace) -> Iterator[Recorder]:
    """Records trials, starting with those that an earlier process finished. No run is left open, however it ends."""
    cache = workspace.cache()
    with _closing(store, run):
        # Opened at once, because a wrong address or password must not be waited out as an outage.
        archive = Archive(f"{name}/{run.info.run_id}", journal_of(store, run))

        def persist(record: TrialRecord) -> None:
            archive.add(record, cache.attachments(record)["space"])

        recorder = Recorder(
            store, run, functools.partial(trial_entry, cache=cache), persist, workspace.saved.earlier_runs
        )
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
def _closing(store: Store, run: Run) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        with contextlib.suppress(OSError, *STORE_ERRORS):
            store.end_run(run, _status_after(error))
        raise
    store.end_run(run)


def _status_after(error: BaseException) -> str:
    if isinstance(error, Exception):
        return "FAILED"
    return "KILLED"  # By Ctrl-C or a signal.

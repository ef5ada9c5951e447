"""What a search writes to MLflow and to the persisted studies."""

import contextlib
import functools
from collections.abc import Iterator

from tabtrial.report import figures
from tabtrial.search.archive import Archive
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.recorder import Recorder
from tabtrial.tracking.store import STORE_ERRORS, Run, Store

MOST_PATH_STEPS, SECONDS_TO_WRAP_UP = 12, 10


def trial_entry(record: TrialRecord, cache: Cache) -> Entry:
    attached, series = cache.attachments(record), {}
    files: dict[str, object] = {}
    if "roc" in attached:
        files |= {
            "roc.json": attached["roc"],
            "roc.svg": figures.roc(attached["roc"], f"{record.name}: out-of-fold ROC"),
        }
    if "residuals" in attached:
        drawn = figures.residuals(attached["residuals"], f"{record.name}: out-of-fold residuals")
        files |= {"residuals.json": attached["residuals"], "residuals.svg": drawn}
    if record.weights:
        files |= {"weights.json": record.weights, "weights.svg": figures.bars(record.weights, record.name, "Weight")}
    details = attached.get("details", {})
    if paths := details.pop("weights_path", None):
        files |= {"weights_path.json": paths, "weights_path.svg": figures.weights_path(paths)}
        for name, path in paths.items():
            steps = {*range(0, len(path), len(path) // MOST_PATH_STEPS + 1), len(path) - 1}
            series[f"weight_path.{name}"] = {step: path[step] for step in steps}
    if details:
        files["details.json"] = details
    metrics = record.metrics | {"fit_seconds": record.seconds}
    if record.state == "pruned" and record.rung_losses:
        metrics["loss_when_pruned"] = record.rung_losses[-1]
    params = record.params | ({"family": record.study, "training_rows": record.rows} if record.rows else {})
    return Entry(params, metrics, series, files=files)


@contextlib.contextmanager
def recording(store: Store, run: Run, name: str, cache: Cache, earlier_runs: list[str]) -> Iterator[Recorder]:
    """Records trials, starting with those that an earlier process finished. No run is left open, however it ends."""
    with _closing(store, run):
        # Opened at once, because a wrong address or password must not be waited out as an outage.
        journal = store.folder / "mlruns" / "optuna" / f"{run.info.run_id}.journal"
        archive = Archive(f"{name}/{run.info.run_id}", journal)

        def persist(record: TrialRecord) -> None:
            archive.add(record, cache.attachments(record)["space"])

        recorder = Recorder(store, run, functools.partial(trial_entry, cache=cache), persist, earlier_runs)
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
    return "FAILED" if isinstance(error, Exception) else "KILLED"

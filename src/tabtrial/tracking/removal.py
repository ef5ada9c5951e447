"""Deleting runs so that their space is free. MLflow's own deletion only hides them."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import uuid
from collections.abc import Iterator

from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from tabtrial.predictor.errors import TabtrialError
from tabtrial.tracking.environment import TRACKING_VARIABLE, database_of
from tabtrial.tracking.sqlite import BUSY_SECONDS
from tabtrial.tracking.store import Store, is_active, local_path

# So many ids fit on a command line of any system.
RUNS_PER_COMMAND = 900


def every_version(store: Store) -> Iterator[ModelVersion]:
    """The versions of all names that this user can see."""
    token = None
    while True:
        page = store.client.search_model_versions(page_token=token)
        yield from page
        if not (token := page.token):
            return


def bytes_of(store: Store, run: Run, path: str | None = None) -> int:
    """The size of a run's artifacts."""
    if folder := local_path(run.info.artifact_uri):
        return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    items = store.client.list_artifacts(run.info.run_id, path)
    return sum(bytes_of(store, run, item.path) if item.is_dir else item.file_size or 0 for item in items)


def delete(store: Store, run: Run) -> None:
    """Delete a run and its files. The run comes first, so that a user without that right loses nothing."""
    if is_active(run):
        store.client.delete_run(run.info.run_id)
    folder = local_path(run.info.artifact_uri)
    if folder is None:
        get_artifact_repository(run.info.artifact_uri, tracking_uri=store.uri).delete_artifacts()
    elif folder.exists():
        shutil.rmtree(folder)
        with contextlib.suppress(OSError):  # The run's own folder, if nothing else is in it.
            folder.parent.rmdir()


def purge(store: Store, run_ids: list[str], model_ids: list[str]) -> None:
    """Remove the rows of deleted runs, and of their deleted logged models, from a SQLite store. Shrinks its file."""
    # A run has at most one model, so the models run out first.
    for start in range(0, len(run_ids), RUNS_PER_COMMAND):
        share = slice(start, start + RUNS_PER_COMMAND)
        _collect(store, run_ids[share], model_ids[share])
    connection = sqlite3.connect(str(database_of(store.uri)), timeout=BUSY_SECONDS)
    # If the store is busy, the file keeps its size and later runs fill its free pages.
    with contextlib.closing(connection), contextlib.suppress(sqlite3.OperationalError):
        connection.execute("VACUUM")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _collect(store: Store, run_ids: list[str], model_ids: list[str]) -> None:
    # Unless it is given some, `mlflow gc` also purges every deleted experiment and logged model, which their owners
    # may want to restore. So it is given an empty one of each.
    experiment = store.client.create_experiment(f"tabtrial-prune-{uuid.uuid4().hex}")
    model = store.client.create_logged_model(experiment).model_id
    store.client.delete_logged_model(model)
    store.client.delete_experiment(experiment)
    models = ",".join([model, *model_ids])
    chosen = ["--run-ids", ",".join(run_ids), "--experiment-ids", experiment, "--logged-model-ids", models]
    command = [sys.executable, "-P", "-m", "mlflow", "gc", "--backend-store-uri", store.uri, *chosen]
    environment = os.environ | {TRACKING_VARIABLE: store.uri}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise TabtrialError(f"The files were deleted, but `mlflow gc` could not remove the runs' rows: {cause}")

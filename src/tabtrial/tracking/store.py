"""The tracking store: experiments, runs and their artifacts."""

import contextlib
import dataclasses
import functools
import getpass
import json
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import mlflow
import requests
import sqlalchemy
from mlflow.entities import Run, RunInfo, RunTag
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from tabtrial.predictor.errors import InputError, unknown
from tabtrial.tracking import sqlite
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.environment import SQLITE, local_database, project_folder, tracking_uri
from tabtrial.tracking.whole_runs import WholeRuns

KIND_TAG, TARGET_TAG, PARENT_TAG = "tabtrial.kind", "tabtrial.target", "mlflow.parentRunId"
STORE_ERRORS = (MlflowException, sqlite3.Error, sqlalchemy.exc.SQLAlchemyError, requests.RequestException)


def user_name() -> str:
    with contextlib.suppress(OSError, KeyError):
        return getpass.getuser()
    return "unknown"


class Store:
    def __init__(self, create: bool = False) -> None:
        self.uri, self.folder, database = tracking_uri(), project_folder(), local_database()
        if database and not create and not database.exists():
            raise InputError(
                f"There is no MLflow store at {database}. Work in the folder where `tabtrial run` ran, or set "
                "MLFLOW_TRACKING_URI."
            )
        if database:
            sqlite.prepare(database)
        elif self.uri.startswith("http"):
            # MLflow itself would retry for minutes, which suits a search under way but not a mistyped address.
            with contextlib.suppress(requests.exceptions.SSLError):
                requests.get(f"{self.uri.rstrip('/')}/health", timeout=20)
        self.client = mlflow.MlflowClient(self.uri, self.uri)
        self._user = user_name()

    def experiment(self, name: str, target: str) -> str:
        """The id of the experiment, which is created if need be and belongs to one target."""
        if self.client.get_experiment_by_name(name) is None:
            location = None if self.uri.startswith("http") else sqlite.artifact_location(self.folder, name)
            tags = {TARGET_TAG: target, "mlflow.experimentKind": "custom_model_development"}
            with contextlib.suppress(MlflowException):  # Another process may have just made it.
                self.client.create_experiment(name, location, tags)
        if (found := self.client.get_experiment_by_name(name)) is None:
            return str(self.client.create_experiment(name))
        if found.lifecycle_stage != "active":
            raise InputError(f"The experiment {name!r} was deleted. Restore it in MLflow, or choose another --name.")
        if TARGET_TAG not in found.tags:
            self.client.set_experiment_tag(found.experiment_id, TARGET_TAG, target)
        elif found.tags[TARGET_TAG] != target:
            raise InputError(
                f"The name {name!r} is in use for the target {found.tags[TARGET_TAG]!r}. Choose another with --name."
            )
        return str(found.experiment_id)

    def start_run(self, experiment: str, name: str, tags: Mapping[str, Any], started: float | None = None) -> Run:
        texts = {key: str(value)[:5000] for key, value in tags.items()} | {"mlflow.user": self._user}
        return self.client.create_run(experiment, _milliseconds(started), texts, name)

    def log(self, run: Run, entry: Entry, moment: float | None = None) -> None:
        """Safe to repeat with the same `moment`."""
        if any(batch := entry.batch(_milliseconds(moment))):
            self.client.log_batch(run.info.run_id, *batch, synchronous=True)
        if entry.files:
            with tempfile.TemporaryDirectory() as scratch:
                entry.write_files(Path(scratch))
                self.upload(run, Path(scratch))

    def log_ended_run(self, parent: Run, name: str, entry: Entry, status: str, started: float, ended: float) -> None:
        """A run that is already over, in the experiment of `parent`."""
        beside, experiment = (
            parent.info.artifact_uri.removesuffix(f"/{parent.info.run_id}/artifacts"),
            parent.info.experiment_id,
        )
        if not self._whole_runs or not (folder := local_path(beside)):
            run = self.start_run(experiment, name, entry.tags, started)
            self.log(run, dataclasses.replace(entry, tags={}), ended)
            self.end_run(run, status, ended)
            return
        # The files go first, under an id that repeats, so that a kill leaves neither half a run nor stray files.
        run_id = uuid.uuid5(uuid.UUID(parent.info.run_id), name).hex
        entry.write_files(folder / run_id / "artifacts")
        times, artifacts = (_milliseconds(started), _milliseconds(ended)), f"{beside}/{run_id}/artifacts"
        info = RunInfo(run_id, experiment, self._user, status, *times, "active", artifacts, name)
        metrics, params, tags = entry.batch(info.end_time)
        self._whole_runs.insert(info, metrics, params, [*tags, RunTag("mlflow.user", self._user)])

    @functools.cached_property
    def _whole_runs(self) -> WholeRuns | None:
        return WholeRuns(self.uri) if self.uri.startswith(SQLITE) else None

    def upload(self, run: Run, folder: Path, path: str | None = None) -> None:
        get_artifact_repository(run.info.artifact_uri, tracking_uri=self.uri).log_artifacts(str(folder), path)

    def end_run(self, run: Run, status: str = "FINISHED", ended: float | None = None) -> None:
        self.client.set_terminated(run.info.run_id, status, _milliseconds(ended))

    def runs(self, experiment: str, condition: str) -> Iterator[Run]:
        """Newest first."""
        token = None
        while True:
            page = self.client.search_runs([experiment], condition, max_results=500, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def latest_search(self, name: str) -> Run:
        if (experiment := self.client.get_experiment_by_name(name)) is None:
            raise unknown(
                "name", name, [item.name for item in self.client.search_experiments() if TARGET_TAG in item.tags]
            )
        condition = f"tags.`{KIND_TAG}` = 'search' and attributes.status = 'FINISHED'"
        if (run := next(self.runs(experiment.experiment_id, condition), None)) is None:
            raise InputError(f"No search of {name!r} has finished. Continue it with `tabtrial run ... --resume`.")
        return run

    @contextlib.contextmanager
    def fetched(self, uri: str) -> Iterator[Path]:
        """An artifact or a model as a local path."""
        if path := local_path(uri):
            yield path
            return
        with tempfile.TemporaryDirectory() as scratch:
            found = mlflow.artifacts.download_artifacts(
                uri, dst_path=scratch, tracking_uri=self.uri, registry_uri=self.uri
            )
            yield Path(found)

    def read_json(self, uri: str) -> Any:
        with self.fetched(uri) as path:
            return json.loads(path.read_bytes())


def _milliseconds(moment: float | None) -> int:
    return int((moment or time.time()) * 1000)


def local_path(uri: str) -> Path | None:
    return Path(local_file_uri_to_path(uri)) if is_local_uri(uri, is_tracking_or_registry_uri=False) else None

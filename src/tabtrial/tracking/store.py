"""The tracking store: experiments, runs and their artifacts."""

import contextlib
import dataclasses
import getpass
import json
import posixpath
import shutil
import sqlite3
import tempfile
import urllib.parse
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import mlflow
import requests
import sqlalchemy
from mlflow.entities import Experiment, Run, ViewType
from mlflow.exceptions import MlflowException

from tabtrial.predictor.errors import InputError, redacted, unknown
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.tracking import sqlite
from tabtrial.tracking.addresses import searches_page
from tabtrial.tracking.entry import DESCRIPTION_TAG, Entry, milliseconds, tag_text
from tabtrial.tracking.environment import database_of, project_folder, registry_uri, tracking_uri
from tabtrial.tracking.failures import is_forbidden, is_missing
from tabtrial.tracking.markdown import escaped, link, rewritten
from tabtrial.tracking.outages import health_status

KIND_TAG = "tabtrial.kind"
TARGET_TAG = "tabtrial.target"
VERSION_TAG = "tabtrial.version"
BEST_TAG = "tabtrial.best"
PARENT_TAG = "mlflow.parentRunId"
STORE_ERRORS = (MlflowException, sqlite3.Error, sqlalchemy.exc.SQLAlchemyError, requests.RequestException)
# Only a search has both of these parameters, and unlike a tag, a parameter cannot be deleted.
IS_SEARCH = "params.data_fingerprint != '' and params.training_rows != ''"
GONE = "the files are gone, as they are after `mlflow gc` of a deleted run"
# Each run comes with all its metrics and params, so larger pages make slow requests.
RUNS_PER_PAGE = 500


def user_name() -> str:
    """Who is recorded as having made a run or moved an alias. A container may have no name for its user."""
    with contextlib.suppress(OSError, KeyError):
        return getpass.getuser()
    return "unknown"


def is_active(run: Run) -> bool:
    """False for a run that was deleted, which MLflow keeps read-only until `mlflow gc`."""
    return bool(run.info.lifecycle_stage == "active")


class Store:
    """The runs at MLFLOW_TRACKING_URI and the registry at MLFLOW_REGISTRY_URI. `create` allows a new local store."""

    def __init__(self, create: bool = False) -> None:
        self.uri = tracking_uri()
        self.registry_uri = registry_uri()
        self.folder = project_folder()
        database = database_of(self.uri)
        if database and not create and not database.exists() and self.registry_uri == self.uri:
            raise InputError(
                f"There is no MLflow store at {database}. Work in the folder where `tabtrial run` ran, or set "
                "MLFLOW_TRACKING_URI."
            )
        for uri in {self.uri, self.registry_uri}:
            self._prepare(uri)
        self.client = mlflow.MlflowClient(self.uri, self.registry_uri)
        self._user = user_name()

    def _prepare(self, uri: str) -> None:
        if database := database_of(uri):
            sqlite.create(database)
            # A registry that is kept elsewhere does not move with the artifacts.
            if database.parent == self.folder:
                sqlite.follow_move(database)
        elif uri.startswith("http"):
            # MLflow itself would retry for minutes, which suits a search under way but not a mistyped address.
            with contextlib.suppress(requests.exceptions.SSLError):
                health_status(uri)

    @property
    def has_one_ui(self) -> bool:
        """Whether one UI shows both the runs and the registry, so that links between them lead somewhere."""
        return self.uri == self.registry_uri or (
            self.uri.startswith("sqlite") and not self.registry_uri.startswith("http")
        )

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
        if DESCRIPTION_TAG not in found.tags:
            about = _about_experiment(found.experiment_id, target)
            self.client.set_experiment_tag(found.experiment_id, DESCRIPTION_TAG, about)
        return str(found.experiment_id)

    def own_experiments(self) -> list[Experiment]:
        """Those that tabtrial has written to, newest first."""
        return [experiment for experiment in self.client.search_experiments() if TARGET_TAG in experiment.tags]

    def start_run(self, experiment: str, name: str, tags: Mapping[str, Any], started: float | None = None) -> Run:
        """Open a run in the experiment with this id. `started` is a Unix time, by default now."""
        texts = {key: tag_text(value) for key, value in tags.items()} | {"mlflow.user": self._user}
        return self.client.create_run(experiment, milliseconds(started), texts, name)

    def log(self, run: Run, entry: Entry, moment: float | None = None) -> None:
        """Add an entry to a run. It is safe to repeat with the same `moment`, a Unix time."""
        if any(batch := entry.batch(milliseconds(moment))):
            self.client.log_batch(run.info.run_id, *batch, synchronous=True)
        if entry.files:
            with tempfile.TemporaryDirectory() as scratch:
                entry.write_files(Path(scratch))
                self.upload(run, Path(scratch))

    def amend(self, run: Run, entry: Entry, moment: float | None = None) -> None:
        """As `log`, for a run that is written to more than once. `run` must have just been read.

        Steps that its series have already are not added again, and people's notes in its description are kept.
        """
        series = {}
        for key, values in entry.series.items():
            logged = self.client.get_metric_history(run.info.run_id, key) if key in run.data.metrics else []
            steps = {point.step for point in logged}
            series[key] = {step: value for step, value in values.items() if step not in steps}
        description = entry.description and rewritten(run.data.tags.get(DESCRIPTION_TAG), entry.description)
        if description == run.data.tags.get(DESCRIPTION_TAG):
            description = ""
        self.log(run, dataclasses.replace(entry, series=series, description=description), moment)

    def upload(self, run: Run, folder: Path, path: str | None = None) -> None:
        """Add the files in `folder` to a run's artifacts, below `path` if one is given."""
        artifacts = local_path(run.info.artifact_uri)
        if artifacts is None:
            self.client.log_artifacts(run.info.run_id, str(folder), path)
            return
        # MLflow remembers a run's folder for the life of the process, so a copied project would write to its original.
        for file in filter(Path.is_file, folder.rglob("*")):
            copy = artifacts / (path or "") / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)

    def end_run(self, run: Run, status: str = "FINISHED", ended: float | None = None) -> None:
        """Close a run as FINISHED, FAILED or KILLED. `ended` is a Unix time, by default now."""
        self.client.set_terminated(run.info.run_id, status, milliseconds(ended))

    def active_run(self, run_id: str) -> Run | None:
        """The run, or None if it was deleted."""
        try:
            run = self.client.get_run(run_id)
        except MlflowException as error:
            # A server with accounts does not tell a run that is gone from one that is someone else's.
            if is_missing(error) or is_forbidden(error):
                return None
            raise
        if not is_active(run):
            return None
        return run

    def discard_run(self, run: Run) -> None:
        """Close a run that was made in error, and delete it if this user may."""
        self.end_run(run, "KILLED")
        with if_permitted():
            self.client.delete_run(run.info.run_id)

    def runs(self, experiment: str, condition: str, with_deleted: bool = False) -> Iterator[Run]:
        """The runs that meet a condition in MLflow's search syntax, newest first."""
        view = ViewType.ALL if with_deleted else ViewType.ACTIVE_ONLY
        token = None
        while True:
            page = self.client.search_runs([experiment], condition, view, max_results=RUNS_PER_PAGE, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def searches(self, name: str, with_deleted: bool = False) -> list[Run]:
        """The searches of this name, newest first. Raises InputError if there is no such name."""
        if (experiment := self.client.get_experiment_by_name(name)) is None:
            raise unknown("name", name, [item.name for item in self.own_experiments()])
        if experiment.lifecycle_stage != "active":
            raise InputError(f"The experiment {name!r} was deleted. Restore it in MLflow to see its searches.")
        return list(self.runs(experiment.experiment_id, IS_SEARCH, with_deleted))

    def latest_search(self, name: str) -> Run:
        """The newest search of this name that has finished and was not deleted."""
        finished = (run for run in self.searches(name) if run.info.status == "FINISHED")
        if (run := next(finished, None)) is None:
            raise InputError(
                f"No search of {name!r} has finished, or its run was deleted. "
                "Continue it with `tabtrial run ... --resume`, or restore the run in MLflow."
            )
        return run

    def exists(self, uri: str) -> bool:
        """Whether there is an artifact, or a folder of them, at this address."""
        if path := local_path(uri):
            return path.exists()
        folder, name = posixpath.split(uri.rstrip("/"))
        try:
            listed = mlflow.artifacts.list_artifacts(folder, tracking_uri=self.uri)
        except MlflowException as error:
            if is_missing(error):
                return False
            raise
        return any(posixpath.basename(item.path) == name for item in listed)

    @contextlib.contextmanager
    def fetched(self, uri: str) -> Iterator[Path]:
        """An artifact or a model as a local path. Raises DamagedModelError if there is none."""
        if path := local_path(uri):
            if not path.exists():
                raise DamagedModelError(path, GONE)
            yield path
            return
        with tempfile.TemporaryDirectory() as scratch:
            try:
                found = mlflow.artifacts.download_artifacts(
                    uri, dst_path=scratch, tracking_uri=self.uri, registry_uri=self.registry_uri
                )
            except (MlflowException, OSError):
                # A failed download does not say whether the file or the server was missing.
                if self.exists(uri):
                    raise
                raise DamagedModelError(redacted(uri), GONE) from None
            yield Path(found)

    def read_json(self, uri: str) -> Any:
        """The content of a JSON artifact. Raises DamagedModelError if it is missing or unreadable."""
        with self.fetched(uri) as path:
            try:
                return json.loads(path.read_bytes())
            except ValueError:
                raise DamagedModelError(redacted(uri), f"{path.name} is not valid JSON") from None


def _about_experiment(experiment: str, target: str) -> str:
    """The list of experiments shows its first words as they are written, so those have no markup."""
    return tag_text(
        f'Models of {escaped(target)}. To see the runs, choose "Model training" at the top left, or list '
        f"{link('the searches alone', searches_page(experiment))}. A search holds a study for each family and "
        "ensemble. A study holds its trials, and ★ marks its best."
    )


@contextlib.contextmanager
def if_permitted() -> Iterator[None]:
    """For tidying up: on a server with accounts, the right to edit does not include the right to delete."""
    try:
        yield
    except MlflowException as error:
        if not is_forbidden(error):
            raise


def local_path(uri: str) -> Path | None:
    """The path that an artifact's address names, read as MLflow reads it. None if the artifact is on a server."""
    parts = urllib.parse.urlparse(uri)
    if parts.scheme == "file":
        path = parts.path
    elif not parts.scheme or Path(uri).drive:
        path = uri
    else:
        return None
    return Path(urllib.request.url2pathname(path))

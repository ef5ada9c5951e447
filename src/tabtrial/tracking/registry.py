"""Registered versions, their aliases, and the history of who moved which."""

import contextlib
import datetime as dt
import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from tabtrial.predictor.errors import InputError, unknown
from tabtrial.tracking.entry import tag_text
from tabtrial.tracking.lock import model_lock
from tabtrial.tracking.outages import retry_during_outage
from tabtrial.tracking.store import Store, if_permitted, user_name

CHAMPION = "champion"
CHALLENGER = "challenger"
HISTORY_TAG = "tabtrial.history."
EVENT_KEYS = {"action", "alias", "from", "to"}
# Many heartbeats, so that a slow store does not pass for a dead holder.
ABANDONED_SECONDS = 30
# The largest page that a registry gives.
MOST_VERSIONS = 10_000
# Leaves room in the tag for the rest of the event, so that it stays valid JSON.
MOST_REASON_CHARACTERS = 2000


def is_copy(version: ModelVersion) -> bool:
    """Whether MLflow's `copy_model_version` made it. Its tags then tell of the original's place in another model."""
    return bool(version.source.startswith("models:/"))


def location(store: Store, version: ModelVersion) -> str:
    """The address of a version's files. A copy's `source` only names its original, which may have been deleted."""
    if is_copy(version):
        return str(store.client.get_model_version_download_uri(version.name, str(version.version)))
    return str(version.source)


def has_files(store: Store, version: ModelVersion) -> bool:
    """False once `mlflow gc` has removed the version's run, which leaves the version itself in the registry."""
    return store.exists(f"{location(store, version)}/MLmodel")


class Registry:
    """The versions of the registered model `name`, which need not exist yet."""

    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.client = store.client
        self.name = name

    def exists(self) -> bool:
        """Whether a model of this name is registered. A name that MLflow would refuse is not."""
        try:
            self.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return False
        return True

    def require(self) -> "Registry":
        """This registry. Raises InputError, naming the models that there are, if it does not exist."""
        if not self.exists():
            raise unknown("model", self.name, [model.name for model in self.client.search_registered_models()])
        return self

    def versions(self) -> list[ModelVersion]:
        """Oldest first."""
        if not self.exists():
            return []
        found = self.client.search_model_versions(f"name = '{self.name}'", max_results=MOST_VERSIONS)
        return sorted(found, key=lambda version: int(version.version))

    def version(self, number: int | str) -> ModelVersion:
        """The version with this number. Raises InputError if there is none."""
        found = {str(version.version): version for version in self.versions()}
        if str(number) not in found:
            raise InputError(f"{self.name!r} has no version {number}. Its versions are: {', '.join(found)}.")
        return found[str(number)]

    def aliases(self) -> dict[str, int]:
        """The number of the version that each alias points at."""
        if not self.exists():
            return {}
        found = self.client.get_registered_model(self.name).aliases
        return {alias: int(number) for alias, number in found.items()}

    def champion(self) -> ModelVersion | None:
        """The version in service, or None if none has been promoted."""
        number = self.aliases().get(CHAMPION)
        if number is None:
            return None
        return self.client.get_model_version(self.name, str(number))

    def made_by(self, run_id: str) -> list[ModelVersion]:
        """The versions that a run registered, oldest first."""
        return [version for version in self.versions() if version.run_id == run_id and not is_copy(version)]

    def register(self, source: str, run_id: str, card: str, tags: Mapping[str, Any]) -> ModelVersion:
        """The one version of a run's model, whose files are at `source`, in a folder of the run's artifacts."""
        with contextlib.suppress(MlflowException):  # It may exist; any other failure shows in the next call.
            self.client.create_registered_model(self.name)
        if self.store.registry_uri != self.store.uri and self.store.registry_uri.startswith("http"):
            # A server accepts a path only into a run that it tracks itself.
            source = f"runs:/{run_id}/{source.rpartition('/')[2]}"
        texts = {key: tag_text(value) for key, value in tags.items()}

        def registered() -> list[ModelVersion]:
            if not self.made_by(run_id):
                self.client.create_model_version(self.name, source, run_id, texts, description=tag_text(card))
            return self.made_by(run_id)

        with self.locked(run_id):
            # A request that a proxy sent twice registers two versions.
            first, *repeats = retry_during_outage(registered, self.store.registry_uri)
            for repeat in repeats:
                with if_permitted():
                    self.client.delete_model_version(self.name, str(repeat.version))
        return first

    def tag(self, version: ModelVersion, tags: Mapping[str, Any]) -> None:
        """Set tags on a version. A value that is too long for MLflow is cut."""
        for key, value in tags.items():
            self.client.set_model_version_tag(self.name, str(version.version), key, tag_text(value))

    def move(self, alias: str, version: ModelVersion, action: str, why: str) -> None:
        """Point an alias at a version, and add that to the history. Call it under the lock."""
        before = self.aliases()
        number = int(version.version)
        if before.get(alias) == number:
            return
        moment = dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
        event = {"when": moment, "who": user_name(), "action": action, "alias": alias, "from": before.get(alias)}
        text = json.dumps(event | {"to": number, "why": why[:MOST_REASON_CHARACTERS]}, ensure_ascii=False)
        key = f"{HISTORY_TAG}{max(self._events(), default=-1) + 1:05}"
        # Written first: after a kill the history may name a move that did not happen, but never misses one.
        # Written twice, so that it outlives the deletion of either the tag or the version.
        self.client.set_registered_model_tag(self.name, key, text)
        self.tag(version, {key: text})
        self.client.set_registered_model_alias(self.name, alias, str(number))
        if alias == CHAMPION and before.get(CHALLENGER) == number:
            with if_permitted():
                self.client.delete_registered_model_alias(self.name, CHALLENGER)

    def history(self) -> list[dict[str, Any]]:
        """Every move of an alias that tabtrial made, oldest first."""
        return [event for _, event in sorted(self._events().items())]

    def _events(self) -> dict[int, dict[str, Any]]:
        holders = [version for version in self.versions() if not is_copy(version)]
        holders.append(self.client.get_registered_model(self.name))
        events = {}
        for holder in holders:
            for key, text in holder.tags.items():
                number = key.removeprefix(HISTORY_TAG)
                if key.startswith(HISTORY_TAG) and number.isdecimal() and (event := _event(text)):
                    events[int(number)] = event
        return events

    def locked(self, holder: str | None = None) -> AbstractContextManager[None]:
        """Excludes every other thread and process that asks for this model's lock, whatever `holder` they name."""
        return model_lock(self.client, self.name, holder or user_name(), ABANDONED_SECONDS)


def _event(text: str) -> dict[str, Any] | None:
    """None for a tag that was edited out of shape."""
    try:
        event = json.loads(text)
    except ValueError:
        return None
    if isinstance(event, dict) and event.keys() >= EVENT_KEYS:
        return event
    return None


def resolve(store: Store, model: str) -> tuple[str, ModelVersion | None]:
    """The artifact URI and the version of a name (its champion), `name@alias`, `name/3`, or any MLflow model URI."""
    reference = model.removeprefix("models:/")
    if ":/" in reference:
        return model, None
    name, _, alias = reference.partition("@")
    name, _, number = name.partition("/")
    registry = Registry(store, name).require()
    versions = registry.versions()
    if number == "latest" and versions:
        version = versions[-1]
    elif number:
        version = registry.version(number)
    else:
        version = _aliased(registry, alias or CHAMPION, versions)
    return location(store, version), version


def _aliased(registry: Registry, alias: str, versions: list[ModelVersion]) -> ModelVersion:
    aliases = registry.aliases()
    if alias in aliases:
        return registry.version(aliases[alias])
    message = f"{registry.name!r} has no {alias}."
    if versions:
        latest = f"models:/{registry.name}/{versions[-1].version}"
        message += f" Its latest version is {latest}; `tabtrial versions` says why."
    raise InputError(message)

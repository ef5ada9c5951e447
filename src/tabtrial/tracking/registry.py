"""Registered versions, their aliases, and the history of who moved which."""

import contextlib
import datetime as dt
import json
import random
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from tabtrial.predictor.errors import InputError, unknown
from tabtrial.tracking.store import STORE_ERRORS, Store, user_name

CHAMPION, CHALLENGER = "champion", "challenger"
HISTORY_TAG, LOCK_TAG = "tabtrial.history.", "tabtrial.lock."
HEARTBEAT_SECONDS, ABANDONED_SECONDS = 2, 30


class Registry:
    def __init__(self, store: Store, name: str) -> None:
        self.store, self.client, self.name = store, store.client, name

    def exists(self) -> bool:
        try:
            self.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return False
        return True

    def require(self) -> "Registry":
        if not self.exists():
            raise unknown("model", self.name, [model.name for model in self.client.search_registered_models()])
        return self

    def versions(self) -> list[ModelVersion]:
        """Oldest first."""
        found = self.client.search_model_versions(f"name = '{self.name}'", max_results=10_000) if self.exists() else []
        return sorted(found, key=lambda version: int(version.version))

    def version(self, number: int | str) -> ModelVersion:
        found = {str(version.version): version for version in self.versions()}
        if str(number) not in found:
            raise InputError(f"{self.name!r} has no version {number}. Its versions are: {', '.join(found)}.")
        return found[str(number)]

    def aliases(self) -> dict[str, int]:
        found = self.client.get_registered_model(self.name).aliases if self.exists() else {}
        return {alias: int(number) for alias, number in found.items()}

    def champion(self) -> ModelVersion | None:
        number = self.aliases().get(CHAMPION)
        return None if number is None else self.client.get_model_version(self.name, str(number))

    def register(self, source: str, run_id: str, card: str, tags: Mapping[str, Any]) -> ModelVersion:
        with contextlib.suppress(MlflowException):  # It may exist; any other failure shows in the next call.
            self.client.create_registered_model(self.name)
        texts = {key: str(value) for key, value in tags.items()}
        with self.locked(run_id):
            return self.client.create_model_version(self.name, source, run_id, texts, description=card[:5000])

    def tag(self, version: ModelVersion, tags: Mapping[str, Any]) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(self.name, str(version.version), key, str(value)[:5000])

    def move(self, alias: str, version: ModelVersion, action: str, why: str) -> None:
        before, number = self.aliases(), int(version.version)
        if before.get(alias) == number:
            return
        moment = dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
        event = {"when": moment, "who": user_name(), "action": action, "alias": alias, "from": before.get(alias)}
        # Written first: after a kill the history may name a move that did not happen, but never misses one.
        text = json.dumps(event | {"to": number, "why": why[:2000]}, ensure_ascii=False)
        self.client.set_registered_model_tag(self.name, f"{HISTORY_TAG}{len(self.history()):05}", text)
        self.client.set_registered_model_alias(self.name, alias, str(number))
        if alias == CHAMPION and before.get(CHALLENGER) == number:
            self.client.delete_registered_model_alias(self.name, CHALLENGER)

    def history(self) -> list[dict[str, Any]]:
        return [json.loads(text) for _, text in sorted(self._tags(HISTORY_TAG).items())]

    def _tags(self, prefix: str) -> dict[str, str]:
        return {
            key: text
            for key, text in self.client.get_registered_model(self.name).tags.items()
            if key.startswith(prefix)
        }

    @contextlib.contextmanager
    def locked(self, holder: str | None = None) -> Iterator[None]:
        """Mutual exclusion on any store, since MLflow has no compare-and-set.

        A process tags the model, and holds the lock if it then sees no other such tag. The holder keeps changing its
        tag, so one that stays the same was left by a dead process.
        """
        key, released = LOCK_TAG + (holder or uuid.uuid4().hex), threading.Event()

        def claim() -> None:
            self.client.set_registered_model_tag(self.name, key, uuid.uuid4().hex)

        def beat() -> None:
            while not released.wait(HEARTBEAT_SECONDS):
                with contextlib.suppress(*STORE_ERRORS):
                    claim()

        first_seen: dict[tuple[str, str], float] = {}
        claim()
        while others := {other: text for other, text in self._tags(LOCK_TAG).items() if other != key}:
            self.client.delete_registered_model_tag(self.name, key)
            for other in others.items():
                if time.monotonic() - first_seen.setdefault(other, time.monotonic()) > ABANDONED_SECONDS:
                    self.client.delete_registered_model_tag(self.name, other[0])
            time.sleep(random.SystemRandom().uniform(0.05, 0.5))
            claim()
        heart = threading.Thread(target=beat, daemon=True)
        heart.start()
        try:
            yield
        finally:
            released.set()
            heart.join()
            self.client.delete_registered_model_tag(self.name, key)


def resolve(store: Store, model: str) -> tuple[str, ModelVersion | None]:
    """The artifact URI and the version of a name (its champion), `name@alias`, `name/3`, or any MLflow model URI."""
    reference = model.removeprefix("models:/")
    if ":/" in reference:
        return model, None
    name, _, alias = reference.partition("@")
    name, _, number = name.partition("/")
    registry = Registry(store, name).require()
    alias, latest = alias or CHAMPION, registry.versions()[-1:]
    if not number and alias not in registry.aliases():
        hint = (
            f" Its latest version is models:/{name}/{latest[0].version}; `tabtrial versions` says why."
            if latest
            else ""
        )
        raise InputError(f"{name!r} has no {alias}.{hint}")
    version = latest[0] if number == "latest" and latest else registry.version(number or registry.aliases()[alias])
    return version.source, version

"""The private folder of a name's latest search, from which it can be resumed."""

import dataclasses
import hashlib
import json
import math
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from tabtrial.config import RunConfig
from tabtrial.predictor.errors import InputError
from tabtrial.search.cache import Cache, write_json

STATE_FILE = "state.json"
# The cache of the search whose model is registered. Nested folds have others.
FINAL_SEARCH = "final"


@dataclass(frozen=True)
class State:
    """What a search was asked to do, and how far it got. `rows` is a digest of its training rows and folds."""

    rows: str
    options: dict[str, Any]
    # The fields of its `Provenance`.
    lineage: dict[str, Any]
    run_id: str = ""
    trials: int | None = None
    time_limit: float | None = None
    is_searched: bool = False
    result: dict[str, Any] | None = None
    # The digest of each of the user's own families.
    families: dict[str, str] | None = None
    # The runs that the search had before `run_id`: one for each version so far, and any that were deleted.
    earlier_runs: list[str] = dataclasses.field(default_factory=list)

    @property
    def is_from_first_release(self) -> bool:
        """Version 0.1.0 recorded fewer options, and nothing about the families."""
        return self.families is None

    def is_extended_by(self, config: RunConfig) -> bool:
        """Whether these options ask for more trials or time than the search has had."""
        if config.trials and self.trials:
            return config.trials > self.trials or (config.time_limit or math.inf) > (self.time_limit or math.inf)
        return bool(config.trials or self.trials) or (config.time_limit or 0) > (self.time_limit or 0)


class Workspace:
    """One search's folder. `state` is what was last saved in it, or None if the search has not started."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / STATE_FILE
        self.state = State(**json.loads(path.read_bytes())) if path.exists() else None
        self.lock = filelock.FileLock(folder / "lock", timeout=0)

    @property
    def saved(self) -> State:
        """The state of a search that has started."""
        assert self.state is not None
        return self.state

    def save(self, state: State) -> None:
        """Write the state, whole or not at all."""
        self.state = state
        write_json(self.folder / STATE_FILE, dataclasses.asdict(state))

    def update(self, **changes: Any) -> None:
        """Save the state with some fields changed."""
        self.save(dataclasses.replace(self.saved, **changes))

    def cache(self, name: str = FINAL_SEARCH) -> Cache:
        """The trials of one of its searches."""
        return Cache(self.folder / name)


def private_folder(project: Path) -> Path:
    """The project's folder for per-row working data, which only its owner can read and git ignores."""
    folder = project / ".tabtrial"
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


def store_key(uri: str) -> str:
    """A local store travels with the folder; a server is known by a digest of its address."""
    return "local" if uri.startswith("sqlite:") else hashlib.sha256(uri.rpartition("@")[2].encode()).hexdigest()[:16]


@contextmanager
def claimed(project: Path, name: str, store: str, resume: bool) -> Iterator[tuple[Workspace, list[Workspace]]]:
    """A locked workspace: the latest if resuming, else a new one. Also the name's others that no process is using."""
    parent = private_folder(project) / "searches" / store / name
    parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(parent / "lock"):
        folders = sorted(path for path in parent.iterdir() if path.is_dir())
        idle = [workspace for workspace in map(Workspace, folders) if _acquired(workspace)]
        if resume and folders and (not idle or idle[-1].folder != folders[-1]):
            raise InputError(f"The latest search of {name!r} is still running in another process.")
        if resume and (started := [workspace for workspace in idle if workspace.state]):
            mine = started[-1]
            idle.remove(mine)
        else:
            # Numbered, so that the names sort by age.
            number = int(folders[-1].name[:6]) + 1 if folders else 1
            folder = parent / f"{number:06}-{uuid.uuid4().hex[:8]}"
            folder.mkdir()
            mine = Workspace(folder)
            mine.lock.acquire()
    try:
        yield mine, idle
    finally:
        for path in mine.folder.rglob("*.scratch"):
            path.unlink(missing_ok=True)
        for workspace in (mine, *idle):
            workspace.lock.release()


def _acquired(workspace: Workspace) -> bool:
    try:
        workspace.lock.acquire()
    except filelock.Timeout:
        return False
    return True


def discard(workspace: Workspace) -> None:
    """Delete a search's working files. It can then no longer be resumed."""
    shutil.rmtree(workspace.folder, ignore_errors=True)

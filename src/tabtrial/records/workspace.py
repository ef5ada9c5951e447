"""The private folder of a name's latest search, from which it can be resumed."""

import dataclasses
import hashlib
import math
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from tabtrial.config import RunConfig
from tabtrial.predictor.errors import InputError
from tabtrial.search.cache import Cache, DamagedSearchError, read_json, write_json
from tabtrial.training.testing import OUTER_CACHE

STATE_FILE = "state.json"
# The cache of the search whose model is registered. Nested folds have others.
FINAL_SEARCH = "final"
# A workspace's name starts with a number of so many digits, so that the names sort by age.
NUMBER_DIGITS = 6
# Enough of a digest to tell apart the servers that one project uses.
STORE_KEY_LENGTH = 16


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
    # The trials that there were when `is_searched` was set, so that the loss of one is noticed.
    searched_trials: list[str] = dataclasses.field(default_factory=list)
    result: dict[str, Any] | None = None
    # The digest of each of the user's own families.
    families: dict[str, str] | None = None
    # The runs that the search had before `run_id`: one for each version so far, and any that were deleted.
    earlier_runs: list[str] = dataclasses.field(default_factory=list)
    # The fields of its `Design`. Releases that had no default but one did not record it.
    design: dict[str, Any] | None = None

    @property
    def is_from_first_release(self) -> bool:
        """Version 0.1.0 recorded fewer options, and nothing about the families."""
        return self.families is None

    def is_extended_by(self, config: RunConfig) -> bool:
        """Whether these options ask for more trials or time than the search has had."""
        if config.trials and self.trials:
            has_more_time = (config.time_limit or math.inf) > (self.time_limit or math.inf)
            return config.trials > self.trials or has_more_time
        if config.trials or self.trials:
            return True  # It changes from counting trials to the clock, or back.
        return (config.time_limit or 0) > (self.time_limit or 0)


class Workspace:
    """One search's folder. `state` is what was last saved in it, or None if the search has not started."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = filelock.FileLock(folder / "lock", timeout=0)
        self.state: State | None = None
        # Not raised here, since damage to an old search must not keep a new one from starting.
        self.is_damaged = False
        if (folder / STATE_FILE).exists():
            try:
                self.state = State(**read_json(folder / STATE_FILE))
            except (DamagedSearchError, TypeError):
                self.is_damaged = True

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

    def finished_trials(self) -> list[str]:
        """The names of the final search's trials, and of the outer searches' as FOLDER/NAME. Reads them all."""
        names = [record.name for record in self.cache().records()]
        for folder in sorted(self.folder.glob(f"{OUTER_CACHE}*")):
            names += [f"{folder.name}/{name}" for name in Cache(folder).trial_names()]
        return names

    def check_trials(self, state: State) -> None:
        """Raises DamagedSearchError if a trial is unreadable, or is gone and would not be made again under `state`."""
        is_whole = set(self.finished_trials()).issuperset(state.searched_trials)
        if state.is_searched and not is_whole:
            raise DamagedSearchError(self.folder)


def private_folder(project: Path) -> Path:
    """The project's folder for per-row working data, which only its owner can read and git ignores."""
    folder = project / ".tabtrial"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


def store_key(uri: str) -> str:
    """A local store travels with the folder; a server is known by a digest of its address."""
    if uri.startswith("sqlite:"):
        return "local"
    without_credentials = uri.rpartition("@")[2]
    return hashlib.sha256(without_credentials.encode()).hexdigest()[:STORE_KEY_LENGTH]


@contextmanager
def claimed(project: Path, name: str, store: str, resume: bool) -> Iterator[tuple[Workspace, list[Workspace]]]:
    """A locked workspace: the latest if resuming, else a new one. Also the name's others that no process is using."""
    parent = private_folder(project) / "searches" / store / name
    parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        with filelock.FileLock(parent / "lock"):
            folders = sorted(path for path in parent.iterdir() if path.is_dir() and _is_numbered(path))
            idle = [workspace for workspace in map(Workspace, folders) if _acquired(workspace)]
            for workspace in idle:
                undo.callback(workspace.lock.release)
            mine = _to_resume(name, folders, idle) if resume else None
            if mine is None:
                mine = _new_workspace(parent, folders)
                undo.enter_context(mine.lock)
        undo.callback(_remove_scratch, mine.folder)
        yield mine, [workspace for workspace in idle if workspace is not mine]


def _is_numbered(folder: Path) -> bool:
    return folder.name[:NUMBER_DIGITS].isdecimal()


def _to_resume(name: str, folders: list[Path], idle: list[Workspace]) -> Workspace | None:
    """The latest search that got as far as saving its state, if there is one."""
    if folders and folders[-1] not in [workspace.folder for workspace in idle]:
        raise InputError(f"The latest search of {name!r} is still running in another process.")
    for workspace in reversed(idle):
        if workspace.is_damaged:
            raise DamagedSearchError(workspace.folder / STATE_FILE)
        if workspace.state:
            return workspace
    return None


def _new_workspace(parent: Path, folders: list[Path]) -> Workspace:
    number = max((int(folder.name[:NUMBER_DIGITS]) for folder in folders), default=0) + 1
    # The name also tags the search's run, so it must differ from any in another folder that shares the store.
    folder = parent / f"{number:0{NUMBER_DIGITS}}-{uuid.uuid4().hex[:8]}"
    folder.mkdir()
    return Workspace(folder)


def _remove_scratch(folder: Path) -> None:
    for path in folder.rglob("*.scratch"):
        path.unlink(missing_ok=True)


def _acquired(workspace: Workspace) -> bool:
    try:
        workspace.lock.acquire()
    except filelock.Timeout:
        return False
    return True


def discard(workspace: Workspace) -> None:
    """Delete a search's working files. It can then no longer be resumed."""
    shutil.rmtree(workspace.folder, ignore_errors=True)

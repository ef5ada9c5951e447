"""Where tasks run. Each executor turns `submit(function, argument)` into a future of `function(data, argument)`."""

import functools
import gc
import importlib.util
import queue
import threading
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import joblib
import loky

from tabtrial.predictor.errors import InputError, TabtrialError
from tabtrial.search.processes import one_process

# A task whose worker dies is tried once more, since another process may have used up the memory.
N_TRIES = 2
# Larger data is mapped, so that all workers read one copy.
MOST_COPIED_BYTES = 2**24
# loky replaces a worker that has grown, between tasks. On large tables that is welcome, and no news.
# Its warning has no category of its own, and so is known by its first words.
RESTART_WARNING = "A worker was restarted"

Function = Callable[[Any, Any], Any]


class WorkerLostError(TabtrialError):
    """A task killed its worker on every try. It fails its own trial, and the search goes on."""

    def __init__(self) -> None:
        super().__init__("its worker died or ran out of memory, twice")


class Executor(Protocol):
    """Workers that hold one set of data and run functions on it. `open_executor` makes one."""

    n_workers: int

    def share(self, data: Any, folder: Path) -> None:
        """Give the workers the data for the tasks that follow. `folder` is private scratch space."""

    def submit(self, function: Function, argument: Any) -> Future[Any]:
        """The future of `function(data, argument)`."""

    def abandon(self) -> None:
        """Stop whatever is still running."""

    def close(self) -> None:
        """Stop the workers and forget the data."""


class InlineExecutor:
    """Runs each task at once in this process. Nothing can be killed, so a slow fit can outlast a time limit."""

    n_workers = 1

    def share(self, data: Any, folder: Path) -> None:
        """Keep the data for the tasks that follow."""
        self._data = data

    def submit(self, function: Function, argument: Any) -> Future[Any]:
        """A future that is already done."""
        future: Future[Any] = Future()
        future.set_result(function(self._data, argument))
        return future

    def abandon(self) -> None:
        """Nothing is ever left running."""

    def close(self) -> None:
        """Forget the data."""
        self._data = None


def _load_libraries() -> None:
    """What the workers and their coordinator both need."""
    from tabtrial.search import worker

    worker.warm_up()


def _warm_up() -> None:
    _load_libraries()
    importlib.import_module("sklearn.linear_model")
    # loky collects garbage every second, which would otherwise walk all that the libraries hold.
    gc.freeze()
    gc.enable()


@functools.lru_cache(maxsize=1)
def _shared(path: Path) -> Any:
    if path.stat().st_size > MOST_COPIED_BYTES:
        return joblib.load(path, mmap_mode="c")
    return joblib.load(path)


def _call_with_shared(function: Function, path: Path, argument: Any) -> Any:
    return function(_shared(path), argument)


class LocalExecutor:
    """One pool of one process for each worker, so that a death or a kill touches one task only.

    With `may_fork`, the first workers are copies of this process. Any later one starts afresh, since by then this
    process has threads at work and a store open.
    """

    def __init__(self, n_workers: int, may_fork: bool = False) -> None:
        self.n_workers = n_workers
        self._path: Path | None = None
        self._lock = threading.Lock()
        warnings.filterwarnings("ignore", RESTART_WARNING, UserWarning)
        self._open()
        if may_fork:
            _load_libraries()
        for slot in range(n_workers):
            self._pool(slot, self._pools, may_fork)

    def _open(self) -> None:
        self._pools: dict[int, Any] = {}
        self._free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(self.n_workers):
            self._free.put(slot)
        self._threads = ThreadPoolExecutor(self.n_workers)

    def _pool(self, slot: int, pools: dict[int, Any], is_forked: bool = False) -> Any:
        with self._lock:
            if pools is not self._pools:
                raise CancelledError  # The task was abandoned while it waited.
            if slot not in pools:
                pools[slot] = one_process(is_forked)
                pools[slot].submit(_warm_up)
            return pools[slot]

    def share(self, data: Any, folder: Path) -> None:
        """Write the data to a file in `folder`, which each worker reads once."""
        self._forget_data()
        self._path = folder / f"rows-{uuid.uuid4().hex}.scratch"
        joblib.dump(data, self._path)

    def submit(self, function: Function, argument: Any) -> Future[Any]:
        """The future of `function(data, argument)`. If its worker dies, it is tried once more."""
        return self._threads.submit(self._run, self._pools, self._free, (function, self._path, argument))

    def _run(self, pools: dict[int, Any], free: queue.SimpleQueue[int], call: tuple[Any, ...]) -> Any:
        slot = free.get()
        try:
            for _ in range(N_TRIES):
                try:
                    return self._pool(slot, pools).submit(_call_with_shared, *call).result()
                except (loky.BrokenProcessPool, MemoryError):
                    pools.pop(slot).shutdown(kill_workers=True)
            raise WorkerLostError
        finally:
            free.put(slot)

    def abandon(self) -> None:
        """Kill the workers. New ones start when the next task comes."""
        with self._lock:
            pools = list(self._pools.values())
            threads = self._threads
            self._open()
        threads.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)

    def close(self) -> None:
        """Kill the workers and delete the data's file."""
        self.abandon()
        self._forget_data()

    def _forget_data(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


def open_executor(jobs: int | None, scheduler: str | None, may_fork: bool = False) -> Executor:
    """The Dask cluster at `scheduler` if one is given, else `jobs` local processes (by default, one for each core)."""
    if not scheduler:
        return LocalExecutor(jobs or loky.cpu_count(), may_fork)
    if not importlib.util.find_spec("distributed"):
        raise InputError("--scheduler needs Dask. In tabtrial's folder, run: pip install '.[dask]'")
    from tabtrial.search.cluster import DaskExecutor

    return DaskExecutor(scheduler)

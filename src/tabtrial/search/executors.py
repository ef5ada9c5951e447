"""Where tasks run. Each executor turns `submit(function, argument)` into a future of `function(data, argument)`."""

import functools
import gc
import importlib
import os
import queue
import signal
import threading
import time
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import joblib
import loky
import threadpoolctl

from tabtrial.predictor.errors import InputError, TabtrialError

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
Function = Callable[[Any, Any], Any]


class WorkerLostError(TabtrialError):
    def __init__(self) -> None:
        super().__init__("its worker died or ran out of memory, twice")


class Executor(Protocol):
    n_workers: int

    def share(self, data: Any, folder: Path) -> None:
        """Give the workers the data for the tasks that follow. `folder` is private scratch space."""

    def submit(self, function: Function, argument: Any) -> Future[Any]: ...

    def abandon(self) -> None:
        """Stop whatever is still running."""

    def close(self) -> None: ...


class InlineExecutor:
    """Runs each task at once in this process. Nothing can be killed, so a slow fit can outlast a time limit."""

    n_workers = 1

    def share(self, data: Any, folder: Path) -> None:
        self._data = data

    def submit(self, function: Function, argument: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(self._data, argument))
        return future

    def abandon(self) -> None:
        pass

    def close(self) -> None:
        self._data = None


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # Until the libraries are imported.

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def _warm_up() -> None:
    for module in ("tabtrial.search.worker", "sklearn.linear_model"):
        importlib.import_module(module)
    # loky collects garbage every second, which would otherwise walk all that the libraries hold.
    gc.freeze()
    gc.enable()


@functools.lru_cache(maxsize=1)
def _shared(path: Path) -> Any:
    # Mapped, so that all workers read one copy.
    return joblib.load(path, mmap_mode="c" if path.stat().st_size > 2**24 else None)


def _call_with_shared(function: Function, path: Path, argument: Any) -> Any:
    return function(_shared(path), argument)


class LocalExecutor:
    """One pool of one process for each worker, so that a death or a kill touches one task only."""

    def __init__(self, n_workers: int) -> None:
        self.n_workers = n_workers
        self._path: Path | None = None
        self._lock = threading.Lock()
        # loky replaces a worker that has grown, between tasks. On large tables that is welcome, and no news.
        warnings.filterwarnings("ignore", "A worker was restarted", UserWarning)
        self._open()
        for slot in range(n_workers):
            self._pool(slot, self._pools)

    def _open(self) -> None:
        self._pools: dict[int, Any] = {}
        self._free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(self.n_workers):
            self._free.put(slot)
        self._threads = ThreadPoolExecutor(self.n_workers)

    def _pool(self, slot: int, pools: dict[int, Any]) -> Any:
        with self._lock:
            if pools is not self._pools:
                raise CancelledError
            if slot not in pools:
                pools[slot] = loky.ProcessPoolExecutor(
                    1, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD
                )
                pools[slot].submit(_warm_up)
            return pools[slot]

    def share(self, data: Any, folder: Path) -> None:
        self._forget_data()
        self._path = folder / f"rows-{uuid.uuid4().hex}.scratch"
        joblib.dump(data, self._path)

    def submit(self, function: Function, argument: Any) -> Future[Any]:
        return self._threads.submit(self._run, self._pools, self._free, (function, self._path, argument))

    def _run(self, pools: dict[int, Any], free: queue.SimpleQueue[int], call: tuple[Any, ...]) -> Any:
        slot = free.get()
        try:
            for _ in range(2):
                try:
                    return self._pool(slot, pools).submit(_call_with_shared, *call).result()
                except (loky.BrokenProcessPool, MemoryError):
                    pools.pop(slot).shutdown(kill_workers=True)
            raise WorkerLostError
        finally:
            free.put(slot)

    def abandon(self) -> None:
        with self._lock:
            pools, threads = list(self._pools.values()), self._threads
            self._open()
        threads.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)

    def close(self) -> None:
        self.abandon()
        self._forget_data()

    def _forget_data(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


def _on_one_thread(function: Function, holder: list[Any], argument: Any) -> Any:
    with threadpoolctl.threadpool_limits(1):
        return function(holder[0], argument)


class DaskExecutor:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask. In tabtrial's folder, run: pip install '.[dask]'") from None
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
            self._client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask cluster with a worker answers at the --scheduler address: {error}") from None
        self.n_workers = sum(self._client.nthreads().values())
        self._lost = (distributed.KilledWorker, CancelledError, MemoryError)
        self._threads = ThreadPoolExecutor(2 * self.n_workers + 2)
        self._running: set[Any] = set()
        self._lock, self._round = threading.Lock(), 0

    def share(self, data: Any, folder: Path) -> None:
        self._data, self._scattered = data, None

    def _on_cluster(self) -> Any:
        """The data is sent once, and again only if every worker that held it has died."""
        with self._lock:
            if self._scattered is None or self._scattered.status != "finished":
                (self._scattered,) = self._client.scatter([[self._data]], broadcast=True, hash=False, timeout=60)
            return self._scattered

    def submit(self, function: Function, argument: Any) -> Future[Any]:
        return self._threads.submit(self._run, self._round, function, argument)

    def _run(self, round_: int, function: Function, argument: Any) -> Any:
        for _ in range(2):
            if round_ != self._round:
                raise CancelledError
            # Wrapped in a partial, so that Dask does not search the argument for futures.
            call = functools.partial(_on_one_thread, function, argument=argument)
            future = self._client.submit(call, self._on_cluster(), key=f"tabtrial-{uuid.uuid4().hex}")
            self._running.add(future)
            try:
                return future.result()
            except self._lost:
                continue
            finally:
                self._running.discard(future)
        raise WorkerLostError

    def abandon(self) -> None:
        self._round += 1
        self._client.cancel(list(self._running))

    def close(self) -> None:
        self.abandon()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()


def open_executor(jobs: int | None, scheduler: str | None) -> Executor:
    return DaskExecutor(scheduler) if scheduler else LocalExecutor(jobs or loky.cpu_count())

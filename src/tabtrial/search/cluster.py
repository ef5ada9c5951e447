"""Running tasks on a Dask cluster."""

import asyncio
import contextlib
import functools
import threading
import time
import uuid
import warnings
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import distributed
import threadpoolctl
from distributed.versions import VersionMismatchWarning

from tabtrial.predictor.errors import InputError
from tabtrial.search.executors import N_TRIES, Function, WorkerLostError

# The ways in which Dask reports that a task's worker died.
LOST = (distributed.KilledWorker, CancelledError, MemoryError)
# A scheduler that is up answers at once, but its workers may still be starting.
CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 60
# How often a waiting task looks whether there still are workers.
POLL_SECONDS = 5


class SharedData(distributed.WorkerPlugin):
    """The data of a search, on every worker, also on those that join later.

    Dask's memory manager would drop all copies but one of scattered data, and that one dies with its worker.
    """

    def __init__(self, data: Any) -> None:
        self.data = data


class Janitor(distributed.SchedulerPlugin):
    """Removes a client's data from the cluster when the client leaves, even if it was killed."""

    def __init__(self, client_id: str, name: str) -> None:
        self.client_id = client_id
        self.name = name

    def remove_client(self, scheduler: Any, client: str) -> None:
        """Called by the scheduler for every client that leaves."""
        if client != self.client_id:
            return
        scheduler.remove_plugin(self.name)
        if self.name in scheduler.worker_plugins:
            self._removal = asyncio.ensure_future(scheduler.unregister_worker_plugin(None, self.name))


def _on_one_thread(function: Function, name: str, argument: Any) -> Any:
    data = distributed.get_worker().plugins[name].data
    with threadpoolctl.threadpool_limits(1):
        return function(data, argument)


def _software(versions: dict[str, Any]) -> str:
    python = ".".join(versions["host"]["python"].split(".")[:2])
    tabtrial = versions["packages"].get("tabtrial")
    if not tabtrial:
        return f"Python {python} with no tabtrial"
    return f"Python {python} with tabtrial {tabtrial}"


def _check_software(client: distributed.Client) -> None:
    """Families travel as byte code, which crashes any other minor version of Python."""
    versions = client.get_versions(packages=["tabtrial"])
    ours = _software(versions["client"])
    theirs = {_software(each) for each in [versions["scheduler"], *versions["workers"].values()]}
    if others := sorted(theirs - {ours}):
        raise InputError(
            f"The Dask cluster runs {' and '.join(others)}, but this is {ours}. "
            "Use the same on the scheduler, on every worker and here, or leave out --scheduler."
        )


class DaskExecutor:
    """An `Executor` on the cluster whose scheduler is at `address`. A cluster on other software is refused."""

    def __init__(self, address: str) -> None:
        try:
            # What matters of it is checked below.
            with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
                self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask cluster with a worker answers at the --scheduler address: {error}") from None
        try:
            _check_software(self._client)
        except InputError:
            self._client.close()
            raise
        self.n_workers = sum(self._client.nthreads().values())
        self._name = f"tabtrial-{uuid.uuid4().hex}"
        self._client.register_plugin(Janitor(self._client.id, self._name), name=self._name)
        # A thread waits for each task, and there must be one to spare for every task that is queued.
        self._threads = ThreadPoolExecutor(2 * self.n_workers + 2)
        self._running: set[Any] = set()
        self._lock = threading.Lock()
        # Counts the calls of `abandon`, so that a task from before one is not tried again.
        self._round = 0

    def share(self, data: Any, folder: Path) -> None:
        """Send the data once, in place of any that was shared before."""
        self._client.register_plugin(SharedData(data), name=self._name)

    def submit(self, function: Function, argument: Any) -> Future[Any]:
        """The future of `function(data, argument)`. If its worker dies, it is tried once more."""
        return self._threads.submit(self._run, self._round, function, argument)

    def _run(self, round_: int, function: Function, argument: Any) -> Any:
        for _ in range(N_TRIES):
            # Wrapped in a partial, so that Dask does not search the argument for futures.
            call = functools.partial(_on_one_thread, function, self._name, argument)
            with self._lock:
                if round_ != self._round:
                    raise CancelledError
                future = self._client.submit(call, key=f"tabtrial-{uuid.uuid4().hex}")
                self._running.add(future)
            try:
                return self._result(future)
            except LOST:
                continue
            finally:
                self._running.discard(future)
        raise WorkerLostError

    def _result(self, future: distributed.Future) -> Any:
        """Dask would keep a task waiting for ever on a cluster that has lost all its workers."""
        last_staffed = time.monotonic()
        while not future.done():
            with contextlib.suppress(TimeoutError):
                return future.result(timeout=POLL_SECONDS)
            if self._client.nthreads():
                last_staffed = time.monotonic()
            elif time.monotonic() - last_staffed > FIRST_WORKER_SECONDS:
                raise InputError(
                    f"The Dask cluster has had no worker for {FIRST_WORKER_SECONDS} s. Start one and repeat the "
                    "command; a search goes on with --resume."
                )
        return future.result()

    def abandon(self) -> None:
        """Cancel the tasks. Dask cannot stop a fit that has begun, but its result is discarded."""
        with self._lock:
            self._round += 1
        self._client.cancel(list(self._running))

    def close(self) -> None:
        """Leave the cluster, which then forgets the data."""
        self.abandon()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()

"""Starting a helper process: afresh, or as a copy of this one, which saves it seconds of imports."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from typing import Any

import loky
from loky.backend.context import LokyContext

# There is a worker for each core, so a library's own threads would only compete with the others.
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
# How often a helper checks that its parent is alive. A killed parent cannot stop its helpers.
PARENT_POLL_SECONDS = 0.2


def prepare_to_fork() -> bool:
    """Make this process one that can be copied, and say whether it can. Call it before NumPy is imported.

    Only the command line does: a user's own program may have threads whose locks a copy would wait on for ever.
    macOS's system libraries do not survive a fork at all.
    """
    if sys.platform != "linux":
        return False
    os.environ.update(ONE_THREAD)
    return True


class _ForksOnce(LokyContext):
    """loky replaces a process that has grown. By then this one has threads at work, and must not be copied."""

    has_forked = False

    def Process(self, env: dict[str, str], **arguments: Any) -> Any:
        if self.has_forked:
            return LokyContext.Process(env=env, **arguments)
        self.has_forked = True
        # Otherwise the copy's first collection would write to, and so duplicate, every page that they share.
        gc.freeze()
        return multiprocessing.get_context("fork").Process(**arguments)


def one_process(is_forked: bool = False) -> Any:
    """A loky pool of one process, which starts with its first task and does not outlive this one."""
    context = _ForksOnce() if is_forked else None
    return loky.ProcessPoolExecutor(1, context=context, initializer=_start, initargs=(os.getpid(),), env=ONE_THREAD)


def _start(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.disable()  # Until the libraries are imported.

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()

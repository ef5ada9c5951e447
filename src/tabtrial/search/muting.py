"""Keeping a library's log quiet while tabtrial uses it, and no longer."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager


class SharedSetting:
    """A temporary change to the whole process that threads may ask for at overlapping times.

    The first to enter makes the change and the last to leave undoes it. If each restored what it had found, one
    thread would put back another's temporary value for good.
    """

    def __init__(self, change: Callable[[], AbstractContextManager[None]]) -> None:
        self._change = change
        self._lock = threading.Lock()
        self._undo = contextlib.ExitStack()
        self._n_users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._undo.enter_context(self._change())
            self._n_users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._undo.close()


@contextlib.contextmanager
def _errors_only_from_optuna() -> Iterator[None]:
    logger = logging.getLogger("optuna")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


# Optuna announces each new study, and a search makes one for every family.
quiet_optuna = SharedSetting(_errors_only_from_optuna)

"""Checking, in a process of its own, that a stored model gives the predictions that it should."""

import contextlib
import json
import os
import subprocess
import sys
from abc import ABC, abstractmethod
from typing import Any

import loky
import numpy as np

from tabtrial.predictor import kernels
from tabtrial.search.processes import one_process
from tabtrial.tracking import fresh_process
from tabtrial.tracking.packaging import code_package

# As a share of the largest output. Sums of float32 differ by this much with the order of their terms.
TOLERANCE = 1e-6
DIED = "its process died"


class Verifier(ABC):
    """A process that checks one model. `open_verifier` starts one."""

    # What it takes beyond loading the model: to compile the model's own copy of the kernels, as a server would.
    compiling_seconds = 0.0

    def mismatch(self, model_uri: str, rows: dict[str, Any], expected: np.ndarray) -> str | None:
        """Why the model does not reproduce `expected` (laid out output by row), or None if it does."""
        answer = self._answer({"uri": model_uri, "rows": rows})
        if isinstance(answer, str):
            return f"it does not load in a fresh process ({answer})"
        if not np.allclose(answer, expected, rtol=0, atol=TOLERANCE * (np.abs(expected).max() or 1)):
            return f"in a fresh process its predictions differ by up to {np.abs(answer - expected).max():.3g}"
        return None

    @abstractmethod
    def _answer(self, request: dict[str, Any]) -> Any:
        """What `fresh_process.answer` gives in the other process."""

    @abstractmethod
    def close(self) -> None:
        """End the process."""


class _NewInterpreter(Verifier):
    compiling_seconds = 1.3

    def __init__(self, tracking_uri: str) -> None:
        # Byte code would be written beside the model's code, into the store.
        environment = os.environ | {"MLFLOW_TRACKING_URI": tracking_uri, "PYTHONDONTWRITEBYTECODE": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", fresh_process.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )

    def _answer(self, request: dict[str, Any]) -> Any:
        printed, _ = self._process.communicate(json.dumps(request).encode())
        if self._process.returncode != 0:
            return DIED
        # The last line, since a user's estimator may print.
        return json.loads(printed.splitlines()[-1])

    def close(self) -> None:
        self._process.kill()
        self._process.__exit__(None, None, None)


class _Copy(Verifier):
    """A copy of this process from before it had a model. It too runs the model's own code, from the store."""

    def __init__(self, tracking_uri: str) -> None:
        self._pool = one_process(is_forked=True)
        self._pool.submit(_prepare_copy, tracking_uri)

    def _answer(self, request: dict[str, Any]) -> Any:
        try:
            return self._pool.submit(fresh_process.answer, request).result()
        except loky.BrokenProcessPool:
            return DIED

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


def _prepare_copy(tracking_uri: str) -> None:
    os.environ["MLFLOW_TRACKING_URI"] = tracking_uri
    sys.dont_write_bytecode = True
    # MLflow's progress bars and warnings are not the user's.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    # A model with this name for its code holds these very kernels, which would take it seconds to compile again.
    sys.modules[f"{code_package()}.predictor.kernels"] = kernels


def open_verifier(tracking_uri: str, may_fork: bool = False) -> contextlib.closing[Verifier]:
    """Start it early, so that its imports overlap other work. See `processes.prepare_to_fork`."""
    kind = _Copy if may_fork else _NewInterpreter
    return contextlib.closing(kind(tracking_uri))

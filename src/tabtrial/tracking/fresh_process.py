"""Loading a logged model in a process of its own, as a server would. Run as a script, this is that process."""

import gc
import json
import os
import subprocess
import sys
from typing import Any, Self

import numpy as np

# As a share of the largest output. Sums of float32 differ by this much with the order of their terms.
TOLERANCE = 1e-6
MOST_ERROR_CHARACTERS = 200


class FreshProcess:
    """A process that checks one model with `mismatch`. Start it early, so that its imports overlap other work."""

    def __init__(self, tracking_uri: str) -> None:
        # Byte code would be written beside the model's code, into the store.
        environment = os.environ | {"MLFLOW_TRACKING_URI": tracking_uri, "PYTHONDONTWRITEBYTECODE": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.__exit__(None, None, None)

    def mismatch(self, model_uri: str, rows: dict[str, Any], expected: np.ndarray) -> str | None:
        """Why the model does not reproduce `expected` (laid out output by row), or None if it does."""
        printed, _ = self._process.communicate(json.dumps({"uri": model_uri, "rows": rows}).encode())
        if self._process.returncode != 0:
            return "it does not load in a fresh process (its process died)"
        # The last line, since a user's estimator may print.
        answer = json.loads(printed.splitlines()[-1])
        if isinstance(answer, str):
            return f"it does not load in a fresh process ({answer})"
        if not np.allclose(answer, expected, rtol=0, atol=TOLERANCE * (np.abs(expected).max() or 1)):
            return f"in a fresh process its predictions differ by up to {np.abs(answer - expected).max():.3g}"
        return None


def _start_numba() -> None:
    """Numba sets itself up at its first compilation, which can be done before there is a model to wait for."""
    import numba

    def fill(out: np.ndarray) -> None:
        values = np.empty(out.size, np.int32)
        for index in range(out.size):
            values[index] = min(index, 1)
            out[index] = values[index]

    numba.njit(fill)(np.zeros(1))


def _answer() -> Any:
    """The model's outputs for the request on standard input, or as text why there are none."""
    gc.disable()  # The process is short-lived, and collecting would slow its imports.
    import mlflow.pyfunc
    import pandas as pd

    _start_numba()
    request = json.load(sys.stdin)
    try:
        model = mlflow.pyfunc.load_model(request["uri"])
    except Exception as error:
        # Cut before any address, which could hold a password.
        return f"{type(error).__name__}: {str(error).partition('://')[0][:MOST_ERROR_CHARACTERS]}"
    try:
        table = model.predict(pd.DataFrame(**request["rows"], dtype=object))
    except Exception as error:
        return f"{type(error).__name__} when predicting"  # The message could quote a row.
    outputs = table.filter(regex="^(probability|risk)_")
    if outputs.empty:
        outputs = table[["prediction"]]
    return outputs.to_numpy().T.tolist()


if __name__ == "__main__":
    print("\n" + json.dumps(_answer()), flush=True)
    os._exit(0)

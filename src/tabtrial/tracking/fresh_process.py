"""Loading a logged model in a process of its own, as a server would. Run as a script, this is that process."""

import gc
import json
import os
import subprocess
import sys
from typing import Any, Self

import numpy as np

TOLERANCE = 1e-6


class FreshProcess:
    """Started early, so that its imports overlap other work."""

    def __init__(self, tracking_uri: str) -> None:
        pipe, environment = (
            subprocess.PIPE,
            os.environ | {"MLFLOW_TRACKING_URI": tracking_uri, "PYTHONDONTWRITEBYTECODE": "1"},
        )
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.__exit__(None, None, None)

    def mismatch(self, model_uri: str, rows: dict[str, Any], expected: np.ndarray) -> str | None:
        """Why the model does not reproduce `expected` (laid out output by row), or None if it does."""
        printed, _ = self._process.communicate(json.dumps({"uri": model_uri, "rows": rows}).encode())
        answer = json.loads(printed.splitlines()[-1]) if self._process.returncode == 0 else "its process died"
        if isinstance(answer, str):
            return f"it does not load in a fresh process ({answer})"
        if not np.allclose(answer, expected, rtol=0, atol=TOLERANCE * (np.abs(expected).max() or 1)):
            return f"in a fresh process its predictions differ by up to {np.abs(answer - expected).max():.3g}"
        return None


def _reuse_compiled_kernels() -> None:
    """Where the model's copy of a kernel is the same code as ours, take ours: it is compiled, which saves seconds."""
    import numba

    from tabtrial.predictor import kernels

    ours = {kernel.py_func.__code__: kernel for kernel in vars(kernels).values() if hasattr(kernel, "py_func")}
    njit = numba.njit
    njit(lambda: None)()  # Numba starts up at its first call.
    numba.njit = lambda **options: lambda function: ours.get(function.__code__) or njit(**options)(function)


def _answer() -> Any:
    gc.disable()
    import mlflow.pyfunc
    import pandas as pd

    _reuse_compiled_kernels()
    request = json.load(sys.stdin)
    try:
        model = mlflow.pyfunc.load_model(request["uri"])
    except Exception as error:
        return f"{type(error).__name__}: {str(error).partition('://')[0][:200]}"
    try:
        table = model.predict(pd.DataFrame(**request["rows"], dtype=object))
    except Exception as error:
        return f"{type(error).__name__} when predicting"  # The message could quote a row.
    outputs = table.filter(regex="^probability_")
    return (table[["prediction"]] if outputs.empty else outputs).to_numpy().T.tolist()


if __name__ == "__main__":
    print("\n" + json.dumps(_answer()), flush=True)
    os._exit(0)

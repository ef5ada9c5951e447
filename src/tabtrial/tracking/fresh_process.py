"""Loading a logged model as a server would. Run as a script, this answers one request from `verifying`."""

import gc
import importlib
import json
import os
import sys
from typing import Any

import numpy as np

MOST_ERROR_CHARACTERS = 200


def _start_numba() -> None:
    """Numba sets itself up at its first compilation, which can be done before there is a model to wait for."""
    import numba

    def fill(out: np.ndarray) -> None:
        values = np.empty(out.size, np.int32)
        for index in range(out.size):
            values[index] = min(index, 1)
            out[index] = values[index]

    numba.njit(fill)(np.zeros(1))


def answer(request: dict[str, Any]) -> Any:
    """The outputs of the model at the request's "uri" for its "rows", or as text why there are none."""
    import mlflow.pyfunc
    import pandas as pd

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


def _main() -> None:
    gc.disable()  # The process is short-lived, and collecting would slow its imports.
    importlib.import_module("mlflow.pyfunc")
    _start_numba()
    print("\n" + json.dumps(answer(json.load(sys.stdin))), flush=True)
    os._exit(0)


if __name__ == "__main__":
    _main()

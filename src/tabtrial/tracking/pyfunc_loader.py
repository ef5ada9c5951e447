"""MLflow's entry point into a stored model. It is copied into the model, so its imports are relative."""

import csv
import sys
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from ..predictor import storage
from ..predictor.cells import clean_names
from ..predictor.errors import InputError
from ..predictor.model import Predictor


class ServedModel:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            return self.predictor.predict(data)
        except InputError as error:
            # The server repeats the text of its own exceptions only.
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _read_csv_as_text(csv_input: Any, schema: Any = None) -> pd.DataFrame:
    try:
        header, *rows = filter(None, csv.reader(csv_input, skipinitialspace=True))
        for number, row in enumerate(rows, 1):
            if len(row) != len(header):
                raise ValueError(f"row {number} has {len(row)} fields, but the header has {len(header)}")
    except (ValueError, csv.Error) as error:
        raise MlflowException.invalid_parameter_value(f"The request is not valid CSV: {error}") from None
    return pd.DataFrame(rows, columns=clean_names(header), dtype=object)


def _load_pyfunc(path: str) -> ServedModel:
    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        # The server's own parser turns a level called "None" or "NA" into a blank, and no signature prevents it.
        server.parse_csv_input = _read_csv_as_text  # type: ignore[attr-defined]
    predictor: Predictor = storage.load(Path(path))
    # Compile now, so that the first request is as quick as the rest.
    predictor.outputs(predictor.background.centroids)
    return ServedModel(predictor)

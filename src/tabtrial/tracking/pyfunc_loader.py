"""MLflow's entry point into a stored model. It is copied into the model, so its imports are relative."""

import csv
import io
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.types.schema import AnyType

from ..predictor import storage
from ..predictor.cells import column_name, tidy
from ..predictor.errors import InputError
from ..predictor.frames import as_rows, find_columns
from ..predictor.model import Predictor
from ..predictor.registration import WITH_VERSION, read_registration

# A request's separator is the one under which its header names most of the model's columns.
SEPARATORS = ",;\t|"
# Only the header is read to find it, and none is longer than this.
MOST_HEADER_CHARACTERS = 2**20


class ServedModel:
    """A predictor in the form that `mlflow.pyfunc` calls."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row of answers for each row of `data`. With the parameter `with_version`, each names the model too."""
        try:
            frame = as_rows(data)
            # Logged, because Python shows a repeated warning only once, and a server's operator must see each.
            values = self.predictor.read(frame, notify=logging.getLogger("tabtrial").warning)
        except InputError as error:
            # The server repeats the text of its own exceptions only.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        table = self.predictor.reply.table(self.predictor.outputs(values), frame.index)
        if params and params.get(WITH_VERSION):
            return table.assign(model_name=self.predictor.name, model_version=self.predictor.version)
        return table


def _read_csv(source: str | TextIO, names: tuple[str, ...]) -> pd.DataFrame:
    """The model's columns as text, from a request's body or, under `mlflow models predict`, from a file's path."""
    try:
        text = Path(source).read_text(encoding="utf-8") if isinstance(source, str) else source.read()
        text = text.removeprefix("\N{BYTE ORDER MARK}")
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        separator = max(SEPARATORS, key=lambda separator: len(_names_found(text, separator, names)))
        header, *rows = _rows(text, separator)
        for number, row in enumerate(rows, 1):
            if len(row) != len(header):
                raise ValueError(f"row {number} has {len(row)} fields, but the header has {len(header)}")
        frame = pd.DataFrame(rows, columns=header, dtype=object)
        return frame.iloc[:, find_columns(names, tuple(header))].set_axis(names, axis=1)
    except InputError as error:
        raise MlflowException.invalid_parameter_value(f"Error: {error}") from None
    except (ValueError, csv.Error) as error:
        raise MlflowException.invalid_parameter_value(f"The input is not valid CSV in UTF-8: {error}") from None


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))


def _names_found(text: str, separator: str, names: tuple[str, ...]) -> set[str]:
    header = next(_rows(text[:MOST_HEADER_CHARACTERS], separator), [])
    return {tidy(cell).casefold() for cell in header} & {name.casefold() for name in names}


def _take_over_csv(server: Any, names: tuple[str, ...]) -> None:
    """MLflow's parser turns a level called "None" or "NA" into a blank, and no signature or setting prevents it."""
    theirs = server.parse_csv_input

    def parse_csv_input(csv_input: Any, schema: Any = None) -> pd.DataFrame:
        inputs = [] if schema is None else schema.inputs
        is_untyped = all(isinstance(spec.type, AnyType) for spec in inputs)
        # Any other model in the process keeps MLflow's parser.
        is_ours = is_untyped and {column_name(spec.name) for spec in inputs} == set(names)
        if is_ours:
            return _read_csv(csv_input, names)
        return theirs(csv_input, schema)

    server.parse_csv_input = parse_csv_input


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow documents this name as the one that a loader module must have."""
    predictor: Predictor = storage.load(Path(path))
    predictor.name, predictor.version = read_registration(Path(path))
    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        _take_over_csv(server, predictor.schema.names)
    # Compile now, so that the first request is as quick as the rest.
    predictor.outputs(predictor.schema.read(predictor.schema.made_up_rows()))
    return ServedModel(predictor)

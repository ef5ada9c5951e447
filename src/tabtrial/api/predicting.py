"""Using a model."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabtrial import config
from tabtrial.options import Data, FilePath
from tabtrial.signatures import KeywordsOf
from tabtrial.tracking.environment import explained_failures

if TYPE_CHECKING:
    import pandas as pd

    from tabtrial.predictor.model import Predictor


@explained_failures()
def load(model: FilePath) -> "Predictor":
    """Load a model, to predict and explain in this process.

    Parameters
    ----------
    model : str or path
        A name, for its champion; "NAME@challenger"; an MLflow URI such as "models:/NAME/3"; or a model's folder.

    Returns
    -------
    Predictor
        Its `name` and `version` say what it is registered as.

    Examples
    --------
    >>> model = tabtrial.load("patients")
    >>> model.predict(frame).columns.tolist()
    ['prediction', 'probability_ill', 'probability_well']
    """
    from tabtrial.commands import predict as command

    return command.load(os.fspath(model))


@KeywordsOf(config.PredictOptions).on_rows
@explained_failures()
def predict(model: FilePath, data: Data, **options: Any) -> "pd.DataFrame":
    """Predict a table's rows, read as `tabtrial predict` reads them. Notices go to stderr.

    Parameters
    ----------
    model : str or path
        As for `load`.
    data : table or path
        The rows, or a folder of Parquet files. Column order and extra columns do not matter.

    Returns
    -------
    pandas.DataFrame
        One row for each, with a pandas frame's own index: "prediction", and "probability_<label>" for each class or
        "lower" and "upper" for a number.

    Examples
    --------
    >>> tabtrial.predict("patients", frame.head(2), keep=["age"], explain=True).columns[:2].tolist()
    ['age', 'prediction']
    """
    import pandas as pd

    return pd.concat(predict_in_blocks(model, data, **options), ignore_index=not isinstance(data, pd.DataFrame))


@KeywordsOf(config.PredictOptions).on_rows
def predict_in_blocks(model: FilePath, data: Data, **options: Any) -> "Iterator[pd.DataFrame]":
    """As `predict`, for a text or Parquet file of any size: only a block of rows is in memory at a time.

    Parameters
    ----------
    model : str or path
        As for `load`.
    data : table or path
        The rows.

    Returns
    -------
    iterator of pandas.DataFrame
        The blocks in order, indexed by the file's line or row numbers.

    Examples
    --------
    >>> sum(len(block) for block in tabtrial.predict_in_blocks("patients", "patients.csv"))
    500
    """
    from tabtrial.commands import predict as command
    from tabtrial.data.formats.folders import is_folder
    from tabtrial.report.console import Console

    parsed = config.PredictOptions.parse(options)
    if is_folder(data):
        from tabtrial.commands.predict_folder import folder_predictions

        return folder_predictions(load(model), Path(str(data)), parsed, Console(quiet=False))
    return command.predictions(load(model), data, parsed, Console(quiet=False))


@KeywordsOf(config.ExportOptions).on_export
@explained_failures()
def export(model: FilePath, output: FilePath | None = None, **options: Any) -> Path | str:
    """Write a model that was trained with `readable=` as one SQL query, or as a spreadsheet that computes it.

    The query is a SELECT over a table `input_rows`, and gives the columns that `predict` gives.

    Parameters
    ----------
    model : str or path
        As for `load`.
    output : str or path
        The file to write. Only SQL can do without.

    Returns
    -------
    Path or str
        The file; or, without one, the query.

    Examples
    --------
    >>> _ = tabtrial.run(frame, target="outcome", name="score", readable="points", trials=1, jobs=1, quiet=True)
    >>> tabtrial.export("score", format="sql").split()[0]
    'SELECT'
    """
    from tabtrial.commands import export as command

    return command.export(os.fspath(model), Path(output) if output else None, config.ExportOptions.parse(options))

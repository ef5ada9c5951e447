"""Checking a registered model on further rows."""

import os
from typing import TYPE_CHECKING, Any

from tabtrial import config
from tabtrial.options import Data, FilePath
from tabtrial.predictor.errors import DriftError, listed
from tabtrial.signatures import KeywordsOf
from tabtrial.tracking.environment import explained_failures

if TYPE_CHECKING:
    pass


@KeywordsOf(config.EvaluateOptions).on_rows
@explained_failures()
def evaluate(model: FilePath, data: Data, **options: Any) -> dict[str, Any]:
    """Assess a registered model on an external or later cohort, with each column's drift, and log it as a run.

    Parameters
    ----------
    model : str
        A name, for its champion; "NAME@challenger"; or "models:/NAME/3".
    data : table or path
        Rows that the model has not seen, with their outcomes.

    Returns
    -------
    dict
        The "cohort", "date" and "version"; "test" and "intervals"; "drift" for each column, those that "drifted", and
        those for which the rows are "too_few_to_tell"; "summary"; "cautions"; and the path of the "report".

    Examples
    --------
    >>> found = tabtrial.evaluate("patients", later, subgroups=["ward"])
    >>> found["rows"], found["drifted"]
    (200, [])
    """
    from tabtrial.commands import evaluate as command

    return command.evaluate(os.fspath(model), data, config.EvaluateOptions.parse(options))


@KeywordsOf(config.MonitorOptions).on_rows
@explained_failures()
def monitor(model: FilePath, data: Data, **options: Any) -> dict[str, Any]:
    """Look for drift in each column and in the predictions, on rows with no outcome yet, and log it as a run.

    Parameters
    ----------
    model : str
        As for `evaluate`.
    data : table or path
        A batch of rows, such as last month's.

    Returns
    -------
    dict
        The "status", which is "drift", "none" or "too few to tell"; the columns that "drifted"; what was found in all
        "columns" and in the "predictions"; a "summary"; the "run_id"; and the path of the "report".

    Raises
    ------
    DriftError
        With `fail_on_drift`, once the batch is logged.

    Examples
    --------
    >>> found = tabtrial.monitor("patients", later.assign(age=later.age + 20))
    >>> found["drifted"], found["columns"]["age"]["direction"]
    (['age'], 'higher')
    """
    from tabtrial.commands import monitor as command
    from tabtrial.report.console import Console

    parsed = config.MonitorOptions.parse(options)
    found = command.monitor(os.fspath(model), data, parsed, Console(quiet=False))
    if parsed.fail_on_drift and found["status"] == "drift":
        where = listed(found["drifted"]) or "the predictions"
        raise DriftError(f"There is drift in {where}. See {found['report']}", found)
    return found

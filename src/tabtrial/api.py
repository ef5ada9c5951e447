"""The Python interface. Keywords are the command line's options, with underscores.

The work is imported at the point of use, so that each call pays only for what it needs.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabtrial import config
from tabtrial.options import Data, FilePath, Label
from tabtrial.predictor.errors import DriftError, NotPromotedError, listed
from tabtrial.signatures import KeywordsOf
from tabtrial.tracking.environment import explained_failures

if TYPE_CHECKING:
    import pandas as pd

    from tabtrial.commands.result import RunResult
    from tabtrial.predictor.model import Predictor


@contextlib.contextmanager
def _study(kind: type[config.StudyConfig], data: Any, options: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """The table, its options, its name, the workers and the console. Workers start first, to warm up meanwhile."""
    import threadpoolctl

    from tabtrial.search.executors import open_executor

    data, options = config.expand_toml(data, options)
    parsed = kind.parse(options)
    with contextlib.closing(open_executor(parsed.jobs, parsed.scheduler)) as executor:
        from tabtrial.data.table import check_trainable, load_table
        from tabtrial.report.console import Console
        from tabtrial.search.plan import check_names

        check_names(parsed)
        table, resolved = load_table(data, parsed)
        check_trainable(table)
        console = Console(parsed.quiet)
        console.table(table)
        # The workers own the cores, and sums on one thread repeat exactly.
        with threadpoolctl.threadpool_limits(1):
            yield table, resolved, parsed.name or config.default_name(data), executor, console


@KeywordsOf(config.RunConfig).on_table
def run(data: Data, target: Label | None = None, **options: Any) -> "RunResult":
    """Tune and blend models of a table, test the winner on rows that it never saw, and register it.

    Every trial is logged to MLflow. The new version becomes the champion of its name if it passes the gate: it must
    beat a model that ignores the columns, and the present champion, by more than chance.

    Parameters
    ----------
    data : table or path
        A pandas, polars or Arrow table; a file; "builtin:breast_cancer"; a TOML file of options; or with `query`, a
        database's address.
    target : COL
        The column to predict.

    Returns
    -------
    RunResult
        `test` and `intervals` hold the scores to quote, `promoted` and `reason` the gate's verdict, and `report` the
        path of the HTML report.

    Raises
    ------
    InputError
        If the data or an option is at fault.
    NotPromotedError
        With `require_promotion`, if the gate refuses the version.

    Examples
    --------
    >>> result = tabtrial.run(frame, target="outcome", name="patients", models=["logistic"], trials=3)
    >>> result.test["roc_auc"] > 0.5
    True
    """
    return run_since(time.monotonic(), data, target=target, **options)


@explained_failures()
def run_since(started: float, data: Data, **options: Any) -> "RunResult":
    """`run`, with its time limit counted from `started` on the monotonic clock."""
    with _study(config.RunConfig, data, options) as (table, resolved, name, executor, console):
        from tabtrial.commands import run as command

        result = command.run(table, resolved, name, executor, started, console)
    if resolved.require_promotion and not result.promoted:
        raise NotPromotedError(result.verdict, result)
    return result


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


@KeywordsOf(config.TableOptions).on_table
@explained_failures()
def inspect(data: Data, target: Label | None = None, **options: Any) -> dict[str, Any]:
    """Show how a table is read, and what to be careful of. Nothing is trained or stored.

    Parameters
    ----------
    data : table or path
        As for `run`.
    target : COL
        The column to predict. With it, the task is inferred and the other columns are checked for leaks.

    Returns
    -------
    dict
        "rows"; "columns", with each one's kind and summary; "ignored", with the reasons; "findings"; and with a
        target, "task", "classes" and "positive".

    Examples
    --------
    >>> found = tabtrial.inspect(frame, target="outcome")
    >>> found["task"], found["columns"]["age"]["kind"]
    ('binary', 'number')
    """
    from tabtrial.commands import inspect as command

    table, merged = config.expand_toml(data, options | {"target": target})
    # A TOML file may hold any of the options of `run`.
    kind = config.TableOptions if table is data else config.RunConfig
    return command.inspect(table, kind.parse(merged))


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


@KeywordsOf(config.RepeatedConfig).on_table
@explained_failures()
def compare(data: Data, target: Label | None = None, **options: Any) -> dict[str, Any]:
    """Compare models, resampling methods, and default against tuned settings, under repeated cross-validation.

    Nothing is registered. Tuning happens inside each training fold, so no score comes from rows that it saw.

    Parameters
    ----------
    data : table or path
        As for `run`.
    target : COL
        The column to predict.

    Returns
    -------
    dict
        "results", best first; the "choice", which is None unless one model beats all the others; the "contenders",
        which cannot be told from the best; a "summary" in words; corrected paired "model_tests" between models, and
        "tests" of tuning and resampling; and the path of the "report".

    Examples
    --------
    >>> found = tabtrial.compare(frame, "outcome", models=["logistic"], resampling=["none"], trials=2, repeats=1)
    >>> sorted(row["tuning"] for row in found["results"])
    ['default', 'tuned']
    """
    with _study(config.RepeatedConfig, data, options | {"target": target}) as study:
        from tabtrial.commands import compare as command

        return command.compare(*study)


@KeywordsOf(config.RepeatedConfig).on_table
@explained_failures()
def features(data: Data, target: Label | None = None, **options: Any) -> dict[str, Any]:
    """Find how few columns will do: each one's own score, the score at each subset size, and odds ratios.

    Parameters
    ----------
    data : table or path
        As for `run`.
    target : COL
        The column to predict.

    Returns
    -------
    dict
        "models", with each one's "single" columns, "sizes" and smallest good "subset"; "odds_ratios", or
        "coefficients" for a number; and the path of the "report".

    Examples
    --------
    >>> found = tabtrial.features(frame, "outcome", outer_folds=3, repeats=1)
    >>> "age" in found["models"]["logistic"]["subset"]
    True
    """
    with _study(config.RepeatedConfig, data, options | {"target": target}) as study:
        from tabtrial.commands import features as command

        return command.features(*study)


@explained_failures()
def leaderboard(name: str) -> list[dict[str, Any]]:
    """Rank the studies of a name's latest search. The search selected on these scores, so they are optimistic.

    Parameters
    ----------
    name : str
        The name that was given to `run`.

    Returns
    -------
    list of dict
        One for each study, best first: its "best" trial, that trial's "cv" score, the "default" configuration's, and
        the counts of "trials", "pruned" and "failed".

    Examples
    --------
    >>> tabtrial.leaderboard("patients")[0]["metric"]
    'log_loss'
    """
    from tabtrial.commands import catalogue

    return catalogue.leaderboard(name)


@KeywordsOf(config.ReportOptions).on_report
@explained_failures()
def export_report(name: str, output: FilePath | None = None, **options: Any) -> Path:
    """Write a search's report, or another command's page, with its figures and tables in a folder beside it.

    An earlier export's files are removed from that folder. Your own are neither removed nor overwritten.

    Parameters
    ----------
    name : str
        A name, for its latest page; a version, as "NAME@champion" or "models:/NAME/3"; or "runs:/" and the "run_id"
        of any result.
    output : path
        The HTML file to write (default: NAME-report.html, or NAME-v3-report.html).

    Returns
    -------
    pathlib.Path
        The HTML file.

    Examples
    --------
    >>> tabtrial.export_report("patients", "paper.html").name
    'paper.html'
    >>> _ = tabtrial.evaluate("patients", later)
    >>> tabtrial.export_report("patients", of="evaluate").name
    'patients-evaluate-report.html'
    """
    from tabtrial.commands import export_report as command

    return command.export_report(name, Path(output) if output else None, config.ReportOptions.parse(options).of)


@explained_failures()
def searches(name: str) -> list[dict[str, Any]]:
    """List a name's searches side by side. Scores on different data are not comparable; the gate compares fairly.

    Parameters
    ----------
    name : str
        The name that was given to `run`.

    Returns
    -------
    list of dict
        One for each search, oldest first: its "status", "version" and "aliases", a digest of its "data", its "winner",
        its "test" score, the optimistic "cv" score, its "options" and its "run_id".

    Examples
    --------
    >>> [search["version"] for search in tabtrial.searches("patients")]
    [1, 2]
    """
    from tabtrial.commands import catalogue

    return catalogue.searches(name)


@KeywordsOf(config.PruneOptions).on_name
@explained_failures()
def prune(name: str, **options: Any) -> dict[str, Any]:
    """Show which searches nothing needs, and with `yes`, delete them for good with their trials and versions.

    What an alias, a rollback, another name or `resume` needs is always kept.

    Parameters
    ----------
    name : str
        The name that was given to `run`.

    Returns
    -------
    dict
        The unneeded "searches" and the "bytes" of their files, whether they were "deleted", and those "kept".

    Examples
    --------
    >>> tabtrial.prune("patients")["deleted"]
    False
    """
    from tabtrial.commands import prune as command

    return command.prune(name, config.PruneOptions.parse(options).yes)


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


@explained_failures()
def versions(name: str) -> dict[str, Any]:
    """List a name's registered versions, and who moved its aliases, when and why.

    Parameters
    ----------
    name : str
        The name that was given to `run`.

    Returns
    -------
    dict
        "versions", oldest first, each with its "aliases", "test" score and the gate's "reason"; and "history".

    Examples
    --------
    >>> tabtrial.versions("patients")["versions"][0]["version"]
    1
    """
    from tabtrial.commands import catalogue

    return catalogue.versions(name)


@KeywordsOf(config.PromoteOptions).on_version
@explained_failures()
def promote(name: str, version: int, **options: Any) -> dict[str, Any]:
    """Make a version the champion, if it passes the gate or `force` is given. A running server must be restarted.

    Parameters
    ----------
    name : str
        The name that was given to `run`.
    version : int
        The version's number.

    Returns
    -------
    dict
        "name", "version", whether it was "promoted", and the "reason".

    Examples
    --------
    >>> tabtrial.promote("patients", 2, force=True, reason="reviewed")["promoted"]
    True
    """
    from tabtrial.registry import promotion

    return promotion.promote(name, version, config.PromoteOptions.parse(options))


@explained_failures()
def rollback(name: str, reason: str | None = None) -> dict[str, Any]:
    """Return to the previous champion. Calling it again goes further back.

    Parameters
    ----------
    name : str
        The name that was given to `run`.
    reason : str
        Why, for the history.

    Returns
    -------
    dict
        As for `promote`.

    Examples
    --------
    >>> tabtrial.rollback("patients", reason="worse on the new ward")["version"]
    1
    """
    from tabtrial.registry import promotion

    return promotion.rollback(name, reason)

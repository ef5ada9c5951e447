"""Looking at a table, and training on it."""

import contextlib
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tabtrial import config, locations
from tabtrial.options import Data, Label
from tabtrial.predictor.errors import NotPromotedError
from tabtrial.signatures import KeywordsOf
from tabtrial.tracking.environment import explained_failures

if TYPE_CHECKING:
    from tabtrial.commands.result import RunResult


@contextlib.contextmanager
def _study(
    kind: type[config.StudyConfig], data: Any, options: dict[str, Any], may_fork: bool = False
) -> Iterator[tuple[Any, ...]]:
    """The table, its options, its name, the workers and the console. Workers start first, to warm up meanwhile."""
    import threadpoolctl

    from tabtrial.search.executors import open_executor

    data, options = locations.expand_toml(data, options)
    parsed = kind.parse(options)
    with contextlib.closing(open_executor(parsed.jobs, parsed.scheduler, may_fork)) as executor:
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
            yield table, resolved, parsed.name or locations.default_name(data), executor, console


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
    return run_since(time.monotonic(), False, data, target=target, **options)


@explained_failures()
def run_since(started: float, may_fork: bool, data: Data, **options: Any) -> "RunResult":
    """`run`, with its time limit counted from `started` on the monotonic clock. See `processes.prepare_to_fork`."""
    with _study(config.RunConfig, data, options, may_fork) as (table, resolved, name, executor, console):
        from tabtrial.commands import run as command

        result = command.run(table, resolved, name, executor, started, console, may_fork)
    if resolved.require_promotion and not result.promoted:
        raise NotPromotedError(result.verdict, result)
    return result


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

    table, merged = locations.expand_toml(data, options | {"target": target})
    # A TOML file may hold any of the options of `run`.
    kind = config.TableOptions if table is data else config.RunConfig
    return command.inspect(table, kind.parse(merged))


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

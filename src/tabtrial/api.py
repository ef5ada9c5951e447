"""The Python interface. Keywords are the command line's options, with underscores.

Workflows are imported at the point of use, so that each call pays only for what it needs.
"""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from tabtrial import config
from tabtrial.predictor.errors import NotPromotedError
from tabtrial.tracking.environment import explained_failures

if TYPE_CHECKING:
    import pandas as pd

    from tabtrial.predictor.model import Predictor
    from tabtrial.workflows.result import RunResult

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _explained(function: Callable[_P, _R]) -> Callable[_P, _R]:
    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with explained_failures():
            return function(*args, **kwargs)

    return call


@contextlib.contextmanager
def _study(kind: type[config.StudyConfig], data: Any, options: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """The table, its options, its name, the workers and the console. Workers start first, to warm up meanwhile."""
    import threadpoolctl

    from tabtrial.search.executors import open_executor

    data, options = config.expand_toml(data, options)
    parsed = kind.parse(options)
    with contextlib.closing(open_executor(parsed.jobs, parsed.scheduler)) as executor:
        from tabtrial.data.table import check_trainable, load_table
        from tabtrial.search.plan import check_names
        from tabtrial.workflows.console import Console

        check_names(parsed)
        table, resolved = load_table(data, parsed)
        check_trainable(table)
        console = Console(parsed.quiet)
        console.table(table)
        # The workers own the cores, and sums on one thread repeat exactly.
        with threadpoolctl.threadpool_limits(1):
            yield table, resolved, parsed.name or config.default_name(data), executor, console


@_explained
def run(data: Any, target: str | None = None, *, _started: float | None = None, **options: Any) -> "RunResult":
    """Search, blend, test, register, gate and report. `data` is a DataFrame, a table's path or a TOML file's."""
    started = _started or time.monotonic()
    with _study(config.RunConfig, data, options | {"target": target}) as (table, resolved, name, executor, console):
        from tabtrial.workflows import run as workflow

        result = workflow.run(table, resolved, name, executor, started, console)
    if resolved.require_promotion and not result.promoted:
        raise NotPromotedError(result.verdict, result)
    return result


@_explained
def load(model: str | os.PathLike[str]) -> "Predictor":
    """A name's champion, an MLflow model URI such as `models:/name/3`, or a model's folder."""
    from tabtrial.workflows import prediction

    return prediction.load(os.fspath(model))


@_explained
def inspect(data: Any, target: str | None = None, **options: Any) -> dict[str, Any]:
    """How a table is read, with its findings. Nothing is trained."""
    from tabtrial.workflows import inspection

    table, merged = config.expand_toml(data, options | {"target": target})
    kind = config.TableOptions if table is data else config.RunConfig
    return inspection.inspect(table, kind.parse(merged))


@_explained
def predict(model: str, data: Any, **options: Any) -> "pd.DataFrame":
    """Predictions for a file or a table, read as `tabtrial predict` reads it. A pandas frame's index is kept."""
    import pandas as pd

    return pd.concat(predict_in_blocks(model, data, **options), ignore_index=not isinstance(data, pd.DataFrame))


def predict_in_blocks(model: str, data: Any, **options: Any) -> "Iterator[pd.DataFrame]":
    """As `predict`, for a file of any size."""
    from tabtrial.workflows import prediction
    from tabtrial.workflows.console import Console

    parsed = config.PredictOptions.parse(options)
    return prediction.predictions(load(model), data, parsed, Console(quiet=False))


@_explained
def evaluate(model: str, data: Any, **options: Any) -> dict[str, Any]:
    """Assess a registered model on another cohort, with each column's drift, and log it."""
    from tabtrial.workflows import external

    return external.evaluate(model, data, config.EvaluateOptions.parse(options))


@_explained
def compare(data: Any, target: str | None = None, **options: Any) -> dict[str, Any]:
    """Models by resampling by default or tuned, under repeated cross-validation."""
    with _study(config.RepeatedConfig, data, options | {"target": target}) as study:
        from tabtrial.workflows import comparison

        return comparison.compare(*study)


@_explained
def features(data: Any, target: str | None = None, **options: Any) -> dict[str, Any]:
    """Each column's own score, the score at each subset size, and odds ratios."""
    with _study(config.RepeatedConfig, data, options | {"target": target}) as study:
        from tabtrial.workflows import subsets

        return subsets.features(*study)


@_explained
def leaderboard(name: str) -> list[dict[str, Any]]:
    """The latest search's studies, best first."""
    from tabtrial.workflows import catalogue

    return catalogue.leaderboard(name)


@_explained
def export_report(name: str, output: str | os.PathLike[str] | None = None) -> Path:
    """Write the latest search's report, and its figures and tables as SVG and CSV beside it."""
    from tabtrial.workflows import catalogue

    return catalogue.export_report(name, Path(output) if output else None)


@_explained
def versions(name: str) -> dict[str, Any]:
    """The registered versions, and the history of their aliases."""
    from tabtrial.workflows import catalogue

    return catalogue.versions(name)


@_explained
def promote(name: str, version: int, **options: Any) -> dict[str, Any]:
    """Make a version champion, through the gate unless `force=True`."""
    from tabtrial.workflows import catalogue

    return catalogue.promote(name, version, config.PromoteOptions.parse(options))


@_explained
def rollback(name: str, reason: str | None = None) -> dict[str, Any]:
    """Return to the previous champion."""
    from tabtrial.workflows import catalogue

    return catalogue.rollback(name, reason)

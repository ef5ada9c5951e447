"""Nested cross-validation: the whole search, repeated in outer folds."""

import dataclasses
import math
import time

import numpy as np

from tabtrial.config import RunConfig
from tabtrial.data.encoding import table_values
from tabtrial.data.table import Table
from tabtrial.evaluation.metrics import Scorer
from tabtrial.evaluation.splits import Splitter
from tabtrial.search.executors import Executor
from tabtrial.search.schedules import Budget
from tabtrial.workflows.console import Console
from tabtrial.workflows.fitting import Prepared, fit_model
from tabtrial.workflows.workspace import Workspace


def outer_predictions(
    table: Table, config: RunConfig, executor: Executor, workspace: Workspace, deadline: float, console: Console
) -> tuple[dict[str, Scorer], np.ndarray]:
    """Each row's outputs from a search that never saw it, for the model and baselines; and its interval's radius."""
    rows, radii = np.arange(len(table.y)), np.zeros(len(table.y))
    folds = Splitter(table.y, table.units, seed=config.seed).folds(rows, config.nested or 0, complete=True)
    pooled: dict[str, Scorer] = {}
    for index, (train, test) in enumerate(folds):
        console.say(f"Outer fold {index + 1} of {len(folds)}")
        # The final search takes a share like any other.
        share = (deadline - time.monotonic()) / (len(folds) + 1 - index) if deadline < math.inf else math.inf
        prepared, cache = Prepared.of(table, train, config), workspace.cache(f"outer-{index}")
        done = cache.folder / f"searched-{config.trials}-{config.time_limit}"
        model = fit_model(
            prepared,
            executor,
            cache,
            Budget(time.monotonic() + share),
            on_searched=done.touch,
            is_searched=done.exists(),
        )
        radii[test] = model.predictor.interval_radius
        for name, scorer in model.scorers(table_values(table, prepared.schema, test), table.y[test]).items():
            empty = dataclasses.replace(
                scorer, y=table.y, outputs=np.zeros((table.target.size, len(rows))), decisions=0 * rows
            )
            whole = pooled.setdefault(name, empty)
            assert whole.decisions is not None
            whole.outputs[:, test], whole.decisions[test] = scorer.outputs, scorer.decisions
    return pooled, radii

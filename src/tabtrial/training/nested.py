"""Nested cross-validation: the whole search, repeated in outer folds."""

import time

import numpy as np

from tabtrial.data.encoding import table_values
from tabtrial.evaluation.splits import Splitter
from tabtrial.search.executors import Executor
from tabtrial.search.schedules import Budget
from tabtrial.training.fitting import fit_model
from tabtrial.training.journal import Journal
from tabtrial.training.predictions import Predictions
from tabtrial.training.preparation import Prepared
from tabtrial.training.setup import Setup


def nested_predictions(setup: Setup, executor: Executor, journal: Journal, deadline: float) -> Predictions:
    """Each row's predictions from a search that never saw it. The final search's share of the time is left over."""
    table = setup.table
    config = setup.config
    rows = np.arange(len(table.outcomes))
    folds = Splitter(table.outcomes, seed=config.seed).folds(rows, setup.design.n_outer_folds, complete=True)
    parts = []
    for index, (train, test) in enumerate(folds):
        journal.say(f"Outer fold {index + 1} of {len(folds)}")
        n_searches_left = len(folds) - index + 1
        seconds = (deadline - time.monotonic()) / n_searches_left
        prepared = Prepared.of(table, train, config)
        cache = journal.cache(f"outer-{index}")
        # Named by the budget, so that a larger one extends this fold's search too.
        done = cache.folder / f"searched-{config.trials}-{config.time_limit}"
        budget = Budget(time.monotonic() + seconds)
        model = fit_model(prepared, executor, cache, budget, on_searched=done.touch, is_searched=done.exists())
        parts.append(Predictions.of(model, table_values(table, prepared.schema, test), table.outcomes[test]))
    return Predictions.pooled(parts, [test for _, test in folds], table.outcomes)

"""Repeated cross-validation of whole searches, which `compare` and `features` share."""

import dataclasses
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

import numpy as np

from tabtrial.config import RepeatedConfig, SearchOptions
from tabtrial.data.encoding import table_values
from tabtrial.data.leaks import find_leaks
from tabtrial.data.table import Table
from tabtrial.evaluation.splits import Fold, Splitter
from tabtrial.logged_options import as_record
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.target import decide
from tabtrial.records.scores import report_path
from tabtrial.report.console import Console
from tabtrial.report.document import Document
from tabtrial.search.cache import Cache
from tabtrial.search.coordinator import Search
from tabtrial.search.driver import run_searches
from tabtrial.search.executors import Executor, InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.search.selection import choose_winner
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.store import KIND_TAG, PARENT_TAG, Store
from tabtrial.training.preparation import Prepared

# Few, since a whole search runs inside every outer fold, and the outer folds give the scores.
INNER_FOLDS = 3


@dataclasses.dataclass(frozen=True)
class FoldScore:
    """A winner's predictions for an outer fold, the metric that it won on, and its loss in the inner folds."""

    scorer: Scorer
    metric: Metric
    inner_loss: float


def outer_folds(table: Table, config: RepeatedConfig) -> list[Fold]:
    """The folds of every repeat, one after the other."""
    outcomes = table.outcomes
    folds = []
    for seed in range(config.seed, config.seed + config.repeats):
        folds += Splitter(outcomes, seed=seed).folds(np.arange(len(outcomes)), config.outer_folds, complete=True)
    # One score has no spread from which to take an interval.
    if sum(outcomes.task.can_be_scored(outcomes[test]) for _, test in folds) < 2:
        raise InputError("Fewer than two folds hold more than one class. Check --group, or use fewer --outer-folds.")
    return folds


def inner_options(config: RepeatedConfig, model: Any, **changes: Any) -> RepeatedConfig:
    """The options of a search of one model, given by name or as a family, inside an outer fold."""
    name = getattr(model, "name", model)
    params = {key: value for key, value in (config.params or {}).items() if key.partition(".")[0] == name}
    return dataclasses.replace(
        config, models=(model,), ensembles=("none",), folds=config.folds or INNER_FOLDS, params=params, **changes
    )


def search_and_score(table: Table, fold: Fold, options: SearchOptions) -> FoldScore:
    """Search on the fold's training rows, in this process, and predict its other rows."""
    train, test = fold
    prepared = Prepared.of(table, train, options)
    dataset = prepared.dataset
    with tempfile.TemporaryDirectory() as scratch:
        search = Search(dataset, prepared.plan, InlineExecutor(), Cache(Path(scratch)), Budget())
        run_searches([search])
        winner = choose_winner(search, None)
    values = table_values(table, prepared.schema, test)
    outputs = winner.ensemble.outputs(prepared.schema.features(values))
    weights = prepared.plan.class_weights(dataset.validated, winner.out_of_fold)
    scorer = Scorer(table.outcomes[test], outputs, decide(outputs, weights))
    metric = prepared.plan.metric
    # To leave out the folds on which a scorer fails would flatter the model.
    if metric.users_scorer and scorer.outcomes.task.can_be_scored(scorer.outcomes) and not scorer.values([metric]):
        raise InputError(metric.failure("the predictions for one of the folds"))
    return FoldScore(scorer, metric, winner.record.rank[0])


def map_over_workers(
    executor: Executor, table: Table, function: Callable[[Table, Any], Any], tasks: Sequence[Any], console: Console
) -> list[Any]:
    """`function(table, task)` for each task, in order. The table is sent to each worker once."""
    with tempfile.TemporaryDirectory() as scratch:
        # The workers need only the cleaned columns.
        executor.share(dataclasses.replace(table, raw=table.raw.iloc[:0]), Path(scratch))
        futures = [executor.submit(function, task) for task in tasks]
        for done, future in enumerate(as_completed(futures), 1):
            future.result()  # A failure is raised now, and not once all the others are done.
            console.status(f"{done} of {len(tasks)} done")
    return [future.result() for future in futures]


def check_data(table: Table, config: RepeatedConfig, console: Console) -> list[str]:
    """Show what the checks of the data find, and return the findings that a report must caution about."""
    findings = table.findings + find_leaks(table, config.allow)
    console.notices(findings)
    return [finding.message for finding in findings if finding.severity != "note"]


def log_study(
    store: Store, experiment: str, kind: str, config: RepeatedConfig, document: Document, children: dict[str, Entry]
) -> dict[str, str]:
    """Log a run with its report, and a child run for each entry. Returns its id and the report's path."""
    run = store.start_run(experiment, kind, {KIND_TAG: kind})
    files = document.files()
    store.log(run, Entry(as_record(config), files=files))
    for name, entry in children.items():
        child = store.start_run(experiment, name, {KIND_TAG: f"{kind} result", PARENT_TAG: run.info.run_id})
        store.log(child, entry)
        store.end_run(child)
    store.end_run(run)
    return {"run_id": run.info.run_id, "report": report_path(store, run, files["report.html"])}

"""`compare`: models by resampling by default or tuned, with corrected paired tests."""

import dataclasses
import itertools
import threading
import time
from typing import Any, NamedTuple, Self

import pandas as pd
import psutil

from tabtrial.commands.repeated import (
    check_data,
    inner_options,
    log_study,
    map_over_workers,
    outer_folds,
    search_and_score,
)
from tabtrial.config import RepeatedConfig
from tabtrial.data.findings import counted
from tabtrial.data.table import Table
from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.ranking import contenders, model_tests, paired_tests
from tabtrial.evaluation.splits import Fold, is_stratified
from tabtrial.evaluation.statistics import fold_estimate
from tabtrial.families import FAMILIES
from tabtrial.metrics import by_class_metrics, metrics_of
from tabtrial.metrics.base import Metric
from tabtrial.notation import PValue
from tabtrial.report import figures
from tabtrial.report.choice import choice_sentences
from tabtrial.report.console import Console
from tabtrial.report.document import Block, Bullets, Document, Figure, Grid, Text
from tabtrial.search.executors import Executor
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.store import Store
from tabtrial.training.preparation import Prepared

# The models and methods that studies of imbalanced data most often compare. A task that lacks some of the
# models gets its plain one too.
DEFAULT_MODELS = ("decision_tree", "random_forest", "adaboost", "gradient_boosting", "xgboost")
DEFAULT_RESAMPLING = ("none", "smote", "ros", "rus")
# Few, since they are run for every model, method and fold.
DEFAULT_TRIALS = 12
# Shown beside the chosen metric, where the task has them. More would not fit a terminal.
ALSO_SHOWN = ("accuracy", "balanced_accuracy", "roc_auc", "log_loss", "mae", "r2", "uno_c")
# Often enough to catch the peak of a short fit.
SECONDS_BETWEEN_READINGS = 0.02
BYTES_IN_MB = 2**20
# What a fold costs, as opposed to how it scores.
COSTS = ("seconds", "peak_memory_mb")


class Cell(NamedTuple):
    """One of the combinations that are compared. `tuning` is "default" or "tuned"."""

    model: str
    resampling: str
    tuning: str

    @classmethod
    def of(cls, result: dict[str, Any]) -> Self:
        """The cell that a row of the results is about."""
        return cls(*(result[field] for field in cls._fields))

    @property
    def label(self) -> str:
        """Its name in tables and in MLflow."""
        return " / ".join(self)


def compare(table: Table, config: RepeatedConfig, name: str, executor: Executor, console: Console) -> dict[str, Any]:
    """Score every cell on the same outer folds, test their differences, and log it all as a run."""
    config = _with_defaults(config, table)
    folds = outer_folds(table, config)
    first_train, _ = folds[0]
    plan = Prepared.of(table, first_train, config).plan
    metric = plan.metric
    cautions = check_data(table, config, console)
    store = Store(create=True)
    experiment = store.experiment(name, table.target.name)

    # The first trial of a study is its default configuration.
    trials = {"default": 1, "tuned": config.trials}
    searches = {}
    for family, resampling, tuning in itertools.product(plan.families, plan.resampling, trials):
        cell = Cell(family.name, resampling, tuning)
        searches[cell] = inner_options(config, family, resampling=(resampling,), trials=trials[tuning])
    scores = _scores_by_cell(table, folds, searches, executor, console)
    ranked = sorted(scores, key=lambda cell: metric.as_loss(scores[cell][metric.name].mean()))
    results = [_result(cell, scores[cell], table, metric, config.outer_folds) for cell in ranked]
    found = {
        "name": name,
        "metric": metric.name,
        "lower_is_better": metric.lower_is_better,
        "folds": len(folds),
        "results": results,
        "cautions": cautions,
    }
    by_fold = {cell: scores[cell][metric.name] for cell in ranked}
    found |= _between_models(by_fold, config.outer_folds) | {"tests": _within_models(by_fold, config.outer_folds)}
    found["summary"] = choice_sentences(found)

    document = _document(found, _design(table, folds, config))
    children = {Cell.of(result).label: _entry(result) for result in results}
    return found | log_study(store, experiment, "comparison", config, document, children)


def _with_defaults(config: RepeatedConfig, table: Table) -> RepeatedConfig:
    resampling = DEFAULT_RESAMPLING if table.outcomes.task.can_rebalance else ("none",)
    task = table.outcomes.task
    usual = tuple(name for name in DEFAULT_MODELS if task.name in FAMILIES[name].tasks)
    if usual != DEFAULT_MODELS:
        usual = (task.plain_family, *usual)
    return dataclasses.replace(
        config,
        models=config.models or usual,
        resampling=config.resampling or resampling,
        trials=config.trials or DEFAULT_TRIALS,
    )


def _scores_by_cell(
    table: Table, folds: list[Fold], searches: dict[Cell, RepeatedConfig], executor: Executor, console: Console
) -> dict[Cell, pd.DataFrame]:
    """For each cell, a row for each fold and a column for each score or cost."""
    jobs = [(fold, options) for options in searches.values() for fold in folds]
    measured = pd.DataFrame(map_over_workers(executor, table, _measure, jobs, console))
    scores = {}
    for index, cell in enumerate(searches):
        start = index * len(folds)
        scores[cell] = measured.iloc[start : start + len(folds)].reset_index(drop=True)
    return scores


def _measure(table: Table, job: tuple[Fold, RepeatedConfig]) -> dict[str, float]:
    """In a worker: one fold's scores and costs, and each class's scores under keys such as "recall/2"."""
    process = psutil.Process()
    peak = process.memory_info().rss
    finished = threading.Event()

    def watch_memory() -> None:
        nonlocal peak
        while not finished.wait(SECONDS_BETWEEN_READINGS):
            peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch_memory, daemon=True).start()
    started = time.perf_counter()
    try:
        fold = search_and_score(table, *job)
    finally:
        finished.set()
    task = table.outcomes.task
    scores = fold.scorer.values(metrics_of(task, fold.metric))
    scores["seconds"] = time.perf_counter() - started
    scores["peak_memory_mb"] = peak / BYTES_IN_MB
    for metric in by_class_metrics(task):
        for code, value in enumerate(fold.scorer.by_class(metric.name)[0].tolist()):
            scores[f"{metric.name}/{code}"] = value
    return scores


def _result(cell: Cell, folds: pd.DataFrame, table: Table, metric: Metric, n_folds: int) -> dict[str, Any]:
    """A cell's means over the folds that define each score."""
    task = table.outcomes.task
    means = folds.mean().dropna().to_dict()
    estimate = fold_estimate(folds[metric.name].dropna().to_numpy(), n_folds)
    by_class = {}
    for code, label in enumerate(table.target.classes):
        by_class[str(label)] = {each.name: means.get(f"{each.name}/{code}") for each in by_class_metrics(task)}
    return cell._asdict() | {
        "interval": [estimate.low, estimate.high],
        "seconds": means["seconds"],
        "peak_memory_mb": float(folds["peak_memory_mb"].max()),
        "scores": {each.name: means[each.name] for each in metrics_of(task, metric) if each.name in means},
        "classes": by_class,
    }


def _between_models(ranked: dict[Cell, pd.Series], n_folds: int) -> dict[str, Any]:
    """Each model stands at its best cell. There is a "choice" only if one beats all the others."""
    best: dict[str, pd.Series] = {}
    for cell, scores in ranked.items():
        best.setdefault(cell.model, scores)
    tests = model_tests(best, n_folds)
    leading = contenders(next(iter(best)), tests)
    choice = leading[0] if tests and len(leading) == 1 else None
    return {"model_tests": tests, "contenders": leading, "choice": choice}


def _within_models(scores: dict[Cell, pd.Series], n_folds: int) -> list[dict[str, Any]]:
    """Tuned against default, and each resampling against none. Holm's correction covers them all."""
    tuned = [cell for cell in scores if cell.tuning == "tuned"]
    pairs = [("tuning", cell, cell._replace(tuning="default")) for cell in tuned]
    for cell in tuned:
        plain = cell._replace(resampling="none")
        if plain != cell and plain in scores:
            pairs.append(("resampling", cell, plain))
    tests = paired_tests([(scores[ours], scores[theirs]) for _, ours, theirs in pairs], n_folds)
    return [
        {"model": ours.model, "change": change, "a": ours.label, "b": theirs.label} | test
        for (change, ours, theirs), test in zip(pairs, tests, strict=True)
    ]


def _entry(result: dict[str, Any]) -> Entry:
    scores = {f"test_{name}": value for name, value in result["scores"].items()}
    costs = {name: result[name] for name in COSTS}
    return Entry(Cell.of(result)._asdict(), scores | costs)


def results_frame(results: list[dict[str, Any]], metric: str) -> pd.DataFrame:
    """The results as a table: each cell, its `metric` with an interval, a few other scores, and its costs."""
    lines = []
    for result in results:
        scores = result["scores"]
        line = Cell.of(result)._asdict()
        line[metric] = Estimate(scores[metric], *result["interval"])
        line |= {name: scores[name] for name in ALSO_SHOWN if name in scores and name != metric}
        line["seconds"] = result["seconds"]
        line["peak MB"] = round(result["peak_memory_mb"])
        lines.append(line)
    return pd.DataFrame(lines)


def tests_grids(found: dict[str, Any]) -> list[Grid]:
    """The paired tests between models, if there are several, and those within each."""
    how = f"{found['metric']} of a minus b, with Nadeau-Bengio t-tests and Holm's correction."
    within = Grid("tests", _tests_frame(found["tests"], "a", "b"), f"Tuning and resampling: {how}")
    if not found["model_tests"]:
        return [within]
    between = _tests_frame(found["model_tests"], "model_a", "model_b")
    return [Grid("model_tests", between, f"Models, each at its best: {how}"), within]


def _tests_frame(tests: list[dict[str, Any]], a: str, b: str) -> pd.DataFrame:
    lines = [[test[a], test[b], test["difference"], PValue(test["p"]), PValue(test["p_holm"])] for test in tests]
    return pd.DataFrame(lines, columns=["a", "b", "difference", "p", "p_holm"])


def _design(table: Table, folds: list[Fold], config: RepeatedConfig) -> str:
    """How the comparison was made, in words."""
    kind = "Stratified" if is_stratified(table.outcomes, [test for _, test in folds]) else "Random"
    repeats = "run once" if config.repeats == 1 else f"repeated {config.repeats} times"
    trials = counted(config.trials or DEFAULT_TRIALS, "Optuna trial")
    weighting = f" Fits and scores are weighted by {config.weights}." if config.weights else ""
    return (
        f"{kind} {config.outer_folds}-fold cross-validation, {repeats}. "
        f"Tuning ran {trials} inside each training fold, so no score comes from rows that it saw. "
        f"The top row was picked from many, which flatters it a little.{weighting}"
    )


def _document(found: dict[str, Any], design: str) -> Document:
    metric = found["metric"]
    frame = results_frame(found["results"], metric)
    series: dict[str, dict[str, Estimate]] = {}
    by_class = []
    for result, estimate in zip(found["results"], frame[metric], strict=True):
        cell = Cell.of(result)
        series.setdefault(cell.tuning, {})[f"{cell.model} / {cell.resampling}"] = estimate
        by_class += [cell._asdict() | {"class": label} | scores for label, scores in result["classes"].items()]
    about_results = (
        "Means over the folds, with corrected 95% intervals. Seconds are for one fold; memory is the worker's peak."
    )
    sections: dict[str, list[Block]] = {
        "Summary": [*map(Text, found["summary"]), Bullets(found["cautions"], is_caution=True)],
        "Results": [
            Text(design),
            Figure("comparison", figures.intervals(series, found["name"], metric)),
            Grid("results", frame, about_results),
        ],
        "Paired tests": [*tests_grids(found)],
    }
    if by_class:
        sections["By class"] = [Grid("classes", pd.DataFrame(by_class), "Each class against the rest.")]
    return Document(f"{found['name']}: comparison", sections)

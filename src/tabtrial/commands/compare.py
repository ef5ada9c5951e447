"""`compare`: models by resampling by default or tuned, with corrected paired tests."""

import dataclasses
import itertools
import threading
import time
from typing import Any

import pandas as pd
import psutil

from tabtrial.commands.repeated import (
    checked_findings,
    inner_options,
    log_study,
    map_over_workers,
    outer_folds,
    search_and_score,
)
from tabtrial.config import RepeatedConfig
from tabtrial.data.table import Table
from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.splits import Fold, is_stratified
from tabtrial.evaluation.statistics import corrected_p_value, fold_estimate, holm
from tabtrial.metrics import by_class_metrics, metrics_of
from tabtrial.report import figures
from tabtrial.report.console import Console
from tabtrial.report.document import Bullets, Document, Figure, Grid, Text
from tabtrial.search.executors import Executor
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.store import Store
from tabtrial.training.preparation import Prepared

DEFAULT_MODELS = ("decision_tree", "random_forest", "adaboost", "gradient_boosting", "xgboost")
DEFAULT_RESAMPLING, DEFAULT_TRIALS = ("none", "smote", "ros", "rus"), 12
KEYS = ["model", "resampling", "tuning"]


def _measure(table: Table, task: tuple[Fold, RepeatedConfig]) -> dict[str, float]:
    process, finished = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch_memory() -> None:
        while not finished.wait(0.02):
            readings[0] = max(readings[0], process.memory_info().rss)

    threading.Thread(target=watch_memory, daemon=True).start()
    started = time.perf_counter()
    try:
        fold = search_and_score(table, *task)
    finally:
        finished.set()
    scorer = fold.scorer
    scores = scorer.values(metrics_of(table.outcomes.task, fold.metric)) | {
        "seconds": time.perf_counter() - started,
        "peak_memory_mb": readings[0] / 2**20,
    }
    for name in (metric.name for metric in by_class_metrics(table.outcomes.task)):
        scores |= {f"{name}/{code}": value for code, value in enumerate(scorer.by_class(name)[0].tolist())}
    return scores


def compare(table: Table, config: RepeatedConfig, name: str, executor: Executor, console: Console) -> dict[str, Any]:
    config = dataclasses.replace(
        config,
        models=config.models or DEFAULT_MODELS,
        resampling=config.resampling or (DEFAULT_RESAMPLING if table.outcomes.task.can_rebalance else ("none",)),
        trials=config.trials or DEFAULT_TRIALS,
    )
    folds = outer_folds(table, config)
    plan = Prepared.of(table, folds[0][0], config).plan
    findings, store = checked_findings(table, config, console), Store(create=True)
    experiment = store.experiment(name, table.target.name)
    cells = list(itertools.product(plan.families, plan.resampling, ("default", "tuned")))
    tasks = [
        (
            fold,
            inner_options(config, family, resampling=(resampling,), trials=config.trials if tuning == "tuned" else 1),
        )
        for family, resampling, tuning in cells
        for fold in folds
    ]
    index = pd.MultiIndex.from_tuples([(family.name, *rest) for family, *rest in cells for _ in folds], names=KEYS)
    scores = pd.DataFrame(map_over_workers(executor, table, _measure, tasks, console), index)
    by_cell = {key: part.reset_index(drop=True) for key, part in scores.groupby(KEYS, sort=False)}
    by_cell = dict(sorted(by_cell.items(), key=lambda item: plan.metric.as_loss(item[1][plan.metric.name].mean())))
    results = [_result(key, part, table, plan.metric.name, config.outer_folds) for key, part in by_cell.items()]
    tests = _paired_tests({key: part[plan.metric.name] for key, part in by_cell.items()}, config.outer_folds)
    cautions = [finding.message for finding in findings if finding.severity != "note"]
    design = "Stratified" if is_stratified(table.outcomes, [test for _, test in folds]) else "Random"
    document = _document(name, config, plan.metric.name, results, tests, cautions, design)
    children = {
        " / ".join(row[key] for key in KEYS): Entry(
            {key: row[key] for key in KEYS},
            {f"test_{key}": value for key, value in row["scores"].items()}
            | {k: row[k] for k in ("seconds", "peak_memory_mb")},
        )
        for row in results
    }
    logged = log_study(store, experiment, "comparison", config, document, children)
    return {"name": name, "metric": plan.metric.name, "folds": len(folds), "results": results, "tests": tests, **logged}


def _result(key: tuple[str, ...], folds: pd.DataFrame, table: Table, metric: str, n_folds: int) -> dict[str, Any]:
    means, estimate = folds.mean().dropna().to_dict(), fold_estimate(folds[metric].dropna().to_numpy(), n_folds)
    return dict(zip(KEYS, key, strict=True)) | {
        "interval": [estimate.low, estimate.high],
        "seconds": means.pop("seconds"),
        "peak_memory_mb": float(folds["peak_memory_mb"].max()),
        "scores": {name: value for name, value in means.items() if "/" not in name and name != "peak_memory_mb"},
        "classes": {
            str(label): {each.name: means.get(f"{each.name}/{code}") for each in by_class_metrics(table.outcomes.task)}
            for code, label in enumerate(table.target.classes)
        },
    }


def _paired_tests(scores: dict[tuple[str, ...], pd.Series], n_folds: int) -> list[dict[str, Any]]:
    """Tuned against default, and each resampling against none. Holm's correction covers them all."""
    pairs = [(key, (*key[:2], "default")) for key in scores if key[2] == "tuned"]
    pairs += [
        (key, plain)
        for key in scores
        if key[2] == "tuned" and key != (plain := (key[0], "none", "tuned")) and plain in scores
    ]
    differences = [(scores[ours] - scores[theirs]).dropna().to_numpy() for ours, theirs in pairs]
    p_values = [corrected_p_value(each, n_folds) for each in differences]
    return [
        {"a": " / ".join(ours), "b": " / ".join(theirs), "difference": float(each.mean()), "p": p, "p_holm": adjusted}
        for (ours, theirs), each, p, adjusted in zip(pairs, differences, p_values, holm(p_values), strict=True)
    ]


def results_frame(results: list[dict[str, Any]], metric: str) -> pd.DataFrame:
    others = [name for name in ("accuracy", "balanced_accuracy", "roc_auc", "log_loss", "mae", "r2") if name != metric]
    return pd.DataFrame(
        {key: row[key] for key in KEYS}
        | {metric: Estimate(row["scores"][metric], *row["interval"])}
        | {name: row["scores"][name] for name in others if name in row["scores"]}
        | {"seconds": row["seconds"], "peak MB": round(row["peak_memory_mb"])}
        for row in results
    )


def _document(
    name: str,
    config: RepeatedConfig,
    metric: str,
    results: list[dict[str, Any]],
    tests: list[dict[str, Any]],
    cautions: list[str],
    design: str,
) -> Document:
    frame = results_frame(results, metric)
    series = {
        tuning: {
            f"{model} / {resampling}": score
            for model, resampling, score in part[["model", "resampling", metric]].to_numpy()
        }
        for tuning, part in frame.groupby("tuning", sort=False)
    }
    by_class = [
        {k: row[k] for k in KEYS} | {"class": c} | scores for row in results for c, scores in row["classes"].items()
    ]
    about = (
        f"{design} {config.outer_folds}-fold cross-validation, "
        f"repeated {config.repeats} times. Tuning ran {config.trials} "
        "Optuna trials inside each training fold, so no score comes from rows that it saw. The top row was picked from "
        "many, which flatters it a little."
    )
    caption = (
        "Means over the folds, with corrected 95% intervals. Seconds are for one fold; memory is the worker's peak."
    )
    sections: dict[str, Any] = {
        "Results": [
            Text(about),
            Bullets(cautions, True),
            Figure("comparison", figures.intervals(series, name, metric)),
            Grid("results", frame, caption),
        ],
        "Paired tests": [
            Grid("tests", pd.DataFrame(tests), f"{metric} of a minus b: Nadeau-Bengio t-tests, and Holm's correction.")
        ],
        "By class": [Grid("classes", pd.DataFrame(by_class), "Each class against the rest.")] if by_class else [],
    }
    return Document(f"{name}: comparison", sections)

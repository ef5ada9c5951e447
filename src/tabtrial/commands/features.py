"""`features`: single columns, subsets of every size, and odds ratios."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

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
from tabtrial.evaluation.effects import EFFECTS, Effects
from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.splits import Fold
from tabtrial.evaluation.statistics import corrected_error, fold_estimate
from tabtrial.metrics.base import Metric
from tabtrial.predictor.errors import InputError
from tabtrial.privacy import FEWEST_LEVEL_SUBJECTS, are_enough
from tabtrial.report import figures
from tabtrial.report.console import Console
from tabtrial.report.document import Bullets, Document, Figure, Grid, Text
from tabtrial.search.executors import Executor
from tabtrial.tracking.store import Store
from tabtrial.training.preparation import Prepared

MOST_COLUMNS, EVERY_SIZE_UP_TO, MOST_LEVELS = 500, 40, 12


def _sizes(n_columns: int) -> list[int]:
    larger = np.geomspace(min(EVERY_SIZE_UP_TO, n_columns), n_columns, 8).round().astype(int).tolist()
    return sorted({*range(1, min(EVERY_SIZE_UP_TO, n_columns) + 1), *larger})


def _rank_and_score(table: Table, task: tuple[Fold, RepeatedConfig]) -> dict[str, Any]:
    """Rank the columns on the fold's training rows alone, then score the top of that ranking at each size."""
    fold, options = task

    def fit(columns: list[str]) -> tuple[float, float]:
        found = search_and_score(dataclasses.replace(table, features=columns), fold, options)
        return found.scorer.value(found.metric), found.inner_loss

    singles = {name: fit([name]) for name in table.features}
    ranking = sorted(singles, key=lambda name: singles[name][1])
    return {
        "single": {name: score for name, (score, _) in singles.items()},
        "rank": {name: place for place, name in enumerate(ranking)},
        "size": {size: fit(ranking[:size])[0] for size in _sizes(len(ranking))},
    }


def features(table: Table, config: RepeatedConfig, name: str, executor: Executor, console: Console) -> dict[str, Any]:
    table = dataclasses.replace(table, features=[n for n in table.features if table.columns[n].kind != "text"])
    if not 0 < len(table.features) <= MOST_COLUMNS:
        raise InputError(
            f"`features` takes 1 to {MOST_COLUMNS} columns other than free text, but has {len(table.features)}."
        )
    config = dataclasses.replace(config, models=config.models or ("logistic",), trials=config.trials or 1)
    folds = outer_folds(table, config)
    plan = Prepared.of(table, folds[0][0], config).plan
    findings, store = checked_findings(table, config, console), Store(create=True)
    experiment = store.experiment(name, table.target.name)
    tasks = [(fold, inner_options(config, family)) for family in plan.families for fold in folds]
    measured = map_over_workers(executor, table, _rank_and_score, tasks, console)
    models = {
        family.name: _summary(measured[index * len(folds) : (index + 1) * len(folds)], plan.metric, config.outer_folds)
        for index, family in enumerate(plan.families)
    }
    method = EFFECTS[table.outcomes.task.predicts](table.outcomes)
    effects = _effects(table, method)
    result = {
        "name": name,
        "metric": plan.metric.name,
        "models": models,
        method.key: effects.astype(object).where(effects.notna(), None).to_dict("records"),
    }
    document = features_document(result, [finding.message for finding in findings if finding.severity != "note"])
    return result | log_study(store, experiment, "features", config, document, {})


def _summary(folds: list[dict[str, Any]], metric: Metric, n_folds: int) -> dict[str, Any]:
    single, rank, size = (pd.DataFrame([fold[key] for fold in folds]).dropna() for key in ("single", "rank", "size"))
    losses = {count: metric.as_loss(scores.mean()) for count, scores in size.items()}
    best = min(losses, key=losses.__getitem__)
    smallest = min(
        n for n, loss in losses.items() if loss <= losses[best] + corrected_error(size[best].to_numpy(), n_folds)
    )
    order = rank.mean().sort_values(kind="stable").index.tolist()

    def scored(scores: pd.Series) -> dict[str, float]:
        return dataclasses.asdict(fold_estimate(scores.to_numpy(), n_folds))

    return {
        "single": [
            {"column": name, **scored(single[name]), "chosen": float((rank[name] < smallest).mean())} for name in order
        ],
        "sizes": [{"size": int(count), **scored(scores)} for count, scores in size.items()],
        "best_size": int(best),
        "smallest_size": int(smallest),
        "subset": order[:smallest],
    }


def _terms(table: Table, name: str) -> pd.DataFrame:
    """A number as it is; a category as indicators against its commonest level."""
    values = table.frame[name]
    if values.dtype.kind == "f":
        # Where nearly all hold one value, the term's effect would be that of the few others.
        is_unusual = (values.notna() & (values != values.median())).to_numpy()
        if not are_enough(table.outcomes.subjects[is_unusual], FEWEST_LEVEL_SUBJECTS):
            return pd.DataFrame(index=values.index)
        return values.to_frame(name + " (per day)" * (table.columns[name].kind == "date"))
    n_subjects = pd.Series(table.outcomes.subjects).groupby(values.array, observed=True).nunique()
    counts = values.value_counts()
    counts = counts[counts.index.isin(n_subjects.index[n_subjects >= FEWEST_LEVEL_SUBJECTS])]
    if len(counts) > MOST_LEVELS:
        return pd.DataFrame(index=values.index)
    known = values.isin(counts.index)
    return pd.DataFrame(
        {f"{name}: {level} vs {counts.index[0]}": (values == level).where(known) for level in counts.index[1:]},
        index=values.index,
    )


def _effects(table: Table, method: Effects) -> pd.DataFrame:
    """Each column by itself, then all together."""
    terms = [each for name in table.features if (each := _terms(table, name)).shape[1]]
    if not terms:
        return pd.DataFrame(columns=["model", "outcome"])
    alone = [method.table(each).assign(model="univariable") for each in terms]
    together = method.table(pd.concat(terms, axis=1)).assign(model="multivariable")
    return pd.concat([*alone, together], ignore_index=True)


def _estimate(row: dict[str, Any], key: str = "value") -> Estimate:
    return Estimate(*(np.nan if row[part] is None else row[part] for part in (key, "low", "high")))


def features_document(result: dict[str, Any], cautions: list[str]) -> Document:
    metric, models = result["metric"], result["models"]
    curves = {model: {row["size"]: _estimate(row) for row in about["sizes"]} for model, about in models.items()}
    sections: dict[str, Any] = {
        "Subsets": [Bullets(cautions, True), Figure("sizes", figures.by_subset_size(curves, metric))]
    }
    for model, about in models.items():
        singles = [[row["column"], _estimate(row), f"{row['chosen']:.0%}"] for row in about["single"]]
        sections[model] = [
            Text(
                f"The best size is {about['best_size']}. The smallest within one standard error of it is "
                f"{about['smallest_size']}: {', '.join(about['subset'])}."
            ),
            Grid(
                f"{model}_single",
                pd.DataFrame(singles, columns=["Column", f"{metric} alone", "In the subset, of folds"]),
                "Each column by itself.",
            ),
            Grid(
                f"{model}_sizes",
                pd.DataFrame(curves[model].items(), columns=["Columns", metric]),
                "Columns were ranked inside each training fold.",
            ),
        ]
    title, rows = (
        ("Odds ratio", result["odds_ratios"]) if "odds_ratios" in result else ("Coefficient", result["coefficients"])
    )
    lines = [
        [row["model"], row["term"], row["outcome"], row["rows"], _estimate(row, "estimate"), row["p"]] for row in rows
    ]
    caption = (
        "Per unit, on complete rows, with Wald 95% intervals. "
        "Not defined where classes are separated or terms collinear."
    )
    sections[f"{title}s"] = [
        Grid("effects", pd.DataFrame(lines, columns=["Model", "Term", "Outcome", "Rows", title, "p"]), caption)
    ]
    return Document(f"{result['name']}: features", sections)

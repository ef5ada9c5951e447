"""`features`: single columns, subsets of every size, and odds ratios."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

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
from tabtrial.evaluation.effects import EFFECTS, Effects
from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.splits import Fold
from tabtrial.evaluation.statistics import corrected_error, fold_estimate
from tabtrial.metrics.base import Metric
from tabtrial.notation import PValue
from tabtrial.predictor.errors import InputError
from tabtrial.privacy import FEWEST_LEVEL_SUBJECTS, are_enough
from tabtrial.report import figures
from tabtrial.report.console import Console
from tabtrial.report.document import Block, Bullets, Document, Figure, Grid, Text
from tabtrial.search.executors import Executor
from tabtrial.tracking.store import Store
from tabtrial.training.preparation import Prepared

# Every column is fitted alone in every fold, so more would take hours.
MOST_COLUMNS = 500
# Past this, one more column changes little, and a few sizes at equal ratios show the trend.
EVERY_SIZE_UP_TO = 40
N_LARGER_SIZES = 8
# A category with more levels would fill the table of effects, and leave few rows for each.
MOST_LEVELS = 12


@dataclasses.dataclass(frozen=True)
class FoldRanking:
    """What one outer fold says about the columns."""

    # By column: its test score alone, and its place from 0 by the training rows' cross-validation.
    scores_alone: dict[str, float]
    places: dict[str, int]
    # By size: the test score of so many of the best columns.
    scores_by_size: dict[int, float]


def features(table: Table, config: RepeatedConfig, name: str, executor: Executor, console: Console) -> dict[str, Any]:
    """Rank the columns and score their subsets for each model, estimate their effects, and log it all as a run."""
    table = _without_free_text(table)
    # The plain model goes with the classical effects, and is quick enough to fit hundreds of times.
    models = config.models or (table.outcomes.task.plain_family,)
    config = dataclasses.replace(config, models=models, trials=config.trials or 1)
    folds = outer_folds(table, config)
    first_train, _ = folds[0]
    plan = Prepared.of(table, first_train, config).plan
    cautions = check_data(table, config, console)
    store = Store(create=True)
    experiment = store.experiment(name, table.target.name)

    jobs = [(fold, inner_options(config, family)) for family in plan.families for fold in folds]
    rankings = map_over_workers(executor, table, _rank_and_score, jobs, console)
    summaries = {}
    for index, family in enumerate(plan.families):
        start = index * len(folds)
        summaries[family.name] = _summary(rankings[start : start + len(folds)], plan.metric, config.outer_folds)
    method = EFFECTS[table.outcomes.task.predicts](table.outcomes)
    effects = _effects(table, method)
    # With None for NaN, which is not JSON.
    records = effects.astype(object).where(effects.notna(), None).to_dict("records")
    result = {"name": name, "metric": plan.metric.name, "models": summaries, method.key: records}

    document = features_document(result, cautions)
    return result | log_study(store, experiment, "features", config, document, children={})


def _without_free_text(table: Table) -> Table:
    kept = [name for name in table.features if table.columns[name].kind != "text"]
    if not 0 < len(kept) <= MOST_COLUMNS:
        raise InputError(f"`features` takes 1 to {MOST_COLUMNS} columns other than free text, but has {len(kept)}.")
    return dataclasses.replace(table, features=kept)


def _sizes(n_columns: int) -> list[int]:
    last_small = min(EVERY_SIZE_UP_TO, n_columns)
    larger = np.geomspace(last_small, n_columns, N_LARGER_SIZES).round().astype(int).tolist()
    return sorted({*range(1, last_small + 1), *larger})


def _rank_and_score(table: Table, job: tuple[Fold, RepeatedConfig]) -> FoldRanking:
    """Rank the columns on the fold's training rows alone, then score the top of that ranking at each size."""
    fold, options = job

    def fit(columns: list[str]) -> tuple[float, float]:
        found = search_and_score(dataclasses.replace(table, features=columns), fold, options)
        return found.scorer.value(found.metric), found.inner_loss

    scores_alone = {}
    inner_losses = {}
    for name in table.features:
        scores_alone[name], inner_losses[name] = fit([name])
    ranking = sorted(inner_losses, key=inner_losses.__getitem__)
    places = {name: place for place, name in enumerate(ranking)}
    scores_by_size = {size: fit(ranking[:size])[0] for size in _sizes(len(ranking))}
    return FoldRanking(scores_alone, places, scores_by_size)


def _summary(folds: list[FoldRanking], metric: Metric, n_folds: int) -> dict[str, Any]:
    """One model's folds together. A fold that does not define the metric is left out of the scores."""
    alone = pd.DataFrame([fold.scores_alone for fold in folds]).dropna()
    places = pd.DataFrame([fold.places for fold in folds])
    by_size = pd.DataFrame([fold.scores_by_size for fold in folds]).dropna()
    losses = {size: metric.as_loss(scores.mean()) for size, scores in by_size.items()}
    best = min(losses, key=losses.__getitem__)
    # Within one standard error of the best, a larger subset is not shown to be better.
    acceptable = losses[best] + corrected_error(by_size[best].to_numpy(), n_folds)
    smallest = min(size for size, loss in losses.items() if loss <= acceptable)
    order = places.mean().sort_values(kind="stable").index.tolist()
    share_chosen = (places < smallest).mean()

    def scored(scores: pd.Series) -> dict[str, float]:
        return dataclasses.asdict(fold_estimate(scores.to_numpy(), n_folds))

    return {
        "single": [{"column": name, **scored(alone[name]), "chosen": float(share_chosen[name])} for name in order],
        "sizes": [{"size": int(size), **scored(scores)} for size, scores in by_size.items()],
        "best_size": int(best),
        "smallest_size": int(smallest),
        "subset": order[:smallest],
    }


def _terms(table: Table, name: str) -> dict[str, pd.Series]:
    """A column's terms in a regression, by their labels. It has none if they would be about too few subjects."""
    values = table.frame[name]
    subjects = table.outcomes.subjects
    if values.dtype.kind != "f":
        return _indicators(name, values, subjects)
    # Where nearly all hold one value, the term's effect would be that of the few others.
    is_unusual = (values.notna() & (values != values.median())).to_numpy()
    if not are_enough(subjects[is_unusual], FEWEST_LEVEL_SUBJECTS):
        return {}
    if table.columns[name].kind == "date":
        return {f"{name} (per day)": values}
    return {name: values}


def _indicators(name: str, values: pd.Series, subjects: np.ndarray) -> dict[str, pd.Series]:
    """Each level against the commonest. Rows of a rare level count as missing."""
    n_subjects = pd.Series(subjects).groupby(values.array, observed=True).nunique()
    common = n_subjects.index[n_subjects >= FEWEST_LEVEL_SUBJECTS]
    levels = [level for level in values.value_counts().index if level in common]
    if len(levels) > MOST_LEVELS:
        return {}
    is_known = values.isin(levels)
    return {f"{name}: {level} vs {levels[0]}": (values == level).where(is_known) for level in levels[1:]}


def _effects(table: Table, method: Effects) -> pd.DataFrame:
    """Each column by itself, then all together."""
    by_column = [pd.DataFrame(terms) for name in table.features if (terms := _terms(table, name))]
    if not by_column:
        return pd.DataFrame(columns=["model", "outcome"])
    alone = [method.table(terms).assign(model="univariable") for terms in by_column]
    together = method.table(pd.concat(by_column, axis=1)).assign(model="multivariable")
    return pd.concat([*alone, together], ignore_index=True)


def _estimate(row: dict[str, Any], key: str = "value") -> Estimate:
    # As floats, None is NaN again.
    numbers = np.array([row[key], row["low"], row["high"]], float)
    return Estimate(*numbers.tolist())


def features_document(result: dict[str, Any], cautions: list[str]) -> Document:
    """The report of a result of `features`: the scores by size, a section for each model, and the effects."""
    metric = result["metric"]
    models = result["models"]
    curves = {model: {row["size"]: _estimate(row) for row in about["sizes"]} for model, about in models.items()}
    figure = Figure("sizes", figures.by_subset_size(curves, metric))
    sections: dict[str, list[Block]] = {"Subsets": [Bullets(cautions, is_caution=True), figure]}
    for model, about in models.items():
        sections[model] = _model_blocks(model, about, curves[model], metric)
    for method in EFFECTS.values():
        if method.key in result:
            sections[f"{method.title}s"] = [_effects_grid(result[method.key], method.title)]
    return Document(f"{result['name']}: features", sections)


def _model_blocks(model: str, about: dict[str, Any], by_size: dict[int, Estimate], metric: str) -> list[Block]:
    advice = (
        f"The best score is with {counted(about['best_size'], 'column')}. The smallest subset within one standard "
        f"error of it has {about['smallest_size']}: {', '.join(about['subset'])}."
    )
    lines = [[row["column"], _estimate(row), f"{row['chosen']:.0%}"] for row in about["single"]]
    singles = pd.DataFrame(lines, columns=["Column", f"{metric} alone", "In the subset, of folds"])
    sizes = pd.DataFrame(by_size.items(), columns=["Columns", metric])
    return [
        Text(advice),
        Grid(f"{model}_single", singles, "Each column by itself."),
        Grid(f"{model}_sizes", sizes, "Columns were ranked inside each training fold."),
    ]


def _effects_grid(rows: list[dict[str, Any]], title: str) -> Grid:
    lines = []
    for row in rows:
        p_value = PValue(np.nan if row["p"] is None else row["p"])
        lines.append([row["model"], row["term"], row["outcome"], row["rows"], _estimate(row, "estimate"), p_value])
    caption = (
        "Per unit, on complete rows, with Wald 95% intervals. "
        "Not defined where classes are separated or terms collinear."
    )
    return Grid("effects", pd.DataFrame(lines, columns=["Model", "Term", "Outcome", "Rows", title, "p"]), caption)

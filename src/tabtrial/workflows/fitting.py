"""From a table's training rows to a predictor, with nothing tracked."""

import math
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tabtrial.config import SearchOptions
from tabtrial.data.encoding import fit_schema, table_values
from tabtrial.data.profile import drift_reference
from tabtrial.data.table import Table
from tabtrial.evaluation.assessment import CONSTANT, LINEAR
from tabtrial.evaluation.calibration import class_shares, conformal_radius
from tabtrial.evaluation.metrics import Scorer
from tabtrial.evaluation.splits import Splitter, default_fold_count
from tabtrial.predictor.ensemble import Ensemble
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.explain import Background
from tabtrial.predictor.model import ROWS_AT_ONCE, Predictor, decide
from tabtrial.predictor.schema import Schema
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.coordinator import Search
from tabtrial.search.dataset import Dataset
from tabtrial.search.executors import Executor
from tabtrial.search.plan import Plan
from tabtrial.search.schedules import Budget
from tabtrial.search.selection import Winner, choose_winner

N_CENTROIDS, FEWEST_CENTROID_ROWS, MOST_SAMPLED_ROWS, MOST_PLAYERS = 6, 5, 5000, 100


@dataclass
class Prepared:
    """All that can be checked and built before a search starts."""

    schema: Schema
    dataset: Dataset
    plan: Plan
    sample: np.ndarray
    sample_y: np.ndarray

    @classmethod
    def of(cls, table: Table, rows: np.ndarray, options: SearchOptions) -> Self:
        schema, y = fit_schema(table, rows), table.y[rows]
        if (y == y[0]).all():
            raise InputError("The training rows all have the same outcome. Check --group, --time and --test-size.")
        pieces = np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1)
        x = np.concatenate([schema.features(table_values(table, schema, piece)) for piece in pieces])
        if not x.shape[1]:
            raise InputError(
                "The only columns are free text in which no word recurs, so there is nothing to learn from."
            )
        splitter = Splitter(table.y, table.units, table.times, options.seed)
        folds = splitter.folds(rows, options.folds or default_fold_count(len(rows)))
        dataset = Dataset(
            np.ascontiguousarray(x), y, schema.feature_layout()[1], table.units[rows], folds, table.target, options.seed
        )
        sampled = rows[:: len(rows) // MOST_SAMPLED_ROWS + 1]
        return cls(schema, dataset, Plan.of(options, dataset), table_values(table, schema, sampled), table.y[sampled])


@dataclass
class Model:
    predictor: Predictor
    linear: Predictor
    constant: np.ndarray
    winner: Winner
    drift_reference: dict[str, Any]

    def scorers(self, values: np.ndarray, y: np.ndarray) -> dict[str, Scorer]:
        """The model's under "model", and the baselines' under their names."""
        found = {
            "model": scored(self.predictor, values, y),
            CONSTANT: constant_scorer(self.predictor, self.constant, y),
        }
        return found | {LINEAR: scored(self.linear, values, y)}


def scored(predictor: Predictor, values: np.ndarray, y: np.ndarray) -> Scorer:
    outputs = predictor.outputs(values)
    return Scorer(predictor.target, y, outputs, decide(outputs, predictor.class_weights))


def constant_scorer(predictor: Predictor, constant: np.ndarray, y: np.ndarray) -> Scorer:
    return Scorer(predictor.target, y, np.repeat(constant[:, None], len(y), axis=1), np.full(len(y), constant.argmax()))


def fit_model(
    prepared: Prepared,
    executor: Executor,
    cache: Cache,
    budget: Budget,
    on_trial: Callable[[TrialRecord], None] = lambda _: None,
    on_searched: Callable[[], None] = lambda: None,
    is_searched: bool = False,
) -> Model:
    dataset, plan = prepared.dataset, prepared.plan
    search = Search(dataset, plan, executor, cache, budget, on_trial)
    baseline = search.fit_baseline()
    background = _background(prepared)
    y = dataset.y[dataset.validated]

    def predictor(ensemble: Ensemble, outputs: np.ndarray) -> Predictor:
        radius = 0.0 if dataset.target.classes else conformal_radius(y, outputs[0])
        return Predictor(prepared.schema, dataset.target, ensemble, background, plan.class_weights(y, outputs), radius)

    def is_fast_enough(ensemble: Ensemble) -> bool:
        candidate = Predictor(prepared.schema, dataset.target, ensemble, background)
        return one_row_ms(candidate) <= 0.85 * (plan.options.max_latency_ms or math.inf)

    linear = predictor(Ensemble([baseline[0]], np.ones(1)), baseline[1])
    # A first prediction starts Numba, which must not come after the search has spent the time.
    linear.outputs(background.centroids)
    if not is_searched:
        search.run()
    on_searched()
    winner = choose_winner(search, baseline, is_fast_enough if plan.options.max_latency_ms else None)
    constant = class_shares(dataset.y, dataset.target.size) if dataset.target.classes else np.array([dataset.y.mean()])
    reference = drift_reference(prepared.schema, prepared.sample)
    return Model(predictor(winner.ensemble, winner.out_of_fold), linear, constant, winner, reference)


def one_row_ms(predictor: Predictor) -> float:
    """The median time of `predict` for one made-up row."""
    cells = {"number": 1.5, "date": "2000-01-01"}
    row = pd.DataFrame([{column.name: cells.get(column.kind, "text") for column in predictor.schema.columns}])
    times = []
    for _ in range(15):
        started = time.perf_counter()
        predictor.predict(row)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def _background(prepared: Prepared) -> Background:
    """k-means centroids of at least five rows each: means of numbers, and the commonest level of the rest."""
    from scipy.cluster.vq import kmeans2

    values, y, columns = prepared.sample, prepared.sample_y, prepared.schema.columns
    is_code = np.array([column.kind in ("category", "text") or column.yes_no for column in columns])
    with warnings.catch_warnings(action="ignore"):
        ranks = pd.DataFrame(values).rank(pct=True).fillna(0.5).to_numpy()
        ranks = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-9)
        outcomes = np.array([y == label for label in np.unique(y)[:20]] if y.dtype.kind == "i" else [y - y.mean()])
        players = np.sort(np.argsort(-np.abs(outcomes @ ranks).max(axis=0), kind="stable")[:MOST_PLAYERS])
        count = max(min(N_CENTROIDS, len(values) // (3 * FEWEST_CENTROID_ROWS)), 1)
        cluster = kmeans2(ranks[:, players], count, minit="points", rng=0)[1]
        cluster[np.bincount(cluster)[cluster] < FEWEST_CENTROID_ROWS] = np.bincount(cluster).argmax()
        parts = [values[cluster == index] for index in np.unique(cluster)]
        centroids = np.array([np.nanmean(part, axis=0) for part in parts])
    for centroid, part in zip(centroids, parts, strict=True):
        centroid[(~np.isnan(part)).sum(axis=0) < FEWEST_CENTROID_ROWS] = np.nan
        for index in np.flatnonzero(is_code):
            codes, counts = np.unique(part[:, index], return_counts=True)
            centroid[index] = codes[counts.argmax()]
    return Background(centroids, np.array([len(part) / len(values) for part in parts]), players.tolist())

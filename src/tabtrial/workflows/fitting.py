"""From a table's training rows to a predictor, with nothing tracked."""

import math
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tabtrial.config import SearchOptions
from tabtrial.data.drift import drift_reference
from tabtrial.data.encoding import fit_schema, table_values
from tabtrial.data.table import Table
from tabtrial.evaluation.assessment import CONSTANT, LINEAR
from tabtrial.evaluation.calibration import class_shares, conformal_radius
from tabtrial.evaluation.metrics import Scorer
from tabtrial.evaluation.splits import Splitter, default_fold_count
from tabtrial.predictor.ensemble import Ensemble
from tabtrial.predictor.errors import InputError, InputWarning
from tabtrial.predictor.model import ROWS_AT_ONCE, Predictor, decide
from tabtrial.predictor.schema import Schema
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.coordinator import Search
from tabtrial.search.dataset import Dataset
from tabtrial.search.executors import Executor
from tabtrial.search.plan import Plan
from tabtrial.search.schedules import Budget
from tabtrial.search.selection import Winner, choose_winner
from tabtrial.workflows.background import choose_players, fit_background

# Enough training rows for the drift reference and for SHAP's background.
MOST_SAMPLED_ROWS = 5000


@dataclass
class Prepared:
    """All that can be checked and built before a search starts."""

    schema: Schema
    dataset: Dataset
    plan: Plan
    sample: np.ndarray
    sample_y: np.ndarray
    sample_subjects: np.ndarray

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
        levels = schema.feature_layout()[1]
        x = np.ascontiguousarray(x)
        dataset = Dataset(x, y, levels, table.units[rows], folds, table.target, options.seed, table.subjects[rows])
        # At random, since every nth row of a table of visits could be every patient's first.
        sampled = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_SAMPLED_ROWS])
        sample = table_values(table, schema, sampled)
        return cls(schema, dataset, Plan.of(options, dataset), sample, table.y[sampled], table.subjects[sampled])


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
    players = choose_players(prepared.sample, prepared.sample_y)
    reference = drift_reference(prepared.schema, prepared.sample, prepared.sample_subjects)
    y = dataset.y[dataset.validated]

    def predictor(ensemble: Ensemble, outputs: np.ndarray) -> Predictor:
        radius = 0.0 if dataset.target.classes else conformal_radius(y, outputs[0])
        background = fit_background(prepared.schema, ensemble, prepared.sample, prepared.sample_subjects, players)
        return Predictor(prepared.schema, dataset.target, ensemble, background, plan.class_weights(y, outputs), radius)

    def is_fast_enough(ensemble: Ensemble) -> bool:
        candidate = Predictor(prepared.schema, dataset.target, ensemble, linear.background)
        return one_row_ms(candidate) <= 0.85 * (plan.options.max_latency_ms or math.inf)

    # Its first prediction starts Numba, which must not come after the search has spent the time.
    linear = predictor(Ensemble([baseline[0]], np.ones(1)), baseline[1])
    if not is_searched:
        search.run()
    on_searched()
    winner = choose_winner(search, baseline, is_fast_enough if plan.options.max_latency_ms else None)
    constant = class_shares(dataset.y, dataset.target.size) if dataset.target.classes else np.array([dataset.y.mean()])
    return Model(predictor(winner.ensemble, winner.out_of_fold), linear, constant, winner, reference)


def one_row_ms(predictor: Predictor) -> float:
    """The median time of `predict` for one made-up row."""
    row = predictor.schema.made_up_rows().head(1).infer_objects()
    times = []
    for _ in range(15):
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            predictor.predict(row)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)

"""From prepared rows to a predictor: the search, the choice of its winner, and what is fitted after that."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tabtrial.data.drift import Reference, drift_reference
from tabtrial.evaluation.assessment import CONSTANT, LINEAR
from tabtrial.evaluation.predictions import constant_scorer, one_row_ms, scorer_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.ensemble import Ensemble
from tabtrial.predictor.model import Predictor
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.coordinator import Search
from tabtrial.search.executors import Executor
from tabtrial.search.schedules import Budget
from tabtrial.search.selection import Winner, choose_winner
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.training.background import choose_players, fit_background
from tabtrial.training.preparation import Prepared

# A model is trimmed to this share of --max-latency-ms, so that the gate's own measurement passes too.
LATENCY_MARGIN = 0.85


@dataclass(frozen=True)
class Baselines:
    """The simple models that every model is compared with. They are stored with it."""

    linear: Predictor
    constant: np.ndarray

    def scorers(self, values: np.ndarray, outcomes: Outcomes) -> dict[str, Scorer]:
        """Each baseline's outputs for these rows, by its name."""
        return {CONSTANT: constant_scorer(self.constant, outcomes), LINEAR: scorer_of(self.linear, values, outcomes)}


@dataclass(frozen=True)
class Model:
    """What a search gives."""

    predictor: Predictor
    winner: Winner
    baselines: Baselines
    drift_reference: dict[str, Reference]


def fit_model(
    prepared: Prepared,
    executor: Executor,
    cache: Cache,
    budget: Budget,
    on_trial: Callable[[TrialRecord], None] = lambda _: None,
    on_searched: Callable[[], None] = lambda: None,
    is_searched: bool = False,
) -> Model:
    """Search, and build the winner. If the families' studies in `cache` are finished already, say `is_searched`."""
    dataset = prepared.dataset
    sample = prepared.sample
    search = Search(dataset, prepared.plan, executor, cache, budget, on_trial)
    baseline = search.fit_baseline()
    players = choose_players(sample.values, sample.outcomes)
    reference = drift_reference(prepared.schema, sample.values, sample.outcomes.subjects)
    # Its first prediction starts Numba, which must not come after the search has spent the time.
    linear = _predictor(prepared, Ensemble([baseline[0]], np.ones(1)), baseline[1], players)

    if not is_searched:
        search.run()
    on_searched()

    winner = choose_winner(search, baseline, _speed_check(prepared, linear))
    predictor = _predictor(prepared, winner.ensemble, winner.out_of_fold, players)
    return Model(predictor, winner, Baselines(linear, dataset.task.constant(dataset.outcomes)), reference)


def _predictor(prepared: Prepared, ensemble: Ensemble, out_of_fold: np.ndarray, players: list[int]) -> Predictor:
    """An ensemble with its decision rule, its interval, and what its explanations need."""
    dataset = prepared.dataset
    sample = prepared.sample
    return Predictor(
        schema=prepared.schema,
        target=dataset.task.target,
        ensemble=ensemble,
        background=fit_background(prepared.schema, ensemble, sample.values, sample.outcomes.subjects, players),
        class_weights=prepared.plan.class_weights(dataset.validated, out_of_fold),
        interval_radius=dataset.task.interval_radius(dataset.validated, out_of_fold),
    )


def _speed_check(prepared: Prepared, like: Predictor) -> Callable[[Ensemble], bool] | None:
    """Whether an ensemble meets --max-latency-ms, or None without that option."""
    slowest = prepared.plan.options.max_latency_ms
    if slowest is None:
        return None

    def is_fast_enough(ensemble: Ensemble) -> bool:
        return one_row_ms(Predictor(like.schema, like.target, ensemble, like.background)) <= LATENCY_MARGIN * slowest

    return is_fast_enough

"""From prepared rows to a predictor: the search, the choice of its winner, and what is fitted after that."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabtrial.data.drift import Reference, drift_reference
from tabtrial.evaluation.assessment import CONSTANT, LINEAR
from tabtrial.evaluation.predictions import constant_scorer, one_row_ms, scorer_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.additive import Additive
from tabtrial.predictor.ensemble import Ensemble
from tabtrial.predictor.model import Predictor
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.coordinator import Search
from tabtrial.search.driver import lanes, run_searches
from tabtrial.search.executors import Executor
from tabtrial.search.fixed_trials import FittedTrial, fit_baseline
from tabtrial.search.schedules import Budget
from tabtrial.search.selection import Winner, choose_readable_winner, choose_winner
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.training.background import choose_players, fit_background
from tabtrial.training.preparation import Prepared, Sample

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
    # Rows that it learned from, as its schema reads them.
    sample: Sample
    # If the model needs only some columns, `baselines` read only those. These read all, and it is tested against them.
    wide_baselines: Baselines | None = None

    @cached_property
    def drift_reference(self) -> dict[str, Reference]:
        """What each column was like in training. Of a run's several models, only the served one is asked."""
        outcomes = self.sample.outcomes
        return drift_reference(self.predictor.schema, self.sample.values, outcomes.subjects, outcomes.weights)


@dataclass(frozen=True)
class SearchJob:
    """One search to make: its rows, its working folder, and who hears of its trials."""

    prepared: Prepared
    cache: Cache
    on_trial: Callable[[TrialRecord], None] = lambda _: None


def fit_model(prepared: Prepared, executor: Executor, cache: Cache, budget: Budget) -> Model:
    """Search, and build the winner."""
    return fit_models([SearchJob(prepared, cache)], executor, budget)[0]


def fit_models(
    jobs: list[SearchJob],
    executor: Executor,
    budget: Budget,
    on_searched: Callable[[], None] = lambda: None,
    is_searched: bool = False,
) -> list[Model]:
    """Make the searches side by side, with equal shares of the budget, and build each one's winner.

    If the families' studies in their caches are finished already, say `is_searched`.
    """
    budget = dataclasses.replace(budget, n_searches=len(jobs))
    datasets = [each.prepared.dataset for each in jobs]
    searches = []
    for each, lane in zip(jobs, lanes(executor, datasets, jobs[0].cache.folder), strict=True):
        searches.append(Search(each.prepared.dataset, each.prepared.plan, lane, each.cache, budget, each.on_trial))
    # This starts Numba too, which must not come after the search has spent the time.
    plain = [plain_model(each.prepared, search.executor) for each, search in zip(jobs, searches, strict=True)]

    if not is_searched:
        run_searches(searches)
    on_searched()
    return [_winning_model(*each) for each in zip(jobs, searches, plain, strict=True)]


@dataclass(frozen=True)
class PlainModel:
    """What some rows give without any search: the baselines, and the columns to explain."""

    trial: FittedTrial
    baselines: Baselines
    # The columns that are explained one by one.
    players: list[int]


def plain_model(prepared: Prepared, executor: Executor) -> PlainModel:
    """Fit the baselines to these rows, which the workers must hold."""
    dataset = prepared.dataset
    sample = prepared.sample
    member, out_of_fold = fit_baseline(dataset, executor)
    players = choose_players(sample.values, sample.outcomes)
    linear = _predictor(prepared, Ensemble([member], np.ones(1)), out_of_fold, players)
    return PlainModel(
        trial=(member, out_of_fold),
        baselines=Baselines(linear, dataset.task.constant(dataset.outcomes)),
        players=players,
    )


def _winning_model(job: SearchJob, search: Search, plain: PlainModel) -> Model:
    prepared = job.prepared
    served: Ensemble | Additive
    if family := prepared.plan.readable:
        winner = choose_readable_winner(search, family)
        served = family.fit_to(prepared.dataset.problem(), winner.record.params)
    else:
        winner = choose_winner(search, plain.trial, _speed_check(prepared, plain.baselines.linear))
        served = winner.ensemble
    predictor = _predictor(prepared, served, winner.out_of_fold, plain.players)
    return Model(predictor, winner, plain.baselines, prepared.sample)


def _predictor(
    prepared: Prepared, ensemble: Ensemble | Additive, out_of_fold: np.ndarray, players: list[int]
) -> Predictor:
    """An ensemble with its decision rule, its interval, and what its explanations need."""
    dataset = prepared.dataset
    sample = prepared.sample
    return Predictor(
        schema=prepared.schema,
        target=dataset.task.target,
        ensemble=ensemble,
        background=fit_background(prepared.schema, ensemble, sample.values, sample.outcomes, players),
        class_weights=prepared.plan.class_weights(dataset.validated, out_of_fold),
        interval=dataset.task.interval(dataset.validated, out_of_fold, must_rise=dataset.shape.has_directions),
    )


def _speed_check(prepared: Prepared, like: Predictor) -> Callable[[Ensemble], bool] | None:
    """Whether an ensemble meets --max-latency-ms, or None without that option."""
    slowest = prepared.plan.options.max_latency_ms
    if slowest is None:
        return None

    def is_fast_enough(ensemble: Ensemble) -> bool:
        return one_row_ms(dataclasses.replace(like, ensemble=ensemble)) <= LATENCY_MARGIN * slowest

    return is_fast_enough

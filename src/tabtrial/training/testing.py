"""The second step of a run: the search, the test of its winner, and the model to serve."""

import time
from dataclasses import dataclass

from tabtrial.data.encoding import table_values
from tabtrial.data.findings import Finding, counted
from tabtrial.data.output_drift import OutputReference, summarise_outputs
from tabtrial.evaluation.assessment import Assessment, Expected, assess
from tabtrial.search.cache import Cache
from tabtrial.search.executors import Executor
from tabtrial.search.fixed_trials import BASELINE_STUDY, FailedTrialError
from tabtrial.search.pace import Pace
from tabtrial.search.schedules import Budget
from tabtrial.training.explanation import Explanation, explain
from tabtrial.training.fitting import Model, SearchJob, fit_models
from tabtrial.training.journal import Journal
from tabtrial.training.predictions import Predictions
from tabtrial.training.preparation import Prepared
from tabtrial.training.readability import (
    Comparison,
    Stability,
    compare,
    fit_alternatives,
    readability_seconds,
    stability_of,
)
from tabtrial.training.refitting import after_search_ratio, narrowed, refit
from tabtrial.training.reserve import explaining_seconds, finishing_seconds
from tabtrial.training.setup import Setup

OUTER_CACHE = "outer-"
NARROWED_CACHE = "narrowed-"
REFIT_CACHE = "refit"
# Of the time that is left once a run has started up. However slow the machine, the search keeps the rest: a late model
# is better than none.
MOST_RESERVED_SHARE = 0.5
NO_TIME = Finding(
    "no_time",
    "No trial finished in time, so the model is a plain linear one. Give it a longer --time-limit.",
    "warning",
)


@dataclass(frozen=True)
class TestedModel:
    """All that the report, the gate and the records are made from.

    `model` is the one to serve. `assessment` is of the procedure that made it, unless that very model was tested.
    """

    setup: Setup
    model: Model
    assessment: Assessment
    explanation: Explanation
    # The readable models beside one that is not; or, for one that is, how it varies between resamples.
    comparison: Comparison | None = None
    stability: Stability | None = None

    @property
    def output_reference(self) -> OutputReference:
        """What the served model's predictions are like on rows that it did not learn from, for `monitor`."""
        validated = self.setup.prepared.dataset.validated
        reply = self.model.predictor.reply
        return summarise_outputs(reply, self.model.winner.out_of_fold, validated.subjects, validated.weights)

    @property
    def findings(self) -> list[Finding]:
        """Those about the table, and any about the search."""
        findings = list(self.setup.findings)
        if self.model.winner.record.study == BASELINE_STUDY:
            findings.append(NO_TIME)
        metric = self.assessment.metric
        if metric.users_scorer and metric.name not in self.assessment.scores:
            findings.append(Finding("no_score", metric.failure("the test rows"), "blocks_promotion"))
        return findings


def search_and_test(setup: Setup, executor: Executor, journal: Journal, deadline: float) -> TestedModel:
    """Find the best model, and score it on rows that played no part in that. The command must end by `deadline`."""
    journal.say(_announcement(setup, executor.n_workers))
    pace = Pace()
    budget = _budget(setup, journal, deadline, pace)
    # While the workers start.
    alternatives = fit_alternatives(setup)
    model, outer_models = _searched(setup, executor, journal, budget)
    predictions = _honest_predictions(setup, model, outer_models)
    if setup.whole:
        journal.say(f"Fitting the winner again, on all {len(setup.table.outcomes):,} rows.")
        model = _refitted(model, setup.prepared, setup.whole, executor, journal.cache(REFIT_CACHE), budget)
    executor.abandon()

    metric = setup.prepared.plan.metric
    cohort = setup.cohort.narrowed(model.predictor.schema.names)
    assessment = assess(
        predictions.scorer, metric, predictions.baselines, cohort.frame, predictions.bounds, model.predictor.threshold
    )
    assessment = assessment.with_baseline(cohort.baseline, model.predictor.class_weights).expecting(_expected(setup))
    explanation = explain(model.predictor, cohort, explaining_seconds(setup))
    readable = model.predictor.readable
    stability = stability_of(setup, readable, model.winner.record.params) if readable else None
    return TestedModel(setup, model, assessment, explanation, compare(alternatives, assessment), stability)


def _expected(setup: Setup) -> Expected:
    trained = setup.prepared.dataset.outcomes
    return Expected(trained.task.constant(trained), len(trained), setup.config.min_sensitivity)


def _budget(setup: Setup, journal: Journal, deadline: float, pace: Pace) -> Budget:
    most_for_slowness = MOST_RESERVED_SHARE * (deadline - time.monotonic())

    def reserve(nanoseconds_a_row: float) -> float:
        usual = finishing_seconds(setup, nanoseconds_a_row, journal.n_waiting) + readability_seconds(setup)
        return max(min(usual * pace.slowness(), most_for_slowness), usual)

    ratio = after_search_ratio(setup.prepared, setup.whole, len(setup.outer_folds) + 1)
    return Budget(deadline, reserve, journal.is_backed_up, refit_ratio=ratio, on_fit=pace.observe)


def _searched(setup: Setup, executor: Executor, journal: Journal, budget: Budget) -> tuple[Model, list[Model]]:
    """The winner of the run's own search, and that of each outer fold's."""
    jobs = [
        SearchJob(fold.prepared, journal.cache(f"{OUTER_CACHE}{index}")) for index, fold in enumerate(setup.outer_folds)
    ]
    # The first in turn pays for each family's imports, and the last may miss a trial. The served model is neither.
    place = min(len(jobs), 1)
    jobs.insert(place, SearchJob(setup.prepared, journal.cache(), journal.trial_ended))
    models = fit_models(jobs, executor, budget, journal.search_ended, journal.is_searched)
    journal.ensembles_ended()

    to_narrow = _places_to_narrow(setup, jobs, place)
    for n_done, index in enumerate(to_narrow):
        found = models[index]
        # Each fit, and any refit to come, gets an equal share of the time that is left.
        n_fits = len(to_narrow) - n_done + bool(setup.whole)
        seconds = budget.seconds_left(found.predictor.ensemble.cost()) / n_fits
        cache = journal.cache(f"{NARROWED_CACHE}{index}")
        models[index] = narrowed(found, jobs[index].prepared, executor, cache, time.monotonic() + seconds)
    return models.pop(place), models


def _places_to_narrow(setup: Setup, jobs: list[SearchJob], served_place: int) -> list[int]:
    """The searches whose winners are fitted again, on only the columns that they need."""
    if not setup.prepared.plan.readable:
        return [index for index, job in enumerate(jobs) if job.prepared.dataset.must_choose_columns]
    # A readable model predicts alike from all the columns, so only the one that is served is narrowed.
    return [] if setup.whole else [served_place]


def _refitted(
    model: Model, searched: Prepared, whole: Prepared, executor: Executor, cache: Cache, budget: Budget
) -> Model:
    last_moment = time.monotonic() + budget.seconds_left(model.predictor.ensemble.cost())
    try:
        return refit(model, searched, whole, executor, cache, last_moment)
    except FailedTrialError as error:
        advice = "Leave out its family with --models, or pass --test-size to serve the model that was tested."
        raise FailedTrialError(f"The winner could not be fitted on all rows: {error}. {advice}") from None


def _announcement(setup: Setup, n_workers: int) -> str:
    trials = setup.config.trials
    families = counted(len(setup.prepared.plan.families), "family", "families")
    extent = f"{counted(trials, 'trial')} each" if trials else f"at most {setup.time_limit:g} s in all"
    text = f"Searching {families} on {counted(n_workers, 'worker')}, {extent}."
    if setup.outer_folds:
        text += f" The same search runs in {len(setup.outer_folds)} outer folds, to score it on every row."
    return text


def _honest_predictions(setup: Setup, model: Model, outer_models: list[Model]) -> Predictions:
    """For each row of the cohort, the prediction of a model in whose making it played no part."""
    table = setup.table
    cohort = setup.cohort
    if setup.split.scored is None:
        return Predictions.of(model, cohort.values, cohort.outcomes)
    if not outer_models:
        return Predictions.of(model, table_values(table, setup.prepared.schema, setup.split.scored), cohort.outcomes)
    parts = []
    for fold, outer in zip(setup.outer_folds, outer_models, strict=True):
        values = table_values(table, fold.prepared.schema, fold.scored)
        parts.append(Predictions.of(outer, values, table.outcomes[fold.scored]))
    return Predictions.pooled(parts, [fold.scored for fold in setup.outer_folds], cohort.outcomes)

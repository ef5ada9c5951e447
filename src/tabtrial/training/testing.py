"""The second step of a run: the search, and the test of its winner."""

from dataclasses import dataclass

from tabtrial.data.findings import Finding, counted
from tabtrial.evaluation.assessment import Assessment, assess
from tabtrial.search.coordinator import BASELINE_STUDY
from tabtrial.search.executors import Executor
from tabtrial.search.schedules import Budget
from tabtrial.training.explanation import Explanation, explain
from tabtrial.training.fitting import Model, fit_model
from tabtrial.training.journal import Journal
from tabtrial.training.nested import nested_predictions
from tabtrial.training.predictions import Predictions
from tabtrial.training.reserve import explaining_seconds, finishing_seconds
from tabtrial.training.setup import Setup

NO_TIME = Finding("no_time", "No trial finished in time, so the model is a plain linear one.", "warning")


@dataclass(frozen=True)
class TestedModel:
    """All that the report, the gate and the records are made from."""

    setup: Setup
    model: Model
    assessment: Assessment
    explanation: Explanation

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
    config = setup.config
    plan = setup.prepared.plan
    cohort = setup.cohort

    def reserve(nanoseconds_a_row: float) -> float:
        return finishing_seconds(setup, nanoseconds_a_row, journal.n_waiting)

    def on_searched() -> None:
        executor.abandon()
        journal.search_ended()

    extent = f"{config.trials} trials each" if config.trials else f"at most {setup.time_limit:g} s in all"
    journal.say(f"Searching {len(plan.families)} families on {counted(executor.n_workers, 'worker')}, {extent}.")
    nested = None
    if setup.design.n_outer_folds:
        nested = nested_predictions(setup, executor, journal, deadline - reserve(0))
    budget = Budget(deadline, reserve, journal.is_backed_up)
    model = fit_model(
        setup.prepared, executor, journal.cache(), budget, journal.trial_ended, on_searched, journal.is_searched
    )

    predictions = nested or Predictions.of(model, cohort.values, cohort.outcomes)
    assessment = assess(predictions.scorer, plan.metric, predictions.baselines, cohort.frame, predictions.radii)
    return TestedModel(setup, model, assessment, explain(model.predictor, cohort, explaining_seconds(setup)))

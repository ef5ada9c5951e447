"""The main job: search, blend, test, register, gate, report."""

import contextlib
import dataclasses
import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.config import RunConfig, as_record
from tabtrial.data.cohort import Cohort
from tabtrial.data.findings import Finding
from tabtrial.data.leaks import find_leaks
from tabtrial.data.table import Table
from tabtrial.evaluation.assessment import assess
from tabtrial.evaluation.lineage import Ancestry, Lineage
from tabtrial.evaluation.metrics import Scorer
from tabtrial.report.facts import RunFacts, library_versions
from tabtrial.search.cache import TrialRecord
from tabtrial.search.coordinator import BASELINE_STUDY
from tabtrial.search.executors import Executor
from tabtrial.search.plan import default_time_limit
from tabtrial.search.schedules import Budget
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.environment import database_of, project_folder, registry_uri, tracking_uri
from tabtrial.tracking.fresh_process import FreshProcess
from tabtrial.tracking.recorder import Recorder, end_abandoned
from tabtrial.tracking.registry import Registry
from tabtrial.tracking.store import STORE_ERRORS, Run, Store
from tabtrial.workflows import gate
from tabtrial.workflows.console import Console
from tabtrial.workflows.dossier import intact_lineage
from tabtrial.workflows.explanation import explained_rows
from tabtrial.workflows.fitting import Model, Prepared, fit_model
from tabtrial.workflows.holdout import Holdout, choose_rows, held_out_cohort
from tabtrial.workflows.logbook import recording
from tabtrial.workflows.nested import outer_predictions
from tabtrial.workflows.publishing import Publisher
from tabtrial.workflows.result import RunResult
from tabtrial.workflows.resuming import binding_options, check_resumable, family_identities
from tabtrial.workflows.search_run import is_still_registered, open_search_run
from tabtrial.workflows.workspace import State, Workspace, claimed, discard, store_key

# Measured costs of what follows the search.
FINISH_SECONDS = 2.4
SECONDS_PER_TEST_CELL = 2.5e-5
SECONDS_PER_TRIAL = 0.04
SECONDS_PER_COLUMN = 7e-4
# The bootstrap draws fewer samples of more rows, so its time levels off.
BOOTSTRAP_SECONDS_PER_CELL, MOST_BOOTSTRAP_SECONDS = 2e-4, 1.0
EXPLAINING_SHARE = 0.02


def run(table: Table, config: RunConfig, name: str, executor: Executor, started: float, console: Console) -> RunResult:
    """Run or resume the search of `name`, and register its model. `started` is when the time limit began to count."""
    gate.check_floors(config, table.target)
    with claimed(project_folder(), name, store_key(tracking_uri()), config.resume) as (workspace, idle):
        job = Job.checked(table, config, name, workspace, started, console)
        store = Store(create=True)
        registry = Registry(store, name)
        if (state := workspace.state) and state.result and not state.is_extended_by(config):
            if is_still_registered(registry, state):
                console.say("That search has finished. To extend it, give a larger --trials or --time-limit.")
                return RunResult(**state.result)
            console.say("That search has finished, but its version or its run was deleted. It is registered again.")
        search_run = job.open_run(registry)
        for other in idle:
            if other.state and other.state.run_id:
                with contextlib.suppress(*STORE_ERRORS):
                    end_abandoned(store, search_run.info.experiment_id, other.state.run_id)
            discard(other)
        logbook = recording(store, search_run, name, workspace.cache(), job.state.earlier_runs)
        with FreshProcess(store.uri) as fresh, logbook as recorder:
            is_registered = bool(registry.made_by(search_run.info.run_id))
            facts, scorer, model = job.search_and_test(executor, recorder, is_registered)
            publisher = Publisher(store, search_run, facts, job.holdout, job.ancestry, console)
            result = publisher.publish(model, job.cohort, scorer, fresh, recorder)
        result.seconds = round(time.monotonic() - started, 2)
        workspace.save(dataclasses.replace(job.state, result=result.to_dict()))
        return result


def _earlier_lineages(name: str, workspace: Workspace) -> list[Lineage]:
    """Those whose split a run may inherit: its own if it is resumed, else the champion's, then the latest versions'."""
    if workspace.state:
        return [Lineage(**workspace.state.lineage)]
    if (database := database_of(registry_uri())) and not database.exists():
        return []
    store = Store(create=True)
    registry = Registry(store, name)
    versions = [version for version in (registry.champion(), *registry.versions()[:-6:-1]) if version]
    # A later version that kept the champion's split knows the sides of more rows, so it comes first.
    found = [lineage for version in versions if (lineage := intact_lineage(store, version))]
    return sorted(found, key=lambda lineage: -lineage.n_rows if _agrees(lineage, found[0]) else 0)


def _agrees(later: Lineage, earlier: Lineage) -> bool:
    return np.array_equal(later.was_tested()[: earlier.n_rows], earlier.was_tested())


@dataclass
class Job:
    name: str
    config: RunConfig
    ancestry: Ancestry
    holdout: Holdout
    prepared: Prepared
    cohort: Cohort
    findings: list[Finding]
    workspace: Workspace
    state: State
    started: float
    console: Console

    @classmethod
    def checked(
        cls, table: Table, config: RunConfig, name: str, workspace: Workspace, started: float, console: Console
    ) -> "Job":
        """Everything that can refuse the input happens here, before the store is written to."""
        ancestry = Ancestry(table)
        holdout = choose_rows(ancestry, config, _earlier_lineages(name, workspace))
        prepared = Prepared.of(table, holdout.train, config)
        cohort = held_out_cohort(table, holdout, prepared.schema, config)
        leaks = find_leaks(table, config.allow, holdout.train)
        findings = table.findings + holdout.findings + cohort.findings + leaks
        limit = config.time_limit
        if not limit and not config.trials:
            limit = default_time_limit(len(table.y), len(table.features)) * ((config.nested or 0) + 1)
        state = State(
            rows=prepared.dataset.fingerprint(),
            options=binding_options(config, table),
            lineage=dataclasses.asdict(holdout.lineage),
            trials=config.trials,
            time_limit=limit,
            families=family_identities(prepared.plan),
        )
        if earlier := workspace.state:
            check_resumable(earlier, state, table)
            findings = [finding for finding in findings if finding.code != "inherited_split"]
            state.run_id = earlier.run_id
            state.earlier_runs = earlier.earlier_runs
            state.is_searched = earlier.is_searched and not earlier.is_extended_by(config)
        elif config.resume:
            console.say(f"There is no search of {name!r} to resume in this folder, so a new one starts.")
        console.notices([*findings, *prepared.plan.notices()])
        return cls(name, config, ancestry, holdout, prepared, cohort, findings, workspace, state, started, console)

    def open_run(self, registry: Registry) -> Run:
        """The search's run, with the options and library versions logged."""
        store = registry.store
        table = self.ancestry.table
        plan = self.prepared.plan
        state = self.state
        run = open_search_run(registry, store.experiment(self.name, table.target.name), self.workspace, state)
        resolved = as_record(self.config) | {
            "task": table.target.task,
            "metric": plan.metric,
            "models": [family.name for family in plan.families],
            "folds": len(self.prepared.dataset.folds),
            "time_limit": state.time_limit,
            "data_fingerprint": self.holdout.lineage.fingerprint,
            "training_rows": len(self.holdout.train),
        }
        versions = library_versions()
        params = {key: value for key, value in resolved.items() if key not in run.data.params}
        tags = {f"version.{library}": version for library, version in versions.items()}
        store.log(run, Entry(params, tags=tags, files={"config.json": resolved, "versions.json": versions}))
        return run

    def search_and_test(
        self, executor: Executor, recorder: Recorder, is_registered: bool
    ) -> tuple[RunFacts, Scorer, Model]:
        """The winning model and its test. If a killed process has registered it already, the same one is rebuilt."""
        config, plan, cohort, cache = self.config, self.prepared.plan, self.cohort, self.workspace.cache()
        limit = self.state.time_limit or math.inf
        # A resumed search has only what is left of its time.
        deadline = self.started + limit - max((record.elapsed for record in cache.records()), default=0)
        if is_registered:
            deadline = self.started  # One more trial of an ensemble could change the winner.
        explaining = min(EXPLAINING_SHARE * limit, 5) if limit < math.inf else 0.5

        def reserve(cost: float) -> float:
            cells = len(cohort.y) * max(plan.target.size / 2, 1)
            testing = 2e-9 * cost * len(cohort.y) + SECONDS_PER_TEST_CELL * cells
            testing += min(BOOTSTRAP_SECONDS_PER_CELL * cells, MOST_BOOTSTRAP_SECONDS)
            fixed = FINISH_SECONDS + explaining + SECONDS_PER_COLUMN * cohort.values.shape[1]
            return fixed + testing + SECONDS_PER_TRIAL * min(recorder.n_waiting, 30)

        def on_trial(record: TrialRecord) -> None:
            recorder.add(record)
            self.console.trial(record, plan.metric)

        def on_searched() -> None:
            executor.abandon()
            self.state.is_searched = True
            self.workspace.save(self.state)

        budget_text = f"{config.trials} trials each" if config.trials else f"at most {limit:g} s in all"
        self.console.say(f"Searching {len(plan.families)} families on {executor.n_workers} workers, {budget_text}.")
        outer = None
        if config.nested:
            outer = outer_predictions(
                self.ancestry.table, config, executor, self.workspace, deadline - reserve(0), self.console
            )
        budget = Budget(deadline, reserve, recorder.is_backed_up)
        model = fit_model(self.prepared, executor, cache, budget, on_trial, on_searched, self.state.is_searched)
        if model.winner.record.study == BASELINE_STUDY:
            self.findings.append(
                Finding("no_time", "No trial finished in time, so the model is a plain linear one.", "warning")
            )
        scorers, radius = outer or (model.scorers(cohort.values, cohort.y), model.predictor.interval_radius)
        scorer = scorers.pop("model")
        found = assess(scorer, plan.metric, cohort, scorers, radius)
        about: dict[str, Any] = {"table": self.ancestry.table, "train": self.holdout.train, "findings": self.findings}
        about |= {
            "plan": plan,
            "n_folds": len(self.prepared.dataset.folds),
            "winner": model.winner,
            "predictor": model.predictor,
        }
        explained = explained_rows(model.predictor, cohort, explaining)
        return RunFacts(self.name, config, **about, assessment=found, explained=explained), scorer, model

"""`run`: search, blend, test, register, gate, report."""

import math
import time

from tabtrial.commands.result import RunResult, result_of
from tabtrial.config import RunConfig
from tabtrial.data.history import History
from tabtrial.data.provenance import Provenance
from tabtrial.data.table import Table
from tabtrial.families import FAMILIES
from tabtrial.records import resuming, search_run
from tabtrial.records.journal import RunJournal
from tabtrial.records.publishing import log_report, publish
from tabtrial.records.trials import recording
from tabtrial.records.workspace import Workspace, claimed, store_key
from tabtrial.registry import gate, version_facts
from tabtrial.registry.blockers import check_floors
from tabtrial.registry.continuity import with_champions_horizons
from tabtrial.report.console import Console
from tabtrial.search.executors import Executor
from tabtrial.tracking.addresses import runs_page, ui_home
from tabtrial.tracking.environment import project_folder, tracking_uri
from tabtrial.tracking.registry import Registry
from tabtrial.tracking.store import Store
from tabtrial.tracking.verifying import Verifier, open_verifier
from tabtrial.training.setup import Setup, set_up
from tabtrial.training.testing import search_and_test


def run(
    table: Table,
    config: RunConfig,
    name: str,
    executor: Executor,
    started: float,
    console: Console,
    may_fork: bool = False,
) -> RunResult:
    """Run or resume the search of `name`, and register its model. `started` is when the time limit began to count."""
    # A user's own family must be found by a process that has not imported it already.
    is_built_in = all(model in FAMILIES for model in map(str, config.models))
    # It starts now: a copy must hold no open store, and a fresh process's imports overlap the search.
    with open_verifier(tracking_uri(), may_fork and is_built_in) as verifier:
        return _run(table, config, name, executor, verifier, started, console)


def _run(
    table: Table, config: RunConfig, name: str, executor: Executor, verifier: Verifier, started: float, console: Console
) -> RunResult:
    table = with_champions_horizons(table, config, name)
    if table.target.horizons and not config.horizons:
        console.say(f"Risks are by {', '.join(table.target.horizons)}. Pass --horizons for other times.")
    with claimed(project_folder(), name, store_key(tracking_uri()), config.resume) as (workspace, idle):
        design = resuming.design_to_keep(workspace.state, config)
        setup = set_up(name, config, table, _splits_to_keep(name, workspace), design, is_resumed=bool(workspace.state))
        check_floors(setup)
        state = resuming.starting_state(setup, workspace.state)
        if config.resume and not workspace.state:
            console.say(f"There is no search of {name!r} to resume in this folder, so a new one starts.")
        console.notices([*setup.findings, *setup.prepared.plan.notices()])

        store = Store(create=True)
        registry = Registry(store, name)
        if finished := _finished_result(workspace, registry, config, console):
            return finished
        mlflow_run = search_run.open_run(registry, setup, workspace, state)
        search_run.discard_searches(store, mlflow_run.info.experiment_id, idle)

        with recording(store, mlflow_run, setup, workspace) as recorder:
            journal = RunJournal(workspace, recorder, console, setup.prepared.plan.metric)
            deadline = _deadline(setup, started, workspace, registry) - verifier.compiling_seconds
            tested = search_and_test(setup, executor, journal, deadline)
            published = publish(tested, registry, mlflow_run, verifier, recorder)
            had_champion = registry.champion() is not None
            verdict = gate.judge_run(registry, published.version, tested, published.fault)
            report = log_report(tested, recorder, published, verdict)
        if verdict.promoted and had_champion:
            console.say(gate.restart_notice(name))

        ui = ui_home(store.uri) + runs_page(mlflow_run.info.experiment_id)
        result = result_of(tested, published.version, verdict, report, ui, seconds=time.monotonic() - started)
        workspace.update(result=result.to_dict())
        return result


def _splits_to_keep(name: str, workspace: Workspace) -> list[History]:
    """A resumed run keeps its own split. A new one may inherit a registered version's."""
    if workspace.state:
        return [History(Provenance(**workspace.state.lineage))]
    return version_facts.inheritable_splits(name)


def _finished_result(workspace: Workspace, registry: Registry, config: RunConfig, console: Console) -> RunResult | None:
    """The result of the search that is being resumed, if nothing is left to do."""
    state = workspace.state
    if not state or not state.result or state.is_extended_by(config):
        return None
    if not search_run.is_still_registered(registry, state):
        console.say("That search has finished, but its version or its run was deleted. It is registered again.")
        return None
    console.say("That search has finished. To extend it, give a larger --trials or --time-limit.")
    return RunResult(**state.result)


def _deadline(setup: Setup, started: float, workspace: Workspace, registry: Registry) -> float:
    """When the command must end. A resumed search has only what is left of its time."""
    if registry.made_by(workspace.saved.run_id):
        # A killed process has registered the model, and one more trial of an ensemble could change the winner.
        return started
    spent = max((record.elapsed for record in workspace.cache().records()), default=0)
    return started + (setup.time_limit or math.inf) - spent

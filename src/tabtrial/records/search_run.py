"""The MLflow run of a search. A run registers at most one version, and is never written to again once it has."""

import contextlib
import dataclasses

from tabtrial.data.sources import source_of
from tabtrial.logged_options import as_record
from tabtrial.records import search_page
from tabtrial.records.workspace import State, Workspace, discard
from tabtrial.tracking.datasets import log_dataset
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.environment import library_versions
from tabtrial.tracking.outages import retry_during_outage
from tabtrial.tracking.recorder import end_abandoned
from tabtrial.tracking.registry import Registry, has_files
from tabtrial.tracking.store import IS_SEARCH, KIND_TAG, STORE_ERRORS, VERSION_TAG, Run, Store
from tabtrial.training.setup import Setup
from tabtrial.training.split import INHERITED_SPLIT

# Finds the run again if a kill came before its id was saved.
WORKSPACE_TAG = "tabtrial.workspace"
# On an extended search: the id of the run that it carries on from.
CONTINUES_TAG = "tabtrial.continues"
# What the search took from an earlier version, without which it would not repeat.
INHERITED_TAG = "tabtrial.inherited"
# These options say where the data lay and where the search ran. Whoever repeats it gives their own.
NOT_REPEATED = ("query", "test", "data_dir", "scheduler", "jobs", "resume")


def is_still_registered(registry: Registry, state: State) -> bool:
    """Whether a finished search's version, its files and its run are all still there."""
    store = registry.store
    is_whole = any(has_files(store, version) for version in registry.made_by(state.run_id))
    return is_whole and store.active_run(state.run_id) is not None


def open_run(registry: Registry, setup: Setup, workspace: Workspace, state: State) -> Run:
    """The run that an interrupted search left, or else a new one, with the options logged.

    `state` is saved in the workspace, with the run's id.
    """
    # First, so that a search which cannot go on leaves no new run behind.
    workspace.check_trials(state)
    store = registry.store
    experiment = store.experiment(setup.name, setup.table.target.name)
    run = store.active_run(state.run_id) if state.run_id else None
    if state.run_id and (run is None or _is_spent(registry, run, workspace.saved, state)):
        if run:
            _close(store, run)
        state = dataclasses.replace(state, run_id="", earlier_runs=[*state.earlier_runs, state.run_id])
        run = None
    # Named before it exists, so that a kill between the two steps cannot orphan it.
    workspace.save(state)
    run = run or retry_during_outage(lambda: _named_run(store, experiment, workspace, state), store.uri)
    if run.info.status != "RUNNING":
        store.client.update_run(run.info.run_id, "RUNNING")
    workspace.update(run_id=run.info.run_id)
    store.amend(run, search_page.running(run))
    _log_options(store, run, setup)
    _log_data(store, run, setup)
    return run


def discard_searches(store: Store, experiment: str, idle: list[Workspace]) -> None:
    """Delete the working files of a name's older searches, and close any runs that they left open."""
    for workspace in idle:
        if workspace.state and workspace.state.run_id:
            with contextlib.suppress(*STORE_ERRORS):
                _abandon(store, experiment, workspace.state.run_id)
        discard(workspace)


def _abandon(store: Store, experiment: str, run_id: str, keep_trials: bool = False) -> None:
    """Close the runs of a search that will not be resumed, and say so on its page if it had not come to an end."""
    end_abandoned(store, experiment, run_id, keep_trials)
    if (run := store.active_run(run_id)) and run.info.status == "KILLED":
        store.amend(run, search_page.abandoned(run))


def _log_options(store: Store, run: Run, setup: Setup) -> None:
    prepared = setup.prepared
    resolved = as_record(setup.config) | {
        "task": setup.table.target.task,
        "metric": prepared.plan.metric.name,
        "models": [family.name for family in prepared.plan.families],
        "folds": len(prepared.dataset.folds),
        "time_limit": setup.time_limit,
        "data_fingerprint": setup.provenance.fingerprint,
        "training_rows": len(setup.split.learned),
        "evaluation": setup.design.evaluation,
    }
    # MLflow's params cannot change, and a resumed run has its own already.
    params = {key: value for key, value in resolved.items() if key not in run.data.params}
    versions = library_versions()
    tags = {f"version.{library}": version for library, version in versions.items()}
    if inherited := [finding.message for finding in setup.findings if finding.code == INHERITED_SPLIT]:
        tags[INHERITED_TAG] = " ".join(inherited)
    # As they were given: naming what a default came to can change a search, as --models does.
    options = {key: value for key, value in as_record(setup.config).items() if key not in NOT_REPEATED}
    files = {"config.json": resolved, "options.json": options | {"name": setup.name}, "versions.json": versions}
    store.log(run, Entry(params, tags=tags, files=files))


def _log_data(store: Store, run: Run, setup: Setup) -> None:
    table = setup.table
    log_dataset(store, run, table.declared.source, table.raw, setup.provenance.fingerprint, "training")
    if digest := setup.provenance.test_file_fingerprint:
        log_dataset(store, run, source_of(setup.config.test), setup.cohort.raw, digest, "testing")


def _is_spent(registry: Registry, run: Run, earlier: State, state: State) -> bool:
    """Whether the run belongs to another version than the one that is about to be made."""
    # Version 0.1.0 extended a search inside the run of its first version.
    if earlier.result or (earlier.is_from_first_release and VERSION_TAG in run.data.tags):
        return True
    versions = registry.made_by(run.info.run_id)
    # If no trial is to come, the version is this search's own, and a kill kept its run from finishing.
    return bool(versions) and not state.is_searched


def _close(store: Store, run: Run) -> None:
    """Its open trials are left for the recorder, which completes them."""
    if run.info.status == "RUNNING":
        _abandon(store, run.info.experiment_id, run.info.run_id, keep_trials=True)
    elif run.info.status != "FINISHED" and VERSION_TAG in run.data.tags:
        # It did finish: version 0.1.0 marked it when an extension failed.
        store.end_run(run)


def _named_run(store: Store, experiment: str, workspace: Workspace, state: State) -> Run:
    tags = {KIND_TAG: "search", WORKSPACE_TAG: workspace.folder.name}
    if state.earlier_runs:
        tags[WORKSPACE_TAG] += f".{len(state.earlier_runs) + 1}"
        tags[CONTINUES_TAG] = state.earlier_runs[-1]
    condition = f"tags.`{WORKSPACE_TAG}` = '{tags[WORKSPACE_TAG]}'"
    run = next(store.runs(experiment, condition), None)
    if run is None:
        earlier = list(store.runs(experiment, IS_SEARCH, with_deleted=True))
        run = store.start_run(experiment, search_page.next_name(earlier), tags)
    # A request that a proxy sent twice leaves a twin.
    for twin in list(store.runs(experiment, condition)):
        if twin.info.run_id != run.info.run_id:
            store.discard_run(twin)
    return run

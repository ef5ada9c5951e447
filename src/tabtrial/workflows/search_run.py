"""The MLflow run of a search. A run registers at most one version, and is never written to again once it has."""

import time

from tabtrial.tracking.patience import patiently
from tabtrial.tracking.recorder import end_abandoned
from tabtrial.tracking.registry import Registry, has_files
from tabtrial.tracking.store import KIND_TAG, VERSION_TAG, Run, Store
from tabtrial.workflows.workspace import State, Workspace

WORKSPACE_TAG = "tabtrial.workspace"
CONTINUES_TAG = "tabtrial.continues"


def is_still_registered(registry: Registry, state: State) -> bool:
    """Whether a finished search's version, its files and its run are all still there."""
    store = registry.store
    is_whole = any(has_files(store, version) for version in registry.made_by(state.run_id))
    return is_whole and store.active_run(state.run_id) is not None


def open_search_run(registry: Registry, experiment: str, workspace: Workspace, state: State) -> Run:
    """The run that an interrupted search left, or else a new one. `state` is saved with the run's id."""
    store = registry.store
    run = store.active_run(state.run_id) if state.run_id else None
    if state.run_id and (run is None or _is_spent(registry, run, workspace, state)):
        if run:
            _close(store, run)
        state.earlier_runs = [*state.earlier_runs, state.run_id]
        state.run_id = ""
        run = None
    # Named before it exists, so that a kill between the two steps cannot orphan it.
    workspace.save(state)
    run = run or patiently(lambda: _named_run(store, experiment, workspace, state), store.uri)
    if run.info.status != "RUNNING":
        store.client.update_run(run.info.run_id, "RUNNING")
    state.run_id = run.info.run_id
    workspace.save(state)
    return run


def _is_spent(registry: Registry, run: Run, workspace: Workspace, state: State) -> bool:
    """Whether the run belongs to another version than the one that is about to be made."""
    earlier = workspace.state
    assert earlier is not None
    # Version 0.1.0 extended a search inside the run of its first version.
    if earlier.result or (earlier.is_from_first_release and VERSION_TAG in run.data.tags):
        return True
    versions = registry.made_by(run.info.run_id)
    # If no trial is to come, the version is this search's own, and a kill kept its run from finishing.
    return bool(versions) and not state.is_searched


def _close(store: Store, run: Run) -> None:
    """Its open trials are left for the recorder, which completes them."""
    if run.info.status == "RUNNING":
        end_abandoned(store, run.info.experiment_id, run.info.run_id, keep_trials=True)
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
    run = run or store.start_run(experiment, f"search {time.strftime('%Y-%m-%d %H:%M:%S')}", tags)
    # A request that a proxy sent twice leaves a twin.
    for twin in list(store.runs(experiment, condition)):
        if twin.info.run_id != run.info.run_id:
            store.discard_run(twin)
    return run

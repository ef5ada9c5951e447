"""`prune`: freeing the space of the searches that nothing needs."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabtrial.records.search_run import CONTINUES_TAG
from tabtrial.records.trials import journal_of
from tabtrial.registry.promotion import reigns
from tabtrial.search.archive import delete_studies
from tabtrial.tracking import removal
from tabtrial.tracking.environment import database_of
from tabtrial.tracking.logged_models import models_of
from tabtrial.tracking.recorder import runs_below
from tabtrial.tracking.registry import ModelVersion, Registry, location
from tabtrial.tracking.store import Run, Store, is_active

ROWS_REMAIN = (
    "MLflow lets no client remove rows from this store's database. The runs are marked as deleted; "
    "its administrator frees their rows with `mlflow gc`."
)


@dataclass(frozen=True)
class Unneeded:
    """A search that can go, with all that goes with it. Its own run is the last of `runs`."""

    search: Run
    versions: list[int]
    runs: list[Run]
    # The ids of its lines in the experiment's Models tab.
    models: list[str]
    journal: Path
    n_bytes: int


def prune(name: str, yes: bool) -> dict[str, Any]:
    """List the searches that nothing needs, and with `yes`, delete them and their versions."""
    store = Store()
    registry = Registry(store, name)
    # No alias may move between the choice and the deletion.
    with registry.locked() if yes and registry.exists() else contextlib.nullcontext():
        everything = store.searches(name, with_deleted=True)
        searches = [run for run in everything if is_active(run)]
        users = _versions_using(store, searches)
        kept = _reasons_to_keep(registry, everything, users)
        unneeded = [_unneeded(store, run, users[run.info.run_id]) for run in searches if run.info.run_id not in kept]
        if yes:
            for each in unneeded:
                _delete(registry, each)
    is_local = database_of(store.uri) is not None
    if yes and unneeded and is_local:
        run_ids = [run.info.run_id for each in unneeded for run in each.runs]
        removal.purge(store, run_ids, [model for each in unneeded for model in each.models])
    return {
        "name": name,
        "deleted": yes,
        "bytes": sum(each.n_bytes for each in unneeded),
        "searches": [
            {
                "run_id": each.search.info.run_id,
                "versions": each.versions,
                "runs": len(each.runs),
                "bytes": each.n_bytes,
            }
            for each in unneeded
        ],
        "kept": [
            {"run_id": run.info.run_id, "reason": kept[run.info.run_id]} for run in searches if run.info.run_id in kept
        ],
        "notes": [ROWS_REMAIN] if yes and unneeded and not is_local else [],
    }


def _versions_using(store: Store, searches: list[Run]) -> dict[str, list[ModelVersion]]:
    """For each search's id, the versions of any name that came from it, or whose files lie in it."""
    users = defaultdict(list)
    for version in removal.every_version(store):
        place = location(store, version)
        for run in searches:
            if version.run_id == run.info.run_id or run.info.run_id in place:
                users[run.info.run_id].append(version)
    return users


def _reasons_to_keep(registry: Registry, everything: list[Run], users: dict[str, list[ModelVersion]]) -> dict[str, str]:
    """By a search's id. `everything` is newest first, and has deleted runs too, since they link extended searches."""
    searches = [run for run in everything if is_active(run)]
    needed = {}
    if registry.exists():
        needed = dict.fromkeys(reigns(registry.history()), "is needed for a rollback")
        needed |= {number: f"is the {alias}" for alias, number in registry.aliases().items()}
    kept: dict[str, str] = {}
    for run_id, versions in users.items():
        for version in versions:
            if version.name != registry.name:
                kept.setdefault(run_id, f"version {version.version} of {version.name!r} shares its files")
            elif int(version.version) in needed:
                kept[run_id] = f"version {version.version} {needed[int(version.version)]}"
    for run in searches:
        if run.info.status == "RUNNING":
            kept.setdefault(run.info.run_id, "it is running")
    for run in searches[:1]:
        kept.setdefault(run.info.run_id, "it is the latest, which --resume continues")
    for run in [run for run in searches if run.info.status == "FINISHED"][:1]:
        kept.setdefault(run.info.run_id, "it is the latest that finished")
    for run in everything:
        if run.info.run_id in kept and CONTINUES_TAG in run.data.tags:
            kept.setdefault(run.data.tags[CONTINUES_TAG], "it holds trials of a search that extended it")
    return kept


def _unneeded(store: Store, search: Run, versions: list[ModelVersion]) -> Unneeded:
    studies, trials = runs_below(store, search.info.experiment_id, search.info.run_id)
    runs = [*trials, *studies, search]
    journal = journal_of(store, search)
    n_bytes = sum(removal.bytes_of(store, run) for run in runs)
    if journal.exists():
        n_bytes += journal.stat().st_size
    models = [model.model_id for model in models_of(store, search)]
    return Unneeded(search, sorted(int(version.version) for version in versions), runs, models, journal, n_bytes)


def _delete(registry: Registry, unneeded: Unneeded) -> None:
    """Versions go first, so that none is left without its files. MLflow never gives their numbers out again."""
    for number in unneeded.versions:
        registry.client.delete_model_version(registry.name, str(number))
    for model in unneeded.models:
        registry.client.delete_logged_model(model)
    for run in unneeded.runs:
        removal.delete(registry.store, run)
    delete_studies(f"{registry.name}/{unneeded.search.info.run_id}", unneeded.journal)

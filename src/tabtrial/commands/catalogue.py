"""`leaderboard`, `searches` and `versions`: looking at finished searches and registered versions."""

import datetime as dt
from typing import Any

from tabtrial.registry import version_facts
from tabtrial.tracking.registry import ModelVersion, Registry, has_files, is_copy
from tabtrial.tracking.store import BEST_TAG, Run, Store

# Enough of a digest to see which searches had the same table.
SHOWN_DIGITS = 8


def leaderboard(name: str) -> list[dict[str, Any]]:
    """The studies of the latest search, best first."""
    store = Store()
    return list(store.read_json(f"{store.latest_search(name).info.artifact_uri}/leaderboard.json"))


def searches(name: str) -> list[dict[str, Any]]:
    """Every search of a name, oldest first, with its data, its scores and its version."""
    store = Store()
    registry = Registry(store, name)
    numbers = {version.run_id: int(version.version) for version in registry.versions() if not is_copy(version)}
    aliases = registry.aliases()
    return [_search_line(run, numbers.get(run.info.run_id), aliases) for run in reversed(store.searches(name))]


def _search_line(run: Run, version: int | None, aliases: dict[str, int]) -> dict[str, Any]:
    params = run.data.params
    metrics = run.data.metrics
    metric = params.get("metric")
    return {
        "started": _moment(run.info.start_time),
        "status": run.info.status.lower(),
        "version": version,
        "aliases": [alias for alias, number in aliases.items() if number == version],
        "rows": int(params["training_rows"]),
        "data": params["data_fingerprint"][:SHOWN_DIGITS],
        "trials": int(metrics["trials"]) if "trials" in metrics else None,
        "winner": run.data.tags.get(BEST_TAG),
        "metric": metric,
        "cv": metrics.get(f"cv_{metric}"),
        "test": metrics.get(f"test_{metric}"),
        "test_low": metrics.get(f"test_{metric}_low"),
        "test_high": metrics.get(f"test_{metric}_high"),
        "run_id": run.info.run_id,
        "options": dict(params),
    }


def _moment(milliseconds: int) -> str:
    return dt.datetime.fromtimestamp(milliseconds / 1000, dt.UTC).isoformat(timespec="seconds")


def versions(name: str) -> dict[str, Any]:
    """Every version and every move of an alias. Those whose files are gone can no longer be used, and are set apart."""
    registry = Registry(Store(), name).require()
    aliases = registry.aliases()
    usable = []
    gone = []
    for version in registry.versions():
        line = _line(registry.store, version, aliases)
        if _is_gone(registry.store, version):
            gone.append(line | {"reason": "its files are gone"})
        else:
            usable.append(line)
    return {"name": name, "versions": usable, "gone": gone, "history": registry.history()}


def _is_gone(store: Store, version: ModelVersion) -> bool:
    return version_facts.is_ours(store, version) and not has_files(store, version)


def _line(store: Store, version: ModelVersion, aliases: dict[str, int]) -> dict[str, Any]:
    metric = version_facts.first_tag(store, version, version_facts.METRIC_TAG)
    score = version_facts.first_tag(store, version, f"test_{metric}") if metric else None
    return {
        "version": int(version.version),
        "aliases": [alias for alias, number in aliases.items() if number == int(version.version)],
        "created": _moment(version.creation_timestamp),
        "metric": metric,
        "test": score and float(score),
        "run_id": version.run_id,
        "reason": version.tags.get(version_facts.REASON_TAG, ""),
    }

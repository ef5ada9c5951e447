"""`leaderboard`, `report` and `versions`: looking at finished searches and registered versions."""

import datetime as dt
import shutil
from pathlib import Path
from typing import Any

from tabtrial.registry import gate, version_facts
from tabtrial.tracking.registry import ModelVersion, Registry, has_files
from tabtrial.tracking.store import Store


def leaderboard(name: str) -> list[dict[str, Any]]:
    """The studies of the latest search, best first."""
    store = Store()
    return list(store.read_json(f"{store.latest_search(name).info.artifact_uri}/leaderboard.json"))


def export_report(name: str, output: Path | None) -> Path:
    """Write the latest report, with its figures and tables in a folder beside it."""
    store = Store()
    output = output or Path(f"{name}-report.html")
    artifacts = store.latest_search(name).info.artifact_uri
    with store.fetched(f"{artifacts}/report.html") as page, store.fetched(f"{artifacts}/report") as parts:
        shutil.copytree(parts, output.with_name(f"{output.stem}-files"), dirs_exist_ok=True)
        shutil.copyfile(page, output)
    return output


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
    made = dt.datetime.fromtimestamp(version.creation_timestamp / 1000, dt.UTC)
    return {
        "version": int(version.version),
        "aliases": [alias for alias, number in aliases.items() if number == int(version.version)],
        "created": made.isoformat(timespec="seconds"),
        "metric": metric,
        "test": score and float(score),
        "run_id": version.run_id,
        "reason": version.tags.get(gate.REASON_TAG, ""),
    }

"""Looking at finished searches and registered versions, and moving the champion by hand."""

import datetime as dt
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tabtrial.config import PromoteOptions
from tabtrial.predictor.errors import InputError, TabtrialError
from tabtrial.tracking import packaging
from tabtrial.tracking.fresh_process import FreshProcess
from tabtrial.tracking.registry import CHAMPION, ModelVersion, Registry
from tabtrial.tracking.store import Store
from tabtrial.workflows import gate
from tabtrial.workflows.external import unseen_cohort
from tabtrial.workflows.fitting import scored


def leaderboard(name: str) -> list[dict[str, Any]]:
    store = Store()
    return list(store.read_json(f"{store.latest_search(name).info.artifact_uri}/leaderboard.json"))


def export_report(name: str, output: Path | None) -> Path:
    """Write the latest report, with its figures and tables in a folder beside it."""
    store, output = Store(), output or Path(f"{name}-report.html")
    artifacts = store.latest_search(name).info.artifact_uri
    with store.fetched(f"{artifacts}/report.html") as page, store.fetched(f"{artifacts}/report") as parts:
        shutil.copytree(parts, output.with_name(f"{output.stem}-files"), dirs_exist_ok=True)
        shutil.copyfile(page, output)
    return output


def versions(name: str) -> dict[str, Any]:
    registry = Registry(Store(), name).require()
    aliases, lines = registry.aliases(), []
    for version in registry.versions():
        metric, made = (
            version.tags.get("tabtrial.metric"),
            dt.datetime.fromtimestamp(version.creation_timestamp / 1000, dt.UTC),
        )
        score = version.tags.get(f"test_{metric}")
        lines.append(
            {
                "version": int(version.version),
                "aliases": [alias for alias, number in aliases.items() if number == int(version.version)],
                "created": made.isoformat(timespec="seconds"),
                "metric": metric,
                "test": score and float(score),
                "run_id": version.run_id,
                "reason": version.tags.get(f"{gate.GATE_TAG}reason", ""),
            }
        )
    return {"name": name, "versions": lines, "history": registry.history()}


def _verify(store: Store, version: ModelVersion) -> None:
    with FreshProcess(store.uri) as fresh:
        packaging.load_model(store, version.source)
        example = packaging.read_document(store, version.source, packaging.EXAMPLE_FILE)
        if broken := fresh.mismatch(version.source, example["rows"], np.array(example["outputs"])):
            raise TabtrialError(f"Version {version.version} cannot be served: {broken}. No alias was moved.")


def promote(name: str, number: int, options: PromoteOptions) -> dict[str, Any]:
    registry = Registry(store := Store(), name).require()
    version, contest = registry.version(number), None
    _verify(store, version)
    if options.force:
        verdict = gate.Verdict(True, options.reason or "forced past the gate")
        with registry.locked():
            registry.move(CHAMPION, version, "force", verdict.reason)
    else:
        if options.data is not None and (champion := registry.champion()):
            predictor = packaging.load_model(store, version.source)
            cohort = unseen_cohort(store, [version, champion], predictor, options.data, options)
            scorer = scored(predictor, cohort.values, cohort.y)
            contest = gate.Contest(predictor, version.tags["tabtrial.metric"], scorer, cohort)
        verdict = gate.judge(registry, version, contest, "promote", f"; {options.reason}" if options.reason else "")
    return {"name": name, "version": int(number), "promoted": verdict.promoted, "reason": verdict.reason}


def rollback(name: str, reason: str | None) -> dict[str, Any]:
    """Return to the champion before this one. Repeating it goes further back."""
    registry = Registry(store := Store(), name).require()
    with registry.locked():
        reigns: list[int] = []
        for event in registry.history():
            if event["alias"] == CHAMPION and event["action"] == "rollback":
                reigns = (
                    reigns[: len(reigns) - reigns[::-1].index(event["to"])] if event["to"] in reigns else [event["to"]]
                )
            elif event["alias"] == CHAMPION:
                reigns.append(event["to"])
        existing = {int(version.version) for version in registry.versions()} - {registry.aliases().get(CHAMPION)}
        if not (earlier := [number for number in reigns if number in existing]):
            raise InputError(f"{name!r} has no earlier champion to return to.")
        _verify(store, version := registry.version(earlier[-1]))
        registry.move(CHAMPION, version, "rollback", reason or "rolled back")
    return {"name": name, "version": earlier[-1], "promoted": True, "reason": reason or "rolled back"}

"""Looking at finished searches and registered versions, and moving the champion by hand."""

import datetime as dt
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tabtrial.config import PromoteOptions
from tabtrial.evaluation.metrics import choose_metric
from tabtrial.predictor.errors import InputError, TabtrialError
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.tracking import packaging
from tabtrial.tracking.fresh_process import FreshProcess
from tabtrial.tracking.registry import CHAMPION, ModelVersion, Registry, has_files, location
from tabtrial.tracking.store import Store
from tabtrial.workflows import dossier, gate
from tabtrial.workflows.contest import Contest
from tabtrial.workflows.external import unseen_cohort
from tabtrial.workflows.fitting import scored

FORCED = "forced past the gate"
ROLLED_BACK = "rolled back"


def leaderboard(name: str) -> list[dict[str, Any]]:
    """The studies of the latest search, best first."""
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
    return dossier.is_ours(store, version) and not has_files(store, version)


def _line(store: Store, version: ModelVersion, aliases: dict[str, int]) -> dict[str, Any]:
    metric = dossier.first_tag(store, version, dossier.METRIC_TAG)
    score = dossier.first_tag(store, version, f"test_{metric}") if metric else None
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


def _fault(store: Store, version: ModelVersion) -> str | None:
    """Why a server could not serve the version, or None if it could."""
    uri = location(store, version)
    with FreshProcess(store.uri) as fresh:
        try:
            packaging.load_model(store, uri)
            example = packaging.read_document(store, uri, packaging.EXAMPLE_FILE)
        except DamagedModelError as error:
            return error.fault
        except InputError as error:
            return str(error).rstrip(".")
        return fresh.mismatch(uri, example["rows"], np.array(example["outputs"]))


def _contest(store: Store, version: ModelVersion, options: PromoteOptions) -> Contest:
    predictor = packaging.load_model(store, location(store, version))
    if (lineage := dossier.read_lineage(store, version)) is None:
        raise InputError(f"Version {version.version} was not made by tabtrial, so it cannot be compared.")
    # No rows are left out yet: the gate does that for both models at once, by the groups of either.
    cohort = unseen_cohort(store, [], predictor, options.data, options)
    metric = choose_metric(dossier.metric_of(store, version), predictor.target)
    contest = Contest(predictor, metric, scored(predictor, cohort.values, cohort.y), cohort, lineage)
    if len(contest.common_rows(lineage)) < 2:
        raise InputError("These are the rows that the model was trained on. Give rows that it has not seen.")
    return contest


def _crown(registry: Registry, version: ModelVersion, action: str, why: str, reason: str) -> None:
    """Make a version champion without the gate, and say so on its page and on that of the one it replaces."""
    former = registry.champion()
    registry.move(CHAMPION, version, action, why)
    registry.tag(version, {gate.REASON_TAG: reason})
    if former and int(former.version) != int(version.version):
        gate.note_replacement(registry, former, version, reason)


def promote(name: str, number: int, options: PromoteOptions) -> dict[str, Any]:
    """Make a version champion if it passes the gate, or with `force`, if it can be served at all."""
    store = Store()
    registry = Registry(store, name).require()
    version = registry.version(number)
    if fault := _fault(store, version):
        raise TabtrialError(f"Version {version.version} cannot be served: {fault}. No alias was moved.")
    if options.force:
        verdict = gate.Verdict(True, options.reason or FORCED)
        with registry.locked():
            _crown(registry, version, "force", verdict.reason, _because(FORCED, options.reason))
    else:
        contest = _contest(store, version, options) if options.data is not None and registry.champion() else None
        verdict = gate.judge(registry, version, contest, "promote", f"; {options.reason}" if options.reason else "")
    return {"name": name, "version": int(number), "promoted": verdict.promoted, "reason": verdict.reason}


def _because(what: str, why: str | None) -> str:
    return f"{what}; {why}" if why else what


def _reigns(history: list[dict[str, Any]]) -> list[int]:
    """The champions so far, oldest first, without those that a rollback has undone."""
    reigns: list[int] = []
    for event in history:
        if event["alias"] != CHAMPION:
            continue
        if event["action"] == "rollback":
            while reigns and reigns[-1] != event["to"]:
                reigns.pop()
        # The move that crowned it was made in MLflow itself, or its record was deleted.
        elif event["from"] is not None and reigns[-1:] != [event["from"]]:
            reigns.append(event["from"])
        if reigns[-1:] != [event["to"]]:
            reigns.append(event["to"])
    return reigns


def rollback(name: str, reason: str | None) -> dict[str, Any]:
    """Return to the latest earlier champion that can still be served. Repeating it goes further back."""
    store = Store()
    registry = Registry(store, name).require()
    with registry.locked():
        others = {int(version.version): version for version in registry.versions()}
        others.pop(registry.aliases().get(CHAMPION, 0), None)
        passed_over: list[str] = []
        for number in reversed(_reigns(registry.history())):
            if (version := others.pop(number, None)) is None:
                continue
            if fault := _fault(store, version):
                passed_over.append(f"version {number} cannot be served ({fault})")
                continue
            why = "; ".join([reason or ROLLED_BACK, *passed_over])
            _crown(registry, version, "rollback", why, _because(ROLLED_BACK, reason))
            return {"name": name, "version": number, "promoted": True, "reason": why}
    raise InputError("; ".join([f"{name!r} has no earlier champion to return to", *passed_over]) + ".")

"""Moving the champion by hand: `promote` and `rollback`."""

from typing import Any

import numpy as np

from tabtrial.config import PromoteOptions
from tabtrial.data.cohort import read_further_rows
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.metrics import recorded_metric
from tabtrial.predictor.errors import InputError, TabtrialError
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.registry import gate, version_facts
from tabtrial.registry.contest import ONLY_TRAINING_ROWS, Contest
from tabtrial.registry.contestants import OwnModel
from tabtrial.tracking import packaging
from tabtrial.tracking.fresh_process import FreshProcess
from tabtrial.tracking.registry import CHAMPION, ModelVersion, Registry, location
from tabtrial.tracking.store import Store

FORCED = "forced past the gate"
ROLLED_BACK = "rolled back"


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
    if (provenance := version_facts.read_provenance(store, version)) is None:
        raise InputError(f"Version {version.version} was not made by tabtrial, so it cannot be compared.")
    # No rows are left out yet: the gate does that for both models at once, by the groups of either.
    cohort = read_further_rows(options.data, options, predictor, usual_group=None)
    metric = recorded_metric(version_facts.metric_of(store, version), cohort.outcomes.task)
    scorer = scorer_of(predictor, cohort.values, cohort.outcomes)
    contest = Contest(OwnModel(predictor), metric, scorer, cohort, provenance)
    if len(contest.common_rows(provenance)) < 2:
        raise InputError(ONLY_TRAINING_ROWS)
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

"""Moving the champion by hand: `promote` and `rollback`."""

import dataclasses
from typing import Any

import numpy as np

from tabtrial.config import PromoteOptions
from tabtrial.data.cohort import read_further_rows
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.metrics import recorded_metric
from tabtrial.predictor.errors import InputError, TabtrialError
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.registry import gate, standing, version_facts
from tabtrial.registry.contest import ONLY_TRAINING_ROWS, Contest, IncomparableError
from tabtrial.registry.contestants import OwnModel
from tabtrial.registry.standing import FORCED, ROLLED_BACK
from tabtrial.tracking import packaging
from tabtrial.tracking.registry import CHAMPION, ModelVersion, Registry, location
from tabtrial.tracking.store import Store
from tabtrial.tracking.verifying import open_verifier


def _fault(store: Store, version: ModelVersion) -> str | None:
    """Why a server could not serve the version, or None if it could."""
    uri = location(store, version)
    if not version_facts.is_ours(store, version):
        # It has no stored example to reproduce.
        try:
            version_facts.load_contestant(store, version)
        except InputError as error:
            return str(error).rstrip(".").replace("It ", "it ", 1)
        return None
    with open_verifier(store.uri) as fresh:
        try:
            packaging.load_model(store, uri)
            example = packaging.read_document(store, uri, packaging.EXAMPLE_FILE)
        except DamagedModelError as error:
            return error.fault
        except InputError as error:
            return str(error).rstrip(".")
        return fresh.mismatch(uri, example["rows"], np.array(example["outputs"]))


def _contest(store: Store, version: ModelVersion, options: PromoteOptions) -> Contest:
    """On those of the given rows that are known to be new to the version. Raises IncomparableError."""
    history = version_facts.read_history(store, version)
    if history.provenance is None:
        raise IncomparableError("it was not made by tabtrial, so its training rows are unknown; --force promotes it")
    predictor = packaging.load_model(store, location(store, version))
    given = read_further_rows(options.data, options, predictor, usual_group=None, usual_weights=history.weights)
    rows = given.given_rows()
    found = history.find(rows)
    if found.doubt:
        raise IncomparableError(
            f"it may have been trained on these rows, so a win would prove nothing: {found.doubt}. "
            "Give its training table with the new rows appended, train it again with them as --test, or use --force"
        )
    unseen = np.flatnonzero(~found.is_seen)
    if len(unseen) < 2:
        raise InputError(ONLY_TRAINING_ROWS)
    cohort = given.subset(unseen)
    metric = recorded_metric(version_facts.metric_of(store, version), cohort.outcomes.task)
    scorer = scorer_of(predictor, cohort.values, cohort.outcomes)
    return Contest(OwnModel(predictor), metric, scorer, cohort, history.provenance, rows, unseen, history=history)


def _crown(registry: Registry, version: ModelVersion, action: str, why: str, reason: str) -> None:
    """Make a version champion without the gate, and say so on its page and on that of the one it replaces."""
    former = registry.champion()
    registry.move(CHAMPION, version, action, why)
    registry.tag(version, {version_facts.REASON_TAG: reason})
    if former and int(former.version) != int(version.version):
        gate.note_replacement(registry, former, version, reason)
    standing.describe(registry)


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
        verdict = _judged(registry, version, options)
    result = {"name": name, "version": int(number), "promoted": verdict.promoted, "reason": verdict.reason}
    return result | {key: verdict.evidence[key] for key in ("rows", "left_out") if key in verdict.evidence}


def _judged(registry: Registry, version: ModelVersion, options: PromoteOptions) -> gate.Verdict:
    note = f"; {options.reason}" if options.reason else ""
    if options.data is None or not registry.champion():
        return gate.judge(registry, version, None, "promote", options.allow_breaking, note)
    try:
        contest = _contest(registry.store, version, options)
    except IncomparableError as refusal:
        return gate.Verdict(False, str(refusal))
    if n_seen := len(contest.rows) - len(contest.positions):
        note = f"; {n_seen:,} given rows were left out, since it was trained on them or their subjects{note}"
    verdict = gate.judge(registry, version, contest, "promote", options.allow_breaking, note)
    if "rows" not in verdict.evidence:
        return verdict
    left_out = {"left_out": len(contest.rows) - verdict.evidence["rows"]}
    return dataclasses.replace(verdict, evidence=verdict.evidence | left_out)


def _because(what: str, why: str | None) -> str:
    return f"{what}; {why}" if why else what


def reigns(history: list[dict[str, Any]]) -> list[int]:
    """The champions so far, oldest first, without those that a rollback has undone."""
    crowned: list[int] = []
    for event in history:
        if event["alias"] != CHAMPION:
            continue
        if event["action"] == "rollback":
            while crowned and crowned[-1] != event["to"]:
                crowned.pop()
        # The move that crowned it was made in MLflow itself, or its record was deleted.
        elif event["from"] is not None and crowned[-1:] != [event["from"]]:
            crowned.append(event["from"])
        if crowned[-1:] != [event["to"]]:
            crowned.append(event["to"])
    return crowned


def rollback(name: str, reason: str | None) -> dict[str, Any]:
    """Return to the latest earlier champion that can still be served. Repeating it goes further back."""
    store = Store()
    registry = Registry(store, name).require()
    with registry.locked():
        others = {int(version.version): version for version in registry.versions()}
        others.pop(registry.aliases().get(CHAMPION, 0), None)
        passed_over: list[str] = []
        for number in reversed(reigns(registry.history())):
            if (version := others.pop(number, None)) is None:
                continue
            if fault := _fault(store, version):
                passed_over.append(f"version {number} cannot be served ({fault})")
                continue
            why = "; ".join([reason or ROLLED_BACK, *passed_over])
            _crown(registry, version, "rollback", why, _because(ROLLED_BACK, reason))
            return {"name": name, "version": number, "promoted": True, "reason": why}
    raise InputError("; ".join([f"{name!r} has no earlier champion to return to", *passed_over]) + ".")

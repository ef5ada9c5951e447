"""Whether a version may become champion."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.config import RunConfig
from tabtrial.data.findings import Finding
from tabtrial.evaluation.assessment import CONSTANT, FEWEST_TEST_UNITS, Assessment, paired_gain, subset
from tabtrial.evaluation.intervals import Estimate, Gain
from tabtrial.evaluation.lineage import Lineage
from tabtrial.evaluation.metrics import LOWER_IS_BETTER, judged_by, metric_names
from tabtrial.predictor.errors import InputError, unknown
from tabtrial.predictor.model import Predictor, Target
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.tracking import packaging
from tabtrial.tracking.registry import CHALLENGER, CHAMPION, ModelVersion, Registry, has_files, is_copy, location
from tabtrial.tracking.store import Store
from tabtrial.workflows.contest import Contest, UnknownRowsError
from tabtrial.workflows.dossier import blockers_of, read_lineage
from tabtrial.workflows.fitting import one_row_ms, scored
from tabtrial.workflows.promises import broken_promise, other_outcomes

GATE_TAG = "tabtrial.gate."
REASON_TAG = f"{GATE_TAG}reason"
LATENCY_FLOOR = "latency_ms"
# Below this, a bootstrap has too few different samples for its bound to mean anything.
FEWEST_COMMON_ROWS = 10


@dataclass
class Verdict:
    """The gate's decision. `evidence` holds the figures of a comparison with the champion, if one was made."""

    promoted: bool
    reason: str
    evidence: dict[str, Any] = dataclasses.field(default_factory=dict)


def check_floors(config: RunConfig, target: Target) -> None:
    """Refuse a floor on a metric that this target does not have."""
    for name in (config.floors or {}).keys() - {*metric_names(target), LATENCY_FLOOR}:
        raise unknown("metric in --floors", name, [*metric_names(target), LATENCY_FLOOR])


def blockers(predictor: Predictor, found: Assessment, findings: list[Finding], config: RunConfig) -> list[str]:
    """The reasons against promotion that do not depend on the champion."""
    reasons = [finding.message.rstrip(".") for finding in findings if finding.severity == "blocks_promotion"][:5]
    if not (gain := found.gains[CONSTANT][judged_by(found.metric)]).is_beyond_chance:
        reasons.append(
            f"it does not beat a constant prediction by more than chance ({_described(gain, judged_by(found.metric))})"
        )
    elif not found.can_tell_models_apart:
        reasons.append("its test rows are too few or too alike to tell it from a constant prediction")
    floors = dict(config.floors or {})
    slowest = min(floors.pop(LATENCY_FLOOR, np.inf), config.max_latency_ms or np.inf)
    if slowest < np.inf and (latency := one_row_ms(predictor)) > slowest:
        reasons.append(f"one row takes {latency:.3g} ms, above the limit of {slowest:g} ms")
    for name, floor in floors.items():
        value = found.estimates[name].value
        if not (value <= floor if name in LOWER_IS_BETTER else value >= floor):
            reasons.append(f"its test {name} is {value:.4g}, which misses the floor of {floor:g}")
    return reasons


def _described(gain: Gain, metric: str) -> str:
    return f"gain in {metric} {gain.estimate}, one-sided 90% bound {gain.lower_bound_90:.3g}"


def _compared(gain: Gain, metric: str, n_rows: int, champion: ModelVersion) -> Verdict:
    if gain.is_beyond_chance:
        verb = "beats"
    elif gain.estimate.high < 0:
        verb = "is worse than"
    else:
        verb = "is not clearly better than"
    evidence = {
        "champion": champion.version,
        # With the number, this tells the champion from a version of another model: tags travel with a copy.
        "champion_created": champion.creation_timestamp,
        "metric": metric,
        "rows": n_rows,
        "bound": gain.lower_bound_90,
        "difference": gain.estimate.value,
        "low": gain.estimate.low,
        "high": gain.estimate.high,
    }
    reason = f"it {verb} {_rival(champion)} on {n_rows:,} rows that neither was trained on ({_described(gain, metric)})"
    return Verdict(gain.is_beyond_chance, reason, evidence)


def _rival(champion: ModelVersion) -> str:
    return f"the champion (version {champion.version})"


def _on_common_rows(contest: Contest, champion: ModelVersion, theirs: Predictor, lineage: Lineage) -> Verdict:
    rival = _rival(champion)
    if changed := other_outcomes(contest.cohort, theirs.target):
        return Verdict(False, changed)
    try:
        rows = contest.common_rows(lineage)
    except UnknownRowsError as cause:
        return Verdict(False, f"it is unknown which test rows {rival} was trained on: {cause}")
    units = contest.units(lineage)[rows]
    if len(rows) < FEWEST_COMMON_ROWS or len(set(units.tolist())) < FEWEST_TEST_UNITS:
        return Verdict(
            False,
            f"only {len(rows)} test rows are new to both it and {rival}, given the --group and --time of each; "
            f"{FEWEST_COMMON_ROWS} are needed, from {FEWEST_TEST_UNITS} groups",
        )
    ours = subset(contest.scorer, rows)
    try:
        values = contest.cohort.subset(rows).values_for(theirs.schema)
    except InputError:
        return Verdict(False, f"{rival} cannot read the test rows, so the two cannot be compared")
    metric = judged_by(contest.metric)
    return _compared(paired_gain(metric, ours, scored(theirs, values, ours.y), units), metric, len(rows), champion)


def _as_compared_before(store: Store, version: ModelVersion, champion: ModelVersion, theirs: Lineage) -> Verdict:
    """The outcome of an earlier comparison with this very champion, if the version's tags still hold all of it."""
    tags = {key.removeprefix(GATE_TAG): text for key, text in version.tags.items() if key.startswith(GATE_TAG)}
    uncompared = Verdict(
        False, f"it has not been compared with version {champion.version}; pass --data with unseen rows"
    )
    if "champion_created" in tags:
        is_valid = tags["champion_created"] == str(champion.creation_timestamp)
    else:
        # Version 0.1.0 compared them, which was fair only if both were split by the same groups and times.
        ours = read_lineage(store, version)
        is_alike = ours and all(ours.settings.get(key) == theirs.settings.get(key) for key in ("group", "time"))
        is_valid = bool(is_alike) and not is_copy(version)
    if not is_valid or tags.get("champion") != str(champion.version):
        return uncompared
    try:
        estimate = Estimate(float(tags["difference"]), float(tags["low"]), float(tags["high"]))
        return _compared(Gain(estimate, float(tags["bound"])), tags["metric"], int(tags["rows"]), champion)
    except (KeyError, ValueError):
        return uncompared


def against_champion(store: Store, version: ModelVersion, champion: ModelVersion, contest: Contest | None) -> Verdict:
    """Whether `version` is the better of the two: on the contest's rows, or without one, when they last met."""
    try:
        if (lineage := read_lineage(store, champion)) is None:
            return Verdict(False, f"{_rival(champion)} was not made by tabtrial, so the two cannot be compared")
        theirs = packaging.load_model(store, location(store, champion))
    except (DamagedModelError, InputError):
        state = "cannot be loaded" if has_files(store, champion) else "has lost its files"
        return Verdict(
            False, f"{_rival(champion)} {state}, so the two cannot be compared; `promote --force` replaces it"
        )
    ours = contest.predictor if contest else packaging.load_model(store, location(store, version))
    if broken := broken_promise(ours, theirs):
        return Verdict(False, broken)
    if contest:
        return _on_common_rows(contest, champion, theirs, lineage)
    return _as_compared_before(store, version, champion, lineage)


def judge(registry: Registry, version: ModelVersion, contest: Contest | None, action: str, note: str = "") -> Verdict:
    """Decide and move the alias under one lock, so that two versions are never judged against the same champion."""
    against = blockers_of(registry.store, version)
    with registry.locked(version.run_id):
        champion = registry.champion()
        if champion and champion.version == version.version:
            return Verdict(True, champion.tags.get(REASON_TAG, "it is the champion already"))
        if against:
            verdict = Verdict(False, "; ".join(against))
        elif champion is None:
            verdict = Verdict(True, "it beats a constant prediction by more than chance, and there was no champion")
        else:
            verdict = against_champion(registry.store, version, champion, contest)
        verdict.reason += note
        # Asking again without new rows establishes nothing, and must not erase why the run was refused.
        if contest or verdict.promoted:
            evidence = {GATE_TAG + key: value for key, value in verdict.evidence.items()}
            registry.tag(version, evidence | {REASON_TAG: verdict.reason})
        if verdict.promoted or action == "run":
            registry.move(CHAMPION if verdict.promoted else CHALLENGER, version, action, verdict.reason)
        if verdict.promoted and champion and action != "run":
            note_replacement(registry, champion, version, "it passed the gate")
    return verdict


def note_replacement(registry: Registry, former: ModelVersion, version: ModelVersion, how: str) -> None:
    """Say on a former champion's page which version a person put in its place."""
    registry.tag(former, {REASON_TAG: f"replaced by version {version.version}: {how}"})


def restart_notice(name: str) -> str:
    """What to tell the user whenever a champion is replaced."""
    return (
        "A running model server keeps its old version. To serve the new "
        f"champion of {name!r}, stop it and start it again."
    )

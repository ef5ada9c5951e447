"""Whether a version becomes champion, and the record of why."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from tabtrial.data.provenance import Provenance
from tabtrial.evaluation.intervals import Estimate, Gain
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.registry import version_facts
from tabtrial.registry.comparison import Comparison, IncomparableError, compare
from tabtrial.registry.compatibility import breaking_change
from tabtrial.registry.contest import Contest
from tabtrial.registry.contestants import Contestant
from tabtrial.tracking.registry import CHALLENGER, CHAMPION, ModelVersion, Registry, has_files, is_copy
from tabtrial.tracking.store import Store
from tabtrial.training.testing import TestedModel

GATE_TAG = "tabtrial.gate."
REASON_TAG = f"{GATE_TAG}reason"
# What the history calls a move that a run made by itself.
BY_RUN = "run"


@dataclass(frozen=True)
class Verdict:
    """The gate's decision. `evidence` holds the figures of a comparison with the champion, if one was made."""

    promoted: bool
    reason: str
    evidence: dict[str, Any] = dataclasses.field(default_factory=dict)


def judge_run(registry: Registry, version: ModelVersion, run: TestedModel, fault: str | None) -> Verdict:
    """Judge the version that a run has just registered. One with a `fault` in serving gets no alias at all."""
    if fault:
        registry.tag(version, {REASON_TAG: fault})
        return Verdict(False, fault)
    contest = Contest.of_run(run)
    others = [other for other in registry.versions() if other.version != version.version]
    known = filter(None, (version_facts.intact_provenance(registry.store, other) for other in others))
    n_judged = 1 + sum(map(contest.also_tested, known))
    registry.tag(version, {f"{GATE_TAG}versions_judged": n_judged})
    note = f"; these test rows have now judged {n_judged} versions" if n_judged > 1 else ""
    return judge(registry, version, contest, BY_RUN, note)


def judge(registry: Registry, version: ModelVersion, contest: Contest | None, action: str, note: str = "") -> Verdict:
    """Decide and move the alias under one lock, so that two versions are never judged against the same champion.

    Without a `contest`, an earlier comparison with the same champion decides. `note` is added to the reason.
    """
    blockers = version_facts.blockers_of(registry.store, version)
    with registry.locked(version.run_id):
        champion = registry.champion()
        if champion and champion.version == version.version:
            return Verdict(True, champion.tags.get(REASON_TAG, "it is the champion already"))
        if blockers:
            found = Verdict(False, "; ".join(blockers))
        elif champion is None:
            found = Verdict(True, "it beats a constant prediction by more than chance, and there was no champion")
        else:
            found = _against_champion(registry.store, version, champion, contest)
        verdict = dataclasses.replace(found, reason=found.reason + note)
        # Asking again without new rows establishes nothing, and must not erase why the run was refused.
        if contest or verdict.promoted:
            evidence = {GATE_TAG + key: value for key, value in verdict.evidence.items()}
            registry.tag(version, evidence | {REASON_TAG: verdict.reason})
        if verdict.promoted or action == BY_RUN:
            registry.move(CHAMPION if verdict.promoted else CHALLENGER, version, action, verdict.reason)
        if verdict.promoted and champion and action != BY_RUN:
            note_replacement(registry, champion, version, "it passed the gate")
    return verdict


def note_replacement(registry: Registry, former: ModelVersion, version: ModelVersion, how: str) -> None:
    """Say on a former champion's page which version a person put in its place."""
    registry.tag(former, {REASON_TAG: f"replaced by version {version.version}: {how}"})


def restart_notice(name: str) -> str:
    """What to tell the user whenever a champion is replaced."""
    return (
        f"A running model server keeps its old version. To serve the new champion of {name!r}, stop it and start it "
        "again."
    )


def _against_champion(store: Store, version: ModelVersion, champion: ModelVersion, contest: Contest | None) -> Verdict:
    name = f"the champion (version {champion.version})"
    try:
        theirs, provenance = _loaded(store, champion, name)
        ours = contest.candidate if contest else version_facts.load_contestant(store, version)
        if change := breaking_change(ours, theirs):
            return Verdict(False, change)
        if contest:
            comparison = compare(contest, theirs, provenance, name)
        else:
            comparison = _earlier_comparison(store, version, champion, provenance)
    except IncomparableError as refusal:
        return Verdict(False, str(refusal))
    return Verdict(comparison.gain.is_beyond_chance, comparison.in_words(name), _evidence(comparison, champion))


def _loaded(store: Store, champion: ModelVersion, name: str) -> tuple[Contestant, Provenance]:
    try:
        provenance = version_facts.read_provenance(store, champion)
        if provenance is None:
            raise IncomparableError(f"{name} was not made by tabtrial, so the two cannot be compared")
        return version_facts.load_contestant(store, champion), provenance
    except (DamagedModelError, InputError):
        state = "cannot be loaded" if has_files(store, champion) else "has lost its files"
        advice = "`promote --force` replaces it"
        raise IncomparableError(f"{name} {state}, so the two cannot be compared; {advice}") from None


def _evidence(comparison: Comparison, champion: ModelVersion) -> dict[str, Any]:
    return {
        "champion": champion.version,
        # With the number, this tells the champion from a version of another model: tags travel with a copy.
        "champion_created": champion.creation_timestamp,
        "metric": comparison.metric,
        "rows": comparison.n_rows,
        "bound": comparison.gain.lower_bound_90,
        "difference": comparison.gain.estimate.value,
        "low": comparison.gain.estimate.low,
        "high": comparison.gain.estimate.high,
    }


def _earlier_comparison(store: Store, version: ModelVersion, champion: ModelVersion, theirs: Provenance) -> Comparison:
    """The `_evidence` of a comparison with this very champion, if the version's tags still hold all of it."""
    tags = {key.removeprefix(GATE_TAG): text for key, text in version.tags.items() if key.startswith(GATE_TAG)}
    uncompared = IncomparableError(
        f"it has not been compared with version {champion.version}; pass --data with unseen rows"
    )
    if "champion_created" in tags:
        is_valid = tags["champion_created"] == str(champion.creation_timestamp)
    else:
        # Version 0.1.0 compared them, which was fair only if both were split by the same groups and times.
        ours = version_facts.read_provenance(store, version)
        is_alike = ours and all(ours.settings.get(key) == theirs.settings.get(key) for key in ("group", "time"))
        is_valid = bool(is_alike) and not is_copy(version)
    if not is_valid or tags.get("champion") != str(champion.version):
        raise uncompared
    try:
        estimate = Estimate(float(tags["difference"]), float(tags["low"]), float(tags["high"]))
        return Comparison(tags["metric"], int(tags["rows"]), Gain(estimate, float(tags["bound"])))
    except (KeyError, ValueError):
        raise uncompared from None

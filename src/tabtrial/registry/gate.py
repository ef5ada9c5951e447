"""Whether a version becomes champion, and the record of why."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any

from tabtrial.data.history import History
from tabtrial.evaluation.intervals import Estimate
from tabtrial.metrics import recorded_metric
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.storage import DamagedModelError
from tabtrial.registry import standing, version_facts
from tabtrial.registry.comparison import LEVEL, Comparison, compare, compare_ledgers
from tabtrial.registry.compatibility import breaking_change, other_meaning
from tabtrial.registry.contest import Contest, IncomparableError
from tabtrial.registry.contestants import Contestant
from tabtrial.registry.version_facts import REASON_TAG
from tabtrial.tasks import task_of
from tabtrial.tracking.registry import CHALLENGER, CHAMPION, ModelVersion, Registry, has_files, is_copy
from tabtrial.tracking.store import Store
from tabtrial.training.testing import TestedModel

GATE_TAG = "tabtrial.gate."
JUDGED_TAG = f"{GATE_TAG}versions_judged"
# Each tag takes a line in the table of versions. So these figures of a comparison get one each, and the rest share one.
FIGURES_WITH_TAGS = ("difference", "low", "high", "rows")
DETAILS_TAG = f"{GATE_TAG}details"
# What the history calls a move that a run made by itself.
BY_RUN = "run"
# Earlier releases did not record what they had established about the rows of a comparison.
UNDESCRIBED_ROWS = "rows"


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
        with registry.locked(version.run_id):
            standing.describe(registry)
        return Verdict(False, fault)
    contest = Contest.of_run(run)
    n_judged = 1 + _n_judged_before(registry, version, contest)
    registry.tag(version, {JUDGED_TAG: n_judged})
    note = f"; these test rows have now judged {n_judged} versions" if n_judged > 1 else ""
    return judge(registry, version, contest, BY_RUN, run.setup.config.allow_breaking, note)


def _n_judged_before(registry: Registry, version: ModelVersion, contest: Contest) -> int:
    """The count of the latest version that some of these rows have judged, which took in those before it."""
    earlier = {int(other.version): other for other in registry.versions() if other.version != version.version}
    latest = list(earlier.values())[::-1][: version_facts.N_LATEST]
    for history in version_facts.intact_histories(registry.store, latest):
        if history.version and contest.also_tested(history):
            count = earlier[history.version].tags.get(JUDGED_TAG, "")
            return int(count) if count.isdecimal() else 1
    return 0


def judge(
    registry: Registry,
    version: ModelVersion,
    contest: Contest | None,
    action: str,
    allow_breaking: bool,
    note: str = "",
) -> Verdict:
    """Decide and move the alias under one lock, so that two versions are never judged against the same champion.

    Without a `contest`, an earlier comparison with this champion decides, or else their ledgers.
    `note` is added to the reason.
    """
    blockers = version_facts.blockers_of(registry.store, version)
    with registry.locked(version.run_id):
        champion = registry.champion()
        if champion and champion.version == version.version:
            standing.describe(registry)
            return Verdict(True, champion.tags.get(REASON_TAG, "it is the champion already"))
        if blockers:
            found = Verdict(False, "; ".join(blockers))
        elif champion is None:
            constant = contest.cohort.outcomes.task.constant_name if contest else "model that ignores the columns"
            found = Verdict(True, f"it beats a {constant} by more than chance, and there was no champion")
        else:
            found = _against_champion(registry.store, version, champion, contest, allow_breaking)
        verdict = dataclasses.replace(found, reason=found.reason + note)
        # Asking again without new rows establishes nothing, and must not erase why the run was refused.
        if contest or verdict.promoted:
            registry.tag(version, _as_tags(verdict.evidence) | {REASON_TAG: verdict.reason})
        if verdict.promoted or action == BY_RUN:
            registry.move(CHAMPION if verdict.promoted else CHALLENGER, version, action, verdict.reason)
        if verdict.promoted and champion and action != BY_RUN:
            note_replacement(registry, champion, version, "it passed the gate")
        standing.describe(registry)
    return verdict


def note_replacement(registry: Registry, former: ModelVersion, version: ModelVersion, how: str) -> None:
    """Say on a former champion's page which version a person put in its place."""
    registry.tag(former, {REASON_TAG: f"{standing.REPLACED} {version.version}: {how}"})


def restart_notice(name: str) -> str:
    """What to tell the user whenever a champion is replaced."""
    return (
        f"A running model server keeps its old version. To serve the new champion of {name!r}, stop it and start it "
        "again."
    )


def _against_champion(
    store: Store, version: ModelVersion, champion: ModelVersion, contest: Contest | None, allow_breaking: bool
) -> Verdict:
    name = f"the champion (version {champion.version})"
    change = None
    try:
        theirs, history = _loaded(store, champion, name)
        ours = contest.candidate if contest else version_facts.load_contestant(store, version)
        change = breaking_change(ours, theirs)
        if contest:
            comparison = compare(contest, theirs, history, name)
        else:
            comparison = _without_rows(store, version, ours, champion, theirs, history)
    except IncomparableError as refusal:
        return Verdict(False, "; ".join(dict.fromkeys(filter(None, [change, str(refusal)]))))
    reason = comparison.in_words(name)
    is_held_back = bool(change) and not allow_breaking
    if change:
        reason += f"; {change}"
    if change and comparison.is_won:
        reason += "; --allow-breaking would promote it all the same" if is_held_back else ", as --allow-breaking allows"
    return Verdict(comparison.is_won and not is_held_back, reason, _evidence(comparison, champion))


def _loaded(store: Store, champion: ModelVersion, name: str) -> tuple[Contestant, History]:
    try:
        history = version_facts.read_history(store, champion)
        return version_facts.load_contestant(store, champion), history
    except (DamagedModelError, InputError):
        is_gone = version_facts.is_ours(store, champion) and not has_files(store, champion)
        state = "has lost its files" if is_gone else "cannot be loaded"
        advice = "`promote --force` replaces it"
        raise IncomparableError(f"{name} {state}, so the two cannot be compared; {advice}") from None


def _without_rows(
    store: Store, version: ModelVersion, ours: Contestant, champion: ModelVersion, theirs: Contestant, history: History
) -> Comparison:
    own_history = version_facts.read_history(store, version)
    found = _earlier_comparison(version, own_history, champion, history)
    if not found and ours.target and theirs.target and not other_meaning(ours.target, theirs.target):
        task = task_of(ours.target)
        metric = recorded_metric(version_facts.metric_of(store, version), task)
        found = compare_ledgers(own_history, history, task, metric)
    if not found:
        raise IncomparableError(
            f"it has not been compared with version {champion.version}; pass --data with unseen rows"
        )
    return found


def _evidence(comparison: Comparison, champion: ModelVersion) -> dict[str, Any]:
    return {
        "champion": champion.version,
        # With the number, this tells the champion from a version of another model: tags travel with a copy.
        "champion_created": champion.creation_timestamp,
        "metric": comparison.metric,
        "rows": comparison.n_rows,
        "rows_are": comparison.rows_are,
        "remarks": comparison.remarks,
        "level": comparison.level,
        "bound": comparison.bound,
        "difference": comparison.estimate.value,
        "low": comparison.estimate.low,
        "high": comparison.estimate.high,
    }


def _as_tags(evidence: dict[str, Any]) -> dict[str, Any]:
    tags = {GATE_TAG + key: value for key, value in evidence.items() if key in FIGURES_WITH_TAGS}
    if details := {key: str(value) for key, value in evidence.items() if key not in FIGURES_WITH_TAGS}:
        tags[DETAILS_TAG] = json.dumps(details, ensure_ascii=False)
    return tags


def _from_tags(version: ModelVersion) -> dict[str, str]:
    """The evidence as text. Earlier releases gave all of it tags of its own; nothing is left if it was edited."""
    tags = {key.removeprefix(GATE_TAG): text for key, text in version.tags.items() if key.startswith(GATE_TAG)}
    try:
        return tags | {key: str(value) for key, value in json.loads(version.tags.get(DETAILS_TAG, "{}")).items()}
    except (ValueError, AttributeError):
        return {}


def _earlier_comparison(
    version: ModelVersion, ours: History, champion: ModelVersion, theirs: History
) -> Comparison | None:
    """The `_evidence` of a comparison with this very champion, if the version's tags still hold all of it."""
    tags = _from_tags(version)
    if "champion_created" in tags:
        is_valid = tags["champion_created"] == str(champion.creation_timestamp)
    else:
        # Version 0.1.0 compared them, which was fair only if both were split by the same groups and times.
        is_alike = all(ours.setting(key) == theirs.setting(key) for key in ("group", "time"))
        is_valid = is_alike and not is_copy(version)
    if not is_valid or tags.get("champion") != str(champion.version):
        return None
    try:
        return Comparison(
            metric=tags["metric"],
            n_rows=int(tags["rows"]),
            estimate=Estimate(float(tags["difference"]), float(tags["low"]), float(tags["high"])),
            bound=float(tags["bound"]),
            level=float(tags.get("level", LEVEL)),
            rows_are=tags.get("rows_are", UNDESCRIBED_ROWS),
            remarks=tags.get("remarks", ""),
        )
    except (KeyError, ValueError):
        return None

"""Whether a version may become champion."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.config import RunConfig
from tabtrial.data.cohort import Cohort
from tabtrial.data.findings import Finding
from tabtrial.evaluation.assessment import CONSTANT, Assessment, paired_gain, subset
from tabtrial.evaluation.intervals import Gain
from tabtrial.evaluation.lineage import Ancestry, Lineage
from tabtrial.evaluation.metrics import LOWER_IS_BETTER, Scorer, judged_by, metric_names
from tabtrial.predictor.errors import InputError, listed, unknown
from tabtrial.predictor.model import Predictor, Target
from tabtrial.tracking import packaging
from tabtrial.tracking.registry import CHALLENGER, CHAMPION, ModelVersion, Registry
from tabtrial.tracking.store import Store
from tabtrial.workflows.fitting import one_row_ms, scored

LINEAGE_FILE, GATE_TAG = "lineage.json", "tabtrial.gate."
LATENCY_FLOOR, FEWEST_COMMON_ROWS, FEWEST_TEST_UNITS = "latency_ms", 10, 5


@dataclass
class Verdict:
    promoted: bool
    reason: str
    evidence: dict[str, Any] = dataclasses.field(default_factory=dict)


@dataclass
class Contest:
    """A candidate's scores on rows that it never saw, and what is known of where those rows come from."""

    predictor: Predictor
    metric: str
    scorer: Scorer
    cohort: Cohort
    ancestry: Ancestry | None = None
    # The cohort's positions in the ancestry's table, unless it came from a file of its own.
    positions: np.ndarray | None = None
    test_file_fingerprint: str | None = None


def read_lineage(store: Store, version: ModelVersion) -> Lineage | None:
    """None for a version that something else than tabtrial registered."""
    is_ours = f"{GATE_TAG}blockers" in version.tags
    return Lineage(**packaging.read_document(store, version.source, LINEAGE_FILE)) if is_ours else None


def check_floors(config: RunConfig, target: Target) -> None:
    for name in (config.floors or {}).keys() - {*metric_names(target), LATENCY_FLOOR}:
        raise unknown("metric in --floors", name, [*metric_names(target), LATENCY_FLOOR])


def blockers(predictor: Predictor, found: Assessment, findings: list[Finding], config: RunConfig) -> list[str]:
    """The reasons against promotion that do not depend on the champion."""
    reasons = [finding.message.rstrip(".") for finding in findings if finding.severity == "blocks_promotion"][:5]
    if not (gain := found.gains[CONSTANT][judged_by(found.metric)]).is_beyond_chance:
        reasons.append(
            f"it does not beat a constant prediction by more than chance ({_described(gain, judged_by(found.metric))})"
        )
    elif found.n_units < FEWEST_TEST_UNITS or len(set(found.scorer.y.tolist())) < 2:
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


def broken_promise(ours: Predictor, theirs: Predictor) -> str | None:
    """How replacing `theirs` would break its clients."""
    if list(map(repr, ours.target.classes)) != list(map(repr, theirs.target.classes)):
        return (
            f"its classes ({listed(ours.target.classes)}) differ from the champion's ({listed(theirs.target.classes)})"
        )
    kinds = {column.name: column.kind for column in theirs.schema.columns}
    if new := [column.name for column in ours.schema.columns if column.name not in kinds]:
        return f"it requires columns that the champion's clients do not send: {listed(new)}"
    if changed := [c.name for c in ours.schema.columns if c.kind != kinds[c.name] and c.kind in ("number", "date")]:
        return f"it needs numbers or dates where the champion accepts other values: {listed(changed)}"
    return None


def _common_rows(contest: Contest, theirs: Lineage) -> np.ndarray | None:
    """The contest's rows that the champion was not trained on, or None if that cannot be known."""
    everything = np.arange(len(contest.cohort.y))
    if contest.ancestry is None or (theirs.test_file_fingerprint or "") == contest.test_file_fingerprint:
        return everything
    if not contest.ancestry.continues(theirs):
        return None
    # A test file was already cleared of the table's rows, and so of the champion's.
    return (
        everything if contest.positions is None else everything[contest.ancestry.unseen_by(theirs)[contest.positions]]
    )


def against_champion(store: Store, champion: ModelVersion, contest: Contest) -> Verdict:
    rival = f"the champion (version {champion.version})"
    if (lineage := read_lineage(store, champion)) is None:
        return Verdict(False, f"{rival} was not made by tabtrial, so the two cannot be compared")
    theirs = packaging.load_model(store, champion.source)
    if broken := broken_promise(contest.predictor, theirs):
        return Verdict(False, broken)
    if (rows := _common_rows(contest, lineage)) is None:
        cause = "its rows were changed or reordered, not only added to"
        return Verdict(False, f"it is unknown which test rows {rival} was trained on: {cause}")
    if len(rows) < FEWEST_COMMON_ROWS:
        return Verdict(False, f"only {len(rows)} test rows are new to {rival} too, and {FEWEST_COMMON_ROWS} are needed")
    ours = subset(contest.scorer, rows)
    try:
        values = contest.cohort.subset(rows).values_for(theirs.schema)
    except InputError:
        return Verdict(False, f"{rival} cannot read the test rows, so the two cannot be compared")
    their_scores = dataclasses.replace(scored(theirs, values, ours.y), target=ours.target)
    metric = judged_by(contest.metric)
    gain = paired_gain(metric, ours, their_scores, contest.cohort.units[rows])
    evidence = {"champion": champion.version, "metric": metric, "rows": len(rows), "bound": gain.lower_bound_90}
    evidence |= {"difference": gain.estimate.value, "low": gain.estimate.low, "high": gain.estimate.high}
    verb = "beats" if gain.is_beyond_chance else "is not clearly better than"
    reason = f"it {verb} {rival} on {len(rows):,} rows that neither was trained on ({_described(gain, metric)})"
    return Verdict(gain.is_beyond_chance, reason, evidence)


def judge(registry: Registry, version: ModelVersion, contest: Contest | None, action: str, note: str = "") -> Verdict:
    """Decide and move the alias under one lock, so that two versions are never judged against the same champion."""
    against = json.loads(version.tags.get(f"{GATE_TAG}blockers", '["it was not made by tabtrial"]'))
    with registry.locked(version.run_id):
        champion = registry.champion()
        if champion and champion.version == version.version:
            return Verdict(True, version.tags.get(f"{GATE_TAG}reason", "it is the champion already"))
        if against:
            verdict = Verdict(False, "; ".join(against))
        elif champion is None:
            verdict = Verdict(True, "it beats a constant prediction by more than chance, and there was no champion")
        elif contest:
            verdict = against_champion(registry.store, champion, contest)
        elif version.tags.get(f"{GATE_TAG}champion") == str(champion.version):
            verdict = Verdict(float(version.tags[f"{GATE_TAG}bound"]) > 0, version.tags[f"{GATE_TAG}reason"])
        else:
            return Verdict(
                False, f"it has not been compared with version {champion.version}; pass --data with unseen rows"
            )
        verdict.reason += note
        registry.tag(
            version, {GATE_TAG + key: value for key, value in (verdict.evidence | {"reason": verdict.reason}).items()}
        )
        if verdict.promoted or action == "run":
            registry.move(CHAMPION if verdict.promoted else CHALLENGER, version, action, verdict.reason)
    return verdict


def restart_notice(name: str) -> str:
    return (
        "A running model server keeps its old version. To serve the new "
        f"champion of {name!r}, stop it and start it again."
    )

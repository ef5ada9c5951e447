"""After the families' studies: the ensembles' studies, and the choice of the winner."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabtrial.ensembles import blend
from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.metrics.base import Metric
from tabtrial.predictor.ensemble import Ensemble, Member
from tabtrial.predictor.errors import TabtrialError
from tabtrial.search.cache import TrialRecord
from tabtrial.search.coordinator import BASELINE_STUDY, Search
from tabtrial.search.trials import score_record


@dataclass
class Winner:
    record: TrialRecord
    ensemble: Ensemble
    out_of_fold: np.ndarray
    # Each study's trials. An ensemble's are those over the final pool.
    studies: dict[str, list[TrialRecord]]
    # Each family's default configuration. An ensemble's is its first trial's.
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def n_trials(self) -> int:
        """How many trials the search made, in all its studies."""
        return sum(map(len, self.studies.values()))

    @property
    def families(self) -> list[str]:
        """The families of the winner's members, the weightiest first."""
        study_of = {record.name: study for study, records in self.studies.items() for record in records}
        return list(dict.fromkeys(study_of[name] for name in self.weights))

    @property
    def weights(self) -> dict[str, float]:
        pairs = zip(self.ensemble.members, self.ensemble.weights.tolist(), strict=True)
        return {member.name: weight for member, weight in sorted(pairs, key=lambda pair: -pair[1])}


def choose_winner(
    search: Search, baseline: tuple[Member, np.ndarray] | None, is_fast_enough: Callable[[Ensemble], bool] | None = None
) -> Winner:
    plan = search.plan
    studies = {family.name: [r for r in search.records if r.study == family.name] for family in plan.families}
    if not search.pool.records:
        return _last_resort(search, baseline, studies)
    pool = _affordable_pool(search, is_fast_enough) if is_fast_enough else search.pool.snapshot()
    methods = {method.name: method for method in plan.methods}
    studies |= {name: _run_study(search, method, pool) for name, method in methods.items()}
    ranked = [
        (record, name)
        for name, records in studies.items()
        for record in records
        if record.state == "complete"
        and (name in methods or record.name in pool.names)
        and plan.options.winner in (None, name)
    ]
    if not ranked:
        raise TabtrialError(f"No trial of {plan.options.winner!r} was completed.\n{search.failure_summary()}")
    for record, name in sorted(ranked, key=lambda pair: pair[0].rank):
        if name in methods:
            combination = methods[name].fit(record.params, pool)
        else:
            combination = Combination([pool.names.index(record.name)], np.ones(1))
        ensemble = _assembled(search, pool, combination)
        if not is_fast_enough or is_fast_enough(ensemble):
            break
    defaults = {family.name: plan.default(family) for family in plan.families}
    return Winner(record, ensemble, combination.outputs(pool.outputs), studies, defaults)


def _assembled(search: Search, pool: Pool, combination: Combination) -> Ensemble:
    used = combination.weights > 0
    used[0] |= not used.any()
    members = [search.cache.member(pool.names[index]) for index in np.array(combination.members)[used]]
    _separate_views(members)
    return Ensemble(members, combination.weights[used], combination.rule, combination.calibration)


def _separate_views(members: list[Member]) -> None:
    """Members of one view share its preprocessing. Those that an older release fitted differently get their own."""
    variants: dict[str, list[bytes]] = {}
    for member in members:
        curves = b"".join(
            each.knots.tobytes() + each.heights.tobytes() + each.missing.tobytes() for each in member.curves
        )
        known = variants.setdefault(member.view, [])
        if curves not in known:
            known.append(curves)
        member.view += "'" * known.index(curves)


def _affordable_pool(search: Search, is_fast_enough: Callable[[Ensemble], bool]) -> Pool:
    """Without the trials that make a blend too slow: those that cost most for their weight go first."""
    dropped: frozenset[str] = frozenset()
    while len((pool := search.pool.snapshot(dropped)).names) > 1:
        mixture = blend.fit(blend.DEFAULT, pool)
        if is_fast_enough(_assembled(search, pool, mixture)):
            break
        dropped |= {pool.names[mixture.members[np.argmax(pool.costs[mixture.members] / mixture.weights)]]}
    return pool


def _run_study(search: Search, method: Method, pool: Pool) -> list[TrialRecord]:
    # Weights hold for one pool only, so an extended search starts a new study: blend, blend.2 and so on.
    key = hashlib.sha256(" ".join(pool.names).encode()).hexdigest()[:12]
    earlier = {r.pool: r.study for r in search.records if r.study.partition(".")[0] == method.name}
    name = earlier.get(key) or (f"{method.name}.{len(earlier) + 1}" if earlier else method.name)
    study, options = search.study(name, method.space(pool), method.starts(pool), None), search.plan.options
    slowest = 0.0
    while study.n_asked < (options.ensemble_trials or options.trials or method.n_trials):
        cost = max((record.cost for record in search.records if record.study == name), default=0)
        if study.n_asked and time.monotonic() + slowest > search.budget.deadline - search.budget.reserve(cost):
            break
        record = study.ask()
        record.started, record.pool = time.time(), key
        attachments = _fit_trial(search, method, pool, record)
        record.seconds = time.time() - record.started
        slowest = max(slowest, record.seconds)
        search.finish(study, record, attachments)
    return [record for record in search.records if record.study == name]


def _fit_trial(search: Search, method: Method, pool: Pool, record: TrialRecord) -> dict[str, Any]:
    try:
        combination = method.fit(record.params, pool)
    except (ValueError, RuntimeError) as error:
        record.state, record.cause = "failed", f"{type(error).__name__}: {error}"
        return {}
    outputs = combination.outputs(pool.outputs) if combination.cross_fitted is None else combination.cross_fitted
    record.weights = {pool.names[m]: w for m, w in zip(combination.members, combination.weights.tolist(), strict=True)}
    record.cost = float(pool.costs[combination.members].sum())
    record.metrics = {f"family_weight.{family}": 0.0 for family in pool.leaders()}
    for member, weight in zip(combination.members, combination.weights.tolist(), strict=True):
        record.metrics[f"family_weight.{pool.families[member]}"] += weight
        record.metrics[f"weight.{pool.names[member]}"] = weight
    return score_record(record, search.plan.scorer(pool.outcomes, outputs), search.plan.metric) | {
        "details": combination.details
    }


def _last_resort(
    search: Search, baseline: tuple[Member, np.ndarray] | None, studies: dict[str, list[TrialRecord]]
) -> Winner:
    if search.records and all(record.state == "failed" for record in search.records):
        raise TabtrialError(f"Every trial failed:\n{search.failure_summary()}")
    member, outputs = baseline or search.fit_baseline()
    record = TrialRecord(BASELINE_STUDY, 0, {}, is_start=True)
    score_record(record, search.plan.scorer(search.dataset.validated, outputs), search.plan.metric)
    return Winner(record, Ensemble([member], np.ones(1)), outputs, studies | {BASELINE_STUDY: [record]})


def leaderboard(winner: Winner, metric: Metric) -> list[dict[str, Any]]:
    """One line a study, best first. `default` is the score of the study's default configuration, if that was run."""
    lines = []
    for name, records in winner.studies.items():
        if not records:
            continue
        best = min(records, key=lambda record: record.rank)
        wanted = winner.defaults.get(name, {}).items()
        in_order = sorted(records, key=lambda record: record.number)
        default = next((record.score(metric) for record in in_order if wanted <= record.params.items()), None)
        states = [record.state for record in records]
        line = {"study": name, "best": best.name if best.state == "complete" else None, "metric": metric.name}
        scores = {"cv": best.score(metric), "default": default}
        counts = {"trials": len(records), "pruned": states.count("pruned"), "failed": states.count("failed")}
        lines.append((best.rank, line | scores | counts | {"seconds": round(sum(r.seconds for r in records), 2)}))
    return [line for _, line in sorted(lines, key=lambda pair: pair[0])]

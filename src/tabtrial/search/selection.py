"""After the families' studies: the ensembles' studies, and the choice of the winner."""

import dataclasses
import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabtrial.ensembles import blend
from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.families.base import Family
from tabtrial.metrics.base import Metric
from tabtrial.predictor.ensemble import Ensemble, Member
from tabtrial.predictor.errors import InputError, TabtrialError
from tabtrial.search.cache import TrialRecord
from tabtrial.search.coordinator import Search
from tabtrial.search.fixed_trials import BASELINE_STUDY, FittedTrial, fit_baseline, fit_whole
from tabtrial.search.trials import RunningTrial, score_record

# Enough of a digest to tell apart the few pools of one search.
POOL_KEY_LENGTH = 12


@dataclass
class Winner:
    """The best trial of a search, as a model with its out-of-fold outputs, and the trials that it beat."""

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
        """Each member's weight by its trial's name, the weightiest first."""
        pairs = zip(self.ensemble.members, self.ensemble.weights.tolist(), strict=True)
        return {member.name: weight for member, weight in sorted(pairs, key=lambda pair: -pair[1])}


def choose_winner(
    search: Search, baseline: FittedTrial | None, is_fast_enough: Callable[[Ensemble], bool] | None = None
) -> Winner:
    """Run the ensembles' studies over the search's pool, and build the best trial of any study.

    `baseline` is what `fit_baseline` gave, if it was called; it wins if no trial ended in time. With
    `is_fast_enough`, the winner is the best trial that passes it. Raises TabtrialError if every trial failed.
    """
    plan = search.plan
    studies = {family.name: _trials_of(search, family.name) for family in plan.families}
    if not search.pool.records:
        return _last_resort(search, baseline, studies)
    pool = _affordable_pool(search, is_fast_enough)
    methods = {method.name: method for method in plan.methods}
    studies |= {name: _run_study(search, method, pool) for name, method in methods.items()}

    candidates = []
    for name, records in studies.items():
        if plan.options.winner not in (None, name):
            continue
        for record in records:
            can_be_built = name in methods or record.name in pool.names
            if record.state == "complete" and can_be_built:
                candidates.append((record, name))
    if not candidates:
        raise TabtrialError(f"No trial of {plan.options.winner!r} was completed.\n{search.failure_summary()}")
    if plan.metric.users_scorer:
        candidates = [(record, name) for record, name in candidates if record.score(plan.metric) is not None]
        if not candidates:
            raise InputError(plan.metric.failure("the predictions of every trial"))

    for record, name in sorted(candidates, key=lambda pair: pair[0].rank):
        if name in methods:
            combination = methods[name].fit(record.params, pool)
        else:
            combination = Combination([pool.names.index(record.name)], np.ones(1))
        ensemble = _assembled(search, pool, combination)
        if is_fast_enough is None or is_fast_enough(ensemble):
            break
    defaults = {family.name: plan.default(family) for family in plan.families}
    return Winner(record, ensemble, combination.outputs(pool.outputs), studies, defaults)


def choose_readable_winner(search: Search, family: Family) -> Winner:
    """The best trial of a readable form. If none ended in time its default is run, since no other model would do."""
    if not search.pool.records and not any(record.state == "failed" for record in search.records):
        rows = min(len(search.dataset.outcomes), family.first_rows)
        record = TrialRecord(family.name, len(search.records), search.plan.default(family), is_start=True, rows=rows)
        trial = RunningTrial(search.dataset, family, record, search.dataset.seed, math.inf)
        member, outputs = fit_whole([trial], search.executor)[0]
        score_record(record, search.plan.scorer(search.dataset.validated, outputs), search.plan.metric)
        return Winner(record, Ensemble([member], np.ones(1)), outputs, {family.name: [*search.records, record]})
    if not search.pool.records:
        raise TabtrialError(f"No trial was completed:\n{search.failure_summary()}")
    return choose_winner(search, None)


def _trials_of(search: Search, study: str) -> list[TrialRecord]:
    return [record for record in search.records if record.study == study]


def _assembled(search: Search, pool: Pool, combination: Combination) -> Ensemble:
    used = combination.weights > 0
    if not used.any():
        used[0] = True  # An ensemble cannot be empty.
    members = [search.cache.member(pool.names[index]) for index in np.array(combination.members)[used]]
    return Ensemble(_with_separate_views(members), combination.weights[used], combination.rule, combination.calibration)


def _with_separate_views(members: list[Member]) -> list[Member]:
    """Members of one view share its preprocessing. Those that an older release fitted differently get their own."""
    variants: dict[str, list[bytes]] = {}
    separated = []
    for member in members:
        curves = b"".join(
            each.knots.tobytes() + each.heights.tobytes() + each.missing.tobytes() for each in member.curves
        )
        known = variants.setdefault(member.view, [])
        if curves not in known:
            known.append(curves)
        separated.append(dataclasses.replace(member, view=member.view + "'" * known.index(curves)))
    return separated


def _affordable_pool(search: Search, is_fast_enough: Callable[[Ensemble], bool] | None) -> Pool:
    """Without the trials that make a blend too slow: those that cost most for their weight go first."""
    dropped: frozenset[str] = frozenset()
    pool = search.pool.snapshot()
    while is_fast_enough and len(pool.names) > 1:
        mixture = blend.fit(blend.DEFAULT, pool)
        if is_fast_enough(_assembled(search, pool, mixture)):
            break
        dearest = mixture.members[np.argmax(pool.costs[mixture.members] / mixture.weights)]
        dropped |= {pool.names[dearest]}
        pool = search.pool.snapshot(dropped)
    return pool


def _study_name(search: Search, method: Method, pool_key: str) -> str:
    """Weights hold for one pool only, so an extended search starts a new study: blend, blend.2 and so on."""
    earlier = {record.pool: record.study for record in search.records if record.study.partition(".")[0] == method.name}
    if not earlier:
        return method.name
    return earlier.get(pool_key, f"{method.name}.{len(earlier) + 1}")


def _run_study(search: Search, method: Method, pool: Pool) -> list[TrialRecord]:
    """An ensemble's trials over this pool. The first is made however late it is."""
    pool_key = hashlib.sha256(" ".join(pool.names).encode()).hexdigest()[:POOL_KEY_LENGTH]
    name = _study_name(search, method, pool_key)
    study = search.study(name, method.space(pool), method.starts(pool), None)
    options = search.plan.options
    budget = search.budget
    n_wanted = options.ensemble_trials or options.trials or method.n_trials
    slowest = 0.0
    while study.n_asked < n_wanted:
        cost = max((record.cost for record in _trials_of(search, name)), default=0)
        if study.n_asked and slowest > budget.seconds_left(cost):
            break
        record = dataclasses.replace(study.ask(), started=time.time(), pool=pool_key)
        began = budget.clock()
        attachments = _fit_trial(search, method, pool, record)
        record.seconds = budget.clock() - began
        slowest = max(slowest, record.seconds)
        search.finish(study, record, attachments)
    return _trials_of(search, name)


def _fit_trial(search: Search, method: Method, pool: Pool, record: TrialRecord) -> dict[str, Any]:
    """Complete the record of an ensemble's trial. Returns its attachments."""
    try:
        combination = method.fit(record.params, pool)
    except (ValueError, RuntimeError) as error:
        record.state = "failed"
        record.cause = f"{type(error).__name__}: {error}"
        return {}
    record.cost = float(pool.costs[combination.members].sum())
    record.metrics = {f"family_weight.{family}": 0.0 for family in pool.leaders()}
    for member, weight in zip(combination.members, combination.weights.tolist(), strict=True):
        record.weights[pool.names[member]] = weight
        record.metrics[f"family_weight.{pool.families[member]}"] += weight
        record.metrics[f"weight.{pool.names[member]}"] = weight
    # A method that can overfit the pool is scored on rows that it was not fitted to.
    outputs = combination.cross_fitted
    if outputs is None:
        outputs = combination.outputs(pool.outputs)
    curve = score_record(record, search.plan.scorer(pool.outcomes, outputs), search.plan.metric)
    return curve | {"details": combination.details}


def _last_resort(search: Search, baseline: FittedTrial | None, studies: dict[str, list[TrialRecord]]) -> Winner:
    if search.records and all(record.state == "failed" for record in search.records):
        raise TabtrialError(f"Every trial failed:\n{search.failure_summary()}")
    member, outputs = baseline or fit_baseline(search.dataset, search.executor)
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
        line = {
            "study": name,
            "best": best.name if best.state == "complete" else None,
            "metric": metric.name,
            "cv": best.score(metric),
            "default": default,
            "trials": len(records),
            "pruned": states.count("pruned"),
            "failed": states.count("failed"),
            "seconds": round(sum(record.seconds for record in records), 2),
        }
        lines.append((best.rank, line))
    return [line for _, line in sorted(lines, key=lambda pair: pair[0])]

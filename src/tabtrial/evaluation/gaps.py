"""The subgroups for which a model does worse than for the other rows.

A gap must be beyond chance, for all columns, levels and classes together, and also large enough to matter.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtr, xlogy

from tabtrial.evaluation.calibration import Misfit, independent_units, wrong_means
from tabtrial.evaluation.forecasts import forecasts_of
from tabtrial.evaluation.intervals import CROSS_VALIDATED_VARIANCE, Estimate, share_estimate
from tabtrial.evaluation.proportions import Z_95, Share
from tabtrial.evaluation.subgroups import Subgroup
from tabtrial.metrics import METRICS
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.links import log_odds
from tabtrial.privacy import are_enough
from tabtrial.tasks.survival import Survival

# How often a model that is the same for everybody shows a gap: in a share of rows, in a score, and in calibration.
SHARE_ALARM_RATE = 0.02
SCORE_ALARM_RATE = 0.005
CALIBRATION_ALARM_RATE = 0.01
# Ten points of a share or of an AUC, half as much error again, and odds that are 1.65 times too high.
NOTABLE_DIFFERENCE = 0.1
NOTABLE_RATIO = 1.5
NOTABLE_MISFIT = 0.5
# With fewer, a bootstrap's interval is too narrow to test by.
FEWEST_EVENTS = 10
COVERAGE = "coverage"
# By what a task predicts, a score that does not follow how common the outcome is.
COMPARED_SCORE = {"probabilities": "roc_auc", "risks": "uno_c", "numbers": "mae"}


@dataclass(frozen=True)
class Gap:
    """`measure` is a metric's name, COVERAGE, or "recall/2" for the rows found of one class or by one horizon."""

    subgroup: Subgroup
    measure: str
    here: Estimate
    elsewhere: float
    p_value: float
    is_notable: bool
    # Whether it follows from the outcome being rarer in the subgroup, so that right risks would show it too.
    is_foreseen: bool = False

    @property
    def is_share(self) -> bool:
        """Whether the measure is a share of rows, and not a score."""
        return self.measure not in COMPARED_SCORE.values()


class _Hits(NamedTuple):
    """The makings of a share: the rows that count, and the rows for which the model is right if they do."""

    are_right: np.ndarray
    are_counted: np.ndarray
    weights: np.ndarray
    # Each row's predicted chance of counting, where that is an output.
    chances: np.ndarray | None = None


def subgroup_gaps(scorer: Scorer, bounds: np.ndarray | None, subgroups: list[Subgroup]) -> list[Gap]:
    """The gaps in shares of rows and then those in scores, each the surest first."""
    scored = [subgroup for subgroup in subgroups if subgroup.estimates]
    if not scored:
        return []
    in_shares = list(_share_gaps(scorer, bounds, scored))
    in_scores = list(_score_gaps(scorer, scored))
    return [*_proven(in_shares, SHARE_ALARM_RATE), *_proven(in_scores, SCORE_ALARM_RATE)]


def subgroup_misfits(scorer: Scorer, subgroups: list[Subgroup]) -> list[tuple[Subgroup, Misfit]]:
    """Each subgroup whose predictions are too high or too low, with its worst output. The worst is first."""
    scored = [each for each in subgroups if each.estimates and len(each.rows) < len(scorer.outcomes)]
    if not scored:
        return []
    whole = forecasts_of(scorer)
    level = CALIBRATION_ALARM_RATE / len(scored)
    found = []
    for subgroup in scored:
        misfits = wrong_means(scorer.subset(subgroup.rows), whole, level, NOTABLE_MISFIT)
        found += [(subgroup, misfit) for misfit in misfits[:1]]
    return sorted(found, key=lambda pair: -pair[1].size)


def _proven(tested: list[Gap], rate: float) -> list[Gap]:
    gaps = [gap for gap in tested if gap.is_notable and gap.p_value < rate / len(tested)]
    return sorted(gaps, key=lambda gap: gap.p_value)


def _share_gaps(scorer: Scorer, bounds: np.ndarray | None, subgroups: list[Subgroup]) -> Iterator[Gap]:
    outcomes = scorer.outcomes
    units = independent_units(outcomes)
    groups = units if units.max() + 1 < len(units) else None
    for measure, hits in _HITS[outcomes.task.predicts](scorer, bounds).items():
        for subgroup in subgroups:
            is_inside = np.zeros(len(outcomes), bool)
            is_inside[subgroup.rows] = True
            sides = (hits.are_counted & is_inside, hits.are_counted & ~is_inside)
            if not all(are_enough(outcomes.subjects[side]) for side in sides):
                continue
            here, elsewhere = (Share.of(hits.are_right, side, groups, hits.weights) for side in sides)
            is_notable = elsewhere.value - here.value >= NOTABLE_DIFFERENCE
            estimate = share_estimate(here, is_cross_validated=scorer.folds is not None)
            is_foreseen = _is_foreseen(hits, is_inside, outcomes.weights, estimate)
            p_value = _p_of_lower(here, elsewhere)
            yield Gap(subgroup, measure, estimate, elsewhere.value, p_value, is_notable, is_foreseen)


def _is_foreseen(hits: _Hits, is_inside: np.ndarray, weights: np.ndarray, found: Estimate) -> bool:
    """The rows that count are notably rarer inside, and the model's own risks predict the share that was found."""
    if hits.chances is None or not (counts := (hits.chances * weights)[is_inside]).any():
        return False
    rates = [np.average(hits.are_counted[rows], weights=hits.weights[rows]) for rows in (is_inside, ~is_inside)]
    inside, outside = log_odds(np.array(rates))
    predicted = np.average(hits.are_right[is_inside], weights=counts)
    return bool(outside - inside >= NOTABLE_MISFIT and found.low <= predicted <= found.high)


def _p_of_lower(here: Share, elsewhere: Share) -> float:
    """The one-sided G-test on the shares' effective counts."""
    table = np.array([[share.value * share.size, (1 - share.value) * share.size] for share in (here, elsewhere)])
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = 2 * (xlogy(table, table) - xlogy(table, expected)).sum()
    return float(ndtr(np.sign(here.value - elsewhere.value) * np.sqrt(max(statistic, 0))))


def _score_gaps(scorer: Scorer, subgroups: list[Subgroup]) -> Iterator[Gap]:
    """From the intervals in the table of subgroups: each level against the mean of its column's other levels."""
    outcomes = scorer.outcomes
    metric = METRICS[COMPARED_SCORE[outcomes.task.predicts]]
    usable = [
        each
        for each in subgroups
        if np.isfinite(each.estimates[metric.name].low) and outcomes.task.n_events(outcomes[each.rows]) >= FEWEST_EVENTS
    ]
    # What nested folds add to an interval is common to all levels, and drops out of their differences.
    reach = Z_95 * (1 if scorer.folds is None else np.sqrt(CROSS_VALIDATED_VARIANCE))
    for subgroup in usable:
        others = [each for each in usable if each.column == subgroup.column and each is not subgroup]
        if not others:
            continue
        shares = np.array([outcomes.weights[each.rows].sum() for each in others])
        shares /= shares.sum()
        theirs = [each.estimates[metric.name] for each in others]
        elsewhere = float(shares @ [each.value for each in theirs])
        here = subgroup.estimates[metric.name]
        # Intervals are lopsided, and only the halves that face each other count.
        halves = [_halves(metric, here)[0], *(shares * [_halves(metric, each)[1] for each in theirs])]
        error = np.hypot.reduce(halves) / reach
        shortfall = metric.as_loss(here.value) - metric.as_loss(elsewhere)
        p_value = float(ndtr(-shortfall / error)) if error else float(shortfall <= 0)
        least = NOTABLE_DIFFERENCE if metric.compares_pairs else (NOTABLE_RATIO - 1) * elsewhere
        yield Gap(subgroup, metric.name, here, elsewhere, p_value, shortfall >= least)


def _halves(metric: Metric, estimate: Estimate) -> tuple[float, float]:
    """How far the interval reaches towards better scores, and towards worse ones."""
    below = estimate.value - estimate.low
    above = estimate.high - estimate.value
    return (below, above) if metric.lower_is_better else (above, below)


def _hits_of_classes(scorer: Scorer, bounds: np.ndarray | None) -> dict[str, _Hits]:
    outcomes = scorer.outcomes
    hits = {
        f"recall/{code}": _Hits(scorer.decisions == code, outcomes.values == code, outcomes.weights, chances)
        for code, chances in enumerate(scorer.outputs)
    }
    if len(scorer.classification.scored_classes) > 1:
        # Each of many classes may be too small to show what all together do.
        hits["accuracy"] = _Hits(scorer.decisions == outcomes.values, np.ones(len(outcomes), bool), outcomes.weights)
    return hits


def _hits_of_risks(scorer: Scorer, bounds: np.ndarray | None) -> dict[str, _Hits]:
    task = cast(Survival, scorer.outcomes.task)
    last = task.target.size - 1
    status = task.statuses(scorer.outcomes).get(last)
    if task.target.threshold is None or status is None:
        return {}
    return {f"recall/{last}": _Hits(scorer.outputs[last] >= task.target.threshold, *status, scorer.outputs[last])}


def _hits_of_intervals(scorer: Scorer, bounds: np.ndarray | None) -> dict[str, _Hits]:
    outcomes = scorer.outcomes
    if bounds is None:
        return {}
    return {COVERAGE: _Hits(outcomes.are_within(bounds), np.ones(len(outcomes), bool), outcomes.weights)}


# By what a task predicts.
_HITS: dict[str, Callable[[Scorer, np.ndarray | None], dict[str, _Hits]]] = {
    "probabilities": _hits_of_classes,
    "risks": _hits_of_risks,
    "numbers": _hits_of_intervals,
}

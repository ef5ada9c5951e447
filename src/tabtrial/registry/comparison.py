"""A candidate against the champion, on honest predictions of both. Nothing here touches the store."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from tabtrial.data.history import History
from tabtrial.data.ledger import Ledger
from tabtrial.data.linkage import UNPAIRED
from tabtrial.data.recognition import recognise
from tabtrial.evaluation.assessment import FEWEST_TEST_UNITS, paired_gain
from tabtrial.evaluation.intervals import Estimate, Gain, degrees_of_freedom
from tabtrial.metrics import METRICS, for_verdicts
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.errors import InputError, listed
from tabtrial.registry.compatibility import other_outcomes
from tabtrial.registry.contest import Contest, FairRows, IncomparableError
from tabtrial.registry.contestants import Answers, Contestant
from tabtrial.tasks.base import Task

# Below this, a bootstrap has too few different samples for its bound to mean anything.
FEWEST_COMMON_ROWS = 10
# The one-sided confidence at which a candidate wins.
LEVEL = 0.9
# After a shift the old rows favour the old champion, so the new rows are also looked at alone. The two looks share
# the 10% of contests that a candidate which is no better may win.
LEVEL_ON_ALL_ROWS = 0.925
LEVEL_ON_NEW_ROWS = 0.975
# Without predicting, two versions are compared only if the candidate's table has this share of the champion's rows.
FEWEST_SHARED = 0.9
# For a champion that gives no probabilities. Calling one class more often cannot win it.
METRIC_OF_DECISIONS = "balanced_accuracy"

NEW_TO_BOTH = "rows that neither was trained on"
PREDICTED_BLIND = "rows that each predicted without having learned from them"
NEW_TO_CANDIDATE = "rows that it predicted without having learned from them"
FAIR_TEST = "for a fair test, give `promote --data` rows from after the champion's training"


@dataclass(frozen=True)
class Comparison:
    """The candidate's paired gain over the champion. It wins if `bound`, one-sided at `level`, is above zero."""

    metric: str
    n_rows: int
    estimate: Estimate
    bound: float
    level: float = LEVEL
    # What was established about the rows, to follow their number; and any further clauses.
    rows_are: str = NEW_TO_BOTH
    remarks: str = ""

    @property
    def is_won(self) -> bool:
        """Whether the candidate is better by more than chance."""
        return self.bound > 0

    def in_words(self, champion: str) -> str:
        """The outcome as a clause, with the champion called by this name."""
        if self.is_won:
            verb = "beats"
        # A champion that may have learned these rows can look better without being so.
        elif self.estimate.high < 0 and not self.rows_are.startswith(NEW_TO_CANDIDATE):
            verb = "is worse than"
        else:
            verb = "is not clearly better than"
        figures = _figures(self.metric, self.estimate, self.bound, self.level)
        return f"it {verb} {champion} on {self.n_rows:,} {self.rows_are} ({figures}){self.remarks}"


def described(gain: Gain, metric: str) -> str:
    """A gain with its interval and the bound that the gate goes by."""
    return _figures(metric, gain.estimate, gain.lower_bound_90, LEVEL)


def _figures(metric: str, estimate: Estimate, bound: float, level: float) -> str:
    return f"gain in {metric} {estimate}, one-sided {100 * level:g}% bound {bound:.3g}"


@dataclass(frozen=True)
class _Pair:
    """Both models' predictions for the same rows."""

    metric: Metric
    ours: Scorer
    theirs: Scorer
    units: np.ndarray
    # Marks the rows for which a prediction comes from a model that learned from others of these rows.
    is_cross_validated: np.ndarray

    def has_enough(self, rows: np.ndarray) -> bool:
        return rows.sum() >= FEWEST_COMMON_ROWS and len(np.unique(self.units[rows])) >= FEWEST_TEST_UNITS

    def look(self, rows: np.ndarray, level: float, rows_are: str) -> Comparison:
        # Both are pooled over their folds, which differ, so that neither's ranking has the advantage.
        ours = dataclasses.replace(self.ours.subset(rows), folds=None)
        units = self.units[rows]
        # A few new rows hardly bear on each other's predictions, which the old rows settle.
        is_dependent = 2 * np.count_nonzero(self.is_cross_validated & rows) > len(rows)
        gain = paired_gain(self.metric, ours, self.theirs.subset(rows), units, bool(is_dependent))
        freedom = degrees_of_freedom(units, ours.outcomes.weights)
        margin = (gain.estimate.value - gain.lower_bound_90) * stdtrit(freedom, level) / stdtrit(freedom, LEVEL)
        bound = float(gain.estimate.value - margin)
        return Comparison(self.metric.name, len(units), gain.estimate, bound, level, rows_are)


def compare(contest: Contest, champion: Contestant, history: History, name: str) -> Comparison:
    """Raises IncomparableError. `history` says which rows the champion has seen, and `name` is what to call it."""
    if champion.target and (changed := other_outcomes(contest.cohort, champion.target)):
        raise IncomparableError(changed)
    is_weighting_lost = history.weights is not None and contest.cohort.weighted_by is None
    if is_weighting_lost and history.weights in contest.cohort.raw:
        raise IncomparableError(
            f"{name} was trained with --weights {history.weights!r}, which these rows have too; counted equally, "
            "they would favour the sample's risks over the population's, so pass --weights"
        )
    fair = contest.fair_rows(history)
    answers = _answers(contest, champion, fair, name)
    is_live = fair.is_live & (answers is not None)
    is_stored = fair.stored >= 0

    theirs = _with_stored(answers.scorer if answers else contest.scorer, history.ledger, fair.stored)
    metric = for_verdicts(contest.metric)
    if answers and answers.are_decisions and metric.needs != "decisions":
        metric = METRICS[METRIC_OF_DECISIONS]
    is_cross_validated = np.full(len(is_live), contest.scorer.folds is not None)
    if history.provenance and not history.provenance.was_tested().any():
        is_cross_validated |= is_stored
    pair = _Pair(metric, contest.scorer, theirs, contest.units(history), is_cross_validated)

    common = is_live | is_stored
    if not pair.has_enough(common):
        raise IncomparableError(
            f"only {common.sum()} test rows are new to both it and {name}, or have an honest prediction of each, given "
            f"their --group and --time; {FEWEST_COMMON_ROWS} are needed, from {FEWEST_TEST_UNITS} groups"
        )
    remarks = list(answers.remarks) if answers else [f"{name} cannot read the new rows"]
    if is_weighting_lost:
        remarks.append(f"the rows count equally, though the champion's were weighted by {history.weights!r}")
    # A version that is served after learning from every row has honest predictions, but no unseen rows.
    is_unseen = not contest.training or not contest.training.split.learns_from_scored_rows
    rows_are = NEW_TO_BOTH if is_unseen and not is_stored.any() else PREDICTED_BLIND
    if fair.doubt:
        rows_are = NEW_TO_CANDIDATE
        remarks.append(f"the champion may have been trained on them, which would favour it: {fair.doubt}")
    elif not contest.training and (n_seen := np.count_nonzero(~common)):
        remarks.append(f"{n_seen:,} more were left out, since one of the two was trained on them or their subjects")
    # Rows that were given by hand are judged as one test.
    is_new = fair.is_new & is_live if contest.training else common
    found = _decided(pair, common, is_new, rows_are)
    if fair.doubt and contest.training and not found.is_won:
        remarks.append(FAIR_TEST)
    return dataclasses.replace(found, remarks="".join(f"; {remark}" for remark in remarks))


def _answers(contest: Contest, champion: Contestant, fair: FairRows, name: str) -> Answers | None:
    """The champion's predictions for the whole cohort. None if it cannot read it, but its ledger can stand in."""
    try:
        answers = champion.answers(contest.cohort)
    except InputError:
        if (fair.stored >= 0).any():
            return None
        raise IncomparableError(f"{name} cannot read the test rows, so the two cannot be compared") from None
    # A candidate that learned from the champion's own rows too can serve both ways of writing a column.
    if answers.misread and not fair.is_continued:
        raise IncomparableError(
            f"{name} learned {listed(answers.misread)} with other levels or in another unit than the test rows have, "
            "so a win would prove nothing and its clients would be misread"
        )
    return answers


def _with_stored(live: Scorer, ledger: Ledger | None, places: np.ndarray) -> Scorer:
    outputs = live.outputs.copy()
    decisions = live.decisions.copy()
    if ledger:
        rows = np.flatnonzero(places >= 0)
        outputs[:, rows] = ledger.outputs[:, places[rows]]
        decisions[rows] = ledger.decisions[places[rows]]
    return Scorer(live.outcomes, outputs, decisions)


def _decided(pair: _Pair, common: np.ndarray, is_new: np.ndarray, rows_are: str) -> Comparison:
    """The look at all rows, unless the new ones say otherwise by themselves."""
    if is_new.sum() == common.sum() or not pair.has_enough(is_new):
        return pair.look(common, LEVEL, rows_are)
    on_all = pair.look(common, LEVEL_ON_ALL_ROWS, rows_are)
    on_new = pair.look(is_new, LEVEL_ON_NEW_ROWS, f"{rows_are}, those added since the champion was trained")
    if on_all.is_won:
        return on_new if on_new.estimate.high < 0 else on_all
    return on_new if on_new.is_won else on_all


def compare_ledgers(ours: History, theirs: History, task: Task, metric: Metric) -> Comparison | None:
    """Two versions by their stored predictions alone. None unless that is fair."""
    is_split_alike = all(ours.setting(key) == theirs.setting(key) for key in ("group", "time"))
    if not is_split_alike or ours.weights != theirs.weights or not ours.ledger or not theirs.ledger:
        return None
    found = recognise(ours.ledger.digests, theirs.ledger)
    n_shared = np.count_nonzero(found.partners != UNPAIRED)
    # Rows that only one of them has are the latest, and could show what the shared ones do not.
    n_most = max(ours.ledger.digests.n_rows, theirs.ledger.digests.n_rows)
    if found.doubt or found.has_recomputed_features or n_shared < FEWEST_SHARED * n_most:
        return None
    scored = ours.ledger.scored
    places = np.where(found.is_edited[scored], -1, theirs.ledger.places_of(found.partners[scored]))
    scorer = ours.ledger.scorer(task)
    is_nested = any(version.provenance and not version.provenance.was_tested().any() for version in (ours, theirs))
    their_scorer = _with_stored(scorer, theirs.ledger, places)
    pair = _Pair(for_verdicts(metric), scorer, their_scorer, scorer.outcomes.units, np.full(len(scored), is_nested))
    return pair.look(places >= 0, LEVEL, PREDICTED_BLIND) if pair.has_enough(places >= 0) else None

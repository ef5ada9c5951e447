"""A time to an event, which censoring may hide and other events may forestall."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.predictor.ensemble import Calibration, Output
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.links import SMALLEST_PROBABILITY, Link, weighted_mean
from tabtrial.predictor.target import Event, Target
from tabtrial.tasks import curves, dropout
from tabtrial.tasks.base import FoldTargets, Task
from tabtrial.tasks.binary import Binary
from tabtrial.tasks.censoring import COMPETING, ENDINGS_IN_WORDS, EVENT, Censoring, Status, endings_of, times_of
from tabtrial.tasks.classification import FEWEST_ERRORS
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.recalibration import fit_log_odds, fit_risks
from tabtrial.tasks.regression import Regression

# More curves would hide each other.
MOST_DRAWN_HORIZONS = 5
# With fewer events, some column would follow their times by chance.
FEWEST_TIMED_EVENTS = 10


class Survival(Task):
    """Values are follow-ups, as `censoring` holds them. Outputs are the event's risks by each horizon.

    The loss is the censoring-weighted Brier score, averaged over the horizons to which the rows were followed.
    """

    name = "survival"
    predicts = "risks"
    value_type = complex
    output_type = np.float32
    can_rebalance = False
    metrics = ("brier", "uno_c", "time_auc")
    headline_metrics = metrics
    horizon_metrics = metrics
    plain_family = "cox"

    @property
    def event(self) -> Event:
        """The event that is predicted, and its horizons."""
        assert self.target.event is not None
        return self.target.event

    @property
    def horizons(self) -> np.ndarray:
        """The times by which risks are predicted, from the earliest."""
        return np.array(self.event.times)

    def __str__(self) -> str:
        text = f"survival, risk of {self.event.name} = {self.event.label!r}"
        if self.event.competing:
            return f"{text}, with {listed(self.event.competing)} competing"
        return text

    @property
    def positive_label(self) -> Any:
        return self.event.label

    @property
    def constant_name(self) -> str:
        return "pooled Aalen-Johansen estimate" if self.event.competing else "Kaplan-Meier estimate"

    @property
    def plain_name(self) -> str:
        return "plain Fine-Gray model" if self.event.competing else "plain Cox model"

    @staticmethod
    def censoring(outcomes: Outcomes) -> Censoring:
        """How these rows were censored."""
        return Censoring(outcomes.values, outcomes.weights)

    def statuses(self, outcomes: Outcomes) -> dict[int, Status]:
        """By the horizon's position, the rows' status at each horizon that they can judge."""
        censoring = self.censoring(outcomes)
        judged = np.flatnonzero(censoring.can_judge(self.horizons)).tolist()
        return {index: censoring.status(self.event.times[index]) for index in judged}

    def statuses_by_risk(self, outcomes: Outcomes, outputs: np.ndarray) -> dict[int, Status]:
        """As `statuses`, for when censoring may go with these risks. Its weights suit no comparison of two models."""
        censoring = self.censoring(outcomes)
        judged = {
            index: self.event.times[index] for index in np.flatnonzero(censoring.can_judge(self.horizons)).tolist()
        }
        return dropout.statuses_by_risk(censoring, outputs.mean(axis=0), judged)

    def drawn_statuses(self, outcomes: Outcomes) -> dict[int, Status]:
        """Those of `statuses` that get a curve: a few, with the last, at which enough had the event and enough not."""
        varied = [pair for pair in self.statuses(outcomes).items() if _can_be_drawn(pair[1], outcomes)]
        places = np.linspace(0, len(varied) - 1, min(len(varied), MOST_DRAWN_HORIZONS)).round().astype(int)
        return dict(varied[place] for place in places)

    def following(self, earlier: Target, outcomes: Outcomes) -> Task:
        if earlier.event is None or earlier.columns != self.target.columns:
            return self
        event = dataclasses.replace(self.event, horizons=earlier.event.horizons, times=earlier.event.times)
        task = Survival(dataclasses.replace(self.target, event=event))
        is_within_follow_up = len(task.statuses(outcomes)) == len(event.times)
        return task if is_within_follow_up and task.n_events(outcomes) else self

    def as_column(self, outcomes: Outcomes) -> tuple[str, pd.Series]:
        return "number", pd.Series(times_of(outcomes.values))

    def strata(self, outcomes: Outcomes) -> np.ndarray:
        # Each kind of ending, early and late.
        is_late = times_of(outcomes.values) > np.median(self.horizons)
        return np.unique(2 * endings_of(outcomes.values) + is_late, return_inverse=True)[1]

    def class_codes(self, outcomes: Outcomes) -> np.ndarray:
        return endings_of(outcomes.values)

    def too_rare_to_test(self, outcomes: Outcomes) -> np.ndarray:
        return np.zeros(len(outcomes), bool)

    def can_be_scored(self, outcomes: Outcomes) -> bool:
        return bool(self.drawn_statuses(outcomes))

    def check_validation(self, outcomes: Outcomes) -> None:
        if not self.statuses(outcomes):
            raise InputError(
                f"Too few of the rows that validate the search were followed until {self.event.horizons[0]}. "
                "With --time those are the later rows, whose follow-up is shorter. Pass an earlier time in --horizons."
            )

    def n_events(self, outcomes: Outcomes) -> int:
        return int(self.censoring(outcomes).status(self.event.times[-1]).has_event.sum())

    def output(self, outcomes: Outcomes, link: Link, log_target: bool) -> Output:
        return Output("hazard", self.target.size, form=self.predicts)

    def fold_targets(self, train: np.ndarray, valid: np.ndarray, output: Output) -> FoldTargets:
        return FoldTargets(self.name, 0, train, valid, np.ones(len(valid), bool), horizons=tuple(self.event.times))

    @staticmethod
    def ideal_outputs(values: np.ndarray, n_classes: int, dtype: type) -> np.ndarray:
        # The risk by the end of the row's own follow-up.
        return (endings_of(values) == EVENT)[:, None].astype(dtype)

    def contrasts(self, outcomes: Outcomes, most: int) -> np.ndarray:
        censoring = self.censoring(outcomes)
        endings = [EVENT, COMPETING] if self.event.competing else [EVENT]
        return np.array([censoring.residuals(ending) for ending in endings[:most]])

    def losses(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        terms = self.loss_terms(Outcomes.of(self, values), outputs[None])
        return np.asarray((terms.reshape(-1, len(values)) ** 2).mean(axis=0))

    def mean_loss(self, outcomes: Outcomes, outputs: np.ndarray) -> float:
        # The weights also enter the estimate of censoring, so this is no weighted mean of `losses`.
        return float(self.loss_of_terms(outcomes, self.loss_terms(outcomes, outputs[None]))[0])

    def constant(self, outcomes: Outcomes) -> np.ndarray:
        return self.censoring(outcomes).incidence(self.horizons).clip(SMALLEST_PROBABILITY, 1)

    def loss_terms(self, outcomes: Outcomes, outputs: np.ndarray) -> np.ndarray:
        # Weighted errors, horizon after horizon. Rows that can judge no horizon prefer no member.
        errors = [
            (outputs[:, index] - status.has_event) * np.sqrt(status.weights / outcomes.weights.mean())
            for index, status in self.statuses(outcomes).items()
        ]
        return np.concatenate(errors, axis=1) if errors else np.zeros((len(outputs), len(outcomes)))

    def loss_of_terms(self, outcomes: Outcomes, terms: np.ndarray) -> np.ndarray:
        return np.asarray((terms**2).mean(axis=-1))

    def stack(self, outcomes: Outcomes, outputs: np.ndarray, penalty: float) -> tuple[np.ndarray, Calibration]:
        from scipy.optimize import nnls

        errors = self.loss_terms(outcomes, outputs)
        n_members = len(outputs)
        pull = np.sqrt(penalty) * (errors.mean(axis=0).std() or 1)
        # The first further row asks for weights that sum to 1, and the others for those of a plain mean.
        total = np.linalg.norm(errors) + pull
        design = np.vstack([errors.T, np.full(n_members, total), pull * np.eye(n_members)])
        wanted = np.concatenate([np.zeros(errors.shape[1]), [total], np.full(n_members, pull / n_members)])
        weights = nnls(design, wanted)[0]
        weights /= weights.sum()
        return weights, self.calibration(outcomes, weighted_mean(weights, outputs), 0)

    def calibration(self, outcomes: Outcomes, outputs: np.ndarray, floor: float) -> Calibration:
        # A horizon that these rows cannot judge keeps the risks that the model gave it.
        powers = np.ones(self.target.size)
        biases = np.zeros(self.target.size)
        for index, status in self.statuses_by_risk(outcomes, outputs).items():
            powers[index], biases[index] = fit_log_odds(status, outputs[index])
        return Calibration(biases, powers, form=self.predicts)

    def check_threshold(self) -> None:
        return None

    def trial_curve(self, outcomes: Outcomes, outputs: np.ndarray) -> dict[str, Any]:
        by_horizon = {}
        for index, (has_event, weights) in self.drawn_statuses(outcomes).items():
            horizon = self.event.horizons[index]
            is_known = weights > 0
            curve = curves.roc_and_precision(has_event[is_known], outputs[index, is_known], weights[is_known])
            about = {"label": f"By {horizon}", "one_of": len(self.event.horizons)}
            by_horizon[horizon] = {key: curve[key] for key in ("auc", "fpr", "tpr")} | about
        return {"roc": by_horizon}

    def outputs_of_score(self, score: np.ndarray) -> np.ndarray | None:
        # One number can be the risk by only one horizon.
        is_risk = self.target.size == 1 and score.min() >= 0 and score.max() <= 1
        return score[None] if is_risk else None

    def fit_score(self, outcomes: Outcomes, score: np.ndarray) -> np.ndarray:
        censoring = self.censoring(outcomes)
        return np.array([fit_risks(censoring.status(time), score) for time in self.event.times])

    def bands(self, outcomes: Outcomes) -> tuple[np.ndarray, list[str]]:
        return endings_of(outcomes.values), [f"the rows {words}" for words in ENDINGS_IN_WORDS.values()]

    # A column can give away whether the event happened, as for two classes, or when, as for a number. Only the events'
    # times count: the date of entry rightly tells how long a censored row was followed.

    def guessable(self, outcomes: Outcomes) -> np.ndarray | None:
        has_event = endings_of(outcomes.values) == EVENT
        if has_event.sum() < FEWEST_TIMED_EVENTS:
            return None
        ranks = pd.Series(times_of(outcomes.values)).rank(pct=True)
        return np.column_stack([~has_event, has_event, ranks])

    def errors_removed(self, truth: np.ndarray, guesses: np.ndarray) -> float:
        has_event = truth[:, 1] > 0
        shares = [0.0]
        if np.count_nonzero(~has_event) >= FEWEST_ERRORS:
            shares.append(Binary(self.target).errors_removed(truth[:, :2], guesses[:, :2]))
        if truth[has_event, 2].var() > 0:
            shares.append(Regression(self.target).errors_removed(truth[has_event, 2:], guesses[has_event, 2:]))
        return max(shares)

    def errors_removed_by_rule(self, truth: np.ndarray, measurements: np.ndarray) -> float:
        has_event = truth[:, 1] > 0
        shares = [Regression(self.target).errors_removed_by_rule(truth[has_event, 2:], measurements[has_event])]
        if np.count_nonzero(~has_event) >= FEWEST_ERRORS:
            shares.append(Binary(self.target).errors_removed_by_rule(truth[:, :2], measurements))
        return float(np.nan_to_num(shares).max())

    def leak_share(self, has_few_levels: bool) -> float:
        return Binary(self.target).leak_share(has_few_levels)


def _can_be_drawn(status: Status, outcomes: Outcomes) -> bool:
    is_known = status.weights > 0
    return curves.can_be_drawn(status.has_event[is_known], outcomes.subjects[is_known])

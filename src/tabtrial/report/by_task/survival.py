"""The report on a model of a time to an event."""

import numpy as np
import pandas as pd

from tabtrial.evaluation.assessment import Assessment, share_of
from tabtrial.evaluation.intervals import Estimate
from tabtrial.metrics import METRICS
from tabtrial.metrics.base import Metric
from tabtrial.notation import NOT_DEFINED, number, percent, probability
from tabtrial.predictor.errors import listed
from tabtrial.predictor.model import Predictor
from tabtrial.privacy import are_enough
from tabtrial.report.by_task import survival_figures
from tabtrial.report.by_task.base import TaskReport
from tabtrial.report.document import Block, Grid, shown
from tabtrial.tasks.censoring import CENSORED, COMPETING, EVENT, endings_of, times_of
from tabtrial.tasks.dropout import dropout_trend
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.survival import Survival

# Censoring that goes with the risk is pointed out if it is so many standard errors beyond chance, and moves the Brier
# score by this share.
CLEAR_TREND = 3.0
NOTABLE_SHARE = 0.02


class SurvivalReport(TaskReport):
    """Risks by each horizon. With competing events, all of them are cumulative incidences."""

    events = ("event by the last horizon", "events by the last horizon")
    outputs = "risks"
    metrics_note = (
        " Rows are weighted for censoring. The Brier score and the AUC are means over the horizons, and Uno's C "
        "runs up to the last."
    )
    intervals_note = ", in each of which the censoring weights were estimated again"

    @property
    def _task(self) -> Survival:
        return Survival(self.target)

    @property
    def _event(self) -> str:
        return f"{self._task.event.name} = {self._task.event.label}"

    @property
    def outcome(self) -> str:
        return f"{self.target.name} until {self._event}"

    def how_good(self, found: Assessment) -> str:
        scores = found.estimates
        text = f"It gives the risk of {self._event} by {', '.join(self._task.event.horizons)} ({self.target.name})."
        if np.isfinite(scores["uno_c"].value):
            text += (
                f" Of two rows, it gives the higher risk to the one with the earlier event in {scores['uno_c']:%} "
                "of pairs (Uno's C, where 50% is chance)."
            )
        if np.isfinite(scores["brier"].value):
            text += f" Its Brier score is {scores['brier']}; lower is better."
        return text

    def observed(self, index: int) -> str:
        return f"the risk of {self._event} by {self._task.event.horizons[index]}"

    def predicted(self, index: int) -> str:
        return f"the risks by {self._task.event.horizons[index]}"

    def measure(self, key: str) -> str:
        _, _, index = key.partition("/")
        return f"sensitivity by {self._task.event.horizons[int(index)]}" if index else super().measure(key)

    def alarms(self, found: Assessment) -> list[str]:
        if self.target.threshold is None:
            return []
        is_alarm = found.scorer.outputs[-1] >= self.target.threshold
        text = f"It raises an alarm where {self.explained} is {probability(self.target.threshold)} or more"
        if not is_alarm.any():
            return [f"{text}. It raised none on these rows."]
        whom = "population" if found.outcomes.is_weighted else "rows"
        text += f": for {percent(np.average(is_alarm, weights=found.outcomes.weights))} of the {whom}."
        # Censoring is estimated among the alarms alone, since the sickest may leave sooner.
        alarmed = found.scorer.subset(is_alarm)
        status = self._task.statuses(alarmed.outcomes).get(self.target.size - 1)
        if status is None:
            return [f"{text} Too few of them were followed that long to tell how many alarms are true."]
        are_true = share_of(status.has_event, status.weights > 0, status.weights, alarmed)
        return [f"{text} Allowing for censoring, {are_true:%} of the alarms are true: the event comes by then."]

    def cautions(self, found: Assessment) -> list[str]:
        return [*self._short_follow_up(found), *self._uneven_dropout(found)]

    def _uneven_dropout(self, found: Assessment) -> list[str]:
        risks = found.scorer.outputs
        statuses = self._task.statuses_by_risk(found.outcomes, risks)
        if not statuses:
            return []
        until = self._task.event.times[max(statuses)]
        trend = dropout_trend(self._task.censoring(found.outcomes), risks.mean(axis=0), until)
        errors = [
            np.average((risks[index] - event) ** 2, weights=weights) for index, (event, weights) in statuses.items()
        ]
        brier = np.mean(errors)
        quoted = found.estimates["brier"].value
        if abs(trend) < CLEAR_TREND or abs(brier - quoted) < NOTABLE_SHARE * quoted:
            return []
        span = abs(brier - quoted)
        return [
            f"Rows of {'higher' if trend > 0 else 'lower'} risk were censored sooner, which biases every score and the "
            "overall observed risks. With censoring estimated among rows of similar risk, the Brier score is "
            f"{number(brier, span=span)}, not {number(quoted, span=span)}."
        ]

    def _short_follow_up(self, found: Assessment) -> list[str]:
        judged = self._task.statuses(found.outcomes)
        unjudged = [text for index, text in enumerate(self._task.event.horizons) if index not in judged]
        if not unjudged:
            return []
        scores = "The scores are about the earlier horizons only." if judged else "No score is defined."
        return [f"Too few of the scored rows were followed until {', '.join(unjudged)} to test those risks. {scores}"]

    def performance(self, found: Assessment) -> list[Block]:
        return [self._by_horizon(found), *survival_figures.figure_blocks(self._task, found)]

    def _by_horizon(self, found: Assessment) -> Grid:
        task = self._task
        outcomes = found.outcomes
        statuses = task.statuses(outcomes)
        lines = []
        for index, horizon in enumerate(task.event.horizons):
            line: dict[str, str | Estimate] = {"Horizon": horizon, "Observed risk": NOT_DEFINED}
            if status := statuses.get(index):
                line["Observed risk"] = percent(np.average(status.has_event, weights=status.weights), 1)
            line["Mean predicted"] = percent(np.average(found.scorer.outputs[index], weights=outcomes.weights), 1)
            lines.append(line | {METRICS[name].title: found.estimates[f"{name}/{index}"] for name in task.metrics})
        return Grid("horizons", pd.DataFrame(lines), f"By each horizon, in the unit of {self.target.name}.")

    def split_summary(self, outcomes: Outcomes) -> dict[str, str]:
        headings = {EVENT: self._event, CENSORED: "Censored"}
        if self._task.event.competing:
            headings[COMPETING] = "Competing events"
        summary = {}
        for ending, heading in headings.items():
            has_it = endings_of(outcomes.values) == ending
            summary[heading] = self.count_and_share(has_it, outcomes)
        # The median would be one subject's time.
        mean = shown(float(times_of(outcomes.values).mean())) if are_enough(outcomes.subjects) else "too few"
        return summary | {f"{self.target.name}: mean": mean}

    @property
    def explained(self) -> str:
        return f"the risk by {self._task.event.horizons[-1]}"

    calibration = (
        "Risks were calibrated on out-of-fold predictions, with censoring estimated among rows of similar risk."
    )

    @property
    def directed(self) -> str:
        return "the risk by each horizon"

    def decision_rule(self, predictor: Predictor, metric: Metric, min_sensitivity: float | None) -> str | None:
        if self.target.threshold is None:
            return None
        return (
            f"The reply's decision is 1 where {self.explained} is {probability(self.target.threshold)} or more. "
            "This threshold was given beforehand; the risks are unchanged."
        )

    def output(self, predictor: Predictor) -> str:
        event = self._task.event
        text = f"The model gives the risk of {self._event} by {', '.join(event.horizons)} ({self.target.name})"
        if event.competing:
            text += f", as a cumulative incidence with {listed(event.competing)} competing"
        return (
            f"{text}. Scores weighted rows by the inverse of one Kaplan-Meier estimate of censoring, which takes "
            "censoring to be unrelated to the risk."
        )

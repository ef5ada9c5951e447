"""The figures of a model of a time to an event. No curve has a step of its own for a subject."""

from dataclasses import dataclass

import numpy as np

from tabtrial.evaluation.assessment import Assessment
from tabtrial.evaluation.proportions import wilson
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS, count_subjects, merged_bins
from tabtrial.report import figures
from tabtrial.report.document import Block, Figure, Text
from tabtrial.report.figures import HEADROOM, PALE
from tabtrial.report.svg import BLACK, COLOURS, GREY, Chart, ticks
from tabtrial.tasks import curves
from tabtrial.tasks.censoring import EVENT, Censoring, Status
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.survival import Survival

# A curve may bend at so many evenly spaced times, wherever enough subjects had the event since its last bend.
N_STEPS = 24
GROUP_NAMES = {1: ["All"], 2: ["Low", "High"], 3: ["Low", "Middle", "High"]}
# Blue for the lowest risks and orange for the highest, as in the SHAP summary.
GROUP_COLOURS = {"All": COLOURS[0], "Low": COLOURS[0], "Middle": COLOURS[2], "High": COLOURS[1]}
FEWEST_GROUP_ROWS = 20
# Censoring leaves a bin fewer known outcomes than rows, so bins are larger than for classes.
MOST_CALIBRATION_BINS = 10
FEWEST_CALIBRATION_ROWS = 30
# Stands for a number at risk that is withheld.
WITHHELD = "–"


def figure_blocks(task: Survival, found: Assessment) -> list[Block]:
    """The risk groups and the ROC curves; then each horizon's calibration and decision curve."""
    outcomes = found.outcomes
    risks = found.scorer.outputs
    statuses = task.drawn_statuses(outcomes)
    if not statuses:
        return [Text("These rows hold no events, or were not followed long enough, so no curve can be drawn.")]
    roc = figures.roc(task.trial_curve(outcomes, risks)["roc"], "Time-dependent ROC curves")
    blocks: list[Block] = [
        *_groups(task, outcomes, risks, last=max(statuses)),
        Figure("roc", roc, "Rows with the event by each horizon, against all those without."),
    ]
    for index, status in statuses.items():
        horizon = task.event.horizons[index]
        title = f"Calibration by {horizon}"
        calibrated = calibration(outcomes, risks[index], task.event.times[index], title)
        decisions = decision_curve(status, risks[index], f"Decision curve by {horizon}")
        blocks += [
            Figure(f"calibration_{index + 1}", calibrated, "Bins of equal size. On the diagonal, risks are right."),
            Figure(f"decision_curve_{index + 1}", decisions, "The model helps where it is above the dashed lines."),
        ]
    return blocks


def _groups(task: Survival, outcomes: Outcomes, risks: np.ndarray, last: int) -> list[Block]:
    event = task.event
    groups = risk_groups(outcomes, risks, last)
    if not groups:
        return []
    title = "Cumulative incidence by risk group" if event.competing else "One minus Kaplan-Meier, by risk group"
    figure = incidence_by_group(groups, event.times[: last + 1], title, task.target.name)
    caption = (
        f"Groups of equal size by the risk at {event.horizons[last]}. Lines are observed, and dots predicted. Each "
        "straight piece pools several subjects' events, and a number that would single out a few is withheld."
    )
    return [Figure("risk_groups", figure, caption)]


def _censoring(outcomes: Outcomes) -> Censoring:
    return Censoring(outcomes.values, outcomes.weights)


def calibration(outcomes: Outcomes, risks: np.ndarray, horizon: float, title: str) -> str:
    """The observed incidence against the predicted risk, in bins that each get their own estimate of censoring."""
    points = []
    for rows in curves.equal_bins(risks, outcomes.subjects, MOST_CALIBRATION_BINS, FEWEST_CALIBRATION_ROWS):
        censoring = _censoring(outcomes[rows])
        if not censoring.observed_until(horizon):
            continue
        has_event, weights = censoring.status(horizon)
        observed = np.average(has_event, weights=weights)
        # Kish's effective number of subjects.
        by_subject = np.bincount(np.unique(outcomes.subjects[rows], return_inverse=True)[1], weights)
        size = by_subject.sum() ** 2 / (by_subject**2).sum()
        points.append((np.average(risks[rows], weights=censoring.weights), observed, *wilson(observed * size, size)))
    axis = (0.0, min(HEADROOM * np.max(points, initial=0), 1) or 1)
    chart = Chart(title, axis, "Predicted risk", axis, "Observed risk")
    chart.line(axis, axis, GREY, dashed=True)
    chart.line([point[0] for point in points], [point[1] for point in points], COLOURS[0])
    for predicted, observed, low, high in points:
        chart.line([predicted, predicted], [low, high], COLOURS[0] + PALE)
        chart.dot(predicted, observed, COLOURS[0])
    return chart.svg()


def decision_curve(status: Status, risks: np.ndarray, title: str) -> str:
    """The net benefit of acting on the risks at each threshold, beside acting on everybody and on nobody."""
    has_event, weights = status
    thresholds = curves.GRID[1:-1]
    top = np.average(has_event, weights=weights)
    chart = Chart(title, (0, 1), "Risk at which one would act", (-0.15 * top, HEADROOM * top), "Net benefit")
    chart.line((0, 1), (0, 0), BLACK, "Act on nobody", dashed=True)
    everybody = curves.net_benefit(has_event, np.ones(len(risks)), weights)
    shown = everybody > chart.y[0]
    chart.line(thresholds[shown], everybody[shown], COLOURS[0], "Act on everybody", dashed=True)
    chart.line(thresholds, curves.net_benefit(has_event, risks, weights), COLOURS[0], "Model")
    return chart.svg()


@dataclass(frozen=True)
class RiskGroup:
    """Rows of similar predicted risk."""

    name: str
    outcomes: Outcomes
    # Laid out horizon by row.
    risks: np.ndarray

    def curve(self, until: float) -> tuple[np.ndarray, np.ndarray]:
        """Times, and the incidence by each. Between two of them lie the events of enough subjects."""
        censoring = _censoring(self.outcomes)
        grid = np.linspace(0, until, N_STEPS + 1)[1:]
        grid = grid[censoring.observed_until(grid) > 0]
        steps = np.where(censoring.endings == EVENT, np.searchsorted(grid, censoring.times), len(grid))
        spans = merged_bins([np.flatnonzero(steps == step) for step in range(len(grid))], self.outcomes.subjects)
        # The last span runs on to the end, so that its last event's time does not show.
        times = np.append(grid[[steps[rows].max() for rows in spans[:-1]]], grid[-1:])
        return np.append(0, times), np.append(0, censoring.incidence(times))

    def numbers_at_risk(self, times: list[float]) -> list[str]:
        """The subjects still followed at each time. A number is withheld if it, or its fall, is that of a very few."""
        followed = _censoring(self.outcomes).times
        shown: list[str] = []
        previous = None
        for time in times:
            count = count_subjects(self.outcomes.subjects[followed >= time])
            fall = 0 if previous is None else previous - count
            if any(0 < few < FEWEST_SUMMARISED_SUBJECTS for few in (count, fall)):
                shown.append(WITHHELD)
            else:
                shown.append(f"{count:,}")
                previous = count
        return shown


def risk_groups(outcomes: Outcomes, risks: np.ndarray, by: int) -> list[RiskGroup]:
    """Up to three groups of equal size, by the risk at the horizon in position `by`."""
    bins = curves.equal_bins(risks[by], outcomes.subjects, max(GROUP_NAMES), FEWEST_GROUP_ROWS)
    names = GROUP_NAMES.get(len(bins), [])
    return [RiskGroup(name, outcomes[rows], risks[:, rows]) for name, rows in zip(names, bins, strict=True)]


def incidence_by_group(groups: list[RiskGroup], horizons: list[float], title: str, x_label: str) -> str:
    """Each group's observed curve, its mean predicted risk at each of the first `horizons`, and its numbers at risk."""
    until = horizons[-1]
    drawn = [group.curve(until) for group in groups]
    means = [np.average(group.risks, axis=1, weights=group.outcomes.weights)[: len(horizons)] for group in groups]
    top = HEADROOM * max(np.max([incidence[-1] for _, incidence in drawn]), np.max(means))
    chart = Chart(title, (0, until), x_label, (0, min(top, 1) or 1), "Share with the event")
    times = [time for time, _ in ticks(chart.x)]
    for group, curve, predicted in zip(groups, drawn, means, strict=True):
        colour = GROUP_COLOURS[group.name]
        chart.line(*curve, colour, f"{group.name} risk" if len(groups) > 1 else "")
        for point in zip(horizons, predicted, strict=True):
            chart.dot(*point, colour)
        chart.count_under_axis(
            "Number at risk", group.name, dict(zip(times, group.numbers_at_risk(times), strict=True)), colour
        )
    return chart.svg()

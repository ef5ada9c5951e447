"""The figures of a model of a time to an event. No curve has a step of its own for a subject."""

from dataclasses import dataclass

import numpy as np

from tabtrial.evaluation.assessment import Assessment
from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.proportions import wilson
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS, count_subjects, merged_bins
from tabtrial.report import figures, risk_figures
from tabtrial.report.document import Block, Figure, Text
from tabtrial.report.figures import HEADROOM
from tabtrial.report.risk_figures import Risks
from tabtrial.report.svg import BLACK, COLOURS, Chart
from tabtrial.tasks import curves
from tabtrial.tasks.censoring import EVENT, Censoring
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.survival import MOST_DRAWN_HORIZONS, Survival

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
    outputs = found.scorer.outputs
    statuses = task.drawn_statuses(outcomes)
    if not statuses:
        return [Text("These rows hold too few events, or were not followed long enough, so no curve can be drawn.")]
    risks = {
        index: Risks(has_event, outputs[index], weights, outcomes.subjects)
        for index, (has_event, weights) in statuses.items()
    }
    blocks: list[Block] = []
    if left_out := [horizon for index, horizon in enumerate(task.event.horizons) if index not in statuses]:
        blocks.append(
            Text(
                f"No curves are drawn by {', '.join(left_out)}. At most {MOST_DRAWN_HORIZONS} horizons get them, and "
                "each needs enough subjects with the event and without it."
            )
        )
    blocks += [*_groups(task, outcomes, outputs, last=max(statuses)), _roc(task, found, risks)]
    for index, own in risks.items():
        when = f"by {task.event.horizons[index]} ({task.target.name})"
        label = f"Model of {task.event.name} = {task.event.label}"
        points = _calibration_points(outcomes, own.risk, task.event.times[index])
        calibration = risk_figures.calibration({label: points}, f"Calibration {when}", "risk")
        decisions = risk_figures.decision_curve({label: own}, f"Decision curve {when}", found.threshold)
        blocks += [
            Figure(f"calibration_{index + 1}", calibration, "Bins of equal size. On the diagonal, risks are right."),
            Figure(f"decision_curve_{index + 1}", decisions, risk_figures.ABOUT_DECISION_CURVE),
        ]
    return blocks


def _roc(task: Survival, found: Assessment, risks: dict[int, Risks]) -> Figure:
    drawn = task.trial_curve(found.outcomes, found.scorer.outputs)["roc"]
    for index in risks:
        drawn[task.event.horizons[index]]["auc"] = found.estimates[f"time_auc/{index}"]
    chart = figures.roc_chart(drawn, "Time-dependent ROC curves")
    if found.threshold is not None:
        for colour, own in zip(COLOURS, risks.values(), strict=False):
            rates = own.rates((own.risk >= found.threshold) & (own.weights > 0))
            chart.dot(rates.false_positive_rate, rates.sensitivity, colour, shape="diamond")
        chart.key(risk_figures.threshold_label(found.threshold), BLACK, "diamond")
    caption = "Rows with the event by each horizon, against all those without. The AUCs have their 95% intervals."
    if found.scorer.folds is not None:
        caption += f" {risk_figures.ABOUT_POOLED_CURVES}"
    return Figure("roc", chart.svg(), caption)


def _groups(task: Survival, outcomes: Outcomes, risks: np.ndarray, last: int) -> list[Block]:
    event = task.event
    groups = risk_groups(outcomes, risks, last)
    if not groups:
        return []
    title = "Cumulative incidence by risk group" if event.competing else "One minus Kaplan-Meier, by risk group"
    figure = incidence_by_group(groups, event.times[: last + 1], title, task.target.name)
    caption = (
        f"Groups of equal size by the risk at {event.horizons[last]}. Each "
        "straight piece pools several subjects' events, and a number that would single out a few is withheld."
    )
    return [Figure("risk_groups", figure, caption)]


def _censoring(outcomes: Outcomes) -> Censoring:
    return Censoring(outcomes.values, outcomes.weights)


def _calibration_points(outcomes: Outcomes, risks: np.ndarray, horizon: float) -> list[tuple[float, Estimate]]:
    """The predicted risk and the observed incidence, in bins that each get their own estimate of censoring."""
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
        predicted = float(np.average(risks[rows], weights=censoring.weights))
        points.append((predicted, Estimate(observed, *wilson(observed * size, size))))
    return points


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
    # No number at risk is larger than the first.
    table = [text for group in groups for text in (group.name, *group.numbers_at_risk([0]))]
    chart = Chart(title, (0, until), x_label, (0, min(top, 1) or 1), "Share with the event", table=table)
    for group, curve, predicted in zip(groups, drawn, means, strict=True):
        colour = GROUP_COLOURS[group.name]
        chart.line(*curve, colour, f"{group.name} risk, observed" if len(groups) > 1 else "Observed")
        for point in zip(horizons, predicted, strict=True):
            chart.dot(*point, colour, shape="ring")
    chart.key("Mean predicted risk", BLACK, "ring")
    times = [time for time, _ in chart.x_ticks]
    chart.count_under_axis("Number at risk", {group.name: group.numbers_at_risk(times) for group in groups})
    return chart.svg()

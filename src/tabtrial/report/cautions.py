"""What a reader must know before trusting the scores, the same for a test set and for an external cohort."""

import math

from tabtrial.data.findings import counted
from tabtrial.evaluation.assessment import Assessment
from tabtrial.evaluation.calibration import Misfit
from tabtrial.evaluation.gaps import Gap
from tabtrial.evaluation.subgroups import Subgroup
from tabtrial.notation import number, percent
from tabtrial.report.by_task import report_for

# Of the classes, horizons or subgroups in one caution. More would push the rest off the first screen.
MOST_NAMED = 3


def performance_cautions(found: Assessment, advice: str = "") -> list[str]:
    """Broken promises, wrong risks, gaps between subgroups, and too few rows. `advice` says how to get more rows."""
    return [
        *report_for(found.task).broken_promises(found),
        *_outcome_shift(found),
        *_miscalibration(found),
        *_subgroups(found),
        *size_caution(found, advice),
    ]


def size_caution(found: Assessment, advice: str = "") -> list[str]:
    """What the scores leave out, and what the rows are too few to judge."""
    wording = report_for(found.task)
    cautions = wording.cautions(found)
    if not found.is_too_small:
        return cautions
    if found.outcomes.is_weighted and found.n_effective < found.n_events:
        what = f"only the equal of {counted(round(found.n_effective), 'independent row')}, given the weights"
    elif found.n_units < found.n_events:
        what = f"only {counted(found.n_units, 'group')}"
    else:
        what = f"only {counted(found.n_events, *wording.events)}" if found.n_events else f"no {wording.events[1]}"
    too_small = (
        f"The test data is too small to tell a good model from a fair one: it holds {what}. A fault can go unseen in "
        "so few."
    )
    return [*cautions, too_small + advice]


def _outcome_shift(found: Assessment) -> list[str]:
    if not found.outcome_shifts:
        return []
    wording = report_for(found.task)
    changes = []
    for shift in found.outcome_shifts:
        now, before = wording.means(shift.observed, shift.predicted)
        changes.append(f"{wording.observed(shift.index)} is {now} here, against {before} in training")
    return [f"The outcome has shifted: {_first_few(changes)}. Check that it is defined and sampled in the same way."]


def _miscalibration(found: Assessment) -> list[str]:
    if not found.misfits:
        return []
    faults = _first_few([_described(found, misfit) for misfit in found.misfits])
    return [f"It is miscalibrated: {faults}. Do not take its {report_for(found.task).outputs} at face value."]


def _described(found: Assessment, misfit: Misfit) -> str:
    wording = report_for(found.task)
    what = wording.predicted(misfit.index)
    if misfit.slope is not None:
        fault = "too extreme" if misfit.slope < 1 else "too close to the average"
        return f"{what} are {fault} (calibration slope {number(misfit.slope, 2)}, ideally 1)"
    predicted, observed = wording.means(misfit.predicted, misfit.observed)
    direction = "low" if misfit.predicted < misfit.observed else "high"
    text = f"{what} are too {direction}, {predicted} on average where {observed} was observed"
    if wording.quotes_intercept and math.isfinite(misfit.intercept):
        text += f" (calibration intercept {number(misfit.intercept, 2)}, ideally 0)"
    return text


def _subgroups(found: Assessment) -> list[str]:
    """One caution for each column."""
    faults: dict[str, list[str]] = {}
    for gap in found.gaps:
        faults.setdefault(gap.subgroup.column, []).append(_gap(found, gap))
    for subgroup, misfit in found.subgroup_misfits:
        faults.setdefault(subgroup.column, []).append(f"{_where(subgroup)}, {_described(found, misfit)}")
    cautions = []
    for column, clauses in faults.items():
        text = f"Performance differs by {column}: {_first_few(clauses)}."
        if sum(gap.is_foreseen for gap in found.gaps if gap.subgroup.column == column) == len(clauses):
            text += f" One rule for everybody does this where risks differ by {column}, even if the risks are right."
        cautions.append(text)
    return cautions


def _gap(found: Assessment, gap: Gap) -> str:
    wording = report_for(found.task)
    others = [each for each in found.subgroups if each.column == gap.subgroup.column and each is not gap.subgroup]
    elsewhere = f"where it is {others[0].level}" if len(others) == 1 else "elsewhere"
    if gap.is_share:
        figures = f"{gap.here:%} {_where(gap.subgroup)}, against {percent(gap.elsewhere)}"
    else:
        figures = f"{gap.here} {_where(gap.subgroup)}, against {number(gap.elsewhere, keeps_zeros=True)}"
    return f"{wording.measure(gap.measure)} is {figures} {elsewhere}"


def _where(subgroup: Subgroup) -> str:
    return f"where {subgroup.column} is {subgroup.level}"


def _first_few(clauses: list[str]) -> str:
    text = "; ".join(clauses[:MOST_NAMED])
    if len(clauses) > MOST_NAMED:
        text += f"; and {len(clauses) - MOST_NAMED} more like these"
    return text

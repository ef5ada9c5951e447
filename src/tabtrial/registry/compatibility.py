"""What a champion's clients rely on, and so what its successor must keep."""

import numpy as np
import pandas as pd

from tabtrial.data.cohort import Cohort
from tabtrial.data.target import read_outcomes
from tabtrial.predictor.conventions import NO_HINTS
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.target import Target
from tabtrial.registry.contestants import Contestant
from tabtrial.tasks import task_of

OTHER_MEANING = "its outcome means something else than the champion's"


def breaking_change(ours: Contestant, theirs: Contestant) -> str | None:
    """How replacing `theirs` would break its clients, or None if it would not."""
    if ours.target is None or theirs.target is None:
        return "the champion was not made by tabtrial, so its clients would get another reply"
    return (
        other_meaning(ours.target, theirs.target)
        or _other_event(ours.target, theirs.target)
        or _other_horizons(list(ours.target.horizons), list(theirs.target.horizons))
        or _other_threshold(ours.target, theirs.target)
        or _other_columns(ours, theirs)
    )


def other_outcomes(cohort: Cohort, theirs: Target) -> str | None:
    """Why the champion's training would not have coded these rows' outcomes as the cohort has them, or None."""
    ours = cohort.outcomes.task.target
    if ours.size != theirs.size or list(ours.horizons.values()) != list(theirs.horizons.values()):
        return other_meaning(ours, theirs)
    try:
        their_y = cohort.outcomes_for(theirs)
    except InputError:
        # The error would quote a cell, and the reason is stored.
        return f"{OTHER_MEANING}: the test rows have outcomes that the champion cannot read"
    if not np.allclose(their_y, cohort.outcomes.values, rtol=1e-6, atol=0):
        return f"{OTHER_MEANING}: the two read the same cells as different outcomes"
    return None


def other_meaning(ours: Target, theirs: Target) -> str | None:
    """Why two models' outputs are not about the same thing, or None if they are."""
    if ours.columns != theirs.columns:
        return f"it predicts {listed(ours.columns)}, and the champion {listed(theirs.columns)}"
    if list(ours.horizons.values()) != list(theirs.horizons.values()):
        return _other_horizons(list(ours.horizons), list(theirs.horizons))
    if list(map(repr, ours.classes)) != list(map(repr, theirs.classes)):
        return f"its classes ({listed(ours.classes)}) differ from the champion's ({listed(theirs.classes)})"
    if _classes_are_recoded(ours, theirs):
        return f"{OTHER_MEANING}: a label has moved to another class, or to or from the missing values"
    return None


def _other_horizons(ours: list[str], theirs: list[str]) -> str | None:
    """Their spellings are in the reply's column names."""
    if ours == theirs:
        return None
    return f"its risks are by {', '.join(ours)}, and the champion's by {', '.join(theirs)} (see --horizons)"


def _other_event(ours: Target, theirs: Target) -> str | None:
    our_event = task_of(ours).positive_label
    their_event = task_of(theirs).positive_label
    if our_event != their_event:
        return f"its positive class is {our_event!r}, and the champion's is {their_event!r} (see --positive)"
    return None


def _other_threshold(ours: Target, theirs: Target) -> str | None:
    if theirs.threshold is None or (ours.threshold is not None and np.isclose(ours.threshold, theirs.threshold)):
        return None
    return (
        f"it does not decide at the threshold of {theirs.threshold:.3g} that the champion was given (see --threshold)"
    )


def _classes_are_recoded(ours: Target, theirs: Target) -> bool:
    """Looks at every label that either model knows, since the test rows may lack a rare one."""
    # The labels are in the last of the outcome's columns. Before it, there may be a follow-up time.
    *timed, labelled = ours.readers
    for label in {*labelled.codes, *theirs.readers[-1].codes}:
        cells = {reader.name: [reader.written(1)] for reader in timed}
        row = pd.DataFrame(cells | {labelled.name: [label]}, dtype=object)
        try:
            our_code = read_outcomes(ours, row, NO_HINTS)
            their_code = read_outcomes(theirs, row, NO_HINTS)
        except InputError:
            continue  # One of them never met this label, and so gave it no meaning.
        if not np.array_equal(our_code, their_code, equal_nan=True):
            return True
    return False


def _other_columns(ours: Contestant, theirs: Contestant) -> str | None:
    if new := [name for name in ours.inputs if name not in theirs.inputs]:
        return f"it requires columns that the champion's clients do not send: {listed(new)}"
    strict = {name: kind for name, kind in ours.inputs.items() if kind in ("number", "date")}
    if changed := [name for name, kind in strict.items() if kind != theirs.inputs[name]]:
        return f"it needs numbers or dates where the champion accepts other values: {listed(changed)}"
    return None

"""Pointing out the few outcomes that lie so far from the rest that a fit would attend to little else."""

import pandas as pd

from tabtrial.data.findings import Finding, counted
from tabtrial.predictor.errors import listed
from tabtrial.tasks.outcomes import Outcomes


def wild_outcomes(outcomes: Outcomes, lines: pd.Index) -> list[Finding]:
    """A warning that names their lines. They may be true, so they are kept."""
    is_wild = outcomes.task.wild_rows(outcomes)
    if not is_wild.any():
        return []
    name = outcomes.task.target.name
    message = (
        f"Much of the spread of {name!r} comes from {counted(int(is_wild.sum()), 'row')} far beyond all others: "
        f"{lines.name} {listed(lines[is_wild].tolist(), 5)}. Look for a typing error, another unit or a total."
    )
    return [Finding("wild_outcomes", message, "warning", name)]

"""Pointing out the few outcomes that lie so far from the rest that a fit would attend to little else."""

import numpy as np
import pandas as pd

from tabtrial.data.findings import Finding, counted
from tabtrial.predictor.errors import listed

# The yardstick is the furthest outcome but for so many rows, or for this share of them.
FEWEST_SUSPECTS = 5
SUSPECT_SHARE = 0.01
# A slipped decimal point puts a number about this many times further out.
WILD_RATIO = 10
# With a smaller share of the squared spread, they hardly sway a fit.
LEAST_SHARE_OF_SPREAD = 0.25


def wild_outcomes(name: str, values: np.ndarray, lines: pd.Index) -> list[Finding]:
    """A warning if a few numbers far beyond all others hold much of the spread. They may be true, so they are kept."""
    distances = np.abs(values - np.median(values))
    n_suspects = max(FEWEST_SUSPECTS, int(SUSPECT_SHARE * len(values)))
    if len(values) <= 2 * n_suspects:
        return []
    yardstick = np.sort(distances)[-n_suspects - 1]
    if not yardstick:
        return []
    is_wild = distances / WILD_RATIO > yardstick
    squares = (distances / distances.max()) ** 2
    if squares[is_wild].sum() < LEAST_SHARE_OF_SPREAD * squares.sum():
        return []
    message = (
        f"Much of the spread of {name!r} comes from {counted(int(is_wild.sum()), 'row')} far beyond all others: "
        f"{lines.name} {listed(lines[is_wild].tolist(), 5)}. Look for a typing error, another unit or a total."
    )
    return [Finding("wild_outcomes", message, "warning", name)]

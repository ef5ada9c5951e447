"""The column of --weights: how many of the population each row stands for."""

import numpy as np
import pandas as pd

from tabtrial.data.conventions import Conventions
from tabtrial.data.declared import Declared
from tabtrial.data.findings import Finding, counted
from tabtrial.data.kinds import parse_column
from tabtrial.predictor.errors import InputError, listed
from tabtrial.tasks.weighting import effective_size, relative

# Why the column is not learned from.
WEIGHTS_REASON = "the sampling weights"
# No design samples one row so much more rarely than another, and sums in single precision would lose the lighter.
LARGEST_RATIO = 1e9


def read_weights(
    rows: pd.DataFrame, name: str | None, conventions: Conventions, declared: Declared
) -> tuple[pd.DataFrame, np.ndarray, list[Finding]]:
    """The rows less those of weight zero, which stand for nobody; their weights; and what was noticed.

    The weights are NaN where blank, since a row without an outcome needs none. See `checked_weights`.
    """
    if name is None:
        return rows, np.ones(len(rows)), []
    cells = rows[name]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    parsed = parse_column(cells, conventions, declared, is_category=False)
    if parsed.values.count() and (parsed.column.kind != "number" or parsed.column.unit):
        raise InputError(f"--weights needs numbers, but {name!r} holds {listed(cells.dropna().unique(), 3)}.")
    weights = parsed.values.to_numpy(float)
    is_zero = weights == 0
    if not is_zero.any():
        return rows, weights, []
    if not (weights > 0).any():
        raise InputError(f"No weight in {name!r} is above zero, so the rows stand for nobody.")
    message = f"Left out {counted(int(is_zero.sum()), 'row')} with a weight of zero in {name!r}."
    return rows[~is_zero], weights[~is_zero], [Finding("zero_weight", message, "warning", name)]


def checked_weights(weights: np.ndarray, name: str | None, index: pd.Index) -> np.ndarray:
    """The weights of the rows that are used, with a mean of 1. Raises InputError unless each is a positive number."""
    for fault, is_bad in {"blank, infinite or no number": ~np.isfinite(weights), "negative": weights < 0}.items():
        if is_bad.any():
            raise InputError(
                f"The weight in {name!r} is {fault} in {counted(int(is_bad.sum()), 'row')}, first at {index.name} "
                f"{index[is_bad.argmax()]}. Give how many of the population each row stands for, or 0 to leave it out."
            )
    if weights.max() / LARGEST_RATIO > weights.min():
        raise InputError(
            f"The weights in {name!r} differ by a factor of more than {LARGEST_RATIO:,.0f}. Check the largest and the "
            "smallest, or give 0 to leave a row out."
        )
    return relative(weights)


def weighting_finding(name: str, weights: np.ndarray) -> Finding:
    """Says that the rows are weighted, and what that costs."""
    message = (
        f"Rows are weighted by {name!r}, so risks and scores are the population's. The {len(weights):,} rows measure "
        f"a mean as well as {effective_size(weights):,.0f} of equal weight would."
    )
    return Finding("weighted", message, column=name)


def unweighted_finding(name: str) -> Finding:
    """For rows to score that lack the column by which training was weighted."""
    message = (
        f"The model was trained with --weights {name!r}, and the rows to score lack that column, so they count "
        "equally. That is right only if they are a plain sample of the population."
    )
    return Finding("unweighted", message, "warning", name)

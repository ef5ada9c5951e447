"""The rows to which a readable model is fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabtrial.predictor.columns import Column
from tabtrial.privacy import one_row_each
from tabtrial.tasks.outcomes import Outcomes

# So many rows settle a column's quantiles, and how it ranks among the others.
MOST_SAMPLED_ROWS = 20_000
# So many classes are enough to rank the columns by.
MOST_RANKING_CLASSES = 20
# Columns are ranked by the outcome's means in so many bins, or as a trend where that says more.
N_RANKING_BINS = 5


def why_unreadable(column: Column) -> str | None:
    """What keeps a column out of a printed model, or None if nothing does."""
    if column.kind == "text":
        return "free text"
    if column.kind == "date":
        return "a date"
    if column.unit:
        return "a duration or a time of day"
    if column.private:
        return "too many levels to name"
    return None


@dataclass(frozen=True)
class Problem:
    """`values` are the rows as `Schema.read` gives them, with one line for each of `columns` in each row."""

    columns: list[Column]
    values: np.ndarray
    outcomes: Outcomes
    most_columns: int | None = None

    @cached_property
    def weights(self) -> np.ndarray:
        """The rows' weights, on the scale at which a summed loss claims the evidence that the rows really hold."""
        return self.outcomes.fitting_weights()

    @cached_property
    def apart(self) -> np.ndarray:
        """The positions of rows among which no two are about one subject. All that is printed is counted in these."""
        rows = one_row_each(self.outcomes.subjects)
        return np.sort(np.random.default_rng(0).permutation(rows)[:MOST_SAMPLED_ROWS])

    @property
    def readable(self) -> list[int]:
        """The positions of the columns that a printed model may use."""
        return [index for index, column in enumerate(self.columns) if not why_unreadable(column)]

    def most_related(self, positions: list[int], count: int) -> list[int]:
        """Of the columns at these positions, the `count` that say most about the outcome on their own."""
        if len(positions) <= count:
            return positions
        rows = np.random.default_rng(0).permutation(len(self.values))[:MOST_SAMPLED_ROWS]
        outcomes = self.outcomes[rows]
        lines = outcomes.task.contrasts(outcomes, MOST_RANKING_CLASSES)
        lines = (lines - lines.mean(axis=1, keepdims=True)) / (lines.std(axis=1, keepdims=True) + 1e-12)
        strengths = [_relatedness(self.columns[index], self.values[rows, index], lines) for index in positions]
        return sorted(positions[place] for place in np.argsort(-np.array(strengths), kind="stable")[:count])


def _relatedness(column: Column, x: np.ndarray, lines: np.ndarray) -> float:
    """A chi-square of the standardised outcomes on one column, less twice its degrees of freedom."""
    is_known = ~np.isnan(x)
    trend = 0.0
    if column.kind == "category":
        bins = np.where(is_known, x + 1, 0).astype(int)
    else:
        ordered = np.sort(x[is_known])
        shares = (np.searchsorted(ordered, x) + np.searchsorted(ordered, x, "right")) / (2 * len(ordered) + 1)
        bins = np.where(is_known, 1 + shares * N_RANKING_BINS, 0).astype(int)
        centred = np.where(is_known, shares - 0.5, 0)
        trend = float(((lines @ centred) ** 2).max() / (centred @ centred + 1e-12))
    sizes = np.bincount(bins)
    between = max((np.bincount(bins, line) ** 2 / np.maximum(sizes, 1)).sum() for line in lines)
    return float(max(trend - 2, between - 2 * (np.count_nonzero(sizes) - 1)))

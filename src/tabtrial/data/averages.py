"""Finding the statistics at either end of a table by their arithmetic, whatever their labels or their language.

A row of means shows where they are. The rows beside it are then tried one by one, since new patients are also typed
in below a sheet's old summary.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

Statistic = Callable[[pd.Series], float]

STATISTICS: dict[str, Statistic] = {
    "count": lambda cells: cells.count(),
    "blanks": lambda cells: cells.isna().sum(),
    "sum": lambda cells: cells.sum(),
    "mean": lambda cells: cells.mean(),
    "deviation": lambda cells: cells.std(),
    "population's deviation": lambda cells: cells.std(ddof=0),
    "variance": lambda cells: cells.var(),
    "standard error": lambda cells: cells.sem(),
    "coefficient of variation": lambda cells: 100 * cells.std() / cells.mean(),
    "minimum": lambda cells: cells.min(),
    "lower quartile": lambda cells: cells.quantile(0.25),
    "median": lambda cells: cells.median(),
    "upper quartile": lambda cells: cells.quantile(0.75),
    "maximum": lambda cells: cells.max(),
    "range": lambda cells: cells.max() - cells.min(),
}
# They are sought in so many rows at each end.
MOST_SUMMARY_ROWS = 12
# The mean of fewer rows is too often one of them.
FEWEST_AVERAGED_ROWS = 10
# How seldom a true row would lie as near to the means, in all columns and in the outcome alone.
CHANCE_OF_ALL = 1e-6
CHANCE_OF_OUTCOME = 0.1
# The other columns may have been corrected since their statistics were pasted.
AGREEING_SHARE = 0.75
# Further digits are taken for rounding error.
MOST_DECIMALS = 6
# Rounding moves a number by half of its last place, and binary fractions by a little more.
ROUNDING = 0.501


def rows_of_statistics(columns: list[np.ndarray]) -> list[int]:
    """The positions of the rows that describe the others, given a table's outcome and its other columns of numbers."""
    last = len(columns[0]) - 1
    # A statistic that overflows, or is not defined, equals no cell.
    with np.errstate(all="ignore"):
        return _at_the_end(columns) or sorted(last - row for row in _at_the_end([cells[::-1] for cells in columns]))


def _at_the_end(columns: list[np.ndarray]) -> list[int]:
    n_rows = len(columns[0])
    for start in reversed(range(max(n_rows - MOST_SUMMARY_ROWS, FEWEST_AVERAGED_ROWS), n_rows)):
        if summarised := _columns_with_means(columns, start):
            fits = [[_equal(statistic, cells, start) for cells in summarised] for statistic in STATISTICS.values()]
            is_statistic = np.all(fits, axis=1).any(axis=0)
            return (start + np.flatnonzero(is_statistic)).tolist()
    return []


def _columns_with_means(columns: list[np.ndarray], start: int) -> list[np.ndarray]:
    """Those whose mean before `start` stands in one later row, if chance cannot explain that row. Otherwise none."""
    # A true row may have had its blanks filled with the means, but not its outcome.
    outcome = columns[0]
    is_suspect = _equal(STATISTICS["mean"], outcome, start) & (_chances(outcome, start) <= CHANCE_OF_OUTCOME)
    for row in np.flatnonzero(is_suspect):
        agreeing = [cells for cells in columns if _equal(STATISTICS["mean"], cells, start)[row]]
        chance = np.prod([_chances(cells, start)[row] for cells in agreeing])
        if len(agreeing) >= AGREEING_SHARE * len(columns) and chance <= CHANCE_OF_ALL:
            return agreeing
    return []


def _chances(cells: np.ndarray, start: int) -> np.ndarray:
    """For each cell from `start` on, about how often a true one would round to the mean. A blank proves nothing."""
    return np.asarray(np.fmin(_last_places(cells[start:]) / pd.Series(cells[:start]).std(), 1))


def _equal(statistic: Statistic, cells: np.ndarray, start: int) -> np.ndarray:
    """Marks the cells from `start` on that are blank, or are that statistic of the earlier ones, rounded."""
    last = cells[start:]
    value = statistic(pd.Series(cells[:start], copy=False))
    return np.asarray(np.isnan(last) | (np.abs(last - value) <= ROUNDING * _last_places(last)))


def _last_places(numbers: np.ndarray) -> np.ndarray:
    """The unit of each one's last digit: 0.01 for 2.75, and NaN for a blank."""
    written = [np.format_float_positional(number, MOST_DECIMALS, trim="-") for number in numbers]
    decimals = np.array([len(text.partition(".")[2]) for text in written])
    return np.where(np.isnan(numbers), np.nan, 10.0**-decimals)

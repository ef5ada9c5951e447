"""Finding rows that only add up the rows above or below them, as a spreadsheet's totals and subtotals do.

Their label proves nothing: it may be blank, and "subtotal" is also a kind of operation. The arithmetic does.
"""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from tabtrial.data.averages import rows_of_statistics
from tabtrial.data.findings import Finding, counted
from tabtrial.predictor.errors import listed

# More columns add time, but hardly any certainty.
MOST_COLUMNS = 8
# A sum of so many non-zero cells is no accident: in one column; in most columns; in most, and at least two.
FEWEST_TERMS_IN_ONE = 100
FEWEST_TERMS_IN_MOST = 20
FEWEST_TERMS_IN_TWO = 8
# A sheet adds up more digits than it shows.
TOLERANCE = 1e-4
# The next total is sought in so many rows, and then in ever more, so that many totals take no longer than one.
FIRST_REACH = 256


def summary_rows(columns: Iterable[np.ndarray]) -> list[int]:
    """The positions of totals, or else of a block of statistics, given the outcome and the other columns of numbers."""
    for_totals, for_means = itertools.tee(columns)
    return total_rows(for_totals) or rows_of_statistics(list(itertools.islice(for_means, MOST_COLUMNS)))


def total_rows(columns: Iterable[np.ndarray]) -> list[int]:
    """The positions of the rows that hold subtotals or totals, given a table's columns of numbers."""
    # Signed numbers can cancel out to anything.
    amounts = (cells for cells in columns if not (cells < 0).any())
    summed = list(itertools.islice(amounts, MOST_COLUMNS))
    if not summed:
        return []
    # A pivot table puts each sum above its rows.
    last = len(summed[0]) - 1
    found = _running_totals(summed) or [last - row for row in _running_totals([cells[::-1] for cells in summed])]
    if not found:
        return []
    # Without the subtotals, a grand total shows.
    others = np.delete(np.arange(len(summed[0])), found)
    return sorted(found + others[total_rows(cells[others] for cells in summed)].tolist())


def _running_totals(summed: list[np.ndarray]) -> list[int]:
    """The positions of the rows that add up the rows since the last such row, or since the top."""
    found: list[int] = []
    start = 0
    reach = FIRST_REACH
    while True:
        offsets = np.flatnonzero(_are_sums([cells[start : start + reach] for cells in summed]))
        if len(offsets):
            found.append(start + int(offsets[0]))
            start = found[-1] + 1
            reach = FIRST_REACH
        elif start + reach < len(summed[0]):
            reach *= 8
        else:
            return found


def _are_sums(columns: list[np.ndarray]) -> np.ndarray:
    """Marks the rows that add up all the rows above them."""
    # By column and row: how many cells it adds up, or 0 if it is not their sum.
    n_terms = np.zeros((len(columns), len(columns[0])), np.int32)
    for cells, terms in zip(columns, n_terms, strict=True):
        # A sum too large to hold equals no cell.
        with np.errstate(over="ignore", invalid="ignore"):
            above = np.nancumsum(cells) - cells
            rows = np.flatnonzero((np.abs(cells - above) <= TOLERANCE * cells) & (cells > 0))
        terms[rows] = np.searchsorted(np.flatnonzero(cells > 0), rows)
    longest = n_terms.max(axis=0)
    n_sums = (n_terms >= FEWEST_TERMS_IN_TWO).sum(axis=0)
    are_most = 2 * n_sums >= sum(cells > 0 for cells in columns)
    is_borne_out = are_most & ((longest >= FEWEST_TERMS_IN_MOST) | (n_sums >= 2))
    return np.asarray(is_borne_out | (longest >= FEWEST_TERMS_IN_ONE))


def skipped_totals(lines: pd.Index) -> Finding:
    """The finding about the rows at these lines."""
    where = f"{lines.name} {listed(lines.tolist(), 5)}"
    return Finding(
        "skipped_rows", f"Skipped {counted(len(lines), 'row')} holding sums or statistics of other rows: {where}."
    )

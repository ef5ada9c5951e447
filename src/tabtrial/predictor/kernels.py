"""The three inner loops of prediction, compiled by Numba.

Blocks are laid out feature by row, so that the loops over rows vectorise. `value == value` tests that a value is
not missing. docs/benchmarks.md compares the tree loops with the libraries' own.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

# A tree's busiest splits are tested on the whole block at once; rows then walk the rest alone.
SWEPT_SPLITS = 96
# On fewer rows, testing splits that no row reaches costs more than it saves.
FEWEST_ROWS_TO_SWEEP = 16


def compiled(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function at its first call, to run without the GIL."""
    jit: Any = numba.njit
    try:
        # The copy inside a stored model must not write a cache into the store.
        return jit(nogil=True, error_model="numpy", cache=__name__.startswith("tabtrial."))(function)
    except RuntimeError:  # No folder is writable.
        return jit(nogil=True, error_model="numpy")(function)


@compiled
def apply_curves(
    x: np.ndarray,
    source: np.ndarray,
    is_lookup: np.ndarray,
    start: np.ndarray,
    knots: np.ndarray,
    heights: np.ndarray,
    missing: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with a line for each curve. The arrays are the fields of `parts.Preprocessing`."""
    n_rows = x.shape[1]
    for curve in range(source.size):
        given = x[source[curve]]
        result = out[curve]
        fill = missing[curve]
        first = start[curve]
        last = start[curve + 1] - 1
        if last < first:
            for row in range(n_rows):
                result[row] = given[row]
        elif is_lookup[curve]:
            for row in range(n_rows):
                if given[row] == given[row]:
                    result[row] = heights[min(first + int(given[row]), last)]
        else:
            for row in range(n_rows):
                result[row] = heights[first]
            for knot in range(first, last):
                low = knots[knot]
                high = knots[knot + 1]
                slope = (heights[knot + 1] - heights[knot]) / (high - low)
                for row in range(n_rows):
                    value = given[row] if given[row] > low else low
                    result[row] += slope * ((value if value < high else high) - low)
        for row in range(n_rows):
            result[row] = result[row] if given[row] == given[row] else fill


@compiled
def add_trees(
    x: np.ndarray,
    trees: np.ndarray,
    splits: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each row's leaves to `out`. The arrays are the fields of `trees.Trees`."""
    n_rows = x.shape[1]
    # Where each row is in the tree: a split, or below zero a leaf.
    at = np.empty(n_rows, np.int32)
    for tree in range(trees.shape[0]):
        root = trees[tree, 0]
        n_splits = trees[tree, 1]
        output = trees[tree, 2]
        for row in range(n_rows):
            at[row] = root
        n_swept = min(n_splits, SWEPT_SPLITS) if n_rows >= FEWEST_ROWS_TO_SWEEP else 0
        for node in range(root, root + n_swept):
            here = np.int32(node)
            given = x[splits[node, 0]]
            threshold = thresholds[node]
            left = splits[node, 1]
            right = splits[node, 2]
            if_missing = splits[node, 3]
            for row in range(n_rows):
                value = given[row]
                now = at[row]
                child = np.int32(left if value <= threshold else if_missing)
                child = np.int32(right if value > threshold else child)
                # Arithmetic, because a conditional store compiles to masked writes that are four times slower.
                at[row] = np.int32(now + np.int32(now == here) * np.int32(child - here))
        # One step for every row in turn keeps many memory reads in flight.
        walking = n_swept < n_splits
        while walking:
            walking = False
            for row in range(n_rows):
                if at[row] >= 0:
                    split = np.uint32(at[row])
                    value = x[np.uint32(splits[split, 0]), row]
                    side = 1 + np.uint32(value > thresholds[split]) + 2 * np.uint32(value != value)
                    at[row] = splits[split, np.uint32(side)]
                    walking |= at[row] >= 0
        for k in range(leaves.shape[1]):
            total = out[output + k]
            for row in range(n_rows):
                total[row] += leaves[np.uint32(~at[row]), k]


@compiled
def add_symmetric_trees(
    x: np.ndarray, features: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray, out: np.ndarray
) -> None:
    """Add each row's leaves to `out`. A leaf's number has one bit for the answer at each level."""
    n_rows = x.shape[1]
    at = np.empty(n_rows, np.uint32)
    for tree in range(features.shape[0]):
        for row in range(n_rows):
            at[row] = 0
        for level in range(features.shape[1]):
            given = x[features[tree, level]]
            threshold = thresholds[tree, level]
            bit = np.uint32(1 << level)
            for row in range(n_rows):
                at[row] |= bit if given[row] > threshold else np.uint32(0)
        for k in range(leaves.shape[1]):
            total = out[k]
            values = leaves[tree, k]
            for row in range(n_rows):
                total[row] += values[at[row]]

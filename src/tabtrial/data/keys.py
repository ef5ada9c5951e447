"""Arithmetic on keys: arrays that give each row a number from 0, or -1 for a blank."""

import numpy as np
import pandas as pd


def key_codes(values: pd.Series) -> np.ndarray:
    """A number from 0 for each distinct value, in order of appearance, and -1 for a blank."""
    return np.asarray(pd.factorize(values)[0])


def first_rows(keys: np.ndarray) -> np.ndarray:
    """For each row, the position of the first row with its key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])


def is_first(codes: np.ndarray) -> np.ndarray:
    """Marks one row of each code, and every blank."""
    return np.asarray((codes < 0) | (first_rows(codes) == np.arange(len(codes))))


def joined(labels: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Numbers the sets of rows linked by a label or a code. A row with the code -1 is linked by its label alone."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(labels))
    ends = np.concatenate([first_rows(labels), np.where(codes < 0, rows, first_rows(codes))])
    links = coo_array((np.ones(len(ends)), (np.tile(rows, 2), ends)), shape=(len(rows), len(rows)))
    return np.asarray(connected_components(links, directed=False)[1])


def is_constant_within(values: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the rows that share one of `codes` also share one of `values`. Blanks in either are passed over."""
    is_known = (values >= 0) & (codes >= 0)
    known = values[is_known]
    return bool(is_known.any() and (known == known[first_rows(codes[is_known])]).all())


def pair_off(ours: np.ndarray, theirs: np.ndarray, share: float) -> bool:
    """Whether two keys match one to one, for at least `share` of the pairs that occur."""
    is_known = (ours >= 0) & (theirs >= 0)
    n_codes = theirs.max() + 1
    pairs = np.unique(ours[is_known] * n_codes + theirs[is_known])
    n_ours = len(np.unique(pairs // n_codes))
    n_theirs = len(np.unique(pairs % n_codes))
    return bool(n_ours > 1 and 2 * n_theirs >= n_codes and min(n_ours, n_theirs) >= share * len(pairs))

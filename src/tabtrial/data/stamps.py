"""Guessing which columns were filled in after rows were copied: a batch, a time of loading, a random number.

These are only guesses. `tabtrial.data.copies` asks for proof that the rows are copies without them.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

# More rows or columns than these add time, but no certainty.
MOST_PROBED_ROWS = 20_000
MOST_PROBED_COLUMNS = 100
# Rows are paired by their values in each of so many of the finest columns, and the closest pairs are examined.
MOST_ANCHORS = 8
MOST_PAIRS = 200
# Fewer pairs than this are no pattern.
FEWEST_PAIRS = 5
# A column is a stamp if it parts this share of the pairs. Real columns part hardly any.
PARTED_SHARE = 0.15
# Rows that differ in a larger share of their columns are different records.
MOST_STAMPED_SHARE = 0.5


def possible_stamps(features: pd.DataFrame) -> list[list[Hashable]]:
    """Up to two sets of columns without which many more rows would be equal, the likelier first."""
    if features.shape[1] < 2:
        return []
    random = np.random.default_rng(0)
    rows = random.permutation(len(features))[:MOST_PROBED_ROWS]
    probed = features.iloc[rows, :MOST_PROBED_COLUMNS]
    codes = np.array([pd.factorize(values)[0] + 1 for _, values in probed.items()])
    # A row's hash is a sum with one term a column, so that any column can be taken out again.
    terms = random.integers(2**63, size=len(rows) + 1, dtype=np.uint64)[codes]
    terms *= 2 * random.integers(2**62, size=(len(codes), 1), dtype=np.uint64) + 1
    distinct = np.unique(terms.sum(axis=0), return_index=True)[1]
    guesses = []
    ours, theirs = rows[distinct][_closest_pairs(codes[:, distinct])]
    if len(ours) >= FEWEST_PAIRS:
        guesses.append(_parting_columns(features.iloc[ours], features.iloc[theirs]))
    # Where all columns are coarse no pair stands out, but one column may still part most of the equal rows.
    hashes = terms[:, distinct].sum(axis=0)
    n_left = [len(pd.unique(hashes - term[distinct])) for term in terms]
    single = [probed.columns[np.argmin(n_left)]]
    if len(distinct) - min(n_left) >= FEWEST_PAIRS and single not in guesses:
        guesses.append(single)
    return [guess for guess in guesses if 0 < len(guess) <= MOST_STAMPED_SHARE * features.shape[1]]


def _closest_pairs(codes: np.ndarray) -> np.ndarray:
    """Two lines of positions: the pairs of rows that share more values than any two independent rows would."""
    n_rows = codes.shape[1]
    surprises = np.array([-np.log(np.bincount(line)[line] / n_rows) * (line > 0) for line in codes])
    repeating = [line for line in codes if line.max() <= n_rows - FEWEST_PAIRS]
    anchors = sorted(repeating, key=lambda line: -line.max())[:MOST_ANCHORS]
    found = [np.empty((2, 0), int)]
    for place, anchor in enumerate(anchors):
        # Sorting by a second column brings copies side by side even where the first is coarse.
        order = np.lexsort((anchors[place - 1], anchor))
        pairs = np.stack([order[:-1], order[1:]])
        shared = (surprises[:, pairs[0]] * (codes[:, pairs[0]] == codes[:, pairs[1]])).sum(axis=0)
        found.append(np.sort(pairs[:, shared > np.log(n_rows**2)], axis=0))
    pairs = np.unique(np.concatenate(found, axis=1), axis=1)
    return pairs[:, :: pairs.shape[1] // MOST_PAIRS + 1]


def _parting_columns(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[Hashable]:
    first = ours.to_numpy()
    second = theirs.to_numpy()
    differ = (first != second) & ~(pd.isna(first) & pd.isna(second))
    return list(ours.columns[differ.mean(axis=0) >= PARTED_SHARE])

"""Finding rows that are copies of one record."""

import numpy as np
import pandas as pd

# Equal rows are copies if a table this long would hold their values by chance less often than this.
CHANCE_OF_A_TWIN = 0.01
MOST_COLUMNS = 300


def record_ids(features: pd.DataFrame) -> np.ndarray:
    """For each row, the position of the first copy of its record: its own, if it has none."""
    own = np.arange(len(features))
    hashes = pd.util.hash_pandas_object(features, index=False).to_numpy()
    _, first, pattern, repeats = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    # A pattern that fills much of the table is a common profile, however unlikely its values are apart.
    repeated = np.flatnonzero((repeats[pattern] > 1) & (repeats[pattern] <= max(20, 0.02 * len(features))))
    if not len(repeated):
        return own
    log_chance = np.full(len(repeated), np.log(len(features)))
    for name in features.columns[:MOST_COLUMNS]:
        codes = pd.factorize(features[name], use_na_sentinel=False)[0]
        other_rows = np.bincount(codes)[codes[repeated]] - repeats[pattern[repeated]]
        log_chance += np.log((other_rows + 0.005) / len(features))
    copies = repeated[log_chance < np.log(CHANCE_OF_A_TWIN)]
    own[copies] = first[pattern[copies]]
    return own


def rows_among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Marks the rows of `values` that are copies of rows of `others`."""
    records = record_ids(pd.DataFrame(np.concatenate([others, values])))
    return np.asarray(records[len(others) :] < len(others))

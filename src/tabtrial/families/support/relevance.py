"""A quick estimate of how much each input matters."""

import numpy as np

from tabtrial.families.base import Rows

# A rough ranking is enough, so the forest is small and sees a part of the table.
N_TREES = 10
MOST_ROWS = 3000
MOST_CLASSES = 20
# This share of the importance is spread over all inputs, so that none is ruled out.
EVEN_SHARE = 0.02


def relevance(rows: Rows) -> np.ndarray:
    """Each input's importance to a small forest. None is zero."""
    from sklearn.ensemble import ExtraTreesRegressor

    step = len(rows.y) // MOST_ROWS + 1
    # scikit-learn wants a single column as a vector.
    outcomes = rows.outcomes()[::step, : min(rows.n_outputs, MOST_CLASSES)].squeeze()
    forest = ExtraTreesRegressor(N_TREES, max_features=0.4, min_samples_leaf=3, random_state=rows.seed)
    weights = None if rows.sampling_weights is None else rows.sampling_weights[::step]
    importance = forest.fit(rows.x[::step], outcomes, weights).feature_importances_
    return np.asarray(importance + EVEN_SHARE / len(importance))

"""A quick estimate of how much each input matters."""

import numpy as np

from tabtrial.families.base import Rows


def relevance(rows: Rows) -> np.ndarray:
    """Each input's importance to a small forest. None is zero."""
    from sklearn.ensemble import ExtraTreesRegressor

    step = len(rows.y) // 3000 + 1
    forest = ExtraTreesRegressor(10, max_features=0.4, min_samples_leaf=3, random_state=rows.seed)
    outcomes = rows.outcomes()[::step, :20]
    importance = forest.fit(rows.x[::step], outcomes if rows.n_classes > 2 else outcomes[:, 0]).feature_importances_
    return np.asarray(importance + 0.02 / len(importance))

"""k nearest neighbours. The model is the training rows themselves."""

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start
from tabtrial.predictor.stored_rows import Neighbours


def space(shape: Shape) -> Space:
    """How many neighbours count, and whether nearer ones count more."""
    return {
        "view": ["standard", "quantile"],
        "n_neighbors": Range(1, 100, log=True),
        "weights": ["distance", "uniform"],
    }


def starts(shape: Shape) -> list[Start]:
    """Enough neighbours for a usable probability."""
    return [Start(5, {"view": "standard", "n_neighbors": 15, "weights": "distance"})]


def fit(params: Params, rows: Rows) -> Fitted:
    """Store the rows. Classes are averaged as indicators, so one model serves every task."""
    k = min(params["n_neighbors"], len(rows.y))

    def library_scores(x: np.ndarray) -> np.ndarray:
        from sklearn.neighbors import KNeighborsRegressor

        model = KNeighborsRegressor(k, weights=params["weights"], algorithm="ball_tree")
        return np.asarray(model.fit(rows.x, rows.outcomes()).predict(x))

    return Fitted(Neighbours(rows.x, rows.outcomes(), k, params["weights"] == "distance"), library_scores)


FAMILY = Family(
    "knn", fit, space, starts, link="identity", embeds_rows=True, takes_weights=False, first_rows=3000, most_rows=20_000
)

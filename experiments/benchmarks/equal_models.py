"""How often the tests of `compare` find a difference among models that are equally good. All data is synthetic.

Each model is a least-squares fit to columns of its own, and all columns tell equally much about the outcome. So no
model is better in the population, though one always is on a sample.
"""

import gc
import itertools

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedKFold

from tabtrial.evaluation.ranking import LEVEL, model_tests

N_SAMPLES = 400
N_FOLDS = 5
COLUMNS_EACH = 3
# By how many standard deviations each column is higher in the cases.
EFFECT = 0.5


def brier_score(x: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    """The test score of a linear model of the risk."""
    inputs = np.column_stack([np.ones(len(x)), x])
    weights = np.linalg.lstsq(inputs[train], y[train])[0]
    risks = np.clip(inputs[test] @ weights, 0, 1)
    return float(np.mean((risks - y[test]) ** 2))


def finds_a_difference(n_rows: int, n_models: int, n_repeats: int, seed: int) -> bool:
    """Whether any pair of models differs significantly on one sample."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, n_rows)
    folds = list(RepeatedKFold(n_splits=N_FOLDS, n_repeats=n_repeats, random_state=seed).split(y))
    scores = {}
    for model in range(n_models):
        x = random.normal(size=(n_rows, COLUMNS_EACH)) + EFFECT * y[:, None]
        scores[str(model)] = pd.Series([brier_score(x, y, train, test) for train, test in folds])
    return any(test["p_holm"] < LEVEL for test in model_tests(scores, N_FOLDS))


def main() -> None:
    """Print the share of false findings in each setting."""
    print("repeats rows models false_findings")
    for n_repeats, n_rows, n_models in itertools.product((2, 10), (150, 1000), (2, 5)):
        # statsmodels collects garbage at each Holm correction, which would take most of the time.
        gc.freeze()
        found = [finds_a_difference(n_rows, n_models, n_repeats, seed) for seed in range(N_SAMPLES)]
        print(n_repeats, n_rows, n_models, np.mean(found), flush=True)


if __name__ == "__main__":
    main()

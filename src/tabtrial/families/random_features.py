"""Kernel ridge regression on random Fourier features: a kernel machine that stores no training rows."""

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, starts_from
from tabtrial.families.support.relevance import relevance
from tabtrial.predictor.parts import Dense, Part

# Least-squares scores for classes span about 0 to 1; this brings them to the scale of log odds.
LOG_ODDS_SCALE = 5.0
RIDGES = np.geomspace(3, 3e-4, 5)


def space(shape: Shape) -> Space:
    return {
        "view": ["standard", "quantile"],
        "gamma": Range(0.03, 10.0, log=True),
        "kernel": ["matern", "rbf"],
        "relevance": Range(0.0, 1.0),
    }


def starts(shape: Shape) -> list[Start]:
    default = {"view": "standard", "gamma": 0.4, "kernel": "matern", "relevance": 0.6}
    return starts_from(
        default,
        (4 if shape.n_rows < 10_000 else 14, {}),
        (15 if shape.n_rows > 3000 else 11, {"view": "quantile", "kernel": "rbf", "relevance": 0.25}),
    )


def fit(params: Params, rows: Rows) -> Fitted:
    import scipy.linalg

    random, (n_rows, n_inputs) = np.random.default_rng(rows.seed), rows.x.shape
    n_waves = 512 if n_rows < 3000 else 768
    # So that the kernel can ignore the inputs that do not matter.
    stretch = relevance(rows) ** params["relevance"]
    stretch *= np.sqrt(2 * params["gamma"] / (rows.x.var(axis=0) @ stretch**2 or 1))
    frequencies = random.standard_normal((n_waves, n_inputs)) * stretch
    if params["kernel"] == "matern":
        frequencies /= np.sqrt(random.chisquare(3, (n_waves, 1)) / 3)
    frequencies, phases = frequencies.astype(np.float32), random.uniform(0, 2 * np.pi, n_waves).astype(np.float32)

    waves, outcomes = np.cos(rows.x @ frequencies.T + phases), rows.outcomes()
    wave_means, level = (
        np.average(values, axis=0, weights=rows.weights).astype(np.float32) for values in (waves, outcomes)
    )
    root_weights = 1 if rows.weights is None else np.sqrt(rows.weights, dtype=np.float32)[:, None]
    waves, outcomes = (waves - wave_means) * root_weights, (outcomes - level) * root_weights
    is_dual = n_rows < n_waves
    gram = (waves @ waves.T if is_dual else waves.T @ waves).astype(float)
    pull = outcomes if is_dual else waves.T @ outcomes
    valid_waves = np.cos(rows.x_valid @ frequencies.T + phases) - wave_means
    valid_outcomes = (np.eye(rows.n_classes)[rows.y_valid] if rows.n_classes else rows.y_valid[:, None]) - level

    def solve(ridge: float) -> np.ndarray:
        factor = scipy.linalg.cho_factor(gram + ridge * n_waves / 2 * np.eye(len(gram)), check_finite=False)
        solution = scipy.linalg.cho_solve(factor, pull, check_finite=False)
        return np.asarray(waves.T @ solution if is_dual else solution)

    scale = LOG_ODDS_SCALE if rows.n_classes else 1.0

    def exported(weights: np.ndarray) -> Part:
        return Dense([frequencies, scale * weights.T], [phases, scale * (level - wave_means @ weights)], "cos")

    def library_scores(x: np.ndarray) -> np.ndarray:
        return np.asarray(scale * ((np.cos(x.astype(float) @ frequencies.T + phases) - wave_means) @ best + level))

    # The ridge is chosen on the validation rows, as a booster's number of rounds is.
    path = [solve(ridge) for ridge in RIDGES]
    best = min(path, key=lambda weights: float(np.sum((valid_waves @ weights - valid_outcomes) ** 2)))
    return Fitted(exported(best), library_scores, stages=[exported(weights) for weights in path if rows.wants_stages])


FAMILY = Family(
    "random_features",
    fit,
    space,
    starts,
    is_default=lambda shape: shape.n_rows < 50_000,
    first_rows=15_000,
    most_rows=50_000,
)

"""Kernel ridge regression on random Fourier features: a kernel machine that stores no training rows."""

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, starts_from
from tabtrial.families.support.relevance import relevance
from tabtrial.predictor.parts import Dense, Part

# Least-squares scores for classes span about 0 to 1; this brings them to the scale of log odds.
SCORE_SCALES = {"probabilities": 5.0, "numbers": 1.0}
# The penalties tried in every fit, strongest first. They share one Gram matrix, so each costs little.
RIDGES = np.geomspace(3, 3e-4, 5)
# More waves follow the kernel more closely, which only a table of `MANY_ROWS` can use.
FEW_WAVES = 512
MANY_WAVES = 768
MANY_ROWS = 3000
# Frequencies from Student's t with so many degrees of freedom give the Matérn 3/2 kernel.
MATERN_FREEDOM = 3
# The waves of all rows are held in memory at once.
MOST_ROWS = 50_000


def space(shape: Shape) -> Space:
    """The kernel, its width, and how far it narrows to the inputs that matter."""
    return {
        "view": ["standard", "quantile"],
        "gamma": Range(0.03, 10.0, log=True),
        "kernel": ["matern", "rbf"],
        "relevance": Range(0.0, 1.0),
    }


def starts(shape: Shape) -> list[Start]:
    """A rough kernel on standardised inputs, and a smooth one on their ranks."""
    default = {"view": "standard", "gamma": 0.4, "kernel": "matern", "relevance": 0.6}
    return starts_from(
        default,
        (14 if shape.is_large else 8.5, {}),
        (15 if shape.n_rows > MANY_ROWS else 11, {"view": "quantile", "kernel": "rbf", "relevance": 0.25}),
    )


def _draw_waves(params: Params, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies, laid out wave by input, and the phases."""
    random = np.random.default_rng(rows.seed)
    n_rows, n_inputs = rows.x.shape
    n_waves = FEW_WAVES if n_rows < MANY_ROWS else MANY_WAVES
    # So that the kernel can ignore the inputs that do not matter.
    stretch = relevance(rows) ** params["relevance"]
    stretch *= np.sqrt(2 * params["gamma"] / (rows.x.var(axis=0) @ stretch**2 or 1))
    frequencies = random.standard_normal((n_waves, n_inputs)) * stretch
    if params["kernel"] == "matern":
        frequencies /= np.sqrt(random.chisquare(MATERN_FREEDOM, (n_waves, 1)) / MATERN_FREEDOM)
    phases = random.uniform(0, 2 * np.pi, n_waves)
    return frequencies.astype(np.float32), phases.astype(np.float32)


def fit(params: Params, rows: Rows) -> Fitted:
    """Ridge regression of the outcomes on cosine waves of the inputs, exported as a network of two layers."""
    import scipy.linalg

    frequencies, phases = _draw_waves(params, rows)
    n_waves = len(phases)
    waves = np.cos(rows.x @ frequencies.T + phases)
    outcomes = rows.outcomes()
    wave_means = np.average(waves, axis=0, weights=rows.weights).astype(np.float32)
    level = np.average(outcomes, axis=0, weights=rows.weights).astype(np.float32)
    root_weights = 1 if rows.weights is None else np.sqrt(rows.weights, dtype=np.float32)[:, None]
    waves = (waves - wave_means) * root_weights
    outcomes = (outcomes - level) * root_weights
    # With fewer rows than waves, the same solution comes from a smaller system over the rows.
    is_dual = len(waves) < n_waves
    if is_dual:
        gram = (waves @ waves.T).astype(float)
        pull = outcomes
    else:
        gram = (waves.T @ waves).astype(float)
        pull = waves.T @ outcomes
    valid_waves = np.cos(rows.x_valid @ frequencies.T + phases) - wave_means
    valid_outcomes = rows.valid_outcomes() - level

    def solve(ridge: float) -> np.ndarray:
        factor = scipy.linalg.cho_factor(gram + ridge * n_waves / 2 * np.eye(len(gram)), check_finite=False)
        solution = scipy.linalg.cho_solve(factor, pull, check_finite=False)
        return np.asarray(waves.T @ solution if is_dual else solution)

    scale = SCORE_SCALES[rows.predicts]

    def exported(weights: np.ndarray) -> Part:
        return Dense([frequencies, scale * weights.T], [phases, scale * (level - wave_means @ weights)], "cos")

    def library_scores(x: np.ndarray) -> np.ndarray:
        return np.asarray(scale * ((np.cos(x.astype(float) @ frequencies.T + phases) - wave_means) @ best + level))

    def valid_loss(weights: np.ndarray) -> float:
        squares = ((valid_waves @ weights - valid_outcomes) ** 2).sum(axis=1)
        return float(np.average(squares, weights=rows.valid_weights))

    # The ridge is chosen on the validation rows, as a booster's number of rounds is.
    path = [solve(ridge) for ridge in RIDGES]
    best = min(path, key=valid_loss)
    return Fitted(exported(best), library_scores, stages=[exported(weights) for weights in path if rows.wants_stages])


FAMILY = Family(
    "random_features",
    fit,
    space,
    starts,
    is_default=lambda shape: shape.n_rows < MOST_ROWS,
    first_rows=15_000,
    most_rows=MOST_ROWS,
)

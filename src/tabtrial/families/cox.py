"""Cox's regression with a ridge penalty, and Fine and Gray's where events compete. Effects may drift over time."""

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, smooth_views, starts_from
from tabtrial.families.support.descending import minimise, usual_inverse_penalty
from tabtrial.families.support.risk_sets import RiskSets, shapes_over_time
from tabtrial.predictor.parts import Dense

# Enough for an effect to rise, fall or peak.
N_PERIODS = 4


def space(shape: Shape) -> Space:
    """The preprocessing; `C`, the inverse of the penalty's strength; and how far effects may change over time."""
    return {"view": smooth_views(shape), "C": Range(1e-4, 10.0, log=True), "drift": Range(0.0, 1.5)}


def starts(shape: Shape) -> list[Start]:
    """The plain Cox model, which is every search's baseline; then shrunken, bent and drifting effects."""
    usual = usual_inverse_penalty(shape)
    return starts_from(
        {"view": "standard", "C": 1.0, "drift": 0.0},
        (4.5, {}),
        (0, {"view": "quantile", "C": 4 * usual, "drift": 0.6}),
        (2, {"view": smooth_views(shape)[-1], "C": 4 * usual, "drift": 1.0}),
        (7, {"C": usual / 2, "drift": 0.6}),
        (10, {"view": smooth_views(shape)[-1], "C": usual, "drift": 0.6}),
    )


def fit(params: Params, rows: Rows) -> Fitted:
    """Maximise the penalised partial likelihood."""
    sets = RiskSets.of_training(rows, N_PERIODS if params["drift"] else 1)
    shapes = shapes_over_time(sets.n_periods, params["drift"])
    x = rows.x.astype(float)
    penalty = 1 / params["C"]

    def loss_and_slopes(effects: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slopes = sets.loss_and_slopes(shapes @ (effects @ x.T))
        return loss + penalty * np.sum(effects**2) / 2, (shapes.T @ slopes) @ x + penalty * effects

    information = sets.n_events * np.outer((shapes**2).mean(axis=0), x.var(axis=0))
    scales = (information + penalty) ** -0.5
    signs = None
    if rows.directions is not None:
        signs = np.broadcast_to(rows.directions, scales.shape)
        # An effect that drifts could turn round.
        scales[1:, rows.directions != 0] = 0
    effects = minimise(loss_and_slopes, np.zeros(scales.shape), scales, rows, signs)
    weights = shapes @ effects
    ratios = Fitted(Dense([weights], [np.zeros(len(weights))]), lambda inputs: inputs.astype(float) @ weights.T)
    return sets.fitted(ratios, rows)


FAMILY = Family(
    "cox",
    fit,
    space,
    starts,
    is_default=lambda _: True,
    tasks=("survival",),
    monotone_tasks=("survival",),
    most_rows=300_000,
)

"""An accelerated failure time model with a ridge penalty: the columns stretch a Weibull or log-logistic time."""

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, smooth_views, starts_from
from tabtrial.families.support.descending import minimise, usual_inverse_penalty
from tabtrial.families.support.risk_sets import Followed
from tabtrial.predictor.hazards import CUMULATIVE_HAZARDS, AcceleratedTime, bounded_exp
from tabtrial.predictor.links import logistic
from tabtrial.predictor.parts import Dense

# Times are counted as at least this share of the first horizon: zero has no logarithm, and how early a very early
# event came says nothing about any horizon.
SHORTEST_SHARE = 0.02
# The intercepts are all but free. A little penalty keeps them finite in a fold without events.
INTERCEPT_PENALTY = 0.01
# The slope of the cumulative hazard in the standardised time, and the slope of that slope's logarithm.
SLOPES = {
    "log_logistic": lambda z: (logistic(z), 1 - logistic(z)),
    "weibull": lambda z: (bounded_exp(z), np.ones(len(z))),
}


def space(shape: Shape) -> Space:
    """The preprocessing, the distribution, the inverse penalty `C`, and how far the columns may change the spread."""
    return {
        "view": smooth_views(shape),
        "distribution": list(SLOPES),
        "C": Range(1e-4, 10.0, log=True),
        "spread": Range(0.0, 0.6),
    }


def starts(shape: Shape) -> list[Start]:
    """Log-logistic, whose effects fade with time as a frailty makes them; then Weibull on bent inputs."""
    usual = usual_inverse_penalty(shape)
    return starts_from(
        {"view": "quantile", "distribution": "log_logistic", "C": 2 * usual, "spread": 0.2},
        (1, {}),
        (12, {"view": smooth_views(shape)[-1], "distribution": "weibull"}),
    )


def fit(params: Params, rows: Rows) -> Fitted:
    """Maximise the penalised likelihood. A row's times have a centre and a sharpness, both linear in its inputs."""
    followed = Followed.of(rows.y, rows.weights, rows.seed)
    distribution = params["distribution"]
    has_event = followed.has_event
    log_times = np.log(np.maximum(followed.times, SHORTEST_SHARE * rows.horizons[0]))
    # In standard units, one penalty suits days and years alike.
    middle = log_times.mean()
    unit = log_times.std() or 1.0
    log_times = (log_times - middle) / unit
    design = np.column_stack([np.ones(len(log_times)), rows.x.astype(float)])
    reach = np.ones((2, design.shape[1]))
    reach[1, 1:] = params["spread"]
    signs = None
    if rows.directions is not None:
        # A later time is a lower risk. A wider spread would raise the early risks and lower the late ones.
        signs = np.broadcast_to(np.append(0, -rows.directions), reach.shape)
        reach[1, signs[1] != 0] = 0
    penalty = np.append(INTERCEPT_PENALTY, np.full(rows.x.shape[1], 1 / params["C"]))

    def loss_and_slopes(effects: np.ndarray) -> tuple[float, np.ndarray]:
        centre, log_sharpness = (effects * reach) @ design.T
        sharpness = bounded_exp(log_sharpness)
        z = (log_times - centre) * sharpness
        hazard, log_hazard_slope = SLOPES[distribution](z)
        losses = CUMULATIVE_HAZARDS[distribution](z) - has_event * (
            np.log(hazard + np.finfo(float).tiny) + log_sharpness
        )
        by_z = hazard - has_event * log_hazard_slope
        slopes = np.array([-by_z * sharpness, by_z * z - has_event]) * followed.weights
        loss = followed.weights @ losses + np.sum(penalty * effects**2) / 2
        return loss, slopes @ design * reach + penalty * effects

    information = (followed.weights @ has_event + 1) * reach**2 * (design**2).mean(axis=0)
    effects = minimise(loss_and_slopes, np.zeros(reach.shape), (information + penalty) ** -0.5, rows, signs) * reach
    log_horizons = (np.log(rows.horizons) - middle) / unit

    def library_scores(x: np.ndarray) -> np.ndarray:
        centre, log_sharpness = effects[:, 1:] @ x.T.astype(float) + effects[:, :1]
        return CUMULATIVE_HAZARDS[distribution]((log_horizons - centre[:, None]) * bounded_exp(log_sharpness)[:, None])

    linear = Dense([effects[:, 1:].copy()], [effects[:, 0].copy()])
    return Fitted(AcceleratedTime(linear, distribution, log_horizons), library_scores)


FAMILY = Family(
    "aft",
    fit,
    space,
    starts,
    is_default=lambda _: True,
    tasks=("survival",),
    monotone_tasks=("survival",),
    most_rows=300_000,
)

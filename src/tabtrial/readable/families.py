"""The three forms as the families of a search: what each study tunes, and where it starts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.families.base import Family, Params, Range, Shape, Space, Start, starts_from
from tabtrial.families.support.counts import TARGET_LOSS, VARIANCE_POWERS, loss_space
from tabtrial.predictor.additive import Additive
from tabtrial.predictor.target import TaskName
from tabtrial.readable.points import fit_points
from tabtrial.readable.problem import Problem
from tabtrial.readable.smooth import Settings, fit_curves, fit_equation

# Below the first, a fit would trust its rows more than independent ones deserve.
PENALTIES = Range(0.5, 8.0, log=True)
# A curve starts with a piece for each root of so many rows, within the bounds that are searched.
ROWS_PER_SQUARED_PIECE = 5
PIECES = Range(4, 48, log=True)


@dataclass(frozen=True)
class ReadableFamily(Family):
    """A family that is fitted to a `Problem`, in the user's own units, and gives an `Additive`.

    Its fold models only score a trial. They are neither calibrated nor kept: the model that is served is one more fit,
    to all the rows.
    """

    fit: Callable[[Params, Any], Any]

    def fit_to(self, problem: Problem, params: Params) -> Additive:
        """One model of these rows."""
        # Newton's method tries steps that overflow, and then takes shorter ones.
        with np.errstate(all="ignore"):
            model: Additive = self.fit(params, problem)
        return model


def _settings(params: Params) -> Settings:
    power = VARIANCE_POWERS.get(params.get(TARGET_LOSS, ""))
    return Settings(params["column_cost"], params["penalty"], params.get("log_target", False), power)


def _fit_equation(params: Params, problem: Problem) -> Additive:
    return fit_equation(problem, _settings(params), params["bend_cost"])


def _equation_space(shape: Shape) -> Space:
    costs = {"column_cost": Range(0.0, 4.0), "bend_cost": Range(0.3, 4.0, log=True)}
    return {**costs, "penalty": PENALTIES, **loss_space(shape)}


def _equation_starts(shape: Shape) -> list[Start]:
    default = {"column_cost": 0.0, "bend_cost": 0.5, "penalty": 1.0}
    return starts_from(default, (0, {}), (1, {"column_cost": 1.0, "bend_cost": 1.5}), (2, {"penalty": 2.5}))


def _fit_curves(params: Params, problem: Problem) -> Additive:
    return fit_curves(problem, _settings(params), params["pieces"])


def _curves_space(shape: Shape) -> Space:
    return {"column_cost": Range(-2.0, 2.0), "pieces": PIECES, "penalty": PENALTIES, **loss_space(shape)}


def _curves_starts(shape: Shape) -> list[Start]:
    pieces = int(min(max((shape.n_rows / ROWS_PER_SQUARED_PIECE) ** 0.5, PIECES.low), PIECES.high))
    default = {"column_cost": -1.0, "pieces": pieces, "penalty": 1.0}
    return starts_from(default, (0, {}), (1, {"penalty": 2.5}), (2, {"column_cost": 0.0}))


def _fit_points(params: Params, problem: Problem) -> Additive:
    return fit_points(problem, params["items"], params["ranges"], params["penalty"])


def _points_space(shape: Shape) -> Space:
    return {"items": Range(3, 10), "ranges": Range(4, 24, log=True), "penalty": Range(0.3, 30.0, log=True)}


def _points_starts(shape: Shape) -> list[Start]:
    default = {"items": 7, "ranges": 12, "penalty": 2.0}
    changes = [(1, {"items": 10, "ranges": 6, "penalty": 8.0}), (2, {"items": 5, "ranges": 20, "penalty": 1.0})]
    return starts_from(default, (0, {}), *changes)


_EVERY_TASK: tuple[TaskName, ...] = ("binary", "multiclass", "regression", "survival")
READABLE: dict[str, ReadableFamily] = {
    family.name: family
    for family in (
        ReadableFamily("equation", _fit_equation, _equation_space, _equation_starts, tasks=_EVERY_TASK),
        ReadableFamily("points", _fit_points, _points_space, _points_starts, tasks=("binary", "survival")),
        ReadableFamily("curves", _fit_curves, _curves_space, _curves_starts, tasks=_EVERY_TASK),
    )
}

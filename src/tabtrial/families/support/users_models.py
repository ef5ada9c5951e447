"""Turning a user's fitted estimator into a part: stored without a pickle, and timed."""

import dataclasses
import math
import time
from typing import Any

import numpy as np

from tabtrial.predictor.ensemble import BLOCK_ROWS
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.framing import NamedColumn
from tabtrial.predictor.parts import LEAST_USER_COST, UserEstimator

# The quickest of so many calls counts, since the first pays for loading. A slow estimator is called only twice.
MOST_TIMED_CALLS = 4
ENOUGH_TIMED_NANOSECONDS = 1e8
# Costs are rounded to powers of this, so that the clock's noise seldom changes one, and with it a blend.
COST_STEP = 4


def as_fitted_on(columns: list[NamedColumn], x: np.ndarray) -> list[NamedColumn]:
    """The columns for a pipeline that learns from the block `x`, which is laid out feature by row.

    Most encoders and models raise an error for a level or a blank that they have not met. The commonest level, or
    the median, stands in for those.
    """
    return [_with_stand_ins(column, x) for column in columns]


def _with_stand_ins(column: NamedColumn, x: np.ndarray) -> NamedColumn:
    if column.kind == "text":
        return column
    if column.kind == "category":
        counts = np.bincount(column.codes(x), minlength=len(column.levels))
        commonest = column.levels[counts.argmax()]
        levels = [level if count else commonest for level, count in zip(column.levels, counts, strict=True)]
        return dataclasses.replace(column, levels=levels)
    values = column.numbers(x)
    if np.isnan(values).any():
        return column
    # A value that occurs, in case the pipeline takes them for levels.
    return dataclasses.replace(column, fill=float(np.quantile(values, 0.5, method="lower")))


def exported(model: Any, method: str, columns: list[NamedColumn], x: np.ndarray) -> UserEstimator:
    """The fitted model as it is served, timed on the block `x`. Raises InputError if skops cannot store it."""
    import skops.io

    try:
        saved = skops.io.dumps(model)
    except Exception as error:
        raise InputError(f"it cannot be stored without a pickle ({type(error).__name__}: {error})") from None
    types = skops.io.get_untrusted_types(data=saved)
    if nameless := [name for name in types if name.endswith("<lambda>")]:
        raise InputError(f"{listed(nameless)} cannot be stored. Write it as a named function in a module.")
    part = UserEstimator(np.frombuffer(saved, np.uint8), method, types, columns)
    try:
        part.load()
    except Exception as error:
        raise InputError(f"it cannot be read back once stored ({type(error).__name__}: {error})") from None
    part.nanoseconds = _measured_cost(part, x)
    return part


def _measured_cost(part: UserEstimator, x: np.ndarray) -> float:
    """In processor time, which other programs hardly change."""
    block = np.take(x, np.arange(BLOCK_ROWS), axis=1, mode="wrap")
    times: list[int] = []
    while len(times) < MOST_TIMED_CALLS and sum(times[1:]) < ENOUGH_TIMED_NANOSECONDS:
        started = time.process_time_ns()
        part.scores(block)
        times.append(time.process_time_ns() - started)
    ratio = max(min(times) / BLOCK_ROWS / LEAST_USER_COST, 1)
    return float(LEAST_USER_COST * COST_STEP ** round(math.log(ratio, COST_STEP)))

"""Ratios, products and differences of pairs of measurements, which trees can only approximate in many steps."""

import dataclasses
from collections.abc import Callable

import numpy as np

from tabtrial.families.base import Fitted, Params, Rows, Shape, is_expandable
from tabtrial.families.support.relevance import relevance
from tabtrial.predictor.parts import Paired, Pairs

# An input with fewer distinct values is a code or a flag, and no measurement.
FEWEST_VALUES = 6
# So many rows show an input's values and its spread.
MOST_SAMPLED_ROWS = 3000
# The ways to join a pair, in the order in which `Pairs` holds them, and each one's odds of being drawn.
RATIO, PRODUCT, DIFFERENCE, SUM = range(4)
ODDS = (2, 1, 1, 1)
# Keeps a sum within float32.
LARGEST_SLOPE = 1e15
# An input's chance of being drawn grows with this power of its relevance.
FOCUS = 0.6


def pair_counts(shape: Shape) -> list[int]:
    """The choices for "pairs": none, some and many."""
    some = int(np.clip(3 * shape.n_features, 20, 40))
    return [0, some, 3 * some] if is_expandable(shape) else [0]


def with_pairs(fit: Callable[[Params, Rows], Fitted]) -> Callable[[Params, Rows], Fitted]:
    """A family's fit that also takes "pairs": how many such features to add. Each fold draws its own."""

    def fit_with_pairs(params: Params, rows: Rows) -> Fitted:
        count = params.pop("pairs")
        pairs = _draw(rows, count) if count else None
        if pairs is None:
            return fit(params, rows)

        def extended(x: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(pairs.apply(x.T).T)

        fitted = fit(params, rows.with_inputs(extended(rows.x), extended(rows.x_valid)))
        return dataclasses.replace(
            fitted,
            part=Paired(pairs, fitted.part),
            library_scores=lambda x: fitted.library_scores(extended(x)),
            stages=[Paired(pairs, stage) for stage in fitted.stages],
        )

    return fit_with_pairs


def _draw(rows: Rows, count: int) -> Pairs | None:
    """At random, favouring the inputs that matter alone."""
    sample = rows.x[:: len(rows.x) // MOST_SAMPLED_ROWS + 1]
    n_values = 1 + (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(axis=0)
    measured = np.flatnonzero(n_values >= FEWEST_VALUES)
    if rows.directions is not None:
        # Through a pair, an input could move the prediction either way.
        measured = measured[rows.directions[measured] == 0]
    if len(measured) < 2:
        return None
    first, second = measured[np.array(np.triu_indices(len(measured), 1))]
    weight = relevance(rows) ** FOCUS
    chances = np.outer(ODDS, weight[first] * weight[second]).ravel()
    random = np.random.default_rng(rows.seed)
    drawn = random.choice(chances.size, min(count, chances.size), replace=False, p=chances / chances.sum())
    way, pair = np.divmod(np.sort(drawn), len(first))
    first = first[pair]
    second = second[pair]

    # In a difference or a sum, the second input is brought to the first one's spread.
    spread = np.nanstd(sample.astype(float), axis=0)
    slopes = np.where(way == DIFFERENCE, -1, 1) * spread[first] / spread[second]
    slopes = slopes[way >= DIFFERENCE].clip(-LARGEST_SLOPE, LARGEST_SLOPE)
    return Pairs(first, second, int((way == RATIO).sum()), slopes.astype(np.float32))

"""A column as a candidate for an equation or for curves: its shapes, and every prior under which it might enter."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabtrial.predictor.additive import Effect
from tabtrial.predictor.columns import Column
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS
from tabtrial.readable.rounding import to_decimals
from tabtrial.readable.shapes import Shape

# The spreads that a column's contributions may have, in log odds or in the target's standard deviations.
SIZES = np.array([0.04, 0.1, 0.25, 0.6, 1.5, 4.0])
# Those of what a blank adds, beside an average value's contribution: next to nothing, or much.
BLANK_SIZES = (0.15, 1.0)
# Of a column whose levels are not printed, so many of the commonest are told apart.
MOST_LEVELS = 30


def common_codes(column: Column, codes: np.ndarray) -> list[int]:
    """Of one code for each subject, those that enough share to be printed with a number, the commonest first.

    There are none unless two can be compared. A category with a direction is coded no and yes, and has only its yes.
    """
    counts = np.bincount(codes[~np.isnan(codes)].astype(int))
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    common = [code for code in commonest.tolist() if counts[code] >= FEWEST_SUMMARISED_SUBJECTS]
    if len(common) < 2:
        return []
    return [max(common)] if column.direction else common


@dataclass(frozen=True)
class Options:
    """The priors under which a column might enter. Each array has an entry for each of them."""

    covariances: np.ndarray
    # The position of the shape whose inputs it covers.
    shapes: np.ndarray
    log_sizes: np.ndarray


@dataclass(frozen=True)
class Candidate:
    """Its inputs are those of all its shapes, centred, and then a mark for blanks if enough subjects have one.

    `sample` holds one value of each subject. A blank number counts as average in every input. A level that has no
    input counts as the mean of the levels.
    """

    position: int
    column: Column
    shapes: list[Shape]
    sample: np.ndarray

    @cached_property
    def _is_number(self) -> bool:
        return self.column.kind != "category"

    @cached_property
    def _marks_blanks(self) -> bool:
        return self._is_number and bool(np.isnan(self.sample).sum() >= FEWEST_SUMMARISED_SUBJECTS)

    @cached_property
    def _usual_inputs(self) -> list[np.ndarray]:
        known = self.sample[~np.isnan(self.sample)]
        return [shape.inputs(known) for shape in self.shapes]

    @cached_property
    def _means(self) -> np.ndarray:
        return np.concatenate([inputs.mean(axis=1) for inputs in self._usual_inputs])

    @cached_property
    def _spans(self) -> list[slice]:
        ends = np.cumsum([0, *map(len, self._usual_inputs)]).tolist()
        return [slice(ends[index], ends[index + 1]) for index in range(len(self.shapes))]

    @property
    def n_inputs(self) -> int:
        """How many inputs it has in all."""
        return len(self._means) + self._marks_blanks

    @cached_property
    def signs(self) -> np.ndarray:
        """The sign that each input's coefficient must have, or 0."""
        return np.append(np.full(len(self._means), self.column.direction), np.zeros(int(self._marks_blanks)))

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """Laid out input by row."""
        inputs = np.concatenate([shape.inputs(x) for shape in self.shapes]) - self._means[:, None]
        is_blank = np.isnan(x)
        if self._is_number:
            inputs[:, is_blank] = 0
        return np.concatenate([inputs, is_blank[None]]) if self._marks_blanks else inputs

    @cached_property
    def options(self) -> Options:
        """Every shape with every one of its priors, at every size."""
        blank_sizes = BLANK_SIZES if self._marks_blanks else (0.0,)
        covariances = []
        shapes = []
        for index, (shape, span) in enumerate(zip(self.shapes, self._spans, strict=True)):
            for prior in shape.priors():
                for blank_size in blank_sizes:
                    scaled = np.zeros((len(SIZES), self.n_inputs, self.n_inputs))
                    scaled[:, span, span] = SIZES[:, None, None] ** 2 * prior
                    scaled[:, -1, -1] += blank_size**2
                    covariances.append(scaled)
                    shapes.append(index)
        return Options(np.concatenate(covariances), np.repeat(shapes, len(SIZES)), np.tile(np.log(SIZES), len(shapes)))

    def effect(self, shape: int, coefficients: np.ndarray, decimals: int) -> Effect:
        """The printed form of coefficients laid out input by score. It differs from them by a constant."""
        span = self._spans[shape]
        effect, missing = self.shapes[shape].effect(self.column.name, coefficients[span], decimals)
        if self._is_number:
            missing = missing + self._means[span] @ coefficients[span]
        if self._marks_blanks:
            missing = missing + coefficients[-1]
        return dataclasses.replace(effect, missing=to_decimals(missing, decimals))

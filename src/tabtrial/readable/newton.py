"""Newton's method for a loss with a normal prior on the coefficients, some of which may not change their sign.

Coefficients are laid out score by input, and scores score by row. The first input is the intercept's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabtrial.readable.losses import Loss

# Inputs of more cells are not kept, but built again block by block at each use.
MOST_KEPT_CELLS = 30_000_000
BLOCK_CELLS = 2_000_000
# The intercept's prior is this wide around its start: it only keeps the score of an absent class finite.
INTERCEPT_VARIANCE = 100.0
# A fit has converged once a step gains less than this, in log likelihood.
SMALLEST_GAIN = 1e-3
MOST_STEPS = 25
MOST_HALVINGS = 12
# Conjugate gradients need only give a good direction.
MOST_INNER_STEPS = 25
INNER_TOLERANCE = 0.02


@dataclass(frozen=True)
class Design:
    """The inputs of some rows. `build` gives those of a slice of the rows, laid out input by row."""

    build: Callable[[slice], np.ndarray]
    n_inputs: int
    n_rows: int

    @classmethod
    def of(cls, inputs: np.ndarray) -> "Design":
        """Of inputs that are at hand."""
        return cls(lambda rows: inputs[:, rows], *inputs.shape)

    @cached_property
    def _kept(self) -> np.ndarray:
        return self.build(slice(None))

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Some rows and their inputs, until all have come."""
        is_kept = self.n_inputs * self.n_rows <= MOST_KEPT_CELLS
        size = BLOCK_CELLS // self.n_inputs
        for start in range(0, self.n_rows, size):
            rows = slice(start, start + size)
            yield rows, self._kept[:, rows] if is_kept else self.build(rows)

    def subset(self, inputs: np.ndarray) -> "Design":
        """The same rows with only these inputs."""
        if self.n_inputs * self.n_rows <= MOST_KEPT_CELLS:
            return Design.of(self._kept[inputs])
        return Design(lambda rows: self.build(rows)[inputs], len(inputs), self.n_rows)

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        """Each row's weighted sums of its inputs."""
        return np.concatenate([coefficients @ block for _, block in self.blocks()], axis=1)

    def sums(self, lines: np.ndarray) -> np.ndarray:
        """For each line of one number a row: its product with each input."""
        return np.asarray(sum(lines[:, rows] @ block.T for rows, block in self.blocks()))

    def grams(self, curvatures: np.ndarray) -> np.ndarray:
        """For each line of one weight a row: the weighted products of every two inputs."""
        grams = np.zeros((len(curvatures), self.n_inputs, self.n_inputs))
        for rows, block in self.blocks():
            for gram, line in zip(grams, curvatures, strict=True):
                # A matrix times its own transpose takes half the time.
                scaled = block * np.sqrt(line[rows])
                gram += scaled @ scaled.T
        return grams


@dataclass(frozen=True)
class Penalised:
    """What is minimised. `signs` has 1 for an input whose coefficient may not be negative, -1 for the reverse, or 0."""

    design: Design
    loss: Loss
    precision: np.ndarray
    signs: np.ndarray

    @cached_property
    def _centre(self) -> np.ndarray:
        centre = np.zeros((self.loss.n_scores, self.design.n_inputs))
        centre[:, 0] = self.loss.start()
        return centre

    def value(self, coefficients: np.ndarray, scores: np.ndarray) -> float:
        """The loss and the penalty of coefficients that give these scores."""
        offsets = coefficients - self._centre
        return self.loss.value(scores) + float(np.vdot(offsets @ self.precision, offsets)) / 2

    def minimum(self, start: np.ndarray | None = None, most_steps: int = MOST_STEPS) -> tuple[np.ndarray, float]:
        """The best coefficients, and their value."""
        coefficients = self._centre if start is None else np.where(start * self.signs < 0, 0, start)
        scores = self.design.scores(coefficients)
        value = self.value(coefficients, scores)
        for _ in range(most_steps):
            step = self._step(coefficients, scores)
            change = self.design.scores(step)
            for size in 0.5 ** np.arange(MOST_HALVINGS):
                gain = value - self.value(coefficients + size * step, scores + size * change)
                if gain >= 0:
                    break
            else:
                break
            coefficients = coefficients + size * step
            scores = scores + size * change
            value -= gain
            if gain < SMALLEST_GAIN:
                break
        return coefficients, value

    def _step(self, coefficients: np.ndarray, scores: np.ndarray) -> np.ndarray:
        slopes, curvatures = self.loss.slopes(scores)
        downhill = -self.design.sums(slopes) - (coefficients - self._centre) @ self.precision
        hessians = self.design.grams(curvatures) + self.precision
        if self.signs.any():
            pulls = downhill + (hessians @ coefficients[:, :, None])[:, :, 0]
            return np.array([_bounded(*each, self.signs) for each in zip(hessians, pulls, strict=True)]) - coefficients
        if coupling := self.loss.hessian(scores):
            return self._coupled_step(coupling, np.linalg.inv(hessians), downhill)
        return np.asarray(np.linalg.solve(hessians, downhill[:, :, None])[:, :, 0])

    def _coupled_step(
        self, coupling: Callable[[np.ndarray], np.ndarray], inverses: np.ndarray, downhill: np.ndarray
    ) -> np.ndarray:
        """By conjugate gradients, since the whole Hessian grows with the square of the classes."""
        from scipy.sparse.linalg import LinearOperator, cg

        def curved(flat: np.ndarray) -> np.ndarray:
            step = flat.reshape(downhill.shape)
            return np.ravel(self.design.sums(coupling(self.design.scores(step))) + step @ self.precision)

        def roughly_solved(flat: np.ndarray) -> np.ndarray:
            return np.ravel(inverses @ flat.reshape(*downhill.shape, 1))

        shape = (downhill.size, downhill.size)
        hessian = LinearOperator(shape, curved, dtype=float)
        guide = LinearOperator(shape, roughly_solved, dtype=float)
        step = cg(hessian, downhill.ravel(), rtol=INNER_TOLERANCE, maxiter=MOST_INNER_STEPS, M=guide)[0]
        return np.asarray(step.reshape(downhill.shape))


def _bounded(hessian: np.ndarray, pull: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The x that minimises `x @ hessian @ x / 2 - pull @ x`, with its signs as given."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    # With the free entries first, the last block of the Cholesky factor is a problem in the bounded ones alone.
    order = np.argsort(signs != 0, kind="stable")
    n_free = np.count_nonzero(signs == 0)
    factor = np.linalg.cholesky(hessian[np.ix_(order, order)]).T
    wanted = solve_triangular(factor, pull[order], trans="T")
    flips = signs[order[n_free:]]
    bounded = flips * nnls(factor[n_free:, n_free:] * flips, wanted[n_free:], maxiter=30 * len(flips))[0]
    free = solve_triangular(factor[:n_free, :n_free], wanted[:n_free] - factor[:n_free, n_free:] @ bounded)
    solution = np.empty(len(pull))
    solution[order] = np.concatenate([free, bounded])
    return solution

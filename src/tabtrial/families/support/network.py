"""A dense network and its optimiser, in NumPy.

Small tables need thousands of tiny steps, in which a framework's overhead outweighs the arithmetic.
docs/benchmarks.md has the comparison.
"""

import itertools
import math

import numpy as np

from tabtrial.predictor.kernels import compiled
from tabtrial.predictor.parts import Dense

# The inputs' scales learn this much faster than the weights, so that useless inputs fade early.
INPUT_SCALE_RATE = 3.0
# Hidden units start with biases up to this size, so that they do not all bend at zero.
FIRST_BIAS_SIZE = 0.3
# The last layer starts small, so that the first predictions are near the mean.
LAST_LAYER_GAIN = 0.3


def _activate(hidden: np.ndarray, activation: str) -> np.ndarray:
    """In place. Returns the activation's derivative."""
    if activation == "relu":
        return np.asarray(np.maximum(hidden, 0, out=hidden) > 0)
    # SiLU. Written with tanh, its sigmoid cannot overflow.
    gate = np.tanh(0.5 * hidden)
    gate *= 0.5
    gate += 0.5
    hidden *= gate
    return np.asarray(gate + hidden * (1 - gate))


class Network:
    """All parameters live in one flat array, so that a step of the optimiser is one loop."""

    def __init__(self, sizes: list[int], activation: str, random: np.random.Generator) -> None:
        self.activation = activation
        layers = list(itertools.pairwise(sizes))
        shapes = [(sizes[0],), *layers, *((outputs,) for _, outputs in layers)]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        self.values, self.slopes = np.zeros((2, ends[-1]), np.float32)

        def split(flat: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
            """Views of the inputs' scales, the layers' weights and their biases."""
            pieces = np.split(flat, ends[:-1])
            views = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]
            return views[0], views[1 : len(sizes)], views[len(sizes) :]

        self.scale, self.weights, self.biases = split(self.values)
        self.scale_slope, self.weight_slopes, self.bias_slopes = split(self.slopes)
        # The derivatives of the hidden layers' activations at the last `forward`.
        self._gains: list[np.ndarray] = []

        self.scale[:] = 1
        for weights, bias in zip(self.weights[:-1], self.biases, strict=False):
            weights[:] = random.standard_normal(weights.shape) / math.sqrt(len(weights))
            bias[:] = random.uniform(-FIRST_BIAS_SIZE, FIRST_BIAS_SIZE, len(bias))
        last = self.weights[-1]
        last[:] = random.standard_normal(last.shape) * LAST_LAYER_GAIN / math.sqrt(len(last))

    def forward(self, x: np.ndarray, keeps: np.ndarray | None = None) -> tuple[list[np.ndarray], np.ndarray]:
        """Each layer's input, and the scores. `keeps` holds a dropout mask for each hidden layer."""
        inputs = [x * self.scale]
        self._gains = []
        for depth, (weights, bias) in enumerate(zip(self.weights[:-1], self.biases, strict=False)):
            hidden = inputs[-1] @ weights
            hidden += bias
            self._gains.append(_activate(hidden, self.activation))
            if keeps is not None:
                hidden *= keeps[depth]
            inputs.append(hidden)
        return inputs, inputs[-1] @ self.weights[-1] + self.biases[-1]

    def exported(self) -> Dense:
        """A copy for prediction, with the inputs' scales folded into the first layer."""
        weights = [self.weights[0] * self.scale[:, None], *self.weights[1:]]
        return Dense([layer.T.copy() for layer in weights], [bias.copy() for bias in self.biases], self.activation)

    def backward(self, x: np.ndarray, inputs: list[np.ndarray], error: np.ndarray, keeps: np.ndarray | None) -> None:
        """Fill `slopes`, given the inputs that `forward` returned and the loss's slope in the scores."""
        ones = np.ones(len(x), np.float32)
        for depth in reversed(range(len(self.weights))):
            np.dot((inputs[depth] if depth else x).T, error, out=self.weight_slopes[depth])
            np.dot(ones, error, out=self.bias_slopes[depth])
            if depth:
                error = np.dot(error, self.weights[depth].T)
                error *= self._gains[depth - 1]
                if keeps is not None:
                    error *= keeps[depth - 1]
        # The first layer's slopes were taken on unscaled inputs, which gives the scales' slopes almost free.
        np.einsum("ij,ij->i", self.weight_slopes[0], self.weights[0], out=self.scale_slope)
        self.weight_slopes[0] *= self.scale[:, None]


class AdamW:
    """Adam with decoupled weight decay. A warm-up of the rate stands in for its usual bias correction."""

    def __init__(self, network: Network, weight_decay: float) -> None:
        self.network = network
        self.weight_decay = weight_decay
        self.moments = np.zeros((2, network.values.size), np.float32)
        self.rate_factors = np.ones(network.values.size, np.float32)
        self.rate_factors[: network.scale.size] = INPUT_SCALE_RATE

    def step(self, rate: float) -> None:
        """Move the network against the slopes that its last `backward` left."""
        decay = rate * self.weight_decay
        _adam_step(self.network.values, self.network.slopes, self.moments, self.rate_factors, rate, decay)


@compiled
def _adam_step(
    values: np.ndarray, slopes: np.ndarray, moments: np.ndarray, rates: np.ndarray, rate: float, decay: float
) -> None:
    first = moments[0]
    second = moments[1]
    step = np.float32(rate)
    keep = np.float32(1 - decay)
    for i in range(values.size):
        # The small constants keep idle weights out of the slow subnormal range.
        first[i] = np.float32(0.9) * first[i] + np.float32(0.1) * slopes[i] + np.float32(1e-25)
        second[i] = np.float32(0.98) * second[i] + np.float32(0.02) * slopes[i] * slopes[i] + np.float32(1e-18)
        values[i] = keep * values[i] - step * rates[i] * first[i] / np.sqrt(second[i])

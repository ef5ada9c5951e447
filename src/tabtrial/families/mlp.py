"""A multilayer perceptron in NumPy: AdamW on a cosine schedule, dropout, and a learned scale for each input.

It is written here because small tables need thousands of tiny steps, which frameworks run several times slower.
"""

import itertools
import math
import time

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, smooth_views, starts_from
from tabtrial.predictor.ensemble import softmax
from tabtrial.predictor.kernels import compiled
from tabtrial.predictor.parts import Dense, Part
from tabtrial.tasks import TASKS

INPUT_SCALE_RATE, N_LOOKS, MOST_STEPS = 3.0, 16, 40_000


def space(shape: Shape) -> Space:
    return {
        "view": smooth_views(shape),
        "width": Range(32, 192, log=True),
        "depth": Range(1, 3),
        "activation": ["relu", "silu"],
        "batch_size": Range(64, 512, log=True),
        "learning_rate": Range(2e-3, 3e-2, log=True),
        "weight_decay": Range(3e-3, 1.0, log=True),
        "dropout": Range(0.0, 0.4),
        "epochs": Range(10, 200, log=True),
    }


def starts(shape: Shape) -> list[Start]:
    epochs, pieces = int(np.clip(1400 / math.sqrt(shape.n_rows), 10, 60)), smooth_views(shape)[-1]
    batch = 64 if shape.n_rows < 2300 else 128 if shape.n_rows < 9000 else 256
    default = {"view": "standard", "width": 64, "depth": 2, "activation": "relu", "batch_size": batch}
    default |= {"learning_rate": 0.01, "weight_decay": 0.1, "dropout": 0.1, "epochs": epochs}
    long = {"depth": 3, "epochs": 3 * epochs, "dropout": 0.05, "weight_decay": 0.3}
    smooth = long | {"activation": "silu", "learning_rate": 0.02, "batch_size": 2 * batch}
    return starts_from(
        default,
        (5, {}),
        (5.5, {"view": pieces}),
        (8, {"activation": "silu", "epochs": 2 * epochs, "learning_rate": 0.02, "dropout": 0.05}),
        (10, long | {"view": pieces}),
        (13, long | {"view": "quantile", "width": 96, "epochs": 2 * epochs, "dropout": 0.0, "weight_decay": 0.2}),
        (15, smooth | {"view": "quantile", "width": 96, "dropout": 0.1, "weight_decay": 0.2}),
        (17, smooth | {"view": pieces, "weight_decay": 0.4}),
        (23, {"width": 160, "depth": 3, "dropout": 0.15, "learning_rate": 0.006, "weight_decay": 0.3}),
    )


@compiled
def _adam_step(
    values: np.ndarray, slopes: np.ndarray, moments: np.ndarray, rates: np.ndarray, rate: float, decay: float
) -> None:
    first, second = moments[0], moments[1]
    step, keep = np.float32(rate), np.float32(1 - decay)
    for i in range(values.size):
        # The small constants keep idle weights out of the slow subnormal range.
        first[i] = np.float32(0.9) * first[i] + np.float32(0.1) * slopes[i] + np.float32(1e-25)
        second[i] = np.float32(0.98) * second[i] + np.float32(0.02) * slopes[i] * slopes[i] + np.float32(1e-18)
        values[i] = keep * values[i] - step * rates[i] * first[i] / np.sqrt(second[i])


def _activate(hidden: np.ndarray, activation: str) -> np.ndarray:
    """In place. Returns the activation's derivative."""
    if activation == "relu":
        return np.asarray(np.maximum(hidden, 0, out=hidden) > 0)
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
        parts, slopes = (
            [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
            for flat in (self.values, self.slopes)
        )
        self.scale, self.weights, self.biases = parts[0], parts[1 : len(sizes)], parts[len(sizes) :]
        self.scale_slope, self.weight_slopes, self.bias_slopes = slopes[0], slopes[1 : len(sizes)], slopes[len(sizes) :]
        self.scale[:] = 1
        for weights, bias in zip(self.weights[:-1], self.biases, strict=False):
            weights[:] = random.standard_normal(weights.shape) / math.sqrt(len(weights))
            bias[:] = random.uniform(-0.3, 0.3, len(bias))
        self.weights[-1][:] = random.standard_normal(self.weights[-1].shape) * 0.3 / math.sqrt(sizes[-2])

    def forward(self, x: np.ndarray, keeps: np.ndarray | None = None) -> tuple[list[np.ndarray], np.ndarray]:
        """Each layer's input, and the scores. `keeps` holds a dropout mask for each hidden layer."""
        inputs, self._gains = [x * self.scale], []
        for depth, (weights, bias) in enumerate(zip(self.weights[:-1], self.biases, strict=False)):
            hidden = inputs[-1] @ weights
            hidden += bias
            self._gains.append(_activate(hidden, self.activation))
            if keeps is not None:
                hidden *= keeps[depth]
            inputs.append(hidden)
        return inputs, inputs[-1] @ self.weights[-1] + self.biases[-1]

    def exported(self) -> Dense:
        weights = [self.weights[0] * self.scale[:, None], *self.weights[1:]]
        return Dense([layer.T.copy() for layer in weights], [bias.copy() for bias in self.biases], self.activation)

    def backward(self, x: np.ndarray, inputs: list[np.ndarray], error: np.ndarray, keeps: np.ndarray | None) -> None:
        ones = np.ones(len(x), np.float32)
        for depth in reversed(range(len(self.weights))):
            np.dot((inputs[depth] if depth else x).T, error, out=self.weight_slopes[depth])
            np.dot(ones, error, out=self.bias_slopes[depth])
            if depth:
                error = np.dot(error, self.weights[depth].T)
                error *= self._gains[depth - 1]
                if keeps is not None:
                    error *= keeps[depth - 1]
        np.einsum("ij,ij->i", self.weight_slopes[0], self.weights[0], out=self.scale_slope)
        self.weight_slopes[0] *= self.scale[:, None]


def fit(params: Params, rows: Rows) -> Fitted:
    random, n_rows, width = np.random.default_rng(rows.seed), len(rows.y), params["width"]
    network = Network([rows.x.shape[1], *[width] * params["depth"], rows.n_classes or 1], params["activation"], random)
    outcomes, batch = rows.outcomes(), min(n_rows, params["batch_size"])
    if rows.n_classes:
        network.biases[-1][:] = np.log(outcomes.mean(axis=0))
    n_steps = int(np.clip(params["epochs"] * n_rows / batch, 60, MOST_STEPS))
    masks = (random.random((params["depth"], batch + 997, width)) >= params["dropout"]) / (1 - params["dropout"])
    masks, moments = masks.astype(np.float32), np.zeros((2, network.values.size), np.float32)
    rates = np.where(np.arange(network.values.size) < rows.x.shape[1], INPUT_SCALE_RATE, 1).astype(np.float32)

    def outputs(scores: np.ndarray) -> np.ndarray:
        return softmax(np.ascontiguousarray(scores.T)) if rows.n_classes else scores.T

    best, best_loss, best_look, look = network.values.copy(), math.inf, 0, 0
    started, order, step, progress = time.monotonic(), np.empty(0, int), 0, 0.0
    stages: list[Part] = []
    while progress < 1 and look - best_look < N_LOOKS // 2:
        if len(order) < batch:
            order = random.permutation(n_rows)
        picked, order, step = order[:batch], order[batch:], step + 1
        x, keeps = rows.x[picked], masks[:, step * 389 % 997 :][:, :batch] if params["dropout"] else None
        inputs, scores = network.forward(x, keeps)
        error = outputs(scores).T - outcomes[picked]
        if rows.weights is not None:
            error *= rows.weights[picked, None]
        network.backward(x, inputs, error, keeps)
        # Short of time, the schedule runs faster, so that the network still ends on a low rate.
        progress = max(step / n_steps, (time.monotonic() - started) / max(rows.deadline - started, 0.01))
        rate = params["learning_rate"] * min(step / 15, (1 + math.cos(math.pi * min(progress, 1))) / 2)
        _adam_step(network.values, network.slopes, moments, rates, rate, rate * params["weight_decay"])
        if progress * N_LOOKS >= look + 1:
            look = int(progress * N_LOOKS)
            loss = TASKS[rows.task].losses(rows.y_valid[:5000], outputs(network.forward(rows.x_valid[:5000])[1])).mean()
            if rows.wants_stages and (look % 3 == 1 or look < 4):
                stages.append(network.exported())
            if loss < best_loss:
                best, best_loss, best_look = network.values.copy(), loss, look
    network.values[:] = best
    return Fitted(network.exported(), lambda x: network.forward(x.astype(float))[1], stages=stages)


FAMILY = Family("mlp", fit, space, starts, is_default=lambda _: True, watches_clock=True)

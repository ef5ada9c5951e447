"""A multilayer perceptron: AdamW on a cosine schedule, dropout, and a learned scale for each input."""

import dataclasses
import math
import time
from collections.abc import Iterator

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, smooth_views, starts_from
from tabtrial.families.support.heads import HEADS, Head
from tabtrial.families.support.network import AdamW, Network
from tabtrial.families.support.stopping import ROUNDS

# The validation loss is looked at so many times in a whole fit, which ends after half as many without a gain.
N_LOOKS = 16
# Whatever the epochs, a tiny table gets enough steps to learn and a huge one few enough to end.
FEWEST_STEPS = 60
MOST_STEPS = 40_000
# The default batch for tables below each number of rows. Larger batches make an epoch quicker.
BATCH_SIZES = ((2300, 64), (9000, 128), (math.inf, 256))
# The rate rises over the first steps, while Adam's averages are still unreliable.
WARM_UP_STEPS = 15
# Drawing dropout masks would take longer than a step. Each step takes a window of one long mask, at an offset that
# strides through a prime number of places.
MASK_OFFSETS = 997
MASK_STRIDE = 389


def space(shape: Shape) -> Space:
    """The network's size and activation, and how it is trained."""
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
    """A quick default; and narrower, longer, deeper and smoother networks, on other views."""
    epochs = int(np.clip(1400 / math.sqrt(shape.n_rows), 10, 60))
    pieces = smooth_views(shape)[-1]
    batch = next(size for below_rows, size in BATCH_SIZES if shape.n_rows < below_rows)
    default = {"view": "standard", "width": 64, "depth": 2, "activation": "relu", "batch_size": batch}
    default |= {"learning_rate": 0.01, "weight_decay": 0.1, "dropout": 0.1, "epochs": epochs}
    long = {"depth": 3, "epochs": 3 * epochs, "dropout": 0.05, "weight_decay": 0.3}
    smooth = long | {"activation": "silu", "learning_rate": 0.02, "batch_size": 2 * batch}
    narrow = {"view": "quantile", "width": 32, "dropout": 0.3, "weight_decay": 0.5}
    shallow = {"view": pieces, "depth": 1, "width": 128, "dropout": 0.3, "weight_decay": 0.6}
    wide = long | {"view": "quantile", "width": 96, "epochs": 2 * epochs, "dropout": 0.0, "weight_decay": 0.2}
    return starts_from(
        default,
        (10.5, {}),
        (4.5 if shape.is_small else 12.5, narrow),
        (5.5, {"view": pieces}),
        (13 if shape.is_small or shape.is_large else 6, shallow),
        (6 if shape.is_small else 7.5, smooth),
        (7.5 if shape.is_small else 13.5, wide),
        (10, long | {"view": pieces}),
        (14, {"activation": "silu", "epochs": 2 * epochs, "learning_rate": 0.02, "dropout": 0.05}),
        (15, smooth | {"view": "quantile", "width": 96, "dropout": 0.1, "weight_decay": 0.2}),
        (17, smooth | {"view": pieces, "weight_decay": 0.4}),
        (23, {"width": 160, "depth": 3, "dropout": 0.15, "learning_rate": 0.006, "weight_decay": 0.3}),
    )


def hazards_starts(shape: Shape) -> list[Start]:
    """For a time to an event: smaller networks, held back more."""
    default = starts(shape)[0].params
    small = {"view": "quantile", "width": 32, "epochs": max(default["epochs"] // 2, 10), "dropout": 0.2}
    return starts_from(default, (6, small), (13, {"view": smooth_views(shape)[-1], "dropout": 0.3}))


def fit(params: Params, rows: Rows) -> Fitted:
    """Train, looking at the validation loss now and then, and keep the network of the best look."""
    random = np.random.default_rng(rows.seed)
    head = HEADS[rows.predicts](rows)
    biases = head.first_biases()
    hidden_sizes = [params["width"]] * params["depth"]
    network = Network([rows.x.shape[1], *hidden_sizes, len(biases)], params["activation"], random)
    network.biases[-1][:] = biases

    best = network.values.copy()
    best_loss = math.inf
    best_look = 0
    stages = []
    details = {}
    for look, n_steps in _train(network, head, params, rows, random):
        details[ROUNDS] = n_steps
        loss = head.look(network)
        # Each early look, when the loss moves fast, and then every third.
        if rows.wants_stages and (look < 4 or look % 3 == 1):
            stages.append(head.exported(network))
        if loss < best_loss:
            best = network.values.copy()
            best_loss = loss
            best_look = look
        if look - best_look >= N_LOOKS // 2:
            break
    network.values[:] = best
    return dataclasses.replace(head.fitted(network, stages), details=details)


def _train(
    network: Network, head: Head, params: Params, rows: Rows, random: np.random.Generator
) -> Iterator[tuple[int, int]]:
    """Take the steps of a whole fit. Pauses to yield the number of each look that falls due, and the steps so far."""
    n_rows = len(rows.y)
    batch = min(n_rows, params["batch_size"])
    n_steps = int(np.clip(params["epochs"] * n_rows / batch, FEWEST_STEPS, MOST_STEPS))
    is_kept = random.random((params["depth"], batch + MASK_OFFSETS, params["width"])) >= params["dropout"]
    masks = (is_kept / (1 - params["dropout"])).astype(np.float32)
    optimiser = AdamW(network, params["weight_decay"])

    started = time.monotonic()
    seconds_allowed = max(rows.deadline - started, 0.01)
    look = 0
    for step, picked in enumerate(_batches(n_rows, batch, random), 1):
        x = rows.x[picked]
        offset = step * MASK_STRIDE % MASK_OFFSETS
        keeps = masks[:, offset : offset + batch] if params["dropout"] else None
        inputs, scores = network.forward(x, keeps)
        error = head.errors(scores, picked)
        if rows.weights is not None:
            error *= rows.weights[picked, None]
        network.backward(x, inputs, error, keeps)

        # Short of time, the schedule runs faster, so that the network still ends on a low rate.
        share_of_time = (time.monotonic() - started) / seconds_allowed
        # A refit is never hurried into fewer steps than the tested fit took.
        if rows.tested_rounds:
            share_of_time = min(share_of_time, step / rows.tested_rounds)
        progress = max(step / n_steps, share_of_time)
        cosine = (1 + math.cos(math.pi * min(progress, 1))) / 2
        optimiser.step(params["learning_rate"] * min(step / WARM_UP_STEPS, cosine))
        if progress * N_LOOKS >= look + 1:
            look = int(progress * N_LOOKS)
            yield look, step
        if progress >= 1:
            return


def _batches(n_rows: int, size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """The positions of full batches, without end, shuffled anew for each epoch."""
    while True:
        order = random.permutation(n_rows)
        for start in range(0, n_rows - size + 1, size):
            yield order[start : start + size]


FAMILY = Family("mlp", fit, space, starts, is_default=lambda _: True, watches_clock=True)
FAMILY = FAMILY.also_for("survival", fit, space, hazards_starts)

"""A one-dimensional convolutional network, trained with PyTorch and served without it."""

import copy

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start
from tabtrial.families.support.stopping import Stopper
from tabtrial.predictor.parts import Convolution, Dense

# A bound on the time. Most fits stop sooner, after `PATIENCE` epochs without a gain.
MOST_EPOCHS = 100
PATIENCE = 8
# Batches grow beyond this size once an epoch would have more than `MOST_BATCHES`, because each step is slow.
BATCH_ROWS = 64
MOST_BATCHES = 200


def space(shape: Shape) -> Space:
    """The sizes of the convolution and of the dense layer after it, and how they are trained."""
    return {
        "view": ["standard", "quantile"],
        "filters": Range(4, 32, log=True),
        "kernel_size": [3, 5],
        "width": Range(16, 128, log=True),
        "learning_rate": Range(1e-3, 2e-2, log=True),
        "dropout": Range(0.0, 0.5),
    }


def starts(shape: Shape) -> list[Start]:
    """A small network."""
    default = {"view": "standard", "filters": 16, "kernel_size": 3, "width": 32, "learning_rate": 5e-3, "dropout": 0.1}
    return [Start(14, default)]


def fit(params: Params, rows: Rows) -> Fitted:
    """Train with AdamW, and keep the epoch with the lowest validation loss."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(rows.seed)
    n_inputs = rows.x.shape[1]
    convolution = nn.Conv1d(1, params["filters"], params["kernel_size"], padding="same")
    hidden = nn.Linear(params["filters"] * ((n_inputs + 1) // 2), params["width"])
    last = nn.Linear(params["width"], rows.outcomes().shape[1])
    pooling = (nn.ReLU(), nn.MaxPool1d(2, ceil_mode=True), nn.Flatten(), nn.Dropout(params["dropout"]))
    network = nn.Sequential(nn.Unflatten(1, (1, n_inputs)), convolution, *pooling, hidden, nn.ReLU(), last)
    optimiser = torch.optim.AdamW(network.parameters(), params["learning_rate"])

    loss_of = {
        "probabilities": lambda scores, truth: nn.functional.cross_entropy(scores, truth, reduction="none"),
        "numbers": lambda scores, truth: (scores[:, 0] - truth) ** 2,
    }[rows.predicts]

    def losses(x: np.ndarray, y: np.ndarray) -> torch.Tensor:
        return loss_of(network(torch.tensor(x)), torch.tensor(y))

    random = np.random.default_rng(rows.seed)
    stopper = Stopper(rows, PATIENCE)
    best = copy.deepcopy(network.state_dict())
    weights = torch.tensor(np.ones(len(rows.y)) if rows.weights is None else rows.weights)
    n_batches = min(len(rows.y) // BATCH_ROWS + 1, MOST_BATCHES)
    for _ in range(MOST_EPOCHS):
        network.train()
        for picked in np.array_split(random.permutation(len(rows.y)), n_batches):
            optimiser.zero_grad()
            (losses(rows.x[picked], rows.y[picked]) * weights[picked]).mean().backward()
            optimiser.step()
        network.eval()
        with torch.no_grad():
            valid_losses = losses(rows.x_valid, rows.y_valid).numpy()
        should_stop = stopper.should_stop(float(np.average(valid_losses, weights=rows.valid_weights)))
        if stopper.best_rounds == stopper.rounds:
            best = copy.deepcopy(network.state_dict())
        if should_stop:
            break
    network.load_state_dict(best)
    filters, bias, *dense = (parameter.detach().numpy().copy() for parameter in network.parameters())
    head = Dense(weights=dense[0::2], biases=dense[1::2])
    part = Convolution(filters[:, 0].copy(), bias, head)
    return Fitted(part, lambda x: network.double()(torch.tensor(x).double()).detach().numpy())


FAMILY = Family("cnn", fit, space, starts, watches_clock=True, most_rows=200_000, extra=("cnn", "torch"))

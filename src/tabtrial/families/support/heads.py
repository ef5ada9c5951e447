"""How a network's last layer meets each kind of output. Scores are laid out row by output."""

from abc import ABC, abstractmethod

import numpy as np

from tabtrial.families.base import Fitted, Rows
from tabtrial.families.support.network import Network
from tabtrial.families.support.risk_sets import RiskSets, shapes_over_time
from tabtrial.predictor.hazards import bounded_exp
from tabtrial.predictor.links import softmax
from tabtrial.predictor.parts import Dense
from tabtrial.tasks.classification import Classification
from tabtrial.tasks.regression import Regression

# So many validation rows tell the looks apart.
MOST_WATCHED_ROWS = 5000
N_PERIODS = 4
# How freely a row's hazard ratio may change over the periods. See `shapes_over_time`.
DRIFT = 0.5
# One row that outlives a huge hazard must not rule a step.
LARGEST_ERROR = 5.0


class Head(ABC):
    """The loss of one fold's rows."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @abstractmethod
    def first_biases(self) -> np.ndarray:
        """One for each output: those that ignore the inputs best, from which training starts."""

    @abstractmethod
    def errors(self, scores: np.ndarray, picked: np.ndarray) -> np.ndarray:
        """The slope of the loss in the scores of some training rows."""

    @abstractmethod
    def look(self, network: Network) -> float:
        """The validation loss."""

    def exported(self, network: Network) -> Dense:
        """A copy of the network for prediction."""
        return network.exported()

    def fitted(self, network: Network, stages: list[Dense]) -> Fitted:
        """The trained network as the task's model."""
        return Fitted(self.exported(network), lambda x: network.forward(x.astype(float))[1], stages=list(stages))


class _Outputs(Head):
    """Scores that a link turns into the outcomes' means."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        self.outcomes = rows.outcomes()

    @abstractmethod
    def link(self, scores: np.ndarray) -> np.ndarray:
        """From scores to outputs, both laid out output by row."""

    @staticmethod
    @abstractmethod
    def losses(values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The task's loss of each row."""

    def errors(self, scores: np.ndarray, picked: np.ndarray) -> np.ndarray:
        # For log loss and squared error alike.
        return np.asarray(self.link(scores.T).T - self.outcomes[picked])

    def look(self, network: Network) -> float:
        _, scores = network.forward(self.rows.x_valid[:MOST_WATCHED_ROWS])
        losses = self.losses(self.rows.y_valid[:MOST_WATCHED_ROWS], self.link(scores.T))
        weights = self.rows.valid_weights
        return float(np.average(losses, weights=None if weights is None else weights[:MOST_WATCHED_ROWS]))


class _Probabilities(_Outputs):
    losses = staticmethod(Classification.losses)

    def first_biases(self) -> np.ndarray:
        return np.asarray(np.log(np.average(self.outcomes, axis=0, weights=self.rows.sampling_weights)))

    def link(self, scores: np.ndarray) -> np.ndarray:
        return softmax(np.ascontiguousarray(scores))


class _Numbers(_Outputs):
    losses = staticmethod(Regression.losses)

    def first_biases(self) -> np.ndarray:
        # The target is centred already.
        return np.zeros(1)

    def link(self, scores: np.ndarray) -> np.ndarray:
        return scores


class _Risks(Head):
    """Log hazard ratios by period. A batch holds too few rows for risk sets, so the baseline is fixed between looks."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        self.train = RiskSets.of_training(rows, N_PERIODS)
        self.valid = self.train.of_validation(rows, MOST_WATCHED_ROWS)
        self.shapes = shapes_over_time(self.train.n_periods, DRIFT).astype(np.float32)
        self.events = np.ascontiguousarray(self.train.events.T, np.float32)
        self._fix_baseline(np.zeros(self.train.events.shape))

    def _fix_baseline(self, scores: np.ndarray) -> None:
        self.exposures = np.ascontiguousarray(self.train.exposures(scores).T, np.float32)

    def _ratios(self, network: Network, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.shapes @ network.forward(x)[1].T, float)

    def first_biases(self) -> np.ndarray:
        return np.zeros(self.shapes.shape[1])

    def errors(self, scores: np.ndarray, picked: np.ndarray) -> np.ndarray:
        errors = self.exposures[picked] * bounded_exp(scores @ self.shapes.T) - self.events[picked]
        return np.asarray(np.minimum(errors, LARGEST_ERROR) @ self.shapes)

    def look(self, network: Network) -> float:
        self._fix_baseline(self._ratios(network, self.rows.x))
        return self.valid.relative_loss(self._ratios(network, self.rows.x_valid[:MOST_WATCHED_ROWS]))

    def exported(self, network: Network) -> Dense:
        dense = network.exported()
        shapes = self.shapes.astype(float)
        weights = [*dense.weights[:-1], shapes @ dense.weights[-1]]
        return Dense(weights, [*dense.biases[:-1], shapes @ dense.biases[-1]], dense.activation)

    def fitted(self, network: Network, stages: list[Dense]) -> Fitted:
        ratios = Fitted(self.exported(network), lambda x: self._ratios(network, x.astype(float)).T, stages=list(stages))
        return self.train.fitted(ratios, self.rows)


HEADS: dict[str, type[Head]] = {"probabilities": _Probabilities, "numbers": _Numbers, "risks": _Risks}

"""The arithmetic that differs between probabilities, numbers and risks: the link, calibration, votes and stacks.

Outputs are laid out output by row, and several members' outputs member by output by row.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from .ensemble import Calibration, Output

Link = Literal["identity", "unscaled", "softmax", "exp", "log_mean", "hazard"]
FormName = Literal["probabilities", "numbers", "risks"]
Rule = Literal["mean", "vote", "stack"]
# No class is ever ruled out, so that a log loss stays finite.
SMALLEST_PROBABILITY = 1e-7
# A predicted logarithm is capped so many deviations above its mean, so that a wild row cannot overflow.
MOST_LOG_DEVIATIONS = 8
# Likewise a mean that was learned on a logarithmic scale, in deviations of the target itself.
MOST_DEVIATIONS = 20


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the second-last axis. A single line of scores is the log odds of the second class."""
    if scores.shape[-2] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-2)
    raised = np.exp(scores - scores.max(axis=-2, keepdims=True))
    return raised / raised.sum(axis=-2, keepdims=True)


def log_odds(risks: np.ndarray) -> np.ndarray:
    """Finite also for a risk of 0 or 1."""
    return np.asarray(np.log((risks + SMALLEST_PROBABILITY) / (np.maximum(1 - risks, 0) + SMALLEST_PROBABILITY)))


def logistic(scores: np.ndarray) -> np.ndarray:
    """From log odds to risks. Written with tanh, it cannot overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(scores / 2))


def weighted_mean(weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The weighted sum of the members' outputs."""
    n_members, size, n_rows = outputs.shape
    return (weights @ outputs.reshape(n_members, -1)).reshape(size, n_rows)


class Form(ABC):
    """What a model's outputs are, and so how they are made, corrected and merged."""

    @abstractmethod
    def from_scores(self, scores: np.ndarray, output: "Output", classes: list[int] | None) -> np.ndarray:
        """A fold model's outputs. `classes` are those that the fold was trained on, if it lacked some."""

    @abstractmethod
    def calibrated(self, outputs: np.ndarray, calibration: "Calibration") -> np.ndarray:
        """The outputs after a fitted correction."""

    def merged(self, rule: Rule, weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The members' outputs as one."""
        merge = {"mean": self.mean, "vote": self.vote, "stack": self.stack}[rule]
        return merge(weights, outputs)

    def mean(self, weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The weighted sum of the members' outputs."""
        return weighted_mean(weights, outputs)

    def vote(self, weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The weighted sum of the members' decisions."""
        return self.mean(weights, outputs)

    def stack(self, weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """A linear model of the members' outputs, on the scale where they add up."""
        return self.mean(weights, outputs)


class Probabilities(Form):
    """One line for each class."""

    def from_scores(self, scores: np.ndarray, output: "Output", classes: list[int] | None) -> np.ndarray:
        known = softmax(scores) if output.link == "softmax" else scores
        if classes is None:
            return known
        full = np.zeros((output.size, scores.shape[1]))
        # A fold of one class gives it all the probability.
        full[classes] = known if len(classes) > 1 else 1.0
        return full

    def calibrated(self, outputs: np.ndarray, calibration: "Calibration") -> np.ndarray:
        scores = calibration.power * np.log(outputs + calibration.floor) + calibration.bias[:, None]
        return softmax(scores) * (1 - len(outputs) * SMALLEST_PROBABILITY) + SMALLEST_PROBABILITY

    def vote(self, weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        codes = np.arange(outputs.shape[1])
        ballots = outputs.argmax(axis=1)[:, None] == codes[:, None]
        return self.mean(weights, ballots.astype(float))

    def stack(self, weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return softmax(self.mean(weights, np.log(outputs)))


class Numbers(Form):
    """A single line, in the target's own units."""

    def from_scores(self, scores: np.ndarray, output: "Output", classes: list[int] | None) -> np.ndarray:
        if output.link == "log_mean":
            # A score is the logarithm of a ratio to the training rows' mean.
            largest = np.log1p(MOST_DEVIATIONS * output.scale / output.centre)
            return np.asarray(output.centre * np.exp(np.minimum(scores, largest)))
        values = scores * output.scale + output.centre
        if output.link == "exp":
            return np.exp(np.minimum(values, output.centre + MOST_LOG_DEVIATIONS * output.scale))
        return values

    def calibrated(self, outputs: np.ndarray, calibration: "Calibration") -> np.ndarray:
        shifted = outputs + calibration.bias[0]
        return shifted if calibration.lowest is None else np.maximum(shifted, calibration.lowest)


class Risks(Form):
    """One line for each horizon. Every step keeps a row's risks within 0 and 1, and never lets them fall."""

    def from_scores(self, scores: np.ndarray, output: "Output", classes: list[int] | None) -> np.ndarray:
        return np.asarray(-np.expm1(-scores))

    def calibrated(self, outputs: np.ndarray, calibration: "Calibration") -> np.ndarray:
        powers = np.asarray(calibration.power).reshape(-1, 1)
        return np.maximum.accumulate(logistic(powers * log_odds(outputs) + calibration.bias[:, None]))

    def mean(self, weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        # Rounding alone could take a mean past 1, or equal risks apart.
        return np.maximum.accumulate(np.minimum(weighted_mean(weights, outputs), 1))


FORMS: dict[FormName, Form] = {"probabilities": Probabilities(), "numbers": Numbers(), "risks": Risks()}

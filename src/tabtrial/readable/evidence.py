"""Choosing each column's shape and prior by marginal likelihood, with no cross-validation.

Around the present fit the loss is taken as a quadratic. The evidence for any change to one column's prior then follows
from two small matrices, as in Tipping and Faul's fast sparse Bayesian learning, and so does the effect of making it.
A column's shape is the one with most evidence. Its prior is the mean of that shape's priors, weighted by theirs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from tabtrial.readable.candidates import Candidate
from tabtrial.readable.losses import Loss
from tabtrial.readable.newton import INTERCEPT_VARIANCE, Design

# A column's size is expected within a factor of e to the power of this from that of the others.
SIZE_SPREAD = 1.0
# Before any are seen, columns are expected to be of this size, with the weight of so many columns.
USUAL_SIZE = 0.3
USUAL_SIZE_WEIGHT = 2.0
# An exchange of two columns must gain so much log evidence.
LEAST_EXCHANGE_GAIN = 0.01
MOST_EXCHANGE_ROUNDS = 2


@dataclass(frozen=True)
class Choice:
    """How a column enters. `worth` is the log evidence that the model would lose without it."""

    shape: int
    covariance: np.ndarray
    log_size: float
    worth: float = 0.0


class Selection:
    """The priors of all the candidates. Call `expand` at a fit, and then `sweep` and `bound`."""

    def __init__(self, candidates: list[Candidate], column_cost: float) -> None:
        self.candidates = candidates
        self.column_cost = column_cost
        ends = np.cumsum([1, *(candidate.n_inputs for candidate in candidates)]).tolist()
        self.spans = [slice(ends[index], ends[index + 1]) for index in range(len(candidates))]
        self.n_inputs = ends[-1]
        # All start in, so that a column which matters only beside another can be found.
        self.choices: dict[int, Choice] = {index: _first_choice(each) for index, each in enumerate(candidates)}

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the inputs that are in the model, and their prior precision."""
        positions = [np.zeros(1, int)]
        precisions = [np.eye(1) / INTERCEPT_VARIANCE]
        for index, choice in sorted(self.choices.items()):
            used = np.flatnonzero(choice.covariance.diagonal())
            positions.append(self.spans[index].start + used)
            precisions.append(np.linalg.inv(choice.covariance[used][:, used]))
        return np.concatenate(positions), block_diag(*precisions)

    def expand(self, design: Design, loss: Loss, scores: np.ndarray) -> float:
        """Take the loss as a quadratic around these scores. Returns the fit's effective number of parameters."""
        slopes, curvatures = loss.slopes(scores)
        grams = design.grams(curvatures)
        pulls = design.sums(curvatures * (scores - loss.start()[:, None]) - slopes)[:, :, None]
        used, precision = self.prior()
        explained = np.linalg.solve(grams[:, used][:, :, used] + precision, grams[:, used])
        # What the rows still say of each input once the model has had its share: how precisely, and which way.
        self._information = grams - grams[:, :, used] @ explained
        self._pull = pulls - explained.mT @ pulls[:, used]
        return float(explained[:, np.arange(len(used)), used].sum())

    def sweep(self, most_columns: int) -> None:
        """Give each column in turn its best shape, or leave it out. The weakest go first."""
        for index in sorted(range(len(self.candidates)), key=self._worth):
            choice = self._best(index)
            has_room = index in self.choices or len(self.choices) < most_columns
            self._adopt(index, choice if has_room and choice.worth > self.column_cost else None)
        if not self.choices and self.candidates:
            # A model needs a column to be served by. Its prior will shrink it to next to nothing.
            self._adopt(*self._best_absent())

    def bound(self, most_columns: int) -> None:
        """Drop the weakest columns until so many are left, and then exchange any for a better one."""
        if len(self.choices) < most_columns:
            return
        while len(self.choices) > most_columns:
            self._adopt(min(self.choices, key=lambda index: self._best(index).worth), None)
        for _ in range(MOST_EXCHANGE_ROUNDS):
            before = set(self.choices)
            for index in sorted(before):
                self._adopt(index, None)
                self._adopt(*self._best_absent(favoured=index))
            if set(self.choices) == before:
                break

    def _worth(self, index: int) -> float:
        return self.choices[index].worth if index in self.choices else np.inf

    def _best_absent(self, favoured: int | None = None) -> tuple[int, Choice]:
        absent = [(index, self._best(index)) for index in range(len(self.candidates)) if index not in self.choices]
        return max(absent, key=lambda pair: pair[1].worth + LEAST_EXCHANGE_GAIN * (pair[0] == favoured))

    def _covariance(self, index: int) -> np.ndarray:
        if index in self.choices:
            return self.choices[index].covariance
        return np.zeros(self.candidates[index].options.covariances.shape[1:])

    def _best(self, index: int) -> Choice:
        """The column's best way to enter, with all the others as they are."""
        candidate = self.candidates[index]
        options = candidate.options
        log_sizes = [choice.log_size for choice in self.choices.values()]
        usual = (sum(log_sizes) + USUAL_SIZE_WEIGHT * np.log(USUAL_SIZE)) / (len(log_sizes) + USUAL_SIZE_WEIGHT)
        chances = np.exp(-(((options.log_sizes - usual) / SIZE_SPREAD) ** 2) / 2)
        chances /= np.bincount(options.shapes, chances)[options.shapes]

        evidence = self._evidence(index)
        weights = chances * np.exp(evidence - evidence.max())
        by_shape = np.bincount(options.shapes, weights)
        with np.errstate(divide="ignore"):
            worths = evidence.max() + np.log(by_shape) - [shape.cost for shape in candidate.shapes]
        shape = int(worths.argmax())
        weights *= (options.shapes == shape) / by_shape[shape]
        # Sizes are averaged as logarithms. A plain mean would be ruled by the largest, however unlikely.
        log_size = float(weights @ options.log_sizes)
        mean = (weights @ options.covariances.reshape(len(weights), -1)).reshape(options.covariances.shape[1:])
        covariance = mean * np.exp(2 * log_size) / (weights @ np.exp(2 * options.log_sizes))
        return Choice(shape, covariance, log_size, float(worths[shape]))

    def _evidence(self, index: int) -> np.ndarray:
        """The log evidence for each of the column's options, against leaving it out."""
        candidate = self.candidates[index]
        span = self.spans[index]
        present = self._covariance(index)
        # Laid out option by score by input by input. The last option is to leave the column out.
        covariances = np.concatenate([candidate.options.covariances, np.zeros_like(present)[None]])[:, None]
        changes = covariances - present
        pull = self._pull[:, span]
        growth = np.eye(len(present)) + self._information[:, span, span] @ changes
        pulls_after = np.linalg.solve(growth, pull)
        gains = ((changes @ pulls_after * pull).sum(axis=(2, 3)) - np.linalg.slogdet(growth)[1]).sum(axis=1) / 2
        evidence = gains[:-1] - gains[-1]
        if candidate.column.direction:
            # An effect that runs the forbidden way would be flattened, and so explain nothing.
            trends = (covariances @ pulls_after)[:-1, 0, :, 0] @ candidate.signs
            evidence = np.where(trends < 0, -np.abs(evidence), evidence)
        return np.asarray(evidence)

    def _adopt(self, index: int, choice: Choice | None) -> None:
        before = self._covariance(index)
        self.choices.pop(index, None)
        if choice:
            self.choices[index] = choice
        change = self._covariance(index) - before
        if not change.any():
            return
        span = self.spans[index]
        shared = self._information[:, :, span]
        gain = shared @ change @ np.linalg.inv(np.eye(len(change)) + shared[:, span] @ change)
        self._pull = self._pull - gain @ self._pull[:, span]
        self._information = self._information - gain @ shared.mT


def _first_choice(candidate: Candidate) -> Choice:
    options = candidate.options
    nearest = np.abs(options.log_sizes - np.log(USUAL_SIZE)).argmin()
    return Choice(int(options.shapes[nearest]), options.covariances[nearest], float(options.log_sizes[nearest]))

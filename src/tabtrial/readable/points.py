"""A score of small whole numbers.

An item is a yes-or-no question about one column: whether a number reaches a round cut, whether a category has one
level, or whether a value is missing. Items are added one at a time and exchanged for better ones. Their coefficients
are then scaled and rounded in the way that loses least, and one slope and intercept turn the total into a score.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

from tabtrial.predictor.additive import Additive, Effect, Levels, Ranges
from tabtrial.predictor.digits import significant
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS
from tabtrial.readable.candidates import common_codes
from tabtrial.readable.losses import Loss, loss_of
from tabtrial.readable.newton import INTERCEPT_VARIANCE, Design, Penalised
from tabtrial.readable.problem import Problem
from tabtrial.readable.rounding import knots_of, to_decimals
from tabtrial.readable.smooth import DECIMALS, MOST_CANDIDATES

# No item is worth more points than this.
MOST_POINTS = 5
# An item's coefficient is expected to be about this large, in log odds, where the penalty is 1.
ITEM_SIZE = 2.0
# So many of the items that promise most are really fitted, for each place in the score.
N_TRIED = 3
MOST_EXCHANGE_ROUNDS = 3
# In log likelihood. An item that gains less is not worth asking about.
LEAST_GAIN = 0.5
# The points that the largest coefficient is tried with. The others are rounded in proportion.
LARGEST_POINTS = np.arange(1, MOST_POINTS + 0.5, 0.2)
# In log likelihood. Smaller numbers are easier to add, and are taken unless they lose more.
COST_PER_POINT = 0.02
SCALE_DIGITS = 4


@dataclass(frozen=True)
class Questions:
    """The items about one column: one for each cut or level, and last one for a blank if `asks_if_blank`."""

    position: int
    is_number: bool
    # A number's cuts, or a category's codes.
    marks: np.ndarray
    # What a blank number is answered as: a value in the median's range.
    usual: float = np.nan
    asks_if_blank: bool = False

    def __len__(self) -> int:
        return len(self.marks) + self.asks_if_blank

    def answers(self, x: np.ndarray) -> np.ndarray:
        """Laid out item by row."""
        if not self.is_number:
            return np.asarray(x == self.marks[:, None])
        answers = np.where(np.isnan(x), self.usual, x) >= self.marks[:, None]
        return np.concatenate([answers, np.isnan(x)[None]]) if self.asks_if_blank else answers

    def effect(self, name: str, points: np.ndarray) -> Effect:
        """The column's lines in the score, from the points of each item. The lowest is 0."""
        own = points[: len(self.marks)]
        missing = points @ self.answers(np.array([np.nan]))
        if not self.is_number:
            lowest = min(own.min(), 0)
            return Levels(name, missing - lowest, self.marks.astype(int).tolist(), own[:, None] - lowest)
        heights = np.append(0, own[own != 0].cumsum())
        lowest = min(heights.min(), missing[0])
        return Ranges(name, missing - lowest, self.marks[own != 0], heights[:, None] - lowest)


def fit_points(problem: Problem, n_items: int, n_ranges: int, penalty: float = 1.0) -> Additive:
    """A score of at most `n_items` items, whose cuts are chosen among those that make `n_ranges` even ranges."""
    loss = loss_of(problem.outcomes, problem.weights)
    asked = [_questions(problem, index, n_ranges) for index in problem.most_related(problem.readable, MOST_CANDIDATES)]
    asked = [questions for questions in asked if len(questions)]
    items = _Items(problem, asked, loss, penalty / ITEM_SIZE**2)
    chosen = items.choose(n_items)
    points = np.zeros(items.design.n_inputs)
    points[chosen] = items.whole_points(chosen)

    effects = []
    totals = np.zeros(len(problem.values))
    for questions in asked:
        own = points[items.owners == questions.position]
        if own.any():
            effects.append(questions.effect(problem.columns[questions.position].name, own))
            totals += effects[-1].of(problem.values[:, questions.position])[:, 0]
    # The slope keeps the items' own prior, so that a score which separates the rows still claims no certainty.
    precision = np.diag([1 / INTERCEPT_VARIANCE, items.precision * max(float(points @ points), 1.0)])
    mean = totals.mean()
    design = Design.of(np.array([np.ones(len(totals)), totals - mean]))
    level, slope = Penalised(design, loss, precision, np.array([0, 1])).minimum()[0][0]
    scale = float(significant(slope, SCALE_DIGITS))
    response, shift = loss.response(level + scale * (totals[None] - mean))
    return Additive("points", effects, to_decimals(level - scale * mean + shift, DECIMALS), response, scale)


def _questions(problem: Problem, position: int, n_ranges: int) -> Questions:
    sample = problem.values[problem.apart, position]
    if problem.columns[position].kind == "category":
        return Questions(position, False, np.array(common_codes(problem.columns[position], sample), float))
    ordered = np.sort(sample[~np.isnan(sample)])
    cuts = knots_of(ordered, np.arange(1, n_ranges) / n_ranges)[1:]
    if not len(cuts):
        return Questions(position, True, cuts)
    asks_if_blank = len(sample) - len(ordered) >= FEWEST_SUMMARISED_SUBJECTS
    return Questions(position, True, cuts, ordered[len(ordered) // 2], asks_if_blank)


@dataclass(frozen=True)
class _Fit:
    """Some items by their positions among the inputs, their coefficients after the intercept's, and the loss."""

    items: list[int]
    coefficients: np.ndarray
    value: float

    def without(self, item: int) -> "_Fit":
        """A start for fitting the other items."""
        place = self.items.index(item)
        others = [each for each in self.items if each != item]
        return dataclasses.replace(self, items=others, coefficients=np.delete(self.coefficients, place + 1, axis=1))


class _Items:
    """All the items of all the columns, as the inputs after the intercept."""

    def __init__(self, problem: Problem, asked: list[Questions], loss: Loss, precision: float) -> None:
        self.loss = loss
        self.precision = precision
        self._most_columns = problem.most_columns or len(asked)
        owners = [-1]
        signs = [0]
        for questions in asked:
            owners += [questions.position] * len(questions)
            direction = problem.columns[questions.position].direction
            signs += [direction] * len(questions.marks) + [0] * questions.asks_if_blank
        self.owners = np.array(owners)
        self._signs = np.array(signs)
        answers = [questions.answers(problem.values[:, questions.position]) for questions in asked]
        self._answers = np.concatenate([np.ones((1, len(problem.values)), bool), *answers])
        self.design = Design(lambda rows: self._answers[:, rows].astype(float), *self._answers.shape)

    def _penalised(self, items: list[int]) -> Penalised:
        precision = np.diag([1 / INTERCEPT_VARIANCE, *[self.precision] * len(items)])
        inputs = self._answers[[0, *items]].astype(float)
        # Centred, so that the intercept's prior says nothing about the items.
        inputs[1:] -= inputs[1:].mean(axis=1, keepdims=True)
        return Penalised(Design.of(inputs), self.loss, precision, self._signs[[0, *items]])

    def _fit(self, items: list[int], start: np.ndarray | None = None) -> _Fit:
        return _Fit(items, *self._penalised(items).minimum(start))

    def choose(self, n_items: int) -> list[int]:
        """The positions of the best few items."""
        fit = self._fit([])
        for _ in range(n_items):
            longer = self._extended(fit)
            if longer is None or (fit.items and longer.value > fit.value - LEAST_GAIN):
                break
            fit = longer
        for _ in range(MOST_EXCHANGE_ROUNDS):
            before = fit.items
            for item in before:
                rest = fit.without(item)
                other = self._extended(self._fit(rest.items, rest.coefficients), known=item)
                if other and other.value < fit.value:
                    fit = other
            if fit.items == before:
                break
        return fit.items

    def _extended(self, fit: _Fit, known: int | None = None) -> _Fit | None:
        """The best fit with one more item, unless that is the `known` one or none can be added."""
        promise = self._promise(fit)
        promise[[0, *fit.items]] = 0
        columns = set(self.owners[fit.items].tolist())
        if len(columns) >= self._most_columns:
            promise[~np.isin(self.owners, list(columns))] = 0
        start = np.append(fit.coefficients, [[0]], axis=1)
        best = np.argsort(-promise, kind="stable")[:N_TRIED].tolist()
        fits = [self._fit([*fit.items, item], start) for item in best if promise[item] > 0 and item != known]
        return min(fits, key=lambda each: each.value, default=None)

    def _promise(self, fit: _Fit) -> np.ndarray:
        """What each item would gain beside those of the fit, by a score test."""
        penalised = self._penalised(fit.items)
        slopes, curvatures = self.loss.slopes(penalised.design.scores(fit.coefficients))
        sums = self.design.sums(np.concatenate([-slopes, curvatures, curvatures * penalised.design.build(slice(None))]))
        pull = sums[0]
        # An answer is its own square.
        own = sums[1]
        shared = sums[2:]
        hessian = penalised.design.grams(curvatures)[0] + penalised.precision
        information = own - (shared * np.linalg.solve(hessian, shared)).sum(axis=0) + self.precision
        return np.where(pull * self._signs < 0, 0, pull**2 / information / 2)

    def whole_points(self, items: list[int]) -> np.ndarray:
        """The whole numbers that, times one common factor, lose least against the items' best coefficients."""
        penalised = self._penalised(items)
        coefficients = penalised.minimum()[0]
        best = coefficients[0, 1:]
        if not best.any():
            return best
        curvatures = self.loss.slopes(penalised.design.scores(coefficients))[1]
        hessian = penalised.design.grams(curvatures)[0] + penalised.precision
        # With the intercept free to follow.
        hessian = hessian[1:, 1:] - np.outer(hessian[0, 1:], hessian[0, 1:]) / hessian[0, 0]

        def losses(points: np.ndarray) -> np.ndarray:
            bent = points @ hessian
            kept = np.maximum(bent @ best, 0) ** 2 / np.maximum((bent * points).sum(axis=1), 1e-12)
            is_allowed = ((np.abs(points) <= MOST_POINTS) & (points * best >= 0) & ((best != 0) | (points == 0))).all(1)
            return np.where(is_allowed, COST_PER_POINT * np.abs(points).sum(axis=1) - kept / 2, np.inf)

        options = np.round(LARGEST_POINTS[:, None] * best / np.abs(best).max())
        moves = np.concatenate([np.zeros((1, len(best))), np.eye(len(best)), -np.eye(len(best))])
        for _ in range(len(best)):
            # Each option takes its best step of one point.
            nearby = options[:, None] + moves
            steps = losses(nearby.reshape(-1, len(best))).reshape(len(options), -1).argmin(axis=1)
            options = options + moves[steps]
        return np.asarray(options[losses(options).argmin()] + 0.0)

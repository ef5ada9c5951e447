"""The equation and the curves. They are fitted alike, and differ in the shapes that a number may take."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tabtrial.predictor.additive import Additive, Effect, ReadableForm
from tabtrial.readable.candidates import Candidate, common_codes
from tabtrial.readable.evidence import Selection
from tabtrial.readable.losses import Loss, loss_of
from tabtrial.readable.newton import Design, Penalised
from tabtrial.readable.problem import Problem
from tabtrial.readable.rounding import knots_of, round_step, spread_of, to_decimals
from tabtrial.readable.shapes import Bent, Grouped, Logarithmic, Shape, Straight, Texture

# Of a wider table, only the columns most related to the outcome are considered.
MOST_CANDIDATES = 60
# With more columns than this to choose from, each must earn more, or some would enter by chance.
FEW_COLUMNS = 30
# Choosing and fitting take turns until the loss changes by less than this for each row.
SETTLED_GAIN = 0.0015
FEWEST_ROUNDS = 2
MOST_ROUNDS = 8
STEPS_PER_ROUND = 2
# Contributions are printed to this many decimals of a score's unit.
DECIMALS = 4

# An equation's spline has inner knots near these shares of the subjects.
SPLINE_SHARES = np.array([0.2, 0.5, 0.8])
SPLINE_TEXTURES = (Texture(trend=0.7, bends=0.5, jumps=0.1),)
# A logarithm, or a line that levels off at its ends, must earn this share of what a spline must.
SIMPLE_SHAPE_SHARE = 0.3
# One value so many spreads beyond the usual ones would rule a line, so its column gets only shapes that level off.
WILD_SPREADS = 30
CURVE_TEXTURES = (
    Texture(trend=1.0, bends=0.05, jumps=0.005),
    Texture(trend=0.5, bends=0.7, jumps=0.02, reach=1.2),
    Texture(trend=0.2, bends=0.3, jumps=0.8, reach=0.5),
)
# All curves together have at most so many pieces, since the time grows with their cube.
MOST_PIECES = 700
FEWEST_PIECES = 4

# From a number's sorted values, one for each subject, to the shapes that it may take.
Shaper = Callable[[np.ndarray], list[Shape]]


@dataclass(frozen=True)
class Settings:
    """What the two forms share. Costs are in log evidence."""

    # What a column must earn to enter.
    column_cost: float
    # Each row counts as 1 over this. Above 1, everything is shrunk further, as rows that are not independent need.
    penalty: float = 1.0
    log_target: bool = False
    # For Poisson's or Tweedie's loss: the power of the mean with which the variance grows.
    variance_power: float | None = None


def fit_equation(problem: Problem, settings: Settings, bend_cost: float) -> Additive:
    """Few columns, each a line unless a logarithm or a spline earns `bend_cost` more."""
    return _fit("equation", problem, settings, partial(_equation_shapes, bend_cost))


def fit_curves(problem: Problem, settings: Settings, n_pieces: int) -> Additive:
    """A curve of up to so many straight pieces for each number, as smooth as the evidence says."""
    n_numbers = sum(problem.columns[index].kind == "number" for index in problem.readable)
    n_pieces = min(n_pieces, max(MOST_PIECES // min(n_numbers or 1, MOST_CANDIDATES), FEWEST_PIECES))
    return _fit("curves", problem, settings, partial(_curve_shapes, n_pieces))


def best_columns(problem: Problem) -> list[int]:
    """The positions of the `most_columns` columns with which an additive model does best, for a model of any kind."""
    values = problem.values.copy()
    for index, column in enumerate(problem.columns):
        if column.kind == "text" and column.n_codes:
            # A text stands in by its most telling word.
            words = column.extra_features(values[:, index]).astype(float)
            each_word = Problem([column] * column.n_codes, words, problem.outcomes)
            values[:, index] = words[:, each_word.most_related(list(range(column.n_codes)), 1)[0]]
    problem = dataclasses.replace(problem, values=values)
    everything = list(range(len(problem.columns)))
    if (problem.most_columns or 0) >= MOST_CANDIDATES:
        return problem.most_related(everything, problem.most_columns or 0)
    candidates = _candidates(problem, everything, partial(_equation_shapes, 0.0))
    selection = Selection(candidates, column_cost=-math.inf)
    _select_and_fit(problem, loss_of(problem.outcomes, problem.weights), selection, final_steps=0)
    return sorted(candidates[index].position for index in selection.choices) or [0]


def _equation_shapes(bend_cost: float, ordered: np.ndarray) -> list[Shape]:
    knots = knots_of(ordered, SPLINE_SHARES)
    if not len(knots):
        return []
    low = knots[0]
    high = knots[-1]
    usual = ordered.clip(low, high)
    spread = spread_of(usual)
    shapes: list[Shape] = []
    if np.abs(ordered - usual).max() < WILD_SPREADS * spread:
        shapes.append(Straight(spread, low, high, is_whole=bool((usual % 1 == 0).all())))
    simple_cost = SIMPLE_SHAPE_SHARE * bend_cost
    if (usual != ordered).any():
        shapes.append(Bent(knots[[0, -1]], ordered, (Texture(1, 0, 0),), 2 * simple_cost))
    if len(knots) > 2:
        shapes.append(Bent(knots, ordered, SPLINE_TEXTURES, bend_cost))
        if low >= 0:
            # Zero has no logarithm, so a column that holds it is first raised by a small value of its own.
            offset = 0.0 if low else round_step(knots[1] / 2)
            shapes.append(Logarithmic(np.log(usual + offset).std(), low, offset, simple_cost))
    return shapes


def _curve_shapes(n_pieces: int, ordered: np.ndarray) -> list[Shape]:
    even = np.arange(1, n_pieces) / n_pieces
    # Knots lie closer together in the tails, where risks change most.
    knots = knots_of(ordered, (even + np.sin(even * np.pi / 2) ** 2) / 2)
    if not len(knots):
        return []
    return [Bent(knots, ordered, CURVE_TEXTURES if len(knots) > 2 else CURVE_TEXTURES[:1])]


def _candidates(problem: Problem, positions: list[int], shaper: Shaper) -> list[Candidate]:
    candidates = []
    for position in problem.most_related(positions, MOST_CANDIDATES):
        column = problem.columns[position]
        sample = problem.values[problem.apart, position]
        shapes: list[Shape] = []
        if column.kind != "category":
            shapes = shaper(np.sort(sample[~np.isnan(sample)]))
        elif codes := common_codes(column, sample):
            shapes = [Grouped(codes)]
        if shapes:
            candidates.append(Candidate(position, column, shapes, sample))
    return candidates


def _select_and_fit(
    problem: Problem, loss: Loss, selection: Selection, final_steps: int = 20
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of all the inputs, and the rows' scores, once the selection has settled."""
    candidates = selection.candidates

    def inputs(rows: slice) -> np.ndarray:
        block = problem.values[rows]
        return np.concatenate(
            [np.ones((1, len(block))), *(each.inputs(block[:, each.position]) for each in candidates)]
        )

    design = Design(inputs, selection.n_inputs, len(problem.values))
    signs = np.concatenate([[0], *(candidate.signs for candidate in candidates)])

    def refitted(earlier: np.ndarray, most_steps: int) -> tuple[np.ndarray, np.ndarray]:
        used, precision = selection.prior()
        penalised = Penalised(design.subset(used), loss, precision, signs[used])
        # Without the inputs that have left, the earlier coefficients can be far worse than none.
        start = min([earlier[:, used], nothing[:, used]], key=lambda each: loss.value(penalised.design.scores(each)))
        coefficients = np.zeros_like(earlier)
        coefficients[:, used] = penalised.minimum(start, most_steps)[0]
        return coefficients, penalised.design.scores(coefficients[:, used])

    nothing = np.zeros((loss.n_scores, design.n_inputs))
    nothing[:, 0] = loss.start()
    # The weights of a rare outcome's controls add up to far more than there are rows.
    tolerance = SETTLED_GAIN * min(loss.weights.sum(), len(problem.values))
    coefficients, scores = refitted(nothing, STEPS_PER_ROUND)
    loss.learn_noise(scores, len(candidates))
    most_columns = problem.most_columns or len(candidates) + 1
    for number in range(MOST_ROUNDS):
        before = loss.value(scores)
        n_parameters = selection.expand(design, loss, scores)
        selection.sweep(most_columns)
        selection.bound(most_columns)
        coefficients, scores = refitted(coefficients, STEPS_PER_ROUND)
        loss.learn_noise(scores, n_parameters)
        if number + 1 >= FEWEST_ROUNDS and abs(loss.value(scores) - before) < tolerance:
            break
    return refitted(coefficients, final_steps)


def _fit(form: ReadableForm, problem: Problem, settings: Settings, shaper: Shaper) -> Additive:
    loss = loss_of(problem.outcomes, problem.weights / settings.penalty, settings.log_target, settings.variance_power)
    candidates = _candidates(problem, problem.readable, shaper)
    multiplicity = math.log(max(len(problem.readable) / FEW_COLUMNS, 1))
    selection = Selection(candidates, settings.column_cost + multiplicity)
    coefficients, scores = _select_and_fit(problem, loss, selection)

    decimals = DECIMALS - math.floor(math.log10(loss.unit))
    printed = loss.printed(coefficients.T)
    effects: list[Effect] = []
    totals = np.zeros((len(problem.values), printed.shape[1]))
    for index, choice in sorted(selection.choices.items(), key=lambda pair: -pair[1].worth):
        candidate = candidates[index]
        effect = candidate.effect(choice.shape, printed[selection.spans[index]], decimals)
        contributions = effect.of(problem.values[:, candidate.position])
        # A direction can flatten an effect entirely.
        if np.ptp(contributions, axis=0).any():
            effects.append(effect)
            totals += contributions
    # The effects are rounded, and each has its own reference. The intercept takes up both.
    scores = loss.printed(scores.T)
    response, shift = loss.response(scores.T)
    intercept = np.average(scores - totals, axis=0, weights=problem.weights) + shift
    return Additive(form, effects, to_decimals(intercept, decimals), response)

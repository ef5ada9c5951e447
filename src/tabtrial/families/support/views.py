"""Fitting a fold's preprocessing on its training rows: imputing, scaling and encoding, as curves."""

import itertools
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from tabtrial.predictor.parts import Preprocessing
from tabtrial.privacy import FEWEST_LEVEL_SUBJECTS, FEWEST_SUMMARISED_SUBJECTS, one_row_each
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import effective_weights, mean_and_spread, relative

# Of a wider table, only the features most related to the target are used.
MOST_FEATURES = 500
# So many classes are enough to rank the features by.
MOST_RANKING_CLASSES = 100
# The codes of a category with more levels have no meaningful correlation.
MOST_CORRELATED_LEVELS = 3
# So many rows settle a feature's quantiles.
MOST_SAMPLED_ROWS = 30_000
# Rows are transformed in blocks that fit the processor's cache.
ROWS_AT_ONCE = 2048
# The straight pieces that a number is cut into, and those of the curve that follows its ranks.
N_PIECES = 8
N_QUANTILES = 16
# A number with so many blanks gets an input that marks them.
FEWEST_MARKED_BLANKS = 3
# One value in so many, at each end, is left out of a number's mean and spread.
TAIL_ONE_IN = 200
# A standardised number is kept as it is up to 4 deviations, and flattened beyond.
STANDARD_KNOTS = np.array([-20, -4, 4, 20])
STANDARD_HEIGHTS = np.array([-7.0, -4, 4, 7])
# A category with too many levels for indicators still gets them for so many of its first levels.
FIRST_LEVELS = 12
# Such a category also gets an input of target means for each of so many classes.
MOST_ENCODED_CLASSES = 8
# A level's target mean is drawn towards the overall mean, as if by so many further rows.
PRIOR_ROWS = 10.0
# A training row's own target mean comes from the others of so many folds.
INNER_FOLDS = 5
# Knuth's multiplicative hash, which deals the units to those folds whatever their order.
HASH_FACTOR = 2654435761


@dataclass(frozen=True)
class Recipe:
    """How a view treats numbers and categories."""

    # What becomes of a number: "copy", "filled", "standard", "quantile" or "pieces".
    numbers: str
    # Categories with up to this many levels get indicators; those with more get target means.
    most_indicators: int

    @property
    def for_trees(self) -> bool:
        """Whether inputs are left unscaled and uncentred, as trees can take them."""
        return self.numbers in ("copy", "filled")


VIEWS = {
    "tree": Recipe("copy", 12),
    "tree_target": Recipe("copy", 2),
    "tree_filled": Recipe("filled", 12),
    "standard": Recipe("standard", 32),
    "quantile": Recipe("quantile", 32),
    "pieces": Recipe("pieces", 32),
}
# The view that changes nothing, for a pipeline with preprocessing of its own.
RAW_VIEW = "raw"


@dataclass
class View:
    """One fold's fitted preprocessing."""

    curves: Preprocessing
    # Output -> the training rows' target means, each computed without the row's own unit.
    cross_fitted: dict[int, np.ndarray]

    def apply(self, x: np.ndarray, training_positions: np.ndarray | None = None) -> np.ndarray:
        """From features to inputs, both laid out row by feature."""
        out = np.empty((len(x), self.curves.source.size), np.float32)
        for start in range(0, len(x), ROWS_AT_ONCE):
            block = slice(start, start + ROWS_AT_ONCE)
            out[block] = self.curves.apply(np.array(x[block].T, order="C")).T
        if training_positions is not None:
            for output, values in self.cross_fitted.items():
                out[: len(training_positions), output] = values[training_positions]
        return out

    def directions(self, of_features: np.ndarray | None) -> np.ndarray | None:
        """Each input's direction, given each feature's. Only numbers have one, and none of their curves falls."""
        if of_features is None:
            return None
        # A curve of one knot marks the blanks, and is the same for all known values.
        is_flat = np.diff(self.curves.start) == 1
        return np.where(is_flat, 0, of_features[self.curves.source])


@dataclass
class _Builder:
    """Collects a view's inputs. Each is a curve: its feature, whether it is a lookup, knots, heights and a fill."""

    curves: list[tuple[int, bool, np.ndarray, np.ndarray, float]] = field(default_factory=list)
    cross_fitted: dict[int, np.ndarray] = field(default_factory=dict)

    def copy(self, source: int, missing: float) -> None:
        self.curves.append((source, False, np.empty(0), np.empty(0), missing))

    def lookup(self, source: int, table: np.ndarray, missing: float) -> None:
        self.curves.append((source, True, np.zeros(len(table)), table, missing))

    def bend(self, source: int, knots: np.ndarray, heights: np.ndarray, missing: float) -> None:
        knots = knots.astype(np.float32)
        rising = np.append(True, knots[1:] - knots[:-1] > 1e-20)
        self.curves.append((source, False, knots[rising], heights[rising], missing))

    def view(self) -> View:
        if not self.curves:
            self.bend(0, np.zeros(1), np.zeros(1), 0)
        source, is_lookup, knots, heights, missing = zip(*self.curves, strict=True)
        curves = Preprocessing(
            source=np.array(source, np.int32),
            is_lookup=np.array(is_lookup),
            start=np.cumsum([0, *map(len, knots)]).astype(np.int32),
            knots=np.concatenate(knots).astype(np.float32),
            heights=np.concatenate(heights).astype(np.float32),
            missing=np.array(missing).astype(np.float32),
        )
        return View(curves, self.cross_fitted)


def fit_view(
    name: str,
    x: np.ndarray,
    rows: np.ndarray,
    levels: np.ndarray,
    outcomes: Outcomes,
    features: np.ndarray | None = None,
) -> View:
    """`rows` are the training rows in `x`, and `outcomes` are theirs. A number has 0 `levels`.

    With `features`, only those are read.
    """
    builder = _Builder()
    if name == RAW_VIEW:
        for feature in range(x.shape[1]):
            builder.copy(feature, np.nan)
        return builder.view()
    recipe = VIEWS[name]
    step = len(rows) // MOST_SAMPLED_ROWS + 1
    sample = x[rows[::step]]
    apart = one_row_each(outcomes.subjects[::step])
    if features is None:
        features = np.arange(x.shape[1])
    if len(features) > MOST_FEATURES:
        features = features[_most_related(sample[:, features], outcomes[::step], levels[features])]
    for feature in features.tolist():
        if levels[feature]:
            _add_category(builder, recipe, feature, x[rows, feature], int(levels[feature]), outcomes)
        elif recipe.numbers == "copy":
            builder.copy(feature, np.nan)
        else:
            _add_number(builder, recipe.numbers, feature, sample[:, feature], apart)
    return builder.view()


def _most_related(x: np.ndarray, outcomes: Outcomes, levels: np.ndarray) -> np.ndarray:
    """On a very wide table, the features most correlated with the target."""
    known = ~np.isnan(x)
    weights = relative(outcomes.weights).astype(np.float32)[:, None]
    means = np.nansum(x * weights, axis=0) / np.maximum((known * weights).sum(axis=0, dtype=float), 1e-12)
    centred = np.where(known, x - means, 0) * np.sqrt(weights)
    lines = outcomes.task.contrasts(outcomes, MOST_RANKING_CLASSES)
    lines = np.array([_standard_scores(line, outcomes) for line in lines]) * np.sqrt(weights.T)
    related = np.abs(lines.astype(np.float32) @ centred).max(axis=0) / (np.linalg.norm(centred, axis=0) + 1e-12)
    is_unranked = levels > MOST_CORRELATED_LEVELS
    if is_unranked.sum() < MOST_FEATURES / 2:
        related[is_unranked] = np.inf
    return np.sort(np.argsort(-related, kind="stable")[:MOST_FEATURES])


def _standard_scores(values: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    mean, spread = mean_and_spread(values, outcomes.weights)
    return (values - mean) / (spread or 1)


def _blurred(points: np.ndarray, known: np.ndarray, one_each: np.ndarray) -> np.ndarray:
    """Quantiles that are safe to store: one that few subjects hold becomes the mean of the values around it.

    `known` holds the sorted values, and `one_each` one value of each subject. Scores of few steps are kept.
    """
    steps = known[np.append(True, known[1:] > known[:-1])]
    width = FEWEST_SUMMARISED_SUBJECTS
    if len(steps) < 2 * width:
        return points
    starts = np.clip(np.searchsorted(steps, points) - width // 2, 0, len(steps) - width)
    means = steps[starts[:, None] + np.arange(width)].mean(axis=1)
    is_shared = (one_each == points[:, None]).sum(axis=1) >= FEWEST_LEVEL_SUBJECTS
    return np.where(is_shared, points, means)


def _add_number(builder: _Builder, form: str, feature: int, values: np.ndarray, apart: np.ndarray) -> None:
    """`apart` gives the position of one of each subject's values."""
    known = np.sort(values[~np.isnan(values)]).astype(float)
    if len(values) - len(known) >= FEWEST_MARKED_BLANKS and len(known):
        builder.bend(feature, np.zeros(1), np.zeros(1), 1)
    if not len(known) or known[0] == known[-1]:
        return
    n_pieces = N_PIECES if form == "pieces" else N_QUANTILES
    places = np.linspace(0, len(known) - 1, n_pieces + 1).astype(int)
    points = _blurred(known[np.append(len(known) // 2, places)], known, values[apart])
    median = points[0]
    knots = np.unique(points[1:])
    if form == "filled":
        builder.copy(feature, median)
    elif form == "standard" or len(knots) == 2:
        knots = _standard_knots(known, has_two_values=len(knots) == 2)
        builder.bend(feature, knots, STANDARD_HEIGHTS, float(np.interp(median, knots, STANDARD_HEIGHTS)))
    elif form == "quantile":
        ranks = (np.searchsorted(known, knots, "left") + np.searchsorted(known, knots, "right")) / (2 * len(known))
        heights = ndtri(ranks.clip(0.005, 0.995))
        builder.bend(feature, knots, heights, float(np.interp(median, knots, heights)))
    else:
        for ends in itertools.pairwise(knots):
            heights = np.array([0, 1]) - np.clip((known - ends[0]) / (ends[1] - ends[0]), 0, 1).mean()
            builder.bend(feature, np.array(ends), heights, float(np.interp(median, ends, heights)))


def _standard_knots(known: np.ndarray, has_two_values: bool) -> np.ndarray:
    """Tails are left out of the spread and flattened beyond it, so that one wild value cannot rule a model."""
    n_tail = len(known) // TAIL_ONE_IN
    trimmed = known.clip(known[n_tail], known[-1 - n_tail])
    if trimmed[0] == trimmed[-1]:
        trimmed = known
    spread = trimmed.std()
    if has_two_values:
        # The rare value of a flag stays within four deviations.
        spread = max(spread, 0.25 * (trimmed[-1] - trimmed[0]))
    return np.asarray(trimmed.mean() + spread * STANDARD_KNOTS)


def _add_category(
    builder: _Builder, recipe: Recipe, feature: int, values: np.ndarray, n_levels: int, outcomes: Outcomes
) -> None:
    codes = np.nan_to_num(values, nan=n_levels).astype(int)
    counts = np.bincount(codes, minlength=n_levels + 1)
    is_small = n_levels <= recipe.most_indicators
    if recipe.for_trees and (n_levels <= 2 or not is_small):
        builder.copy(feature, n_levels)
    else:
        n_indicators = n_levels if is_small else FIRST_LEVELS
        for code in np.flatnonzero(counts[:n_indicators] >= 2).tolist():
            share = 0 if recipe.for_trees else counts[code] / len(codes)
            builder.lookup(feature, (np.arange(code + 2) == code) - share, -share)
    if not is_small:
        _add_target_means(builder, recipe, feature, codes, counts, outcomes)


def _add_target_means(
    builder: _Builder, recipe: Recipe, feature: int, codes: np.ndarray, counts: np.ndarray, outcomes: Outcomes
) -> None:
    """Each level's mean outcome. `counts` holds the rows of each code, of which the last stands for a blank."""
    inner = (outcomes.units.astype(np.int64) * HASH_FACTOR >> 7) % INNER_FOLDS
    cell = inner * len(counts) + codes
    weights = effective_weights(outcomes.weights)
    rows_in = np.bincount(cell, weights, INNER_FOLDS * len(counts)).reshape(INNER_FOLDS, -1)
    counts = rows_in.sum(axis=0)
    for outcome in outcomes.task.contrasts(outcomes, MOST_ENCODED_CLASSES):
        scores = _standard_scores(outcome, outcomes) * (1 if recipe.for_trees else 2)
        sums = np.bincount(cell, scores * weights, rows_in.size).reshape(rows_in.shape)
        without_own = (sums.sum(axis=0) - sums) / (counts - rows_in + PRIOR_ROWS)
        builder.cross_fitted[len(builder.curves)] = without_own[inner, codes].astype(np.float32)
        means = sums.sum(axis=0) / (counts + PRIOR_ROWS)
        builder.lookup(feature, means[:-1], means[-1])

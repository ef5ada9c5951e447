"""The made-up rows against which a model's predictions are explained."""

import warnings

import numpy as np
import pandas as pd

from tabtrial.predictor.additive import Additive
from tabtrial.predictor.columns import Column
from tabtrial.predictor.ensemble import Ensemble
from tabtrial.predictor.explain import Background
from tabtrial.predictor.schema import Schema
from tabtrial.privacy import FEWEST_LEVEL_SUBJECTS, FEWEST_SUMMARISED_SUBJECTS, one_row_each
from tabtrial.tasks.outcomes import Outcomes

# Each centroid multiplies the time of an explanation.
N_CENTROIDS = 6
# So does each column that is explained on its own. The rest are explained together.
MOST_PLAYERS = 100
# Ranking columns and finding centroids are rough steps, which more classes or rows would only slow down.
MOST_RANKED_CLASSES = 20
MOST_CLUSTERED_ROWS = 1000
# The average prediction is taken over as many rows as this many nanoseconds allow, but never very few.
AVERAGING_NANOSECONDS = 3e8
FEWEST_AVERAGED_ROWS = 1000
# What it costs to turn one cell into features, before the model sees it.
NANOSECONDS_PER_CELL = 20
# How strongly the centroids' weights are held to their clusters' sizes, against matching the average prediction.
WEIGHT_PENALTY = 0.01
# Far outweighs both, and so makes the weights sum to one.
SUM_PENALTY = 100.0
# Keeps a constant column from dividing by zero.
SMALLEST_SPREAD = 1e-9


def choose_players(values: np.ndarray, outcomes: Outcomes) -> list[int]:
    """The columns that are explained one by one: all, or on a wide table those most related to the outcome."""
    if values.shape[1] <= MOST_PLAYERS:
        return list(range(values.shape[1]))
    contrasts = outcomes.task.contrasts(outcomes, MOST_RANKED_CLASSES)
    centred = (contrasts - np.average(contrasts, axis=1, weights=outcomes.weights)[:, None]) * outcomes.weights
    relatedness = np.abs(centred @ _ranks(values)).max(axis=0)
    return sorted(np.argsort(-relatedness, kind="stable")[:MOST_PLAYERS].tolist())


def fit_background(
    schema: Schema, ensemble: Ensemble | Additive, values: np.ndarray, outcomes: Outcomes, players: list[int]
) -> Background:
    """Centroids of at least five subjects each, weighted so that their mean prediction is near that of the rows.

    `values` are training rows as `Schema.read` gives them. They are clustered by their predictions as well as
    their columns, so that a rare high risk has a centroid of its own.
    """
    nanoseconds_a_row = ensemble.cost() + NANOSECONDS_PER_CELL * values.shape[1]
    n_rows = max(int(AVERAGING_NANOSECONDS / nanoseconds_a_row), FEWEST_AVERAGED_ROWS)
    rows = np.random.default_rng(0).permutation(len(values))[:n_rows]
    outputs = ensemble.outputs_for(schema, values[rows])
    average = np.average(outputs, axis=1, weights=outcomes.weights[rows])
    # A model that predicts a constant has no spread to divide by.
    spread = np.sqrt(outputs.var(axis=1).sum()) or 1
    scores = (outputs - average[:, None]) / spread

    apart = one_row_each(outcomes.subjects[rows])[:MOST_CLUSTERED_ROWS]
    values = values[rows[apart]]
    # Scaled, so that all the columns together count as much as the prediction.
    ranks = _ranks(values[:, players]) / np.sqrt(len(players))
    clusters = _clusters(np.column_stack([ranks, scores[:, apart].T]))
    parts = [values[clusters == cluster] for cluster in np.unique(clusters)]
    centroids = np.array([_centroid(schema.columns, part, players) for part in parts])

    misses = (ensemble.outputs_for(schema, centroids) - average[:, None]) / spread
    sizes = np.bincount(clusters, outcomes.weights[rows[apart]])[np.unique(clusters)]
    weights = _tilted(sizes / sizes.sum(), misses)
    return Background(centroids, weights, players, average)


def _ranks(values: np.ndarray) -> np.ndarray:
    ranks = pd.DataFrame(values).rank(pct=True).fillna(0.5).to_numpy()
    return np.asarray((ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + SMALLEST_SPREAD))


def _clusters(points: np.ndarray) -> np.ndarray:
    """k-means, after which a cluster of too few points joins the nearest other."""
    from scipy.cluster.vq import kmeans2, vq

    count = min(N_CENTROIDS, len(points) // (2 * FEWEST_SUMMARISED_SUBJECTS), len(np.unique(points, axis=0)))
    with warnings.catch_warnings(action="ignore"):
        centres, clusters = kmeans2(points, max(count, 1), minit="++", rng=0)
    while len(centres) > 1:
        sizes = np.bincount(clusters, minlength=len(centres))
        if sizes.min() >= FEWEST_SUMMARISED_SUBJECTS:
            break
        centres = np.delete(centres, sizes.argmin(), axis=0)
        clusters = vq(points, centres)[0]
    return np.asarray(clusters)


def _centroid(columns: list[Column], part: np.ndarray, players: list[int]) -> np.ndarray:
    """A typical row of a cluster, which has one row for each of its subjects."""
    n_known = (~np.isnan(part)).sum(axis=0)
    centroid = np.nansum(part / np.maximum(n_known, 1), axis=0)
    for index in players:
        # A skewed column's mean is typical of nobody, so the tails are left out.
        n_trimmed = min(n_known[index] // 4, (n_known[index] - FEWEST_SUMMARISED_SUBJECTS) // 2)
        if n_trimmed > 0:
            middle = np.sort(part[:, index])[n_trimmed : n_known[index] - n_trimmed]
            centroid[index] = np.sum(middle / len(middle))
    # A value that few subjects have would give theirs away.
    centroid[n_known < max(FEWEST_SUMMARISED_SUBJECTS, len(part) / 2)] = np.nan
    for index, column in enumerate(columns):
        if column.kind == "text":
            n_holding = column.extra_features(part[:, index]).sum(axis=0)
            is_usual = n_holding >= max(FEWEST_LEVEL_SUBJECTS, len(part) / 2)
            # A text is held as one bit for each known word.
            centroid[index] = np.sum(1 << np.flatnonzero(is_usual))
        elif column.kind == "category" or column.yes_no:
            codes, counts = np.unique(part[:, index], return_counts=True)
            if counts.max() >= FEWEST_LEVEL_SUBJECTS:
                centroid[index] = codes[counts.argmax()]
            else:
                centroid[index] = np.nan
    return np.asarray(centroid)


def _tilted(shares: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """Weights near the clusters' `shares`, under which the centroids' misses of the average nearly cancel."""
    from scipy.optimize import nnls

    pull = np.sqrt(WEIGHT_PENALTY / shares)
    design = np.vstack([np.full(len(shares), SUM_PENALTY), misses, np.diag(pull)])
    weights = nnls(design, np.concatenate([[SUM_PENALTY], np.zeros(len(misses)), pull * shares]))[0]
    return np.asarray(weights / weights.sum())

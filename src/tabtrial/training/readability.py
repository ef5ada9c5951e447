"""What a run learns about readable models beside its search: what one would cost, and how steady its own one is.

The work is sized by a rough count of its seconds, so that a seed repeats exactly. Only under a time limit does a clock
stop it too.
"""

import contextlib
import math
import time
from dataclasses import dataclass

import numpy as np

from tabtrial.data.encoding import table_values
from tabtrial.evaluation.assessment import Assessment
from tabtrial.evaluation.intervals import Bootstrap, Gain
from tabtrial.families.base import Params
from tabtrial.metrics import for_verdicts
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.additive import Additive
from tabtrial.predictor.schema import Schema
from tabtrial.predictor.target import REPLIES, decide
from tabtrial.readable.families import READABLE
from tabtrial.readable.problem import why_unreadable
from tabtrial.readable.smooth import MOST_CANDIDATES
from tabtrial.search.plan import default_time_limit
from tabtrial.training.predictions import pooled_scorer
from tabtrial.training.preparation import Prepared
from tabtrial.training.setup import Setup

# The forms that every run tries beside its winner, the simpler first, and how they depart from their defaults.
# Points are left out, since they trade accuracy for ease.
ALTERNATIVES: dict[str, Params] = {"equation": {}, "curves": {"pieces": 7}}
# The shares of the time limit that they should take, and beyond which a form is not tried at all.
ALTERNATIVES_SHARE = 0.03
LARGEST_SHARE = 0.1
# Where the count was too hopeful, no fit starts after this share.
LAST_SHARE = 0.2
STABILITY_SHARE = 0.1
MOST_STABILITY_SECONDS = 20
# The bootstrap of one paired gain.
COMPARING_SECONDS = 0.15
FEWEST_RESAMPLES = 20
MOST_RESAMPLES = 100
# A fit gets at least so many rows, whatever the time.
FEWEST_ROWS = 2000
# So many rows show how far predictions move.
MOST_WATCHED_ROWS = 2000
# One fit's seconds for each column, for each cell, and for each cell and column, on one machine.
SECONDS_PER_COLUMN = 3.5e-3
SECONDS_PER_CELL = 6e-7
SECONDS_PER_CELL_AND_COLUMN = 3e-8
# A number has about so many inputs, and a category one for each level. Choosing among them grows with their cube.
INPUTS_PER_NUMBER = 8
SECONDS_PER_CUBED_INPUT = 6e-10
# Every column of a wide table is read and ranked, however few are fitted.
SECONDS_PER_RANKED_COLUMN = 2e-4
SECONDS_PER_RANKED_CELL = 2e-7


@dataclass(frozen=True)
class Alternative:
    """A readable form at its default settings, fitted wherever the winner was, and its honest predictions."""

    model: Additive
    schema: Schema
    scorer: Scorer
    # The rows of each fit, if time did not allow all.
    most_rows: int | None


@dataclass(frozen=True)
class Comparison:
    """The alternatives, the best first, and by each headline metric the winner's paired gain over that one."""

    alternatives: list[Alternative]
    gains: dict[str, Gain]


@dataclass(frozen=True)
class Stability:
    """What the winning configuration gives when it is fitted to bootstrap samples of `n_rows` rows."""

    n_resamples: int
    n_rows: int
    # By column, the share of the samples whose model uses it.
    selected: dict[str, float]
    # For some rows: the served model's prediction, each sample's (laid out sample by row), and the row's subject.
    served: np.ndarray
    resampled: np.ndarray
    subjects: np.ndarray


def _time_limit(setup: Setup) -> float:
    return setup.time_limit or default_time_limit(len(setup.table.outcomes), len(setup.table.features))


def _fit_seconds(prepared: Prepared, n_rows: int) -> float:
    columns = prepared.schema.columns
    sizes = sorted(max(column.n_codes, INPUTS_PER_NUMBER) for column in columns if not why_unreadable(column))
    n_inputs = sum(sizes[-MOST_CANDIDATES:])
    # A category of many levels counts as several columns.
    n_columns = n_inputs / INPUTS_PER_NUMBER
    a_row = SECONDS_PER_CELL + SECONDS_PER_CELL_AND_COLUMN * n_columns
    a_score = n_columns * (SECONDS_PER_COLUMN + a_row * n_rows) + SECONDS_PER_CUBED_INPUT * n_inputs**3
    n_scores = prepared.dataset.task.n_scores(prepared.plan.shape.n_classes)
    return n_scores * a_score + len(columns) * (SECONDS_PER_RANKED_COLUMN + SECONDS_PER_RANKED_CELL * n_rows)


def _affordable_rows(prepared: Prepared, seconds: float) -> int:
    """How many of these rows one fit can take in so many seconds."""
    fixed = _fit_seconds(prepared, 0)
    count = (seconds - fixed) / (_fit_seconds(prepared, 1) - fixed)
    return int(min(max(count, FEWEST_ROWS), len(prepared.dataset.outcomes)))


def fit_alternatives(setup: Setup) -> list[Alternative]:
    """Those that the time allows. None if the run's own model is readable, or no column could be printed."""
    prepared = setup.prepared
    if prepared.plan.readable or not prepared.dataset.problem(np.arange(1)).readable:
        return []
    n_fits = len(setup.outer_folds) + 1
    n_rows = _affordable_rows(prepared, ALTERNATIVES_SHARE * _time_limit(setup) / n_fits / len(ALTERNATIVES))
    n_forms = int(LARGEST_SHARE * _time_limit(setup) / (n_fits * _fit_seconds(prepared, n_rows)))
    forms = [form for form in ALTERNATIVES if prepared.plan.shape.task in READABLE[form].tasks]
    last_moment = time.monotonic() + LAST_SHARE * (setup.time_limit or math.inf)
    alternatives = []
    for form in forms[:n_forms]:
        # A comparison that these numbers defeat is left out. It must not cost the run its model.
        with contextlib.suppress(np.linalg.LinAlgError, ArithmeticError, ValueError, RuntimeError, TimeoutError):
            alternatives.append(_alternative(setup, form, n_rows, last_moment))
    return [each for each in alternatives if np.isfinite(each.scorer.outputs).all()]


def _alternative(setup: Setup, form: str, n_rows: int, last_moment: float) -> Alternative:
    family = READABLE[form]
    table = setup.table

    def fitted(prepared: Prepared) -> tuple[Additive, np.ndarray | None]:
        if time.monotonic() > last_moment:
            raise TimeoutError
        dataset = prepared.dataset
        problem = dataset.problem(np.sort(np.random.default_rng(0).permutation(len(dataset.outcomes))[:n_rows]))
        model = family.fit_to(problem, family.starts(dataset.shape)[0].params | ALTERNATIVES[form])
        return model, prepared.plan.class_weights(problem.outcomes, model.outputs_for(prepared.schema, problem.values))

    def scorer(prepared: Prepared, fit: tuple[Additive, np.ndarray | None], rows: np.ndarray | None) -> Scorer:
        model, class_weights = fit
        values = setup.cohort.values if rows is None else table_values(table, prepared.schema, rows)
        outputs = model.outputs_for(prepared.schema, values)
        return Scorer(
            setup.cohort.outcomes if rows is None else table.outcomes[rows], outputs, decide(outputs, class_weights)
        )

    own = fitted(setup.prepared)
    if folds := setup.outer_folds:
        parts = [scorer(fold.prepared, fitted(fold.prepared), fold.scored) for fold in folds]
        honest = pooled_scorer(parts, [fold.scored for fold in folds], setup.cohort.outcomes)
    else:
        honest = scorer(setup.prepared, own, setup.split.scored)
    is_cut = n_rows < len(setup.prepared.dataset.outcomes)
    return Alternative(own[0], setup.prepared.schema, honest, n_rows if is_cut else None)


def compare(alternatives: list[Alternative], found: Assessment) -> Comparison | None:
    """Rank the alternatives by the metric of the run's verdicts. None without any, or if the rows do not define it."""
    metric = for_verdicts(found.metric)
    scored = [each for each in alternatives if each.scorer.values([metric])]
    if not scored or metric.name not in found.scores:
        return None
    scored.sort(key=lambda each: metric.as_loss(each.scorer.value(metric)))
    metrics = list(dict.fromkeys([metric, found.headline[0]]))
    bootstrap = Bootstrap.of(found.scorer)
    ours = bootstrap.samples(found.scorer, metrics)
    theirs = bootstrap.samples(scored[0].scorer, metrics)
    return Comparison(scored, {each.name: bootstrap.gain(each, ours[each.name], theirs[each.name]) for each in metrics})


def _resampling(setup: Setup) -> tuple[int, int]:
    """How many bootstrap samples the time allows, and of how many rows."""
    prepared = setup.whole or setup.prepared
    seconds = min(STABILITY_SHARE * _time_limit(setup), MOST_STABILITY_SECONDS)
    n_rows = _affordable_rows(prepared, seconds / FEWEST_RESAMPLES)
    return int(np.clip(seconds / _fit_seconds(prepared, n_rows), FEWEST_RESAMPLES, MOST_RESAMPLES)), n_rows


def readability_seconds(setup: Setup) -> float:
    """The time to keep after the search, for `compare` or for `stability_of`."""
    if not setup.prepared.plan.readable:
        return COMPARING_SECONDS
    n_resamples, n_rows = _resampling(setup)
    return n_resamples * _fit_seconds(setup.prepared, n_rows)


def stability_of(setup: Setup, served: Additive, params: Params) -> Stability:
    """Repeat the choice of columns and the fit on samples of whole units, as Riley and Collins propose."""
    prepared = setup.whole or setup.prepared
    dataset = prepared.dataset
    n_resamples, n_rows = _resampling(setup)
    random = np.random.default_rng(dataset.seed)
    watched = dataset.problem(random.permutation(len(dataset.outcomes))[:MOST_WATCHED_ROWS])
    outputs = served.outputs_for(prepared.schema, watched.values)
    # The line of the outputs that SHAP values are about, too.
    lines = (
        REPLIES[dataset.task.name](dataset.task.target, None, None).explained(outputs),
        np.arange(len(watched.values)),
    )

    unit_of = np.unique(dataset.outcomes.units, return_inverse=True)[1]
    n_units = unit_of.max() + 1
    counts = dict.fromkeys(prepared.schema.names, 0)
    resampled = []
    for _ in range(n_resamples):
        draws = random.integers(n_units, size=max(round(n_units * n_rows / len(unit_of)), 1))
        rows = np.repeat(np.arange(len(unit_of)), np.bincount(draws, minlength=n_units)[unit_of])
        model = READABLE[served.form].fit_to(dataset.problem(rows), params)
        resampled.append(model.outputs_for(prepared.schema, watched.values)[lines])
        for name in model.columns:
            counts[name] += 1
    selected = {name: count / n_resamples for name, count in counts.items()}
    return Stability(n_resamples, n_rows, selected, outputs[lines], np.array(resampled), watched.outcomes.subjects)

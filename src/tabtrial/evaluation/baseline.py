"""A model against a score that is already in use, such as a clinical index or a colleague's call (--baseline).

The existing score gets every benefit of the doubt: where it must be put on the outcome's scale, that is fitted on the
very rows that are scored.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tabtrial.evaluation.intervals import Bootstrap, Estimate, Gain
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.target import decide
from tabtrial.privacy import are_enough
from tabtrial.tasks.outcomes import Outcomes

# Each level's outcomes are fitted on the scored rows, so with more levels the score would only echo them.
MOST_LEVELS = 12
FEWEST_ROWS = 10


@dataclass(frozen=True)
class BaselineComparison:
    """On the `n_rows` that have the score, by metric: the model's estimates, the score's, and the paired gains."""

    column: str
    n_rows: int
    # Whether it had to be put on the outcome's scale. That keeps its ranking of the rows, or reverses it.
    is_rescaled: bool
    ours: dict[str, Estimate]
    theirs: dict[str, Estimate]
    gains: dict[str, Gain]


def check_score(score: pd.Series, outcomes: Outcomes) -> None:
    """Refuse a column that cannot be compared with on these rows."""
    has_score = score.notna().to_numpy()
    if has_score.sum() < FEWEST_ROWS or not are_enough(outcomes.subjects[has_score]):
        raise InputError(
            f"--baseline {score.name!r} is filled in for only {has_score.sum()} of the {len(score):,} rows that are "
            f"scored. At least {FEWEST_ROWS} are needed, of several subjects."
        )
    if score.dtype.kind != "f" and score.nunique() > MOST_LEVELS:
        raise InputError(
            f"--baseline needs numbers, or at most {MOST_LEVELS} levels, but {score.name!r} has {score.nunique():,}."
        )


def compare_with_score(
    scorer: Scorer, metrics: list[Metric], score: pd.Series, class_weights: np.ndarray | None
) -> BaselineComparison:
    """`score` is a cleaned column for the scorer's rows. It decides by the model's rule, `class_weights`."""
    check_score(score, scorer.outcomes)
    has_score = score.notna().to_numpy()
    ours = scorer.subset(has_score)
    outcomes = ours.outcomes
    given = score[has_score]
    outputs = _as_given(given, outcomes)
    is_rescaled = outputs is None
    if outputs is None:
        outputs = _rescaled(given, outcomes)
    if given.nunique() <= len(outputs):
        # So few values are calls themselves: each stands for the class that it makes likelier.
        class_weights = 1 / outcomes.task.constant(outcomes)
    # Without the folds, so that its scores are those that anyone would compute from the column.
    theirs = Scorer(outcomes, outputs, decide(outputs, class_weights))

    paired = Bootstrap.of(ours)
    our_samples = paired.samples(ours, metrics)
    their_samples = paired.samples(theirs, metrics)
    return BaselineComparison(
        column=str(score.name),
        n_rows=len(outcomes),
        is_rescaled=is_rescaled,
        ours=paired.estimates(ours, our_samples),
        theirs=Bootstrap.of(theirs).estimates(theirs, their_samples),
        gains={each.name: paired.gain(each, our_samples[each.name], their_samples[each.name]) for each in metrics},
    )


def _as_given(score: pd.Series, outcomes: Outcomes) -> np.ndarray | None:
    """The score as outputs, if it is on the outcome's scale: read so, it must do better than a constant."""
    task = outcomes.task
    if score.dtype.kind != "f" or (outputs := task.outputs_of_score(score.to_numpy())) is None:
        return None
    constant = np.repeat(task.constant(outcomes)[:, None], len(outcomes), axis=1)
    return outputs if outcomes.mean_loss(outputs) < outcomes.mean_loss(constant) else None


def _rescaled(score: pd.Series, outcomes: Outcomes) -> np.ndarray:
    task = outcomes.task
    if score.dtype.kind != "f":
        codes = pd.factorize(score)[0]
        by_level = [task.constant(outcomes[codes == code]) for code in range(codes.max() + 1)]
        return np.array(by_level)[codes].T
    # A skewed score, such as a risk or a concentration, fits better by its ranks.
    forms = [score.to_numpy(), ndtri(score.rank().to_numpy() / (len(score) + 1))]
    fits = [task.fit_score(outcomes, (form - form.mean()) / (form.std() or 1)) for form in forms]
    return min(fits, key=outcomes.mean_loss)

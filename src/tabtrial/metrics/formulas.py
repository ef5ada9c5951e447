"""The built-in metrics' formulas. Each gives one value for each of a scorer's samples."""

import numpy as np

from tabtrial.metrics.scorer import Scorer, ratio


def proper_loss(scorer: Scorer) -> np.ndarray:
    """Log loss for classes, and the mean squared error for a number."""
    return scorer.proper_loss


def rmse(scorer: Scorer) -> np.ndarray:
    """The root of the mean squared error."""
    return np.sqrt(scorer.proper_loss)


def mae(scorer: Scorer) -> np.ndarray:
    """The mean absolute error."""
    return scorer.mean(np.abs(scorer.outputs[0] - scorer.outcomes.values))


def r2(scorer: Scorer) -> np.ndarray:
    """The share of the variance explained. Not defined for a sample whose outcomes are all alike."""
    centred = scorer.outcomes.values - scorer.outcomes.values.mean()
    variance = scorer.mean(centred**2) - scorer.mean(centred) ** 2
    is_rounding = variance <= 1e-12 * centred.var()
    return 1 - ratio(scorer.proper_loss, np.where(is_rounding, 0, variance))


def brier(scorer: Scorer) -> np.ndarray:
    """The squared error of the probabilities, summed over the scored classes; or of risks, averaged over horizons."""
    return _BRIERS[scorer.outcomes.task.predicts](scorer)


def _brier_of_risks(scorer: Scorer) -> np.ndarray:
    return np.asarray(scorer.over_horizons("brier").mean(axis=1))


def _brier_of_classes(scorer: Scorer) -> np.ndarray:
    codes = np.array(scorer.classification.scored_classes)
    errors = scorer.outputs[codes] - (scorer.outcomes.values == codes[:, None])
    return scorer.mean((errors**2).sum(axis=0))


_BRIERS = {"probabilities": _brier_of_classes, "risks": _brier_of_risks}


def uno_c(scorer: Scorer) -> np.ndarray:
    """The chance that of two rows the one with the earlier event has the higher risk, up to the last horizon."""
    return scorer.over_horizons("uno_c", only_last=True)[:, 0]


def time_auc(scorer: Scorer) -> np.ndarray:
    """The chance that a row with the event by a horizon has a higher risk than one without, averaged over horizons."""
    is_followed = np.isfinite(_brier_of_risks(scorer))
    return np.where(is_followed, _mean_where_defined(scorer.over_horizons("time_auc")), np.nan)


def roc_auc(scorer: Scorer) -> np.ndarray:
    """The chance that an event is ranked above another row."""
    return _mean_where_defined(scorer.areas.roc)


def average_precision(scorer: Scorer) -> np.ndarray:
    """The area under the curve of precision against recall."""
    return _mean_where_defined(scorer.areas.precision_recall)


def accuracy(scorer: Scorer) -> np.ndarray:
    """The share of rows whose class is predicted."""
    return ratio(scorer.tallies.right.sum(axis=1), scorer.tallies.actual.sum(axis=1))


def balanced_accuracy(scorer: Scorer) -> np.ndarray:
    """The mean recall of the classes that occur."""
    return _mean_where_defined(scorer.by_class("recall"))


def precision(scorer: Scorer) -> np.ndarray:
    """The share of a class's calls that are right. With no calls it is 0, as in scikit-learn."""
    return _over_classes(scorer, "precision", if_undefined=0)


def recall(scorer: Scorer) -> np.ndarray:
    """The share of a class's rows that are found."""
    return _over_classes(scorer, "recall")


def specificity(scorer: Scorer) -> np.ndarray:
    """The share of the other rows that are cleared."""
    return _over_classes(scorer, "specificity")


def f1(scorer: Scorer) -> np.ndarray:
    """The harmonic mean of precision and recall."""
    return _over_classes(scorer, "f1")


def mcc(scorer: Scorer) -> np.ndarray:
    """Matthews' correlation between the decisions and the classes."""
    right, actual, called = scorer.tallies
    total = actual.sum(axis=1)
    covariance = right.sum(axis=1) * total - (actual * called).sum(axis=1)
    spreads = (called.sum(axis=1) ** 2 - (called**2).sum(axis=1)) * (total**2 - (actual**2).sum(axis=1))
    return ratio(covariance, np.sqrt(spreads), 0)


def _over_classes(scorer: Scorer, name: str, if_undefined: float = np.nan) -> np.ndarray:
    occurs = scorer.tallies.actual + scorer.tallies.called > 0
    return scorer.classification.over_classes(scorer.by_class(name), occurs, if_undefined)


def _mean_where_defined(by_class: np.ndarray) -> np.ndarray:
    is_defined = np.isfinite(by_class)
    return ratio(np.where(is_defined, by_class, 0).sum(axis=-1), is_defined.sum(axis=-1))

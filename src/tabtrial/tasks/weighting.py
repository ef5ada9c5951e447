"""Arithmetic on sampling weights. No result depends on their scale, and equal weights give the unweighted result."""

import numpy as np


def relative(weights: np.ndarray) -> np.ndarray:
    """The weights with a mean of 1. Equal ones all become exactly 1."""
    bounded = weights / weights.max()
    return np.asarray(bounded / bounded.mean())


def typical_weight(weights: np.ndarray) -> float:
    """The mean weight of the row that stands for a member of the population. It is 1 without rows."""
    return float(weights @ weights / weights.sum()) if len(weights) else 1.0


def effective_weights(weights: np.ndarray) -> np.ndarray:
    """The weights as counts of rows that count equally: they add up to the `effective_size`."""
    return weights / typical_weight(weights)


def evidence_weights(weights: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The weights, scaled so that a summed loss claims what rows with these squared residuals really hold."""
    if not weights @ squares:
        return effective_weights(weights)
    return np.asarray(weights * (weights @ squares) / (weights**2 @ squares))


def effective_size(weights: np.ndarray) -> float:
    """Kish's number of rows that count equally, and would measure a mean as well."""
    return float(effective_weights(weights).sum())


def effective_units(units: np.ndarray, weights: np.ndarray) -> float:
    """The number of independent rows or groups, less the share that unequal weights cost."""
    return len(np.unique(units)) * effective_size(weights) / len(weights)


def mean_and_spread(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The population's mean and standard deviation."""
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))


def relative_within(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights with a mean of 1 among the rows of each code."""
    return np.asarray(weights * np.bincount(codes)[codes] / np.bincount(codes, weights)[codes])


def conformal_shares(weights: np.ndarray) -> np.ndarray:
    """For rows in order of some score, the chance that a further member of the population scores at most each one's.

    The further one has a place of its own in that order, so even the last share is below 1.
    """
    counts = effective_weights(weights)
    return np.asarray(counts.cumsum() / (counts.sum() + 1))


def drawn_by_weight(weights: np.ndarray, seed: int) -> np.ndarray:
    """As many positions as there are rows, in which each row recurs as often as its relative weight, to within one."""
    marks = np.arange(len(weights)) + np.random.default_rng(seed).uniform(0.001, 0.999)
    return np.searchsorted(relative(weights).cumsum(), marks)

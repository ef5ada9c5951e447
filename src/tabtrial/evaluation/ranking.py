"""Which of several models, all scored on the same folds, can be told apart."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.evaluation.statistics import corrected_p_value, holm

# The chance of any false difference within one family of tests.
LEVEL = 0.05


def paired_tests(pairs: Sequence[tuple[pd.Series, pd.Series]], n_folds: int) -> list[dict[str, float]]:
    """For each pair of scores by fold: the mean "difference", its "p", and "p_holm", which allows for all the pairs."""
    tests = []
    for ours, theirs in pairs:
        differences = (ours - theirs).dropna().to_numpy()
        mean = float(differences.mean()) if len(differences) else np.nan
        tests.append({"difference": mean, "p": corrected_p_value(differences, n_folds)})
    adjusted = holm([test["p"] for test in tests])
    return [test | {"p_holm": p_value} for test, p_value in zip(tests, adjusted, strict=True)]


def model_tests(ranked: Mapping[str, pd.Series], n_folds: int) -> list[dict[str, Any]]:
    """Each model against each that ranks below it.

    The leader is known only afterwards, so a correction for its own pairs alone would be too weak.
    """
    pairs = list(itertools.combinations(ranked, 2))
    tests = paired_tests([(ranked[ours], ranked[theirs]) for ours, theirs in pairs], n_folds)
    return [{"model_a": ours, "model_b": theirs} | test for (ours, theirs), test in zip(pairs, tests, strict=True)]


def contenders(leader: str, tests: list[dict[str, Any]]) -> list[str]:
    """The leader, and the models that it is not shown to beat."""
    return [leader, *(test["model_b"] for test in tests if test["model_a"] == leader and test["p_holm"] >= LEVEL)]

"""The tests between models, against SciPy and against chance."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from tabtrial.evaluation.ranking import contenders, model_tests
from tabtrial.evaluation.statistics import corrected_p_value
from tabtrial.report.choice import choice_sentences


def folds(seed=0, **means):
    random = np.random.default_rng(seed)
    return {model: pd.Series(random.normal(mean, 0.01, 10)) for model, mean in means.items()}


def test_p_values_are_scipys_with_nadeau_and_bengios_variance_and_holms_steps():
    scores = folds(a=0.83, b=0.82, c=0.79)
    tests = model_tests(scores, 5)
    plain = np.array([scipy.stats.ttest_rel(scores[x], scores[y]).statistic for x, y in ("ab", "ac", "bc")])
    expected = 2 * scipy.stats.t.sf(np.abs(plain) / np.sqrt(1 + 10 / 4), 9)
    assert [test["p"] for test in tests] == pytest.approx(expected)
    assert sorted(test["p_holm"] for test in tests) == pytest.approx(
        np.maximum.accumulate(np.sort(expected) * [3, 2, 1])
    )


def test_one_more_right_answer_in_each_of_three_folds_proves_nothing():
    assert corrected_p_value(np.array([0.82, 0.9, 0.86]) - np.array([0.8, 0.88, 0.84]), 3) == 0.25
    assert corrected_p_value(np.zeros(3), 3) == corrected_p_value(np.array([0.1]), 3) == 1


@pytest.mark.parametrize(
    ("means", "words"),
    [
        ({"a": 0.9}, ["Only a was scored"]),
        ({"a": 0.9, "b": 0.8, "c": 0.7}, ["Choose a:", "b is nearest"]),
        ({"a": 0.9, "b": 0.895, "c": 0.7}, ["a and b cannot be told apart", "c is worse than a"]),
    ],
)
def test_the_choice_in_words(means, words):
    tests = model_tests(folds(**means), 5)
    found = {"metric": "roc_auc", "lower_is_better": False, "tests": [], "model_tests": tests}
    found |= {"results": [{"model": model} for model in means], "contenders": contenders("a", tests)}
    (sentence,) = choice_sentences(found)
    assert all(part in sentence for part in words)

import numpy as np
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from tabtrial.evaluation.splits import Splitter, is_stratified
from tabtrial.predictor.target import Target
from tabtrial.tasks import task_of
from tabtrial.tasks.outcomes import Outcomes


def outcomes_of(y, groups=None):
    classes = list(range(y.max() + 1))
    return Outcomes.of(task_of(Target("y", "binary" if len(classes) == 2 else "multiclass", classes)), y, groups)


def visits(n_groups, n_classes, seed):
    """Groups of very different sizes, in which the outcome depends on the size and on the group."""
    random = np.random.default_rng(seed)
    sizes = np.ceil(random.lognormal(1.5, 0.9, n_groups)).astype(int)
    groups = np.repeat(np.arange(n_groups), sizes)
    risk = np.where(sizes <= 3, 0.6, 0.3 * random.random(n_groups))
    return (random.random(len(groups)) < risk[groups]) * random.integers(1, n_classes, len(groups)), groups


def imbalance(y, parts):
    """scikit-learn's own measure: how far the parts' shares of each class lie from a fifth."""
    shares = np.array([np.bincount(y[rows], minlength=y.max() + 1) / np.bincount(y) for rows in parts])
    return np.sqrt(((shares - 0.2) ** 2).mean(axis=0)).mean()


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_groups", [15, 60, 400, 2500])
def test_grouped_splits_are_as_balanced_as_scikit_learns(n_groups, n_classes):
    found = []
    for seed in range(4):
        y, groups = visits(n_groups, n_classes, seed)
        splitter = Splitter(outcomes_of(y, groups), seed=seed)
        folds = [valid for _, valid in splitter.folds(np.arange(len(y)), 5)]
        theirs = [valid for _, valid in StratifiedGroupKFold(5).split(y, y, groups)]
        found.append([imbalance(y, parts) for parts in (folds, [splitter.hold_out(0.2)[1]], theirs)])
    folds, test, reference = np.mean(found, axis=0)
    assert max(folds, test) <= 1.02 * reference


def test_seeds_give_different_grouped_splits_with_groups_of_every_size():
    y, groups = visits(300, 2, 0)
    tests = [set(groups[Splitter(outcomes_of(y, groups), seed=seed).hold_out(0.2)[1]]) for seed in range(2)]
    assert len(tests[0] & tests[1]) < 30
    assert all(48 <= len(test) <= 72 for test in tests)


def test_a_million_grouped_rows_are_stratified():
    y, groups = visits(150_000, 2, 0)
    folds = Splitter(outcomes_of(y, groups)).folds(np.arange(len(y)), 3)
    assert is_stratified(outcomes_of(y), [valid for _, valid in folds])


def test_single_rows_keep_the_split_that_stored_searches_were_made_with():
    splitter = Splitter(outcomes_of(np.arange(30) % 3 // 2), seed=1)
    train, test = splitter.hold_out(0.2)
    assert test.tolist() == [0, 3, 4, 17, 20, 28]
    assert splitter.folds(train, 4)[0][1].tolist() == [2, 4, 9, 10, 11, 15]


def test_stratified_is_a_finding_not_an_aim():
    y = np.arange(100) // 80
    assert is_stratified(outcomes_of(y), [np.arange(0, 100, 5)])
    assert not is_stratified(outcomes_of(y), [np.arange(20)])

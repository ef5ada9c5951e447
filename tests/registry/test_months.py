"""A short run of the simulation in experiments/benchmarks/months.py."""

import numpy as np
import pytest
from extracts import COMMON, HELD_OUT, NESTED, SHIFTED, admissions, next_extract, versions

LEFT = (*COMMON, "left")
RIGHT = (*COMMON, "right")


def test_over_a_year_a_twin_seldom_wins_and_a_better_model_mostly_does():
    random = np.random.default_rng(0)
    extract = admissions(600, random)
    (champion,) = versions(extract, [LEFT], NESTED)
    twin_wins = 0
    better_wins = 0
    for month in range(1, 13):
        extract = next_extract(extract, admissions(50, random), random)
        twin, better = versions(extract, [RIGHT, (*LEFT, "right")], NESTED, champion, month)
        twin_wins += twin.against(champion).is_won
        better_wins += better.against(champion).is_won
    assert twin_wins <= 2
    assert better_wins >= 7


@pytest.mark.parametrize(("design", "n_rows"), [(NESTED, 600), (HELD_OUT, 3000)])
def test_after_a_shift_the_same_learner_replaces_the_champion(design, n_rows):
    random = np.random.default_rng(0)
    extract = admissions(n_rows, random)
    (champion,) = versions(extract, [LEFT], design)
    extract = next_extract(extract, admissions(n_rows // 3, random, SHIFTED), random)
    (refit,) = versions(extract, [LEFT], design, champion, 1)
    assert refit.against(champion).is_won

"""A later extract of a cohort without an identifier, in which the censored rows were followed for longer."""

import numpy as np
import pandas as pd
from tables import QUICK

import tabtrial


def extract(n, day, seed):
    """The synthetic subjects who had entered by a day, in a new order. Their features are too coarse to name them."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": random.integers(40, 85, n), "stage": random.integers(4, size=n)})
    frame["smokes"] = random.integers(2, size=n)
    until_death = np.ceil(random.exponential(6000 * np.exp(-0.6 * frame.stage)))
    followed = day - random.integers(2500, size=n)
    frame = frame.assign(days=np.minimum(until_death, followed), died=until_death <= followed)
    return frame[followed > 0].sample(frac=1, random_state=day)


def test_subjects_that_were_followed_further_are_not_new_and_strangers_are(folder):
    first = extract(600, day=1800, seed=0)
    tabtrial.run(first, "days", **QUICK | {"event": "died", "models": "cox", "name": "cohort", "nested": 2})
    later = tabtrial.evaluate("models:/cohort/1", extract(600, day=2600, seed=0))
    assert len(first) <= later["left_out"]["seen_rows"] <= len(first) + 3
    assert tabtrial.evaluate("models:/cohort/1", extract(2000, day=2600, seed=1))["left_out"]["seen_rows"] <= 3

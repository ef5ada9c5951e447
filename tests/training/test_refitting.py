"""A refit is served untested, so no lack of time may leave it much worse than the model that was tested."""

import math
import time

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import rosen, rosen_der

from tabtrial.config import RunConfig
from tabtrial.data.table import load_table
from tabtrial.families.base import Rows
from tabtrial.families.support.descending import minimise
from tabtrial.families.support.stopping import Stopper
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.training.fitting import fit_model
from tabtrial.training.refitting import refit
from tabtrial.training.setup import set_up


def smooth(n, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 4))).add_prefix("x")
    return frame.assign(outcome=3 * frame.x0 + 2 * np.abs(frame.x1) + frame.x2 + random.normal(size=n))


@pytest.mark.parametrize("family", ["lightgbm", "xgboost", "catboost", "gradient_boosting", "mlp", "extra_trees"])
def test_a_refit_without_time_is_about_as_good_as_the_tested_model(tmp_path, family):
    table, config = load_table(smooth(4000, 0), RunConfig(target="outcome", models=(family,), trials=1, folds=3))
    setup = set_up("table", config, table, [])
    executor = InlineExecutor()
    tested = fit_model(setup.prepared, executor, Cache(tmp_path / "search"), Budget())
    # As if the machine had become far slower since the search.
    for record in tested.winner.studies[family]:
        record.seconds = 1e-6
        assert record.metrics["rounds"] > 20
    served = refit(tested, setup.prepared, setup.whole, executor, Cache(tmp_path / "refit"), time.monotonic())

    new = smooth(3000, 1)
    before, after = (math.dist(model.predictor.predict(new).prediction, new.outcome) for model in (tested, served))
    assert after < 1.06 * before


def late_rows(tested_rounds):
    x, y = np.zeros((2, 1)), np.zeros(2)
    return Rows(x, y, None, x, y, "regression", n_classes=0, seed=0, deadline=0, tested_rounds=tested_rounds)


def test_a_late_refit_of_a_linear_model_still_converges():
    def loss_and_slopes(point):
        return rosen(point), rosen_der(point)

    in_search, in_refit = (
        minimise(loss_and_slopes, np.zeros(2), np.ones(2), late_rows(rounds)) for rounds in (0, math.inf)
    )
    assert math.dist(in_search, [1, 1]) > 0.5
    assert in_refit == pytest.approx([1, 1], abs=0.01)


def test_a_late_refit_stops_at_the_tested_rounds_though_it_still_gains():
    stopper = Stopper(late_rows(tested_rounds=12), patience=10)
    assert [stopper.should_stop(0.5**look, 4) for look in range(3)] == [False, False, True]


@pytest.mark.parametrize("noise", [0.1, 10, 1000])
def test_a_late_refit_learns_nearly_all_it_can_however_much_of_the_loss_is_noise(noise):
    stopper = Stopper(late_rows(tested_rounds=100), patience=100)
    unlearned = 1.0
    while not stopper.should_stop(noise + unlearned):
        unlearned *= 0.8
    assert unlearned < 0.02
    assert stopper.rounds < 40

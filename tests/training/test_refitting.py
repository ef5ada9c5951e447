"""A refit is served untested, so no lack of time may leave it much worse than the model that was tested."""

import math
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tabtrial.config import RunConfig
from tabtrial.data.table import load_table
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


@pytest.mark.parametrize("family", ["lightgbm", "xgboost", "catboost"])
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


def test_a_late_refit_stops_at_the_tested_rounds_though_it_still_gains():
    stopper = Stopper(SimpleNamespace(tested_rounds=12, is_late=lambda: True), patience=10)
    assert [stopper.should_stop(0.5**look, 4) for look in range(3)] == [False, False, True]

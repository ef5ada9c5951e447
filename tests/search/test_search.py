import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from tables import fit, patients, prepare

from tabtrial.ensembles import blend
from tabtrial.ensembles.base import Pool
from tabtrial.families import FAMILIES
from tabtrial.families.base import Range, Rows
from tabtrial.families.mlp import Network
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.parts import Pairs
from tabtrial.search.cache import TrialRecord
from tabtrial.search.selection import Winner, leaderboard
from tabtrial.search.studies import importances
from tabtrial.search.worker import FoldJob, fold_rows
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.training import fitting


def bodies(n, seed):
    """The outcome is a ratio of two of six measurements."""
    frame = pd.DataFrame(np.random.default_rng(seed).lognormal(3, 0.4, (n, 6))).add_prefix("size")
    return frame.assign(outcome=np.where(frame.size0 / frame.size1 > 1.1, "ill", "well"))


@pytest.mark.parametrize("name", ["lightgbm", "catboost", "extra_trees"])
def test_pairs_let_trees_learn_a_ratio(name):
    new = bodies(3000, 1)
    errors = [
        (
            fit(bodies(200, 0), models=name, params={f"{name}.pairs": count}).predictor.predict(new).prediction
            != new.outcome
        ).mean()
        for count in (0, 40)
    ]
    assert errors[1] < 0.7 * errors[0]


@given(arrays(np.float32, (2, 5), elements=st.floats(-(2.0**50), 2.0**50, width=32) | st.just(np.nan)))
def test_pairs_are_their_arithmetic_or_missing(x):
    pairs = Pairs(np.zeros(3, int), np.ones(3, int), 1, np.array([-2], np.float32))
    with np.errstate(all="ignore"):
        expected = np.array([*x, x[0] / x[1], x[0] * x[1], x[0] - 2 * x[1]])
    np.testing.assert_array_equal(pairs.apply(x), np.where(np.abs(expected) <= 1e30, expected, np.nan))


def test_pairs_of_a_table_without_measurements_change_nothing():
    frame = patients()[["ward", "smoker", "outcome"]]
    plain, paired = (fit(frame, models="lightgbm", params={"lightgbm.pairs": n}).predictor for n in (0, 20))
    assert paired.predict(frame).equals(plain.predict(frame))


@pytest.mark.parametrize("activation", ["relu", "silu"])
def test_network_slopes_equal_finite_differences(activation):
    random = np.random.default_rng(0)
    network, x = Network([3, 4, 4, 1], activation, random), random.standard_normal((6, 3)).astype(np.float32)
    inputs, scores = network.forward(x)
    network.backward(x, inputs, scores, None)

    def loss(index, step):
        kept = network.values[index]
        network.values[index] += step
        found, network.values[index] = (network.forward(x.astype(float))[1] ** 2).sum() / 2, kept
        return found

    expected = [(loss(index, 1e-4) - loss(index, -1e-4)) / 2e-4 for index in range(network.values.size)]
    np.testing.assert_allclose(network.slopes, expected, rtol=5e-3, atol=1e-6)


def test_lightgbm_raises_its_rate_only_when_short_of_time():
    prepared, family = prepare(patients(), models="lightgbm"), FAMILIES["lightgbm"]
    params = prepared.plan.starts(family)[0].params
    rows, _ = fold_rows(prepared.dataset, FoldJob(family, params, (0,), 0, 1000), 0)
    fixed = {key: value for key, value in params.items() if key != "view"}
    assert family.fit(dict(fixed), rows).details["learning_rate_used"] == params["learning_rate"]

    class Late(Rows):
        def is_late(self):
            return False

    late = Late(**vars(rows) | {"deadline": time.monotonic() - 1})
    assert family.fit(dict(fixed), late).details["learning_rate_used"] == 0.25


@pytest.mark.parametrize("shape", [(300, 5), (300, 400), (20_000, 5)])
@pytest.mark.parametrize("trials", [None, 3])
def test_starts_are_whole_distinct_and_ordered(shape, trials):
    frame = pd.DataFrame(np.random.default_rng(0).random(shape)).add_prefix("x")
    plan = prepare(frame.assign(outcome=frame.x0 > 0.5), models=None, trials=trials).plan
    for family in plan.families:
        starts, space = plan.starts(family), plan.space(family)
        for params in (start.params for start in starts):
            assert params.keys() == space.keys()
            assert all(params[key] in choices for key, choices in space.items() if not isinstance(choices, Range))
        turns = [start.turn for start in starts][bool(trials) :]
        assert turns == sorted(turns)
        assert not (trials and starts[0].params.get("pairs"))


def test_a_very_wide_table_starts_with_the_lasso():
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 300))).add_prefix("x")
    plan = prepare(frame.assign(outcome=frame.x0 > 0.5), models=None, trials=None).plan
    assert min(plan.families, key=lambda family: plan.starts(family)[0].turn).name == "lasso"


@pytest.mark.parametrize(("cost", "n_members"), [(1e3, 2), (1e8, 1)])
def test_a_member_stays_only_if_its_gain_is_worth_its_time(cost, n_members):
    outputs = np.random.default_rng(0).standard_normal((2, 1, 500)) * np.array([1, 2])[:, None, None]
    outcomes = Outcomes.of(prepare(patients(task="regression")).dataset.task, np.zeros(500))
    pool = Pool(["a-0", "b-0"], ["a", "b"], outputs, np.array([1e3, cost]), outcomes, 0)
    assert blend.fit(blend.DEFAULT, pool).members == list(range(n_members))


def test_latency_bound_keeps_the_best_blend_that_meets_it(monkeypatch):
    # The estimated cost stands in for the clock, so that the test does not depend on the machine.
    monkeypatch.setattr(fitting, "one_row_ms", lambda predictor: predictor.ensemble.cost())
    options = {"models": "logistic,mlp,lightgbm,extra_trees", "ensembles": "blend", "trials": 2}
    whole = fit(bodies(300, 0), **options).winner
    bounded = fit(bodies(300, 0), **options, max_latency_ms=whole.ensemble.cost() / 2).winner
    assert bounded.ensemble.cost() <= whole.ensemble.cost() / 2
    cheap = [r for records in bounded.studies.values() for r in records if r.cost < whole.ensemble.cost() / 4]
    assert bounded.record.loss <= min(record.loss for record in cheap)


def test_importances_take_trials_that_lack_a_newer_hyperparameter():
    params = [{"a": number / 10} | ({"b": 1 - number / 10} if number > 5 else {}) for number in range(10)]
    records = [TrialRecord("study", number, each, loss=each["a"]) for number, each in enumerate(params)]
    assert list(importances(records, {"a": Range(0.0, 1.0), "b": Range(0.0, 1.0)})) == ["a"]


@pytest.mark.parametrize(
    "setting",
    [
        "svm.kernel=sigmoid",
        "mlp.activation=tanh",
        "mlp.dropout=1",
        "mlp.depth=2.5",
        "mlp.width=0",
        "logistic.C=high",
        "logistic.C=NaN",
        "logistic.C=true",
        "logistic.view=tree",
        "lightgbm.extra_trees=maybe",
        "lightgbm.pairs=-1",
        "random_forest.max_features=3",
    ],
)
def test_a_meaningless_hyperparameter_is_refused(setting):
    key, _, value = setting.partition("=")
    with pytest.raises(InputError, match=key):
        prepare(patients(), models=key.partition(".")[0], params={key: value})


def test_a_hyperparameter_may_lie_beyond_the_search_and_takes_the_familys_type():
    params = {"lightgbm": {"extra_trees": "False", "num_leaves": 200.0, "feature_fraction": 1, "lambda_l2": "0"}}
    fixed = prepare(patients(), models="lightgbm", params=params).plan.fixed["lightgbm"]
    assert list(map(repr, fixed.values())) == ["False", "200", "1.0", "0.0"]


def test_every_familys_default_learns_the_target_as_it_is_and_each_also_tries_its_log():
    frame = patients(task="regression")
    plan = prepare(frame.assign(outcome=np.exp(frame.outcome / 8)), models=None, resampling="none").plan
    for family in plan.families:
        squared = [start for start in plan.starts(family) if start.params.get("target_loss") != "tweedie"]
        assert [start.params["log_target"] for start in squared][:2] == [False, True]


def test_the_leaderboards_default_is_the_default_configuration_whenever_it_ran():
    plan = prepare(patients(), models="extra_trees", trials=None).plan
    family = plan.families[0]
    starts = [start.params for start in plan.starts(family)]
    records = [TrialRecord(family.name, n, each, loss=n, metrics={"cv_log_loss": n}) for n, each in enumerate(starts)]
    place = starts.index(family.starts(plan.shape)[0].params)
    for ran, expected in ((records, place), (records[:place], None)):
        winner = Winner(records[0], None, None, {family.name: ran}, {family.name: plan.default(family)})
        assert leaderboard(winner, plan.metric)[0]["default"] == expected

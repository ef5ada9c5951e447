"""The families of times to an event, against the truth of simulations and against statsmodels."""

import numpy as np
import pytest
from follow_up import HORIZONS, KINDS, simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from statsmodels.duration.hazard_regression import PHReg
from tables import fit

from tabtrial.families import FAMILIES
from tabtrial.families.base import Rows
from tabtrial.predictor.ensemble import Calibration
from tabtrial.tasks.censoring import follow_ups

OPTIONS = {"event": "status", "positive": 1, "horizons": HORIZONS}
# Each family with settings under which its hazards need not be proportional.
FLEXIBLE = {
    "cox": {"cox.drift": 1.0},
    "aft": {"aft.distribution": "weibull", "aft.spread": 0.5},
    "lightgbm": {},
    "xgboost": {"xgboost.periods": 3},
    "extra_trees": {},
    "mlp": {},
}
# In the crossing simulation the times' centre is not linear in the columns, and the forest's default leaves are noisy.
LOOSER = {("aft", "crossing hazards"): 0.06, ("extra_trees", "crossing hazards"): 0.05}


def error(predictor, kind):
    new, truth = simulated(kind, 1000, seed=1)
    return predictor.predict(new).iloc[:, 1:].to_numpy() - truth


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", FLEXIBLE)
def test_risks_match_the_truth(name, kind):
    frame, _ = simulated(kind, 5000)
    errors = error(fit(frame, models=name, params=FLEXIBLE[name], **OPTIONS).predictor, kind)
    assert np.abs(errors).mean() < LOOSER.get((name, kind), 0.04)
    assert np.abs(errors.mean(axis=0)).max() < 0.03


def test_proportional_hazards_cannot_follow_the_crossing_simulation():
    frame, _ = simulated("crossing hazards", 3000)
    assert np.abs(error(fit(frame, models="cox", **OPTIONS).predictor, "crossing hazards")).mean() > 0.05


def rows_of(frame, weights=None):
    x = frame[["marker", "treated"]].to_numpy(np.float32)
    y = follow_ups(frame.outcome.to_numpy(), frame.status.to_numpy())
    return Rows(x, y, weights, x, y, "survival", 0, seed=0, horizons=tuple(HORIZONS))


def test_cox_without_a_penalty_equals_statsmodels():
    frame, _ = simulated("heavy censoring", 400)
    rows = rows_of(frame)
    part = FAMILIES["cox"].fit({"C": 1e9, "drift": 0.0}, rows).part
    expected = PHReg(frame.outcome, rows.x.astype(float), frame.status).fit().params
    np.testing.assert_allclose(part.part.weights[0][0], expected, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "params"), [("cox", {"drift": 0.0}), ("aft", {"distribution": "weibull", "spread": 0.0})]
)
def test_a_weighted_sample_of_cases_and_controls_gives_the_populations_risks(name, params):
    frame, truth = simulated("heavy censoring", 12_000)
    is_sampled = (frame.status == 1) | (np.arange(len(frame)) % 4 == 0)
    rows = rows_of(frame[is_sampled], np.where(frame.status[is_sampled] == 1, 1.0, 4.0))
    hazards = FAMILIES[name].fit({"C": 1.0, **params}, rows).part.scores(rows_of(frame).x.T)
    assert np.abs(1 - np.exp(-hazards.T) - truth).mean() < 0.015


@pytest.mark.parametrize("method", ["blend", "stacking", "voting", "gbwoem"])
def test_every_ensemble_gives_risks_that_never_fall(method):
    frame, _ = simulated("competing events", 300)
    model = fit(frame, models="cox,aft", ensembles=method, winner=method, **OPTIONS)
    risks = model.predictor.predict(frame).iloc[:, 1:].to_numpy()
    assert (np.diff(risks, prepend=0, append=1) >= 0).all()
    assert np.abs(error(model.predictor, "competing events")).mean() < 0.08


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    arrays(float, (3, 4), elements=st.floats(0, 1)),
    arrays(float, 3, elements=st.floats(-50, 50)),
    arrays(float, 3, elements=st.floats(0, 50)),
)
def test_no_calibration_lets_a_risk_fall_or_leave_its_bounds(risks, biases, powers):
    calibrated = Calibration(biases, powers, form="risks").apply(risks)
    assert (np.diff(calibrated, axis=0, prepend=0, append=1) >= 0).all()


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if "survival" in family.tasks])
def test_thirty_rows_with_two_events_and_zero_times(name):
    frame, _ = simulated("heavy censoring", 30)
    frame["status"] = [1, 1] + [0] * 28
    frame.loc[[0, 5], "outcome"] = 0.0
    model = fit(frame, models=name, folds=3, event="status", horizons=[0.5])
    assert [record.cause for record in model.winner.studies[name] if record.state == "failed"] == []
    assert model.predictor.predict(frame).prediction.between(0, 0.5).all()

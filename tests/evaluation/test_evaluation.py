import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from tables import QUICK, fit, patients

import tabtrial
from tabtrial.evaluation import intervals
from tabtrial.evaluation.effects import OddsRatios
from tabtrial.evaluation.intervals import Bootstrap, Estimate, Gain
from tabtrial.evaluation.statistics import corrected_p_value
from tabtrial.metrics import METRICS, metrics_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.target import Target
from tabtrial.report.performance import _verdict
from tabtrial.tasks import curves, task_of
from tabtrial.tasks.outcomes import Outcomes

BINARY = task_of(Target("y", "binary", [0, 1]))
THREE_CLASSES = task_of(Target("y", "multiclass", [0, 1, 2]))
NUMERIC = task_of(Target("y", "regression", []))


def estimates(scorer, units, names=None):
    chosen = [METRICS[name] for name in names or scorer.outcomes.task.metrics]
    bootstrap = Bootstrap(units, len(scorer.outputs))
    return bootstrap.estimates(scorer, bootstrap.samples(scorer, chosen))


def estimates_of(y, called, units, names=None):
    return estimates(Scorer(Outcomes.of(BINARY, y), np.array([0.9 - 0.8 * called, 0.1 + 0.8 * called])), units, names)


def simulated(task, n_units, size, seed):
    random = np.random.default_rng(seed)
    signal, noise = np.repeat(random.normal(size=n_units), size), np.repeat(random.logistic(size=n_units), size)
    if task is NUMERIC:
        return Scorer(Outcomes.of(task, 3 * signal + noise), 3 * signal[None])
    risk = expit(2 * signal - 1)
    return Scorer(Outcomes.of(task, 2 * signal - 1 + noise > 0), np.array([1 - risk, risk]))


@pytest.mark.parametrize(
    ("task", "names", "size"),
    [
        (BINARY, ("roc_auc", "log_loss", "recall"), 1),
        (BINARY, ("roc_auc", "accuracy"), 3),
        (NUMERIC, ("rmse", "mae", "r2"), 1),
    ],
)
def test_intervals_reach_their_level(task, names, size):
    truth = simulated(task, 400_000, 1, 10**6).values(metrics_of(task))
    held = []
    for seed in range(250):
        found = estimates(simulated(task, 120, size, seed), np.arange(120 * size) // size, names)
        held.append([found[name].low <= truth[name] <= found[name].high for name in names])
    # Two and a half standard errors of the simulation below 95%.
    assert np.mean(held, axis=0).min() > 0.915
    assert np.mean(held) < 0.99


def test_a_perfect_small_test_set_is_not_called_certain():
    y = np.arange(20) % 2
    found = estimates_of(y, y, np.arange(20))
    assert found["accuracy"].low == pytest.approx(scipy.stats.binomtest(20, 20).proportion_ci(method="wilson").low)
    assert max(found[name].low for name in ("roc_auc", "recall", "f1", "mcc", "average_precision")) < 0.9


def test_conformal_intervals_and_sensitivity_reach_their_level():
    covered, caught = [], []
    for seed in range(15):
        new, sick = patients(1000, "regression", 100 + seed), patients(1000, seed=100 + seed).query("outcome == 'ill'")
        bounds = fit(patients(200, "regression", seed), folds=8).predictor.predict(new)
        covered.append(new.outcome.between(bounds.lower, bounds.upper).mean())
        caught.append(
            (fit(patients(200, seed=seed), min_sensitivity=0.9).predictor.predict(sick).prediction == "ill").mean()
        )
    assert 0.89 < np.mean(covered) < 0.92
    assert 0.89 < np.mean(caught) < 0.94


def test_calibration_equals_logistic_regression():
    scorer = simulated(BINARY, 20_000, 1, 0)
    distorted = expit(2 * logit(scorer.outputs[1]) + 1)
    reference = sm.Logit(scorer.outcomes.values, sm.add_constant(logit(distorted))).fit(disp=False)
    slope = curves.calibration_line(scorer.outcomes.values == 1, distorted)["slope"]
    assert slope == pytest.approx((reference.params[1], reference.bse[1]))
    outputs = np.array([1 - distorted, distorted])
    np.testing.assert_allclose(
        BINARY.calibration(scorer.outcomes, outputs, 1e-12).apply(outputs)[1], reference.predict(), atol=2e-3
    )


def test_curves_match_their_definitions():
    is_event, risk = np.array([True, True, False, True, False]), np.array([0.9, 0.6, 0.7, 0.1, 0.2])
    assert curves.net_benefit(is_event, risk)[24] == pytest.approx(2 / 5 - 1 / 5 * 0.25 / 0.75)
    assert curves.roc_and_precision(is_event, risk)["auc"] == pytest.approx(
        metrics.roc_auc_score(is_event, risk), abs=1e-4
    )


def test_corrected_test_is_a_t_test_with_inflated_variance():
    differences = np.random.default_rng(0).normal(0.3, 1, 20)
    t = scipy.stats.ttest_1samp(differences, 0).statistic / np.sqrt(1 + 20 / 4)
    assert corrected_p_value(differences, 5) == pytest.approx(2 * scipy.stats.t.sf(abs(t), 19))


def test_odds_ratios_match_the_two_by_two_table_and_scikit_learn():
    exposed, y = np.repeat([1, 1, 0, 0], [30, 20, 10, 40]), np.repeat([1, 0, 1, 0], [30, 20, 10, 40])
    found = OddsRatios(Outcomes.of(BINARY, y)).table(pd.DataFrame({"x": exposed})).iloc[0]
    woolf = np.exp(np.log(6) - 1.959964 * np.sqrt(1 / 30 + 1 / 20 + 1 / 10 + 1 / 40))
    assert (found.estimate, found.low) == pytest.approx((6, woolf))
    frame = patients(task="multiclass")
    terms = frame[["age", "marker"]]
    # The commonest class is the reference.
    y = pd.Categorical(frame.outcome, frame.outcome.value_counts().index).codes
    coefficients = LogisticRegression(C=1e9, tol=1e-10, max_iter=5000).fit(terms, y).coef_
    ours = OddsRatios(Outcomes.of(THREE_CLASSES, y)).table(terms).estimate
    np.testing.assert_allclose(ours, np.exp(coefficients[1:] - coefficients[0]).T.ravel(), rtol=1e-3)
    assert OddsRatios(Outcomes.of(BINARY, y == 1)).table(pd.DataFrame({"x": y == 1})).estimate.isna().all()


@given(st.integers(1, 12), st.integers(0, 12))
def test_a_small_class_gets_wilsons_interval(n_events, n_found):
    n_found = min(n_found, n_events)
    found = estimates_of((np.arange(80) < n_events) * 1, np.arange(80) < n_found, np.arange(80))
    wilson = scipy.stats.binomtest(n_found, n_events).proportion_ci(method="wilson")
    assert (found["recall"].low, found["recall"].high) == pytest.approx(tuple(wilson))


def test_repeating_each_patients_row_does_not_narrow_an_interval():
    patient = np.arange(400) // 5
    recall = estimates_of((patient < 7) * 1, patient < 5, patient)["recall"]
    assert (recall.low, recall.high) == pytest.approx((0.36, 0.92), abs=0.01)


@pytest.mark.parametrize("size", [1, 4])
def test_intervals_of_a_small_class_reach_their_level(size):
    held = []
    for seed in range(300):
        random = np.random.default_rng(seed)
        y = np.repeat(np.arange(60) < 7, size) * 1
        # A patient's visits fare alike, but not the same.
        luck = scipy.stats.norm.cdf(0.8 * np.repeat(random.normal(size=60), size) + 0.6 * random.normal(size=60 * size))
        called = luck < np.where(y, 0.7, 0.1)
        truth = {"recall": 0.7, "specificity": 0.9, "balanced_accuracy": 0.8, "precision": 0.48, "roc_auc": 0.8}
        found = estimates_of(y, called, np.arange(60 * size) // size, truth)
        held.append([found[name].low <= value <= found[name].high for name, value in truth.items()])
    assert np.mean(held, axis=0).min() > 0.915, np.mean(held, axis=0)


@pytest.mark.parametrize(("factor", "shift"), [(1e60, 0), (1e97, 0), (1e-60, 0), (1, 1.7e9), (1, -1e12)])
def test_the_targets_units_change_nothing(folder, factor, shift):
    frame = patients(task="regression")
    options = QUICK | {"models": "logistic,decision_tree", "ensembles": "blend,stacking,gbwoem"}
    plain = tabtrial.run(frame, "outcome", name="plain", **options)
    moved = tabtrial.run(frame.assign(outcome=frame.outcome * factor + shift), "outcome", name="moved", **options)
    assert moved.promoted
    assert np.divide(moved.intervals["rmse"], factor) == pytest.approx(plain.intervals["rmse"], rel=0.01)
    assert np.divide(moved.intervals["mse"], factor**2) == pytest.approx(plain.intervals["mse"], rel=0.02)
    radius = tabtrial.load("moved").interval.above
    assert radius / factor == pytest.approx(tabtrial.load("plain").interval.above, rel=0.01)


@given(st.floats(-3, 3), st.floats(0, 3), st.floats(0, 3), st.floats(0, 3))
def test_the_summary_says_better_exactly_when_the_gate_does(value, below, above, to_bound):
    gain = Gain(Estimate(value, value - below, value + above), value - to_bound)
    said = _verdict(gain, "constant prediction", True)
    assert said.startswith(("clearly better", "probably better")) == gain.is_beyond_chance


def test_one_tested_hospital_gives_intervals_but_no_champion(folder):
    frame = patients(400).assign(hospital=np.arange(400) % 4)
    result = tabtrial.run(frame, "outcome", group="hospital", test_size=0.2, **QUICK)
    low, high = result.intervals["log_loss"]
    assert 0.1 < high - low < 0.5
    assert not result.promoted
    assert "too few or too alike to tell whether it is better than a constant" in result.summary[-1]


@pytest.mark.parametrize("n_events", [1, 3])
def test_a_few_missed_events_do_not_prove_an_mcc_of_zero(n_events):
    mcc = estimates_of((np.arange(80) < n_events) * 1, np.zeros(80, bool), np.arange(80))["mcc"]
    assert -1 < mcc.low < mcc.value == 0
    assert 0.3 < mcc.high < 1


def test_rows_of_one_class_leave_the_mcc_open():
    mcc = estimates_of(np.zeros(80, int), np.arange(80) < 3, np.arange(80))["mcc"]
    assert (mcc.low, mcc.high) == (-1, 1)


@pytest.mark.parametrize("task", [BINARY, NUMERIC], ids=str)
def test_intervals_do_not_depend_on_how_many_resamples_are_scored_at_once(task, monkeypatch):
    scorer = simulated(task, n_units=101, size=3, seed=0)
    units = np.repeat(np.arange(101), 3)

    def limits():
        return np.array([(each.low, each.high) for each in estimates(scorer, units).values()])

    in_batches = limits()
    monkeypatch.setattr(intervals, "MOST_CELLS_AT_ONCE", 1)
    assert limits() == pytest.approx(in_batches, abs=1e-9)

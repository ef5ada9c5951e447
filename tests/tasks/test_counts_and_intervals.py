"""Targets that are never negative, and intervals that follow the errors. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import TweedieRegressor
from tables import QUICK, fit, patients, prepare

import tabtrial
from tabtrial.families import FAMILIES
from tabtrial.families.support.counts import VARIANCE_POWERS
from tabtrial.predictor.target import Target
from tabtrial.search.worker import FoldJob, fold_rows
from tabtrial.tasks import task_of
from tabtrial.tasks.conformal import fit_interval
from tabtrial.tasks.outcomes import Outcomes

pytestmark = pytest.mark.filterwarnings("ignore::tabtrial.InputWarning")
TASK = task_of(Target("outcome", "regression", []))
# Outcomes with the given means.
DRAWS = {
    "counts": lambda random, means: random.poisson(means),
    "rare counts": lambda random, means: random.poisson(means / 5),
    "log-normal": lambda random, means: means * random.lognormal(-0.32, 0.8, len(means)),
    "zero-inflated": lambda random, means: (random.random(len(means)) < 0.5) * random.gamma(2, means),
    "even": lambda random, means: means + random.normal(0, 1, len(means)),
}


def predicted(kind, n, random):
    means = random.lognormal(1, 0.8, n)
    predictions = means * random.lognormal(0, 0.1, n) / (5 if kind == "rare counts" else 1)
    return Outcomes.of(TASK, DRAWS[kind](random, means)), predictions


def by_third(predictions, values):
    return np.array([values[rows].mean() for rows in np.array_split(np.argsort(predictions), 3)])


def visits(n, seed=0, kind="counts"):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 3)).round(3), columns=["age", "score", "noise"])
    return frame.assign(outcome=DRAWS[kind](random, np.exp(0.7 + 0.8 * frame.age - 0.5 * frame.score).to_numpy()))


@pytest.mark.parametrize(("n", "tolerance"), [(100, 0.05), (400, 0.025), (3000, 0.015)])
@pytest.mark.parametrize("kind", DRAWS)
def test_each_third_of_the_predictions_is_covered(kind, n, tolerance):
    random = np.random.default_rng(0)
    new, new_predictions = predicted(kind, 9000, random)
    covered = []
    for _ in range(30):
        interval = fit_interval(*predicted(kind, n, random), None, must_rise=False)
        covered.append(by_third(new_predictions, new.are_within(interval.bounds(new_predictions))))
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.9, atol=tolerance)


def test_few_rows_get_the_plain_conformal_interval():
    outcomes, predictions = predicted("log-normal", 39, np.random.default_rng(0))
    interval = fit_interval(outcomes, predictions, None, must_rise=False)
    assert interval.above.tolist() == [np.sort(abs(outcomes.values - predictions))[35]]


def test_weights_give_the_populations_coverage():
    random = np.random.default_rng(0)
    population, predictions = predicted("log-normal", 40_000, random)
    chances = np.where(population.values > 2 * predictions, 1.0, 0.1)
    rows = np.flatnonzero(random.random(len(chances)) < chances)
    sample = Outcomes(TASK, population.values[rows], rows, rows, 1 / chances[rows])
    bounds = fit_interval(sample, predictions[rows], 0.0, must_rise=False).bounds(predictions)
    np.testing.assert_allclose(by_third(predictions, population.are_within(bounds)), 0.9, atol=0.015)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(list(DRAWS)), st.integers(2, 600), st.sampled_from([1, -1]), st.integers(-1, 3))
def test_bounds_hold_their_prediction_and_can_be_made_to_rise(kind, n, sign, n_decimals):
    outcomes, predictions = predicted(kind, n, np.random.default_rng(n))
    outcomes = Outcomes.of(TASK, sign * outcomes.values)
    steps = np.concatenate([[-1e9, -1e3], np.linspace(-40, 40, 400), [1e3, 1e9]])
    lower, upper = fit_interval(outcomes, sign * predictions.round(n_decimals), None, must_rise=True).bounds(steps)
    assert (lower <= steps).all()
    assert (steps <= upper).all()
    assert np.diff([lower, upper]).min() > -1e-9


@pytest.mark.parametrize(("kind", "loss"), [("counts", "poisson"), ("zero-inflated", "tweedie")])
def test_the_suited_loss_is_among_the_first_trials(kind, loss):
    plan = prepare(visits(300, kind=kind), models=None, trials=None).plan
    starts = sorted((start for family in plan.families for start in plan.starts(family)), key=lambda start: start.turn)
    assert [start.params.get("target_loss") for start in starts[:6]].count(loss) >= 2
    assert {plan.default(family).get("target_loss") for family in plan.families} == {None, "squared_error"}


def test_a_negative_target_has_no_such_loss_and_no_floor():
    frame = visits(200, kind="even")
    frame["outcome"] -= 5
    assert "target_loss" not in FAMILIES["lightgbm"].space(prepare(frame).plan.shape)
    assert fit(frame).predictor.predict(frame).prediction.min() < -3


@pytest.mark.parametrize("loss", VARIANCE_POWERS)
def test_the_linear_model_equals_scikit_learns(loss):
    params = {"view": "standard", "C": 0.1, "target_loss": loss}
    rows, _ = fold_rows(prepare(visits(300)).dataset, FoldJob(FAMILIES["logistic"], params, (0,), 0, 1000), 0)
    theirs = TweedieRegressor(power=VARIANCE_POWERS[loss], alpha=10 / len(rows.y)).fit(rows.x, rows.y)
    np.testing.assert_allclose(FAMILIES["logistic"].fit(params, rows).part.weights[0][0], theirs.coef_, atol=3e-3)


@pytest.mark.parametrize("loss", VARIANCE_POWERS)
@pytest.mark.parametrize("name", ["logistic", "lightgbm", "xgboost"])
def test_each_loss_learns_the_mean(name, loss):
    new = visits(2000, seed=1)
    predictions = fit(visits(500), models=name, params={f"{name}.target_loss": loss}).predictor.predict(new).prediction
    assert predictions.mean() == pytest.approx(new.outcome.mean(), rel=0.15)
    assert ((predictions - new.outcome) ** 2).mean() < 0.5 * new.outcome.var()


@pytest.mark.parametrize("method", ["none", "blend", "stacking", "voting", "gbwoem"])
def test_nothing_is_negative_under_any_ensemble(method):
    winner = {} if method == "none" else {"winner": method}
    predictor = fit(visits(200), models="logistic,lasso", ensembles=method, **winner).predictor
    table = predictor.predict(visits(200, seed=1) * np.geomspace(1, 1e9, 200)[:, None])
    assert table.to_numpy().min() == 0
    assert (np.diff(table[["lower", "prediction", "upper"]]) >= 0).all()


def test_even_errors_keep_an_even_width():
    widths = fit(patients(600, "regression")).predictor.predict(patients(600, "regression", 1)).eval("upper - lower")
    assert widths.quantile(0.95) < 1.4 * widths.quantile(0.05)


def test_a_run_and_evaluate_report_the_coverage_of_the_served_intervals(folder):
    options = QUICK | {"trials": 2, "nested": 2, "monotone": "age=+"}
    tabtrial.run(visits(600, kind="log-normal"), "outcome", name="visits", **options)
    new = visits(3000, seed=1, kind="log-normal")
    table = tabtrial.load("visits").predict(new)
    is_covered = new.outcome.between(table.lower, table.upper).to_numpy()
    np.testing.assert_allclose(by_third(table.prediction, is_covered), 0.9, atol=0.055)
    assert tabtrial.evaluate("visits", new)["coverage"]["value"] == pytest.approx(is_covered.mean(), abs=1e-3)

    tabtrial.export_report("visits", output=folder / "visits.html")
    thirds = pd.read_csv(folder / "visits-files" / "coverage_by_third.csv")
    np.testing.assert_allclose(thirds["Measured coverage"], 0.9, atol=0.07)
    assert thirds["Mean width"].iloc[2] > 3 * thirds["Mean width"].iloc[0]
    assert "never falls as age rises" in (folder / "visits.html").read_text()


def test_a_model_of_the_logarithm_predicts_the_mean_and_not_the_median():
    random = np.random.default_rng(0)
    x = random.normal(size=6000)
    frame = pd.DataFrame({"x": x, "outcome": np.exp(x / 2 + random.normal(0, 0.8, len(x)))})
    # The second start of a family learns the logarithm.
    predictor = fit(frame, trials=2, params={"logistic.target_loss": "squared_error"}).predictor
    assert predictor.ensemble.members[0].output.link == "exp"
    rows = pd.DataFrame({"x": [-1.0, 0.0, 1.0]})
    np.testing.assert_allclose(predictor.predict(rows).prediction, np.exp(rows.x / 2 + 0.8**2 / 2), rtol=0.1)

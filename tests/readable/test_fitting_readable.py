"""The solvers, against independent references and on synthetic tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, lsq_linear
from sklearn.linear_model import LogisticRegression
from tables import fit, patients, prepare

from tabtrial.predictor import additive, storage
from tabtrial.readable import newton
from tabtrial.readable.families import READABLE
from tabtrial.readable.losses import PartialLikelihood, loss_of
from tabtrial.readable.newton import Design, Penalised
from tabtrial.readable.rounding import knots_of, roundest
from tabtrial.readable.sample_size import rows_for_numbers, rows_for_risks
from tabtrial.report.readability import sample_size_verdict
from tabtrial.tasks.censoring import COMPETING, EVENT, Censoring, follow_ups
from tabtrial.tasks.outcomes import Outcomes

CASES = [(form, task) for form, family in READABLE.items() for task in family.tasks]


def fitted(frame, form, **options):
    """The form at its defaults, and the rows that it learned from."""
    prepared = prepare(frame, readable=form, models=(), **options)
    family = READABLE[form]
    return family.fit_to(prepared.dataset.problem(), prepared.plan.default(family)), prepared


def outputs(model, prepared, frame):
    return model.outputs_for(prepared.schema, prepared.schema.read(frame))


def newton_fit(task, ridge, signs=(0, 0, 0)):
    frame = patients(300, task)
    outcomes = prepare(frame).dataset.outcomes
    x = np.column_stack([(frame.age - 55) / 20, np.log(frame.marker)])
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(x)) if ridge else np.ones(len(x))
    design = Design.of(sm.add_constant(x).T)
    penalised = Penalised(design, loss_of(outcomes, weights), np.diag([1e-6, ridge, ridge]), np.array(signs))
    return penalised.minimum()[0][:, 1:], x, outcomes, weights


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_weighted_logistic_regression_is_scikit_learns(task):
    coefficients, x, outcomes, weights = newton_fit(task, 2.0)
    y = outcomes.values == outcomes.task.target.positive if task == "binary" else outcomes.values
    expected = LogisticRegression(C=0.5, tol=1e-8).fit(x, y, weights).coef_
    np.testing.assert_allclose(coefficients, expected, atol=2e-3)


def test_coxs_regression_is_statsmodels():
    coefficients, x, outcomes, _ = newton_fit("survival", 0.0)
    expected = sm.PHReg(outcomes.values.real, x, outcomes.values.imag, ties="breslow").fit().params
    np.testing.assert_allclose(coefficients[0], expected, atol=5e-3)


def counts(n_rows, seed):
    """Synthetic counts, of which many are zero, and their true means."""
    frame = patients(n_rows, "regression", seed)
    means = np.exp((frame.age - 55) / 25 + frame.smoker - 0.5)
    return frame.assign(outcome=np.random.default_rng(seed).poisson(means)), means


@pytest.mark.parametrize("power", [1.0, 1.5])
def test_a_fit_to_counts_is_statsmodels(power):
    frame, _ = counts(400, 0)
    x = sm.add_constant(np.column_stack([(frame.age - 55) / 20, frame.smoker]))
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(x))
    loss = loss_of(prepare(frame).dataset.outcomes, weights, power=power)
    coefficients, _ = Penalised(Design.of(x.T), loss, 1e-6 * np.eye(3), np.zeros(3)).minimum()
    family = sm.families.Poisson() if power == 1 else sm.families.Tweedie(var_power=power)
    expected = sm.GLM(frame.outcome.to_numpy(), x, family, var_weights=weights).fit()
    np.testing.assert_allclose(coefficients[0, 1:], expected.params[1:], atol=5e-3)


@pytest.mark.parametrize("form", ["equation", "curves"])
def test_a_study_of_counts_finds_effects_that_multiply(form):
    predictor = fit(counts(1000, 0)[0], readable=form, models=(), trials=2).predictor
    rows, means = counts(500, 1)
    assert isinstance(predictor.readable.response, additive.Exponential)
    assert np.abs(predictor.predict(rows).prediction / means - 1).mean() < 0.12


def test_a_bounded_fit_is_scipys():
    coefficients, x, outcomes, _ = newton_fit("regression", 0.0, signs=(0, -1, 1))
    y = outcomes.values / outcomes.values.std()
    expected = lsq_linear(sm.add_constant(x), y, ([-np.inf, -np.inf, 0], [np.inf, 0, np.inf]), "bvls").x
    np.testing.assert_allclose(coefficients[0], expected[1:], atol=1e-6)


def test_competing_events_give_fine_and_grays_likelihood():
    random = np.random.default_rng(0)
    times = random.integers(1, 15, 40).astype(float)
    endings = random.integers(0, 3, 40)
    scores = random.normal(size=40)
    task = prepare(patients(200, "survival")).dataset.task
    loss = PartialLikelihood(Outcomes.of(task, follow_ups(times, endings)), np.ones(40))
    observed = Censoring(follow_ups(times, endings), np.ones(40)).observed_until(times)
    expected = 0
    for row in np.flatnonzero(endings == EVENT):
        at_risk = np.where(times >= times[row], 1, (endings == COMPETING) * observed[row] / observed)
        expected += np.log(at_risk @ np.exp(scores)) - scores[row]
    assert loss.value(scores[None]) == pytest.approx(expected)
    numerical = approx_fprime(scores, lambda each: loss.value(each[None]))
    np.testing.assert_allclose(loss.slopes(scores[None])[0][0], numerical, atol=1e-4)


def test_an_equation_finds_the_true_terms_in_the_users_units():
    frame = patients(3000, "regression")
    frame["outcome"] += 3 * np.abs(frame.dose.fillna(5) - 5)
    frame["noise"] = np.random.default_rng(1).normal(size=len(frame))
    effects = {effect.column: effect for effect in fitted(frame, "equation")[0].effects}
    assert set(effects) == {"age", "marker", "dose", "ward", "smoker"}
    assert effects["age"].slope == pytest.approx(5 / 15, rel=0.05)
    assert isinstance(effects["marker"], additive.Logarithm)
    assert effects["marker"].slope == pytest.approx(10, rel=0.05)
    assert isinstance(effects["dose"], additive.Curve)


@pytest.mark.parametrize(("form", "task"), CASES)
def test_a_form_learns_within_its_columns_and_survives_saving(form, task, tmp_path):
    model, prepared = fitted(patients(400, task), form, max_columns=2)
    assert set(model.columns) == {"age", "marker"}
    outcomes = prepared.dataset.outcomes
    found = outputs(model, prepared, patients(400, task))
    constant = outcomes.task.constant(outcomes)
    assert outcomes.mean_loss(found) < 0.8 * outcomes.mean_loss(np.repeat(constant[:, None], 400, axis=1))
    np.testing.assert_allclose(found.mean(axis=1), constant, atol=0.005)
    storage.save(model, tmp_path)
    np.testing.assert_array_equal(outputs(storage.load(tmp_path), prepared, patients(400, task)), found)


@pytest.mark.parametrize(("form", "task"), [case for case in CASES if case[1] != "multiclass"])
def test_directions_hold_even_against_the_data(form, task):
    frame = patients(400, task)
    frame["smoker"] = np.where(frame.smoker, "yes", "no")
    model, prepared = fitted(frame, form, monotone="age=+,marker=-,dose=+,smoker=-")
    line = prepared.dataset.task.target.positive if task == "binary" else -1
    moves = {}
    for name, values in {"age": np.arange(120), "marker": np.arange(99, -1, -1) / 9, "smoker": ["yes", "no"]}.items():
        rows = frame.iloc[[0] * len(values)].assign(**{name: values})
        moves[name] = np.diff(outputs(model, prepared, rows)[line])
        assert moves[name].min() >= -1e-12
    assert moves["age"].sum() > 0.05


@pytest.mark.parametrize("form", READABLE)
def test_weights_undo_a_sample_of_too_many_cases(form):
    population = patients(3000)
    is_ill = population.outcome == "ill"
    sample = population[is_ill | (population.index % 4 == 0)].assign(
        w=np.where(is_ill, 1, 4)[is_ill | (population.index % 4 == 0)]
    )
    model, prepared = fitted(sample, form, weights="w")
    assert outputs(model, prepared, population)[0].mean() == pytest.approx(is_ill.mean(), abs=0.025)


def rare_disease():
    """A synthetic case-control sample, in which each control stands for 500. Only three of its columns matter."""
    random = np.random.default_rng(0)
    is_ill = np.arange(1000) % 2
    shifts = {"noise": 0, "a": 0.6, "b": 0.5, "c": 0.4, "more_noise": 0}
    columns = {name: random.normal(shift * is_ill).round(2) for name, shift in shifts.items()}
    return pd.DataFrame(columns).assign(outcome=is_ill, w=np.where(is_ill, 1, 500))


@pytest.mark.parametrize("form", READABLE)
def test_the_cases_of_a_rare_disease_count_as_evidence_however_little_they_weigh(form):
    model, prepared = fitted(rare_disease(), form, weights="w")
    assert {"a", "b", "c"} <= set(model.columns)
    rows = pd.DataFrame({"noise": 0, "a": [-1, 1], "b": [-1, 1], "c": [-1, 1], "more_noise": 0})
    low, high = outputs(model, prepared, rows)[1]
    assert np.log(high / low) == pytest.approx(2 * (0.6 + 0.5 + 0.4), abs=1)


@pytest.mark.parametrize("form", READABLE)
def test_awkward_tables_give_finite_risks(form):
    frame = patients(120)
    random = np.random.default_rng(0)
    frame = frame.assign(
        separating=(frame.outcome == "ill") + random.random(120) / 2,
        huge=frame.age * 1e100,
        tiny=random.random(120) * 1e-60,
        stamp=1.7e9 + random.integers(0, 50, 120),
        rare=np.arange(120) < 3,
        wild=np.where(np.arange(120) == 5, 1e12, frame.dose),
    )
    for table in (frame, frame.drop(columns="separating"), frame[["rare", "outcome"]]):
        model, prepared = fitted(table, form, allow=list(table.columns[:-1].difference(["outcome"])))
        found = outputs(model, prepared, table)
        assert np.isfinite(found).all()
        assert found[0].mean() == pytest.approx((frame.outcome == "ill").mean(), abs=0.03)
        assert "rare" not in model.columns


def test_pure_noise_on_a_wide_table_gives_next_to_no_model():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(100, 300))).add_prefix("x").assign(outcome=random.random(100) < 0.5)
    assert len(fitted(frame, "equation")[0].effects) <= 3


def test_a_design_too_large_to_keep_gives_the_same_model(monkeypatch):
    frame = patients(300)
    expected = outputs(*fitted(frame, "curves"), frame)
    monkeypatch.setattr(newton, "MOST_KEPT_CELLS", 0)
    monkeypatch.setattr(newton, "BLOCK_CELLS", 4000)
    np.testing.assert_allclose(outputs(*fitted(frame, "curves"), frame), expected, atol=1e-4)


def test_points_are_small_and_whole():
    model, _ = fitted(patients(600), "points", params={"points.items": 4})
    heights = np.concatenate([effect.heights[:, 0] for effect in model.effects])
    assert (heights % 1 == 0).all()
    assert heights.min() == 0
    steps = [np.abs(np.diff(effect.heights[:, 0])) for effect in model.effects]
    assert np.concatenate(steps).max() <= 5
    assert sum(effect.n_parameters for effect in model.effects) <= 4


@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(2, 40), st.integers(-9, 9))
def test_knots_describe_no_one_subject(seed, n_subjects, n_pieces, exponent):
    random = np.random.default_rng(seed)
    values = np.sort(random.lognormal(0, 2, n_subjects) * (random.random(n_subjects) < 0.7) * 10.0**exponent)
    knots = knots_of(values, np.arange(1, n_pieces) / n_pieces)
    assert (np.diff(knots) > 0).all()
    assert not set(knots) & set(values[values > 0])
    if len(knots):
        assert (values <= knots[0]).sum() >= 5
        assert (values >= knots[-1]).sum() >= 5
    if len(knots) > 2:
        assert np.diff(np.searchsorted(values, knots)).min() >= 5


def test_a_level_of_few_subjects_is_not_printed_however_many_its_rows():
    frame = patients(400).assign(patient=np.arange(400) // 10)
    frame.loc[frame.patient < 4, ["ward", "outcome"]] = ["secret", "ill"]
    model, prepared = fitted(frame, "curves", group="patient")
    ward = prepared.schema.columns[prepared.schema.names.index("ward")]
    (effect,) = [effect for effect in model.effects if effect.column == "ward"]
    assert "secret" not in [ward.levels[code] for code in effect.codes]


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(43, 52, 50), (0.231, 0.27, 0.25), (-3, 8, 0), (-7.4, -7.2, -7.3)]
)
def test_the_roundest_number(low, high, expected):
    assert roundest(low, high) == expected


def test_rileys_sample_sizes_are_those_of_pmsampsizes_examples():
    largest = 1 - (0.174**0.174 * 0.826**0.826) ** 2
    assert rows_for_risks(24, 0.288, largest, 0.174) == 662
    assert rows_for_numbers(25, 0.2) == 918
    assert rows_for_risks(30, 0.051, 0.55, 0.12) == 5143


@pytest.mark.parametrize(
    ("options", "needed", "verdict"),
    [
        ({}, 300, "300 rows, which is enough"),
        ({}, 301, "too few"),
        ({"group": "site"}, 30, "30 groups, which is enough"),
        ({"group": "site"}, 200, "enough only if"),
        ({"group": "site"}, 301, "too few"),
        ({"weights": "site"}, 30, "cannot judge"),
    ],
)
def test_rileys_minimum_is_of_independent_rows_of_a_plain_sample(options, needed, verdict):
    outcomes = prepare(patients(300).assign(site=np.arange(300) % 30 + 1), **options).dataset.outcomes
    assert verdict in sample_size_verdict(outcomes, needed)

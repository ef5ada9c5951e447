"""--monotone, on synthetic tables whose truth goes against the directions that are asked for."""

import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics import roc_auc_score
from tables import fit, patients, prepare

import tabtrial
from tabtrial.families import FAMILIES
from tabtrial.families.base import Rows
from tabtrial.families.support.linear import USUAL_LOSSES, fit_signed
from tabtrial.predictor import storage
from tabtrial.search.worker import SEARCH_PARAMS, FoldJob, fold_rows

MONOTONE = {"age": "+", "egfr": "-", "smoker": "+", "treated": "-", "seen": "+"}
CASES = [(name, task) for name, family in FAMILIES.items() for task in family.monotone_tasks]
ROUNDING = 1e-9
pytestmark = pytest.mark.filterwarnings("ignore::tabtrial.InputWarning")


def contrary(task, n=260, seed=0):
    """Age and eGFR go the wrong way over half of their range, and the others throughout."""
    random = np.random.default_rng(seed)
    days = random.integers(0, 1000, n)
    frame = pd.DataFrame(
        {
            "age": random.uniform(20, 90, n).round(1),
            "egfr": random.uniform(10, 120, n).round(1),
            "smoker": random.choice(["Yes", "No"], n, p=[0.6, 0.4]),
            "treated": random.random(n) < 0.4,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "dose": random.normal(5, 2, n).round(2),
            "weight": random.normal(70, 9, n).round(1),
            "ward": random.choice(["east", "west", "north"], n),
        }
    )
    truth = abs(frame.age - 50) / 9 + abs(frame.egfr - 75) / 20 - (frame.smoker == "Yes") + frame.treated
    truth += np.sin(days / 58) - days / 700 + (frame.dose - 5) * (frame.age - 40) / 40 + random.normal(0, 0.5, n)
    for name in ("age", "smoker", "dose"):
        frame.loc[random.random(n) < 0.1, name] = np.nan
    truth -= truth.median()
    if task == "survival":
        times = np.array([900 * np.exp(-truth / 2), random.uniform(0, 5000, n), random.uniform(0, 5000, n)])
        endings = np.array(["died", "censored", "transplant"])[times.argmin(axis=0)]
        return frame.assign(outcome=times.min(axis=0).round() + 1, has_ended=endings)
    return frame.assign(outcome=np.where(truth > 0, "ill", "well") if task == "binary" else np.exp(truth / 2))


def options_for(task):
    # "ill" is the first class, so the directions of the models' own scores are the opposite.
    named = {"binary": {"positive": "ill"}, "survival": {"positive": "died", "censored": "censored"}}
    return {"monotone": MONOTONE, **named.get(task, {})}


@pytest.mark.parametrize(("name", "task"), CASES)
def test_every_start_of_a_family_keeps_its_promise_at_every_stage(name, task):
    prepared = prepare(contrary(task), models=name, **options_for(task))
    dataset = prepared.dataset
    family = FAMILIES[name]
    for start in prepared.plan.starts(family):
        rows, _ = fold_rows(dataset, FoldJob(family, start.params, (0,), 0, 1000), 0)
        fitted = family.fit({key: value for key, value in start.params.items() if key not in SEARCH_PARAMS}, rows)
        view = dataset.view(start.params["view"], 0)
        for feature in np.flatnonzero(dataset.directions):
            known = np.unique(dataset.x[~np.isnan(dataset.x[:, feature]), feature])
            steps = np.concatenate([[-1e15], known[:: len(known) // 25 + 1], [1e15]])
            features = dataset.x[:40].repeat(len(steps), axis=0)
            features[:, feature] = np.tile(steps, 40)
            block = np.array(view.apply(features).T, order="C")
            for part in [fitted.part, *fitted.stages]:
                scores = part.scores(block).reshape(-1, 40, len(steps))
                moves = np.diff(scores[-1:] if task == "binary" else scores) * dataset.directions[feature]
                assert moves.min() >= -ROUNDING * abs(scores).max(), (start.params, feature)


@functools.cache
def served(task, method):
    models = "cox,aft,lightgbm" if task == "survival" else "logistic,lightgbm,decision_tree"
    options = {"models": models, "ensembles": method, "winner": method, "trials": 2, **options_for(task)}
    return fit(contrary(task), **options)


def rising(task, table):
    return table[["probability_ill"]] if task == "binary" else table


NUMBERS = st.floats(0, 130) | st.floats(-1e30, 1e30)
VALUES = {
    "age": NUMBERS,
    "egfr": NUMBERS,
    "smoker": st.sampled_from(["No", "Yes"]),
    "treated": st.booleans(),
    "seen": st.dates(pd.Timestamp("2019-06-01").date(), pd.Timestamp("2023-01-01").date())
    | st.dates(pd.Timestamp("1700-01-01").date(), pd.Timestamp("2200-01-01").date()),
}
OTHERS = {"dose": NUMBERS, "weight": NUMBERS, "ward": st.sampled_from(["east", "west", "north"])}
RECORDS = st.fixed_dictionaries({name: values | st.none() for name, values in (VALUES | OTHERS).items()})


@pytest.mark.parametrize(
    ("task", "method"),
    [
        *(("binary", method) for method in ("blend", "stacking", "voting", "gbwoem")),
        *((task, method) for task in ("regression", "survival") for method in ("blend", "stacking")),
    ],
)
@settings(max_examples=30, deadline=None, derandomize=True)
@given(record=RECORDS, name=st.sampled_from(list(MONOTONE)), data=st.data())
def test_the_served_model_and_the_last_resort_never_go_the_wrong_way(task, method, record, name, data):
    model = served(task, method)
    values = sorted(data.draw(st.lists(VALUES[name], min_size=2, max_size=12, unique=True)))
    rows = [record | {name: value} for value in values[:: 1 if MONOTONE[name] == "+" else -1]]
    for predictor in (model.predictor, model.baselines.linear):
        assert np.diff(rising(task, predictor.predict(rows)), axis=0).min() >= -ROUNDING


def test_the_table_does_go_the_wrong_way_and_a_constrained_model_learns_the_rest(tmp_path):
    ages = contrary("binary").iloc[[0] * 3].assign(age=[22, 50, 88], dose=5, egfr=75)
    free = fit(contrary("binary"), models="lightgbm").predictor.predict(ages).probability_ill.to_numpy()
    storage.save(served("binary", "blend").predictor, tmp_path)
    predictor = storage.load(tmp_path)
    bound = predictor.predict(ages).probability_ill.to_numpy()
    assert free[0] > free[1]
    assert bound[2] > bound[1] + 0.02
    assert predictor.schema.directions == {"age": 1, "egfr": -1, "smoker": 1, "treated": -1, "seen": 1}


@pytest.mark.parametrize("name", [name for name, task in CASES if task == "binary"])
def test_a_true_direction_is_learned(name):
    predictor = fit(patients(), models=name, monotone="age=+,marker=+,smoker=+").predictor
    new = patients(500, seed=1)
    assert roc_auc_score(new.outcome == "ill", predictor.predict(new).probability_ill) > 0.8


def test_yes_is_above_no_however_it_is_spelled():
    frame = contrary("regression").fillna({"smoker": "NA"})
    predictor = fit(frame, monotone="smoker=-").predictor
    no, also_no, yes, also_yes = predictor.predict(frame.iloc[[0] * 4].assign(smoker=["No", 0, "Yes", True])).prediction
    assert no == also_no > yes == also_yes


def test_bound_coefficients_equal_independent_solvers():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 3)).astype(np.float32)
    y = x @ [1.0, -0.5, 0.3] + random.normal(size=300)

    def coefficients(task, y, directions, **penalty):
        rows = Rows(x, y, None, x, y, task, 0, 0, directions=np.array(directions))
        return fit_signed(rows, USUAL_LOSSES[task], **penalty).part.weights[0][0]

    bounded = lsq_linear(np.column_stack([x, np.ones(300)]), y, ([0, 0, -np.inf, -np.inf], np.inf)).x[:3]
    np.testing.assert_allclose(coefficients("regression", y, [1, 1, 0]), bounded, atol=2e-3)
    sparse = Lasso(0.1, positive=True).fit(x, y).coef_
    np.testing.assert_allclose(coefficients("regression", y, [1, 1, 1], lasso=30), sparse, atol=2e-3)
    odds = LogisticRegression(C=0.5).fit(x, y > 0).coef_[0]
    np.testing.assert_allclose(coefficients("binary", (y > 0) * 1, [1, -1, 0], ridge=2), odds, atol=5e-3)


def test_families_that_cannot_promise_are_left_out_with_a_notice():
    plan = prepare(contrary("binary"), models=None, ensembles="blend", monotone="age=+").plan
    assert len(plan.families) >= 7
    assert plan.notices() == ["Left out 'random_features', 'mlp', whose models cannot promise to keep to --monotone."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": "ward=+"}, "'ward', whose values have no order"),
        ({"monotone": "aeg=+"}, "Did you mean 'age'"),
        ({"monotone": "age=up"}, r"expected \+ or -"),
        ({"monotone": {"age": 1}, "target": "ward"}, "3 classes without an order"),
        ({"monotone": "age=+", "models": "logistic,mlp"}, "'mlp' cannot promise .* choose from: 'logistic'"),
    ],
)
def test_a_direction_that_cannot_be_kept_is_refused(options, message):
    with pytest.raises(tabtrial.InputError, match=message):
        prepare(contrary("binary"), **options)

"""Sampling weights, on synthetic samples whose population is known."""

import dataclasses
import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as reference
from statsmodels.duration.hazard_regression import PHReg
from tables import fit, patients, prepare, task_options

import tabtrial
from tabtrial.config import RunConfig
from tabtrial.data.drift import drift
from tabtrial.data.leaks import find_leaks
from tabtrial.data.table import load_table
from tabtrial.evaluation.assessment import assess
from tabtrial.evaluation.effects import EFFECTS
from tabtrial.evaluation.proportions import Share, wilson
from tabtrial.families import FAMILIES
from tabtrial.metrics import METRICS, choose_metric, metrics_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.target import Target
from tabtrial.report.document import Document
from tabtrial.report.performance import performance_blocks, summary_blocks
from tabtrial.search.worker import SEARCH_PARAMS, FoldJob, fold_rows
from tabtrial.tasks import TASKS, task_of
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import drawn_by_weight, relative

BINARY = task_of(Target("outcome", "binary", [0, 1], threshold=0.05))


@functools.cache
def population(n=100_000):
    """A disease of about 2%, and each member's true risk of it."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(n, 3)).round(3), columns=["marker", "size", "noise"])
    risk = expit(-4.8 + 1.2 * frame.marker + 0.7 * frame["size"]).to_numpy()
    return frame.assign(outcome=(random.random(n) < risk).astype(int)), risk


def case_control(n_each, seed=0):
    """As many cases as controls. The index gives their places in the population."""
    everybody, _ = population()
    sample = everybody.groupby("outcome").sample(n_each, random_state=seed).sample(frac=1, random_state=seed)
    return sample.assign(w=sample.outcome.map(everybody.outcome.value_counts() / n_each))


def table_of(frame, **options):
    return load_table(frame, RunConfig.parse({"target": "outcome", **task_options(frame), **options}))[0]


def weighted_and_repeated(task):
    """Outcomes with whole weights, some outputs for them, and the positions that repeat each row as often."""
    counts = np.random.default_rng(1).integers(1, 6, 200)
    frame = patients(200, task).assign(w=counts)
    outcomes = table_of(frame, weights="w").outcomes
    outputs = outcomes.task.fit_score(outcomes, (frame.age.to_numpy() - 55) / 20)
    rows = np.repeat(np.arange(200), counts)
    return outcomes, outputs, Outcomes.of(outcomes.task, outcomes.values[rows]), rows


@pytest.mark.parametrize("task", TASKS)
def test_whole_weights_score_as_repeated_rows_do(task):
    outcomes, outputs, repeated, rows = weighted_and_repeated(task)
    metrics = metrics_of(outcomes.task)
    expected = Scorer(repeated, outputs[:, rows]).values(metrics)
    assert len(expected) == len(metrics)
    assert Scorer(outcomes, outputs).values(metrics) == pytest.approx(expected)
    assert outcomes.task.constant(outcomes) == pytest.approx(outcomes.task.constant(repeated), abs=0.003)

    def blended_loss(outcomes, outputs):
        return outcomes.task.loss_of_terms(outcomes, outcomes.task.loss_terms(outcomes, outputs[None]))

    level = np.full_like(outputs, outputs.mean())
    ours = blended_loss(outcomes, outputs) / blended_loss(outcomes, level)
    assert ours == pytest.approx(blended_loss(repeated, outputs[:, rows]) / blended_loss(repeated, level[:, rows]))


@pytest.mark.parametrize("task", TASKS)
def test_weighted_effects_are_those_of_repeated_rows_with_errors_clustered_by_row(task):
    outcomes, _, repeated, rows = weighted_and_repeated(task)
    terms = patients(200, task)[["age", "marker"]]
    method = EFFECTS[outcomes.task.predicts]
    ours = method(outcomes).table(terms)
    theirs = method(dataclasses.replace(repeated, units=rows)).table(terms.iloc[rows])
    assert ours.outcome.tolist() == theirs.outcome.tolist()
    np.testing.assert_allclose(ours.estimate, theirs.estimate, rtol=1e-5)
    np.testing.assert_allclose(ours.high - ours.low, theirs.high - theirs.low, rtol=0.02)


def test_weighted_hazard_ratios_are_statsmodels_for_repeated_rows():
    frame = patients(200, "survival").assign(w=np.random.default_rng(1).integers(1, 6, 200))
    # statsmodels cannot cluster rows that were censored before the first event.
    frame = frame[frame.outcome >= frame.outcome[frame.has_ended].min()]
    ours = EFFECTS["risks"](table_of(frame, weights="w").outcomes).table(frame[["age", "marker"]])
    rows = frame.loc[frame.index.repeat(frame.w)]
    theirs = PHReg(rows.outcome, rows[["age", "marker"]].to_numpy(), rows.has_ended).fit(groups=rows.index.to_numpy())
    np.testing.assert_allclose(np.log(ours.estimate), theirs.params, rtol=1e-5)
    np.testing.assert_allclose(np.log(ours.high / ours.estimate) / 1.96, theirs.bse, rtol=0.05)


def test_weighted_metrics_are_scikit_learns():
    outcomes, outputs, *_ = weighted_and_repeated("binary")
    scorer = Scorer(outcomes, outputs)
    positive = outcomes.task.target.positive
    of_risks = {"log_loss": "log_loss", "roc_auc": "roc_auc_score", "brier": "brier_score_loss"}
    of_risks["average_precision"] = "average_precision_score"
    of_calls = {name: f"{name}_score" for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1")}
    of_calls["mcc"] = "matthews_corrcoef"
    for names, answers in ((of_risks, outputs[positive]), (of_calls, scorer.decisions == positive)):
        for ours, theirs in names.items():
            expected = getattr(reference, theirs)(outcomes.values == positive, answers, sample_weight=outcomes.weights)
            assert scorer.value(METRICS[ours]) == pytest.approx(expected)
    own = choose_metric(reference.make_scorer(reference.fbeta_score, beta=1), outcomes)
    assert scorer.value(own) == pytest.approx(scorer.value(METRICS["f1"]))
    with pytest.raises(tabtrial.InputError, match="must also take sample_weight"):
        choose_metric(reference.make_scorer(lambda truth, called: np.mean(truth == called)), outcomes)


@pytest.mark.parametrize(
    "options",
    [
        {"models": "logistic"},
        {"models": "knn", "params": "knn.weights=uniform,knn.n_neighbors=40"},
        {"models": "logistic", "resampling": "smote"},
        {"models": "logistic,lightgbm,mlp", "ensembles": "blend", "winner": "blend"},
        {"models": "logistic,decision_tree", "ensembles": "stacking", "winner": "stacking"},
    ],
    ids=str,
)
def test_a_case_control_sample_gives_the_populations_risks(options):
    everybody, truth = (each[:5000] for each in population())
    model = fit(case_control(400), weights="w", min_sensitivity=0.8, **options)
    predictor = model.predictor
    risks = predictor.predict(everybody).probability_1
    assert risks.mean() == pytest.approx(truth.mean(), rel=0.2)
    is_high = risks > risks.quantile(0.8)
    assert risks[is_high].mean() == pytest.approx(truth[is_high].mean(), rel=0.25)
    assert truth[risks > predictor.threshold].sum() / truth.sum() == pytest.approx(0.8, abs=0.07)
    assert predictor.explain(everybody[:1])["(base)"][0] == pytest.approx(truth.mean(), rel=0.2)
    assert model.baselines.constant[1] == pytest.approx(population()[0].outcome.mean())
    # Plain rows of the population have not drifted, and the sample without its weights has.
    for rows, has_drifted in ((everybody, False), (case_control(1000, seed=1), True)):
        found = drift(predictor.schema, model.drift_reference, predictor.read(rows))
        assert found.Drift.isin(["moderate", "large"]).any() == has_drifted


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "mlp", "random_features"])
def test_a_fit_stops_by_the_weighted_validation_rows(name):
    prepared = prepare(patients(900).assign(w=np.arange(900) % 3 + 1), models=name, weights="w")
    family = FAMILIES[name]
    default = prepared.plan.default(family)
    rows, _ = fold_rows(prepared.dataset, FoldJob(family, default, (0,), 0, 1000), 0)
    assert rows.valid_weights.max() == pytest.approx(3 * rows.valid_weights.min())
    if name == "random_features":
        # New rows favour its strongest ridge either way, so it is shown its own.
        rows = dataclasses.replace(rows, x_valid=rows.x, y_valid=rows.y)
    # Every row is validated twice, once with the wrong class. The weights say which to believe.
    x_valid = np.concatenate([rows.x_valid, rows.x_valid])
    y_valid = np.concatenate([rows.y_valid, 1 - rows.y_valid])
    scores = []
    for pair in ([1, 1e-3], [1e-3, 1]):
        weights = np.repeat(pair, len(rows.y_valid))
        fold = dataclasses.replace(rows, x_valid=x_valid, y_valid=y_valid, valid_weights=weights, wants_stages=False)
        part = family.fit({key: value for key, value in default.items() if key not in SEARCH_PARAMS}, fold).part
        scores.append(part.scores(np.array(rows.x.T, order="C"))[-1])
    assert scores[0].std() > scores[1].std()


@pytest.mark.parametrize("task", TASKS)
def test_every_tasks_report_says_that_rows_are_weighted(task):
    outcomes, outputs, *_ = weighted_and_repeated(task)
    in_groups = dataclasses.replace(outcomes, units=np.arange(200) // 2)
    found = assess(
        Scorer(in_groups, outputs),
        metrics_of(outcomes.task)[0],
        {},
        pd.DataFrame(),
        outputs + np.array([[-5], [5]]) if task == "regression" else None,
    )
    assert all(found.estimates[name].low < value < found.estimates[name].high for name, value in found.scores.items())
    page = Document("", {"": [*summary_blocks(found, []), *performance_blocks(found)]}).files()["report.html"]
    assert "Rows are weighted" in page


def test_a_case_cohort_sample_gives_the_populations_incidence():
    cohort = patients(20_000, "survival")
    is_case = cohort.has_ended & (cohort.outcome <= 100)
    chances = np.where(is_case, 0.15, 0.02)
    sample = cohort.assign(w=1 / chances)[np.random.default_rng(0).random(len(cohort)) < chances]
    risks = fit(sample, weights="w", horizons="100,500").predictor.predict(cohort)
    outcomes = table_of(cohort, horizons="100,500").outcomes
    assert risks[["risk_100", "risk_500"]].mean().tolist() == pytest.approx(outcomes.task.constant(outcomes), rel=0.12)


def test_prediction_intervals_hold_the_population():
    random = np.random.default_rng(0)
    age = random.normal(size=20_000)
    everybody = pd.DataFrame({"age": age, "outcome": age + random.normal(size=20_000)})
    # Rows far above their prediction are sampled five times as often.
    chances = np.where(everybody.outcome - age > 1, 0.15, 0.03)
    sample = everybody.assign(w=1 / chances)[random.random(20_000) < chances]
    found = fit(sample, weights="w").predictor.predict(everybody)
    assert (everybody.outcome - found.prediction).mean() == pytest.approx(0, abs=0.1)
    assert everybody.outcome.between(found.lower, found.upper).mean() == pytest.approx(0.9, abs=0.025)


def test_intervals_cover_the_populations_scores():
    everybody, risk = population()

    def scorer(rows, weights):
        outcomes = dataclasses.replace(Outcomes.of(BINARY, everybody.outcome.to_numpy()[rows]), weights=weights)
        return Scorer(outcomes, np.array([1 - risk[rows], risk[rows]]), (risk[rows] > 0.05).astype(int))

    truth = scorer(everybody.index, np.ones(len(everybody))).values(metrics_of(BINARY))
    truth["net_benefit"] = np.mean((risk > 0.05) * np.where(everybody.outcome, 1, -0.05 / 0.95))
    covered = []
    for seed in range(30):
        sample = case_control(150, seed)
        found = assess(scorer(sample.index, sample.w.to_numpy()), METRICS["log_loss"], {}, pd.DataFrame(), None)
        estimates = found.estimates | {"net_benefit": found.net_benefits[0].model}
        covered.append({name: estimates[name].low <= value <= estimates[name].high for name, value in truth.items()})
    rates = pd.DataFrame(covered).mean()
    assert rates.min() >= 0.8, rates
    assert rates.mean() >= 0.93, rates


def test_a_precision_without_false_alarms_allows_for_a_heavy_one():
    is_case = np.arange(200) < 100
    called = np.arange(200) < 20
    share = Share.of(is_case, called, None, np.where(is_case, 1.0, 50.0), (is_case, ~is_case))
    low = wilson(20, 20)[0]
    assert share.limits == pytest.approx((low / (low + 50 * (1 - low)), 1))


@pytest.mark.parametrize("task", TASKS)
def test_the_scale_of_the_weights_does_not_matter(task):
    frame = patients(120, task)
    weights = np.random.default_rng(0).uniform(1, 9, 120)
    small, large = (fit(frame.assign(w=weights * scale), weights="w").predictor for scale in (1e-12, 1e200))
    np.testing.assert_allclose(small.predict(frame).iloc[:, 1:], large.predict(frame).iloc[:, 1:], rtol=1e-3)
    equal = fit(frame.assign(w=0.3), weights="w").predictor
    pd.testing.assert_frame_equal(equal.predict(frame), fit(frame).predictor.predict(frame))


@given(st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=50), st.integers(0, 99))
def test_rows_are_repeated_as_often_as_their_weights(weights, seed):
    weights = np.array(weights)
    counts = np.bincount(drawn_by_weight(weights, seed), minlength=len(weights))
    assert counts.sum() == len(weights)
    assert np.abs(counts - relative(weights)).max() <= 1


def test_the_weights_are_no_feature_and_no_leak_and_name_the_rarer_class():
    sample = case_control(100).replace({"outcome": {0: "well", 1: "ill"}})
    sample = sample.drop(sample.index[sample.outcome == "well"][:30])
    table = table_of(sample, weights="w", allow="w")
    assert table.ignored == {"w": "the sampling weights"}
    assert not find_leaks(table, ())
    assert table.outcomes.task.positive_label == "ill"
    assert len(np.unique(table.outcomes.subjects)) == len(sample)


@pytest.mark.parametrize(
    ("cell", "message"),
    [(None, "blank.* in 1 row"), (-1, "negative in 1 row"), (np.inf, "'w'"), ("heavy", "'w'"), (1e30, "factor")],
)
def test_a_bad_weight_is_refused(cell, message):
    with pytest.raises(tabtrial.InputError, match=message):
        table_of(patients(60).assign(w=[cell, *np.linspace(1, 2, 59)]), weights="w")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "ward"}, "needs numbers"),
        ({"weights": "outcome"}, "another role"),
        ({"weights": "age", "group": "age"}, "another role"),
        ({"weights": "nought"}, "above zero"),
        ({"weights": "absent"}, "weights column"),
    ],
)
def test_a_column_that_cannot_hold_weights_is_refused(options, message):
    with pytest.raises(tabtrial.InputError, match=message):
        table_of(patients(60).assign(nought=0), **options)


def test_rows_without_weight_or_outcome_are_left_out():
    frame = patients(60).assign(w=[0, np.nan, *range(1, 59)])
    frame.loc[:1, "outcome"] = ["unheard of", None]
    table = table_of(frame, weights="w")
    assert table.target.classes == ["ill", "well"]
    assert table.outcomes.weights == pytest.approx(relative(np.arange(1, 59)))
    assert {"zero_weight", "no_target", "weighted"} <= {finding.code for finding in table.findings}


def test_a_search_knows_other_weights_from_its_own():
    weights = np.arange(1, 61)
    own, rescaled, other = (
        prepare(patients(60).assign(w=each), weights="w").dataset.fingerprint()
        for each in (weights, weights * 7.3, weights[::-1])
    )
    assert own == rescaled != other


def test_the_estimators_take_sample_weight():
    sample = case_control(300)
    everybody, truth = population()
    columns = ["marker", "size"]
    estimator = tabtrial.AutoClassifier(trials=1, models="logistic", folds=3)
    estimator.fit(sample[columns], sample.outcome, sample_weight=sample.w)
    assert estimator.predict_proba(everybody[columns])[:, 1].mean() == pytest.approx(truth.mean(), rel=0.2)
    assert not estimator.ignored_


def test_compare_and_features_score_the_population(folder):
    sample = case_control(150).drop(columns=["size", "noise"])
    options = {"weights": "w", "models": "logistic", "trials": 1, "outer_folds": 2, "repeats": 1, "jobs": 1}
    # The log loss of the sample itself would be above 0.5.
    assert tabtrial.compare(sample, "outcome", resampling="none", **options)["results"][0]["scores"]["log_loss"] < 0.1
    found = tabtrial.features(sample, "outcome", **options)
    assert found["models"]["logistic"]["single"][0]["value"] < 0.1
    assert found["odds_ratios"][0]["low"] > 1

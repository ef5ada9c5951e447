"""Each caution is given where it is due, in words that hold, and seldom otherwise."""

import dataclasses

import numpy as np
import pytest
from follow_up import outcomes_of
from sound_models import (
    BINARY,
    NUMERIC,
    SOUND,
    assessed,
    binary,
    case_control,
    false_alarms,
    many_classes,
    numbers,
    risks,
)

from tabtrial.evaluation.calibration import miscalibration
from tabtrial.evaluation.intervals import has_heavy_tail
from tabtrial.metrics.scorer import Scorer
from tabtrial.report.cautions import performance_cautions
from tabtrial.report.performance import plain_words
from tabtrial.tasks import task_of
from tabtrial.tasks.outcomes import Outcomes


def cautions(made, training=None, **options):
    scorer, bounds = made
    return " ".join(performance_cautions(assessed(scorer, bounds, (training or made)[0], **options)))


def words(scorer, bounds=None, **options):
    return " ".join(plain_words(assessed(scorer, bounds, scorer, **options)))


def calls(truth, called):
    return Scorer(Outcomes.of(BINARY, truth), np.array([0.9 - 0.8 * called, 0.1 + 0.8 * called]))


@pytest.mark.parametrize("n_events", [31, 100])
def test_a_sensitivity_of_65_in_men_and_97_in_women(n_events):
    place = np.tile(np.arange(3 * n_events), 2)
    sex = np.repeat(["male", "female"], 3 * n_events)
    called = place < np.where(sex == "male", 0.65, 0.97) * n_events - 0.5
    found = cautions((calls(place < n_events, called), None), columns={"sex": sex})
    assert "Performance differs by sex: sensitivity is 65% (" in found
    assert "where sex is male, against 97% where it is female" in found
    assert "even if the risks are right" not in found


def test_a_gap_that_right_risks_imply_is_explained():
    scorer, _ = binary(2000, 0)
    is_old = scorer.outputs[1] + np.random.default_rng(1).normal(0, 0.3, 2000) > 0.4
    found = cautions((scorer, None), columns={"age": np.where(is_old, "old", "young")})
    assert "where age is young, against" in found
    assert "even if the risks are right" in found


@pytest.mark.parametrize(
    ("make", "measure"),
    [
        (lambda: binary(600, 0), "roc_auc"),
        (lambda: many_classes(600, 0, n_classes=4), "accuracy"),
        (lambda: numbers(600, 0), "mae"),
        (lambda: numbers(600, 0), "coverage"),
        (lambda: risks(2000, 0), "uno_c"),
    ],
)
def test_a_subgroup_that_gets_other_rows_predictions(make, measure):
    scorer, bounds = make()
    rows = np.arange(len(scorer.outcomes))
    is_rural = rows % 3 == 0
    source = np.where(is_rural, np.roll(rows, 1), rows)
    mixed = (Scorer(scorer.outcomes, scorer.outputs[:, source]), None if bounds is None else bounds[:, source])
    found = assessed(*mixed, scorer, {"place": np.where(is_rural, "rural", "urban")})
    assert {gap.subgroup.level for gap in found.gaps} == {"rural"}
    assert measure in [gap.measure for gap in found.gaps]
    assert "where place is rural, against" in " ".join(performance_cautions(found))


def test_a_subgroup_whose_errors_cancel_anothers():
    scorer, bounds = numbers(400, 0)
    is_male = np.arange(400) % 2 == 0
    shifted = Scorer(scorer.outcomes, scorer.outputs + np.where(is_male, 0.9, -0.9))
    found = cautions((shifted, bounds), columns={"sex": np.where(is_male, "m", "f")})
    assert "where sex is m, the predictions of outcome are too high" in found
    assert "miscalibrated" not in found


@pytest.mark.parametrize(
    ("make", "faults", "fault"),
    [
        (binary, {"intercept": 1.8}, "probabilities of outcome = 'ill' are too low"),
        (binary, {"intercept": -1.0}, "are too high"),
        (case_control, {"intercept": 1.0}, "are too low"),
        (many_classes, {"boost": 1.5}, "probabilities of outcome = 'class 0' are too low"),
        (numbers, {"bias": 1.0}, "predictions of outcome are too low"),
    ],
)
def test_outcomes_that_moved_away_from_the_predictions(make, faults, fault):
    found = cautions(make(500, 0, **faults), training=make(2000, 1))
    assert fault in found
    assert "The outcome has shifted" in found


def test_the_intercept_that_is_quoted_is_the_true_one():
    (misfit,) = miscalibration(binary(20_000, 0, intercept=1.8)[0])
    assert misfit.intercept == pytest.approx(1.8, abs=0.06)


def test_risks_that_are_too_low_and_risks_that_have_changed():
    assert "the risks by 2 are too low" in cautions(risks(1000, 0, factor=0.5))
    assert "has shifted: the risk of status = 1 by" in cautions(risks(1000, 0), risks(1000, 1, "competing events"))


def test_a_shift_that_the_model_predicts_is_no_miscalibration():
    found = cautions(binary(600, 0, level=1), training=binary(600, 1))
    assert "has shifted: the share with outcome = 'ill'" in found
    assert "miscalibrated" not in found


@pytest.mark.parametrize(
    ("made", "fault"),
    [
        (binary(800, 0, level=0, slope=0.4), "too extreme"),
        (binary(800, 0, level=0, slope=2), "too close to the average"),
        (numbers(300, 0, slope=0.6), "too extreme"),
    ],
)
def test_a_wrong_slope(made, fault):
    assert fault in cautions(made)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_intervals_that_hold_4_percent_at_any_scale(scale):
    scorer, bounds = numbers(2000, 0, bias=3.4)
    scaled = Scorer(Outcomes.of(NUMERIC, scale * scorer.outcomes.values), scale * scorer.outputs)
    found = cautions((scaled, scale * bounds))
    assert "90% prediction intervals held only 3.9%" in found
    assert "are too low" in found


def test_a_missed_sensitivity_is_a_caution_only_beyond_chance():
    truth = np.arange(300) < 100
    assert "misses --min-sensitivity 0.9" in cautions((calls(truth, np.arange(300) < 75), None), min_sensitivity=0.9)
    nearly = calls(truth, np.arange(300) < 88)
    assert "--min-sensitivity" not in cautions((nearly, None), min_sensitivity=0.9)
    assert "short of the 90" in words(nearly, min_sensitivity=0.9)


@pytest.mark.parametrize("name", SOUND)
def test_sound_models_seldom_get_a_caution(name):
    assert sum(false_alarms(name, seed)["any"] for seed in range(50)) <= 5


def test_the_summary_gives_the_threshold_and_the_true_alarms():
    scorer = calls(np.arange(100) < 30, np.arange(100) < 40)
    found = dataclasses.replace(assessed(scorer, None, scorer), threshold=0.25)
    assert "above a probability of 0.25. Here it raised 40 alarms (40% of the rows), of which 30 were true: 75% (" in (
        " ".join(plain_words(found))
    )


def test_true_alarms_allow_for_censoring():
    scorer, _ = risks(4000, 0)
    task = task_of(dataclasses.replace(scorer.outcomes.task.target, threshold=0.5))
    text = words(Scorer(dataclasses.replace(scorer.outcomes, task=task), scorer.outputs))
    quoted = int(text.partition("Allowing for censoring, ")[2].partition("%")[0])
    assert quoted == pytest.approx(100 * scorer.outputs[-1, scorer.outputs[-1] >= 0.5].mean(), abs=4)


@pytest.mark.parametrize(
    ("scorer", "expected"),
    [
        (calls(np.zeros(20, bool), np.zeros(20, bool)), "No row has outcome = 'ill'"),
        (calls(np.ones(20, bool), np.arange(20) < 1), "raised 1 alarm (5% of the rows), of which 1 was true"),
        (calls(np.arange(2) < 1, np.arange(2) < 1), "too few or too alike to tell"),
        (Scorer(Outcomes.of(NUMERIC, np.ones(20)), np.arange(20.0)[None]), "no variance to explain"),
        (Scorer(Outcomes.of(NUMERIC, np.arange(20)), np.full((1, 20), 99.0)), "explain none of the variance"),
        (Scorer(outcomes_of(np.full(20, 0.1), np.zeros(20)), np.full((3, 20), 0.2)), "do not define its Brier"),
    ],
)
def test_sentences_hold_where_a_score_is_not_defined(scorer, expected):
    text = words(scorer) + cautions((scorer, None))
    assert expected in text
    assert "nan" not in text
    assert "not defined" not in text


@pytest.mark.parametrize(
    ("draw", "true_rmse", "least", "most"),
    [
        (lambda random: random.normal(size=500), 1, 0, 0),
        (lambda random: random.laplace(size=500), np.sqrt(2), 0, 0),
        (lambda random: random.lognormal(0, 1.5, 500) - np.exp(1.125), np.sqrt(np.exp(4.5) - np.exp(2.25)), 36, 40),
    ],
    ids=["normal", "laplace", "lognormal"],
)
def test_an_rmse_whose_interval_cannot_be_trusted_gets_a_caution(draw, true_rmse, least, most):
    n_cautioned = 0
    n_silent_misses = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        predictions = 10 * random.normal(size=500)
        scorer = Scorer(Outcomes.of(NUMERIC, predictions + draw(random)), predictions[None])
        found = assessed(scorer, None, scorer)
        is_cautioned = "A few large errors" in " ".join(performance_cautions(found))
        n_cautioned += is_cautioned
        n_silent_misses += found.estimates["rmse"].high < true_rmse and not is_cautioned
    assert least <= n_cautioned <= most
    assert n_silent_misses <= 3


def test_a_few_rows_of_great_weight_make_a_heavy_tail():
    errors = np.random.default_rng(0).normal(size=500)
    assert not has_heavy_tail(errors, np.ones(500))
    assert has_heavy_tail(errors, np.where(np.arange(500) < 12, 200, 1))

"""The censoring-weighted scores, against scikit-survival's and against plain loops."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from follow_up import HORIZONS, outcomes_of, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

from tabtrial.evaluation.predictions import constant_scorer
from tabtrial.metrics import METRICS
from tabtrial.metrics.scorer import Scorer

NAMES = ("brier", "time_auc", "uno_c")


@pytest.fixture(scope="module")
def reference():
    return json.loads(Path(__file__).with_name("survival_reference.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_scores_equal_scikit_survivals(reference, name):
    scorer = Scorer(outcomes_of(reference["times"], reference["endings"]), np.array(reference["risks"]))
    np.testing.assert_allclose(scorer.horizon_scores.named(name)[0], reference[name], rtol=1e-10)
    overall = reference[name][-1] if name == "uno_c" else np.mean(reference[name])
    assert scorer.value(METRICS[name]) == pytest.approx(overall)


@pytest.mark.parametrize(("endings", "estimate"), [("endings", "kaplan_meier"), ("kinds", "aalen_johansen")])
def test_the_constant_equals_scikit_survivals_curve(reference, endings, estimate):
    outcomes = outcomes_of(reference["times"], reference[endings])
    np.testing.assert_allclose(outcomes.task.constant(outcomes), reference[estimate], rtol=1e-10)


def by_loops(times, endings, risks, horizon):
    def observed_until(time):
        chance = 1.0
        for earlier in np.unique(times[times < time]):
            n_censored = np.sum((times == earlier) & (endings == 0))
            if n_censored:
                chance *= 1 - n_censored / (n_censored + np.sum(times > earlier))
        return chance

    observed = np.array([observed_until(time) for time in times])
    has_ended = (times <= horizon) & (endings > 0)
    weights = np.where(has_ended, 1 / observed, (times >= horizon) / observed_until(horizon))
    is_case = has_ended & (endings == 1)
    areas = []
    pairs = []
    for case in np.flatnonzero(is_case):
        for other in range(len(times)):
            won = (np.sign(risks[case] - risks[other]) + 1) / 2
            if not is_case[other]:
                areas.append((won, weights[case] * weights[other]))
            if times[other] > times[case] or (times[other] == times[case] and endings[other] != 1):
                pairs.append((won, weights[case] ** 2))
            elif endings[other] == 2:
                pairs.append((won, weights[case] / observed[other]))
    return {
        "brier": np.mean(weights * (risks - is_case) ** 2),
        "time_auc": np.average([won for won, _ in areas], weights=[weight for _, weight in areas]),
        "uno_c": np.average([won for won, _ in pairs], weights=[weight for _, weight in pairs]),
    }


def tied_rows(seed, n=40):
    random = np.random.default_rng(seed)
    times = np.append([1, 5, 5], random.integers(0, 6, n - 3))
    endings = np.append([1, 0, 0], random.integers(0, 3, n - 3))
    return times, endings, random.integers(0, 8, n) / 8


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_ties_and_competing_events_are_scored_as_plain_loops_do(seed):
    times, endings, risks = tied_rows(seed)
    scorer = Scorer(outcomes_of(times, endings, [3]), risks[None])
    assert scorer.values(METRICS[name] for name in NAMES) == pytest.approx(by_loops(times, endings, risks, 3))
    assert scorer.outcomes.mean_loss(risks[None]) == pytest.approx(scorer.value(METRICS["brier"]))


@pytest.mark.parametrize("name", NAMES)
def test_weights_and_resamples_count_as_repeated_rows(name):
    times, endings, risks = tied_rows(1, 80)
    counts = np.random.default_rng(0).integers(0, 4, 80)
    outcomes = outcomes_of(times, endings, [3])
    rows = np.repeat(np.arange(80), counts)
    expected = Scorer(outcomes[rows], risks[None, rows]).value(METRICS[name])
    weighted = dataclasses.replace(outcomes, weights=counts / 7)
    assert Scorer(weighted, risks[None]).value(METRICS[name]) == pytest.approx(expected)
    assert Scorer(outcomes, risks[None], resamples=counts[None]).value(METRICS[name]) == pytest.approx(expected)


def test_follow_up_that_ends_exactly_at_the_horizon_has_reached_it():
    until_event = np.random.default_rng(0).exponential(2, 200)
    outcomes = outcomes_of(np.minimum(until_event, 2), until_event <= 2, [2])
    brier = Scorer(outcomes, np.full((1, 200), 0.3)).value(METRICS["brier"])
    assert brier == pytest.approx(np.mean((0.3 - (until_event <= 2)) ** 2))


def test_the_weighted_score_is_that_of_rows_that_were_never_censored():
    frame, truth = simulated("heavy censoring", 40_000)
    scorer = Scorer(outcomes_of(frame.outcome, frame.status), truth.T)
    np.testing.assert_allclose(scorer.horizon_scores.named("brier")[0], (truth * (1 - truth)).mean(axis=0), atol=0.006)


def test_a_horizon_past_the_rows_follow_up_is_left_out_and_no_subgroup_hides_that():
    frame, truth = simulated("heavy censoring", 2000)
    is_short = np.arange(2000) < 1000
    is_cut = is_short & (frame.outcome > 1.5)
    scorer = Scorer(outcomes_of(frame.outcome.mask(is_cut, 1.5), frame.status.mask(is_cut, 0)), truth.T)
    short = scorer.subset(is_short)
    by_horizon = short.horizon_scores.named("brier")[0]
    assert np.isnan(by_horizon).tolist() == [False, False, True]
    assert short.value(METRICS["brier"]) == pytest.approx(by_horizon[:2].mean())
    assert scorer.subgroup(is_short).values(METRICS[name] for name in NAMES) == {}


def test_rows_of_different_folds_are_not_ranked_against_each_other():
    frame, _ = simulated("competing events", 300)
    outcomes = outcomes_of(frame.outcome, frame.status)
    folds = np.arange(300) % 3
    outputs = constant_scorer(np.array(HORIZONS) / 4, outcomes).outputs + folds / 10
    assert Scorer(outcomes, outputs, folds=folds).values(map(METRICS.get, NAMES[1:])) == pytest.approx(
        {"time_auc": 0.5, "uno_c": 0.5}
    )


def test_a_subset_keeps_its_rows_folds():
    frame, truth = simulated("competing events", 300)
    folds = np.arange(300) % 3
    part = Scorer(outcomes_of(frame.outcome, frame.status), truth.T, folds=folds).subset(np.arange(200))
    assert part.folds.tolist() == folds[:200].tolist()
    assert 0 < part.value(METRICS["brier"]) < 0.25

"""Censoring that goes with the risk, in synthetic cohorts whose true risks are known."""

import re

import numpy as np
import pandas as pd
import pytest
from follow_up import HORIZONS, outcomes_of
from tables import QUICK

import tabtrial
from tabtrial.tasks.dropout import dropout_trend


def cohort(n, dropout, seed=0):
    """A table, and its true risks. With `dropout` above 0, the sick leave first; below 0, the well."""
    random = np.random.default_rng(seed)
    marker = random.normal(size=n)
    rate = 0.4 * np.exp(marker)
    until_event = random.exponential(1 / rate)
    until_censored = random.exponential(2 * np.exp(-dropout * marker))
    columns = {"marker": marker, "years": np.minimum(until_event, until_censored), "died": until_event < until_censored}
    return pd.DataFrame(columns), -np.expm1(-np.outer(HORIZONS, rate))


@pytest.mark.parametrize("dropout", [-1, 0, 1])
def test_calibration_leaves_the_true_risks_as_they_are(dropout):
    frame, truth = cohort(40_000, dropout)
    outcomes = outcomes_of(frame.years, frame.died)
    calibrated = outcomes.task.calibration(outcomes, truth, 0).apply(truth)
    assert np.abs(calibrated - truth).mean(axis=1).max() < 0.007


def test_a_band_that_nobody_was_followed_in_joins_its_neighbour():
    risks = np.tile(np.linspace(0.1, 0.9, 600), (3, 1))
    times = np.where(risks[0] > 0.8, 0.7, 3.0)
    outcomes = outcomes_of(times, np.arange(600) % 3 == 0)
    for status in outcomes.task.statuses_by_risk(outcomes, risks).values():
        assert status.weights.sum() == pytest.approx(600)


def test_the_trend_is_a_standard_normal_where_censoring_is_unrelated_to_the_risk():
    trends = []
    for seed in range(200):
        frame, truth = cohort(300, 0, seed)
        outcomes = outcomes_of(frame.years, frame.died)
        trends.append(dropout_trend(outcomes.task.censoring(outcomes), truth[-1], HORIZONS[-1]))
    assert np.mean(trends) == pytest.approx(0, abs=0.2)
    assert np.std(trends) == pytest.approx(1, abs=0.15)


def test_a_score_that_dropout_flatters_gets_a_caution_with_the_right_one(folder):
    options = QUICK | {"event": "died", "horizons": "0.5,1,2", "models": "cox", "name": "cohort", "test_size": 0.2}
    result = tabtrial.run(cohort(2000, 0)[0], "years", **options)
    assert result.reason.startswith("it beats a Kaplan-Meier estimate")
    assert not any("censored sooner" in caution for caution in result.cautions)

    later, truth = cohort(10_000, 1, seed=1)
    found = tabtrial.evaluate("cohort", later)
    (caution,) = [caution for caution in found["cautions"] if "higher risk were censored sooner" in caution]
    best_brier = np.mean(truth * (1 - truth))
    assert found["test"]["brier"] < best_brier - 0.008
    assert float(re.search(r"Brier score is (0\.\d+)", caution)[1]) == pytest.approx(best_brier, abs=0.006)

    too_short = later.assign(years=later.years.clip(upper=0.2), died=later.died & (later.years < 0.2))
    assert "not defined" not in " ".join(tabtrial.evaluate("cohort", too_short)["summary"])

"""Event columns and follow-up times as people write them, where a wrong reading would show in no score."""

import numpy as np
import pandas as pd
import pytest

import tabtrial
from tabtrial.config import TableOptions
from tabtrial.data.table import load_table
from tabtrial.data.target import read_outcomes
from tabtrial.predictor.conventions import NO_HINTS
from tabtrial.tasks.censoring import endings_of

N_ROWS = 240


def cohort(labels=(0, 1), name="status"):
    random = np.random.default_rng(0)
    days = random.integers(1, 2500, N_ROWS)
    return pd.DataFrame({"days": days, name: list(labels) * (N_ROWS // len(labels)), "age": random.normal(size=N_ROWS)})


def load(frame, **options):
    return load_table(frame, TableOptions.parse({"target": "days", "event": frame.columns[1], **options}))[0]


def first_endings(table, count):
    return endings_of(table.outcomes.values)[:count].tolist()


@pytest.mark.parametrize(
    "name",
    [
        *("alive_status", "censor_status", "vital_status", "SurvivalStatus", "no_event", "not_dead"),
        *("iscensored", "oscens", "cen", "zensiert", "censurado", "ongoing", "lost_to_followup"),
    ],
)
def test_a_flag_whose_name_may_turn_it_round_is_not_guessed(name):
    with pytest.raises(tabtrial.InputError, match="its name suggests"):
        load(cohort(name=name))
    assert first_endings(load(cohort(name=name), censored=1), 2) == [1, 0]


@pytest.mark.parametrize("name", ["status", "OS_STATUS", "survival_event", "graft_lost", "event_no", "centre_death"])
def test_a_flag_with_a_plain_name_is_one_for_the_event(name):
    assert first_endings(load(cohort(name=name)), 2) == [0, 1]


@pytest.mark.parametrize(
    ("labels", "doubtful", "certain", "endings"),
    [
        (["lost", "functioning"], {}, {"censored": "functioning"}, [1, 0]),
        (["dead", "alive", "moved"], {"positive": "dead"}, {"censored": "alive,moved"}, [1, 0, 0]),
        (["dead", "alive", "moved"], {"positive": "dead", "censored": "moved"}, {"censored": "moved,alive"}, [1, 0, 0]),
        (["dead", "alive", "Withdrew"], {"positive": "dead"}, {"positive": "dead", "censored": "alive"}, [1, 0, 2]),
        ([0, 1, 9], {"positive": 1, "censored": 9}, {"censored": "0,9"}, [0, 1, 0]),
        (
            [0, 1, 2],
            {"positive": 1, "censored": 2},
            {"positive": 1, "censored": 2, "merge_classes": "other=0"},
            [2, 1, 0],
        ),
        (["yes", None, None, "no"], {}, {"censored": "no,blank"}, [1, 0, 0, 0]),
        (["yes", None, None, "no"], {"positive": "yes"}, {"censored": "no"}, [1, 0, 1, 0]),
    ],
)
def test_a_label_that_may_mean_censored_is_asked_about(labels, doubtful, certain, endings):
    with pytest.raises(tabtrial.InputError, match="--censored"):
        load(cohort(labels), **doubtful)
    assert first_endings(load(cohort(labels), **certain), len(labels)) == endings


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_a_time_that_only_the_events_have_is_refused_in_training_and_later(filler):
    frame = cohort()
    until_death = frame.assign(days=frame.days.where(frame.status == 1, filler))
    with pytest.raises(tabtrial.InputError, match="no time for 100% of the rows that are censored"):
        load(until_death)
    with pytest.raises(tabtrial.InputError, match="no time for 100% of the rows that are censored"):
        read_outcomes(load(frame).target, until_death, NO_HINTS)


def test_times_that_are_missing_alike_for_every_ending_are_left_out():
    frame = cohort()
    assert len(load(frame.assign(days=frame.days.mask(frame.index < 80))).outcomes) == N_ROWS - 80


@pytest.mark.parametrize(
    ("target", "name", "severities"),
    [
        ("futime", "died", ["blocks_promotion"]),
        ("time", "status", ["warning"]),
        ("duration", "marital_status", []),
        ("cost", "died", []),
    ],
)
def test_a_regression_of_a_follow_up_time_is_pointed_to_event(target, name, severities):
    findings = tabtrial.inspect(cohort(name=name).rename(columns={"days": target}), target)["findings"]
    assert [finding["severity"] for finding in findings if "--event" in finding["message"]] == severities

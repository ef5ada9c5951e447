"""Reading a follow-up time, its event column and its horizons."""

import numpy as np
import pandas as pd
import pytest

import tabtrial
from tabtrial.cli import printing
from tabtrial.config import TableOptions
from tabtrial.data.leaks import find_leaks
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


@pytest.mark.parametrize(
    ("labels", "options", "endings"),
    [
        ([0, 1], {}, [0, 1]),
        ([1.0, 0.0], {}, [1, 0]),
        ([True, False], {}, [1, 0]),
        (["Yes", "no"], {}, [1, 0]),
        (["dead", "alive"], {}, [1, 0]),
        (["Censored", "relapse"], {}, [0, 1]),
        (["dead", "alive", "lost"], {}, [1, 0, 0]),
        ([1, 1], {}, [1, 1]),
        ([1, 2], {"positive": 2}, [0, 1]),
        ([1, 2], {"censored": 1}, [0, 1]),
        ([1, 2], {"censored": "none", "positive": 1}, [1, 2]),
        ([0, 1, 2], {"positive": 2}, [0, 2, 1]),
        ([0, 1, 2], {"censored": "0,1"}, [0, 0, 1]),
        ([0, 1, 2], {"merge_classes": "any=1|2"}, [0, 1, 1]),
        (["died", None], {"censored": "blank"}, [1, 0]),
    ],
)
def test_the_event_column_means_the_same_in_training_and_later(labels, options, endings):
    frame = cohort(labels)
    table = load(frame, **options)
    assert endings_of(table.outcomes.values)[: len(labels)].tolist() == endings
    assert table.features == ["age"]
    np.testing.assert_array_equal(read_outcomes(table.target, frame, NO_HINTS), table.outcomes.values)


@pytest.mark.parametrize(
    ("frame", "options", "advice"),
    [
        (cohort([1, 2]), {}, "Pass --censored"),
        (cohort([1, 2, 3]), {"positive": 3}, "Pass --censored"),
        (cohort(["relapse", "death"]), {"positive": "death"}, "--censored none"),
        (cohort([1, None]), {}, "--censored blank"),
        (cohort(name="censored"), {}, "its name suggests"),
        (cohort(["yes", "no"], name="is_alive"), {}, "its name suggests"),
        (cohort([0, 1, 2]), {}, "Name the one to predict with --positive"),
        (cohort([0, 0]), {}, "There are no events"),
        (cohort(range(60)), {}, "has 60 different values"),
        (cohort().assign(days=lambda frame: frame.days - 100), {}, "is negative in"),
        (cohort().assign(days=pd.date_range("2020", periods=N_ROWS)), {}, "holds dates"),
        (cohort(), {"horizons": "365,2600"}, "2600 is past follow-up.*such as 1825"),
        (cohort(), {"horizons": "0.5"}, "no events by the horizon 0.5"),
        (cohort(), {"horizons": "5y"}, "numbers above 0"),
        (cohort(), {"horizons": "365,365.0"}, "different times"),
        (cohort(), {"task": "regression"}, "cannot go with --task"),
        (cohort(), {"drop": "status"}, "is the event"),
        (cohort(), {"event": None, "horizons": "365"}, "needs --event"),
    ],
)
def test_what_is_wrong_or_uncertain_is_refused_with_advice(frame, options, advice):
    with pytest.raises(tabtrial.InputError, match=advice):
        load(frame, **options)


def test_rows_of_unknown_ending_are_left_out_with_a_warning():
    table = load(cohort(["1", "0", None, "unknown"]))
    assert len(table.outcomes) == N_ROWS // 2
    assert "no_target" in [finding.code for finding in table.findings]


def test_horizons_keep_their_spelling_and_default_to_round_times():
    assert load(cohort(), horizons="1825,365.0").target.horizons == {"365.0": 365, "1825": 1825}
    assert list(load(cohort()).target.horizons) == ["365", "730", "1825"]
    in_months = cohort().assign(days=lambda frame: frame.days / 30).rename(columns={"days": "os_months"})
    assert list(load(in_months, target="os_months").target.horizons) == ["12", "24", "60"]


def test_times_may_be_durations():
    frame = cohort().assign(days=lambda frame: pd.to_timedelta(frame.days, "D"))
    assert load(frame, horizons="365,730 days").target.horizons == {"365": 365, "730 days": 730}


def test_with_a_time_split_the_default_horizons_suit_the_latest_rows():
    frame = cohort().assign(entry=np.arange(N_ROWS) * 10.5)
    frame["days"] = np.minimum(frame.days // 3, 2600 - frame.entry).round()
    assert max(load(frame, time="entry").target.horizons.values()) <= 365


def test_a_column_that_gives_away_the_event_or_its_time_is_a_leak():
    frame = cohort().assign(years=lambda frame: frame.days / 365.25)
    frame["cause"] = np.where(frame.status, "heart", None)
    assert {finding.column for finding in find_leaks(load(frame), ())} == {"years", "cause"}


@pytest.mark.parametrize(
    ("name", "target", "is_found"),
    [
        ("futime", "death", True),
        ("Follow-up (months)", "outcome", True),
        ("days_to_death", "y", True),
        ("time", "DEATH_EVENT", True),
        ("duration", "credit_class", False),
        ("days_in_hospital", "death", False),
        ("diagtime", "death", False),
        ("year", "death", False),
    ],
)
def test_a_classification_with_a_follow_up_time_is_pointed_to_event(name, target, is_found):
    frame = cohort(name=target)
    frame[name] = frame.pop("days") // (1 + frame[target])
    table = load_table(frame, TableOptions.parse({"target": target}))[0]
    found = [finding for finding in find_leaks(table, ()) if "--event" in finding.message]
    assert [finding.column for finding in found] == [name] * is_found
    assert find_leaks(table, (name,)) == []


def test_inspect_shows_the_event_column_and_the_horizons():
    found = tabtrial.inspect(cohort(["dead", "alive", "alive"]), target="days", event="status")
    assert found["columns"]["status"]["counts"] == {"alive": 160, "dead": 80}
    assert "risk of status = 'dead' by 365, 730, 1825" in printing.inspection(found)

"""Whole runs with --readable and --max-columns, and the readable model beside any other."""

import contextlib
import itertools
import shlex
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import QUICK, cli, fit, patients, prepare

import tabtrial
from tabtrial.cli.parser import parse
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.training.fitting import fit_model

READABLE = QUICK | {"models": ()}


def test_a_default_run_prices_a_readable_model_and_its_command_registers_one(folder):
    frame = patients(300)
    frame.to_csv("the ward.csv", index=False)
    result = tabtrial.run("the ward.csv", "outcome", name="ward", missing="-9", drop="dose", **QUICK)
    found = result.readable
    assert found["gain"]["log_loss"] == pytest.approx(found["scores"]["log_loss"] - result.test["log_loss"])
    assert found["intervals"]["log_loss"][0] < found["gain"]["log_loss"] < found["intervals"]["log_loss"][1]
    assert found["command"] in repr(result)
    assert str(folder) not in found["command"]
    assert "A readable alternative" in Path(result.report).read_text()
    with pytest.raises(tabtrial.InputError, match="--readable equation"):
        tabtrial.export("ward", format="sql")

    _, arguments, options = parse(shlex.split(found["command"])[1:])
    del options["json"]
    result = tabtrial.run(*arguments, **options)
    assert result.promoted
    assert result.evaluation == "nested"
    assert result.readable is None
    assert result.test["log_loss"] == pytest.approx(found["scores"]["log_loss"], abs=0.01)
    page = Path(result.report).read_text()
    for words in ("Chosen in resamples", "worked example", "minimum sample size", "served exactly as printed"):
        assert words in page
    assert "were calibrated" not in page

    needed = frame[list(result.features)]
    cli("export", result.name, "--format", "sql", "-o", "model.sql")
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        needed.to_sql("input_rows", connection)
        replied = pd.read_sql(Path("model.sql").read_text(), connection)
    pd.testing.assert_frame_equal(replied, tabtrial.predict(result.name, needed), check_dtype=False)
    assert tabtrial.export(result.name, "model.xlsx").stat().st_size


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("binary", {"models": "logistic,extra_trees", "ensembles": "blend", "nested": 2}),
        ("regression", {"time": "day"}),
        ("survival", {"event": "has_ended", "models": (), "readable": "points", "time": "day"}),
        ("multiclass", {"models": (), "readable": "curves", "test_size": 0.3}),
    ],
)
def test_the_registered_model_needs_no_more_columns_than_allowed(folder, task, options):
    frame = patients(400, task).assign(day=np.arange(400))
    if "time" not in options:
        del frame["day"]
    result = tabtrial.run(frame, "outcome", name="few", max_columns=2, **(QUICK | options))
    assert result.promoted
    assert set(result.features) == set(tabtrial.load("few").schema.names) == {"age", "marker"}
    assert "ward" in result.ignored
    later = patients(200, task, seed=1).drop(columns=["dose", "ward", "smoker"])
    assert tabtrial.evaluate("few", later)["rows"] == 200
    assert tabtrial.monitor("few", later)["drifted"] == []


def test_columns_are_chosen_inside_each_fold(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(90, 400))).add_prefix("x").assign(outcome=random.random(90) < 0.5)
    prepared = prepare(frame, max_columns=4)
    winner = fit_model(prepared, InlineExecutor(), Cache(tmp_path), Budget()).winner
    used = [frozenset(curves.source.tolist()) for curves in winner.ensemble.members[0].curves]
    assert [len(each) for each in used] == [4, 4, 4]
    assert len(set(used)) == 3
    # Chosen on all the rows, four of so many columns of noise would seem to give an AUC of about 0.8.
    assert winner.record.scores["roc_auc"] < 0.65


def test_with_no_time_for_a_trial_the_model_is_still_readable(tmp_path):
    prepared = prepare(patients(200), readable="points", models=(), trials=None)
    assert fit_model(prepared, InlineExecutor(), Cache(tmp_path), Budget(deadline=0)).predictor.readable.effects


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (patients(100, "regression"), {"readable": "points"}, "needs a binary or survival target"),
        (patients(100), {"readable": "equation", "models": "lasso"}, "cannot go with --models"),
        (patients(100), {"readable": "curves", "resampling": "smote"}, "cannot go with --resampling"),
        (patients(100), {"max_columns": 0}, "--max-columns"),
    ],
)
def test_what_cannot_be_done_is_refused(frame, options, message):
    with pytest.raises(tabtrial.InputError, match=message):
        prepare(frame, **(READABLE | options))


def test_against_the_clock_a_readable_study_goes_beyond_its_starting_points(tmp_path):
    prepared = prepare(patients(150), readable="equation", models=(), trials=None, folds=2)
    # A clock that moves only when it is read.
    budget = Budget(deadline=100, clock=itertools.count().__next__)
    model = fit_model(prepared, InlineExecutor(), Cache(tmp_path), budget)
    records = model.winner.studies["equation"]
    assert not all(record.is_start for record in records)
    assert "failed" not in [record.state for record in records]


def test_a_date_or_a_text_can_be_among_the_few_columns_but_not_in_a_printed_model():
    frame = patients(300)[["age", "dose", "outcome"]]
    random = np.random.default_rng(0)
    is_ill = (frame.outcome == "ill").to_numpy()
    signs = np.where(is_ill ^ (random.random(300) < 0.2), "fever", "fine")
    frame["note"] = [f"seen on ward today with {sign} and item{number}" for number, sign in enumerate(signs)]
    frame["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 400, 300) + 300 * is_ill, "D")
    frame["huge"] = frame.age * 1e200
    dataset = prepare(frame.drop(columns="age"), max_columns=2, allow="note,seen").dataset
    assert dataset.best_columns(np.arange(300)) == ["note", "seen"]
    assert fit(frame.drop(columns="age"), **READABLE, readable="equation").predictor.readable.columns[0] == "huge"

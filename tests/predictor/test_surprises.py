"""Rows that are unlike training are refused or counted, never scored in silence."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import QUICK, cli, fit, patients, predict_with

import tabtrial
from tabtrial.data.fences import fences_around
from tabtrial.data.formats import layout

RECODED = {"east": "E", "west": "W", "north": "N", "None": "X"}


@pytest.fixture(scope="module")
def predictor():
    return fit(patients()).predictor


def notices(predictor, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        predictor.predict(rows)
    return [str(each.message) for each in caught if each.category is tabtrial.InputWarning]


def test_ordinary_rows_get_no_notice(predictor):
    assert notices(predictor, patients(seed=1)) == []


@pytest.mark.parametrize("n_rows", [6, 200])
def test_a_recoded_column_is_refused_even_beside_blanks(predictor, n_rows):
    rows = patients(n_rows).replace({"ward": RECODED})
    rows.loc[0, "ward"] = None
    with pytest.raises(tabtrial.InputError, match=r"'ward' seems to be recoded.*It knows 'east'"):
        predictor.predict(rows)
    assert len(predict_with(predictor, rows, allow="ward")) == n_rows
    with pytest.warns(tabtrial.InputWarning, match="'ward'"):
        allowed = predictor.predict(rows, allow="ward")
    pd.testing.assert_frame_equal(allowed, predict_with(predictor, rows, allow="ward"))


def test_rare_levels_of_a_column_full_of_them_are_not_a_recoding():
    frame = patients().assign(vet=[f"v{n // 2}" if n < 240 else f"w{n % 3}" for n in range(300)])
    assert "'vet': 8 of 8 rows have a level" in notices(fit(frame, allow="vet").predictor, frame.head(8))[0]


def test_a_file_is_judged_as_a_whole_not_block_by_block(predictor, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(layout, "BLOCK_CELLS", 10)
    pd.concat([patients(600).replace({"ward": RECODED}), patients(5)]).to_csv(tmp_path / "t.csv", index=False)
    assert len(predict_with(predictor, tmp_path / "t.csv")) == 605
    assert "'ward': 600 of 605 rows have a level that was new" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "notice"),
    [
        ({"ward": "south"}, "'ward': 50 of 50 rows have a level that was new"),
        ({"age": lambda rows: 12 * rows.age}, "'age': 50 of 50 rows have a number far outside"),
        ({"age": lambda rows: rows.age / 100}, "'age': 50 of 50 rows have a number far outside"),
        ({"dose": lambda rows: rows.dose.mask(rows.index == 3, -999)}, "'dose': 1 of 50 rows has a number far outside"),
        ({"dose": None}, "'dose': 50 of 50 rows have no value"),
    ],
)
def test_what_is_unlike_training_is_counted(predictor, change, notice):
    (found,) = notices(predictor, patients(50, seed=1).assign(**change))
    assert found.startswith(notice)


@given(st.integers(0, 1000), st.sampled_from(["normal", "lognormal", "exponential", "poisson"]))
def test_fences_hold_the_training_values_and_ignore_the_extremes(seed, distribution):
    values = np.sort(getattr(np.random.default_rng(seed), distribution)(size=200)).astype(float)
    low, high = fences_around(values, np.arange(200))
    assert low < values[0] <= values[-1] <= high
    # All the visits of the one subject with wild values leave no trace.
    subjects = np.minimum(np.arange(200), 190)
    wild = [fences_around(np.where(subjects == 190, size, values), subjects) for size in (1e6, 7e8)]
    assert wild[0] == wild[1]


def test_the_commands_refuse_count_and_take_missing(folder):
    tabtrial.run(patients(500), "outcome", **QUICK)
    rows = patients(60, seed=1).astype({"marker": object})
    rows.loc[4, "marker"] = "haemolysed"
    rows.loc[5, ["age", "ward"]] = [-200, "not asked"]
    rows.loc[6, "outcome"] = "lost"
    rows.to_csv("rows.csv", index=False)
    assert "Line 6: Column 'marker' holds numbers" in cli("predict", "table", "rows.csv", code=2).stderr
    missing = ["haemolysed", "-200", "not asked", "lost"]
    blanked = rows.replace([*missing, -200], None)
    assert tabtrial.predict("table", "rows.csv", missing=missing).equals(tabtrial.predict("table", blanked))
    assert (
        tabtrial.evaluate("table", "rows.csv", missing=missing)["test"] == tabtrial.evaluate("table", blanked)["test"]
    )

    later = patients(60, seed=1)
    assert "'age': 60 of 60" in " ".join(tabtrial.evaluate("table", later.assign(age=12 * later.age))["cautions"])
    for call in (
        lambda rows: tabtrial.evaluate("table", rows),
        lambda rows: tabtrial.run(patients(), "outcome", test=rows, **QUICK),
    ):
        with pytest.raises(tabtrial.InputError, match="'ward' seems to be recoded"):
            call(later.replace({"ward": RECODED}))


def test_test_rows_whose_levels_are_all_new_do_not_block_promotion(folder):
    frame = patients(500).assign(day=np.arange(500) / 2, quarter=[f"term {n // 50}" for n in range(500)])
    assert tabtrial.run(frame, "outcome", time="day", **QUICK).promoted


def test_an_output_file_keeps_its_link_and_permissions_and_survives_a_refusal(folder):
    tabtrial.run(patients(500), "outcome", **QUICK)
    patients(9).to_csv("rows.csv", index=False)
    (folder / "real.csv").touch(0o640)
    (folder / "link.csv").symlink_to("real.csv")
    cli("predict", "table", "rows.csv", "-o", "link.csv")
    patients(9).replace({"ward": RECODED}).to_csv("rows.csv", index=False)
    cli("predict", "table", "rows.csv", "-o", "link.csv", code=2)
    assert (folder / "link.csv").is_symlink()
    assert (folder / "real.csv").stat().st_mode & 0o777 == 0o640
    assert len(pd.read_csv("real.csv")) == 9


@pytest.fixture(scope="module")
def dated():
    days = pd.Timestamp("1920") + pd.to_timedelta(np.random.default_rng(0).integers(0, 12_000, 300), "D")
    return fit(patients().assign(born=days.strftime("%d/%m/%Y"))).predictor


def born(*texts):
    return patients(len(texts)).assign(born=texts)


def test_placeholder_dates_get_a_notice_and_later_ones_none(dated):
    assert notices(dated, born("25/03/1930", "25/03/1975")) == []
    assert "2 of 3 rows have a date far" in notices(dated, born("25/03/1930", "31/12/9999", "25/03/0193"))[0]


def test_a_two_digit_year_falls_in_the_century_of_training(dated):
    pd.testing.assert_frame_equal(dated.predict(born("25/03/30")), dated.predict(born("25/03/1930")))


def test_one_date_in_the_other_order_does_not_turn_the_others_in_silence(dated):
    assert "another order than in training" in notices(dated, born("01/02/1930", "03/13/1930"))[0]
    rows = born(*[f"01/{month:02}/1930" for month in range(2, 9)], "03/13/1930")
    with pytest.raises(tabtrial.InputError, match="only '03/13/1930' in column 'born'"):
        dated.predict(rows)
    assert len(predict_with(dated, rows, date_order="mdy")) == 8


def test_a_trend_over_time_stops_where_training_ended():
    frame = patients(400, "regression")
    days = np.random.default_rng(0).integers(0, 700, len(frame))
    frame["seen"] = np.datetime64("2020-01-01") + days
    frame["outcome"] += days / 50
    model = fit(frame).predictor
    # Whole multiples of four years and of weeks, so that only the trend could tell them apart.
    soon, late = (model.predict(frame.assign(seen=day)).prediction for day in ("2022-07-01", "2050-07-01"))
    assert (late - soon).abs().max() < 0.05
    assert soon.mean() - model.predict(frame.assign(seen="2020-07-03")).prediction.mean() > 8

"""A cell means the same whatever its type, its container or its neighbours."""

import datetime as dt
import json
from decimal import Decimal
from fractions import Fraction

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import fit, patients, predict_with

import tabtrial
from tabtrial.predictor import cells, dates, durations, storage

N = 120


def described(values, **options):
    return tabtrial.inspect(pd.DataFrame({"x": values}), **options)["columns"]["x"]


def model_of(**columns):
    """A model of a number that rises with each of the columns."""
    ranks = sum(pd.Series(np.random.default_rng(0).permutation(N)).sort_values().to_numpy() for _ in columns)
    order = np.random.default_rng(1).permutation(N)
    frame = pd.DataFrame(columns).assign(outcome=ranks + np.random.default_rng(2).normal(size=N)).iloc[order]
    return fit(frame).predictor


def read(predictor, **cells):
    return predictor.schema.read(pd.DataFrame(cells)).tolist()


def day(text):
    return float(np.datetime64(text, "s").astype(int) / 86400)


@pytest.fixture(scope="module")
def incomes():
    days = pd.date_range("2023-01-01", periods=N, freq="3D")
    return model_of(
        income=[f"{20_000 + 613 * n:,}.50" for n in range(N)],
        ph=np.linspace(6.9, 7.8, N),
        visit=days.strftime("%d/%m/%Y"),
        born=(days - pd.Timedelta(days=9000)).strftime("%d/%m/%Y"),
    )


ROW = {"income": "85,000", "ph": "7.4", "visit": "01/11/2023", "born": "02/03/1999"}


@pytest.mark.parametrize("extra", [{"exported": "12/25/2024"}, {"answers": "1,3"}, {"total": "1.234.567"}])
def test_an_unused_column_has_no_say(incomes, extra, tmp_path):
    pd.DataFrame([ROW | extra]).to_csv(tmp_path / "t.csv", index=False, sep=";")
    assert predict_with(incomes, tmp_path / "t.csv").prediction.tolist() == incomes.predict(ROW).prediction.tolist()
    assert incomes.schema.read(pd.DataFrame([ROW | extra])).tolist() == [
        [85_000, 7.4, day("2023-11-01"), day("1999-03-02")]
    ]


@pytest.mark.parametrize("n_copies", [1, 50])
def test_a_columns_own_cells_settle_its_convention_in_a_frame_too(incomes, n_copies):
    rows = pd.DataFrame([ROW | {"ph": "7,412"}, ROW | {"ph": "7,1", "visit": "12/25/2023"}] * n_copies)
    # The other columns follow, except where that would put an income of 85 beside training's tens of thousands.
    assert incomes.schema.read(rows)[0].tolist() == [85_000, 7.412, day("2023-01-11"), day("1999-02-03")]


def test_mixed_date_orders_are_refused_in_a_frame_too(incomes):
    with pytest.raises(tabtrial.InputError, match="'visit' mixes day-first and month-first"):
        incomes.predict([ROW | {"visit": "12/25/2023"}, ROW | {"visit": "25/12/2023"}])


@pytest.mark.parametrize(
    ("beside", "options"),
    [(["1,2", "2,3"], {}), (["12/25/2024"] * 2, {}), (["12/25/2024", "12/26/2024"], {"drop": "beside"})],
)
def test_training_takes_no_convention_from_lists_or_unused_columns(beside, options):
    frame = pd.DataFrame({"beside": beside * 10})
    assert tabtrial.inspect(frame.assign(x=["1.234", "5.678"] * 10), **options)["columns"]["x"]["mean"] < 6
    for ambiguous, option in ((["1,234", "5,678"], "--decimal"), (["01/02/2024", "03/04/2024"], "--date-order")):
        with pytest.raises(tabtrial.InputError, match=option):
            tabtrial.inspect(frame.assign(x=ambiguous * 10), **options)


@pytest.mark.parametrize("typed", [Decimal("1.234"), Fraction(1234, 1000), np.float64(1.234), 1.234])
def test_a_typed_number_follows_no_convention(typed):
    german = [f"{n}.{n + 100},5" for n in range(1, N + 1)]
    assert read(model_of(x=german), x=pd.Series([typed, "1.234"], dtype=object)) == [[1.234], [1234]]
    beside = pd.DataFrame({"x": pd.Series([typed, "n/a", 2] * 40, dtype=object), "german": german})
    assert tabtrial.inspect(beside)["columns"]["x"]["mean"] == pytest.approx(1.617)


@pytest.mark.parametrize("trained_as", ["float32", "float64", "str"])
@pytest.mark.parametrize("n_rows", [3, 60])
def test_a_level_is_the_same_as_float32_float64_and_text(trained_as, n_rows):
    doses = pd.Series([0.1, 0.2, -0.3] * 40)
    predictor = fit(patients(N).assign(dose=doses.astype(trained_as)), categories="dose").predictor
    given = [doses, doses.astype("float32"), doses.astype("float32").astype(float), doses.astype(str)]
    for dose in [*given, doses.astype(str).str.replace(".", ",")]:
        codes = predictor.schema.read(patients(N).assign(dose=dose).head(n_rows))[
            :, predictor.schema.names.index("dose")
        ]
        assert sorted(codes[:3]) == [0, 1, 2]


def test_float32_numbers_and_missing_codes_equal_their_text():
    latitude = (51 + np.arange(N) / 10_000).astype("float32")
    latitude[::10] = -99.9
    predictor = fit(patients(N).assign(latitude=latitude), missing="-99.9").predictor
    frame = patients(N).assign(latitude=latitude)
    values = predictor.schema.read(frame)
    assert np.isnan(values[::10, -1]).all()
    np.testing.assert_array_equal(predictor.schema.read(frame.astype(str)), values)


@given(st.integers(-(10**7), 10**8))
def test_durations_read_back_in_every_spelling(seconds):
    duration = pd.Timedelta(seconds=seconds)
    for text in (str(duration), str(duration.to_pytimedelta()), duration.isoformat()):
        assert durations.parse_seconds(text) == seconds


def test_durations_and_times_of_day_are_quantities():
    stays = pd.to_timedelta(np.arange(N) * 6, "h")
    for form in (
        stays,
        stays.astype(str),
        list(stays.to_pytimedelta()),
        pd.array(stays, pd.ArrowDtype(pa.duration("s"))),
    ):
        assert described(form) == {"kind": "number", "missing": 0, "mean": 14.875}
    for times in (
        [dt.time(6), dt.time(13, 30)],
        ["06:00", "13:30:00"],
        ["6:00 AM", "1:30 pm"],
        ["06.00.00", "13.30.00"],
    ):
        assert described(times * 10) == {"kind": "number", "missing": 0, "mean": pytest.approx(9.75)}
    predictor = model_of(stay=stays)
    assert read(predictor, stay=["36:00:00", "P1DT12H", dt.timedelta(1.5)]) == [[1.5]] * 3
    with pytest.raises(tabtrial.InputError, match="'stay' holds durations"):
        predictor.predict({"stay": 129_600_000})


def test_a_duration_can_be_the_target():
    frame = patients(task="regression")
    predictor = fit(frame.assign(outcome=pd.to_timedelta(frame.outcome, "D"))).predictor
    np.testing.assert_allclose(predictor.predict(frame), fit(frame).predictor.predict(frame), rtol=1e-5)


@pytest.mark.parametrize(
    "levels", [["1:16", "1:32", "1:40"], ["1:20", "1:80", "2:10"], ["2010-11", "2011-12", "2012-13"]]
)
def test_titres_and_seasons_are_not_times(levels):
    assert described(levels * 10)["kind"] == "category"


@pytest.mark.parametrize("frequency", ["D", "W", "M", "Q", "h"])
def test_a_period_is_its_start_typed_or_written(frequency):
    periods = pd.period_range("2001-03-05", periods=N, freq=frequency)
    starts = [[day(start)] for start in periods.start_time]
    predictor = model_of(x=periods)
    assert read(predictor, x=periods) == read(predictor, x=periods.astype(str)) == starts


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-04-17:00:00",
        "2021-03-04_17-00",
        "2021-03-04-17.00.00.000000",
        "20210304T170000",
        "04MAR2021:17:00:00",
        "04/03/2021-17:00",
        "Thu Mar  4 17:00:00 2021",
        "Thursday, March 4, 2021 5:00 pm",
    ],
)
def test_timestamps_as_systems_write_them(text):
    assert dates.parse_date(text, "dmy") == day("2021-03-04T17:00")


@pytest.mark.parametrize(
    ("form", "start"),
    [("%y-%m-%d", "2021-03-04"), ("%y/%m/%d", "1995-03-04"), ("%d-%m-%y", "2021-03-04"), ("%m/%d/%y", "2027-03-04")],
)
def test_short_years_come_where_the_span_shows(form, start):
    days = pd.date_range(start, periods=N, freq="7D")
    predictor = model_of(x=days.strftime(form))
    assert read(predictor, x=days.strftime(form)) == [[day(each)] for each in days]
    assert read(predictor, x=days[:1].strftime(form)) == [[day(start)]]


def test_short_years_of_birth_do_not_wrap_into_the_future():
    born = pd.date_range("1926-05-20", "2004-01-01", periods=N).normalize()
    assert read(model_of(x=born.strftime("%d/%m/%y")), x=born.strftime("%d/%m/%y")) == [[day(each)] for each in born]


def test_short_years_that_fit_both_ends_are_refused():
    days = pd.date_range("2002-01-01", "2024-01-01", periods=N).strftime("%y-%m-%d")
    with pytest.raises(tabtrial.InputError, match="--date-order ymd"):
        described(days)
    assert described(days, date_order="ymd")["first"] == "2002-01-01"


def test_a_moment_is_the_same_in_any_time_zone():
    moments = pd.date_range("2021-01-01", periods=N, freq="50h", tz="Europe/Berlin")
    for predictor in (model_of(x=moments), model_of(x=moments.astype(str))):
        expected = read(predictor, x=moments)
        as_json = json.loads(moments.to_series().to_json(orient="values", date_format="iso"))
        for form in (moments.tz_convert("Asia/Tokyo"), moments.astype(str), as_json):
            assert read(predictor, x=form) == expected


def test_a_date_as_a_level_is_the_same_typed_or_written():
    rounds = pd.Series(pd.to_datetime(["2021-03-04", "2022-05-06"] * 60))
    predictor = fit(patients(N).assign(round=rounds), categories="round").predictor
    assert predictor.schema.read(patients(2).assign(round=["2021-03-04", "2022-05-06"]))[:, -1].tolist() == [0, 1]


@pytest.mark.parametrize("options", [{"keep_case": "x"}, {}])
def test_codes_that_differ_in_their_zeros_stay_apart(options):
    assert described(["250.0", "250.00", "V58.6"] * 10, **options)["levels"] == 3


def workbook(path, frame, formats):
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.to_numpy(object).tolist()]:
        book.active.append(row)
    for letter, form in formats.items():
        for cell in book.active[letter][1:]:
            cell.number_format = form
    book.save(path)
    return path


@pytest.mark.parametrize("form", ["0%", "0.0 %"])
def test_percent_cells_equal_their_text_and_their_fractions(tmp_path, form):
    frame = patients(N).drop(columns="dose")
    as_text = frame.assign(age=frame.age.astype(str) + "%")
    as_fractions = frame.assign(age=frame.age / 100)
    book = workbook(tmp_path / "t.xlsx", as_fractions, {"A": form, "B": '0.0"%"'})
    expected = fit(as_text).predictor.predict(as_text).probability_ill
    for trained_on, sources in (
        (as_text, [as_text, book]),
        (book, [as_text, book, as_fractions]),
        (as_fractions, [book, as_fractions]),
    ):
        predictor = fit(trained_on).predictor
        for rows in sources:
            np.testing.assert_allclose(predict_with(predictor, rows).probability_ill, expected, atol=1e-4)
    for trained_on, rows in ((as_text, as_fractions), (frame, book)):
        with pytest.raises(tabtrial.InputError, match="'age' is ambiguous"):
            predict_with(fit(trained_on).predictor, rows)


def test_percentages_mixed_with_fractions_are_refused():
    with pytest.raises(tabtrial.InputError, match="mixes percentages with numbers below 1, first at row 21"):
        described([f"{n}%" for n in range(40, 60)] + ["0.55"])


@pytest.mark.parametrize(
    "labels", [("positive", "negative"), ("Y", "N"), ("+", "-"), ("T", "F"), ("Present", "Absent"), ("case", "control")]
)
def test_the_class_that_says_yes_is_positive_even_if_commoner(labels):
    frame = patients(90).assign(outcome=[labels[0], labels[0], labels[1]] * 30)
    assert tabtrial.inspect(frame, "outcome")["positive"] == labels[0]


def test_stray_text_leaves_no_trace_that_a_guess_could_be_checked_against(tmp_path):
    manifests = []
    for stray in ("MRN-4471923", "MRN-0000001"):
        frame = patients(N).astype({"marker": object})
        frame.loc[5, "marker"] = stray
        predictor = fit(frame).predictor
        storage.save(predictor, tmp_path)
        manifests.append((tmp_path / storage.MANIFEST).read_text())
        with pytest.warns(tabtrial.InputWarning, match="'marker': 1 of 120 rows has text"):
            assert len(predictor.predict(frame)) == N
    assert manifests[0] == manifests[1]
    assert cells.digest("mrn-4471923") not in manifests[0]


def test_levels_and_words_of_one_subject_are_not_stored():
    patient = np.arange(360) // 12
    frame = patients(360).assign(
        patient=patient,
        town=np.where(patient == 0, "Smallville", np.where(patient % 2, "Leeds", "York")),
        note=[f"visit number {n} went well" + " zebediah" * (n < 12) for n in range(360)],
    )
    columns = {column.name: column for column in fit(frame, group="patient").predictor.schema.columns}
    assert set(columns["town"].codes) == {"leeds", "york"}
    assert cells.digest("zebediah") not in columns["note"].codes


def test_diagnosis_codes_with_a_few_letters_are_no_numbers():
    codes = [f"{400 + row % 30}.{row % 3 + 1}" for row in range(294)] + ["V45.8", "V58.61", "E849.7"] * 2
    assert tabtrial.inspect(patients().assign(icd=codes))["columns"]["icd"]["kind"] == "category"

"""The containers and files in which people keep their tables."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from tables import fit, patients, predict_with

import tabtrial


@pytest.fixture(scope="module")
def frame():
    return patients(150).assign(seen=pd.date_range("2021-01-01", periods=150, freq="5h")[::-1])


@pytest.fixture(scope="module")
def expected(frame):
    return fit(frame).predictor.predict(frame)


CONTAINERS = {
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"ward": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "pandas on arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "sparse": lambda frame: frame.astype({"age": "Sparse[int]", "dose": "Sparse[float]"}),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_any_container_trains_and_predicts_like_pandas(frame, expected, name):
    table = CONTAINERS[name](frame)
    predictor = fit(table).predictor
    pd.testing.assert_frame_equal(predictor.predict(table), expected)
    pd.testing.assert_frame_equal(predict_with(predictor, table).reset_index(drop=True), expected)


def test_a_sparse_target(frame):
    sparse = frame.assign(outcome=pd.arrays.SparseArray((frame.outcome == "ill").astype(int)))
    assert fit(sparse).predictor.target.classes == [0, 1]


def test_column_names_of_two_levels(frame, expected):
    levels = frame.set_axis(pd.MultiIndex.from_tuples([("lab", name) for name in frame]), axis=1)
    predictor = fit(levels, target=("lab", "outcome")).predictor
    assert predictor.schema.names[0] == "lab age"
    pd.testing.assert_frame_equal(predictor.predict(levels), expected)


def test_lists_of_numbers_are_left_out_with_a_finding(frame):
    lists = [[n, n / 7, 3.0] for n in range(150)]
    for cells in (lists, pd.array(lists, pd.ArrowDtype(pa.list_(pa.float64()))), list(map(str, lists))):
        found = tabtrial.inspect(frame.assign(trace=cells), "outcome")
        assert "trace" in found["ignored"]
        assert "lists" in [finding["code"] for finding in found["findings"]]


def test_predictions_keep_a_frames_index(frame):
    predictor = fit(frame).predictor
    for index in (
        frame.index[::-1],
        pd.Index(["a", "b", "c"] * 50, name="bed"),
        pd.MultiIndex.from_frame(frame[["age", "ward"]]),
    ):
        assert predict_with(predictor, frame.set_axis(index), keep="age", explain=False).index.equals(index)


@pytest.mark.parametrize("ids", [np.arange(150) // 3, pd.RangeIndex(100, 400, 2)])
def test_a_named_index_is_a_column(frame, tmp_path, ids):
    indexed = frame.set_axis(pd.Index(ids, name="cage"))
    indexed.to_parquet(tmp_path / "t.parquet")
    predictor = fit(indexed, group="cage").predictor
    for data in (indexed, tmp_path / "t.parquet"):
        assert predict_with(predictor, data, keep="cage").cage.tolist() == list(ids)


def test_a_frames_index_is_learned_from_only_if_allowed(frame, expected):
    indexed = frame.set_index("seen")
    assert tabtrial.inspect(indexed, "outcome")["ignored"] == {"seen": "the frame's index"}
    found = fit(indexed, allow="seen").predictor.predict(indexed.head(5))
    np.testing.assert_allclose(found.probability_ill, expected.probability_ill.head(5))


@pytest.mark.parametrize("suffix", ["dta", "sav", "zsav", "xpt"])
def test_files_of_statistics_packages(frame, tmp_path, suffix):
    frame = frame.astype({"smoker": int})
    expected = fit(frame).predictor.predict(frame)
    write = {"dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}.get(suffix, pyreadstat.write_sav)
    path = tmp_path / f"t.{suffix}"
    write(frame, str(path), **({"compress": True} if suffix == "zsav" else {}))
    np.testing.assert_allclose(
        predict_with(fit(path).predictor, path).probability_ill, expected.probability_ill, atol=1e-6
    )
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(tabtrial.InputError, match="damaged"):
        tabtrial.inspect(path)


LABELS = {
    "ward": {1: "east", 2: "west", 3: "north", 4: "None"},
    "outcome": {0: "well", 1: "ill"},
    "age": {999: "Keine Angabe", -1: "refused", 89: "89 or older"},
    "pain": {1: "mild", 5: "unbearable"},
}


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_and_missing_codes(tmp_path, suffix):
    worded = patients(150).drop(columns="smoker").assign(pain=[1, 2, 3, 4, 5] * 30)
    coded = worded.assign(
        **{name: worded[name].map({v: k for k, v in LABELS[name].items()}) for name in ("ward", "outcome")}
    )
    coded.loc[:2, "age"] = [999, -1, 999]
    worded = worded.assign(age=worded.age.mask(worded.index < 3))
    path = tmp_path / f"t.{suffix}"

    def write(rows):
        if suffix == "sav":
            filled = rows.fillna({"dose": -77})
            pyreadstat.write_sav(filled, str(path), variable_value_labels=LABELS, missing_ranges={"dose": [-77]})
        else:
            filled = rows.astype({"dose": object}).fillna({"dose": "a"})
            pyreadstat.write_dta(filled, str(path), variable_value_labels=LABELS, missing_user_values={"dose": ["a"]})

    write(coded)
    assert tabtrial.inspect(path, "outcome")["columns"] == tabtrial.inspect(worded, "outcome")["columns"]
    by_labels = fit(path).predictor
    by_codes = fit(coded.assign(age=worded.age)).predictor
    # One row, in which every value has a label, is still read as each model knows it.
    write(coded.head(1))
    for predictor, rows in ((by_labels, worded), (by_codes, coded.assign(age=worded.age))):
        np.testing.assert_array_equal(
            predict_with(predictor, path).iloc[:, 1:], predictor.predict(rows.head(1)).iloc[:, 1:]
        )
    assert by_labels.predict(worded.head(1).assign(age=999)).equals(by_labels.predict(worded.head(1)))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Größe", "cp1252"),
        ("año", "cp1252"),
        ("µg/l", "cp1252"),
        ("Возраст", "cp1251"),
        ("年齢", "cp932"),
        ("a", "utf-16-le"),
    ],
)
def test_one_accent_among_numbers_is_read_and_its_encoding_named(tmp_path, name, encoding):
    text = patients(2000)[["age", "marker", "dose"]].rename(columns={"age": name}).to_csv(index=False, sep=";")
    for saved_as, n_findings in ((encoding, 1), ("utf-8-sig", 0)):
        (tmp_path / "t.csv").write_bytes(text.encode(saved_as))
        found = tabtrial.inspect(tmp_path / "t.csv")
        assert name in found["columns"]
        assert [finding["code"] for finding in found["findings"]].count("encoding") == n_findings


def test_a_long_cell(tmp_path):
    patients(40).assign(note=["word " * 50_000, *["brief"] * 39]).to_csv(tmp_path / "t.csv", index=False)
    assert tabtrial.inspect(tmp_path / "t.csv")["rows"] == 40


def test_a_coloured_cell_far_away_does_not_make_a_workbook_large(tmp_path):
    patients(40).to_excel(tmp_path / "t.xlsx", index=False)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    book.active["XFD1000000"].fill = openpyxl.styles.PatternFill("solid", fgColor="FFFF00")
    book.save(tmp_path / "t.xlsx")
    assert tabtrial.inspect(tmp_path / "t.xlsx")["rows"] == 40


@pytest.mark.parametrize("nested", [False, True])
def test_a_small_parquet_file_that_unpacks_to_gigabytes_is_refused(tmp_path, nested):
    texts = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000])
    column = pa.ListArray.from_arrays(np.arange(100_001), texts) if nested else texts
    pq.write_table(pa.table({"a": column}), tmp_path / "t.parquet", store_schema=False, compression="zstd")
    with pytest.raises(tabtrial.InputError, match="bytes when unpacked"):
        tabtrial.inspect(tmp_path / "t.parquet")


@pytest.mark.parametrize("names", [["Temp °C", "Krea µmol/l"], ["Temperatur (°C)", "Gewicht µg"]])
def test_units_in_a_windows_header_are_no_syllables(tmp_path, names):
    text = patients(40)[["age", "marker"]].set_axis(names, axis=1).to_csv(index=False)
    (tmp_path / "t.csv").write_bytes(text.encode("cp1252"))
    assert list(tabtrial.inspect(tmp_path / "t.csv")["columns"]) == names


def test_numbers_kept_as_labels_are_read_as_those_numbers(tmp_path):
    predictor = fit(patients(150)).predictor
    rows = patients(3).astype({"smoker": int}).assign(age=[30, 50, 80])
    labels = {"age": {1: "30", 2: "50", 3: "80"}}
    pyreadstat.write_dta(rows.assign(age=[1, 2, 3]), str(tmp_path / "t.dta"), variable_value_labels=labels)
    found = predict_with(predictor, tmp_path / "t.dta")
    np.testing.assert_allclose(found.probability_ill, predictor.predict(rows).probability_ill)


def test_labels_mean_what_they_say(tmp_path):
    frame = patients(180).drop(columns="smoker")
    frame["teeth"] = list(range(9)) * 20
    frame["site"] = list(range(1, 7)) * 30
    frame["outcome"] = [0, 1, 1] * 60
    frame.loc[:1, "age"] = [997, 998]
    labels = {
        "teeth": {0: "No missing teeth"},
        "site": {1: "Lung", 2: "Breast", 3: "Colon", 4: "Other", 5: "Other", 6: "Unknown primary"},
        "outcome": {0: "Alive", 1: "Dead"},
    }
    path = tmp_path / "t.sav"
    ranges = {"age": [{"lo": 997, "hi": 999}]}
    pyreadstat.write_sav(frame, str(path), variable_value_labels=labels, missing_ranges=ranges)
    found = tabtrial.inspect(path, "outcome")
    assert found["positive"] == "Dead"
    assert found["columns"]["teeth"] == tabtrial.inspect(frame, "outcome")["columns"]["teeth"]
    assert found["columns"]["site"]["counts"] == {
        "Other": 60,
        "Lung": 30,
        "Breast": 30,
        "Colon": 30,
        "Unknown primary": 30,
    }
    predictor = fit(path).predictor
    worded = frame.head(2).assign(site="Lung")
    pd.testing.assert_frame_equal(predictor.predict(worded), predictor.predict(worded.assign(age=np.nan)))


@pytest.mark.parametrize("is_typed_plain", [lambda row: row % 10 == 9, lambda row: row < 100, lambda row: row == 149])
def test_plain_numbers_among_a_workbooks_percent_cells(tmp_path, is_typed_plain):
    frame = patients(150)[["age", "marker"]]
    book = openpyxl.Workbook()
    book.active.append(list(frame))
    for row, (age, marker) in enumerate(frame.itertuples(index=False)):
        book.active.append([age if is_typed_plain(row) else age / 100, marker])
        book.active.cell(row + 2, 1).number_format = "General" if is_typed_plain(row) else "0%"
    book.save(tmp_path / "t.xlsx")
    assert tabtrial.inspect(tmp_path / "t.xlsx")["columns"]["age"] == tabtrial.inspect(frame)["columns"]["age"]


def test_types_and_names_that_only_polars_or_arrow_allow(tmp_path):
    frame = patients(60)[["age", "marker"]]
    wide = pl.from_pandas(frame).cast({"age": pl.Int128})
    assert tabtrial.inspect(wide)["columns"] == tabtrial.inspect(frame)["columns"]
    wide.write_parquet(tmp_path / "t.parquet")
    with pytest.raises(tabtrial.InputError, match="a type that Arrow cannot read"):
        tabtrial.inspect(tmp_path / "t.parquet")
    assert list(tabtrial.inspect(pa.table([frame.age, frame.marker], ["a", "a"]))["columns"]) == ["a", "a.1"]

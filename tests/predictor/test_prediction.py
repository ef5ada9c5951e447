import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shap
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from tables import fit, patients, predict_with

import tabtrial
from tabtrial.predictor import storage
from tabtrial.predictor.explain import Background, shap_values
from tabtrial.report.document import spreadsheet_csv

SAVED = Path(__file__).parent / "saved_models"


def messy(n=200):
    frame = patients(n)
    random = np.random.default_rng(2)
    words = np.array(["fever", "cough", "pain", "rash", "tired", "dizzy", "thirst", "calm"])
    return frame.assign(
        code=np.where(frame.age > 55, "007", "012"),
        seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, n), "D"),
        note=[
            " ".join(random.permutation(words)[:5]) + f" {outcome * (k % 2)}" for k, outcome in enumerate(frame.outcome)
        ],
        ratio=np.where(random.random(n) < 0.05, np.inf, random.random(n)),
        empty=np.nan,
    )


@pytest.fixture(scope="module")
def predictor():
    return fit(
        messy(), models="logistic,lightgbm,mlp,random_features,extra_trees", ensembles="voting", winner="voting"
    ).predictor


def assert_close(found, expected):
    assert found.prediction.tolist() == expected.prediction.tolist()
    np.testing.assert_allclose(found.iloc[:, 1:], expected.iloc[:, 1:], rtol=0, atol=1e-9)


def test_kinds(predictor):
    kinds = {column.name: column.kind for column in predictor.schema.columns}
    assert (kinds["code"], kinds["seen"], kinds["note"], kinds["ratio"]) == ("category", "date", "text", "number")
    assert "empty" not in kinds


def test_a_large_batch_on_threads_equals_small_ones_and_restores_blas(predictor):
    frame = messy()
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        found = predictor.predict(pd.concat([frame] * 50))
        assert threadpoolctl.threadpool_info() == before
    assert_close(found, pd.concat([predictor.predict(frame)] * 50))


@given(st.lists(st.integers(0, 199), min_size=1, max_size=60))
def test_a_row_does_not_depend_on_its_batch(predictor, rows):
    frame = messy()
    assert_close(predictor.predict(frame.iloc[rows]), predictor.predict(frame).iloc[rows])


@pytest.mark.parametrize("n_rows", [5, 100])
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame[frame.columns[::-1]].assign(extra=1),
        lambda frame: frame.astype(str),
        lambda frame: frame.astype(object).to_dict("records"),
        lambda frame: frame.astype({"age": "Int64", "ward": "category", "dose": "Float64"}),
        lambda frame: frame.assign(smoker=frame.smoker.map({True: "TRUE", False: " no"})),
        lambda frame: frame.assign(smoker=frame.smoker.astype(float), code=frame.code.astype(int)),
        lambda frame: frame.assign(ward=frame.ward.str.upper() + " ").rename(columns={"age": " Age"}),
    ],
)
def test_a_row_does_not_depend_on_its_types(predictor, change, n_rows):
    frame = messy().head(n_rows)
    assert_close(predictor.predict(change(frame)), predictor.predict(frame))


@pytest.mark.filterwarnings("ignore::tabtrial.InputWarning")
def test_blanks_of_every_form_agree(predictor):
    frame = messy().head(50)
    columns = ["age", "ward", "seen", "note", "smoker"]
    first, *others = (
        predictor.predict(frame.assign(**dict.fromkeys(columns, blank))) for blank in (None, np.nan, "", "?")
    )
    for other in others:
        assert_close(other, first)
    assert predictor.predict(frame.head(0)).shape == (0, 3)


def test_file_in_another_convention_predicts_the_same(predictor, tmp_path):
    frame = messy()
    frame.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    assert_close(predict_with(predictor, tmp_path / "t.csv"), predictor.predict(frame))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="dose"), "lacks the column 'dose'"),
        (lambda frame: frame.assign(dose="plenty"), "'dose' holds numbers, but has 'plenty'"),
        (lambda frame: frame.assign(ratio="40%"), "'ratio' is ambiguous"),
        (lambda frame: frame.assign(seen="soon"), "'seen' holds dates"),
    ],
)
def test_bad_rows_name_the_column(predictor, change, message):
    with pytest.raises(tabtrial.InputError, match=message):
        predictor.predict(change(messy().head(3)))


@pytest.mark.parametrize(
    "labels", [[False, True], [0.0, 1.0], [1, 2, 3, 4, 5, 6], ["None", "007", "<5 mm"], ["1.0", "2.0"]]
)
def test_labels_come_back_as_they_went_in(labels, tmp_path):
    frame = patients(120).assign(outcome=labels * (120 // len(labels)))
    predicted = fit(frame).predictor.predict(frame)
    assert {repr(label) for label in predicted.prediction.tolist()} <= set(map(repr, labels))
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert list(map(str, fit(tmp_path / "t.csv").predictor.target.classes)) == sorted(map(str, labels))


def test_shap_adds_up_for_the_whole_ensemble(predictor):
    frame = messy().head(20)
    np.testing.assert_allclose(
        predictor.explain(frame).sum(axis=1), predictor.predict(frame).probability_ill, atol=1e-9
    )
    np.testing.assert_allclose(predictor.explain(frame.head(1)), predictor.explain(frame).head(1), atol=1e-9)


def test_shap_equals_the_shap_library():
    def function(x):
        return np.tanh(x[:, 0] * x[:, 1] + x[:, 2]) + x[:, 3] * x[:, 0]

    rows, centroids = np.random.default_rng(0).normal(size=(2, 5, 4))
    _, ours = shap_values(lambda x: function(x)[None], rows, Background(centroids, np.full(5, 0.2), [0, 1, 2, 3]), 600)
    np.testing.assert_allclose(ours[0], shap.ExactExplainer(function, centroids)(rows).values, atol=0.02)


def test_formulas_stay_text_in_csv():
    written = spreadsheet_csv(pd.DataFrame({"=h": ["=1+1", "@SUM(A1)", "-2+3|cmd", "+ve", "-", "-1.5"], "n": -1.0}))
    assert [line.split(",")[0] for line in written.split()] == [
        "'=h",
        "'=1+1",
        "'@SUM(A1)",
        "'-2+3|cmd",
        "+ve",
        "-",
        "-1.5",
    ]


SAVED_MODELS = [
    *((version, name) for version in range(1, storage.FORMAT_VERSION + 1) for name in ("classifier", "regressor")),
    *(
        (version, name)
        for version in range(3, storage.FORMAT_VERSION + 1)
        for name in ("survival", "equation", "log_equation", "points", "curves")
    ),
]


@pytest.mark.parametrize(("version", "name"), SAVED_MODELS)
def test_saved_models_predict_as_they_did(version, name):
    folder = SAVED / f"format-{version}" / name
    expected = json.loads((folder / "expected.json").read_text())
    predicted = storage.load(folder).predict(expected["rows"])
    np.testing.assert_allclose(predicted.iloc[:, 1:], expected["numbers"], rtol=1e-6)


def test_saved_models_cover_every_kind():
    manifests = "".join(path.read_text() for path in SAVED.glob("*/*/manifest.json"))
    assert [kind for kind in storage.KINDS if f'{{"{kind}":' not in manifests] == []


def test_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format_version": 99}')
    with pytest.raises(tabtrial.InputError, match=r"format 99.*Upgrade tabtrial"):
        storage.load(tmp_path)

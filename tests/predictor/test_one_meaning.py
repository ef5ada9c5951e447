"""The same table gives the same predictions as a frame, a CSV file, a workbook, a Parquet file and a request."""

import datetime as dt
import io
import json
import subprocess
from decimal import Decimal

import mlflow.pyfunc
import numpy as np
import openpyxl
import pandas as pd
import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st
from mlflow.pyfunc import scoring_server
from tables import PROGRAMS, QUICK, environment, fit, free_port, patients, predict_with, service

import tabtrial

pytestmark = [pytest.mark.xdist_group("one meaning"), pytest.mark.filterwarnings("ignore::tabtrial.InputWarning")]

UNRELATED = {
    "exported": ["12/25/2024", "12/26/2024"],
    "answers": ["1,3", "2,5"],
    "total": ["1.234.567,5", "12,5"],
    "remark": ["Größe; 5%", None],
    "count": [1.5, 2.25],
}
SEEDS = st.integers(0, 10**6)
EXTRAS = st.sets(st.sampled_from(sorted(UNRELATED)))


def random_table(seed, n_rows):
    """A column of every kind, each with some blanks, and an outcome that depends on all of them."""
    random = np.random.default_rng(seed)
    size = random.random((11, n_rows))
    moments = pd.Timestamp("2022-01-01") + pd.to_timedelta((size[4] * 6e7).round(), "s")
    frame = pd.DataFrame(
        {
            "ph": (7 + size[0]).round(3),
            "cost": [Decimal(f"{1 + 900 * each:.3f}") for each in size[1]],
            "latitude": (51 + size[2] / 100).round(4).astype("float32"),
            " income ": [f"{20_000 + 70_000 * each:,.0f}" for each in size[3]],
            "admitted": moments,
            "visit": (pd.Timestamp("2023-01-01") + pd.to_timedelta((size[5] * 364).round(), "D")).strftime("%d/%m/%Y"),
            "stay": pd.to_timedelta((size[6] * 9e5).round(), "s"),
            "arrived": [dt.time(int(24 * each), int(1440 * each) % 60) for each in size[7]],
            "code": np.array(["007", "012", "None", "Zürich"])[(4 * size[8]).astype(int)],
            "smoker": size[9] > 0.5,
            "share": [f"{100 * each:.1f}%" for each in size[10]],
        }
    )
    for name in frame.columns.drop("smoker"):
        frame[name] = frame[name].mask(random.random(n_rows) < 0.08)
    return frame.assign(outcome=size.sum(axis=0).round(4))


def with_unrelated(frame, names):
    return frame.assign(**{name: np.resize(np.array(UNRELATED[name], object), len(frame)) for name in names})


def saved(frame, folder):
    """The frame as each kind of file."""
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_csv(folder / "t.tsv", index=False, sep="\t", encoding="utf-16")
    frame.to_parquet(folder / "t.parquet")
    book = openpyxl.Workbook()
    typed = frame.assign(latitude=frame.latitude.astype(str).astype(float))
    for row in [list(frame), *typed.to_numpy(object, na_value=None).tolist()]:
        book.active.append(row)
    book.save(folder / "t.xlsx")
    return [folder / f"t.{suffix}" for suffix in ("csv", "tsv", "parquet", "xlsx")]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One model's folder, and the address at which stock MLflow serves it."""
    folder = tmp_path_factory.mktemp("served")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        options = QUICK | {"models": "logistic,xgboost", "ensembles": "voting", "winner": "voting", "decimal": "."}
        assert tabtrial.run(random_table(0, 300), "outcome", **options).promoted
    (model,) = [path.parent for path in folder.rglob("MLmodel")]
    port = free_port()
    command = ["mlflow", "models", "serve", "-m", model, "--env-manager", "local", "-p", port]
    with service(command, folder, f"http://127.0.0.1:{port}/ping"):
        yield str(model), f"http://127.0.0.1:{port}/invocations"


@pytest.fixture(scope="module")
def pyfunc(served):
    return mlflow.pyfunc.load_model(served[0])


def posted(url, body, content_type):
    response = requests.post(url, data=body, headers={"Content-Type": content_type}, timeout=60)
    assert response.ok, response.text
    return pd.DataFrame(response.json()["predictions"])


@given(seed=SEEDS, n_rows=st.sampled_from([1, 2, 7, 40]), extras=EXTRAS)
def test_every_interface_predicts_the_same(served, pyfunc, tmp_path_factory, seed, n_rows, extras):
    model, url = served
    table = random_table(seed, n_rows)
    predictor = tabtrial.load(model)
    expected = predictor.predict(table)
    frame = with_unrelated(table, sorted(extras))
    split = frame.assign(cost=frame.cost.astype(float)).to_json(orient="split", index=False, date_format="iso")
    found = [
        predictor.predict(frame),
        pyfunc.predict(frame),
        *(tabtrial.predict(model, data) for data in [frame, *saved(frame, tmp_path_factory.mktemp("rows"))]),
        posted(url, json.dumps({"dataframe_split": json.loads(split)}), "application/json"),
        posted(url, frame.to_csv(index=False).encode(), "text/csv"),
        posted(url, frame.to_csv(index=False, sep=";", quoting=1).encode("utf-8-sig"), "text/csv"),
    ]
    for each in found:
        np.testing.assert_allclose(each, expected, rtol=1e-9)


@settings(max_examples=8)
@given(seed=SEEDS, extras=EXTRAS)
def test_every_container_trains_the_same_model(tmp_path_factory, seed, extras):
    # Dollars show by themselves that their comma marks thousands.
    table = random_table(seed, 80).assign(**{" income ": lambda frame: "$" + frame[" income "]})
    new = random_table(seed + 1, 20)
    expected = fit(table).predictor.predict(new)
    frame = with_unrelated(table, sorted(extras))
    for data in [frame, *saved(frame, tmp_path_factory.mktemp("rows"))]:
        # A file's 51.0042 is not quite the float32 that the frame holds.
        np.testing.assert_allclose(predict_with(fit(data, drop=sorted(extras)).predictor, new), expected, rtol=1e-3)


def test_a_recoded_request_is_refused(served):
    rows = random_table(1, 20).assign(code=["a", "b"] * 10).to_csv(index=False)
    response = requests.post(served[1], data=rows.encode(), headers={"Content-Type": "text/csv"}, timeout=60)
    assert response.status_code == 400
    assert "'code' seems to be recoded" in response.json()["message"]


def test_pyfunc_logs_every_notice(pyfunc, caplog):
    for _ in range(2):
        pyfunc.predict(random_table(1, 5).assign(ph=70))
    assert caplog.text.count("'ph': 5 of 5 rows have a number far outside") == 2


def test_stock_mlflow_predicts_a_csv_file(served, tmp_path):
    frame = random_table(2, 9)
    frame.to_csv(tmp_path / "t.csv", index=False, encoding="utf-8-sig")
    command = ["models", "predict", "-m", served[0], "--env-manager", "local", "-t", "csv", "-i", tmp_path / "t.csv"]
    printed = subprocess.check_output([PROGRAMS / "mlflow", *command], cwd=tmp_path, env=environment())
    np.testing.assert_allclose(
        pd.DataFrame(json.loads(printed)["predictions"]), tabtrial.load(served[0]).predict(frame)
    )


def test_other_models_keep_mlflows_csv_parser(pyfunc):
    schema = pyfunc.metadata.get_input_schema()
    text = random_table(3, 30).to_csv(index=False)
    assert "None" in scoring_server.parse_csv_input(io.StringIO(text), schema).code.tolist()
    assert scoring_server.parse_csv_input(io.StringIO(text), None).equals(pd.read_csv(io.StringIO(text)))


def test_pyfunc_takes_the_training_frame_whose_labels_are_numbers(folder):
    frame = patients().set_axis(range(6), axis=1)
    tabtrial.run(frame, 5, **QUICK)
    (model,) = [str(path.parent) for path in folder.rglob("MLmodel")]
    for rows in (frame, frame.rename(columns=str)):
        assert mlflow.pyfunc.load_model(model).predict(rows).equals(tabtrial.load(model).predict(frame))

import inspect
import io
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
from mlflow.pyfunc import scoring_server
from tables import PROGRAMS, QUICK_FLAGS, cli, environment, free_port, service

pytestmark = pytest.mark.xdist_group("project")


def serving(project, manager):
    port = free_port()
    command = ["mlflow", "models", "serve", "-m", "models:/clinic@champion", "--env-manager", manager, "-p", port]
    return service(command, project.folder, f"http://127.0.0.1:{port}/ping"), f"http://127.0.0.1:{port}/invocations"


@pytest.fixture(scope="module")
def url(project):
    server, url = serving(project, "local")
    with server:
        yield url


@pytest.fixture(scope="module")
def rows(project):
    rows = project.frame.head(40).astype(object)
    rows.loc[1, ["age", "ward", "visit", "smoker"]], rows.loc[2, "ward"] = None, "never seen"
    rows = rows.where(rows.notna(), None)[rows.columns[::-1]]
    rows.to_csv(project.folder / "rows.csv", index=False)
    return rows


@pytest.fixture(scope="module")
def expected(project, rows):
    return pd.read_csv(io.StringIO(cli("predict", "clinic", "rows.csv", folder=project.folder).stdout))


def answer(url, **request):
    response = requests.post(url, **request, timeout=60)
    assert response.ok, response.text
    return pd.DataFrame(response.json()["predictions"])


def assert_same(found, expected):
    assert list(found) == list(expected)
    assert found.prediction.tolist() == expected.prediction.tolist()
    np.testing.assert_allclose(found.iloc[:, 1:], expected.iloc[:, 1:], rtol=0, atol=1e-9)


def test_json_and_csv_equal_batch_prediction(url, rows, expected):
    assert {"None", None} <= set(rows.ward)
    assert_same(answer(url, json={"dataframe_records": rows.to_dict("records")}), expected)
    assert_same(answer(url, json={"dataframe_split": rows.to_dict("split")}), expected)
    assert_same(answer(url, data=rows.to_csv(index=False).encode(), headers={"Content-Type": "text/csv"}), expected)


def test_mlflows_csv_parser_is_still_as_the_model_expects_and_still_needs_replacing():
    assert list(inspect.signature(scoring_server.parse_csv_input).parameters) == ["csv_input", "schema"]
    assert scoring_server.parse_csv_input(io.StringIO("ward,age\nNone,1\n")).ward.isna().all()


def test_one_row_equals_its_batch(url, rows, expected):
    for index in range(6):
        row, wanted = rows.iloc[[index]], expected.iloc[[index]]
        assert_same(answer(url, json={"dataframe_records": row.to_dict("records")}), wanted)
        assert_same(answer(url, data=row.to_csv(index=False).encode(), headers={"Content-Type": "text/csv"}), wanted)


def test_bad_requests_name_the_column_and_the_server_stays_up(url, rows, expected):
    for bad in (rows.drop(columns="dose"), rows.assign(dose="plenty")):
        response = requests.post(url, json={"dataframe_records": bad.head(1).to_dict("records")}, timeout=60)
        assert response.status_code == 400
        assert "'dose'" in response.json()["message"].rpartition("Error:")[2]
    ragged = requests.post(
        url, data=f"{rows.to_csv(index=False)}1,2\n".encode(), headers={"Content-Type": "text/csv"}, timeout=60
    )
    assert (ragged.status_code, "row 41 has 2 fields" in ragged.text) == (400, True)
    assert_same(answer(url, json={"dataframe_records": rows.to_dict("records")}), expected)


def test_pyfunc_takes_pandas_own_types(project, rows, expected):
    model = mlflow.pyfunc.load_model(
        str(project.folder / "mlruns/artifacts/clinic" / project.result["run_id"] / "artifacts/model")
    )
    typed = rows.astype({"ward": "category", "age": "Int64", "smoker": "boolean", "visit": "datetime64[s]"})
    assert_same(model.predict(typed), expected)


def test_serves_under_uv_where_tabtrial_is_not_installed(project, rows, expected):
    server, url = serving(project, "uv")
    with server:
        assert_same(answer(url, json={"dataframe_records": rows.to_dict("records")}), expected)


def test_built_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    install = [
        PROGRAMS / "uv",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "-p",
        sys.executable,
        "--target",
        tmp_path / "site",
    ]
    subprocess.run([*install, Path(__file__).parents[2]], check=True)
    script = "import sys, tabtrial.cli.main as m; assert sys.argv.pop(1) in m.__file__; m.main()"
    command = [
        sys.executable,
        "-c",
        script,
        str(tmp_path),
        "run",
        "builtin:breast_cancer",
        "--target",
        "diagnosis",
        *QUICK_FLAGS,
    ]
    printed = subprocess.check_output(
        command, cwd=tmp_path, env=environment(PYTHONPATH=str(tmp_path / "site")), text=True
    )
    assert "Version 1 is the champion" in printed

import json
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
from tables import QUICK, cli, free_port, patients, service

import tabtrial
from tabtrial.data.drift import drift_reference
from tabtrial.data.monitoring import column_findings, prediction_findings, read_batch
from tabtrial.predictor import storage
from tabtrial.predictor.conventions import NO_HINTS
from tabtrial.tracking.store import Store

pytestmark = [pytest.mark.xdist_group("monitor"), pytest.mark.slow]


def month(n=400, seed=1, start="2020-01-01"):
    days = pd.to_timedelta(np.random.default_rng(seed).integers(0, 300, n), "D")
    return patients(n, seed=seed).assign(seen=pd.Timestamp(start) + days, enrolled=np.resize([2018, 2019], n))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("monitor"))
        yield tabtrial.run(month(800, seed=0), "outcome", **QUICK)


def test_rows_like_training_do_not_drift_though_time_moves_on(trained):
    found = tabtrial.monitor("table", month().drop(columns="outcome"), fail_on_drift=True)
    assert (found["status"], found["drifted"], found["rows"]) == ("none", [], 400)
    assert found["predictions"]["probability_ill"]["drift"] == "none"
    later = tabtrial.monitor("table", month(start="2022-01-01"))
    assert (later["drifted"], later["columns"]["seen"]["drift"]) == ([], "expected")


@pytest.mark.parametrize(
    ("year", "verdict", "direction"),
    [
        (2020, "expected", "later"),
        (2031, "expected", "later"),
        (2011, "large", "earlier"),
        (20, "large", "another unit"),
    ],
)
def test_a_calendar_year_may_move_on_as_a_date_does(trained, year, verdict, direction):
    found = tabtrial.monitor("table", month().assign(enrolled=year))["columns"]["enrolled"]
    assert (found["drift"], found["direction"]) == (verdict, direction)


@pytest.mark.parametrize(
    ("column", "change", "direction", "words"),
    [
        ("age", lambda values: values + 20, "higher", "median 5"),
        ("dose", lambda values: values - 2, "lower", "above"),
        ("dose", lambda values: 5 + 3 * (values - 5), "more spread", "above"),
        ("dose", lambda values: values.mask(values.index % 2 == 0), "missing more often", "missing"),
        ("dose", lambda values: values * 1000, "another unit", "median"),
        ("dose", lambda values: values.astype(str) + " SECRET", "unreadable", "cannot read"),
        ("smoker", lambda values: values | (values.index % 2 == 0), "", "%"),
        ("ward", lambda values: values.replace("east", "SECRET"), "other levels", "'east' 2"),
        ("ward", lambda values: "SECRET" + values, "recoded", "none of its levels"),
    ],
)
def test_a_change_is_described_and_no_cell_is_logged(trained, column, change, direction, words):
    rows = month()
    found = tabtrial.monitor("table", rows.assign(**{column: change(rows[column])}))
    assert found["drifted"] == [column]
    assert direction in found["columns"][column]["direction"]
    assert words in found["columns"][column]["change"]
    assert "secret" not in (Path(found["report"]).read_text() + json.dumps(found)).lower()


def test_few_rows_are_too_few_to_tell(trained):
    assert tabtrial.monitor("table", month(12), fail_on_drift=True)["status"] == "too few to tell"
    found = tabtrial.monitor("table", month(1))
    run = Store().client.get_run(found["run_id"])
    assert set(run.data.metrics) == {"rows", "drifted_columns", "predictions_drifted"}
    assert not run.inputs.dataset_inputs


def test_a_scheduler_sees_a_failure_and_the_batch_is_the_next_step(trained):
    rows = month().assign(age=lambda frame: frame.age + 20)
    with pytest.raises(tabtrial.DriftError) as raised:
        tabtrial.monitor("table", rows, fail_on_drift=True)
    assert raised.value.result["predictions"]["probability_ill"]["shift"] > 0.2
    rows.to_csv("rows.csv", index=False)
    found = json.loads(cli("monitor", "table", "rows.csv", "--fail-on-drift", "--json", code=1).stdout)
    client = Store().client
    history = client.get_run(found["run_id"]).data.tags["mlflow.parentRunId"]
    *_, before, last = sorted(client.get_metric_history(history, "drift.age"), key=lambda metric: metric.step)
    assert (last.step, last.value) == (before.step + 1, found["columns"]["age"]["index"])


@pytest.mark.parametrize("saved", ["format-1", "format-2"])
def test_an_older_model_has_its_columns_checked_and_says_what_is_not(saved):
    predictor = storage.load(Path(__file__).parents[1] / "predictor/saved_models" / saved / "classifier")
    schema = predictor.schema
    rows = pd.concat([schema.made_up_rows()] * 50, ignore_index=True)
    batch = read_batch(schema, rows, NO_HINTS, np.arange(100))
    reference = drift_reference(schema, batch.values)
    reference = {name: {key: stored[key] for key in ("edges", "counts")} for name, stored in reference.items()}
    assert {line["drift"] for line in column_findings(schema, reference, batch).values()} == {"none"}
    assert {line["drift"] for line in prediction_findings(predictor, {}, batch).values()} == {"not checked"}


def test_a_served_model_tells_its_version_only_when_asked(trained):
    folder = Store().client.get_model_version("table", "1").source
    assert (tabtrial.load("table").version, tabtrial.load(folder).version) == (1, 1)
    assert "model_version" not in mlflow.pyfunc.load_model(folder).predict(month(2))
    port = free_port()
    command = ["mlflow", "models", "serve", "-m", "models:/table@champion", "--env-manager", "local", "-p", port]
    with service(command, url=f"http://127.0.0.1:{port}/ping"):
        body = {"dataframe_records": month(1).astype(str).to_dict("records"), "params": {"with_version": True}}
        (reply,) = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60).json()["predictions"]
    assert (reply["model_name"], reply["model_version"]) == ("table", 1)

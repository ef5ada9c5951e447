"""A time to an event, from the table to the served model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from follow_up import outcomes_of, simulated
from mlflow import MlflowClient
from tables import QUICK, free_port, service

import tabtrial
from tabtrial.report.by_task.survival_figures import WITHHELD, RiskGroup

OPTIONS = QUICK | {"target": "outcome", "event": "status", "positive": 1, "models": "cox", "name": "cohort"}


def cohort(n, seed=0):
    return simulated("competing events", n, seed)[0]


def test_a_model_is_tested_registered_served_evaluated_and_succeeded(folder):
    frame = cohort(3000)
    result = tabtrial.run(frame, **OPTIONS | {"models": "cox,aft", "ensembles": "blend"}, horizons="0.5,1.50", nested=2)
    assert (result.task, result.promoted) == ("survival", True)
    assert result.test.keys() == result.intervals.keys() == {"brier", "uno_c", "time_auc"}
    page = Path(result.report).read_text()
    for text in ("Cumulative incidence by risk group", "Number at risk", "Calibration by 1.50", "Fine-Gray"):
        assert text in page
    client = MlflowClient()
    (trial,) = client.search_runs(client.get_run(result.run_id).info.experiment_id, "tags.`tabtrial.trial` = 'cox-0'")
    assert json.loads(Path(client.download_artifacts(trial.info.run_id, "roc.json")).read_text()).keys() == {
        "0.5",
        "1.50",
    }

    model = tabtrial.load("cohort")
    rows = cohort(5, seed=1)[["marker", "treated", "noise"]]
    predicted = model.predict(rows)
    assert predicted.columns.tolist() == ["prediction", "risk_0.5", "risk_1.50"]
    np.testing.assert_array_equal(predicted.prediction, predicted["risk_1.50"])
    np.testing.assert_allclose(model.explain(rows).sum(axis=1), predicted.prediction)
    np.testing.assert_array_equal(model.as_estimator().predict_risks(rows), predicted.iloc[:, 1:])
    port = free_port()
    command = ["mlflow", "models", "serve", "-m", "models:/cohort@champion", "--env-manager", "local", "-p", port]
    with service(command, folder, f"http://127.0.0.1:{port}/ping"):
        body = {"dataframe_records": rows.to_dict("records")}
        reply = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60).json()
    pd.testing.assert_frame_equal(pd.DataFrame(reply["predictions"]), predicted)

    later = cohort(400, seed=2)
    shorter = later.assign(outcome=later.outcome.clip(upper=1), status=later.status.where(later.outcome <= 1, 0))
    found = tabtrial.evaluate("cohort", shorter)
    assert found["test"]["uno_c"] > 0.6
    assert any("followed until 1.50" in caution for caution in found["cautions"])

    grown = pd.concat([frame, later], ignore_index=True)
    successor = tabtrial.run(grown, **OPTIONS, test_size=0.3)
    assert tabtrial.load("models:/cohort/2").predict(rows).columns.equals(predicted.columns)
    assert "brier" in successor.reason
    other = tabtrial.run(grown, **OPTIONS, test_size=0.3, horizons="0.5,1")
    assert not other.promoted
    assert "--horizons" in other.reason


def test_a_later_period_is_tested_at_horizons_that_it_reached(folder):
    frame = cohort(1200).assign(entry=np.linspace(0, 5, 1200))
    is_cut = frame.entry + frame.outcome > 5.5
    frame = frame.assign(outcome=frame.outcome.mask(is_cut, 5.5 - frame.entry), status=frame.status.mask(is_cut, 0))
    frame["old_score"] = frame.marker + frame.noise
    result = tabtrial.run(frame, **OPTIONS, time="entry", baseline="old_score", subgroups="treated")
    assert not any("followed until" in caution for caution in result.cautions)
    assert result.baseline["gain"]["uno_c"] > 0


def test_no_curve_or_number_at_risk_shows_one_subjects_time():
    times = np.append(np.linspace(0.01, 0.3, 20), [0.93, *[2.0] * 30])
    group = RiskGroup("All", outcomes_of(times, times < 2), np.zeros((3, len(times))))
    bends, incidence = group.curve(until=2)
    assert (np.diff(incidence) * len(times) >= 5 - 1e-9).all()
    assert bends[-2] < 0.4
    assert incidence[-1] == pytest.approx(21 / 51)
    assert group.numbers_at_risk([0, 0.5, 1, 1.5]) == ["51", "31", WITHHELD, WITHHELD]

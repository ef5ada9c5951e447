import io
import json

import numpy as np
import optuna
import pandas as pd
import pytest
from conftest import MARKUP_COLUMN, MARKUP_LABEL
from mlflow import MlflowClient
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.linear_model import LogisticRegression
from tables import QUICK, QUICK_FLAGS, cli, cli_json, patients

import tabtrial

pytestmark = pytest.mark.xdist_group("project")


def runs_of(folder, kind):
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    return client, client.search_runs(["1"], f"tags.`tabtrial.kind` = '{kind}'")


def test_result_describes_a_promoted_model(project):
    result = project.result
    assert (result["name"], result["task"], result["version"], result["promoted"]) == ("clinic", "binary", 1, True)
    assert result["rows"] == {"train": 400, "test": 400}
    assert result["evaluation"] == "nested"
    assert result["ignored"] == {"patient_id": "identifier"}
    assert (result["features"]["visit"], result["features"]["code"]) == ("date", "category")
    assert result["trials"] == 4 * 6
    assert sum(result["weights"].values()) == pytest.approx(1)
    assert result["test"]["roc_auc"] > 0.8


def test_every_trial_is_a_run_under_its_study(project):
    client, trials = runs_of(project.folder, "trial")
    studies = {run.info.run_id: run for run in runs_of(project.folder, "study")[1]}
    assert len(trials) == project.result["trials"]
    assert {run.data.tags["mlflow.parentRunId"] for run in studies.values()} == {project.result["run_id"]}
    for run in trials:
        study = studies[run.data.tags["mlflow.parentRunId"]].info.run_name
        files = {item.path for item in client.list_artifacts(run.info.run_id)}
        assert run.data.tags["tabtrial.trial"].startswith(study)
        assert run.data.params
        assert run.info.status == "FINISHED"
        if run.data.tags["tabtrial.state"] == "complete":
            assert {"roc.svg", "roc.json"} <= files
            assert "cv_log_loss" in run.data.metrics
        if study == "blend":
            assert "weights.json" in files
            assert sum(v for key, v in run.data.metrics.items() if key.startswith("weight.")) == pytest.approx(1)
    search = client.get_run(project.result["run_id"]).data
    assert len(search.params["data_fingerprint"]) == 64
    assert search.params["seed"] == "0"
    assert search.tags["version.optuna"] == optuna.__version__


def test_studies_open_in_optuna(project):
    (journal,) = project.folder.glob("mlruns/optuna/*.journal")
    summaries = optuna.get_all_study_summaries(JournalStorage(JournalFileBackend(str(journal))))
    found = {summary.study_name.rpartition("/")[2]: summary.n_trials for summary in summaries}
    assert found == dict.fromkeys(["logistic", "lightgbm", "extra_trees", "blend"], 6)


def test_store_holds_no_identifier_or_raw_value(project):
    files = [
        path for path in [*project.folder.glob("mlflow.db*"), *project.folder.glob("mlruns/**/*")] if path.is_file()
    ]
    stored = b"".join(path.read_bytes() for path in files)
    assert len(files) > 50
    for secret in (b"SECRET", b"secret0", b"987654", np.float64(987654.321).tobytes()):
        assert secret not in stored
    assert not [path for path in files if path.suffix in (".pkl", ".pickle", ".npy")]
    assert (project.folder / ".tabtrial").stat().st_mode & 0o077 == 0


def test_predict_keeps_identifiers_and_explains(project):
    printed = cli("predict", "clinic", "clinic.csv", "--keep", "patient_id", "--explain", folder=project.folder).stdout
    table = pd.read_csv(io.StringIO(printed))
    assert table.patient_id.equals(project.frame.patient_id)
    assert set(table.prediction) == {MARKUP_LABEL, "well"}
    total = table.base_value + table.filter(like="contribution").sum(axis=1)
    np.testing.assert_allclose(total, table[f"probability_{MARKUP_LABEL}"], atol=1e-9)
    assert table.reason_1.isin(["age", MARKUP_COLUMN]).mean() > 0.6


def test_a_bad_row_leaves_an_older_output_whole(project, tmp_path):
    project.frame.astype({"age": object}).replace({"age": {40: "forty"}}).to_csv(tmp_path / "bad.csv", index=False)
    (tmp_path / "out.csv").write_text("older")
    failure = cli("predict", "clinic", tmp_path / "bad.csv", "-o", tmp_path / "out.csv", folder=project.folder, code=2)
    assert "'age'" in failure.stderr
    assert (tmp_path / "out.csv").read_text() == "older"


def test_leaderboard_and_report_commands(project, tmp_path):
    board = cli_json("leaderboard", "clinic", folder=project.folder)
    assert [line["cv"] for line in board] == sorted(line["cv"] for line in board)
    cli("report", "clinic", "-o", tmp_path / "paper.html", folder=project.folder)
    metrics = pd.read_csv(tmp_path / "paper-files" / "metrics.csv", index_col=0)
    assert metrics.loc["ROC AUC", "This model"] == pytest.approx(project.result["test"]["roc_auc"])
    assert (tmp_path / "paper-files" / "calibration.svg").read_text().startswith("<svg")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv", "--target", "outcome"], "No file nowhere.csv"),
        (["table.csv", "--target", "Outcom"], "Did you mean 'outcome'?"),
        (["table.csv", "--target", "same"], "constant"),
        (["table.csv", "--target", "outcome", "--time-limt", "5"], "Did you mean '--time-limit'?"),
        (["table.csv", "--target", "outcome", "--trials", "0"], "--trials cannot be '0'"),
        (["table.csv", "--target", "outcome", "--models", "lightgmb"], "Did you mean 'lightgbm'?"),
        (["table.csv", "--target", "outcome", "--metric", "rmse"], "Unknown binary metric"),
        (["typo.toml"], "Did you mean 'seed'?"),
    ],
)
def test_bad_input_exits_2_and_stores_nothing(folder, arguments, message):
    patients(60).assign(same=1).to_csv("table.csv", index=False)
    (folder / "typo.toml").write_text('data = "table.csv"\ntarget = "outcome"\nsede = 1')
    failure = cli("run", *arguments, "--jobs", 1, code=2)
    assert message in failure.stderr
    assert not failure.stdout
    assert not (folder / "mlflow.db").exists()


@pytest.mark.parametrize(("arguments", "shown"), [(["--help"], "leaderboard"), (["run", "--help"], "--time-limit")])
def test_help_imports_no_heavy_library(arguments, shown):
    done = cli(*arguments, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert shown in done.stdout
    assert "tabtrial.api" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "mlflow", "optuna"}


def test_seed_repeats_exactly_whatever_the_jobs(folder):
    frame, options = patients(150, "multiclass"), {"trials": 9, "models": "logistic,decision_tree,lightgbm", "seed": 3}
    one, three = (tabtrial.run(frame, "outcome", name=f"jobs{n}", jobs=n, quiet=True, **options) for n in (1, 3))
    assert (one.best, one.weights, one.cv, one.test) == (three.best, three.weights, three.cv, three.test)
    assert sum(line["pruned"] for line in one.leaderboard) > 0
    assert tabtrial.load(one.model_uri).predict(frame).equals(tabtrial.load(three.model_uri).predict(frame))
    assert "<table" in one._repr_html_()


def test_regression_from_toml(folder):
    patients(task="regression").to_csv("weights.csv", index=False)
    (folder / "study.toml").write_text('data = "weights.csv"\ntarget = "outcome"\ndrop = ["smoker"]')
    assert "mlflow models serve -m models:/weights@champion" in cli("run", "study.toml", *QUICK_FLAGS).stdout
    predicted = tabtrial.predict("weights", "weights.csv")
    assert list(predicted) == ["prediction", "lower", "upper"]
    assert (predicted.lower < predicted.upper).all()
    client, (trial,) = runs_of(folder, "trial")
    assert "residuals.svg" in {item.path for item in client.list_artifacts(trial.info.run_id)}
    assert json.loads(client.get_run(trial.info.run_id).data.params["C"]) == 1
    with pytest.raises(tabtrial.InputError, match="in use for the target 'outcome'"):
        tabtrial.run("weights.csv", "age", **QUICK)


def test_failing_trials_are_recorded_and_all_failing_is_an_error(folder):
    broken = tabtrial.custom_family("broken", LogisticRegression(C=-1))
    assert tabtrial.run(patients(), "outcome", **QUICK | {"models": ["logistic", broken]}).best == "logistic-0"
    (failed,) = [run for run in runs_of(folder, "trial")[1] if run.info.status == "FAILED"]
    assert "'C' parameter" in failed.data.tags["tabtrial.cause"]
    with pytest.raises(tabtrial.TabtrialError, match=r"Every trial failed:\s+1 x broken: .*'C' parameter"):
        tabtrial.run(patients(), "outcome", **QUICK | {"models": [broken]})
    assert len(tabtrial.versions("table")["versions"]) == 1

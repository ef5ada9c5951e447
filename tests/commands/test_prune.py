import contextlib
import json
import sqlite3
from pathlib import Path

import optuna
from tables import QUICK, free_port, patients, service

import tabtrial
from tabtrial.cli.printing import WRITERS
from tabtrial.tracking.store import Store


def search(**options):
    return tabtrial.run(patients(150), "outcome", **(QUICK | {"test_size": 0.3} | options))


def test_only_what_nothing_needs_is_freed(folder):
    runs = [search(seed=seed) for seed in range(5)]
    runs.append(search(seed=4, resume=True, trials=2))
    for number in (1, 2, 6):
        tabtrial.promote("table", number, force=True)
    client = Store().client
    client.copy_model_version("models:/table/3", "released")
    binned = client.create_experiment("someone else's")
    client.delete_experiment(binned)
    assert "seed=3" in WRITERS["searches"](tabtrial.searches("table"))

    planned = tabtrial.prune("table")
    assert [each["versions"] for each in planned["searches"]] == [[4]]
    assert "--yes" in WRITERS["prune"](planned)
    assert len(tabtrial.versions("table")["versions"]) == 6
    assert tabtrial.prune("table", yes=True)["bytes"] == planned["bytes"] > 0

    assert not list(folder.rglob(f"*{runs[3].run_id}*"))
    with contextlib.closing(sqlite3.connect("mlflow.db")) as connection:
        assert connection.execute("SELECT count(*) FROM runs WHERE lifecycle_stage != 'active'").fetchone() == (0,)
        assert connection.execute("SELECT count(*) FROM logged_models WHERE name = 'version 4'").fetchone() == (0,)
    assert len(client.search_logged_models(["1"])) == 5
    client.restore_experiment(binned)
    assert [line["version"] for line in tabtrial.searches("table")] == [1, 2, 3, 5, 6]
    assert tabtrial.load("models:/released/1").name == "released"
    assert [tabtrial.rollback("table")["version"] for _ in range(2)] == [2, 1]
    assert search(seed=4, resume=True, trials=3).version == 7

    assert "Version 1" in tabtrial.export_report("table@champion", "paper.html").read_text()
    assert "Version 2" in tabtrial.export_report("models:/table/2", "paper.html").read_text()


def test_a_servers_files_and_a_databases_studies_are_freed(folder, monkeypatch):
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    command = ["mlflow", "server", "--port", port, "--workers", 1, "--backend-store-uri", "sqlite:///server.db"]
    with service(command, folder, f"{address}/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        monkeypatch.setenv("TABTRIAL_OPTUNA_STORAGE", studies := f"sqlite:///{folder}/studies.db")
        runs = [search() for _ in range(3)]
        found = tabtrial.prune("table", yes=True)
        assert [each["run_id"] for each in found["searches"]] == [runs[1].run_id]
        assert found["bytes"] > 0
        assert "mlflow gc" in found["notes"][0]
        assert not [path for path in folder.glob(f"mlartifacts/*/{runs[1].run_id}/**/*") if path.is_file()]
        assert {name.split("/")[1] for name in optuna.get_all_study_names(studies)} == {runs[0].run_id, runs[2].run_id}
        assert tabtrial.load("table").version == 1


def test_the_record_repeats_the_search(folder, monkeypatch):
    patients(150).to_csv("clinic.csv", index=False)
    first = tabtrial.run("clinic.csv", "outcome", **QUICK, drop="dose", seed=3, params={"logistic.C": 0.5})
    run = Store().client.get_run(first.run_id)
    (used,) = run.inputs.dataset_inputs
    assert run.data.params["data_fingerprint"].startswith(used.dataset.digest)
    options = json.loads(Path(run.info.artifact_uri, "options.json").read_text())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/elsewhere/mlflow.db")
    assert tabtrial.run(json.loads(used.dataset.source)["uri"], **options, jobs=1).test == first.test

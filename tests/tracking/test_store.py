"""The store survives what MLflow's users do."""

import contextlib
import os
import shlex
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from tables import PROGRAMS, QUICK, free_port, patients, service

import tabtrial
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.store import Store, local_path

WEAK = {"models": "decision_tree", "params": {"decision_tree.max_depth": 1}}


def run(**options):
    return tabtrial.run(patients(900), "outcome", **QUICK | options)


def collect_garbage():
    uri = Store().uri
    subprocess.run([PROGRAMS / "mlflow", "gc", "--backend-store-uri", uri, "--tracking-uri", uri], check=True)


def runs_of(kind):
    return list(Store().runs("1", f"tags.`tabtrial.kind` = '{kind}'"))


def test_a_search_is_extended_after_any_of_its_runs_was_deleted(folder):
    run()
    for trials, kind in enumerate(["trial", "study", "search"], 2):
        Store().client.delete_run(runs_of(kind)[0].info.run_id)
        assert run(trials=trials, resume=True).version == trials
    assert sorted(trial.data.tags["tabtrial.trial"] for trial in runs_of("trial")) == [
        "logistic-1",
        "logistic-2",
        "logistic-3",
    ]


def test_a_finished_search_is_registered_again_once_its_version_is_gone(folder):
    first = run()
    client = Store().client
    client.delete_model_version("table", "1")
    assert run(resume=True).version == 2
    client.delete_registered_model("table")
    assert run(resume=True).promoted
    client.delete_experiment("1")
    with pytest.raises(tabtrial.InputError, match="was deleted"):
        tabtrial.leaderboard("table")
    collect_garbage()
    again = run(resume=True)
    assert again.test == first.test
    assert "has lost its files" in again.reason
    assert tabtrial.promote("table", again.version, force=True)["promoted"]


def test_versions_and_rollback_pass_over_what_gc_removed(folder):
    results = [run(**WEAK), run(), run()]
    tabtrial.promote("table", 3, force=True)
    Store().client.delete_run(results[1].run_id)
    collect_garbage()
    listed = tabtrial.versions("table")
    assert [[line["version"] for line in listed[key]] for key in ("versions", "gone")] == [[1, 3], [2]]
    with pytest.raises(tabtrial.TabtrialError, match="mlflow gc"):
        tabtrial.load("models:/table/2")
    assert tabtrial.rollback("table")["version"] == 1


def test_every_tag_of_ours_may_be_deleted(folder):
    first = run(**WEAK)
    blocked = run(floors="recall=0.999")
    client = Store().client
    for version in client.search_model_versions():
        for key in version.tags:
            client.delete_model_version_tag("table", version.version, key)
    for search in runs_of("search"):
        for key in filter(lambda key: key.startswith("tabtrial."), search.data.tags):
            client.delete_tag(search.info.run_id, key)
    assert tabtrial.leaderboard("table") == blocked.leaderboard
    assert tabtrial.versions("table")["versions"][0]["test"] == pytest.approx(first.test["log_loss"], rel=1e-5)
    assert "misses the floor" in tabtrial.promote("table", 2, data=patients(seed=1))["reason"]
    assert "beats the champion" in run().reason

    for key in ("tabtrial.history.00000", "tabtrial.history.00002"):
        client.delete_registered_model_tag("table", key)
    assert tabtrial.rollback("table")["version"] == 1
    assert [event["to"] for event in tabtrial.versions("table")["history"]] == [2, 3, 1]


def test_a_copy_outlives_its_original(folder):
    run()
    expected = tabtrial.predict("table", patients())
    client = Store().client
    client.copy_model_version("models:/table/1", "released")
    client.delete_registered_model("table")
    assert tabtrial.promote("released", 1)["promoted"]
    assert tabtrial.predict("released", patients()).equals(expected)
    assert tabtrial.evaluate("released", patients(seed=1))["rows"] == 300
    assert "is worse than" in run(name="released", **WEAK).reason


def stock_mlflow(code):
    """Runs in a process that knows only the environment."""
    command = [PROGRAMS / "python", "-c", f"import mlflow; print({code})"]
    return subprocess.check_output(command, text=True).strip()


def test_a_separate_registry_and_query_strings_mean_what_they_do_to_mlflow(folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///runs.db?timeout=30")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "sqlite:///shared/registry.db?timeout=30")
    run(**WEAK)
    second = run()
    assert sorted(map(str, Path().rglob("*.db"))) == ["runs.db", "shared/registry.db"]
    assert stock_mlflow("mlflow.pyfunc.load_model('models:/table@champion').metadata.run_id") == second.run_id
    assert tabtrial.predict("table", patients()).equals(tabtrial.predict("models:/table/2", patients()))
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    with pytest.raises(tabtrial.InputError, match="Unknown model"):
        tabtrial.load("table")


def test_the_printed_command_serves_beside_an_older_file_store(folder):
    os.makedirs("mlruns/0")
    Path("mlruns/0/meta.yaml").write_text("experiment_id: '0'\nname: Default\nlifecycle_stage: active\n")
    serve = shlex.split(repr(run()).splitlines()[-1])
    port = free_port()
    with service([*serve, "--port", port], folder, f"http://127.0.0.1:{port}/ping"):
        pass


def columns_that_name(folder, database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        every = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        return [
            (table, column)
            for table, column in connection.execute(every).fetchall()
            if connection.execute(f'SELECT 1 FROM "{table}" WHERE instr("{column}", ?)', [str(folder)]).fetchone()
        ]


def test_no_table_of_mlflows_points_at_the_original_of_a_copied_project(folder, monkeypatch):
    """Fails if MLflow starts to keep a path in a column that `follow_move` does not know."""
    original = folder / "original"
    original.mkdir()
    monkeypatch.chdir(original)
    first = run()
    assert ("runs", "artifact_uri") in columns_that_name(original, "mlflow.db")

    monkeypatch.chdir(shutil.copytree(original, folder / "copy #2"))
    store = Store()
    assert columns_that_name(original, "mlflow.db") == []
    store.log(store.client.get_run(first.run_id), Entry(files={"note.txt": "only in the copy"}))
    assert [path.relative_to(folder).parts[0] for path in folder.rglob("note.txt")] == ["copy #2"]
    shutil.rmtree(original)
    assert len(tabtrial.predict("table", patients())) == 300


@pytest.mark.parametrize("location", ["{}/plain", "{}/a%23b%25c d", "file://{}/a%20b"])
def test_a_local_address_means_the_same_folder_to_mlflow(folder, location):
    client = Store(create=True).client
    info = client.create_run(client.create_experiment("name", location.format(folder))).info
    client.log_text(info.run_id, "found", "note.txt")
    assert local_path(f"{info.artifact_uri}/note.txt").read_text() == "found"


def test_the_first_store_on_a_machine_is_like_those_copied_from_it(folder, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: folder / "cache")
    for name in ("first", "second"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{name}/mlflow.db")
        assert Store(create=True).client.get_experiment("0").artifact_location == f"{folder}/{name}/mlruns/0"
        assert not list(folder.glob(f"{name}/.mlflow-*"))
    assert sorted(path.name for path in folder.iterdir()) == ["cache", "first", "second"]

import contextlib
import json
import math
import sqlite3
from pathlib import Path

import pytest

from tabtrial.tracking.entry import Entry
from tabtrial.tracking.store import STORE_ERRORS, Store, local_path

ENTRY = Entry(
    params={"depth": 3, "odd/<name>": "x'; DROP TABLE runs; --", "long": "é" * 7000},
    metrics={"loss": 0.25, "undefined": math.nan},
    series={"path": {5: 0.1, 0: 0.3, 2: 0.2}},
    tags={"tabtrial.kind": "trial"},
    files={"roc.json": {"auc": 0.9}, "figures/roc.svg": "<svg/>"},
)


@pytest.fixture
def store(folder):
    return Store(create=True)


def everything_stored(store, name):
    """The run's rows in every table of the database, and its files, with its id and name blanked."""
    with contextlib.closing(sqlite3.connect("mlflow.db")) as database:
        ((run_id,),) = database.execute("SELECT run_uuid FROM runs WHERE name = ?", [name])
        tables = [table for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = [
            repr((table, *row))
            for table in tables
            for row in database.execute(f"SELECT * FROM {table}")
            if run_id in row
        ]
    artifacts = local_path(store.client.get_run(run_id).info.artifact_uri)
    files = {path.relative_to(artifacts): path.read_text() for path in artifacts.rglob("*.*")}
    return sorted(row.replace(run_id, "").replace(name, "") for row in rows), files


@pytest.mark.parametrize("status", ["FINISHED", "KILLED"])
@pytest.mark.parametrize("entry", [ENTRY, Entry()])
def test_one_transaction_stores_what_mlflows_client_would(store, entry, status):
    experiment = store.experiment("a name", "outcome")
    store.log_ended_run(store.start_run(experiment, "study", {}), "at-once", entry, status, 10.0, 12.5)
    run = store.start_run(experiment, "in-steps", {}, 10.0)
    store.log(run, entry, 12.5)
    store.end_run(run, status, 12.5)
    assert everything_stored(store, "at-once") == everything_stored(store, "in-steps")


def test_a_failed_write_leaves_no_half_run_and_its_repeat_no_stray_files(store):
    experiment = store.experiment("name", "outcome")
    study = store.start_run(experiment, "study", {})
    with contextlib.closing(sqlite3.connect("mlflow.db", isolation_level=None)) as database:
        database.execute("CREATE TRIGGER fail BEFORE INSERT ON latest_metrics BEGIN SELECT RAISE(ABORT, 'full'); END")
        with pytest.raises(STORE_ERRORS):
            store.log_ended_run(study, "trial", ENTRY, "FINISHED", 1.0, 2.0)
        database.execute("DROP TRIGGER fail")
    assert [run.info.run_name for run in store.runs(experiment, "")] == ["study"]
    store.log_ended_run(study, "trial", ENTRY, "FINISHED", 1.0, 2.0)
    assert [json.loads(path.read_text()) for path in Path("mlruns").rglob("roc.json")] == [{"auc": 0.9}]

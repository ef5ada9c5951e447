"""How trials reach MLflow, which failures are waited out, and what is left of the user's logging."""

import contextlib
import json
import math
import os
import shutil
import sqlite3
import subprocess
import sys
import threading

import numpy as np
import pytest
import requests
from mlflow.exceptions import MlflowException
from tables import free_port, patients

from tabtrial.search.cache import TrialRecord
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.failures import is_disk_full, is_outage
from tabtrial.tracking.quiet import quiet_mlflow
from tabtrial.tracking.recorder import Recorder
from tabtrial.tracking.store import Store, local_path

ENTRY = Entry(
    params={"depth": 3, "odd/<name>": "x'; DROP TABLE runs; --", "long": "é" * 7000},
    metrics={"loss": 0.25, "undefined": math.nan},
    series={"path": {5: 0.1, 0: 0.3, 2: 0.2}},
    files={"roc.json": {"auc": 0.9}, "figures/roc.svg": "<svg/>"},
)
TRIAL = TrialRecord("study", 0, {}, loss=0.25, started=10.0, ended=12.5)


@pytest.fixture
def store(folder):
    return Store(create=True)


@pytest.fixture
def search(store):
    return store.start_run(store.experiment("name", "outcome"), "search", {})


def record(store, search):
    recorder = Recorder(store, search, lambda *_: ENTRY, lambda _: Entry(), lambda _: None)
    recorder.add(TRIAL)
    recorder.close("FINISHED", 30)


def below(store, search):
    return [run for run in store.runs(search.info.experiment_id, "") if run.info.run_id != search.info.run_id]


@contextlib.contextmanager
def refusing(event):
    with contextlib.closing(sqlite3.connect("mlflow.db", isolation_level=None)) as database:
        database.execute(f"CREATE TRIGGER fail BEFORE {event} BEGIN SELECT RAISE(ABORT, 'refused'); END")
        yield
        database.execute("DROP TRIGGER fail")


@pytest.mark.parametrize("event", ["INSERT ON runs", "INSERT ON latest_metrics", "UPDATE OF status ON runs"])
def test_a_refused_write_is_not_retried_and_its_repeat_completes_the_one_run(store, search, event):
    with refusing(event), pytest.raises(MlflowException):
        record(store, search)
    record(store, search)
    assert sorted((run.info.run_name, run.info.status) for run in below(store, search)) == [
        ("study", "FINISHED"),
        ("★ study-0", "FINISHED"),
    ]
    (trial,) = store.runs(search.info.experiment_id, "params.depth = '3'")
    assert [step.step for step in store.client.get_metric_history(trial.info.run_id, "path")] == [0, 2, 5]
    assert json.loads((local_path(trial.info.artifact_uri) / "roc.json").read_text()) == {"auc": 0.9}


@pytest.mark.parametrize("tag", ["tabtrial.search", "tabtrial.kind", "tabtrial.trial", "mlflow.parentRunId"])
def test_a_trial_without_one_of_its_tags_is_not_recorded_again(store, search, tag):
    record(store, search)
    for run in below(store, search):
        if tag in run.data.tags:
            store.client.delete_tag(run.info.run_id, tag)
    record(store, search)
    assert len(below(store, search)) == 2


def test_only_a_store_that_is_away_is_an_outage(store):
    with pytest.raises(requests.ConnectionError) as unreachable:
        requests.get(f"http://127.0.0.1:{free_port()}", timeout=5)
    with pytest.raises(MlflowException) as missing:
        store.client.get_run("0" * 32)
    with contextlib.closing(sqlite3.connect("mlflow.db", isolation_level=None)) as database:
        database.execute("DROP TABLE experiment_tags")
    with pytest.raises(MlflowException) as broken:
        store.client.get_experiment("0")
    assert [is_outage(caught.value) for caught in (unreachable, missing, broken)] == [True, False, False]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_known_where_a_library_gives_it_only_in_words(folder):
    for name in ("from", "to"):
        (folder / name).mkdir()
    (folder / "from" / "file").write_text("content")
    (folder / "to" / "file").symlink_to("/dev/full")
    with pytest.raises(shutil.Error) as copying:
        shutil.copytree("from", "to", dirs_exist_ok=True)
    with pytest.raises(OSError, match=r"written|space") as writing:
        np.ones(100_000).tofile("to/file")
    assert is_disk_full(copying.value)
    assert is_disk_full(writing.value)


def test_threads_that_overlap_leave_the_environment_as_it_was():
    before = dict(os.environ)
    entered = threading.Event()
    released = threading.Event()

    def hold():
        with quiet_mlflow:
            entered.set()
            released.wait()

    thread = threading.Thread(target=hold)
    with quiet_mlflow:
        thread.start()
        entered.wait()
    released.set()
    thread.join()
    assert dict(os.environ) == before


LOGGING_SCRIPT = """
import logging, os, sys
import tabtrial
{before}
tabtrial.run("table.csv", "outcome", trials=1, models="logistic", jobs=1, quiet=True)
print([logging.getLogger(name).level for name in ("mlflow", "optuna")])
print([key for key in os.environ if key.startswith("MLFLOW") and any(word in key for word in ("LOGG", "PRINT", "BAR"))])
"""


@pytest.mark.parametrize(
    ("before", "levels"),
    [
        ("", "[20, 20]"),
        ("for name in ('mlflow', 'optuna'): logging.getLogger(name).setLevel(30)", "[30, 30]"),
        ("import mlflow, optuna; optuna.logging.set_verbosity(10)", "[20, 10]"),
    ],
)
def test_a_call_is_quiet_and_leaves_logging_as_it_would_be_without_tabtrial(folder, before, levels):
    patients().to_csv("table.csv", index=False)
    done = subprocess.run([sys.executable, "-c", LOGGING_SCRIPT.format(before=before)], capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == ([levels, "[]"], "")


IMPORTING_SCRIPT = """
import importlib, logging, os, pkgutil
{before}
def settings():
    loggers = [logging.getLogger(name) for name in ("", "mlflow", "optuna", "tabtrial", "py.warnings")]
    variables = [key for key in os.environ if "LOGG" in key]
    return [(each.level, each.handlers[:], each.propagate, each.disabled) for each in loggers], variables
logging.basicConfig(level=logging.DEBUG)
before = settings()
import tabtrial
{after}
assert settings() == before, (before, settings())
"""
EVERY_MODULE = """
for module in pkgutil.walk_packages(tabtrial.__path__, "tabtrial."):
    if module.name != "tabtrial.__main__":
        importlib.import_module(module.name)
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "tabtrial.run, tabtrial.load"),
        # These two set up their own loggers when they are first imported, by anyone.
        ("import mlflow, optuna; optuna.logging.set_verbosity(10)", EVERY_MODULE),
    ],
    ids=["the package", "every module"],
)
def test_importing_changes_no_logging_setting(before, after):
    script = IMPORTING_SCRIPT.format(before=before, after=after)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

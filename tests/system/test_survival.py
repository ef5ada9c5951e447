import dataclasses
import functools
import os
import resource
import signal
import subprocess
import time
from collections import Counter

import psutil
import pytest
from sklearn.linear_model import LogisticRegression
from tables import PROGRAMS, QUICK, cli, cli_json, fit, free_port, patients, service, wait_until

import tabtrial
from tabtrial.families import FAMILIES
from tabtrial.families.base import Family, Start
from tabtrial.families.logistic import FAMILY as LOGISTIC
from tabtrial.tracking.store import Store

SEARCH = ["run", "table.csv", "--target", "outcome", "--models", "logistic,lightgbm", "--folds", "5", "--trials", "12"]
# Three searches side by side, where the default has six.
SEARCH += ["--nested", "2"]
ESSENTIALS = ("best", "weights", "cv", "test", "trials", "version")


def essentials(result):
    return {key: result[key] for key in ESSENTIALS}


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    patients(500).to_csv(folder / "table.csv", index=False)
    return essentials(cli_json(*SEARCH, folder=folder))


@pytest.fixture
def table(folder):
    patients(500).to_csv("table.csv", index=False)


def n_finished(folder):
    return len(list(folder.glob(".tabtrial/**/final/trials/*.json")))


def assert_recorded_once(n_trials):
    store = Store()
    runs = list(store.runs(store.client.get_experiment_by_name("table").experiment_id, ""))
    assert Counter(
        Counter(run.data.tags["tabtrial.trial"] for run in runs if run.data.tags["tabtrial.kind"] == "trial").values()
    ) == {1: n_trials}
    assert "RUNNING" not in {run.info.status for run in runs}


def test_kills_lose_nothing_and_leave_no_worker(folder, table, uninterrupted):
    for kill, after in ((signal.SIGKILL, 3), (signal.SIGINT, 9), (signal.SIGTERM, 16), (signal.SIGKILL, 36)):
        with service([PROGRAMS / "tabtrial", *SEARCH, "--resume"], folder) as process:
            wait_until(lambda after=after: n_finished(folder) >= after)
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(kill)
            assert process.wait(60) == (-kill if kill == signal.SIGKILL else 130)
            wait_until(lambda alive=children: not [c for c in alive if c.is_running() and c.status() != "zombie"], 60)
        if kill != signal.SIGKILL:
            assert_recorded_once(n_finished(folder))
    assert essentials(cli_json(*SEARCH, "--resume")) == uninterrupted
    assert essentials(cli_json(*SEARCH, "--resume")) == uninterrupted
    assert_recorded_once(36)


def test_resume_extends_and_refuses_other_data(folder):
    options = QUICK | {"ensembles": "blend", "trials": 2}
    first = tabtrial.run(patients(), "outcome", **options)
    for frame, change in ((patients(seed=1), {}), (patients(), {"folds": 4}), (patients(), {"floors": "f1=0.9"})):
        with pytest.raises(tabtrial.InputError, match="Cannot resume"):
            tabtrial.run(frame, "outcome", resume=True, **options | change)
    extended = tabtrial.run(patients(), "outcome", resume=True, **options | {"trials": 5})
    assert extended.run_id != first.run_id
    assert (extended.trials, extended.version) == (10, 2)
    assert_recorded_once(12)


def test_resume_extends_a_search_of_a_release_with_fewer_hyperparameters(folder):
    newer = {"lightgbm": {"pairs": 0}, "mlp": {"activation": "relu", "batch_size": 64}}

    def as_released(family):
        def without_newer(values):
            return {key: value for key, value in values.items() if key not in newer[family.name]}

        return dataclasses.replace(
            family,
            fit=lambda params, rows: family.fit(params | newer[family.name], rows),
            space=lambda shape: without_newer(family.space(shape)),
            starts=lambda shape: [Start(0, without_newer(family.starts(shape)[0].params))],
        )

    families, options = [FAMILIES["lightgbm"], FAMILIES["mlp"]], QUICK | {"ensembles": "blend", "trials": 3}
    tabtrial.run(patients(), "outcome", **options | {"models": [as_released(each) for each in families]})
    extended = tabtrial.run(patients(), "outcome", resume=True, **options | {"models": families, "trials": 9})
    assert extended.version == 2
    assert {line["failed"] for line in extended.leaderboard} == {0}
    assert_recorded_once(30)


def test_dead_worker_is_retried_once_and_then_fails_its_trial_alone(folder):
    def dying(n_deaths, params, rows):
        marks = folder / f"deaths-{n_deaths}"
        with marks.open("a") as file:
            file.write("x")
        if marks.stat().st_size <= n_deaths:
            os.kill(os.getpid(), signal.SIGKILL)
        return LOGISTIC.fit(params, rows)

    families = [Family(f"dies{n}", functools.partial(dying, n), LOGISTIC.space, LOGISTIC.starts) for n in (1, 2)]
    board = tabtrial.run(
        patients(), "outcome", **QUICK | {"models": [*families, "lasso"], "folds": 2, "test_size": 0.2}
    ).leaderboard
    assert {line["study"]: line["failed"] for line in board} == {"dies1": 0, "dies2": 1, "lasso": 0}


def test_a_fit_that_never_ends_still_leaves_a_model(folder):
    endless = Family("endless", lambda *_: time.sleep(3600), LOGISTIC.space, LOGISTIC.starts)
    result = tabtrial.run(patients(500), "outcome", **QUICK | {"models": [endless], "trials": None, "time_limit": 8})
    assert (result.best, result.promoted) == ("baseline-0", True)


def test_latency_bound_trims_the_model():
    options = {"models": "logistic,random_forest,random_features", "ensembles": "voting", "winner": "voting"}
    whole, trimmed = (fit(patients(), **options, max_latency_ms=bound).predictor for bound in (None, 1e-6))
    assert (len(whole.ensemble.members), len(trimmed.ensemble.members)) == (3, 1)
    assert trimmed.ensemble.cost() < whole.ensemble.cost()


def test_own_estimator_is_verified_in_a_fresh_process(folder):
    family = tabtrial.custom_family("mine", LogisticRegression(), {"C": (0.1, 10.0, "log")})
    assert tabtrial.run(patients(500), "outcome", **QUICK | {"models": [family]}).promoted


def test_full_disk_is_a_clear_error_and_the_search_resumes(folder, table, uninterrupted):
    Store(create=True)

    def cap_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    failure = subprocess.run([PROGRAMS / "tabtrial", *SEARCH], preexec_fn=cap_files, capture_output=True, text=True)
    assert failure.returncode == 1
    assert "The disk is full" in failure.stderr
    assert "Traceback" not in failure.stderr
    assert essentials(cli_json(*SEARCH, "--resume")) == uninterrupted
    assert_recorded_once(36)


def test_dask_equals_a_local_run_even_when_a_worker_is_killed(folder, table, uninterrupted):
    address = f"tcp://127.0.0.1:{free_port()}"
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host"]
    worker = ["dask", "worker", address, "--nthreads", 1, "--no-nanny", *quiet, "127.0.0.1"]
    scheduler, run = ["dask", "scheduler", *quiet, address], [PROGRAMS / "tabtrial", *SEARCH, "--scheduler", address]
    with service(scheduler), service(worker) as doomed, service(worker), service(run, folder) as search:
        wait_until(lambda: n_finished(folder) >= 4)
        doomed.kill()
        assert search.wait(180) == 0
    assert essentials(cli_json(*SEARCH, "--resume")) == uninterrupted


def test_unreachable_server_is_a_quick_error_without_the_password(folder, table):
    failure = cli(*SEARCH, code=1, MLFLOW_TRACKING_URI=f"http://me:hunter2@127.0.0.1:{free_port()}")
    assert "store failed" in failure.stderr
    assert "hunter2" not in failure.stderr

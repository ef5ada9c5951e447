"""The compose file's own commands, run natively: no container is built or started."""

import contextlib
import glob
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import optuna
import pandas as pd
import pytest
import requests
from conftest import required_program
from tables import PROGRAMS, cli, cli_json, environment, free_port, patients, service, wait_until
from test_survival import SEARCH, assert_recorded_once, n_finished

import tabtrial

DOCKER = Path(__file__).parents[2] / "docker"
PASSWORD = "correct-horse-9"
OUTAGE_SECONDS = float(os.environ.get("TEST_OUTAGE_SECONDS", "3"))


def compose_config(**variables):
    has_plugin = (
        shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    program = ["docker", "compose"] if has_plugin else [required_program("docker-compose")]
    command = [*program, "-f", DOCKER / "compose.yaml", "--profile", "serve", "config"]
    return subprocess.run([*command, "--format", "json"], env=environment(**variables), capture_output=True, text=True)


@pytest.fixture
def services():
    done = compose_config(POSTGRES_PASSWORD=PASSWORD, MODEL_NAME="table")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_compose_file_is_closed_by_default(services):
    assert set(services) == {"postgres", "mlflow", "scheduler", "worker", "champion"}
    assert all("healthcheck" in each for each in services.values())
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert "set POSTGRES_PASSWORD" in compose_config(POSTGRES_PASSWORD="").stderr


@contextlib.contextmanager
def postgres(port):
    programs = Path(required_program(next(iter(glob.glob("/usr/lib/postgresql/*/bin/initdb")), "initdb"))).parent
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as home:
        Path(home, "password").write_text(PASSWORD)
        if user:
            shutil.chown(home, user)

        def call(program, *arguments, **more):
            variables = environment(PGDATA=f"{home}/data", PGPASSWORD=PASSWORD, PGUSER="tabtrial", PGPORT=str(port))
            subprocess.run([programs / program, *arguments], user=user, cwd=home, env=variables, check=True, **more)

        call("initdb", "-U", "tabtrial", "--pwfile", "password", "--auth", "scram-sha-256", "--no-sync")
        start = ["pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -k {home} -c fsync=off"]

        @contextlib.contextmanager
        def outage():
            call("pg_ctl", "stop", "-m", "fast")
            yield
            call(*start)

        call(*start)
        try:
            script = "CREATE DATABASE mlflow;" + (DOCKER / "optuna.sql").read_text()
            call("psql", "-h", "127.0.0.1", "-d", "postgres", input=script.encode())
            yield outage
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


def test_every_command_against_the_team_services(folder, services, monkeypatch):
    ports = {str(port): str(free_port()) for port in (5432, 5000, 5001, 8786, 8787, 8790)}

    def native(text):
        text = re.sub(r"0\.0\.0\.0|\b(?:postgres|mlflow|scheduler)(?=:\d)", "127.0.0.1", text)
        text = f"{folder}{text}" if text == "/artifacts" else text
        return re.sub(rf"\b(?:{'|'.join(ports)})\b", lambda port: ports[port[0]], text)

    def started(name):
        health = re.search(r"http://[^']+", services[name]["healthcheck"]["test"][-1])[0]
        variables = {key: native(value) for key, value in services[name].get("environment", {}).items()}
        return service(map(native, services[name]["command"]), folder, native(health), **variables)

    patients(500).to_csv("table.csv", index=False)
    studies = native(f"postgresql+psycopg2://tabtrial:{PASSWORD}@postgres:5432/optuna")
    with contextlib.ExitStack() as stack:
        for running in (postgres(ports["5432"]), started("scheduler"), started("worker")):
            stack.enter_context(running)
        tracking = stack.enter_context(contextlib.ExitStack())
        tracking.enter_context(started("mlflow"))
        experiments = native("http://127.0.0.1:5000/api/2.0/mlflow/experiments/get?experiment_id=0")
        # A tunnel may end at any local port.
        for host, is_allowed in {
            "localhost:15000": True,
            "127.0.0.1:80": True,
            "[::1]:9": True,
            "other.test": False,
        }.items():
            assert requests.get(experiments, headers={"Host": host}, timeout=60).ok == is_allowed
        monkeypatch.setenv("MLFLOW_TRACKING_URI", native(f"http://me:{PASSWORD}@mlflow:5000"))
        monkeypatch.setenv("TABTRIAL_OPTUNA_STORAGE", studies)
        command = [*SEARCH, "--scheduler", native("tcp://scheduler:8786")]
        search = stack.enter_context(service([PROGRAMS / "tabtrial", *command], folder))
        wait_until(lambda: n_finished(folder) >= 4)
        tracking.close()
        time.sleep(OUTAGE_SECONDS)
        tracking.enter_context(started("mlflow"))
        assert search.wait(300) == 0

        assert_recorded_once(36)
        assert [summary.n_trials for summary in optuna.get_all_study_summaries(studies)] == [12, 12, 12]
        assert cli_json("versions", "table")["versions"][0]["aliases"] == ["champion"]
        assert len(tabtrial.leaderboard("table")) == 3
        assert tabtrial.export_report("table").exists()
        assert tabtrial.evaluate("table", patients(seed=3))["test"]["roc_auc"] > 0.8
        assert not tabtrial.run("table.csv", "outcome", trials=1, models="decision_tree", jobs=1).promoted
        assert tabtrial.promote("table", 2, force=True)["promoted"]
        assert tabtrial.rollback("table")["version"] == 1
        assert tabtrial.features("table.csv", "outcome", repeats=1, outer_folds=2, jobs=1)["run_id"]
        assert PASSWORD not in cli("ui").stdout

        stack.enter_context(started("champion"))
        request = {"data": Path("table.csv").read_bytes(), "headers": {"Content-Type": "text/csv"}, "timeout": 60}
        served = requests.post(native("http://127.0.0.1:5001/invocations"), **request).json()["predictions"]
        pd.testing.assert_frame_equal(pd.DataFrame(served), tabtrial.predict("table", "table.csv"))
        dump = subprocess.check_output(["pg_dump", studies.replace("+psycopg2", "").replace("/optuna", "/mlflow")])
    stored = dump + b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"lightgbm-3" in dump
    assert PASSWORD.encode() not in stored
    assert not (folder / "mlflow.db").exists()

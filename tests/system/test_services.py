"""Real servers: MLflow with accounts or behind a lossy link, Optuna's database, and Dask."""

import contextlib
import http.server
import shutil
import subprocess
import sys
import threading
import time

import distributed
import optuna
import pytest
import requests
from mlflow import MlflowClient
from mlflow.server.auth.client import AuthServiceClient
from tables import QUICK, cluster, environment, free_port, patients, service, wait_until
from test_deployment import PASSWORD, postgres

import tabtrial
from tabtrial.metrics import METRICS
from tabtrial.search.archive import Archive
from tabtrial.search.cache import TrialRecord
from tabtrial.search.executors import open_executor
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.recorder import Recorder
from tabtrial.tracking.store import Store

WEAK = {"models": "decision_tree", "params": {"decision_tree.max_depth": 1}}


def run(**options):
    return tabtrial.run(patients(900), "outcome", **QUICK | options)


@contextlib.contextmanager
def mlflow_server(folder, *flags, **variables):
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    home = folder / "server"
    home.mkdir()
    command = ["mlflow", "server", "--port", port, "--workers", 1, "--backend-store-uri", "sqlite:///mlflow.db", *flags]
    with service(command, home, f"{address}/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", **variables):
        yield address


def test_a_user_who_may_edit_but_not_delete(folder, monkeypatch):
    settings = folder / "auth.ini"
    settings.write_text(
        "[mlflow]\ndefault_permission = EDIT\ndatabase_uri = sqlite:///auth.db\nadmin_username = admin\n"
        f"admin_password = {PASSWORD}\nauth_cache_ttl_seconds = 600\n"
    )
    variables = {"MLFLOW_AUTH_CONFIG_PATH": str(settings), "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD}
    with mlflow_server(folder, "--app-name", "basic-auth", **variables) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        AuthServiceClient(address).create_user("editor", PASSWORD)
        first = run()
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "editor")
        assert not run(**WEAK).promoted
        assert tabtrial.promote("table", 2, force=True)["promoted"]
        assert tabtrial.rollback("table")["version"] == 1
        assert run(name="own").promoted

        shutil.rmtree(next(folder.glob(f"server/**/{first.run_id}")))
        assert [line["version"] for line in tabtrial.versions("table")["gone"]] == [1]
        assert "has lost its files" in run().reason
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "mistyped")
        with pytest.raises(tabtrial.TabtrialError, match="not authenticated"):
            run()


@contextlib.contextmanager
def lossy_link(address):
    """A proxy that sends each request to create a run, a model or a version twice, and then loses the answer."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "Transfer-Encoding" in self.headers:  # Only an empty file is sent in chunks.
                del self.headers["Transfer-Encoding"]
                self.rfile.read(len(b"0\r\n\r\n"))
            is_creation = self.path.endswith(("/runs/create", "/model-versions/create", "/logged-models"))
            for _ in range(1 + is_creation):
                answer = requests.request(self.command, address + self.path, data=body, headers=self.headers)
            content = b"Bad gateway" if is_creation else answer.content
            self.send_response(502 if is_creation else answer.status_code)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = do_PATCH = relay

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def test_repeated_requests_and_a_server_that_is_only_the_registry(folder, monkeypatch):
    with mlflow_server(folder) as address, lossy_link(address) as link:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", link)
        assert run().version == 1
        client = MlflowClient(address, address)
        assert len(client.search_model_versions()) == 1
        assert [each.info.status for each in client.search_runs(["1"])] == ["FINISHED"] * 3
        assert len(client.search_logged_models(["1"])) == 1

        monkeypatch.delenv("MLFLOW_TRACKING_URI")
        monkeypatch.setenv("MLFLOW_REGISTRY_URI", address)
        run(name="apart", **WEAK)
        assert run(name="apart").promoted
        assert tabtrial.rollback("apart")["version"] == 1
        assert int(client.get_model_version_by_alias("apart", "champion").version) == 1


def test_an_outage_of_optunas_database_is_waited_out_but_a_wrong_password_is_not(folder, monkeypatch):
    port = free_port()
    studies = f"postgresql+psycopg2://tabtrial:{PASSWORD}@127.0.0.1:{port}/optuna"
    store = Store(create=True)
    search = store.start_run(store.experiment("name", "outcome"), "search", {})
    with postgres(port) as outage:
        monkeypatch.setenv("TABTRIAL_OPTUNA_STORAGE", studies)
        archive = Archive("name", folder / "unused", METRICS["log_loss"], "log_loss")
        recorder = Recorder(
            store, search, lambda *_: Entry(), lambda _: Entry(), lambda record: archive.add(record, {})
        )
        recorder.add(TrialRecord("first", 0, {}, loss=1.0))
        wait_until(lambda: optuna.get_all_study_names(studies))
        with outage():
            recorder.add(TrialRecord("first", 1, {}, loss=1.0))
            recorder.add(TrialRecord("second", 0, {}, loss=1.0))
            time.sleep(2)
        recorder.close("FINISHED")
        assert [summary.n_trials for summary in optuna.get_all_study_summaries(studies)] == [2, 1]

        monkeypatch.setenv("TABTRIAL_OPTUNA_STORAGE", studies.replace(PASSWORD, "mistyped"))
        with pytest.raises(tabtrial.TabtrialError, match="store failed"):
            run()


def test_every_worker_keeps_the_data_until_the_client_leaves(folder):
    def holders(dask_worker):
        return [name for name in dask_worker.plugins if name.startswith("tabtrial")]

    with cluster(2) as (address, workers), distributed.Client(address, timeout=60, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        executor = open_executor(None, address)
        executor.share([1, 2], folder)
        executor.share([3, 4], folder)
        client.amm.run_once()
        assert [len(names) for names in client.run(holders).values()] == [1, 1]
        workers[0].kill()
        assert executor.submit(sum, 10).result(60) == 17
        executor.close()
        wait_until(lambda: not any(client.run(holders, on_error="ignore").values()), 30)


def test_a_cluster_on_another_python_is_refused_before_any_task(folder):
    minor = 12 if sys.version_info.minor == 11 else 11
    command = ["uv", "python", "find", "--no-python-downloads", f"3.{minor}"]
    found = subprocess.run(command, capture_output=True, text=True, env=environment())
    if found.returncode:
        pytest.skip(f"Python 3.{minor} is not installed")
    python = folder / "other" / "bin" / "python"
    subprocess.run(["uv", "venv", "-q", "--python", found.stdout.strip(), "other"], check=True, env=environment())
    install = ["uv", "pip", "install", "-q", "--python", python, f"distributed=={distributed.__version__}"]
    subprocess.run(install, check=True, env=environment())
    with cluster(1, python.with_name("dask")) as (address, (worker,)):
        with pytest.raises(tabtrial.InputError, match=f"runs Python 3.{minor}"):
            run(scheduler=address)
        assert worker.poll() is None

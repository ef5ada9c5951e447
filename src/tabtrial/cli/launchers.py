"""`ui` and `serve`: MLflow's own commands, with this store and light settings."""

import contextlib
import os
import sys
from pathlib import Path
from typing import NoReturn

from tabtrial.cli.parser import SERVE_PORT
from tabtrial.predictor.errors import InputError, redacted
from tabtrial.tracking import packaging
from tabtrial.tracking.addresses import LOCAL_HOST, UI_PORT, runs_page, ui_home
from tabtrial.tracking.environment import REGISTRY_VARIABLE, TRACKING_VARIABLE
from tabtrial.tracking.registry import has_files, resolve
from tabtrial.tracking.store import STORE_ERRORS, Store

# More would scroll away under the server's own messages.
MOST_LISTED_NAMES = 10


def _become_mlflow(store: Store, *arguments: str) -> NoReturn:
    """Replace this process, so that signals and the exit code are MLflow's own."""
    # MLflow starts its server by name, which needs this environment's programs on the path.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    light = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_LOGGING_LEVEL": "INFO"}
    addresses = {TRACKING_VARIABLE: store.uri, REGISTRY_VARIABLE: store.registry_uri}
    environment = os.environ | light | addresses | {"PATH": path}
    sys.stdout.flush()
    os.execve(sys.executable, [sys.executable, "-P", "-m", "mlflow", *arguments], environment)


def _addresses(store: Store, host: str, port: int) -> str:
    """Where the runs of the newest names are. The UI's front page leads to a view that does not show them."""
    home = ui_home(store.uri, host, port)
    experiments = []
    # A server may ask for a password that only the browser has.
    with contextlib.suppress(*STORE_ERRORS):
        experiments = store.own_experiments()[:MOST_LISTED_NAMES]
    lines = [f"Runs of {each.name}: {home}{runs_page(each.experiment_id)}" for each in experiments]
    return "\n".join(lines) or f"MLflow UI: {home}"


def ui(port: int = UI_PORT, host: str = LOCAL_HOST) -> None:
    """Become MLflow's UI on the local store, or say where a tracking server has its own."""
    store = Store()
    if store.uri.startswith("http"):
        print(f"The tracking server has its own UI.\n{_addresses(store, host, port)}")
        return
    if not store.uri.startswith("sqlite"):
        raise InputError("`ui` is for a local store. For a database, start `mlflow server` on it.")
    stores = ["--backend-store-uri", store.uri]
    if store.registry_uri.startswith("http"):
        print(f"The registry's server has its own UI: {redacted(store.registry_uri)}", file=sys.stderr)
    else:
        # Not as an argument, which would show a database's password in the list of processes.
        os.environ["MLFLOW_REGISTRY_STORE_URI"] = store.registry_uri
    print(_addresses(store, host, port), file=sys.stderr)
    _become_mlflow(store, "ui", *stores, "--workers", "1", "--host", host, "--port", str(port))


def serve(model: str, port: int = SERVE_PORT, host: str = LOCAL_HOST) -> None:
    """Become MLflow's scoring server for a model: a name, a URI or a folder."""
    store = Store()
    uri = model
    version = None
    if not Path(model, "MLmodel").exists():
        uri, version = resolve(store, model)
    if version:
        # Damage is reported here in one line, and not by the server in a traceback.
        if store.exists(f"{uri}/{packaging.DATA_FOLDER}") or not has_files(store, version):
            packaging.load_model(store, uri)
        uri = f"models:/{version.name}/{version.version}"
    elif Path(model, packaging.DATA_FOLDER).exists():
        packaging.load_folder(Path(model))
    print(f"Serving {redacted(uri)} at http://{host}:{port}/invocations", file=sys.stderr)
    _become_mlflow(store, "models", "serve", "-m", uri, "--env-manager", "local", "--host", host, "--port", str(port))

"""`ui` and `serve`: MLflow's own commands, with this store and light settings."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from tabtrial.predictor.errors import InputError, redacted
from tabtrial.tracking.registry import resolve
from tabtrial.tracking.store import Store


def _become_mlflow(store: Store, *arguments: str) -> NoReturn:
    # MLflow starts its server by name, which needs this environment's programs on the path.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    light = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_LOGGING_LEVEL": "INFO"}
    environment = os.environ | light | {"MLFLOW_TRACKING_URI": store.uri, "PATH": path}
    sys.stdout.flush()
    os.execve(sys.executable, [sys.executable, "-P", "-m", "mlflow", *arguments], environment)


def ui(port: int = 5000, host: str = "127.0.0.1") -> None:
    store = Store()
    if store.uri.startswith("http"):
        print(f"The tracking server has its own UI: {redacted(store.uri)}")
        return
    if not store.uri.startswith("sqlite"):
        raise InputError("`ui` is for a local store. For a database, start `mlflow server` on it.")
    print(f"MLflow UI: http://{host}:{port}", file=sys.stderr)
    _become_mlflow(store, "ui", "--backend-store-uri", store.uri, "--workers", "1", "--host", host, "--port", str(port))


def serve(model: str, port: int = 5001, host: str = "127.0.0.1") -> None:
    store = Store()
    uri, version = (model, None) if Path(model, "MLmodel").exists() else resolve(store, model)
    uri = f"models:/{version.name}/{version.version}" if version else uri
    print(f"Serving {redacted(uri)} at http://{host}:{port}/invocations", file=sys.stderr)
    _become_mlflow(store, "models", "serve", "-m", uri, "--env-manager", "local", "--host", host, "--port", str(port))

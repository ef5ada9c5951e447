"""Where things are in MLflow's UI. Importing this does not import MLflow.

The addresses of pages are relative, so that they hold on any host and port, and behind a proxy.
"""

import urllib.parse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow.entities import Run

# Nothing checks who connects, so only this machine may, unless --host says otherwise.
LOCAL_HOST = "127.0.0.1"
# MLflow's usual port.
UI_PORT = 5000
# Without this, the UI opens in its view for generative AI, which has no table of runs.
MODEL_TRAINING = "?workflowType=machine_learning"


def ui_home(store_uri: str, host: str = LOCAL_HOST, port: int = UI_PORT) -> str:
    """A tracking server's own address without its credentials, or else that of a UI started on this machine."""
    if not store_uri.startswith("http"):
        return f"http://{host}:{port}/"
    scheme, _, place = store_uri.partition("://")
    return f"{scheme}://{place.rpartition('@')[2].rstrip('/')}/"


def runs_page(experiment: str) -> str:
    """The table of runs of the experiment with this id."""
    return f"#/experiments/{experiment}/runs{MODEL_TRAINING}"


def searches_page(experiment: str) -> str:
    """That table with the searches alone. It loads 100 runs at a time, so one search's trials can hide the others."""
    condition = urllib.parse.quote("tags.`tabtrial.kind` = 'search'")
    return f"{runs_page(experiment)}&searchFilter={condition}"


def run_page(run: "Run", artifact: str = "") -> str:
    """A run's overview, or the preview of one of its artifacts."""
    tab = f"/artifacts/{artifact}" if artifact else ""
    return f"#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}{tab}{MODEL_TRAINING}"


def artifact_file(run: "Run", artifact: str) -> str:
    """The artifact itself, as the source of a picture."""
    return f"get-artifact?path={artifact}&run_uuid={run.info.run_id}"


def version_page(name: str, number: int | str) -> str:
    """A version of a registered model."""
    return f"#/models/{urllib.parse.quote(name, safe='')}/versions/{number}{MODEL_TRAINING}"

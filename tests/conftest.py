import os
import shutil
from dataclasses import dataclass
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"
for variable in ("MLFLOW_TRACKING_URI", "TABTRIAL_OPTUNA_STORAGE"):
    os.environ.pop(variable, None)

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402
from tables import cli_json, patients  # noqa: E402

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

MARKUP_COLUMN = "<img src=x onerror=alert(1)>, [µg/l]"
MARKUP_LABEL = "<b>ill</b> & 病"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Only a test that works in a project folder makes a whole run."""
    for item in items:
        if item.path.parent.name == "system" or {"folder", "project"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@dataclass
class Project:
    folder: Path
    result: dict
    frame: object


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """One real run of the command line, which many tests look at."""
    folder = tmp_path_factory.mktemp("project")
    frame = patients(400).rename(columns={"marker": MARKUP_COLUMN}).replace({"outcome": {"ill": MARKUP_LABEL}})
    frame["code"] = ["007", "7", "012", "NA1"] * 100
    frame["visit"] = [f"2023-{month % 12 + 1:02}-{month % 27 + 1:02}" for month in range(400)]
    frame["patient_id"] = [f"SECRET{number:05}" for number in range(400)]
    frame.loc[::9, "ward"] = None
    frame.loc[7, "dose"] = 987654.321
    frame.to_csv(folder / "clinic.csv", index=False)
    options = ["--trials", 6, "--models", "logistic,lightgbm,extra_trees", "--folds", 4, "--subgroups", "ward,age"]
    return Project(folder, cli_json("run", "clinic.csv", "--target", "outcome", *options, folder=folder), frame)


def required_program(name):
    """A machine without the program skips the test; CI must have it."""
    path = shutil.which(name)
    if not path and not os.environ.get("CI"):
        pytest.skip(f"{name} is not installed")
    assert path, f"{name} is not installed"
    return path

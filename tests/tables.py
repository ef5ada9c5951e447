"""Synthetic tables, and the ways in which tests drive the product."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import requests

from tabtrial.commands.predict import predictions
from tabtrial.config import PredictOptions, RunConfig
from tabtrial.data.table import load_table
from tabtrial.report.console import Console
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.training.fitting import fit_model
from tabtrial.training.preparation import Prepared

PROGRAMS = Path(sys.executable).parent
QUICK = {"trials": 1, "models": "logistic", "ensembles": "none", "folds": 3, "jobs": 1, "quiet": True}
QUICK_FLAGS = ["--trials", "1", "--models", "logistic", "--ensembles", "none", "--folds", "3", "--jobs", "1"]


def patients(n=300, task="binary", seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(20, 90, n),
            "marker": random.lognormal(0, 0.6, n).round(3),
            "dose": random.normal(5, 2, n).round(2),
            "ward": random.choice(["east", "west", "north", "None"], n),
            "smoker": random.random(n) < 0.3,
        }
    )
    signal_ = (frame.age - 55) / 15 + 2 * np.log(frame.marker) + 1.5 * (frame.ward == "None") + frame.smoker
    noisy = signal_ + random.logistic(0, 0.7, n)
    frame.loc[random.random(n) < 0.1, "dose"] = np.nan
    if task == "survival":
        until_event = 900 * np.exp(-noisy / 2)
        until_censored = random.uniform(0, 3000, n)
        return frame.assign(
            outcome=np.minimum(until_event, until_censored).round(), has_ended=until_event <= until_censored
        )
    outcomes = {
        "binary": np.where(noisy > 1.5, "ill", "well"),
        "multiclass": np.array(["mild", "moderate", "severe"])[np.digitize(noisy, [0, 2.2])],
        "regression": (50 + 5 * noisy).round(2),
    }
    return frame.assign(outcome=outcomes[task])


def task_options(frame):
    """What a table of `patients` needs beyond its target: for a time to an event, that event and the plain model."""
    return {"event": "has_ended", "models": "cox"} if "has_ended" in getattr(frame, "columns", ()) else {}


def prepare(frame, rows=None, **options):
    table, config = load_table(frame, RunConfig.parse({"target": "outcome", **QUICK, **task_options(frame), **options}))
    return Prepared.of(table, np.arange(len(table.outcomes)) if rows is None else rows, config)


def fit(frame, **options):
    """A search on all rows, in this process and with nothing tracked."""
    with tempfile.TemporaryDirectory() as scratch:
        return fit_model(prepare(frame, **options), InlineExecutor(), Cache(Path(scratch)), Budget())


def predict_with(predictor, data, **options):
    """What `tabtrial predict` gives, for a model that is in no store."""
    return pd.concat(predictions(predictor, data, PredictOptions.parse(options), Console(quiet=False)))


def environment(**more):
    return os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"} | more


def cli(*arguments, folder=None, code=0, **variables):
    done = subprocess.run(
        [PROGRAMS / "tabtrial", *map(str, arguments)],
        cwd=folder,
        env=environment(**variables),
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError


@contextlib.contextmanager
def service(command, folder=None, url=None, **variables):
    """A process group that is ended afterwards. With `url`, it is ready once that answers."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=environment(**variables),
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

        def is_ready():
            if process.poll() is not None:
                log.seek(0)
                raise AssertionError(log.read())
            return requests.get(url, timeout=5).ok

        try:
            if url:
                wait_until(is_ready, 300)
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def cluster(n_workers, program="dask", **variables):
    address = f"tcp://127.0.0.1:{free_port()}"
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host"]
    worker = [program, "worker", address, "--nthreads", 1, "--no-nanny", *quiet, "127.0.0.1"]
    with contextlib.ExitStack() as stack:
        stack.enter_context(service([program, "scheduler", *quiet, address], **variables))
        workers = [stack.enter_context(service(worker, **variables)) for _ in range(n_workers)]
        yield address, workers

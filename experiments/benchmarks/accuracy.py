"""Test loss for the time spent: tabtrial beside AutoGluon and FLAML, one core each, on the same splits."""

import json
import os
import queue
import shutil
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent
TABLES = tomllib.loads((HERE / "tables.toml").read_text())["tables"]
PEER_PACKAGES = {
    "autogluon": ["torch==2.13.0", "autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.3"],
    "flaml": ["flaml[automl]==2.8.*", "catboost"],
}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
TABTRIAL = str(Path(sys.executable).with_name("tabtrial"))


def peer_python(work: Path, system: str) -> Path:
    folder = work / "environments" / system
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", *PEER_PACKAGES[system]], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def write_split(data: Path, work: Path, name: str) -> None:
    table, folder = TABLES[name], work / "splits" / name
    folder.mkdir(parents=True, exist_ok=True)
    frame = pd.read_csv(data / table["file"], na_values=["?", " ", "", "NA"], keep_default_na=False)
    frame = frame.drop(columns=table.get("drop", []))
    strata = None if table["task"] == "regression" else frame[table["target"]]
    train, test = train_test_split(frame, test_size=0.33, random_state=0, stratify=strata)
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    (folder / "table.json").write_text(json.dumps(table))


def result_folder(work: Path, system: str, seconds: int, name: str) -> Path:
    return work / "results" / f"{system}-{seconds}" / name


def fit(work: Path, system: str, seconds: int, name: str, core: int) -> None:
    split, out, table = work / "splits" / name, result_folder(work, system, seconds, name), TABLES[name]
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)

    def call(*command: object) -> None:
        with (out / "log.txt").open("a") as log:
            pinned = ["taskset", "-c", str(core), *map(str, command)]
            subprocess.run(pinned, cwd=out, env=os.environ | ONE_THREAD, stdout=log, stderr=log, check=True)

    if system != "tabtrial":
        call(peer_python(work, system), HERE.resolve() / "peer.py", system, split, seconds, out)
        return
    started = time.perf_counter()
    options = ["--target", table["target"], "--task", table["task"], "--test", split / "test.csv"]
    call(TABTRIAL, "run", split / "train.csv", *options, "--name", name, "--time-limit", seconds, "--jobs", 1)
    elapsed = time.perf_counter() - started
    call(TABTRIAL, "predict", f"models:/{name}/1", split / "test.csv", "-o", "predictions.csv")
    (out / "seconds.txt").write_text(f"{elapsed:.1f}")


def fit_all(work: Path, jobs: list[tuple[str, int, str]]) -> None:
    """Run each (system, seconds, table) pinned to one core, with every core busy."""
    cores: queue.Queue[int] = queue.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def fit_on_free_core(job: tuple[str, int, str]) -> None:
        core = cores.get()
        try:
            fit(work, *job, core)
            print(*job, f"{test_loss(work, *job):.5g}", file=sys.stderr)
        finally:
            cores.put(core)

    with ThreadPoolExecutor(cores.qsize()) as pool:
        for future in [pool.submit(fit_on_free_core, job) for job in jobs]:
            future.result()


def test_loss(work: Path, system: str, seconds: int, name: str) -> float:
    table = TABLES[name]
    truth = pd.read_csv(work / "splits" / name / "test.csv")[table["target"]]
    predictions = pd.read_csv(result_folder(work, system, seconds, name) / "predictions.csv")
    if table["task"] == "regression":
        return float(np.sqrt(np.mean((predictions["prediction"] - truth) ** 2)))
    given = [predictions.at[row, f"probability_{label}"] for row, label in enumerate(truth)]
    # A mild floor, so that one zero does not decide a table against a peer.
    return float(-np.mean(np.log(np.clip(given, 1e-6, 1))))

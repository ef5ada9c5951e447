"""Brier scores on ten public cohorts: tabtrial with its defaults beside scikit-survival, one core each.

The horizons are the quartiles of the training rows' event times. What has been run is kept in --work, so delete its
"tabtrial" folder to run only tabtrial again.
"""

import argparse
import contextlib
import json
import os
import queue
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.model_selection import train_test_split

import tabtrial
from tabtrial.evaluation.predictions import one_row_ms
from tabtrial.predictor.model import Predictor
from tabtrial.search.processes import ONE_THREAD
from tabtrial.tasks import task_of
from tabtrial.tasks.censoring import follow_ups
from tabtrial.tasks.outcomes import Outcomes

HERE = Path(__file__).resolve().parent
TUNED_ON = ["veteran", "nki70", "pbc", "pbcseq", "GBSG2", "Dialysis", "support2"]
KEPT_OUT = ["whas500", "rott2", "flchain"]
# Columns that are known only after follow-up, and pbcseq's identifier and visit.
DROPPED = ["sfdm2", "chapter", "id", "day"]
# scikit-survival's time grows with the square of the rows.
MOST_ROWS = 3000
LARGE_ROWS = 100_000
PEERS = ["cox", "forest", "boosting"]


def read_cohort(data: Path, name: str) -> pd.DataFrame:
    frame = pd.read_csv(data / f"{name}.csv").rename(columns={"futime": "time", "death": "event", "status": "event"})
    # The peers know neither repeated visits nor competing events: the first visit predicts death or transplant.
    if name == "pbcseq":
        frame = frame[frame.day == 0]
    return frame.drop(columns=DROPPED, errors="ignore").assign(event=(frame.event > 0).astype(int))


def write_split(frame: pd.DataFrame, seed: int, split: Path) -> None:
    split.mkdir(parents=True, exist_ok=True)
    frame = frame.sample(min(len(frame), MOST_ROWS), random_state=seed)
    train, test = train_test_split(frame, test_size=0.33, random_state=seed, stratify=frame.event)
    train.to_csv(split / "train.csv", index=False)
    test.to_csv(split / "test.csv", index=False)
    quartiles = train.time[train.event == 1].quantile([0.25, 0.5, 0.75])
    (split / "horizons.json").write_text(json.dumps([float(f"{each:.4g}") for each in quartiles]))


def peer_python(work: Path) -> Path:
    folder = work / "environment"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", "scikit-survival"], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def fit(split: Path, out: Path, python: Path, seconds: int, core: int) -> None:
    def call(*command: object) -> None:
        with (out / "log.txt").open("a") as log:
            pinned = ["taskset", "-c", str(core), *map(str, command)]
            subprocess.run(pinned, cwd=out, env=os.environ | ONE_THREAD, stdout=log, stderr=log, check=True)

    if not (out / "done").exists():
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        horizons = ",".join(map(str, json.loads((split / "horizons.json").read_text())))
        options = ["--target", "time", "--event", "event", "--horizons", horizons, "--time-limit", seconds]
        call(sys.executable, "-m", "tabtrial", "run", split / "train.csv", *options)
        (out / "done").touch()
    if not (split / "peers.npz").exists():
        call(python, HERE / "survival_peers.py", split)


def load(out: Path, name: str) -> Predictor:
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{out / 'mlflow.db'}"
    return tabtrial.load(f"models:/{name}/1")


def brier_scores(split: Path, out: Path) -> dict[str, float]:
    test = pd.read_csv(split / "test.csv")
    model = load(out, "train")
    peers = np.load(split / "peers.npz")
    risks = {name: peers[name] for name in PEERS}
    risks["their mean"] = np.mean(list(risks.values()), axis=0)
    if (split / "autoprognosis.npz").exists():
        risks["autoprognosis"] = np.load(split / "autoprognosis.npz")["risks"]
    risks["tabtrial"] = model.predict(test).filter(regex="^risk_").to_numpy().T
    outcomes = Outcomes.of(task_of(model.target), follow_ups(test.time.to_numpy(), test.event.to_numpy()))
    return {name: outcomes.mean_loss(each) for name, each in risks.items()}


def time_a_large_table(work: Path) -> None:
    """A synthetic cohort with a competing event, on all cores, with a limit of 60 s."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(LARGE_ROWS, 20)).round(3)).add_prefix("x")
    rate = np.exp(0.7 * frame.x0 + 0.5 * frame.x1 * frame.x2 + np.sin(2 * frame.x3)) / 3000
    until = np.array([random.uniform(0, 4000, LARGE_ROWS), *random.exponential([1 / rate, np.full(LARGE_ROWS, 6000)])])
    out = work / "large"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    frame.assign(days=until.min(axis=0).round(), status=until.argmin(axis=0)).to_csv(out / "large.csv", index=False)
    options = ["--target", "days", "--event", "status", "--positive", "1", "--time-limit", "60", "--quiet"]
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{out / 'mlflow.db'}"}
    started = time.monotonic()
    process = psutil.Popen([sys.executable, "-m", "tabtrial", "run", "large.csv", *options], cwd=out, env=environment)
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))))
        time.sleep(0.5)
    seconds = time.monotonic() - started
    milliseconds = one_row_ms(load(out, "large"))
    print(f"{LARGE_ROWS:,} rows: {seconds:.0f} s, {peak / 1e9:.2f} GB at most, one row in {milliseconds:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the cohorts' CSV files")
    parser.add_argument("--work", type=Path, default=Path("survival-benchmark"))
    parser.add_argument("--peer-python", type=Path, help="a Python with scikit-survival (default: installs one)")
    parser.add_argument("--cohorts", nargs="+", default=[*TUNED_ON, *KEPT_OUT])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--small-only", action="store_true", help="leave out the table of 100,000 rows")
    options = parser.parse_args()
    work = options.work.resolve()
    python = (options.peer_python or peer_python(work)).absolute()

    folders = {}
    for name in options.cohorts:
        for seed in range(options.splits):
            folders[name, seed] = (work / "splits" / f"{name}-{seed}", work / "tabtrial" / f"{name}-{seed}")
            write_split(read_cohort(options.data, name), seed, folders[name, seed][0])
    cores: queue.Queue[int] = queue.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def on_a_free_core(pair: tuple[Path, Path]) -> None:
        core = cores.get()
        try:
            fit(*pair, python, options.seconds, core)
        finally:
            cores.put(core)

    with ThreadPoolExecutor(cores.qsize()) as threads:
        list(threads.map(on_a_free_core, folders.values()))

    scores = pd.DataFrame({key: brier_scores(*pair) for key, pair in folders.items()}).T
    logs = np.log(scores.div(scores.cox, axis=0)).groupby(level=0, sort=False).mean()
    means = pd.DataFrame({"kept out of tuning": logs[logs.index.isin(KEPT_OUT)].mean(), "all": logs.mean()}).T
    print("Brier score as a ratio to ridge Cox's, geometric means")
    print(np.exp(pd.concat([logs, means])).drop(columns="cox").round(3).to_string())
    print(f"One row, slowest model: {max(one_row_ms(load(out, 'train')) for _, out in folders.values()):.2f} ms")
    if not options.small_only:
        time_a_large_table(work)


if __name__ == "__main__":
    main()

"""The readable forms beside a cross-validated lasso, InterpretML's EBM, FasterRisk and tabtrial's own blend.

Every system gets the same folds of each table, and is timed in CPU seconds on one thread. Results are kept in --work,
so only what is missing is fitted.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import threadpoolctl
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from tabtrial.config import RunConfig
from tabtrial.data.table import load_table
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.processes import ONE_THREAD
from tabtrial.search.schedules import Budget
from tabtrial.training.fitting import fit_model
from tabtrial.training.preparation import Prepared

HERE = Path(__file__).resolve().parent
TABLES = tomllib.loads((HERE / "readable.toml").read_text())["tables"]
# FasterRisk pins releases that are older than the lasso needs, and runs with these.
PEER_INSTALLS = [
    ["interpret-core==0.7.8", "scikit-learn==1.9.1", "pandas==1.5.3", "numpy==1.26.4", "matplotlib", "requests"],
    ["--no-deps", "fasterrisk==0.1.10"],
]
PEERS = ["lasso", "ebm", "fasterrisk"]
N_FOLDS = 3
MOST_ROWS = 3000
# Each is a whole study with its final fit. The blend gets about what one search of a default run gets.
OURS = {
    "equation": {"readable": "equation", "trials": 6},
    "curves": {"readable": "curves", "trials": 3},
    "points": {"readable": "points", "trials": 3, "params": {"points.items": 5}},
    "blend": {},
}
# One fit at the form's first starting point, with no search.
DEFAULTS = {f"default_{name}": options for name, options in OURS.items() if "readable" in options}
BLEND_SECONDS = 4
PAIRS = [("equation", "lasso", "loss"), ("curves", "ebm", "loss"), ("points", "fasterrisk", "auc")]
PAIRS += [(f"default_{ours}", peer, measure) for ours, peer, measure in PAIRS]


def binary_table(data: Path, table: dict) -> pd.DataFrame:
    path = data / table["file"]
    frame = (
        pd.read_excel(path, header=1, engine="calamine")
        if path.suffix == ".xlsx"
        else pd.read_csv(path, na_values=["?"])
    )
    outcome = frame.pop(table["target"]) != table.get("healthy", 0)
    if "horizon" in table:
        is_early = frame.pop(table["time"]) <= table["horizon"]
        frame = frame[outcome | ~is_early]
        outcome &= is_early
    frame = frame.drop(columns=table.get("drop", [])).assign(outcome=outcome.astype(int))
    return frame.sample(min(len(frame), MOST_ROWS), random_state=0)


def write_splits(data: Path, work: Path, name: str) -> list[Path]:
    folders = [work / name / str(fold) for fold in range(N_FOLDS)]
    if not (folders[-1] / "test.csv").exists():
        frame = binary_table(data, TABLES[name])
        for folder, (train, test) in zip(folders, StratifiedKFold(N_FOLDS).split(frame, frame.outcome), strict=True):
            folder.mkdir(parents=True, exist_ok=True)
            frame.iloc[train].to_csv(folder / "train.csv", index=False)
            frame.iloc[test].to_csv(folder / "test.csv", index=False)
    return folders


def fit_peer(system: str, splits: list[Path], environment: Path) -> None:
    python = environment / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        for packages in PEER_INSTALLS:
            subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
    command = [python, "-W", "ignore", HERE / "readable_peer.py", system, *splits]
    subprocess.run(command, env=os.environ | ONE_THREAD, check=True)


def prepare(train: pd.DataFrame, options: dict) -> Prepared:
    table, config = load_table(train, RunConfig.parse({"target": "outcome", "folds": 5, **options}))
    return Prepared.of(table, np.arange(len(table.outcomes)), config)


def fit_default(system: str, split: Path) -> None:
    train = pd.read_csv(split / "train.csv")
    started = time.process_time()
    prepared = prepare(train, DEFAULTS[system])
    family = prepared.plan.readable
    model = family.fit_to(prepared.dataset.problem(), prepared.plan.default(family))
    seconds = time.process_time() - started
    risks = model.outputs_for(prepared.schema, prepared.schema.read(pd.read_csv(split / "test.csv")))[1]
    result = {"risks": risks.tolist(), "columns": len(model.columns), "seconds": seconds}
    (split / f"{system}.json").write_text(json.dumps(result))


def fit_ours(system: str, split: Path) -> None:
    # So that no fit pays for importing the libraries.
    for library in ("lightgbm", "xgboost", "catboost", "sklearn.ensemble"):
        importlib.import_module(library)
    train = pd.read_csv(split / "train.csv")
    started = time.process_time()
    prepared = prepare(train, OURS[system])
    budget = Budget() if prepared.plan.options.trials else Budget(started + BLEND_SECONDS, clock=time.process_time)
    # Fits that watch the clock count CPU seconds too, so that a busy machine does not cut them short.
    with tempfile.TemporaryDirectory() as scratch, mock.patch("time.monotonic", time.process_time):
        predictor = fit_model(prepared, InlineExecutor(), Cache(Path(scratch)), budget).predictor
    seconds = time.process_time() - started
    with warnings.catch_warnings(action="ignore"):
        risks = predictor.predict(pd.read_csv(split / "test.csv"))["probability_1"]
    columns = (predictor.readable or predictor.schema).columns
    result = {"risks": risks.tolist(), "columns": len(columns), "seconds": seconds}
    (split / f"{system}.json").write_text(json.dumps(result))


def scores(splits: list[Path]) -> pd.DataFrame:
    """By table and system, each measure: its mean over the folds, if all are there."""
    lines = []
    for split in splits:
        outcomes = pd.read_csv(split / "test.csv").outcome
        for path in split.glob("*.json"):
            result = json.loads(path.read_text())
            risks = result.pop("risks")
            measures = {"loss": log_loss(outcomes, risks), "auc": roc_auc_score(outcomes, risks)}
            lines.append({"table": split.parent.name, "system": path.stem} | measures | result)
    by_system = pd.DataFrame(lines).groupby(["table", "system"], sort=False)
    return by_system.mean()[by_system.size() == N_FOLDS]


def show(found: pd.DataFrame) -> None:
    """Each form beside its peer, on the tables where both have every fold."""
    systems = {system: lines.droplevel("system") for system, lines in found.groupby("system")}
    for form, peer, measure in PAIRS:
        if form not in systems or peer not in systems:
            continue
        ours = systems[form]
        theirs = systems[peer]
        table = ours.join(theirs.add_suffix(f" {peer}"), how="inner").filter(regex=f"{measure}|columns|seconds")
        table["loss ratio"] = ours.loss / theirs.loss
        table["auc gain"] = ours.auc - theirs.auc
        table["time ratio"] = ours.seconds / theirs.seconds
        if "blend" in systems:
            table["loss / blend"] = ours.loss / systems["blend"].loss
            table["auc - blend"] = ours.auc - systems["blend"].auc
        is_untuned = [TABLES[name].get("untuned", False) for name in table.index]
        means = table.groupby(is_untuned).mean().rename({False: "mean, tuned", True: "mean, untuned"})
        means.loc["mean"] = table.mean()
        print(form, pd.concat([table, means]).round(4).to_string(), sep="\n", end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--peers", type=Path, help="the peers' environment (default: made in --work)")
    parser.add_argument("--systems", nargs="*", default=[*PEERS, *DEFAULTS, *OURS])
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    arguments = parser.parse_args()
    splits = [split for name in arguments.tables for split in write_splits(arguments.data, arguments.work, name)]
    for system in arguments.systems:
        missing = [split for split in splits if not (split / f"{system}.json").exists()]
        if system not in PEERS:
            fit = fit_ours if system in OURS else fit_default
            with threadpoolctl.threadpool_limits(1):
                for split in missing:
                    fit(system, split)
        elif missing:
            fit_peer(system, missing, arguments.peers or arguments.work / "peers")
    show(scores(splits))


if __name__ == "__main__":
    main()

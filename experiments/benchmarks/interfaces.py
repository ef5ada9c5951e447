"""Each feature's seconds through the command line, Python and HTTP, on a synthetic table and on ten times its rows."""

import argparse
import contextlib
import io
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import requests
from operations import served
from scale import TABTRIAL, synthetic

import tabtrial

# A search against the clock would only fill its time, so each run has one trial of one family.
ONE_TRIAL = {"target": "y", "trials": 1, "quiet": True}
BLEND = ONE_TRIAL | {"models": "lightgbm", "drop": "days,weight"}
RUNS = {
    "plain": BLEND,
    "weights": BLEND | {"weights": "weight", "drop": "days", "threshold": 0.2},
    "monotone": BLEND | {"monotone": "x0=+"},
    "columns": BLEND | {"max_columns": 4},
    "equation": ONE_TRIAL | {"readable": "equation", "drop": "days,weight"},
    "points": ONE_TRIAL | {"readable": "points", "drop": "days,weight"},
    "survival": ONE_TRIAL | {"target": "days", "event": "y", "censored": "c0", "models": "lightgbm", "drop": "weight"},
}
# The command, its Python function, its arguments and its options.
COMMANDS: list[tuple[str, Callable[..., Any], list[str], dict[str, Any]]] = [
    ("inspect", tabtrial.inspect, ["table.csv"], {"target": "y"}),
    ("predict", tabtrial.predict, ["plain", "later.csv"], {}),
    ("predict", tabtrial.predict, ["plain", "later.csv"], {"explain": True}),
    ("predict", tabtrial.predict, ["survival", "later.csv"], {}),
    ("evaluate", tabtrial.evaluate, ["plain", "later.csv"], {}),
    ("evaluate", tabtrial.evaluate, ["survival", "later.csv"], {}),
    ("monitor", tabtrial.monitor, ["plain", "later.csv"], {}),
    ("export", tabtrial.export, ["equation"], {"format": "sql"}),
    ("searches", tabtrial.searches, ["plain"], {}),
    ("prune", tabtrial.prune, ["plain"], {}),
]


def write_tables(n_rows: int) -> None:
    frame = synthetic(2 * n_rows, 12, 2, 20)
    random = np.random.default_rng(0)
    frame["days"] = random.exponential(1000 * np.exp(-frame.x0 / 2)).round()
    frame["weight"] = random.uniform(1, 3, len(frame)).round(2)
    frame[:n_rows].to_csv("table.csv", index=False)
    frame[n_rows:].to_csv("later.csv", index=False)


def seconds_of(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        call()
    return time.perf_counter() - started


def on_the_command_line(command: str, arguments: list[str], options: dict[str, Any]) -> float:
    flags = [f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}") for key, value in options.items()]
    return seconds_of(partial(subprocess.run, [TABTRIAL, command, *arguments, *flags], check=True, capture_output=True))


def timings(n_rows: int) -> pd.DataFrame:
    write_tables(n_rows)
    lines = {}
    for name, options in RUNS.items():
        lines[f"run, {name}"] = {
            "CLI": on_the_command_line("run", ["table.csv"], options | {"name": name}),
            "Python": seconds_of(partial(tabtrial.run, "table.csv", name=f"{name}2", **options)),
        }
    for command, function, arguments, options in COMMANDS:
        lines[" ".join([command, arguments[0], *options])] = {
            "CLI": on_the_command_line(command, arguments, options),
            "Python": seconds_of(partial(function, *arguments, **options)),
        }
    body = '{"dataframe_split": ' + pd.read_csv("later.csv").to_json(orient="split", index=False) + "}"
    for name in ("plain", "survival"):
        with served(name) as (url, _):
            post = partial(requests.post, url, body, headers={"Content-Type": "application/json"}, timeout=600)
            lines[f"predict {name}"]["HTTP"] = seconds_of(lambda post=post: post().raise_for_status())
    return pd.DataFrame(lines).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2000, 20_000])
    for n_rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            print(f"{n_rows:,} rows", timings(n_rows).round(2).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()

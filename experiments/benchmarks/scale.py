"""Large and awkward synthetic tables: does a model arrive within the time limit, and in how much memory?"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv

TABTRIAL = Path(sys.executable).with_name("tabtrial")
# Name -> rows, columns, classes, levels of an extra category, time limit.
TABLES = {
    "wide": (200, 10_000, 2, 0, 60),
    "levels": (200_000, 10, 2, 50_000, 30),
    "classes": (20_000, 20, 100, 0, 40),
    "100k": (100_000, 50, 2, 0, 40),
    "1m": (1_000_000, 50, 2, 0, 600),
}
RUN = ["run", "table.csv", "--target", "y", "--json", "--quiet"]
PREDICT = ["predict", "models:/table/1", "table.csv", "-o", "out.csv"]


def synthetic(n_rows: int, n_columns: int, n_classes: int, n_levels: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    x = random.standard_normal((n_rows, n_columns)).round(4)
    signal = 2 * x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3]) + (x[:, 4] > 1) + random.logistic(0, 0.5, n_rows)
    frame = pd.DataFrame(x).add_prefix("x")
    if n_levels:
        codes = random.integers(n_levels, size=n_rows)
        frame["postcode"], signal = (
            np.char.add("z", codes.astype(str)),
            signal + random.standard_normal(n_levels)[codes],
        )
    return frame.assign(y=np.char.add("c", pd.qcut(signal, n_classes, labels=False).astype(str)))


def measured(folder: Path, *arguments: object) -> tuple[str, float, float]:
    """A command's output, its seconds, and the peak of its processes' summed memory in GB (shared pages once)."""
    started, peak = time.perf_counter(), 0
    with (folder / "stdout").open("w") as out:
        process = psutil.Popen([TABTRIAL, *map(str, arguments)], cwd=folder, stdout=out)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(True)]))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.5)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return (folder / "stdout").read_text(), time.perf_counter() - started, peak / 1e9


def write_table(folder: Path, name: str) -> None:
    pyarrow.csv.write_csv(pa.Table.from_pandas(synthetic(*TABLES[name][:4])), folder / "table.csv")


def search(folder: Path, name: str) -> None:
    write_table(folder, name)
    limit = TABLES[name][4]
    _, reading, _ = measured(folder, "inspect", "table.csv", "--target", "y")
    printed, seconds, memory = measured(folder, *RUN, "--time-limit", limit)
    _, predicting, predict_memory = measured(folder, *PREDICT)
    result = json.loads(printed)
    print(
        f"{name}: inspect {reading:.1f} s; run {seconds:.1f} s of {limit}, "
        f"{memory:.2f} GB, {result['trials']} trials, "
        f"test AUC {result['test']['roc_auc']:.3f}, {result['weights']}; "
        f"predict {predicting:.1f} s, {predict_memory:.2f} GB"
    )


def growth(folder: Path) -> None:
    """The same work on ten times the rows, with next to no search. Then a file larger than the predicting process."""
    for name in ("100k", "1m"):
        write_table(place := Path(tempfile.mkdtemp(dir=folder)), name)
        _, seconds, memory = measured(place, *RUN, "--models", "logistic", "--trials", 2)
        _, predicting, predict_memory = measured(place, *PREDICT)
        print(f"{name}: run {seconds:.1f} s, {memory:.2f} GB; predict {predicting:.1f} s, {predict_memory:.2f} GB")
    table = place / "table.csv"
    rows = table.read_bytes().partition(b"\n")[2]
    with table.open("ab") as file:
        file.writelines([rows] * 7)
    _, predicting, memory = measured(place, *PREDICT)
    print(f"a file of {table.stat().st_size / 1e9:.1f} GB: predict {predicting:.1f} s, {memory:.2f} GB")


def main() -> None:
    cases = {name: partial(search, name=name) for name in TABLES} | {"growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases), help=", ".join(cases))
    for name in parser.parse_args().cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](Path(scratch))
        sys.stdout.flush()


if __name__ == "__main__":
    main()

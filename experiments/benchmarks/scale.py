"""Large and awkward synthetic tables: does a model arrive within the time limit, and in how much memory?"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv

TABTRIAL = Path(sys.executable).with_name("tabtrial")
# Name -> rows, columns, classes, levels of an extra category, time limit.
CASES = {
    "wide": (200, 10_000, 2, 0, 30),
    "levels": (200_000, 10, 2, 50_000, 30),
    "classes": (20_000, 20, 100, 0, 40),
    "100k": (100_000, 50, 2, 0, 40),
    "1m": (1_000_000, 50, 2, 0, 300),
}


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    for name in parser.parse_args().cases:
        *shape, limit = CASES[name]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            pyarrow.csv.write_csv(pa.Table.from_pandas(synthetic(*shape)), folder / "table.csv")
            _, reading, _ = measured(folder, "inspect", "table.csv", "--target", "y")
            printed, seconds, memory = measured(
                folder, "run", "table.csv", "--target", "y", "--time-limit", limit, "--json"
            )
            _, predicting, predict_memory = measured(folder, "predict", "models:/table/1", "table.csv", "-o", "out.csv")
        result = json.loads(printed)
        print(
            f"{name}: inspect {reading:.1f} s; run {seconds:.1f} s of {limit}, "
            f"{memory:.2f} GB, {result['trials']} trials, "
            f"test AUC {result['test']['roc_auc']:.3f}, {result['weights']}; "
            f"predict {predicting:.1f} s, {predict_memory:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()

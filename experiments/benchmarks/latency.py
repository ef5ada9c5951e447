"""Time one model's predictions on one core. Runs in that system's own environment."""

import json
import statistics
import sys
import time
import warnings
from pathlib import Path

import pandas as pd


def main(system: str, folder: Path, test: Path, n_rows: int) -> None:
    if system == "autogluon":
        from autogluon.tabular import TabularPredictor

        model = TabularPredictor.load(str(folder / "model"))
        model.persist(max_memory=None)
    else:
        import tabtrial

        model = tabtrial.load(f"models:/{folder.name}/1")
    warnings.simplefilter("ignore")
    rows, times = pd.read_csv(test), []
    for index in range(12 if system == "autogluon" else 200):
        row, started = rows.iloc[[index % len(rows)]], time.perf_counter()
        model.predict(row)
        times.append(time.perf_counter() - started)
    batch, started = rows.sample(n_rows, replace=True, random_state=0, ignore_index=True), time.perf_counter()
    model.predict(batch)
    print(
        json.dumps({"one_row_ms": 1000 * statistics.median(times[2:]), "batch_seconds": time.perf_counter() - started})
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))

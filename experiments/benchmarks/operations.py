"""The cost of tracking, growth with cores and trials, serving under load, and kills. All on synthetic data."""

import argparse
import contextlib
import json
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import requests
from scale import RUN, TABTRIAL, measured, synthetic

from tabtrial.tracking.store import Store

N_KILLS = 30
EMPTY_MODEL = """
import pandas as pd
class Empty:
    def predict(self, data):
        return pd.DataFrame({"prediction": ["c0"], "probability_c0": [0.5], "probability_c1": [0.5]})
def _load_pyfunc(path):
    return Empty()
"""


def run(*options: object, prefix: tuple[str, ...] = ()) -> dict:
    return json.loads(subprocess.check_output([*prefix, TABTRIAL, *RUN, *map(str, options)]))


def tracking() -> None:
    """A trial's CPU time in tabtrial's recorder, beside fluent calls and a matplotlib figure for the same content."""
    import matplotlib.figure
    import mlflow

    result, store = run(), Store()
    ours = store.client.get_run(result["run_id"]).data.metrics["tracking_cpu_seconds"]
    trial = next(store.runs("1", "params.family = 'lightgbm' and attributes.status = 'FINISHED'")).data
    mlflow.set_experiment("fluent")
    times = []
    for _ in range(22):
        started = time.process_time()
        with mlflow.start_run():
            for key, value in trial.params.items():
                mlflow.log_param(key, value)
            for key, value in trial.metrics.items():
                mlflow.log_metric(key, value)
            figure = matplotlib.figure.Figure()
            figure.subplots().plot(np.linspace(0, 1, 101), np.linspace(0, 1, 101) ** 0.3)
            mlflow.log_figure(figure, "roc.png")
        times.append(time.process_time() - started)
    print(
        f"default run: {result['seconds']} s, {result['trials']} trials; "
        f"tracking took {ours / result['seconds']:.1%} of that"
    )
    print(f"a trial: {1000 * ours / result['trials']:.1f} ms, fluent {1000 * statistics.mean(times[2:]):.1f} ms")


def cores() -> None:
    """The same nested trials on one core and on two."""

    def rate(name: str, *options: object, prefix: tuple[str, ...] = ()) -> float:
        result = run("--name", name, "--ensembles", "none", *options, prefix=prefix)
        times = [
            json.loads(path.read_text())["record"]["ended"]
            for path in Path(".tabtrial").glob(f"**/{name}/**/trials/*.json")
        ]
        print(f"{name}: {result['trials']} trials in {result['seconds']} s", end="; ")
        print(f"{(len(times) - 1) / (max(times) - min(times)):.2f} a second while searching")
        return (len(times) - 1) / (max(times) - min(times))

    one = rate("one", "--trials", 1, prefix=("taskset", "-c", "0"))
    print(f"two cores: {rate('two', '--trials', 1) / one:.2f} times the trials")


def memory() -> None:
    """The peak of all processes, with few trials and with many. Each trial's forests take megabytes."""
    for trials in (20, 200):
        options = ["--name", f"memory{trials}", "--models", "extra_trees,decision_tree", "--trials", trials]
        printed, _, peak = measured(
            Path.cwd(), *RUN, *options, "--folds", 2, "--test-size", 0.2, "--params", "extra_trees.n_estimators=50"
        )
        print(f"{json.loads(printed)['trials']} trials: {peak:.2f} GB")


@contextlib.contextmanager
def served(uri: str) -> Iterator[tuple[str, psutil.Process]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [TABTRIAL, "serve", uri, "--port", str(port)]
    server = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        for _ in range(600):
            with contextlib.suppress(requests.ConnectionError):
                requests.get(f"http://127.0.0.1:{port}/ping", timeout=5)
                break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/invocations", server
    finally:
        os.killpg(server.pid, signal.SIGKILL)


def serving() -> None:
    """One row over HTTP beside an empty model with the same signature; then 10,000 requests from 8 clients."""
    import mlflow

    if not Path("mlruns/artifacts/table").exists():
        run()
    Path("empty_model.py").write_text(EMPTY_MODEL)
    metadata = mlflow.models.Model(signature=mlflow.models.get_model_info("models:/table/1").signature)
    mlflow.pyfunc.save_model(
        "empty", "empty_model", code_paths=["empty_model.py"], mlflow_model=metadata, pip_requirements=[]
    )
    body = {"dataframe_records": synthetic(10, 10, 2, 0).drop(columns="y").head(1).to_dict("records")}

    def call(url: str, count: int) -> list[float]:
        times = []
        with requests.Session() as session:
            for _ in range(count):
                started = time.perf_counter()
                session.post(url, json=body, timeout=30).raise_for_status()
                times.append(1000 * (time.perf_counter() - started))
        return times

    with served("empty") as (empty, _), served("models:/table/1") as (ours, server):
        print(
            f"p50: empty {statistics.median(call(empty, 400)):.2f} ms, ours {statistics.median(call(ours, 400)):.2f} ms"
        )
        started, sizes = time.perf_counter(), []
        for _ in range(5):
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(call, [ours] * 8, [250] * 8))
            sizes.append(round(sum(each.memory_info().rss for each in server.children(True)) / 2**20))
        print(
            f"10,000 requests without an error in {time.perf_counter() - started:.0f} s; MB after each 2,000: {sizes}"
        )


def kills() -> None:
    """Thirty kills at random moments, each followed by --resume, beside runs that were left alone."""
    chance = random.Random(0)
    options = ["--trials", "16", "--models", "logistic,lightgbm,decision_tree", "--nested", "2"]
    whole = run("--name", "whole", *options)
    n_kills = 0
    n_searches = 0
    while n_kills < N_KILLS:
        name = f"killed{n_searches}"
        n_searches += 1
        while n_kills < N_KILLS:
            process = psutil.Popen(
                [TABTRIAL, *RUN, "--name", name, *options, "--resume"],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            with contextlib.suppress(psutil.TimeoutExpired):
                # Fixed seconds would end a slow machine's runs before they had done anything.
                if process.wait(chance.uniform(0.15, 0.9) * whole["seconds"]) == 0:
                    break
            children = process.children(recursive=True)
            n_kills += 1
            process.send_signal(chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
            process.wait()
            for _ in range(200):
                if not (children := [child for child in children if _is_alive(child)]):
                    break
                time.sleep(0.05)
            assert not children, "a worker was left behind"
        result = run("--name", name, *options, "--resume")
        store = Store()
        runs = list(store.runs(store.client.get_experiment_by_name(name).experiment_id, ""))
        assert all(result[key] == whole[key] for key in ("best", "weights", "test", "trials", "version", "promoted"))
        assert set(Counter(run.info.run_name for run in runs).values()) == {1}
        assert len(runs) == whole["trials"] + 5
        assert "RUNNING" not in {run.info.status for run in runs}
    print(f"{n_kills} kills over {n_searches} searches: each equals the undisturbed one, with every trial logged once")


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def crowded() -> None:
    """Default runs alone, and beside a busy process for each core."""
    synthetic(20_000, 10, 2, 0).to_csv("large.csv", index=False)
    for n_rivals in (0, len(os.sched_getaffinity(0))):
        rivals = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(n_rivals)]
        try:
            for table, limit in (("table", 20), ("large", 30), ("table", 60), ("large", 60)):
                name = f"{table}-{limit}-{n_rivals}"
                options = ["--target", "y", "--name", name, "--time-limit", limit, "--json", "--quiet"]
                printed, seconds, _ = measured(Path.cwd(), "run", f"{table}.csv", *options)
                print(f"{table}, {n_rivals} rivals: {seconds:.1f} s of {limit}, {json.loads(printed)['trials']} trials")
        finally:
            for rival in rivals:
                rival.kill()


def main() -> None:
    checks = {check.__name__: check for check in (tracking, serving, cores, crowded, memory, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(checks), help=", ".join(checks))
    names = parser.parse_args().checks
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        synthetic(1000, 10, 2, 0).to_csv("table.csv", index=False)
        for name in names:
            checks[name]()
            sys.stdout.flush()


if __name__ == "__main__":
    main()

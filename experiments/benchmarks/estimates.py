"""How close the score to quote comes to the registered model's true score, on small tables.

Each sample is drawn from a large table, or from noise, and given to a default run on one core. The rest of the large
table gives the true ROC AUC of the model that the run would register.
"""

import argparse
import dataclasses
import json
import tempfile
import time
from pathlib import Path
from typing import Any

# ruff: noqa: E402
# The time limit counts this process's own seconds, so that other work on the machine shortens no search.
time.monotonic = time.process_time

import numpy as np
import pandas as pd
import threadpoolctl
from sklearn.metrics import roc_auc_score

from tabtrial.config import RunConfig
from tabtrial.data.table import load_table
from tabtrial.metrics import METRICS
from tabtrial.registry.blockers import blockers
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.executors import InlineExecutor
from tabtrial.training.setup import set_up
from tabtrial.training.testing import search_and_test

KINDS = ("real", "real, grouped", "noise", "noise, grouped")
FEWEST_ROWS = 150
MOST_ROWS = 1000
TRUTH_ROWS = 6000
N_NOISE_COLUMNS = 12
MOST_VISITS = 5
# A visit repeats its subject's measurements with this share of their spread as noise.
VISIT_NOISE = 0.3
# What a command spends before its search starts.
STARTING_SECONDS = 4
# By file: the outcome, and columns to drop.
TABLES = {
    "suite/adult.csv": (lambda table: table.target == table.target.max(), ["target"]),
    "suite/telco_churn.csv": (lambda table: table.Churn == "Yes", ["Churn", "customerID", "TotalCharges"]),
    "suite/wine_quality.csv": (lambda table: table.quality >= 7, ["quality"]),
    "suite/california.csv": (lambda table: table.medianHouseValue > 300_000, ["medianHouseValue"]),
    "survival/flchain.csv": (lambda table: table.death > 0, ["death", "futime", "chapter"]),
}


@dataclasses.dataclass
class Scratch:
    """A journal that records nothing."""

    folder: Path
    is_searched = False
    n_waiting = 0

    def cache(self, name: str = "final") -> Cache:
        return Cache(self.folder / name)

    def is_backed_up(self) -> bool:
        return False

    def trial_ended(self, record: TrialRecord) -> None: ...

    def search_ended(self) -> None: ...

    def ensembles_ended(self) -> None: ...

    def say(self, text: str) -> None: ...


def population(data: Path, kind: str, random: np.random.Generator) -> tuple[str, pd.DataFrame]:
    """Subjects in random order, with their outcome in the column y."""
    if kind.startswith("noise"):
        n_rows = MOST_ROWS + TRUTH_ROWS
        frame = pd.DataFrame(random.normal(size=(n_rows, N_NOISE_COLUMNS))).add_prefix("x")
        return "noise", frame.assign(y=(random.random(n_rows) < random.uniform(0.15, 0.5)).astype(int))
    name = str(random.choice(list(TABLES)))
    outcome, dropped = TABLES[name]
    frame = pd.read_csv(data / name).sample(frac=1, random_state=random, ignore_index=True)
    return name, frame.assign(y=outcome(frame).astype(int)).drop(columns=dropped, errors="ignore")


def with_visits(subjects: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Several synthetic visits of each subject, alike enough to flatter any split that parts them."""
    visits = subjects.loc[subjects.index.repeat(random.integers(1, MOST_VISITS + 1, len(subjects)))]
    visits = visits.assign(patient="p" + visits.index.astype(str)).reset_index(drop=True)
    for name in subjects.select_dtypes("number"):
        if subjects[name].nunique() > 10:
            visits[name] = visits[name] + random.normal(0, VISIT_NOISE * subjects[name].std(), len(visits))
    return visits


def one_sample(data: Path, seed: int, options: dict[str, Any]) -> dict[str, Any]:
    kind = KINDS[seed % len(KINDS)]
    random = np.random.default_rng(seed)
    source, rows = population(data, kind, random)
    n_rows = round(np.exp(random.uniform(np.log(FEWEST_ROWS), np.log(MOST_ROWS))))
    if kind.endswith("grouped"):
        rows = with_visits(rows, random)
        options = options | {"group": "patient"}
    # The gap keeps the last subject's other visits out of the truth.
    others = rows[n_rows + MOST_VISITS :][: 2 * TRUTH_ROWS]
    table, config = load_table(rows[:n_rows], RunConfig(target="y", positive=1, seed=seed, **options))
    setup = set_up("sample", config, table, [])
    with tempfile.TemporaryDirectory() as folder:
        deadline = time.monotonic() + setup.time_limit - STARTING_SECONDS
        run = search_and_test(setup, InlineExecutor(), Scratch(Path(folder)), deadline)

    predictor = run.model.predictor
    risks = predictor.outputs(predictor.schema.reading(others.drop(columns="y")).values)[1]
    scorer = run.assessment.scorer
    auc = METRICS["roc_auc"]
    return {
        "seed": seed,
        "kind": kind,
        "source": source,
        "rows": n_rows,
        "trials": run.model.winner.n_trials,
        # Nothing can be learned from noise, whatever a finite sample of it says.
        "truth": 0.5 if source == "noise" else roc_auc_score(others.y, risks),
        **dataclasses.asdict(run.assessment.estimates["roc_auc"]),
        "pooled": dataclasses.replace(scorer, folds=None).value(auc),
        # Each outer fold is a held-out fifth, tested after a search of the same length.
        "fifths": [scorer.subset(scorer.folds == fold).value(auc) for fold in np.unique(scorer.folds)],
        "is_champion": not blockers(run),
    }


def summary(samples: pd.DataFrame) -> pd.DataFrame:
    error = samples.value - samples.truth
    fifths = (samples.fifths.map(np.array) - samples.truth).map(lambda errors: np.nanmean(errors**2))
    columns = {
        "mean error": error,
        "mean error, pooled": samples.pooled - samples.truth,
        "RMS": error**2,
        "RMS of a fifth": fifths,
        "covered": (samples.low <= samples.truth) & (samples.truth <= samples.high),
        "champions": samples.is_champion,
    }
    by_kind = pd.DataFrame(columns).groupby(samples.kind)
    table = by_kind.mean()
    table[["RMS", "RMS of a fifth"]] **= 0.5
    table["ratio"] = table["RMS"] / table["RMS of a fifth"]
    return table.assign(samples=by_kind.size(), standard_error=by_kind["mean error"].sem()).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--results", type=Path, required=True, help="a file of JSON lines, which is added to")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 200), metavar=("FIRST", "END"))
    parser.add_argument("--options", type=json.loads, default={}, help="further options of `run`, as JSON")
    arguments = parser.parse_args()
    with threadpoolctl.threadpool_limits(1):
        for seed in range(*arguments.seeds):
            sample = one_sample(arguments.data_dir, seed, arguments.options)
            with arguments.results.open("a") as results:
                print(json.dumps(sample), file=results)
    print(summary(pd.read_json(arguments.results, lines=True)).to_string())


if __name__ == "__main__":
    main()

"""Stores the out-of-fold and test predictions of many configurations, from which replay.py makes searches.

Run it with the --work of accuracy.py. Only the tables that are not marked `untuned` take part.
"""

import argparse
import dataclasses
import importlib
import math
import pickle
import time
import tomllib
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import threadpoolctl

from tabtrial.config import RunConfig
from tabtrial.data.encoding import table_values
from tabtrial.data.table import load_table
from tabtrial.evaluation.splits import Splitter
from tabtrial.families import FAMILIES
from tabtrial.families.base import Family, Params, smooth_views
from tabtrial.families.support.pairs import pair_counts
from tabtrial.predictor.ensemble import Ensemble
from tabtrial.search.cache import TrialRecord
from tabtrial.search.dataset import Dataset
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.fixed_trials import fit_whole
from tabtrial.search.plan import Plan
from tabtrial.search.studies import Study
from tabtrial.search.trials import RunningTrial
from tabtrial.search.worker import warm_up
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.training.preparation import Prepared

TABLES = tomllib.loads(Path(__file__).with_name("tables.toml").read_text())["tables"]
N_FOLDS = 5
MOST_ROWS = 16_000
# A smaller table's test rows are few, so it is split twice.
FEWEST_ROWS_TO_SPLIT_ONCE = 1600
MOST_SECONDS_A_FOLD = 1.2
# Optuna's trials of each family, after its starting points.
TUNED_TRIALS = {"lightgbm": 6, "mlp": 5, "logistic": 4, "catboost": 2, "extra_trees": 2, "random_features": 2}


def candidates(plan: Plan) -> dict[str, dict[str, Params]]:
    """Further configurations that could become starting points, as changes to each family's default."""
    mlp = plan.default(FAMILIES["mlp"])
    pieces = smooth_views(plan.shape)[-1]
    smooth = {"activation": "silu", "learning_rate": 0.02, "dropout": 0.05}
    randomised = {"extra_trees": True, "learning_rate": 0.15}
    return {
        "mlp": {
            "smooth_pieces": smooth | {"view": pieces, "epochs": 2 * mlp["epochs"], "weight_decay": 0.3},
            "smooth_ranks": smooth | {"view": "quantile"},
        },
        "lightgbm": {
            "stumps": randomised | {"num_leaves": 3},
            "randomised": randomised,
            "quick": {"learning_rate": 0.15, "feature_fraction": 0.4, "lambda_l2": 5.0},
            "paired_stumps": randomised
            | {"num_leaves": 4, "pairs": pair_counts(plan.shape)[-1], "feature_fraction": 0.2},
        },
        "catboost": {"quick": {"learning_rate": 0.2, "depth": 4}},
        "random_features": {"wide": {"gamma": 0.12}, "focused": {"gamma": 1.0, "relevance": 1.0}},
        "logistic": {"flat": {"view": pieces, "C": 0.04}, "bent": {"view": pieces, "C": 2.0}},
    }


@dataclass
class Fit:
    """One configuration on one split. `turn` is infinite for a tuned trial, and None for a candidate."""

    name: str
    family: str
    params: Params
    turn: float | None
    seconds: float
    cost: float
    out_of_fold: np.ndarray
    test: np.ndarray


@dataclass
class Split:
    table: str
    validated: Outcomes
    test: Outcomes
    fits: list[Fit]
    # The test loss of the blend of all the starting points, once it is known.
    reference: float | None = None
    _losses: dict[str, float] = dataclasses.field(default_factory=dict)

    def loss_of(self, fit: Fit) -> float:
        """Its out-of-fold loss."""
        if fit.name not in self._losses:
            self._losses[fit.name] = self.validated.mean_loss(fit.out_of_fold)
        return self._losses[fit.name]


def fitted(dataset: Dataset, family: Family, record: TrialRecord, test_features: np.ndarray, turn: float | None) -> Fit:
    executor = InlineExecutor()
    executor.share(dataset, Path())
    trial = RunningTrial(dataset, family, record, record.number, MOST_SECONDS_A_FOLD)
    started = time.process_time()
    ((member, out_of_fold),) = fit_whole([trial], executor)
    seconds = time.process_time() - started
    model = Ensemble([member], np.ones(1))
    outputs = (each.astype(np.float32) for each in (out_of_fold, model.outputs(test_features)))
    return Fit(record.name, family.name, record.params, turn, seconds, member.cost(), *outputs)


def study_of(dataset: Dataset, plan: Plan, family: Family, test_features: np.ndarray) -> Iterator[Fit]:
    starts = plan.starts(family)
    study = Study(family.name, plan.space(family), [start.params for start in starts], 0, None, [])
    for turn in [start.turn for start in starts] + [math.inf] * TUNED_TRIALS.get(family.name, 0):
        record = study.ask()
        record.is_start = True  # So that it is not pruned.
        record.rows = len(dataset.outcomes)
        fit = fitted(dataset, family, record, test_features, turn)
        record.loss = dataset.validated.mean_loss(fit.out_of_fold)
        study.tell(record)
        yield fit
    for label, changes in candidates(plan).get(family.name, {}).items():
        record = TrialRecord(family.name, len(starts), plan.default(family) | changes, is_start=True, rows=MOST_ROWS)
        yield dataclasses.replace(fitted(dataset, family, record, test_features, None), name=f"{family.name}+{label}")


def collect(work: Path, name: str) -> None:
    # So that no fit pays for an import.
    warm_up()
    for library in ("lightgbm", "xgboost", "catboost", "sklearn.ensemble"):
        importlib.import_module(library)
    frame = pd.concat(pd.read_csv(work / "splits" / name / f"{part}.csv") for part in ("train", "test"))
    frame = frame.sample(min(len(frame), MOST_ROWS), random_state=0, ignore_index=True)
    options = {"target": TABLES[name]["target"], "task": TABLES[name]["task"], "folds": N_FOLDS}
    table, config = load_table(frame, RunConfig.parse(options))
    thirds = Splitter(table.outcomes, None, 0).folds(np.arange(len(table.outcomes)), 3)
    for number, (train, test) in enumerate(thirds[: 1 + (len(frame) < FEWEST_ROWS_TO_SPLIT_ONCE)]):
        path = work / "portfolio" / f"{name}-{number}.pickle"
        if path.exists():
            continue
        prepared = Prepared.of(table, train, config)
        features = prepared.schema.features(table_values(table, prepared.schema, test))
        with threadpoolctl.threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            studies = [study_of(prepared.dataset, prepared.plan, family, features) for family in prepared.plan.families]
            fits = [fit for study in studies for fit in study]
        path.parent.mkdir(exist_ok=True)
        stored = (name, prepared.dataset.validated, table.outcomes[test], [vars(fit) for fit in fits])
        path.write_bytes(pickle.dumps(stored))


def stored_splits(work: Path) -> list[Split]:
    stored = [pickle.loads(path.read_bytes()) for path in sorted((work / "portfolio").glob("*.pickle"))]
    return [Split(*about, [Fit(**fit) for fit in fits]) for *about, fits in stored]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    names = [name for name, table in TABLES.items() if not table.get("untuned")]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        list(pool.map(collect, [arguments.work] * len(names), names))


if __name__ == "__main__":
    main()

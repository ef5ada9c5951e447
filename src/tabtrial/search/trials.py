"""A trial in flight: its folds come back one task at a time, and become a member."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabtrial.evaluation.calibration import fit_calibration
from tabtrial.evaluation.curves import trial_curve
from tabtrial.evaluation.metrics import Scorer, as_loss, proper_loss
from tabtrial.families.base import Family
from tabtrial.predictor.ensemble import SMALLEST_PROBABILITY, Calibration, Member
from tabtrial.search.cache import TrialRecord
from tabtrial.search.dataset import Dataset
from tabtrial.search.worker import FoldResult, Task

# Shares of votes can be exactly zero; log odds cannot.
VOTE_FLOOR = 2e-3
# Small fits go to a worker two folds at a time, to halve the round trips.
MOST_CELLS_TO_PAIR = 100_000


def rungs(n_folds: int) -> list[int]:
    """The numbers of folds after which a trial may be pruned."""
    return [1] if n_folds < 5 else [2] if n_folds < 8 else [2, 4]


def score_record(record: TrialRecord, scorer: Scorer, metric: str) -> dict[str, Any]:
    """Fill in a finished trial's metrics, and return its curve."""
    record.metrics |= {f"cv_{name}": value for name, value in scorer.all().items()}
    value = record.metrics.get(f"cv_{metric}")
    record.loss = float(proper_loss(scorer.y, scorer.outputs).mean()) if value is None else as_loss(metric, value)
    return trial_curve(scorer)


@dataclass(eq=False)
class RunningTrial:
    dataset: Dataset
    family: Family
    record: TrialRecord
    seed: int
    seconds_per_fold: float
    results: dict[int, FoldResult] = field(default_factory=dict)
    n_sent: int = 0
    stage: int = 0

    def __post_init__(self) -> None:
        self.record.started = time.time()
        self.n_folds = len(self.dataset.folds)

    @property
    def n_allowed(self) -> int:
        """How many folds may run before the next pruning decision. Starting points are never pruned."""
        ahead = rungs(self.n_folds)[len(self.record.rung_losses) :]
        return self.n_folds if self.record.is_start or not ahead else min(ahead[0], self.n_folds)

    def next_task(self) -> Task | None:
        size = 2 if self.dataset.x.size < MOST_CELLS_TO_PAIR else 1
        folds = tuple(range(self.n_sent, min(self.n_sent + size, self.n_allowed)))
        self.n_sent += len(folds)
        return (
            Task(self.family, self.record.params, folds, self.seed, self.record.rows, self.seconds_per_fold)
            if folds
            else None
        )

    def receive(self, task: Task, results: list[FoldResult]) -> bool:
        """Whether every fold allowed so far is now in."""
        self.results |= dict(zip(task.folds, results, strict=True))
        self.record.seconds += sum(result.seconds for result in results)
        if len(self.results) < self.n_allowed:
            return False
        for n_folds in rungs(self.n_folds)[len(self.record.rung_losses) :]:
            if n_folds <= len(self.results):
                self.record.rung_losses.append(float(proper_loss(*self.out_of_fold(n_folds)[:2]).mean()))
        return True

    def out_of_fold(self, n_folds: int) -> tuple[np.ndarray, np.ndarray, Calibration]:
        """The first folds' outcomes, their calibrated outputs, and the calibration."""
        folds = [self.results[fold].outputs for fold in range(n_folds)]
        # A fold that stopped early stays at its last stage.
        stages = np.arange(max(map(len, folds)))
        raw = np.concatenate([outputs[np.minimum(stages, len(outputs) - 1)] for outputs in folds], axis=2)
        y = self.dataset.y[self.dataset.validated[: raw.shape[2]]]
        self.stage = int(np.argmin([proper_loss(y, outputs).mean() for outputs in raw]))
        floor = VOTE_FLOOR if self.family.link == "identity" else SMALLEST_PROBABILITY
        calibration = fit_calibration(y, raw[self.stage], floor)
        return y, calibration.apply(raw[self.stage]), calibration

    def member(self, calibration: Calibration) -> Member:
        folds, params = [self.results[fold] for fold in range(self.n_folds)], self.record.params
        return Member(
            self.record.name,
            params["view"],
            [fold.curves for fold in folds],
            [fold.parts[min(self.stage, len(fold.parts) - 1)] for fold in folds],
            [fold.classes for fold in folds],
            self.dataset.output(self.family.link, params.get("log_target", False)),
            calibration,
        )

    def details(self) -> dict[str, list[Any]]:
        """Each detail's value in every fold that has it."""
        folds = [result.details for _, result in sorted(self.results.items())]
        return {key: [fold[key] for fold in folds if key in fold] for fold in folds for key in fold}

"""A trial in flight: its folds come back one job at a time, and become a member."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tabtrial.families.base import Family
from tabtrial.metrics import metrics_of
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.ensemble import SMALLEST_PROBABILITY, Calibration, Member, Output
from tabtrial.readable.families import ReadableFamily
from tabtrial.search.cache import TrialRecord
from tabtrial.search.dataset import Dataset
from tabtrial.search.worker import FoldJob, FoldResult
from tabtrial.tasks.outcomes import Outcomes

# Shares of votes can be exactly zero; log odds cannot.
VOTE_FLOOR = 2e-3
# Small fits go to a worker two folds at a time, to halve the round trips.
MOST_CELLS_TO_PAIR = 100_000
# One of many folds is too small to judge a trial by, so with so many the first decision waits for two.
FOLDS_FOR_A_LATER_RUNG = 5
FOLDS_FOR_A_SECOND_RUNG = 8


def rungs(n_folds: int) -> list[int]:
    """The numbers of folds after which a trial may be pruned."""
    if n_folds >= FOLDS_FOR_A_SECOND_RUNG:
        return [2, 4]
    if n_folds >= FOLDS_FOR_A_LATER_RUNG:
        return [2]
    return [1]


def score_record(record: TrialRecord, scorer: Scorer, metric: Metric) -> dict[str, Any]:
    """Fill in a finished trial's metrics, and return its curve."""
    outcomes = scorer.outcomes
    scores = scorer.values(metrics_of(outcomes.task, metric))
    record.metrics |= {f"cv_{name}": value for name, value in scores.items()}
    if metric.name in scores:
        record.loss = metric.as_loss(scores[metric.name])
    elif metric.users_scorer:
        # It may have a value for other predictions, and those must rank first.
        record.loss = math.inf
    else:
        # Where the rows do not define the metric, the proper loss still ranks the trials.
        record.loss = outcomes.mean_loss(scorer.outputs)
    return outcomes.task.trial_curve(outcomes, scorer.outputs)


@dataclass(frozen=True)
class OutOfFold:
    """A trial's calibrated outputs for the validation rows of some folds, at the `stage` of training that did best."""

    outcomes: Outcomes
    outputs: np.ndarray
    calibration: Calibration
    stage: int
    # By which a model of the outcome's logarithm is multiplied, to predict the mean and not the median.
    factor: float = 1.0


@dataclass(eq=False)
class RunningTrial:
    """Hands out a trial's folds with `next_job`, and collects them with `receive`, in any order."""

    dataset: Dataset
    family: Family
    record: TrialRecord
    seed: int
    seconds_per_fold: float
    # See `Rows.tested_rounds`.
    tested_rounds: float = 0
    results: dict[int, FoldResult] = field(default_factory=dict)
    n_sent: int = 0

    def __post_init__(self) -> None:
        self.record.started = time.time()
        self.n_folds = len(self.dataset.folds)

    @cached_property
    def _output(self) -> Output:
        return self.dataset.output(self.family.link, self.record.params)

    @property
    def n_allowed(self) -> int:
        """How many folds may run before the next pruning decision. Starting points are never pruned."""
        ahead = rungs(self.n_folds)[len(self.record.rung_losses) :]
        if self.record.is_start or not ahead:
            return self.n_folds
        return min(ahead[0], self.n_folds)

    def next_job(self) -> FoldJob | None:
        """The next folds to fit, or None if all that are allowed so far have been handed out."""
        size = 2 if self.dataset.x.size < MOST_CELLS_TO_PAIR else 1
        folds = tuple(range(self.n_sent, min(self.n_sent + size, self.n_allowed)))
        if not folds:
            return None
        self.n_sent += len(folds)
        return FoldJob(
            self.family,
            self.record.params,
            folds,
            self.seed,
            self.record.rows,
            self.seconds_per_fold,
            self.tested_rounds,
        )

    def receive(self, job: FoldJob, results: list[FoldResult]) -> bool:
        """Take a job's results. Returns whether every fold allowed so far is now in."""
        self.results |= dict(zip(job.folds, results, strict=True))
        self.record.seconds += sum(result.seconds for result in results)
        if len(self.results) < self.n_allowed:
            return False
        for n_folds in rungs(self.n_folds)[len(self.record.rung_losses) :]:
            if n_folds <= len(self.results):
                so_far = self.out_of_fold(n_folds)
                self.record.rung_losses.append(so_far.outcomes.mean_loss(so_far.outputs))
        return True

    def out_of_fold(self, n_folds: int) -> OutOfFold:
        """The outputs of the first `n_folds` folds, which must all be in."""
        folds = [self.results[fold].outputs for fold in range(n_folds)]
        # A fold that stopped early stays at its last stage.
        stages = np.arange(max(map(len, folds)))
        raw = np.concatenate([outputs[np.minimum(stages, len(outputs) - 1)] for outputs in folds], axis=2)
        outcomes = self.dataset.validated[: raw.shape[2]]
        factors = np.ones(len(raw))
        # A readable model's intercept holds its factor.
        if not isinstance(self.family, ReadableFamily):
            factors = outcomes.task.factors_to_mean(outcomes, self._output, raw)
            # `raw` is this call's own array, and large where there are many stages and classes.
            raw *= factors[:, None, None].astype(raw.dtype)
        stage = int(np.argmin([outcomes.mean_loss(outputs) for outputs in raw]))
        floor = VOTE_FLOOR if self.family.link == "identity" else SMALLEST_PROBABILITY
        calibration = outcomes.task.calibration(outcomes, raw[stage], floor)
        # A readable model is served as it is printed, so it is also scored without calibration.
        outputs = raw[stage] if isinstance(self.family, ReadableFamily) else calibration.apply(raw[stage])
        return OutOfFold(outcomes, outputs, calibration, stage, float(factors[stage]))

    def member(self, out_of_fold: OutOfFold) -> Member:
        """The fold models as one model, at the stage and with the calibration that gave `out_of_fold`.

        A readable trial keeps no fold models, so its member is only a name.
        """
        folds = [self.results[fold] for fold in range(self.n_folds) if self.results[fold].parts]
        return Member(
            self.record.name,
            self.record.params.get("view", ""),
            [fold.curves for fold in folds],
            [fold.parts[min(out_of_fold.stage, len(fold.parts) - 1)] for fold in folds],
            [fold.classes for fold in folds],
            replace(self._output, centre=self._output.centre + math.log(out_of_fold.factor)),
            out_of_fold.calibration,
        )

    def details(self) -> dict[str, list[Any]]:
        """Each detail's value in every fold that has it."""
        folds = [result.details for _, result in sorted(self.results.items())]
        return {key: [fold[key] for fold in folds if key in fold] for fold in folds for key in fold}

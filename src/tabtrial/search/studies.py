"""One Optuna study, asked and told in memory. Resuming replays its finished trials."""

import warnings
import zlib
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from tabtrial.families.base import Params, Range, Space
from tabtrial.search.cache import TrialRecord
from tabtrial.search.muting import quiet_optuna
from tabtrial.search.worker import SEED_LIMIT

STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
# Studies are short and begin with good starting points, so the sampler takes over sooner than Optuna's ten trials.
RANDOM_TRIALS = 4
# Nothing is pruned until so many trials have reached the rung; then the best of this share go on.
FEWEST_RIVALS = 3
SURVIVING_SHARE = 0.4
# Importance compares this share of a study's best trials with the rest. Optuna's tenth is too few of a short study.
BEST_SHARE = 0.3


def distribution(allowed: Any) -> BaseDistribution:
    """Optuna's form of a hyperparameter's `Range`, or of its list of choices."""
    if not isinstance(allowed, Range):
        return CategoricalDistribution(list(allowed))
    if isinstance(allowed.low, int) and isinstance(allowed.high, int):
        return IntDistribution(allowed.low, allowed.high, allowed.log)
    return FloatDistribution(allowed.low, allowed.high, allowed.log)


class RivalPruner(optuna.pruners.BasePruner):
    """Keeps a fixed share of the trials that reach a rung.

    Pruned trials count as rivals too: against complete ones alone, the bar would rise until nearly all were cut.
    """

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        """Whether the trial's latest loss is worse than that of most rivals at the same rung."""
        if trial.last_step is None:
            return False
        bar = self.bar(study, trial.last_step)
        return bar is not None and trial.intermediate_values[trial.last_step] > bar

    @staticmethod
    def bar(study: optuna.Study, rung: int) -> float | None:
        """The highest loss that goes on from a rung. None while too few trials have reached it."""
        finished = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        rivals = [rival.intermediate_values[rung] for rival in finished if rung in rival.intermediate_values]
        if len(rivals) < FEWEST_RIVALS:
            return None
        return float(np.quantile(rivals, SURVIVING_SHARE))


class Study:
    """Proposes trials with `ask`, first the `starts` and then the sampler's draws, and learns with `tell`.

    With a `batch`, results are told only once a whole batch is in, so that their timing changes nothing.
    `history` holds an earlier process's trials, which `replay` passes over.
    """

    def __init__(
        self, name: str, space: Space, starts: list[Params], seed: int, batch: int | None, history: list[TrialRecord]
    ) -> None:
        self.name = name
        self.starts = starts
        self.seed = seed
        self.batch = batch
        self.space = {key: distribution(allowed) for key, allowed in space.items()}
        self.n_asked = 0
        self._history = {record.number: record for record in history if record.study == name}
        with quiet_optuna:
            self._study = optuna.create_study(study_name=name, pruner=RivalPruner())
        self._open: dict[int, optuna.Trial] = {}
        self._untold: dict[int, TrialRecord] = {}

    @property
    def is_busy(self) -> bool:
        """Whether a trial has been asked for whose result Optuna does not know yet."""
        return bool(self._open)

    @property
    def can_ask(self) -> bool:
        """False while a full batch is waiting for its results."""
        if self.batch is None or not self._open:
            return True
        return self.n_asked % self.batch != 0

    def trial_seed(self, number: int) -> int:
        """A seed that is the same for this trial in any process, and differs from every other trial's."""
        return zlib.crc32(f"{self.seed}/{self.name}/{number}".encode()) % SEED_LIMIT

    def replay(self) -> None:
        """Pass over the trials that an earlier run finished, up to the next that it did not."""
        while self.can_ask and self.n_asked in self._history:
            record = self._history.pop(self.n_asked)
            self._ask(record.params)
            self.tell(record)

    def ask(self) -> TrialRecord:
        """The next trial, with its hyperparameters and no result."""
        number = self.n_asked
        is_start = number < len(self.starts)
        given = self.starts[number] if is_start else {}
        params = self._ask(given)
        self.replay()
        return TrialRecord(self.name, number, params, is_start=is_start)

    def _ask(self, given: Params) -> Params:
        with quiet_optuna, warnings.catch_warnings(action="ignore"):
            # Seeded by the trial's number, so a resumed study does not repeat its first draws.
            self._study.sampler = optuna.samplers.TPESampler(
                seed=self.trial_seed(self.n_asked), n_startup_trials=RANDOM_TRIALS, constant_liar=False
            )
            if given:
                self._study.enqueue_trial(given)
            trial = self._study.ask(self.space)
        self._open[self.n_asked] = trial
        self.n_asked += 1
        return dict(trial.params)

    def should_prune(self, record: TrialRecord) -> bool:
        """Whether a running trial should stop at the rung that it has just reached. If so, it is given its `bar`."""
        trial = self._open[record.number]
        self._report(trial, record)
        if not trial.should_prune():
            return False
        record.bar = RivalPruner.bar(self._study, len(record.rung_losses) - 1)
        return True

    def tell(self, record: TrialRecord) -> None:
        """Give the sampler a trial's result: at once, or when its batch is complete."""
        self._untold[record.number] = record
        if self.batch and (self.n_asked % self.batch or len(self._untold) < len(self._open)):
            return
        for number, finished in sorted(self._untold.items()):
            trial = self._open.pop(number)
            self._report(trial, finished)
            self._study.tell(trial, _value(finished), STATES[finished.state])
        self._untold.clear()

    @staticmethod
    def _report(trial: optuna.Trial, record: TrialRecord) -> None:
        with warnings.catch_warnings(action="ignore"):  # A step reported twice is ignored, with a warning.
            for step, loss in enumerate(record.rung_losses):
                trial.report(loss, step)

    def space_as_json(self) -> dict[str, str]:
        """The search space as it is stored with each trial, since a later release may search another."""
        return {key: optuna.distributions.distribution_to_json(value) for key, value in self.space.items()}


def _value(record: TrialRecord) -> float | None:
    """Optuna takes a value from a complete trial only."""
    if record.state == "complete":
        return record.loss
    return None


def as_optuna_trial(record: TrialRecord, space: dict[str, BaseDistribution]) -> FrozenTrial:
    """A finished trial in the form that can be added to any study."""
    return optuna.trial.create_trial(
        state=STATES[record.state],
        value=_value(record),
        params={key: record.params[key] for key in space},
        distributions=space,
        intermediate_values=dict(enumerate(record.rung_losses)),
        user_attrs={"run_name": record.name, "cause": record.cause, "weights": record.weights},
    )


def _lies_in(allowed: Any, value: Any) -> bool:
    if isinstance(allowed, Range):
        return value is not None and allowed.low <= value <= allowed.high
    return value in allowed


def searched_space(stored: dict[str, str], records: list[TrialRecord]) -> Space:
    """The part of a `space_as_json` in which these trials differ, and within which they all lie."""
    space: dict[str, Any] = {}
    for key, text in stored.items():
        found: Any = optuna.distributions.json_to_distribution(text)
        is_choice = isinstance(found, CategoricalDistribution)
        allowed = list(found.choices) if is_choice else Range(found.low, found.high, found.log)
        values = [record.params[key] for record in records if key in record.params]
        is_shared = len(values) == len(records) and all(_lies_in(allowed, value) for value in values)
        if is_shared and len(set(map(str, values))) > 1:
            space[key] = allowed
    return space


def importances(records: list[TrialRecord], space: Space) -> dict[str, float]:
    """How much each hyperparameter sets a study's best trials apart, by Optuna's PED-ANOVA."""
    complete = [record for record in records if record.state == "complete"]
    # A search resumed from an earlier release has trials with fewer hyperparameters, or with values now out of range.
    shared = [key for key in space if all(_lies_in(space[key], record.params.get(key)) for record in complete)]
    distributions = {key: distribution(space[key]) for key in shared}
    with quiet_optuna, warnings.catch_warnings(action="ignore"):
        study = optuna.create_study()
        study.add_trials([as_optuna_trial(record, distributions) for record in complete])
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=BEST_SHARE)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {key: float(value) for key, value in found.items() if not distributions[key].single()}

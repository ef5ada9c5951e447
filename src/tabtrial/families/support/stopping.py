"""When a booster or a network stops learning."""

import dataclasses
import math

from tabtrial.families.base import Rows
from tabtrial.predictor.parts import Part, SymmetricTrees, Trees

MOST_ROUNDS = 3000


class Stopper:
    """Stops when the validation loss has not fallen for a while, or the fit's time is up."""

    def __init__(self, rows: Rows, patience: float) -> None:
        self.rows, self.patience = rows, patience
        self.rounds, self.best_rounds, self.best_loss = 0, 1, math.inf

    def should_stop(self, loss: float, rounds_done: int = 1) -> bool:
        self.rounds += rounds_done
        if loss < self.best_loss * (1 - 2e-4):
            self.best_rounds, self.best_loss = self.rounds, loss
        waited = self.rounds - self.best_rounds
        return waited > self.patience + 0.1 * self.best_rounds or self.rounds >= MOST_ROUNDS or self.rows.is_late()

    @property
    def kept_rounds(self) -> int:
        return self.rounds if self.rows.wants_stages else self.best_rounds

    def stages(self, part: Trees | SymmetricTrees) -> list[Part]:
        """The booster after a geometric series of rounds, the same in every fold, and after its last."""
        if not self.rows.wants_stages:
            return []
        series = (round(6 * 1.35**step) for step in range(30))
        return [*(_first_rounds(part, rounds) for rounds in series if rounds < self.rounds), part]


def _first_rounds(part: Trees | SymmetricTrees, rounds: int) -> Part:
    if isinstance(part, Trees):
        return dataclasses.replace(part, trees=part.trees[: rounds * len(part.base)])
    return SymmetricTrees(part.features[:rounds], part.thresholds[:rounds], part.leaves[:rounds], part.base)


def boosting_patience(learning_rate: float) -> float:
    return 10 + 1 / learning_rate

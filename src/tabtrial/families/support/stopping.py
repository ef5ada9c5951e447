"""When a booster or a network stops learning."""

import dataclasses
import math

from tabtrial.families.base import Rows
from tabtrial.predictor.parts import Part
from tabtrial.predictor.trees import SymmetricTrees, Trees

# The detail, and so the metric, in which a fit that watches the clock says how many rounds, trees or steps it made.
ROUNDS = "rounds"
# A bound on the model's size. Most fits stop long before.
MOST_ROUNDS = 3000
# Scoring the validation rows can take as long as a round, so boosters do it once in so many.
ROUNDS_A_LOOK = 4
# A smaller share of the loss is no gain.
SMALLEST_GAIN = 2e-4
# A long fit gains slowly, so patience grows by this share of the rounds.
PATIENCE_GROWTH = 0.1
# A fit has settled once the last quarter of its rounds gained under this share of its loss, and of all that it gained.
SETTLED_GAIN = 0.02
# The rounds at which stages are kept. The loss changes about equally from each to the next.
STAGE_ROUNDS = tuple(round(6 * 1.35**step) for step in range(30))


class Stopper:
    """Stops when the validation loss has not fallen for a while, or the fit's time is up."""

    def __init__(self, rows: Rows, patience: float) -> None:
        self.rows = rows
        self.patience = patience
        self.rounds = 0
        self.best_rounds = 1
        self.best_loss = math.inf
        self._losses = [math.inf]

    def should_stop(self, loss: float, rounds_done: int = 1) -> bool:
        """Note the validation loss after `rounds_done` further rounds, and say whether to stop there."""
        self.rounds += rounds_done
        if loss < self.best_loss * (1 - SMALLEST_GAIN):
            self.best_rounds = self.rounds
            self.best_loss = loss
        waited = self.rounds - self.best_rounds
        has_stalled = waited > self.patience + PATIENCE_GROWTH * self.best_rounds
        self._losses.append(loss)
        is_out_of_time = self.rows.is_late() if self._has_settled() else self.rows.must_stop_after(self.rounds)
        return has_stalled or self.rounds >= MOST_ROUNDS or is_out_of_time

    def _has_settled(self) -> bool:
        earlier = self._losses[(len(self._losses) - 1) * 3 // 4]
        latest = self._losses[-1]
        # Noise or one wild outcome can make up nearly all the loss, and any gain would look small beside that.
        whole_gain = max(self._losses[1] - latest, 0)
        return earlier - latest <= SETTLED_GAIN * min(abs(latest), whole_gain)

    @property
    def kept_rounds(self) -> int:
        """The rounds to export: up to the best, or all if a stage is to be chosen later."""
        return self.rounds if self.rows.wants_stages else self.best_rounds

    def stages(self, part: Trees | SymmetricTrees) -> list[Part]:
        """The booster after a geometric series of rounds, the same in every fold, and after its last."""
        if not self.rows.wants_stages:
            return []
        return [*(_first_rounds(part, rounds) for rounds in STAGE_ROUNDS if rounds < self.rounds), part]


def _first_rounds(part: Trees | SymmetricTrees, rounds: int) -> Part:
    if isinstance(part, Trees):
        return dataclasses.replace(part, trees=part.trees[: rounds * len(part.base)])
    return SymmetricTrees(part.features[:rounds], part.thresholds[:rounds], part.leaves[:rounds], part.base)


def boosting_patience(learning_rate: float) -> float:
    """The rounds to wait for a gain. Smaller steps need more to show one."""
    return 10 + 1 / learning_rate

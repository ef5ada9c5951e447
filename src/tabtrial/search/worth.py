"""What each family is worth to the blend, and what tuning it has added, as far as the search has got."""

import math
from collections import Counter, defaultdict

from tabtrial.ensembles import blend
from tabtrial.search.cache import TrialRecord
from tabtrial.search.pool import TrialPool

# Every family gets at least this share of the time that an equal split would give it.
EXPLORATION = 0.15
# Before any is seen, tuning is expected to cut the loss by this share, in each family as it carries weight.
EXPECTED_GAIN = 0.005
# A smaller share of the loss is chance.
SMALLEST_FAMILY_GAIN = 5e-4
# A family is tuned no further after so many trials without such a gain.
STALE_FAMILY_TRIALS = 20
# The search has converged once the blend has not gained this much for so many trials and such a share of its time.
SMALLEST_GAIN = 0.003
STALE_TRIALS = 40
STALE_SHARE = 0.4


class Worth:
    """Hears of every trial with `observe`, and now and then fits the blend with `look`."""

    def __init__(self, pool: TrialPool, n_families: int, began: float) -> None:
        self._pool = pool
        self._n_families = n_families
        self._began = began
        # By family: its weight in the blend, and its tuned trials.
        self.weights: defaultdict[str, float] = defaultdict(float)
        self.n_tuned: Counter[str] = Counter()
        # The blend's nanoseconds to predict a row, and the seconds that its members took to fit.
        self.cost = 0.0
        self.members_seconds = 0.0

        # By family: the share of the loss that its tuned trials have removed, and how many came after the last such.
        self._gains: defaultdict[str, float] = defaultdict(float)
        self._n_stale: Counter[str] = Counter()
        self._unseen: set[str] = set()
        self._lowest_loss = math.inf

        self._loss_at_last_gain = math.inf
        self._last_gain = began
        self._trials_since_gain = 0
        self.has_converged = False

    def observe(self, record: TrialRecord) -> None:
        """Count a trial that has ended."""
        self._unseen.add(record.name)
        if not record.is_start:
            self.n_tuned[record.study] += 1
            self._n_stale[record.study] += 1
            self._trials_since_gain += 1

    def start_afresh(self) -> None:
        """Forget that tuning had stopped gaining."""
        self._n_stale.clear()
        self._trials_since_gain = 0
        self.has_converged = False

    def due(self, family: str) -> float:
        """The gain, seen and expected, by which a family shares in the time."""
        share = EXPLORATION / self._n_families + (1 - EXPLORATION) * self.weights[family]
        return EXPECTED_GAIN * share + self._gains[family]

    def is_spent(self, family: str) -> bool:
        """Whether tuning it has stopped adding to the blend."""
        return self._n_stale[family] >= STALE_FAMILY_TRIALS

    def look(self, now: float) -> None:
        """Fit the blend to the pool as it stands."""
        pool = self._pool.snapshot()
        mixture = blend.fit(blend.DEFAULT, pool)
        loss = pool.outcomes.mean_loss(mixture.outputs(pool.outputs))
        members = [self._pool.records[pool.names[member]] for member in mixture.members]
        self.weights.clear()
        for record, weight in zip(members, mixture.weights, strict=True):
            self.weights[record.study] += weight
        self.cost = float(pool.costs[mixture.members].sum())
        self.members_seconds = sum(record.seconds for record in members)
        self._credit(loss, list(zip(members, mixture.weights.tolist(), strict=True)))
        self._judge_convergence(loss, now)

    def _credit(self, loss: float, members: list[tuple[TrialRecord, float]]) -> None:
        """Share a fall in the loss among the members that are new since the last look, by their weights."""
        newcomers = [(record, weight) for record, weight in members if record.name in self._unseen]
        self._unseen.clear()
        if loss >= self._lowest_loss:
            return
        fall = 1 - loss / self._lowest_loss if math.isfinite(self._lowest_loss) else 0.0
        self._lowest_loss = loss
        total_weight = sum(weight for _, weight in newcomers)
        for record, weight in newcomers:
            gain = fall * weight / total_weight
            if not record.is_start and gain >= SMALLEST_FAMILY_GAIN:
                self._gains[record.study] += gain
                self._n_stale[record.study] = 0

    def _judge_convergence(self, loss: float, now: float) -> None:
        if loss < self._loss_at_last_gain * (1 - SMALLEST_GAIN):
            self._loss_at_last_gain = loss
            self._last_gain = now
            self._trials_since_gain = 0
        is_stale = now - self._last_gain > STALE_SHARE * (now - self._began)
        self.has_converged = is_stale and self._trials_since_gain >= STALE_TRIALS

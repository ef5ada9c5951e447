"""The capped set of complete trials that ensembles draw on. Their models wait on disk."""

import numpy as np

from tabtrial.ensembles.base import Pool
from tabtrial.predictor.ensemble import Member
from tabtrial.search.cache import Cache, DamagedSearchError, TrialRecord
from tabtrial.search.dataset import Dataset

# A family's tuned trials resemble each other, so more of them add little to a blend.
MOST_TUNED_PER_FAMILY = 8
# The outputs stay in memory. On a large table, each of about ten families gets an equal part of this many.
MOST_POOL_CELLS = 50_000_000
USUAL_FAMILIES = 10


class TrialPool:
    """Every starting point, for variety, and each family's best tuned trials, whatever their order of arrival."""

    def __init__(self, dataset: Dataset, cache: Cache) -> None:
        self.dataset = dataset
        self.cache = cache
        self.records: dict[str, TrialRecord] = {}
        self._outputs: dict[str, np.ndarray] = {}
        cells = len(dataset.validated) * dataset.task.target.size
        self._most_tuned = int(np.clip(MOST_POOL_CELLS // cells // USUAL_FAMILIES, 1, MOST_TUNED_PER_FAMILY))

    def restore(self, records: list[TrialRecord]) -> None:
        """Take back what an earlier process held. Raises DamagedSearchError if any of it is lost."""
        for record in records:
            is_of_an_ensemble = bool(record.pool)
            if record.state == "complete" and not is_of_an_ensemble:
                self.records[record.name] = record
                for surplus in self._surplus(record):
                    del self.records[surplus.name]
        for name in self.records:
            outputs = self.cache.out_of_fold(name)
            if outputs.shape[-1:] != (len(self.dataset.validated),) or not np.isfinite(outputs).all():
                raise DamagedSearchError(self.cache.folder)
            self._outputs[name] = outputs

    def offer(self, record: TrialRecord, member: Member, outputs: np.ndarray) -> None:
        """Keep a complete trial, unless its family has enough better ones."""
        if record.is_start or record not in self._surplus(record):
            self._outputs[record.name] = outputs.astype(self.dataset.task.output_type)
            self.cache.add_model(member, self._outputs[record.name])
            self.records[record.name] = record

    def evict(self, newest: TrialRecord) -> None:
        """Drop the trial that `newest` displaces. Call it once `newest` is on disk, so that a kill cannot lose both."""
        for record in self._surplus(newest):
            if self.records.pop(record.name, None):
                del self._outputs[record.name]
                self.cache.remove_model(record.name)

    def _surplus(self, newest: TrialRecord) -> list[TrialRecord]:
        held = (self.records | {newest.name: newest}).values()
        tuned = [record for record in held if record.study == newest.study and not record.is_start]
        return sorted(tuned, key=lambda record: record.rank)[self._most_tuned :]

    def snapshot(self, without: frozenset[str] = frozenset()) -> Pool:
        """The trials as an ensemble method takes them, best first, leaving out those named in `without`."""
        kept = [record for record in self.records.values() if record.name not in without]
        kept.sort(key=lambda record: record.rank)
        return Pool(
            names=[record.name for record in kept],
            families=[record.study for record in kept],
            outputs=np.array([self._outputs[record.name] for record in kept]),
            costs=np.array([record.cost for record in kept]),
            outcomes=self.dataset.validated,
            seed=self.dataset.seed,
        )

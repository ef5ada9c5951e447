"""The capped set of complete trials that ensembles draw on. Their models wait on disk."""

import numpy as np

from tabtrial.ensembles.base import Pool
from tabtrial.predictor.ensemble import Member
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.dataset import Dataset

MOST_TUNED_PER_FAMILY, MOST_POOL_CELLS = 8, 50_000_000


class TrialPool:
    """Every starting point, for variety, and each family's best tuned trials, whatever their order of arrival."""

    def __init__(self, dataset: Dataset, cache: Cache) -> None:
        self.dataset, self.cache = dataset, cache
        self.records: dict[str, TrialRecord] = {}
        self._outputs: dict[str, np.ndarray] = {}
        cells = len(dataset.validated) * dataset.task.target.size
        self._most_tuned = int(np.clip(MOST_POOL_CELLS // cells // 10, 1, MOST_TUNED_PER_FAMILY))

    def restore(self, records: list[TrialRecord]) -> None:
        for record in records:
            if record.state == "complete" and (outputs := self.cache.out_of_fold(record.name)) is not None:
                self.records[record.name], self._outputs[record.name] = record, outputs

    def offer(self, record: TrialRecord, member: Member, outputs: np.ndarray) -> None:
        if record.is_start or record not in self._surplus(record):
            self._outputs[record.name] = outputs.astype(self.dataset.task.output_type)
            self.cache.add_model(member, self._outputs[record.name])
            self.records[record.name] = record

    def evict(self, newest: TrialRecord) -> None:
        for record in self._surplus(newest):
            if self.records.pop(record.name, None):
                del self._outputs[record.name]
                self.cache.remove_model(record.name)

    def _surplus(self, newest: TrialRecord) -> list[TrialRecord]:
        held = (self.records | {newest.name: newest}).values()
        tuned = [record for record in held if record.study == newest.study and not record.is_start]
        return sorted(tuned, key=lambda record: record.rank)[self._most_tuned :]

    def snapshot(self, without: frozenset[str] = frozenset()) -> Pool:
        records = sorted((r for r in self.records.values() if r.name not in without), key=lambda record: record.rank)
        return Pool(
            [record.name for record in records],
            [record.study for record in records],
            np.array([self._outputs[record.name] for record in records]),
            np.array([record.cost for record in records]),
            self.dataset.validated,
            self.dataset.seed,
        )

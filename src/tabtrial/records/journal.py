"""A run's journal: its private folder, MLflow and the terminal, as training sees them."""

from dataclasses import dataclass

from tabtrial.metrics.base import Metric
from tabtrial.records.workspace import FINAL_SEARCH, Workspace
from tabtrial.report.console import Console
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.tracking.recorder import Recorder


@dataclass(frozen=True)
class RunJournal:
    """The `Journal` of a tracked run. Its methods are described there."""

    workspace: Workspace
    recorder: Recorder
    console: Console
    metric: Metric

    def cache(self, name: str = FINAL_SEARCH) -> Cache:
        return self.workspace.cache(name)

    @property
    def is_searched(self) -> bool:
        return self.workspace.saved.is_searched

    @property
    def n_waiting(self) -> int:
        return self.recorder.n_waiting

    def is_backed_up(self) -> bool:
        return self.recorder.is_backed_up()

    def trial_ended(self, record: TrialRecord) -> None:
        self.recorder.add(record)
        self.console.trial(record, self.metric)

    def search_ended(self) -> None:
        self.workspace.update(is_searched=True, searched_trials=self.workspace.finished_trials())

    def ensembles_ended(self) -> None:
        self.recorder.release_ensembles()

    def say(self, text: str) -> None:
        self.console.say(text)

"""What training needs from whoever keeps its records."""

from typing import Protocol

from tabtrial.search.cache import Cache, TrialRecord


class Journal(Protocol):
    """Where a run's trials are kept, and who hears of its progress."""

    def cache(self, name: str = ...) -> Cache:
        """The working folder of the final search, or of the named one. It holds what an earlier process finished."""

    @property
    def is_searched(self) -> bool:
        """Whether an earlier process finished the families' studies of the final search."""

    @property
    def n_waiting(self) -> int:
        """How many trials have yet to be written to the store."""

    def is_backed_up(self) -> bool:
        """Whether the store has fallen so far behind that no new trial should start."""

    def trial_ended(self, record: TrialRecord) -> None:
        """Record a trial of the final search."""

    def search_ended(self) -> None:
        """Record that its families' studies are finished."""

    def ensembles_ended(self) -> None:
        """Record that its ensembles' studies are finished too."""

    def say(self, text: str) -> None:
        """Tell the user."""

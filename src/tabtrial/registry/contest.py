"""The rows on which a candidate and the champion can be compared fairly.

A row counts only if it is new to both by the standards of both: if either was told of groups or of time, a row must
be outside both models' training groups, or after both models' training periods.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tabtrial.data.cohort import Cohort
from tabtrial.data.keys import joined
from tabtrial.data.provenance import Provenance, RowMatcher
from tabtrial.data.table import Table
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.cells import level_key
from tabtrial.registry.contestants import Contestant, OwnModel
from tabtrial.training.testing import TestedModel

ONLY_TRAINING_ROWS = "These are the rows that the model was trained on. Give rows that it has not seen."
CHANGED_ROWS = "its rows were changed or reordered, not only added to"


class UnknownRowsError(Exception):
    """Which rows are new to the champion cannot be established. The message says why."""


@dataclass(frozen=True)
class Contest:
    """A candidate's predictions for some rows, and what is known of where those rows come from."""

    candidate: Contestant
    metric: Metric
    # Under nested folds, these are the predictions of searches that never saw the rows.
    scorer: Scorer
    cohort: Cohort
    provenance: Provenance
    # The table that the candidate was trained on, which only its own run has.
    table: Table | None = None
    # The cohort's positions in that table, unless it came from a file of its own.
    positions: np.ndarray | None = None

    @classmethod
    def of_run(cls, run: TestedModel) -> Self:
        """The contest on a run's own test rows."""
        setup = run.setup
        found = run.assessment
        candidate = OwnModel(run.model.predictor)
        return cls(
            candidate, found.metric, found.scorer, setup.cohort, setup.provenance, setup.table, setup.split.scored
        )

    def continues(self, theirs: Provenance) -> bool:
        """Whether the candidate's table is known to start with another version's."""
        return self.table is not None and self.table.matcher.starts_with(theirs)

    def also_tested(self, theirs: Provenance) -> bool:
        """Whether any of these rows was among another version's test rows."""
        if theirs.test_file_fingerprint:
            return theirs.test_file_fingerprint == self.provenance.test_file_fingerprint
        if self.positions is None or not self.continues(theirs):
            return False
        return bool(theirs.was_tested()[self.positions[self.positions < theirs.n_rows]].any())

    def units(self, theirs: Provenance) -> np.ndarray:
        """Equal for the cohort's rows that are copies, or share a group in a column that either model grouped by."""
        units = self.cohort.outcomes.units
        for name in _settings("group", self.provenance, theirs):
            if name in self.cohort.raw:
                units = joined(units, pd.factorize(_subjects(self.cohort.raw[name]))[0])
        return units

    def common_rows(self, theirs: Provenance) -> np.ndarray:
        """The positions in the cohort of the rows that are new to both models. May raise UnknownRowsError."""
        if self.table is None:
            return np.flatnonzero(self._unseen_in_given_rows(theirs))
        is_continued = self.continues(theirs)
        their_file = theirs.test_file_fingerprint
        is_same_file = their_file is not None and their_file == self.provenance.test_file_fingerprint
        if not is_continued and not is_same_file:
            raise UnknownRowsError(CHANGED_ROWS)
        unseen = self._outside_groups(self.table, theirs, is_continued)
        # A test file was already cleared of the table's rows, and so of the champion's.
        if self.positions is not None:
            unseen &= self.table.matcher.unseen_by(theirs)[self.positions]
            unseen &= self._after_training(self.table, theirs)[self.positions]
        return np.flatnonzero(unseen)

    def _unseen_in_given_rows(self, theirs: Provenance) -> np.ndarray:
        """Rows given by hand are taken to be new, unless they start with a model's own table."""
        matcher = RowMatcher(self.cohort.raw, self.units(theirs))
        unseen = np.ones(len(self.cohort.outcomes), bool)
        for version in filter(matcher.starts_with, (self.provenance, theirs)):
            unseen &= matcher.unseen_by(version)
        return unseen

    def _outside_groups(self, table: Table, theirs: Provenance, is_continued: bool) -> np.ndarray:
        raw = table.raw
        unseen = np.ones(len(self.cohort.outcomes), bool)
        for name in _settings("group", self.provenance, theirs):
            if name not in raw or name not in self.cohort.raw:
                raise UnknownRowsError(f"it was trained with --group {name!r}, and these rows lack that column")
            trained = np.zeros(len(raw), bool)
            # A model's own test rows are outside its own groups already, also when nested folds train on every row.
            if name != self.provenance.settings.get("group"):
                trained |= self.provenance.was_trained()
            if is_continued:
                trained[: theirs.n_rows] |= theirs.was_trained()
            elif name != theirs.settings.get("group"):
                raise UnknownRowsError(CHANGED_ROWS)
            seen = _subjects(raw[name])[trained].dropna()
            unseen &= ~_subjects(self.cohort.raw[name]).isin(seen).to_numpy()
        return unseen

    def _after_training(self, table: Table, theirs: Provenance) -> np.ndarray:
        frame = table.frame
        is_later = np.ones(len(frame), bool)
        for name in _settings("time", self.provenance, theirs):
            if name not in frame or frame[name].dtype.kind != "f":
                raise UnknownRowsError(f"it was trained with --time {name!r}, and this table has no such times")
            times = frame[name].to_numpy()
            for version in (self.provenance, theirs):
                if version.settings.get("time") != name:
                    is_later &= times > pd.Series(times[: version.n_rows][version.was_trained()]).max()
        return is_later


def _settings(key: str, *versions: Provenance) -> list[str]:
    """The columns that any of the models was given for an option."""
    return sorted({version.settings[key] for version in versions if version.settings.get(key)})


def _subjects(cells: pd.Series) -> pd.Series:
    """A group column in one spelling, missing where a row has no group."""
    keys = cells.astype(object).map(level_key)
    return keys.mask(keys == "")

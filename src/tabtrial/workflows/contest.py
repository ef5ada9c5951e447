"""The rows on which a candidate and the champion can be compared fairly.

A row counts only if it is new to both by the standards of both: if either was told of groups or of time, a row must
be outside both models' training groups, or after both models' training periods.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tabtrial.data.cohort import Cohort
from tabtrial.evaluation.lineage import Ancestry, Descent, Lineage
from tabtrial.evaluation.metrics import Scorer
from tabtrial.predictor.cells import level_key
from tabtrial.predictor.model import Predictor

CHANGED_ROWS = "its rows were changed or reordered, not only added to"


class UnknownRowsError(Exception):
    """Which rows are new to the champion cannot be established. The message says why."""


@dataclass
class Contest:
    """A candidate's scores on some rows, and what is known of where those rows come from."""

    predictor: Predictor
    metric: str
    scorer: Scorer
    cohort: Cohort
    lineage: Lineage
    # The table that the candidate was trained on, which only its own run has.
    ancestry: Ancestry | None = None
    # The cohort's positions in that table, unless it came from a file of its own.
    positions: np.ndarray | None = None

    def units(self, theirs: Lineage) -> np.ndarray:
        """Equal for the cohort's rows that are copies, or share a group in a column that either model grouped by."""
        units = self.cohort.units
        for name in _settings("group", self.lineage, theirs):
            if name in self.cohort.raw:
                units = _linked(units, _subjects(self.cohort.raw[name]))
        return units

    def common_rows(self, theirs: Lineage) -> np.ndarray:
        """The positions in the cohort of the rows that are new to both models. May raise UnknownRowsError."""
        if self.ancestry is None:
            return np.flatnonzero(self._unseen_in_given_rows(theirs))
        is_continued = self.ancestry.continues(theirs)
        their_file = theirs.test_file_fingerprint
        is_same_file = their_file is not None and their_file == self.lineage.test_file_fingerprint
        if not is_continued and not is_same_file:
            raise UnknownRowsError(CHANGED_ROWS)
        unseen = self._outside_groups(self.ancestry, theirs, is_continued)
        # A test file was already cleared of the table's rows, and so of the champion's.
        if self.positions is not None:
            unseen &= self.ancestry.unseen_by(theirs)[self.positions]
            unseen &= self._after_training(self.ancestry, theirs)[self.positions]
        return np.flatnonzero(unseen)

    def _unseen_in_given_rows(self, theirs: Lineage) -> np.ndarray:
        """Rows given by hand are taken to be new, unless they start with a model's own table."""
        descent = Descent(self.cohort.raw, self.units(theirs))
        unseen = np.ones(len(self.cohort.y), bool)
        for lineage in filter(descent.continues, (self.lineage, theirs)):
            unseen &= descent.unseen_by(lineage)
        return unseen

    def _outside_groups(self, ancestry: Ancestry, theirs: Lineage, is_continued: bool) -> np.ndarray:
        table = ancestry.table.raw
        unseen = np.ones(len(self.cohort.y), bool)
        for name in _settings("group", self.lineage, theirs):
            if name not in table or name not in self.cohort.raw:
                raise UnknownRowsError(f"it was trained with --group {name!r}, and these rows lack that column")
            trained = np.zeros(len(table), bool)
            # A model's own test rows are outside its own groups already, also when nested folds train on every row.
            if name != self.lineage.settings.get("group"):
                trained |= self.lineage.was_trained()
            if is_continued:
                trained[: theirs.n_rows] |= theirs.was_trained()
            elif name != theirs.settings.get("group"):
                raise UnknownRowsError(CHANGED_ROWS)
            seen = _subjects(table[name])[trained].dropna()
            unseen &= ~_subjects(self.cohort.raw[name]).isin(seen).to_numpy()
        return unseen

    def _after_training(self, ancestry: Ancestry, theirs: Lineage) -> np.ndarray:
        frame = ancestry.table.frame
        is_later = np.ones(len(frame), bool)
        for name in _settings("time", self.lineage, theirs):
            if name not in frame or frame[name].dtype.kind != "f":
                raise UnknownRowsError(f"it was trained with --time {name!r}, and this table has no such times")
            times = frame[name].to_numpy()
            for lineage in (self.lineage, theirs):
                if lineage.settings.get("time") != name:
                    is_later &= times > pd.Series(times[: lineage.n_rows][lineage.was_trained()]).max()
        return is_later


def _settings(key: str, *lineages: Lineage) -> list[str]:
    """The columns that any of the models was given for an option."""
    return sorted({lineage.settings[key] for lineage in lineages if lineage.settings.get(key)})


def _subjects(cells: pd.Series) -> pd.Series:
    """A group column in one spelling, missing where a row has no group."""
    keys = cells.astype(object).map(level_key)
    return keys.mask(keys == "")


def _linked(units: np.ndarray, subjects: pd.Series) -> np.ndarray:
    """Units, joined wherever two of them hold rows of one subject."""
    unit_nodes = pd.factorize(units)[0]
    subject_codes = pd.factorize(subjects)[0]
    has_subject = subject_codes >= 0
    edges = (unit_nodes[has_subject], len(units) + subject_codes[has_subject])
    graph = coo_array((np.ones(has_subject.sum()), edges), shape=(2 * len(units), 2 * len(units)))
    return np.asarray(connected_components(graph, directed=False)[1][unit_nodes])

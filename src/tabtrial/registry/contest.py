"""The rows on which a candidate and the champion can be compared fairly.

A prediction counts only if it is honest by the standards of both: if either was told of groups or of time, the row
must be outside the training groups, or after the training period, of the model that predicted it.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from tabtrial.data.bookkeeping import rows_of
from tabtrial.data.cohort import Cohort
from tabtrial.data.digests import BLANK, GivenRows
from tabtrial.data.history import History
from tabtrial.data.keys import joined
from tabtrial.data.linkage import UNPAIRED
from tabtrial.data.provenance import Provenance
from tabtrial.data.recognition import Recognition
from tabtrial.data.table import Table
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.registry.contestants import Contestant, OwnModel
from tabtrial.training.split import Split
from tabtrial.training.testing import TestedModel

ONLY_TRAINING_ROWS = "These are rows, or subjects, that the model was trained on. Give rows that it has not seen."


class IncomparableError(Exception):
    """The two cannot be compared fairly. The message says why, as a clause of the gate's reason."""


@dataclass(frozen=True)
class FairRows:
    """How the champion may be judged on each row of a cohort."""

    # Marks the rows that it may predict now, and among them those that its table did not have.
    is_live: np.ndarray
    is_new: np.ndarray
    # For the other rows, the place of an honest prediction in its ledger, or -1.
    stored: np.ndarray
    # Why it may have been trained on live rows all the same, as a clause. Empty if it was not.
    doubt: str
    # Whether the candidate learned from the champion's own rows too, written as they were.
    is_continued: bool


@dataclass(frozen=True)
class Training:
    """The table of a candidate's own run, and its split."""

    table: Table
    rows: GivenRows
    split: Split


@dataclass(frozen=True)
class Contest:
    """A candidate's honest predictions for some rows, and what is known of where those rows come from."""

    candidate: Contestant
    metric: Metric
    scorer: Scorer
    cohort: Cohort
    provenance: Provenance
    # The rows among which the champion's are sought, and the cohort's positions in them.
    rows: GivenRows
    positions: np.ndarray
    # None for rows that were given by hand.
    training: Training | None = None
    # For those, the candidate's own record of its rows.
    history: History = field(default_factory=History)
    # By version, since the champion is asked about twice.
    _found: dict[int | None, Recognition] = field(default_factory=dict)

    @classmethod
    def of_run(cls, run: TestedModel) -> Self:
        """The contest on the rows that a run has scored."""
        setup = run.setup
        cohort = setup.cohort
        training = Training(setup.table, rows_of(setup.table, setup.config), setup.split)
        rows = training.rows
        positions = setup.split.scored
        if positions is None:
            rows = cohort.given_rows()
            positions = np.arange(len(rows))
        found = run.assessment
        candidate = OwnModel(run.model.predictor)
        return cls(candidate, found.metric, found.scorer, cohort, setup.provenance, rows, positions, training)

    def found(self, theirs: History) -> Recognition:
        """What another version knows of `rows`."""
        if theirs.version not in self._found:
            self._found[theirs.version] = theirs.find(self.rows)
        return self._found[theirs.version]

    def also_tested(self, theirs: History) -> bool:
        """Whether any of these rows is known to have judged another version."""
        assert theirs.provenance is not None
        if theirs.provenance.test_file_fingerprint:
            return self._has_same_test_file(theirs)
        was_scored = theirs.provenance.was_tested()
        if theirs.ledger:
            was_scored[theirs.ledger.scored] = True
        return bool(np.append(was_scored, False)[self.found(theirs).partners[self.positions]].any())

    def units(self, theirs: History) -> np.ndarray:
        """Equal for the cohort's rows that are copies, or share a group in a column that either model grouped by."""
        units = self.cohort.outcomes.units
        for name in {self.provenance.settings.get("group"), theirs.setting("group")}:
            if (groups := _groups(self.rows, name)) is not None:
                units = joined(units, groups[self.positions])
        return units

    def fair_rows(self, theirs: History) -> FairRows:
        """Where the champion has an honest prediction to set against the candidate's. May raise IncomparableError."""
        found = self.found(theirs)
        is_fair = self._is_honest_by_their_groups(theirs) & self._is_honest_by_their_time(theirs)
        is_live = is_fair & ~self._seen_by_our_standards(theirs)[self.positions]
        partners = found.partners[self.positions]
        stored = np.full(len(partners), -1)
        ours = self.provenance.settings
        is_as_strict = all(ours.get(key) in (None, theirs.setting(key)) for key in ("group", "time"))
        # Rows that are given by hand were asked for as a fresh test, so no stored prediction stands in for one.
        if self.training and theirs.ledger and is_as_strict:
            # What it once predicted from a cell that has been corrected since would not do it justice.
            is_stored = is_fair & ~is_live & ~found.is_edited[self.positions]
            stored[is_stored] = theirs.ledger.places_of(partners[is_stored])

        is_continued = False
        doubt = found.doubt
        if self.training and theirs.provenance:
            n_kept = int(np.count_nonzero((found.partners != UNPAIRED) & ~found.is_edited))
            is_continued = 2 * n_kept > theirs.provenance.n_rows and not found.has_recomputed_features
            if self.training.split.scored is None:
                # A test file was cleared of the table's rows, and so of the champion's if the table holds those.
                is_continued = self.training.rows.matcher.starts_with(theirs.provenance)
                if is_continued or self._has_same_test_file(theirs):
                    doubt = ""
        return FairRows(is_live, is_live & (partners == UNPAIRED), stored, doubt, is_continued)

    def _has_same_test_file(self, theirs: History) -> bool:
        their_file = theirs.provenance and theirs.provenance.test_file_fingerprint
        return bool(their_file) and their_file == self.provenance.test_file_fingerprint

    def _seen_by_our_standards(self, theirs: History) -> np.ndarray:
        """Marks those of `rows` that the champion has seen, also through the candidate's copies, groups and times."""
        found = self.found(theirs)
        is_seen = found.is_seen
        if (groups := _groups(self.rows, self.provenance.settings.get("group"))) is not None:
            is_seen = is_seen | (np.isin(groups, groups[found.is_learned]) & (groups >= 0))
        if self.training and self.training.split.scored is not None:
            units = self.training.table.outcomes.units
            is_seen = is_seen | np.isin(units, units[found.is_learned])
            times = self.training.table.times
            if times is not None and self.provenance.settings.get("time") != theirs.setting("time"):
                is_seen |= times <= times[found.is_learned].max(initial=-np.inf)
        return is_seen

    def _is_honest_by_their_groups(self, theirs: History) -> np.ndarray:
        name = theirs.setting("group")
        if name in (None, self.provenance.settings.get("group")):
            return np.ones(len(self.positions), bool)
        assert name is not None
        if not self.training:
            is_learned = self.history.of_learned_groups(self.rows, name)
            if is_learned is None:
                raise IncomparableError(
                    f"the champion was trained with --group {name!r}, and these rows do not show which of those "
                    "groups this version learned from; give its training table too, with that column"
                )
            return np.asarray(~is_learned[self.positions])
        groups = self.training.rows.digests([], [name]).keys.get(name)
        scored_groups = self.rows.digests([], [name]).keys.get(name)
        if groups is None or scored_groups is None:
            raise IncomparableError(f"the champion was trained with --group {name!r}, and these rows lack that column")
        split = self.training.split
        if split.scored is not None:
            # Only the groups that reach into several parts of the split were both learned and scored.
            parts = np.zeros(len(groups), int)
            for number, scored in enumerate([fold for _, fold in split.outer_folds] or [split.scored], 1):
                parts[scored] = number
            groups = groups[pd.Series(parts).groupby(groups).transform("first").to_numpy() != parts]
        return ~np.isin(scored_groups[self.positions], groups[groups != BLANK])

    def _is_honest_by_their_time(self, theirs: History) -> np.ndarray:
        name = theirs.setting("time")
        is_split_alike = name in (None, self.provenance.settings.get("time"))
        if not self.training or self.training.split.scored is None or is_split_alike:
            return np.ones(len(self.positions), bool)
        frame = self.training.table.frame
        if name not in frame or frame[name].dtype.kind != "f":
            raise IncomparableError(f"the champion was trained with --time {name!r}, and this table has no such times")
        times = frame[name]
        return np.asarray(times.iloc[self.positions] > times.iloc[self.training.split.train].max())


def _groups(rows: GivenRows, name: str | None) -> np.ndarray | None:
    """A number for each row's group, and -1 for a blank. None without that column."""
    if name is None or (digests := rows.digests([], [name]).keys.get(name)) is None:
        return None
    return np.where(digests == BLANK, -1, pd.factorize(digests)[0])

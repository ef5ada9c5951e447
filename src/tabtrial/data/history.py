"""What can be told of a version's rows: from its ledger, from their positions, or nothing."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabtrial.data.digests import BLANK, GivenRows
from tabtrial.data.ledger import Ledger
from tabtrial.data.linkage import UNPAIRED
from tabtrial.data.provenance import Provenance
from tabtrial.data.recognition import CONTAINED_SHARE, Recognition, recognise, unrecognised

NOT_OURS = "it was not made by tabtrial"


@dataclass(frozen=True)
class History:
    """A version's record of its rows. A model that another tool made has no `provenance`."""

    provenance: Provenance | None = None
    # Gives the ledger, or a clause that says why there is none. It is called only if the ledger is needed.
    fetch_ledger: Callable[[], Ledger | str] = lambda: NOT_OURS
    version: int | None = None

    @cached_property
    def _fetched(self) -> Ledger | str:
        return self.fetch_ledger()

    @property
    def ledger(self) -> Ledger | None:
        """None if the version has none, or the key to it is missing."""
        return None if isinstance(self._fetched, str) else self._fetched

    def setting(self, key: str) -> str | None:
        """The column that the version's split was given as "group" or "time"."""
        return self.provenance.settings.get(key) if self.provenance else None

    @property
    def weights(self) -> str | None:
        """The column by which the version's training rows were weighted."""
        return self.provenance.weights if self.provenance else None

    def find(self, rows: GivenRows) -> Recognition:
        """Which of these rows, and whose, the version knows."""
        if isinstance(ledger := self._fetched, str):
            found = unrecognised(len(rows), ledger)
        else:
            found = recognise(rows.digests(ledger.digests.values, ledger.digests.keys), ledger)
        if not found.doubt or self.provenance is None:
            return found
        if rows.matcher.starts_with(self.provenance):
            return self._by_position(rows, self.provenance)
        if rows.matcher.is_reordering_of(self.provenance):
            # Which of them were held out is unknown, so none counts as new.
            return dataclasses.replace(found, is_learned=np.ones(len(rows), bool), doubt="")
        return found

    def of_learned_groups(self, rows: GivenRows, name: str) -> np.ndarray | None:
        """Marks the rows that share a learned row's value in a column that the version was not grouped by.

        None if that cannot be told.
        """
        given = rows.digests([name], [name])
        if name not in given.keys or self.provenance is None:
            return None
        is_learned = self.find(rows).is_learned
        is_shared = np.isin(given.keys[name], given.keys[name][is_learned])
        ledger = self.ledger
        if ledger and name in ledger.digests.keys:
            is_shared |= np.isin(given.keys[name], ledger.digests.keys[name][ledger.learned])
        elif ledger and name in ledger.digests.values:
            is_shared |= np.isin(given.values[name], ledger.digests.values[name][ledger.learned])
        elif is_learned.sum() < CONTAINED_SHARE * self.provenance.was_trained().sum():
            return None
        return np.asarray(is_shared & (given.keys[name] != BLANK))

    def _by_position(self, rows: GivenRows, provenance: Provenance) -> Recognition:
        partners = np.arange(len(rows))
        partners[provenance.n_rows :] = UNPAIRED
        is_learned = np.append(provenance.was_trained(), False)[partners]
        found = dataclasses.replace(unrecognised(len(rows), ""), partners=partners, is_learned=is_learned)
        # A row further down may repeat one of its own, or be about the same subject.
        is_related = rows.matcher.repeats(provenance, is_learned).copy()
        if group := self.setting("group"):
            groups = rows.digests([], [group]).keys.get(group)
            if groups is None:
                doubt = f"it was trained with --group {group!r}, and these rows lack that column"
                return dataclasses.replace(found, doubt=doubt)
            is_related |= np.isin(groups, groups[is_learned]) & (groups != BLANK)
        return dataclasses.replace(found, is_of_subject=is_related)

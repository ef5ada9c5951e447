"""Finding a ledger's rows and subjects in another extract, by their identifiers and by their values."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tabtrial.data.digests import BLANK, Digests
from tabtrial.data.findings import counted
from tabtrial.data.ledger import KeyRole, Ledger
from tabtrial.data.linkage import RECOMPUTED_RATE, UNPAIRED, Linker, spread
from tabtrial.tasks.censoring import are_censored

# How often a cell of one record is taken to differ between extracts: when nothing is known, usually, and at least.
UNKNOWN_CHANGE_RATE = 0.5
USUAL_CHANGE_RATE = 0.03
LEAST_CHANGE_RATE = 0.01
# Fewer pairs of rows say nothing about a whole column.
FEWEST_PAIRS = 10
# Rows with one identifier are related if some column agrees by so many standard deviations more than chance.
DEVIATIONS = 4.0
# A subject's visits may agree in no more than its sex, and it takes so many for that to show.
FEWEST_VISITS = 50
# A row number identifies rows if this share of those with one number are alike.
KEPT_NUMBER_SHARE = 0.95
# An extract holds an old table if this share of its rows are found again.
CONTAINED_SHARE = 0.97
# Where a larger share of the rows tie by chance, old rows could hide among them.
MOST_CHANCE_TIES = 0.8
# With a larger share of its features recomputed, a row is no longer the one that was predicted.
MOST_RECOMPUTED_SHARE = 0.4
# A column whose numbers have so many more or fewer digits on average was rounded in one of the two tables.
ROUNDED_DIGITS = 0.6
# If a larger share of what tells rows apart was rounded, the rest cannot be relied on to find them.
MOST_ROUNDED_SHARE = 0.5
# Groups with new names are known only through their old rows, and this share of them must have one in the extract.
FOUND_GROUPS_SHARE = 0.9

ROUNDED = "most numbers have more or fewer digits than in its table, so its rows would not be known, and no --id tells"
TOO_COARSE = "the columns have too few values to tell its rows from others, and no --id does"


@dataclass(frozen=True)
class Recognition:
    """What is known of some rows' part in a version. Each array has an entry for each of them."""

    # The row of the version's table that it is, or UNPAIRED.
    partners: np.ndarray
    # Marks the rows that the version learned from.
    is_learned: np.ndarray
    # Marks the rows about a subject that it learned from; and those from such a place, if it was grouped by places.
    is_of_subject: np.ndarray
    is_of_place: np.ndarray
    # Marks the paired rows in which a cell that the model reads has changed.
    is_edited: np.ndarray
    # Why rows that are not marked may have been learned from too, as a clause. Empty if they were not.
    doubt: str = ""
    has_recomputed_features: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def is_seen(self) -> np.ndarray:
        """Marks the rows that the version, or its split, does not count as new."""
        return np.asarray(self.is_learned | self.is_of_subject | self.is_of_place)


def recognise(new: Digests, ledger: Ledger) -> Recognition:
    """Find the ledger's rows among the new ones, in any order and whatever was deleted, added or corrected."""
    names = [name for name in ledger.digests.values if name in new.values]
    if not set(names) & set(ledger.features):
        return unrecognised(new.n_rows, "these rows have none of its columns")
    matching = _Matching(new, ledger, names)
    matching.pair_by_keys()
    matching.pair_by_values()
    return matching.result()


def unrecognised(n_rows: int, doubt: str) -> Recognition:
    """The recognition of rows of which nothing can be told."""
    nothing = np.zeros(n_rows, bool)
    return Recognition(np.full(n_rows, UNPAIRED), nothing, nothing, nothing, nothing, doubt)


class _Matching:
    """The pairs so far between the new rows and a ledger's, in the columns that both have."""

    def __init__(self, new: Digests, ledger: Ledger, names: list[str]) -> None:
        self.new = new
        self.ledger = ledger
        self.names = names
        self.cells = np.array([new.values[name] for name in names])
        self.linker = Linker(np.array([ledger.digests.values[name] for name in names]), ledger.units)
        self.partners = np.full(new.n_rows, UNPAIRED)
        # Marks the rows whose identifier shows that they are new.
        self.has_new_id = np.zeros(new.n_rows, bool)
        # The identifiers that mean the same in both tables.
        self.trusted: list[str] = []
        self.doubt = ""
        self.notes: list[str] = []

        # Some pairs that are beyond doubt show which columns and identifiers have changed.
        probes = spread(new.n_rows)
        unknown = np.full(len(names), UNKNOWN_CHANGE_RATE)
        found = self.linker.near(self.cells, probes, np.arange(ledger.digests.n_rows), unknown)
        self.anchors = probes[found != UNPAIRED]
        self.anchored = found[found != UNPAIRED]
        usual = np.where(self.linker.is_recoded(self.cells), 1 - LEAST_CHANGE_RATE, USUAL_CHANGE_RATE)
        self.change_rates = self._change_rates(self.anchors, self.anchored, otherwise=usual)

    def _change_rates(self, rows: np.ndarray, partners: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        if len(rows) < FEWEST_PAIRS:
            return otherwise
        rates = 1 - self._agreement(rows, partners)
        return np.asarray(rates.clip(LEAST_CHANGE_RATE, 1 - LEAST_CHANGE_RATE))

    def _agreement(self, rows: np.ndarray, partners: np.ndarray) -> np.ndarray:
        sampled = spread(len(rows))
        return np.asarray((self.cells[:, rows[sampled]] == self.linker.old[:, partners[sampled]]).mean(axis=1))

    def pair_by_keys(self) -> None:
        """Decide which identifiers still mean what they did, and pair the rows that have one of their own."""
        for name, ours in self.new.keys.items():
            role = self.ledger.key_roles[name]
            theirs = pd.Series(self.ledger.digests.keys[name])
            distinct = theirs[theirs != BLANK].drop_duplicates()
            holders = np.append(distinct.index, UNPAIRED)[pd.Index(distinct).get_indexer(ours)]
            rows = np.flatnonzero(holders != UNPAIRED)
            is_alike = self.linker.scores(self.cells, rows, holders[rows], self.change_rates) > 0
            if role == "row number":
                if len(rows) < FEWEST_PAIRS or is_alike.mean() < KEPT_NUMBER_SHARE:
                    continue
            elif self._was_renumbered(name) or self._are_strangers(role, rows, holders):
                self.notes.append(f"{name!r} does not name the same rows as in training, so their values were used.")
                continue
            self.trusted.append(name)
            if role in ("group", "place", "subject"):
                continue
            is_single = ~theirs.duplicated(keep=False).to_numpy()
            paired = rows[is_alike & is_single[holders[rows]] & (self.partners[rows] == UNPAIRED)]
            self.partners[paired] = holders[paired]
            # An identifier that was only detected, and of which no value recurs, may have been handed out anew.
            if role == "id" or (role == "record" and len(paired) and (theirs != BLANK).all()):
                self.has_new_id |= (ours != BLANK) & (holders == UNPAIRED)

    def _was_renumbered(self, name: str) -> bool:
        ours = self.new.keys[name][self.anchors]
        theirs = self.ledger.digests.keys[name][self.anchored]
        differs = (ours != theirs)[(ours != BLANK) & (theirs != BLANK)]
        return bool(len(differs) >= FEWEST_PAIRS and differs.mean() > 0.5)

    def _are_strangers(self, role: KeyRole, rows: np.ndarray, holders: np.ndarray) -> bool:
        """Whether the rows that share an identifier are no more alike than any two, as when both count from 1."""
        if role in ("group", "place") or len(rows) < (FEWEST_VISITS if role == "subject" else FEWEST_PAIRS):
            return False
        rows = rows[spread(len(rows))]
        chance = self.linker.chance_agreement
        # One more agreement is allowed for, since a single one would be many deviations in a fine column.
        margin = DEVIATIONS * np.sqrt(chance * (1 - chance) / len(rows)) + 1 / len(rows)
        agreement = self._agreement(rows, holders[rows])
        return not (agreement > chance + margin).any() and agreement.mean() < KEPT_NUMBER_SHARE

    def pair_by_values(self) -> None:
        """Pair the equal rows, and then those that differ in a few cells."""
        is_stable = self.change_rates <= max(RECOMPUTED_RATE, self.change_rates.min())
        exact = self.linker if is_stable.all() else Linker(self.linker.old[is_stable], self.ledger.units)
        ties = exact.ties(self.cells[is_stable], self._is_open(), self._is_free())
        self.partners = np.where(self.partners == UNPAIRED, ties.distinctive, self.partners)

        n_ties = int(ties.is_plain_tie.sum())
        n_left = np.count_nonzero(self._is_free()) - np.count_nonzero(ties.plain != UNPAIRED)
        is_contained = n_left <= (1 - CONTAINED_SHARE) * self.ledger.digests.n_rows
        if ties.are_beyond_chance or is_contained:
            self.partners = np.where(self.partners == UNPAIRED, ties.plain, self.partners)
        elif n_ties > MOST_CHANCE_TIES * self.new.n_rows and not self._has_identifier():
            self.doubt = TOO_COARSE
        elif n_ties:
            self.notes.append(f"Counted as new: {counted(n_ties, 'row')} that chance would make equal to one of its.")

        self._pair_followed_further(is_stable)
        rows = np.flatnonzero(self._is_open())
        self.partners[rows] = self.linker.near(self.cells, rows, np.flatnonzero(self._is_free()), self.change_rates)

    def _pair_followed_further(self, is_stable: np.ndarray) -> None:
        """Pair the censored rows by their features alone, since their outcomes change from extract to extract."""
        is_censored = are_censored(self.ledger.outcomes["values"])
        is_free = self._is_free()
        columns = is_stable & np.isin(self.names, self.ledger.features)
        if not (is_censored & is_free).any() or not columns.any() or not self._is_open().any():
            return
        linker = Linker(self.linker.old[columns], self.ledger.units)
        ties = linker.ties(self.cells[columns], self._is_open(), is_censored & is_free)
        self.partners = np.where(self._is_open(), ties.distinctive, self.partners)
        # An extract with most of the rows whose follow-up had ended is one of the same cohort.
        is_same_cohort = 2 * np.count_nonzero(~is_censored & ~is_free) > np.count_nonzero(~is_censored)
        if is_same_cohort or ties.are_beyond_chance:
            self.partners = np.where(self._is_open(), ties.plain, self.partners)

    def _has_identifier(self) -> bool:
        return any(self.ledger.key_roles[name] != "row number" for name in self.trusted)

    def _is_open(self) -> np.ndarray:
        return np.asarray((self.partners == UNPAIRED) & ~self.has_new_id)

    def _is_free(self) -> np.ndarray:
        is_free = np.ones(self.ledger.digests.n_rows + 1, bool)
        is_free[self.partners] = False
        return is_free[:-1]

    def result(self) -> Recognition:
        """What the pairs, and the identifiers, say about each new row."""
        ledger = self.ledger
        is_learned = np.append(ledger.learned, False)[self.partners]
        is_of_subject = np.zeros(self.new.n_rows, bool)
        is_of_place = np.zeros(self.new.n_rows, bool)
        doubt = self.doubt
        if self._is_rounded() and not self._has_identifier():
            doubt = ROUNDED
        for name, role in ledger.key_roles.items():
            if name in self.new.keys and role != "row number":
                marks = is_of_place if role == "place" else is_of_subject
                marks |= self._shares_key(name, is_learned)
                if role == "group" and name not in self.trusted and not self._has_most_groups(name):
                    doubt = f"{name!r} was numbered anew, so its subjects are known only where their old rows are given"
            elif role in ("group", "place"):
                doubt = f"it was trained with --group {name!r}, and these rows lack that column"

        rows = np.flatnonzero(self.partners != UNPAIRED)
        rates = self._change_rates(rows, self.partners[rows], otherwise=self.change_rates)
        features = np.flatnonzero(np.isin(self.names, ledger.features))
        kept = features[rates[features] < RECOMPUTED_RATE]
        is_edited = np.zeros(self.new.n_rows, bool)
        is_edited[rows] = len(kept) < (1 - MOST_RECOMPUTED_SHARE) * len(features)
        for column in kept:
            is_edited[rows] |= self.cells[column, rows] != self.linker.old[column, self.partners[rows]]
        is_recomputed = len(kept) < len(features)
        return Recognition(
            self.partners, is_learned, is_of_subject, is_of_place, is_edited, doubt, is_recomputed, self.notes
        )

    def _is_rounded(self) -> bool:
        """Whether rounding may hide old rows."""
        ours = self.new.digits
        theirs = self.ledger.digests.digits
        rounded = [name for name in ours.keys() & theirs.keys() if abs(ours[name] - theirs[name]) > ROUNDED_DIGITS]
        information = -np.log(self.linker.chance_agreement)
        return bool(information[np.isin(self.names, rounded)].sum() > MOST_ROUNDED_SHARE * information.sum())

    def _has_most_groups(self, name: str) -> bool:
        groups = self.ledger.digests.keys[name]
        return len(np.unique(groups[~self._is_free()])) >= FOUND_GROUPS_SHARE * len(np.unique(groups))

    def _shares_key(self, name: str, is_learned: np.ndarray) -> np.ndarray:
        """Marks the rows with the identifier of a learned row: the one that it has now, or the one that it had."""
        ours = self.new.keys[name]
        seen = ours[is_learned]
        if name in self.trusted:
            seen = np.concatenate([seen, self.ledger.digests.keys[name][self.ledger.learned]])
        return np.asarray(pd.Series(ours).isin(seen).to_numpy() & (ours != BLANK))

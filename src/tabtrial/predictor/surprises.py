"""What is unlike training in the rows to be scored: new levels, far-off numbers, recoded columns."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from . import cells
from .columns import Column
from .errors import InputError, listed
from .frames import Batch
from .schema import Reading, Schema

# A column counts as recoded if its levels would all be unknown by chance less often than this.
CHANCE_OF_ALL_NEW = 0.01
# A column with too many levels to name keeps gaining more, however few were rare in training.
LEAST_RARE_SHARE_OF_MANY_LEVELS = 0.5
# More new levels than this change no verdict, and are not remembered.
MOST_REMEMBERED_LEVELS = 1000
# In fewer rows, a column that is blank throughout is nothing unusual.
FEWEST_ROWS_TO_MISS_A_COLUMN = 20
# With this share of its numbers far off, a column is more likely in another unit than full of rare cases.
FAR_SHARE_OF_ANOTHER_UNIT = 0.1


class Surprises:
    """Counts over one batch, which may arrive in several blocks."""

    def __init__(self, schema: Schema) -> None:
        self._columns = schema.columns
        self._n_rows = 0
        self._n_known = np.zeros(len(self._columns), int)
        self._n_far = np.zeros(len(self._columns), int)
        # By column: the cells that hold something and yet have no value, and their distinct spellings.
        self._n_unread = Counter[int]()
        self._unread: defaultdict[int, dict[str, str]] = defaultdict(dict)
        # The positions of the columns whose dates were read in another order than in training.
        self._reordered: set[int] = set()

    def add(self, reading: Reading) -> None:
        """Count a block."""
        schema = reading.schema
        values = reading.values
        lows, highs, blanks = schema.expectations
        is_absent = np.isnan(values)
        self._n_rows += len(values)
        if schema.columns is not self._columns:
            pairs = enumerate(zip(self._columns, schema.columns, strict=True))
            self._reordered |= {index for index, (old, new) in pairs if old.date_order not in ("", new.date_order)}
        self._n_far += ((values < lows) | (values > highs)).sum(axis=0)
        self._n_known += (~is_absent & (values != blanks)).sum(axis=0)
        for index in np.flatnonzero(is_absent.any(axis=0)).tolist():
            column = schema.columns[index]
            if column.kind == "category" or column.missing_forms:
                self._add_unread(index, column, _texts(reading.batch, index, is_absent[:, index]))

    def _add_unread(self, index: int, column: Column, counts: Counter[str]) -> None:
        for text, count in counts.items():
            is_stray = column.kind == "category" or cells.form(text) in column.missing_forms
            if is_stray and not column.is_blank(text):
                self._n_unread[index] += count
                if len(self._unread[index]) < MOST_REMEMBERED_LEVELS:
                    self._unread[index].setdefault(cells.level_key(text, column.keep_case), text)

    def recoded(self) -> list[int]:
        """The positions of the categories that show several levels, none of them known."""
        found = []
        for index, levels in self._unread.items():
            column = self._columns[index]
            rare_share = max(column.rare_share, LEAST_RARE_SHARE_OF_MANY_LEVELS * column.private)
            is_all_new = column.kind == "category" and len(levels) > 1 and not self._n_known[index]
            if is_all_new and column.n_codes and rare_share ** len(levels) < CHANCE_OF_ALL_NEW:
                found.append(index)
        return found

    def rewritten(self) -> list[str]:
        """The columns that seem to be written in another way than in training: recoded, or in another unit."""
        is_far = self._n_far > FAR_SHARE_OF_ANOTHER_UNIT * self._n_known
        rescaled = [index for index in np.flatnonzero(is_far).tolist() if self._columns[index].kind == "number"]
        return [self._columns[index].name for index in sorted([*self.recoded(), *rescaled])]

    def refuse_recoded(self, allowed: Collection[str] = ()) -> None:
        """Raise an InputError for a recoded column, unless the user has named it in `allowed`."""
        for index in self.recoded():
            column = self._columns[index]
            if column.name in allowed:
                continue
            # A level's own key is stored after its aliases.
            known = {code: key for key, code in column.codes.items() if key and not column.private}
            expected = f" It knows {listed(sorted(known.values()), 5)}." if known else ""
            raise InputError(
                f"Column {column.name!r} seems to be recoded: the model knows none of its levels "
                f"({listed(self._unread[index].values(), 5)}).{expected} Write them as in training. If they really "
                f"are all new, pass --allow {column.name!r} (in Python, allow=) or leave the column blank."
            )

    def notices(self) -> list[str]:
        """A message for each surprise, with its column and count. None quotes a cell, so they may be logged."""
        found = []
        for index in np.flatnonzero(self._n_far).tolist():
            what = "a number far outside the training range. Check the units."
            if self._columns[index].kind == "date":
                what = "a date far outside the training range. Check the year."
            found.append(self._notice(index, self._n_far[index], what))
        for index, count in self._n_unread.items():
            what = "text, which is read as missing, as such text was in training."
            if self._columns[index].kind == "category":
                what = "a level that was new or rare in training, and is scored as a rare one."
            found.append(self._notice(index, count, what))
        for index in sorted(self._reordered):
            found.append(f"{self._columns[index].name!r}: day and month are read in another order than in training.")
        if self._n_rows >= FEWEST_ROWS_TO_MISS_A_COLUMN:
            for index in set(np.flatnonzero(self._n_known == 0).tolist()) - self._n_unread.keys():
                found.append(self._notice(index, self._n_rows, "no value."))
        return found

    def _notice(self, index: int, count: int, what: str) -> str:
        name = self._columns[index].name
        return f"{name!r}: {count:,} of {self._n_rows:,} rows {'has' if count == 1 else 'have'} {what}"


def _texts(batch: Batch, index: int, rows: np.ndarray) -> Counter[str]:
    """How often each spelling occurs in the marked rows of a column."""
    if batch.lists is not None:
        return Counter(cells.spelling(cell) for cell, marked in zip(batch.lists[index], rows, strict=True) if marked)
    positions, distinct = cells.distinct(batch.series(index)[rows])
    counts = Counter[str]()
    for cell, count in zip(distinct, np.bincount(positions[positions >= 0]).tolist(), strict=False):
        counts[cells.spelling(cell)] += count
    return counts

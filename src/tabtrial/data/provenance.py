"""Which rows trained and tested a version, in a form that reveals no values."""

import base64
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.data.fingerprint import digest_of, row_hashes

# Where a larger share of a table's rows equal another, an equal row further down is no sign of a copy.
MOST_EQUAL_SHARE = 0.01


@dataclass(frozen=True)
class Provenance:
    """A version's rows, by their positions in its table. These fields are stored, as the model's lineage.json."""

    n_rows: int
    columns: list[str]
    # Of those rows and columns.
    fingerprint: str
    # Bit maps over the first `n_rows` rows that have a target, as `packed` writes them.
    trained: str
    tested: str
    # The options that decided the split.
    settings: dict[str, Any]
    test_file_fingerprint: str | None = None
    # Of the same rows in any order. The released formats lack it, as they lack a ledger.
    unordered_fingerprint: str | None = None
    # The versions from which rows took their side of the split.
    split_from: list[int] = field(default_factory=list)
    # The column of --weights.
    weights: str | None = None

    def was_trained(self) -> np.ndarray:
        """Marks the rows that the version learned from."""
        return _unpacked(self.trained, self.n_rows)

    def was_tested(self) -> np.ndarray:
        """Marks the rows that were held out from it."""
        return _unpacked(self.tested, self.n_rows)


class RowMatcher:
    """Finds a version's whole table among some rows as they were given. This needs no ledger."""

    def __init__(self, raw: pd.DataFrame) -> None:
        self._raw = raw
        self._hashes: dict[tuple[str, ...], np.ndarray] = {}

    def hashes(self, columns: list[str]) -> np.ndarray:
        """Each row's hash in these columns. Most versions of a name ask for the same ones."""
        key = tuple(columns)
        if key not in self._hashes:
            self._hashes[key] = row_hashes(self._raw[columns])
        return self._hashes[key]

    def starts_with(self, version: Provenance) -> bool:
        """Whether the rows start with the version's table, unchanged and in the same order."""
        if len(self._raw) < version.n_rows or not set(version.columns) <= set(self._raw.columns):
            return False
        return digest_of(self.hashes(version.columns)[: version.n_rows]) == version.fingerprint

    def is_reordering_of(self, version: Provenance) -> bool:
        """Whether the rows are known to be the version's table and no more, in any order."""
        if len(self._raw) != version.n_rows or not set(version.columns) <= set(self._raw.columns):
            return False
        return digest_of(np.sort(self.hashes(version.columns))) == version.unordered_fingerprint

    def repeats(self, version: Provenance, marked: np.ndarray) -> np.ndarray:
        """Marks the rows that equal one of the marked, unless those so often equal each other that chance would do."""
        hashes = pd.Series(self.hashes(version.columns))
        if hashes[marked].duplicated().mean() > MOST_EQUAL_SHARE:
            return marked
        return np.asarray(hashes.isin(hashes[marked]))


def packed(rows: np.ndarray, n_rows: int) -> str:
    """Row positions as a compressed bit map."""
    marks = np.zeros(n_rows, bool)
    marks[rows] = True
    return base64.b64encode(zlib.compress(np.packbits(marks).tobytes())).decode()


def _unpacked(text: str, n_rows: int) -> np.ndarray:
    bits = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return np.unpackbits(bits, count=n_rows).astype(bool)

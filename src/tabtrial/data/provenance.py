"""Which rows trained and tested a version, in a form that reveals no values."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.data.fingerprint import fingerprint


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

    def was_trained(self) -> np.ndarray:
        """Marks the rows that the version learned from."""
        return _unpacked(self.trained, self.n_rows)

    def was_tested(self) -> np.ndarray:
        """Marks the rows that were held out from it."""
        return _unpacked(self.tested, self.n_rows)


class RowMatcher:
    """Finds a version's rows among some rows as they were given, which are linked by `units`."""

    def __init__(self, raw: pd.DataFrame, units: np.ndarray) -> None:
        self._raw = raw
        self._units = units
        self._fingerprints: dict[tuple[object, ...], str] = {}

    def fingerprint(self, n_rows: int, columns: list[str]) -> str:
        """The digest of the first rows in these columns. Most versions of a name ask for the same one."""
        key = (n_rows, *columns)
        if key not in self._fingerprints:
            self._fingerprints[key] = fingerprint(self._raw.iloc[:n_rows][columns])
        return self._fingerprints[key]

    def starts_with(self, version: Provenance) -> bool:
        """Whether the rows start with the version's table, unchanged and in the same order."""
        has_rows = len(self._raw) >= version.n_rows and set(version.columns) <= set(self._raw.columns)
        return has_rows and self.fingerprint(version.n_rows, version.columns) == version.fingerprint

    def unseen_by(self, version: Provenance) -> np.ndarray:
        """For a version whose table these rows start with: marks those of no unit that it was trained on."""
        return ~np.isin(self._units, self._units[: version.n_rows][version.was_trained()])


def packed(rows: np.ndarray, n_rows: int) -> str:
    """Row positions as a compressed bit map."""
    marks = np.zeros(n_rows, bool)
    marks[rows] = True
    return base64.b64encode(zlib.compress(np.packbits(marks).tobytes())).decode()


def _unpacked(text: str, n_rows: int) -> np.ndarray:
    bits = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return np.unpackbits(bits, count=n_rows).astype(bool)

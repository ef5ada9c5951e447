"""Which rows trained and tested a version, in a form that reveals no values."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.data.fingerprint import fingerprint
from tabtrial.data.table import Table


@dataclass
class Lineage:
    n_rows: int
    columns: list[str]
    fingerprint: str
    # Bit maps over the first `n_rows` rows that have a target.
    trained: str
    tested: str
    settings: dict[str, Any]
    test_file_fingerprint: str | None = None

    def was_trained(self) -> np.ndarray:
        return _unpacked(self.trained, self.n_rows)

    def was_tested(self) -> np.ndarray:
        return _unpacked(self.tested, self.n_rows)


class Descent:
    """Relates rows, as they were given, to those of earlier versions."""

    def __init__(self, raw: pd.DataFrame, units: np.ndarray) -> None:
        self._raw, self._units = raw, units
        self._fingerprints: dict[tuple[object, ...], str] = {}

    def _fingerprint(self, n_rows: int, columns: list[str]) -> str:
        key = (n_rows, *columns)
        if key not in self._fingerprints:
            self._fingerprints[key] = fingerprint(self._raw.iloc[:n_rows][columns])
        return self._fingerprints[key]

    def continues(self, earlier: Lineage) -> bool:
        """Whether the rows start with the earlier version's, unchanged and in the same order."""
        has_rows = len(self._raw) >= earlier.n_rows and set(earlier.columns) <= set(self._raw.columns)
        return has_rows and self._fingerprint(earlier.n_rows, earlier.columns) == earlier.fingerprint

    def unseen_by(self, earlier: Lineage) -> np.ndarray:
        """Marks the rows that a version which these continue was not trained on, nor on their group or copy."""
        return ~np.isin(self._units, self._units[: earlier.n_rows][earlier.was_trained()])


class Ancestry(Descent):
    """The descent of a table that is being trained on."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.raw, table.units)
        self.table = table

    def lineage(self, train: np.ndarray, test: np.ndarray, settings: dict[str, Any]) -> Lineage:
        n_rows, columns = len(self.table.y), [self.table.target.name, *self.table.features]
        return Lineage(
            n_rows, columns, self._fingerprint(n_rows, columns), _packed(train, n_rows), _packed(test, n_rows), settings
        )


def _packed(rows: np.ndarray, n_rows: int) -> str:
    marks = np.zeros(n_rows, bool)
    marks[rows] = True
    return base64.b64encode(zlib.compress(np.packbits(marks).tobytes())).decode()


def _unpacked(text: str, n_rows: int) -> np.ndarray:
    return np.unpackbits(np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8), count=n_rows).astype(bool)

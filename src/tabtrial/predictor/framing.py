"""From features back to a frame in the user's own terms, for a pipeline that asks for its columns by name.

The pipeline thus gets each cell as every other model reads it, however it was spelled, and sees no more of a rare
level or a text than the schema may store.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .columns import Kind
from .dates import SECONDS_PER_DAY
from .digits import as_written

# The position of the hour among a date's features.
HOUR = 3


@dataclass
class NamedColumn:
    """One column of the frame, and the features that it is made from."""

    name: str
    kind: Kind
    features: list[int]
    # As in `Column`.
    shift: float
    scale: float
    # A category's name for each code, and last for a level that has none. A blank is None.
    levels: list[str | bool | None]
    # Takes the place of a missing number or date, if the pipeline was fitted without any.
    fill: float | None = None

    def codes(self, x: np.ndarray) -> np.ndarray:
        """A category's positions in `levels`, for a block that is laid out feature by row."""
        return np.asarray(np.nan_to_num(x[self.features[0]], nan=len(self.levels) - 1).astype(int))

    def numbers(self, x: np.ndarray) -> np.ndarray:
        """A number's values, or a date's seconds since 1970."""
        values = as_written(x[self.features[0]].astype(float) / self.scale) + self.shift
        if self.kind == "date":
            # The days alone are too coarse to hold a time of day.
            part_of_day = x[self.features[HOUR]].astype(float) / 24
            values = np.round((np.round(values - part_of_day) + part_of_day) * SECONDS_PER_DAY)
        return values if self.fill is None else np.nan_to_num(values, nan=self.fill)

    @property
    def _level_type(self) -> Any:
        if not any(isinstance(level, bool) for level in self.levels):
            return "str"
        # NumPy's booleans cannot be missing.
        return np.dtype(float if None in self.levels else bool)

    def cells(self, x: np.ndarray) -> Any:
        """The column's values as pandas holds them."""
        if self.kind == "category":
            return pd.array(self.levels, dtype=self._level_type).take(self.codes(x))
        if self.kind == "text":
            # The words themselves are stored as digests only.
            texts = [" ".join(f"word{code}" for code in np.flatnonzero(row > 0.5)) for row in x[self.features].T]
            return pd.array(texts, dtype="str")
        values = self.numbers(x)
        return values.astype("datetime64[s]") if self.kind == "date" else values


def frame_of(columns: list[NamedColumn], x: np.ndarray) -> pd.DataFrame:
    """The frame of a block of features that is laid out feature by row."""
    return pd.DataFrame({column.name: column.cells(x) for column in columns})

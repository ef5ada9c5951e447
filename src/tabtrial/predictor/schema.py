"""From a user's frame to the feature matrix that every member reads."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from .cells import clean_names
from .columns import DATE_PARTS, Column
from .errors import InputError, listed

LARGEST_FEATURE = 1e15
# Below this, pandas' cost for each column outweighs a Python loop over the cells.
FEW_ROWS = 32


@dataclass
class Schema:
    columns: list[Column]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def read(self, frame: pd.DataFrame) -> np.ndarray:
        """One value for each row and column."""
        positions = find_columns(self.names, tuple(frame.columns.tolist()))
        pairs = list(zip(self.columns, positions, strict=True))
        values = np.empty((len(frame), len(pairs)))
        if len(frame) <= FEW_ROWS:
            try:
                for index, row in enumerate(frame.to_numpy(dtype=object).tolist()):
                    values[index] = [column.read_cell(row[position]) for column, position in pairs]
            except InputError:
                pass  # Reading by column raises the same error, with the row named.
            else:
                return values
        for index, (column, position) in enumerate(pairs):
            values[:, index] = column.read(frame.iloc[:, position])
        return values

    def features(self, values: np.ndarray) -> np.ndarray:
        """float32 features: one for each column but text, then the extra ones of dates and text."""
        direct, shift, scale, expanded = self._layout
        with np.errstate(over="ignore"):
            scaled = (values if len(direct) == len(self.columns) else values[:, direct]) - shift
            scaled *= scale
        main = scaled.clip(-LARGEST_FEATURE, LARGEST_FEATURE, out=scaled).astype(np.float32)
        extra = [self.columns[index].extra_features(values[:, index]) for index in expanded]
        return np.concatenate([main, *extra], axis=1, dtype=np.float32) if extra else main

    def feature_layout(self) -> tuple[np.ndarray, np.ndarray]:
        """For each feature: the index of its column, and its number of levels (0 for a number)."""
        direct, _, _, expanded = self._layout
        sources = direct.tolist()
        for index in expanded:
            column = self.columns[index]
            sources += [index] * (DATE_PARTS if column.kind == "date" else column.n_codes)
        levels = [self.columns[i].n_codes if self.columns[i].kind == "category" else 0 for i in sources]
        return np.array(sources), np.array(levels)

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[int]]:
        direct = [index for index, column in enumerate(self.columns) if column.kind != "text"]
        return (
            np.array(direct, dtype=np.intp),
            np.array([self.columns[index].shift for index in direct]),
            np.array([self.columns[index].scale for index in direct]),
            [index for index, column in enumerate(self.columns) if column.kind in ("date", "text")],
        )


@lru_cache(maxsize=16)
def find_columns(wanted: tuple[str, ...], given: tuple[object, ...]) -> list[int]:
    """Each wanted column's position. Case and spacing may differ where only one column can be meant."""

    def loose(name: str) -> str:
        return " ".join(name.casefold().split())

    exact = {name: position for position, name in enumerate(clean_names(given))}
    spare: dict[str, list[int]] = {}
    for name in exact.keys() - set(wanted):
        spare.setdefault(loose(name), []).append(exact[name])
    found = {name: [exact[name]] if name in exact else spare.pop(loose(name), []) for name in wanted}
    if absent := [name for name, positions in found.items() if len(positions) != 1]:
        raise InputError(f"The data lacks the column {listed(absent)}. It has: {listed(exact, 12)}.")
    return [positions[0] for positions in found.values()]

"""From a user's frame to the feature matrix that every member reads."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from . import conventions
from .columns import DATE_PARTS, Column
from .conventions import NO_HINTS, Hints
from .digits import as_written
from .errors import InputError
from .frames import Batch

LARGEST_FEATURE = 1e15


@dataclass
class Reading:
    """A frame as a model read it: one value for each row and column, and the schema that was adapted to it."""

    values: np.ndarray
    schema: "Schema"
    batch: Batch


@dataclass
class Schema:
    """The columns that a model needs, and what training learned about each."""

    columns: list[Column]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names, in the order of the values."""
        return tuple(column.name for column in self.columns)

    def read(self, frame: pd.DataFrame, hints: Hints = NO_HINTS) -> np.ndarray:
        """One value for each row and column."""
        return self.reading(frame, hints).values

    def reading(self, frame: pd.DataFrame, hints: Hints = NO_HINTS) -> Reading:
        """Read a frame. Every interface comes through here, which is why a cell means the same in all of them."""
        batch = Batch(frame, self.names)
        columns = conventions.adapted(self.columns, batch, hints)
        schema = self if columns is self.columns else Schema(columns)
        values = schema._values(batch)
        for index, column in enumerate(columns):
            conventions.check_percentages(column, batch, index, values, hints)
        return Reading(values, schema, batch)

    def _values(self, batch: Batch) -> np.ndarray:
        values = np.empty((len(batch), len(self.columns)))
        if batch.lists is not None:
            # Reading by column raises the same error, with the row named.
            with contextlib.suppress(InputError):
                pairs = zip(self.columns, batch.lists, strict=True)
                values.T[:] = [[column.read_cell(cell) for cell in cells] for column, cells in pairs]
                return values
        for index, column in enumerate(self.columns):
            values[:, index] = column.read(batch.series(index))
        return values

    @cached_property
    def expectations(self) -> np.ndarray:
        """Three lines with an entry for each column: its lower fence, its upper fence, and a blank cell's value."""
        fences = [column.fences or (-np.inf, np.inf) for column in self.columns]
        blanks = [column.read_cell(None) if column.kind != "text" else np.nan for column in self.columns]
        return np.vstack([np.transpose(fences), blanks])

    def made_up_rows(self) -> pd.DataFrame:
        """Two rows that belong to nobody: middling numbers and first levels, and all blanks."""
        row = {column.name: _made_up_cell(column) for column in self.columns}
        return pd.DataFrame([row, dict.fromkeys(row)], dtype=object)

    def features(self, values: np.ndarray) -> np.ndarray:
        """float32 features: one for each column but text, then the extra ones of dates and text."""
        direct, shift, scale, expanded = self._layout
        with np.errstate(over="ignore"):
            scaled = (values if len(direct) == len(self.columns) else values[:, direct]) - shift
            scaled *= scale
        for place, low, high in self._spans:
            scaled[:, place] = scaled[:, place].clip(low, high)
        main = scaled.clip(-LARGEST_FEATURE, LARGEST_FEATURE, out=scaled).astype(np.float32)
        extra = [self.columns[index].extra_features(values[:, index]) for index in expanded]
        return np.concatenate([main, *extra], axis=1, dtype=np.float32) if extra else main

    def values_of(self, features: np.ndarray) -> np.ndarray:
        """The values that gave these features, to the digits that those hold."""
        direct, shift, scale, expanded = self._layout
        values = np.empty((len(features), len(self.columns)), order="F")
        for place, index in enumerate(direct):
            values[:, index] = as_written(features[:, place].astype(float) / scale[place]) + shift[place]
        sources = self.feature_layout()[0]
        for index in expanded:
            if self.columns[index].kind == "text":
                values[:, index] = features[:, sources == index] @ 2.0 ** np.arange(self.columns[index].n_codes)
        return values

    def narrowed(self, names: Collection[str]) -> tuple["Schema", list[int]]:
        """The schema of only these columns, and their positions in this one."""
        wanted = set(names)
        positions = [index for index, name in enumerate(self.names) if name in wanted]
        return Schema([self.columns[index] for index in positions]), positions

    def feature_layout(self) -> tuple[np.ndarray, np.ndarray]:
        """For each feature: the index of its column, and its number of levels (0 for a number)."""
        direct, _, _, expanded = self._layout
        sources = direct.tolist()
        for index in expanded:
            column = self.columns[index]
            sources += [index] * (DATE_PARTS if column.kind == "date" else column.n_codes)
        return np.array(sources), np.array([_n_levels(self.columns[index]) for index in sources])

    @property
    def directions(self) -> dict[str, int]:
        """By column, 1 where the prediction never falls as the value rises, and -1 where it never rises."""
        return {column.name: column.direction for column in self.columns if column.direction}

    @cached_property
    def _spans(self) -> list[tuple[int, float, float]]:
        """For each date with a span: its place among the features, and the span's ends as features."""
        spans = []
        for place, index in enumerate(self._layout[0]):
            column = self.columns[index]
            if column.span:
                low, high = ((end - column.shift) * column.scale for end in column.span)
                spans.append((place, low, high))
        return spans

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[int]]:
        direct = [index for index, column in enumerate(self.columns) if column.kind != "text"]
        return (
            np.array(direct, dtype=np.intp),
            np.array([self.columns[index].shift for index in direct]),
            np.array([self.columns[index].scale for index in direct]),
            [index for index, column in enumerate(self.columns) if _has_extra_features(column)],
        )


def _has_extra_features(column: Column) -> bool:
    # Months and weekdays come round again, so a date with a direction goes without them.
    return column.kind in ("date", "text") and not column.direction


def _n_levels(column: Column) -> int:
    # With a direction, the codes of no and yes are the numbers 0 and 1.
    return column.n_codes if column.kind == "category" and not column.direction else 0


def _made_up_cell(column: Column) -> object:
    if column.kind == "date":
        return "2000-01-01"
    if column.kind == "number":
        return column.written(float(np.mean(column.fences)) if column.fences and not column.yes_no else 0.0)
    levels = [key for key, code in column.codes.items() if code == 0 and not column.private]
    return levels[-1] if levels else ""

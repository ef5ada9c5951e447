"""The containers in which users hold rows, as pandas frames of plain types."""

import re
from functools import lru_cache
from typing import Any

import pandas as pd
import pyarrow as pa

from . import cells
from .errors import InputError, listed

# Below this, pandas' cost for each column outweighs a Python loop over the cells.
FEW_ROWS = 32
# So many evenly spaced cells show how a column's numbers are written.
SAMPLED_ROWS = 2000
_PLAIN_NUMBERS = re.compile(r"[-+.0-9eE]*")


def as_pandas(data: Any) -> pd.DataFrame | None:
    """A pandas, polars or Arrow table, or any other that Narwhals knows, as a pandas frame. None for anything else."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pa.Table | pa.RecordBatch):
        # Narwhals would refuse a repeated name, which is numbered here as in any other table.
        return data.to_pandas()
    import narwhals

    table = narwhals.from_native(data, pass_through=True)
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    if not isinstance(table, narwhals.DataFrame):
        return None
    # Arrow has no integers of 128 bits. As text they lose no digit.
    too_wide = [name for name, dtype in table.schema.items() if dtype in (narwhals.Int128, narwhals.UInt128)]
    if too_wide:
        table = table.with_columns(narwhals.col(too_wide).cast(narwhals.String))
    return table.to_arrow().to_pandas()


def as_rows(data: Any) -> pd.DataFrame:
    """A table, one record, or a list of records, as a frame."""
    if isinstance(data, dict | pd.Series):
        is_record = not any(pd.api.types.is_list_like(value) for value in dict(data).values())
        return pd.DataFrame([dict(data)] if is_record else data, dtype=object)
    if isinstance(data, list):
        return pd.DataFrame(data, dtype=object)
    frame = as_pandas(data)
    if frame is None:
        raise InputError(f"Expected a table with named columns, or records, but got {type(data).__name__}.")
    return frame


def plain(series: pd.Series) -> pd.Series:
    """The column in one of pandas' ordinary types, if it is sparse or held by Arrow."""
    if isinstance(series.dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    if isinstance(series.dtype, pd.ArrowDtype):
        return pa.array(series.array).to_pandas().set_axis(series.index).rename(series.name)
    return series


def index_names(frame: pd.DataFrame) -> list[Any]:
    """The named levels of the frame's index that are not also columns."""
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def spellings(series: pd.Series, most: int = SAMPLED_ROWS) -> list[str]:
    """The distinct spellings among evenly spaced cells of a column. Typed cells have none."""
    if series.dtype.kind in "iufbmM":
        return []
    sample = series.array[:: len(series) // most + 1]
    texts = list({cell for cell in sample.to_numpy(object).tolist() if isinstance(cell, str)})
    # Plain numbers need no tidying, which is quicker to see in all of them at once.
    if _PLAIN_NUMBERS.fullmatch("".join(texts)):
        return texts
    return list(map(cells.tidy, texts))


class Batch:
    """The cells of the wanted columns in a frame. Columns are given by their position among the wanted."""

    def __init__(self, frame: pd.DataFrame, wanted: tuple[str, ...]) -> None:
        self.frame = frame
        self.positions = find_columns(wanted, (*frame.columns.tolist(), *index_names(frame)))
        has_all_in_columns = max(self.positions, default=0) < frame.shape[1]
        # For a few rows, each column's cells as a list.
        self.lists: list[list[Any]] | None = None
        if len(frame) <= FEW_ROWS and has_all_in_columns:
            self.lists = frame.to_numpy(dtype=object).T[self.positions].tolist()

    def __len__(self) -> int:
        return len(self.frame)

    def series(self, column: int) -> pd.Series:
        """One column, which may be a level of the frame's index."""
        position = self.positions[column]
        if position < self.frame.shape[1]:
            return plain(self.frame.iloc[:, position])
        name = index_names(self.frame)[position - self.frame.shape[1]]
        return plain(self.frame.index.get_level_values(name).to_series(self.frame.index))

    def spellings(self, column: int) -> list[str]:
        """Distinct spellings of the column's cells that are text."""
        if self.lists is None:
            return spellings(self.series(column))
        return [cells.tidy(cell) for cell in self.lists[column] if isinstance(cell, str)]


@lru_cache(maxsize=16)
def find_columns(wanted: tuple[str, ...], given: tuple[object, ...]) -> list[int]:
    """Each wanted column's position. Case and spacing may differ where only one column can be meant."""

    def loose(name: str) -> str:
        return " ".join(name.casefold().split())

    exact = {name: position for position, name in enumerate(cells.clean_names(given))}
    spare: dict[str, list[int]] = {}
    for name in exact.keys() - set(wanted):
        spare.setdefault(loose(name), []).append(exact[name])
    for position, label in enumerate(given):
        if isinstance(label, tuple):
            # Models of formats 1 and 2 know a label of several levels as Python prints it.
            spare[loose(str(label))] = [position]
    found = {name: [exact[name]] if name in exact else spare.pop(loose(name), []) for name in wanted}
    if absent := [name for name, positions in found.items() if len(positions) != 1]:
        raise InputError(f"The data lacks the column {listed(absent)}. It has: {listed(exact, 12)}.")
    return [positions[0] for positions in found.values()]

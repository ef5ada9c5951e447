"""Any supported source as a frame with clean column names. Cells from text files stay text."""

import csv
import dataclasses
import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tabtrial.config import BUILTIN, ReadOptions
from tabtrial.data import limits, sources
from tabtrial.data.builtin import builtin_table
from tabtrial.data.findings import Finding
from tabtrial.data.layout import BLOCK_CELLS, Layout
from tabtrial.predictor.cells import clean_names
from tabtrial.predictor.errors import InputError

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
_DAMAGE = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError, zlib.error, pa.ArrowInvalid, csv.Error)


@dataclass
class RawTable:
    frame: pd.DataFrame
    findings: list[Finding] = field(default_factory=list)
    declared_categories: list[str] = field(default_factory=list)


class Reader:
    """Iterates over a source in blocks of rows. `findings` is complete once the blocks are."""

    def __init__(
        self, data: Any, options: ReadOptions, wanted: frozenset[str] = frozenset(), limited: bool = False
    ) -> None:
        self.data, self.options, self.wanted, self.limited = data, options, wanted, limited
        self.findings: list[Finding] = []
        self.declared_categories: list[str] = []

    def __iter__(self) -> Iterator[pd.DataFrame]:
        data = self.data
        if isinstance(data, str) and data.startswith(BUILTIN):
            data = builtin_table(data.removeprefix(BUILTIN))
        if isinstance(data, pd.DataFrame):
            self._check_shape(*data.shape)
            yield _numbered(data, 0)
        elif isinstance(data, str | os.PathLike):
            with _naming(Path(data)):
                yield from self._file_blocks(Path(data))
        else:
            raise InputError(f"Expected a DataFrame or a file's path, but got {type(data).__name__}.")

    def _file_blocks(self, path: Path) -> Iterator[pd.DataFrame]:
        suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
        path.open("rb").close()
        if path.suffix.lower() in PARQUET:
            yield from self._parquet_blocks(path)
            return
        options, n_lines = self.options, 0
        if path.suffix.lower() in WORKBOOKS:
            rows = sources.workbook_rows(path, options)
        else:
            n_lines = sources.count_lines(path) if self.limited else 0
            if ".arff" in suffixes:
                rows, self.declared_categories = sources.arff_rows(path, options)
                first = next(rows)
                options = dataclasses.replace(options, header_row=first[0])
                rows = (row for part in ([first], rows) for row in part)
            else:
                rows = sources.delimited_rows(path, options)
        layout = Layout(rows, options, self.wanted)
        self._check_shape(n_lines - 1, len(layout.names))
        yield from layout.blocks()
        self.findings = layout.findings()

    def _parquet_blocks(self, path: Path) -> Iterator[pd.DataFrame]:
        file = pq.ParquetFile(path)
        shape = file.metadata
        self._check_shape(shape.num_rows, shape.num_columns)
        if self.limited:
            sizes = (shape.row_group(group).total_byte_size for group in range(shape.num_row_groups))
            limits.check("bytes when unpacked", sum(sizes))
        n_read = 0
        for batch in file.iter_batches(max(BLOCK_CELLS // shape.num_columns, 1)):
            yield _numbered(batch.to_pandas(), n_read)
            n_read += batch.num_rows
        if not n_read:
            yield _numbered(file.read().to_pandas(), 0)

    def _check_shape(self, rows: int, columns: int) -> None:
        if self.limited:
            limits.check_shape(rows, columns)


def read_table(data: Any, options: ReadOptions, wanted: frozenset[str] = frozenset()) -> RawTable:
    reader = Reader(data, options, wanted, limited=True)
    blocks = list(reader)
    frame = blocks[0] if len(blocks) == 1 else pd.concat(blocks)
    if frame.empty:
        raise InputError("The table has no rows under its header.")
    return RawTable(frame, reader.findings, reader.declared_categories)


def _numbered(frame: pd.DataFrame, rows_before: int) -> pd.DataFrame:
    index = pd.RangeIndex(rows_before + 1, rows_before + len(frame) + 1, name="row")
    return frame.set_axis(clean_names(frame.columns), axis=1).set_axis(index)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from None
    except FileNotFoundError:
        raise InputError(f"No file {path}. Check the path; the working folder is {Path.cwd()}.") from None
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path}. It is damaged, or not what its name says ({error}).") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None

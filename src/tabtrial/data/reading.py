"""Any supported source as a frame with clean column names. Cells from text files stay text."""

import csv
import dataclasses
import gzip
import itertools
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tabtrial.config import ReadOptions
from tabtrial.data import limits
from tabtrial.data.builtin import builtin_table
from tabtrial.data.declared import Declared
from tabtrial.data.findings import Finding
from tabtrial.data.formats import parquet, statistical, text, workbooks
from tabtrial.data.formats.folders import Part
from tabtrial.data.formats.layout import Layout
from tabtrial.data.sources import source_of
from tabtrial.locations import BUILTIN, is_address
from tabtrial.predictor.cells import clean_names
from tabtrial.predictor.columns import Column
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.frames import as_pandas, index_names, plain

_DAMAGE = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError, zlib.error, pa.ArrowInvalid, csv.Error)


@dataclass
class RawTable:
    """A source's cells, indexed by line or by row from 1, before any is given a meaning."""

    frame: pd.DataFrame
    findings: list[Finding] = field(default_factory=list)
    declared: Declared = field(default_factory=Declared)


class Reader:
    """Iterates over a source in blocks of rows. `declared` is known from the first block, `findings` after the last.

    `trained` are the columns of a model that is to read the rows: their names help to find the header. `limited`
    applies training's limits on size.
    """

    def __init__(self, data: Any, options: ReadOptions, trained: Sequence[Column] = (), limited: bool = False) -> None:
        self.data = data
        self.options = options
        self.trained = {column.name: column for column in trained}
        self.limited = limited
        self.findings: list[Finding] = []
        self.declared = Declared()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        data = self.data
        if self.options.query:
            yield from self._query_blocks(self.options.query)
            return
        if is_address(data):
            # It is not repeated, since it may hold a password.
            raise InputError("That is an address, not a file. To read from a database, pass --query 'SELECT ...'.")
        if isinstance(data, str) and data.startswith(BUILTIN):
            data = builtin_table(data.removeprefix(BUILTIN))
        if isinstance(data, Part):
            with _naming(data.path):
                yield from self._parquet_blocks(data.path, data.partition)
            return
        if isinstance(data, str | os.PathLike):
            with _naming(Path(data)):
                yield from self._file_blocks(Path(data))
            return
        frame = as_pandas(data)
        if frame is None:
            raise InputError(f"Expected a pandas, polars or Arrow table, or a path, but got {type(data).__name__}.")
        self._check_shape(*frame.shape)
        names = index_names(frame)
        for name in names:
            frame = frame.copy(deep=False)
            frame.insert(frame.shape[1], name, frame.index.get_level_values(name))
        block = self._numbered(frame, 0)
        self.declared.index = block.columns[block.shape[1] - len(names) :].tolist()
        yield block

    def _query_blocks(self, query: str) -> Iterator[pd.DataFrame]:
        from tabtrial.data.formats import database

        n_read = 0
        for block in database.blocks(self.data, query, self.limited):
            yield self._numbered(block, n_read)
            n_read += len(block)

    def _file_blocks(self, path: Path) -> Iterator[pd.DataFrame]:
        path.open("rb").close()
        suffix = path.suffix.lower()
        if suffix in parquet.SUFFIXES:
            yield from self._parquet_blocks(path, {})
        elif suffix in statistical.READERS:
            frame, self.declared, self.findings = statistical.read(path, self.options, self.trained)
            yield self._numbered(frame, 0)
        else:
            layout = self._sheet_layout(path) if suffix in workbooks.SUFFIXES else self._text_layout(path)
            self._note_labels(layout.header, layout.names)
            yield from layout.blocks()
            self.findings += layout.findings()

    def _parquet_blocks(self, path: Path, shared_cells: dict[str, str | None]) -> Iterator[pd.DataFrame]:
        n_read = 0
        for block in parquet.blocks(path, self.limited):
            for name, cell in shared_cells.items():
                if name not in block:
                    block[name] = cell
            yield self._numbered(block, n_read)
            n_read += len(block)

    def _sheet_layout(self, path: Path) -> Layout:
        sheet = workbooks.read_sheet(path, self.options)
        layout = Layout(sheet.rows(), self.options, frozenset(self.trained))
        self._check_shape(0, len(layout.names))
        self.declared.percentages = [name for place, name in enumerate(layout.names) if place in sheet.percentages]
        return layout

    def _text_layout(self, path: Path) -> Layout:
        options = self.options
        n_lines = text.count_lines(path) if self.limited else 0
        encoding = options.encoding or text.detect_encoding(path)
        self.findings += text.encoding_findings(encoding)
        lines = text.text_lines(path, encoding)
        if ".arff" in [suffix.lower() for suffix in path.suffixes[-2:]]:
            rows, self.declared.categories = text.arff_rows(lines)
            header = next(rows)
            options = dataclasses.replace(options, header_row=header[0])
            rows = itertools.chain([header], rows)
        else:
            rows, self.declared.separator = text.delimited_rows(lines, options.separator)
        layout = Layout(rows, options, frozenset(self.trained))
        self._check_shape(n_lines - 1, len(layout.names))
        return layout

    def _numbered(self, frame: pd.DataFrame, rows_before: int) -> pd.DataFrame:
        """A typed frame with clean names, ordinary types, and its rows numbered for messages."""
        names = clean_names(frame.columns)
        self._note_labels(frame.columns.tolist(), names)
        index = pd.RangeIndex(rows_before + 1, rows_before + len(frame) + 1, name="row")
        frame = frame.set_axis(names, axis=1).set_axis(index)
        for position, dtype in enumerate(frame.dtypes):
            if isinstance(dtype, pd.SparseDtype | pd.ArrowDtype):
                frame.isetitem(position, plain(frame.iloc[:, position]))
        return frame

    def _note_labels(self, labels: Sequence[Any], names: list[str]) -> None:
        for label, name in zip(labels, names, strict=True):
            if type(label) in (str, int) and label != name and clean_names([label]) == [name]:
                self.declared.labels[name] = label

    def _check_shape(self, rows: int, columns: int) -> None:
        if self.limited:
            limits.check_shape(rows, columns)


def read_table(data: Any, options: ReadOptions, trained: Sequence[Column] = ()) -> RawTable:
    """A whole source in memory, within training's limits."""
    reader = Reader(data, options, trained, limited=True)
    blocks = list(reader)
    frame = blocks[0] if len(blocks) == 1 else pd.concat(blocks)
    if frame.empty:
        raise InputError("The query gave no rows." if options.query else "The table has no rows under its header.")
    reader.declared.source = source_of(data, options.query)
    return RawTable(frame, reader.findings, reader.declared)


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
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {path}. It holds a type that Arrow cannot read ({error}).") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None

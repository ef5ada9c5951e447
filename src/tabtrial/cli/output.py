"""Writing predictions to standard output or to a file."""

import contextlib
import itertools
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tabtrial.data.formats import parquet
from tabtrial.predictor.errors import InputError
from tabtrial.report.document import spreadsheet_csv

Blocks = Iterable[pd.DataFrame]


def write_predictions(blocks: Blocks, output: Path | None, source: Path | None) -> None:
    """Write the blocks as one CSV, or as Parquet under such a name. A file is replaced only once all are written."""
    if output is None:
        _write_csv(blocks, sys.stdout.buffer)
        return
    if output.exists() and source and source.exists() and output.samefile(source):
        raise InputError(f"Writing to {output} would overwrite the input. Choose another file.")
    if source and output.resolve().is_relative_to(source.resolve()):
        raise InputError(f"Cannot write {output} into the folder that is being read. Choose another place.")
    if not output.resolve().parent.is_dir() or output.is_dir():
        raise InputError(f"Cannot write {output}: it must be a file in a folder that exists.")
    write = _write_parquet if output.suffix.lower() in parquet.SUFFIXES else _write_csv
    if output.exists() and not output.is_file():
        # A pipe or a device.
        with output.open("wb") as stream:
            write(blocks, stream)
    else:
        _replace(output.resolve(), blocks, write)


def _write_csv(blocks: Blocks, stream: BinaryIO) -> None:
    for index, block in enumerate(blocks):
        stream.write(spreadsheet_csv(block, header=index == 0).encode())


def _write_parquet(blocks: Blocks, stream: BinaryIO) -> None:
    tables = map(_as_arrow, blocks)
    try:
        first = next(tables)
        if not first.num_rows:
            # An empty block does not know its columns' types.
            first = next((table for table in tables if table.num_rows), first)
        # A column that is blank so far may hold anything later.
        schema = pa.schema(
            [field.with_type(pa.string()) if field.type == pa.null() else field for field in first.schema]
        )
        with pq.ParquetWriter(stream, schema) as writer:
            for table in filter(len, itertools.chain([first], tables)):
                # Refuses text where there were numbers, which the cast would turn from "007" into 7.
                pa.unify_schemas([first.schema, table.schema], promote_options="permissive")
                writer.write_table(table.cast(schema))
    except pa.ArrowException as error:
        raise InputError(f"A column in --keep mixes types, which Parquet cannot ({error}). Write CSV.") from None


def _as_arrow(block: pd.DataFrame) -> pa.Table:
    """Categories become their values, since another block may have other levels."""
    plain = block.astype(dict.fromkeys(block.select_dtypes("category"), object))
    return pa.Table.from_pandas(plain, preserve_index=False).replace_schema_metadata()


def _replace(path: Path, blocks: Blocks, write: Callable[[Blocks, BinaryIO], None]) -> None:
    """A bad row far down the input must not leave half a result in place of an older whole one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.touch(0o600 if path.exists() else 0o666)
        with partial.open("wb") as file:
            write(blocks, file)
        if path.exists():
            # Predictions are about patients, so whoever could not read the old file cannot read the new one.
            with contextlib.suppress(OSError, AttributeError):
                os.chown(partial, path.stat().st_uid, path.stat().st_gid)
            shutil.copystat(path, partial)
            partial.touch()
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

"""Parquet files, block by block."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tabtrial.data import limits
from tabtrial.data.formats.layout import BLOCK_CELLS
from tabtrial.predictor.frames import index_names

SUFFIXES = {".parquet", ".pq"}
# A block holds no more text than this, however long the cells are.
BLOCK_BYTES = 2**27


def blocks(path: Path, limited: bool) -> Iterator[pd.DataFrame]:
    """The file's rows, with a stored index that has a name among the columns. `limited` applies training's limits."""
    file = pq.ParquetFile(path)
    shape = file.metadata
    if limited:
        limits.check_shape(shape.num_rows, shape.num_columns)
    n_bytes = 0
    for size in _unpacked_sizes(path, file):
        n_bytes += size
        if limited:
            limits.check("bytes when unpacked", n_bytes)
    n_rows = min(BLOCK_CELLS // max(shape.num_columns, 1), BLOCK_BYTES * shape.num_rows // (n_bytes + 1))
    n_read = 0
    for batch in file.iter_batches(max(n_rows, 1)) if shape.num_rows else [file.read()]:
        yield _with_index_columns(batch, n_read)
        n_read += batch.num_rows


def _unpacked_sizes(path: Path, file: pq.ParquetFile) -> Iterator[int]:
    """Sizes that add up to the table's in memory. The file's own figure counts a repeated text only once."""
    groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
    chunks = [group.column(column) for group in groups for column in range(group.num_columns)]
    yield sum(group.total_byte_size for group in groups)
    # A list column can hold many more values than the table has rows.
    yield sum(
        8 * (chunk.num_values - file.metadata.num_rows) for chunk in chunks if chunk.num_values > file.metadata.num_rows
    )
    texts = {
        chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page
    }
    if not texts:
        return
    for batch in pq.ParquetFile(path, read_dictionary=sorted(texts)).iter_batches(columns=sorted(texts)):
        yield sum(map(_text_bytes, batch.columns))


def _text_bytes(array: pa.Array) -> int:
    """The bytes of an array's texts once each is written out, found without writing them out."""
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else 0


def _with_index_columns(batch: pa.RecordBatch | pa.Table, rows_before: int) -> pd.DataFrame:
    frame = batch.to_pandas()
    stored = (batch.schema.pandas_metadata or {}).get("index_columns", [])
    # pandas stores a named index of evenly spaced whole numbers as its start and step alone.
    if stored and isinstance(stored[0], dict) and stored[0]["name"] is not None:
        whole = pd.RangeIndex(stored[0]["start"], stored[0]["stop"], stored[0]["step"], name=stored[0]["name"])
        if len(whole) >= rows_before + len(frame):
            frame.index = whole[rows_before : rows_before + len(frame)]
    return frame.reset_index(index_names(frame)) if index_names(frame) else frame

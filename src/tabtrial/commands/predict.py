"""Loading a model, and predicting a file block by block."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import PredictOptions
from tabtrial.data.reading import RawTable, Reader
from tabtrial.data.table import named_columns
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.schema import Schema
from tabtrial.predictor.surprises import Surprises
from tabtrial.report.console import Console
from tabtrial.tracking import packaging
from tabtrial.tracking.registry import resolve
from tabtrial.tracking.store import Store

# So many columns are named as a row's reasons.
N_REASONS = 3
# One order of the columns, walked both ways, is exact for interactions of two, and enough to rank those reasons.
N_ORDERS = 1

Notify = Callable[[list[object]], None]


def load(model: str | Path) -> Predictor:
    """The model in a folder, or the one that a name or address means in the store."""
    if Path(model, "MLmodel").exists():
        return packaging.load_folder(Path(model))
    store = Store()
    uri, version = resolve(store, str(model))
    predictor = packaging.load_model(store, uri)
    if version:
        # The registry knows better than the files: they may be a copy's, or of a format that does not say.
        predictor.name = version.name
        predictor.version = int(version.version)
    return predictor


def predictions(predictor: Predictor, data: Any, options: PredictOptions, console: Console) -> Iterator[pd.DataFrame]:
    """Predictions block by block. A frame's come with its own index, a file's with its line or row numbers."""
    if options.scheduler:
        raise InputError("--scheduler shares out a folder of Parquet files. Give such a folder, or leave it out.")
    reader = Reader(data, options, predictor.schema.columns)
    for table in scored_blocks(predictor, reader, options, console.notices):
        yield table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table


def scored_blocks(
    predictor: Predictor, reader: Reader, options: PredictOptions, notify: Notify
) -> Iterator[pd.DataFrame]:
    """The output for each of the reader's blocks. `notify` hears, after the last, what was unusual in them."""
    for block, values in _read_blocks(reader, predictor.schema, options, notify):
        table = predictor.reply.table(predictor.outputs(values), block.index)
        if options.explain:
            table = pd.concat([table, _reasons(predictor, values).set_axis(block.index)], axis=1)
        kept = named_columns(RawTable(block), options.keep, "column in --keep")
        if clashing := set(kept) & set(table.columns):
            raise InputError(f"--keep cannot carry {listed(clashing)}: the output has a column of that name.")
        yield pd.concat([block[kept], table], axis=1) if kept else table


def _read_blocks(
    reader: Reader, schema: Schema, options: PredictOptions, notify: Notify
) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Each block and its values. The last is held back until the whole batch is known not to be recoded."""
    surprises = Surprises(schema)
    held = None
    for block in reader:
        reading = schema.reading(block, reader.declared.hints(options))
        if held:
            _check_same_conventions(schema, reading.schema, block)
            yield held
        surprises.add(reading)
        schema = reading.schema
        held = block, reading.values
    surprises.refuse_recoded(options.allow)
    if held:
        yield held
    notify([*reader.findings, *surprises.notices()])


def _check_same_conventions(before: Schema, now: Schema, block: pd.DataFrame) -> None:
    for old, new in zip(before.columns, now.columns, strict=True):
        has_new_order = old.date_order not in ("", new.date_order)
        if has_new_order or old.has_decimal_comma != new.has_decimal_comma:
            raise InputError(
                f"From {block.index.name} {block.index[0]} on, column {new.name!r} is written in another way than "
                "the rows before were read. Pass --date-order or --decimal."
            )


def _reasons(predictor: Predictor, values: np.ndarray) -> pd.DataFrame:
    """Each row's base value, its largest contributions, and the sum of the rest."""
    base, contributions = predictor.contributions(values, N_ORDERS)
    order = np.argsort(-np.abs(contributions), axis=1, kind="stable")
    ranked = np.take_along_axis(contributions, order, axis=1)
    columns = {"base_value": base}
    for place in range(min(N_REASONS, order.shape[1])):
        columns[f"reason_{place + 1}"] = np.array(predictor.player_names)[order[:, place]]
        columns[f"contribution_{place + 1}"] = ranked[:, place]
    return pd.DataFrame(columns | {"contribution_rest": ranked[:, N_REASONS:].sum(axis=1)})

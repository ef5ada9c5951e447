"""Loading a model, and predicting a file block by block."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import PredictOptions
from tabtrial.data.conventions import adapted
from tabtrial.data.reading import RawTable, Reader
from tabtrial.data.table import named_columns
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.model import Predictor
from tabtrial.tracking import packaging
from tabtrial.tracking.registry import resolve
from tabtrial.tracking.store import Store
from tabtrial.workflows.console import Console

N_REASONS, N_ORDERS = 3, 2


def load(model: str | Path) -> Predictor:
    if Path(model, "MLmodel").exists():
        return packaging.load_folder(Path(model))
    store = Store()
    return packaging.load_model(store, resolve(store, str(model))[0])


def predictions(predictor: Predictor, data: Any, options: PredictOptions, console: Console) -> Iterator[pd.DataFrame]:
    reader, schema = Reader(data, options, frozenset(predictor.schema.names)), predictor.schema
    for index, block in enumerate(reader):
        before, schema = schema, adapted(schema, block, options)
        for old, new in zip(before.columns, schema.columns, strict=True) if index else ():
            if (old.date_order or new.date_order, "comma" in old.number_style) != (
                new.date_order,
                "comma" in new.number_style,
            ):
                raise InputError(
                    f"From line {block.index[0]} on, column {new.name!r} is written "
                    "in another way than the rows before "
                    "were read. Pass --date-order or --decimal."
                )
        values = schema.read(block)
        table = predictor.table(values, block.index)
        if options.explain:
            table = pd.concat([table, _reasons(predictor, values).set_axis(block.index)], axis=1)
        kept = named_columns(RawTable(block), options.keep, "column in --keep")
        if clashing := set(kept) & set(table.columns):
            raise InputError(f"--keep cannot carry {listed(clashing)}: the output has a column of that name.")
        yield pd.concat([block[kept], table], axis=1) if kept else table
    console.notices(reader.findings)


def _reasons(predictor: Predictor, values: np.ndarray) -> pd.DataFrame:
    """Each row's base value, its largest contributions, and the sum of the rest."""
    base, contributions = predictor.contributions(values, N_ORDERS)
    order = np.argsort(-np.abs(contributions), axis=1, kind="stable")
    ranked, columns = np.take_along_axis(contributions, order, axis=1), {"base_value": base}
    for place in range(min(N_REASONS, order.shape[1])):
        columns[f"reason_{place + 1}"] = np.array(predictor.player_names)[order[:, place]]
        columns[f"contribution_{place + 1}"] = ranked[:, place]
    return pd.DataFrame(columns | {"contribution_rest": ranked[:, N_REASONS:].sum(axis=1)})

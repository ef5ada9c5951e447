"""The rows on which a logged model must repeat its predictions before it may be promoted."""

from typing import Any

import numpy as np
import pandas as pd

from tabtrial.data.cohort import Cohort
from tabtrial.data.encoding import table_values
from tabtrial.data.table import Table
from tabtrial.predictor.frames import find_columns
from tabtrial.predictor.model import Predictor
from tabtrial.tracking import packaging

# The rows travel as JSON and are read cell by cell, so more would delay every run.
MOST_VERIFIED_CELLS = 50_000
# Test rows from a later time may hold only new levels of a column, which the model would refuse as recoded.
# So many rows from all over the table come with them.
ROWS_FROM_THE_TABLE = 20


def rows_to_reproduce(predictor: Predictor, cohort: Cohort, table: Table) -> tuple[dict[str, Any], np.ndarray]:
    """Test rows as the user gave them, and what the model in this process makes of their cleaned form."""
    schema = predictor.schema
    cohort = cohort.narrowed(schema.names)
    tested = np.arange(0, len(cohort.outcomes), cohort.values.size // MOST_VERIFIED_CELLS + 1)
    n_others = min(ROWS_FROM_THE_TABLE, MOST_VERIFIED_CELLS // len(schema.columns))
    others = np.linspace(0, len(table.outcomes) - 1, n_others).astype(int)
    values = np.concatenate([cohort.values[tested], table_values(table, schema, others)])
    given = [cohort.raw.iloc[tested], table.raw.iloc[others]]
    cells = np.concatenate([raw.to_numpy(object)[:, find_columns(schema.names, tuple(raw.columns))] for raw in given])
    # The served model has no options, and a test file may write its cells in another way than the training table.
    has_options = bool(cohort.hints.decimal or cohort.hints.date_order)
    for index, (ours, theirs) in enumerate(zip(schema.columns, cohort.schema.columns, strict=True)):
        if ours.kind in ("number", "date") and (has_options or ours != theirs):
            cells[:, index] = [ours.written(value) for value in values[:, index].tolist()]
    request = packaging.as_request(pd.DataFrame(cells, columns=schema.names, dtype=object))
    return request, predictor.outputs(values)

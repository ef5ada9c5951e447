"""The rows on which a logged model must repeat its predictions before it may be promoted."""

import numpy as np
import pandas as pd

from tabtrial.data.cohort import Cohort
from tabtrial.data.table import Table
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.schema import find_columns
from tabtrial.tracking import packaging

MOST_VERIFIED_CELLS = 50_000


def rows_to_reproduce(predictor: Predictor, cohort: Cohort, table: Table) -> tuple[dict[str, object], np.ndarray]:
    """Test rows as the user gave them, and what the model in this process makes of their cleaned form."""
    rows = np.arange(0, len(cohort.y), cohort.values.size // MOST_VERIFIED_CELLS + 1)
    names, values = predictor.schema.names, cohort.values[rows]
    cells = cohort.raw.iloc[rows].to_numpy(object)[:, find_columns(names, tuple(cohort.raw.columns))]
    # A test file may write numbers and dates in another way than the model's clients will.
    for index, (ours, theirs) in enumerate(zip(predictor.schema.columns, cohort.schema.columns, strict=True)):
        if ours != theirs and ours.kind == "number":
            cells[:, index] = values[:, index]
        elif ours != theirs:
            cells[:, index] = pd.to_datetime((values[:, index] * 86400).round(), unit="s").astype(object)
    return packaging.as_request(pd.DataFrame(cells, columns=names, dtype=object)), predictor.outputs(values)

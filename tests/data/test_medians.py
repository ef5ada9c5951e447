"""The medians that monitoring shows, on synthetic visits."""

import numpy as np
import pandas as pd
import pytest

from tabtrial.config import TableOptions
from tabtrial.data.changes import Change
from tabtrial.data.drift import drift_reference, shifts
from tabtrial.data.encoding import fit_schema, table_values
from tabtrial.data.table import load_table


def test_unchanged_rows_keep_their_median_when_the_ill_come_more_often():
    random = np.random.default_rng(0)
    levels = random.normal(50, 10, 400)
    subjects = np.repeat(np.arange(400), np.where(levels > 55, 10, 1))
    frame = pd.DataFrame({"marker": levels[subjects] + random.normal(size=len(subjects)), "outcome": subjects % 2})
    table, _ = load_table(frame, TableOptions(target="outcome"))
    rows = np.arange(len(frame))
    schema = fit_schema(table, rows)
    values = table_values(table, schema, rows)
    reference = drift_reference(schema, values, subjects)
    (shift,) = shifts(schema, reference, values, subjects)
    found = Change(schema.columns[0], reference["marker"], values[:, 0], subjects).described(shift)
    assert found["median_before"] == pytest.approx(frame.marker.median(), abs=0.7)
    assert found["median_now"] == pytest.approx(frame.marker.median(), abs=0.7)

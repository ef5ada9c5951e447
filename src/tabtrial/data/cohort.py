"""A further table with outcomes, read the way a model was trained."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import ReadOptions, TableOptions
from tabtrial.data.conventions import Conventions, adapted
from tabtrial.data.copies import record_ids
from tabtrial.data.findings import Finding, counted
from tabtrial.data.kinds import parse_column
from tabtrial.data.reading import read_table
from tabtrial.data.table import named_columns
from tabtrial.data.target import read_outcomes
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.model import Target
from tabtrial.predictor.schema import Schema


@dataclass
class Cohort:
    """Rows to score. `values` is what `Schema.read` gives; `frame` holds the subgroup columns."""

    values: np.ndarray
    y: np.ndarray
    units: np.ndarray
    frame: pd.DataFrame
    findings: list[Finding]
    # The same rows as they were given, and the schema adapted to their file's conventions.
    raw: pd.DataFrame
    schema: Schema

    def subset(self, rows: np.ndarray) -> "Cohort":
        frame, raw = self.frame.iloc[rows], self.raw.iloc[rows]
        return Cohort(self.values[rows], self.y[rows], self.units[rows], frame, self.findings, raw, self.schema)


def read_cohort(
    data: Any,
    options: ReadOptions,
    schema: Schema,
    target: Target,
    group: str | None,
    subgroups: tuple[str, ...],
    usual_group: str | None = None,
) -> Cohort:
    """`usual_group` stands in for `group` if the table has that column."""
    assert target.reader is not None
    raw = read_table(data, options, frozenset(schema.names))
    conventions = Conventions.of(raw.frame, options)
    outcomes = raw.frame[named_columns(raw, (target.name,), "target column")[0]]
    y = read_outcomes(target, conventions.applied(target.reader, outcomes), outcomes)
    findings = list(raw.findings)
    if n_absent := int(np.isnan(y).sum()):
        findings.append(Finding("no_target", f"Left out {counted(n_absent, 'test row')} without a target.", "warning"))
    rows = raw.frame[~np.isnan(y)]
    if len(rows) < 2:
        raise InputError(f"Fewer than two of the rows to score have a value for {target.name!r}.")
    names = named_columns(raw, subgroups, "column in --subgroups")
    frame = pd.DataFrame(
        {n: parse_column(rows[n], TableOptions(), conventions, False).values for n in names}, rows.index
    )
    units = np.arange(len(rows))
    if group := group or (usual_group if usual_group in rows else None):
        groups = parse_column(
            rows[named_columns(raw, (group,), "group column")[0]], TableOptions(), conventions, True
        ).values
        units = np.where(groups.isna(), -1 - units, groups.cat.codes)
    schema, y = adapted(schema, rows, options), y[~np.isnan(y)].astype(int if target.classes else float)
    return Cohort(schema.read(rows), y, units, frame, findings, rows, schema)


def rows_among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Marks the rows of `values` that are copies of rows of `others`."""
    records = record_ids(pd.DataFrame(np.concatenate([others, values])))
    return np.asarray(records[len(others) :] < len(others))

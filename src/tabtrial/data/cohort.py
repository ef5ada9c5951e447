"""A further table with outcomes, read the way a model was trained."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import ReadOptions, TableOptions
from tabtrial.data.conventions import Conventions, adapted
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
    subjects: np.ndarray
    frame: pd.DataFrame
    findings: list[Finding]
    # The same rows as they were given, and the schema adapted to their file's conventions.
    raw: pd.DataFrame
    schema: Schema
    options: ReadOptions

    def values_for(self, schema: Schema) -> np.ndarray:
        """These rows as another model reads them. Raises InputError if it cannot."""
        return adapted(schema, self.raw, self.options).read(self.raw)

    def outcomes_for(self, target: Target) -> np.ndarray:
        """These rows' outcomes as another model's training would have coded them, as floats. May raise InputError."""
        assert target.reader is not None
        written = self.raw[target.name]
        return read_outcomes(target, Conventions.of(self.raw, self.options).applied(target.reader, written), written)

    def subset(self, rows: np.ndarray) -> "Cohort":
        return dataclasses.replace(
            self,
            values=self.values[rows],
            y=self.y[rows],
            units=self.units[rows],
            subjects=self.subjects[rows],
            frame=self.frame.iloc[rows],
            raw=self.raw.iloc[rows],
        )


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
    return Cohort(schema.read(rows), y, units, units, frame, findings, rows, schema, options)

"""A further table with outcomes, read the way a model was trained."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import CellOptions, CohortOptions, TableOptions
from tabtrial.data.conventions import Conventions
from tabtrial.data.copies import record_ids
from tabtrial.data.digests import GivenRows
from tabtrial.data.findings import Finding, counted
from tabtrial.data.keys import joined
from tabtrial.data.kinds import parse_column
from tabtrial.data.reading import read_table
from tabtrial.data.subjects import subjects_by_name
from tabtrial.data.table import named_columns
from tabtrial.data.target import read_outcomes
from tabtrial.data.totals import skipped_totals, summary_rows
from tabtrial.data.weights import checked_weights, read_weights, unweighted_finding
from tabtrial.predictor.conventions import Hints
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.schema import Reading, Schema
from tabtrial.predictor.surprises import Surprises
from tabtrial.predictor.target import Target
from tabtrial.tasks import task_of
from tabtrial.tasks.outcomes import Outcomes

UNLIKE_TRAINING = "unlike_training"


@dataclass(frozen=True)
class Cohort:
    """Rows to score. `values` is what `Schema.read` gives; `frame` holds the subgroup columns."""

    values: np.ndarray
    outcomes: Outcomes
    frame: pd.DataFrame
    findings: list[Finding]
    # The same rows as they were given, the schema adapted to their conventions, and what else is known of those.
    raw: pd.DataFrame
    schema: Schema
    hints: Hints
    # The cleaned column of --baseline.
    baseline: pd.Series | None = None
    # The column by which the rows are weighted.
    weighted_by: str | None = None

    def reading_by(self, schema: Schema) -> Reading:
        """These rows as another model reads them. Raises InputError if it cannot."""
        # Stray text that one model takes as missing must not keep the other from being compared with it.
        forms = {column.name: column.missing_forms for column in self.schema.columns}
        columns = [
            dataclasses.replace(column, missing_forms=[*column.missing_forms, *forms.get(column.name, [])])
            for column in schema.columns
        ]
        return Schema(columns).reading(self.raw, self.hints)

    def outcomes_for(self, target: Target) -> np.ndarray:
        """These rows' outcomes as another model's training would have coded them, as floats. May raise InputError."""
        return read_outcomes(target, self.raw, self.hints)

    def given_rows(self) -> GivenRows:
        """These rows, to be sought in a ledger. Their numbers and dates are read as in training."""
        cleaned = {
            column.name: pd.Series(self.values[:, index], self.raw.index)
            for index, column in enumerate(self.schema.columns)
            if column.kind in ("number", "date")
        }
        return GivenRows(self.raw, cleaned, self.hints)

    def subset(self, rows: np.ndarray) -> "Cohort":
        """The cohort of these rows, given as positions or as a mask."""
        return dataclasses.replace(
            self,
            values=self.values[rows],
            outcomes=self.outcomes[rows],
            frame=self.frame.iloc[rows],
            raw=self.raw.iloc[rows],
            baseline=None if self.baseline is None else self.baseline.iloc[rows],
        )

    def narrowed(self, names: tuple[str, ...]) -> "Cohort":
        """The same rows, for a model that reads only these columns."""
        schema, positions = self.schema.narrowed(names)
        return dataclasses.replace(self, values=self.values[:, positions], schema=schema)

    def without(self, marked: np.ndarray, why: Finding) -> "Cohort":
        """The cohort less the marked rows, with a finding that says so."""
        return dataclasses.replace(self.subset(~marked), findings=[*self.findings, why])


def read_further_rows(
    data: Any, options: CohortOptions, predictor: Predictor, usual_group: str | None, usual_weights: str | None
) -> Cohort:
    """Rows on which to judge a registered model. Where they have no groups, copies are linked in their place."""
    schema = predictor.schema
    cohort = read_cohort(
        data,
        options,
        schema,
        predictor.target,
        options.group,
        options.subgroups,
        usual_group,
        options.weights,
        usual_weights,
    )
    outcomes = cohort.outcomes
    if len(np.unique(outcomes.units)) < len(outcomes):
        return cohort
    records = record_ids(pd.DataFrame(cohort.values), outcomes)
    linked = dataclasses.replace(outcomes, units=records, subjects=joined(outcomes.subjects, records))
    return dataclasses.replace(cohort, outcomes=linked)


def read_cohort(
    data: Any,
    options: CellOptions,
    schema: Schema,
    target: Target,
    group: str | None,
    subgroups: tuple[str, ...],
    usual_group: str | None = None,
    weighted_by: str | None = None,
    usual_weights: str | None = None,
) -> Cohort:
    """The rows of `data` that have an outcome.

    `usual_group` stands in for `group`, and `usual_weights` for `weighted_by`, if the table has that column.
    """
    raw = read_table(data, options, [*schema.columns, *target.readers])
    hints = raw.declared.hints(options)
    for name in target.columns:
        named_columns(raw, (name,), "target column")
    settings = TableOptions(decimal=options.decimal, date_order=options.date_order, missing=options.missing)
    conventions = Conventions(settings, set(), set())
    findings = list(raw.findings)
    if weighted_by := weighted_by or (usual_weights if usual_weights in raw.frame else None):
        weighted_by = named_columns(raw, (weighted_by,), "weights column")[0]
    elif usual_weights:
        findings.append(unweighted_finding(usual_weights))
    rows, weights, about_weights = read_weights(raw.frame, weighted_by, conventions, raw.declared)
    findings += about_weights
    y = read_outcomes(target, rows, hints)
    if n_absent := int(np.isnan(y).sum()):
        findings.append(Finding("no_target", f"Left out {counted(n_absent, 'test row')} without a target.", "warning"))
    rows = rows[~np.isnan(y)]
    weights = weights[~np.isnan(y)]
    y = y[~np.isnan(y)]
    if len(rows) < 2:
        raise InputError(f"Fewer than two of the rows to score have a value for {target.name!r}.")

    reading = schema.reading(rows, hints)
    numbers = (cells for column, cells in zip(schema.columns, reading.values.T, strict=True) if column.kind == "number")
    if totals := summary_rows(itertools.chain([y.real], numbers)):
        findings.append(skipped_totals(rows.index[totals]))
        rows = rows.drop(rows.index[totals])
        weights = np.delete(weights, totals)
        y = np.delete(y, totals)
        reading = schema.reading(rows, hints)
    surprises = Surprises(schema)
    surprises.add(reading)
    surprises.refuse_recoded(options.allow)
    findings += [Finding(UNLIKE_TRAINING, notice, "warning") for notice in surprises.notices()]

    names = named_columns(raw, subgroups, "column in --subgroups")
    parsed = {name: parse_column(rows[name], conventions, raw.declared, is_category=False).values for name in names}
    units = np.arange(len(rows))
    if group := group or (usual_group if usual_group in rows else None):
        group = named_columns(raw, (group,), "group column")[0]
        groups = parse_column(rows[group], conventions, raw.declared, is_category=True).values
        units = np.where(groups.isna(), -1 - units, groups.cat.codes)
    frame = pd.DataFrame(parsed, rows.index)
    outcomes = Outcomes.of(task_of(target), y, units, subjects_by_name(rows, group))
    outcomes = dataclasses.replace(outcomes, weights=checked_weights(weights, weighted_by, rows.index))
    baseline = None
    if asked := getattr(options, "baseline", None):
        name = named_columns(raw, (asked,), "baseline column")[0]
        baseline = parse_column(rows[name], conventions, raw.declared, is_category=False).values.rename(name)
    return Cohort(reading.values, outcomes, frame, findings, rows, reading.schema, hints, baseline, weighted_by)

"""A batch of rows without outcomes, compared with training. What `predict` would refuse is reported as drift."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.data.changes import Change
from tabtrial.data.drift import LARGE_DRIFT, MODERATE_DRIFT, TOO_FEW, Reference, shifts
from tabtrial.data.output_drift import OutputReference, output_drift, summarise_outputs
from tabtrial.predictor import cells
from tabtrial.predictor.columns import Column
from tabtrial.predictor.conventions import Hints, with_missing
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.frames import find_columns
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.schema import Schema
from tabtrial.predictor.surprises import Surprises
from tabtrial.privacy import are_enough, count_subjects

# Nothing is measured on fewer subjects: it would prove nothing, and would be about individuals.
FEWEST_SUBJECTS = 10
# With this share of its numbers far outside training's range, a column is in another unit.
FAR_SHARE = 0.5
DRIFTED = (MODERATE_DRIFT, LARGE_DRIFT)
# Dates and calendar years that have only moved on, and the columns of --allow.
EXPECTED = "expected"
# The version holds no reference for its predictions.
NOT_CHECKED = "not checked"
# What is wrong with a column, whatever the number of rows.
FAULTS = {
    "unreadable": "it has cells that the model cannot read, so `predict` would refuse these rows",
    "recoded": "none of its levels is one that the model knows",
    "another unit": "most of its numbers are far outside the training range",
}


@dataclass(frozen=True)
class Batch:
    """Rows as a model reads them. `faults` gives keys of FAULTS by column. `notices` quote cells: never log them."""

    values: np.ndarray
    subjects: np.ndarray
    faults: dict[str, str]
    notices: list[str]

    @property
    def is_measured(self) -> bool:
        """Whether it is about enough subjects for any figure."""
        return are_enough(self.subjects, FEWEST_SUBJECTS)


def read_batch(schema: Schema, rows: pd.DataFrame, hints: Hints, subjects: np.ndarray) -> Batch:
    """Cells that cannot be read count as missing. Raises InputError only if a column is absent."""
    positions = find_columns(schema.names, tuple(rows.columns))
    rows = rows.iloc[:, positions].set_axis(schema.names, axis=1)
    try:
        # Together if possible, since one column's decimal mark or order of dates settles another's.
        batches = [_read(schema, rows, hints, subjects)]
    except InputError:
        batches = [_read_leniently(column, rows[[column.name]], hints, subjects) for column in schema.columns]
    return Batch(
        values=np.hstack([batch.values for batch in batches]),
        subjects=subjects,
        faults={name: fault for batch in batches for name, fault in batch.faults.items()},
        notices=[notice for batch in batches for notice in batch.notices],
    )


def column_findings(
    schema: Schema, reference: dict[str, Reference], batch: Batch, allowed: Collection[str] = ()
) -> dict[str, dict[str, Any]]:
    """For each column: its "drift", its stability "index", and what `Change` says of it. All may be logged."""
    found: dict[str, dict[str, Any]] = {name: {"drift": TOO_FEW, "index": None} for name in schema.names}
    if batch.is_measured:
        measured = shifts(schema, reference, batch.values, batch.subjects)
        for column, values, shift in zip(schema.columns, batch.values.T, measured, strict=True):
            line = {"drift": shift.size, "index": round(shift.index, 2)}
            line |= Change(column, reference[column.name], values, batch.subjects).described(shift)
            if line.get("direction") == "later" and not shift.is_missingness_changed:
                line["drift"] = EXPECTED
            found[column.name] = line
    for name, fault in batch.faults.items():
        change = "; ".join(filter(None, [FAULTS[fault], found[name].get("change")]))
        found[name] |= {"drift": LARGE_DRIFT, "direction": fault, "change": change}
    for name in found.keys() & set(allowed):
        if found[name]["drift"] in DRIFTED:
            found[name]["drift"] = EXPECTED
    return found


def prediction_findings(predictor: Predictor, reference: OutputReference, batch: Batch) -> dict[str, dict[str, Any]]:
    """For each output of the model, as `output_drift` gives it. Empty for too few subjects."""
    if not batch.is_measured:
        return {}
    now = summarise_outputs(predictor.reply, predictor.outputs(batch.values), batch.subjects)
    if reference:
        return output_drift(reference, now, count_subjects(batch.subjects))
    return {name: {"before": None, "now": now[name]["mean"], "shift": None, "drift": NOT_CHECKED} for name in now}


def _read(schema: Schema, rows: pd.DataFrame, hints: Hints, subjects: np.ndarray) -> Batch:
    reading = schema.reading(rows, hints)
    surprises = Surprises(schema)
    surprises.add(reading)
    faults = {schema.names[index]: "recoded" for index in surprises.recoded()}
    notices = []
    for column, values in zip(schema.columns, reading.values.T, strict=True):
        if column.kind == "number" and column.fences:
            is_far = (values < column.fences[0]) | (values > column.fences[1])
            if is_far.sum() > FAR_SHARE * np.count_nonzero(~np.isnan(values)) and are_enough(subjects[is_far]):
                faults[column.name] = "another unit"
        if column.kind == "category" and not column.private:
            spellings = map(cells.spelling, cells.distinct(rows[column.name][np.isnan(values)])[1])
            if new := [text for text in spellings if not column.is_blank(text)]:
                notices.append(f"{column.name!r} has levels that were new or rare in training: {listed(new)}.")
    return Batch(reading.values, subjects, faults, notices)


def _read_leniently(column: Column, rows: pd.DataFrame, hints: Hints, subjects: np.ndarray) -> Batch:
    try:
        return _read(Schema([column]), rows, hints, subjects)
    except InputError as error:
        notice = str(error)
    column = with_missing(column, hints.missing)
    positions, distinct = cells.distinct(rows[column.name])
    values = np.array([_value_or_missing(column, cell) for cell in distinct])[positions]
    return Batch(values[:, None], subjects, {column.name: "unreadable"}, [notice])


def _value_or_missing(column: Column, cell: Any) -> float:
    try:
        return column.read_cell(cell)
    except InputError:
        return np.nan

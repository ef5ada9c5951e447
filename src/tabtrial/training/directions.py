"""--monotone: from the user's columns to the features whose effects may go only one way."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from tabtrial.data.table import Table
from tabtrial.predictor import cells
from tabtrial.predictor.columns import Column
from tabtrial.predictor.errors import InputError, listed, unknown
from tabtrial.predictor.schema import Schema
from tabtrial.tasks.base import Task

SIGNS = {"+": 1, "-": -1}
YES_NO_CODES = dict.fromkeys(sorted(cells.FALSE_WORDS), 0) | dict.fromkeys(sorted(cells.TRUE_WORDS), 1)


def with_directions(schema: Schema, table: Table, monotone: Mapping[str, str] | None) -> Schema:
    """The schema with the directions that the user asked for. Raises InputError for any that has no meaning.

    A column that was left out of the model cannot move its predictions, so it needs no direction.
    """
    if not monotone:
        return schema
    if not table.outcomes.task.orientation:
        raise InputError(
            f"--monotone needs a prediction that can rise or fall, but {table.target.name!r} has "
            f"{table.target.size} classes without an order. Merge them into two with --merge-classes."
        )
    signs = {cells.tidy(name): SIGNS[sign] for name, sign in monotone.items()}
    known = [*table.columns, *table.ignored]
    for name in signs:
        if name not in known:
            raise unknown("column in --monotone", name, table.features)
    return Schema([_directed(each, signs[each.name], table) if each.name in signs else each for each in schema.columns])


def _directed(column: Column, direction: int, table: Table) -> Column:
    if column.kind in ("number", "date"):
        return dataclasses.replace(column, direction=direction)
    if column.kind == "category" and not column.private:
        labels = [label for label in table.cleaned[column.name].cat.categories if not column.is_blank(str(label))]
        if all(cells.level_key(label) in YES_NO_CODES for label in labels):
            spelled = {cells.level_key(each, column.keep_case): YES_NO_CODES[cells.level_key(each)] for each in labels}
            written = {YES_NO_CODES[cells.level_key(each)]: str(each) for each in labels}
            levels = [written.get(0, "no"), written.get(1, "yes")]
            codes = YES_NO_CODES | spelled
            return dataclasses.replace(column, direction=direction, codes=codes, levels=levels, rare_share=0.0)
    ordered = [name for name in table.features if table.columns[name].kind in ("number", "date")]
    raise InputError(
        f"--monotone names {column.name!r}, whose values have no order: it is read as {column.kind}. Write it as "
        f"numbers, or as yes and no. The numbers and dates are: {listed(ordered) or 'none'}."
    )


def feature_directions(schema: Schema, task: Task) -> np.ndarray | None:
    """How each feature may move a model's last output: 1, -1, or 0 for either way. None if all are 0."""
    if not schema.directions:
        return None
    sources, _ = schema.feature_layout()
    return np.array([task.orientation * schema.columns[index].direction for index in sources])

"""What a run does for a user's own pipeline before the search: it names the columns, and tries the pipeline once."""

import subprocess
import sys

import numpy as np

from tabtrial.data.table import Table
from tabtrial.families.base import Family
from tabtrial.predictor.columns import Column
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.framing import NamedColumn
from tabtrial.predictor.parts import UserEstimator
from tabtrial.predictor.schema import Schema
from tabtrial.search.dataset import Dataset
from tabtrial.search.plan import Plan
from tabtrial.search.worker import FoldJob, cause_of, run_job

# The name of all levels that too few subjects have, and of those that training never saw.
RARE_LEVEL = "(rare)"
BOOLEANS = {"false": False, "true": True}
# Prints those of its arguments that name no module.
FIND_MODULES = (
    "import importlib.util, sys; print(*(name for name in sys.argv[1:] if not importlib.util.find_spec(name)))"
)


def named_columns(schema: Schema, table: Table) -> list[NamedColumn]:
    """How the schema's features become a frame with the table's own names."""
    sources, _ = schema.feature_layout()
    return [
        NamedColumn(
            name=column.label if isinstance(column.label, str) else column.name,
            kind=column.kind,
            features=np.flatnonzero(sources == index).tolist(),
            shift=column.shift,
            scale=column.scale,
            levels=_levels(column, table) if column.kind == "category" else [],
        )
        for index, column in enumerate(schema.columns)
    ]


def _levels(column: Column, table: Table) -> list[str | bool | None]:
    """Levels that the schema stores as digests could point to people, so they are only numbered."""
    names: dict[float, str | None] = {code: f"level{code}" for code in range(column.n_codes)}
    if not column.private:
        names |= {column.read_cell(label): str(label) for label in table.cleaned[column.name].cat.categories}
    names[column.read_cell(None)] = None
    levels = [names[code] for code in range(column.n_codes)]
    if levels and all(str(level).lower() in BOOLEANS for level in filter(None, levels)):
        flags = [BOOLEANS.get(str(level).lower()) for level in levels]
        # Among booleans nothing else can be named, so a rare value reads as the commonest.
        return [*flags, flags[0]]
    return [*levels, RARE_LEVEL]


def rehearse(schema: Schema, dataset: Dataset, plan: Plan) -> None:
    """Raises InputError for a pipeline that could not be fitted, stored, explained or served."""
    for family in plan.families:
        if family.is_raw:
            part = _fitted_once(family, dataset, plan)
            _check_imports(family, part)
            _check_made_up_rows(family, part, schema, dataset)


def _fitted_once(family: Family, dataset: Dataset, plan: Plan) -> UserEstimator:
    results = run_job(
        dataset, FoldJob(family, plan.default(family), (0,), dataset.seed, family.first_rows), is_stored=False
    )
    if isinstance(results, str):
        names = [column.name for column in dataset.named_columns]
        raise InputError(
            f"The pipeline of {family.name!r} failed on one fold: {results.rstrip('.')}. "
            f"It is given the columns {listed(names, most=30)}."
        )
    (part,) = results[0].parts
    assert isinstance(part, UserEstimator)
    return part


def _check_imports(family: Family, part: UserEstimator) -> None:
    """A server finds only what is installed or on PYTHONPATH: not the script, the notebook or the working folder."""
    modules = {name.partition(".")[0] for name in part.trusted_types}
    lost = modules & {"__main__"}
    command = [sys.executable, "-P", "-c", FIND_MODULES, *sorted(modules - lost)]
    lost |= set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    if lost:
        names = [name for name in part.trusted_types if name.partition(".")[0] in lost]
        raise InputError(
            f"The pipeline of {family.name!r} cannot be served, because a fresh process cannot import {listed(names)}. "
            "Only names are stored, not code. Move these into a module that is installed or on PYTHONPATH."
        )


def _check_made_up_rows(family: Family, part: UserEstimator, schema: Schema, dataset: Dataset) -> None:
    """Explanations ask about averages of rows, and a stored model is verified on rows that belong to nobody."""
    average = dataset.x[:1].copy()
    for column, named in zip(schema.columns, dataset.named_columns, strict=True):
        if column.kind == "number" and not column.yes_no:
            average[0, named.features[0]] = np.ma.masked_invalid(dataset.x[:, named.features[0]]).mean() or 0
    rows = np.concatenate([average, schema.features(schema.read(schema.made_up_rows()))])
    try:
        part.scores(np.array(rows.T, order="C"))
    except Exception as error:
        raise InputError(
            f"The pipeline of {family.name!r} fails on a row of average values: {cause_of(error).rstrip('.')}. "
            "If it encodes a column of numbers as levels, name that column in --categories."
        ) from None

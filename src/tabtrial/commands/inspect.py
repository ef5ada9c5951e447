"""`inspect`: how a file is read, without training anything."""

from typing import Any

import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data.conventions import Conventions
from tabtrial.data.findings import Finding
from tabtrial.data.leaks import find_leaks
from tabtrial.data.profile import describe_column
from tabtrial.data.reading import RawTable, read_table
from tabtrial.data.roles import assign_roles
from tabtrial.data.table import interpret, parse_columns, resolve_columns
from tabtrial.predictor.cells import spelling


def inspect(data: Any, options: TableOptions) -> dict[str, Any]:
    """The columns' kinds and roles and the findings; with a target, also its task and any leaks."""
    raw = read_table(data, options)
    options = resolve_columns(raw, options)
    return _without_target(raw, options) if options.target is None else _with_target(raw, options)


def _without_target(raw: RawTable, options: TableOptions) -> dict[str, Any]:
    parsed = parse_columns(raw, options, Conventions.of(raw, options))
    frame = pd.DataFrame({name: item.values for name, item in parsed.items()})
    roles = assign_roles(frame, parsed, options, None)
    about_columns = [finding for item in parsed.values() for finding in item.findings]
    return {
        "rows": len(frame),
        "columns": {name: describe_column(item.column.kind, item.values) for name, item in parsed.items()},
        "ignored": roles.ignored,
        "findings": _shown([*raw.findings, *about_columns, *roles.findings]),
    }


def _with_target(raw: RawTable, options: TableOptions) -> dict[str, Any]:
    table = interpret(raw, options)
    task = table.outcomes.task
    columns = {name: describe_column(column.kind, table.cleaned[name]) for name, column in table.columns.items()}
    columns[table.target.name] = describe_column(*task.as_column(table.outcomes))
    about_target = {"target": table.target.name, "task": task.name, "classes": table.target.classes}
    if options.event:
        columns[options.event] = describe_column("category", table.raw[options.event].map(spelling, na_action="ignore"))
        about_target |= {"event": options.event, "horizons": list(table.target.horizons)}
    return {
        "rows": len(table.outcomes),
        "columns": {name: columns[name] for name in raw.frame.columns},
        **about_target,
        **({} if task.positive_label is None else {"positive": task.positive_label}),
        "ignored": table.ignored,
        "findings": _shown(table.findings + find_leaks(table, options.allow)),
    }


def _shown(findings: list[Finding]) -> list[dict[str, Any]]:
    """With their examples, since nothing here is stored."""
    return [finding.as_record() | {"message": str(finding)} for finding in findings]

"""`inspect`: how a file is read, without training anything."""

from typing import Any

import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data.conventions import Conventions
from tabtrial.data.leaks import find_leaks
from tabtrial.data.profile import describe_column
from tabtrial.data.reading import read_table
from tabtrial.data.roles import assign_roles
from tabtrial.data.table import parse_columns, resolve_columns, understand


def inspect(data: Any, options: TableOptions) -> dict[str, Any]:
    raw = read_table(data, options)
    options = resolve_columns(raw, options)
    about_target: dict[str, Any] = {}
    if options.target is None:
        parsed = parse_columns(raw, options, Conventions.of(raw, options))
        frame = pd.DataFrame({name: item.values for name, item in parsed.items()})
        roles = assign_roles(frame, parsed, options, None)
        ignored = roles.ignored
        findings = raw.findings + [finding for item in parsed.values() for finding in item.findings] + roles.findings
        columns = {name: describe_column(item.column.kind, item.values) for name, item in parsed.items()}
    else:
        table = understand(raw, options)
        frame, ignored, target = table.frame, table.ignored, table.target
        findings = table.findings + find_leaks(table, options.allow)
        columns = {name: describe_column(column.kind, frame[name]) for name, column in table.columns.items()}
        outcomes = pd.Series(pd.Categorical.from_codes(table.y, target.classes) if target.classes else table.y)
        columns[target.name] = describe_column("category" if target.classes else "number", outcomes)
        about_target = {"target": target.name, "task": target.task, "classes": target.classes}
        about_target |= {"positive": target.classes[target.positive]} if target.task == "binary" else {}
    return {
        "rows": len(frame),
        "columns": {name: columns[name] for name in raw.frame.columns},
        **about_target,
        "ignored": ignored,
        "findings": [finding.as_record() | {"message": str(finding)} for finding in findings],
    }

"""Where a table came from, in a form that is fit to log."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tabtrial.locations import BUILTIN, default_name


@dataclass(frozen=True)
class Source:
    """`kind` is local (MLflow's word for a file), builtin, query or frame. `place` says how to find it again."""

    kind: str = "frame"
    name: str = "table"
    place: dict[str, str] = field(default_factory=dict)


def source_of(data: Any, query: str | None = None) -> Source:
    """The source of rows that were read. It holds no credentials, and none of a query's values."""
    if query:
        from tabtrial.data.formats import database

        place = {"uri": database.shown(database.parsed(data)), "query": database.without_values(query)}
        return Source("query", default_name(data), place)
    if isinstance(data, str) and data.startswith(BUILTIN):
        return Source("builtin", default_name(data), {"uri": data})
    if isinstance(data, str | os.PathLike):
        return Source("local", Path(data).name, {"uri": os.path.abspath(data)})
    return Source()

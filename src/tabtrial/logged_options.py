"""Options as they may be stored: plain values, without credentials or cells."""

import dataclasses
import re
from typing import Any

from tabtrial.options import Options

# Of the values in --missing, numbers and short codes are logged. Other text is some row's own cell, and may be a name.
_MISSING_CODE = re.compile(r"[-+]?[\d.,]{1,6}|\D{0,3}|n\.[a-z]\.|unknown|missing|none|null", re.IGNORECASE)


def as_record(config: Options) -> dict[str, Any]:
    """The options that are set, as plain values fit to log. Addresses can hold credentials and are left out."""
    record: dict[str, Any] = {}
    for field in dataclasses.fields(config):
        value = getattr(config, field.name)
        if value is None or (isinstance(value, tuple) and not value):
            continue
        if field.name in ("scheduler", "test", "data_dir", "query"):
            record[field.name] = "given"
        elif field.name == "missing":
            record[field.name] = [word if _MISSING_CODE.fullmatch(word) else "(text)" for word in value]
        elif callable(value):
            # A function's repr holds its address, which differs in every process; a scorer's does not.
            record[field.name] = getattr(value, "__qualname__", None) or repr(value)
        elif isinstance(value, tuple):
            record[field.name] = [getattr(item, "name", item) for item in value]
        else:
            record[field.name] = value
    return record

"""Typed options. One declaration gives a flag, a TOML key and a Python keyword."""

import dataclasses
import math
import os
from collections.abc import Callable, Mapping
from typing import Any, Self

from tabtrial.predictor.errors import InputError, unknown

Parser = Callable[[Any], Any]


def option(default: Any, parse: Parser, metavar: str | None, help: str) -> Any:
    """A field whose `metavar` is None is a switch."""
    return dataclasses.field(default=default, metadata={"parse": parse, "metavar": metavar, "help": help})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        fields = {field.name: field for field in dataclasses.fields(cls)}
        parsed = {}
        for key, value in given.items():
            name = key.replace("-", "_")
            if name not in fields:
                raise unknown("option", key, fields)
            try:
                if value is not None:
                    parsed[name] = fields[name].metadata["parse"](value)
            except (TypeError, ValueError) as error:
                raise InputError(f"{flag(name)} cannot be {value!r}: {error}.") from None
        return cls(**parsed)


def text(value: Any) -> str:
    if isinstance(value, tuple):
        # A column's label of several levels, spelled as the table's reader spells it.
        return " ".join(filter(None, (text(level).strip() for level in value)))
    if not isinstance(value, str | int | float | os.PathLike):
        raise TypeError("expected text")
    return str(value)


def anything(value: Any) -> Any:
    return value


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError("expected true or false")
    return value


def names(value: Any) -> tuple[Any, ...]:
    """A list, or names joined by commas."""
    if isinstance(value, str):
        return tuple(name.strip() for name in value.split(",") if name.strip())
    return tuple(value) if isinstance(value, list | tuple | set) else (value,)


def texts(value: Any) -> tuple[str, ...]:
    return tuple(text(name) for name in names(value))


def one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"expected {' or '.join(map(repr, choices))}")
        return str(value)

    return parse


def whole(least: int, most: int = 2**31 - 1) -> Parser:
    def parse(value: Any) -> int:
        if not str(value).isdecimal() or not least <= int(value) <= most:
            raise ValueError(f"expected a whole number from {least} to {most}")
        return int(value)

    return parse


def between(low: float, high: float = math.inf) -> Parser:
    def parse(value: Any) -> float:
        if isinstance(value, bool) or not low < float(value) < high:
            raise ValueError(f"expected a number above {low}" + (f" and below {high}" if high < math.inf else ""))
        return float(value)

    return parse


def pairs(parse_value: Parser) -> Parser:
    """A table, or `key=value` pairs joined by commas."""

    def parse(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            if not all("=" in pair for pair in texts(value)):
                raise ValueError("expected key=value pairs")
            value = {key: entry for key, _, entry in (pair.rpartition("=") for pair in texts(value))}
        return {str(key).strip(): parse_value(entry) for key, entry in value.items()}

    return parse

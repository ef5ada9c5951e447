"""Typed options. One declaration gives a flag, a TOML key, and a Python keyword with its type and its help."""

import dataclasses
import importlib
import math
import os
import sys
import typing
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, Generic, Protocol, Self, TypeVar

from tabtrial.predictor.errors import InputError, unknown

Parser = Callable[[Any], Any]
Given = TypeVar("Given")
Parsed = TypeVar("Parsed")
Value = TypeVar("Value")


class Option(Generic[Given, Parsed]):
    """A field of an `Options` class. It accepts a `Given`, as users write it, and holds a `Parsed`.

    None always stands for the default. `metavar` names the value in `--help`; a switch has none.
    """

    def __init__(self, default: Parsed, parse: Parser, metavar: str | None, help: str) -> None:
        self.default = default
        self.parse = parse
        self.metavar = metavar
        self.help = help

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.accepts = typing.get_args(owner.__annotations__[name])[0]

    def __get__(self, options: object, owner: type | None = None) -> Parsed:
        return self.default if options is None else vars(options)[self.name]

    def __set__(self, options: object, value: Given) -> None:
        # In place of `frozen=True`, under which mypy gives an inherited option the type that it accepts.
        if self.name in vars(options):
            raise dataclasses.FrozenInstanceError(f"cannot assign to {self.name!r}; use dataclasses.replace")
        try:
            vars(options)[self.name] = self.default if value is None else self.parse(value)
        except (TypeError, ValueError) as error:
            raise InputError(f"{flag(self.name)} cannot be {value!r}: {error}.") from None


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def columns(self) -> Any:
        """Its columns, or their names."""


FilePath = str | os.PathLike[str]
Data = Frame | FilePath
# A column's name as a frame holds it. A tuple is a name of several levels.
Label = str | int | tuple[Hashable, ...]

# The kinds of option: one that may be unset, one that has a default, and a list of names.
Maybe = Option[Value | None, Value | None]
WithDefault = Option[Value | None, Value]
Names = Option[str | Collection[Label | float] | None, tuple[str, ...]]


def flag(name: str) -> str:
    """An option's name on the command line."""
    return "--" + name.replace("_", "-")


@dataclasses.dataclass(kw_only=True)
class Options:
    """A command's options. Each subclass is a dataclass whose fields are `Option`s."""

    @classmethod
    def declared(cls) -> dict[str, Option[Any, Any]]:
        """Every option by name, those of base classes first."""
        attributes = {name: value for owner in reversed(cls.__mro__) for name, value in vars(owner).items()}
        return {field.name: attributes[field.name] for field in dataclasses.fields(cls)}

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """The options that a user gave, with hyphens or underscores. An unknown one is refused with the nearest."""
        known = cls.declared()
        for key in given:
            if key.replace("-", "_") not in known:
                raise unknown("option", key, known)
        return cls(**{key.replace("-", "_"): value for key, value in given.items()})


def text(value: Any) -> str:
    """Text, or a number or a path as text."""
    if isinstance(value, tuple):
        # A column's label of several levels, spelled as the table's reader spells it.
        return " ".join(filter(None, (text(level).strip() for level in value)))
    if not isinstance(value, str | int | float | os.PathLike):
        raise TypeError("expected text")
    return str(value)


def anything(value: Any) -> Any:
    """For options that are checked where they are used."""
    return value


def text_or_callable(value: Any) -> Any:
    """A name, or the function or object that it would stand for."""
    return value if callable(value) else text(value)


def imported(reference: str, what: str) -> Any:
    """The object that `module:name` stands for. The module may lie in the working folder."""
    module, _, name = reference.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot load the {what} {reference!r}: {error}.") from None


def switch(value: Any) -> bool:
    """True or False, and nothing that merely counts as one."""
    if not isinstance(value, bool):
        raise TypeError("expected true or false")
    return value


def names(value: Any) -> tuple[Any, ...]:
    """A list, or names joined by commas."""
    if isinstance(value, str):
        return tuple(name.strip() for name in value.split(",") if name.strip())
    return tuple(value) if isinstance(value, Collection) and not isinstance(value, Mapping) else (value,)


def texts(value: Any) -> tuple[str, ...]:
    """As `names`, each as text."""
    return tuple(text(name) for name in names(value))


def one_of(*choices: str) -> Parser:
    """A parser of one of these words."""

    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"expected {' or '.join(map(repr, choices))}")
        return str(value)

    return parse


def whole(least: int, most: int = 2**31 - 1) -> Parser:
    """A parser of a whole number from `least` to `most`."""

    def parse(value: Any) -> int:
        if not str(value).isdecimal() or not least <= int(value) <= most:
            raise ValueError(f"expected a whole number from {least} to {most}")
        return int(value)

    return parse


def between(low: float, high: float = math.inf) -> Parser:
    """A parser of a number strictly between `low` and `high`."""

    def parse(value: Any) -> float:
        if isinstance(value, bool) or not low < float(value) < high:
            upper_limit = f" and below {high}" if high < math.inf else ""
            raise ValueError(f"expected a number above {low}{upper_limit}")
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

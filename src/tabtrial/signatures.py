"""Giving a function the keywords of an `Options` class: for type checkers, for editors, and for `help`.

A function that takes `**options` says nothing about them. `KeywordsOf(RunConfig)` copies in the options' names, types
and help from their one declaration. Type checkers read them off the class's constructor, through the ParamSpec.
"""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, cast

from tabtrial.options import Data, FilePath, Option, Options

Keywords = ParamSpec("Keywords")
Result = TypeVar("Result", covariant=True)
Returned = TypeVar("Returned")
# The options are listed where a docstring's own parameters end.
END_OF_PARAMETERS = "\n\nReturns\n"


class OnTable(Protocol[Keywords, Result]):
    """A function of a table and options."""

    def __call__(self, data: Data, *args: Keywords.args, **kwargs: Keywords.kwargs) -> Result: ...


class OnRows(Protocol[Keywords, Result]):
    """A function of a model, rows for it, and options."""

    def __call__(self, model: FilePath, data: Data, *args: Keywords.args, **kwargs: Keywords.kwargs) -> Result: ...


class OnVersion(Protocol[Keywords, Result]):
    """A function of a registered version and options."""

    def __call__(self, name: str, version: int, *args: Keywords.args, **kwargs: Keywords.kwargs) -> Result: ...


class OnName(Protocol[Keywords, Result]):
    """A function of a name and options."""

    def __call__(self, name: str, *args: Keywords.args, **kwargs: Keywords.kwargs) -> Result: ...


class OnExport(Protocol[Keywords, Result]):
    """A function of a model, a file to write, and options."""

    def __call__(
        self, model: FilePath, output: FilePath | None = None, *args: Keywords.args, **kwargs: Keywords.kwargs
    ) -> Result: ...


class OnReport(Protocol[Keywords, Result]):
    """A function of a name, a file to write, and options."""

    def __call__(
        self, name: str, output: FilePath | None = None, *args: Keywords.args, **kwargs: Keywords.kwargs
    ) -> Result: ...


class KeywordsOf(Generic[Keywords]):
    """Decorators that add an `Options` class's keywords. They differ only in the arguments that come first."""

    def __init__(self, options: Callable[Keywords, Options]) -> None:
        self._declared = cast(type[Options], options).declared()

    def on_table(self, function: Callable[..., Returned]) -> OnTable[Keywords, Returned]:
        """For a function of `data`."""
        return self._described(function)

    def on_rows(self, function: Callable[..., Returned]) -> OnRows[Keywords, Returned]:
        """For a function of `model` and `data`."""
        return self._described(function)

    def on_version(self, function: Callable[..., Returned]) -> OnVersion[Keywords, Returned]:
        """For a function of `name` and `version`."""
        return self._described(function)

    def on_name(self, function: Callable[..., Returned]) -> OnName[Keywords, Returned]:
        """For a function of `name`."""
        return self._described(function)

    def on_export(self, function: Callable[..., Returned]) -> OnExport[Keywords, Returned]:
        """For a function of `model` and `output`."""
        return self._described(function)

    def on_report(self, function: Callable[..., Returned]) -> OnReport[Keywords, Returned]:
        """For a function of `name` and `output`."""
        return self._described(function)

    def _described(self, function: Any) -> Any:
        signature = inspect.signature(function)
        named = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        options = [option for name, option in self._declared.items() if name not in signature.parameters]
        function.__signature__ = signature.replace(parameters=[*named, *map(_parameter, options)])
        entries = "".join(map(_entry, options))
        function.__doc__ = (inspect.getdoc(function) or "").replace(END_OF_PARAMETERS, entries + END_OF_PARAMETERS)
        return function


def _parameter(option: Option[Any, Any]) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(option.name, kind, default=option.default, annotation=option.accepts)


def _entry(option: Option[Any, Any]) -> str:
    sentence = f"{option.help[0].upper()}{option.help[1:]}."
    return f"\n{option.name} : {option.metavar or 'bool'}\n{textwrap.indent(sentence, '    ')}"

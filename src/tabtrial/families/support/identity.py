"""A digest of a user's estimator that is the same in every process, so that a resumed search can recognise it."""

import functools
import hashlib
import pickle
import types
from collections.abc import Mapping
from typing import Any

import joblib

# Ends the description of a function that refers to itself.
DEEPEST = 30


def identity(value: Any) -> str:
    """Differs if a class, a setting or the code of a function differs anywhere inside `value`.

    `repr` would not do: it shortens long estimators and shows functions by their address.
    """
    return hashlib.sha256(_described(value, DEEPEST).encode()).hexdigest()


def _described(value: Any, depth: int) -> str:
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    kind = _described(type(value), depth)
    if not depth:
        return kind
    if isinstance(value, Mapping | set | frozenset):
        items = value.items() if isinstance(value, Mapping) else value
        return str(sorted(_described(item, depth - 1) for item in items))
    if (parts := _parts(value)) is not None:
        return f"{kind}({', '.join(_described(part, depth - 1) for part in parts)})"
    try:
        return str(joblib.hash(value))
    except (pickle.PicklingError, TypeError, AttributeError):
        # An object that holds a lambda cannot be pickled, but its attributes can be described.
        return f"{kind}({_described(getattr(value, '__dict__', None), depth - 1)})"


def _parts(value: Any) -> list[Any] | None:
    """What a compound value is made of, or None if it is opaque."""
    if isinstance(value, list | tuple):
        return list(value)
    if hasattr(value, "get_params"):
        return [value.get_params(deep=False)]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.FunctionType):
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, captured]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    return None

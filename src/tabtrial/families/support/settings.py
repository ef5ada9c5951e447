"""Checking a hyperparameter that the user holds fixed, so that no family trains something else than was asked."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tabtrial.families.base import Family, Range
from tabtrial.predictor.errors import InputError, listed


@dataclass(frozen=True)
class Domain:
    """The numbers that mean something for a hyperparameter. They reach beyond those that are searched."""

    description: str
    holds: Callable[[float], bool]


ANY = Domain("", lambda value: True)
POSITIVE = Domain(" above 0", lambda value: value > 0)
NOT_NEGATIVE = Domain(" from 0 up", lambda value: value >= 0)
SHARE = Domain(" above 0 and at most 1", lambda value: 0 < value <= 1)

# By name, or by family and name, for the built-in families. Every other number of theirs must be positive.
DOMAINS = {
    **dict.fromkeys(["max_features", "subsample", "colsample_bynode", "feature_fraction"], SHARE),
    **dict.fromkeys(["bagging_fraction", "rsm", "catboost.learning_rate"], SHARE),
    **dict.fromkeys(["pairs", "reg_lambda", "lambda_l2", "l2_leaf_reg", "min_child_weight"], NOT_NEGATIVE),
    **dict.fromkeys(["weight_decay", "random_strength", "epsilon", "relevance", "drift", "spread"], NOT_NEGATIVE),
    "column_cost": ANY,
    "bend_cost": NOT_NEGATIVE,
    "dropout": Domain(" from 0 and below 1", lambda value: 0 <= value < 1),
    "num_leaves": Domain(" from 2 to 131072", lambda value: 2 <= value <= 2**17),
    "catboost.depth": Domain(" from 1 to 16", lambda value: 1 <= value <= 16),
    "kernel_size": Domain(" that is odd and above 0", lambda value: value > 0 and value % 2 == 1),
}


def checked_setting(family: Family, name: str, searched: Range | Sequence[Any], given: Any) -> Any:
    """The value as the family takes it, from Python or from the command line's text. Raises InputError.

    A word or a switch must be one of the `searched` choices. A number may lie beyond those searched.
    """
    choices = [] if isinstance(searched, Range) else list(searched)
    value: Any = given if isinstance(given, str) and given in choices else _decoded(given)
    for choice in choices:
        if choice == value and isinstance(choice, bool) == isinstance(value, bool):
            return choice
    words = [choice for choice in choices if not _is_number(choice)]
    examples = [searched.low, searched.high] if isinstance(searched, Range) else list(filter(_is_number, choices))
    expected = []
    if words:
        expected.append(f"one of {listed(words)}")
    if examples:
        is_whole = all(isinstance(example, int) for example in examples)
        domain = _domain(family, name)
        if _is_number(value) and domain.holds(value) and not (is_whole and value % 1):
            return int(value) if is_whole else float(value)
        expected.append(f"a {'whole number' if is_whole else 'number'}{domain.description}")
    raise InputError(f"--params {family.name}.{name} is {given!r}, but must be {', or '.join(expected)}.")


def _domain(family: Family, name: str) -> Domain:
    if family.identity:
        # Only its own library knows what a user's estimator accepts.
        return ANY
    return DOMAINS.get(f"{family.name}.{name}", DOMAINS.get(name, POSITIVE))


def _decoded(given: Any) -> Any:
    """What text such as "0.5" or "True" stands for."""
    if not isinstance(given, str):
        return given.item() if hasattr(given, "item") else given
    for decode in (json.loads, float, lambda text: {"true": True, "false": False, "none": None}[text.lower()]):
        try:
            return decode(given)
        except (ValueError, KeyError):
            continue
    return given


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)

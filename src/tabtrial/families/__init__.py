"""Model families. A new one is a file here with a `FAMILY`, and its name below."""

import importlib
import importlib.util
from typing import Any

from tabtrial.families.base import Family
from tabtrial.options import imported
from tabtrial.predictor.errors import InputError, unknown

NAMES = (
    "logistic",
    "lasso",
    "cox",
    "aft",
    "knn",
    "decision_tree",
    "random_forest",
    "extra_trees",
    "bagged_cart",
    "adaboost",
    "gradient_boosting",
    "xgboost",
    "lightgbm",
    "catboost",
    "svm",
    "random_features",
    "mlp",
    "cnn",
    "ecapraf",
)
FAMILIES: dict[str, Family] = {name: importlib.import_module(f"{__name__}.{name}").FAMILY for name in NAMES}


def find_family(wanted: Any) -> Family:
    """A family given as itself, by name, or as `module:attribute`."""
    if isinstance(wanted, str) and ":" in wanted:
        wanted = imported(wanted, "family")
    if isinstance(wanted, Family):
        return wanted
    if not isinstance(wanted, str):
        raise InputError(f"A model is a family's name or the result of tabtrial.custom_family, not {wanted!r}.")
    if wanted not in FAMILIES:
        raise unknown("model family", wanted, FAMILIES)
    family = FAMILIES[wanted]
    if family.extra:
        extra, module = family.extra
        if not importlib.util.find_spec(module):
            raise InputError(
                f"The family {wanted!r} needs {module}. In tabtrial's folder, run: pip install '.[{extra}]'"
            )
    return family

"""Experiment tracking and a model registry for tabular data."""

import importlib
from typing import Any

_API = ("run", "load", "inspect", "predict", "predict_in_blocks", "evaluate", "compare", "features", "leaderboard")
_HOMES = dict.fromkeys((*_API, "export_report", "versions", "promote", "rollback"), "api") | {
    "AutoClassifier": "estimators",
    "AutoRegressor": "estimators",
    "GBWOEMClassifier": "methods.gbwoem",
    "ECAPRAFRegressor": "methods.ecapraf",
    "custom_family": "families.custom",
    "InputError": "predictor.errors",
    "InputWarning": "predictor.errors",
    "NotPromotedError": "predictor.errors",
    "TabtrialError": "predictor.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Experiment tracking and a model registry for tabular data.

Give `run` a table and a target column. It tunes and blends models with Optuna, logs every trial to MLflow, tests the
winner on rows that it never saw, and registers it. The store is `mlflow.db` in the working folder, unless
MLFLOW_TRACKING_URI names another.

    import tabtrial

    tabtrial.inspect(frame, target="outcome")  # how the table is read, and what to be careful of
    result = tabtrial.run(frame, target="outcome", name="patients", time_limit=60)
    result.test["roc_auc"], result.intervals["roc_auc"]
    tabtrial.load("patients").predict(new_rows)

`help(tabtrial.run)` lists every option. Bad input raises `InputError`; any other known failure, `TabtrialError`.
"""

import importlib
from typing import TYPE_CHECKING

from tabtrial.api import (
    compare,
    evaluate,
    export,
    export_report,
    features,
    inspect,
    leaderboard,
    load,
    monitor,
    predict,
    predict_in_blocks,
    promote,
    prune,
    rollback,
    run,
    searches,
    versions,
)
from tabtrial.predictor.errors import DriftError, InputError, InputWarning, NotPromotedError, TabtrialError

# These need pandas or scikit-learn, which take seconds to import, so each is imported when it is first used.
_MODULE_OF = {
    "AutoClassifier": "tabtrial.estimators",
    "AutoRegressor": "tabtrial.estimators",
    "ECAPRAFRegressor": "tabtrial.methods.ecapraf",
    "GBWOEMClassifier": "tabtrial.methods.gbwoem",
    "Predictor": "tabtrial.predictor.model",
    "RunResult": "tabtrial.commands.result",
    "custom_family": "tabtrial.families.custom",
}

if TYPE_CHECKING:
    from tabtrial.commands.result import RunResult
    from tabtrial.estimators import AutoClassifier, AutoRegressor
    from tabtrial.families.custom import custom_family
    from tabtrial.methods.ecapraf import ECAPRAFRegressor
    from tabtrial.methods.gbwoem import GBWOEMClassifier
    from tabtrial.predictor.model import Predictor

    __version__: str
else:
    # Hidden from type checkers, which would otherwise accept any misspelled name.
    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version(__name__)
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULE_OF[name]), name)


__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "DriftError",
    "ECAPRAFRegressor",
    "GBWOEMClassifier",
    "InputError",
    "InputWarning",
    "NotPromotedError",
    "Predictor",
    "RunResult",
    "TabtrialError",
    "compare",
    "custom_family",
    "evaluate",
    "export",
    "export_report",
    "features",
    "inspect",
    "leaderboard",
    "load",
    "monitor",
    "predict",
    "predict_in_blocks",
    "promote",
    "prune",
    "rollback",
    "run",
    "searches",
    "versions",
]


def __dir__() -> list[str]:
    return __all__

"""Keeping MLflow quiet during one call of tabtrial. Importing this does not import MLflow."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator

from tabtrial.search.muting import SharedSetting

LEVEL_VARIABLE = "MLFLOW_LOGGING_LEVEL"
QUIET_VARIABLES = {
    # MLflow sets its loggers from this when it is imported, which may happen at any point of the call.
    LEVEL_VARIABLE: "CRITICAL",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# The loggers that importing MLflow configures, and the levels that it gives them when the variable is not set.
USUAL_LEVELS = {
    "mlflow": logging.INFO,
    "alembic": logging.WARNING,
    "huey": logging.WARNING,
    "sqlalchemy.engine": logging.WARNING,
}


@contextlib.contextmanager
def _muted_logger(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    was_imported = "mlflow" in sys.modules
    # Any other level is the user's choice.
    if level == USUAL_LEVELS[name]:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        is_newly_imported = not was_imported and "mlflow" in sys.modules
        if is_newly_imported and level == logging.NOTSET:
            level = USUAL_LEVELS[name]
        logger.setLevel(level)


@contextlib.contextmanager
def _muted_mlflow() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        # Optuna, too, overwrites the user's level when it is first imported.
        optuna_logger = logging.getLogger("optuna")
        if optuna_logger.level != logging.NOTSET:
            undo.callback(optuna_logger.setLevel, optuna_logger.level)
        if LEVEL_VARIABLE not in os.environ:
            for name in USUAL_LEVELS:
                undo.enter_context(_muted_logger(name))
        for variable in QUIET_VARIABLES.keys() - os.environ.keys():
            os.environ[variable] = QUIET_VARIABLES[variable]
            undo.callback(os.environ.pop, variable, None)
        yield


quiet_mlflow = SharedSetting(_muted_mlflow)

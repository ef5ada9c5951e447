"""Where the store is, and the settings under which MLflow runs. Importing this does not import MLflow."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tabtrial.predictor.errors import TabtrialError, redacted

SQLITE = "sqlite:///"


def make_private() -> None:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")


def local_database() -> Path | None:
    """The SQLite file of the store, or None if MLFLOW_TRACKING_URI selects a server."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    return Path(uri.removeprefix(SQLITE)).resolve() if uri.startswith(SQLITE) else None


def sqlite_uri(database: Path) -> str:
    return SQLITE + database.as_posix().replace("%", "%25").replace("?", "%3F")


def tracking_uri() -> str:
    database = local_database()
    return sqlite_uri(database) if database else os.environ["MLFLOW_TRACKING_URI"]


def project_folder() -> Path:
    database = local_database()
    return database.parent if database else Path.cwd()


def is_disk_full(error: BaseException) -> bool:
    signs = r"No space left|disk is full|disk I/O error|quota exceeded|File too large|requested and \d+ written"
    return bool(re.search(signs, str(error)))


@contextlib.contextmanager
def explained_failures() -> Iterator[None]:
    """Failures of the disk or the store, as one clear message without credentials."""
    try:
        yield
    except (TabtrialError, BrokenPipeError):
        raise
    except Exception as error:
        if is_disk_full(error):
            raise TabtrialError(
                "The disk is full. What was finished is safe: free some space, then repeat the command with --resume."
            ) from None
        if type(error).__module__.partition(".")[0] in ("mlflow", "sqlalchemy", "sqlite3", "requests", "optuna"):
            raise TabtrialError(f"The MLflow or Optuna store failed: {redacted(error)[:600]}") from None
        if isinstance(error, OSError):
            raise TabtrialError(f"A file operation failed: {redacted(error)}") from None
        raise

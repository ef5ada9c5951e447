"""Where the store is, and the settings under which MLflow runs. Importing this does not import MLflow."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from tabtrial.predictor.errors import TabtrialError, redacted
from tabtrial.tracking.failures import is_disk_full
from tabtrial.tracking.quiet import quiet_mlflow

TRACKING_VARIABLE = "MLFLOW_TRACKING_URI"
REGISTRY_VARIABLE = "MLFLOW_REGISTRY_URI"
SQLITE = "sqlite:///"
DEFAULT_URI = f"{SQLITE}mlflow.db"
# Their versions are logged with every search.
LIBRARIES = (
    "tabtrial",
    "mlflow",
    "optuna",
    "scikit-learn",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
    "catboost",
    "imbalanced-learn",
    "numpy",
    "pandas",
    "numba",
)
# An exception from one of these is a failure of the store, and not of tabtrial.
STORE_LIBRARIES = ("mlflow", "sqlalchemy", "sqlite3", "requests", "optuna")
# A database's error goes on to quote the whole statement.
MOST_ERROR_CHARACTERS = 600


def make_private() -> None:
    """Stop MLflow from calling its makers, unless the user asked for that."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")


def database_of(uri: str) -> Path | None:
    """The file that a SQLite address names, read as SQLAlchemy reads it. None for any other address."""
    if not uri.startswith(("sqlite:", "sqlite+")):
        return None
    import sqlalchemy

    # Version 0.1.0 took a query string for part of the file's name, and such a store must still open.
    if "?" in uri and os.path.isfile(literal := uri.removeprefix(SQLITE)):
        return Path(literal).resolve()
    return Path((sqlalchemy.make_url(uri).database or "").removeprefix("file:")).resolve()


def sqlite_uri(database: Path) -> str:
    """The address of a SQLite file, whatever characters its path holds."""
    return SQLITE + database.as_posix().replace("%", "%25").replace("?", "%3F")


def _absolute(uri: str) -> str:
    """An address that means the same in any folder. A query string, such as `?timeout=30`, is kept."""
    if (database := database_of(uri)) is None:
        return uri
    path, mark, query = uri.partition("?")
    absolute = sqlite_uri(database)
    if ":///file:" in path:
        absolute = absolute.replace(SQLITE, f"{SQLITE}file:", 1)
    return absolute + mark + query


def tracking_uri() -> str:
    """Where runs are kept: MLFLOW_TRACKING_URI, or else `mlflow.db` in the working folder."""
    return _absolute(os.environ.get(TRACKING_VARIABLE) or DEFAULT_URI)


def registry_uri() -> str:
    """Where versions are kept: MLFLOW_REGISTRY_URI, or else with the runs, as in MLflow itself."""
    return _absolute(os.environ.get(REGISTRY_VARIABLE) or tracking_uri())


def local_database() -> Path | None:
    """The SQLite file of the store, or None if MLFLOW_TRACKING_URI selects a server."""
    return database_of(tracking_uri())


def project_folder() -> Path:
    """The folder that holds `mlruns/` and `.tabtrial/`."""
    database = local_database()
    if database is None:
        return Path.cwd()
    return database.parent


def is_hidden_by_older_store() -> bool:
    """Whether a bare `mlflow` command here would open an older file store in `mlruns/`, and not tabtrial's."""
    if os.environ.get(TRACKING_VARIABLE):
        return False
    return any(path.parent.name.isdigit() for path in Path("mlruns").glob("*/meta.yaml"))


@contextlib.contextmanager
def explained_failures() -> Iterator[None]:
    """Failures of the disk or the store, as one clear message without credentials, in place of MLflow's own log."""
    try:
        with quiet_mlflow:
            yield
    except (TabtrialError, BrokenPipeError):
        raise
    except Exception as error:
        if is_disk_full(error):
            raise TabtrialError(
                "The disk is full. What was finished is safe: free some space, then repeat the command with --resume."
            ) from None
        if type(error).__module__.partition(".")[0] in STORE_LIBRARIES:
            raise TabtrialError(
                f"The MLflow or Optuna store failed: {redacted(error)[:MOST_ERROR_CHARACTERS]}"
            ) from None
        if isinstance(error, OSError):
            raise TabtrialError(f"A file operation failed: {redacted(error)}") from None
        raise


def library_versions() -> dict[str, str]:
    """The installed version of each library that can change a result. The report cites the first few."""
    from importlib import metadata

    return {name: found.version for name in LIBRARIES for found in metadata.distributions(name=name)}

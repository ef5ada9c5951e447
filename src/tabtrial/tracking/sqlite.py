"""Creating a local store safely, and following it when its folder moves.

MLflow has no call that changes where a run's files are, so this is the one module that writes to its tables.
"""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

import mlflow
import platformdirs
from filelock import FileLock

from tabtrial.tracking.environment import sqlite_uri

# A tag on MLflow's default experiment: the folder that the stored paths point into.
HOME_TAG = "tabtrial.folder"
# A new store is made as if in this folder, and `follow_move` then brings it to its own.
NO_FOLDER = "/empty"
# How long to wait for another process's write.
BUSY_SECONDS = 30
# MLflow stores absolute paths in these columns.
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def create(database: Path) -> None:
    """Make an empty store at this path, unless there is one."""
    if not database.exists():
        database.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=database.parent, prefix=".mlflow-", ignore_cleanup_errors=True) as scratch:
            new = Path(scratch, "new.db")
            _write_empty_store(new)
            # Processes that migrate one new file together crash, so it appears whole, and once.
            with FileLock(Path(tempfile.gettempdir(), f"tabtrial-store-{database.parent.stat().st_ino}.lock")):
                if not database.exists():
                    new.rename(database)


def _write_empty_store(path: Path) -> None:
    """MLflow's migrations take seconds, so their result is kept for the next new store."""
    template = platformdirs.user_cache_path("tabtrial") / f"empty-mlflow-{mlflow.__version__}.db"
    if template.exists():
        shutil.copyfile(template, path)
        return
    # A client never closes its file, so it works on another, which is then copied.
    migrated = path.with_name("migrated.db")
    client = mlflow.MlflowClient(sqlite_uri(migrated), sqlite_uri(migrated))
    client.set_experiment_tag("0", HOME_TAG, NO_FOLDER)
    with contextlib.closing(sqlite3.connect(migrated)) as connection:
        connection.execute("VACUUM INTO ?", [str(path)])
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("UPDATE experiments SET artifact_location = ?", [f"{NO_FOLDER}/mlruns/0"])
    with contextlib.suppress(OSError):
        template.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, f"{template}.{os.getpid()}")
        os.replace(f"{template}.{os.getpid()}", template)


def follow_move(database: Path) -> None:
    """Point every stored path at this folder, so that a copy never writes into its original."""
    here = database.parent.as_posix()
    with contextlib.closing(sqlite3.connect(database, timeout=BUSY_SECONDS)) as connection, connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'model_versions'").fetchone():
            return  # MLflow has yet to make its tables.
        found = connection.execute("SELECT value FROM experiment_tags WHERE key = ?", [HOME_TAG]).fetchone()
        if found and found[0] == here:
            return
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(
            "REPLACE INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, 0)", [HOME_TAG, here]
        )
        if not found:
            return  # The user made this store, so nothing says where it was.
        for table, column in PATH_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": _location(f"{found[0]}/mlruns/"), "new": _location(f"{here}/mlruns/")},
            )


def _location(path: str) -> str:
    # MLflow parses a location as a URI, whether or not it has a scheme.
    return path.replace("%", "%25").replace("#", "%23").replace("?", "%3F")


def artifact_location(folder: Path, name: str) -> str:
    """Where a local store in `folder` keeps the files of the experiment `name`."""
    return _location((folder / "mlruns" / "artifacts" / name).as_posix())

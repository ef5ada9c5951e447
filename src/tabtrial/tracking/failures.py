"""Telling apart the ways in which a store fails. Importing this does not import MLflow."""

import errno
import re
import sqlite3
from collections.abc import Iterator
from http import HTTPStatus

# A limit on file sizes shows in SQLite as an I/O error.
FULL_SQLITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# NumPy, shutil and a remote server give the cause only in words.
FULL_WORDS = re.compile(r"No space left|disk is full|quota exceeded|File too large|requested and \d+ written")

BUSY_SQLITE_CODES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
BUSY_MLFLOW_CODES = ("TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED", "DEADLINE_EXCEEDED")
BUSY_STATUSES = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)
# SQL's codes for a lost connection, a deadlock, too many connections and a server that is shutting down.
BUSY_SQL_STATES = ("08", "40", "53300", "57P0")
# The rest of SQLite's extended code only refines the cause.
PRIMARY_CODE_MASK = 0xFF


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that it wraps: MLflow and Optuna hide a driver's error inside a general one."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _sqlite_code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & PRIMARY_CODE_MASK


def is_disk_full(error: BaseException) -> bool:
    """Whether a write failed for want of space, be it a file's or a database's."""
    for cause in _causes(error):
        if getattr(cause, "errno", None) in FULL_ERRNOS or _sqlite_code(cause) in FULL_SQLITE_CODES:
            return True
    return bool(FULL_WORDS.search(str(error)))


def is_outage(error: BaseException) -> bool:
    """Whether the store was away or busy, so that the same call may succeed later.

    A refusal, a broken constraint or a full disk would only fail again, and is no outage.
    """
    import requests
    import sqlalchemy

    if is_disk_full(error):
        return False
    unreachable = (
        requests.ConnectionError,
        requests.Timeout,
        requests.exceptions.RetryError,
        requests.exceptions.ChunkedEncodingError,
    )
    for cause in _causes(error):
        if isinstance(cause, sqlalchemy.exc.DBAPIError):
            is_operational = isinstance(cause, sqlalchemy.exc.OperationalError)
            return cause.connection_invalidated or (is_operational and _is_database_away(cause.orig))
        if isinstance(cause, requests.HTTPError) and cause.response is not None:
            return cause.response.status_code in BUSY_STATUSES
        if isinstance(cause, unreachable):
            return not isinstance(cause, requests.exceptions.SSLError)
    return getattr(error, "error_code", None) in BUSY_MLFLOW_CODES


def _is_database_away(driver_error: BaseException) -> bool:
    if isinstance(driver_error, sqlite3.Error):
        return _sqlite_code(driver_error) in BUSY_SQLITE_CODES
    state = getattr(driver_error, "pgcode", None) or getattr(driver_error, "sqlstate", None)
    # Without a code, no server answered.
    return state is None or state.startswith(BUSY_SQL_STATES)


def is_missing(error: BaseException) -> bool:
    """Whether MLflow answered that there is no such run, model or version."""
    return getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST"


def is_forbidden(error: BaseException) -> bool:
    """Whether an MLflow server knows the user, but does not let them do this."""
    return getattr(error, "error_code", None) == "PERMISSION_DENIED"

"""Waiting out an outage of a store."""

import time
from collections.abc import Callable
from typing import TypeVar

import requests

from tabtrial.tracking.failures import BUSY_STATUSES, is_outage

# Long enough for a server to be restarted or upgraded.
LONGEST_OUTAGE_SECONDS = 600
PAUSE_SECONDS = 1
# A server can be back by the time it is asked how it is, so a failure that may have been an outage is repeated.
MOST_DOUBTFUL_TRIES = 3
# A server under load is slow to answer, but not this slow.
HEALTH_TIMEOUT_SECONDS = 20

_T = TypeVar("_T")


def retry_during_outage(attempt: Callable[[], _T], uri: str, before_repeat: Callable[[], None] = lambda: None) -> _T:
    """The result of `attempt`, which is repeated for as long as the store at `uri` is away. Other failures are raised.

    A write whose answer was lost may have landed, so `attempt` must look for it before it writes.
    """
    started = time.monotonic()
    n_doubtful = 0
    while True:
        try:
            return attempt()
        except Exception as error:
            if time.monotonic() - started > LONGEST_OUTAGE_SECONDS:
                raise
            if not is_outage(error):
                # MLflow's client reports a proxy's "bad gateway" under the code for a fault of the server's own.
                if not uri.startswith("http") or getattr(error, "error_code", None) != "INTERNAL_ERROR":
                    raise
                if _answers(uri):
                    n_doubtful += 1
                if n_doubtful >= MOST_DOUBTFUL_TRIES:
                    raise
        before_repeat()
        time.sleep(PAUSE_SECONDS)


def health_status(uri: str) -> int:
    """The HTTP status of an MLflow server's health page. Raises what `requests` does if nothing answers."""
    return int(requests.get(f"{uri.rstrip('/')}/health", timeout=HEALTH_TIMEOUT_SECONDS).status_code)


def _answers(uri: str) -> bool:
    try:
        return health_status(uri) not in BUSY_STATUSES
    except requests.RequestException as error:
        return not is_outage(error)

"""The errors that users are meant to read."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

# So that a message stays readable whatever the data holds.
LONGEST_QUOTED_VALUE = 80
MOST_LISTED_CHOICES = 20
# How alike, from 0 to 1, a known name must be to be suggested.
LEAST_LIKENESS = 0.5


class TabtrialError(Exception):
    """A failure with a known cause. The command line prints the message, without a traceback."""


class InputError(TabtrialError, ValueError):
    """The data or the options are at fault."""


class InputWarning(UserWarning):
    """Rows were scored, but some are unlike the training rows. The message names the column and gives a count."""


class NotPromotedError(TabtrialError):
    """Promotion was required, but the gate refused it. The version is registered, and `result` describes it."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class DriftError(TabtrialError):
    """`monitor` found drift, and was told to fail on it. The batch is logged, and `result` describes it."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def redacted(text: object) -> str:
    """Without the credentials in any address."""
    return re.sub(r"://[^/\s]*@", "://***@", str(text))


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first values, quoted for a message, and a count of the rest."""
    texts = [repr(value)[:LONGEST_QUOTED_VALUE] for value in values]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among the `known`. It suggests the nearest, and lists them."""
    names = [str(option) for option in known]
    by_lower = {option.lower(): option for option in names}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower, n=1, cutoff=LEAST_LIKENESS)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    choices = f"Choose from: {listed(names, MOST_LISTED_CHOICES)}." if names else "There is none yet."
    return InputError(f"Unknown {what} {name!r}.{hint} {choices}")

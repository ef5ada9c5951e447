"""A name's versions, and which of them is the champion."""

from typing import TYPE_CHECKING, Any

from tabtrial import config
from tabtrial.signatures import KeywordsOf
from tabtrial.tracking.environment import explained_failures

if TYPE_CHECKING:
    pass


@explained_failures()
def versions(name: str) -> dict[str, Any]:
    """List a name's registered versions, and who moved its aliases, when and why.

    Parameters
    ----------
    name : str
        The name that was given to `run`.

    Returns
    -------
    dict
        "versions", oldest first, each with its "aliases", "test" score and the gate's "reason"; and "history".

    Examples
    --------
    >>> tabtrial.versions("patients")["versions"][0]["version"]
    1
    """
    from tabtrial.commands import catalogue

    return catalogue.versions(name)


@KeywordsOf(config.PromoteOptions).on_version
@explained_failures()
def promote(name: str, version: int, **options: Any) -> dict[str, Any]:
    """Make a version the champion, if it passes the gate or `force` is given. A running server must be restarted.

    Parameters
    ----------
    name : str
        The name that was given to `run`.
    version : int
        The version's number.

    Returns
    -------
    dict
        "name", "version", whether it was "promoted", and the "reason".

    Examples
    --------
    >>> tabtrial.promote("patients", 2, force=True, reason="reviewed")["promoted"]
    True
    """
    from tabtrial.registry import promotion

    return promotion.promote(name, version, config.PromoteOptions.parse(options))


@explained_failures()
def rollback(name: str, reason: str | None = None) -> dict[str, Any]:
    """Return to the previous champion. Calling it again goes further back.

    Parameters
    ----------
    name : str
        The name that was given to `run`.
    reason : str
        Why, for the history.

    Returns
    -------
    dict
        As for `promote`.

    Examples
    --------
    >>> tabtrial.rollback("patients", reason="worse on the new ward")["version"]
    1
    """
    from tabtrial.registry import promotion

    return promotion.rollback(name, reason)

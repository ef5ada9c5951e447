"""What a name's searches have left in the store."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabtrial import config
from tabtrial.options import FilePath
from tabtrial.signatures import KeywordsOf
from tabtrial.tracking.environment import explained_failures

if TYPE_CHECKING:
    pass


@explained_failures()
def leaderboard(name: str) -> list[dict[str, Any]]:
    """Rank the studies of a name's latest search. The search selected on these scores, so they are optimistic.

    Parameters
    ----------
    name : str
        The name that was given to `run`.

    Returns
    -------
    list of dict
        One for each study, best first: its "best" trial, that trial's "cv" score, the "default" configuration's, and
        the counts of "trials", "pruned" and "failed".

    Examples
    --------
    >>> tabtrial.leaderboard("patients")[0]["metric"]
    'log_loss'
    """
    from tabtrial.commands import catalogue

    return catalogue.leaderboard(name)


@KeywordsOf(config.ReportOptions).on_report
@explained_failures()
def export_report(name: str, output: FilePath | None = None, **options: Any) -> Path:
    """Write a search's report, or another command's page, with its figures and tables in a folder beside it.

    An earlier export's files are removed from that folder. Your own are neither removed nor overwritten.

    Parameters
    ----------
    name : str
        A name, for its latest page; a version, as "NAME@champion" or "models:/NAME/3"; or "runs:/" and the "run_id"
        of any result.
    output : path
        The HTML file to write (default: NAME-report.html, or NAME-v3-report.html).

    Returns
    -------
    pathlib.Path
        The HTML file.

    Examples
    --------
    >>> tabtrial.export_report("patients", "paper.html").name
    'paper.html'
    >>> _ = tabtrial.evaluate("patients", later)
    >>> tabtrial.export_report("patients", of="evaluate").name
    'patients-evaluate-report.html'
    """
    from tabtrial.commands import export_report as command

    return command.export_report(name, Path(output) if output else None, config.ReportOptions.parse(options).of)


@explained_failures()
def searches(name: str) -> list[dict[str, Any]]:
    """List a name's searches side by side. Scores on different data are not comparable; the gate compares fairly.

    Parameters
    ----------
    name : str
        The name that was given to `run`.

    Returns
    -------
    list of dict
        One for each search, oldest first: its "status", "version" and "aliases", a digest of its "data", its "winner",
        its "test" score, the optimistic "cv" score, its "options" and its "run_id".

    Examples
    --------
    >>> [search["version"] for search in tabtrial.searches("patients")]
    [1, 2]
    """
    from tabtrial.commands import catalogue

    return catalogue.searches(name)


@KeywordsOf(config.PruneOptions).on_name
@explained_failures()
def prune(name: str, **options: Any) -> dict[str, Any]:
    """Show which searches nothing needs, and with `yes`, delete them for good with their trials and versions.

    What an alias, a rollback, another name or `resume` needs is always kept.

    Parameters
    ----------
    name : str
        The name that was given to `run`.

    Returns
    -------
    dict
        The unneeded "searches" and the "bytes" of their files, whether they were "deleted", and those "kept".

    Examples
    --------
    >>> tabtrial.prune("patients")["deleted"]
    False
    """
    from tabtrial.commands import prune as command

    return command.prune(name, config.PruneOptions.parse(options).yes)

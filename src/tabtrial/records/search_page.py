"""A search's name and description in MLflow, from its start to any of its ends."""

import re
from collections.abc import Collection, Sequence

from tabtrial.data.findings import counted
from tabtrial.metrics.base import Metric
from tabtrial.predictor.errors import InputError, TabtrialError, redacted
from tabtrial.records.study_page import progress_of, states_of
from tabtrial.records.trial_page import cv_score
from tabtrial.registry.gate import Verdict
from tabtrial.report import sentences
from tabtrial.report.document import shown
from tabtrial.search.cache import TrialRecord
from tabtrial.search.selection import leaderboard
from tabtrial.tracking.addresses import artifact_file, run_page, version_page
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.failures import is_disk_full
from tabtrial.tracking.markdown import bullets, escaped, link, paragraphs
from tabtrial.tracking.recorder import Recorder
from tabtrial.tracking.registry import ModelVersion
from tabtrial.tracking.store import Run
from tabtrial.training.testing import TestedModel

# The number, and then how it ended. A name of another form is a user's or an earlier release's, and is left alone.
NAME = re.compile(r"search (\d+)(: (failed|interrupted|\S+ \S+))?")
REPORT_FILE = "report.html"
PROGRESS_FILE = "report/progress.svg"
RESUME = "To go on, repeat the command with `--resume`, in the same folder."


def next_name(earlier: Sequence[Run]) -> str:
    """The name of a new search, after these of its experiment."""
    numbers = [int(found[1]) for run in earlier if (found := NAME.fullmatch(run.info.run_name))]
    return f"search {max([len(earlier), *numbers]) + 1}"


def _renamed(run: Run, outcome: str = "") -> str:
    """Empty if the name must stay."""
    found = NAME.fullmatch(run.info.run_name)
    if not found:
        return ""
    return f"search {found[1]}: {outcome}" if outcome else f"search {found[1]}"


def running(run: Run) -> Entry:
    """For a search that starts, or starts again."""
    text = "This search is under way, unless its process was killed. Its trials appear below it as they end."
    return Entry(name=_renamed(run), description=text)


def abandoned(run: Run) -> Entry:
    """For a search that was interrupted or killed, once a later one has taken its place."""
    text = "**Interrupted.** A later search has taken its place, so it can no longer be resumed. Its trials are kept."
    return Entry(name=_renamed(run, "interrupted"), description=text)


def stopped(run: Run, error: BaseException, records: Sequence[TrialRecord], metric: Metric) -> Entry:
    """For a search that `error` ended after these trials."""
    if isinstance(error, Exception):
        name = _renamed(run, "failed")
        opening = f"**Failed.** {_cause(error)}"
    else:
        name = _renamed(run, "interrupted")
        opening = f"**Interrupted** by Ctrl-C or a signal. {RESUME}"
    so_far = "No trial had ended."
    if records:
        so_far = f"It had made {counted(len(records), 'trial')}: {states_of(records)}."
    if complete := [record for record in records if record.state == "complete"]:
        best = min(complete, key=lambda record: record.rank)
        so_far += f" The best was {escaped(best.name)}, with {cv_score(best, metric)}, which is optimistic."
    return Entry(series=progress_of(records, metric), name=name, description=paragraphs(opening, so_far))


def _cause(error: Exception) -> str:
    if is_disk_full(error):
        return f"The disk was full. {RESUME}"
    # These tell of trials and files. A refusal of input, or a library's message, may quote a subject's cell.
    if isinstance(error, TabtrialError) and not isinstance(error, InputError):
        return escaped(redacted(error))
    return (
        f"The error was {escaped(type(error).__name__)}. Its message went to whoever ran the search, and is not kept "
        "here because it might quote the data."
    )


def finished(
    run: Run, tested: TestedModel, version: ModelVersion, verdict: Verdict, recorder: Recorder, files: Collection[str]
) -> Entry:
    """For a search whose version has been judged. `files` are the paths of its artifacts."""
    found = tested.assessment
    metric = found.metric
    score = found.scores.get(metric.name)
    outcome = "became the champion" if verdict.promoted else "was not promoted"
    cautions = sentences.cautions(tested)
    # The page shows only the first three lines, until it is asked for more.
    first_line = headline(tested, version, recorder)
    if cautions:
        first_line += f" · **{counted(len(cautions), 'caution')}**"
    description = paragraphs(
        first_line,
        f"When this search ended, version {version.version} {outcome}: {escaped(verdict.reason)}.",
        bullets(f"**Caution:** {escaped(caution)}" for caution in cautions),
        f"{escaped(sentences.what_won(tested))} The brackets hold a 95% interval.",
        _leaderboard(tested, recorder),
        f"![Progress]({artifact_file(run, PROGRESS_FILE)})" if PROGRESS_FILE in files else "",
    )
    return Entry(
        series=progress_of(recorder.records, metric),
        name=_renamed(run, "" if score is None else f"{shown(score)} {metric.name}"),
        description=description,
    )


def headline(tested: TestedModel, version: ModelVersion, recorder: Recorder) -> str:
    """The score to quote, and the links to the report, the winner and the version."""
    found = tested.assessment
    score = found.estimates[found.metric.name] if found.metric.name in found.scores else "not defined"
    parts = [f"**Test {escaped(found.metric.name)} {score}**", *result_links(tested, recorder)]
    if recorder.store.has_one_ui:
        parts.append(link(f"Version {version.version}", version_page(version.name, version.version)))
    return " · ".join(parts)


def result_links(tested: TestedModel, recorder: Recorder) -> list[str]:
    """To the report, and to the winning trial if it has a run."""
    links = [link("Report", run_page(recorder.search, REPORT_FILE))]
    winner = tested.model.winner.record.name
    if run := recorder.trial_run(winner):
        links.append(link(f"Winner: {winner}", run_page(run)))
    return links


def _leaderboard(tested: TestedModel, recorder: Recorder) -> str:
    winner = tested.model.winner
    metric = tested.assessment.metric
    items = []
    for line in leaderboard(winner, metric):
        records = winner.studies[line["study"]]
        # An extended search's ensembles have studies with other names, such as blend.2.
        study = recorder.study_run(records[0].study)
        name = link(line["study"], run_page(study)) if study else escaped(line["study"])
        items.append(f"{name}: {shown(line['cv']) or 'no score'} ({states_of(records)})")
    # MLflow draws a table with no space between its columns.
    return paragraphs(f"Each study's best cross-validated {escaped(metric.name)}, which is optimistic:", bullets(items))

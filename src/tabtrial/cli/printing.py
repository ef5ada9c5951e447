"""Results as text."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from tabtrial.commands.result import leaderboard_text, scores_frame, text_table
from tabtrial.report.document import Grid, Text, shown
from tabtrial.report.export_folder import folder_of

# So that a column's description fits one line of a terminal.
MOST_LEVELS = 4
LONGEST_LEVEL = 20
# These parameters of a search have columns of their own.
SHOWN_APART = ("data_fingerprint", "training_rows", "metric")


def inspection(found: dict[str, Any]) -> str:
    """A line for each column, the target's balance, and the findings."""
    lines = []
    for name, column in found["columns"].items():
        lines.append([name, column["kind"], column["missing"], _use_of(name, found), _values_of(column)])
    table = pd.DataFrame(lines, columns=["column", "kind", "missing", "used", "values"])
    parts = [f"{found['rows']:,} rows, {len(lines):,} columns", text_table(table)]
    if "target" in found:
        parts.append(_about_target(found))
    findings = "".join(f"\n  [{finding['severity']}] {finding['message']}" for finding in found["findings"])
    parts.append(f"Findings:{findings or ' none'}")
    return "\n\n".join(parts)


def _use_of(name: str, found: dict[str, Any]) -> str:
    if name == found.get("target"):
        return "target"
    if name == found.get("event"):
        return "event"
    if name in found["ignored"]:
        return f"no: {found['ignored'][name]}"
    return "yes"


def _values_of(column: dict[str, Any]) -> str:
    if "counts" in column:
        commonest = list(column["counts"].items())[:MOST_LEVELS]
        levels = ", ".join(f"{level[:LONGEST_LEVEL]} ({count:,})" for level, count in commonest)
        distinct = f"{column['levels']:,} distinct"
        return f"{distinct}: {levels}" if levels else distinct
    if "first" in column:
        return f"{column['first']} to {column['last']}"
    if column.get("mean") is not None:
        return f"mean {shown(column['mean'])}"
    return ""


def _about_target(found: dict[str, Any]) -> str:
    text = f"Target {found['target']!r}: {found['task']}"
    if "event" in found:
        text += f", risk of {found['event']} = {found['positive']!r} by {', '.join(found['horizons'])}"
    elif "positive" in found:
        text += f", positive class {found['positive']!r}"
    for label, count in found["columns"][found["target"]].get("counts", {}).items():
        text += f"\n  {label}: {count:,} ({count / found['rows']:.1%})"
    return text


def evaluation(found: dict[str, Any]) -> str:
    """The summary, the scores and the cautions of an external cohort."""
    table = text_table(scores_frame(found["test"], found["intervals"]))
    cautions = [f"CAUTION: {text}" for text in found["cautions"]]
    return "\n".join([*found["summary"], "", table, "", *cautions, _where(found)])


def monitoring(found: dict[str, Any]) -> str:
    """The verdict on a batch, and what has changed."""
    verdict, *details = found["summary"]
    return "\n".join([verdict, *(f"  - {line}" for line in details), _where(found)])


def searches(lines: list[dict[str, Any]]) -> str:
    """A line for each search, with the options in which they differ."""
    if not lines:
        return "There are no searches."
    options = pd.DataFrame([line["options"] for line in lines]).fillna("")
    varied = [key for key in options if options[key].nunique() > 1 and key not in SHOWN_APART]
    rows = []
    for line in lines:
        differing = " ".join(f"{key}={line['options'][key]}" for key in varied if key in line["options"])
        rows.append(line | {"aliases": ", ".join(line["aliases"]), "options": differing})
    table = text_table(pd.DataFrame(rows, dtype=object).drop(columns="run_id"))
    return f"{table}\n\nEach search selected on cv, so quote test. Scores on different data are not comparable."


def pruning(found: dict[str, Any]) -> str:
    """What was or would be deleted, and why the rest is kept."""
    parts = ["Nothing can be freed."]
    if found["searches"]:
        verb = "Deleted" if found["deleted"] else "With --yes, this would delete"
        table = text_table(pd.DataFrame(found["searches"]))
        parts = [f"{verb} these searches for good, with {found['bytes'] / 1e6:,.1f} MB of files\n{table}"]
    if found["kept"]:
        parts.append(f"Kept\n{text_table(pd.DataFrame(found['kept']))}")
    return "\n\n".join([*parts, *found["notes"]])


def exported(path: Path) -> str:
    """Where a report was written."""
    return f"Wrote {path}, and its figures and tables in {folder_of(path)}"


def _where(found: dict[str, Any]) -> str:
    """A result's page, and the command that exports it."""
    return f"Report: {found['report']}\nTo export it: tabtrial report runs:/{found['run_id']}"


def comparison(found: dict[str, Any]) -> str:
    """The ranked results of `compare`, its paired tests, and what they mean."""
    from tabtrial.commands.compare import results_frame, tests_grids

    results = text_table(results_frame(found["results"], found["metric"]))
    parts = [
        f"Means over {found['folds']} folds that the tuning never saw, with 95% intervals\n{results}",
        *(f"{grid.caption}\n{text_table(grid.frame)}" for grid in tests_grids(found)),
        "\n".join([*found["summary"], *(f"CAUTION: {text}" for text in found["cautions"])]),
    ]
    return "\n\n".join([*parts, _where(found)])


def features(found: dict[str, Any]) -> str:
    """The text and the tables of the report of `features`."""
    from tabtrial.commands.features import features_document

    parts = []
    for heading, blocks in features_document(found, []).sections.items():
        parts += [f"{heading}: {block.text}" for block in blocks if isinstance(block, Text)]
        parts += [
            f"{heading}: {block.caption}\n{text_table(block.frame)}" for block in blocks if isinstance(block, Grid)
        ]
    return "\n\n".join([*parts, _where(found)])


def versions(found: dict[str, Any]) -> str:
    """The versions that can be used, those whose files are gone, and the moves of the aliases."""
    parts = []
    for heading, lines in (("Versions", found["versions"]), ("Gone", found["gone"])):
        if lines:
            table = pd.DataFrame([line | {"aliases": ", ".join(line["aliases"])} for line in lines])
            parts.append(f"{heading}\n{text_table(table.drop(columns='run_id'))}")
    if found["history"]:
        parts.append(f"History\n{text_table(pd.DataFrame(found['history']))}")
    return "\n\n".join(parts) or f"{found['name']!r} has no versions."


def promotion(found: dict[str, Any]) -> str:
    """Whether a version became the champion, and why."""
    version = f"Version {found['version']} of {found['name']!r}"
    if found["promoted"]:
        return f"{version} is the champion: {found['reason']}."
    return f"{version} was not promoted: {found['reason']}. To promote it regardless, pass --force."


# By command.
WRITERS: dict[str, Callable[[Any], str]] = {
    "run": repr,
    "inspect": inspection,
    "evaluate": evaluation,
    "monitor": monitoring,
    "searches": searches,
    "prune": pruning,
    "leaderboard": leaderboard_text,
    "report": exported,
    "compare": comparison,
    "features": features,
    "versions": versions,
    "promote": promotion,
    "rollback": promotion,
}

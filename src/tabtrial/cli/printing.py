"""Results as text."""

from typing import Any

import pandas as pd

from tabtrial.commands.result import scores_frame, text_table
from tabtrial.report.document import Grid, Text, shown


def inspection(found: dict[str, Any]) -> str:
    lines = []
    for name, column in found["columns"].items():
        if "counts" in column:
            common = ", ".join(f"{level[:20]} ({count:,})" for level, count in list(column["counts"].items())[:4])
            about = f"{column['levels']:,} distinct" + f": {common}" * bool(common)
        else:
            about = f"mean {shown(column['mean'])}" if column.get("mean") is not None else ""
            about = f"{column['first']} to {column['last']}" if "first" in column else about
        use = (
            "target"
            if name == found.get("target")
            else f"no: {found['ignored'][name]}"
            if name in found["ignored"]
            else "yes"
        )
        lines.append([name, column["kind"], column["missing"], use, about])
    parts = [
        f"{found['rows']:,} rows, {len(lines):,} columns",
        text_table(pd.DataFrame(lines, columns=["column", "kind", "missing", "used", "values"])),
    ]
    if "target" in found:
        counts = found["columns"][found["target"]].get("counts", {})
        positive = f", positive class {found['positive']!r}" if "positive" in found else ""
        balance = "".join(f"\n  {label}: {count:,} ({count / found['rows']:.1%})" for label, count in counts.items())
        parts.append(f"Target {found['target']!r}: {found['task']}{positive}{balance}")
    findings = "".join(f"\n  [{finding['severity']}] {finding['message']}" for finding in found["findings"])
    return "\n\n".join([*parts, f"Findings:{findings or ' none'}"])


def evaluation(found: dict[str, Any]) -> str:
    table = text_table(scores_frame(found["test"], found["intervals"]))
    return "\n".join(
        [
            *found["summary"],
            "",
            table,
            "",
            *(f"CAUTION: {text}" for text in found["cautions"]),
            f"Report: {found['report']}",
        ]
    )


def comparison(found: dict[str, Any]) -> str:
    from tabtrial.commands.compare import results_frame

    return (
        f"Means over {found['folds']} folds that the tuning never saw, with 95% intervals\n"
        f"{text_table(results_frame(found['results'], found['metric']))}\n\n"
        f"Corrected paired tests of {found['metric']}, a minus b\n{text_table(pd.DataFrame(found['tests']))}\n\n"
        f"Report, with each class's scores and a figure: {found['report']}"
    )


def features(found: dict[str, Any]) -> str:
    from tabtrial.commands.features import features_document

    parts = []
    for heading, blocks in features_document(found, []).sections.items():
        parts += [f"{heading}: {block.text}" for block in blocks if isinstance(block, Text)]
        parts += [
            f"{heading}: {block.caption}\n{text_table(block.frame)}" for block in blocks if isinstance(block, Grid)
        ]
    return "\n\n".join([*parts, f"Report: {found['report']}"])


def versions(found: dict[str, Any]) -> str:
    parts = []
    for heading, lines in (("Versions", found["versions"]), ("Gone", found["gone"])):
        if lines:
            table = pd.DataFrame([line | {"aliases": ", ".join(line["aliases"])} for line in lines])
            parts.append(f"{heading}\n{text_table(table.drop(columns='run_id'))}")
    if found["history"]:
        parts.append(f"History\n{text_table(pd.DataFrame(found['history']))}")
    return "\n\n".join(parts) or f"{found['name']!r} has no versions."


def promotion(found: dict[str, Any]) -> str:
    outcome = "is the champion" if found["promoted"] else "was not promoted"
    advice = "" if found["promoted"] else " To promote it regardless, pass --force."
    return f"Version {found['version']} of {found['name']!r} {outcome}: {found['reason']}.{advice}"

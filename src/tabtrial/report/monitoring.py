"""What `monitor` found, in words and as a page."""

from typing import Any

import pandas as pd

from tabtrial.data.drift import LARGE, MODERATE, TOO_FEW
from tabtrial.data.findings import counted
from tabtrial.data.monitoring import DRIFTED, EXPECTED, NOT_CHECKED
from tabtrial.notation import number
from tabtrial.predictor.errors import listed
from tabtrial.report import figures
from tabtrial.report.cohorts import page_title
from tabtrial.report.document import CELL_DIGITS, Block, Bullets, Document, Figure, Grid, Text

# The page's table has them all.
MOST_DESCRIBED_COLUMNS = 15
COLUMN_HEADINGS = {
    "drift": "Drift",
    "index": "Stability index",
    "direction": "Direction",
    "median_before": "Median in training",
    "median_now": "Median now",
    "missing_before": "Missing or unseen in training",
    "missing_now": "Missing or unseen now",
    "change": "Change",
}
OUTPUT_HEADINGS = {"drift": "Drift", "before": "Mean in training", "now": "Mean now", "shift": "Standard deviations"}
COLUMNS_CAPTION = (
    "The population stability index is moderate from 0.1 and large from 0.25, if it is beyond chance. "
    "A figure that would describe fewer than five subjects is left blank."
)
OUTPUTS_CAPTION = "The mean of each output, beside its mean over the training rows' out-of-fold predictions."


def summary(found: dict[str, Any]) -> list[str]:
    """The verdict, then a sentence for each change and for each thing that could not be checked."""
    columns = found["columns"]
    verdicts = {"drift": "there is drift", "none": "no drift was found", TOO_FEW: TOO_FEW}
    batch = f"{counted(found['rows'], 'row')} of {found['cohort']}"
    subject = f"{batch} against version {found['version']} of {found['name']}, on {found['date']}"
    lines = [f"{subject}: {verdicts[found['status']]}."]
    changed = [*found["drifted"], *(name for name, line in columns.items() if line["drift"] == EXPECTED)]
    for name in changed[:MOST_DESCRIBED_COLUMNS]:
        line = columns[name]
        lines.append(f"{name}: {line['direction']} ({line['drift']}): {line['change']}.")
    if len(changed) > MOST_DESCRIBED_COLUMNS:
        lines.append(f"The page has {counted(len(changed) - MOST_DESCRIBED_COLUMNS, 'more column')} with a change.")
    for name, line in found["predictions"].items():
        if line["drift"] in DRIFTED:
            span = abs(line["now"] - line["before"])
            before, now = (number(line[key], CELL_DIGITS, span) for key in ("before", "now"))
            lines.append(f"The mean {name} went from {before} to {now} ({line['drift']}).")
    if unsure := [name for name, line in (columns | found["predictions"]).items() if line["drift"] == TOO_FEW]:
        lines.append(f"Too few rows, here or in training, to tell whether these have drifted: {listed(unsure)}.")
    if any(line["drift"] == NOT_CHECKED for line in found["predictions"].values()):
        lines.append(
            "This version is from an earlier release and holds no record of its predictions, so their drift was not "
            "checked. Their means are logged, and can be compared from batch to batch."
        )
    return lines


def page(found: dict[str, Any]) -> Document:
    """The summary, the columns with the largest index first, and the predictions."""
    verdict, *details = found["summary"]
    indexes = {name: line["index"] for name, line in found["columns"].items() if line["index"] is not None}
    about_columns: list[Block] = []
    if indexes:
        largest = dict(list(indexes.items())[:MOST_DESCRIBED_COLUMNS])
        figure = figures.bars(largest, "The largest changes", "Stability index", {"Moderate": MODERATE, "Large": LARGE})
        about_columns.append(Figure("stability", figure))
    about_columns.append(Grid("drift", _table(found["columns"], "Column", COLUMN_HEADINGS), COLUMNS_CAPTION))
    sections: dict[str, list[Block]] = {"Summary": [Text(verdict), Bullets(details, found["status"] != "none")]}
    if found["predictions"]:
        table = _table(found["predictions"], "Output", OUTPUT_HEADINGS)
        sections["Predictions"] = [Grid("predictions", table, OUTPUTS_CAPTION)]
    return Document(page_title(found, "monitoring of"), sections | {"Columns": about_columns})


def _table(lines: dict[str, dict[str, Any]], first: str, headings: dict[str, str]) -> pd.DataFrame:
    rows = [[name, *(line.get(key) for key in headings)] for name, line in lines.items()]
    return pd.DataFrame(rows, columns=[first, *headings.values()], dtype=object)

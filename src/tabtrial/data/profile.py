"""Summaries of columns that reveal no subject: for `inspect` and the report."""

from typing import Any

import numpy as np
import pandas as pd

from tabtrial.data.encoding import MOST_READABLE_LEVELS
from tabtrial.data.serials import are_years
from tabtrial.data.table import Table
from tabtrial.notation import number, percent
from tabtrial.privacy import FEWEST_LEVEL_SUBJECTS, FEWEST_SUMMARISED_SUBJECTS, are_enough

# Quartiles of this many rows are exact enough.
MOST_SAMPLED_ROWS = 50_000
# The table must fit a page.
MOST_SHOWN_LEVELS = 8
MOST_SHOWN_CLASSES = 6
SHOWN_DIGITS = 4


def as_date(days: float) -> str:
    """Days since 1970 as a date in the form 2024-03-31."""
    return str(np.datetime64(int(np.floor(days)), "D"))


def describe_column(kind: str, values: pd.Series) -> dict[str, Any]:
    """What `inspect` shows. It is printed and never stored, so it may quote levels."""
    known = _known(values)
    described: dict[str, Any] = {"kind": kind, "missing": len(values) - len(known)}
    if kind == "number":
        return described | {"mean": float((known / len(known)).sum()) if len(known) else None}
    if kind == "date":
        if not len(known):
            return described
        return described | {"first": as_date(known.min()), "last": as_date(known.max())}
    counts = known.value_counts()
    shown = counts.head(0 if kind == "text" else MOST_READABLE_LEVELS)
    return described | {"levels": len(counts), "counts": {str(level): int(count) for level, count in shown.items()}}


def summary_by_outcome(table: Table, names: list[str]) -> pd.DataFrame:
    """A paper's first table: the median and quartiles, or the counts, of each column for each outcome.

    A level or an outcome of too few subjects is left out, and so is what would give it away by subtraction.
    """
    outcomes = table.outcomes
    subjects = outcomes.subjects
    parts = {"All": np.ones(len(outcomes), bool)}
    if len(table.target.classes) <= MOST_SHOWN_CLASSES:
        classes = outcomes.task.class_codes(outcomes)
        described = _shown_codes(classes, subjects, FEWEST_SUMMARISED_SUBJECTS)
        for code, label in enumerate(table.target.classes):
            if code in described:
                parts[f"{table.target.name} = {label}"] = classes == code
    lines = [["Rows", "", *(f"{rows.sum():,}" for rows in parts.values()), ""]]
    for name in names:
        values = table.frame[name]
        kind = table.columns[name].kind
        missing = f"{values.isna().sum():,}"
        if kind in ("number", "date") and not table.columns[name].yes_no:
            quartiles = [_quartiles(values.to_numpy()[rows], subjects[rows], kind) for rows in parts.values()]
            lines.append([name, "median [quartiles]", *quartiles, missing])
            continue
        codes, levels = pd.factorize(values)
        shown = []
        if kind != "text" and len(levels) <= MOST_READABLE_LEVELS:
            shown = _shown_codes(codes, subjects, FEWEST_LEVEL_SUBJECTS)[:MOST_SHOWN_LEVELS]
        for place, code in enumerate(shown):
            hits = codes == code
            shares = [f"{hits[rows].sum():,} ({percent(hits[rows].mean())})" for rows in parts.values()]
            label = f"{levels[code]:g}" if kind == "number" else levels[code]
            lines.append([name, label, *shares, "" if place else missing])
        if not shown:
            # By outcome, even this count would tell the outcome of a level's only subject.
            lines.append([name, "distinct values", f"{len(levels):,}", *[""] * (len(parts) - 1), missing])
    return pd.DataFrame(lines, columns=["Column", "Statistic or level", *parts, "Missing"])


def _known(values: pd.Series) -> Any:
    if values.dtype.kind != "f":
        return values.dropna()
    numbers = values.to_numpy()
    return numbers[~np.isnan(numbers)]


def _shown_codes(codes: np.ndarray, subjects: np.ndarray, fewest: int) -> list[int]:
    """The codes whose rows may be described, the commonest first. The rows left over are none, or enough too."""
    counts = np.bincount(codes[codes >= 0])
    order = np.argsort(-counts, kind="stable").tolist()
    shown = [code for code in order if are_enough(subjects[codes == code], fewest)]
    left_over = subjects[~np.isin(codes, shown)]
    if len(left_over) and not are_enough(left_over, fewest):
        return shown[:-1]
    return shown


def _quartiles(values: np.ndarray, subjects: np.ndarray, kind: str) -> str:
    known = values[~np.isnan(values)]
    if not are_enough(subjects[~np.isnan(values)]):
        return "too few"
    low, middle, high = np.quantile(known[:: len(known) // MOST_SAMPLED_ROWS + 1], [0.25, 0.5, 0.75])
    if kind == "date":
        return f"{as_date(middle)[:7]} [{as_date(low)[:7]} to {as_date(high)[:7]}]"
    if are_years(known):
        return f"{middle:g} [{low:g} to {high:g}]"
    median, lower, upper = (number(each, SHOWN_DIGITS, span=high - low) for each in (middle, low, high))
    return f"{median} [{lower} to {upper}]"

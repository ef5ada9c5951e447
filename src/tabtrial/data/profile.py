"""Summaries of columns that reveal no row: for `inspect`, the report and drift."""

from typing import Any

import numpy as np
import pandas as pd

from tabtrial.data.encoding import MOST_READABLE_LEVELS
from tabtrial.data.privacy import FEWEST_LEVEL_SUBJECTS
from tabtrial.data.table import Table
from tabtrial.predictor.columns import Column
from tabtrial.predictor.schema import Schema

FEWEST_SUMMARISED_ROWS, MOST_SAMPLED_ROWS, MOST_SHOWN_LEVELS, DRIFT_BINS = 5, 50_000, 8, 10


def as_date(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))


def describe_column(kind: str, values: pd.Series) -> dict[str, Any]:
    """What `inspect` shows. It is printed and never stored, so it may quote levels."""
    known = values.dropna() if kind in ("category", "text") else values.to_numpy()[~np.isnan(values.to_numpy())]
    described: dict[str, Any] = {"kind": kind, "missing": len(values) - len(known)}
    if kind == "number":
        return described | {"mean": float((known / len(known)).sum()) if len(known) else None}
    if kind == "date":
        return described | ({"first": as_date(known.min()), "last": as_date(known.max())} if len(known) else {})
    counts = known.value_counts()
    shown = counts.head(0 if kind == "text" else MOST_READABLE_LEVELS)
    return described | {"levels": len(counts), "counts": {str(level): int(count) for level, count in shown.items()}}


def summary_by_outcome(table: Table, names: list[str]) -> pd.DataFrame:
    """A paper's first table: the median and quartiles, or the counts, of each column for each outcome."""
    parts = {"All": np.ones(len(table.y), bool)}
    if 0 < len(table.target.classes) <= 6:
        parts |= {f"{table.target.name} = {label}": table.y == i for i, label in enumerate(table.target.classes)}
    lines = [["Rows", "", *(f"{rows.sum():,}" for rows in parts.values()), ""]]
    for name in names:
        values, kind = table.frame[name], table.columns[name].kind
        missing = f"{values.isna().sum():,}"
        if kind in ("number", "date") and not table.columns[name].yes_no:
            quartiles = [_quartiles(values.to_numpy()[rows], kind) for rows in parts.values()]
            lines.append([name, "median [quartiles]", *quartiles, missing])
        elif kind == "text" or len(counts := values.value_counts()) > MOST_READABLE_LEVELS:
            lines.append(
                [name, "distinct values", *(f"{values[rows].nunique():,}" for rows in parts.values()), missing]
            )
        else:
            for place, level in enumerate(counts[counts >= FEWEST_LEVEL_SUBJECTS].index[:MOST_SHOWN_LEVELS]):
                hits = (values == level).to_numpy()
                shares = [f"{hits[rows].sum():,} ({hits[rows].mean():.0%})" for rows in parts.values()]
                lines.append([name, f"{level:g}" if kind == "number" else level, *shares, "" if place else missing])
    return pd.DataFrame(lines, columns=["Column", "Statistic or level", *parts, "Missing"])


def _quartiles(values: np.ndarray, kind: str) -> str:
    known = values[~np.isnan(values)]
    if len(known) < FEWEST_SUMMARISED_ROWS:
        return "too few"
    low, middle, high = np.quantile(known[:: len(known) // MOST_SAMPLED_ROWS + 1], [0.25, 0.5, 0.75])
    if kind == "date":
        return f"{as_date(middle)[:7]} [{as_date(low)[:7]}, {as_date(high)[:7]}]"
    return f"{middle:.4g} [{low:.4g}, {high:.4g}]"


def drift_reference(schema: Schema, values: np.ndarray) -> dict[str, dict[str, list[float]]]:
    """For each column, bin edges and the training rows' count in each bin. The last bin is missing or unseen."""
    sample = values[:: len(values) // MOST_SAMPLED_ROWS + 1]
    reference = {}
    for column, cells in zip(schema.columns, sample.T, strict=True):
        edges = _bin_edges(column, cells)
        reference[column.name] = {"edges": edges.tolist(), "counts": _bin_counts(column, edges, cells).tolist()}
    return reference


def _bin_edges(column: Column, cells: np.ndarray) -> np.ndarray:
    if column.kind in ("category", "text"):
        return np.arange(min(column.n_codes - 1, DRIFT_BINS)) + 0.5
    known = np.sort(cells[~np.isnan(cells)])
    n_bins = min(DRIFT_BINS, len(known) // (2 * FEWEST_SUMMARISED_ROWS))
    # Each edge lies between two distinct values, and so is nobody's own.
    cuts = known[np.arange(1, n_bins) * len(known) // max(n_bins, 1)]
    above = np.unique(np.clip(np.searchsorted(known, cuts, "right"), 1, None))
    above = above[above < len(known)]
    return np.asarray(known[above - 1] / 2 + known[above] / 2)


def _bin_counts(column: Column, edges: np.ndarray, cells: np.ndarray) -> np.ndarray:
    if column.kind == "text":
        cells = np.bitwise_count(cells.astype(np.int64))
    return np.bincount(
        np.where(np.isnan(cells), len(edges) + 1, np.searchsorted(edges, cells)), minlength=len(edges) + 2
    )


def drift(schema: Schema, reference: dict[str, dict[str, list[float]]], values: np.ndarray) -> pd.DataFrame:
    """Each column's population stability index against training, beyond what sampling alone gives."""
    lines = []
    for column, cells in zip(schema.columns, values.T, strict=True):
        before = np.array(reference[column.name]["counts"])
        now = _bin_counts(column, np.array(reference[column.name]["edges"]), cells)
        used = (before + now) > 0
        expected, found = ((counts[used] + 0.5) / (counts[used] + 0.5).sum() for counts in (before, now))
        index = float(np.sum((found - expected) * np.log(found / expected)))
        freedom = used.sum() - 1
        by_chance = (freedom + 3 * np.sqrt(2 * freedom)) * (1 / before.sum() + 1 / now.sum())
        size = "none" if index < max(0.1, by_chance) else "moderate" if index < 0.25 else "large"
        lines.append([column.name, index, size, before[-1] / before.sum(), now[-1] / now.sum()])
    names = ["Column", "Stability index", "Drift", "Missing or unseen in training", "Missing or unseen now"]
    return pd.DataFrame(lines, columns=names).sort_values("Stability index", ascending=False, ignore_index=True)

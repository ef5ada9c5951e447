"""A table as tabtrial understood it: features, target, what was left out, and findings."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data import limits
from tabtrial.data.conventions import Conventions
from tabtrial.data.copies import record_ids
from tabtrial.data.findings import Finding, counted
from tabtrial.data.identifiers import identifier_kind
from tabtrial.data.kinds import Parsed, parse_column
from tabtrial.data.reading import RawTable, read_table
from tabtrial.data.target import parse_target
from tabtrial.predictor.cells import tidy
from tabtrial.predictor.columns import Column
from tabtrial.predictor.errors import InputError, listed, unknown
from tabtrial.predictor.model import Target


@dataclass
class Table:
    """Only rows with a target are kept. `frame` holds every column but the target, cleaned."""

    frame: pd.DataFrame
    columns: dict[str, Column]
    features: list[str]
    ignored: dict[str, str]
    findings: list[Finding]
    target: Target
    y: np.ndarray
    # Rows with the same number stay on one side of every split.
    units: np.ndarray
    times: np.ndarray | None
    # The same rows as they were given, with the target.
    raw: pd.DataFrame

    @cached_property
    def cleaned(self) -> dict[str, pd.Series]:
        """The frame's columns, taken out once: on a wide table pandas' lookups add up to seconds."""
        return dict(self.frame.items())


def named_columns(raw: RawTable, given: tuple[str, ...], what: str) -> list[str]:
    """The columns that an option names. A name that itself holds commas is put back together."""
    known = {",".join(part.strip() for part in name.split(",")): name for name in raw.frame.columns}
    known |= {name: name for name in raw.frame.columns}
    parts, found = [tidy(part) for part in given], []
    while parts:
        length = next((n for n in range(min(len(parts), 8), 0, -1) if ",".join(parts[:n]) in known), 0)
        if not length:
            if len(raw.frame.columns) == 1:
                raise InputError(f"Only one column was found, {listed(known)}. Name the separator with --separator.")
            raise unknown(what, parts[0], raw.frame.columns)
        found.append(known[",".join(parts[:length])])
        parts = parts[length:]
    return found


def resolve_columns(raw: RawTable, options: TableOptions) -> TableOptions:
    changes: dict[str, Any] = {}
    for key in ("target", "group", "time"):
        if (name := getattr(options, key)) is not None:
            changes[key] = named_columns(raw, (name,), f"{key} column")[0]
    for key in ("drop", "allow", "categories", "keep_case", "zero_is_missing", "subgroups"):
        if names := getattr(options, key, ()):
            changes[key] = tuple(named_columns(raw, names, f"column in --{key.replace('_', '-')}"))
    resolved = dataclasses.replace(options, **changes)
    if resolved.target in (
        *resolved.drop,
        *getattr(resolved, "subgroups", ()),
        resolved.group or "",
        resolved.time or "",
    ):
        raise InputError(f"{resolved.target!r} is the target, so it cannot also be dropped, grouped by or the time.")
    return resolved


def parse_columns(raw: RawTable, options: TableOptions, conventions: Conventions) -> dict[str, Parsed]:
    categories = {*options.categories, *raw.declared_categories, options.group}
    parsed = {}
    for name, series in raw.frame.items():
        try:
            if name != options.target:
                parsed[name] = parse_column(series, options, conventions, name in categories)
        except InputError:
            if name not in options.drop:
                raise
            parsed[name] = parse_column(series, options, conventions, is_category=True)
    return parsed


def load_table(data: Any, options: TableOptions) -> tuple[Table, Any]:
    """The table, and the options with their column names as the table spells them."""
    if options.target is None:
        raise InputError("No target is set. Name the column to predict with --target.")
    raw = read_table(data, options)
    options = resolve_columns(raw, options)
    return understand(raw, options), options


def understand(raw: RawTable, options: TableOptions) -> Table:
    conventions = Conventions.of(raw.frame, options)
    is_category = options.target in (*options.categories, *raw.declared_categories)
    target, y, findings = parse_target(raw.frame[options.target], options, conventions, is_category)
    findings = raw.findings + findings
    if n_absent := int(np.isnan(y).sum()):
        lines = f"{raw.frame.index.name} {listed(raw.frame.index[np.isnan(y)].tolist(), 5)}"
        findings.append(
            Finding("no_target", f"Left out {counted(n_absent, 'row')} without a target: {lines}.", "warning")
        )
        raw = RawTable(raw.frame[~np.isnan(y)], [], raw.declared_categories)
    y = y[~np.isnan(y)].astype(int if target.classes else float)
    parsed = parse_columns(raw, options, conventions)
    frame = pd.DataFrame({name: item.values for name, item in parsed.items()}, index=raw.frame.index, copy=False)
    ignored, units, more = choose_features(frame, parsed, options, y)
    features = [name for name in parsed if name not in ignored]
    findings += [found for name in parsed if name not in options.drop for found in parsed[name].findings] + more
    if named := [name for name in getattr(options, "subgroups", ()) if "identifier" in ignored.get(name, "")]:
        raise InputError(f"--subgroups would write the identifiers in {listed(named)} into the report. Leave it out.")
    if options.group:
        units = _joined(units, frame[options.group].cat.codes.to_numpy())
    columns = {name: item.column for name, item in parsed.items()}
    return Table(frame, columns, features, ignored, findings, target, y, units, _times(frame, options.time), raw.frame)


def check_trainable(table: Table) -> None:
    if len(table.y) < limits.FEWEST_ROWS:
        raise InputError(f"Only {len(table.y)} rows have a target. At least {limits.FEWEST_ROWS} are needed.")
    if not table.features:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(table.ignored.items())[:8]) or "there are none"
        raise InputError(f"No column is left to learn from ({reasons}).")


def choose_features(
    frame: pd.DataFrame, parsed: dict[str, Parsed], options: TableOptions, y: np.ndarray | None
) -> tuple[dict[str, str], np.ndarray, list[Finding]]:
    """The columns left out with their reasons, each row's record, and the findings."""
    ignored = dict.fromkeys(options.drop, "dropped as asked")
    if options.group:
        ignored[options.group] = "the group column"
    for name, item in parsed.items():
        values = item.values.to_numpy() if item.values.dtype.kind == "f" else item.values.cat.codes.to_numpy()
        if (values == -1).all() if values.dtype.kind == "i" else np.isnan(values).all():
            ignored.setdefault(name, "empty")
        elif (values == values[0]).all():
            ignored.setdefault(name, "constant")

    def identifiers(names: list[str], distinct: np.ndarray) -> dict[str, str]:
        kinds = {n: identifier_kind(n, parsed[n].values, parsed[n].column.kind == "text", y, distinct) for n in names}
        return {name: kind for name, kind in kinds.items() if kind}

    exempt = {*ignored, *options.allow, options.time}
    suspects = [name for name, item in parsed.items() if name not in exempt and item.column.kind != "date"]
    found = identifiers(suspects, np.ones(len(frame), bool))
    kept = [name for name in parsed if name not in ignored and name not in found]
    records = record_ids(frame[kept]) if kept else np.arange(len(frame))
    distinct = records == np.arange(len(frame))
    findings = []
    if n_copies := int((~distinct).sum()):
        found |= identifiers(list(found), distinct)
        message = f"Found {counted(n_copies, 'row')} repeating another. Copies stay together in every split."
        findings.append(Finding("copies", message))
    for name, kind in found.items():
        ignored[name] = kind
        if kind == "repeated identifier" and not (options.group and _nested_in(frame[name], frame[options.group])):
            message = (
                f"{name!r} looks like a repeated identifier, so one subject may be in both training and test rows. "
                f"Pass --group {name!r}; or --drop it if that cannot happen, or --allow it to learn from it."
            )
            findings.append(Finding("repeated_identifier", message, "blocks_promotion", name))
    return ignored, records, findings


def _nested_in(values: pd.Series, groups: pd.Series) -> bool:
    """Whether grouping already protects this identifier, or it is a far coarser one such as the site."""
    return bool(groups.groupby(values, observed=True).nunique().max() <= 1 or 10 * values.nunique() <= groups.nunique())


def _joined(records: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Rows linked by a record or a group. A row without a group is linked by its record alone."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(records))
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    ends = np.concatenate([records, np.where(groups < 0, rows, first[inverse])])
    links = coo_array((np.ones(len(ends)), (np.tile(rows, 2), ends)), shape=(len(rows), len(rows)))
    return np.asarray(connected_components(links, directed=False)[1])


def _times(frame: pd.DataFrame, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    if frame[name].dtype.kind != "f":
        raise InputError(
            f"--time needs dates or numbers, but {name!r} holds {listed(frame[name].dropna().unique(), 3)}."
        )
    if (absent := frame[name].isna()).any():
        raise InputError(
            f"The time column {name!r} is blank in {counted(absent.sum(), 'row')}, first at {frame.index.name} "
            f"{absent.idxmax()}. Fill in or remove them."
        )
    return np.asarray(frame[name].to_numpy())

"""A table as tabtrial understood it: features, target, what was left out, and findings."""

import dataclasses
import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import SearchOptions, TableOptions
from tabtrial.data import limits
from tabtrial.data.conventions import Conventions
from tabtrial.data.declared import Declared
from tabtrial.data.findings import Finding, counted
from tabtrial.data.follow_up import parse_follow_up
from tabtrial.data.kinds import Parsed, parse_column
from tabtrial.data.reading import RawTable, read_table
from tabtrial.data.roles import assign_roles
from tabtrial.data.target import parse_target
from tabtrial.data.totals import skipped_totals, summary_rows
from tabtrial.data.weights import checked_weights, read_weights, weighting_finding
from tabtrial.data.wild_outcomes import wild_outcomes
from tabtrial.predictor.cells import tidy
from tabtrial.predictor.columns import Column
from tabtrial.predictor.errors import InputError, listed, unknown
from tabtrial.predictor.target import Target
from tabtrial.tasks import task_of
from tabtrial.tasks.outcomes import Outcomes

# A column's name is sought among runs of at most this many comma-separated parts.
MOST_NAME_PARTS = 8
# More would bury the error message.
MOST_LISTED_REASONS = 8


@dataclass
class Table:
    """Only rows with a target are kept. `frame` holds every column but the target, cleaned."""

    frame: pd.DataFrame
    columns: dict[str, Column]
    features: list[str]
    ignored: dict[str, str]
    # Those of the ignored columns that were found to name a row's subject.
    identifiers: list[str]
    findings: list[Finding]
    outcomes: Outcomes
    times: np.ndarray | None
    # The same rows as they were given, with the target.
    raw: pd.DataFrame
    declared: Declared

    @property
    def target(self) -> Target:
        """The column to predict."""
        return self.outcomes.task.target

    @cached_property
    def cleaned(self) -> dict[str, pd.Series]:
        """The frame's columns, taken out once: on a wide table pandas' lookups add up to seconds."""
        return dict(self.frame.items())


def named_columns(raw: RawTable, given: tuple[str, ...], what: str) -> list[str]:
    """The columns that an option names. A name that itself holds commas is put back together."""
    known = {",".join(part.strip() for part in name.split(",")): name for name in raw.frame.columns}
    known |= {name: name for name in raw.frame.columns}
    parts = [tidy(part) for part in given]
    found = []
    while parts:
        length = next((n for n in range(min(len(parts), MOST_NAME_PARTS), 0, -1) if ",".join(parts[:n]) in known), 0)
        if not length:
            if len(raw.frame.columns) == 1:
                raise InputError(f"Only one column was found, {listed(known)}. Name the separator with --separator.")
            raise unknown(what, parts[0], raw.frame.columns)
        found.append(known[",".join(parts[:length])])
        parts = parts[length:]
    return found


def resolve_columns(raw: RawTable, options: TableOptions) -> TableOptions:
    """The options with each column name as the table spells it. Raises InputError for a name that it lacks."""
    changes: dict[str, Any] = {}
    for key in ("target", "group", "time", "id", "baseline", "event", "weights"):
        if (name := getattr(options, key)) is not None:
            changes[key] = named_columns(raw, (name,), f"{key} column")[0]
    for key in ("drop", "allow", "categories", "keep_case", "zero_is_missing", "subgroups"):
        if names := getattr(options, key, ()):
            changes[key] = tuple(named_columns(raw, names, f"column in --{key.replace('_', '-')}"))
    resolved = dataclasses.replace(options, **changes)
    _check_follow_up_options(resolved)
    other_roles = (
        *resolved.drop,
        *getattr(resolved, "subgroups", ()),
        resolved.group or "",
        resolved.time or "",
        resolved.baseline or "",
    )
    if resolved.target in (*other_roles, resolved.event or ""):
        raise InputError(f"{resolved.target!r} is the target, so it cannot also be dropped or have another role.")
    if resolved.event in other_roles:
        raise InputError(f"{resolved.event!r} is the event, so it cannot also be dropped or have another role.")
    taken = (resolved.target, resolved.event, resolved.group, resolved.time, resolved.id, resolved.baseline)
    if resolved.weights is not None and resolved.weights in taken:
        raise InputError(f"{resolved.weights!r} holds the --weights, so it cannot also have another role.")
    return resolved


def _check_follow_up_options(options: TableOptions) -> None:
    if options.event is None:
        given = {"--horizons": options.horizons, "--censored": options.censored, "--task": options.task == "survival"}
        if flags := [flag for flag, value in given.items() if value]:
            raise InputError(
                f"{flags[0]} here needs --event, the column that says whether follow-up ended in an event."
            )
    elif options.target is None:
        raise InputError("--event needs --target, the column with each row's follow-up time.")
    elif options.task not in (None, "survival"):
        raise InputError(f"--event asks for a time to an event, so it cannot go with --task {options.task}.")


def parse_columns(raw: RawTable, options: TableOptions, conventions: Conventions) -> dict[str, Parsed]:
    """The kind and cleaned values of every column but the target. A dropped column never causes an error."""
    categories = {*options.categories, *raw.declared.categories, options.group}
    parsed = {}
    for name, series in raw.frame.items():
        try:
            if name not in (options.target, options.event):
                parsed[name] = parse_column(series, conventions, raw.declared, name in categories)
        except InputError:
            if name not in options.drop:
                raise
            parsed[name] = parse_column(series, conventions, raw.declared, is_category=True)
    for name in parsed.keys() & raw.declared.index:
        parsed[name].unusable = "the frame's index"
    return parsed


def load_table(data: Any, options: TableOptions) -> tuple[Table, Any]:
    """The table, and the options with their column names as the table spells them."""
    if options.target is None:
        raise InputError("No target is set. Name the column to predict with --target.")
    raw = read_table(data, options)
    options = resolve_columns(raw, options)
    return interpret(raw, options), options


def interpret(raw: RawTable, options: TableOptions) -> Table:
    """Give the cells their meaning: the target's task, each column's kind and role, and which rows belong together."""
    given = raw
    conventions = Conventions.of(raw, options)
    rows, weights, about_weights = read_weights(raw.frame, options.weights, conventions, raw.declared)
    raw = RawTable(rows, raw.findings + about_weights, raw.declared)
    if options.event is None:
        target, values, about_target = parse_target(raw.frame[options.target], conventions, raw.declared, weights)
    else:
        target, values, about_target = parse_follow_up(raw.frame, conventions, raw.declared)
    findings = raw.findings + about_target
    is_absent = np.isnan(values)
    if is_absent.any():
        lines = f"{raw.frame.index.name} {listed(raw.frame.index[is_absent].tolist(), 5)}"
        message = f"Left out {counted(int(is_absent.sum()), 'row')} without a target: {lines}."
        findings.append(Finding("no_target", message, "warning"))
        raw = RawTable(raw.frame[~is_absent], [], raw.declared)
    weights = checked_weights(weights[~is_absent], options.weights, raw.frame.index)
    if options.weights:
        findings.append(weighting_finding(options.weights, weights))
    ungrouped = Outcomes.of(task_of(_with_threshold(target, options)), values[~is_absent])

    parsed = parse_columns(raw, options, conventions)
    numbers = (item.values.to_numpy() for item in parsed.values() if item.column.kind == "number")
    if totals := summary_rows(itertools.chain([ungrouped.values.real], numbers)):
        # They may have swayed the task, and the kinds of the columns.
        lines = raw.frame.index[totals]
        return interpret(
            RawTable(given.frame.drop(lines), [*given.findings, skipped_totals(lines)], raw.declared), options
        )
    findings += wild_outcomes(ungrouped, raw.frame.index)
    frame = pd.DataFrame({name: item.values for name, item in parsed.items()}, index=raw.frame.index, copy=False)
    roles = assign_roles(frame, parsed, options, ungrouped)
    findings += [found for name in parsed if name not in options.drop for found in parsed[name].findings]
    return Table(
        frame=frame,
        columns={name: item.column for name, item in parsed.items()},
        features=[name for name in parsed if name not in roles.ignored],
        ignored=roles.ignored,
        identifiers=roles.identifiers,
        findings=findings + roles.findings,
        outcomes=dataclasses.replace(ungrouped, units=roles.units, subjects=roles.subjects, weights=weights),
        times=_times(frame, options.time),
        raw=raw.frame,
        declared=raw.declared,
    )


def _with_threshold(target: Target, options: TableOptions) -> Target:
    """The threshold travels with the target, so that every fold, the served model and later cohorts share it."""
    threshold = options.chosen_threshold() if isinstance(options, SearchOptions) else None
    if threshold is None:
        return target
    task_of(target).check_threshold()
    return dataclasses.replace(target, threshold=threshold)


def check_trainable(table: Table) -> None:
    """Raises InputError if the table has too few rows, or no column, to learn from."""
    if len(table.outcomes) < limits.FEWEST_ROWS:
        raise InputError(f"Only {len(table.outcomes)} rows have a target. At least {limits.FEWEST_ROWS} are needed.")
    if not table.features:
        reasons = (
            "; ".join(f"{name!r}: {why}" for name, why in list(table.ignored.items())[:MOST_LISTED_REASONS])
            or "there are none"
        )
        raise InputError(f"No column is left to learn from ({reasons}).")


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

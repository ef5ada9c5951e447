"""Which columns are features, and which rows belong together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data.copies import record_ids
from tabtrial.data.findings import Finding, counted
from tabtrial.data.identifiers import identifier_kind, names_a_subject
from tabtrial.data.kinds import Parsed
from tabtrial.data.subjects import find_subjects, joined, key_codes, renaming_columns
from tabtrial.predictor.errors import InputError, listed
from tabtrial.tasks.outcomes import Outcomes

ROW_NUMBER = "row number"
IDENTIFIER = "identifier"
REPEATED = "repeated identifier"
# Enough rows to rule out most columns without reading them whole.
MOST_PROBED_ROWS = 1000


@dataclass
class Roles:
    """`ignored` gives the reason for each column that is left out. See `Outcomes` for `units` and `subjects`."""

    ignored: dict[str, str]
    identifiers: list[str]
    units: np.ndarray
    subjects: np.ndarray
    findings: list[Finding]


def assign_roles(
    frame: pd.DataFrame, parsed: dict[str, Parsed], options: TableOptions, outcomes: Outcomes | None
) -> Roles:
    """Decide which columns are learned from, and which rows belong together."""
    ignored = dict.fromkeys(options.drop, "dropped as asked")
    if options.group:
        ignored[options.group] = "the group column"
    for name, item in parsed.items():
        values = item.values.to_numpy() if item.values.dtype.kind == "f" else item.values.cat.codes.to_numpy()
        if (values == -1).all() if values.dtype.kind == "i" else np.isnan(values).all():
            ignored.setdefault(name, "empty")
        elif (values == values[0]).all():
            ignored.setdefault(name, "constant")

    # Dropped and allowed identifiers still say which rows are one subject's.
    suspects = {name: item for name, item in parsed.items() if name not in (options.group, options.time)}
    kinds = _identifiers(suspects, outcomes, np.ones(len(frame), bool))
    groups = frame[options.group].cat.codes.to_numpy().astype(int) if options.group else None
    exempt = {*ignored, *options.allow}
    compared = [name for name in parsed if name not in ignored and (name in exempt or name not in kinds)]
    records = _records(frame, {name: parsed[name] for name in compared}, outcomes, groups)
    distinct = records == np.arange(len(frame))
    findings = []
    if n_copies := int((~distinct).sum()):
        kinds = _without_copies(kinds, suspects, outcomes, distinct)
        message = f"Found {counted(n_copies, 'row')} repeating another. Copies stay together in every split."
        findings.append(Finding("copies", message))
    keys = {name: key_codes(frame[name]) for name, kind in kinds.items() if kind != ROW_NUMBER}
    if options.group:
        keys[options.group] = key_codes(frame[options.group])
    repeated = [name for name in keys if name == options.group or kinds[name] == REPEATED]
    kinds = _renamings(suspects, {name: keys[name] for name in repeated}, distinct) | kinds
    for name, kind in kinds.items():
        if name in exempt:
            continue
        ignored[name] = kind
        if kind == REPEATED and not (options.group and _nested_in(frame[name], frame[options.group])):
            message = (
                f"{name!r} looks like a repeated identifier, so one subject may be in both training and test rows. "
                f"Pass --group {name!r}; or --drop it if that cannot happen, or --allow it to learn from it."
            )
            findings.append(Finding("repeated_identifier", message, "blocks_promotion", name))
    for name, item in parsed.items():
        if item.unusable and name not in options.allow:
            ignored.setdefault(name, item.unusable)
    _check_subgroups(options, kinds)
    units = records if groups is None else joined(records, groups)
    identifiers = [name for name, kind in kinds.items() if kind != ROW_NUMBER and name not in exempt]
    return Roles(ignored, identifiers, units, find_subjects(records, keys, options.group), findings)


def _identifiers(suspects: dict[str, Parsed], outcomes: Outcomes | None, distinct: np.ndarray) -> dict[str, str]:
    y = None if outcomes is None else outcomes.values
    kinds: dict[str, str] = {}
    for name, item in suspects.items():
        is_text = item.column.kind == "text"
        if item.column.kind != "date" and (kind := identifier_kind(name, item.values, is_text, y, distinct)):
            kinds[name] = kind
    return kinds


def _without_copies(
    kinds: dict[str, str], suspects: dict[str, Parsed], outcomes: Outcomes | None, distinct: np.ndarray
) -> dict[str, str]:
    """A second look, at one row of each record: copies make an identifier, or any fine category, look repeated."""
    again = {name: item for name, item in suspects.items() if name in kinds or item.column.kind == "category"}
    certain = {name: kind for name, kind in kinds.items() if kind != REPEATED or names_a_subject(name)}
    return certain | _identifiers(again, outcomes, distinct)


def _records(
    frame: pd.DataFrame, compared: dict[str, Parsed], outcomes: Outcomes | None, groups: np.ndarray | None
) -> np.ndarray:
    names = [name for name, item in compared.items() if not _could_be_fresh(item)]
    return record_ids(frame[names], outcomes, groups) if names else np.arange(len(frame))


def _could_be_fresh(item: Parsed) -> bool:
    """Whether copies could have been given new values in this column: whole numbers or times that never repeat."""
    if item.column.kind not in ("number", "date"):
        return False
    values = item.values.to_numpy()
    head = values[:MOST_PROBED_ROWS]
    if item.column.kind == "number" and (head % 1 != 0).any():
        return False
    return len(np.unique(head)) == len(head) and len(np.unique(values)) == len(values)


def _renamings(suspects: dict[str, Parsed], keys: dict[str, np.ndarray], distinct: np.ndarray) -> dict[str, str]:
    """The columns that only rename one of the keys, such as the name or birth date beside a patient's number."""
    columns = {name: item.values for name, item in suspects.items() if name not in keys}
    dates = {name for name, item in suspects.items() if item.column.kind == "date"}
    found: dict[str, str] = {}
    for codes in keys.values():
        # A key that repeats only in copies is matched by every fine number or date, so only labels can rename it.
        is_repeated = len(np.unique(codes[distinct])) < distinct.sum()
        candidates = {name: values for name, values in columns.items() if is_repeated or values.dtype.kind != "f"}
        found |= dict.fromkeys(renaming_columns(candidates, codes, dates), IDENTIFIER)
    return found


def _check_subgroups(options: TableOptions, kinds: dict[str, str]) -> None:
    subgroups = getattr(options, "subgroups", ())
    if named := [name for name in subgroups if name == options.group or name in kinds or names_a_subject(name)]:
        raise InputError(f"--subgroups would write the identifiers in {listed(named)} into the report. Leave it out.")


def _nested_in(values: pd.Series, groups: pd.Series) -> bool:
    """Whether grouping already protects this identifier, or it is a far coarser one such as the site."""
    return bool(groups.groupby(values, observed=True).nunique().max() <= 1 or 10 * values.nunique() <= groups.nunique())

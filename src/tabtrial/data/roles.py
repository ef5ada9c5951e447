"""Which columns are features, and which rows belong together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data.copies import Copies, find_copies
from tabtrial.data.findings import Finding, counted
from tabtrial.data.identifiers import IDENTIFIER, REPEATED, ROW_NUMBER, find_identifiers, holds_readings
from tabtrial.data.keys import is_constant_within, is_first, joined, key_codes, pair_off
from tabtrial.data.kinds import Parsed
from tabtrial.data.names import names_a_personal_label, names_a_subject
from tabtrial.data.subjects import RENAMING_SHARE, find_subjects, renaming_columns
from tabtrial.data.weights import WEIGHTS_REASON
from tabtrial.predictor.errors import InputError, listed
from tabtrial.tasks.outcomes import Outcomes

# Enough rows to rule out most columns without reading them whole.
MOST_PROBED_ROWS = 1000
# An identifier with this many groups to each of its values is a site's, which new subjects will share too.
FEWEST_GROUPS_A_SITE = 10
# An --id with a smaller share of distinct values names something else than a record.
FEWEST_DISTINCT_IDS = 0.5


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
    """Decide which columns are learned from, and which rows belong together.

    Identifiers and copies hide each other: a fresh number makes copies differ, and copies make any fine column
    look like a repeated identifier. So identifiers are sought first, then copies without them, then identifiers again.
    """
    ignored = _plainly_ignored(parsed, options)
    exempt = {*ignored, *options.allow}
    groups = None
    if options.group:
        groups = frame[options.group].cat.codes.to_numpy().astype(int)
    # Of a follow-up, the time.
    y = None if outcomes is None else outcomes.values.real

    # Dropped and allowed identifiers still say which rows are one subject's.
    suspects = [name for name in parsed if name not in (options.group, options.time, options.weights)]
    kinds = find_identifiers(parsed, suspects, groups, y, np.ones(len(frame), bool))
    compared = {name: parsed[name] for name in parsed if name not in ignored and (name in exempt or name not in kinds)}
    copies = _copies(frame, compared, outcomes, groups)
    if groups is None and (subjects := _key_across(copies, kinds, frame)) is not None:
        copies = _copies(frame, compared, outcomes, subjects)
    distinct = is_first(copies.records)
    findings = []
    if not distinct.all():
        kinds = _without_copies(kinds, find_identifiers(parsed, suspects, groups, y, distinct), parsed, copies)
        findings.append(_copies_finding(copies))

    keys = {name: key_codes(frame[name]) for name, kind in kinds.items() if kind != ROW_NUMBER}
    units = copies.records if groups is None else joined(copies.records, groups)
    if options.id:
        keys[options.id] = _record_ids(frame, options)
        units = _with_repeated_ids(units, keys[options.id], options.id, findings)
        kinds[options.id] = IDENTIFIER
    if options.group:
        keys[options.group] = key_codes(frame[options.group])
    repeated = {name: codes for name, codes in keys.items() if name == options.group or kinds[name] == REPEATED}
    kinds = _renamings({name: parsed[name] for name in suspects}, repeated, distinct) | kinds
    _check_subgroups(options, kinds)

    left_out = {name: kind for name, kind in kinds.items() if name not in exempt}
    ignored |= left_out
    for name, kind in left_out.items():
        if kind == REPEATED and not (options.group and _is_covered(frame[name], frame[options.group])):
            findings.append(_repeated_finding(name))
    for name, item in parsed.items():
        if name in ignored or name in options.allow:
            continue
        if item.unusable:
            ignored[name] = item.unusable
        elif holds_readings(item):
            ignored[name] = "pairs of numbers"
            findings.append(_readings_finding(name))
    return Roles(
        ignored=ignored,
        identifiers=[name for name, kind in left_out.items() if kind != ROW_NUMBER],
        units=units,
        subjects=find_subjects(copies.records, keys, options.group, frame),
        findings=findings,
    )


def _plainly_ignored(parsed: dict[str, Parsed], options: TableOptions) -> dict[str, str]:
    ignored = dict.fromkeys(options.drop, "dropped as asked")
    if options.group:
        ignored[options.group] = "the group column"
    if options.id:
        ignored.setdefault(options.id, "the id column")
    if options.baseline:
        ignored[options.baseline] = "the score to compare with"
    if options.weights:
        ignored[options.weights] = WEIGHTS_REASON
    for name, item in parsed.items():
        if item.values.dtype.kind == "f":
            values = item.values.to_numpy()
            is_blank = np.isnan(values)
        else:
            values = item.values.cat.codes.to_numpy()
            is_blank = values < 0
        if is_blank.all():
            ignored.setdefault(name, "empty")
        elif (values == values[0]).all():
            ignored.setdefault(name, "constant")
    return ignored


def _record_ids(frame: pd.DataFrame, options: TableOptions) -> np.ndarray:
    """The `key_codes` of the --id. Raises InputError if that column cannot identify a record."""
    name = options.id
    if name not in frame or name in (options.time, options.baseline):
        raise InputError(f"{name!r} cannot be the --id: it is the outcome, the --time or the --baseline.")
    codes = key_codes(frame[name])
    n_filled = int(np.count_nonzero(codes >= 0))
    if not n_filled:
        raise InputError(f"The --id column {name!r} is empty. Name another, or leave --id out.")
    if name != options.group and codes.max() + 1 < FEWEST_DISTINCT_IDS * n_filled:
        raise InputError(
            f"--id must identify a record, but {name!r} has {counted(int(codes.max()) + 1, 'value')} in "
            f"{counted(n_filled, 'row')}. If it names a patient or a herd, pass it as --group."
        )
    return codes


def _with_repeated_ids(units: np.ndarray, ids: np.ndarray, name: str, findings: list[Finding]) -> np.ndarray:
    """The units, joined where rows share an id. What is irregular about the ids is added to `findings`."""
    if n_blank := int(np.count_nonzero(ids < 0)):
        message = f"{name!r} is blank in {counted(n_blank, 'row')}. Another extract will know those by their values."
        findings.append(Finding("blank_id", message, column=name))
    if n_repeats := int(np.count_nonzero(~is_first(ids))):
        message = f"{name!r} repeats in {counted(n_repeats, 'row')}. The rows of one id stay together in every split."
        findings.append(Finding("repeated_id", message, column=name))
        return joined(units, ids)
    return units


def _copies(
    frame: pd.DataFrame, compared: dict[str, Parsed], outcomes: Outcomes | None, groups: np.ndarray | None
) -> Copies:
    names = [name for name, item in compared.items() if not _could_be_fresh(item)]
    if not names:
        return Copies(np.arange(len(frame)), [])
    return find_copies(frame[names], outcomes, groups)


def _key_across(copies: Copies, kinds: dict[str, str], frame: pd.DataFrame) -> np.ndarray | None:
    """The codes of a repeated identifier in which most copies differ. Those then need the proof that groups ask for."""
    is_copy = ~is_first(copies.records)
    for name, kind in kinds.items():
        if kind != REPEATED:
            continue
        codes = key_codes(frame[name])
        if np.count_nonzero(codes != codes[copies.records]) > np.count_nonzero(is_copy) / 2:
            return codes
    return None


def _could_be_fresh(item: Parsed) -> bool:
    """Whether copies could have been given new values in this column: whole numbers or times that never repeat."""
    if item.column.kind not in ("number", "date"):
        return False
    values = item.values.to_numpy()
    head = values[:MOST_PROBED_ROWS]
    if item.column.kind == "number" and (head % 1 != 0).any():
        return False
    return len(np.unique(head)) == len(head) and len(np.unique(values)) == len(values)


def _without_copies(
    before: dict[str, str], after: dict[str, str], parsed: dict[str, Parsed], copies: Copies
) -> dict[str, str]:
    """The identifiers, given their kinds in all rows (`before`) and in one row of each record (`after`)."""
    kinds = {name: kind for name, kind in before.items() if kind != REPEATED or names_a_subject(name)}
    kinds |= after
    records = key_codes(pd.Series(copies.records))
    for name, kind in before.items():
        if kind == REPEATED and pair_off(key_codes(parsed[name].values), records, RENAMING_SHARE):
            # Rows of one identifier that differ in a column may be visits, of which not all were found.
            if copies.stamps:
                kinds[name] = REPEATED
            kinds.setdefault(name, IDENTIFIER)
    return kinds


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


def _is_covered(values: pd.Series, groups: pd.Series) -> bool:
    """Whether grouping already protects this identifier, or it is a far coarser one such as the site."""
    codes = key_codes(values)
    group_codes = key_codes(groups)
    # Two patients may share their initials without being one.
    if names_a_personal_label(str(values.name)) and is_constant_within(codes, group_codes):
        return True
    return is_constant_within(group_codes, codes) or FEWEST_GROUPS_A_SITE * values.nunique() <= groups.nunique()


def _copies_finding(copies: Copies) -> Finding:
    n_copies = int(np.count_nonzero(~is_first(copies.records)))
    message = f"Found {counted(n_copies, 'row')} repeating another"
    if copies.stamps:
        message += f" apart from {listed(copies.stamps)}"
    return Finding("copies", f"{message}. Copies stay together in every split.")


def _repeated_finding(name: str) -> Finding:
    message = (
        f"{name!r} looks like a repeated identifier, so one subject may be in both training and test rows. "
        f"Pass --group {name!r}; or --drop it if that cannot happen, or --allow it to learn from it."
    )
    return Finding("repeated_identifier", message, "blocks_promotion", name)


def _readings_finding(name: str) -> Finding:
    message = f"{name!r}: its cells are pairs of numbers. To learn from them, give each its own column."
    return Finding("pairs", message, "warning", name)

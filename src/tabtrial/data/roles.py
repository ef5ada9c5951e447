"""Which columns are features, and which rows belong together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data.copies import record_ids
from tabtrial.data.findings import Finding, counted
from tabtrial.data.identifiers import identifier_kind
from tabtrial.data.kinds import Parsed
from tabtrial.predictor.errors import InputError, listed


@dataclass
class Roles:
    """`ignored` gives the reason for each column that is left out. See `Table` for `units` and `subjects`."""

    ignored: dict[str, str]
    units: np.ndarray
    subjects: np.ndarray
    findings: list[Finding]


def assign_roles(frame: pd.DataFrame, parsed: dict[str, Parsed], options: TableOptions, y: np.ndarray | None) -> Roles:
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
    for name, item in parsed.items():
        if item.unusable and name not in options.allow:
            ignored.setdefault(name, item.unusable)
    if named := [name for name in getattr(options, "subgroups", ()) if "identifier" in ignored.get(name, "")]:
        raise InputError(f"--subgroups would write the identifiers in {listed(named)} into the report. Leave it out.")
    units = _joined(records, frame[options.group].cat.codes.to_numpy()) if options.group else records
    return Roles(ignored, units, units, findings)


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

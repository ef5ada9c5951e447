"""Recognising columns that name a row or a subject, and so must not be learned from."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from tabtrial.data import names
from tabtrial.data.keys import key_codes
from tabtrial.data.kinds import Parsed
from tabtrial.data.repeats import MOST_PROBED_ROWS, repeated_keys
from tabtrial.data.serials import count_rows

# The kinds of identifier, in the words that the user is given for leaving one out.
ROW_NUMBER = "row number"
IDENTIFIER = "identifier"
REPEATED = "repeated identifier"

# A column with fewer values is a category, whatever it is called.
FEWEST_SUBJECTS = 5
# An identifier with a smaller share of distinct values is a repeated one.
UNREPEATED_SHARE = 0.95
# Labels are identifiers if there are so many, and this share are distinct. A name such as "drug name" lowers the share.
FEWEST_LABELS = 20
DISTINCT_LABEL_SHARE = 0.9
DISTINCT_NAME_SHARE = 0.5
# A reading such as a blood pressure of 120/80, and the share of the labels that must have this form.
_READING = re.compile(r"([12]?\d\d) ?/ ?(1?\d\d)")
READING_SHARE = 0.9
# Readings so rounded that a smaller share are distinct can be learned from as levels.
DISTINCT_READING_SHARE = 0.5


def find_identifiers(
    parsed: Mapping[str, Parsed],
    suspects: list[str],
    groups: np.ndarray | None,
    y: np.ndarray | None,
    distinct: np.ndarray,
) -> dict[str, str]:
    """The kind of each of the `suspects` that is an identifier.

    Each is first judged alone, by its name and its values. The rest are then judged by what the other columns and
    the outcomes `y` say of them. `distinct` marks one row of each record, so that copies do not make an identifier
    look repeated.
    """
    kinds = {}
    for name in suspects:
        if kind := _kind_alone(name, parsed[name], distinct):
            kinds[name] = kind
    known = [key_codes(parsed[name].values) for name, kind in kinds.items() if kind == REPEATED]
    if groups is not None:
        known.append(groups)
    # A count that starts again may number the same subjects at their next visit.
    decided = {name for name, kind in kinds.items() if kind != ROW_NUMBER or parsed[name].values.is_unique}
    candidates = [name for name in suspects if name not in decided and _may_identify(parsed[name])]
    columns = {name: item.values for name, item in parsed.items()}
    return kinds | dict.fromkeys(repeated_keys(columns, candidates, known, y, distinct), REPEATED)


def holds_readings(item: Parsed) -> bool:
    """Whether a column's many labels are pairs of numbers such as 120/80, which seldom repeat but name nobody."""
    if item.values.dtype.kind == "f" or len(item.values.cat.categories) < FEWEST_LABELS:
        return False
    if len(item.values.cat.categories) < DISTINCT_READING_SHARE * item.values.count():
        return False
    matches = [_READING.fullmatch(str(label)) for label in item.values.cat.categories[:MOST_PROBED_ROWS]]
    n_readings = sum(int(match[1]) > int(match[2]) for match in matches if match)
    return n_readings >= READING_SHARE * len(matches) and not names.names_a_subject(item.column.name)


def _may_identify(item: Parsed) -> bool:
    return item.column.kind != "date" and not holds_readings(item)


def _kind_alone(name: str, item: Parsed, distinct: np.ndarray) -> str | None:
    if not _may_identify(item):
        return None
    is_number = item.values.dtype.kind == "f"
    cells = _as_numbers(item.values)
    is_present = ~np.isnan(cells)
    if (cells[is_present][:MOST_PROBED_ROWS] % 1 != 0).any():
        return None
    judged = cells[is_present & distinct]
    n_levels = len(np.unique(judged))
    if n_levels < FEWEST_SUBJECTS:
        return None
    share = n_levels / len(judged)
    is_named = names.names_an_identifier(name)
    if is_named and share < UNREPEATED_SHARE:
        return REPEATED
    if is_number and count_rows(name, cells[is_present]):
        return ROW_NUMBER
    if is_named:
        return IDENTIFIER
    if is_number:
        return None
    return _kind_of_labels(name, n_levels, share, is_text=item.column.kind == "text")


def _as_numbers(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "f":
        return np.asarray(values.to_numpy())
    return np.where(values.isna(), np.nan, values.cat.codes)


def _kind_of_labels(name: str, n_levels: int, share: float, is_text: bool) -> str | None:
    if names.mentions_a_label(name) and n_levels > FEWEST_LABELS and share > DISTINCT_NAME_SHARE:
        return IDENTIFIER
    if names.names_a_personal_label(name):
        return REPEATED if share < UNREPEATED_SHARE else IDENTIFIER
    if not is_text and n_levels >= FEWEST_LABELS and share > DISTINCT_LABEL_SHARE:
        return IDENTIFIER
    return None

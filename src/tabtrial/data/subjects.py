"""Which rows may be about one person or animal, and which columns only say who that is."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tabtrial.data.copies import first_rows
from tabtrial.data.identifiers import names_a_person, names_a_place, names_a_subject

# A hospital or herd with this many rows on average holds many subjects, and is not one itself.
FEWEST_PLACE_ROWS = 10
# Where the name says nothing, groups are taken for places only if they are this few and this large.
MOST_UNNAMED_PLACES = 9
FEWEST_UNNAMED_PLACE_ROWS = 25
# Names are shared and misspelt, so labels rename a key if they match it this well. Numbers must match exactly.
RENAMING_SHARE = 0.8
# Whole numbers below this, such as ages, often differ between all of a few subjects by chance.
SMALLEST_SERIAL_NUMBER = 300
# Enough rows to rule out most columns without reading them whole.
MOST_PROBED_ROWS = 200


def key_codes(values: pd.Series) -> np.ndarray:
    """A number from 0 for each distinct value, and -1 for a blank."""
    return np.asarray(pd.factorize(values)[0])


def joined(labels: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Numbers the sets of rows linked by a label or a code. A row with the code -1 is linked by its label alone."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(labels))
    ends = np.concatenate([first_rows(labels), np.where(codes < 0, rows, first_rows(codes))])
    links = coo_array((np.ones(len(ends)), (np.tile(rows, 2), ends)), shape=(len(rows), len(rows)))
    return np.asarray(connected_components(links, directed=False)[1])


def find_subjects(records: np.ndarray, keys: Mapping[str, np.ndarray], group: str | None) -> np.ndarray:
    """Numbers the rows so that copies, and rows that share a person's or an animal's identifier, are equal.

    `keys` holds the `key_codes` of the group and of each identifier. Those of large places are passed over.
    So is one that cuts across the subjects already found, such as the doctor's, which would chain them all together.
    """
    names = [name for name, codes in keys.items() if not _is_place(name, codes)]
    names.sort(key=lambda name: (not names_a_person(name), name != group, -keys[name].max()))
    subjects = records
    n_subjects = 0
    for name in names:
        codes = keys[name]
        linked = joined(subjects, codes)
        n_own = codes.max() + 1 + np.count_nonzero(codes < 0)
        # A person's identifier may be coarser than what came before; any other may only fill its gaps.
        n_expected = min(n_subjects, n_own) if names_a_person(name) else n_subjects
        if 2 * (linked.max() + 1) >= n_expected:
            subjects = linked
            # A key that hardly repeats, such as the visit's, leaves open who the subjects are.
            n_subjects = linked.max() + 1 if names_a_person(name) or n_own < RENAMING_SHARE * len(codes) else n_subjects
    return subjects


def subjects_by_name(frame: pd.DataFrame, group: str | None) -> np.ndarray:
    """The subjects of a table that is only being scored, from its group and the columns named as identifiers."""
    names = [name for name in frame.columns if name == group or names_a_subject(str(name))]
    keys = {name: key_codes(frame[name].mask(frame[name].astype(str).str.strip() == "")) for name in names}
    return find_subjects(np.arange(len(frame)), keys, group)


def renaming_columns(columns: Mapping[str, pd.Series], codes: np.ndarray, dates: set[str]) -> list[str]:
    """The columns that hold one value for each of a key's `codes`, and a different one for each.

    A measurement taken once for each subject does that too, but says more than who it is, and is not listed.
    """
    first = first_rows(codes)
    later = np.flatnonzero((codes >= 0) & (first != np.arange(len(codes))))
    # Where few rows repeat a key, every fine column would match it.
    if codes.max() < 1 or len(later) < (1 - RENAMING_SHARE) * np.count_nonzero(codes >= 0):
        return []
    probed = later[:: len(later) // MOST_PROBED_ROWS + 1]
    found = []
    for name, values in columns.items():
        is_float = values.dtype.kind == "f"
        cells = values.to_numpy() if is_float else values.array.codes
        pairs = cells[np.stack([probed, first[probed]])]
        is_known = (~np.isnan(pairs) if is_float else pairs >= 0).all(axis=0)
        if np.count_nonzero(is_known & (pairs[0] != pairs[1])) > is_known.sum() / 2:
            continue
        is_number = is_float and name not in dates
        if is_number and not _could_be_codes(cells):
            continue
        if _matches(key_codes(values), codes, 1.0 if is_number else RENAMING_SHARE):
            found.append(name)
    return found


def _is_place(name: str, codes: np.ndarray) -> bool:
    n_levels = max(codes.max() + 1, 1)
    rows_each = np.count_nonzero(codes >= 0) / n_levels
    if names_a_person(name):
        return False
    if names_a_place(name):
        return bool(rows_each >= FEWEST_PLACE_ROWS)
    return bool(n_levels <= MOST_UNNAMED_PLACES and rows_each >= FEWEST_UNNAMED_PLACE_ROWS)


def _could_be_codes(numbers: np.ndarray) -> bool:
    """Whether numbers are long whole ones, or run in even steps, as measurements do not."""
    levels = np.unique(numbers[~np.isnan(numbers)])
    if len(levels) < 2:
        return False
    if (levels % 1 == 0).all() and np.abs(levels).max() >= SMALLEST_SERIAL_NUMBER:
        return True
    steps = np.diff(levels) / np.diff(levels).min()
    return bool(steps.mean() < 1.5 and np.allclose(steps, steps.round()))


def _matches(ours: np.ndarray, theirs: np.ndarray, share: float) -> bool:
    """Whether two sets of codes pair off one to one, for at least `share` of the pairs that occur."""
    is_known = (ours >= 0) & (theirs >= 0)
    n_codes = theirs.max() + 1
    pairs = np.unique(ours[is_known] * n_codes + theirs[is_known])
    n_ours = len(np.unique(pairs // n_codes))
    n_theirs = len(np.unique(pairs % n_codes))
    return bool(n_ours > 1 and 2 * n_theirs >= n_codes and min(n_ours, n_theirs) >= share * len(pairs))

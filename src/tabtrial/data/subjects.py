"""Which rows may be about one person or animal, and which columns only say who that is."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tabtrial.data.keys import first_rows, is_constant_within, joined, key_codes, pair_off
from tabtrial.data.names import mentions_a_place, names_a_person, names_a_place, names_a_quantity, names_a_subject
from tabtrial.data.repeats import repeated_keys
from tabtrial.data.serials import are_handed_out, run_in_steps

# A hospital or herd with this many rows on average holds many subjects, and is not one itself.
FEWEST_PLACE_ROWS = 10
# Where the name leaves doubt, groups are taken for places only if they are this few and this large.
MOST_DOUBTFUL_PLACES = 9
FEWEST_DOUBTFUL_PLACE_ROWS = 25
# Names are shared and misspelt, so labels rename a key if they match it this well. Numbers must match exactly.
RENAMING_SHARE = 0.8
# Enough rows to rule out most columns without reading them whole.
MOST_PROBED_ROWS = 200
# Enough columns to find a subject's sex or age among them.
MOST_PROBED_COLUMNS = 100


def find_subjects(
    records: np.ndarray, keys: Mapping[str, np.ndarray], group: str | None, frame: pd.DataFrame
) -> np.ndarray:
    """Numbers the rows so that copies, and rows that share a person's or an animal's identifier, are equal.

    `keys` holds the `key_codes` of the group and of each identifier in `frame`. Those of large places are passed over.
    So is one that cuts across the subjects already found, such as the doctor's, which would chain them all together.
    """
    names = [name for name, codes in keys.items() if not _is_place(name, codes, frame)]
    names.sort(key=lambda name: (not names_a_person(name), name != group, -keys[name].max()))
    subjects = records
    n_subjects = 0
    for name in names:
        codes = keys[name]
        linked = joined(subjects, codes)
        n_linked = linked.max() + 1
        n_own = codes.max() + 1 + np.count_nonzero(codes < 0)
        # A person's identifier may be coarser than what came before; any other may only fill its gaps.
        n_expected = min(n_subjects, n_own) if names_a_person(name) else n_subjects
        if 2 * n_linked < n_expected:
            continue
        subjects = linked
        # A key that hardly repeats, such as the visit's, leaves open who the subjects are.
        if names_a_person(name) or n_own < RENAMING_SHARE * len(codes):
            n_subjects = n_linked
    return subjects


def subjects_by_name(frame: pd.DataFrame, group: str | None) -> np.ndarray:
    """The subjects of a table that is only being scored, from its group and its identifiers. Its cells may be raw."""
    columns = {str(name): _roughly_read(values) for name, values in frame.items()}
    keys = {name: key_codes(values) for name, values in columns.items() if name == group or names_a_subject(name)}
    others = [name for name in columns if name not in keys]
    for name in repeated_keys(columns, others, list(keys.values()), None, np.ones(len(frame), bool)):
        keys[name] = key_codes(columns[name])
    return find_subjects(np.arange(len(frame)), keys, group, pd.DataFrame(columns, copy=False))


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
        if _mostly_differ(values, probed, first[probed]):
            continue
        share = RENAMING_SHARE
        if values.dtype.kind == "f" and name not in dates:
            if not _could_be_codes(name, values.dropna().to_numpy()):
                continue
            share = 1.0
        if pair_off(key_codes(values), codes, share):
            found.append(name)
    return found


def _mostly_differ(values: pd.Series, rows: np.ndarray, partners: np.ndarray) -> bool:
    positions = np.stack([rows, partners])
    if values.dtype.kind == "f":
        pairs = values.to_numpy()[positions]
        is_known = ~np.isnan(pairs).any(axis=0)
    else:
        pairs = values.array.codes[positions]
        is_known = (pairs >= 0).all(axis=0)
    return bool(np.count_nonzero(is_known & (pairs[0] != pairs[1])) > is_known.sum() / 2)


def _could_be_codes(name: str, numbers: np.ndarray) -> bool:
    return not names_a_quantity(name) and (are_handed_out(name, numbers) or run_in_steps(numbers))


def _is_place(name: str, codes: np.ndarray, frame: pd.DataFrame) -> bool:
    """Taking a place for a subject only hides more, so a key is a subject's wherever that is in doubt."""
    n_levels = max(codes.max() + 1, 1)
    rows_each = np.count_nonzero(codes >= 0) / n_levels
    if names_a_person(name):
        return False
    if names_a_place(name):
        return bool(rows_each >= FEWEST_PLACE_ROWS)
    if n_levels > MOST_DOUBTFUL_PLACES or rows_each < FEWEST_DOUBTFUL_PLACE_ROWS:
        return False
    return not _has_traits(name, codes, frame)


def _has_traits(name: str, codes: np.ndarray, frame: pd.DataFrame) -> bool:
    """Whether a column is fixed for each level, as a subject's sex or age is. The people of a place differ."""
    for other, values in frame.iloc[:, :MOST_PROBED_COLUMNS].items():
        # A place has a name and a town of its own too.
        if other == name or (mentions_a_place(str(other)) and values.nunique() == codes.max() + 1):
            continue
        theirs = key_codes(values)
        if theirs.max() > 0 and is_constant_within(theirs, codes):
            return True
    return False


def _roughly_read(values: pd.Series) -> pd.Series:
    """A raw column as numbers if all its cells are, and otherwise as labels."""
    if values.dtype.kind in "iuf":
        return pd.Series(values.to_numpy(float, na_value=np.nan))
    texts = values.astype(str).str.strip().reset_index(drop=True)
    texts = texts.mask(values.isna().to_numpy() | (texts == ""))
    try:
        return texts.astype(float)
    except ValueError:
        return texts.astype("category")

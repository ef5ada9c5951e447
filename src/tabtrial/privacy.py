"""Floors on small counts. They count subjects, because one patient's four visits are still about one patient."""

import numpy as np

# A level seen in fewer subjects teaches nothing, and could point to one of them. It is neither stored nor named.
FEWEST_LEVEL_SUBJECTS = 3
# Free text holds names and addresses, so a word must be commoner than a level before it is stored.
FEWEST_WORD_SUBJECTS = 10
# A mean, a quantile or a bin describes at least this many subjects.
FEWEST_SUMMARISED_SUBJECTS = 5
# So many rows for each subject sought usually settle a count, without reading the rest.
PROBED_ROWS_EACH = 20


def subjects_per_code(codes: np.ndarray, subjects: np.ndarray, n_codes: int) -> np.ndarray:
    """How many different subjects have each code from 0 to `n_codes` - 1. Both arrays have one entry a row."""
    pairs = np.unique(subjects.astype(np.int64) * n_codes + codes)
    return np.bincount(pairs % n_codes, minlength=n_codes)


def count_subjects(subjects: np.ndarray) -> int:
    """How many different subjects some rows are about."""
    return len(np.unique(subjects))


def are_enough(subjects: np.ndarray, fewest: int = FEWEST_SUMMARISED_SUBJECTS) -> bool:
    """Whether some rows are about enough subjects to be summarised. Quick for many rows."""
    return count_subjects(subjects[: PROBED_ROWS_EACH * fewest]) >= fewest or count_subjects(subjects) >= fewest


def one_row_each(subjects: np.ndarray) -> np.ndarray:
    """The position of one row of each subject, at random. Among those rows, counting rows counts subjects."""
    order = np.random.default_rng(0).permutation(len(subjects))
    return np.sort(order[np.unique(subjects[order], return_index=True)[1]])


def merged_bins(
    bins: list[np.ndarray], subjects: np.ndarray, fewest: int = FEWEST_SUMMARISED_SUBJECTS
) -> list[np.ndarray]:
    """Joins neighbouring bins of row positions until each has enough subjects. Empty if all together have too few."""
    merged: list[np.ndarray] = []
    waiting = np.empty(0, int)
    for rows in bins:
        waiting = np.concatenate([waiting, rows])
        if are_enough(subjects[waiting], fewest):
            merged.append(waiting)
            waiting = waiting[:0]
    if merged:
        merged[-1] = np.concatenate([merged[-1], waiting])
    return merged

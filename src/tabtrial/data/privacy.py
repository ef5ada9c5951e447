"""Floors on small counts. They count subjects, because one patient's four visits are still about one patient."""

import numpy as np

# A level seen in fewer subjects teaches nothing, and could point to one of them. It is neither stored nor named.
FEWEST_LEVEL_SUBJECTS = 3
# Free text holds names and addresses, so a word must be commoner than a level before it is stored.
FEWEST_WORD_SUBJECTS = 10
# A mean, a quantile or a bin describes at least this many subjects.
FEWEST_SUMMARISED_SUBJECTS = 5


def subjects_per_code(codes: np.ndarray, subjects: np.ndarray, n_codes: int) -> np.ndarray:
    """How many different subjects have each code from 0 to `n_codes` - 1. Both arrays have one entry a row."""
    pairs = np.unique(subjects.astype(np.int64) * n_codes + codes)
    return np.bincount(pairs % n_codes, minlength=n_codes)

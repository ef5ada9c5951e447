"""Dividing the scored rows by a column, under labels that point to no subject."""

import numpy as np
import pandas as pd

from tabtrial.data.keys import key_codes
from tabtrial.data.names import names_a_subject
from tabtrial.data.subjects import renaming_columns
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS, subjects_per_code
from tabtrial.tasks.outcomes import Outcomes

# More would not fit the figure. A number with more values is cut into thirds.
MOST_SUBGROUPS = 12
# The levels of a column with more than this many could be identifiers, so they are numbered instead.
MOST_NAMED_LEVELS = 30
MISSING = "(missing)"
OTHERS = "(other levels)"


def subgroup_rows(name: str, values: pd.Series, outcomes: Outcomes) -> dict[str, np.ndarray]:
    """Each subgroup's label and row positions.

    A measurement is cut into thirds. Levels of too few subjects are pooled, and those of an identifier, or of a
    column that only renames the groups, are numbered.
    """
    is_number = values.dtype.kind == "f"
    renames_groups = bool(renaming_columns({name: values}, key_codes(pd.Series(outcomes.units)), set()))
    is_identifier = names_a_subject(name) or renames_groups
    if is_number and values.nunique() > MOST_SUBGROUPS:
        low, high = (float(f"{cut:.4g}") for cut in values.quantile([1 / 3, 2 / 3]))
        bands = np.array([f"up to {low:g}", f"over {low:g} to {high:g}", f"over {high:g}"], dtype=object)
        labels = pd.Series(bands[np.searchsorted([low, high], values.fillna(low))], values.index)
    elif is_number:
        labels = values.map("{:g}".format)
    else:
        labels = values.astype(object)
    if is_identifier or labels.nunique() > MOST_NAMED_LEVELS:
        labels = pd.Series(pd.factorize(labels)[0] + 1, values.index).map("level {}".format)
    labels = labels.mask(values.isna(), MISSING)
    codes, levels = pd.factorize(labels)
    n_subjects = pd.Series(subjects_per_code(codes, outcomes.subjects, len(levels)), levels)
    named = n_subjects[n_subjects >= FEWEST_SUMMARISED_SUBJECTS].nlargest(MOST_SUBGROUPS).index
    labels = labels.where(labels.isin(named), OTHERS).to_numpy()
    order = sorted(set(labels))
    if is_number:
        order = list(values.groupby(labels).mean().sort_values().index)
    return {level: np.flatnonzero(labels == level) for level in order}

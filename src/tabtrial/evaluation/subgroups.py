"""Dividing the scored rows by a column, under labels that point to no subject."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabtrial.data.keys import key_codes
from tabtrial.data.names import names_a_subject
from tabtrial.data.subjects import renaming_columns
from tabtrial.evaluation.intervals import Estimate
from tabtrial.notation import number
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS, subjects_per_code
from tabtrial.tasks.outcomes import Outcomes

# More would not fit the figure. A number with more values is cut into thirds.
MOST_SUBGROUPS = 12
# The levels of a column with more than this many could be identifiers, so they are numbered instead.
MOST_NAMED_LEVELS = 30
CUT_DIGITS = 4
MISSING = "(missing)"
OTHERS = "(other levels)"


@dataclass(frozen=True)
class Subgroup:
    """The positions of the rows of one level of a column. `estimates` is empty where they are too few."""

    column: str
    level: str
    rows: np.ndarray
    estimates: dict[str, Estimate]

    @property
    def n_rows(self) -> int:
        """How many rows it has."""
        return len(self.rows)


def subgroup_rows(name: str, values: pd.Series, outcomes: Outcomes) -> dict[str, np.ndarray]:
    """Each subgroup's label and row positions.

    A measurement is cut into thirds. Levels of too few subjects are pooled, and those of an identifier, or of a
    column that only renames the groups, are numbered.
    """
    is_number = values.dtype.kind == "f"
    renames_groups = bool(renaming_columns({name: values}, key_codes(pd.Series(outcomes.units)), set()))
    is_identifier = names_a_subject(name) or renames_groups
    if is_number and values.nunique() > MOST_SUBGROUPS:
        cuts = values.quantile([1 / 3, 2 / 3]).tolist()
        lower, upper = (number(cut, CUT_DIGITS, span=cuts[1] - cuts[0]) for cut in cuts)
        # The rows are cut exactly where the labels say.
        low, high = (float(text.replace(",", "")) for text in (lower, upper))
        bands = np.array([f"up to {lower}", f"over {lower} to {upper}", f"over {upper}"], dtype=object)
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

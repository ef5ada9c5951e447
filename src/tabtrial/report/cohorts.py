"""What `evaluate` and `monitor` call the rows that they were given."""

from typing import Any

import numpy as np

from tabtrial.data.monitoring import FEWEST_SUBJECTS
from tabtrial.data.sources import Source
from tabtrial.privacy import are_enough

UNNAMED = "an unnamed table"


def cohort_name(given: str | None, source: Source, subjects: np.ndarray) -> str:
    """The name in --cohort, or else that of the file or the database."""
    if given:
        return given
    # The file of a few rows may be named after their subject.
    if source.kind == Source().kind or not are_enough(subjects, FEWEST_SUBJECTS):
        return UNNAMED
    return f"a query of {source.name}" if source.kind == "query" else source.name


def page_title(found: dict[str, Any], activity: str) -> str:
    """For a result with a "name", "version", "cohort" and "date"."""
    return f"{found['name']} version {found['version']}: {activity} {found['cohort']}, {found['date']}"

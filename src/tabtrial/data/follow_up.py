"""A follow-up time and its event as the target of a table."""

import numpy as np
import pandas as pd

from tabtrial.data.conventions import Conventions
from tabtrial.data.declared import Declared
from tabtrial.data.events import parse_endings
from tabtrial.data.findings import Finding
from tabtrial.data.horizons import default_horizons, parse_horizons
from tabtrial.data.kinds import parse_column
from tabtrial.data.target import LARGEST_TARGET, check_every_ending_is_timed, check_not_negative
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.target import Event, Target
from tabtrial.tasks.censoring import EVENT, Censoring, follow_ups

# With --time, the model is tested on about this share of the rows, the latest, so default horizons must suit those.
LATEST_SHARE = 0.2


def parse_follow_up(
    frame: pd.DataFrame, conventions: Conventions, declared: Declared
) -> tuple[Target, np.ndarray, list[Finding]]:
    """As `parse_target`, for a table with --event. A row that lacks either its time or its ending is NaN."""
    options = conventions.options
    parsed = parse_column(frame[options.target], conventions, declared, is_category=False)
    reader = parsed.column
    if reader.kind != "number" or reader.yes_no:
        held = "dates" if reader.kind == "date" else listed(frame[reader.name].dropna().unique(), 3)
        raise InputError(
            f"With --event, the target is how long each row was followed, but {reader.name!r} holds {held}. "
            "Give numbers or durations, such as the days from entry to the event or the last contact."
        )
    check_not_negative(parsed.values, reader.name)
    if parsed.values.nunique() < 2 or parsed.values.max() > LARGEST_TARGET:
        raise InputError(f"The follow-up time {reader.name!r} is empty, constant or too large. Choose another column.")
    endings = parse_endings(frame[options.event], conventions, declared)
    check_every_ending_is_timed(parsed.values.to_numpy(), endings.codes, reader.name)
    values = follow_ups(parsed.values.to_numpy(), endings.codes)
    is_known = ~np.isnan(values)
    censoring = Censoring(values[is_known], np.ones(is_known.sum()))
    if not (censoring.endings == EVENT).any():
        raise InputError(f"There are no events: no row with {options.event} = {endings.event!r} has a follow-up time.")

    if options.horizons:
        horizons = parse_horizons(options.horizons, reader, censoring)
    else:
        horizons = default_horizons(reader, _to_be_tested(censoring, frame[is_known], conventions, declared))
    event = Event(endings.reader, endings.event, endings.competing, list(horizons), list(horizons.values()))
    return Target(reader.name, "survival", [], reader=reader, event=event), values, parsed.findings + endings.findings


def _to_be_tested(censoring: Censoring, frame: pd.DataFrame, conventions: Conventions, declared: Declared) -> Censoring:
    """All rows; or with --time the latest, whose follow-up is the shortest."""
    name = conventions.options.time
    if name is None:
        return censoring
    entries = parse_column(frame[name], conventions, declared, is_category=False).values
    if entries.dtype.kind != "f" or entries.isna().any():
        return censoring  # That column is refused later, with its own message.
    is_late = (entries >= entries.quantile(1 - LATEST_SHARE)).to_numpy()
    return Censoring(censoring.values[is_late], censoring.weights[is_late])

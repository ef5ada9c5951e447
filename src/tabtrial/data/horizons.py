"""The times by which risks are predicted: those of --horizons, or round ones within follow-up."""

import math

import numpy as np

from tabtrial.data.names import unit_of_time
from tabtrial.predictor import durations
from tabtrial.predictor.columns import Column
from tabtrial.predictor.errors import InputError
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS
from tabtrial.tasks.censoring import EVENT, Censoring

# Each is a column of the reply, and is scored in every bootstrap sample.
MOST_HORIZONS = 40
N_DEFAULT_HORIZONS = 3
# A default horizon has this share of the rows still followed, and this share of the events behind it.
FOLLOWED_SHARE = 0.1
EVENTS_SHARE = 0.05
# The steps are wide, so that a further month of follow-up seldom changes the choice.
ROUND_TIMES: dict[str, list[float]] = {
    "hour": [1, 6, 12, 24, 48, 72, 168, 336, 720, 2160, 4320, 8760],
    "day": [1, 3, 7, 14, 30, 90, 180, 365, 730, 1825, 3650, 7300],
    "week": [1, 2, 4, 12, 26, 52, 104, 260, 520, 1040],
    "month": [1, 3, 6, 12, 24, 60, 120, 240],
}
ANY_ROUND_TIMES = [float(f"{digit}e{power}") for power in range(-9, 15) for digit in (1, 2, 5)]
# Whole numbers whose longest lies in this range are taken for days, unless the column's name gives a unit.
LIKELY_DAYS = (400, 40_000)


def parse_horizons(given: tuple[str, ...], reader: Column, censoring: Censoring) -> dict[str, float]:
    """By its spelling, each horizon's time, from the earliest. Raises InputError for one that cannot be predicted."""
    times = {text: _time_of(text, reader) for text in given}
    if len(set(times.values())) < len(given) or len(given) > MOST_HORIZONS:
        raise InputError(f"--horizons takes up to {MOST_HORIZONS} different times, but has {', '.join(given)}.")
    times = dict(sorted(times.items(), key=lambda pair: pair[1]))
    for text, time in times.items():
        if not is_within_follow_up(time, censoring):
            raise InputError(
                f"The horizon {text} is past follow-up: too few rows, or none, were followed for that long. "
                f"It is in the unit of {reader.name!r}. {_advice(reader, censoring)}"
            )
    last = list(times)[-1]
    if not censoring.status(times[last]).has_event.any():
        raise InputError(
            f"There are no events by the horizon {last}, which is in the unit of {reader.name!r}. Pass a later one."
        )
    return times


def is_within_follow_up(time: float, censoring: Censoring) -> bool:
    """Whether enough rows were followed for so long."""
    return bool(time <= censoring.times.max() and censoring.can_judge(np.array([time]))[0])


def default_horizons(reader: Column, censoring: Censoring) -> dict[str, float]:
    """The last few round times that have enough events before them, and enough rows followed beyond them."""
    times = censoring.ordered_times
    event_times = np.sort(censoring.times[censoring.endings == EVENT])
    n_followed = min(max(FEWEST_SUMMARISED_SUBJECTS, math.ceil(FOLLOWED_SHARE * len(times))), len(times))
    n_events = max(FEWEST_SUMMARISED_SUBJECTS, math.ceil(EVENTS_SHARE * len(event_times)))
    latest = times[-n_followed]
    # A small table makes do with the horizons that have any event before them.
    for earliest in (event_times[n_events - 1 : n_events], event_times[:1]):
        for ladder in (_round_times(reader, times), ANY_ROUND_TIMES):
            usable = [time for time in ladder if len(earliest) and earliest[0] <= time <= latest]
            if usable:
                return {
                    np.format_float_positional(time, trim="-"): float(time) for time in usable[-N_DEFAULT_HORIZONS:]
                }
    raise InputError(
        f"No round time of {reader.name!r} has events before it and enough rows followed beyond it. Pass --horizons."
    )


def _round_times(reader: Column, times: np.ndarray) -> list[float]:
    unit = reader.unit.removesuffix("s") or unit_of_time(reader.name)
    if not unit and LIKELY_DAYS[0] <= times[-1] <= LIKELY_DAYS[1] and np.mean(times % 1 == 0) > 0.9:
        unit = "day"
    return ROUND_TIMES.get(unit, ANY_ROUND_TIMES)


def _advice(reader: Column, censoring: Censoring) -> str:
    # A round time, since the longest follow-up is one subject's.
    usable = [time for time in _round_times(reader, censoring.ordered_times) if is_within_follow_up(time, censoring)]
    return f"Pass an earlier one in --horizons, such as {usable[-1]:g}." if usable else "Pass an earlier one."


def _time_of(text: str, reader: Column) -> float:
    """A number in the column's own unit; or a duration, if the column holds durations."""
    try:
        time = float(text)
    except ValueError:
        seconds = durations.parse_seconds(text) if reader.unit else None
        time = math.nan if seconds is None else seconds / durations.SECONDS_IN[reader.unit]
    if not 0 < time < math.inf:
        raise InputError(f"--horizons takes numbers above 0 in the unit of {reader.name!r}, but has {text!r}.")
    return time

"""Durations and times of day. Both are quantities: a time of day is the time since midnight."""

import re
from typing import Literal

import pandas as pd

Unit = Literal["", "days", "hours"]
SECONDS_IN = {"days": 86_400, "hours": 3600}

_CLOCK = r"(?P<hours>\d+)(?P<mark>:|\.(?=\d\d\.))(?P<minutes>[0-5]\d)(?:(?P=mark)(?P<seconds>[0-5]\d(?:\.\d+)?))?"
_ON_THE_CLOCK = re.compile(rf"(?P<minus>-)?{_CLOCK} ?(?:(?P<half>[ap])\.?m\.?|z|[+]\d\d:?\d\d)?")
# As pandas and Python write them: "5 days", "-1 days +23:00:00" and "1 day, 2:30:00".
_WITH_DAYS = re.compile(rf"(?P<days>-?\d+) days?(?:,? \+?{_CLOCK})?")
_ISO = re.compile(r"-?p(?=.*\d)(?:-?\d+d)?(?:t(?:\d+h)?(?:\d+m)?(?:[\d.]+s)?)?")


def parse_seconds(text: str) -> float | None:
    """The seconds in a duration, or since midnight in a time of day; None for other text."""
    text = text.lower()
    if found := _WITH_DAYS.fullmatch(text):
        return int(found["days"]) * SECONDS_IN["days"] + _clock_seconds(found, int(found["hours"] or 0))
    if found := _ON_THE_CLOCK.fullmatch(text):
        hours = int(found["hours"])
        if found["half"]:
            hours = hours % 12 + 12 * (found["half"] == "p")
        seconds = _clock_seconds(found, hours)
        return -seconds if found["minus"] else seconds
    if _ISO.fullmatch(text):
        try:
            return float(pd.Timedelta(text.upper()).total_seconds())
        except (ValueError, OverflowError):
            return None
    return None


def _clock_seconds(found: re.Match[str], hours: int) -> float:
    return 3600 * hours + 60 * int(found["minutes"] or 0) + float(found["seconds"] or 0)


def unit_of(texts: list[str]) -> Unit:
    """Days if any of these durations is written with days, hours if all are on the clock, or "" if they are ratios."""
    if not all(_ON_THE_CLOCK.fullmatch(text.lower()) for text in texts):
        return "days"
    # Titres such as 1:16 and 1:32 have the form of times.
    is_dilution = all(re.fullmatch(r"1:\d\d", text) for text in texts)
    return "" if is_dilution else "hours"

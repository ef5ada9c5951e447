"""Dates and moments as people and databases write them. A date's value is its days since 1970."""

import datetime as dt
import functools
import re
import zoneinfo
from collections import Counter
from collections.abc import Callable, Iterable

import dateutil.parser
import numpy as np
import pandas as pd

from .cells import AmbiguousCellError

# Where the century of two-digit years starts, unless a column shows otherwise. It does not move with the clock.
FIRST_SHORT_YEAR = 1940
# Years with no wider gap between them than this follow on from each other.
MOST_YEARS_IN_A_RUN = 5
# A century that is moved leaves so many years on each side of the training dates.
YEARS_TO_SPARE = 5
SECONDS_PER_DAY = 86_400
DAYS_PER_YEAR = 365.2425
_EPOCH = dt.datetime(1970, 1, 1)

_TIME = r"(?:[ t,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME)
_THREE_NUMBERS = re.compile(r"(?P<first>\d{1,2})([-/.])(?P<second>\d{1,2})\2(?P<third>\d{4}|\d\d)" + _TIME)
_NAMED_MONTH = re.compile(rf"(?:\d{{1,2}}[- ]{_MONTH}[- ,]+(?:\d{{4}}|\d\d)|{_MONTH} \d{{1,2}},? \d{{4}}){_TIME}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.+Z-]*)?")
_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?P<offset>z|utc|[+-]\d\d:?\d\d)$", re.IGNORECASE)

_YEAR = r"((?:19|20)\d\d)"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
# Rarer spellings, each with its rewriting as a common one. A period stands for its first day.
_RARER_FORMS: list[tuple[re.Pattern[str], Callable[[re.Match[str]], str]]] = [
    (re.compile(pattern), rewrite)
    for pattern, rewrite in (
        # 2021-03-04-17:00:00, 2021-03-04_17-00 and 2021-03-04-17.00.00.000000
        (
            rf"{_YEAR}[-/._](\d\d)[-/._](\d\d)[-_ t:](\d\d)[-:._](\d\d)(?:[-:._](\d\d)(?:\.\d+)?)?",
            lambda m: f"{m[1]}-{m[2]}-{m[3]} {m[4]}:{m[5]}:{m[6] or '00'}",
        ),
        # 20210304T170000Z and 20210304 17:00:00
        (
            rf"{_YEAR}(\d\d)(\d\d)[t_ ](\d\d):?(\d\d):?(\d\d)(z|[+-]\d\d:?\d\d)?",
            lambda m: f"{m[1]}-{m[2]}-{m[3]} {m[4]}:{m[5]}:{m[6]}{(m[7] or '').upper()}",
        ),
        # 04/03/2021-17:00
        (r"(\d\d?[-/.]\d\d?[-/.]\d{4})[-_:](\d\d?:\d\d.*)", lambda m: f"{m[1]} {m[2]}"),
        # 04MAR2021:17:00:00 and 04/Mar/2021
        (
            rf"(\d\d?)[-/]?({_MONTH})[-/]?(\d{{4}}|\d\d)(?:[: ](\d\d?:\d\d.*))?",
            lambda m: f"{m[1]} {m[2]} {m[3]} {m[4] or '0:00'}",
        ),
        # Thu Mar 4 17:00:00 2021
        (rf"{_WEEKDAY}({_MONTH}) +(\d\d?) ([\d:]+) (?:[a-z]+ )?(\d{{4}})", lambda m: f"{m[2]} {m[1]} {m[4]} {m[3]}"),
        # Thursday, March 4, 2021
        (rf"{_WEEKDAY}(.*\d{{4}}.*)", lambda m: m[1]),
        # 2021-03, 03/2021 and March 2021
        (rf"{_YEAR}[-/m](\d\d)", lambda m: f"{m[1]}-{m[2]}-01"),
        (rf"(\d\d)[-/]{_YEAR}", lambda m: f"{m[2]}-{m[1]}-01"),
        (rf"({_MONTH})[- ]{_YEAR}", lambda m: f"1 {m[1]} {m[2]}"),
        # 2021Q1
        (rf"{_YEAR}[- ]?q([1-4])", lambda m: f"{m[1]}-{3 * int(m[2]) - 2:02}-01"),
        # 2021-03-01/2021-03-07
        (r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d", lambda m: m[1]),
    )
]


def is_common_date(text: str) -> bool:
    """Whether the text has a day, a month and a year in one of the usual arrangements."""
    return any(form.fullmatch(text.lower()) for form in (_YEAR_FIRST, _THREE_NUMBERS, _NAMED_MONTH))


def common_form(text: str) -> str | None:
    """The text as a common date, rewritten if need be; or None if it has no form of a date."""
    if is_common_date(text):
        return text
    for pattern, rewrite in _RARER_FORMS:
        if match := pattern.fullmatch(text.lower()):
            rewritten = rewrite(match)
            return rewritten if is_common_date(rewritten) else None
    return None


def parse_date(text: str, order: str, zone: str = "", first_year: int = FIRST_SHORT_YEAR) -> float | None:
    """Days since 1970, or None.

    `order` is "dmy", "mdy", "ymd" or "" for unknown. A moment that names its offset from UTC is brought to the clock
    of `zone`; any other, or without a zone, is read on the clock as written. Two-digit years start at `first_year`.
    """
    common = common_form(text)
    if common is None:
        return None
    parts = _THREE_NUMBERS.fullmatch(common.lower())
    if parts and not order and has_either_order(common):
        raise AmbiguousCellError("its day may come first or second; pass --date-order dmy or mdy")
    try:
        moment = _moment(common, order if parts else "", first_year)
        if zone and (offset := _OFFSET.search(common)):
            moment = moment.replace(tzinfo=_time_zone(offset["offset"])).astimezone(_time_zone(zone))
    except (ValueError, OverflowError):
        return None
    return (moment.replace(tzinfo=None, microsecond=0) - _EPOCH).total_seconds() / SECONDS_PER_DAY


def _moment(text: str, order: str, first_year: int) -> dt.datetime:
    if _ISO.fullmatch(text):
        return dt.datetime.fromisoformat(text)
    moment = dateutil.parser.parse(text, dayfirst=order == "dmy", yearfirst=order == "ymd", ignoretz=True)
    if re.search(r"\d{4}", text):
        return moment
    return moment.replace(year=first_year + (moment.year - first_year) % 100)


def first_short_year(texts: Iterable[str], order: str) -> int:
    """Where a column's two-digit years start: in the widest gap between them, so that births in '35 precede '45."""
    days = [parse_date(text, order or "dmy") for text in texts if not re.search(r"\d{4}", text)]
    years = np.unique([(_EPOCH + dt.timedelta(each)).year for each in days if each is not None])
    if len(years) < 2:
        return FIRST_SHORT_YEAR
    gaps = np.diff(years)
    gap_at_the_default = years[0] + 100 - years[-1]
    # Sparse years have wide gaps anywhere, so the default gives way only where they run right across it.
    if gap_at_the_default > MOST_YEARS_IN_A_RUN or gaps.max() <= gap_at_the_default:
        return FIRST_SHORT_YEAR
    after_gap = int(years[gaps.argmax() + 1])
    return max(after_gap - int(gaps.max()) // 2, 2000) - 100 if after_gap >= 2000 else FIRST_SHORT_YEAR


def first_year_around(days: np.ndarray) -> int:
    """Where two-digit years start for a column that was trained with whole years: early enough to hold its own."""
    known = days[~np.isnan(days)]
    if not len(known):
        return FIRST_SHORT_YEAR
    # The very ends may be placeholders, such as a spreadsheet's day zero.
    earliest, latest = _EPOCH.year + np.quantile(known, [0.02, 0.98]) / DAYS_PER_YEAR
    first = min(FIRST_SHORT_YEAR, 10 * int((earliest - YEARS_TO_SPARE) // 10))
    return first if latest + YEARS_TO_SPARE < first + 100 else FIRST_SHORT_YEAR


def has_either_order(text: str) -> bool:
    """Whether the date's first two numbers could each be its month, as in 01/02/2024."""
    parts = _THREE_NUMBERS.fullmatch(text.lower())
    if not parts:
        return False
    first = int(parts["first"])
    second = int(parts["second"])
    return first != second and max(first, second) <= 12


def _numbers(texts: Iterable[str]) -> np.ndarray:
    """The three numbers of each date such as 01/02/24, one date a row."""
    found = (_THREE_NUMBERS.fullmatch((common_form(text) or "").lower()) for text in texts)
    return np.array([parts.group("first", "second", "third") for parts in found if parts], dtype=int).reshape(-1, 3)


def proven_orders(texts: Iterable[str]) -> set[str]:
    """Of "dmy" and "mdy", those that some date proves by a day above 12."""
    first, second, _ = _numbers(texts).T
    proofs = {"dmy": (first > 12) & (second <= 12), "mdy": (second > 12) & (first <= 12)}
    return {order for order, proves in proofs.items() if proves.any()}


def fits_year_first(texts: Iterable[str]) -> bool:
    """Whether there are dates such as 21-03-04, and all of them can be read with the year first."""
    numbers = _numbers(texts)
    _, month, day = numbers.T
    return bool(len(numbers) and ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def is_year_first(texts: list[str]) -> bool:
    """Whether dates such as 21-03-04 start with their year.

    Days fill the month and years mostly do not, so the two ends are told apart by how far each spreads.
    """
    if not fits_year_first(texts):
        return False
    first, _, last = np.unique(_numbers(texts), axis=0).T
    if ((first == 0) | (first > 31)).any():
        return True
    if np.ptp(first) >= np.ptp(last) or last.max() < 28:
        return False
    if 2 * np.ptp(first) > np.ptp(last) or len(np.unique(last)) < 10:
        raise AmbiguousCellError("their year may come first or last; pass --date-order ymd, dmy or mdy")
    return True


def usual_offset(texts: Iterable[str]) -> str:
    """The commonest offset from UTC that these moments name, such as "+01:00", or "" if they name none."""
    offsets = Counter(found["offset"] for text in texts if (found := _OFFSET.search(common_form(text) or "")))
    return max(sorted(offsets), key=offsets.__getitem__, default="")


def zone_name(series: pd.Series) -> str:
    """The time zone of a column of typed moments, as `parse_date` takes it."""
    zone = series.dt.tz
    if zone is None or series.isna().all():
        return ""
    return getattr(zone, "key", None) or series.dropna().iloc[0].strftime("%z")


@functools.lru_cache(maxsize=64)
def _time_zone(name: str) -> dt.tzinfo | None:
    if name.lower() in ("z", "utc"):
        return dt.UTC
    return dt.datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else zoneinfo.ZoneInfo(name)


def typed_days(series: pd.Series, zone: str) -> np.ndarray:
    """What `parse_date` gives, for a whole column of typed moments."""
    if zone and series.dt.tz is not None:
        series = series.dt.tz_convert(_time_zone(zone))
    moments = series.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    return np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / SECONDS_PER_DAY)

"""What one cell means. Each is read alone, so no row can change another's reading."""

import datetime as dt
import hashlib
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, Literal

import dateutil.parser
import numpy as np
import pandas as pd

# How to read "1,234" and "1.234", the only spellings that a cell cannot settle by itself.
#   plain: 1,234 is ambiguous    point: 1,234 is 1234
#   comma: 1,234 is 1.234        comma_grouped: the same, and 1.234 is 1234
NumberStyle = Literal["plain", "point", "comma", "comma_grouped"]

ALWAYS_MISSING = frozenset(
    {"", "?", "n/a", "#n/a", "nan", "nat", "<na>", "\\n", "#div/0!", "#value!", "#ref!", "#num!", "#null!"}
)
# Among words these can be real values: a region called NA, a treatment called None.
MISSING_AMONG_NUMBERS = ALWAYS_MISSING | {"na", "n.a.", "null", "none", "missing", "unknown", ".", "-", "--"}
MISSING_AMONG_NUMBERS |= {"\N{EN DASH}", "\N{EM DASH}"}
TRUE_WORDS = frozenset({"true", "t", "yes", "y", "1"})
FALSE_WORDS = frozenset({"false", "f", "no", "n", "0"})

BOUND = re.compile(r"^(?:[<>]=?|[≤≥])\s*|(?<=\d)\+$")
_UNIT_SIGNS = re.compile(r"\s*(?:[$€£¥₹%]|\b(?:usd|eur|gbp|chf)\b)\s*")
_FLOAT = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED_POINT = re.compile(r"[+-]?\d{1,3}(?:(?:[ ,'’]\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[+-]?(?:\d*|\d{1,3}(?:[ .'’]\d{3})+),\d+(?:e[+-]?\d+)?|[+-]?\d{1,3}(?:\.\d{3}){2,}")
_WHOLE_WITH_ZEROS = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_TIME = r"(?:[ t,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME)
YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d{4}|\d\d)" + _TIME)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = re.compile(rf"(?:\d{{1,2}}[- ]{_MONTH}[- ,]+(?:\d{{4}}|\d\d)|{_MONTH} \d{{1,2}},? \d{{4}}){_TIME}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.+Z-]*)?")
# Fixed, so that a date reads the same in every year.
FIRST_SHORT_YEAR = 1940
_EPOCH = dt.datetime(1970, 1, 1)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))


class AmbiguousCellError(ValueError):
    """The cell has two readings; the message names the option that settles it."""


def tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE).replace("\xa0", " ")
    return text.replace("\0", "").strip()


def clean_names(names: Iterable[object]) -> list[str]:
    """Trimmed, distinct column names. Blanks and repeats are named as pandas names them."""
    tidied = [tidy(str(name)) or f"Unnamed: {position}" for position, name in enumerate(names)]
    written, cleaned = set(tidied), dict[str, None]()
    for name in tidied:
        candidate, repeat = name, 0
        while candidate in cleaned or (repeat and candidate in written):
            repeat += 1
            candidate = f"{name}.{repeat}"
        cleaned[candidate] = None
    return list(cleaned)


def spelling(cell: Any) -> str:
    """A cell as text, the same whether it arrived as 7, 7.0 or "7"."""
    if isinstance(cell, str):
        return tidy(cell)
    if cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def distinct(series: pd.Series, hashable: Callable[[Any], Any] = spelling) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in a list of the distinct cells, so that each is read once. A blank is last, at -1."""
    positions, found = pd.factorize(series.map(hashable) if series.dtype == object else series)
    return positions, [*found.tolist(), None]


def level_key(cell: Any, keep_case: bool = False) -> str:
    text = " ".join(unicodedata.normalize("NFKC", spelling(cell)).split())
    if text.endswith(".") and text[:-1].isalpha():
        text = text[:-1]
    if text.endswith("0") and (whole := _WHOLE_WITH_ZEROS.fullmatch(text)):
        return whole[1]
    return text if keep_case else text.casefold()


def digest(text: str) -> str:
    """Stands in for a value that should not be readable in a stored model."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def words(text: str) -> set[str]:
    return set(re.findall(r"\w\w+", text.casefold()))


def _digits(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").lower()
    text = _UNIT_SIGNS.sub("", BOUND.sub("", text))
    return f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text


def decimal_mark(text: str) -> str:
    """The decimal mark that this spelling proves: ".", "," or "" for neither."""
    digits = _digits(text)
    if either := _EITHER_MARK.fullmatch(digits):
        return "." if either[1] == "," and text.lstrip("-(")[:1] in "$£" else ""
    if _FLOAT.fullmatch(digits):
        return "." if "." in digits else ""
    if _DECIMAL_COMMA.fullmatch(digits):
        return ","
    return "." if _GROUPED_POINT.fullmatch(digits) and ("." in digits or "," in digits) else ""


def parse_number(text: str, style: NumberStyle) -> float | None:
    """The number in `text`, or None. A bound such as "<5" is read as 5."""
    digits = text if _FLOAT.fullmatch(text) else _digits(text)
    if either := _EITHER_MARK.fullmatch(digits):
        if style == "plain" and either[1] == ",":
            raise AmbiguousCellError("its comma may mark decimals or thousands; pass --decimal , or --decimal .")
        grouped = style == ("point" if either[1] == "," else "comma_grouped")
        return float(digits.replace(either[1], "" if grouped else "."))
    if _FLOAT.fullmatch(digits):
        return float(digits)
    if _DECIMAL_COMMA.fullmatch(digits):
        return float(re.sub(r"[ .'’]", "", digits).replace(",", "."))
    if _GROUPED_POINT.fullmatch(digits):
        return float(re.sub(r"[ ,'’]", "", digits))
    return None


def looks_like_date(text: str) -> bool:
    return any(form.fullmatch(text.lower()) for form in (_YEAR_FIRST, YEAR_LAST, _NAMED_MONTH))


def parse_date(text: str, order: str) -> float | None:
    """Days since 1970 on the clock as written, or None. `order` is "dmy", "mdy" or "" for unknown."""
    if not looks_like_date(text):
        return None
    parts = YEAR_LAST.fullmatch(text.lower())
    if parts and not order and int(parts[1]) != int(parts[3]) and max(int(parts[1]), int(parts[3])) <= 12:
        raise AmbiguousCellError("its day may come first or second; pass --date-order dmy or mdy")
    try:
        if _ISO.fullmatch(text):
            moment = dt.datetime.fromisoformat(text)
        else:
            moment = dateutil.parser.parse(text, dayfirst=bool(parts) and order == "dmy", ignoretz=True)
            if not re.search(r"\d{4}", text):
                moment = moment.replace(year=FIRST_SHORT_YEAR + (moment.year - FIRST_SHORT_YEAR) % 100)
    except (ValueError, OverflowError):
        return None
    return (moment.replace(tzinfo=None, microsecond=0) - _EPOCH).total_seconds() / 86400

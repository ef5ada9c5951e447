"""Numbers as people write them, and as programs type them."""

import math
import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .cells import MISSING_AMONG_NUMBERS, AmbiguousCellError, spelling

# How to read "1,234" and "1.234", the only spellings that a cell cannot settle by itself.
#   plain: 1,234 is ambiguous    point: 1,234 is 1234
#   comma: 1,234 is 1.234        comma_grouped: the same, and 1.234 is 1234
NumberStyle = Literal["plain", "point", "comma", "comma_grouped"]

BOUND = re.compile(r"^(?:[<>]=?|[≤≥])\s*|(?<=\d)\+$")
_UNIT_SIGNS = re.compile(r"\s*(?:[$€£¥₹%]|\b(?:usd|eur|gbp|chf)\b)\s*")
_FLOAT = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED_POINT = re.compile(r"[+-]?\d{1,3}(?:(?:[ ,'’]\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[+-]?(?:\d*|\d{1,3}(?:[ .'’]\d{3})+),\d+(?:e[+-]?\d+)?|[+-]?\d{1,3}(?:\.\d{3}){2,}")
_DOT_THOUSANDS = re.compile(r"\d\.\d{3}(?!\d)")
# Searched for in many cells at once, which are joined by a character that none holds.
_COMMA_OR_TWO_POINTS = re.compile(r",|\.[^.\0]*+\.")
_NUMBER_TYPES = (int, float, np.integer, np.floating, Decimal, Fraction)
_BLANK = pa.scalar("", pa.large_string())
_NULL = pa.scalar(None, pa.large_string())


def typed_number(cell: Any) -> float | None:
    """The value of a cell that is a number by its type, to which no convention of writing applies; else None."""
    if type(cell) is float:
        return cell
    return float(cell) if isinstance(cell, _NUMBER_TYPES) and not isinstance(cell, bool | np.timedelta64) else None


def unambiguous(cell: Any) -> str:
    """A cell as text, such that a typed number has the same value under every convention."""
    number = typed_number(cell)
    if number is None:
        return spelling(cell)
    text = spelling(cell if isinstance(cell, int) else number)
    # A fourth decimal keeps it from ever being read as 1.234 thousands.
    return text + "0" if _EITHER_MARK.fullmatch(text) else text


def _digits(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").lower()
    text = _UNIT_SIGNS.sub("", BOUND.sub("", text))
    return f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text


def has_either_mark(text: str) -> bool:
    """Whether the cell's one mark may stand before decimals or between thousands, as in "1,234"."""
    return bool(_EITHER_MARK.fullmatch(_digits(text)))


def _decimal_mark(text: str) -> str:
    """The decimal mark that this spelling proves: ".", "," or "" for neither."""
    digits = _digits(text)
    if either := _EITHER_MARK.fullmatch(digits):
        return "." if either[1] == "," and text.lstrip("-(")[:1] in "$£" else ""
    if _FLOAT.fullmatch(digits):
        return "." if "." in digits else ""
    if _DECIMAL_COMMA.fullmatch(digits):
        return ","
    return "." if _GROUPED_POINT.fullmatch(digits) and ("." in digits or "," in digits) else ""


def proven_marks(texts: list[str]) -> set[str]:
    """The decimal marks that a column's cells prove."""
    if not _COMMA_OR_TWO_POINTS.search("\0".join(texts)):
        # Only a point can be proven, and one cell is enough.
        return {"."} if any("." in text and _decimal_mark(text) for text in texts) else set()
    return set(map(_decimal_mark, texts)) - {""}


def mostly_numbers(texts: list[str]) -> bool:
    """Whether at least half of the cells that are not blank hold numbers."""
    present = [text for text in texts if text.lower() not in MISSING_AMONG_NUMBERS]
    return 2 * sum(parse_number(text, "point") is not None for text in present) >= len(present)


def style_for(marks: set[str], texts: list[str]) -> NumberStyle | None:
    """The style of these cells given the decimal marks found, or None unless there is exactly one."""
    if marks == {","}:
        return "comma_grouped" if any(_DOT_THOUSANDS.search(text) for text in texts) else "comma"
    return "point" if marks == {"."} else None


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


def plain_numbers(series: pd.Series) -> np.ndarray | None:
    """A text column's values if every cell is blank or an ordinary number, without a Python loop."""
    if not isinstance(series.dtype, pd.StringDtype):
        return None
    text = pc.utf8_trim_whitespace(pa.array(series.array, pa.large_string()))
    try:
        numbers = pc.cast(pc.if_else(pc.equal(text, _BLANK), _NULL, text), pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy(zero_copy_only=False)


def float32_twins(number: float) -> list[float]:
    """What a number with decimals becomes on its way through float32: widened again, or written out."""
    if not math.isfinite(number) or number.is_integer():
        return []
    narrow = np.float32(number)
    return [float(narrow), float(str(narrow))]

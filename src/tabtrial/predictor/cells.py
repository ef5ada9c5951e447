"""A cell as text: its spelling, whether it is blank, and which level it names."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

ALWAYS_MISSING = frozenset(
    {"", "?", "n/a", "#n/a", "nan", "nat", "<na>", "\\n", "#div/0!", "#value!", "#ref!", "#num!", "#null!"}
)
# Among words these can be real values: a region called NA, a treatment called None.
MISSING_AMONG_NUMBERS = ALWAYS_MISSING | {"na", "n.a.", "null", "none", "missing", "unknown", ".", "-", "--"}
MISSING_AMONG_NUMBERS |= {"\N{EN DASH}", "\N{EM DASH}"}
TRUE_WORDS = frozenset({"true", "t", "yes", "y", "1"})
FALSE_WORDS = frozenset({"false", "f", "no", "n", "0"})

_WHOLE_WITH_ZEROS = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))


class AmbiguousCellError(ValueError):
    """The cell has two readings; the message says what settles it."""


def tidy(text: str) -> str:
    """The text without padding and invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE).replace("\xa0", " ")
    return text.replace("\0", "").strip()


def column_name(name: object) -> str:
    """A column's label as text. The levels of a label such as ("lab", "crp") are joined: "lab crp"."""
    levels = name if isinstance(name, tuple) else (name,)
    return " ".join(filter(None, (tidy(str(level)) for level in levels)))


def clean_names(names: Iterable[object]) -> list[str]:
    """Trimmed, distinct column names. Blanks and repeats are named as pandas names them."""
    tidied = [column_name(name) or f"Unnamed: {position}" for position, name in enumerate(names)]
    written = set(tidied)
    cleaned: dict[str, None] = {}
    for name in tidied:
        candidate = name
        repeat = 0
        while candidate in cleaned or (repeat and candidate in written):
            repeat += 1
            candidate = f"{name}.{repeat}"
        cleaned[candidate] = None
    return list(cleaned)


def spelling(cell: Any) -> str:
    """A cell as text, the same whether it arrived as 7, 7.0 or "7"."""
    if isinstance(cell, str):
        return tidy(cell)
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating):
        if math.isnan(cell):
            return ""
        return str(int(cell)) if float(cell).is_integer() else str(cell)
    # Arrow gives as an array what pandas holds as a list.
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


def distinct(series: pd.Series, hashable: Callable[[Any], Any] = spelling) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in a list of the distinct cells, so that each is read once. A blank is last, at -1."""
    positions, found = pd.factorize(series.map(hashable) if series.dtype == object else series)
    is_narrow = found.dtype.kind == "f" and found.dtype.itemsize < 8
    # As a Python float, a float32 0.1 would be spelled 0.10000000149.
    return positions, [*(found.to_numpy(np.float32) if is_narrow else found.tolist()), None]


def level_key(cell: Any, keep_case: bool = False) -> str:
    """What the spellings of one level share. With `keep_case`, "Aa" is not "aa", and "250.0" is not "250.00"."""
    text = " ".join(unicodedata.normalize("NFKC", spelling(cell)).split())
    if text.endswith(".") and text[:-1].isalpha():
        text = text[:-1]
    return text if keep_case else without_zero_decimals(text).casefold()


def without_zero_decimals(text: str) -> str:
    """Turns "7.0" into "7", and leaves anything else as it is."""
    whole = _WHOLE_WITH_ZEROS.fullmatch(text) if text.endswith("0") else None
    return whole[1] if whole else text


def digest(text: str) -> str:
    """Stands in for a value that should not be readable in a stored model. A guess can be checked against it."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def form(text: str) -> str:
    """The text with every letter and digit masked: "MRN-447" is "aaa-999". No guess can be checked against it."""
    return re.sub(r"\d", "9", re.sub(r"[^\W\d]", "a", text))


def words(text: str) -> set[str]:
    """The distinct words of two or more letters, in lower case."""
    return set(re.findall(r"\w\w+", text.casefold()))

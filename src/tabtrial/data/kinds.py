"""Deciding what kind of column a series is, and cleaning its cells."""

import dataclasses
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data.conventions import Conventions
from tabtrial.data.findings import Finding, counted
from tabtrial.predictor import cells
from tabtrial.predictor.columns import Column, plain_numbers
from tabtrial.predictor.errors import InputError, listed

MOST_STRAY_SHARE = 0.05
_LEADING_ZERO = r"\s*0\d+\s*"
_TWO_NUMBERS = re.compile(r"-?\d+[.,]\d+ +-?\d+(?:[.,]\d+)?|-?\d+ +-?\d+[.,]\d+")
_SENTINELS = (-9999, -999, -200, -99, 999, 9999, 99999)


@dataclass
class Parsed:
    """`values` is float64 for numbers and dates (days since 1970), and categorical for the rest."""

    column: Column
    values: pd.Series
    findings: list[Finding] = field(default_factory=list)
    # Why the column is no feature unless --allow names it, where reading alone shows that.
    unusable: str = ""

    def note(self, code: str, message: str, examples: str = "", warn: bool = False) -> None:
        name = self.column.name
        self.findings.append(Finding(code, f"{name!r}: {message}", "warning" if warn else "note", name, examples))


def parse_column(series: pd.Series, options: TableOptions, conventions: Conventions, is_category: bool) -> Parsed:
    name = str(series.name)
    column = Column(
        name,
        "number",
        keep_case=name in options.keep_case,
        missing_numbers=[n for text in options.missing if (n := cells.parse_number(text, "point")) is not None],
        missing_digests=[cells.digest(cells.level_key(text)) for text in options.missing],
    )
    if name in options.zero_is_missing:
        column.missing_numbers.append(0.0)
    if not is_category and not isinstance(series.dtype, pd.CategoricalDtype):
        if series.dtype.kind == "M":
            column.kind = "date"
            return Parsed(column, pd.Series(column.read(series), series.index))
        if (numbers := _ordinary_numbers(series, conventions)) is not None:
            column.number_style = "point" if conventions.file_marks == {"."} or options.decimal == "." else "plain"
            return _finished_numbers(Parsed(column, pd.Series(numbers, series.index, copy=False)))
    positions, distinct = cells.distinct(series)
    texts = [cells.spelling(cell) for cell in distinct]
    counts = np.bincount(positions % len(texts), minlength=len(texts))
    declared = {cells.level_key(text) for text in options.missing}
    if declared:
        texts = ["" if cells.level_key(text) in declared else text for text in texts]
    if not is_category and not isinstance(series.dtype, pd.CategoricalDtype):
        present = Counter[str]()
        for text, count in zip(texts, counts.tolist(), strict=True):
            if text.lower() not in cells.MISSING_AMONG_NUMBERS:
                present[text] += count
        spelled = pd.Series(np.array(texts, dtype=object)[positions], series.index, dtype="str")
        if parsed := _as_numbers(column, spelled, present, conventions) or _as_dates(
            column, spelled, present, conventions
        ):
            return parsed
    return _as_levels(column, series.index, positions, texts, counts, is_category)


def _ordinary_numbers(series: pd.Series, conventions: Conventions) -> np.ndarray | None:
    if series.dtype.kind in "iuf":
        return series.to_numpy(dtype=float, na_value=np.nan)
    if "," in (conventions.options.decimal or conventions.file_marks) or (numbers := plain_numbers(series)) is None:
        return None
    all_whole = np.array_equal(numbers, np.floor(numbers), equal_nan=True)
    return None if all_whole and series.str.fullmatch(_LEADING_ZERO).any() else numbers


def _as_numbers(column: Column, spelled: pd.Series, present: Counter[str], conventions: Conventions) -> Parsed | None:
    if sum(cells.parse_number(text, "point") is None for text, _ in present.most_common(200)) > 150:
        return None
    strays = [text for text in present if cells.parse_number(text, "point") is None]
    bounds = [text for text in present.keys() - strays if cells.BOUND.search(text)]
    total, n_strays, n_bounds = (
        present.total(),
        sum(map(present.__getitem__, strays)),
        sum(map(present.__getitem__, bounds)),
    )
    n_distinct = len(present) - len(strays) - len(bounds)
    is_measured = n_distinct > 10 and n_strays < total * (0.5 if len(strays) <= 5 else 0.1)
    if not is_measured and (n_strays + n_bounds > max(1, MOST_STRAY_SHARE * total) or n_distinct < 2):
        return None
    if all(text.isdecimal() for text in present) and any(re.fullmatch(_LEADING_ZERO, text) for text in present):
        return None
    if merged := next((text for text in strays if _TWO_NUMBERS.fullmatch(text)), None):
        raise InputError(
            f"{spelled.index.name.capitalize()} {spelled.eq(merged).idxmax()}: {merged!r} in column {column.name!r} "
            f"holds two numbers, so a separator is probably missing. Correct it, or pass --missing {merged!r}."
        )
    column.number_style = conventions.number_style(list(present)) or "plain"
    column.percent = any("%" in text for text in present)
    parsed = _read_without_strays(column, spelled, strays, n_strays)
    if bounds:
        parsed.note("bounds", f"{counted(n_bounds, 'cell')} with a bound read as the bound itself.", listed(bounds, 3))
    if column.percent and not all("%" in text for text in present.keys() - strays):
        parsed.note("mixed_percent", "only some cells have a percent sign; 5% is read as 5.", warn=True)
    return _finished_numbers(parsed)


def _as_dates(column: Column, spelled: pd.Series, present: Counter[str], conventions: Conventions) -> Parsed | None:
    common = [text for text, _ in present.most_common(50)]
    if sum(map(cells.looks_like_date, common)) <= len(common) / 2:
        return None
    # 18.00.00 has the form of a date, but is a time of day.
    if sum(cells.parse_date(text, "dmy") is not None for text in common) <= len(common) / 2:
        return None
    order = conventions.date_order(column.name, list(present))
    strays = [text for text in present if cells.parse_date(text, order or "dmy") is None]
    n_strays = sum(present[text] for text in strays)
    if n_strays > max(1, 4 * MOST_STRAY_SHARE * present.total()):
        return None
    parsed = _read_without_strays(dataclasses.replace(column, kind="date", date_order=order), spelled, strays, n_strays)
    if not re.search(r"\d{4}", common[0]):
        parsed.note(
            "short_years", f"two-digit years are read as {cells.FIRST_SHORT_YEAR} to {cells.FIRST_SHORT_YEAR + 99}."
        )
    return parsed


def _read_without_strays(column: Column, spelled: pd.Series, strays: list[str], n_strays: int) -> Parsed:
    column.missing_digests += [cells.digest(cells.level_key(text)) for text in strays]
    parsed = Parsed(column, pd.Series(column.read(spelled), spelled.index))
    if strays:
        where = f"{listed(strays, 3)}; first at {spelled.index.name} {spelled.isin(strays).idxmax()}"
        parsed.note("stray_text", f"{counted(n_strays, 'cell')} of other text read as missing.", where, warn=True)
    if len(words := spelled[parsed.values.isna() & spelled.ne("") & ~spelled.isin(strays)]):
        parsed.note("missing_words", f"{counted(len(words), 'cell')} read as missing.", listed(words.unique(), 3))
    return parsed


def _finished_numbers(parsed: Parsed) -> Parsed:
    if n_infinite := int(np.isinf(parsed.values.to_numpy()).sum()):
        parsed.note("infinite", f"{counted(n_infinite, 'infinite value')} read as missing.", warn=True)
    values = parsed.values.to_numpy()
    if n_infinite or parsed.column.missing_numbers:
        parsed.values = pd.Series(values := parsed.column.without_missing(values), parsed.values.index)
    if len(known := values[~np.isnan(values)]):
        parsed.column.yes_no = bool(((known == 0) | (known == 1)).all())
        for code in {known.min(), known.max()}.intersection(_SENTINELS):
            others = known[known != code]
            if len(known) - len(others) > 1 and len(others) and np.abs(others - code).min() > abs(code) / 2:
                parsed.note(
                    "sentinel", f"{code:g} looks like a code for missing. If so, pass --missing={code:g}.", warn=True
                )
    return parsed


def _as_levels(
    column: Column, index: pd.Index, positions: np.ndarray, texts: list[str], counts: np.ndarray, is_category: bool
) -> Parsed:
    pairs = {text for text in texts if len(text) == 2 and text[0].lower() == text[1].lower()}
    column.keep_case |= any(text[0] != text[1] for text in pairs) and len(pairs) > 1  # Genotypes: AA, Aa, aa.
    absent = _missing_words(texts)
    keys = [None if text in absent else cells.level_key(text, column.keep_case) for text in texts]
    shown: dict[str, str] = {}
    for position in np.argsort(-counts, kind="stable").tolist():
        if (key := keys[position]) is not None and counts[position]:
            shown.setdefault(key, texts[position])
    code_of = {key: code for code, key in enumerate(sorted(shown))}
    codes = np.array([code_of.get(key, -1) for key in keys])  # type: ignore[arg-type]
    values = pd.Categorical.from_codes(codes[positions], [shown[key] for key in code_of])
    sample = list(shown.values())[:500]
    is_prose = len(shown) > max(20, 0.3 * counts[codes >= 0].sum()) and np.mean([len(t.split()) for t in sample]) >= 3
    column.kind = "text" if is_prose and not is_category else "category"
    parsed = Parsed(column, pd.Series(values, index))
    respelled = [text for text, key in zip(texts, keys, strict=True) if key in shown and shown[key] != text]
    if respelled and not is_prose:
        message = "labels that differ only in case or spacing were merged. To keep them apart, pass --keep-case."
        parsed.note("merged_labels", message, listed(respelled, 4))
    if words := [(text, count) for text, count in zip(texts, counts, strict=True) if text and text in absent]:
        n_words = sum(count for _, count in words)
        parsed.note("missing_words", f"{counted(n_words, 'cell')} read as missing.", listed(text for text, _ in words))
    return parsed


def _missing_words(texts: list[str]) -> set[str]:
    absent = {text for text in texts if text.lower() in cells.ALWAYS_MISSING or text in ("NULL", ".")}
    others = [text for text in texts if text not in absent and text != "NA"]
    # Beside EU and AS, NA is a code like them. Anywhere else it is R's word for missing.
    among_codes = sum(len(text) == 2 and text.isalpha() and text.isupper() for text in others) >= max(
        1, len(others) / 2
    )
    return absent if among_codes and not {"NO", "YES"} <= set(others) else absent | {"NA"}

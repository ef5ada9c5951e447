"""Deciding what kind of column a series is, and cleaning its cells."""

import dataclasses
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tabtrial.data.conventions import Conventions
from tabtrial.data.declared import Declared
from tabtrial.data.findings import Finding, counted
from tabtrial.predictor import cells, dates, durations, numerals
from tabtrial.predictor.columns import Column
from tabtrial.predictor.conventions import with_missing
from tabtrial.predictor.errors import InputError, listed

# A column of few distinct numbers stays numeric with this share of other text, and one of dates or times with more.
MOST_STRAY_SHARE = 0.05
MOST_STRAY_SHARE_AMONG_TIMES = 0.2
_TWO_NUMBERS = re.compile(r"-?\d+[.,]\d+ +-?\d+(?:[.,]\d+)?|-?\d+ +-?\d+[.,]\d+")
# Text of these forms that is no date or time shows that its like are none either: seasons (2019-20), titres (1:128).
_SEASON_OR_RATIO = re.compile(r"\d{4}[-/]\d\d|\d+:\d+")
_LIST_OF_NUMBERS = re.compile(r"[\[({](?=\D*\d)(?:[\d\s.,e+-]|nan|None)*[\])}]")
# A few codes such as V45.8 show that the numbers beside them are codes too, as in ICD-9.
_LETTERED_CODE = re.compile(r"[A-Z]\d{2,3}(?:\.\d{1,2})?")
FEWEST_LETTERED_CODES = 3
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
        """Add a finding about this column. Cells may be quoted in `examples` only."""
        name = self.column.name
        self.findings.append(Finding(code, f"{name!r}: {message}", "warning" if warn else "note", name, examples))


@dataclass
class _Spelled:
    """A column as text: its distinct spellings, each row's position among them, and how often each occurs."""

    texts: list[str]
    positions: np.ndarray
    counts: np.ndarray
    index: pd.Index

    @classmethod
    def of(cls, series: pd.Series, missing: tuple[str, ...], for_numbers: bool) -> "_Spelled":
        spell = numerals.unambiguous if for_numbers else cells.spelling
        positions, distinct = cells.distinct(series, spell)
        texts = [spell(cell) for cell in distinct]
        if declared := {cells.level_key(text) for text in missing}:
            texts = ["" if cells.level_key(text) in declared else text for text in texts]
        return cls(texts, positions, np.bincount(positions % len(texts), minlength=len(texts)), series.index)

    def series(self) -> pd.Series:
        return pd.Series(np.array(self.texts, dtype=object)[self.positions], self.index, dtype="str")

    def present(self) -> Counter[str]:
        """The counts of the spellings that do not mean missing among numbers."""
        present = Counter[str]()
        for text, count in zip(self.texts, self.counts.tolist(), strict=True):
            if text.lower() not in cells.MISSING_AMONG_NUMBERS:
                present[text] += count
        return present


def parse_column(series: pd.Series, conventions: Conventions, declared: Declared, is_category: bool) -> Parsed:
    """The column's kind and values. With `is_category` its cells are levels, whatever they look like."""
    column = _untrained_column(str(series.name), conventions, declared)
    missing = conventions.options.missing
    if is_category or isinstance(series.dtype, pd.CategoricalDtype):
        return _as_levels(column, _Spelled.of(series, missing, for_numbers=False), is_category)
    if parsed := _as_typed(column, series, conventions):
        return parsed
    spelled = _Spelled.of(series, missing, for_numbers=True)
    present = spelled.present()
    for attempt in (_as_numbers, _as_dates, _as_durations):
        if parsed := attempt(column, spelled, present, conventions):
            return parsed
    if series.dtype == object:
        spelled = _Spelled.of(series, missing, for_numbers=False)
    return _as_levels(column, spelled, is_category)


def _untrained_column(name: str, conventions: Conventions, declared: Declared) -> Column:
    options = conventions.options
    column = Column(
        name,
        "number",
        percent=name in declared.percentages,
        fractions=name in declared.percentages,
        keep_case=name in options.keep_case,
        missing_numbers=[*declared.missing_codes.get(name, []), *([0.0] if name in options.zero_is_missing else [])],
        label=declared.labels.get(name),
    )
    return with_missing(column, options.missing) if options.missing else column


def _as_typed(column: Column, series: pd.Series, conventions: Conventions) -> Parsed | None:
    """Columns whose type says what they are, and text that holds nothing but ordinary numbers."""
    if series.dtype.kind == "M":
        column = dataclasses.replace(column, kind="date", zone=dates.zone_name(series))
        days = column.read(series)
        column.first_short_year = dates.first_year_around(days)
        return Parsed(column, pd.Series(days, series.index))
    if series.dtype.kind == "m":
        column.unit = "days"
        return _noting_unit(Parsed(column, pd.Series(column.read(series), series.index)))
    if (numbers := _ordinary_numbers(series, conventions)) is None:
        return None
    column.number_style = "point" if conventions.number_style([]) == "point" else "plain"
    column.single_precision = series.dtype.kind == "f" and series.dtype.itemsize < 8
    n_infinite = int(np.isinf(numbers).sum())
    if n_infinite or column.missing_numbers or column.fractions:
        numbers = column.from_bare_numbers(numbers)
    parsed = Parsed(column, pd.Series(numbers, series.index, copy=False))
    if n_infinite:
        parsed.note("infinite", f"{counted(n_infinite, 'infinite value')} read as missing.", warn=True)
    return _finished_numbers(parsed)


def _ordinary_numbers(series: pd.Series, conventions: Conventions) -> np.ndarray | None:
    if series.dtype.kind in "iuf":
        return series.to_numpy(dtype=float, na_value=np.nan)
    if "," in (conventions.options.decimal or conventions.marks):
        return None
    if (numbers := numerals.plain_numbers(series)) is None:
        return None
    all_whole = np.array_equal(numbers, np.floor(numbers), equal_nan=True)
    return None if all_whole and _has_leading_zeros(series) else numbers


def _has_leading_zeros(whole_numbers: pd.Series) -> bool:
    # Without a pattern, which pandas would match in Python, cell by cell.
    digits = whole_numbers.str.strip()
    return bool((digits.str.startswith("0") & digits.str.isdecimal() & (digits.str.len() > 1)).any())


def _as_numbers(column: Column, spelled: _Spelled, present: Counter[str], conventions: Conventions) -> Parsed | None:
    if sum(numerals.parse_number(text, "point") is None for text, _ in present.most_common(200)) > 150:
        return None
    strays = [text for text in present if numerals.parse_number(text, "point") is None]
    numbers = present.keys() - strays
    bounds = sorted(text for text in numbers if numerals.BOUND.search(text))
    n_strays = sum(present[text] for text in strays)
    n_bounds = sum(present[text] for text in bounds)
    n_distinct = len(numbers) - len(bounds)
    is_measured = n_distinct > 10 and n_strays < present.total() * (0.5 if len(strays) <= 5 else 0.1)
    if not is_measured and (n_strays + n_bounds > max(1, MOST_STRAY_SHARE * present.total()) or n_distinct < 2):
        return None
    if sum(bool(_LETTERED_CODE.fullmatch(text)) for text in strays) >= FEWEST_LETTERED_CODES:
        return None
    if all(text.isdecimal() for text in present) and _has_leading_zeros(pd.Series(list(present), dtype="str")):
        return None
    if merged := next((text for text in strays if _TWO_NUMBERS.fullmatch(text)), None):
        raise InputError(
            f"{spelled.index.name.capitalize()} {spelled.series().eq(merged).idxmax()}: {merged!r} in column "
            f"{column.name!r} holds two numbers, so a separator is probably missing. Correct it, or pass "
            f"--missing {merged!r}."
        )
    column.number_style = conventions.number_style(list(present))
    in_percent = {text for text in numbers if "%" in text}
    column.percent |= bool(in_percent)
    parsed = _read_without_strays(column, spelled, strays, n_strays)
    if bounds:
        parsed.note("bounds", f"{counted(n_bounds, 'cell')} with a bound read as the bound itself.", listed(bounds, 3))
    if in_percent and in_percent != numbers and not column.fractions:
        _check_mixed_percent(parsed, spelled.series().isin(in_percent))
    return _finished_numbers(parsed)


def _check_mixed_percent(parsed: Parsed, has_sign: pd.Series) -> None:
    bare = parsed.values[~has_sign].dropna()
    if bare.max() <= 1 and (bare % 1 != 0).any() and parsed.values[has_sign].median() > 5:
        raise InputError(
            f"Column {parsed.column.name!r} mixes percentages with numbers below 1, first at {bare.index.name} "
            f"{(bare % 1 != 0).idxmax()}, so 0.5 may mean 50% or 0.5%. Write them all the same way."
        )
    parsed.note("mixed_percent", "only some cells have a percent sign; 5% is read as 5.", warn=True)


def _as_dates(column: Column, spelled: _Spelled, present: Counter[str], conventions: Conventions) -> Parsed | None:
    common = [text for text, _ in present.most_common(50)]
    # 18.00.00 has the form of a date, but is a time of day.
    n_dates = max(sum(dates.parse_date(text, order) is not None for text in common) for order in ("dmy", "ymd"))
    n_times = sum(durations.parse_seconds(text) is not None for text in common)
    if n_dates <= len(common) / 2 or n_times > n_dates:
        return None
    order = conventions.date_order(column.name, list(present))
    strays = [text for text in present if dates.parse_date(text, order or "dmy") is None]
    column = dataclasses.replace(column, kind="date", date_order=order, zone=dates.usual_offset(present))
    column.first_short_year = dates.first_short_year(present, order)
    parsed = _read_times(column, spelled, present, strays)
    if parsed and all(re.search(r"\d{4}", text) for text in present.keys() - strays):
        column.first_short_year = dates.first_year_around(parsed.values.to_numpy())
    elif parsed and not re.search(r"\d{4}", common[0]):
        years = f"{column.first_short_year} to {column.first_short_year + 99}"
        place = "first" if order == "ymd" else "last"
        parsed.note("short_years", f"two-digit years, which come {place}, are read as {years}.")
    return parsed


def _as_durations(column: Column, spelled: _Spelled, present: Counter[str], _: Conventions) -> Parsed | None:
    common = [text for text, _ in present.most_common(50)]
    if sum(durations.parse_seconds(text) is not None for text in common) <= len(common) / 2:
        return None
    strays = [text for text in present if durations.parse_seconds(text) is None]
    if not (unit := durations.unit_of(list(present.keys() - strays))):
        return None
    parsed = _read_times(dataclasses.replace(column, unit=unit), spelled, present, strays)
    return parsed and _noting_unit(parsed)


def _noting_unit(parsed: Parsed) -> Parsed:
    parsed.note("duration", f"durations or times of day, read as a number of {parsed.column.unit}.")
    return parsed


def _read_times(column: Column, spelled: _Spelled, present: Counter[str], strays: list[str]) -> Parsed | None:
    """A column of dates or durations, or None if the cells that are neither show that it is something else."""
    n_strays = sum(present[text] for text in strays)
    if n_strays > max(1, MOST_STRAY_SHARE_AMONG_TIMES * present.total()):
        return None
    is_short_form = all(_SEASON_OR_RATIO.fullmatch(text) for text in present.keys() - strays)
    if is_short_form and sum(bool(_SEASON_OR_RATIO.fullmatch(text)) for text in strays) > 0.02 * len(present):
        return None
    return _read_without_strays(column, spelled, strays, n_strays)


def _read_without_strays(column: Column, spelled: _Spelled, strays: list[str], n_strays: int) -> Parsed:
    # A stray can be a name or a record number, so the model keeps only its form.
    column.missing_forms = sorted(set(map(cells.form, strays)))
    texts = spelled.series()
    parsed = Parsed(column, pd.Series(column.read(texts), texts.index))
    if strays:
        where = f"{listed(strays, 3)}; first at {texts.index.name} {texts.isin(strays).idxmax()}"
        parsed.note("stray_text", f"{counted(n_strays, 'cell')} of other text read as missing.", where, warn=True)
    if len(words := texts[parsed.values.isna() & texts.ne("") & ~texts.isin(strays)]):
        parsed.note("missing_words", f"{counted(len(words), 'cell')} read as missing.", listed(words.unique(), 3))
    return parsed


def _finished_numbers(parsed: Parsed) -> Parsed:
    values = parsed.values.to_numpy()
    if not len(known := values[~np.isnan(values)]):
        return parsed
    parsed.column.yes_no = bool(((known == 0) | (known == 1)).all())
    for code in {known.min(), known.max()}.intersection(_SENTINELS):
        others = known[known != code]
        if len(known) - len(others) > 1 and len(others) and np.abs(others - code).min() > abs(code) / 2:
            message = f"{code:g} looks like a code for missing. If so, pass --missing={code:g}."
            parsed.note("sentinel", message, warn=True)
    return parsed


def _as_levels(column: Column, spelled: _Spelled, is_category: bool) -> Parsed:
    texts = spelled.texts
    counts = spelled.counts
    column.keep_case |= _differ_on_purpose(texts)
    absent = _missing_words(texts)
    keys = [None if text in absent else cells.level_key(text, column.keep_case) for text in texts]
    shown: dict[str, str] = {}
    for position in np.argsort(-counts, kind="stable").tolist():
        if (key := keys[position]) is not None and counts[position]:
            shown.setdefault(key, texts[position])
    code_of = {key: code for code, key in enumerate(sorted(shown))}
    codes = np.array([-1 if key is None else code_of.get(key, -1) for key in keys])
    values = pd.Categorical.from_codes(codes[spelled.positions], [shown[key] for key in code_of])
    sample = list(shown.values())[:500]
    are_many = len(shown) > max(20, 0.3 * counts[codes >= 0].sum())
    is_prose = are_many and np.mean([len(text.split()) for text in sample]) >= 3
    column.kind = "text" if is_prose and not is_category else "category"
    parsed = Parsed(column, pd.Series(values, spelled.index))
    if (
        are_many
        and not is_category
        and sum(bool(_LIST_OF_NUMBERS.fullmatch(text)) for text in sample) > len(sample) / 2
    ):
        parsed.unusable = "lists of numbers"
        parsed.note("lists", "its cells are lists of numbers. To learn from them, give each its own column.", warn=True)
    respelled = [text for text, key in zip(texts, keys, strict=True) if key in shown and shown[key] != text]
    if respelled and not is_prose:
        message = "labels that differ only in case or spacing were merged. To keep them apart, pass --keep-case."
        parsed.note("merged_labels", message, listed(respelled, 4))
    if words := [(text, count) for text, count in zip(texts, counts, strict=True) if text and text in absent]:
        n_words = sum(count for _, count in words)
        parsed.note("missing_words", f"{counted(n_words, 'cell')} read as missing.", listed(text for text, _ in words))
    return parsed


def _differ_on_purpose(texts: list[str]) -> bool:
    """Whether the labels include genotypes (AA, Aa, aa), or codes such as 250.0 beside 250.00."""
    pairs = {text for text in texts if len(text) == 2 and text[0].lower() == text[1].lower()}
    with_zeros = {text for text in texts if cells.without_zero_decimals(text) != text}
    has_genotypes = len(pairs) > 1 and any(text[0] != text[1] for text in pairs)
    return has_genotypes or len(set(map(cells.without_zero_decimals, with_zeros))) < len(with_zeros)


def _missing_words(texts: list[str]) -> set[str]:
    absent = {text for text in texts if text.lower() in cells.ALWAYS_MISSING or text in ("NULL", ".")}
    others = [text for text in texts if text not in absent and text != "NA"]
    # Beside EU and AS, NA is a code like them. Anywhere else it is R's word for missing.
    n_codes = sum(len(text) == 2 and text.isalpha() and text.isupper() for text in others)
    among_codes = n_codes >= max(1, len(others) / 2)
    return absent if among_codes and not {"NO", "YES"} <= set(others) else absent | {"NA"}

"""Stata, SPSS and SAS files, with their value labels and missing codes."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import ReadOptions
from tabtrial.data import limits
from tabtrial.data.declared import Declared
from tabtrial.data.findings import Finding, counted
from tabtrial.predictor.cells import clean_names, spelling
from tabtrial.predictor.columns import Column
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.numerals import parse_number

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# Surveys often label a code such as 999 without declaring it missing. Among measurements, it is missing all the same.
_NO_ANSWER = (
    r"missing|unknown|refus\w*|declined|do ?n.t know|no (?:answer|response|data)|\bn/?a\b|\bdk\b"
    r"|not (?:applicable|available|asked|known|recorded|measured|done|stated|reported|answered)"
)
_ONLY_NO_ANSWER = re.compile(rf"(?:{_NO_ANSWER}|to answer|data|value|system|or|[\W\d])+", re.IGNORECASE)
_SPECIAL_CODE = re.compile(r"-\d+|([789])\1+\d?|9[678]")
_NINES = re.compile(r"-?9+[6-9]")
# A declared range of missing values is remembered by its whole numbers, if it has no more than these.
MOST_CODES_IN_A_RANGE = 100


def read(
    path: Path, options: ReadOptions, trained: Mapping[str, Column]
) -> tuple[pd.DataFrame, Declared, list[Finding]]:
    """The file's table. A column that a model was `trained` on gets labels only if the model knows it by them."""
    frame, about = _read(path, options)
    names = dict(zip(frame.columns, clean_names(frame.columns), strict=True))
    declared = Declared()
    findings = []
    columns = {}
    for written, name in names.items():
        series = _typed(frame[written], about.readstat_variable_types[written])
        ranges = about.missing_ranges.get(written, [])
        labels = about.variable_value_labels.get(written, {})
        series = series.mask(_within(series, ranges))
        # Stata and SAS write their missing codes as letters, which pyreadstat has already blanked.
        codes = [code for each in ranges for code in _codes(each["lo"], each["hi"])]
        answers = {code: label for code, label in labels.items() if not _means_no_answer(code, label)}
        if _labels_are_the_numbers(series, answers, trained.get(name)):
            series = _labelled(series.mask(series.isin(labels.keys() - answers.keys())), labels)
        elif _is_read_by_labels(series, labels, trained.get(name)):
            series = _labelled(series, labels)
            declared.categories.append(name)
            if answers.keys() == {0, 1}:
                declared.events[name] = labels[1]
        elif series.dtype.kind in "if":
            unanswered = [code for code, label in labels.items() if _means_no_answer(code, label)]
            if n_cells := int(series.isin(unanswered).sum()):
                message = f"{name!r}: {counted(n_cells, 'cell')} with a labelled code for no answer read as missing."
                findings.append(Finding("missing_words", message, "note", name, listed(map(labels.get, unanswered))))
            series = series.mask(series.isin(unanswered))
            declared.missing_codes[name] = [float(code) for code in (*codes, *unanswered)]
        columns[name] = series
    return pd.DataFrame(columns), declared, findings


def _read(path: Path, options: ReadOptions) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    suffix = path.suffix.lower()
    reader = getattr(pyreadstat, READERS[suffix])
    settings: dict[str, Any] = {"encoding": options.encoding}
    # Only when asked for SPSS's missing codes does pyreadstat say which they are.
    settings |= {"user_missing": True} if reader is pyreadstat.read_sav else {}
    limits.check("bytes when unpacked", path.stat().st_size)
    try:
        _, about = reader(str(path), metadataonly=True, **settings)
        limits.check_shape(about.number_rows or 0, about.number_columns)
        frame, about = reader(str(path), **settings)
        catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
        if suffix == ".sas7bdat" and (catalogue := next(filter(Path.exists, catalogues), None)):
            formats = pyreadstat.read_sas7bcat(str(catalogue), encoding=options.encoding)[1].value_labels
            about.variable_value_labels = {name: formats.get(key, {}) for name, key in about.variable_to_label.items()}
    except UnicodeError as error:
        raise InputError(f"Its text cannot be decoded ({error}). Name its encoding with --encoding.") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"It is damaged, not what its name says, or needs --encoding ({error}).") from None
    return frame, about


def _typed(series: pd.Series, stored_as: str) -> pd.Series:
    """SPSS and SAS keep whole numbers as doubles, and pyreadstat widens Stata's floats: both are undone."""
    if stored_as == "string" or pd.api.types.infer_dtype(series) not in ("floating", "integer", "mixed-integer-float"):
        return series
    numbers = series.astype(float)
    known = numbers.dropna()
    if ((known % 1 == 0) & (known.abs() < 2**53)).all():
        return numbers.astype("Int64")
    return numbers.astype(np.float32) if stored_as == "float" else numbers


def _within(series: pd.Series, ranges: list[dict[str, Any]]) -> np.ndarray:
    marks = np.zeros(len(series), bool)
    for each in ranges if series.dtype.kind in "if" or pd.api.types.is_string_dtype(series) else ():
        marks |= series.between(each["lo"], each["hi"]).to_numpy(bool, na_value=False)
    return marks


def _codes(low: Any, high: Any) -> Sequence[float]:
    """The numbers in a declared range of missing values, so that they are missing in another container too."""
    if isinstance(low, str) or not high - low < MOST_CODES_IN_A_RANGE:
        return []
    return [low] if low == high else range(math.ceil(low), math.floor(high) + 1)


def _labelled(series: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    return series.map(lambda code: labels.get(code, spelling(code)), na_action="ignore")


def _labels_are_the_numbers(series: pd.Series, answers: Mapping[Any, str], trained: Column | None) -> bool:
    """Stata's `encode` and R's factors keep a score of 0 to 4 as the codes 1 to 5, labelled "0" to "4"."""
    if series.dtype.kind not in "if" or trained is None or trained.kind != "number":
        return False
    return bool(answers) and all(parse_number(label, "point") is not None for label in answers.values())


def _is_read_by_labels(series: pd.Series, labels: Mapping[Any, str], trained: Column | None) -> bool:
    """Without a model, labels are used if most values have one. A scale with only its ends labelled stays a number."""
    # Where most labels repeat, they are bands of a scale, and the numbers say more.
    if 2 * len(set(labels.values())) <= len(labels):
        return False
    if trained:
        return trained.kind == "category" and any(trained.knows(label) for label in labels.values())
    values = [value for value in series.dropna().unique().tolist() if not _means_no_answer(value, labels.get(value))]
    return 2 * sum(value in labels for value in values) > len(values)


def _means_no_answer(code: Any, label: str | None) -> bool:
    if label is None or isinstance(code, str):
        return False
    # "99 or older" is a value; 99 labelled in any language without a number is not.
    if _NINES.fullmatch(spelling(code)) and not re.search(r"\d", label):
        return True
    # "No missing teeth" is an answer, and "Age unknown" is none. Their codes tell them apart.
    has_special_code = bool(_SPECIAL_CODE.fullmatch(spelling(code)))
    says_so = bool(re.search(_NO_ANSWER, label, re.IGNORECASE))
    return says_so and (has_special_code or bool(_ONLY_NO_ANSWER.fullmatch(label)))

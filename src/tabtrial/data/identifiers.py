"""Recognising columns that name a row or a subject, and so must not be learned from."""

import re
from typing import Literal

import numpy as np
import pandas as pd

_ID_WORDS = {"id", "pid", "uid", "uuid", "guid", "mrn", "ssn", "identifier", "subjid", "usubjid", "barcode", "eartag"}
_SUBJECTS = {"patient", "subject", "participant", "person", "animal", "cow", "herd", "farm", "customer", "user"}
_COUNTERS = {"no", "nr", "num", "number", "index", "idx", "row", "order", "serial", "code", "tag", "key"}
_RECORDS = {"record", "case", "sample", "study", "chart", "accession", "ear", "hospital", "nhs", "medical"}
_PERSONAL = {"name", "surname", "firstname", "lastname", "fullname", "email", "phone", "address"}
_PLACES = {"hospital", "clinic", "site", "centre", "center", "ward", "practice", "facility", "institution", "lab"}
_PLACES |= {"herd", "farm", "flock", "pen", "school", "village", "town", "city", "district", "region", "country"}
_PLACES |= {"study", "trial", "cohort", "batch"}
_INDIVIDUALS = (_SUBJECTS - _PLACES) | {"pat", "pt", "subj", "individual", "child", "donor", "mouse", "rat", "dog"}
_INDIVIDUALS |= {"pid", "mrn", "ssn", "subjid", "usubjid", "eartag", "surname", "firstname", "lastname", "fullname"}
FEWEST_SUBJECTS = 5


def _name_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def names_a_subject(name: str) -> bool:
    """Whether a column's name alone says that it identifies something, as `patient_id`, `herd` and `surname` do."""
    words = _name_words(name)
    is_personal = bool(set(words) & _PERSONAL) and set(words) <= _SUBJECTS | _PERSONAL | {"first", "last", "full"}
    return _names_a_subject(words) or is_personal


def names_a_person(name: str) -> bool:
    """Whether an identifier's name says that it is one person's or animal's."""
    words = {word.removesuffix("id") for word in _name_words(name)} | set(_name_words(name))
    return bool(words & _INDIVIDUALS) or _name_words(name) in (["id"], ["name"])


def names_a_place(name: str) -> bool:
    """Whether an identifier's name says that it is that of a hospital, a herd or the like."""
    return any(word.removesuffix("id") in _PLACES for word in _name_words(name))


def identifier_kind(
    name: str, values: pd.Series, is_text: bool, y: np.ndarray | None, distinct_records: np.ndarray
) -> Literal["row number", "identifier", "repeated identifier"] | None:
    """`distinct_records` marks one row of each record, so that copies do not make an identifier look repeated."""
    words = _name_words(name)
    is_number = values.dtype.kind == "f"
    known = values.to_numpy() if is_number else np.where(values.isna(), np.nan, values.cat.codes)
    present = ~np.isnan(known)
    if is_number and (known[present][:1000] % 1 != 0).any():
        return None
    levels, codes = np.unique(known[present & distinct_records], return_inverse=True)
    if len(levels) < FEWEST_SUBJECTS:
        return None
    unique_share = len(levels) / len(codes)
    if _names_a_subject(words) and unique_share < 0.95:
        return "repeated identifier"
    # Patients numbered from 1 are still patients, whom a test file could share.
    if is_number and not set(words) & _SUBJECTS and _is_counter(known[present], words):
        return "row number"
    if _names_a_subject(words):
        return "identifier"
    if not is_number and set(words) & _PERSONAL:
        if len(levels) > 20 and unique_share > 0.5:
            return "identifier"
        if set(words) & _SUBJECTS and set(words) <= _SUBJECTS | _PERSONAL:
            return "repeated identifier"
    if is_number or is_text or len(levels) < 20:
        return None
    if unique_share > 0.9:
        return "identifier"
    is_fine_grained = y is not None and len(levels) >= len(codes) / 30 and unique_share < 0.7
    if is_fine_grained and _agreement_within(codes, y[present & distinct_records]) > 0.8:  # type: ignore[index]
        return "repeated identifier"
    return None


def _names_a_subject(words: list[str]) -> bool:
    if not words:
        return False
    if (
        words[-1] in _ID_WORDS
        or words[0] == "id"
        or (words[-1].endswith("id") and words[-1][:-2] in _SUBJECTS | _RECORDS)
    ):
        return True
    # "patient" and "patient no" name one; "patient age" and "number of patients" do not.
    is_numbered = len(words) > 1 and words[-1] in _COUNTERS and set(words[:-1]) <= _SUBJECTS | _RECORDS
    return is_numbered or (len(words) == 1 and words[0] in _SUBJECTS)


def _is_counter(numbers: np.ndarray, words: list[str]) -> bool:
    n_distinct = len(np.unique(numbers))
    if n_distinct >= 0.95 * len(numbers) and words and set(words) <= _COUNTERS | _RECORDS | {"unnamed"}:
        return True
    steps = np.diff(numbers)
    if (np.abs(steps) == 1).mean() > 0.9 and n_distinct > len(numbers) / 4:
        return True
    is_dense = np.ptp(numbers) < 2 * len(numbers) and len(numbers) >= 50
    # Long whole numbers of one length that never repeat are serial numbers, if they also run in order.
    is_serial = len(numbers) >= 50 and (steps > 0).all() and numbers[0] > numbers[-1] / 10 and numbers[-1] < 1e9
    return n_distinct == len(numbers) and bool(is_dense or is_serial)


def _agreement_within(codes: np.ndarray, y: np.ndarray) -> float:
    """How much more alike the outcomes of one level's rows are than those of any two rows, from 0 to 1."""
    order = np.argsort(codes, kind="stable")
    same_level = np.diff(codes[order]) == 0
    spread = 2 * np.nanvar(y)
    return float(1 - np.nanmean(np.diff(y[order])[same_level] ** 2) / spread) if spread else 0.0

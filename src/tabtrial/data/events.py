"""The column of --event: which of its labels is the event, which compete with it, and which mean censored.

Mistaking one for another turns every risk around, and no score would show it. So nothing is guessed: where the labels
do not say which is censored, the user is asked.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data.conventions import Conventions
from tabtrial.data.declared import Declared
from tabtrial.data.findings import Finding, counted
from tabtrial.data.kinds import parse_column
from tabtrial.data.names import hints_at_censoring, names_an_absence_of_events
from tabtrial.data.target import merged_classes, written_labels
from tabtrial.predictor import cells
from tabtrial.predictor.columns import Column, value_alias
from tabtrial.predictor.errors import InputError, listed, unknown
from tabtrial.tasks.censoring import CENSORED, COMPETING, EVENT

# Labels that say by themselves that follow-up ended without an event.
CENSORED_WORDS = {
    *cells.FALSE_WORDS,
    *("censored", "censor", "cens", "right censored", "right-censored", "none", "no event", "event-free", "event free"),
    *("alive", "living", "0:living", "survived", "survivor", "lost to follow-up", "lost to follow up", "ltfu"),
}
# This says so only beside one of those: a graft or a pregnancy that is lost has had the event.
LOST = "lost"
# In --censored, these stand for empty cells, and for no label at all.
BLANK = "blank"
NOBODY = "none"
# A column with more labels holds something else, such as the event's date.
MOST_LABELS = 30


@dataclass(frozen=True)
class Endings:
    """How each row's follow-up ended, as floats with NaN for unknown; and the labels of the events."""

    codes: np.ndarray
    reader: Column
    event: Any
    competing: list[Any]
    findings: list[Finding]


def parse_endings(series: pd.Series, conventions: Conventions, declared: Declared) -> Endings:
    """Read the event column. Raises InputError where its meaning is not certain."""
    options = conventions.options
    name = str(series.name)
    is_unknown = series.map(cells.spelling).str.lower().isin(cells.MISSING_AMONG_NUMBERS - {"none"})
    parsed = parse_column(series.mask(is_unknown) if is_unknown.any() else series, conventions, declared, True)
    if not 0 < parsed.values.nunique() <= MOST_LABELS:
        raise InputError(
            f"--event needs a column that says how follow-up ended, such as 1 for the event and 0 for censored, but "
            f"{name!r} has {parsed.values.nunique():,} different values."
        )
    keep_case = parsed.column.keep_case
    written, places = written_labels(series, parsed.values)
    label_of = {cells.level_key(label, keep_case): label for label in written}
    if options.merge_classes:
        label_of = merged_classes(label_of, options.merge_classes, keep_case)
    labels = list(dict.fromkeys(label_of.values()))

    censored = _censored_labels(name, labels, options, has_blanks=bool((places < 0).any()))
    events = [label for label in labels if label not in censored]
    event = _event_label(name, events, options.positive)
    competing = [label for label in events if label != event]
    _check_competing(name, competing, censored, options)
    if not options.censored:
        is_censored = np.isin(places, [place for place, label in enumerate(label_of.values()) if label in censored])
        _check_empty_cells(series, censored, int(is_censored.sum()))
    ending_of = dict.fromkeys(censored, CENSORED) | dict.fromkeys(competing, COMPETING) | {event: EVENT}
    codes = {key: ending_of[label] for key, label in label_of.items()}
    of_blank = CENSORED if BLANK in map(cells.level_key, options.censored) else np.nan
    endings = np.array([*codes.values(), of_blank], float)[places]
    if of_blank == CENSORED:
        codes[""] = CENSORED
    reader = dataclasses.replace(parsed.column, codes=_other_spellings(codes) | codes)
    finding = _finding(name, event, competing, [*censored, *([BLANK] if of_blank == CENSORED else [])])
    return Endings(endings, reader, event, competing, [finding])


def _other_spellings(codes: dict[str, int]) -> dict[str, int]:
    """A later table may hold the same flags as 1.0, or as yes and no."""
    spellings = {alias: code for key, code in codes.items() if (alias := value_alias(key))}
    if codes.keys() <= {"", *cells.TRUE_WORDS, *cells.FALSE_WORDS}:
        for synonyms in (cells.TRUE_WORDS, cells.FALSE_WORDS):
            spellings |= {word: codes[key] for key in sorted(codes.keys() & synonyms) for word in sorted(synonyms)}
    return spellings


def _find(asked: str, labels: list[Any], what: str) -> Any:
    for label in labels:
        if cells.level_key(label) == cells.level_key(asked):
            return label
    raise unknown(what, asked, labels)


def _censored_labels(name: str, labels: list[Any], options: TableOptions, has_blanks: bool) -> list[Any]:
    keys = [cells.level_key(label) for label in labels]
    if options.censored:
        named = [text for text in options.censored if cells.level_key(text) not in {BLANK, NOBODY} - set(keys)]
        return [_find(text, labels, f"label of {name!r} in --censored") for text in named]
    is_flag = set(keys) <= cells.TRUE_WORDS | cells.FALSE_WORDS
    is_pair_of_codes = len(labels) == 2 and (is_flag or all(key.lstrip("-").isdecimal() for key in keys))
    if options.positive is not None and is_pair_of_codes:
        event = _find(options.positive, labels, f"label of {name!r} in --positive")
        return [label for label in labels if label != event]

    ask = f"It is not certain which label of {name!r} means censored"
    # By some conventions a column called "censored" is 1 for an event, and by others for a censored row.
    if names_an_absence_of_events(name) and set(keys) & (cells.TRUE_WORDS | cells.FALSE_WORDS):
        raise InputError(f"{ask}: its name suggests that 1 or yes may. Pass --censored with one of {listed(labels)}.")
    if CENSORED_WORDS & set(keys):
        return [label for label, key in zip(labels, keys, strict=True) if key in {*CENSORED_WORDS, LOST}]
    if has_blanks:
        raise InputError(
            f"{ask}: it has {listed(labels)} and empty cells. Pass --censored {BLANK} if an empty cell does, "
            "or else --censored with that label."
        )
    if is_flag:
        return []
    raise InputError(
        f"{ask}: it has {listed(labels)}. Pass --censored with the label of the rows that were still free of any "
        f"event when last seen, or --censored {NOBODY} if there are no such rows."
    )


def _event_label(name: str, events: list[Any], asked: str | None) -> Any:
    if not events:
        raise InputError(
            f"There are no events: {name!r} says that every row is censored. Check --event and --censored."
        )
    if asked is not None:
        return _find(asked, events, f"event of {name!r} in --positive")
    if len(events) > 1:
        raise InputError(
            f"{name!r} has several kinds of event: {listed(events)}. Name the one to predict with --positive, and the "
            "others will compete with it. To count them as one, pass --merge-classes; as no event, --censored."
        )
    return events[0]


def _check_competing(name: str, competing: list[Any], censored: list[Any], options: TableOptions) -> None:
    """A censored row that is taken for a competing event could never have the event, and every risk would fall."""
    if not options.censored:
        if doubtful := [label for label in competing if hints_at_censoring(str(label))]:
            raise InputError(
                f"It is not certain whether {listed(doubtful)} in {name!r} means censored, or an event after which "
                "the predicted one cannot happen. Pass --censored with every label that means censored, such as "
                f"{listed(censored)}."
            )
    elif censored and (plain := [label for label in competing if cells.level_key(label) in CENSORED_WORDS]):
        raise InputError(
            f"{listed(plain)} in {name!r} usually means censored, but --censored leaves it out, so it would compete "
            f'with the event. Add it to --censored. If it does compete, rename it: --merge-classes "other={plain[0]}".'
        )


def _check_empty_cells(series: pd.Series, censored: list[Any], n_censored: int) -> None:
    """Many people fill in only the events. Without the other rows, nearly everybody would have one."""
    n_empty = int((series.astype(object).map(cells.spelling) == "").sum())
    if n_empty > n_censored:
        named = ",".join(map(str, censored))
        raise InputError(
            f"{series.name!r} is empty in {counted(n_empty, 'row')}, and says censored in only {n_censored:,}. If an "
            f'empty cell means no event, pass --censored "{named},{BLANK}". To leave those rows out, pass '
            f'--censored "{named}".'
        )


def _finding(name: str, event: Any, competing: list[Any], censored: list[Any]) -> Finding:
    meanings = [f"{event!r} is the event", f"censored: {listed(censored) or 'no row'}"]
    if competing:
        meanings.append(f"competing with the event: {listed(competing)}")
    return Finding("event", f"In {name!r}, {'; '.join(meanings)}.", column=name)

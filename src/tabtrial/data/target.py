"""The target column: its task, its classes as the user wrote them, and their codes."""

import contextlib
import dataclasses
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import TableOptions
from tabtrial.data import limits
from tabtrial.data.conventions import Conventions
from tabtrial.data.declared import Declared
from tabtrial.data.findings import Finding, counted
from tabtrial.data.kinds import Parsed, parse_column
from tabtrial.predictor import cells
from tabtrial.predictor.columns import Column, value_alias
from tabtrial.predictor.conventions import Hints
from tabtrial.predictor.errors import InputError, listed, unknown
from tabtrial.predictor.schema import Schema
from tabtrial.predictor.target import Target, TaskName
from tabtrial.tasks.censoring import CENSORED, ENDINGS_IN_WORDS, follow_ups

# Whole numbers with no more distinct values than this are taken for classes.
MOST_INFERRED_CLASSES = 10
# Words with more distinct values than this are classes only if they repeat.
MOST_UNREPEATED_LABELS = 20
# A class with no more rows than this is pointed out.
RARE_CLASS_ROWS = 2
# Squared errors of larger targets would overflow.
LARGEST_TARGET = 1e100
# Follow-up times are refused if so many rows of one ending lack theirs, and their share is this far above the others'.
FEWEST_UNTIMED_ROWS = 10
UNTIMED_EXCESS = 0.2
# Labels that say by themselves that the event happened.
POSITIVE_WORDS = {"1", "true", "yes", "positive", "pos", "+", "+ve", "present", "detected", "case", "ja", "oui", "sí"}
# Letters that say so only beside their opposite.
POSITIVE_OF_PAIR = {("n", "y"): "y", ("f", "t"): "t", ("j", "n"): "j", ("no", "si"): "si"}
# A record number or a year.
_LONG_NUMBER = re.compile(r"\d{4}")


def parse_target(
    series: pd.Series, conventions: Conventions, declared: Declared, weights: np.ndarray
) -> tuple[Target, np.ndarray, list[Finding]]:
    """The target, its values or class codes as floats (NaN where absent), and what was noticed."""
    name = str(series.name)
    options = conventions.options
    is_category = name in (*options.categories, *declared.categories)
    parsed = parse_column(series, conventions, declared, is_category and options.task != "regression")
    if parsed.values.nunique() < 2:
        found = "is constant: it has one value only" if parsed.values.count() else "is empty"
        raise InputError(f"The target {name!r} {found}, so there is nothing to learn. Choose another column.")
    if _is_quantity(parsed, options):
        return _quantity(parsed), parsed.values.to_numpy(), parsed.findings
    _check_class_count(parsed, options)
    if parsed.column.kind == "number":
        # A stray word among class numbers is a class of its own, unless it plainly means missing.
        absent = series.map(cells.spelling).str.lower().isin(cells.MISSING_AMONG_NUMBERS - {"none"})
        is_declared = parsed.values.isna() & pd.to_numeric(series, errors="coerce").notna()
        parsed = parse_column(series.mask(absent | is_declared), conventions, declared, True)
    return _classes(series, parsed, options, declared.events.get(name), weights)


def _is_quantity(parsed: Parsed, options: TableOptions) -> bool:
    if options.task:
        return options.task == "regression"
    if parsed.column.kind != "number" or options.merge_classes or options.positive:
        return False
    known = parsed.values.dropna()
    n_distinct = known.nunique()
    are_few_and_whole = n_distinct <= min(MOST_INFERRED_CLASSES, len(known) / 2) and (known % 1 == 0).all()
    return bool(parsed.column.unit) or not (n_distinct == 2 or are_few_and_whole)


def _quantity(parsed: Parsed) -> Target:
    name = parsed.column.name
    known = parsed.values.dropna()
    if parsed.column.kind != "number":
        raise InputError(f"Regression needs numbers, but the target {name!r} holds {listed(known.unique(), 4)}.")
    if known.abs().max() > LARGEST_TARGET:
        raise InputError(f"The target {name!r} has values beyond {LARGEST_TARGET:g}. Rescale it or take its log.")
    return Target(name, "regression", [], reader=parsed.column)


def _check_class_count(parsed: Parsed, options: TableOptions) -> None:
    known = parsed.values.dropna()
    n_distinct = known.nunique()
    if not options.task and n_distinct > max(MOST_UNREPEATED_LABELS, len(known) / 2):
        raise InputError(
            f"The target {parsed.column.name!r} has {n_distinct:,} different values in {len(known):,} rows, such as "
            f"{listed(known.unique()[:3])}. They are neither numbers nor classes. Choose another column."
        )
    limits.check("classes", n_distinct)


def _classes(
    series: pd.Series, parsed: Parsed, options: TableOptions, coded_as_one: str | None, weights: np.ndarray
) -> tuple[Target, np.ndarray, list[Finding]]:
    """What `parse_target` returns, for a column of labels. `coded_as_one` is the event, where the file says so."""
    column = parsed.column
    labels, codes = written_labels(series, parsed.values)
    class_of = {cells.level_key(label, column.keep_case): label for label in labels}
    if options.merge_classes:
        class_of = merged_classes(class_of, options.merge_classes, column.keep_case)
    classes = sorted(set(class_of.values()))
    index = {key: classes.index(label) for key, label in class_of.items()}
    y = np.array([*index.values(), np.nan], dtype=float)[codes]
    counts = np.bincount(y[~np.isnan(y)].astype(int))
    if not options.task:
        _check_no_remark(column.name, classes, counts)
    task = _class_task(column.name, classes, options.task)
    keys = {cells.level_key(label, column.keep_case): code for code, label in enumerate(classes)} | index
    aliases = {alias: code for key, code in keys.items() if (alias := value_alias(key))}
    reader = dataclasses.replace(column, codes=aliases | keys)
    # The event is the class that is rarer in the population, whichever a case-control sample has fewer of.
    totals = np.array([np.nansum(weights[y == code]) for code in range(len(classes))])
    positive = positive_class(classes, totals, options.positive, coded_as_one)
    findings = [*parsed.findings, *_rare_classes(column.name, classes, counts)]
    return Target(column.name, task, classes, positive, reader), y, findings


def _rare_classes(name: str, classes: list[Any], counts: np.ndarray) -> Iterator[Finding]:
    for label, count in zip(classes, counts.tolist(), strict=True):
        if count <= RARE_CLASS_ROWS:
            rows = counted(count, "row")
            message = f"Class {label!r} has only {rows}: it is kept, but that is too few to learn or test it."
            yield Finding("rare_class", message, "warning", name)


def _check_no_remark(name: str, classes: list[Any], counts: np.ndarray) -> None:
    """Refuse a remark in one row's target cell. As a class it would change the task, and be stored and served."""
    usual = [str(label) for label, count in zip(classes, counts, strict=True) if count > 1]
    most_words = max((len(label.split()) for label in usual), default=math.inf)
    have_numbers = any(_LONG_NUMBER.search(label) for label in usual)
    for label in (str(label) for label, count in zip(classes, counts, strict=True) if count == 1):
        is_wordy = len(label.split()) > most_words + 1
        if is_wordy or (usual and not have_numbers and _LONG_NUMBER.search(label)):
            raise InputError(
                f"The target {name!r} has {label[:60]!r} in one row only, which looks like a remark and not like a "
                "class. Correct the cell or name it in --missing. To keep it as a class, pass --task multiclass."
            )


def written_labels(series: pd.Series, levels: pd.Series) -> tuple[list[Any], np.ndarray]:
    """Each level as the user's own value: numbers and booleans keep their type where that changes no spelling."""
    codes = levels.cat.codes.to_numpy()
    texts = levels.cat.categories.tolist()
    originals = [series.iloc[np.argmax(codes == code)] for code in range(len(texts))]
    originals = [value.item() if isinstance(value, np.generic) else value for value in originals]
    if {type(value) for value in originals} in ({bool}, {int}, {float}):
        return originals, codes
    if series.index.name == "line":
        for convert in (int, float, {"True": True, "False": False}.__getitem__):
            with contextlib.suppress(ValueError, KeyError):
                if [str(convert(text)) for text in texts] == texts:
                    return [convert(text) for text in texts], codes
    return texts, codes


def merged_classes(class_of: dict[str, Any], merges: Mapping[str, tuple[str, ...]], keep_case: bool) -> dict[str, Any]:
    """Each level's class after --merge-classes. Both are keyed by `level_key`."""
    rest = next((new for new, olds in merges.items() if "*" in olds), None)
    merged = {key: rest or str(label) for key, label in class_of.items()}
    for new, olds in merges.items():
        for old in set(olds) - {"*"}:
            if cells.level_key(old, keep_case) not in merged:
                raise unknown("class", old, class_of.values())
            merged[cells.level_key(old, keep_case)] = new
    return merged


def _class_task(name: str, classes: list[Any], asked: str | None) -> TaskName:
    if len(classes) < 2 or (asked == "binary" and len(classes) > 2):
        raise InputError(
            f"The target {name!r} has {counted(len(classes), 'label')} ({listed(classes)}), but needs two. "
            "Check --task and --merge-classes."
        )
    return "binary" if len(classes) == 2 else "multiclass"


def positive_class(
    classes: list[Any], counts: np.ndarray, asked: str | None = None, coded_as_one: str | None = None
) -> int:
    """The event's position: the class `asked` for, one that says yes, one that a file codes as 1, or the rarer."""
    keys = [cells.level_key(label) for label in classes]
    if asked is not None and len(classes) > 2:
        raise InputError(f"--positive needs two classes, but there are {len(classes)}. See --merge-classes.")
    if asked is not None:
        if cells.level_key(asked) not in keys:
            raise unknown("positive class", asked, classes)
        return keys.index(cells.level_key(asked))
    rarer = len(counts) - 1 - int(counts[::-1].argmin())
    says_yes = POSITIVE_WORDS | {POSITIVE_OF_PAIR.get((min(keys), max(keys)))}
    otherwise = classes.index(coded_as_one) if coded_as_one in classes else rarer
    return next((code for code, key in enumerate(keys) if key in says_yes), otherwise)


def read_outcomes(target: Target, frame: pd.DataFrame, hints: Hints) -> np.ndarray:
    """Another table's outcomes, coded as in training, NaN where absent. A class that training never saw is an error."""
    assert target.reader is not None
    if target.event is None:
        return _read_column(target.reader, frame, hints, f"Its classes are: {listed(target.classes)}.")
    times = _read_column(target.reader, frame, hints, "")
    check_not_negative(pd.Series(times, frame.index), target.name)
    advice = f"The event is {target.event.label!r}. Recode it as a label of the training data."
    endings = _read_column(target.event.reader, frame, hints, advice)
    check_every_ending_is_timed(times, endings, target.name)
    return follow_ups(times, endings)


def check_every_ending_is_timed(times: np.ndarray, endings: np.ndarray, name: str) -> None:
    """Refuse a time such as `days_to_death`, which only some endings have. The rows that are left would mislead."""
    is_censored = endings == CENSORED
    is_untimed = np.isnan(times)
    # A zero takes a censored row out of every estimate, as a blank does.
    if is_censored.any() and not np.nansum(times[is_censored]):
        is_untimed = is_untimed | is_censored
    for ending, words in ENDINGS_IN_WORDS.items():
        own = is_untimed[endings == ending]
        others = is_untimed[(endings != ending) & ~np.isnan(endings)]
        if own.sum() >= FEWEST_UNTIMED_ROWS and len(others) and own.mean() - others.mean() >= UNTIMED_EXCESS:
            raise InputError(
                f"{name!r} gives no time for {own.mean():.0%} of the rows {words}, against {others.mean():.0%} of the "
                "others. Without them every risk would be wrong. Give each row the time to its event, or else to "
                "its last contact."
            )


def check_not_negative(times: pd.Series, name: str) -> None:
    """Refuse a follow-up time below zero."""
    if (is_negative := times < 0).any():
        raise InputError(
            f"The follow-up time {name!r} is negative in {counted(int(is_negative.sum()), 'row')}, first at "
            f"{times.index.name or 'row'} {is_negative.idxmax()}. Correct it, or name a code for unknown in --missing."
        )


def _read_column(column: Column, frame: pd.DataFrame, hints: Hints, advice: str) -> np.ndarray:
    reading = Schema([column]).reading(frame, hints)
    y = reading.values[:, 0]
    reader = reading.schema.columns[0]
    # A number that cannot be read has been refused already.
    unread = reading.batch.series(0)[np.isnan(y) & (reader.n_codes > 0)].map(cells.spelling).unique()
    if new := [text for text in unread if not reader.is_blank(text)]:
        raise InputError(
            f"The target {column.name!r} has the class {listed(new)}, which the training data lacks. {advice}"
        )
    return y

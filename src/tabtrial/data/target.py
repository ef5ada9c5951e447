"""The target column: its task, its classes as the user wrote them, and their codes."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.data import limits
from tabtrial.data.conventions import Conventions
from tabtrial.data.declared import Declared
from tabtrial.data.findings import Finding, counted
from tabtrial.data.kinds import parse_column
from tabtrial.predictor import cells
from tabtrial.predictor.columns import value_alias
from tabtrial.predictor.conventions import Hints
from tabtrial.predictor.errors import InputError, listed, unknown
from tabtrial.predictor.schema import Schema
from tabtrial.predictor.target import Target, TaskName

MOST_INFERRED_CLASSES = 10
RARE_CLASS_ROWS = 2
LARGEST_TARGET = 1e100
# Labels that say by themselves that the event happened.
POSITIVE_WORDS = {"1", "true", "yes", "positive", "pos", "+", "+ve", "present", "detected", "case", "ja", "oui", "sí"}
# Letters that say so only beside their opposite.
POSITIVE_OF_PAIR = {("n", "y"): "y", ("f", "t"): "t", ("j", "n"): "j", ("no", "si"): "si"}


def parse_target(
    series: pd.Series, conventions: Conventions, declared: Declared
) -> tuple[Target, np.ndarray, list[Finding]]:
    """The target, its values or class codes as floats (NaN where absent), and what was noticed."""
    name = str(series.name)
    options = conventions.options
    is_category = name in (*options.categories, *declared.categories)
    parsed = parse_column(series, conventions, declared, is_category and options.task != "regression")
    n_distinct, is_number = parsed.values.nunique(), parsed.column.kind == "number"
    if n_distinct < 2:
        found = "is empty" if not n_distinct else "is constant: it has one value only"
        raise InputError(f"The target {name!r} {found}, so there is nothing to learn. Choose another column.")
    known = parsed.values.dropna()
    few_whole = is_number and n_distinct <= min(MOST_INFERRED_CLASSES, len(known) / 2) and (known % 1 == 0).all()
    has_few_values = not parsed.column.unit and (n_distinct == 2 or few_whole)
    is_class = not is_number or has_few_values or options.merge_classes or options.positive
    if options.task == "regression" or (options.task is None and not is_class):
        if not is_number:
            raise InputError(f"Regression needs numbers, but the target {name!r} holds {listed(known.unique(), 4)}.")
        if known.abs().max() > LARGEST_TARGET:
            raise InputError(f"The target {name!r} has values beyond {LARGEST_TARGET:g}. Rescale it or take its log.")
        return Target(name, "regression", [], reader=parsed.column), parsed.values.to_numpy(), parsed.findings
    if options.task is None and n_distinct > max(20, len(known) / 2):
        raise InputError(
            f"The target {name!r} has {n_distinct:,} different values in {len(known):,} rows, such as "
            f"{listed(known.unique()[:3])}. They are neither numbers nor classes. Choose another column."
        )
    limits.check("classes", n_distinct)
    if is_number:
        # A stray word among class numbers is a class of its own, unless it plainly means missing.
        absent = series.map(cells.spelling).str.lower().isin(cells.MISSING_AMONG_NUMBERS - {"none"})
        is_declared = parsed.values.isna() & pd.to_numeric(series, errors="coerce").notna()
        parsed = parse_column(series.mask(absent | is_declared), conventions, declared, True)
    labels, codes = _written_labels(series, parsed.values)
    class_of = {cells.level_key(label, parsed.column.keep_case): label for label in labels}
    if options.merge_classes:
        class_of = _merged(class_of, options.merge_classes, parsed.column.keep_case)
    classes = sorted(set(class_of.values()))
    index = {key: classes.index(label) for key, label in class_of.items()}
    y = np.array([*index.values(), np.nan], dtype=float)[codes]
    counts = np.bincount(y[~np.isnan(y)].astype(int))
    task = _class_task(name, classes, options.task)
    keys = {cells.level_key(label, parsed.column.keep_case): code for code, label in enumerate(classes)} | index
    parsed.column.codes = {alias: code for key, code in keys.items() if (alias := value_alias(key))} | keys
    findings = parsed.findings + [
        Finding(
            "rare_class",
            f"Class {label!r} has only {counted(count, 'row')}: it is kept, but that is too few to learn or test it.",
            "warning",
            name,
        )
        for label, count in zip(classes, counts.tolist(), strict=True)
        if count <= RARE_CLASS_ROWS
    ]
    return Target(name, task, classes, _positive(classes, counts, options.positive), parsed.column), y, findings


def _written_labels(series: pd.Series, levels: pd.Series) -> tuple[list[Any], np.ndarray]:
    """Each level as the user's own value: numbers and booleans keep their type where that changes no spelling."""
    codes, texts = levels.cat.codes.to_numpy(), levels.cat.categories.tolist()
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


def _merged(class_of: dict[str, Any], merges: Mapping[str, tuple[str, ...]], keep_case: bool) -> dict[str, Any]:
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


def _positive(classes: list[Any], counts: np.ndarray, asked: str | None) -> int:
    keys = [cells.level_key(label) for label in classes]
    if asked is not None and len(classes) > 2:
        raise InputError(f"--positive needs two classes, but there are {len(classes)}. See --merge-classes.")
    if asked is not None:
        if cells.level_key(asked) not in keys:
            raise unknown("positive class", asked, classes)
        return keys.index(cells.level_key(asked))
    rarer = len(counts) - 1 - int(counts[::-1].argmin())
    says_yes = POSITIVE_WORDS | {POSITIVE_OF_PAIR.get((min(keys), max(keys)))}
    return next((code for code, key in enumerate(keys) if key in says_yes), rarer)


def read_outcomes(target: Target, frame: pd.DataFrame, hints: Hints) -> np.ndarray:
    """Another table's outcomes, coded as in training, NaN where absent. A class that training never saw is an error."""
    assert target.reader is not None
    reading = Schema([target.reader]).reading(frame, hints)
    y = reading.values[:, 0]
    reader = reading.schema.columns[0]
    # A number that cannot be read has been refused already.
    unread = reading.batch.series(0)[np.isnan(y) & (reader.n_codes > 0)].map(cells.spelling).unique()
    if new := [text for text in unread if not reader.is_blank(text)]:
        raise InputError(
            f"The target {target.name!r} has the class {listed(new)}, which the training data lacks. "
            f"Its classes are: {listed(target.classes)}."
        )
    return y

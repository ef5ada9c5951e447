"""Building a model's schema from the training rows."""

import dataclasses
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from tabtrial.data.fences import date_fences, date_span, number_fences
from tabtrial.data.table import Table
from tabtrial.predictor import cells
from tabtrial.predictor.columns import Column, value_alias
from tabtrial.predictor.schema import Schema
from tabtrial.privacy import FEWEST_LEVEL_SUBJECTS, FEWEST_WORD_SUBJECTS, subjects_per_code

# The levels of a column with more could point to people, so they are stored as digests.
MOST_READABLE_LEVELS = 30
# A text's words are the bits of one float64, which holds 53 exactly.
MOST_WORDS = 48
# A word in a larger share of the texts tells them apart too seldom.
MOST_WORD_SHARE = 0.9
# Enough rows to find a column's scale and its common words.
MOST_SAMPLED_ROWS = 20_000
# A unit is a power of two within this exponent, so that it and its inverse are finite.
LARGEST_EXPONENT = 1000
# Numbers that lie this many units from zero are shifted, or float32 would lose their differences.
FARTHEST_UNSHIFTED = 1000


def fit_schema(table: Table, rows: np.ndarray) -> Schema:
    """How a model will read each feature: its units, levels or words, learned from these `rows` alone."""
    fitters = {"number": _with_units, "date": _with_units, "category": _with_levels, "text": _with_words}
    columns = [table.columns[name] for name in table.features]
    subjects = table.outcomes.subjects[rows]
    return Schema([fitters[each.kind](each, table.cleaned[each.name].values[rows], subjects) for each in columns])


def table_values(table: Table, schema: Schema, rows: np.ndarray) -> np.ndarray:
    """What `Schema.read` gives for these rows of the original table."""
    values = np.empty((len(rows), len(schema.columns)), order="F")
    for index, column in enumerate(schema.columns):
        series = table.cleaned[column.name]
        if series.dtype.kind == "f":
            values[:, index] = series.to_numpy()[rows]
        else:
            values[:, index] = column.read(series.iloc[rows])
    return values


def _with_units(column: Column, values: np.ndarray, subjects: np.ndarray) -> Column:
    sample = values[:: len(values) // MOST_SAMPLED_ROWS + 1]
    distinct = np.unique(sample[~np.isnan(sample)])
    if len(distinct) < 2:
        return column
    middle = distinct[len(distinct) // 2]
    spread = np.sort(np.abs(distinct / 2 - middle / 2))[len(distinct) // 2]
    unit = 2.0 ** min(max(np.ceil(np.log2(spread)), -LARGEST_EXPONENT), LARGEST_EXPONENT)
    shift = 0.0
    if abs(middle) / FARTHEST_UNSHIFTED > unit:
        shift = np.round(middle / unit) * unit
    if column.kind == "date":
        column = dataclasses.replace(column, fences=date_fences(values, subjects), span=date_span(values))
    else:
        column = dataclasses.replace(column, fences=number_fences(values, subjects))
    return dataclasses.replace(column, shift=float(shift), scale=float(1 / unit))


def _with_levels(column: Column, values: pd.Categorical, subjects: np.ndarray) -> Column:
    counts = np.bincount(values.codes + 1, minlength=len(values.categories) + 1)
    labels = ["", *values.categories]
    is_common = subjects_per_code(values.codes.astype(int) + 1, subjects, len(labels)) >= FEWEST_LEVEL_SUBJECTS
    common = [position for position in np.argsort(-counts, kind="stable") if is_common[position]]
    codes = {cells.level_key(labels[position], column.keep_case): code for code, position in enumerate(common)}
    aliases = Counter(value_alias(key) for key in codes)
    extra = {alias: code for key, code in codes.items() if (alias := value_alias(key)) and aliases[alias] == 1}
    if len(values.categories) <= 2 and codes.keys() <= {"", *cells.TRUE_WORDS, *cells.FALSE_WORDS}:
        for synonyms in (cells.TRUE_WORDS, cells.FALSE_WORDS):
            extra |= {word: codes[key] for key in sorted(codes.keys() & synonyms) for word in sorted(synonyms)}
    codes = extra | codes
    private = len(values.categories) > MOST_READABLE_LEVELS
    if private:
        codes = {cells.digest(key): code for key, code in codes.items()}
    # Rounded, so that it counts nobody's rows.
    rare_share = round(float(counts[1:][~is_common[1:]].sum() / max(counts[1:].sum(), 1)), 1)
    levels = [] if private else [str(labels[position]) for position in common]
    return dataclasses.replace(column, codes=codes, private=private, levels=levels, rare_share=rare_share)


def _with_words(column: Column, values: pd.Categorical, subjects: np.ndarray) -> Column:
    step = len(values) // MOST_SAMPLED_ROWS + 1
    sample = values[::step]
    counts = Counter[str]()
    subjects_of: defaultdict[str, set[int]] = defaultdict(set)
    for text, subject in zip(sample, subjects[::step].tolist(), strict=True):
        for word in sorted(cells.words(cells.spelling(text))):
            counts[word] += 1
            subjects_of[word].add(subject)
    common = [
        word
        for word, count in counts.most_common()
        if len(subjects_of[word]) >= FEWEST_WORD_SUBJECTS and count <= MOST_WORD_SHARE * len(sample)
    ]
    codes = {cells.digest(word): code for code, word in enumerate(common[:MOST_WORDS])}
    return dataclasses.replace(column, codes=codes, private=True)

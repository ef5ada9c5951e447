"""What every printed form of a readable model shares: its numbers as text, its levels' spellings, and an example."""

import math
from collections.abc import Sequence

import numpy as np

from tabtrial.predictor import cells
from tabtrial.predictor.additive import Additive, Curve, Effect, Levels, Line, LogOdds, Ranges
from tabtrial.predictor.columns import Column
from tabtrial.predictor.digits import significant
from tabtrial.predictor.intervals import Interval
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.schema import Schema
from tabtrial.predictor.target import Target

# What a database or a spreadsheet may call a number that is not finite. The predictor reads those as missing.
NOT_FINITE = frozenset({"inf", "-inf", "infinity", "-infinity"})
BLANK_WORDS = sorted(cells.MISSING_AMONG_NUMBERS | NOT_FINITE)
YES_WORDS = sorted(cells.TRUE_WORDS)
NO_WORDS = sorted(cells.FALSE_WORDS)
# Some programs refuse an exponential that underflows. Below this it is nothing beside any other term.
LOWEST_EXPONENT = -300
EXAMPLE_DIGITS = 2


def decimal(number: float) -> str:
    """All of a number's digits. Those of a readable model are few."""
    return f"{number + 0.0:.15g}"


def column_of(schema: Schema, effect: Effect) -> Column:
    """How the effect's column is read."""
    return schema.columns[schema.names.index(effect.column)]


def score_names(model: Additive, target: Target) -> list[str]:
    """What each score is of, where there are several: a class. A single score has no name."""
    if len(model.intercept) == 1 or not isinstance(model.response, LogOdds):
        return [""]
    return [str(label) for code, label in enumerate(target.classes) if code != model.response.reference]


def reach_of(interval: Interval) -> Curve:
    """How far an interval reaches below a prediction and above it, as a curve with those two scores."""
    return Curve("", np.zeros(2), interval.knots, np.column_stack([interval.below, interval.above]))


def spellings(column: Column, code: int) -> list[str]:
    """The usual ways to write one level, each checked against the predictor's own reading.

    They include its spelling in training, the key that it is stored under, and what a change of type makes of it.
    """
    texts = {column.levels[code], *(key for key, its_code in column.codes.items() if its_code == code)}
    texts |= {*BLANK_WORDS, *map(decimal, column.missing_numbers)}
    # "#" begins a key that no cell spells.
    texts = {text for text in texts if not text.startswith("#") or text == column.levels[code] or text in BLANK_WORDS}
    texts |= {f"{text}.0" for text in texts if text.lstrip("-").isdecimal()}
    texts |= {str(int(text)) for text in texts if text.isdecimal()}
    texts |= {f"{text}." for text in texts if text.isalpha() and text not in BLANK_WORDS}
    if not column.keep_case:
        # Some databases change the case of ASCII letters alone.
        texts |= {other for text in texts if not text.isascii() for other in (text.lower(), text.upper(), text.title())}
    return sorted(text for text in texts if column.read_cell(text) == code)


def lacking_missing_words(predictor: Predictor, given: Sequence[str]) -> list[str]:
    """The categories whose blank has a term of its own, and may be spelled by a --missing word that is not `given`.

    A model holds only the digests of those words. A query without them would take one for any other level.
    """
    assert predictor.readable
    names = []
    for effect in predictor.readable.effects:
        column = column_of(predictor.schema, effect)
        words = [*given, *BLANK_WORDS, *map(decimal, column.missing_numbers)]
        unknown = set(column.missing_digests) - {cells.digest(cells.level_key(word)) for word in words}
        if unknown and isinstance(effect, Levels) and column.read_cell(None) in effect.codes:
            names.append(column.name)
    return names


def example(predictor: Predictor) -> np.ndarray:
    """A made-up row, as `Schema.read` would give it: round values near the middle of many subjects'."""
    assert predictor.readable
    background = predictor.background
    values = np.full(len(predictor.schema.columns), np.nan)
    for effect in predictor.readable.effects:
        index = predictor.schema.names.index(effect.column)
        usual = background.centroids[background.weights.argmax(), index]
        if isinstance(effect, Levels):
            values[index] = usual if usual in effect.codes else effect.codes[0]
        elif not math.isnan(usual):
            values[index] = _round_near(effect, usual)
    return values


def _round_near(effect: Effect, usual: float) -> float:
    if isinstance(effect, Line):
        return float(decimal(round(usual / effect.step) * effect.step))
    if isinstance(effect, Curve):
        return float(effect.knots[np.abs(effect.knots - usual).argmin()])
    if isinstance(effect, Ranges) and len(effect.cuts):
        return float(effect.cuts[np.abs(effect.cuts - usual).argmin()])
    return float(significant(np.array(usual), EXAMPLE_DIGITS))

"""Reading rows that write numbers or dates in another way than the training table did.

Only "1,234" and "01/02/2024" depend on a convention. It is the one that the column's own cells prove; else the one
that the model's other columns prove, if they shared it in training; else training's. Unused columns have no say.
"""

import dataclasses
import itertools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from . import cells, dates, numerals
from .columns import Column
from .errors import InputError
from .frames import Batch

# A column whose upper fence is above this holds percentages, not fractions.
LARGEST_FRACTION_FENCE = 20
# Three dates in five prove their order. One alone beside more than these that do not is likelier a slip of the hand.
MOST_DATES_SETTLED_BY_ONE = 4


@dataclass(frozen=True)
class Hints:
    """What the user's options, or the file itself, say about the cells."""

    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    # The columns whose cells a workbook shows in percent.
    percentages: Collection[str] = ()


NO_HINTS = Hints()


def with_missing(column: Column, words: Collection[str]) -> Column:
    """The column, also reading these values as missing."""
    numbers = [number for word in words if (number := numerals.parse_number(word, "point")) is not None]
    digests = [cells.digest(cells.level_key(word)) for word in words]
    return dataclasses.replace(
        column,
        missing_numbers=list(dict.fromkeys([*column.missing_numbers, *numbers])),
        missing_digests=list(dict.fromkeys([*column.missing_digests, *digests])),
    )


def own_date_order(name: str, texts: list[str], asked: str | None) -> str:
    """The order that a column's dates prove, else the one asked for, else ""."""
    if asked == "ymd" and dates.fits_year_first(texts):
        return asked
    try:
        if not asked and dates.is_year_first(texts):
            return "ymd"
    except cells.AmbiguousCellError as error:
        example = min(filter(dates.is_common_date, texts))
        raise InputError(f"The dates in column {name!r}, such as {example!r}, are ambiguous: {error}") from None
    proven = dates.proven_orders(texts)
    if len(proven) == 1:
        return proven.pop()
    if proven and not asked:
        raise InputError(f"Column {name!r} mixes day-first and month-first dates. Write them all the same way.")
    return asked if asked in ("dmy", "mdy") else ""


def adapted(columns: list[Column], batch: Batch, hints: Hints = NO_HINTS) -> list[Column]:
    """The trained columns, set to read this batch. The same list comes back if nothing differs."""
    texts = {
        index: found
        for index, column in enumerate(columns)
        if column.kind in ("number", "date") and not column.unit and (found := batch.spellings(index))
    }
    numbers = {index: found for index, found in texts.items() if columns[index].kind == "number"}
    moments = {index: found for index, found in texts.items() if columns[index].kind == "date"}
    changed = _number_styles(columns, numbers, hints) | _date_orders(columns, moments, hints)
    if not changed and not hints.missing and not hints.percentages:
        return columns
    result = []
    for index, trained in enumerate(columns):
        column = changed.get(index, trained)
        if column.percent and column.name in hints.percentages:
            column = dataclasses.replace(column, fractions=True)
        result.append(with_missing(column, hints.missing) if hints.missing else column)
    return result


def _number_styles(columns: list[Column], texts: dict[int, list[str]], hints: Hints) -> dict[int, Column]:
    """The number columns whose style must change, by position."""
    proven = {index: numerals.proven_marks(found) for index, found in texts.items()}
    by_trained_mark: dict[bool, set[str]] = {True: set(), False: set()}
    for index, marks in proven.items():
        by_trained_mark[columns[index].has_decimal_comma] |= marks
    changed = {}
    for index, found in texts.items():
        trained = columns[index]
        marks = {hints.decimal} if hints.decimal else proven[index] or by_trained_mark[trained.has_decimal_comma]
        style = numerals.style_for(marks, found)
        if style is None or style == trained.number_style:
            continue
        # These two differ only in how they read a comma.
        if {style, trained.number_style} == {"plain", "point"} and not any("," in text for text in found):
            continue
        candidate = dataclasses.replace(trained, number_style=style)
        if hints.decimal or not _is_less_plausible(candidate, trained, found):
            changed[index] = candidate
    return changed


def _is_less_plausible(candidate: Column, trained: Column, texts: list[str]) -> bool:
    """Whether the new style puts more cells beyond the fences. One mistyped "1,5" must not turn "85,000" into 85."""
    if not trained.fences:
        return False
    low, high = trained.fences
    open_cells = [text for text in texts if numerals.has_either_mark(text)]

    def n_outside(column: Column) -> int:
        style = "point" if column.number_style == "plain" else column.number_style
        values = np.array([numerals.parse_number(text, style) for text in open_cells], dtype=float)
        return int(((values < low) | (values > high)).sum())

    return n_outside(candidate) > n_outside(trained)


def _date_orders(columns: list[Column], texts: dict[int, list[str]], hints: Hints) -> dict[int, Column]:
    """The date columns whose order must change, by position."""
    own = {index: _order_in_batch(columns[index], found, hints.date_order) for index, found in texts.items()}
    changed = {}
    for index, order in own.items():
        trained = columns[index]
        beside = {own[other] for other in own if columns[other].date_order == trained.date_order} - {"", "ymd"}
        if not order and len(beside) == 1:
            order = beside.pop()
        if order and order != trained.date_order:
            changed[index] = dataclasses.replace(trained, date_order=order)
    if not hints.date_order:
        _check_no_slip([(columns[index], texts[index]) for index in changed if columns[index].date_order])
    return changed


def _check_no_slip(overruled: list[tuple[Column, list[str]]]) -> None:
    """Refuse to read many dates in another order than training's on the word of a single one."""
    texts = {text for _, found in overruled for text in found}
    if sum(map(dates.has_either_order, texts)) <= MOST_DATES_SETTLED_BY_ONE:
        return
    proofs = list(itertools.islice((text for text in texts if dates.proven_orders([text])), 2))
    if len(proofs) == 1:
        name = next(column.name for column, found in overruled if proofs[0] in found)
        raise InputError(
            f"The dates are ambiguous: only {proofs[0]!r} in column {name!r} has day and month in the other order "
            "than training had. Correct it, or pass --date-order dmy or mdy."
        )


def _order_in_batch(trained: Column, texts: list[str], asked: str | None) -> str:
    # 21-03-04 proves nothing against the order that training found for such dates.
    if not asked and trained.date_order and dates.fits_year_first(texts):
        if trained.date_order == "ymd":
            return "ymd"
        asked = trained.date_order if dates.proven_orders(texts) <= {trained.date_order} else None
    return own_date_order(trained.name, texts, asked)


def check_percentages(column: Column, batch: Batch, index: int, values: np.ndarray, hints: Hints) -> None:
    """Refuse bare numbers from 0 to 1 in a column of percentages: a spreadsheet keeps 12% as 0.12."""
    if column.fractions or not (column.percent or column.name in hints.percentages):
        return
    known = values[~np.isnan(values[:, index]), index]
    are_fractions = ((known >= 0) & (known <= 1)).all() and ((known > 0) & (known < 1)).any()
    holds_percentages = bool(column.fences) and column.fences[1] > LARGEST_FRACTION_FENCE
    if are_fractions and holds_percentages and not any("%" in text for text in batch.spellings(index)):
        advice = "Write the cells with a percent sign" if column.percent else "Write them as plain numbers, as then"
        raise InputError(
            f"Column {column.name!r} is ambiguous: in training its numbers ran far above 1, but these all lie between "
            f"0 and 1, as a spreadsheet keeps percentages. {advice}."
        )

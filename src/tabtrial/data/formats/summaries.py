"""Telling by their labels which rows at the edge of a sheet are statistics of the others, such as N, Mean and SD."""

import itertools
import re

from tabtrial.data.formats.rows import Row, filled_cells, is_value
from tabtrial.predictor.cells import tidy

_TOTALS = re.compile(
    r"(?:grand |sub-?)?(?:totals?|sum|mean|average|avg|median|summe|gesamt|mittelwert|moyenne)\b[ :]*", re.IGNORECASE
)
# These count only beside one of those, since SD is also a state.
_STATISTICS = re.compile(
    r"(?:s\.?d|sem?|st(?:d|andard)?\.? ?dev(?:iation)?|std|var(?:iance)?|cv ?%?|min(?:imum)?|max(?:imum)?|range|mode"
    r"|count|n|missing|q[123]|iqr|(?:25|50|75) ?%|(?:95 ?% )?ci)[ .:]*",
    re.IGNORECASE,
)


def n_summary_rows(rows: list[Row]) -> int:
    """How many of the first rows are a block of statistics. For the end of a table, give its rows backwards.

    Two labels or more show such a block, if one is a total, a mean or a median.
    """
    labels = [label.lower() for label in itertools.takewhile(bool, (_label(row, rows) for row in rows))]
    # With no minimum beside it, Max may as well be the table's last dog.
    if labels[-1:] == ["max"] and not any(label.startswith("min") for label in labels):
        labels.pop()
    is_block = 2 <= len(labels) < len(rows) and any(map(_TOTALS.fullmatch, labels))
    return len(labels) if is_block else 0


def ends_in_a_total(rows: list[Row]) -> bool:
    """Whether the last row is a total or a mean, with its label before its values."""
    label, *cells = filled_cells(rows[-1][1])
    if len(rows) < 2 or not _TOTALS.fullmatch(label) or not all(map(is_value, cells)):
        return False
    firsts = [filled_cells(cells)[0] for _, cells in rows[:-1]]
    # In a column of grades, "average" is one more.
    is_grade = label.lower() == "average" and len(set(firsts)) < len(firsts) / 2
    return label not in firsts and not is_grade


def _label(row: Row, rows: list[Row]) -> str:
    """The cell that names a total or a statistic, in a row with no other word. Otherwise nothing."""
    line, cells = row
    filled = {position: text for position, cell in enumerate(cells) if (text := tidy(cell))}
    words = [position for position, text in filled.items() if not is_value(text)]
    # A quartile's label, such as 25%, reads as a value.
    known = [position for position in words or filled if _is_known(filled[position])]
    if len(words) > 1 or not known:
        return ""
    position = known[0]
    label = filled[position]
    # A label that comes twice in its column is an ordinary value.
    others = (other[position] for other_line, other in rows if other_line != line and position < len(other))
    return "" if label in map(tidy, others) else label


def _is_known(label: str) -> bool:
    return bool(_TOTALS.fullmatch(label) or _STATISTICS.fullmatch(label))

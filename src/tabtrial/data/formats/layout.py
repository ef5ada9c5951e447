"""Finding the table among a file's rows: its header, its body, and the titles and footers around it."""

import itertools
import math
import re
import statistics
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from tabtrial.config import ReadOptions
from tabtrial.data import limits
from tabtrial.data.findings import Finding, counted
from tabtrial.data.formats.rows import Row, filled_cells, is_value
from tabtrial.data.formats.summaries import ends_in_a_total, n_summary_rows
from tabtrial.predictor.cells import MISSING_AMONG_NUMBERS, clean_names, tidy
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.numerals import parse_number

# The header is looked for in so many first rows, and a footer in so many last.
HEAD_ROWS = 60
FOOTER_ROWS = 12
# A header fills at least this share of the cells that most rows fill. A title fills fewer.
LEAST_HEADER_SHARE = 0.6
# Names, groups of names and units take up no more rows than this.
MOST_HEADING_ROWS = 4
# Whether a row is a heading is judged by so many columns, and so many rows below it.
JUDGED_COLUMNS = 200
JUDGED_ROWS = 20
# A block has about this many cells, which bounds memory, but enough rows to show how its columns are written.
BLOCK_CELLS = 1_000_000
FEWEST_BLOCK_ROWS = 250
# So many of Python's strings fit the processor's cache, which makes packing them into Arrow nearly twice as quick.
PIECE_CELLS = 20_000
_PLACEHOLDER_NAME = re.compile(r"(?:[xyv]|var|col|column|field)[ _]?\d*", re.IGNORECASE)


def _usual_width(rows: list[Row]) -> int:
    """How many cells most rows fill."""
    return statistics.median_high([len(list(filter(str.strip, cells))) for _, cells in rows] or [0])


class Layout:
    """Reads the header at once; `blocks` then gives the body as frames of text, indexed by line."""

    def __init__(self, rows: Iterator[Row], options: ReadOptions, wanted: frozenset[str] = frozenset()) -> None:
        self.options = options
        self.wanted = wanted
        self.skipped: dict[str, list[int]] = {}
        reach = HEAD_ROWS + (options.header_row or 0)
        head = list(itertools.islice(self._not_blank(rows), reach))
        if not head:
            raise InputError("It is empty.")
        limits.check("columns", max(len(cells) for _, cells in head))
        self.header, body = self._split_head(head)
        has_row_names = len(body) > 1 and all(len(row) == len(self.header) + 1 and row[-1] for _, row in body)
        if has_row_names and len({row[0] for _, row in body}) == len(body):
            self.header = ["", *self.header]  # R leaves the row names' column out of the header.
        # Separators at the end of the header name nothing, unless there are values beneath them.
        while not tidy(self.header[-1]) and not any(filled_cells(row[len(self.header) - 1 :]) for _, row in body):
            self.header = self.header[:-1]
        self.names = clean_names(self.header)
        self._starts_with_values = sum(is_value(row[0]) for _, row in body) > 0.8 * len(body)
        self._rows = itertools.chain(body, rows)

    def _not_blank(self, rows: Iterable[Row]) -> Iterator[Row]:
        for line, cells in rows:
            if any(map(tidy, cells)):
                yield line, cells
            else:
                self._skip("blank row", line)

    def _split_head(self, head: list[Row]) -> tuple[list[str], list[Row]]:
        chosen = self.options.header_row
        if chosen == 0:
            return [f"column_{n}" for n in range(1, max(len(cells) for _, cells in head) + 1)], head
        if chosen and chosen not in dict(head):
            raise InputError(f"--header-row is {chosen}, but that line is blank or past the end.")
        if chosen:
            position = [line for line, _ in head].index(chosen)
        else:
            usual = _usual_width(head[-len(head) // 2 :])
            enough = max(LEAST_HEADER_SHARE * usual, min(usual, 2))
            position = next(i for i, (_, cells) in enumerate(head) if len(filled_cells(cells)) >= enough)
            position = next((i for i, (_, cells) in enumerate(head) if self._names_wanted(cells)), position)
        end = position + 1
        while end < min(position + MOST_HEADING_ROWS, len(head) - 2) and _is_heading(head[end][1], head[end + 1 :]):
            end += 1
        if not chosen:
            position = max(range(position, end), key=lambda i: self._header_merit(head[i][1]))
            if not self._names_wanted(head[position][1]):
                _check_is_header(head[position])
        for line, _ in head[:position] + head[position + 1 : end]:
            self._skip("title or extra heading row", line)
        start = end + n_summary_rows(head[end:])
        for line, _ in head[end:start]:
            self._skip("summary row", line)
        return head[position][1], head[start:]

    def _names_wanted(self, cells: list[str]) -> bool:
        return len(self.wanted) > 1 and self.wanted <= set(clean_names(cells))

    def _header_merit(self, cells: list[str]) -> tuple[bool, int]:
        return self._names_wanted(cells), len({c for c in filled_cells(cells) if not _PLACEHOLDER_NAME.fullmatch(c)})

    def blocks(self) -> Iterator[pd.DataFrame]:
        """The body, in blocks of about `BLOCK_CELLS` cells."""
        size = max(BLOCK_CELLS // len(self.names), FEWEST_BLOCK_ROWS)
        lines: list[int] = []
        pieces: list[pa.Array] = []
        for piece_lines, cells in self._pieces(min(math.ceil(PIECE_CELLS / len(self.names)), size)):
            if len(lines) >= size:
                yield self._frame(lines, pieces)
                lines = []
                pieces = []
            lines += piece_lines
            pieces.append(cells)
        yield self._frame(lines, pieces)

    def _pieces(self, size: int) -> Iterator[tuple[list[int], pa.Array]]:
        """`size` rows at a time. The last rows are always held back, since they may turn out to end in a footer."""
        rows = self._not_blank(self._rows)
        held = list(itertools.islice(rows, size + HEAD_ROWS))
        while following := list(itertools.islice(rows, size)):
            yield self._packed(held[:size], held[size])
            held = held[size:] + following
        yield self._packed(self._without_footer(held), (0, []))

    def _without_footer(self, rows: list[Row]) -> list[Row]:
        recent = rows[-FOOTER_ROWS:]
        after_gap = [
            line
            for (before, cells), (line, _) in itertools.pairwise(recent)
            if line > before + 1 + "".join(cells).count("\n")
        ]
        usual = _usual_width(rows[-HEAD_ROWS:])
        while len(rows) > 1:
            if n_summaries := n_summary_rows(rows[-HEAD_ROWS:][::-1]):
                for _ in range(n_summaries):
                    self._skip("summary row", rows.pop()[0])
                continue
            line = rows[-1][0]
            filled = filled_cells(rows[-1][1])
            is_set_apart = bool(after_gap) and line >= after_gap[-1] and len(filled) < usual / 2
            is_remark = len(filled) == 1 < usual - 1 and " " in rows[-1][1][0].strip() and not is_value(filled[0])
            if not (is_set_apart or is_remark or ends_in_a_total(rows[-HEAD_ROWS:])):
                break
            self._skip("footer row", rows.pop()[0])
        return rows

    def _packed(self, rows: list[Row], next_row: Row) -> tuple[list[int], pa.Array]:
        """The lines of those rows that are data, and their cells, row after row."""
        width = len(self.names)
        lines = []
        cells = []
        for (line, row), (_, following) in itertools.pairwise([*rows, next_row]):
            if following == self.header and len(filled_cells(row)) == 1 < width:
                self._skip("title or extra heading row", line)
                continue
            is_plain = len(row) == width and row[0] != self.header[0] and row[-1].strip()
            if kept := row if is_plain else self._irregular(line, row):
                lines.append(line)
                cells += kept
        return lines, pa.array(cells, pa.large_string())

    def _frame(self, lines: list[int], pieces: list[pa.Array]) -> pd.DataFrame:
        cells = pa.concat_arrays(pieces)
        by_column = cells.take(np.arange(len(cells)).reshape(-1, len(self.names)).T.ravel())
        columns = {name: by_column.slice(i * len(lines), len(lines)) for i, name in enumerate(self.names)}
        frame = pa.table(columns).to_pandas()
        frame.index = pd.Index(lines, name="line")
        return frame

    def _irregular(self, line: int, row: list[str]) -> list[str] | None:
        width = len(self.names)
        filled = filled_cells(row)
        if filled == filled_cells(self.header) and not all(map(is_value, filled)):
            self._skip("repeated header row", line)
            return None
        is_lone_text = len(filled) == 1 < width and not is_value(filled[0]) and "\n" not in filled[0]
        is_lone_text = is_lone_text and filled[0].lower() not in MISSING_AMONG_NUMBERS
        is_other_table = is_lone_text and len(row) == 1 and len(re.split(r"[,;\t|]", row[0])) >= width > 2
        if is_lone_text and not is_other_table and row[0] and (len(row) == 1 or self._starts_with_values):
            self._skip("remark row", line)
            return None
        if filled_cells(row[width:]):
            raise InputError(
                f"Line {line} has {len(row)} fields, but the header has {width}. Look for a value that holds the "
                "separator and is not quoted, or set --separator or --header-row."
            )
        if len(row) < width and not self.options.pad_short_rows:
            raise InputError(
                f"Line {line} has {counted(len(row), 'field')}, but the header has {width}. Look for a lost separator, "
                "an open quote or a cut-off file. If only blank last cells were left out, pass --pad-short-rows."
            )
        return row[:width] + [""] * (width - len(row))

    def _skip(self, what: str, line: int) -> None:
        self.skipped.setdefault(what, []).append(line)

    def findings(self) -> list[Finding]:
        """What was skipped or renamed. Complete once the blocks have been read."""
        found = [
            Finding("skipped_rows", f"Skipped {counted(len(lines), what)}: line {listed(sorted(lines), 5)}.")
            for what, lines in self.skipped.items()
        ]
        pairs = zip(self.header, self.names, strict=True)
        if renamed := [name for written, name in pairs if tidy(written) not in ("", name)]:
            found.append(Finding("repeated_names", f"Repeated column names were numbered: {listed(renamed)}."))
        return found


def _holds_values(column: int, rows: list[Row]) -> bool:
    """Whether most of a column's cells are numbers or dates. The rest may be blank."""
    return sum(is_value(row[column]) for _, row in rows if column < len(row)) > 0.7 * len(rows)


def _is_heading(cells: list[str], below: list[Row]) -> bool:
    """Whether a row holds words, and no values, above columns of values."""
    of_values = [cell for i, cell in enumerate(cells[:JUDGED_COLUMNS]) if _holds_values(i, below[:JUDGED_ROWS])]
    words = [cell for cell in filled_cells(of_values) if cell.lower() not in MISSING_AMONG_NUMBERS]
    is_units_alone = bool(words) and len(filled_cells(of_values)) == len(filled_cells(cells)) and len(of_values) > 1
    return (is_units_alone or len(words) > max(len(of_values) / 2, 1)) and not any(map(is_value, of_values))


def _check_is_header(row: Row) -> None:
    line = row[0]
    filled = filled_cells(row[1])
    values = [number for cell in filled if (number := parse_number(cell, "point")) is not None]
    # Numbered columns, years and wavelengths are names: they run in order.
    is_rising = values == sorted(set(values))
    steps = set(np.diff(values).tolist())
    in_order = (len(values) > 1 and steps == {1}) or (len(values) > 5 and (is_rising or max(steps) < 0))
    if len(values) >= max(len(filled) / 2, 1) and not in_order:
        raise InputError(
            f"Line {line} looks like data, not column names. If the table has no header, pass --header-row 0; "
            "otherwise pass --header-row with the header's line."
        )

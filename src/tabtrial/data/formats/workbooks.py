"""Excel and OpenDocument workbooks as numbered rows of text cells."""

import contextlib
import datetime as dt
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from tabtrial.config import ReadOptions
from tabtrial.data import limits
from tabtrial.data.formats.rows import Row
from tabtrial.predictor.errors import InputError, listed, unknown
from tabtrial.predictor.numerals import unambiguous

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# The formats whose cells' number formats can be read.
OFFICE_XML = {".xlsx", ".xlsm"}
# So many of a column's first numbers show whether it is formatted in percent.
NUMBERS_ASKED = 5
# Enough for any measurement, and few enough that 0.55 becomes 55 and not 55.00000000000001.
PERCENT_DECIMALS = 10
_DECLARED_CORNER = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_CELL_WITH_CONTENT = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*><(?!/)')
# In a number format, a percent sign in quotes or after a backslash is only shown: it does not multiply.
_LITERALS = re.compile(r'"[^"]*"|\\.')


@dataclass
class Sheet:
    """A sheet's cells, and the positions of the columns that it shows in percent."""

    cells: list[list[Any]]
    percentages: list[int]

    def rows(self) -> Iterator[Row]:
        """Each row's number, and its cells as text."""
        for number, row in enumerate(self.cells, 1):
            yield number, [_cell_text(cell) for cell in row]


def read_sheet(path: Path, options: ReadOptions) -> Sheet:
    """The sheet that --sheet names, or else the only visible one that holds data."""
    import python_calamine as calamine

    if zipfile.is_zipfile(path):
        _check_size(path)
    try:
        book = calamine.load_workbook(str(path))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise unknown("sheet", options.sheet, book.sheet_names)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        names = [options.sheet] if options.sheet else visible
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except calamine.CalamineError as error:
        raise InputError(f"It is not a readable workbook ({error}).") from None
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(tables) > 1:
        raise InputError(f"Several sheets hold data: {listed(sheet.name for sheet in tables)}. Choose with --sheet.")
    cells = tables[0].to_python(skip_empty_area=False)
    if cells and _may_hold_percentages(path):
        return _with_percentages(path, tables[0].name, cells)
    return Sheet(cells, [])


def _check_size(path: Path) -> None:
    """Calamine makes room for every cell up to the farthest that holds something, so that is checked first."""
    with zipfile.ZipFile(path) as archive:
        limits.check("bytes in a workbook when unpacked", sum(item.file_size for item in archive.infolist()))
        for name in archive.namelist():
            if "worksheets/" not in name:
                continue
            with archive.open(name) as part:
                corner = _DECLARED_CORNER.search(part.read(2000))
            if corner and limits.fits(int(corner[2]), _column_number(corner[1])):
                continue
            # The declared corner also counts cells that are only coloured.
            with archive.open(name) as part:
                limits.check_shape(*_used_shape(part))


def _used_shape(part: IO[bytes]) -> tuple[int, int]:
    n_rows = 0
    letters = set()
    tail = b""
    while piece := part.read(2**22):
        for column, row in _CELL_WITH_CONTENT.findall(tail + piece):
            letters.add(column)
            n_rows = max(n_rows, int(row))
        tail = piece[-200:]
    return n_rows, max(map(_column_number, letters), default=0)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _may_hold_percentages(path: Path) -> bool:
    """A look at the styles, which spares most workbooks a second, slower reading."""
    if path.suffix.lower() not in OFFICE_XML or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        styles = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("styles.xml"))
    # 9 and 10 are the built-in formats 0% and 0.00%.
    return bool(re.search(rb'numFmtId="(?:9|10)"|formatCode="[^"]*%', styles))


def _with_percentages(path: Path, name: str, cells: list[list[Any]]) -> Sheet:
    """The sheet with its percent columns named. Where 55 was typed among percent cells, those become text: "55%"."""
    shown = _shown_in_percent(path, name, cells)
    percentages = []
    for column, by_row in shown.items():
        in_percent = [row for row, is_percent in by_row.items() if is_percent]
        if any(abs(cells[row][column]) > 1 for row in by_row.keys() - in_percent):
            for row in in_percent:
                cells[row][column] = f"{unambiguous(round(100 * cells[row][column], PERCENT_DECIMALS))}%"
        elif 2 * len(in_percent) > len(by_row):
            percentages.append(column)
    return Sheet(cells, percentages)


def _shown_in_percent(path: Path, name: str, cells: list[list[Any]]) -> dict[int, dict[int, bool]]:
    """By column and row, for the cells that tell. Calamine gives no number formats, so openpyxl reads those."""
    import openpyxl

    asked = defaultdict(list)
    for column in range(len(cells[0])):
        for row in _telling_rows([line[column] for line in cells]):
            asked[row].append(column)
    shown: defaultdict[int, dict[int, bool]] = defaultdict(dict)
    with (
        warnings.catch_warnings(action="ignore"),
        contextlib.closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        lines = book[name].iter_rows(min_row=1, min_col=1, max_row=max(asked, default=0) + 1, max_col=len(cells[0]))
        for row, line in enumerate(lines):
            for column in asked.get(row, ()):
                shown[column][row] = "%" in _LITERALS.sub("", line[column].number_format or "")
    return shown


def _telling_rows(column: list[Any]) -> list[int]:
    """The rows of a column's first numbers, or of all where they look like a mix of 0.55 and 55."""
    rows = [row for row, cell in enumerate(column) if type(cell) in (int, float)]
    sizes = np.abs([column[row] for row in rows])
    has_fractions = ((sizes > 0) & (sizes < 1)).any()
    # A measurement that runs from below 1 to far above it also has values just above 1.
    has_gap = 10 * ((sizes > 1) & (sizes < 2)).sum() < (sizes >= 2).sum()
    return rows if has_fractions and has_gap else rows[:NUMBERS_ASKED]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return unambiguous(cell)
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)

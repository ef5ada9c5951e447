"""Text files, ARFF files and workbooks as numbered rows of text cells."""

import csv
import datetime as dt
import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import chardet
import clevercsv
from fsspec.compression import compr
from fsspec.utils import infer_compression

from tabtrial.config import ReadOptions
from tabtrial.data import limits
from tabtrial.predictor.errors import InputError, listed, unknown

Row = tuple[int, list[str]]
SEPARATORS = [",", ";", "\t", "|"]
ENCODING_SAMPLE_BYTES = 32 * 2**20
SNIFFED_LINES, SNIFFED_CHARACTERS = 40, 600
_ARFF_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|(\S+))\s*(.*)""", re.IGNORECASE)


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    compression = infer_compression(path.name)
    if compression == "zip":
        with zipfile.ZipFile(path) as archive:
            files = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(files) != 1:
                raise InputError(f"The archive should hold one table, but holds: {listed(files)}. Unpack it first.")
            with archive.open(files[0]) as stream:
                yield stream
    else:
        with path.open("rb") as file, compr[compression](file, mode="rb") as stream:
            yield stream


def count_lines(path: Path) -> int:
    """A quick pass that holds nothing in memory, and stops at the first limit passed."""
    limits.check("bytes when unpacked", path.stat().st_size)
    size = lines = unbroken = 0
    with unpacked(path) as stream:
        while piece := stream.read(2**20):
            breaks = piece.count(b"\n") or piece.count(b"\r")
            size, lines, unbroken = size + len(piece), lines + breaks, 0 if breaks else unbroken + len(piece)
            limits.check("bytes when unpacked", size)
            limits.check("bytes in one line", unbroken)
            limits.check("rows", lines - 1)
    return lines


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    if encoding is None:
        with unpacked(path) as stream:
            sample = stream.read(ENCODING_SAMPLE_BYTES)
        encoding = chardet.detect(sample, max_bytes=len(sample) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB)[
            "encoding"
        ]
        if encoding is None:
            raise InputError("It is not a text table. Give a CSV, TSV, Excel, Parquet or ARFF file.")
    try:
        with unpacked(path) as stream:
            yield from io.TextIOWrapper(stream, "utf-8" if encoding == "ascii" else encoding, newline="")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"It cannot be read as {encoding} ({error}). Name its encoding with --encoding.") from None


def delimited_rows(path: Path, options: ReadOptions) -> Iterator[Row]:
    lines = text_lines(path, options.encoding)
    head = list(itertools.islice(lines, SNIFFED_LINES))
    hint = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None
    if hint:
        head[0] = "\n"
    sample = "\n".join(line[:SNIFFED_CHARACTERS].rstrip("\r\n") for line in head if line.strip() and line[0] != "#")
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=SEPARATORS) if sample else None
    separator = options.separator or (hint and hint[1]) or (dialect and dialect.delimiter) or ","
    lines = itertools.chain(head, lines)
    if separator != "," and any(line.rstrip().endswith(",,") for line in head):
        # A spreadsheet that took the commas for separators has padded the lines with them.
        lines = (line.rstrip("\r\n").rstrip(",") + "\n" for line in lines)
    return _parsed(lines, 0, delimiter=separator)


def arff_rows(path: Path, options: ReadOptions) -> tuple[Iterator[Row], list[str]]:
    """The rows under a header made from the attributes, and the names of the nominal ones."""
    lines = text_lines(path, options.encoding)
    attributes = {}
    for number, line in enumerate(lines, 1):
        if attribute := _ARFF_ATTRIBUTE.match(line.strip()):
            attributes[attribute[1] or attribute[2] or attribute[3]] = attribute[4]
        elif line.strip().lower() == "@data":
            body = _parsed(_arff_data(lines), number, quotechar="'", escapechar="\\")
            nominal = [name for name, kind in attributes.items() if kind.startswith("{")]
            return itertools.chain([(number, list(attributes))], body), nominal
    raise InputError("It has no @data line, so it is not an ARFF file.")


def _arff_data(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if line.startswith("{"):
            raise InputError("It is a sparse ARFF file. Save it in the dense form, or as CSV.")
        yield "\n" if line.lstrip().startswith("%") else line if "'" in line else line.replace('"', "'")


def _parsed(lines: Iterable[str], lines_before: int, **dialect: Any) -> Iterator[Row]:
    # A last blank line is a row of its own, unless an open quote swallows it.
    reader = csv.reader(itertools.chain(lines, ["\n"]), skipinitialspace=True, **dialect)
    start, held = lines_before + 1, None
    try:
        for cells in reader:
            if held:
                yield held
            held, following = (start, cells), lines_before + reader.line_num + 1
            if following > start + 1 and _holds_whole_rows(cells, following - start, reader.dialect.delimiter):
                raise csv.Error("a quoted value holds whole rows")
            start = following
        if held and held[1]:
            start = held[0]
            raise csv.Error("the file ends inside a quoted value")
    except csv.Error as error:
        raise InputError(f"Line {start} cannot be read ({error}). Look for a quote that is never closed.") from None


def _holds_whole_rows(cells: list[str], n_lines: int, separator: str) -> bool:
    return len(cells) > 3 and any(cell.count(separator) == (len(cells) - 1) * (n_lines - 1) for cell in cells)


def workbook_rows(path: Path, options: ReadOptions) -> Iterator[Row]:
    import python_calamine as calamine

    if zipfile.is_zipfile(path):
        _check_workbook_size(path)
    try:
        book = calamine.load_workbook(str(path))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise unknown("sheet", options.sheet, book.sheet_names)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(name) for name in ([options.sheet] if options.sheet else visible)]
    except calamine.CalamineError as error:
        raise InputError(f"It is not a readable workbook ({error}).") from None
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(tables) > 1:
        raise InputError(f"Several sheets hold data: {listed(sheet.name for sheet in tables)}. Choose with --sheet.")
    for number, row in enumerate(tables[0].to_python(skip_empty_area=False), 1):
        yield number, [_cell_text(cell) for cell in row]


def _check_workbook_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        limits.check("bytes in a workbook when unpacked", sum(item.file_size for item in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(2000))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                limits.check_shape(int(corner[2]), width)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        # A fourth decimal keeps a true number from ever being read as 1.234 thousands.
        return text + "0" if text[-4:-3] == "." else text
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)

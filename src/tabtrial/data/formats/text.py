"""Delimited text and ARFF files as numbered rows of text cells."""

import codecs
import contextlib
import csv
import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import chardet
import clevercsv
from fsspec.compression import compr
from fsspec.utils import infer_compression

from tabtrial.data import limits
from tabtrial.data.findings import Finding
from tabtrial.data.formats.rows import Row
from tabtrial.predictor.errors import InputError, listed

SEPARATORS = [",", ";", "\t", "|"]
# This much text outside ASCII is plenty to tell encodings apart.
ENCODING_SAMPLE_BYTES = 200_000
# This one has a rare syllable for the bytes of a Western "°C". Korean text is found as EUC-KR all the same.
UNLIKELY_ENCODINGS = ["cp949"]
# The separator is found from the start of the first lines.
SNIFFED_LINES = 40
SNIFFED_CHARACTERS = 600
_ARFF_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|(\S+))\s*(.*)""", re.IGNORECASE)


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed as its name says."""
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
    size = 0
    lines = 0
    unbroken = 0
    with unpacked(path) as stream:
        while piece := stream.read(2**20):
            breaks = piece.count(b"\n") or piece.count(b"\r")
            size += len(piece)
            lines += breaks
            unbroken = 0 if breaks else unbroken + len(piece)
            limits.check("bytes when unpacked", size)
            limits.check("bytes in one line", unbroken)
            limits.check("rows", lines - 1)
    return lines


def detect_encoding(path: Path) -> str:
    """The encoding that chardet finds for the file."""
    sample = _telling_bytes(path)
    found = chardet.detect(
        sample,
        max_bytes=len(sample) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=UNLIKELY_ENCODINGS,
    )["encoding"]
    if found is None:
        raise InputError("It is not a text table. Give a CSV, TSV, Excel, Parquet, ARFF, Stata, SPSS or SAS file.")
    return "utf-8" if found == "ascii" else found


def _telling_bytes(path: Path) -> bytes:
    """The file's distinct cells that are not ASCII. Among thousands of numbers, one accent would go unweighed."""
    found: dict[bytes, None] = {}
    with unpacked(path) as stream:
        while sum(map(len, found)) < ENCODING_SAMPLE_BYTES and (piece := stream.read(2**20)):
            if not found and piece[:4000].count(0) > len(piece[:4000]) / 10:
                return piece  # UTF-16 and UTF-32 cannot be cut at single bytes.
            piece += stream.readline(2**20)
            if not piece.isascii():
                found |= dict.fromkeys(cell for cell in re.split(rb"[,;\t\r\n]", piece) if not cell.isascii())
    return b" ".join(found)


def encoding_findings(encoding: str) -> list[Finding]:
    """A finding that names any encoding but UTF-8, because a few accents can fit several."""
    with contextlib.suppress(LookupError):
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            return []
    message = f"The file was read as {encoding}, not UTF-8. If its accents look wrong, name another with --encoding."
    return [Finding("encoding", message)]


def text_lines(path: Path, encoding: str) -> Iterator[str]:
    """The file's lines, with their ends."""
    try:
        with unpacked(path) as stream:
            for line in io.TextIOWrapper(stream, encoding, newline=""):
                # Files that were joined keep their byte order marks, and printed pages their form feeds.
                yield line.lstrip("\N{BYTE ORDER MARK}\f")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"It cannot be read as {encoding} ({error}). Name its encoding with --encoding.") from None


def delimited_rows(lines: Iterator[str], separator: str | None) -> tuple[Iterator[Row], str]:
    """The rows, and their separator, which is detected unless one is given."""
    head = list(itertools.islice(lines, SNIFFED_LINES))
    hint = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None
    if hint:
        head[0] = "\n"
    sample = "\n".join(line[:SNIFFED_CHARACTERS].rstrip("\r\n") for line in head if line.strip() and line[0] != "#")
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=SEPARATORS) if sample else None
    separator = separator or (hint and hint[1]) or (dialect and dialect.delimiter) or ","
    lines = itertools.chain(head, lines)
    if separator != "," and any(line.rstrip().endswith(",,") for line in head):
        # A spreadsheet that took the commas for separators has padded the lines with them.
        lines = (line.rstrip("\r\n").rstrip(",") + "\n" for line in lines)
    return _parsed(lines, 0, delimiter=separator), separator


def arff_rows(lines: Iterator[str]) -> tuple[Iterator[Row], list[str]]:
    """The rows under a header made from the attributes, and the names of the nominal ones."""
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
        if line.lstrip().startswith("%"):
            yield "\n"
        elif "'" in line:
            yield line
        else:
            yield line.replace('"', "'")


def _parsed(lines: Iterable[str], lines_before: int, **dialect: Any) -> Iterator[Row]:
    # The csv module has one limit for the whole process. It is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LIMITS["bytes in one line"]))
    # A last blank line is a row of its own, unless an open quote swallows it.
    reader = csv.reader(itertools.chain(lines, ["\n"]), skipinitialspace=True, **dialect)
    start = lines_before + 1
    held = None
    try:
        for cells in reader:
            if held:
                yield held
            held = (start, cells)
            following = lines_before + reader.line_num + 1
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

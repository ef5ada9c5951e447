"""Writing a page, with a folder of its figures and tables in which nothing of an earlier export is left."""

import hashlib
import re
import shutil
from pathlib import Path

from tabtrial.predictor.errors import InputError, listed

# Lists what an export put into its folder, so that the next one removes those files and none of the user's.
LISTING = ".exported"
# A line of it is as `sha256sum` writes them.
SEPARATOR = "  "
PAGE_SUFFIXES = ("", ".html", ".htm")
# In a page, each figure and table is anchored by its file's name.
ANCHOR = re.compile(r'<(figure|table) id="([^"]+)"')
SUFFIX_OF = {"figure": ".svg", "table": ".csv"}


def folder_of(page: Path) -> Path:
    """Where the figures and tables of an exported page go."""
    return page.with_name(f"{page.stem}-files")


def check_page_name(output: Path) -> None:
    """Refuse a name that promises anything else than HTML."""
    if output.suffix.lower() not in PAGE_SUFFIXES or output.is_dir():
        raise InputError(
            f"A report is an HTML page, so it cannot be written as {output}. Give a name that ends in .html; "
            "a browser can print the page as a PDF."
        )


def write_export(page: Path, parts: list[Path], output: Path) -> None:
    """Copy the page and its parts. Raises InputError, with nothing changed, if a user's file is in the way."""
    folder = folder_of(output)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"The figures and tables belong in a folder {folder}, but that is a file. Choose another -o.")
    digests = {part.name: _digest(part) for part in parts}
    earlier = _earlier_export(output)
    present = [file for file in sorted(folder.glob("*")) if file.name in earlier or file.name in digests]
    if users := [file.name for file in present if not _is_exported(file, earlier, digests)]:
        raise InputError(
            f"{folder} holds files that were edited, or that no export wrote, under a report's names: {listed(users)}. "
            "They would be lost, or be taken for this report's. Move them, or choose another -o."
        )
    for file in present:
        file.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    # First, so that an interrupted export leaves no file that the next one does not know.
    lines = [f"{digest}{SEPARATOR}{name}\n" for name, digest in digests.items()]
    (folder / LISTING).write_text("".join(lines), encoding="utf-8")
    for part in parts:
        shutil.copyfile(part, folder / part.name)
    shutil.copyfile(page, output)


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _is_exported(file: Path, earlier: dict[str, str | None], now: dict[str, str]) -> bool:
    """Whether nothing is lost with this file: it is as an export left it, or as this one will."""
    if not file.is_file():
        return False
    if file.name in earlier and earlier[file.name] is None:
        return True
    return _digest(file) in (earlier.get(file.name), now.get(file.name))


def _earlier_export(page: Path) -> dict[str, str | None]:
    """The names of the files that the last export wrote, with their digests where those are known."""
    listing = folder_of(page) / LISTING
    if listing.is_file():
        lines = [line.partition(SEPARATOR) for line in listing.read_text("utf-8", "replace").splitlines()]
        return {name: digest for digest, _, name in lines}
    if not page.is_file():
        return {}
    # Earlier releases wrote no listing.
    anchors = ANCHOR.findall(page.read_text("utf-8", "replace"))
    return dict.fromkeys(name + SUFFIX_OF[element] for element, name in anchors)

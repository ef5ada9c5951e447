"""Writing predictions to standard output or to a file."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from tabtrial.predictor.errors import InputError
from tabtrial.report.document import spreadsheet_csv


def write_csv(blocks: Iterable[pd.DataFrame], output: Path | None, source: Path | None) -> None:
    """Write the blocks as one CSV. A file is replaced only once all of them are written."""
    texts = (spreadsheet_csv(block, header=index == 0) for index, block in enumerate(blocks))
    if output is None:
        sys.stdout.buffer.writelines(text.encode() for text in texts)
        return
    if output.exists() and source and source.exists() and output.samefile(source):
        raise InputError(f"Writing to {output} would overwrite the input. Choose another file.")
    if not output.resolve().parent.is_dir() or output.is_dir():
        raise InputError(f"Cannot write {output}: it must be a file in a folder that exists.")
    if output.exists() and not output.is_file():
        # A pipe or a device.
        with output.open("w", encoding="utf-8", newline="") as stream:
            stream.writelines(texts)
    else:
        _replace(output.resolve(), texts)


def _replace(path: Path, texts: Iterable[str]) -> None:
    """A bad row far down the input must not leave half a result in place of an older whole one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.touch(0o600 if path.exists() else 0o666)
        with partial.open("w", encoding="utf-8", newline="") as file:
            file.writelines(texts)
        if path.exists():
            # Predictions are about patients, so whoever could not read the old file cannot read the new one.
            with contextlib.suppress(OSError, AttributeError):
                os.chown(partial, path.stat().st_uid, path.stat().st_gid)
            shutil.copystat(path, partial)
            partial.touch()
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

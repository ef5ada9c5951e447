"""A folder of Parquet files as one table, the way Spark, Dask and Arrow write it."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from tabtrial.data.formats.parquet import SUFFIXES
from tabtrial.predictor.errors import InputError, listed

# Writers keep their checksums, markers and unfinished files under such names.
HIDDEN_PREFIXES = ("_", ".")
# A Delta table's folder also holds the files of rows that have since been deleted or changed.
DELTA_LOG = "_delta_log"
# How a partition's folder spells a missing value.
MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Part:
    """One file of a folder. `name` is its path within the folder."""

    path: Path
    name: str

    @property
    def partition(self) -> dict[str, str | None]:
        """The cells that all its rows share, which are kept in the names of its folders, as in `ward=east`."""
        cells: dict[str, str | None] = {}
        for folder in Path(self.name).parent.parts:
            column, is_partition, value = folder.partition("=")
            if is_partition:
                cells[unquote(column)] = None if value == MISSING_PARTITION else unquote(value)
        return cells


def is_folder(data: object) -> bool:
    """Whether `data` is the path of a folder."""
    return isinstance(data, str | os.PathLike) and os.path.isdir(data)


def parts(folder: Path) -> list[Part]:
    """Every file at any depth, by name. Raises InputError if rows could be left out, or be read twice."""
    if (folder / DELTA_LOG).exists():
        raise InputError(f"{folder} is a Delta table, whose files may hold deleted rows. Export it as plain Parquet.")
    found = []
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or not name.startswith(HIDDEN_PREFIXES)]
        found += [Path(parent, name) for name in files if not name.startswith(HIDDEN_PREFIXES)]
    names = sorted(path.relative_to(folder).as_posix() for path in found)
    if others := [name for name in names if Path(name).suffix.lower() not in SUFFIXES]:
        raise InputError(f"A folder must hold only Parquet files, but {folder} has {listed(others)}.")
    if not names:
        raise InputError(f"The folder {folder} holds no Parquet file.")
    return [Part(folder.absolute() / name, name) for name in names]


def _refuse(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

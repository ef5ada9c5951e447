"""Where a table is: a path, a built-in name, an address, or a TOML file that names one of these."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tabtrial.predictor.errors import InputError

BUILTIN = "builtin:"
SQLITE = "sqlite:///"


def is_address(data: Any) -> bool:
    """Whether the data is given as an address, such as a database's, and not as a path."""
    return isinstance(data, str) and re.match(r"[\w+]{2,}://", data) is not None


def expand_toml(data: Any, given: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """If `data` is a TOML file: the table that it names, and its options overridden by those given."""
    given = {key: value for key, value in given.items() if value is not None}
    if not isinstance(data, str | Path) or Path(data).suffix.lower() != ".toml":
        return data, given
    try:
        written = tomllib.loads(Path(data).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {data}: {error}.") from None
    options = {key.replace("-", "_"): value for key, value in written.items()}
    table = options.pop("data", None)
    if not isinstance(table, str):
        raise InputError(f'{data} does not name its table. Add a line such as: data = "patients.csv"')
    folder = Path(given.get("data_dir") or Path(data).parent / str(options.get("data_dir", "")))
    if "test" in options:
        options["test"] = folder / str(options["test"])
    if table.startswith(SQLITE):
        # Like any file, it is sought beside the TOML file.
        return SQLITE + (folder / table.removeprefix(SQLITE)).as_posix(), options | given
    if table.startswith(BUILTIN) or is_address(table):
        return table, options | given
    if not (folder / table).exists():
        origin = f" It comes from: {options['source']}" if "source" in options else ""
        raise InputError(f"No file {folder / table}. Pass --data-dir with the folder that holds {table}.{origin}")
    return folder / table, options | given


def default_name(data: Any) -> str:
    """The file's stem or the database's name, without the characters that MLflow refuses."""
    if not isinstance(data, str | Path):
        return "table"
    if is_address(data):
        import sqlalchemy

        data = sqlalchemy.make_url(str(data)).database or ""
    file = re.sub(r"\.(gz|bz2|xz|zip)$", "", Path(str(data).removeprefix(BUILTIN)).name, flags=re.IGNORECASE)
    return re.sub(r"[^\w.+-]+", "_", Path(file).stem).strip("._+-")[:100] or "table"

"""The rows that a query gives. No message or record made here holds the address's credentials."""

import contextlib
import decimal
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy
import sqlparse
from sqlparse import tokens

from tabtrial.data import limits
from tabtrial.predictor.errors import InputError

EXAMPLES = "sqlite:///clinic.db or postgresql://user@host/clinic"
# Every cell is a Python object until its block is typed, so blocks are small.
BLOCK_CELLS = 200_000
# What makes a connection refuse to write. In any other database, the transaction is only never committed.
READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
}
FIRST_WORDS = ("SELECT", "WITH", "VALUES", "TABLE")
# The drivers whose package is not named as their module is.
PACKAGES = {"psycopg2": "psycopg2-binary", "psycopg": "'psycopg[binary]'", "MySQLdb": "mysqlclient"}
# The parts of a query that hold no value.
STRUCTURE = (tokens.Keyword, tokens.Name, tokens.Operator, tokens.Punctuation, tokens.Wildcard, tokens.Whitespace)


def blocks(address: Any, query: str, limited: bool) -> Iterator[pd.DataFrame]:
    """The query's rows, streamed. `limited` applies training's limits."""
    url = parsed(address)
    _check_only_reads(query)
    with _explained(url), _engine(url).connect() as connection:
        if statement := READ_ONLY.get(url.get_backend_name()):
            connection.exec_driver_sql(statement)
        # Without parameters, a % or a : in the query is only text.
        result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
        names = list(result.keys())
        n_rows = 0
        n_bytes = 0
        for rows in result.partitions(BLOCK_CELLS // max(len(names), 1) + 1):
            block = _frame(rows, names)
            n_rows += len(block)
            if limited:
                n_bytes += int(block.memory_usage(deep=True).sum())
                limits.check_shape(n_rows, len(names))
                limits.check("bytes when unpacked", n_bytes)
            yield block
        if not n_rows:
            yield pd.DataFrame(columns=names)


def parsed(address: Any) -> sqlalchemy.URL:
    """The address as SQLAlchemy reads it. Raises InputError, which does not repeat it, if it is none."""
    try:
        url = sqlalchemy.make_url(address)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"With --query, the data is a database's address, such as {EXAMPLES}.") from None
    # The rest of such a password would be taken for the host or the database, and be shown as that.
    if url.password and address.count("@") > 1:
        raise InputError("The database's address has more than one @. In a name or a password, write it as %40.")
    return url


def shown(url: sqlalchemy.URL) -> str:
    """The address without its user, its password and its settings, which may hold another password."""
    return str(sqlalchemy.URL.create(url.drivername, host=url.host, port=url.port, database=url.database))


def file_of(url: sqlalchemy.URL) -> Path | None:
    """The file of a SQLite database. None for any other."""
    if url.get_backend_name() != "sqlite":
        return None
    return Path((url.database or "").removeprefix("file:"))


def without_values(query: str) -> str:
    """The query with a ? for each number and all that is quoted, and no comments. Any of them may name a subject."""
    # Databases disagree on where a text with a backslash ends.
    if "\\" in query:
        return "?"
    parts = []
    for kind, text in sqlparse.lexer.tokenize(query):
        if kind in tokens.Comment:
            parts.append(" ")
        elif any(kind in allowed for allowed in STRUCTURE) and "'" not in text and "$" not in text:
            parts.append(text)
        else:
            parts.append("?")
    return " ".join("".join(parts).split())


def _check_only_reads(query: str) -> None:
    """A second statement could end the read-only transaction."""
    ignored = (tokens.Comment, tokens.Whitespace)
    words = [text for kind, text in sqlparse.lexer.tokenize(query) if not any(kind in each for each in ignored)]
    first = next((word for word in words if word != "("), "")
    if first.upper() not in FIRST_WORDS or ";" in words[:-1]:
        raise InputError("--query must be one SELECT statement. tabtrial never changes a database.")


def _engine(url: sqlalchemy.URL) -> sqlalchemy.Engine:
    file = file_of(url)
    # SQLite would create it.
    if file is not None and not file.is_file():
        raise InputError(f"No database file {file}. Check the path; the working folder is {Path.cwd()}.")
    if url.drivername == "postgresql":
        # The driver of the `postgres` extra, whichever SQLAlchemy prefers.
        url = url.set(drivername="postgresql+psycopg2")
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)


@contextlib.contextmanager
def _explained(url: sqlalchemy.URL) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        module = (error.name or url.get_driver_name()).partition(".")[0]
        raise InputError(
            f"The driver for {url.drivername} is not installed. Run: pip install {PACKAGES.get(module, module)}"
        ) from None
    except sqlalchemy.exc.NoSuchModuleError:
        raise InputError(
            f"SQLAlchemy knows no database {url.drivername!r}. Install its dialect, or give an address such as "
            f"{EXAMPLES}."
        ) from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        settings = [value for values in url.normalized_query.values() for value in values]
        for secret in filter(None, [url.password, *settings]):
            cause = cause.replace(secret, "***")
        raise InputError(f"Cannot read from {shown(url)}: {cause.rstrip('.')}.") from None


def _frame(rows: Sequence[Any], names: list[str]) -> pd.DataFrame:
    columns = [_column(cells) for cells in zip(*rows, strict=True)]
    return pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)


def _column(cells: Sequence[Any]) -> pd.Series:
    series = pd.Series([_plain(cell) for cell in cells], dtype=object)
    # As floats, long identifiers would lose digits.
    if series.hasnans and pd.api.types.infer_dtype(series) == "integer":
        return series
    return series.infer_objects()


def _plain(cell: Any) -> Any:
    if isinstance(cell, decimal.Decimal):
        is_whole = cell.is_finite() and cell == cell.to_integral_value()
        return int(cell) if is_whole else float(cell)
    if isinstance(cell, bytes | memoryview):
        return cell.hex()
    return cell

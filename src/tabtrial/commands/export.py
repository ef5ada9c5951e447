"""`export`: a readable model as SQL, or as a calculator."""

from collections.abc import Callable
from pathlib import Path

from tabtrial.commands.predict import load
from tabtrial.config import ExportOptions
from tabtrial.exports.sql import as_sql
from tabtrial.exports.terms import lacking_missing_words
from tabtrial.exports.workbook import as_workbook
from tabtrial.predictor.errors import InputError, listed, redacted
from tabtrial.predictor.model import Predictor


def _sql(predictor: Predictor, options: ExportOptions) -> bytes:
    names = [*options.keep, *predictor.reply.columns]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"--keep would give two columns the name {repeated[0]!r}. Leave it out.")
    if lacking := lacking_missing_words(predictor, options.missing):
        raise InputError(
            f"The model was trained with --missing words, which it does not keep as text, and the query needs them to "
            f"read {listed(lacking)}. Name them all again with --missing."
        )
    return as_sql(predictor, options.keep, options.missing).encode()


def _xlsx(predictor: Predictor, options: ExportOptions) -> bytes:
    if options.keep:
        raise InputError("--keep passes a table's columns through a query, so it needs --format sql.")
    if options.missing:
        raise InputError("--missing needs --format sql. In the calculator, a missing value is left empty.")
    return as_workbook(predictor)


FORMATS: dict[str, Callable[[Predictor, ExportOptions], bytes]] = {"sql": _sql, "xlsx": _xlsx}


def export(model: str, output: Path | None, options: ExportOptions) -> str | Path:
    """Write the file and return its path. SQL that has no file to go to is returned itself."""
    suffix = output.suffix.lower().lstrip(".") if output else ""
    kind = options.format or suffix
    if kind not in FORMATS:
        raise InputError("Say what to export: --format sql for one SELECT, or --format xlsx for a calculator.")
    if suffix in FORMATS and suffix != kind:
        raise InputError(f"--format {kind} does not suit the file {output}. Name one that ends in .{kind}.")
    if output is None and kind != "sql":
        raise InputError(f"A workbook needs a file. Add: -o calculator.{kind}")
    predictor = load(model)
    if not predictor.readable:
        raise InputError(
            f"{redacted(model)} is not a readable model, so it has no formula to export. Train one with "
            "`tabtrial run DATA --target COL --readable equation` (or points, or curves), and export the version "
            "that this registers, as models:/NAME/VERSION."
        )
    content = FORMATS[kind](predictor, options)
    if output is None:
        return content.decode()
    try:
        output.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from None
    return output

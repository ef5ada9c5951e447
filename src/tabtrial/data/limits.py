"""The largest input that training accepts."""

from tabtrial.predictor.errors import InputError

LIMITS = {
    "rows": 10_000_000,
    "columns": 20_000,
    "cells": 250_000_000,
    "classes": 500,
    "bytes when unpacked": 4 * 2**30,
    "bytes in a workbook when unpacked": 2**30,
    "bytes in one line": 16 * 2**20,
}
FEWEST_ROWS = 10


def check(what: str, amount: int) -> None:
    """Raise an InputError if the amount is beyond the limit of that name."""
    if amount > LIMITS[what]:
        raise InputError(f"The data has more than {LIMITS[what]:,} {what}, which is the limit. Use a part of it.")


def fits(rows: int, columns: int) -> bool:
    """Whether a table of this shape is within the limits."""
    return rows <= LIMITS["rows"] and columns <= LIMITS["columns"] and rows * columns <= LIMITS["cells"]


def check_shape(rows: int, columns: int) -> None:
    """Raise an InputError unless a table of this shape is within the limits."""
    check("rows", rows)
    check("columns", columns)
    check("cells", rows * columns)

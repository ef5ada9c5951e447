"""Things that the user should know about a table."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """`message` may be logged. `examples` quotes cells, so it is only ever printed."""

    code: str
    message: str
    severity: Literal["note", "warning", "blocks_promotion"] = "note"
    column: str | None = None
    examples: str = ""

    def as_record(self) -> dict[str, str | None]:
        """The finding as plain data that is safe to store: without its examples."""
        return {"code": self.code, "severity": self.severity, "column": self.column, "message": self.message}

    def __str__(self) -> str:
        if not self.examples:
            return self.message
        return f"{self.message} ({self.examples})"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun, such as "1 row" or "1,200 rows"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"

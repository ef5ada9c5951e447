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
        return {"code": self.code, "severity": self.severity, "column": self.column, "message": self.message}

    def __str__(self) -> str:
        return f"{self.message} ({self.examples})" if self.examples else self.message


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

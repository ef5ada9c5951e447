"""A report as sections of text, tables and figures, and its HTML, SVG and CSV forms."""

import math
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2
import pandas as pd

from tabtrial.evaluation.intervals import Estimate
from tabtrial.notation import PValue, number
from tabtrial.report.tables import Layout, layout_of

CELL_DIGITS = 4
# What a spreadsheet would run. Labels such as "+ve" and "-" are left alone.
_FORMULA = re.compile(
    r"\s*(?:[=@].|[+-](?!\d[\d.,]*(?:e[+-]\d+)?(?: \([-\d.,e+]+ to [-\d.,e+]+\))?$).*[(|!+*])", re.DOTALL
)


@dataclass
class Text:
    """A paragraph."""

    text: str


@dataclass
class Bullets:
    """A list, which is left out if it is empty. Cautions are set apart in colour."""

    items: list[str]
    is_caution: bool = False


@dataclass
class Figure:
    """A chart. `name` is its anchor in the page, and the name of its SVG file."""

    name: str
    svg: str
    caption: str = ""


@dataclass
class Grid:
    """A table, whose cells may be `Estimate`s or `PValue`s. `name` is its anchor, and the name of its CSV file."""

    name: str
    frame: pd.DataFrame
    caption: str
    # After a column of labels, it has a column of numbers for each of them.
    is_matrix: bool = False

    @property
    def layout(self) -> Layout:
        """How the page shows it."""
        return layout_of(self.frame, self.caption, self.is_matrix, shown)


Block = Text | Bullets | Figure | Grid


@dataclass
class Document:
    """A report: under each heading, its blocks in order."""

    title: str
    sections: dict[str, list[Block]] = field(default_factory=dict)

    def with_block(self, heading: str, block: Block) -> "Document":
        """The same document, with one more block at the end of a section."""
        return Document(self.title, self.sections | {heading: [*self.sections[heading], block]})

    def html(self) -> str:
        """One page that needs no other file. Empty sections are left out."""
        sections = {heading: blocks for heading, blocks in self.sections.items() if blocks}
        return _template().render(title=self.title, sections=sections)

    def files(self) -> dict[str, str]:
        """The page, and under report/ every figure and table by itself."""
        blocks = [block for section in self.sections.values() for block in section]
        figures = {f"report/{block.name}.svg": block.svg for block in blocks if isinstance(block, Figure)}
        tables = {f"report/{block.name}.csv": _numeric_csv(block.frame) for block in blocks if isinstance(block, Grid)}
        return {"report.html": self.html()} | figures | tables


def shown(cell: Any) -> str:
    """A table's cell as text: four digits of a number, and nothing for a missing value."""
    if cell is None:
        return ""
    if not isinstance(cell, float):
        return format(cell)
    if math.isnan(cell):
        return ""
    return number(cell, CELL_DIGITS)


def as_text(cell: Any) -> Any:
    """The cell, after an apostrophe if a spreadsheet would otherwise run it."""
    if isinstance(cell, str) and _FORMULA.match(cell):
        return f"'{cell}"
    return cell


def spreadsheet_csv(frame: pd.DataFrame, header: bool = True) -> str:
    """CSV in which text that a spreadsheet would run as a formula stays text."""
    safe = frame.rename(columns=as_text)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            column = safe.iloc[:, position].astype(object)
            if risky := {cell: as_text(cell) for cell in column.unique() if as_text(cell) is not cell}:
                safe.isetitem(position, column.replace(risky))
    return str(safe.to_csv(index=False, header=header, lineterminator="\n"))


def _numeric_csv(frame: pd.DataFrame) -> str:
    """An interval becomes three columns of numbers."""
    columns = []
    for name, cells in frame.items():
        if any(isinstance(cell, Estimate) for cell in cells):
            for part, suffix in (("value", ""), ("low", " low"), ("high", " high")):
                columns.append(pd.Series([getattr(cell, part, None) for cell in cells], name=f"{name}{suffix}"))
        elif any(isinstance(cell, PValue) for cell in cells):
            columns.append(pd.Series([cell.value for cell in cells], name=name))
        else:
            columns.append(cells.reset_index(drop=True))
    return spreadsheet_csv(pd.concat(columns, axis=1))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tabtrial.report", "."), autoescape=True, trim_blocks=True
    )
    environment.filters |= {"kind": lambda block: type(block).__name__}
    return environment.get_template("page.html")

"""A small chart writer. Plain SVG text costs a fraction of a millisecond, so every trial can have a figure.

No label is cut. A long one takes more lines, and the picture grows taller.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tabtrial.report import marks
from tabtrial.report.axes import Span, spaced_ticks, span_of, ticks, widest
from tabtrial.report.lettering import FONT_FAMILY, FONT_SIZE, LINE_HEIGHT, escaped, text_element, width_of, wrapped
from tabtrial.report.marks import BLACK, COLOURS, GREY, Key, Point, Stroke, Symbol

__all__ = ["BLACK", "COLOURS", "GREY", "Chart", "Row", "Span", "escaped", "span_of"]

# The layout, in pixels. Two charts of this width fit side by side in the report.
WIDTH = 470
MARGIN = 6
GAP = 6
FULL_WIDTH = WIDTH - 2 * MARGIN
PLOT_HEIGHT = 280
TICK_LENGTH = 4
# Below the plot: the x axis's numbers, and one line of its label.
AXIS_HEIGHT = 2 * LINE_HEIGHT + 4 * GAP
LEAST_RIGHT_MARGIN = 14
# The labels of rows take at most this much of the width.
WIDEST_ROW_LABEL = 235
ROW_PADDING = 6
ROW_INDENT = 12
# A position one row from a row's own is this far from it, however tall the labels are.
ROW_HEIGHT = LINE_HEIGHT + ROW_PADDING

GRID_COLOUR = "#e8e8e8"
RULE_COLOUR = "#b0b0b0"
AXIS_COLOUR = "#444444"
HEADING_COLOUR = "#f0f0f0"
BOLD = 'font-weight="bold"'


class Row(NamedTuple):
    """A row's label. Neighbours in the same `group` stand below one heading."""

    label: str
    group: str = ""


class Chart:
    """Axes on which to draw, in the data's own units. Add shapes, then call `svg`.

    With `rows`, the y axis lists those labels from the top down, at positions 0, 1, 2 and so on. `is_count` keeps the
    x axis to whole numbers. `table` holds every text that `count_under_axis` may be given, so that there is room.
    """

    def __init__(
        self,
        title: str,
        x: Span,
        x_label: str,
        y: Span = (0, 1),
        y_label: str = "",
        rows: Sequence[str | Row] = (),
        *,
        is_square: bool = False,
        is_count: bool = False,
        table: Sequence[str] = (),
    ) -> None:
        self.x = x
        self.y = (-0.5, len(rows) - 0.5) if rows else y
        self._title = title
        self._grid: list[str] = []
        self._shapes: list[str] = []
        # Drawn last, over any line.
        self._labels: list[str] = []
        self._keys: list[Key] = []
        self._notes: list[str] = []
        self._row_centres: list[float] = []

        self.top = self._write(title, WIDTH / 2, MARGIN, FULL_WIDTH, "middle", is_bold=True) + 2 * GAP
        cell_width = max(map(width_of, table), default=0)
        # The last number on the axis may be centred on its very end.
        self.right = WIDTH - max(LEAST_RIGHT_MARGIN, max(widest(ticks(x)), cell_width) / 2 + 1)
        self.left = self.bottom = 0.0
        if rows:
            self._list_rows([row if isinstance(row, Row) else Row(str(row)) for row in rows])
        else:
            # A line of the table begins with its label, and then half of its first cell.
            self._draw_y_axis(y_label, is_square, least_left=MARGIN + 1.5 * cell_width + GAP)
        self.x_ticks = spaced_ticks(x, self.right - self.left, is_count, cell_width)
        self._end = self._draw_x_axis(x_label)

    def _write(self, text: str, x: float, top: float, room: float, anchor: str, is_bold: bool = False) -> float:
        """Adds a text, and returns where it ends."""
        lines = wrapped(text, room, is_bold)
        self._labels.append(text_element(x, top, lines, anchor, BOLD if is_bold else ""))
        return top + len(lines) * LINE_HEIGHT

    def _list_rows(self, rows: list[Row]) -> None:
        needed = max(width_of(row.label) + ROW_INDENT * bool(row.group) for row in rows)
        # The first number on the axis may be centred on its very start.
        room = math.ceil(max(min(needed, WIDEST_ROW_LABEL), widest(ticks(self.x)) / 2))
        self.left = MARGIN + room + GAP
        top = self.top
        for group, members in itertools.groupby(rows, lambda row: row.group):
            top = self._heading(group, top)
            indent = ROW_INDENT * bool(group)
            for row in members:
                end = self._write(row.label or " ", MARGIN + indent, top + ROW_PADDING / 2, room - indent, "start")
                end += ROW_PADDING / 2
                self._row_centres.append((top + end) / 2)
                self._grid.append(f"M{MARGIN} {end:.1f}H{self.right:.1f}")
                top = end
            if group:
                self._labels.append(marks.path(f"M{MARGIN} {top:.1f}H{self.right:.1f}", RULE_COLOUR, "thin"))
        self.bottom = top

    def _heading(self, text: str, top: float) -> float:
        if not text:
            return top
        width = self.right - MARGIN
        height = len(wrapped(text, width)) * LINE_HEIGHT + ROW_PADDING
        self._labels.append(
            f'<rect x="{MARGIN / 2}" y="{top:.1f}" width="{width + MARGIN / 2:.1f}" height="{height}" '
            f'fill="{HEADING_COLOUR}"/>'
        )
        return self._write(text, MARGIN, top + ROW_PADDING / 2, width, "start") + ROW_PADDING / 2

    def _draw_y_axis(self, label: str, is_square: bool, least_left: float) -> None:
        found = ticks(self.y)
        lines = wrapped(label, PLOT_HEIGHT)
        label_width = len(lines) * LINE_HEIGHT + GAP
        axis_width = label_width + widest(found) + TICK_LENGTH + GAP / 2
        self.left = max(MARGIN + axis_width, least_left)
        self.bottom = self.top + (self.right - self.left if is_square else PLOT_HEIGHT)
        axis = f"M{self.left:.1f} {self.top}V{self.bottom:.1f}"
        for tick, number in found:
            y = self._py(tick)
            axis += f"M{self.left:.1f} {y:.1f}h-{TICK_LENGTH}"
            self._grid.append(f"M{self.left:.1f} {y:.1f}H{self.right:.1f}")
            self._labels.append(text_element(self.left - TICK_LENGTH - GAP / 2, y - LINE_HEIGHT / 2, (number,), "end"))
        self._labels.append(marks.path(axis, AXIS_COLOUR, "thin"))
        # The rotation turns the coordinates too.
        middle = (self.top + self.bottom) / 2
        self._labels.append(text_element(-middle, self.left - axis_width, lines, "middle", 'transform="rotate(-90)"'))

    def _draw_x_axis(self, label: str) -> float:
        axis = f"M{self.left:.1f} {self.bottom:.1f}H{self.right:.1f}"
        # Far enough down to clear the lowest number on the y axis.
        top = self.bottom + LINE_HEIGHT / 2
        for tick, number in self.x_ticks:
            x = self._px(tick)
            axis += f"M{x:.1f} {self.bottom:.1f}v{TICK_LENGTH}"
            self._grid.append(f"M{x:.1f} {self.top}V{self.bottom:.1f}")
            self._labels.append(text_element(x, top, (number,), "middle"))
        self._labels.append(marks.path(axis, AXIS_COLOUR, "thin"))
        # Below the plot's middle, unless it needs the room to the left.
        centre = max(min((self.left + self.right) / 2, WIDTH - MARGIN - width_of(label) / 2), WIDTH / 2)
        end = self._write(label, centre, top + LINE_HEIGHT + GAP / 2, FULL_WIDTH, "middle")
        return max(end + GAP, self.bottom + AXIS_HEIGHT - MARGIN)

    def _px(self, x: float) -> float:
        start, end = self.x
        return self.left + min(max((x - start) / (end - start), 0), 1) * (self.right - self.left)

    def _py(self, y: float) -> float:
        if self._row_centres:
            row = min(max(round(y), 0), len(self._row_centres) - 1)
            return self._row_centres[row] + (y - row) * ROW_HEIGHT
        start, end = self.y
        return self.bottom - min(max((y - start) / (end - start), 0), 1) * (self.bottom - self.top)

    def _points(self, points: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self._px(x):.1f},{self._py(y):.1f}" for x, y in points)

    def line(
        self, xs: Iterable[float], ys: Iterable[float], colour: str, label: str = "", stroke: Stroke = "solid"
    ) -> None:
        """A line through the finite points, as far as it is between the y axis's ends. A `label` gives it a key."""
        commands = "".join(f"M{self._points(piece)}" for piece in _within(_finite(xs, ys), self.y))
        self._shapes.append(marks.path(commands, colour, stroke))
        self.key(label, colour, stroke)

    def vertical(self, x: float, colour: str, label: str, stroke: Stroke) -> None:
        """A line from the top of the plot to its bottom."""
        self._shapes.append(marks.path(f"M{self._px(x):.1f} {self.top}V{self.bottom:.1f}", colour, stroke))
        self.key(label, colour, stroke)

    def band(
        self, xs: Sequence[float], lows: Sequence[float], highs: Sequence[float], colour: str, opacity: float
    ) -> None:
        """The area between two lines."""
        points = self._points(_finite([*xs, *xs[::-1]], [*lows, *highs[::-1]]))
        self._shapes.append(f'<polygon points="{points}" fill="{colour}" opacity="{opacity}"/>')

    def box(self, x: Span, y: Span, colour: str, opacity: float = 1) -> None:
        """A filled rectangle, such as a bar."""
        low, high = y
        self.band(x, [low, low], [high, high], colour, opacity)

    def dot(self, x: float, y: float, colour: str, radius: float = marks.RADIUS, shape: Point = "dot") -> None:
        """A point, unless it is not finite. The radius is in pixels."""
        if math.isfinite(x + y):
            self._shapes.append(marks.point(self._px(x), self._py(y), colour, shape, radius))

    def count_under_axis(self, heading: str, lines: dict[str, Sequence[str]]) -> None:
        """A table under the x axis. Each line has a label, and a text for each of `x_ticks`."""
        self._end = self._write(heading, MARGIN, self._end, FULL_WIDTH, "start", is_bold=True)
        for label, cells in lines.items():
            self._labels.append(text_element(MARGIN, self._end, (label,)))
            for (tick, _), cell in zip(self.x_ticks, cells, strict=True):
                self._labels.append(text_element(self._px(tick), self._end, (cell,), "middle"))
            self._end += LINE_HEIGHT
        self._end += GAP

    def key(self, label: str, colour: str, symbol: Symbol = "area", opacity: float = 1) -> None:
        """An entry in the legend, unless the label is empty."""
        if label:
            self._keys.append(Key(str(label), colour, symbol, opacity))

    def note(self, text: str) -> None:
        """A sentence below the legend, for what the picture leaves out."""
        self._notes.append(text)

    def svg(self) -> str:
        """The chart as an SVG document, with its legend below it."""
        legend, end = marks.legend(self._keys, MARGIN, self._end, FULL_WIDTH)
        notes = wrapped(" ".join(self._notes), FULL_WIDTH)
        height = math.ceil(end + len(notes) * LINE_HEIGHT + MARGIN)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
            f'height="{height}" font-family="{FONT_FAMILY}" font-size="{FONT_SIZE}" '
            f'role="img" aria-label="{escaped(self._title)}">'
            f'<rect width="{WIDTH}" height="{height}" fill="white"/>'
            f"{marks.path(''.join(self._grid), GRID_COLOUR, 'thin')}"
            f'<g class="data" stroke-linejoin="round">{"".join(self._shapes)}</g>'
            f"{''.join(self._labels)}{legend}{text_element(MARGIN, end, notes)}</svg>"
        )


def _finite(xs: Iterable[float], ys: Iterable[float]) -> list[tuple[float, float]]:
    # NumPy's own numbers are several times slower to work with one by one.
    return [(float(x), float(y)) for x, y in zip(xs, ys, strict=True) if math.isfinite(x + y)]


def _within(points: list[tuple[float, float]], span: Span) -> list[list[tuple[float, float]]]:
    """The pieces of a line whose heights are in the span. Drawn along the edge, the rest would pass for values."""
    low, high = span
    if all(low <= y <= high for _, y in points):
        return [points] if points else []
    pieces: list[list[tuple[float, float]]] = []
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        if max(y0, y1) < low or min(y0, y1) > high:
            continue
        start, end = ((x0, y0), (x1, y1))
        if y0 != y1:
            heights = (min(max(y, low), high) for y in (y0, y1))
            start, end = ((x0 + (x1 - x0) * (y - y0) / (y1 - y0), y) for y in heights)
        if not pieces or not low <= y0 <= high:
            pieces.append([start])
        pieces[-1].append(end)
    return pieces

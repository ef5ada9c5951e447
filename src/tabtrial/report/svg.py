"""A small chart writer. Plain SVG text costs a fraction of a millisecond, so every trial can have a figure."""

import html
import math
import re
from collections.abc import Iterable, Mapping, Sequence

# Okabe and Ito's colours, which stay distinct with colour blindness, then three more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c564b", "#7f7f7f", "#6a3d9a")
GREY = "#777777"
BLACK = "#000000"
DASHED = 'stroke-dasharray="5 4"'

# The layout, in pixels. Two charts of this width fit side by side in the report.
WIDTH = 470
MARGIN = 18
TITLE_HEIGHT = 34
PLOT_HEIGHT = 280
ROW_HEIGHT = 20
# Room for the y axis's numbers and its label.
AXIS_WIDTH = 62
# Room for the x axis's, above the legend.
AXIS_HEIGHT = 54
KEY_WIDTH = 224
KEY_HEIGHT = 17
# On average, in the chart's font. Text cannot be measured without a browser.
LETTER_WIDTH = 6.6

# The most letters that fit each place.
LONGEST_TITLE = 64
LONGEST_X_LABEL = 66
LONGEST_Y_LABEL = 46
LONGEST_ROW_LABEL = 34
LONGEST_KEY = 33
# Between ticks. With more, their numbers would touch.
MOST_STEPS = 6
# Keeps a tick that lies on the end of an axis, but for rounding.
ROUNDING = 1e-9

Span = tuple[float, float]


def escaped(text: object, longest: int = 200) -> str:
    """Text that is safe inside SVG, cut to `longest` letters."""
    # XML cannot hold these characters, even escaped.
    printable = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", str(text))
    if len(printable) > longest:
        printable = printable[: longest - 1] + "…"
    return html.escape(printable)


def span_of(values: Iterable[float], margin: float = 0.05) -> Span:
    """An axis that holds the finite values, with a `margin` of their range at each end."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    room = (max(finite) - min(finite)) * margin
    if not room:
        # An axis needs a length, even for a single value.
        room = abs(finite[0]) * 0.1 or 1
    return min(finite) - room, max(finite) + room


def ticks(span: Span) -> list[tuple[float, str]]:
    """Round numbers within the span, each with its label."""
    low, high = span
    rough = (high - low) / MOST_STEPS
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.ceil(low / step - ROUNDING)
    last = math.floor(high / step + ROUNDING)
    return [(index * step, f"{index * step:.6g}") for index in range(first, last + 1)]


def _place(value: float, span: Span) -> float:
    """How far along an axis a value lies, from 0 to 1. One beyond the axis is drawn at its end."""
    start, end = span
    return min(max((value - start) / (end - start), 0), 1)


def _text(x: float, y: float, text: str, longest: int, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {extra}>{escaped(text, longest)}</text>'


class Chart:
    """Axes on which to draw, in the data's own units. Add shapes, then call `svg`.

    With `rows`, the y axis lists those labels from the top down, at positions 0, 1, 2 and so on.
    """

    def __init__(
        self, title: str, x: Span, x_label: str, y: Span = (0, 1), y_label: str = "", rows: Sequence[str] = ()
    ) -> None:
        self.x = x
        self.top = TITLE_HEIGHT
        self.right = WIDTH - MARGIN
        y_ticks: Iterable[tuple[float, str]]
        if rows:
            # Upside down, and with room beyond the first and the last row.
            self.y = (len(rows) - 0.4, -0.6)
            self.left = MARGIN + min(max(map(len, rows)), LONGEST_ROW_LABEL) * LETTER_WIDTH
            self.bottom = self.top + ROW_HEIGHT * len(rows) + 4
            y_ticks = enumerate(rows)
        else:
            self.y = y
            self.left = AXIS_WIDTH
            self.bottom = self.top + PLOT_HEIGHT
            y_ticks = ticks(y)
        self._title = title
        self._n_count_lines = 0
        self._legend: list[tuple[str, str, bool]] = []
        self._shapes = [_text(WIDTH / 2, 19, title, LONGEST_TITLE, extra='font-weight="bold" font-size="13"')]
        self._draw_grid(y_ticks)
        self._label_axes(x_label, y_label)

    def _draw_grid(self, y_ticks: Iterable[tuple[float, str]]) -> None:
        for tick, label in ticks(self.x):
            x = self._px(tick)
            self._shapes.append(f'<path d="M{x:.1f} {self.top}V{self.bottom}" stroke="#e6e6e6"/>')
            self._shapes.append(_text(x, self.bottom + 16, label, LONGEST_X_LABEL))
        for tick, label in y_ticks:
            y = self._py(tick)
            self._shapes.append(f'<path d="M{self.left:.1f} {y:.1f}H{self.right}" stroke="#eeeeee"/>')
            self._shapes.append(_text(self.left - 6, y + 4, label, LONGEST_ROW_LABEL, anchor="end"))

    def _label_axes(self, x_label: str, y_label: str) -> None:
        centre = (self.left + self.right) / 2
        middle = (self.top + self.bottom) / 2
        self._shapes.append(_text(centre, self.bottom + 34, x_label, LONGEST_X_LABEL))
        # The rotation turns the coordinates too.
        self._shapes.append(_text(-middle, 13, y_label, LONGEST_Y_LABEL, extra='transform="rotate(-90)"'))

    def _px(self, x: float) -> float:
        return self.left + _place(x, self.x) * (self.right - self.left)

    def _py(self, y: float) -> float:
        return self.bottom - _place(y, self.y) * (self.bottom - self.top)

    def _points(self, xs: Iterable[float], ys: Iterable[float]) -> str:
        finite = [(x, y) for x, y in zip(xs, ys, strict=True) if math.isfinite(x + y)]
        return " ".join(f"{self._px(x):.1f},{self._py(y):.1f}" for x, y in finite)

    def line(
        self, xs: Iterable[float], ys: Iterable[float], colour: str, label: str = "", dashed: bool = False
    ) -> None:
        """A line through the finite points. With a `label`, it is listed in the legend."""
        style = DASHED if dashed else 'stroke-width="2"'
        self._shapes.append(f'<polyline points="{self._points(xs, ys)}" fill="none" stroke="{colour}" {style}/>')
        self.key(label, colour, dashed)

    def band(
        self, xs: Sequence[float], lows: Sequence[float], highs: Sequence[float], colour: str, opacity: float
    ) -> None:
        """The area between two lines."""
        points = self._points([*xs, *xs[::-1]], [*lows, *highs[::-1]])
        self._shapes.append(f'<polygon points="{points}" fill="{colour}" opacity="{opacity}"/>')

    def box(self, x: Span, y: Span, colour: str, opacity: float = 1) -> None:
        """A filled rectangle, such as a bar."""
        low, high = y
        self.band(x, [low, low], [high, high], colour, opacity)

    def dot(self, x: float, y: float, colour: str, radius: float = 3.5) -> None:
        """A point, unless it is not finite. The radius is in pixels."""
        if math.isfinite(x + y):
            self._shapes.append(f'<circle cx="{self._px(x):.1f}" cy="{self._py(y):.1f}" r="{radius}" fill="{colour}"/>')

    def count_under_axis(self, heading: str, label: str, counts: Mapping[float, str], colour: str) -> None:
        """A line of the table under the x axis, with a text at some of its positions. The first has the `heading`."""
        top = self.bottom + AXIS_HEIGHT
        if not self._n_count_lines:
            self._shapes.append(_text(2, top, heading, LONGEST_KEY, "start", 'font-weight="bold"'))
            self._n_count_lines = 1
        y = top + self._n_count_lines * KEY_HEIGHT
        self._n_count_lines += 1
        fill = f'fill="{colour}"'
        self._shapes.append(_text(2, y, label, LONGEST_KEY, "start", fill))
        self._shapes += [_text(self._px(x), y, text, LONGEST_KEY, extra=fill) for x, text in counts.items()]

    def key(self, label: str, colour: str, dashed: bool = False) -> None:
        """An entry in the legend, unless the label is empty."""
        if label:
            self._legend.append((label, colour, dashed))

    def svg(self) -> str:
        """The chart as an SVG document, with its legend in two columns below it."""
        shapes = list(self._shapes)
        legend_top = self.bottom + AXIS_HEIGHT + self._n_count_lines * (KEY_HEIGHT + 2)
        for index, (label, colour, dashed) in enumerate(self._legend):
            line, column = divmod(index, 2)
            x = 24 + column * KEY_WIDTH
            y = legend_top + line * KEY_HEIGHT
            style = DASHED if dashed else 'stroke-width="5"'
            shapes.append(f'<path d="M{x} {y - 4}h16" stroke="{colour}" {style}/>')
            shapes.append(_text(x + 22, y, label, LONGEST_KEY, anchor="start"))
        n_lines = math.ceil(len(self._legend) / 2)
        height = legend_top - 10 + n_lines * KEY_HEIGHT
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
            f'height="{height}" font-family="sans-serif" font-size="11.5" '
            f'role="img" aria-label="{escaped(self._title)}">'
            f'<rect width="100%" height="100%" fill="white"/>{"".join(shapes)}</svg>'
        )

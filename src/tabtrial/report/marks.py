"""Colours and symbols, and the keys that explain them below a chart."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tabtrial.report.lettering import LINE_HEIGHT, text_element, width_of, wrapped

# Okabe and Ito's colours, which stay distinct with colour blindness, then three more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c564b", "#7f7f7f", "#6a3d9a")
GREY = "#777777"
BLACK = "#000000"

Stroke = Literal["solid", "thin", "dashed", "dotted", "long dashes", "dashes and dots"]
Point = Literal["dot", "ring", "diamond"]
Symbol = Stroke | Point | Literal["area", "whisker"]
STROKES: dict[str, str] = {
    "solid": 'stroke-width="2"',
    "thin": 'stroke-width="1"',
    "dashed": 'stroke-width="1.2" stroke-dasharray="5 4"',
    "dotted": 'stroke-width="1.6" stroke-dasharray="1.6 3"',
    "long dashes": 'stroke-width="2" stroke-dasharray="9 3"',
    "dashes and dots": 'stroke-width="2" stroke-dasharray="7 2 2 2"',
}
# Once the colours are used up, they come round again with the next of these.
SERIES_STROKES: tuple[Stroke, ...] = ("solid", "long dashes", "dotted", "dashes and dots")

# In pixels.
RADIUS = 3.5
DIAMOND_RADIUS = 6
SYMBOL_WIDTH = 22
AREA_HEIGHT = 10
SYMBOL_GAP = 6
KEY_GAP = 3
COLUMN_GAP = 10


class Key(NamedTuple):
    """What a symbol in a chart stands for."""

    label: str
    colour: str
    symbol: Symbol
    opacity: float = 1


def series_style(index: int) -> tuple[str, Stroke]:
    """The colour and the stroke of one of many lines."""
    lap, place = divmod(index, len(COLOURS))
    return COLOURS[place], SERIES_STROKES[lap % len(SERIES_STROKES)]


def path(commands: str, colour: str, stroke: str) -> str:
    """A line, as an SVG element."""
    return f'<path d="{commands}" fill="none" stroke="{colour}" {STROKES[stroke]}/>'


def point(x: float, y: float, colour: str, shape: str, radius: float = RADIUS) -> str:
    """A point, as an SVG element."""
    if shape == "diamond":
        size = DIAMOND_RADIUS
        corners = f"{x - size:.1f},{y:.1f} {x:.1f},{y - size:.1f} {x + size:.1f},{y:.1f} {x:.1f},{y + size:.1f}"
        return f'<polygon points="{corners}" fill="{colour}" stroke="white"/>'
    paint = f'fill="none" stroke="{colour}" stroke-width="1.5"' if shape == "ring" else f'fill="{colour}"'
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" {paint}/>'


def _sample(x: float, y: float, key: Key) -> str:
    across = f"M{x:.1f} {y:.1f}h{SYMBOL_WIDTH}"
    centre = x + SYMBOL_WIDTH / 2
    if key.symbol in STROKES:
        return path(across, key.colour, key.symbol)
    if key.symbol == "whisker":
        return path(across, key.colour, "thin") + point(centre, y, key.colour, "dot")
    if key.symbol == "area":
        outline = f"M{x:.1f} {y - AREA_HEIGHT / 2:.1f}h{SYMBOL_WIDTH}v{AREA_HEIGHT}H{x:.1f}z"
        return f'<path d="{outline}" fill="{key.colour}" opacity="{key.opacity}"/>'
    return point(centre, y, key.colour, key.symbol)


def legend(keys: Sequence[Key], left: float, top: float, width: float) -> tuple[str, float]:
    """The keys as SVG, and where they end. Two short ones share a line, and a long one takes several."""
    indent = SYMBOL_WIDTH + SYMBOL_GAP
    shapes = []
    bottom = top
    has_room_beside = False
    for key in keys:
        is_short = indent + width_of(key.label) + COLUMN_GAP <= width / 2
        lines = wrapped(key.label, width - indent)
        if is_short and has_room_beside:
            x = left + width / 2
            has_room_beside = False
        else:
            x = left
            top = bottom
            bottom += len(lines) * LINE_HEIGHT + KEY_GAP
            has_room_beside = is_short
        shapes += [_sample(x, top + LINE_HEIGHT / 2, key), text_element(x + indent, top, lines)]
    return f'<g class="keys">{"".join(shapes)}</g>', bottom

"""A small chart writer. Plain SVG text costs a fraction of a millisecond, so every trial can have a figure."""

import html
import math
import re
from collections.abc import Iterable, Sequence

# Okabe and Ito's colours, which stay distinct with colour blindness, then three more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c564b", "#7f7f7f", "#6a3d9a")
GREY = "#777777"
Span = tuple[float, float]


def escaped(text: object, longest: int = 200) -> str:
    printable = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", str(text))
    return html.escape(printable if len(printable) <= longest else printable[: longest - 1] + "…")


def span_of(values: Iterable[float], margin: float = 0.05) -> Span:
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    room = (max(finite) - min(finite)) * margin or abs(finite[0]) * 0.1 or 1
    return min(finite) - room, max(finite) + room


def _ticks(span: Span) -> list[float]:
    rough = (span[1] - span[0]) / 6
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [index * step for index in range(math.ceil(span[0] / step - 1e-9), math.floor(span[1] / step + 1e-9) + 1)]


class Chart:
    """With `rows`, the y axis lists those labels from the top down, at positions 0, 1, 2 and so on."""

    def __init__(
        self, title: str, x: Span, x_label: str, y: Span = (0, 1), y_label: str = "", rows: Sequence[str] = ()
    ) -> None:
        self.x, self.y = x, (len(rows) - 0.4, -0.6) if rows else y
        self.left = 18 + min(max(map(len, rows)), 34) * 6.6 if rows else 62
        self.width, self.top, self.bottom = 470, 34, 34 + (20 * len(rows) + 4 if rows else 280)
        self.right = self.width - 18
        self._title, self._legend = title, list[tuple[str, str, bool]]()
        self._shapes = [self._text(self.width / 2, 19, title, extra='font-weight="bold" font-size="13"', longest=64)]
        for tick in _ticks(x):
            self._shapes.append(f'<path d="M{self._px(tick):.1f} {self.top}V{self.bottom}" stroke="#e6e6e6"/>')
            self._shapes.append(self._text(self._px(tick), self.bottom + 16, f"{tick:.6g}"))
        for tick, label in enumerate(rows) if rows else ((tick, f"{tick:.6g}") for tick in _ticks(y)):
            self._shapes.append(f'<path d="M{self.left:.1f} {self._py(tick):.1f}H{self.right}" stroke="#eeeeee"/>')
            self._shapes.append(self._text(self.left - 6, self._py(tick) + 4, label, "end", longest=34))
        self._shapes.append(self._text((self.left + self.right) / 2, self.bottom + 34, x_label))
        self._shapes.append(
            self._text(-(self.top + self.bottom) / 2, 13, y_label, extra='transform="rotate(-90)"', longest=46)
        )

    def _px(self, x: float) -> float:
        return self.left + min(max((x - self.x[0]) / (self.x[1] - self.x[0]), 0), 1) * (self.right - self.left)

    def _py(self, y: float) -> float:
        return self.bottom - min(max((y - self.y[0]) / (self.y[1] - self.y[0]), 0), 1) * (self.bottom - self.top)

    @staticmethod
    def _text(x: float, y: float, text: str, anchor: str = "middle", extra: str = "", longest: int = 66) -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {extra}>{escaped(text, longest)}</text>'

    def _points(self, xs: Iterable[float], ys: Iterable[float]) -> str:
        return " ".join(
            f"{self._px(x):.1f},{self._py(y):.1f}" for x, y in zip(xs, ys, strict=True) if math.isfinite(x + y)
        )

    def line(
        self, xs: Iterable[float], ys: Iterable[float], colour: str, label: str = "", dashed: bool = False
    ) -> None:
        style = 'stroke-dasharray="5 4"' if dashed else 'stroke-width="2"'
        self._shapes.append(f'<polyline points="{self._points(xs, ys)}" fill="none" stroke="{colour}" {style}/>')
        self.key(label, colour, dashed)

    def band(
        self, xs: Sequence[float], lows: Sequence[float], highs: Sequence[float], colour: str, opacity: float
    ) -> None:
        points = self._points([*xs, *xs[::-1]], [*lows, *highs[::-1]])
        self._shapes.append(f'<polygon points="{points}" fill="{colour}" opacity="{opacity}"/>')

    def box(self, x: Span, y: Span, colour: str, opacity: float = 1) -> None:
        self.band(x, [y[0]] * 2, [y[1]] * 2, colour, opacity)

    def dot(self, x: float, y: float, colour: str, radius: float = 3.5) -> None:
        if math.isfinite(x + y):
            self._shapes.append(f'<circle cx="{self._px(x):.1f}" cy="{self._py(y):.1f}" r="{radius}" fill="{colour}"/>')

    def key(self, label: str, colour: str, dashed: bool = False) -> None:
        if label:
            self._legend.append((label, colour, dashed))

    def svg(self) -> str:
        shapes, top = list(self._shapes), self.bottom + 54
        for index, (label, colour, dashed) in enumerate(self._legend):
            x, y = 24 + index % 2 * 224, top + index // 2 * 17
            style = 'stroke-dasharray="5 4"' if dashed else 'stroke-width="5"'
            shapes += [
                f'<path d="M{x} {y - 4}h16" stroke="{colour}" {style}/>',
                self._text(x + 22, y, label, "start", longest=33),
            ]
        height = top - 10 + (len(self._legend) + 1) // 2 * 17
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self.width} {height}" width="{self.width}" '
            f'height="{height}" font-family="sans-serif" font-size="11.5" '
            f'role="img" aria-label="{escaped(self._title)}">'
            f'<rect width="100%" height="100%" fill="white"/>{"".join(shapes)}</svg>'
        )

"""The figures of one study, for its page in MLflow."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tabtrial.families.base import Range, Space
from tabtrial.metrics.base import Metric
from tabtrial.report import figures
from tabtrial.report.document import shown
from tabtrial.report.svg import AXIS_HEIGHT, COLOURS, GREY, WIDTH, Chart, escaped, span_of
from tabtrial.search.cache import TrialRecord

PANELS_A_LINE = 2
BEST_COLOUR = COLOURS[1]
BEST_RADIUS = 5.5
# In pixels: a line of text with room around it.
NOTE_HEIGHT = 36


def importance(shares: Mapping[str, float]) -> str:
    """A bar for each hyperparameter, from the top down."""
    return figures.bars(shares, "What sets the best trials apart", "Importance (PED-ANOVA); rough where trials are few")


def note(text: str) -> str:
    """A sentence, in place of a figure that cannot be drawn."""
    return _page(WIDTH, NOTE_HEIGHT, text, "")


def by_hyperparameter(ranked: Sequence[TrialRecord], space: Space, metric: Metric) -> str:
    """A panel for each hyperparameter, with a dot for each trial. `ranked` are scored trials, the best first."""
    charts = [_panel(name, allowed, ranked, metric) for name, allowed in space.items()]
    panels = []
    top: float = NOTE_HEIGHT
    for start in range(0, len(charts), PANELS_A_LINE):
        line = charts[start : start + PANELS_A_LINE]
        for column, chart in enumerate(line):
            panels.append(f'<g transform="translate({column * WIDTH} {top})">{chart.svg()}</g>')
        top += max(chart.bottom for chart in line) + AXIS_HEIGHT
    key = f"Each dot is a complete trial. The large orange one is the best, {ranked[0].name}."
    return _page(PANELS_A_LINE * WIDTH, top, key, "".join(panels))


def _page(width: float, height: float, sentence: str, shapes: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
        f'<text x="8" y="22">{escaped(sentence)}</text>{shapes}</svg>'
    )


def _panel(name: str, allowed: Any, ranked: Sequence[TrialRecord], metric: Metric) -> Chart:
    values = [record.params[name] for record in ranked]
    scores = [record.scores[metric.name] for record in ranked]
    score_label = f"Cross-validated {metric.name}"
    title = f"{name} (best: {shown(values[0])})"
    if isinstance(allowed, Range):
        places = [math.log10(value) if allowed.log else value for value in values]
        label = f"log10 of {name}" if allowed.log else name
        chart = Chart(title, span_of(places), label, span_of(scores), score_label)
        points = list(zip(places, scores, strict=True))
    else:
        # Choices are words, which read best down the side.
        rows = sorted(set(map(str, values)))
        chart = Chart(title, span_of(scores), score_label, rows=rows)
        points = [(score, rows.index(str(value))) for score, value in zip(scores, values, strict=True)]
    best, *others = points
    for point in others:
        chart.dot(*point, GREY)
    chart.dot(*best, BEST_COLOUR, BEST_RADIUS)
    return chart

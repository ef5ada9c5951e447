"""The figures of a readable model's curves."""

from collections.abc import Sequence

import numpy as np

from tabtrial.exports.terms import score_names
from tabtrial.predictor import additive
from tabtrial.predictor.target import Target
from tabtrial.report import figures
from tabtrial.report.document import Block, Figure, Text
from tabtrial.report.svg import COLOURS, GREY, Chart, Span, span_of


def curve_blocks(model: additive.Additive, target: Target, most: int | None = None) -> list[Block]:
    """A figure of each curve with a bend, or of the first `most`, all on one scale."""
    curves = [effect for effect in model.effects if isinstance(effect, additive.Curve) and len(effect.knots) > 2]
    heights = span_of([0, *(height for curve in curves for height in curve.heights.ravel().tolist())])
    parts = figures.in_parts(list(enumerate(score_names(model, target))))
    blocks: list[Block] = []
    if most is not None and len(curves) > most:
        blocks.append(Text(f"The first {most} of its {len(curves)} curves are drawn."))
    for number, curve in enumerate(curves[:most], 1):
        for index, scores in enumerate(parts):
            title = figures.part_title(f"Effect of {curve.column}", index, len(parts))
            chart = _chart(curve, scores, title, heights)
            if isinstance(model.response, additive.LogOdds) and len(target.classes) > 2:
                chart.note(f"Scores are log odds against {target.classes[model.response.reference]}.")
            blocks.append(Figure(figures.part_name(f"curve_{number}", index), chart.svg()))
    return blocks


def _chart(curve: additive.Curve, scores: Sequence[tuple[int, str]], title: str, heights: Span) -> Chart:
    across = span_of(curve.knots.tolist())
    chart = Chart(title, across, curve.column, heights, "Added to the score")
    xs = np.array([across[0], *curve.knots, across[1]])
    for colour, (score, label) in zip(COLOURS, scores, strict=False):
        chart.line(xs, curve.of_known(xs)[:, score], colour, label or "The model's curve")
        for knot, height in zip(curve.knots, curve.heights[:, score], strict=True):
            chart.dot(knot, height, colour, radius=2.5)
    chart.line(across, [0, 0], GREY, "Adds nothing", "dashed")
    return chart

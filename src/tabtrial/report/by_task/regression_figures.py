"""The figures of a model of a number."""

import numpy as np

from tabtrial.evaluation.assessment import Assessment
from tabtrial.privacy import are_enough
from tabtrial.report import figures
from tabtrial.report.document import Block, Figure, Text
from tabtrial.report.svg import COLOURS, Chart
from tabtrial.tasks import curves
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import relative

# The histogram of residuals reaches this many RMSEs to each side, in bars of half an RMSE.
RESIDUAL_REACH = 3.5
N_RESIDUAL_BARS = 14
# The share of a bar's place that is left empty at each side.
BAR_MARGIN = 0.03


def figure_blocks(found: Assessment) -> list[Block]:
    """The errors along the prediction, and their spread."""
    outcomes = found.outcomes
    if not are_enough(outcomes.subjects):
        return [Text("These rows are about too few subjects for their errors to be drawn.")]
    predictions = found.scorer.outputs[0]
    along = figures.residuals(curves.residual_bands(outcomes, predictions), f"Residuals of {found.task.target.name}")
    spread = _histogram(outcomes.values - predictions, outcomes)
    return [
        Figure("residuals", along, "Where the mean is above zero, the predictions are too low."),
        Figure("residual_histogram", spread, "The outermost bars also hold any larger errors."),
    ]


def _histogram(errors: np.ndarray, outcomes: Outcomes) -> str:
    reach = RESIDUAL_REACH * float(np.sqrt(np.average(errors**2, weights=outcomes.weights))) or 1.0
    edges = np.linspace(-reach, reach, N_RESIDUAL_BARS + 1)
    counts = curves.histogram(errors, outcomes.subjects, edges, relative(outcomes.weights))
    top = figures.HEADROOM * counts.max() or 1
    x_label = f"Observed − predicted {outcomes.task.target.name}"
    chart = Chart("Distribution of residuals", (-reach, reach), x_label, (0, top), "Rows")
    margin = BAR_MARGIN * (edges[1] - edges[0])
    for count, start, end in zip(counts, edges[:-1], edges[1:], strict=True):
        chart.box((start + margin, end - margin), (0, count), COLOURS[0])
    return chart.svg()

"""The figures of a model of a number."""

from tabtrial.evaluation.assessment import Assessment
from tabtrial.report import figures
from tabtrial.report.document import Block, Figure
from tabtrial.tasks import curves


def figure_blocks(found: Assessment) -> list[Block]:
    """The errors along the prediction, and their spread."""
    outcomes = found.outcomes
    predictions = found.scorer.outputs[0]
    return [
        Figure("residuals", figures.residuals(curves.residual_bands(outcomes, predictions), "Residuals")),
        Figure("residual_histogram", figures.residual_histogram(outcomes.values - predictions, outcomes)),
    ]

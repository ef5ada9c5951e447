"""The report on a model of a number."""

import numpy as np
import pandas as pd

from tabtrial.evaluation.assessment import Assessment
from tabtrial.privacy import are_enough
from tabtrial.report.by_task import regression_figures
from tabtrial.report.by_task.base import TaskReport
from tabtrial.report.document import Block, Grid
from tabtrial.tasks.conformal import INTERVAL_COVERAGE, prediction_bands
from tabtrial.tasks.outcomes import Outcomes

THIRDS = ("Lowest third", "Middle third", "Highest third")


class RegressionReport(TaskReport):
    """Errors in the target's own units, and how often the intervals held."""

    events = "rows"

    def how_good(self, found: Assessment) -> str:
        scores = found.estimates
        return (
            f"Its predictions of {self.target.name} miss by {scores['mae']} on average, and explain "
            f"{scores['r2']:.0%} of the variance. Its {INTERVAL_COVERAGE:.0%} prediction intervals held "
            f"{found.coverage:.0%} of the true values."
        )

    def performance(self, found: Assessment) -> list[Block]:
        coverage = pd.DataFrame({"Nominal coverage": [INTERVAL_COVERAGE], "Measured coverage": [found.coverage]})
        return [
            Grid("coverage", coverage, "How often the conformal prediction interval held the true value."),
            *_coverage_by_third(found),
            *regression_figures.figure_blocks(found),
        ]

    def split_summary(self, outcomes: Outcomes) -> dict[str, str]:
        heading = f"{self.target.name}: mean (SD)"
        if not are_enough(outcomes.subjects):
            return {heading: "too few"}
        summary = {heading: f"{outcomes.values.mean():.4g} ({outcomes.values.std(ddof=1):.4g})"}
        if outcomes.is_weighted:
            summary["Weighted mean"] = f"{outcomes.task.constant(outcomes)[0]:.4g}"
        return summary

    @property
    def explained(self) -> str:
        return self.target.name

    @property
    def directed(self) -> str:
        return "the prediction, like each end of its interval,"

    @property
    def output(self) -> str:
        return (
            f"Prediction intervals at {INTERVAL_COVERAGE:.0%} were set from out-of-fold absolute residuals "
            "(conformal prediction), and are wider among predictions whose residuals were larger."
        )


def _coverage_by_third(found: Assessment) -> list[Block]:
    """Nothing if the predictions are too few, or too much alike, to have thirds."""
    outcomes = found.outcomes
    thirds = prediction_bands(outcomes, found.scorer.outputs[0], len(THIRDS))
    if found.bounds is None or len(thirds) < len(THIRDS):
        return []

    def means(values: np.ndarray) -> list[float]:
        return [float(np.average(values[rows], weights=outcomes.weights[rows])) for rows in thirds]

    table = {
        "Predictions": THIRDS,
        "Rows": [len(rows) for rows in thirds],
        "Measured coverage": means(outcomes.are_within(found.bounds)),
        "Mean width": means(found.bounds[1] - found.bounds[0]),
    }
    return [Grid("coverage_by_third", pd.DataFrame(table), "The same intervals, by the size of the prediction.")]

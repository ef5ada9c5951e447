"""The report on a model of a number."""

from typing import ClassVar

import numpy as np
import pandas as pd

from tabtrial.evaluation.assessment import Assessment
from tabtrial.evaluation.gaps import COVERAGE
from tabtrial.evaluation.intervals import has_heavy_tail
from tabtrial.notation import number, percent
from tabtrial.predictor.model import Predictor
from tabtrial.privacy import are_enough
from tabtrial.report.by_task import regression_figures
from tabtrial.report.by_task.base import TaskReport
from tabtrial.report.document import CELL_DIGITS, Block, Grid
from tabtrial.tasks.conformal import INTERVAL_COVERAGE, prediction_bands
from tabtrial.tasks.outcomes import Outcomes

THIRDS = ("Lowest third", "Middle third", "Highest third")
# Intervals set on a few hundred rows miss their level by less than this as a matter of course.
NOTABLE_MISS = 0.05
PROMISED = f"{percent(INTERVAL_COVERAGE)} prediction intervals"


class RegressionReport(TaskReport):
    """Errors in the target's own units, and how often the intervals held."""

    events = ("row", "rows")
    outputs = "predictions"
    quotes_intercept = False
    family_titles: ClassVar[dict[str, str]] = {"logistic": "ridge regression"}

    def how_good(self, found: Assessment) -> str:
        explained = found.estimates["r2"]
        text = f"Its predictions of {self.target.name} miss by {found.estimates['mae']} on average"
        if np.isnan(explained.value):
            text += ". All these rows have the same outcome, so there is no variance to explain."
        elif explained.value < 0:
            text += f", and explain none of the variance: these rows' own mean would do better. R² is {explained}."
        else:
            text += f", and explain {explained:%} of the variance."
        if found.coverage is None:
            return text
        return f"{text} Its {PROMISED} held {found.coverage:%} of the true values."

    def cautions(self, found: Assessment) -> list[str]:
        if not has_heavy_tail(found.scorer.outputs[0] - found.outcomes.values, found.outcomes.weights):
            return []
        return [
            "A few large errors make up most of the squared error, and new rows can hold larger ones. RMSE and R² "
            "may then be worse than their intervals allow; the mean absolute error is steadier."
        ]

    def broken_promises(self, found: Assessment) -> list[str]:
        held = found.coverage
        if held is None:
            return []
        if held.high < INTERVAL_COVERAGE and held.value <= INTERVAL_COVERAGE - NOTABLE_MISS:
            return [f"Its {PROMISED} held only {held:%} of the true values. Do not rely on them for rows like these."]
        if held.low > INTERVAL_COVERAGE + NOTABLE_MISS:
            return [f"Its {PROMISED} held {held:%} of the true values, so they are wider than these rows need."]
        return []

    def observed(self, index: int) -> str:
        return f"the mean of {self.target.name}"

    def predicted(self, index: int) -> str:
        return f"the predictions of {self.target.name}"

    def means(self, first: float, second: float) -> tuple[str, str]:
        span = abs(first - second)
        return number(first, span=span, keeps_zeros=True), number(second, span=span, keeps_zeros=True)

    def measure(self, key: str) -> str:
        return f"the coverage of the {PROMISED}" if key == COVERAGE else super().measure(key)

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
        spread = float(outcomes.values.std(ddof=1))
        summary = {heading: f"{number(outcomes.values.mean(), CELL_DIGITS, spread)} ({number(spread, CELL_DIGITS)})"}
        if outcomes.is_weighted:
            summary["Weighted mean"] = number(outcomes.task.constant(outcomes)[0], CELL_DIGITS, spread)
        return summary

    @property
    def explained(self) -> str:
        return self.target.name

    @property
    def directed(self) -> str:
        return "the prediction, like each end of its interval,"

    def output(self, predictor: Predictor) -> str:
        assert predictor.interval is not None
        width = "have one width for all predictions"
        if len(predictor.interval.knots) > 1:
            width = "are wider among predictions whose residuals were larger"
        if predictor.interval.lowest is not None:
            width += f", but never reach below {number(predictor.interval.lowest)}"
        return (
            f"Prediction intervals at {INTERVAL_COVERAGE:.0%} were set from out-of-fold absolute residuals "
            f"(conformal prediction), and {width}."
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

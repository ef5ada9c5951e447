"""The reports on models of two classes, and of several."""

from abc import abstractmethod

import pandas as pd

from tabtrial.evaluation.assessment import Assessment
from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.proportions import Z_95
from tabtrial.metrics import by_class_metrics
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.model import Predictor
from tabtrial.report.by_task import class_figures, confusion
from tabtrial.report.by_task.base import TaskReport
from tabtrial.report.document import Block, Grid
from tabtrial.tasks import curves
from tabtrial.tasks.outcomes import Outcomes


class _ClassReport(TaskReport):
    events = "rows of the rarest class"
    metrics_note = " Shares of rows have Wilson's intervals."
    intervals_note = "; shares of rows, such as sensitivity, had Wilson score intervals"
    likeliest_rule = "The most probable class is predicted"

    @abstractmethod
    def _weighted_rule(self, predictor: Predictor) -> str:
        """The decision rule of a model that has class weights."""

    def performance(self, found: Assessment) -> list[Block]:
        return [
            *self._tables(found),
            *confusion.confusion_blocks(found.scorer),
            *class_figures.figure_blocks(found),
            *_calibration_lines(found.scorer),
        ]

    def _tables(self, found: Assessment) -> list[Block]:
        scorer = found.scorer
        n_classes = self.target.size
        labels = [str(label) for label in self.target.classes]
        by_class = pd.DataFrame({"Class": labels, "Rows": scorer.classification.class_sizes(found.outcomes)})
        for metric in by_class_metrics(found.task):
            by_class[metric.title] = [found.estimates[f"{metric.name}/{code}"] for code in range(n_classes)]
        return [Grid("classes", by_class, "Each class against the rest.")]

    def split_summary(self, outcomes: Outcomes) -> dict[str, str]:
        summary = {}
        for code, label in enumerate(self.target.classes):
            has_it = outcomes.values == code
            summary[f"{self.target.name} = {label}"] = self.count_and_share(has_it, outcomes)
        return summary

    def decision_rule(self, predictor: Predictor, metric: Metric, min_sensitivity: float | None) -> str:
        if predictor.class_weights is None:
            return f"{self.likeliest_rule}, because the metric, {metric.name}, calls for no other rule."
        if self.target.threshold is not None:
            return f"{self._weighted_rule(predictor)}. This was given beforehand; the probabilities are unchanged."
        goal = f"a sensitivity of at least {min_sensitivity:g}" if min_sensitivity else f"the metric {metric.name}"
        return (
            f"{self._weighted_rule(predictor)}. This was chosen on out-of-fold predictions for {goal}; "
            "the probabilities are unchanged."
        )

    calibration = "Probabilities were calibrated on out-of-fold predictions."

    @property
    def output(self) -> str:
        return "The model gives each class's probability."


class BinaryReport(_ClassReport):
    """Everything is about the positive class."""

    likeliest_rule = "The most probable class is predicted (a threshold of 0.5)"

    @property
    def _positive(self) -> object:
        return self.target.classes[self.target.positive]

    def title(self, metric: Metric) -> str:
        return metric.clinical_title or metric.title

    def how_good(self, found: Assessment) -> str:
        scores = found.estimates
        return (
            f"It finds {scores['recall']:.0%} of the rows whose {self.target.name} is {self._positive!r}, and rightly "
            f"clears {scores['specificity']:.0%} of the others. Its ROC AUC is {scores['roc_auc']:.3f}, where 0.5 is "
            "chance."
        )

    @property
    def explained(self) -> str:
        return f"the probability of {self._positive}"

    def _weighted_rule(self, predictor: Predictor) -> str:
        return f"{self._positive!r} is predicted above a probability of {predictor.threshold:.3g}"


class MulticlassReport(_ClassReport):
    """Each class is shown against the rest."""

    metrics_note = _ClassReport.metrics_note + " Class-wise metrics are unweighted means over the classes."

    def how_good(self, found: Assessment) -> str:
        scores = found.estimates
        return (
            f"It names the right class for {scores['accuracy']:.0%} of the rows, or {scores['balanced_accuracy']:.0%} "
            f"if every class counts equally. Its ROC AUC is {scores['roc_auc']:.3f}, where 0.5 is chance."
        )

    @property
    def explained(self) -> str:
        return "the predicted class's probability"

    def _weighted_rule(self, predictor: Predictor) -> str:
        assert predictor.class_weights is not None
        pairs = zip(self.target.classes, predictor.class_weights, strict=True)
        weights = ", ".join(f"{label}: {weight:.3f}" for label, weight in pairs)
        return f"The class with the largest weighted probability is predicted ({weights})"


def _calibration_lines(scorer: Scorer) -> list[Block]:
    risks = class_figures.drawn_risks(scorer)
    if not risks:
        return []
    lines = []
    for label, pair in risks.items():
        line = {
            name: Estimate(value, value - Z_95 * error, value + Z_95 * error)
            for name, (value, error) in curves.calibration_line(*pair, scorer.outcomes.weights).items()
        }
        lines.append([label, line.get("slope", "not defined"), line["intercept"]])
    table = pd.DataFrame(lines, columns=["Class", "Calibration slope", "Calibration intercept"])
    caption = "Ideally 1 and 0. A slope below 1 means risks are too extreme; an intercept above 0, too low."
    return [Grid("calibration_line", table, f"{caption} Wald intervals.")]

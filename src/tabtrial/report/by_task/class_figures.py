"""The figures of a model of classes. Many classes are shared among several figures of each kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from tabtrial.evaluation.assessment import Assessment
from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.proportions import Share
from tabtrial.metrics.scorer import Scorer
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS
from tabtrial.report import figures, risk_figures
from tabtrial.report.document import Block, Figure, Text
from tabtrial.report.risk_figures import Rates, Risks
from tabtrial.report.svg import BLACK, COLOURS, Chart
from tabtrial.tasks import curves

# Five figures of each kind.
MOST_DRAWN_CLASSES = 30
MOST_NAMED_CLASSES = 20
ABOUT_BARS = "Bars of fewer than five subjects are averaged with their neighbours."


def drawn_risks(scorer: Scorer) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each class that has curves: whether each row has it, and each row's probability of it."""
    classes = scorer.classification.target.classes
    drawn = scorer.classification.drawn_classes(scorer.outcomes, MOST_DRAWN_CLASSES)
    return {str(classes[code]): (scorer.outcomes.values == code, scorer.outputs[code]) for code in drawn}


def figure_blocks(found: Assessment) -> list[Block]:
    """The curves of discrimination, calibration and benefit, after a word on any class that has none."""
    task = found.scorer.classification
    drawn = task.drawn_classes(found.outcomes, MOST_DRAWN_CLASSES)
    if not found.outcomes.vary:
        return [Text("These rows hold one class only, so no curve can be drawn.")]
    if not drawn:
        floor = FEWEST_SUMMARISED_SUBJECTS
        return [Text(f"No curve is drawn. One needs {floor} subjects in its class, and {floor} outside it.")]
    drawing = _OfTwo if len(task.scored_classes) == 1 else _OfSeveral
    parts = [drawing(found, codes) for codes in figures.in_parts(drawn)]
    blocks = _left_out(found, drawn)

    def add(name: str, title: str, draw: Callable[[_Drawing, str], str], caption: str) -> None:
        for index, part in enumerate(parts):
            svg = draw(part, figures.part_title(title, index, len(parts)))
            blocks.append(Figure(figures.part_name(name, index), svg, "" if index else caption))

    first = parts[0]
    add("roc", "ROC curve", _Drawing.roc, first.about_roc)
    add("precision_recall", "Precision and recall", _Drawing.precision_recall, first.about_calls)
    add("calibration", "Calibration", _Drawing.calibration, f"{first.about_bins} On the diagonal, risks are right.")
    add("decision_curve", "Decision curve", _Drawing.decision_curve, risk_figures.ABOUT_DECISION_CURVE)
    add("risk_distribution", "Predicted risk by outcome", lambda part, title: part.distribution(title), ABOUT_BARS)
    return blocks


def _left_out(found: Assessment, drawn: list[int]) -> list[Block]:
    task = found.scorer.classification
    labels = [repr(task.target.classes[code]) for code in task.scored_classes if code not in drawn]
    if not labels:
        return []
    named = ", ".join(labels[:MOST_NAMED_CLASSES])
    if len(labels) > MOST_NAMED_CLASSES:
        named += f" and {len(labels) - MOST_NAMED_CLASSES} more"
    reason = f"A class needs {FEWEST_SUMMARISED_SUBJECTS} subjects among these rows"
    if len(drawn) == MOST_DRAWN_CLASSES:
        reason = "They are the commonest"
    return [
        Text(
            f"The curves and calibration lines are of {len(drawn)} of the {task.target.size} classes. {reason}. "
            f"Left out here, but in the table of classes: {named}."
        )
    ]


@dataclass
class _Drawing(ABC):
    """The figures of some classes, each against the rest."""

    found: Assessment
    codes: Sequence[int]

    about_bins: ClassVar[str]

    @cached_property
    def risks(self) -> dict[str, Risks]:
        outcomes = self.found.outcomes
        outputs = self.found.scorer.outputs
        return {
            self.label(code): Risks(outcomes.values == code, outputs[code], outcomes.weights, outcomes.subjects)
            for code in self.codes
        }

    @cached_property
    def rates(self) -> list[Rates]:
        decisions = self.found.scorer.decisions
        return [risks.rates(decisions == code) for code, risks in zip(self.codes, self.risks.values(), strict=True)]

    def roc(self, title: str) -> str:
        drawn = {label: risks.curve | self.auc for label, risks in self.risks.items()}
        points = [(rates.false_positive_rate, rates.sensitivity) for rates in self.rates]
        return self._with_calls(figures.roc_chart(drawn, title), points)

    def precision_recall(self, title: str) -> str:
        points = [(rates.sensitivity, rates.precision) for rates in self.rates]
        return self._with_calls(risk_figures.precision_recall_chart(self.risks, title), points)

    def _with_calls(self, chart: Chart, points: list[tuple[float, float]]) -> str:
        for index, point in enumerate(points):
            chart.dot(*point, COLOURS[index] if len(points) > 1 else BLACK, shape="diamond")
        threshold = self.found.threshold
        label = "The model's own calls" if threshold is None else risk_figures.threshold_label(threshold)
        chart.key(label, BLACK, "diamond")
        return chart.svg()

    def calibration(self, title: str) -> str:
        points = {
            label: [_calibration_point(risks, rows) for rows in self.bins(risks.risk)]
            for label, risks in self.risks.items()
        }
        return risk_figures.calibration(points, title, "probability")

    def decision_curve(self, title: str) -> str:
        return risk_figures.decision_curve(self.risks, title, self.found.threshold)

    @abstractmethod
    def label(self, code: int) -> str:
        """The key of a class's lines."""

    @property
    @abstractmethod
    def auc(self) -> dict[str, Estimate]:
        """What takes the place of the curve's own AUC, if anything."""

    @property
    @abstractmethod
    def about_calls(self) -> str:
        """A caption for the figures that mark the model's calls."""

    @property
    @abstractmethod
    def about_roc(self) -> str:
        """The caption of the ROC curves."""

    @abstractmethod
    def bins(self, risk: np.ndarray) -> list[np.ndarray]:
        """The row positions behind each point of a calibration curve."""

    @abstractmethod
    def distribution(self, title: str) -> str:
        """The figure of predicted probabilities by outcome."""


class _OfTwo(_Drawing):
    about_bins = "Bins of equal size."

    @property
    def _event(self) -> str:
        # A bare 1 or "yes" would say nothing outside the report.
        target = self.found.task.target
        return f"{target.name} = {target.classes[target.positive]}"

    def label(self, code: int) -> str:
        return f"Model of {self._event}"

    @property
    def auc(self) -> dict[str, Estimate]:
        return {"auc": self.found.estimates["roc_auc"]}

    @property
    def about_calls(self) -> str:
        scorer = self.found.scorer
        if scorer.folds is None or self.found.threshold is None:
            return ""
        (positive,) = self.codes
        if np.array_equal(scorer.decisions == positive, scorer.outputs[positive] > self.found.threshold):
            return ""
        return "The mark is of each outer fold's own threshold, found in the same way as the served one."

    @property
    def about_roc(self) -> str:
        pooling = "" if self.found.scorer.folds is None else risk_figures.ABOUT_POOLED_CURVES
        return f"The AUC has its 95% interval. {pooling} {self.about_calls}"

    def bins(self, risk: np.ndarray) -> list[np.ndarray]:
        return curves.calibration_bins(risk, self.found.outcomes.subjects)

    def distribution(self, title: str) -> str:
        outcomes = self.found.outcomes
        (risks,) = self.risks.values()
        (positive,) = self.codes
        # The event has the second colour, which is the warm one.
        sides = {1 - positive: ~risks.is_event, positive: risks.is_event}
        classes = self.found.task.target.classes
        by_outcome = {f"Observed {classes[code]}": (risks.risk[rows], outcomes[rows]) for code, rows in sides.items()}
        x_label = f"Predicted probability that {self._event}"
        return risk_figures.risk_distribution(by_outcome, title, x_label, self.found.threshold)


class _OfSeveral(_Drawing):
    about_bins = "Bins are a tenth wide, and small ones are joined."

    def label(self, code: int) -> str:
        label = str(self.found.task.target.classes[code])
        # A bare number would pass for a score.
        return label if any(letter.isalpha() for letter in label) else f"Class {label}"

    @property
    def auc(self) -> dict[str, Estimate]:
        return {}

    @property
    def about_calls(self) -> str:
        return "Each class against the rest. A call also depends on the other classes, so it may lie off the curve."

    @property
    def about_roc(self) -> str:
        pooling = "" if self.found.scorer.folds is None else "The curves and their AUCs pool the outer folds."
        return f"{self.about_calls} {pooling}"

    def bins(self, risk: np.ndarray) -> list[np.ndarray]:
        return curves.calibration_tenths(risk, self.found.outcomes.subjects)

    def distribution(self, title: str) -> str:
        outcomes = self.found.outcomes
        by_outcome = {label: (own.risk[own.is_event], outcomes[own.is_event]) for label, own in self.risks.items()}
        return risk_figures.risk_distribution(by_outcome, title, "Probability given to the true class", None)


def _calibration_point(risks: Risks, rows: np.ndarray) -> tuple[float, Estimate]:
    is_event = risks.is_event
    weights = risks.weights
    is_inside = np.bincount(rows, minlength=len(is_event)) > 0
    share = Share.of(is_event, is_inside, None, weights, (is_event, ~is_event))
    return float(np.average(risks.risk[rows], weights=weights[rows])), Estimate(share.value, *share.limits)

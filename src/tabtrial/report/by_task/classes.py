"""The reports on models of two classes, and of several."""

import math
from abc import abstractmethod

import pandas as pd

from tabtrial.data.findings import counted
from tabtrial.evaluation.assessment import Assessment
from tabtrial.evaluation.calibration import independent_units, line_estimates
from tabtrial.metrics import by_class_metrics
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.notation import NOT_DEFINED, number, percent, probability
from tabtrial.predictor.errors import listed
from tabtrial.predictor.model import Predictor
from tabtrial.report.by_task import class_figures, confusion
from tabtrial.report.by_task.base import TaskReport
from tabtrial.report.document import Block, Grid
from tabtrial.tasks.outcomes import Outcomes

# The threshold at which the likelier of two classes is predicted.
LIKELIEST = 0.5
# A threshold for a sensitivity lies a millionth below an event's risk. With fewer digits, a copy could miss its equals.
EXACT_DIGITS = 7


class _ClassReport(TaskReport):
    events = ("row of the rarest class", "rows of the rarest class")
    outputs = "probabilities"
    metrics_note = " Shares of rows have Wilson's intervals."
    intervals_note = "; shares of rows, such as sensitivity, had Wilson score intervals"
    likeliest_rule = "The most probable class is predicted"

    @abstractmethod
    def _weighted_rule(self, predictor: Predictor) -> str:
        """The decision rule of a model that has class weights."""

    def _has(self, code: int) -> str:
        return f"{self.target.name} = {self.target.classes[code]!r}"

    def observed(self, index: int) -> str:
        return f"the share with {self._has(index)}"

    def predicted(self, index: int) -> str:
        return f"the probabilities of {self._has(index)}"

    def measure(self, key: str) -> str:
        name, _, code = key.partition("/")
        if code:
            return f"sensitivity for {self._has(int(code))}"
        return "accuracy" if name == "accuracy" else super().measure(key)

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
        goal = f"an expected sensitivity of {min_sensitivity:g}" if min_sensitivity else f"the metric {metric.name}"
        return (
            f"{self._weighted_rule(predictor)}. This was chosen on out-of-fold predictions for {goal}; "
            "the probabilities are unchanged."
        )

    calibration = "Probabilities were calibrated on out-of-fold predictions."

    def output(self, predictor: Predictor) -> str:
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
        finds = found.estimates["recall"]
        clears = found.estimates["specificity"]
        events = f"the rows whose {self.target.name} is {self._positive!r}"
        if math.isnan(finds.value):
            return (
                f"No row has {self._has(self.target.positive)}, so its sensitivity and ROC AUC cannot be measured. It "
                f"rightly clears {clears:%} of the rows."
            )
        if math.isnan(clears.value):
            return f"It finds {finds:%} of {events}. There are no others to measure its specificity and ROC AUC by."
        return f"It finds {finds:%} of {events}, and rightly clears {clears:%} of the others. {_ranking(found)}"

    def measure(self, key: str) -> str:
        positive = self.target.positive
        names = {f"recall/{positive}": "sensitivity", f"recall/{1 - positive}": "specificity"}
        return names.get(key) or super().measure(key)

    def alarms(self, found: Assessment) -> list[str]:
        sentences = [self._true_alarms(found)]
        if found.threshold is not None:
            sentences.insert(0, f"It raises an alarm above a probability of {probability(found.threshold)}.")
        asked = found.expected and found.expected.min_sensitivity
        finds = found.estimates["recall"]
        if asked and finds.value < asked <= finds.high:
            goal = percent(asked, span=asked - finds.value)
            sentences.append(f"Its sensitivity is short of the {goal} that was asked for, which may be chance.")
        return [" ".join(sentences)]

    def _true_alarms(self, found: Assessment) -> str:
        outcomes = found.outcomes
        is_alarm = found.scorer.decisions == self.target.positive
        n_alarms = int(is_alarm.sum())
        if not n_alarms:
            return "It raised none on these rows." if found.threshold is not None else "It raised no alarm."
        share = percent(outcomes.weights[is_alarm].sum() / outcomes.weights.sum())
        are_true = found.estimates["precision"]
        if outcomes.is_weighted:
            return f"It would raise one for {share} of the population, and {are_true:%} of the alarms would be true."
        n_true = int((outcomes.values[is_alarm] == self.target.positive).sum())
        # Under nested folds, a threshold that is tuned differs a little from fold to fold.
        is_tuned = found.threshold not in (self.target.threshold, LIKELIEST)
        note = " Each outer fold chose a threshold of its own." if is_tuned and found.scorer.folds is not None else ""
        return (
            f"Here it raised {counted(n_alarms, 'alarm')} ({share} of the rows), of which {n_true:,} "
            f"{'was' if n_true == 1 else 'were'} true: {are_true:%}.{note}"
        )

    def broken_promises(self, found: Assessment) -> list[str]:
        asked = found.expected and found.expected.min_sensitivity
        finds = found.estimates["recall"]
        if not asked or not finds.high < asked:
            return []
        return [
            f"It misses --min-sensitivity {asked:g}: its sensitivity on these rows is only {finds:%}. "
            "More events are missed than the threshold was chosen to allow."
        ]

    @property
    def explained(self) -> str:
        return f"the probability that {self._has(self.target.positive)}"

    def _weighted_rule(self, predictor: Predictor) -> str:
        assert predictor.threshold is not None
        return f"{self._positive!r} is predicted above a probability of {number(predictor.threshold, EXACT_DIGITS)}"


class MulticlassReport(_ClassReport):
    """Each class is shown against the rest."""

    metrics_note = (
        f"{_ClassReport.metrics_note} Class-wise metrics are unweighted means over the classes. In them, a class that "
        "is never predicted has a precision of 0."
    )

    def how_good(self, found: Assessment) -> str:
        scores = found.estimates
        return (
            f"It names the right class for {scores['accuracy']:%} of the rows, or {scores['balanced_accuracy']:%} "
            f"if every class counts equally. {_ranking(found)}"
        )

    def alarms(self, found: Assessment) -> list[str]:
        sizes = found.scorer.classification.class_sizes(found.outcomes)
        called = set(found.scorer.decisions.tolist())
        are_true = {code: found.estimates[f"precision/{code}"] for code in sorted(called)}
        worst = min(are_true, key=lambda code: are_true[code].value)
        least = "least often " if len(called) > 1 else ""
        text = f"Its calls are {least}true for {self.target.classes[worst]!r}: {are_true[worst]:%} of them."
        if never := [label for code, label in enumerate(self.target.classes) if sizes[code] and code not in called]:
            text += f" It never names {listed(never)}."
        return [text]

    @property
    def explained(self) -> str:
        return "the probability of each row's own predicted class"

    def _weighted_rule(self, predictor: Predictor) -> str:
        assert predictor.class_weights is not None
        pairs = zip(self.target.classes, predictor.class_weights, strict=True)
        weights = ", ".join(f"{label}: {number(weight)}" for label, weight in pairs)
        return f"The class with the largest weighted probability is predicted ({weights})"


def _ranking(found: Assessment) -> str:
    area = found.estimates["roc_auc"]
    if math.isnan(area.value):
        return "These rows are of one class, so its ROC AUC cannot be measured."
    return f"Its ROC AUC is {area}, where 0.5 is chance."


def _calibration_lines(scorer: Scorer) -> list[Block]:
    risks = class_figures.drawn_risks(scorer)
    if not risks:
        return []
    lines = []
    for label, pair in risks.items():
        line = line_estimates(scorer.outcomes, *pair)
        lines.append([label, line.get("slope", NOT_DEFINED), line["intercept"]])
    table = pd.DataFrame(lines, columns=["Class", "Calibration slope", "Calibration intercept"])
    caption = "Ideally 1 and 0. A slope below 1 means risks are too extreme; an intercept above 0, too low."
    return [Grid("calibration_line", table, f"{caption} {_about_wald_intervals(scorer.outcomes)}")]


def _about_wald_intervals(outcomes: Outcomes) -> str:
    n_groups = independent_units(outcomes).max() + 1
    if n_groups < len(outcomes):
        return f"Wald intervals, which allow for {n_groups:,} groups of rows."
    if len(set(outcomes.units)) < len(outcomes):
        return "Wald intervals. The groups are too few to allow for, so they hold for these groups alone."
    return "Wald intervals."

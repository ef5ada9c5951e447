"""The figures and the confusion matrix of a model of classes."""

import numpy as np
import pandas as pd

from tabtrial.evaluation.assessment import Assessment
from tabtrial.metrics.scorer import Scorer
from tabtrial.report import figures
from tabtrial.report.document import Block, Figure, Grid, Text
from tabtrial.tasks import curves

# More classes would not fit a page.
MOST_CONFUSED_CLASSES = 30


def confusion_blocks(scorer: Scorer) -> list[Block]:
    """The observed classes against the predicted ones."""
    outcomes = scorer.outcomes
    labels = [str(label) for label in outcomes.task.target.classes]
    n_classes = len(labels)
    if n_classes > MOST_CONFUSED_CLASSES:
        return []
    blocks: list[Block] = []
    cells = outcomes.values * n_classes + scorer.decisions
    counts = np.bincount(cells, minlength=n_classes**2)
    if outcomes.is_weighted:
        shares = np.bincount(cells, outcomes.weights, n_classes**2) / outcomes.weights.sum()
        caption = "Confusion matrix, in percent of the population."
        blocks.append(Grid("weighted_confusion", _confusion(100 * shares, labels), caption))
    return [*blocks, Grid("confusion", _confusion(counts, labels), "Confusion matrix, in rows.")]


def _confusion(cells: np.ndarray, labels: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(cells.reshape(len(labels), -1), columns=[f"Predicted {label}" for label in labels])
    table.insert(0, "Observed", labels)
    return table


def drawn_risks(scorer: Scorer) -> figures.Risks:
    """For each class that has curves: whether each row has it, and each row's probability of it."""
    classes = scorer.classification.target.classes
    drawn = scorer.classification.drawn_classes(scorer.outcomes)
    return {str(classes[code]): (scorer.outcomes.values == code, scorer.outputs[code]) for code in drawn}


def figure_blocks(found: Assessment) -> list[Block]:
    """The curves of discrimination, calibration and benefit."""
    scorer = found.scorer
    risks = drawn_risks(scorer)
    if not risks:
        return [Text("These rows hold one class only, so no curve can be drawn.")]
    weights = scorer.outcomes.weights
    drawn = {label: curves.roc_and_precision(*pair, weights) for label, pair in risks.items()}
    calibration = figures.calibration(risks, scorer.outcomes)
    decision_curve = figures.decision_curve(risks, weights)
    return [
        Figure("roc", figures.roc(drawn, "ROC curve"), "Each class against the rest." if len(risks) > 1 else ""),
        Figure("precision_recall", figures.precision_recall(drawn)),
        Figure("calibration", calibration, "Bins of equal size. On the diagonal, risks are right."),
        Figure("decision_curve", decision_curve, "The model helps where it is above the dashed lines."),
        Figure("risk_distribution", _risk_distribution(scorer)),
    ]


def _risk_distribution(scorer: Scorer) -> str:
    target = scorer.classification.target
    if target.size > 2:
        by_outcome = {label: (risk[rows], scorer.outcomes[rows]) for label, (rows, risk) in drawn_risks(scorer).items()}
        return figures.risk_distribution(by_outcome, "Probability given to the true class")
    by_outcome = {}
    for code, label in enumerate(target.classes):
        rows = scorer.outcomes.values == code
        by_outcome[str(label)] = (scorer.outputs[target.positive, rows], scorer.outcomes[rows])
    return figures.risk_distribution(by_outcome, f"Predicted probability of {target.classes[target.positive]}")

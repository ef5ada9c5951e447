"""The observed classes against the predicted ones."""

import numpy as np
import pandas as pd

from tabtrial.metrics.scorer import Scorer
from tabtrial.report.document import Block, Grid

# More classes could not be read as a matrix. Their commonest mistakes are listed instead.
MOST_CONFUSED_CLASSES = 30
MOST_LISTED_MISTAKES = 30


def confusion_blocks(scorer: Scorer) -> list[Block]:
    """The confusion matrix in rows, after one in percent of the population if the rows have weights."""
    outcomes = scorer.outcomes
    labels = [str(label) for label in outcomes.task.target.classes]
    n_classes = len(labels)
    cells = outcomes.values * n_classes + scorer.decisions
    if n_classes > MOST_CONFUSED_CLASSES:
        return [_commonest_mistakes(cells[outcomes.values != scorer.decisions], labels)]
    blocks: list[Block] = []
    if outcomes.is_weighted:
        shares = np.bincount(cells, outcomes.weights, n_classes**2) / outcomes.weights.sum()
        caption = "Confusion matrix, in percent of the population."
        blocks.append(Grid("weighted_confusion", _square(100 * shares, labels), caption, is_matrix=True))
    counts = np.bincount(cells, minlength=n_classes**2)
    return [*blocks, Grid("confusion", _square(counts, labels), "Confusion matrix, in rows.", is_matrix=True)]


def _square(cells: np.ndarray, labels: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(cells.reshape(len(labels), -1), columns=[f"Predicted {label}" for label in labels])
    table.insert(0, "Observed", labels)
    return table


def _commonest_mistakes(cells: np.ndarray, labels: list[str]) -> Grid:
    kinds, counts = np.unique(cells, return_counts=True)
    lines = []
    for place in np.argsort(-counts, kind="stable")[:MOST_LISTED_MISTAKES]:
        observed, predicted = divmod(kinds[place], len(labels))
        lines.append([labels[observed], labels[predicted], counts[place]])
    caption = (
        f"{len(labels)} classes are too many for a confusion matrix. These are the commonest mistakes: "
        f"{len(lines)} of the {len(kinds):,} kinds that were made."
    )
    return Grid("mistakes", pd.DataFrame(lines, columns=["Observed", "Predicted", "Rows"]), caption)

"""The report's section on what drives the predictions."""

import numpy as np
import pandas as pd

from tabtrial.predictor.model import Predictor
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS, are_enough
from tabtrial.report import figures
from tabtrial.report.by_task import report_for
from tabtrial.report.document import Block, Figure, Grid, Text
from tabtrial.tasks.curves import equal_bins
from tabtrial.training.explanation import Explanation

# More rows would not fit a figure that is read at a glance.
MOST_DRAWN_COLUMNS = 15
# A number with more distinct values than this is cut into N_BINS bins.
MOST_UNBINNED_VALUES = 5
N_BINS = 7


def explanation_blocks(predictor: Predictor, explanation: Explanation) -> list[Block]:
    """The columns that matter most, and which of their values push the prediction which way."""
    if not are_enough(explanation.outcomes.subjects):
        return [Text("The rows explained are about too few subjects for their SHAP values to be shown.")]
    names = predictor.player_names
    sizes = np.average(np.abs(explanation.contributions), axis=0, weights=explanation.outcomes.weights)
    largest = np.argsort(-sizes, kind="stable")[:MOST_DRAWN_COLUMNS]
    size_of = {names[player]: float(sizes[player]) for player in largest}
    # The last player may stand for all the other columns, and has no values of its own.
    columns = [player for player in largest if player < len(predictor.background.players)]
    effects = {names[player]: _binned_effects(predictor, explanation, player) for player in columns}

    what = report_for(explanation.outcomes.task).explained
    introduction = (
        f"SHAP values of the whole served model on {len(explanation.values):,} rows: how far each column moves {what} "
        "from its average. They add up to each prediction. They describe the model, not causes."
    )
    summary = figures.shap_summary(effects, f"Effect on {what}")
    table = pd.DataFrame(size_of.items(), columns=["Column", "Mean absolute SHAP value"])
    return [
        Text(introduction),
        Figure("shap_importance", figures.bars(size_of, "Mean absolute SHAP value", f"Effect on {what}")),
        Figure("shap_summary", summary, "Each dot is the mean of at least five subjects."),
        Grid("shap", table, "The columns that matter most to the model."),
    ]


def _binned_effects(predictor: Predictor, explanation: Explanation, player: int) -> list[tuple[float | None, float]]:
    """For each bin of a column: its place from low (0) to high (1), or None for a level; and its mean contribution."""
    column = predictor.background.players[player]
    values = explanation.values[:, column]
    subjects = explanation.outcomes.subjects
    is_ordered = predictor.schema.columns[column].kind in ("number", "date")
    known = np.flatnonzero(~np.isnan(values))
    bins = [np.flatnonzero(values == level) for level in np.unique(values[known])]
    if is_ordered and len(bins) > MOST_UNBINNED_VALUES:
        bins = [known[rows] for rows in equal_bins(values[known], subjects[known], N_BINS, FEWEST_SUMMARISED_SUBJECTS)]
    placed = [(index / max(len(bins) - 1, 1) if is_ordered else None, rows) for index, rows in enumerate(bins)]
    placed.append((None, np.flatnonzero(np.isnan(values))))
    contributions = explanation.contributions[:, player]
    weights = explanation.outcomes.weights
    return [
        (place, float(np.average(contributions[rows], weights=weights[rows])))
        for place, rows in placed
        if are_enough(subjects[rows])
    ]

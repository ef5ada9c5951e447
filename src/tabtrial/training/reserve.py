"""How much of the time limit to keep for what follows the search. These are the costs at a `Pace` of 1."""

import math

from tabtrial.data import bookkeeping
from tabtrial.training.setup import Setup

# Packaging, verifying, registering and reporting a small model.
FINISH_SECONDS = 2.1
# Each column has its place in the signature, the drift reference and the report.
SECONDS_PER_COLUMN = 1.4e-3
# A refit runs over by more, the longer the search was. This share of the time beyond a short run's is kept for that.
SPARE_SHARE = 0.04
SHORT_RUN_SECONDS = 15
# A cell is a test row's probability of one class.
SECONDS_PER_TEST_CELL = 8e-6
# The bootstrap draws fewer samples of more rows, so its time levels off.
BOOTSTRAP_SECONDS_PER_CELL = 2e-4
MOST_BOOTSTRAP_SECONDS = 0.3
# The test rows are predicted twice: for their scores, and to verify the stored model.
N_PREDICTIONS = 2
# Writing a trial to MLflow. Beyond so many, waiting trials are an outage's backlog, for which no time is kept.
SECONDS_PER_TRIAL = 0.04
MOST_WAITING_TRIALS = 30
# For each cell of the table: writing the ledger, and finding an earlier version's rows among them.
LEDGER_SECONDS_PER_CELL = 7e-8
RECOGNISING_SECONDS_PER_CELL = 3e-7
# SHAP values get this share of the limit, within bounds.
EXPLAINING_SHARE = 0.015
MOST_EXPLAINING_SECONDS = 5.0
UNLIMITED_EXPLAINING_SECONDS = 0.5
NANOSECONDS_PER_SECOND = 1e9


def explaining_seconds(setup: Setup) -> float:
    """The time for the report's SHAP values."""
    if setup.time_limit is None:
        return UNLIMITED_EXPLAINING_SECONDS
    return min(EXPLAINING_SHARE * setup.time_limit, MOST_EXPLAINING_SECONDS)


def finishing_seconds(setup: Setup, nanoseconds_a_row: float, n_waiting_trials: int) -> float:
    """The time from the search's end to the command's, for a model of this prediction cost."""
    n_rows, n_columns = setup.cohort.values.shape
    n_cells = n_rows * max(setup.table.target.size / 2, 1)
    seconds_a_cell = LEDGER_SECONDS_PER_CELL
    if setup.has_earlier_versions:
        seconds_a_cell += RECOGNISING_SECONDS_PER_CELL
    return math.fsum(
        [
            FINISH_SECONDS,
            SPARE_SHARE * max((setup.time_limit or 0) - SHORT_RUN_SECONDS, 0) if setup.whole else 0,
            SECONDS_PER_COLUMN * n_columns,
            N_PREDICTIONS * n_rows * nanoseconds_a_row / NANOSECONDS_PER_SECOND,
            SECONDS_PER_TEST_CELL * n_cells,
            min(BOOTSTRAP_SECONDS_PER_CELL * n_cells, MOST_BOOTSTRAP_SECONDS),
            SECONDS_PER_TRIAL * min(n_waiting_trials, MOST_WAITING_TRIALS),
            seconds_a_cell * min(setup.table.raw.size, bookkeeping.MOST_CELLS),
            explaining_seconds(setup),
        ]
    )

"""How a run gets its honest score: from nested folds, from held-out rows, or from a test file."""

from dataclasses import dataclass, replace
from typing import Literal

from tabtrial.config import RunConfig
from tabtrial.data.table import Table
from tabtrial.search.plan import default_time_limit
from tabtrial.tasks.weighting import effective_units

Evaluation = Literal["nested", "held_out", "test_file"]

TEST_SHARE = 0.2
OUTER_FOLDS = 5
# Six searches share the default time, and on a small table more trials gain more than more folds do.
INNER_FOLDS = 5
# A held-out share with so many independent rows and events scores a model well enough: an AUC to about 0.05.
ENOUGH_TEST_UNITS = 500
ENOUGH_TEST_EVENTS = 100
# From here, six searches in the time of one would cost the model more than the estimate gains.
MOST_NESTED_ROWS = 100_000
# Nesting needs this share of the table's default time limit, and so many seconds, of which starting and finishing
# take half.
LEAST_SHARE_TO_NEST = 0.5
FEWEST_SECONDS_TO_NEST = 12
# So many independent rows and events are enough to weigh a blend, and to set a threshold or an interval.
FEWEST_VALIDATED_ROWS = 1500
FEWEST_VALIDATED_EVENTS = 150


@dataclass(frozen=True)
class Design:
    """The kind of estimate, and `reason`: why it was chosen, as a clause, or nothing if the user asked for it."""

    evaluation: Evaluation
    n_outer_folds: int = 0
    # Where --folds is not given; None leaves it to the table's size.
    n_inner_folds: int | None = None
    test_share: float = 0.0
    # Whether the winner of a held-out test is then fitted again, on all rows.
    is_refitted: bool = False
    reason: str = ""
    # A refitted winner's trials only have to be ranked and weighed. Short of time, they stop after the first folds
    # that hold so many rows; None means all folds.
    most_validated_rows: int | None = None


def choose_design(table: Table, config: RunConfig) -> Design:
    """What the options ask for; or else the design that suits the rows, the events and the time limit."""
    if config.test is not None:
        return Design("test_file")
    if config.nested:
        return Design("nested", n_outer_folds=config.nested)
    if config.test_size:
        return Design("held_out", test_share=config.test_size)
    if reason := _reason_to_hold_out(table, config):
        return _hurried(held_out(reason), table, config)
    return Design("nested", OUTER_FOLDS, INNER_FOLDS, reason="a held-out fifth would be too small to score it well")


def held_out(reason: str) -> Design:
    """The default's other design: a test on a fifth of the rows, and then a refit on all."""
    return Design("held_out", test_share=TEST_SHARE, is_refitted=True, reason=reason)


def _hurried(design: Design, table: Table, config: RunConfig) -> Design:
    """The design with cheaper trials, if the time is short for this table and nothing needs all their folds."""
    usual = default_time_limit(len(table.outcomes), len(table.features))
    is_short = bool(config.time_limit and config.time_limit < usual)
    has_own_folds = config.folds or config.trials or config.time or config.readable or config.max_columns
    if not is_short or has_own_folds:
        return design
    outcomes = table.outcomes
    rows_an_event = len(outcomes) / max(outcomes.task.n_events(outcomes), 1)
    rows_a_unit = len(outcomes) / effective_units(outcomes.units, outcomes.weights)
    n_rows = max(FEWEST_VALIDATED_ROWS, FEWEST_VALIDATED_EVENTS * rows_an_event) * rows_a_unit
    return replace(design, n_inner_folds=INNER_FOLDS, most_validated_rows=int(n_rows))


def _reason_to_hold_out(table: Table, config: RunConfig) -> str | None:
    outcomes = table.outcomes
    if config.time:
        return "--time asks for a test on the latest rows"
    n_units = effective_units(outcomes.units, outcomes.weights)
    has_enough_units = TEST_SHARE * n_units >= ENOUGH_TEST_UNITS
    has_enough_events = TEST_SHARE * outcomes.task.n_events(outcomes) >= ENOUGH_TEST_EVENTS
    if has_enough_units and has_enough_events:
        return "a fifth of this table is enough to score it well"
    if len(outcomes) >= MOST_NESTED_ROWS:
        return "the table is too large for nested folds"
    usual = default_time_limit(len(outcomes), len(table.features))
    if config.time_limit and config.time_limit < max(LEAST_SHARE_TO_NEST * usual, FEWEST_SECONDS_TO_NEST):
        return "the time limit is too short for nested folds"
    return None

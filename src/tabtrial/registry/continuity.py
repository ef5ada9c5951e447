"""What a new version takes over from the champion, so that the two stay comparable and its clients keep working."""

import contextlib
import dataclasses

from tabtrial.config import RunConfig
from tabtrial.data.table import Table
from tabtrial.predictor.errors import TabtrialError
from tabtrial.predictor.target import Target
from tabtrial.registry import version_facts
from tabtrial.tracking.environment import database_of, registry_uri
from tabtrial.tracking.registry import Registry
from tabtrial.tracking.store import Store


def with_champions_horizons(table: Table, config: RunConfig, name: str) -> Table:
    """The table with the champion's horizons in place of the default ones, which would move as follow-up grows."""
    outcomes = table.outcomes
    if config.horizons or not outcomes.task.horizon_metrics or not (earlier := _champions_target(name)):
        return table
    task = outcomes.task.following(earlier, outcomes)
    return dataclasses.replace(table, outcomes=dataclasses.replace(outcomes, task=task))


def _champions_target(name: str) -> Target | None:
    if (database := database_of(registry_uri())) and not database.exists():
        return None
    store = Store(create=True)
    champion = Registry(store, name).champion()
    # The gate reports a champion that is damaged.
    with contextlib.suppress(TabtrialError):
        if champion and version_facts.is_ours(store, champion):
            return version_facts.load_contestant(store, champion).target
    return None

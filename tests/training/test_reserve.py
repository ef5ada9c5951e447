"""A run's default time, and the time kept for its last steps."""

import dataclasses
import time
from types import SimpleNamespace

import pytest
from tables import patients

from tabtrial.config import RunConfig
from tabtrial.data.table import load_table
from tabtrial.search.pace import USUAL_PROBE_SECONDS, Pace
from tabtrial.training.setup import set_up
from tabtrial.training.testing import _budget


def kept(slowness, seconds_left):
    table, config = load_table(patients(), RunConfig(target="outcome", time_limit=15))
    setup = set_up("table", config, table, [])
    journal = SimpleNamespace(n_waiting=0, is_backed_up=lambda: False)
    pace = Pace(probe=lambda: slowness * USUAL_PROBE_SECONDS)
    return _budget(setup, journal, time.monotonic() + seconds_left, pace).reserve(0)


def test_a_slow_machine_keeps_more_but_a_slow_start_still_leaves_a_search():
    assert kept(slowness=2, seconds_left=14) == pytest.approx(2 * kept(slowness=1, seconds_left=14))
    assert kept(slowness=4, seconds_left=7) <= 3.5


@pytest.mark.parametrize(
    ("asked", "slowness", "seconds"), [(None, 0.4, 20), (None, 1.3, 20), (None, 2.2, 40), (None, 9, 60), (15, 9, 15)]
)
def test_a_slow_processor_gets_a_longer_default_time_but_never_more_than_was_asked(asked, slowness, seconds):
    table, config = load_table(patients(), RunConfig(target="outcome", time_limit=asked))
    setup = set_up("table", config, table, [])
    assert dataclasses.replace(setup, slowness=slowness).time_limit == seconds

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import patients, prepare

from tabtrial.search import pace
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.training.fitting import fit_model


def machine(times_slower=1.0):
    return pace.Pace(lambda: times_slower * pace.USUAL_PROBE_SECONDS, itertools.count().__next__, lambda: 0.0)


def fit_for_a_while(measured, share_of_the_processor):
    for _ in range(300):
        measured.observe(0.1, 0.1 * share_of_the_processor / pace.USUAL_CROWDING)


def test_a_slow_processor_and_a_rival_for_it_multiply():
    measured = machine(1.5)
    assert measured.slowness() == pytest.approx(1.5)
    fit_for_a_while(measured, 0.5)
    assert measured.slowness() == pytest.approx(3, rel=0.01)


def test_a_rival_that_has_left_is_forgotten():
    measured = machine()
    fit_for_a_while(measured, 0.3)
    fit_for_a_while(measured, 1)
    assert measured.slowness() == pytest.approx(1, abs=0.02)


@given(st.lists(st.tuples(st.floats(0, 1e4), st.floats(0, 1e4))))
def test_no_fit_takes_the_slowness_out_of_bounds(fits):
    measured = machine()
    for seconds, cpu_seconds in fits:
        measured.observe(seconds, cpu_seconds)
    assert 1 <= measured.slowness() <= pace.MOST_CROWDING


def test_a_search_reports_both_times_of_every_fold(tmp_path):
    fits = []
    budget = Budget(on_fit=lambda *times: fits.append(times))
    fit_model(prepare(patients(), folds=3), InlineExecutor(), Cache(tmp_path), budget)
    assert len(fits) == 3
    assert all(min(times) > 0 for times in fits)


def test_waiting_for_the_runs_own_tracking_is_no_crowding():
    measured = pace.Pace(lambda: pace.USUAL_PROBE_SECONDS, own_cpu_clock=itertools.count(step=0.05).__next__)
    fit_for_a_while(measured, 0.5)
    assert measured.slowness() == 1

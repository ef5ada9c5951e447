"""The correction of the risks at one horizon."""

import numpy as np
import pytest

from tabtrial.tasks.censoring import Status
from tabtrial.tasks.recalibration import fit_log_odds


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_the_cases_of_a_rare_event_correct_its_risks_however_little_they_weigh(scale):
    has_event = np.arange(1000) % 2 == 1
    weights = scale * np.where(has_event, 1.0, 499.0)
    twice_the_truth = np.full(len(weights), 2 / 500)
    _, bias = fit_log_odds(Status(has_event, weights), twice_the_truth)
    assert bias == pytest.approx(-np.log(2), abs=0.02)

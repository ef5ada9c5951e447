"""Synthetic cohorts whose true risks are known."""

import numpy as np
import pandas as pd

from tabtrial.predictor.columns import Column
from tabtrial.predictor.target import Event, Target
from tabtrial.tasks import task_of
from tabtrial.tasks.censoring import follow_ups
from tabtrial.tasks.outcomes import Outcomes

HORIZONS = [0.5, 1.0, 2.0]
KINDS = ("heavy censoring", "crossing hazards", "competing events")


def simulated(kind, n, seed=0):
    """A table with "outcome" and "status", and each row's true risk by each of HORIZONS, laid out row by horizon."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"marker": random.normal(size=n), "treated": random.integers(2, size=n)})
    frame["noise"] = random.normal(size=n)
    rate = 0.3 * np.exp(0.8 * frame.marker.to_numpy())
    # Treatment harms early and helps late, and the two arms' risks meet at time 1.
    shape = np.where(frame.treated, 0.5, 2.0) if kind == "crossing hazards" else np.ones(n)
    rival = 0.5 * np.exp(frame.treated.to_numpy()) if kind == "competing events" else np.full(n, 1e-12)
    until_censored = random.exponential(1 if kind == "heavy censoring" else 4, n)
    times = np.array(
        [until_censored, (random.exponential(size=n) / rate) ** (1 / shape), random.exponential(1 / rival)]
    )
    horizons = np.array(HORIZONS)[:, None]
    truth = rate / (rate + rival) * -np.expm1(-(rate + rival) * horizons**shape)
    return frame.assign(outcome=times.min(axis=0), status=times.argmin(axis=0)), truth.T


def outcomes_of(times, endings, horizons=HORIZONS):
    """Outcomes without a table."""
    event = Event(Column("status", "category"), 1, [], [f"{time:g}" for time in horizons], list(horizons))
    values = follow_ups(np.asarray(times, float), np.asarray(endings))
    return Outcomes.of(task_of(Target("outcome", "survival", [], event=event)), values)

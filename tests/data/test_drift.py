import json

import numpy as np
import pandas as pd
import pytest
from tables import prepare

from tabtrial.data.drift import drift, drift_reference


def cohort(n, seed, visits=1):
    random = np.random.default_rng(seed)
    m = n // visits
    frame = pd.DataFrame(
        {
            "normal": random.normal(size=m),
            "ceiling": np.where(random.random(m) < 0.95, 15, random.integers(3, 15, m)),
            "floor": np.where(random.random(m) < 0.95, 0, random.lognormal(size=m).round(2)),
            "middle": np.where(random.random(m) < 0.97, 36.6, random.normal(36.6, 1, m).round(1)),
            "rare": (random.random(m) < 0.02) * 1,
            "usual": (random.random(m) < 0.98) * 1,
            "code": [f"c{number}" for number in random.integers(0, 80, m)],
            "ward": random.choice(["east", "west", "north"], m),
            "seen": pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 700, m), "D"),
            "lab": np.where(random.random(m) < 0.05, np.nan, random.normal(size=m)),
        }
    ).iloc[np.arange(n) // visits]
    words = random.choice(["cough", "fever", "rash", "pain"], n)
    notes = [f"seen about {word} ref {random.integers(10**6)}" for word in words]
    return frame.assign(notes=notes, patient=np.arange(n) // visits, outcome=random.random(n) < 0.5)


def judge(training):
    prepared = prepare(training, group="patient")
    stored = json.dumps(drift_reference(prepared.schema, prepared.sample.values, prepared.sample.outcomes.subjects))

    def drifted(frame):
        found = drift(prepared.schema, json.loads(stored), prepared.schema.read(frame))
        return found.Column[found.Drift.isin(["moderate", "large"])].tolist()

    return drifted


@pytest.fixture(scope="module")
def drifted():
    return judge(cohort(1000, 0))


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("normal", lambda values: values + 0.6),
        ("ceiling", lambda values: values - 5),
        ("ceiling", lambda values: values + 1),
        ("floor", lambda values: values + 0.01),
        ("middle", lambda values: values - 0.1),
        ("rare", lambda values: values | (np.arange(len(values)) % 5 == 0)),
        ("usual", lambda values: values & (np.arange(len(values)) % 5 > 0)),
        ("code", lambda values: [f"c{int(code[1:]) // 2}" for code in values]),
        ("ward", lambda values: values.replace("north", "south")),
        ("seen", lambda values: values + pd.Timedelta(days=300)),
        ("lab", lambda values: values.mask(np.arange(len(values)) % 4 == 0)),
        ("normal", lambda values: values.mask(np.arange(len(values)) % 12 == 0)),
        ("notes", lambda values: values.str.replace("rash", "fever")),
    ],
)
def test_drift_is_seen_in_any_column_and_only_there(drifted, column, change):
    later = cohort(300, 1)
    assert drifted(later.assign(**{column: change(later[column])})) == [column]


@pytest.mark.parametrize(("n", "visits"), [(120, 1), (600, 1), (600, 6), (3000, 1)])
def test_rows_like_the_training_rows_seldom_drift(n, visits):
    judges = [judge(cohort(n, seed, visits)) for seed in range(8)]
    sizes = (30, 120, 300, 1200)
    alarms = [each(cohort(size, 100 * i + size, visits)) for i, each in enumerate(judges) for size in sizes]
    assert sum(map(bool, alarms)) <= 2, alarms


def test_an_older_models_reference_is_still_read():
    frame = cohort(600, 0)[["normal", "ward", "outcome"]]
    schema = prepare(frame).schema
    reference = {
        "normal": {"edges": [0.0], "counts": [300, 300, 0]},
        "ward": {"edges": [0.5, 1.5], "counts": [200, 200, 200, 0]},
    }
    found = drift(schema, reference, schema.read(frame.assign(normal=frame.normal + 1)))
    assert found.Drift.tolist() == ["large", "none"]


def test_levels_at_the_floor_may_stay_as_common_as_they_were():
    frame = cohort(200, 0).assign(code=[f"c{number % 70}" for number in range(200)])
    assert judge(frame)(frame) == []

"""The gate compares like with like."""

import numpy as np
import pandas as pd
import pytest
from tables import QUICK, patients

import tabtrial
from tabtrial.tracking.store import Store

WEAK = QUICK | {"models": "decision_tree", "params": {"decision_tree.max_depth": 1}}
FLEXIBLE = QUICK | {"models": "extra_trees"}


def visits(n_patients=120, seed=0):
    """Six visits each. `height` all but names the patient, so a flexible model learns each outcome by heart."""
    random = np.random.default_rng(seed)
    risk = random.normal(size=n_patients)
    people = pd.DataFrame(
        {
            "pat": [f"P{seed}-{number}" for number in range(n_patients)],
            "risk": risk,
            "height": random.normal(170, 9, n_patients),
            "outcome": 3 * risk + random.normal(0, 2, n_patients),
        }
    )
    rows = people.loc[people.index.repeat(6)].reset_index(drop=True)
    return rows.assign(
        **{name: rows[name] + random.normal(0, 0.02, len(rows)) for name in ("risk", "height", "outcome")}
    )


@pytest.mark.parametrize(("first", "second"), [("group", "drop"), ("drop", "group")])
def test_rows_of_patients_that_either_model_trained_on_do_not_count(folder, first, second):
    assert tabtrial.run(visits(), "outcome", **QUICK, **{first: "pat"}).promoted
    challenger = tabtrial.run(visits(), "outcome", **FLEXIBLE, **{second: "pat"})
    assert not challenger.promoted
    assert "test rows are new to both" in challenger.reason
    assert not tabtrial.promote("table", 2)["promoted"]
    with_new_patients = tabtrial.promote("table", 2, data=pd.concat([visits(), visits(seed=1)]))
    assert "on 720 rows" in with_new_patients["reason"]


def test_the_champions_groups_also_apply_to_a_test_file_and_cannot_be_hidden(folder):
    table = visits()
    assert tabtrial.run(table[:600], "outcome", group="pat", **QUICK).promoted
    later_visits = table[:600:6].assign(height=lambda rows: rows.height + 0.01)
    assert "only 0 test rows" in tabtrial.run(table[:600], "outcome", drop="pat", test=later_visits, **FLEXIBLE).reason
    assert "lack that column" in tabtrial.run(table[:600].drop(columns="pat"), "outcome", **FLEXIBLE).reason


def test_a_random_split_cannot_beat_one_by_time_on_the_same_period(folder):
    frame = patients(600).assign(day=np.random.default_rng(0).uniform(0, 900, 600).round(2))
    assert tabtrial.run(frame, "outcome", time="day", **WEAK).promoted
    assert "test rows are new to both" in tabtrial.run(frame, "outcome", drop="day", **QUICK).reason
    assert tabtrial.run(frame, "outcome", time="day", **QUICK).promoted


def test_an_outcome_with_another_meaning_is_refused_in_every_way(folder):
    frame = patients(600, "multiclass")
    wide = {"merge_classes": "ill=moderate|severe,well=*", "positive": "ill"}
    assert tabtrial.run(frame, "outcome", **WEAK, **wide).promoted
    changes = {
        "means something else": [
            {"merge_classes": "ill=severe,well=*"},
            {"merge_classes": "ill=severe,well=*", "missing": "moderate"},
        ],
        "its positive class is 'well'": [{"positive": "well"}],
    }
    for reason, options in changes.items():
        for change in options:
            result = tabtrial.run(frame, "outcome", **QUICK, **wide | change)
            assert reason in result.reason
    assert "means something else" in tabtrial.promote("table", 2)["reason"]
    assert "means something else" in tabtrial.promote("table", 2, data=patients(300, "multiclass", seed=1))["reason"]


def test_a_number_that_the_champion_took_for_missing_is_no_outcome(folder):
    frame = patients(600, "regression")
    assert tabtrial.run(frame, "outcome", missing="50", **WEAK).promoted
    tabtrial.run(frame.sample(frac=1, random_state=0), "outcome", **QUICK)
    later = patients(300, "regression", seed=1)
    assert (
        "means something else"
        in tabtrial.promote("table", 2, data=later.assign(outcome=later.outcome.round()))["reason"]
    )


def test_a_copy_does_not_bring_its_win_over_another_models_champion(folder):
    tabtrial.run(patients(900), "outcome", **WEAK)
    assert tabtrial.run(patients(900), "outcome", **QUICK).promoted
    tabtrial.run(patients(900), "outcome", name="other", **QUICK)
    Store().client.copy_model_version("models:/table/2", "other")
    assert "has not been compared" in tabtrial.promote("other", 2)["reason"]
    assert [event["to"] for event in tabtrial.versions("other")["history"]] == [1]
    tabtrial.rollback("table")
    assert tabtrial.promote("table", 2)["promoted"]

"""The gate compares like with like."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from tables import QUICK, patients

import tabtrial
from tabtrial.config import EvaluateOptions
from tabtrial.data.cohort import read_further_rows
from tabtrial.metrics import METRICS
from tabtrial.metrics.scorer import Scorer
from tabtrial.registry.comparison import compare
from tabtrial.registry.compatibility import breaking_change
from tabtrial.registry.contest import Contest
from tabtrial.registry.contestants import OwnModel
from tabtrial.registry.version_facts import read_provenance
from tabtrial.tracking.registry import Registry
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


@pytest.mark.parametrize(
    ("column", "rewrite"),
    [("age", lambda cells: cells * 12), ("ward", lambda cells: "ward " + cells)],
)
def test_a_champion_is_not_beaten_on_rows_that_it_misreads(folder, column, rewrite):
    def rewritten(seed):
        frame = patients(600, seed=seed)
        return frame.assign(**{column: rewrite(frame[column])})

    assert tabtrial.run(patients(600), "outcome", **QUICK).promoted
    tabtrial.run(rewritten(1), "outcome", **QUICK)
    verdict = tabtrial.promote("table", 2, data=rewritten(2))
    assert not verdict["promoted"]
    assert f"learned {column!r} with other levels or in another unit" in verdict["reason"]


class Foreign:
    """A model that tabtrial did not make: all it can do is give probabilities for a frame."""

    def __init__(self, target, probabilities):
        self.target = target
        self.probabilities = probabilities
        self.inputs = {"age": "number"}

    def scorer(self, cohort):
        return Scorer(cohort.outcomes, self.probabilities(cohort.raw))

    def misread(self, cohort):
        return []


def test_the_gate_judges_anything_that_predicts(folder):
    tabtrial.run(patients(600), "outcome", **QUICK)
    store = Store()
    provenance = read_provenance(store, Registry(store, "table").version(1))
    ours = OwnModel(tabtrial.load("table"))
    later = patients(400, seed=1)
    cohort = read_further_rows(later, EvaluateOptions.parse({}), ours.predictor, None)
    contest = Contest(ours, METRICS["log_loss"], ours.scorer(cohort), cohort, provenance)
    coin = Foreign(ours.target, lambda rows: np.full((2, len(rows)), 0.5))
    gain = compare(contest, coin, provenance, "the coin").gain
    our_loss = log_loss(later.outcome, ours.predictor.predict(later).iloc[:, 1:])
    assert gain.estimate.value == pytest.approx(np.log(2) - our_loss, abs=1e-6)
    assert gain.is_beyond_chance
    assert "columns that the champion's clients do not send" in breaking_change(ours, coin)

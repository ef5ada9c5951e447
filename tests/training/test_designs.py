"""How a run is scored, and which rows its model learns from."""

import dataclasses
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow import MlflowClient
from sklearn.metrics import roc_auc_score
from tables import QUICK, patients

import tabtrial
from tabtrial.config import RunConfig
from tabtrial.data.table import load_table
from tabtrial.evaluation.intervals import Bootstrap
from tabtrial.evaluation.splits import Splitter
from tabtrial.metrics import METRICS
from tabtrial.metrics.scorer import Scorer
from tabtrial.report import sentences
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.training import design
from tabtrial.training.setup import set_up
from tabtrial.training.testing import search_and_test


def setup_of(frame, **options):
    table, config = load_table(frame, RunConfig.parse({"target": "outcome", **QUICK, **options}))
    return set_up("table", config, table, [])


OUTCOMES = setup_of(patients(120)).table.outcomes


@dataclasses.dataclass
class Scratch:
    folder: object
    is_searched = False
    n_waiting = 0

    def cache(self, name="final"):
        return Cache(self.folder / name)

    def is_backed_up(self):
        return False

    def trial_ended(self, *_):
        pass

    say = search_ended = ensembles_ended = trial_ended


def searched(frame, folder, **options):
    return search_and_test(setup_of(frame, **options), InlineExecutor(), Scratch(folder), math.inf)


def with_days(frame):
    return frame.assign(day=np.random.default_rng(0).permutation(len(frame)) + 0.5)


def with_rare_events(frame):
    return frame.assign(outcome=frame.outcome.where(frame.index % 10 == 0, "well"))


@pytest.mark.parametrize(
    ("frame", "options", "evaluation", "n_learned", "n_scored"),
    [
        (patients(300), {}, "nested", 300, 300),
        (patients(300), {"time_limit": 15}, "nested", 300, 300),
        (patients(300), {"time_limit": 6}, "held_out", 300, 60),
        (patients(300), {"time_limit": 6, "nested": 3}, "nested", 300, 300),
        (patients(300), {"test_size": 0.2}, "held_out", 240, 60),
        (patients(300), {"test": patients(100, seed=1)}, "test_file", 300, 100),
        (with_days(patients(300)), {"time": "day"}, "held_out", 300, 60),
        (patients(3000), {}, "held_out", 3000, 600),
        (with_rare_events(patients(3000)), {}, "nested", 3000, 3000),
        (patients(3000).assign(herd=np.arange(3000) % 60), {"group": "herd"}, "nested", 3000, 3000),
    ],
)
def test_the_design_follows_the_rows_the_events_and_the_time(frame, options, evaluation, n_learned, n_scored):
    setup = setup_of(frame, **options)
    assert setup.design.evaluation == evaluation
    assert len(setup.split.learned) == n_learned
    assert len(setup.cohort.outcomes) == pytest.approx(n_scored, abs=1)


@given(st.integers(0, 10**6), st.integers(2, 7), st.booleans())
def test_outer_folds_score_each_row_once_and_never_split_a_unit(seed, count, is_grouped):
    random = np.random.default_rng(seed)
    outcomes = OUTCOMES
    if is_grouped:
        outcomes = dataclasses.replace(outcomes, units=random.integers(0, 30, len(outcomes)))
    folds = Splitter(outcomes, seed=seed).outer_folds(count)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(outcomes)))
    for train, test in folds:
        assert len(train) + len(test) == len(outcomes)
        assert not set(outcomes.units[train]) & set(outcomes.units[test])


def test_a_class_of_one_row_is_learned_by_every_search_and_scored_by_none():
    frame = patients(200, "multiclass")
    frame.loc[7, "outcome"] = "fatal"
    split = setup_of(frame, task="multiclass").split
    assert set(range(200)) - set(split.scored) == {7}
    assert all(7 in train for train, _ in split.outer_folds)


def test_a_family_that_memorises_its_rows_gains_nothing_in_nested_folds(tmp_path):
    noise = patients(300).assign(outcome=np.random.default_rng(1).choice(["ill", "well"], 300))
    run = searched(noise, tmp_path, models="knn,extra_trees", metric="roc_auc")
    auc = run.assessment.estimates["roc_auc"]
    assert auc.low < 0.5 <= auc.high
    for fold, (train, _) in zip(run.setup.outer_folds, run.setup.split.outer_folds, strict=True):
        assert len(fold.prepared.dataset.outcomes) == len(train) == 300 - len(fold.scored)


def test_every_outer_search_makes_the_final_ones_trials(tmp_path):
    searched(patients(), tmp_path, models="logistic,decision_tree", ensembles="blend", trials=3)
    made = [Cache(folder).trial_names() for folder in tmp_path.iterdir()]
    assert len(made) == 6
    assert len(made[0]) == 9
    assert all(names == made[0] for names in made)


def test_ranks_are_compared_within_folds_and_intervals_allow_for_shared_training_rows():
    random = np.random.default_rng(0)
    folds = np.arange(len(OUTCOMES)) % 3
    is_event = OUTCOMES.values == OUTCOMES.task.target.positive
    # Each fold's model has a scale of its own.
    risk = (random.random(len(folds)) + 0.5 * is_event + 2 * folds) / 6
    outputs = OUTCOMES.task.outputs_of_score(risk)
    nested = Scorer(OUTCOMES, outputs, folds=folds)
    by_fold = [roc_auc_score(is_event[folds == fold], risk[folds == fold]) for fold in range(3)]
    assert nested.value(METRICS["roc_auc"]) == pytest.approx(np.mean(by_fold))

    def widths(scorer):
        bootstrap = Bootstrap.of(scorer)
        found = bootstrap.estimates(scorer, bootstrap.samples(scorer, [METRICS["brier"], METRICS["accuracy"]]))
        return np.array([estimate.high - estimate.low for estimate in found.values()])

    assert widths(nested) / widths(Scorer(OUTCOMES, outputs)) == pytest.approx(2**0.5, abs=0.1)


@pytest.mark.parametrize("options", [{"time_limit": 6}, {"time": "day"}])
def test_after_a_held_out_test_every_row_trains_the_served_model(tmp_path, options):
    run = searched(with_days(patients(400)), tmp_path, models="logistic,lightgbm", ensembles="blend", **options)
    folds = run.setup.whole.dataset.folds
    assert set(np.concatenate([train for train, _ in folds])) == set(range(400))
    assert Cache(tmp_path / "refit").trial_names() == sorted(run.model.winner.weights)


def test_the_refitted_model_knows_what_only_the_latest_rows_show(tmp_path):
    frame = with_days(patients(500, "regression"))
    is_new = (frame.day > 400) & (frame.index % 2 == 0)
    frame.loc[is_new, "ward"] = "annex"
    frame.loc[is_new, "outcome"] += 40
    refitted = searched(frame, tmp_path / "a", time="day")
    tested = searched(frame, tmp_path / "b", time="day", test_size=0.2)
    assert refitted.assessment.scores == tested.assessment.scores
    errors = refitted.model.predictor.predict(frame[is_new]).prediction - frame.outcome[is_new]
    assert abs(errors.mean()) < 10 < refitted.assessment.scores["rmse"]


def test_a_resumed_search_keeps_its_design_and_notices_a_lost_outer_search(folder):
    options = QUICK | {"time_limit": 11}
    first = tabtrial.run(patients(), "outcome", **options)
    extended = tabtrial.run(patients(), "outcome", resume=True, **options | {"time_limit": 200, "trials": 2})
    assert (first.evaluation, extended.evaluation, extended.version) == ("held_out", "held_out", 2)
    assert "refitted on all 300 rows" in extended.summary[0]

    nested = tabtrial.run(patients(), "outcome", name="nested", **QUICK)
    assert (nested.evaluation, nested.rows) == ("nested", {"train": 300, "test": 300})
    MlflowClient("sqlite:///mlflow.db").delete_model_version("nested", "1")
    shutil.rmtree(next(folder.glob(".tabtrial/searches/*/nested/*/outer-2")))
    with pytest.raises(tabtrial.TabtrialError, match="damaged or were deleted"):
        tabtrial.run(patients(), "outcome", name="nested", resume=True, **QUICK)


def test_short_of_time_a_large_table_is_searched_on_few_folds_and_every_row_still_trains_the_model(tmp_path):
    options = {
        "trials": None,
        "folds": None,
        "time_limit": 15,
        "params": {"logistic.C": 1.0, "logistic.view": "standard"},
    }
    frame = patients(12_000)
    run = searched(frame, tmp_path, **options)
    assert len(run.setup.prepared.dataset.folds) == 1
    folds = run.setup.whole.dataset.folds
    assert len(folds) == len(run.model.predictor.ensemble.members[0].parts) == 2
    assert len(np.union1d(folds[0][0], folds[1][0])) == len(frame)
    assert "on 1 of 5 stratified folds" in sentences.modelling(run)

    rare = setup_of(with_rare_events(frame), **options).prepared.dataset.validated
    assert np.bincount(rare.values).min() >= design.FEWEST_VALIDATED_EVENTS
    assert len(setup_of(frame, **options | {"time_limit": 600}).prepared.dataset.folds) > 2

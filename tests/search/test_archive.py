"""The persisted copy of the studies."""

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from tabtrial.metrics import METRICS
from tabtrial.search.archive import Archive
from tabtrial.search.cache import TrialRecord


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "studies.journal"


def storage_of(journal):
    return JournalStorage(JournalFileBackend(str(journal)))


def archived(journal, metric, scores):
    """The study, after adding a trial for each pair of a number and a score."""
    archive = Archive("table", journal, METRICS[metric], "log_loss")
    for number, score in scores:
        record = TrialRecord("logistic", number, {}, loss=METRICS[metric].as_loss(score), started=1e9, ended=1e9 + 3)
        record.metrics[f"cv_{metric}"] = score
        archive.add(record, {})
    return optuna.load_study(study_name="table/logistic", storage=storage_of(journal))


def test_a_trial_whose_recording_is_tried_again_is_archived_once(journal):
    study = archived(journal, "log_loss", [(number, 0.5) for number in (0, 0, 1, 1, 1)])
    assert [trial.user_attrs["run_name"] for trial in study.trials] == ["logistic-0", "logistic-1"]


@pytest.mark.parametrize(("metric", "direction", "best"), [("roc_auc", "MAXIMIZE", 0.9), ("brier", "MINIMIZE", 0.2)])
def test_a_study_has_its_metrics_direction_and_values(journal, metric, direction, best):
    study = archived(journal, metric, enumerate([0.6, 0.9, 0.2]))
    assert (study.direction.name, study.best_value) == (direction, best)
    assert [trial.value for trial in study.trials] == [0.6, 0.9, 0.2]
    assert study.best_trial.duration.seconds == 3


def test_a_study_that_the_first_release_began_goes_on_with_negated_scores(journal):
    begun = optuna.create_study(study_name="table/logistic", storage=storage_of(journal))
    begun.add_trial(optuna.trial.create_trial(value=-0.7, user_attrs={"run_name": "logistic-0"}))
    study = archived(journal, "roc_auc", enumerate([0.7, 0.9]))
    assert [trial.value for trial in study.trials] == [-0.7, -0.9]
    assert study.user_attrs["values"] == "negated cross-validated roc_auc"

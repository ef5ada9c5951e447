"""The persisted copy of the studies."""

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from tabtrial.search.archive import Archive
from tabtrial.search.cache import TrialRecord


def test_a_trial_whose_recording_is_tried_again_is_archived_once(tmp_path):
    journal = tmp_path / "studies.journal"
    archive = Archive("table", journal)
    for number in (0, 0, 1, 1, 1):
        archive.add(TrialRecord("logistic", number, {}, loss=0.5), {})
    study = optuna.load_study(study_name="table/logistic", storage=JournalStorage(JournalFileBackend(str(journal))))
    assert [trial.user_attrs["run_name"] for trial in study.trials] == ["logistic-0", "logistic-1"]

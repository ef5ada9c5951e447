"""The persisted copy of a search's Optuna studies."""

import os
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from tabtrial.search.cache import TrialRecord
from tabtrial.search.muting import quiet_optuna
from tabtrial.search.studies import as_optuna_trial

STORAGE_VARIABLE = "TABTRIAL_OPTUNA_STORAGE"


class Archive:
    """Studies are named `<prefix>/<study>`, in the database that the environment names or else in a journal file."""

    def __init__(self, prefix: str, journal: Path) -> None:
        self._prefix = prefix
        self._studies: dict[str, tuple[optuna.Study, set[str]]] = {}
        self._storage: optuna.storages.BaseStorage
        if url := os.environ.get(STORAGE_VARIABLE):
            self._storage = optuna.storages.RDBStorage(url, engine_kwargs={"pool_pre_ping": True})
            return
        journal.parent.mkdir(parents=True, exist_ok=True)
        if journal.exists():
            # This search is the file's only writer, so a lock or half a line is what a kill left behind.
            Path(f"{journal}.lock").unlink(missing_ok=True)
            os.truncate(journal, journal.read_bytes().rfind(b"\n") + 1)
        self._storage = JournalStorage(JournalFileBackend(str(journal)))

    def add(self, record: TrialRecord, space: dict[str, str]) -> None:
        """Add a trial to its study, unless it is there. `space` holds Optuna's distributions as JSON."""
        if record.study not in self._studies:
            name = f"{self._prefix}/{record.study}"
            with quiet_optuna:
                study = optuna.create_study(storage=self._storage, study_name=name, load_if_exists=True)
            known = {trial.user_attrs.get("run_name", "") for trial in study.trials}
        else:
            study, known = self._studies.pop(record.study)
        if record.name not in known:
            distributions = {key: optuna.distributions.json_to_distribution(text) for key, text in space.items()}
            study.add_trial(as_optuna_trial(record, distributions))
        # Put back only after success: a failed write may have landed, and is looked for on the next try.
        self._studies[record.study] = study, known | {record.name}


def delete_studies(prefix: str, journal: Path) -> None:
    """Delete what the `Archive` of this prefix and journal holds."""
    journal.unlink(missing_ok=True)
    if url := os.environ.get(STORAGE_VARIABLE):
        storage = optuna.storages.RDBStorage(url)
        for name in optuna.get_all_study_names(storage):
            if name.startswith(f"{prefix}/"):
                optuna.delete_study(study_name=name, storage=storage)

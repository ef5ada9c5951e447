"""The persisted copy of a search's Optuna studies."""

import datetime as dt
import os
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from tabtrial.metrics.base import Metric
from tabtrial.search.cache import TrialRecord
from tabtrial.search.muting import quiet_optuna
from tabtrial.search.studies import as_optuna_trial

STORAGE_VARIABLE = "TABTRIAL_OPTUNA_STORAGE"


class Archive:
    """Studies are named `<prefix>/<study>`, in the database that the environment names or else in a journal file.

    They have the direction and the values of `metric`. Trials were pruned by the loss named `proper_loss`.
    """

    def __init__(self, prefix: str, journal: Path, metric: Metric, proper_loss: str) -> None:
        self._prefix = prefix
        self._metric = metric
        self._proper_loss = proper_loss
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
            study = self._opened(record.study)
            known = {trial.user_attrs.get("run_name", "") for trial in study.trials}
        else:
            study, known = self._studies.pop(record.study)
        if record.name not in known:
            distributions = {key: optuna.distributions.json_to_distribution(text) for key, text in space.items()}
            study.add_trial(self._as_shown(record, distributions, study))
        # Put back only after success: a failed write may have landed, and is looked for on the next try.
        self._studies[record.study] = study, known | {record.name}

    def _opened(self, name: str) -> optuna.Study:
        direction = StudyDirection.MINIMIZE if self._metric.lower_is_better else StudyDirection.MAXIMIZE
        # An earlier release began every study as one to minimise, and such a study keeps its direction.
        with quiet_optuna:
            study = optuna.create_study(
                storage=self._storage, study_name=f"{self._prefix}/{name}", direction=direction, load_if_exists=True
            )
        sign = "" if study.direction == direction else "negated "
        study.set_user_attr("values", f"{sign}cross-validated {self._metric.name}")
        study.set_user_attr("intermediate_values", f"{self._proper_loss} on the first folds; lower is better")
        return study

    def _as_shown(self, record: TrialRecord, space: dict[str, BaseDistribution], study: optuna.Study) -> FrozenTrial:
        """With the score in place of the loss, and its own times."""
        trial = as_optuna_trial(record, space)
        if trial.value is not None and study.direction == StudyDirection.MAXIMIZE:
            trial.value = -trial.value
        if record.state == "complete" and record.score(self._metric) is None:
            trial.set_user_attr("cause", f"{self._metric.name} is not defined here, so the value only ranks the trial")
        trial.datetime_start = dt.datetime.fromtimestamp(record.started)
        trial.datetime_complete = dt.datetime.fromtimestamp(record.ended)
        return trial


def delete_studies(prefix: str, journal: Path) -> None:
    """Delete what the `Archive` of this prefix and journal holds."""
    journal.unlink(missing_ok=True)
    if url := os.environ.get(STORAGE_VARIABLE):
        storage = optuna.storages.RDBStorage(url)
        for name in optuna.get_all_study_names(storage):
            if name.startswith(f"{prefix}/"):
                optuna.delete_study(study_name=name, storage=storage)

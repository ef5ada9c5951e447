"""A search's private working folder: every finished trial, and the models that a blend may still draw on.

It is the source from which MLflow and the persisted studies are brought up to date after an interruption.
"""

import dataclasses
import json
import shutil
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any, Literal

import numpy as np

from tabtrial.metrics.base import Metric
from tabtrial.predictor import storage
from tabtrial.predictor.ensemble import Member
from tabtrial.predictor.errors import TabtrialError

TrialEnd = Literal["complete", "pruned", "failed"]

CHECKSUM_KEY = "checksum"
OUTPUTS_FOLDER = "out_of_fold"
# Where version 0.1.0 kept the same outputs, without a checksum.
OLDER_OUTPUTS_FILE = "out_of_fold.npy"


class DamagedSearchError(TabtrialError):
    """A search's working files are not as they were written, so nothing can be built on them."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"Cannot resume: the search's working files at {path} are damaged or were deleted. "
            "Restore them from a backup, or run without --resume to start anew. Registered versions are not affected."
        )


@dataclass
class TrialRecord:
    """One trial. Whoever runs it fills this in, and nothing changes it after `Search.finish`."""

    study: str
    number: int
    params: dict[str, Any]
    state: TrialEnd = "complete"
    # Whether it is one of the study's hand-picked starting points, and not a draw of the sampler.
    is_start: bool = False
    # The search's metric, negated where higher is better.
    loss: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    # The proper loss at each point where it could have been pruned.
    rung_losses: list[float] = field(default_factory=list)
    # If it was pruned for its last such loss: the loss that it had to reach.
    bar: float | None = None
    cause: str = ""
    started: float = 0.0
    ended: float = 0.0
    # Worker time, and the time into the search at which it ended.
    seconds: float = 0.0
    elapsed: float = 0.0
    rows: int = 0
    # The estimated nanoseconds to predict one row.
    cost: float = 0.0
    # An ensemble's weights, and a digest of the pool that it drew on.
    weights: dict[str, float] = field(default_factory=dict)
    pool: str = ""

    @property
    def name(self) -> str:
        """Such as `lightgbm-3`. It names the trial's run, its files and its model."""
        return f"{self.study}-{self.number}"

    def score(self, metric: Metric) -> float | None:
        """The trial's cross-validated score, if it has one."""
        return self.metrics.get(f"cv_{metric.name}")

    @property
    def scores(self) -> dict[str, float]:
        """Every cross-validated score, by the metric's name."""
        return {key.removeprefix("cv_"): value for key, value in self.metrics.items() if key.startswith("cv_")}

    @property
    def rank(self) -> tuple[float, str, int]:
        """Sorts the best trial first and unscored ones last. Ties go by name, never by the order of arrival."""
        if self.loss is None:
            return np.inf, self.study, self.number
        return self.loss, self.study, self.number


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write a file with a checksum: whole or not at all, whenever the process is killed."""
    as_read_back = json.loads(json.dumps(content, default=str))
    partial = path.with_suffix(".scratch")
    partial.write_text(json.dumps(as_read_back | {CHECKSUM_KEY: _checksum(as_read_back)}), encoding="utf-8")
    partial.replace(path)


def read_json(path: Path) -> dict[str, Any]:
    """What `write_json` wrote. Raises DamagedSearchError if the file has changed since."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, FileNotFoundError):
        raise DamagedSearchError(path) from None
    if not isinstance(content, dict):
        raise DamagedSearchError(path)
    # Version 0.1.0 wrote no checksum.
    if CHECKSUM_KEY in content and content.pop(CHECKSUM_KEY) != _checksum(content):
        raise DamagedSearchError(path)
    return content


class Cache:
    """A folder with a file for each trial in `trials/`, and a folder for each kept model in `pool/`.

    Whatever reads from it raises DamagedSearchError if a file is not as it was written.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "trials").mkdir(parents=True, exist_ok=True)
        # What a killed process was in the middle of writing.
        for path in folder.rglob("*.scratch"):
            path.unlink()

    def records(self) -> list[TrialRecord]:
        """Every finished trial, in the order in which they ended."""
        found = [_read_trial(path)[0] for path in self.folder.glob("trials/*.json")]
        return sorted(found, key=lambda record: (record.ended, record.number))

    def trial_names(self) -> list[str]:
        """The names of the finished trials, without reading their files."""
        return sorted(path.stem for path in self.folder.glob("trials/*.json"))

    def add(self, record: TrialRecord, attachments: dict[str, Any]) -> None:
        """Keep a finished trial. From here on, a kill does not lose it."""
        write_json(self._trial_file(record), {"record": dataclasses.asdict(record), "attachments": attachments})

    def attachments(self, record: TrialRecord) -> dict[str, Any]:
        """A trial's curves, details and search space, which are too large to keep in memory for every trial."""
        return _read_trial(self._trial_file(record))[1]

    def add_model(self, member: Member, out_of_fold: np.ndarray) -> None:
        """Keep a trial's model and its outputs. Call it before `add`, so that no kept trial lacks them."""
        folder = self._model_folder(member.name)
        storage.save(member, folder)
        storage.save(out_of_fold, folder / OUTPUTS_FOLDER)

    def member(self, name: str) -> Member:
        """The model of the trial with this name."""
        member: Member = _load(self._model_folder(name))
        return member

    def out_of_fold(self, name: str) -> np.ndarray:
        """The out-of-fold outputs of the trial with this name, laid out output by row."""
        folder = self._model_folder(name)
        if (folder / OUTPUTS_FOLDER).exists():
            return np.asarray(_load(folder / OUTPUTS_FOLDER))
        try:
            with (folder / OLDER_OUTPUTS_FILE).open("rb") as file:
                return np.asarray(np.load(file))
        except (ValueError, EOFError, SyntaxError, TokenError, FileNotFoundError):
            raise DamagedSearchError(folder) from None

    def remove_model(self, name: str) -> None:
        """Free the space of a model that no blend will draw on. Its trial stays."""
        shutil.rmtree(self._model_folder(name), ignore_errors=True)

    def _trial_file(self, record: TrialRecord) -> Path:
        return self.folder / "trials" / f"{record.name}.json"

    def _model_folder(self, name: str) -> Path:
        return self.folder / "pool" / name


def _read_trial(path: Path) -> tuple[TrialRecord, dict[str, Any]]:
    content = read_json(path)
    try:
        return TrialRecord(**content["record"]), content["attachments"]
    except (KeyError, TypeError):
        raise DamagedSearchError(path) from None


def _load(folder: Path) -> Any:
    try:
        return storage.load(folder)
    except storage.DamagedModelError:
        raise DamagedSearchError(folder) from None

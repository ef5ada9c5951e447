"""A search's private working folder: every finished trial, and the models that a blend may still draw on.

It is the source from which MLflow and the persisted studies are brought up to date after an interruption.
"""

import dataclasses
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tabtrial.metrics.base import Metric
from tabtrial.predictor import storage
from tabtrial.predictor.ensemble import Member


@dataclass
class TrialRecord:
    study: str
    number: int
    params: dict[str, Any]
    state: Literal["complete", "pruned", "failed"] = "complete"
    is_start: bool = False
    # The search's metric, negated where higher is better.
    loss: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    rung_losses: list[float] = field(default_factory=list)
    cause: str = ""
    started: float = 0.0
    ended: float = 0.0
    # Worker time, and the time into the search at which it ended.
    seconds: float = 0.0
    elapsed: float = 0.0
    rows: int = 0
    cost: float = 0.0
    # An ensemble's weights, and a digest of the pool that it drew on.
    weights: dict[str, float] = field(default_factory=dict)
    pool: str = ""

    @property
    def name(self) -> str:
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
        return (np.inf if self.loss is None else self.loss), self.study, self.number


def write_json(path: Path, content: Any) -> None:
    """Whole or not at all, whenever the process is killed."""
    partial = path.with_suffix(".scratch")
    partial.write_text(json.dumps(content, default=str), encoding="utf-8")
    partial.replace(path)


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "trials").mkdir(parents=True, exist_ok=True)
        self.remove_scratch()

    def remove_scratch(self) -> None:
        for path in self.folder.rglob("*.scratch"):
            path.unlink()

    def records(self) -> list[TrialRecord]:
        found = [TrialRecord(**json.loads(path.read_bytes())["record"]) for path in self.folder.glob("trials/*.json")]
        return sorted(found, key=lambda record: (record.ended, record.number))

    def add(self, record: TrialRecord, attachments: dict[str, Any]) -> None:
        content = {"record": dataclasses.asdict(record), "attachments": attachments}
        write_json(self.folder / "trials" / f"{record.name}.json", content)

    def attachments(self, record: TrialRecord) -> dict[str, Any]:
        """A trial's curves, details and search space, which are too large to keep in memory for every trial."""
        return dict(json.loads((self.folder / "trials" / f"{record.name}.json").read_bytes())["attachments"])

    def add_model(self, member: Member, out_of_fold: np.ndarray) -> None:
        storage.save(member, self.folder / "pool" / member.name)
        np.save(self.folder / "pool" / member.name / "out_of_fold.npy", out_of_fold)

    def member(self, name: str) -> Member:
        member: Member = storage.load(self.folder / "pool" / name)
        return member

    def out_of_fold(self, name: str) -> np.ndarray | None:
        path = self.folder / "pool" / name / "out_of_fold.npy"
        return np.load(path) if path.exists() else None

    def remove_model(self, name: str) -> None:
        shutil.rmtree(self.folder / "pool" / name, ignore_errors=True)

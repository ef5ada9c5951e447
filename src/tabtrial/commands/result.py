"""What `run` returns."""

import dataclasses
import html
import os
import shlex
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tabtrial.records.scores import intervals_of
from tabtrial.registry.gate import Verdict
from tabtrial.report import sentences
from tabtrial.report.document import shown
from tabtrial.report.performance import plain_words
from tabtrial.search.selection import leaderboard
from tabtrial.tracking.environment import DEFAULT_URI, REGISTRY_VARIABLE, TRACKING_VARIABLE, is_hidden_by_older_store
from tabtrial.tracking.registry import ModelVersion
from tabtrial.training.testing import TestedModel


def text_table(frame: pd.DataFrame) -> str:
    rows = [list(map(str, frame.columns)), *([shown(cell) for cell in row] for row in frame.itertuples(index=False))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def scores_frame(scores: dict[str, float], intervals: dict[str, list[float]]) -> pd.DataFrame:
    lines = [[name, value, " to ".join(map(shown, intervals.get(name, [])))] for name, value in scores.items()]
    return pd.DataFrame(lines, columns=["metric", "test", "95% interval"])


def leaderboard_text(lines: list[dict[str, Any]]) -> str:
    metric = lines[0]["metric"]
    frame = pd.DataFrame(lines).drop(columns="metric").rename(columns={"cv": f"cv {metric}"})
    return f"Leaderboard (the search selected on these scores, so they are optimistic)\n{text_table(frame)}"


def _mlflow_commands(model_uri: str) -> list[str]:
    """The stock commands that show the store and serve a model, as they must be typed in this folder."""
    serve = f"mlflow models serve -m {model_uri} --env-manager local"
    if is_hidden_by_older_store():
        return [f"mlflow ui --backend-store-uri {DEFAULT_URI}", f"env {TRACKING_VARIABLE}={DEFAULT_URI} {serve}"]
    # `mlflow ui` does not read the variables that name a store.
    is_elsewhere = os.environ.get(TRACKING_VARIABLE) or os.environ.get(REGISTRY_VARIABLE)
    return ["tabtrial ui" if is_elsewhere else "mlflow ui", serve]


@dataclass(repr=False)
class RunResult:
    """`cv` is the score that the search selected on, and is optimistic; `test` is the estimate to quote."""

    name: str
    run_id: str
    task: str
    classes: list[Any]
    positive: Any
    rows: dict[str, int]
    features: dict[str, str]
    ignored: dict[str, str]
    trials: int
    best: str
    weights: dict[str, float]
    cv: dict[str, float]
    test: dict[str, float]
    intervals: dict[str, list[float]]
    threshold: float | None
    version: int
    promoted: bool
    reason: str
    report: str
    seconds: float
    leaderboard: list[dict[str, Any]]
    findings: list[dict[str, Any]]
    summary: list[str]
    cautions: list[str]

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    @property
    def model_uri(self) -> str:
        return f"models:/{self.name}/{self.version}"

    @property
    def verdict(self) -> str:
        return sentences.verdict_sentence(self.version, self.promoted, self.reason)

    def __repr__(self) -> str:
        name, uri = (
            shlex.quote(self.name),
            shlex.quote(f"models:/{self.name}@champion" if self.promoted else self.model_uri),
        )
        commands = [
            f"tabtrial report {name}",
            f"tabtrial predict {name if self.promoted else uri} NEW_ROWS.csv",
            *_mlflow_commands(uri),
        ]
        parts = [
            leaderboard_text(self.leaderboard),
            f"Test scores on {self.rows['test']:,} unseen rows (quote "
            f"these)\n{text_table(scores_frame(self.test, self.intervals))}",
            "\n".join(self.summary),
            "\n".join(f"CAUTION: {text}" for text in self.cautions),
            self.verdict,
            "Next:\n" + "\n".join(f"  {command}" for command in commands),
        ]
        return "\n\n".join(part for part in parts if part)

    def _repr_html_(self) -> str:
        text = "".join(f"<p>{html.escape(line)}</p>" for line in [*self.summary, self.verdict])
        cautions = "".join(f"<p><b>Caution:</b> {html.escape(line)}</p>" for line in self.cautions)
        table = scores_frame(self.test, self.intervals).to_html(index=False, float_format=shown)
        return f"<h3>{html.escape(self.name)}</h3>{text}{cautions}{table}"


def result_of(run: TestedModel, version: ModelVersion, verdict: Verdict, report: str, seconds: float) -> RunResult:
    """The result of a finished run, as plain values."""
    table = run.setup.table
    winner = run.model.winner
    found = run.assessment
    return RunResult(
        name=run.setup.name,
        run_id=version.run_id,
        task=found.task.name,
        classes=table.target.classes,
        positive=found.task.positive_label,
        rows={"train": len(run.setup.split.train), "test": len(found.outcomes)},
        features={name: table.columns[name].kind for name in table.features},
        ignored=table.ignored,
        trials=winner.n_trials,
        best=winner.record.name,
        weights=winner.weights,
        cv=winner.record.scores,
        test=found.scores,
        intervals=intervals_of(found),
        threshold=run.model.predictor.threshold,
        version=int(version.version),
        promoted=verdict.promoted,
        reason=verdict.reason,
        report=report,
        seconds=round(seconds, 2),
        leaderboard=leaderboard(winner, found.metric),
        findings=[finding.as_record() for finding in run.findings],
        summary=[sentences.what_won(run), *plain_words(found)],
        cautions=sentences.cautions(run),
    )

"""What `run` returns."""

import dataclasses
import html
import os
import shlex
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tabtrial.notation import interval
from tabtrial.records.scores import baseline_of, intervals_of, net_benefits_of
from tabtrial.registry.gate import Verdict
from tabtrial.report import readability, sentences
from tabtrial.report.document import shown
from tabtrial.report.performance import plain_words
from tabtrial.search.selection import leaderboard
from tabtrial.tracking.environment import DEFAULT_URI, REGISTRY_VARIABLE, TRACKING_VARIABLE, is_hidden_by_older_store
from tabtrial.tracking.registry import ModelVersion
from tabtrial.training.testing import TestedModel

NOT_NEEDED = "not chosen for the registered model"


def text_table(frame: pd.DataFrame) -> str:
    """The frame in aligned columns, indented, for a terminal."""
    rows = [[str(name) for name in frame.columns]]
    rows += [[shown(cell) for cell in row] for row in frame.itertuples(index=False)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def scores_frame(scores: dict[str, float], intervals: dict[str, list[float]]) -> pd.DataFrame:
    """A row for each metric, with its interval."""
    lines = []
    for name, value in scores.items():
        if name in intervals:
            low, high = intervals[name]
            middle, lower, upper = interval(value, low, high)
            lines.append([name, middle, f"{lower} to {upper}"])
        else:
            lines.append([name, shown(value), ""])
    return pd.DataFrame(lines, columns=["metric", "test", "95% interval"])


def leaderboard_text(lines: list[dict[str, Any]]) -> str:
    """The studies as a table, under a warning not to quote their scores."""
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
    """What `tabtrial.run` found. Printing it gives the command line's summary.

    Attributes
    ----------
    test, intervals : dict
        By metric, the score on rows that the search never saw, and its 95% interval. These are the ones to quote.
    baseline : dict or None
        With `baseline=`: that column's own "scores", and the model's paired "gain" over it, with its "intervals".
    readable : dict or None
        The best readable model beside the winner: its "form", "columns" and honest "scores", the winner's paired "gain"
        over it with its "intervals", the "command" that registers one, and a "summary". None if none was compared.
    cv : dict
        The winner's cross-validated scores. The search selected on them, so they are optimistic.
    name, version : str, int
        The registered model and this version of it. `model_uri` joins them for `tabtrial.load`.
    promoted, reason : bool, str
        Whether the version became the champion, and why or why not.
    report : str
        The path of the HTML report.
    ui : str
        The address of this name's runs in MLflow's UI: on the tracking server, or else once `tabtrial ui` is started.
    summary, cautions : list of str
        The result in plain words, and what to be careful of.
    findings : list of dict
        What the checks of the data found, each with its "code", "severity", "column" and "message".
    task : str
        "binary", "multiclass" or "regression".
    classes, positive : list, label or None
        The labels, if there are any, and the one of two that counts as the event.
    threshold : float or None
        The positive class's probability above which it is predicted; or the risk from which "decision" is 1.
    net_benefit : list of dict
        With `threshold=` or `costs=`: that of the "model", "treat_all" and "treat_none", and the paired
        "gain_over_all", with "intervals". There is one entry, or one for each "horizon".
    evaluation : str
        Where `test` comes from: "nested" folds, "held_out" rows or a "test_file".
    rows : dict
        The numbers of rows that the registered model learned from ("train"), and that were scored ("test").
    features, ignored : dict
        The columns that were used, with their kinds; and those left out, with the reasons.
    best, weights : str, dict
        The winning trial, and the weight of each trial in the model.
    leaderboard : list of dict
        The studies, best first.
    trials, seconds : int, float
        How many trials ran, and how long the whole run took.
    run_id : str
        The search's run in MLflow.
    """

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
    # A finished search of an earlier release recorded none of these.
    evaluation: str = ""
    baseline: dict[str, Any] | None = None
    net_benefit: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    readable: dict[str, Any] | None = None
    ui: str = ""

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values: what `--json` prints."""
        return dataclasses.asdict(self)

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    @property
    def model_uri(self) -> str:
        """This very version, for `tabtrial.load` or MLflow, whether or not it is the champion."""
        return f"models:/{self.name}/{self.version}"

    @property
    def verdict(self) -> str:
        """The gate's decision as a sentence."""
        return sentences.verdict_sentence(self.version, self.promoted, self.reason)

    def _next_commands(self) -> list[str]:
        name = shlex.quote(self.name)
        if self.promoted:
            uri = shlex.quote(f"models:/{self.name}@champion")
            model = name
        else:
            # The bare name would stand for the champion, which is another version or none.
            uri = shlex.quote(self.model_uri)
            model = uri
        return [f"tabtrial report {name}", f"tabtrial predict {model} NEW_ROWS.csv", *_mlflow_commands(uri)]

    def _scores_heading(self) -> str:
        if self.evaluation == "nested":
            return f"Test scores on {self.rows['test']:,} rows, each predicted by a search that never saw it"
        return f"Test scores on {self.rows['test']:,} unseen rows"

    def __repr__(self) -> str:
        scores = text_table(scores_frame(self.test, self.intervals))
        parts = [
            leaderboard_text(self.leaderboard),
            f"{self._scores_heading()} (quote these)\n{scores}",
            "\n".join(self.summary),
            self.readable["summary"] if self.readable else "",
            "\n".join(f"CAUTION: {text}" for text in self.cautions),
            self.verdict,
            self.ui and f"In the MLflow UI, the runs are at {self.ui}",
            "Next:\n" + "\n".join(f"  {command}" for command in self._next_commands()),
        ]
        return "\n\n".join(part for part in parts if part)

    def _repr_html_(self) -> str:
        text = "".join(f"<p>{html.escape(line)}</p>" for line in [*self.summary, self.verdict])
        cautions = "".join(f"<p><b>Caution:</b> {html.escape(line)}</p>" for line in self.cautions)
        table = scores_frame(self.test, self.intervals).to_html(index=False, float_format=shown)
        return f"<h3>{html.escape(self.name)}</h3>{text}{cautions}{table}"


def result_of(
    run: TestedModel, version: ModelVersion, verdict: Verdict, report: str, ui: str, seconds: float
) -> RunResult:
    """The result of a finished run, as plain values."""
    table = run.setup.table
    winner = run.model.winner
    found = run.assessment
    needed = dict.fromkeys(run.model.predictor.schema.names)
    return RunResult(
        name=run.setup.name,
        run_id=version.run_id,
        task=found.task.name,
        classes=table.target.classes,
        positive=found.task.positive_label,
        rows={"train": len(run.setup.split.learned), "test": len(found.outcomes)},
        features={name: table.columns[name].kind for name in needed},
        ignored=table.ignored | {name: NOT_NEEDED for name in table.features if name not in needed},
        readable=readability.as_result(run),
        evaluation=run.setup.design.evaluation,
        baseline=baseline_of(found),
        net_benefit=net_benefits_of(found),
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
        ui=ui,
        seconds=round(seconds, 2),
        leaderboard=leaderboard(winner, found.metric),
        findings=[finding.as_record() for finding in run.findings],
        summary=[sentences.what_won(run), *plain_words(found)],
        cautions=sentences.cautions(run),
    )

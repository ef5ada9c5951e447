"""`evaluate`: a registered model on an external or later cohort."""

import dataclasses
import time
from typing import Any

import pandas as pd

from tabtrial.commands.scoring import Scored, score
from tabtrial.config import EvaluateOptions
from tabtrial.data.drift import LARGE_DRIFT, MODERATE_DRIFT, TOO_FEW
from tabtrial.data.findings import counted
from tabtrial.data.fingerprint import fingerprint
from tabtrial.data.monitoring import FEWEST_SUBJECTS
from tabtrial.data.sources import source_of
from tabtrial.predictor.errors import InputError
from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS, are_enough
from tabtrial.records.scores import (
    baseline_of,
    intervals_of,
    logged_scores,
    net_benefits_of,
    private_report,
    report_path,
)
from tabtrial.report.cautions import performance_cautions, size_caution
from tabtrial.report.cohorts import cohort_name, page_title
from tabtrial.report.document import Block, Bullets, Document, Grid, Text
from tabtrial.report.performance import performance_blocks, plain_words, subgroup_blocks, summary_blocks
from tabtrial.tracking.datasets import log_dataset
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.registry import ModelVersion, Registry, resolve
from tabtrial.tracking.store import KIND_TAG, VERSION_TAG, Run, Store

MOST_NAMED_COLUMNS = 12
# The columns that drifted most get a metric each.
MOST_LOGGED_COLUMNS = 50
# The parts of a comparison with --baseline that have an entry for each metric.
BY_METRIC = ("scores", "gain", "intervals")
DRIFT_CAPTION = (
    "The population stability index of each column: from 0.1 is moderate and from 0.25 large, if beyond chance."
)


def evaluate(model: str, data: Any, options: EvaluateOptions) -> dict[str, Any]:
    """Score the rows that the version is not known to have seen, measure their drift, and log both."""
    store = Store()
    _, version = resolve(store, model)
    if version is None:
        raise InputError("An evaluation is linked to a registered version. Give a name, or models:/NAME/VERSION.")
    scored = score(store, version, data, options)
    cohort = scored.cohort
    found = scored.found
    source = source_of(data, options.query)
    about = {
        "name": version.name,
        "version": int(version.version),
        "cohort": cohort_name(options.cohort, source, cohort.outcomes.subjects),
        "date": time.strftime("%Y-%m-%d"),
    }
    drift = _drift(scored.shifts)
    introduction = _introduction(about, scored)
    cautions = _cautions(scored, drift)
    files = Document(page_title(about, "evaluation on"), _sections(scored, introduction, cautions)).files()
    # The scores of a few subjects, and their confusion matrix, would tell each one's risk and outcome.
    if are_enough(cohort.outcomes.subjects):
        run = _log(store, version, scored, about, _measured(scored, drift["drift"], files))
        report = report_path(store, run, files["report.html"])
    else:
        run = _log(store, version, scored, about, _withheld(about, introduction))
        report = private_report(store, run, files["report.html"])
    # The digest of a few rows would confirm a guess at them.
    if are_enough(cohort.outcomes.subjects, FEWEST_SUBJECTS):
        digest = fingerprint(cohort.raw)
        store.log(run, Entry({"data_fingerprint": digest}))
        log_dataset(store, run, source, cohort.raw, digest, "evaluation")
    comparison = baseline_of(found)
    return {
        **about,
        "run_id": run.info.run_id,
        "rows": len(cohort.outcomes),
        "left_out": dataclasses.asdict(scored.left_out),
        "test": _defined(scored, found.scores),
        "intervals": _defined(scored, intervals_of(found)),
        "threshold": found.threshold,
        "coverage": found.coverage and dataclasses.asdict(found.coverage),
        "baseline": comparison and comparison | {key: _defined(scored, comparison[key]) for key in BY_METRIC},
        "net_benefit": net_benefits_of(found),
        "weighted_by": cohort.weighted_by,
        **drift,
        "summary": [introduction, *([] if scored.only else plain_words(found))],
        "cautions": cautions,
        "report": report,
    }


def _drift(shifts: pd.DataFrame | None) -> dict[str, Any]:
    """Each column's index, the columns that have drifted, and those that the rows cannot clear."""
    if shifts is None:
        return {"drift": {}, "drifted": [], "too_few_to_tell": []}
    columns = shifts["Column"]
    return {
        "drift": dict(zip(columns, shifts["Stability index"].tolist(), strict=True)),
        "drifted": columns[shifts["Drift"].isin([MODERATE_DRIFT, LARGE_DRIFT])].tolist(),
        "too_few_to_tell": columns[shifts["Drift"] == TOO_FEW].tolist(),
    }


def _introduction(about: dict[str, Any], scored: Scored) -> str:
    rows = f"{counted(len(scored.cohort.outcomes), 'row')} of {about['cohort']}"
    unseen = " that it was not trained on" if scored.left_out.checked else ""
    text = f"Version {about['version']} of {about['name']} was scored on {about['date']}, on {rows}{unseen}."
    if weights := scored.cohort.weighted_by:
        text += f" They are weighted by {weights!r}."
    return text


def _cautions(scored: Scored, drift: dict[str, Any]) -> list[str]:
    cautions = [finding.message for finding in scored.cohort.findings if finding.severity != "note"]
    # A model that only names a class has no probabilities to be miscalibrated.
    only_decides = scored.only and all(metric.needs == "decisions" for metric in scored.only)
    cautions += size_caution(scored.found) if only_decides else performance_cautions(scored.found)
    if drift["drifted"]:
        cautions.append(f"Columns that have drifted from training: {_named(drift['drifted'])}.")
    if drift["too_few_to_tell"]:
        columns = _named(drift["too_few_to_tell"])
        cautions.append(f"The rows, here or in training, are {TOO_FEW} whether there is drift in {columns}.")
    return cautions


def _named(columns: list[str]) -> str:
    n_more = len(columns) - MOST_NAMED_COLUMNS
    return ", ".join(columns[:MOST_NAMED_COLUMNS]) + (f" and {n_more:,} more" if n_more > 0 else "")


def _defined(scored: Scored, by_metric: dict[str, Any]) -> dict[str, Any]:
    """Without the entries that name a metric for which the model's reply is not enough."""
    lacking = [metric.name for metric in scored.found.metrics if scored.only and metric not in scored.only]
    return {key: value for key, value in by_metric.items() if not any(name in key for name in lacking)}


def _sections(scored: Scored, introduction: str, cautions: list[str]) -> dict[str, list[Block]]:
    found = scored.found
    if scored.only:
        lines = [[metric.title, found.estimates[metric.name]] for metric in scored.only]
        table = Grid("metrics", pd.DataFrame(lines, columns=["Metric", "This model"]), "Brackets hold 95% intervals.")
        return {"Summary": [Text(introduction), Bullets(cautions, is_caution=True), table]}
    sections: dict[str, list[Block]] = {
        "Summary": [Text(introduction), *summary_blocks(found, cautions)],
        "Performance": performance_blocks(found),
        "Subgroups": subgroup_blocks(found),
    }
    if scored.shifts is not None:
        notes = Bullets([finding.message for finding in scored.cohort.findings])
        sections["Drift"] = [Grid("drift", scored.shifts, DRIFT_CAPTION), notes]
    return sections


def _measured(scored: Scored, indexes: dict[str, float], files: dict[str, str]) -> Entry:
    drifts = {f"drift.{name}": index for name, index in list(indexes.items())[:MOST_LOGGED_COLUMNS]}
    return Entry(metrics=_defined(scored, logged_scores(scored.found)) | drifts, files=files)


def _withheld(about: dict[str, Any], introduction: str) -> Entry:
    reason = f"They are about fewer than {FEWEST_SUMMARISED_SUBJECTS} subjects, so their scores are not stored."
    blocks: list[Block] = [Text(f"{introduction} {reason}"), Grid("cohort", pd.DataFrame([about]), "What was scored.")]
    page = Document(page_title(about, "evaluation on"), {"Summary": blocks})
    return Entry(files=page.files())


def _log(store: Store, version: ModelVersion, scored: Scored, about: dict[str, Any], entry: Entry) -> Run:
    """A run of its own, to which a tag of the version points."""
    found = scored.found
    n_rows = len(found.outcomes)
    experiment = store.experiment(version.name, found.task.target.name)
    tags = {KIND_TAG: "evaluation", "tabtrial.model": version.name, VERSION_TAG: version.version}
    where = f"{about['cohort']}, {about['date']}"
    run = store.start_run(experiment, f"evaluation of version {version.version} on {where}", tags)
    params = {"rows": n_rows, "cohort": about["cohort"]} | dataclasses.asdict(scored.left_out)
    store.log(run, dataclasses.replace(entry, params=params))
    store.end_run(run)
    score = f"{found.metric.name} {found.estimates[found.metric.name]}" if entry.metrics else "no stored score"
    link = f"{score} on {n_rows} rows of {where}"
    Registry(store, version.name).tag(version, {f"tabtrial.evaluation.{run.info.run_id}": link})
    return run

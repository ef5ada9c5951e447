"""`evaluate`: a registered model on an external or later cohort."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import EvaluateOptions
from tabtrial.data.cohort import Cohort, read_further_rows
from tabtrial.data.drift import drift
from tabtrial.data.findings import Finding
from tabtrial.data.fingerprint import fingerprint
from tabtrial.data.provenance import Provenance, RowMatcher
from tabtrial.evaluation.assessment import Assessment, assess
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.metrics import recorded_metric
from tabtrial.predictor.errors import InputError
from tabtrial.records.scores import intervals_of, logged_scores, report_path
from tabtrial.registry import version_facts
from tabtrial.registry.contest import ONLY_TRAINING_ROWS
from tabtrial.report.document import Block, Bullets, Document, Grid, Text
from tabtrial.report.performance import performance_blocks, plain_words, size_caution, subgroup_blocks, summary_blocks
from tabtrial.tracking import packaging
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.registry import ModelVersion, Registry, resolve
from tabtrial.tracking.store import KIND_TAG, VERSION_TAG, Run, Store
from tabtrial.training.fitting import Baselines

MOST_NAMED_COLUMNS = 12
# The columns that drifted most get a metric each.
MOST_LOGGED_COLUMNS = 50
DRIFT_CAPTION = (
    "The population stability index of each column: from 0.1 is moderate and from 0.25 large, if beyond chance."
)


def evaluate(model: str, data: Any, options: EvaluateOptions) -> dict[str, Any]:
    """Score the rows that the version is not known to have seen, measure their drift, and log both."""
    store = Store()
    uri, version = resolve(store, model)
    if version is None:
        raise InputError("An evaluation is linked to a registered version. Give a name, or models:/NAME/VERSION.")
    predictor = packaging.load_model(store, uri)
    reference = packaging.read_document(store, uri, version_facts.REFERENCE_FILE)
    linear = packaging.load_model(store, uri, version_facts.LINEAR_FOLDER)
    baselines = Baselines(linear, np.array(reference["constant"]))
    provenance = version_facts.read_provenance(store, version)

    usual_group = provenance.settings["group"] if provenance else None
    cohort = _unseen(read_further_rows(data, options, predictor, usual_group), provenance)
    found = assess(
        scorer_of(predictor, cohort.values, cohort.outcomes),
        recorded_metric(version_facts.metric_of(store, version), cohort.outcomes.task),
        baselines.scorers(cohort.values, cohort.outcomes),
        cohort.frame,
        predictor.interval_radius,
    )
    shifts = drift(predictor.schema, reference["drift"], cohort.values)
    indexes = dict(zip(shifts["Column"], shifts["Stability index"].tolist(), strict=True))
    drifted = shifts["Column"][shifts["Drift"] != "none"].tolist()

    introduction = f"Version {version.version} of {version.name} was scored on {len(cohort.outcomes):,} further rows."
    cautions = [finding.message for finding in cohort.findings if finding.severity != "note"] + size_caution(found)
    if drifted:
        cautions.append(f"These columns have drifted from training: {', '.join(drifted[:MOST_NAMED_COLUMNS])}.")
    files = _document(version, [Text(introduction), *summary_blocks(found, cautions)], found, cohort, shifts).files()
    run = _log(store, version, found, cohort, indexes, files)
    return {
        "name": version.name,
        "version": int(version.version),
        "run_id": run.info.run_id,
        "rows": len(cohort.outcomes),
        "test": found.scores,
        "intervals": intervals_of(found),
        "coverage": found.coverage and dataclasses.asdict(found.coverage),
        "drift": indexes,
        "drifted": drifted,
        "summary": [introduction, *plain_words(found)],
        "cautions": cautions,
        "report": report_path(store, run, files["report.html"]),
    }


def _unseen(cohort: Cohort, provenance: Provenance | None) -> Cohort:
    matcher = RowMatcher(cohort.raw, cohort.outcomes.units)
    if provenance is None or not matcher.starts_with(provenance):
        return cohort
    is_seen = ~matcher.unseen_by(provenance)
    if np.count_nonzero(~is_seen) < 2:
        raise InputError(ONLY_TRAINING_ROWS)
    seen = f"the {is_seen.sum():,} rows that were trained on, or whose groups were,"
    return cohort.without(
        is_seen, Finding("training_rows", f"This is the training table: {seen} are not scored.", "warning")
    )


def _document(
    version: ModelVersion, summary: list[Block], found: Assessment, cohort: Cohort, shifts: pd.DataFrame
) -> Document:
    sections: dict[str, list[Block]] = {
        "Summary": summary,
        "Performance": performance_blocks(found),
        "Subgroups": subgroup_blocks(found),
        "Drift": [Grid("drift", shifts, DRIFT_CAPTION), Bullets([finding.message for finding in cohort.findings])],
    }
    return Document(f"{version.name} version {version.version}: evaluation", sections)


def _log(
    store: Store,
    version: ModelVersion,
    found: Assessment,
    cohort: Cohort,
    indexes: dict[str, float],
    files: dict[str, str],
) -> Run:
    """A run of its own, to which a tag of the version points."""
    experiment = store.experiment(version.name, found.task.target.name)
    tags = {KIND_TAG: "evaluation", "tabtrial.model": version.name, VERSION_TAG: version.version}
    run = store.start_run(experiment, f"evaluation of version {version.version}", tags)
    params = {"rows": len(cohort.outcomes), "data_fingerprint": fingerprint(cohort.raw)}
    drifts = {f"drift.{name}": index for name, index in list(indexes.items())[:MOST_LOGGED_COLUMNS]}
    store.log(run, Entry(params, logged_scores(found) | drifts, files=files))
    store.end_run(run)
    link = f"{found.metric.name} {found.estimates[found.metric.name]} on {len(cohort.outcomes)} rows"
    Registry(store, version.name).tag(version, {f"tabtrial.evaluation.{run.info.run_id}": link})
    return run

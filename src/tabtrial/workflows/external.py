"""`evaluate`: a registered model on an external or later cohort."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import EvaluateOptions
from tabtrial.data.cohort import Cohort, read_cohort
from tabtrial.data.copies import record_ids
from tabtrial.data.drift import drift
from tabtrial.data.findings import Finding
from tabtrial.data.fingerprint import fingerprint
from tabtrial.data.subjects import joined
from tabtrial.evaluation.assessment import CONSTANT, LINEAR, assess
from tabtrial.evaluation.lineage import Descent
from tabtrial.evaluation.metrics import choose_metric
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.model import Predictor
from tabtrial.report.document import Bullets, Document, Grid, Text
from tabtrial.report.performance import (
    evaluation_summary,
    performance_blocks,
    plain_words,
    size_caution,
    subgroup_blocks,
)
from tabtrial.tracking import packaging
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.registry import ModelVersion, Registry, resolve
from tabtrial.tracking.store import KIND_TAG, Store
from tabtrial.workflows import dossier
from tabtrial.workflows.fitting import constant_scorer, scored
from tabtrial.workflows.publishing import LINEAR_FOLDER, REFERENCE_FILE, intervals_of, logged_scores, report_path


def unseen_cohort(
    store: Store, versions: list[ModelVersion], predictor: Predictor, data: Any, options: EvaluateOptions
) -> Cohort:
    """The table's rows, less those that any of the versions is known to have been trained on."""
    lineages = list(filter(None, (dossier.read_lineage(store, version) for version in versions)))
    usual_group = lineages[0].settings["group"] if lineages else None
    cohort = read_cohort(
        data, options, predictor.schema, predictor.target, options.group, options.subgroups, usual_group
    )
    if len(set(cohort.units.tolist())) == len(cohort.y):
        cohort.units = record_ids(pd.DataFrame(cohort.values), cohort.y)
        cohort.subjects = joined(cohort.subjects, cohort.units)
    seen, descent = np.zeros(len(cohort.y), bool), Descent(cohort.raw, cohort.units)
    for lineage in filter(descent.continues, lineages):
        seen |= ~descent.unseen_by(lineage)
    if seen.sum() > len(seen) - 2:
        raise InputError("These are the rows that the model was trained on. Give rows that it has not seen.")
    if seen.any():
        message = (
            f"This is the training table: the {seen.sum():,} rows that were trained on, "
            "or whose groups were, are not scored."
        )
        cohort.findings.append(Finding("training_rows", message, "warning"))
    return cohort.subset(~seen)


def evaluate(model: str, data: Any, options: EvaluateOptions) -> dict[str, Any]:
    store = Store()
    uri, version = resolve(store, model)
    if version is None:
        raise InputError("An evaluation is linked to a registered version. Give a name, or models:/NAME/VERSION.")
    predictor, linear = packaging.load_model(store, uri), packaging.load_model(store, uri, LINEAR_FOLDER)
    reference = packaging.read_document(store, uri, REFERENCE_FILE)
    cohort = unseen_cohort(store, [version], predictor, data, options)
    constant = constant_scorer(predictor, np.array(reference["constant"]), cohort.y)
    baselines = {CONSTANT: constant, LINEAR: scored(linear, cohort.values, cohort.y)}
    scorer, metric = (
        scored(predictor, cohort.values, cohort.y),
        choose_metric(dossier.metric_of(store, version), predictor.target),
    )
    found = assess(scorer, metric, cohort, baselines, predictor.interval_radius)
    shifts = drift(predictor.schema, reference["drift"], cohort.values)
    drifted = shifts["Column"][shifts["Drift"] != "none"].tolist()
    cautions = [finding.message for finding in cohort.findings if finding.severity != "note"] + size_caution(found)
    cautions += [f"These columns have drifted from training: {', '.join(drifted[:12])}."] * bool(drifted)
    intro = f"Version {version.version} of {version.name} was scored on {len(cohort.y):,} further rows."
    caption = (
        "The population stability index of each column: from 0.1 is moderate and from 0.25 large, if beyond chance."
    )
    sections: dict[str, Any] = {
        "Summary": [Text(intro), *evaluation_summary(found, cautions)],
        "Performance": performance_blocks(found),
        "Subgroups": subgroup_blocks(found),
        "Drift": [Grid("drift", shifts, caption), Bullets([finding.message for finding in cohort.findings])],
    }
    files = Document(f"{version.name} version {version.version}: evaluation", sections).files()

    tags = {KIND_TAG: "evaluation", "tabtrial.model": version.name, "tabtrial.version": version.version}
    run = store.start_run(
        store.experiment(version.name, predictor.target.name), f"evaluation of version {version.version}", tags
    )
    indexes = dict(zip(shifts["Column"], shifts["Stability index"].tolist(), strict=True))
    metrics = logged_scores(found, "test") | {f"drift.{name}": index for name, index in list(indexes.items())[:50]}
    store.log(run, Entry({"rows": len(cohort.y), "data_fingerprint": fingerprint(cohort.raw)}, metrics, files=files))
    store.end_run(run)
    link = f"{metric} {found.estimates[metric]} on {len(cohort.y)} rows"
    Registry(store, version.name).tag(version, {f"tabtrial.evaluation.{run.info.run_id}": link})
    return {
        "name": version.name,
        "version": int(version.version),
        "run_id": run.info.run_id,
        "rows": len(cohort.y),
        "test": found.scores,
        "intervals": intervals_of(found),
        "coverage": found.coverage and dataclasses.asdict(found.coverage),
        "drift": indexes,
        "drifted": drifted,
        "summary": [intro, *plain_words(found)],
        "cautions": cautions,
        "report": report_path(store, run, files["report.html"]),
    }

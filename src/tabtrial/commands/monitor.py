"""`monitor`: drift in the columns and the predictions of rows that have no outcome yet."""

import time
from typing import Any

from tabtrial.config import MonitorOptions
from tabtrial.data.drift import TOO_FEW
from tabtrial.data.fingerprint import fingerprint
from tabtrial.data.monitoring import DRIFTED, column_findings, prediction_findings, read_batch
from tabtrial.data.reading import RawTable, read_table
from tabtrial.data.subjects import subjects_by_name
from tabtrial.data.table import named_columns
from tabtrial.predictor.errors import InputError
from tabtrial.records.scores import report_path
from tabtrial.registry import version_facts
from tabtrial.report import monitoring
from tabtrial.report.cohorts import cohort_name
from tabtrial.report.console import Console
from tabtrial.tracking import packaging
from tabtrial.tracking.datasets import log_dataset
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.registry import ModelVersion, Registry, resolve
from tabtrial.tracking.store import KIND_TAG, PARENT_TAG, VERSION_TAG, Run, Store

# The first so many of the model's columns get a metric each, the same ones in every batch.
MOST_LOGGED_COLUMNS = 500
# The kind of the run that holds a version's batches, and a step of each metric for each of them.
HISTORY = "monitoring"


def monitor(model: str, data: Any, options: MonitorOptions, console: Console) -> dict[str, Any]:
    """Compare a batch with the version's training rows, and log what was found."""
    store = Store()
    uri, version = resolve(store, model)
    if version is None:
        raise InputError("Monitoring is linked to a registered version. Give a name, or models:/NAME/VERSION.")
    predictor = packaging.load_model(store, uri)
    schema = predictor.schema
    reference = packaging.read_document(store, uri, version_facts.REFERENCE_FILE)

    raw = read_table(data, options, schema.columns)
    subjects = subjects_by_name(raw.frame, _group(store, version, raw, options))
    batch = read_batch(schema, raw.frame, raw.declared.hints(options), subjects)
    console.notices([*raw.findings, *batch.notices])
    columns = column_findings(schema, reference["drift"], batch, named_columns(raw, options.allow, "column in --allow"))
    predictions = prediction_findings(predictor, reference.get("outputs", {}), batch)
    cohort = cohort_name(options.cohort, raw.declared.source, subjects)
    found = _result(version, cohort, len(raw.frame), columns, predictions)

    files = monitoring.page(found).files()
    metrics = _metrics(found, schema.names[:MOST_LOGGED_COLUMNS])
    run = _start_run(store, version, store.experiment(version.name, predictor.target.name), metrics)
    params = {"rows": found["rows"], "cohort": cohort}
    store.log(run, Entry(params, metrics, tags={"tabtrial.drift": found["status"]}, files=files))
    # The digest of a few rows would confirm a guess at them.
    if batch.is_measured:
        log_dataset(store, run, raw.declared.source, raw.frame, fingerprint(raw.frame), "monitoring")
    store.end_run(run)
    return found | {"run_id": run.info.run_id, "report": report_path(store, run, files["report.html"])}


def _group(store: Store, version: ModelVersion, raw: RawTable, options: MonitorOptions) -> str | None:
    """The column of --group, or else the one that training was grouped by, if these rows have it."""
    if options.group:
        return named_columns(raw, (options.group,), "group column")[0]
    provenance = version_facts.read_provenance(store, version)
    usual = provenance.settings["group"] if provenance else None
    return usual if usual in raw.frame else None


def _result(
    version: ModelVersion,
    cohort: str,
    n_rows: int,
    columns: dict[str, dict[str, Any]],
    predictions: dict[str, dict[str, Any]],
) -> dict[str, Any]:
    columns = dict(sorted(columns.items(), key=lambda item: -(item[1]["index"] or 0)))
    drifted = [name for name, line in columns.items() if line["drift"] in DRIFTED]
    have_predictions_drifted = any(line["drift"] in DRIFTED for line in predictions.values())
    n_unsure = sum(line["drift"] == TOO_FEW for line in columns.values())
    status = "none"
    if drifted or have_predictions_drifted:
        status = "drift"
    elif 2 * n_unsure >= len(columns):
        status = TOO_FEW
    found = {
        "name": version.name,
        "version": int(version.version),
        "cohort": cohort,
        "date": time.strftime("%Y-%m-%d"),
        "rows": n_rows,
        "status": status,
        "drifted": drifted,
        "predictions_drifted": have_predictions_drifted,
        "columns": columns,
        "predictions": predictions,
    }
    return found | {"summary": monitoring.summary(found)}


def _metrics(found: dict[str, Any], names: tuple[str, ...]) -> dict[str, float]:
    metrics = {
        "rows": found["rows"],
        "drifted_columns": len(found["drifted"]),
        "predictions_drifted": int(found["predictions_drifted"]),
    }
    metrics |= {f"mean.{name}": line["now"] for name, line in found["predictions"].items()}
    metrics |= {f"drift.{name}": found["columns"][name]["index"] for name in names}
    return {key: value for key, value in metrics.items() if value is not None}


def _start_run(store: Store, version: ModelVersion, experiment: str, metrics: dict[str, float]) -> Run:
    """The batch's run, below the version's history, to which its metrics are added as the next step."""
    tags = {"tabtrial.model": version.name, VERSION_TAG: version.version}
    condition = f"tags.`{KIND_TAG}` = '{HISTORY}' and tags.`{VERSION_TAG}` = '{version.version}'"
    # Two schedulers at once must not make two histories, or take the same step.
    with Registry(store, version.name).locked():
        history = next(store.runs(experiment, condition), None)
        if history is None:
            history = store.start_run(
                experiment, f"monitoring of version {version.version}", tags | {KIND_TAG: HISTORY}
            )
        step = int(history.data.metrics.get("batch", 0)) + 1
        series = {key: {step: value} for key, value in (metrics | {"batch": step}).items()}
        store.log(history, Entry(series=series))
        store.end_run(history)
    place = {KIND_TAG: "monitor", PARENT_TAG: history.info.run_id}
    return store.start_run(experiment, f"batch {step}, {time.strftime('%Y-%m-%d')}", tags | place)

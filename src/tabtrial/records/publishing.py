"""The last steps of a run: its model becomes a registered version, and its report is logged."""

import dataclasses
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tabtrial.data.bookkeeping import ledger_of
from tabtrial.predictor.registration import REGISTRATION_FILE
from tabtrial.records.reproduction import rows_to_reproduce
from tabtrial.records.scores import logged_scores, report_path
from tabtrial.registry import version_facts
from tabtrial.registry.blockers import blockers
from tabtrial.registry.gate import Verdict
from tabtrial.registry.ledger_key import sealing_key
from tabtrial.report.document import Document, Text
from tabtrial.report.run_report import SUMMARY, run_report
from tabtrial.report.sentences import model_card, verdict_sentence
from tabtrial.search.selection import leaderboard
from tabtrial.tracking import packaging
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.fresh_process import FreshProcess
from tabtrial.tracking.recorder import Recorder
from tabtrial.tracking.registry import ModelVersion, Registry, location
from tabtrial.tracking.store import VERSION_TAG, Run, Store
from tabtrial.training.testing import TestedModel

MODEL_FOLDER = "model"


@dataclass(frozen=True)
class Published:
    """A registered version, and its report so far. `fault` says why it cannot be served, if it cannot."""

    version: ModelVersion
    fault: str | None
    report: Document


def publish(
    run: TestedModel, registry: Registry, search_run: Run, fresh: FreshProcess, recorder: Recorder
) -> Published:
    """Make the run's one version. Repeating this after a kill completes it, and makes no second one."""
    store = registry.store
    version = next(iter(registry.made_by(search_run.info.run_id)), None)
    source = location(store, version) if version else _log_model(store, search_run, run)
    request, expected = rows_to_reproduce(run.model.predictor, run.setup.cohort, run.setup.table)
    # Another process loads the model meanwhile, which takes as long as all this.
    with ThreadPoolExecutor(1) as background:
        mismatch = background.submit(fresh.mismatch, source, request, expected)
        report = run_report(run)
        against = blockers(run)
        recorder.close("FINISHED")
        fault = mismatch.result()
    # Before the version exists, so that no kill leaves one without its scores.
    store.log(search_run, Entry(metrics=_metrics(run) | {"tracking_cpu_seconds": recorder.cpu_seconds}))
    if fault:
        against = [fault]  # Nothing else matters about a model that cannot be served.
    version = version or _register(run, registry, search_run, source, against)
    registration = {"name": version.name, "version": int(version.version)}
    store.log(search_run, Entry(files={f"{MODEL_FOLDER}/{packaging.DATA_FOLDER}/{REGISTRATION_FILE}": registration}))
    return Published(version, fault, report)


def log_report(run: TestedModel, store: Store, search_run: Run, published: Published, verdict: Verdict) -> str:
    """Log the report with the gate's verdict, and the run's outcome. Returns the report's path."""
    number = int(published.version.version)
    winner = run.model.winner
    sentence = Text(verdict_sentence(number, verdict.promoted, verdict.reason))
    files = published.report.with_block(SUMMARY, sentence).files()
    tags = {"tabtrial.best": winner.record.name, VERSION_TAG: number, "tabtrial.promoted": verdict.promoted}
    # With the data and the options, these are enough to repeat the run and its verdict.
    if sources := run.setup.provenance.split_from:
        tags["tabtrial.split_from"] = ", ".join(map(str, sources))
    if champion := verdict.evidence.get("champion"):
        tags["tabtrial.compared_with"] = champion
    documents = {"leaderboard.json": leaderboard(winner, run.assessment.metric), "weights.json": winner.weights}
    store.log(search_run, Entry(tags=tags, files=documents | files))
    return report_path(store, search_run, files["report.html"])


def _log_model(store: Store, search_run: Run, run: TestedModel) -> str:
    _log_ledger(store, search_run, run)
    model = run.model
    reference = {"drift": model.drift_reference, "constant": model.baselines.constant.tolist()}
    reference["outputs"] = run.output_reference
    documents = {
        version_facts.PROVENANCE_FILE: dataclasses.asdict(run.setup.provenance),
        version_facts.REFERENCE_FILE: reference,
    }
    baselines = {version_facts.LINEAR_FOLDER: model.baselines.linear}
    return packaging.log_model(store, search_run, MODEL_FOLDER, model.predictor, documents, baselines)


def _log_ledger(store: Store, search_run: Run, run: TestedModel) -> None:
    setup = run.setup
    ledger = ledger_of(setup.table, setup.config, setup.split.learned, setup.split.scored, run.assessment.scorer)
    sealed = ledger.sealed(sealing_key(store.folder), version_facts.ledger_owner(setup.provenance))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, version_facts.LEDGER_FILE).write_bytes(sealed)
        store.upload(search_run, Path(scratch))


def _metrics(run: TestedModel) -> dict[str, float]:
    winner = run.model.winner
    selected_on = {f"cv_{name}": value for name, value in winner.record.scores.items()}
    return logged_scores(run.assessment) | selected_on | {"trials": winner.n_trials}


def _register(run: TestedModel, registry: Registry, search_run: Run, source: str, against: list[str]) -> ModelVersion:
    winner = run.model.winner
    tags = {
        "tabtrial.winner": f"{winner.record.name} of {winner.n_trials} trials",
        version_facts.METRIC_TAG: run.assessment.metric.name,
        version_facts.BLOCKERS_TAG: json.dumps(against),
    }
    tags |= {f"test_{name}": f"{value:.6g}" for name, value in run.assessment.scores.items()}
    copy = f"{MODEL_FOLDER}/{packaging.DATA_FOLDER}/{version_facts.TAGS_FILE}"
    registry.store.log(search_run, Entry(files={copy: packaging.with_checksum(tags)}))
    return registry.register(source, search_run.info.run_id, model_card(run), tags)

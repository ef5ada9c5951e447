"""The last steps of a run: its model becomes a registered version, and its report is logged."""

import dataclasses
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tabtrial.data.bookkeeping import ledger_of
from tabtrial.predictor.registration import REGISTRATION_FILE
from tabtrial.records import search_page
from tabtrial.records.reproduction import rows_to_reproduce
from tabtrial.records.scores import logged_scores, report_path
from tabtrial.registry import standing, version_facts
from tabtrial.registry.blockers import blockers
from tabtrial.registry.gate import Verdict
from tabtrial.registry.ledger_key import sealing_key
from tabtrial.report.document import Document, Text
from tabtrial.report.run_report import SUMMARY, run_report
from tabtrial.report.sentences import model_card, verdict_sentence
from tabtrial.search.selection import leaderboard
from tabtrial.tracking import packaging
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.logged_models import list_version
from tabtrial.tracking.markdown import cut, paragraphs, rewritten
from tabtrial.tracking.recorder import Recorder
from tabtrial.tracking.registry import ModelVersion, Registry, location
from tabtrial.tracking.store import BEST_TAG, VERSION_TAG, Run, Store
from tabtrial.tracking.verifying import Verifier
from tabtrial.training.testing import TestedModel

MODEL_FOLDER = "model"
# Leaves room in a version's description for why it is or is not the champion.
MOST_CARD_CHARACTERS = 4200


@dataclass(frozen=True)
class Published:
    """A registered version, and its report so far. `fault` says why it cannot be served, if it cannot."""

    version: ModelVersion
    fault: str | None
    report: Document


def publish(run: TestedModel, registry: Registry, search_run: Run, verifier: Verifier, recorder: Recorder) -> Published:
    """Make the run's one version. Repeating this after a kill completes it, and makes no second one."""
    store = registry.store
    version = next(iter(registry.made_by(search_run.info.run_id)), None)
    source = location(store, version) if version else _log_model(store, search_run, run)
    request, expected = rows_to_reproduce(run.model.predictor, run.setup.cohort, run.setup.table)
    # Another process loads the model meanwhile, which takes as long as all this.
    with ThreadPoolExecutor(1) as background:
        mismatch = background.submit(verifier.mismatch, source, request, expected)
        report = run_report(run)
        against = blockers(run)
        recorder.close("FINISHED")
        fault = mismatch.result()
    # Before the version exists, so that no kill leaves one without its scores.
    if version is None or "trials" not in search_run.data.metrics:
        store.log(search_run, Entry(metrics=_metrics(run) | {"tracking_cpu_seconds": recorder.cpu_seconds}))
    if fault:
        against = [fault]  # Nothing else matters about a model that cannot be served.
    version = version or _register(run, registry, recorder, source, against)
    registration = {"name": version.name, "version": int(version.version)}
    store.log(search_run, Entry(files={f"{MODEL_FOLDER}/{packaging.DATA_FOLDER}/{REGISTRATION_FILE}": registration}))
    scores = [f"test_{name}" for name in run.assessment.scores]
    list_version(store, search_run, version, _about_files(run, version, recorder), scores)
    return Published(version, fault, report)


def log_report(run: TestedModel, recorder: Recorder, published: Published, verdict: Verdict) -> str:
    """Log the report with the gate's verdict, and the run's outcome. Returns the report's path."""
    store = recorder.store
    search_run = store.client.get_run(recorder.search.info.run_id)
    number = int(published.version.version)
    winner = run.model.winner
    sentence = Text(verdict_sentence(number, verdict.promoted, verdict.reason))
    files = published.report.with_block(SUMMARY, sentence).files()
    tags = {BEST_TAG: winner.record.name, VERSION_TAG: number, "tabtrial.promoted": verdict.promoted}
    # With the data and the options, these are enough to repeat the run and its verdict.
    if sources := run.setup.provenance.split_from:
        tags["tabtrial.split_from"] = ", ".join(map(str, sources))
    if champion := verdict.evidence.get("champion"):
        tags["tabtrial.compared_with"] = champion
    documents = {"leaderboard.json": leaderboard(winner, run.assessment.metric), "weights.json": winner.weights}
    page = search_page.finished(search_run, run, published.version, verdict, recorder, files)
    store.amend(search_run, dataclasses.replace(page, tags=tags, files=documents | files))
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


def _register(
    run: TestedModel, registry: Registry, recorder: Recorder, source: str, against: list[str]
) -> ModelVersion:
    search_run = recorder.search
    metric = run.assessment.metric.name
    facts = {version_facts.METRIC_TAG: metric, version_facts.BLOCKERS_TAG: json.dumps(against)}
    facts |= {f"test_{name}": f"{value:.6g}" for name, value in run.assessment.scores.items()}
    copy = f"{MODEL_FOLDER}/{packaging.DATA_FOLDER}/{version_facts.TAGS_FILE}"
    registry.store.log(search_run, Entry(files={copy: packaging.with_checksum(facts)}))
    # Each tag takes a line in the table of versions.
    tags = {key: facts[key] for key in (f"test_{metric}", version_facts.METRIC_TAG) if key in facts}
    links = search_page.result_links(run, recorder) if registry.store.has_one_ui else []
    card = cut(paragraphs(" · ".join(links), model_card(run)), MOST_CARD_CHARACTERS)
    return registry.register(source, search_run.info.run_id, rewritten(card, standing.NOT_JUDGED), tags)


def _about_files(run: TestedModel, version: ModelVersion, recorder: Recorder) -> str:
    """The description of the version's line in the Models tab."""
    return paragraphs(
        search_page.headline(run, version, recorder),
        f"It is registered already: load or serve it as `models:/{version.name}/{version.version}`. Its files are "
        f"among the search's artifacts, in `{MODEL_FOLDER}/`.",
    )

"""After the test: log the model, register it, pass it through the gate, and write the report."""

import dataclasses
import json
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tabtrial.data.cohort import Cohort
from tabtrial.evaluation.assessment import Assessment
from tabtrial.evaluation.lineage import Ancestry
from tabtrial.evaluation.metrics import Scorer
from tabtrial.report.document import Text
from tabtrial.report.facts import RunFacts
from tabtrial.report.performance import plain_words
from tabtrial.report.run_report import run_report
from tabtrial.search.selection import leaderboard
from tabtrial.tracking import packaging
from tabtrial.tracking.entry import Entry
from tabtrial.tracking.fresh_process import FreshProcess
from tabtrial.tracking.recorder import Recorder
from tabtrial.tracking.registry import ModelVersion, Registry, location
from tabtrial.tracking.store import VERSION_TAG, Run, Store, local_path
from tabtrial.workflows import dossier, gate
from tabtrial.workflows.console import Console
from tabtrial.workflows.contest import Contest
from tabtrial.workflows.fitting import Model
from tabtrial.workflows.holdout import Holdout
from tabtrial.workflows.reproduction import rows_to_reproduce
from tabtrial.workflows.result import RunResult
from tabtrial.workflows.workspace import private_folder

REFERENCE_FILE, LINEAR_FOLDER = "reference.json", "linear"
MODEL_FOLDER = "model"


def logged_scores(found: Assessment, prefix: str) -> dict[str, float]:
    scores = {f"{prefix}_{name}": value for name, value in found.scores.items()}
    for name in found.scores:
        scores |= {
            f"{prefix}_{name}_low": found.estimates[name].low,
            f"{prefix}_{name}_high": found.estimates[name].high,
        }
    return scores | ({f"{prefix}_coverage": found.coverage.value} if found.coverage else {})


def intervals_of(found: Assessment) -> dict[str, list[float]]:
    ends = {name: [float(found.estimates[name].low), float(found.estimates[name].high)] for name in found.scores}
    return {name: pair for name, pair in ends.items() if math.isfinite(sum(pair))}


def report_path(store: Store, run: Run, page: str) -> str:
    """The logged page itself where the store is local, else a private copy."""
    if not (path := local_path(f"{run.info.artifact_uri}/report.html")):
        path = private_folder(store.folder) / f"report-{run.info.run_id}.html"
        path.write_text(page, encoding="utf-8")
    return str(path)


@dataclass
class Publisher:
    store: Store
    run: Run
    facts: RunFacts
    holdout: Holdout
    ancestry: Ancestry
    console: Console

    def publish(
        self, model: Model, cohort: Cohort, scorer: Scorer, fresh: FreshProcess, recorder: Recorder
    ) -> RunResult:
        """Make the run's one version. Repeating this after a kill completes it, and makes no second one."""
        facts = self.facts
        registry = Registry(self.store, facts.name)
        version = next(iter(registry.made_by(self.run.info.run_id)), None)
        source = location(self.store, version) if version else self._log_model(model, MODEL_FOLDER)
        with ThreadPoolExecutor(1) as background:
            mismatch = background.submit(
                fresh.mismatch, source, *rows_to_reproduce(facts.predictor, cohort, facts.table)
            )
            document = run_report(facts)
            against = gate.blockers(facts.predictor, facts.assessment, facts.findings, facts.config)
            recorder.close("FINISHED")
            broken = mismatch.result()
        self._log_scores(recorder)
        version = version or self._register(registry, source, [broken] if broken else against)
        had_champion = registry.champion()
        verdict = self._judge(registry, version, cohort, scorer, broken)
        if verdict.promoted and had_champion:
            self.console.say(gate.restart_notice(facts.name))
        result = self._result(version, verdict)
        document.sections["Summary"].append(Text(result.verdict))
        files = document.files()
        result.report = report_path(self.store, self.run, files["report.html"])
        outcome = {"tabtrial.best": result.best, VERSION_TAG: result.version, "tabtrial.promoted": result.promoted}
        documents = {"leaderboard.json": result.leaderboard, "weights.json": result.weights, **files}
        self.store.log(self.run, Entry(tags=outcome, files=documents))
        return result

    def _log_scores(self, recorder: Recorder) -> None:
        """Before the version exists, so that no kill leaves one without its scores."""
        facts = self.facts
        metrics = logged_scores(facts.assessment, "test")
        metrics |= {key: value for key, value in facts.winner.record.metrics.items() if key.startswith("cv_")}
        metrics |= {"trials": facts.n_trials, "tracking_cpu_seconds": recorder.cpu_seconds}
        self.store.log(self.run, Entry(metrics=metrics))

    def _register(self, registry: Registry, source: str, against: list[str]) -> ModelVersion:
        facts = self.facts
        tags = {
            "tabtrial.winner": f"{facts.winner.record.name} of {facts.n_trials} trials",
            dossier.METRIC_TAG: facts.plan.metric,
            dossier.BLOCKERS_TAG: json.dumps(against),
        }
        tags |= {f"test_{name}": f"{value:.6g}" for name, value in facts.assessment.scores.items()}
        self.store.log(
            self.run,
            Entry(files={f"{MODEL_FOLDER}/{packaging.DATA_FOLDER}/{dossier.TAGS_FILE}": packaging.with_checksum(tags)}),
        )
        return registry.register(source, self.run.info.run_id, facts.model_card(), tags)

    def _log_model(self, model: Model, path: str) -> str:
        reference = {"drift": model.drift_reference, "constant": model.constant.tolist()}
        documents = {dossier.LINEAGE_FILE: dataclasses.asdict(self.holdout.lineage), REFERENCE_FILE: reference}
        return packaging.log_model(
            self.store, self.run, path, model.predictor, documents, {LINEAR_FOLDER: model.linear}
        )

    def _judge(
        self, registry: Registry, version: ModelVersion, cohort: Cohort, scorer: Scorer, broken: str | None
    ) -> gate.Verdict:
        facts, lineage = self.facts, self.holdout.lineage
        if broken:
            registry.tag(version, {gate.REASON_TAG: broken})
            return gate.Verdict(False, broken)
        positions = None if lineage.test_file_fingerprint else self.holdout.test
        contest = Contest(facts.predictor, facts.plan.metric, scorer, cohort, lineage, self.ancestry, positions)
        n_judged = 1 + sum(
            self._shares_test_rows(other) for other in registry.versions() if other.version != version.version
        )
        registry.tag(version, {f"{gate.GATE_TAG}versions_judged": n_judged})
        note = f"; these test rows have now judged {n_judged} versions" if n_judged > 1 else ""
        return gate.judge(registry, version, contest, "run", note)

    def _shares_test_rows(self, other: ModelVersion) -> bool:
        if (theirs := dossier.intact_lineage(self.store, other)) is None:
            return False
        if theirs.test_file_fingerprint:
            return theirs.test_file_fingerprint == self.holdout.lineage.test_file_fingerprint
        test = self.holdout.test
        return self.ancestry.continues(theirs) and bool(theirs.was_tested()[test[test < theirs.n_rows]].any())

    def _result(self, version: ModelVersion, verdict: gate.Verdict) -> RunResult:
        facts, table, found = self.facts, self.facts.table, self.facts.assessment
        target, record, is_binary = table.target, facts.winner.record, table.target.task == "binary"
        return RunResult(
            name=facts.name,
            run_id=self.run.info.run_id,
            task=target.task,
            classes=target.classes,
            positive=target.classes[target.positive] if is_binary else None,
            rows={"train": len(facts.train), "test": len(found.scorer.y)},
            features={name: table.columns[name].kind for name in table.features},
            ignored=table.ignored,
            trials=facts.n_trials,
            best=record.name,
            weights=facts.winner.weights,
            cv={key.removeprefix("cv_"): value for key, value in record.metrics.items() if key.startswith("cv_")},
            test=found.scores,
            intervals=intervals_of(found),
            threshold=facts.predictor.threshold if is_binary else None,
            version=int(version.version),
            promoted=verdict.promoted,
            reason=verdict.reason,
            report="",
            seconds=0.0,
            leaderboard=leaderboard(facts.winner, facts.plan.metric),
            findings=[finding.as_record() for finding in facts.findings],
            summary=[facts.what_won(), *plain_words(found)],
            cautions=facts.cautions(),
        )

"""Scoring a registered version on further rows, less those that it is known to have seen."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.config import CellOptions, EvaluateOptions, TableOptions
from tabtrial.data.cohort import UNLIKE_TRAINING, Cohort, read_cohort, read_further_rows
from tabtrial.data.drift import drift
from tabtrial.data.encoding import fit_schema
from tabtrial.data.findings import Finding, counted
from tabtrial.data.history import NOT_OURS, History
from tabtrial.data.table import load_table
from tabtrial.evaluation.assessment import CONSTANT, Assessment, Expected, assess
from tabtrial.evaluation.predictions import constant_scorer, scorer_of
from tabtrial.metrics import METRICS, recorded_metric
from tabtrial.metrics.base import Metric
from tabtrial.notation import number
from tabtrial.predictor.errors import InputError
from tabtrial.registry import version_facts
from tabtrial.registry.comparison import METRIC_OF_DECISIONS
from tabtrial.registry.contest import ONLY_TRAINING_ROWS
from tabtrial.tracking import packaging
from tabtrial.tracking.registry import ModelVersion, location
from tabtrial.tracking.store import TARGET_TAG, Store
from tabtrial.training.fitting import Baselines


@dataclass(frozen=True)
class LeftOut:
    """The rows that were not scored: those that the version learned from, and further rows of its subjects."""

    seen_rows: int = 0
    seen_subjects: int = 0
    # Whether the rows that were scored are known to be new to it.
    checked: bool = False


@dataclass(frozen=True)
class Scored:
    """A version's assessment on a cohort. Another tool's model has no training data to measure `shifts` from."""

    cohort: Cohort
    found: Assessment
    left_out: LeftOut
    shifts: pd.DataFrame | None = None
    # For a model that gives less than tabtrial's own do, no probabilities or no intervals: the metrics that it has.
    only: list[Metric] | None = None


def score(store: Store, version: ModelVersion, data: Any, options: EvaluateOptions) -> Scored:
    """Read the rows as the version does, and assess its predictions for them."""
    if not version_facts.is_ours(store, version):
        return _score_incumbent(store, version, data, options)
    uri = location(store, version)
    predictor = packaging.load_model(store, uri)
    if options.target not in (None, predictor.target.name) or options.positive:
        raise InputError(
            f"This version predicts {predictor.target.name!r}. --target and --positive are for other tools' models."
        )
    reference = packaging.read_document(store, uri, version_facts.REFERENCE_FILE)
    linear = packaging.load_model(store, uri, version_facts.LINEAR_FOLDER)
    baselines = Baselines(linear, np.array(reference["constant"]))
    history = version_facts.read_history(store, version)

    given = read_further_rows(data, options, predictor, history.setting("group"), history.weights)
    cohort, left_out = _unseen(given, history)
    scorer = scorer_of(predictor, cohort.values, cohort.outcomes)
    found = assess(
        scorer,
        recorded_metric(version_facts.metric_of(store, version), cohort.outcomes.task),
        baselines.scorers(cohort.values, cohort.outcomes),
        cohort.frame,
        predictor.bounds(scorer.outputs),
        predictor.threshold,
    ).with_baseline(cohort.baseline, predictor.class_weights)
    assert history.provenance is not None
    n_trained = int(history.provenance.was_trained().sum())
    found = found.expecting(Expected(baselines.constant, n_trained, version_facts.min_sensitivity_of(store, version)))
    if not left_out.checked:
        cohort = _with_findings(cohort, _too_good(store, version, found))
    outcomes = cohort.outcomes
    shifts = drift(predictor.schema, reference["drift"], cohort.values, outcomes.subjects, outcomes.weights)
    return Scored(cohort, found, left_out, shifts)


def _unseen(cohort: Cohort, history: History) -> tuple[Cohort, LeftOut]:
    found = history.find(cohort.given_rows())
    is_seen = found.is_learned | found.is_of_subject
    if is_seen.all():
        raise InputError(ONLY_TRAINING_ROWS)
    if np.count_nonzero(~is_seen) == 1:
        raise InputError(f"Only one row is new, which is too few to tell anything. {ONLY_TRAINING_ROWS}")
    n_learned = int(found.is_learned.sum())
    left_out = LeftOut(n_learned, int(is_seen.sum()) - n_learned, checked=not found.doubt)
    messages = list(found.notes)
    if is_seen.any():
        message = f"Left out {counted(left_out.seen_rows, 'row')} that the model was trained on"
        if left_out.seen_subjects:
            message += f", and {left_out.seen_subjects:,} more of subjects that it was trained on"
        messages.append(f"{message}.")
    if n_of_places := int(np.count_nonzero(found.is_of_place & ~is_seen)):
        messages.append(
            f"Its training had the {history.setting('group')!r} of {counted(n_of_places, 'row')}, so for a new one "
            "these scores may be too good."
        )
    if found.doubt:
        messages.append(_unchecked(found.doubt))
    return _with_findings(cohort.subset(~is_seen), messages), left_out


def _unchecked(doubt: str) -> str:
    return f"The model may have been trained on these rows or their subjects, which would flatter it: {doubt}."


def _too_good(store: Store, version: ModelVersion, found: Assessment) -> list[str]:
    """The one sign of training rows that needs neither their order nor a ledger."""
    metric = found.metric
    try:
        own = float(version_facts.first_tag(store, version, f"test_{metric.name}") or "")
    except ValueError:
        return []
    here = found.estimates[metric.name]
    if not max(metric.as_loss(here.low), metric.as_loss(here.high)) < metric.as_loss(own):
        return []
    before = number(own)
    return [f"Its {metric.name} here is clearly better than the {before} of its own test, as on training rows it is."]


def _with_findings(cohort: Cohort, messages: list[str]) -> Cohort:
    findings = [Finding("training_rows", message, "warning") for message in messages]
    return dataclasses.replace(cohort, findings=[*cohort.findings, *findings])


def _score_incumbent(store: Store, version: ModelVersion, data: Any, options: EvaluateOptions) -> Scored:
    model = version_facts.load_contestant(store, version)
    cohort = _read_without_a_model(store, version, data, options)
    outcomes = cohort.outcomes
    answers = model.answers(cohort)
    metric = METRICS[METRIC_OF_DECISIONS] if answers.are_decisions else recorded_metric(None, outcomes.task)
    baselines = {CONSTANT: constant_scorer(outcomes.task.constant(outcomes), outcomes)}
    found = assess(answers.scorer, metric, baselines, cohort.frame, None).with_baseline(cohort.baseline, None)
    only = None
    if answers.are_decisions:
        only = [each for each in found.metrics if each.needs == "decisions"]
    elif outcomes.task.predicts == "numbers":
        only = found.metrics
    remarks = [f"{remark[0].upper()}{remark[1:]}." for remark in answers.remarks]
    cohort = _with_findings(cohort, [_unchecked(NOT_OURS), *remarks])
    return Scored(cohort, found, LeftOut(), only=only)


def _read_without_a_model(store: Store, version: ModelVersion, data: Any, options: EvaluateOptions) -> Cohort:
    """The rows as a run would read them, since another tool's model does not say how."""
    experiment = store.client.get_experiment_by_name(version.name)
    target = options.target or (experiment and experiment.tags.get(TARGET_TAG))
    if not target:
        raise InputError(
            f"Version {version.version} was not made by tabtrial. Name the column that it predicts with --target."
        )
    cells = {field.name: getattr(options, field.name) for field in dataclasses.fields(CellOptions)}
    roles = TableOptions(
        target=target, positive=options.positive, group=options.group, weights=options.weights, **cells
    )
    table, _ = load_table(data, roles)
    schema = fit_schema(table, np.arange(len(table.outcomes)))
    cohort = read_cohort(
        data, options, schema, table.target, options.group, options.subgroups, weighted_by=options.weights
    )
    # The schema is of these very rows, so its surprises say nothing of the model's training.
    findings = [finding for finding in cohort.findings if finding.code != UNLIKE_TRAINING]
    return dataclasses.replace(cohort, findings=findings)

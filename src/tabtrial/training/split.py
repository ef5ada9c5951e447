"""Choosing the training and test rows of a run."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.config import RunConfig
from tabtrial.data.cohort import Cohort, read_cohort
from tabtrial.data.copies import rows_among
from tabtrial.data.encoding import table_values
from tabtrial.data.findings import Finding, counted
from tabtrial.data.fingerprint import fingerprint
from tabtrial.data.provenance import Provenance, packed
from tabtrial.data.table import Table
from tabtrial.evaluation.splits import Fold, Splitter, is_stratified
from tabtrial.predictor.cells import level_key
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.schema import Schema
from tabtrial.training.design import Design

INHERITED_SPLIT = "inherited_split"


@dataclass(frozen=True)
class Split:
    """Positions in the table. With a test file or nested folds, every row trains and none is `held_out`."""

    train: np.ndarray
    held_out: np.ndarray
    # The table's rows that are scored: all of them under nested folds, and None with a test file.
    scored: np.ndarray | None
    # The options that decided it.
    settings: dict[str, Any]
    # The rows that the registered model learns from: `train`, or all if it is refitted after its test.
    learned: np.ndarray
    is_stratified: bool = False
    findings: tuple[Finding, ...] = ()
    outer_folds: tuple[Fold, ...] = ()


def choose_split(table: Table, config: RunConfig, design: Design, earlier: list[Provenance]) -> Split:
    """`earlier` lists the versions whose split may be inherited, the most important first."""
    rows = np.arange(len(table.outcomes))
    if design.evaluation == "test_file":
        return Split(rows, rows[:0], None, {"group": config.group}, learned=rows)
    if design.evaluation == "nested":
        folds = Splitter(table.outcomes, seed=config.seed).outer_folds(design.n_outer_folds)
        scored = np.sort(np.concatenate([test for _, test in folds]))
        return Split(rows, rows[:0], scored, {"group": config.group}, learned=rows, outer_folds=tuple(folds))
    settings = {"group": config.group, "time": config.time, "test_size": design.test_share}
    inherited = next((old for old in earlier if old.settings == settings and table.matcher.starts_with(old)), None)
    splitter = Splitter(table.outcomes, table.times, config.seed)
    train, test = splitter.hold_out(design.test_share, inherited.was_tested() if inherited else None)
    findings = []
    if inherited and not config.time:
        message = f"The first {inherited.n_rows:,} rows keep the side of the split that an earlier version gave them."
        findings.append(Finding(INHERITED_SPLIT, message))
    if n_unused := len(rows) - len(train) - len(test):
        message = (
            f"The search and its test leave out {counted(n_unused, 'row')} from after the test period began, "
            "whose groups are in training."
        )
        findings.append(Finding("late_rows", message, "warning"))
    learned = rows if design.is_refitted else train
    return Split(train, test, test, settings, learned, is_stratified(table.outcomes, [test]), tuple(findings))


def cohort_to_score(table: Table, split: Split, schema: Schema, config: RunConfig) -> Cohort:
    """The test rows, read as the model will read them."""
    if split.scored is None:
        return _test_file(table, split, schema, config)
    return Cohort(
        values=table_values(table, schema, split.scored),
        outcomes=table.outcomes[split.scored],
        frame=table.frame[list(config.subgroups)].iloc[split.scored],
        findings=[],
        raw=table.raw.iloc[split.scored],
        schema=schema,
        hints=table.declared.hints(config),
        baseline=table.frame[config.baseline].iloc[split.scored] if config.baseline else None,
    )


def provenance_of(table: Table, split: Split, cohort: Cohort) -> Provenance:
    """The record of these rows that goes with the version."""
    n_rows = len(table.outcomes)
    columns = [table.target.name, *table.features]
    return Provenance(
        n_rows=n_rows,
        columns=columns,
        fingerprint=table.matcher.fingerprint(n_rows, columns),
        trained=packed(split.learned, n_rows),
        tested=packed(split.held_out, n_rows),
        settings=split.settings,
        test_file_fingerprint=fingerprint(cohort.raw) if split.scored is None else None,
    )


def _test_file(table: Table, split: Split, schema: Schema, config: RunConfig) -> Cohort:
    """The rows of --test, less those that copy a training row or share its subject."""
    # --sheet names the training table's sheet.
    options = dataclasses.replace(config, sheet=None)
    cohort = read_cohort(config.test, options, schema, table.target, config.group, config.subgroups)
    is_shared = rows_among(cohort.values, table_values(table, schema, split.train), table.outcomes[split.train])
    for name in cohort.raw.columns.intersection([config.group, *table.identifiers]):
        trained = set(table.raw[name].map(level_key)) - {""}
        is_shared |= cohort.raw[name].map(level_key).isin(trained).to_numpy()
    is_same_table = len(cohort.raw) == len(table.raw) and fingerprint(cohort.raw) == fingerprint(table.raw)
    if is_same_table or np.count_nonzero(~is_shared) < 2:
        raise InputError(
            "The rows of --test are copies of training rows, or have their groups or identifiers, so it would test "
            "nothing. If identifiers only coincide, --drop that column."
        )
    if not is_shared.any():
        return cohort
    n_shared = counted(int(is_shared.sum()), "test row")
    message = f"{n_shared} are copies of training rows or share their subject, and were not scored."
    return cohort.without(is_shared, Finding("shared_test_rows", message, "warning"))

"""Choosing the training and test rows of a run."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.config import RunConfig
from tabtrial.data.bookkeeping import ledger_without_predictions, rows_of
from tabtrial.data.cohort import Cohort, read_cohort
from tabtrial.data.copies import rows_among
from tabtrial.data.encoding import table_values
from tabtrial.data.findings import Finding, counted
from tabtrial.data.fingerprint import digest_of, fingerprint, row_hashes
from tabtrial.data.history import History
from tabtrial.data.linkage import UNPAIRED
from tabtrial.data.provenance import Provenance, packed
from tabtrial.data.recognition import recognise
from tabtrial.data.table import Table
from tabtrial.evaluation.splits import FEWEST_ROWS, Fold, Splitter, is_stratified
from tabtrial.predictor.cells import level_key
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.schema import Schema
from tabtrial.training.design import Design

INHERITED_SPLIT = "inherited_split"
# The champion and the latest version know the side of nearly every old row, and seeking each one's takes time.
MOST_INHERITED = 2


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
    # The versions from which rows took their side.
    inherited_from: tuple[int, ...] = ()

    @property
    def learns_from_scored_rows(self) -> bool:
        """Whether the registered model, unlike those that predicted them, has seen the rows that are scored."""
        return self.scored is not None and len(self.learned) + len(self.scored) > len(self.train) + len(self.held_out)


def choose_split(table: Table, config: RunConfig, design: Design, earlier: list[History]) -> Split:
    """`earlier` lists the versions whose split may be inherited, the most important first."""
    rows = np.arange(len(table.outcomes))
    if design.evaluation == "test_file":
        return Split(rows, rows[:0], None, {"group": config.group}, learned=rows)
    if design.evaluation == "nested":
        folds = Splitter(table.outcomes, seed=config.seed).outer_folds(design.n_outer_folds)
        scored = np.sort(np.concatenate([test for _, test in folds]))
        return Split(rows, rows[:0], scored, {"group": config.group}, learned=rows, outer_folds=tuple(folds))
    settings = {"group": config.group, "time": config.time, "test_size": design.test_share}
    findings = []
    sources: list[int] = []
    if config.time:
        train, test = Splitter(table.outcomes, table.times, config.seed).hold_out(design.test_share)
    else:
        alike = [old for old in earlier if old.provenance and old.provenance.settings == settings]
        known, was_tested, sources = _inherited_sides(table, config, alike)
        # The splitter takes the rows whose side is known first.
        order = np.concatenate([known, np.setdiff1d(rows, known, assume_unique=True)])
        parts = Splitter(table.outcomes[order], seed=config.seed).hold_out(design.test_share, was_tested)
        train, test = (np.sort(order[part]) for part in parts)
        if len(known):
            message = f"{counted(len(known), 'row')} keep the side of the split that an earlier version gave them."
            findings.append(Finding(INHERITED_SPLIT, message))
    if n_unused := len(rows) - len(train) - len(test):
        message = (
            f"The search and its test leave out {counted(n_unused, 'row')} from after the test period began, "
            "whose groups are in training."
        )
        findings.append(Finding("late_rows", message, "warning"))
    learned = rows if design.is_refitted else train
    is_even = is_stratified(table.outcomes, [test])
    return Split(train, test, test, settings, learned, is_even, tuple(findings), inherited_from=tuple(sources))


def _inherited_sides(
    table: Table, config: RunConfig, earlier: list[History]
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The positions of the rows that earlier versions had, which of those they held out, and those versions."""
    rows = rows_of(table, config)
    is_known = np.zeros(len(rows), bool)
    was_tested = np.zeros(len(rows), bool)
    sources = []
    for old in earlier[:MOST_INHERITED]:
        assert old.provenance is not None
        partners = old.find(rows).partners
        is_news = (partners != UNPAIRED) & ~is_known
        was_tested[is_news] = old.provenance.was_tested()[partners[is_news]]
        is_known |= is_news
        if is_news.any():
            # An interrupted run is no version, but may have inherited from some.
            sources += [old.version] if old.version else old.provenance.split_from
        if is_known.all():
            break
    # A few rows that were picked out of an old table could all lie on one side.
    if is_known.all() and min(was_tested.sum(), (~was_tested).sum()) < FEWEST_ROWS:
        return np.zeros(0, int), was_tested[:0], []
    return np.flatnonzero(is_known), was_tested[is_known], sources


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
        weighted_by=config.weights,
    )


def provenance_of(table: Table, split: Split, cohort: Cohort, weights: str | None) -> Provenance:
    """The record of these rows that goes with the version."""
    n_rows = len(table.outcomes)
    columns = [*table.target.columns, *table.features]
    hashes = row_hashes(table.raw[columns])
    return Provenance(
        n_rows=n_rows,
        columns=columns,
        fingerprint=digest_of(hashes),
        trained=packed(split.learned, n_rows),
        tested=packed(split.held_out, n_rows),
        settings=split.settings,
        test_file_fingerprint=fingerprint(cohort.raw) if split.scored is None else None,
        unordered_fingerprint=digest_of(np.sort(hashes)),
        split_from=list(split.inherited_from),
        weights=weights,
    )


def _test_file(table: Table, split: Split, schema: Schema, config: RunConfig) -> Cohort:
    """The rows of --test, less the training rows, also corrected ones, and those of their subjects."""
    # --sheet and --query are about the training table.
    options = dataclasses.replace(config, sheet=None, query=None)
    cohort = read_cohort(
        config.test, options, schema, table.target, config.group, config.subgroups, usual_weights=config.weights
    )
    is_shared = rows_among(cohort.values, table_values(table, schema, split.train), table.outcomes[split.train])
    for name in cohort.raw.columns.intersection([config.group, config.id, *table.identifiers]):
        trained = set(table.raw[name].map(level_key)) - {""}
        is_shared |= cohort.raw[name].map(level_key).isin(trained).to_numpy()
    ledger = ledger_without_predictions(table, config, split.train)
    found = recognise(cohort.given_rows().digests(ledger.digests.values, ledger.digests.keys), ledger)
    is_shared |= found.is_learned
    if found.doubt:
        message = f"The model may have been trained on rows of --test, which would flatter it: {found.doubt}."
        cohort = dataclasses.replace(cohort, findings=[*cohort.findings, Finding("training_rows", message, "warning")])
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

"""Choosing the training and test rows of a run."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from tabtrial.config import RunConfig
from tabtrial.data.cohort import Cohort, read_cohort
from tabtrial.data.copies import rows_among
from tabtrial.data.encoding import table_values
from tabtrial.data.findings import Finding, counted
from tabtrial.data.fingerprint import fingerprint
from tabtrial.data.table import Table
from tabtrial.evaluation.lineage import Ancestry, Lineage
from tabtrial.evaluation.splits import Splitter
from tabtrial.predictor.cells import level_key
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.schema import Schema


@dataclass
class Holdout:
    train: np.ndarray
    # The table's rows that are scored: none with a test file, and all with nested folds.
    test: np.ndarray
    lineage: Lineage
    findings: list[Finding]


def choose_rows(ancestry: Ancestry, config: RunConfig, earlier: list[Lineage]) -> Holdout:
    """`earlier` lists the versions whose split may be inherited, the most important first."""
    table, findings = ancestry.table, []
    rows, settings = (
        np.arange(len(table.y)),
        {"group": config.group, "time": config.time, "test_size": config.test_size},
    )
    if config.nested or config.test is not None:
        return Holdout(
            rows, rows if config.nested else rows[:0], ancestry.lineage(rows, rows[:0], {"group": config.group}), []
        )
    inherited = next((old for old in earlier if old.settings == settings and ancestry.continues(old)), None)
    splitter = Splitter(table.y, table.units, table.times, config.seed)
    train, test = splitter.hold_out(config.test_size, inherited.was_tested() if inherited else None)
    if inherited and not config.time:
        message = f"The first {inherited.n_rows:,} rows keep the side of the split that an earlier version gave them."
        findings.append(Finding("inherited_split", message))
    if n_unused := len(rows) - len(train) - len(test):
        message = f"Left out {counted(n_unused, 'row')} from after the test period began, whose groups are in training."
        findings.append(Finding("late_rows", message, "warning"))
    return Holdout(train, test, ancestry.lineage(train, test, settings), findings)


def held_out_cohort(table: Table, holdout: Holdout, schema: Schema, config: RunConfig) -> Cohort:
    if config.test is None:
        rows = holdout.test
        values, subgroups = table_values(table, schema, rows), table.frame[list(config.subgroups)].iloc[rows]
        units, subjects = table.units[rows], table.subjects[rows]
        return Cohort(
            values,
            table.y[rows],
            units,
            subjects,
            subgroups,
            [],
            table.raw.iloc[rows],
            schema,
            table.declared.hints(config),
        )
    options = dataclasses.replace(config, sheet=None) if config.sheet else config
    cohort = read_cohort(config.test, options, schema, table.target, config.group, config.subgroups)
    shared = rows_among(cohort.values, table_values(table, schema, holdout.train))
    subjects = [name for name in cohort.raw if name == config.group or "identifier" in table.ignored.get(name, "")]
    for name in subjects:
        shared |= cohort.raw[name].map(level_key).isin(set(table.raw[name].map(level_key)) - {""}).to_numpy()
    if shared.sum() > len(shared) - 2 or (
        len(shared) == len(table.y) and fingerprint(cohort.raw) == fingerprint(table.raw)
    ):
        raise InputError(
            "The rows of --test are copies of training rows, or have their groups or identifiers, so it would test "
            "nothing. If identifiers only coincide, --drop that column."
        )
    if shared.any():
        message = (
            f"{counted(int(shared.sum()), 'test row')} are copies of training rows "
            "or share their subject, and were not scored."
        )
        cohort = cohort.subset(~shared)
        cohort.findings.append(Finding("shared_test_rows", message, "warning"))
    holdout.lineage.test_file_fingerprint = fingerprint(cohort.raw)
    return cohort

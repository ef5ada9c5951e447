"""Writing a table's ledger: which columns identify its rows, and which of the others are worth a digest."""

import dataclasses

import numpy as np

from tabtrial.config import TableOptions
from tabtrial.data.digests import GivenRows
from tabtrial.data.identifiers import FEWEST_LABELS, REPEATED, ROW_NUMBER, UNREPEATED_SHARE
from tabtrial.data.ledger import KeyRole, Ledger, outcome_arrays
from tabtrial.data.linkage import spread
from tabtrial.data.names import names_a_person, names_an_identifier
from tabtrial.data.table import Table
from tabtrial.data.weights import WEIGHTS_REASON
from tabtrial.metrics.scorer import Scorer
from tabtrial.privacy import count_subjects

# A ledger has about so many cells at most, of two bytes each, within bounds on its columns.
MOST_CELLS = 20_000_000
FEWEST_COLUMNS = 24
MOST_COLUMNS = 200
# More identifiers than this would recognise no further row.
MOST_KEYS = 4
# Groups that hold more subjects than this on average are places, such as hospitals.
MOST_SUBJECTS_A_GROUP = 2


def rows_of(table: Table, options: TableOptions) -> GivenRows:
    """The table's rows, to be sought in a ledger or written to one."""
    return GivenRows(table.raw, table.cleaned, table.declared.hints(options))


def ledger_of(
    table: Table, options: TableOptions, learned: np.ndarray, scored: np.ndarray | None, scorer: Scorer
) -> Ledger:
    """`scorer` holds honest predictions for the rows at `scored`. That is None if they were a test file's."""
    ledger = ledger_without_predictions(table, options, learned)
    if scored is None:
        scored = ledger.scored
    outputs = scorer.outputs[:, : len(scored)]
    return dataclasses.replace(ledger, scored=scored, outputs=outputs, decisions=scorer.decisions[: len(scored)])


def ledger_without_predictions(table: Table, options: TableOptions, learned: np.ndarray) -> Ledger:
    """Enough to find the table's rows among others."""
    roles = _key_roles(table, options)
    names = _digested_columns(table, roles)
    is_learned = np.zeros(len(table.outcomes), bool)
    is_learned[learned] = True
    return Ledger(
        digests=rows_of(table, options).digests([*table.target.columns, *names], roles),
        key_roles=roles,
        features=[name for name in names if name not in table.ignored],
        learned=is_learned,
        outcomes=outcome_arrays(table.outcomes),
        scored=np.zeros(0, int),
        outputs=np.zeros((0, 0)),
        decisions=np.zeros(0),
    )


def _key_roles(table: Table, options: TableOptions) -> dict[str, KeyRole]:
    roles: dict[str, KeyRole] = {}
    if options.id:
        roles[options.id] = "id"
    if options.group:
        groups = table.cleaned[options.group]
        n_subjects = count_subjects(table.outcomes.subjects[groups.notna().to_numpy()])
        roles[options.group] = "place" if n_subjects > MOST_SUBJECTS_A_GROUP * groups.nunique() else "group"
    # Those that their names give away come first.
    for name in sorted(table.ignored, key=lambda name: not names_an_identifier(name)):
        if name not in roles and len(roles) < MOST_KEYS and (role := _found_role(table, name)):
            roles[name] = role
    return roles


def _found_role(table: Table, name: str) -> KeyRole | None:
    reason = table.ignored[name]
    if reason == ROW_NUMBER:
        return "row number"
    # A dropped identifier still identifies.
    if table.columns[name].kind == "date" or not (name in table.identifiers or names_an_identifier(name)):
        return None
    values = table.cleaned[name]
    if values.nunique() >= UNREPEATED_SHARE * values.count() > 0:
        return "record"
    # A dropped column was never examined, and with few values it may be a category such as `patient_type_id`.
    is_repeated_identifier = reason == REPEATED or values.nunique() >= FEWEST_LABELS
    if is_repeated_identifier and names_an_identifier(name) and names_a_person(name):
        return "subject"
    return None


def _digested_columns(table: Table, roles: dict[str, KeyRole]) -> list[str]:
    """The columns with the most values, features first. Identifiers are no values: an export may hand out new ones."""
    n_rows = len(table.outcomes)
    most = int(np.clip(MOST_CELLS // n_rows, FEWEST_COLUMNS, MOST_COLUMNS))
    useless = {*roles, *table.identifiers}
    # Weights are worked out anew for each extract.
    reasons = (ROW_NUMBER, WEIGHTS_REASON, "empty", "constant")
    useless |= {name for name, reason in table.ignored.items() if reason in reasons}
    names = [name for name in table.columns if name not in useless]
    if len(names) > most:
        sampled = spread(n_rows)
        names.sort(key=lambda name: (name in table.ignored, -len(table.cleaned[name].array[sampled].unique())))
    return names[:most]

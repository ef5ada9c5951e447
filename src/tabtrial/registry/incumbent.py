"""A champion that another tool made: giving it rows in the types that it expects, and reading its reply."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.data.cohort import Cohort
from tabtrial.data.digests import GivenRows
from tabtrial.data.target import read_outcomes
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.cells import FALSE_WORDS, TRUE_WORDS, spelling
from tabtrial.predictor.columns import Kind
from tabtrial.predictor.conventions import NO_HINTS
from tabtrial.predictor.errors import InputError, listed
from tabtrial.predictor.target import Target
from tabtrial.registry.contestants import Answers
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tracking.foreign import ForeignModel

# Probabilities that were rounded for a reply add up to 1 only so closely.
ROUNDING = 0.02
# How a reply may name the column of a class's probability, before the label.
_PREFIX = r"^(?:probability|proba|prob|p)[_ ]"
UNREADABLE = "The model's reply is neither the target's classes, their probabilities, nor a number for each row."
ONLY_DECISIONS = "the model in service gives no probabilities, so its decisions were judged"
UNNAMED_CLASSES = (
    "the reply of the model in service names no classes, so they were read in the order that suits it best"
)


@dataclass(frozen=True)
class Incumbent:
    """Any MLflow model as a contestant. What it predicts is taken to be the cohort's target."""

    model: ForeignModel

    @property
    def target(self) -> None:
        """See `Contestant`."""
        return None

    @property
    def inputs(self) -> dict[str, Kind]:
        """See `Contestant`."""
        return dict.fromkeys(self.model.columns or [], "category")

    def answers(self, cohort: Cohort) -> Answers:
        """See `Contestant`."""
        reply = _as_table(self.model.predict(self._request(cohort)))
        outcomes = cohort.outcomes
        if len(reply) != len(outcomes):
            raise InputError(UNREADABLE)
        if outcomes.task.target.classes:
            return _classes(reply, outcomes)
        numbers = pd.to_numeric(_prediction(reply), errors="coerce").to_numpy(float)
        if outcomes.task.predicts != "numbers" or not np.isfinite(numbers).all():
            raise InputError(UNREADABLE)
        return Answers(Scorer(outcomes, numbers[None]))

    def _request(self, cohort: Cohort) -> pd.DataFrame:
        rows = GivenRows(cohort.raw, {}, cohort.hints)
        outcome_columns = cohort.outcomes.task.target.columns
        # A model that does not name its columns gets those that tabtrial would learn from.
        names = self.model.columns or list(cohort.schema.names)
        # LightGBM writes the spaces in a name as underscores.
        spaced = {name.replace(" ", "_"): name for name in cohort.raw.columns}
        found = {name: rows.own_name(name) or spaced.get(name) for name in names}
        if absent := [name for name, own in found.items() if own in (None, *outcome_columns)]:
            raise InputError(f"The data lacks the column {listed(absent)}, which the model reads.")
        types = self.model.types
        columns = {name: _typed(rows, own, types.get(name)) for name, own in found.items() if own}
        return pd.DataFrame(columns).reset_index(drop=True)


def _typed(rows: GivenRows, name: str, wanted: np.dtype | None) -> pd.Series:
    """A column in the signature's type; or else as pandas would have read it, if it is a file's text."""
    cells = rows.raw[name]
    if wanted is not None and wanted.kind in "UO":
        return cells.map(spelling).astype(object).replace("", np.nan)
    if wanted is not None and wanted.kind == "M":
        return cells if cells.dtype.kind == "M" else pd.to_datetime(rows.column(name), unit="D", errors="coerce")
    if isinstance(cells.dtype, pd.StringDtype) or cells.dtype == object:
        cells = _from_text(rows, name, is_number=wanted is not None)
    if wanted is None or cells.dtype.kind not in "biuf":
        return cells
    is_lossless = wanted.kind == "f" or (cells.astype(float) % 1 == 0).all()
    return cells.astype(wanted) if is_lossless else cells


def _from_text(rows: GivenRows, name: str, is_number: bool) -> pd.Series:
    texts = rows.raw[name].map(spelling).astype(object)
    words = texts.str.lower()
    if words.isin(TRUE_WORDS | FALSE_WORDS if is_number else {"true", "false"}).all():
        return words.isin(TRUE_WORDS)
    values = rows.column(name)
    # A date is cleaned to a number too, but the model knows it as text.
    is_written_as_number = texts[values.notna()].str.fullmatch(r"[^-/:]*|-[^-/:]*|.*e-\d+").all()
    if values.dtype.kind == "f" and is_written_as_number:
        return values.astype(int) if (values % 1 == 0).all() else values
    return texts.mask(texts == "")


def _as_table(reply: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(reply).reset_index(drop=True)
    except (TypeError, ValueError):
        raise InputError(UNREADABLE) from None


def _prediction(reply: pd.DataFrame) -> pd.Series:
    if reply.shape[1] == 1:
        return reply.iloc[:, 0]
    for name in ("prediction", "predictions", "label"):
        if name in reply:
            return reply[name]
    raise InputError(UNREADABLE)


def _codes(labels: pd.Series, target: Target) -> np.ndarray | None:
    """Each label's class, or None unless all are the target's own."""
    try:
        codes = read_outcomes(target, pd.DataFrame({target.name: labels}), NO_HINTS)
    except InputError:
        return None
    return None if np.isnan(codes).any() else codes.astype(int)


def _classes(reply: pd.DataFrame, outcomes: Outcomes) -> Answers:
    target = outcomes.task.target
    numbers = reply.select_dtypes("floating")
    if numbers.shape[1] > 1 and _are_probabilities(numbers.to_numpy().T):
        outputs = numbers.to_numpy(float).T
        outputs = outputs / outputs.sum(axis=0)
        codes = _codes(pd.Series(numbers.columns.map(spelling)).str.replace(_PREFIX, "", regex=True), target)
        if codes is None:
            return _in_unknown_order(outputs, outcomes, are_decisions=False)
        # Classes that the target merges add up.
        return Answers(Scorer(outcomes, np.eye(target.size)[:, codes] @ outputs))
    if target.size == 2 and numbers.shape[1] == 1 and (numbers.iloc[:, 0] % 1 != 0).any():
        risks = numbers.iloc[:, 0].to_numpy(float)
        if _are_probabilities(outputs := np.array([1 - risks, risks])):
            return _in_unknown_order(outputs, outcomes, are_decisions=False)
    calls = _prediction(reply)
    if (codes := _codes(calls, target)) is not None:
        return Answers(Scorer(outcomes, np.eye(target.size)[:, codes]), are_decisions=True, remarks=[ONLY_DECISIONS])
    if calls.dtype.kind in "biuf" and calls.astype(float).isin(range(target.size)).all():
        return _in_unknown_order(np.eye(target.size)[:, calls.astype(int)], outcomes, are_decisions=True)
    raise InputError(UNREADABLE)


def _are_probabilities(outputs: np.ndarray) -> bool:
    return bool((outputs >= 0).all() and np.allclose(outputs.sum(axis=0), 1, atol=ROUNDING))


def _in_unknown_order(outputs: np.ndarray, outcomes: Outcomes, are_decisions: bool) -> Answers:
    """Reading its classes in the wrong order would hand any candidate a win, so it gets the benefit of the doubt."""
    from scipy.optimize import linear_sum_assignment

    n_classes = outcomes.task.target.size
    if len(outputs) != n_classes:
        raise InputError(f"The model predicts {len(outputs)} classes, but the target has {n_classes}.")
    # Laid out class by output: how much more of each output a class's rows get than the others do.
    affinity = np.eye(n_classes)[:, outcomes.values] @ (outputs - outputs.mean(axis=1, keepdims=True)).T
    order = linear_sum_assignment(affinity, maximize=True)[1]
    remarks = [UNNAMED_CLASSES, *([ONLY_DECISIONS] if are_decisions else [])]
    return Answers(Scorer(outcomes, outputs[order]), are_decisions=are_decisions, remarks=remarks)

"""A synthetic registry that is exported month after month, and the gate's contest on it without a store or a search.

The tables, splits, ledgers, matching and comparison are the product's own. Only the learner is a cheap stand-in.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from tabtrial.config import RunConfig
from tabtrial.data.bookkeeping import ledger_of, rows_of
from tabtrial.data.encoding import fit_schema
from tabtrial.data.history import History
from tabtrial.data.ledger import Ledger
from tabtrial.data.table import load_table
from tabtrial.metrics import METRICS
from tabtrial.metrics.scorer import Scorer
from tabtrial.registry.comparison import compare
from tabtrial.registry.contest import Contest, Training
from tabtrial.registry.contestants import Answers
from tabtrial.training.design import Design
from tabtrial.training.split import choose_split, cohort_to_score, provenance_of

NESTED = Design("nested", n_outer_folds=5)
HELD_OUT = Design("held_out", test_share=0.2, is_refitted=True)
# Two twin markers, `left` and `right`, say equally much. A learner that reads one is no better than one of the other.
EFFECTS = {"a": 0.8, "b": -0.6, "c": 0.5, "left": 0.6, "right": 0.6}
SHIFTED = EFFECTS | {"a": -0.2, "c": 1.2}
COMMON = ("a", "b", "c")
CORRECTED_SHARE = 0.02
DELETED_SHARE = 0.01


def admissions(n_rows, random, effects=EFFECTS):
    frame = pd.DataFrame({name: random.normal(size=n_rows).round(2) for name in effects})
    risk = expit(frame.to_numpy() @ list(effects.values()) - 1)
    return frame.assign(age=random.integers(20, 90, n_rows), outcome=(random.random(n_rows) < risk).astype(int))


def next_extract(frame, added, random):
    """A month later: rows deleted, cells and outcomes corrected, rows added, and all in another order."""
    frame = frame[random.random(len(frame)) > DELETED_SHARE].copy()
    for name in [*EFFECTS, "outcome"]:
        is_corrected = random.random(len(frame)) < CORRECTED_SHARE / (len(EFFECTS) + 1)
        cells = frame.loc[is_corrected, name]
        frame.loc[is_corrected, name] = 1 - cells if name == "outcome" else (cells + 0.1).round(2)
    return pd.concat([frame, added]).sample(frac=1, random_state=random).reset_index(drop=True)


@dataclass(frozen=True)
class Logistic:
    """A ridge logistic regression on some columns, as a contestant."""

    columns: tuple[str, ...]
    coefficients: np.ndarray
    target = None

    @classmethod
    def fit(cls, columns, frame):
        x = np.column_stack([np.ones(len(frame)), frame[list(columns)]])
        y = frame.outcome.to_numpy()
        coefficients = np.zeros(x.shape[1])
        for _ in range(6):
            risk = expit(x @ coefficients)
            curvature = (x.T * risk * (1 - risk)) @ x + np.eye(x.shape[1])
            coefficients += np.linalg.solve(curvature, x.T @ (y - risk) - coefficients)
        return cls(columns, coefficients)

    def outputs(self, frame):
        risk = expit(self.coefficients[0] + frame[list(self.columns)].to_numpy() @ self.coefficients[1:])
        return np.array([1 - risk, risk])

    def answers(self, cohort):
        return Answers(Scorer(cohort.outcomes, self.outputs(cohort.raw)))


@dataclass(frozen=True)
class Version:
    model: Logistic
    history: History
    contest: Contest

    def against(self, champion):
        return compare(dataclasses.replace(self.contest, _found={}), champion.model, champion.history, "the champion")


def versions(frame, learners, design, champion=None, seed=0):
    """A version for each learner, given as its columns, as a run on this extract would register it."""
    table, config = load_table(frame, RunConfig.parse({"target": "outcome", "seed": seed}))
    split = choose_split(table, config, design, [champion.history] if champion else [])
    cohort = cohort_to_score(table, split, fit_schema(table, split.train), config)
    provenance = provenance_of(table, split, cohort, config.weights)
    training = Training(table, rows_of(table, config), split)
    made = []
    for columns in learners:
        outputs = np.zeros((2, len(frame)))
        folds = np.zeros(len(frame), int)
        for number, (train, test) in enumerate(split.outer_folds or [(split.train, split.held_out)]):
            outputs[:, test] = Logistic.fit(columns, frame.iloc[train]).outputs(frame.iloc[test])
            folds[test] = number
        scorer = Scorer(table.outcomes, outputs, folds=folds if split.outer_folds else None).subset(split.scored)
        sealed = ledger_of(table, config, split.learned, split.scored, scorer).sealed(bytes(32), "owner")
        history = History(provenance, lambda sealed=sealed: Ledger.opened(sealed, bytes(32), "owner"), seed + 1)
        model = Logistic.fit(columns, frame)
        contest = Contest(model, METRICS["log_loss"], scorer, cohort, provenance, training.rows, split.scored, training)
        made.append(Version(model, history, contest))
    return made

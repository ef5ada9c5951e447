"""Exact support vector machines, one against the rest, with linear, polynomial or RBF kernels."""

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, starts_from
from tabtrial.predictor.parts import Dense, KernelMachine


def space(shape: Shape) -> Space:
    common: Space = {
        "view": ["standard", "quantile"],
        "kernel": ["rbf", "linear", "poly"],
        "C": Range(0.03, 100.0, log=True),
        "gamma": Range(0.03, 5.0, log=True),
        "degree": Range(2, 3),
    }
    return common if shape.n_classes else {**common, "epsilon": Range(0.01, 0.5, log=True)}


def starts(shape: Shape) -> list[Start]:
    default = {"view": "standard", "kernel": "rbf", "C": 1.0, "gamma": 1.0, "degree": 2}
    default |= {} if shape.n_classes else {"epsilon": 0.1}
    return starts_from(default, (4, {}), (10, {"kernel": "linear", "C": 0.3}), (16, {"kernel": "poly"}))


def fit(params: Params, rows: Rows) -> Fitted:
    from sklearn.svm import SVC, SVR

    x = rows.x.astype(float)
    params |= {"gamma": params["gamma"] / (x.var(axis=0).sum() or 1), "coef0": 1, "max_iter": 100 * len(x)}
    targets = rows.outcomes().T[-rows.n_outputs :] if rows.n_classes else [rows.y]
    machines = [(SVC if rows.n_classes else SVR)(**params).fit(x, target, rows.weights) for target in targets]
    weights, bias = np.zeros((len(machines), len(x))), np.concatenate([machine.intercept_ for machine in machines])
    for line, machine in zip(weights, machines, strict=True):
        line[machine.support_] = machine.dual_coef_[0]

    def library_scores(x: np.ndarray) -> np.ndarray:
        return np.column_stack([getattr(machine, "decision_function", machine.predict)(x) for machine in machines])

    if params["kernel"] == "linear":
        return Fitted(Dense([weights @ x], [bias]), library_scores)
    used, degree = weights.any(axis=0), params["degree"] if params["kernel"] == "poly" else 0
    return Fitted(KernelMachine(x[used], weights[:, used], bias, params["gamma"], degree), library_scores)


FAMILY = Family("svm", fit, space, starts, embeds_rows=True, first_rows=2000, most_rows=20_000)

"""Exact support vector machines, one against the rest, with linear, polynomial or RBF kernels."""

from dataclasses import dataclass

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, starts_from
from tabtrial.predictor.parts import Dense
from tabtrial.predictor.stored_rows import KernelMachine

# The solver can run for hours on a hard table, so it stops after so many steps for each row.
MOST_STEPS_A_ROW = 100


@dataclass(frozen=True)
class Machine:
    """A class in `sklearn.svm`, with the hyperparameters that only it has."""

    class_name: str
    space: Space
    default: Params


MACHINES = {
    "probabilities": Machine("SVC", {}, {}),
    "numbers": Machine("SVR", {"epsilon": Range(0.01, 0.5, log=True)}, {"epsilon": 0.1}),
}


def space(shape: Shape) -> Space:
    """The kernel, its width or degree, and the cost of an error."""
    return {
        "view": ["standard", "quantile"],
        "kernel": ["rbf", "linear", "poly"],
        "C": Range(0.03, 100.0, log=True),
        "gamma": Range(0.03, 5.0, log=True),
        "degree": Range(2, 3),
        **MACHINES[shape.predicts].space,
    }


def starts(shape: Shape) -> list[Start]:
    """One configuration for each kernel."""
    default = {"view": "standard", "kernel": "rbf", "C": 1.0, "gamma": 1.0, "degree": 2}
    default |= MACHINES[shape.predicts].default
    return starts_from(default, (4, {}), (10, {"kernel": "linear", "C": 0.3}), (16, {"kernel": "poly"}))


def fit(params: Params, rows: Rows) -> Fitted:
    """Fit a machine for each score. A linear one folds into plain weights; the others keep their support rows."""
    import sklearn.svm

    x = rows.x.astype(float)
    # Relative to the inputs' variance, one range of gamma suits every table.
    gamma = params["gamma"] / (x.var(axis=0).sum() or 1)
    params |= {"gamma": gamma, "coef0": 1, "max_iter": MOST_STEPS_A_ROW * len(x)}
    machine_class = getattr(sklearn.svm, MACHINES[rows.predicts].class_name)
    # Of two classes, only the second needs a machine.
    targets = rows.outcomes(float).T[-rows.n_outputs :]
    machines = [machine_class(**params).fit(x, target, rows.weights) for target in targets]
    weights = np.zeros((len(machines), len(x)))
    bias = np.concatenate([machine.intercept_ for machine in machines])
    for line, machine in zip(weights, machines, strict=True):
        line[machine.support_] = machine.dual_coef_[0]

    def library_scores(x: np.ndarray) -> np.ndarray:
        return np.column_stack([getattr(machine, "decision_function", machine.predict)(x) for machine in machines])

    if params["kernel"] == "linear":
        return Fitted(Dense([weights @ x], [bias]), library_scores)
    used = weights.any(axis=0)
    degree = params["degree"] if params["kernel"] == "poly" else 0
    return Fitted(KernelMachine(x[used], weights[:, used], bias, gamma, degree), library_scores)


FAMILY = Family("svm", fit, space, starts, embeds_rows=True, first_rows=2000, most_rows=20_000)

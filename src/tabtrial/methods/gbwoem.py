"""GBWOEM (Das et al. 2025) as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, _safe_indexing, check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from tabtrial.evaluation.splits import Splitter
from tabtrial.methods.descent import GRADIENTS, INITS, descend
from tabtrial.predictor.ensemble import Output
from tabtrial.predictor.links import weighted_mean
from tabtrial.predictor.target import Target
from tabtrial.tasks.multiclass import Multiclass
from tabtrial.tasks.outcomes import Outcomes


def _paper_estimators() -> list[tuple[str, Any]]:
    return [
        ("logistic", make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))),
        ("decision_tree", DecisionTreeClassifier(min_samples_leaf=5)),
        ("random_forest", RandomForestClassifier()),
        ("knn", make_pipeline(StandardScaler(), KNeighborsClassifier())),
        ("mlp", make_pipeline(StandardScaler(), MLPClassifier((32,), solver="lbfgs", alpha=3.0, max_iter=500))),
    ]


def _seeded_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy, in which every step that lacks a seed has this one."""
    copy = clone(estimator)
    unseeded = [key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None]
    copy.set_params(**dict.fromkeys(unseeded, seed))
    return copy


class GBWOEMClassifier(ClassifierMixin, BaseEstimator):
    """A weighted mean of classifiers, with weights descended on their out-of-fold probabilities.

    Parameters
    ----------
    estimators : list of (name, classifier) pairs, optional
        By default the paper's five: logistic regression, a tree, a forest, nearest neighbours and a network.
    init : {"uniform", "random"}
        The weights that the descent starts from.
    gradient : {"squared_error", "cross_entropy"}
        The loss whose slope is followed. The first is the paper's.
    learning_rate : float
        The size of a step.
    patience : int
        The descent ends after so many steps without a lower log loss on a held-out quarter of the rows.
    max_iter : int
        The most steps.
    cv : int
        The number of folds that give the out-of-fold probabilities.
    random_state : int, RandomState or None
        Seeds the folds, the descent, and every estimator that has no seed of its own.

    Attributes
    ----------
    weights_ : array
        One for each estimator. None is negative, and they sum to 1.
    weights_path_ : array
        The weights at every step.
    estimators_ : list
        The estimators, fitted on all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> tabtrial.GBWOEMClassifier(cv=2).fit(*load_iris(return_X_y=True)).weights_.shape
    (5,)
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]] | None = None,
        init: str = "uniform",
        gradient: str = "squared_error",
        learning_rate: float = 0.5,
        patience: int = 20,
        max_iter: int = 1000,
        cv: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.init = init
        self.gradient = gradient
        self.learning_rate = learning_rate
        self.patience = patience
        self.max_iter = max_iter
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Find the weights by cross-validation, then fit each estimator on all rows. A group stays in one fold."""
        if self.init not in INITS or self.gradient not in GRADIENTS:
            raise ValueError(f"init must be one of {INITS} and gradient one of {GRADIENTS}.")
        checked, y = validate_data(self, X, y, dtype=None, ensure_all_finite=False, ensure_min_samples=4)
        X = X if hasattr(X, "iloc") else checked  # Pipelines may pick columns by name.
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class.")
        seed = check_random_state(self.random_state).randint(2**31)
        bases = [_seeded_copy(estimator, seed) for _, estimator in self.estimators or _paper_estimators()]
        # Two classes need no task of their own here, because neither is the event.
        task = Multiclass(Target("y", "multiclass", self.classes_.tolist()))
        check_consistent_length(y, groups)
        units = None if groups is None else np.unique(column_or_1d(groups), return_inverse=True)[1]
        outcomes = Outcomes.of(task, y, units)

        out_of_fold = np.zeros((len(bases), len(self.classes_), len(y)))
        for train, valid in Splitter(outcomes, seed=seed).folds(np.arange(len(y)), self.cv, complete=True):
            models = [clone(base).fit(_safe_indexing(X, train), y[train]) for base in bases]
            out_of_fold[:, :, valid] = self._outputs(models, _safe_indexing(X, valid))
        self.weights_, self.weights_path_ = descend(
            out_of_fold,
            outcomes,
            init=self.init,
            gradient=self.gradient,
            rate=self.learning_rate,
            patience=self.patience,
            max_iter=self.max_iter,
            seed=seed,
        )
        self.n_iter_ = len(self.weights_path_) - 1
        self.estimators_ = [base.fit(X, y) for base in bases]
        return self

    def _outputs(self, models: list[Any], X: Any) -> np.ndarray:
        output = Output("identity", len(self.classes_), form="probabilities")
        return np.array([output.apply(model.predict_proba(X).T, list(model.classes_)) for model in models])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        checked = validate_data(self, X, reset=False, dtype=None, ensure_all_finite=False)
        outputs = self._outputs(self.estimators_, X if hasattr(X, "iloc") else checked)
        return weighted_mean(self.weights_, outputs).T.clip(0, 1)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        bases = self.estimators or _paper_estimators()
        tags.input_tags.allow_nan = all(get_tags(base).input_tags.allow_nan for _, base in bases)
        return tags

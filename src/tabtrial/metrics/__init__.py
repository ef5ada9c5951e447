"""The metrics, in one table. A new one is a formula, a line in `METRICS`, and its name in the tasks that have it."""

from functools import partial
from typing import Any

from tabtrial.metrics import formulas
from tabtrial.metrics.base import Metric
from tabtrial.predictor.errors import unknown
from tabtrial.tasks.base import Task
from tabtrial.tasks.outcomes import Outcomes

_of_decisions = partial(Metric, needs="decisions", wants_threshold=True)
_of_one_class = partial(_of_decisions, is_by_class=True, judged_as="balanced_accuracy")
METRICS = {
    metric.name: metric
    for metric in (
        Metric("log_loss", "Log loss", formulas.proper_loss, "probabilities", lower_is_better=True),
        Metric("roc_auc", "ROC AUC", formulas.roc_auc, "probabilities", compares_pairs=True),
        Metric("brier", "Brier score", formulas.brier, "probabilities", lower_is_better=True),
        Metric("average_precision", "Average precision", formulas.average_precision, "probabilities"),
        Metric("accuracy", "Accuracy", formulas.accuracy, "decisions"),
        _of_decisions("balanced_accuracy", "Balanced accuracy", formulas.balanced_accuracy),
        _of_one_class("precision", "Precision", formulas.precision, tuned_as="f1"),
        _of_one_class(
            "recall", "Recall", formulas.recall, tuned_as="balanced_accuracy", clinical_title="Sensitivity (recall)"
        ),
        _of_one_class("specificity", "Specificity", formulas.specificity, tuned_as="balanced_accuracy"),
        _of_one_class("f1", "F1", formulas.f1),
        _of_decisions("mcc", "MCC", formulas.mcc, lowest=-1),
        Metric("rmse", "RMSE", formulas.rmse, "numbers", lower_is_better=True),
        Metric("mse", "MSE", formulas.proper_loss, "numbers", lower_is_better=True),
        Metric("mae", "MAE", formulas.mae, "numbers", lower_is_better=True),
        Metric("r2", "R²", formulas.r2, "numbers"),
        Metric("uno_c", "Uno's C", formulas.uno_c, "risks", compares_pairs=True),
        Metric("time_auc", "Time-dependent AUC", formulas.time_auc, "risks", compares_pairs=True),
    )
}


def metrics_of(task: Task, chosen: Metric | None = None) -> list[Metric]:
    """The task's metrics, its proper loss first; and last the chosen one, if that is the user's own."""
    own = [METRICS[name] for name in task.metrics]
    return own if chosen is None or chosen in own else [*own, chosen]


def by_class_metrics(task: Task) -> list[Metric]:
    """The task's metrics that each class has a score of."""
    return [metric for metric in metrics_of(task) if metric.is_by_class]


def choose_metric(given: Any, outcomes: Outcomes) -> Metric:
    """The metric that `metric=` stands for.

    That is a name of ours or of scikit-learn's, a scorer, `module:name` for a scorer, or None for the default.
    """
    task = outcomes.task
    if given is None:
        return metrics_of(task)[0]
    if given in task.metrics:
        return METRICS[given]
    from tabtrial.metrics.custom import custom_metric, names_a_scorer

    if isinstance(given, str) and (given in METRICS or not names_a_scorer(given)):
        raise unknown(f"{task.name} metric", given, task.metrics)
    return custom_metric(given, outcomes, reserved=METRICS)


def recorded_metric(name: str | None, task: Task) -> Metric:
    """The metric that a version was tuned for. A user's own scorer is not stored, so the proper loss stands in."""
    return METRICS[name] if name is not None and name in task.metrics else metrics_of(task)[0]


def for_verdicts(metric: Metric) -> Metric:
    """The metric by which a model that was tuned for this one is judged against others."""
    return METRICS[metric.judged_as] if metric.judged_as else metric


def for_tuning(metric: Metric) -> Metric:
    """The metric for which the decision rule is tuned."""
    return METRICS[metric.tuned_as] if metric.tuned_as else metric

"""A user's own scikit-learn estimator as a family."""

from collections.abc import Mapping
from typing import Any

from tabtrial.families.base import CLASS_TASKS, Family, Fitted, Params, Range, Rows, Start
from tabtrial.families.support.identity import identity
from tabtrial.families.support.users_models import as_fitted_on, exported
from tabtrial.families.support.views import RAW_VIEW, VIEWS
from tabtrial.predictor.errors import InputError, unknown
from tabtrial.predictor.parts import users_inputs
from tabtrial.predictor.target import TaskName

# For each kind of estimator, the method that gives its scores and the tasks that it fits.
CLASSIFIER: tuple[str, tuple[TaskName, ...]] = ("predict_proba", CLASS_TASKS)
REGRESSOR: tuple[str, tuple[TaskName, ...]] = ("predict", ("regression",))


def custom_family(
    name: str, estimator: Any, space: Mapping[str, Any] | None = None, view: str = "standard", raw: bool = False
) -> Family:
    """Make a scikit-learn estimator into a family, to pass in `models`.

    Parameters
    ----------
    name : str
        The name of its study and its trials: letters, digits and underscores.
    estimator : classifier or regressor
        A classifier needs `predict_proba`. It is saved with skops, so its class must be importable where it is served.
    space : dict, optional
        For each parameter to search, a list of choices, `(low, high)` or `(low, high, "log")`.
    view : str
        The preprocessing. The default gives imputed, standardised and encoded numbers.
    raw : bool
        Leave the preprocessing to the estimator, mostly a Pipeline. It gets a DataFrame with your column names:
        numbers as floats, dates as datetimes, and levels by name, with "(rare)" for those of under three subjects.
        A numeric target is in its own units, and classes are numbered from 0.

    Returns
    -------
    Family
        Its search starts from the estimator's own settings.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> tabtrial.custom_family("bayes", GaussianNB(), {"var_smoothing": (1e-9, 1.0, "log")}).tasks
    ('binary', 'multiclass')
    >>> from sklearn.compose import make_column_transformer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import OneHotEncoder
    >>> columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["ward"]), ("passthrough", ["age"]))
    >>> tabtrial.custom_family("by_ward", make_pipeline(columns, GaussianNB()), raw=True).name
    'by_ward'
    """
    from sklearn.base import clone, is_classifier

    if not name.isidentifier():
        raise InputError(f"A family's name may hold only letters, digits and underscores, but is {name!r}.")
    if view not in VIEWS:
        raise unknown("view", view, VIEWS)
    if raw and view != "standard":
        raise InputError(
            f"With raw=True the estimator does its own preprocessing, so it cannot have the view {view!r}."
        )
    if raw:
        view = RAW_VIEW
    current = estimator.get_params()
    for key in (space or {}).keys() - current.keys():
        raise unknown(f"parameter of {type(estimator).__name__}", key, current)
    ranges = {key: _as_range(allowed) for key, allowed in (space or {}).items()}
    method, tasks = CLASSIFIER if is_classifier(estimator) else REGRESSOR
    if not hasattr(estimator, method):
        raise InputError(f"{type(estimator).__name__} gives no probabilities. Wrap it in CalibratedClassifierCV.")

    def fit(params: Params, rows: Rows) -> Fitted:
        seeds = {key: rows.seed for key, value in current.items() if key.endswith("random_state") and value is None}
        columns = as_fitted_on(rows.named_columns, rows.x.T) if raw else []
        model = clone(estimator).set_params(**seeds | params).fit(users_inputs(columns, rows.x.T), rows.y)
        part = exported(model, method, columns, rows.x_valid.T)
        return Fitted(part, lambda x: getattr(model, method)(users_inputs(columns, x.T)))

    # The search starts from the estimator's own settings, as far as they lie in the space.
    start = {key: current[key] for key, allowed in ranges.items() if _holds(allowed, current[key])}
    return Family(
        name,
        fit,
        lambda _: {"view": [view], **ranges},
        lambda _: [Start(1, {"view": view, **start})],
        link="unscaled" if raw and not is_classifier(estimator) else "identity",
        tasks=tasks,
        embeds_rows=True,
        takes_weights=False,
        first_rows=3000,
        is_raw=raw,
        identity=identity([estimator, ranges, view]),
    )


def _as_range(allowed: Any) -> Any:
    """A tuple is a range. A list of choices stays as it is."""
    if isinstance(allowed, tuple):
        return Range(allowed[0], allowed[1], log="log" in allowed[2:])
    return allowed


def _holds(allowed: Any, value: Any) -> bool:
    if isinstance(allowed, Range):
        return isinstance(value, int | float) and allowed.low <= value <= allowed.high
    return value in allowed

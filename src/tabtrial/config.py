"""Every option of every command, each with its default."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tabtrial.options import (
    Data,
    FilePath,
    Label,
    Maybe,
    Names,
    Option,
    Options,
    WithDefault,
    anything,
    between,
    names,
    one_of,
    pairs,
    switch,
    text,
    text_or_callable,
    texts,
    whole,
)
from tabtrial.predictor.errors import InputError, redacted

if TYPE_CHECKING:
    from tabtrial.families.base import Family

_ALLOW_BREAKING = "let a better version become champion though its clients must change"


def _separator(value: Any) -> str:
    separator = {"tab": "\t", "\\t": "\t"}.get(value, text(value))
    if len(separator) != 1:
        raise ValueError("expected one character, or 'tab'")
    return separator


def _sign(value: Any) -> str:
    """A direction as "+" or "-". It may also be written as the libraries of boosters take it."""
    signs = {"+": "+", "1": "+", "+1": "+", "-": "-", "-1": "-"}
    if (written := text(value).strip()) not in signs:
        raise ValueError("expected + or - for each column")
    return signs[written]


def _labels(value: Any) -> tuple[str, ...]:
    return tuple(value.split("|")) if isinstance(value, str) else texts(value)


def _cohort_name(value: Any) -> str:
    if len(text(value)) > 100:
        raise ValueError("use at most 100 characters")
    return redacted(text(value))


def _model_name(value: Any) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,99}", text(value)):
        raise ValueError("use at most 100 letters, digits, spaces and . _ + -, starting with a letter or digit")
    return text(value)


@dataclass(kw_only=True)
class ReadOptions(Options):
    """How to find the table in a file."""

    query: Maybe[str] = Option(None, text, "SQL", "read the rows from the database whose SQLAlchemy address is DATA")
    sheet: Maybe[str] = Option(None, text, "NAME", "the Excel sheet; needed if several hold data")
    header_row: Maybe[int] = Option(None, whole(0), "LINE", "the line with the column names; 0 if there is none")
    separator: Maybe[str] = Option(None, _separator, "CHAR", "the field separator (default: detected)")
    encoding: Maybe[str] = Option(None, text, "NAME", "the text encoding (default: detected)")
    decimal: Maybe[str] = Option(None, one_of(".", ","), "MARK", "the decimal mark (default: detected)")
    date_order: Maybe[str] = Option(None, one_of("dmy", "mdy", "ymd"), "dmy|mdy|ymd", "how to read 01/02/03")
    pad_short_rows: WithDefault[bool] = Option(
        False, switch, None, "read the absent last cells of a short row as blank"
    )


@dataclass(kw_only=True)
class CellOptions(ReadOptions):
    """How to read cells, in training and in prediction alike."""

    missing: Option[str | float | Sequence[str | float] | None, tuple[str, ...]] = Option(
        (), texts, "a,b", "more values that mean missing, such as -200"
    )
    allow: Names = Option((), texts, "a,b", "columns to accept though they seem leaks, identifiers or recoded")


@dataclass
class _TargetOption(Options):
    """Apart from the rest, because it alone may be given by position."""

    target: Option[Label | None, str | None] = Option(None, text, "COL", "the column to predict")


@dataclass(kw_only=True)
class TableOptions(CellOptions, _TargetOption):
    """What each column of a training table is for."""

    zero_is_missing: Names = Option((), texts, "a,b", "columns in which 0 means missing")
    categories: Names = Option((), texts, "a,b", "columns to read as categories, whatever they hold")
    keep_case: Names = Option((), texts, "a,b", "columns whose labels differ by case on purpose")
    task: Maybe[str] = Option(
        None,
        one_of("binary", "multiclass", "regression", "survival"),
        "TASK",
        "binary, multiclass, regression or survival (default: inferred)",
    )
    positive: Option[str | float | None, str | None] = Option(
        None, text, "LABEL", "the positive class, or the event to predict (default: one like yes, else the rarer)"
    )
    merge_classes: Option[
        str | Mapping[str, str | Sequence[str | float]] | None, Mapping[str, tuple[str, ...]] | None
    ] = Option(None, pairs(_labels), "NEW=a|b", "classes to merge; * stands for all the others")
    drop: Names = Option((), texts, "a,b", "columns to leave out")
    group: Option[Label | None, str | None] = Option(
        None, text, "COL", "keep each patient or herd on one side of every split"
    )
    time: Option[Label | None, str | None] = Option(None, text, "COL", "train on the past only")
    id: Option[Label | None, str | None] = Option(
        None, text, "COL", "identifies a record across extracts (default: a detected identifier, else its values)"
    )
    baseline: Option[Label | None, str | None] = Option(
        None, text, "COL", "an existing score to compare with; it is not learned from"
    )
    weights: Option[Label | None, str | None] = Option(
        None, text, "COL", "sampling weights: how many of the population each row stands for"
    )
    event: Option[Label | None, str | None] = Option(
        None, text, "COL", "whether each row's follow-up ended in an event; the target is then the follow-up time"
    )
    censored: Option[str | float | Sequence[str | float] | None, tuple[str, ...]] = Option(
        (), texts, "a,b", "the labels in --event that mean no event; or blank, or none (default: 0, no, alive...)"
    )
    horizons: Option[str | float | Sequence[str | float] | None, tuple[str, ...]] = Option(
        (), texts, "a,b", "the times by which the event's risk is predicted (default: round times within follow-up)"
    )


@dataclass(kw_only=True)
class SearchOptions(Options):
    """What a search tries, and for how long."""

    metric: Maybe[str | Callable[..., float]] = Option(
        None,
        text_or_callable,
        "NAME",
        "what the search optimises: a name, or a scikit-learn scorer as module:name (default: log_loss, rmse or brier)",
    )
    time_limit: Maybe[float] = Option(None, between(0), "SECONDS", "bounds the whole command (default: by table size)")
    trials: Maybe[int] = Option(None, whole(1), "N", "N trials in each study; a seed then repeats exactly")
    ensemble_trials: Maybe[int] = Option(None, whole(1), "N", "trials in each ensemble's study (default: --trials)")
    models: Option["str | Sequence[str | Family] | None", tuple[Any, ...]] = Option(
        (), names, "a,b", "model families (default: chosen for the table)"
    )
    ensembles: Names = Option(("blend",), texts, "a,b", "blend (default), gbwoem, voting, stacking, or none")
    resampling: Names = Option((), texts, "a,b", "resampling methods for the studies to choose among")
    params: Option[str | Mapping[str, Any] | None, Mapping[str, Any] | None] = Option(
        None, pairs(anything), "FAMILY.NAME=VALUE", "hyperparameters to hold fixed"
    )
    readable: Maybe[str] = Option(
        None, one_of("equation", "points", "curves"), "equation|points|curves", "register one model that can be printed"
    )
    max_columns: Maybe[int] = Option(None, whole(1), "N", "the most columns that the registered model may need")
    winner: Maybe[str] = Option(None, text, "STUDY", "register this study's best trial, whatever its rank")
    folds: Maybe[int] = Option(None, whole(2, 50), "K", "cross-validation folds (default: by table size)")
    min_sensitivity: Maybe[float] = Option(None, between(0, 1), "RATE", "choose the threshold for this sensitivity")
    threshold: Maybe[float] = Option(None, between(0, 1), "P", "predict the event from this risk upwards")
    costs: Option[str | Mapping[str, float] | None, Mapping[str, float] | None] = Option(
        None, pairs(float), "missed=5,false_alarm=1", "use the threshold that these costs imply"
    )
    monotone: Option[str | Mapping[str, str | int] | None, Mapping[str, str] | None] = Option(
        None, pairs(_sign), "age=+,egfr=-", "directions in which the prediction may only rise or only fall"
    )
    max_latency_ms: Maybe[float] = Option(None, between(0), "MS", "bound the model's time for one row")
    seed: WithDefault[int] = Option(0, whole(0), "N", "the random seed (default: 0)")
    jobs: Maybe[int] = Option(None, whole(1, 1024), "N", "worker processes (default: all cores)")
    scheduler: Maybe[str] = Option(None, text, "ADDRESS", "run the trials on this Dask cluster")

    def chosen_threshold(self) -> float | None:
        """The risk from which to act: --threshold, or that at which the --costs of both errors are equal."""
        rules = {"--threshold": self.threshold, "--costs": self.costs, "--min-sensitivity": self.min_sensitivity}
        if len(given := [flag for flag, value in rules.items() if value is not None]) > 1:
            raise InputError(f"{' and '.join(given)} each set the threshold. Give only one of them.")
        if self.costs is None:
            return self.threshold
        costs = {name.replace("-", "_"): cost for name, cost in self.costs.items()}
        if costs.keys() == {"missed", "false_alarm"} and all(cost > 0 for cost in costs.values()):
            threshold = costs["false_alarm"] / (costs["missed"] + costs["false_alarm"])
            if 0 < threshold < 1:
                return threshold
        raise InputError(
            "--costs needs two finite numbers above zero, as in missed=5,false_alarm=1: what it costs to miss an "
            "event, and to act on a row without one."
        )


@dataclass(kw_only=True)
class StudyConfig(TableOptions, SearchOptions):
    """What `run`, `compare` and `features` share."""

    name: Maybe[str] = Option(None, _model_name, "NAME", "names the experiment and model (default: the file's stem)")
    data_dir: Option[FilePath | None, str | None] = Option(
        None, text, "DIR", "the folder of a TOML file's data (default: the TOML's own)"
    )
    source: Maybe[str] = Option(None, redacted, "TEXT", "where the data comes from, for the record")
    quiet: WithDefault[bool] = Option(False, switch, None, "print no progress")


@dataclass(kw_only=True)
class RunConfig(StudyConfig):
    """The options of `run`."""

    test: Maybe[Data] = Option(None, anything, "FILE", "test on this table, and train on all of DATA")
    test_size: Maybe[float] = Option(
        None, between(0, 1), "FRACTION", "hold out this share for the test, and serve the very model that was tested"
    )
    nested: Maybe[int] = Option(None, whole(2, 20), "K", "estimate by K outer folds (default: 5, on a small table)")
    subgroups: Names = Option((), texts, "a,b", "report performance within each level of these columns")
    floors: Option[str | Mapping[str, float] | None, Mapping[str, float] | None] = Option(
        None, pairs(float), "METRIC=VALUE", "test scores needed for promotion"
    )
    allow_breaking: WithDefault[bool] = Option(False, switch, None, _ALLOW_BREAKING)
    require_promotion: WithDefault[bool] = Option(False, switch, None, "exit 1 if the model does not become champion")
    resume: WithDefault[bool] = Option(False, switch, None, "continue or extend the latest search of this name")

    def __post_init__(self) -> None:
        if self.nested and (self.test is not None or self.time):
            raise InputError("--nested makes its own test folds at random, so it cannot go with --test or --time.")


@dataclass(kw_only=True)
class RepeatedConfig(StudyConfig):
    """The options of `compare` and `features`, which repeat a cross-validation."""

    outer_folds: WithDefault[int] = Option(5, whole(2, 20), "K", "folds that score the models (default: 5)")
    repeats: WithDefault[int] = Option(2, whole(1, 20), "N", "repeats of the cross-validation (default: 2)")

    def __post_init__(self) -> None:
        for name in ("time", "time_limit", "winner", "max_latency_ms", "readable", "max_columns"):
            if getattr(self, name):
                raise InputError(
                    f"--{name.replace('_', '-')} belongs to `run`. Repeated cross-validation cannot use it."
                )


@dataclass(kw_only=True)
class _CohortName(Options):
    """What `evaluate` and `monitor` call their rows."""

    cohort: Maybe[str] = Option(
        None, _cohort_name, "TEXT", "what to call these rows on the page (default: the file's name)"
    )


@dataclass(kw_only=True)
class CohortOptions(CellOptions):
    """How to read further rows with outcomes."""

    group: Option[Label | None, str | None] = Option(
        None, text, "COL", "resample whole patients or herds for the intervals"
    )
    weights: Option[Label | None, str | None] = Option(
        None, text, "COL", "these rows' sampling weights (default: the column that training used, if they have it)"
    )
    subgroups: Names = Option((), texts, "a,b", "report performance within each level of these columns")


@dataclass(kw_only=True)
class EvaluateOptions(CohortOptions, _CohortName):
    """The options of `evaluate`."""

    baseline: Option[Label | None, str | None] = Option(None, text, "COL", "an existing score to compare with")
    target: Option[Label | None, str | None] = Option(
        None, text, "COL", "for a model that another tool made: the column that it predicts"
    )
    positive: Option[str | float | None, str | None] = Option(
        None, text, "LABEL", "for a model that another tool made: the positive class"
    )


@dataclass(kw_only=True)
class PredictOptions(CellOptions):
    """The options of `predict`."""

    keep: Names = Option((), texts, "a,b", "columns to carry to the output, such as an identifier")
    explain: WithDefault[bool] = Option(False, switch, None, "add each row's main SHAP contributions")
    scheduler: Maybe[str] = Option(None, text, "ADDRESS", "score a folder of Parquet files on this Dask cluster")


@dataclass(kw_only=True)
class ExportOptions(Options):
    """The options of `export`."""

    format: Maybe[str] = Option(None, one_of("sql", "xlsx"), "sql|xlsx", "what to write (default: by the file's name)")
    keep: Names = Option((), texts, "a,b", "columns for the SQL to carry to its output, such as an identifier")
    missing: Option[str | float | Sequence[str | float] | None, tuple[str, ...]] = Option(
        (), texts, "a,b", "values for the SQL to read as missing, such as the words that training was given"
    )


@dataclass(kw_only=True)
class PromoteOptions(CohortOptions):
    """The options of `promote`."""

    force: WithDefault[bool] = Option(False, switch, None, "skip the gate")
    allow_breaking: WithDefault[bool] = Option(False, switch, None, _ALLOW_BREAKING)
    reason: Maybe[str] = Option(None, text, "TEXT", "why, for the history")
    data: Maybe[Data] = Option(
        None, anything, "FILE", "compare with the champion on those of these rows that neither has seen"
    )


@dataclass(kw_only=True)
class MonitorOptions(CellOptions, _CohortName):
    """The options of `monitor`."""

    allow: Names = Option((), texts, "a,b", "columns whose drift is expected, and raises no alarm")
    group: Option[Label | None, str | None] = Option(
        None, text, "COL", "each row's patient or herd (default: the column that training was grouped by)"
    )
    fail_on_drift: WithDefault[bool] = Option(False, switch, None, "exit 1 if a column or the predictions have drifted")


@dataclass(kw_only=True)
class ReportOptions(Options):
    """The options of `report`."""

    of: Maybe[str] = Option(
        None,
        one_of("run", "compare", "features", "evaluate", "monitor"),
        "COMMAND",
        "export the latest page of compare, features, evaluate or monitor (default: run)",
    )


@dataclass(kw_only=True)
class PruneOptions(Options):
    """The options of `prune`."""

    yes: WithDefault[bool] = Option(False, switch, None, "delete; without it, only show what would be deleted")

"""What a search will try, resolved from the options and the table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tabtrial.config import SearchOptions
from tabtrial.ensembles import METHODS
from tabtrial.ensembles.base import Method
from tabtrial.evaluation.splits import is_stratified
from tabtrial.evaluation.thresholds import fit_class_weights
from tabtrial.families import FAMILIES, find_family
from tabtrial.families.base import Family, Params, Shape, Space, Start
from tabtrial.families.support.counts import TARGET_LOSS
from tabtrial.families.support.resampling import RESAMPLINGS
from tabtrial.families.support.settings import checked_setting
from tabtrial.metrics import choose_metric
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.errors import InputError, listed, unknown
from tabtrial.predictor.target import decide
from tabtrial.readable.families import READABLE, ReadableFamily
from tabtrial.readable.problem import why_unreadable
from tabtrial.search.dataset import Dataset
from tabtrial.tasks.base import SQUARED_ERROR
from tabtrial.tasks.outcomes import Outcomes

# A variant of a family's default configuration waits this many turns, so that other families start first.
VARIANT_DELAY = 8
# The variant with Poisson's or Tweedie's loss is often the better one, so it waits less.
SUITED_LOSS_DELAY = 3.7
# The default limit grows with the root of the table's cells: a million get about four minutes.
ROOT_CELLS_PER_SECOND = 4
# Enough for every family to start on a small table, and no more than a user will wait without having asked for it.
SHORTEST_DEFAULT_SECONDS = 20
LONGEST_DEFAULT_SECONDS = 1800
# On a slow machine, starting and finishing would take nearly all of the shortest time. It grows, up to this factor.
MOST_STRETCH = 3


def default_time_limit(n_rows: int, n_columns: int, slowness: float = 1) -> float:
    """The seconds that a search of such a table gets, if the user gives neither a time nor a number of trials.

    `slowness` is the processor's. A choice that must be the same on every machine leaves it out.
    """
    seconds = round(np.sqrt(n_rows * n_columns) / ROOT_CELLS_PER_SECOND)
    # In whole steps, so that a machine of about the usual speed always gets the same time.
    shortest = SHORTEST_DEFAULT_SECONDS * np.clip(round(slowness), 1, MOST_STRETCH)
    return float(np.clip(seconds, shortest, LONGEST_DEFAULT_SECONDS))


def check_names(options: SearchOptions) -> None:
    """What can be refused before the table is read."""
    if options.readable:
        _check_readable(options)
    names = [find_family(model).name for model in options.models]
    if clashing := [name for name in names if name in METHODS or names.count(name) > 1]:
        raise InputError(f"The name {clashing[0]!r} is used twice among the models and ensembles.")
    for name in options.ensembles:
        if name not in METHODS and options.ensembles != ("none",):
            raise unknown("ensemble", name, [*METHODS, "none (alone)"])
    for name in options.resampling:
        if name not in RESAMPLINGS:
            raise unknown("resampling", name, RESAMPLINGS)


def _check_readable(options: SearchOptions) -> None:
    given = {
        "--models": options.models,
        "--ensembles": options.ensembles not in (SearchOptions().ensembles, ("none",)),
        "--resampling": set(options.resampling) - {"none"},
        "--winner": options.winner not in (None, options.readable),
    }
    if clashing := [name for name, value in given.items() if value]:
        raise InputError(
            f"--readable registers one model, as it is printed, so it cannot go with {clashing[0]}. Leave one out."
        )


def _readable_family(form: str, dataset: Dataset) -> Family:
    family = READABLE[form]
    task = dataset.task
    if task.name not in family.tasks:
        raise InputError(
            f"--readable {form} needs a {' or '.join(family.tasks)} target, but {task.target.name!r} is {task.name}. "
            "Use --readable equation or --readable curves."
        )
    reasons = [why_unreadable(column) for column in dataset.schema.columns]
    if all(reasons):
        raise InputError(
            f"A readable model takes numbers and categories of few levels, but every column is otherwise "
            f"({listed(dict.fromkeys(reasons))}). Derive such columns first, or leave out --readable."
        )
    return family


@dataclass
class Plan:
    """The families and ensembles of a search, with each family's space and starting points. Make one with `of`."""

    options: SearchOptions
    shape: Shape
    metric: Metric
    families: list[Family]
    methods: list[Method]
    resampling: tuple[str, ...]
    # The hyperparameters that the user set, by family.
    fixed: dict[str, dict[str, Any]]
    # Whether every fold was found to hold its share of each outcome.
    has_stratified_folds: bool
    # The families that would have been searched, but cannot keep to --monotone.
    left_out: list[str]

    @classmethod
    def of(cls, options: SearchOptions, dataset: Dataset) -> Self:
        """Resolve the options for these rows. Raises InputError for any that the rows cannot meet."""
        check_names(options)
        task = dataset.task
        shape = dataset.shape
        task.check_validation(dataset.validated)
        metric = choose_metric(options.metric, dataset.validated)
        methods = [METHODS[name] for name in dict.fromkeys(options.ensembles) if name in METHODS]
        families = _named_families(options, shape)
        if options.readable:
            methods = []
            families = [_readable_family(options.readable, dataset)]
        left_out = []
        if not families:
            usual = _default_families(shape, methods)
            families = [family for family in usual if family.keeps_directions(shape)]
            left_out = [family.name for family in usual if not family.keeps_directions(shape)]
        if dataset.must_choose_columns and (raw := [family.name for family in families if family.is_raw]):
            raise InputError(f"--max-columns cannot choose for {raw[0]!r}, whose pipeline names its own. Use --drop.")
        studies = [item.name for item in (*families, *methods)]
        if options.winner and options.winner not in studies:
            raise unknown("study for --winner", options.winner, studies)
        if options.min_sensitivity:
            task.check_sensitivity(dataset.validated, options.min_sensitivity)
        resampling = tuple(dict.fromkeys(options.resampling))
        if set(resampling) - {"none"} and not task.can_rebalance:
            raise InputError(f"Resampling balances classes, but {task.target.name!r} is a {task.name} target.")
        if not resampling and metric.wants_threshold and not options.readable:
            resampling = ("none", "class_weight")
        fixed = _fixed_params(options, families, shape)
        stratified = is_stratified(dataset.outcomes, [valid for _, valid in dataset.folds])
        return cls(options, shape, metric, families, methods, resampling, fixed, stratified, left_out)

    @property
    def readable(self) -> ReadableFamily | None:
        """The one family of a search with --readable."""
        return READABLE.get(self.options.readable or "")

    @property
    def rebalancing(self) -> list[str]:
        """The resampling methods that are searched, other than none."""
        return [name for name in self.resampling if name != "none"]

    def space(self, family: Family) -> Space:
        """The family's own space, with what the search adds to it and what the user has fixed."""
        space = dict(family.space(self.shape))
        if self.resampling:
            space["resampling"] = self.resampling
        if self._tries_logarithm(family):
            space["log_target"] = [False, True]
        return space | {name: [value] for name, value in self.fixed.get(family.name, {}).items()}

    def _tries_logarithm(self, family: Family) -> bool:
        return self.shape.has_skewed_target and not family.is_raw

    def starts(self, family: Family) -> list[Start]:
        """With a number of trials the default configuration leads; against the clock, whatever pays soonest."""
        starts = self._starts(family)
        if not self.options.trials:
            starts.sort(key=lambda start: start.turn)
        # Fixing a hyperparameter can make two starts the same.
        distinct: list[Start] = []
        for start in starts:
            if all(start.params != other.params for other in distinct):
                distinct.append(start)
        return distinct

    def default(self, family: Family) -> Params:
        """The configuration that tuning is compared with. For every family it learns the target as it is."""
        return self._starts(family)[0].params

    def _starts(self, family: Family) -> list[Start]:
        starts = family.starts(self.shape)
        default = starts[0]
        later = default.turn + VARIANT_DELAY
        if self.resampling:
            others = [Start(later, default.params | {"resampling": name}) for name in self.resampling[1:]]
            starts = [Start(start.turn, start.params | {"resampling": self.resampling[0]}) for start in starts]
            starts[1:1] = others
        if self._tries_logarithm(family):
            # Every second start learns the logarithm, so that each family gives the blend both kinds.
            if len(starts) == 1:
                starts = [*starts, Start(later, starts[0].params)]
            starts = [Start(s.turn, s.params | {"log_target": place % 2 == 1}) for place, s in enumerate(starts)]
        if TARGET_LOSS in family.space(self.shape):
            starts = _with_losses(starts, self.shape)
        return [Start(start.turn, start.params | self.fixed.get(family.name, {})) for start in starts]

    def class_weights(self, outcomes: Outcomes, outputs: np.ndarray) -> np.ndarray | None:
        """The decision rule for these out-of-fold outputs, or None for the likeliest class."""
        return fit_class_weights(outcomes, outputs, self.metric, self.options.min_sensitivity)

    def scorer(self, outcomes: Outcomes, outputs: np.ndarray) -> Scorer:
        """Scores out-of-fold outputs, under the thresholds tuned on them."""
        weights = self.class_weights(outcomes, outputs)
        if weights is None:
            return Scorer(outcomes, outputs)
        return Scorer(outcomes, outputs, decide(outputs, weights))

    def notices(self) -> list[str]:
        """What the user should know before the search starts."""
        notices = []
        if self.left_out:
            notices.append(f"Left out {listed(self.left_out)}, whose models cannot promise to keep to --monotone.")
        if embedding := [family.name for family in self.families if family.embeds_rows]:
            notices.append(
                f"Models of {listed(embedding)} can hold training rows. If one is registered, guard it like the data."
            )
        return notices


def _with_losses(starts: list[Start], shape: Shape) -> list[Start]:
    """The default keeps the squared error, and is soon tried with the loss that suits the target, as are the rest."""
    default, *others = starts
    again = Start(default.turn + SUITED_LOSS_DELAY, default.params)
    with_losses = [Start(default.turn, default.params | {TARGET_LOSS: SQUARED_ERROR})]
    for start in [again, *others]:
        loss = SQUARED_ERROR if start.params.get("log_target") else shape.suited_loss
        with_losses.append(Start(start.turn, start.params | {TARGET_LOSS: loss}))
    return with_losses


def _named_families(options: SearchOptions, shape: Shape) -> list[Family]:
    families = [find_family(model) for model in options.models]
    for family in families:
        if shape.task not in family.tasks:
            raise InputError(f"The family {family.name!r} cannot fit a {shape.task} target.")
        if not family.keeps_directions(shape):
            able = [name for name, other in FAMILIES.items() if other.keeps_directions(shape)]
            raise InputError(
                f"The family {family.name!r} cannot promise to keep to --monotone for a {shape.task} target. "
                f"Leave it out of --models, or choose from: {listed(able, len(able))}."
            )
    return families


def _default_families(shape: Shape, methods: list[Method]) -> list[Family]:
    names = [name for method in methods for name in method.families]
    fit_the_task = all(shape.task in FAMILIES[name].tasks for name in names)
    if not fit_the_task:
        names = []
    if not fit_the_task or not methods or not all(method.families for method in methods):
        names += [name for name, family in FAMILIES.items() if shape.task in family.tasks and family.is_default(shape)]
    return [family for name, family in FAMILIES.items() if name in names]


def _fixed_params(options: SearchOptions, families: list[Family], shape: Shape) -> dict[str, dict[str, Any]]:
    flat: dict[str, Any] = {}
    for key, value in (options.params or {}).items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": entry for name, entry in value.items()}
        else:
            flat[key] = value
    known = {f"{family.name}.{name}": (family, name) for family in families for name in family.space(shape)}
    fixed: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        if key not in known:
            raise unknown("hyperparameter", key, known)
        family, name = known[key]
        fixed.setdefault(family.name, {})[name] = checked_setting(family, name, family.space(shape)[name], value)
    return fixed

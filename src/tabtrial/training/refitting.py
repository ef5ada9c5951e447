"""The winner, fitted again: on all rows after a held-out test, or on only the columns that it may need."""

import dataclasses
import math
import time

import numpy as np

from tabtrial.families.base import Family
from tabtrial.families.support.counts import TARGET_LOSS
from tabtrial.families.support.stopping import ROUNDS
from tabtrial.predictor.additive import Additive
from tabtrial.predictor.ensemble import Member
from tabtrial.search.cache import Cache, TrialRecord
from tabtrial.search.executors import Executor
from tabtrial.search.fixed_trials import BASELINE_STUDY, fit_whole
from tabtrial.search.trials import RunningTrial
from tabtrial.training.background import fit_background
from tabtrial.training.fitting import Model, plain_model
from tabtrial.training.preparation import Prepared

# A fit takes a little more than in proportion to its rows.
TIME_MARGIN = 1.1
# A member that joined the blend late may leave too little time. Its refit is hurried, but to no less than this share.
LEAST_REFIT_SHARE = 0.5


def refit_ratio(searched: Prepared, whole: Prepared) -> float:
    """How long a trial takes on all rows, for each second that it took in the search."""
    return TIME_MARGIN * _growth(searched, whole)


def _growth(searched: Prepared, whole: Prepared) -> float:
    """How many times more rows the folds train on."""
    before, after = (sum(len(train) for train, _ in each.dataset.folds) for each in (searched, whole))
    return after / before


def _fold_growth(searched: Prepared, whole: Prepared) -> float:
    """How many times more rows one fold trains on."""
    return _growth(searched, whole) * len(searched.dataset.folds) / len(whole.dataset.folds)


def refit(
    model: Model, searched: Prepared, whole: Prepared, executor: Executor, cache: Cache, deadline: float
) -> Model:
    """The model with each member's configuration fitted on `whole`. Raises FailedTrialError.

    What the search chose stays as it was tested: the members, their weights, the threshold and the interval.
    A readable model, or one under --max-columns, then reads only the columns that it needs.
    """
    ensemble = model.predictor.ensemble
    if family := searched.plan.readable:
        if whole is not searched:
            ensemble = family.fit_to(whole.dataset.problem(), model.winner.record.params)
        assert isinstance(ensemble, Additive)
        # Even a model without effects is asked about rows, which need a column.
        whole = whole.narrowed(ensemble.columns or [whole.schema.names[whole.dataset.problem(slice(1)).readable[0]]])
    elif whole.dataset.must_choose_columns:
        whole = whole.narrowed(whole.dataset.best_columns(np.arange(len(whole.dataset.outcomes))))
    executor.share(whole.dataset, cache.folder)
    plain = plain_model(whole, executor)
    if model.winner.record.study == BASELINE_STUDY:
        member = plain.trial[0]
        if searched.dataset.must_choose_columns:
            member = dataclasses.replace(member, calibration=model.winner.ensemble.members[0].calibration)
        ensemble = dataclasses.replace(model.winner.ensemble, members=[member])
    elif not family:
        members = _members(model, searched, whole, executor, cache, deadline)
        ensemble = dataclasses.replace(model.winner.ensemble, members=members)
    sample = whole.sample
    background = fit_background(whole.schema, ensemble, sample.values, sample.outcomes, plain.players)
    predictor = dataclasses.replace(model.predictor, schema=whole.schema, ensemble=ensemble, background=background)
    return Model(predictor, model.winner, plain.baselines, sample)


def narrowed(model: Model, searched: Prepared, executor: Executor, cache: Cache, deadline: float) -> Model:
    """The model of the same rows that reads only the columns which it needs, or which --max-columns allows.

    Each fold of the search chose columns of its own, so the members are fitted again on those that all the rows choose.
    Their calibration, and so all that was fitted on out-of-fold outputs, stays as the search found it.
    """
    return dataclasses.replace(
        refit(model, searched, searched, executor, cache, deadline), wide_baselines=model.baselines
    )


def after_search_ratio(searched: Prepared, whole: Prepared | None, n_searches: int) -> float:
    """How long all the fits after the search take, for each second that the winner's trials took in it."""
    ratio = refit_ratio(searched, whole) if whole else 0.0
    if family := searched.plan.readable:
        # One fit is one fold's, but on all the rows, of which a trial may have had only its first few.
        growth = max(len(searched.dataset.outcomes) / family.first_rows, 1)
        return (ratio + TIME_MARGIN * n_searches) * growth / (len(searched.dataset.folds) - 1)
    if searched.dataset.must_choose_columns:
        return ratio + TIME_MARGIN * n_searches
    return ratio


def _members(
    model: Model, searched: Prepared, whole: Prepared, executor: Executor, cache: Cache, deadline: float
) -> list[Member]:
    """They are kept in `cache`, so that a resumed run serves the same ones."""
    trials = {record.name: record for records in model.winner.studies.values() for record in records}
    names = model.winner.ensemble.names
    kept = cache.trial_names()
    to_fit = [trials[name] for name in names if name not in kept]
    # A fit that watches the clock gets its share of the time that is left.
    worker_seconds = (deadline - time.monotonic()) * executor.n_workers
    affordable_ratio = worker_seconds / (sum(record.seconds for record in to_fit) or 1)
    time_ratio = max(affordable_ratio, LEAST_REFIT_SHARE * refit_ratio(searched, whole))
    running = [_on_all_rows(record, searched, whole, time_ratio) for record in to_fit]
    fitted = {}
    searched_as = {member.name: member for member in model.winner.ensemble.members}
    for trial, (member, out_of_fold) in zip(running, fit_whole(running, executor), strict=True):
        if searched.dataset.must_choose_columns:
            # These folds' validation rows helped to choose the columns, so their outputs look better than they are.
            member = dataclasses.replace(member, calibration=searched_as[member.name].calibration)
        cache.add_model(member, out_of_fold)
        cache.add(trial.record, {})
        fitted[member.name] = member
    return [fitted.get(name) or cache.member(name) for name in names]


def _on_all_rows(record: TrialRecord, searched: Prepared, whole: Prepared, time_ratio: float) -> RunningTrial:
    family = next(family for family in searched.plan.families if family.name == record.study)
    dataset = whole.dataset
    rows, seconds_per_fold = _rows_and_seconds(record, family, searched, whole, time_ratio)
    params = dict(record.params)
    # The further rows may hold an outcome that is negative, or has no logarithm.
    if not dataset.shape.suited_loss:
        params.pop(TARGET_LOSS, None)
    with np.errstate(all="ignore"):
        if not np.isfinite(dataset.output(family.link, params).centre):
            params["log_target"] = False
    tested_rounds = record.metrics.get(ROUNDS, math.inf)
    # As a starting point, it is never pruned.
    again = TrialRecord(record.study, record.number, params, is_start=True, rows=rows)
    return RunningTrial(dataset, family, again, dataset.seed + record.number, seconds_per_fold, tested_rounds)


def _rows_and_seconds(
    record: TrialRecord, family: Family, searched: Prepared, whole: Prepared, time_ratio: float
) -> tuple[int, float]:
    """The most rows that each fold of a refit learns from, and its time."""
    seconds = time_ratio * record.seconds / len(whole.dataset.folds)
    if record.rows >= len(searched.dataset.outcomes):
        return min(len(whole.dataset.outcomes), family.most_rows), seconds
    growth = _fold_growth(searched, whole)
    if family.watches_clock and math.isfinite(time_ratio):
        # A subsample grows only as far as its time does. With less time for each row than the tested fit had, the
        # served model could be far worse than its score.
        growth = max(time_ratio * len(searched.dataset.folds) / len(whole.dataset.folds), 1)
        seconds = growth * record.seconds / len(searched.dataset.folds)
    return min(math.ceil(record.rows * growth), family.most_rows), seconds

"""After a held-out test: the winner, fitted again on all rows."""

import dataclasses
import math
import time

import numpy as np

from tabtrial.families.support.counts import TARGET_LOSS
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


def refit_ratio(searched: Prepared, whole: Prepared) -> float:
    """How long a trial takes on all rows, for each second that it took in the search."""
    return TIME_MARGIN * _growth(searched, whole)


def _growth(searched: Prepared, whole: Prepared) -> float:
    """How many times more rows the folds train on."""
    before, after = (sum(len(train) for train, _ in each.dataset.folds) for each in (searched, whole))
    return after / before


def refit(
    model: Model, searched: Prepared, whole: Prepared, executor: Executor, cache: Cache, deadline: float
) -> Model:
    """The model with each member's configuration fitted on `whole`. Raises FailedTrialError.

    What the search chose stays as it was tested: the members, their weights, the threshold and the interval.
    """
    executor.share(whole.dataset, cache.folder)
    plain = plain_model(whole, executor)
    if model.winner.record.study == BASELINE_STUDY:
        members = [plain.trial[0]]
    else:
        members = _members(model, searched, whole, executor, cache, deadline)
    ensemble = dataclasses.replace(model.predictor.ensemble, members=members)
    sample = whole.sample
    background = fit_background(whole.schema, ensemble, sample.values, sample.outcomes, plain.players)
    predictor = dataclasses.replace(model.predictor, schema=whole.schema, ensemble=ensemble, background=background)
    return Model(predictor, model.winner, plain.baselines, plain.drift_reference)


def _members(
    model: Model, searched: Prepared, whole: Prepared, executor: Executor, cache: Cache, deadline: float
) -> list[Member]:
    """They are kept in `cache`, so that a resumed run serves the same ones."""
    trials = {record.name: record for records in model.winner.studies.values() for record in records}
    names = [member.name for member in model.predictor.ensemble.members]
    kept = cache.trial_names()
    to_fit = [trials[name] for name in names if name not in kept]
    # A fit that watches the clock gets its share of the time that is left, and never less than it should need.
    worker_seconds = (deadline - time.monotonic()) * executor.n_workers
    time_ratio = max(worker_seconds / (sum(record.seconds for record in to_fit) or 1), refit_ratio(searched, whole))
    running = [_on_all_rows(record, searched, whole, time_ratio) for record in to_fit]
    fitted = {}
    for trial, (member, out_of_fold) in zip(running, fit_whole(running, executor), strict=True):
        cache.add_model(member, out_of_fold)
        cache.add(trial.record, {})
        fitted[member.name] = member
    return [fitted.get(name) or cache.member(name) for name in names]


def _on_all_rows(record: TrialRecord, searched: Prepared, whole: Prepared, time_ratio: float) -> RunningTrial:
    family = next(family for family in searched.plan.families if family.name == record.study)
    dataset = whole.dataset
    rows = min(math.ceil(record.rows * _growth(searched, whole)), family.most_rows)
    if record.rows >= len(searched.dataset.outcomes):
        rows = min(len(dataset.outcomes), family.most_rows)
    params = dict(record.params)
    # The further rows may hold an outcome that is negative, or has no logarithm.
    if not dataset.shape.suited_loss:
        params.pop(TARGET_LOSS, None)
    with np.errstate(all="ignore"):
        if not np.isfinite(dataset.output(family.link, params).centre):
            params["log_target"] = False
    # As a starting point, it is never pruned.
    again = TrialRecord(record.study, record.number, params, is_start=True, rows=rows)
    seconds_per_fold = time_ratio * record.seconds / len(dataset.folds)
    return RunningTrial(dataset, family, again, dataset.seed + record.number, seconds_per_fold)

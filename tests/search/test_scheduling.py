"""A search against the clock. The fits are real, but the time that they take is made up, so nothing sleeps."""

import dataclasses
import math
from collections import Counter

import numpy as np
import pytest
from tables import cli_json, patients, prepare

from tabtrial.families.base import Family, Start
from tabtrial.families.logistic import FAMILY as LOGISTIC
from tabtrial.search import schedules, worth
from tabtrial.search.cache import Cache
from tabtrial.search.coordinator import OUT_OF_TIME, Search
from tabtrial.search.driver import run_searches
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.search.selection import choose_winner

N_FOLDS = 2


class Bench(InlineExecutor):
    """One worker and its clock, which moves only by the seconds that each family is said to take for a trial."""

    def __init__(self, **seconds):
        self.seconds = seconds
        self.now = 0.0
        self.jobs = []

    def clock(self):
        return self.now

    def submit(self, function, job):
        self.jobs.append(job)
        seconds_a_fold = self.seconds.get(job.family.name, 0) / N_FOLDS
        self.now += seconds_a_fold * len(job.folds)

        def timed(dataset, job):
            results = function(dataset, dataclasses.replace(job, seconds_per_fold=math.inf))
            if isinstance(results, str):
                return results
            return [dataclasses.replace(result, seconds=seconds_a_fold) for result in results]

        return super().submit(timed, job)


def family(name, fit=LOGISTIC.fit, turns=(0,), **traits):
    def starts(shape):
        default = LOGISTIC.starts(shape)[0].params
        return [Start(turn, default | {"C": 1 / (1 + turn)}) for turn in turns]

    return Family(name, fit, LOGISTIC.space, starts, **traits)


def fit_noise(params, rows):
    return LOGISTIC.fit(params, dataclasses.replace(rows, y=np.random.default_rng(0).permutation(rows.y)))


def fit_nothing(params, rows):
    raise ValueError("no fit")


@pytest.fixture
def search(tmp_path):
    """Runs a search for `limit` seconds. A second call resumes the first."""

    def run(bench, limit, families, reserve=lambda cost: 0.0, **options):
        prepared = prepare(patients(), **{"models": families, "trials": None, "folds": N_FOLDS} | options)
        budget = Budget(bench.now + limit, reserve, clock=bench.clock)
        found = Search(prepared.dataset, prepared.plan, bench, Cache(tmp_path), budget)
        run_searches([found])
        return found

    return run


def seconds_by_family(found):
    spent = Counter()
    for record in found.records:
        spent[record.study] += record.seconds
    return spent


def test_starting_points_go_by_their_turns_and_before_any_tuning(search):
    bench = Bench(a=1, b=1)
    search(bench, 10, [family("a", turns=(1, 2)), family("b", turns=(0, 3))])
    assert [(job.family.name, job.params["C"]) for job in bench.jobs[:4]] == [
        ("b", 1),
        ("a", 1 / 2),
        ("a", 1 / 3),
        ("b", 1 / 4),
    ]


def test_time_goes_to_the_family_that_the_blend_uses_but_none_is_starved(search):
    found = search(Bench(useful=1, useless=1), 40, [family("useless", fit_noise), family("useful")])
    spent = seconds_by_family(found)
    assert spent["useful"] > 4 * spent["useless"]
    assert sum(record.study == "useless" and not record.is_start for record in found.records) >= 1


def test_families_of_equal_worth_share_the_time_and_not_the_trials(search):
    families = [family("useful"), family("quick", fit_noise), family("slow", fit_noise)]
    found = search(Bench(useful=10, quick=0.5, slow=3), 160, families)
    n_trials = Counter(record.study for record in found.records)
    assert n_trials["quick"] > 2 * n_trials["slow"]


def test_a_quick_family_that_adds_nothing_is_not_tuned_for_long(search):
    families = [family("slow"), family("quick", fit_noise)]
    found = search(Bench(slow=20, quick=0.001), 200, families)
    n_tuned = Counter(record.study for record in found.records if not record.is_start)
    assert n_tuned["slow"] >= schedules.FIRST_TUNED_TRIALS
    assert n_tuned["quick"] <= 2 * worth.STALE_FAMILY_TRIALS


def test_time_follows_what_tuning_adds(search):
    def fit_better_each_time(params, rows):
        n_fits.append(1)
        # Fewer and fewer of its labels are shuffled.
        is_shuffled = np.arange(len(rows.y)) < len(rows.y) * 0.9 ** len(n_fits)
        noise = np.random.default_rng(0).permutation(rows.y)
        return LOGISTIC.fit({"C": 1.0}, dataclasses.replace(rows, y=np.where(is_shuffled, noise, rows.y)))

    def fit_always_alike(params, rows):
        return LOGISTIC.fit({"C": 1.0}, dataclasses.replace(rows, x=rows.x * (np.arange(rows.x.shape[1]) == 0)))

    n_fits = []
    families = [family("learning", fit_better_each_time), family("settled", fit_always_alike)]
    spent = seconds_by_family(search(Bench(learning=1, settled=1), 20, families))
    assert spent["learning"] > 2 * spent["settled"]


def test_no_trial_starts_that_cannot_end_in_time(search):
    bench = Bench(slow=10, quick=1)
    found = search(bench, 22, [family("slow"), family("quick", fit_noise, turns=(1,))])
    n_trials = Counter(record.study for record in found.records)
    assert n_trials["slow"] == 1
    assert n_trials["quick"] > 5, "what the slow family cannot use goes to the quick one"
    assert bench.now <= 22
    assert OUT_OF_TIME not in {record.cause for record in found.records}


def test_a_trial_is_allowed_only_part_of_the_time_that_is_left(search):
    bench = Bench(a=1)
    search(bench, 10, [family("a", turns=range(20))])
    allowances = [job.seconds_per_fold * N_FOLDS for job in bench.jobs]
    assert len(allowances) > 5
    assert all(0 < allowance < 10 - spent for spent, allowance in enumerate(allowances))


@pytest.mark.parametrize("trials", [None, 100])
def test_the_reserve_for_the_final_steps_is_kept_and_follows_the_models_cost(search, trials):
    costs = []

    def reserve(cost):
        costs.append(cost)
        return 20.0

    bench = Bench(a=1)
    search(bench, 30, [family("a")], reserve, trials=trials)
    # Counted trials are not foreseen, so the worker's job and the one that waits may run over.
    assert 8 <= bench.now <= (12 if trials else 10)
    assert costs[0] == 0 < costs[-1]


def test_time_is_kept_for_the_ensembles(search):
    bench = Bench(a=0.05)
    found = search(bench, 1, [family("a")], ensembles="blend")
    n_reserved = min(found.plan.methods[0].n_trials, schedules.MOST_RESERVED_TRIALS)
    assert 0 < bench.now <= 1 - n_reserved * schedules.RECORDING_SECONDS


def test_an_ensemble_gets_one_trial_however_late_it_is(search):
    bench = Bench(a=1)
    found = search(bench, 4, [family("a")], ensembles="blend")
    bench.now += 100
    assert len(choose_winner(found, None).studies["blend"]) == 1


@pytest.mark.parametrize("trials", [None, 3])
def test_a_limit_that_is_already_spent_starts_nothing_and_leaves_the_baseline(search, trials):
    bench = Bench(a=1)
    found = search(bench, -1, [family("a")], trials=trials)
    assert bench.jobs == []
    assert choose_winner(found, None).record.name == "baseline-0"


def test_a_trial_that_is_unfinished_at_the_limit_is_stopped(search):
    found = search(Bench(a=100), 10, [family("a")], folds=10)
    assert {(record.state, record.cause) for record in found.records} == {("pruned", OUT_OF_TIME)}


def test_a_family_that_keeps_failing_is_given_up(search):
    found = search(Bench(a=1, broken=0.01), 10, [family("a"), family("broken", fit_nothing)])
    n_failed = sum(record.state == "failed" for record in found.records)
    # One more may have been waiting for the worker.
    assert n_failed - schedules.MOST_FAILURES_IN_A_ROW in (0, 1)


def test_a_search_that_stops_gaining_ends_long_before_its_limit(search):
    bench = Bench(a=1)
    found = search(bench, 1000, [family("a")], params={"a.C": 1.0})
    assert len(found.records) > worth.STALE_FAMILY_TRIALS
    assert bench.now < 200


def test_a_slow_family_starts_on_a_subsample_and_grows_as_time_allows(search):
    bench = Bench(a=1)
    search(bench, 12, [family("a", first_rows=50)])
    rows = [job.most_rows for job in bench.jobs]
    assert (rows[0], max(rows)) == (50, 300)
    assert any(50 < each < 300 for each in rows)


def test_a_resumed_search_counts_on_and_remembers_what_each_family_takes(search):
    families = [family("slow"), family("quick", fit_noise, turns=(1,))]
    before = search(Bench(slow=10, quick=1), 15, families).records
    bench = Bench(slow=10, quick=1)
    after = search(bench, 8, families).records

    assert after[: len(before)] == before
    assert {job.family.name for job in bench.jobs} == {"quick"}
    assert len({record.name for record in after}) == len(after)
    assert after[-1].elapsed == before[-1].elapsed + bench.now


def test_a_whole_run_against_the_clock_trains_on_the_past_and_registers_a_model(folder):
    frame = patients(600)
    frame["seen"] = np.datetime64("2020-01-01") + np.random.default_rng(0).permutation(600)
    # The last fifth in time follows the opposite rule, which only a test on exactly those rows can show.
    is_late = frame.seen.rank() > 480
    frame.loc[is_late, "outcome"] = frame.outcome.map({"ill": "well", "well": "ill"})
    frame.to_csv("table.csv", index=False)
    # Generous, so that a busy machine finishes trials too. The search converges long before.
    options = ["--time", "seen", "--time-limit", 120, "--models", "logistic", "--folds", 3, "--jobs", 1]
    result = cli_json("run", "table.csv", "--target", "outcome", *options)

    assert result["version"] == 1
    assert (result["rows"]["train"], result["rows"]["test"]) == (600, 120)
    assert result["test"]["roc_auc"] < 0.3 < 0.8 < result["cv"]["roc_auc"]
    n_trials = {line["study"]: line["trials"] for line in result["leaderboard"]}
    assert n_trials.keys() == {"logistic", "blend"}
    assert n_trials["logistic"] > 1

"""Twelve months of shuffled, edited extracts, many times over: how often does a candidate win the gate?

    python experiments/benchmarks/months.py --years 40
    python experiments/benchmarks/months.py --years 16 --held-out --rows 3000 --added 300
    python experiments/benchmarks/months.py --cost 1000000

The data is synthetic, and the learners are logistic regressions (tests/extracts.py). Each month these meet the
champion: a twin that reads another, equally good column; and a better one that reads both. The twin replaces the
champion when it wins. In every other year the effects shift in month 7, and a refit of the champion's own learner
contests instead from then on. "By position" is the rule that needs no ledger: the same rows, only ever appended and
never edited, with a fifth held out from both models for good.
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from extracts import COMMON, EFFECTS, HELD_OUT, NESTED, SHIFTED, Logistic, admissions, next_extract, versions

from tabtrial.config import RunConfig
from tabtrial.data.bookkeeping import ledger_of, rows_of
from tabtrial.data.ledger import Ledger
from tabtrial.data.recognition import recognise
from tabtrial.data.table import load_table
from tabtrial.evaluation.assessment import paired_gain
from tabtrial.metrics import METRICS
from tabtrial.metrics.scorer import Scorer
from tabtrial.tasks.outcomes import Outcomes

N_MONTHS = 12
SHIFT_MONTH = 7
TWINS = [(*COMMON, "left"), (*COMMON, "right")]
BETTER = (*COMMON, "left", "right")


def wins_by_position(appended, columns, their_columns, their_rows, task):
    is_tested = np.arange(len(appended)) % 5 == 0
    test = appended[is_tested]
    ours = Logistic.fit(columns, appended[~is_tested])
    theirs = Logistic.fit(their_columns, appended[:their_rows][~is_tested[:their_rows]])
    outcomes = Outcomes.of(task, test.outcome.to_numpy())
    scorers = [Scorer(outcomes, model.outputs(test)) for model in (ours, theirs)]
    return paired_gain(METRICS["log_loss"], *scorers, outcomes.units).is_beyond_chance


def year(seed, options, tally):
    random = np.random.default_rng(seed)
    design = HELD_OUT if options.held_out else NESTED
    extract = appended = admissions(options.rows, random)
    (champion,) = versions(extract, TWINS[:1], design)
    task = champion.contest.cohort.outcomes.task
    their_rows = len(appended)
    after_shift = []
    by_position = []
    for month in range(1, N_MONTHS + 1):
        is_shifted = seed % 2 and month >= SHIFT_MONTH
        added = admissions(options.added, random, SHIFTED if is_shifted else EFFECTS)
        extract = next_extract(extract, added, random)
        appended = pd.concat([appended, added])
        own = champion.model.columns
        if is_shifted:
            (refit,) = versions(extract, [own], design, champion, month)
            after_shift.append(refit.against(champion).is_won)
            by_position.append(wins_by_position(appended, own, own, their_rows, task))
            continue
        twin, better = versions(extract, [TWINS[own == TWINS[0]], BETTER], design, champion, month)
        tally["a better model wins"].append(better.against(champion).is_won)
        tally["a better model wins, by position"].append(wins_by_position(appended, BETTER, own, their_rows, task))
        tally["a twin wins"].append(is_won := twin.against(champion).is_won)
        if is_won:
            champion = twin
            their_rows = len(appended)
    for n_months in (1, 3, 6) if after_shift else ():
        tally[f"replaced within {n_months} months of a shift"].append(any(after_shift[:n_months]))
        tally[f"replaced within {n_months} months of a shift, by position"].append(any(by_position[:n_months]))


def cost(n_rows, n_columns=20):
    """CPU seconds to write a ledger, and to open it and find its rows in next month's extract."""
    random = np.random.default_rng(0)
    rows = admissions(n_rows + n_rows // 10, random)
    rows = rows.assign(**{f"x{n}": random.normal(size=len(rows)).round(2) for n in range(n_columns - rows.shape[1])})
    config = RunConfig.parse({"target": "outcome"})
    old, _ = load_table(rows[:n_rows], config)
    new, _ = load_table(next_extract(rows[:n_rows], rows[n_rows:], random), config)
    positions = np.arange(n_rows)
    started = time.process_time()
    ledger = ledger_of(old, config, positions, positions, Scorer(old.outcomes, np.ones((2, n_rows))))
    sealed = ledger.sealed(bytes(32), "")
    written = time.process_time()
    ledger = Ledger.opened(sealed, bytes(32), "")
    found = recognise(rows_of(new, config).digests(ledger.digests.values, ledger.digests.keys), ledger)
    print(f"{len(sealed) / 1e6:.0f} MB, written in {written - started:.2f} s")
    print(f"{found.is_seen.sum():,} of {len(new.raw) - n_rows // 10:,} found in {time.process_time() - written:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--rows", type=int, default=400, help="in the first extract")
    parser.add_argument("--added", type=int, default=50, help="rows a month")
    parser.add_argument("--held-out", action="store_true", help="score on a fifth and refit, as large tables are")
    parser.add_argument("--cost", type=int, metavar="ROWS", help="only time the ledger, on so many rows of 20 columns")
    options = parser.parse_args()
    if options.cost:
        cost(options.cost)
        return
    tally = defaultdict(list)
    for seed in range(options.years):
        year(seed, options, tally)
        print(f"After {seed + 1} years, {time.process_time():.0f} CPU seconds:")
        for what, results in tally.items():
            print(f"  {what}: {sum(results)} of {len(results)} ({np.mean(results):.1%})", flush=True)


if __name__ == "__main__":
    main()

"""Searches replayed from the predictions that portfolio.py stored: what tuning gains, and the best order of starts.

A loss is the blend's on the test rows, as a ratio to that of the blend of all the starting points.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from portfolio import Fit, Split, stored_splits

from tabtrial.ensembles import blend
from tabtrial.ensembles.base import Combination, Pool

SIZES = {"under 1,000 rows": 1000, "to 10,000": 10_000, "more": math.inf}
BUDGETS = (0.6, 1.2, 2.5, 5, 10, 20)
# Asking, scoring and recording a trial.
OVERHEAD_SECONDS = 0.02
# A table whose loss can approach zero would carry the mean.
LARGEST_LOG_RATIO = 0.15

Rule = Callable[[Pool], Combination]


def key_of(fit: Fit) -> str:
    """A name that means the same configuration on every table of one size."""
    return fit.name if fit.turn is None else f"{fit.family}@{fit.turn:g}"


def starts_of(split: Split) -> list[Fit]:
    return sorted((fit for fit in split.fits if fit.turn not in (None, math.inf)), key=lambda fit: fit.turn)


def blended(split: Split, fits: list[Fit], rule: Rule | None = None) -> tuple[float, float]:
    """The test loss of these fits' blend, and its nanoseconds a row."""
    fits = sorted(fits, key=split.loss_of)
    outputs = np.array([fit.out_of_fold for fit in fits])
    costs = np.array([fit.cost for fit in fits])
    pool = Pool([fit.name for fit in fits], [fit.family for fit in fits], outputs, costs, split.validated, 0)
    mixture = rule(pool) if rule else blend.fit(blend.DEFAULT, pool)
    return split.test.mean_loss(mixture.outputs(np.array([fit.test for fit in fits]))), costs[mixture.members].sum()


def log_ratio(split: Split, fits: list[Fit], rule: Rule | None = None) -> float:
    if split.reference is None:
        split.reference = blended(split, starts_of(split))[0]
    return float(
        np.clip(np.log(blended(split, fits, rule)[0] / split.reference), -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
    )


def within(fits: list[Fit], seconds: float) -> list[Fit]:
    """Those that end in time, if each starts when the one before has ended. The first always does."""
    ends = np.cumsum([fit.seconds + OVERHEAD_SECONDS for fit in fits])
    return fits[: max(int(np.searchsorted(ends, seconds)), 1)]


def by_size(splits: list[Split]) -> dict[str, list[Split]]:
    groups: dict[str, list[Split]] = {}
    for split in sorted(splits, key=lambda split: len(split.validated)):
        size = next(name for name, limit in SIZES.items() if len(split.validated) < limit)
        groups.setdefault(size, []).append(split)
    return groups


def show_tuning(splits: list[Split]) -> None:
    """The starts by their turns within each budget of CPU seconds, and all of them with Optuna's trials."""
    lines = {}
    for size, group in by_size(splits).items():
        line = {
            f"{seconds} s": [log_ratio(each, within(starts_of(each), seconds)) for each in group] for seconds in BUDGETS
        }
        line["tuned too"] = [log_ratio(each, [fit for fit in each.fits if fit.turn is not None]) for each in group]
        lines[f"{size} ({len(group)})"] = {name: np.exp(np.mean(logs)) for name, logs in line.items()} | {
            "its error": np.std(line["tuned too"], ddof=1) / math.sqrt(len(group)),
            "seconds of starts": np.median([sum(fit.seconds for fit in starts_of(each)) for each in group]),
            "of tuning": np.median([sum(fit.seconds for fit in each.fits if fit.turn == math.inf) for each in group]),
        }
    print(pd.DataFrame(lines).T.round(3).to_string())


def best_order(splits: list[Split], n_steps: int) -> list[str]:
    """Greedily, the configuration that cuts the mean loss most for each second that it takes."""
    tables = [{key_of(fit): fit for fit in split.fits if fit.turn != math.inf} for split in splits]
    common = [key for key in tables[0] if all(key in table for table in tables)]
    order = ["logistic@0"]

    def mean_loss(keys: list[str]) -> float:
        return float(
            np.mean(
                [log_ratio(split, [table[key] for key in keys]) for split, table in zip(splits, tables, strict=True)]
            )
        )

    seconds = {key: np.median([table[key].seconds for table in tables]) + OVERHEAD_SECONDS for key in common}
    for _ in range(n_steps):
        before = mean_loss(order)
        gains = {key: before - mean_loss([*order, key]) for key in common if key not in order}
        order.append(max(gains, key=lambda key: gains[key] / seconds[key]))
        print(f"{order[-1]:28} {seconds[order[-1]]:.2f} s, loss {np.exp(before - gains[order[-1]]):.4f}", flush=True)
    return order


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--order", type=int, default=0, help="also choose so many starts for each size of table")
    arguments = parser.parse_args()
    splits = stored_splits(arguments.work)
    show_tuning(splits)
    for size, group in by_size(splits).items() if arguments.order else ():
        print(size)
        best_order(group, arguments.order)


if __name__ == "__main__":
    main()

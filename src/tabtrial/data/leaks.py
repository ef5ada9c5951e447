"""Finding a column that gives the target away by itself."""

from collections import Counter

import numpy as np
import pandas as pd

from tabtrial.data.findings import Finding
from tabtrial.data.hidden_follow_up import find_event_columns, find_follow_up_times
from tabtrial.data.table import Table
from tabtrial.predictor.cells import spelling, words
from tabtrial.tasks.base import Task

# So many rows show a leak as well as all would.
MOST_ROWS = 5000
# A measurement's guess is the mean outcome of so many rows on each side of it.
NEIGHBOURS = 3
# From this share of errors removed by neighbours, a measurement is a suspect.
SUSPECT_SHARE = 0.6
# So many of a text's commonest words are each tried as a column.
MOST_WORDS = 100
# Being blank, or being filled in, gives a class away if it holds for this share of the class and so few other rows.
TELLING_IN_CLASS = 0.75
TELLING_ELSEWHERE = 0.1
# A smaller class could show that by chance in one of many columns.
FEWEST_TELLING_ROWS = 10
# Numbers are judged level by level if they have at most so many values, with so many rows for each.
MOST_NUMBER_LEVELS = 10
FEWEST_LEVEL_ROWS = 10
# The weight of the overall mean in a guess: it matters only to a row that is alone in its level.
FALLBACK_WEIGHT = 1e-6


def find_leaks(table: Table, allowed: tuple[str, ...], rows: np.ndarray | None = None) -> list[Finding]:
    """A finding for each feature that gives the target away in these rows, by its values, its blanks or its nature."""
    if rows is None:
        rows = np.arange(len(table.outcomes))
    names = [name for name in table.features if name not in allowed]
    findings = find_follow_up_times(table, names, rows) + find_event_columns(table, names)
    blocked = {finding.column for finding in findings if finding.severity == "blocks_promotion"}
    findings += _leaking_values(table, [name for name in names if name not in blocked], rows)
    named = {finding.column for finding in findings}
    return findings + _leaking_blanks(table, [name for name in names if name not in named], rows)


def _advice(name: str) -> str:
    return (
        f"If it is known only after the outcome, pass --drop {name!r}; if it is a real marker, pass --allow {name!r}."
    )


def _leaking_blanks(table: Table, names: list[str], rows: np.ndarray) -> list[Finding]:
    """All rows are counted, since a sample would hold too few of a rare outcome. A number's tails act as classes."""
    y, labels = table.outcomes.task.bands(table.outcomes[rows])
    sizes = np.bincount(y, minlength=len(labels))
    is_judged = np.minimum(sizes, len(y) - sizes) >= FEWEST_TELLING_ROWS
    findings = []
    for name in names:
        is_blank = pd.isna(table.cleaned[name].values)[rows]
        if not is_blank.any():
            continue
        blanks = np.bincount(y[is_blank], minlength=len(labels))
        for state, counts in (("missing", blanks), ("filled in", sizes - blanks)):
            inside = counts / np.maximum(sizes, 1)
            outside = (counts.sum() - counts) / np.maximum(len(y) - sizes, 1)
            telling = np.flatnonzero(is_judged & (inside >= TELLING_IN_CLASS) & (outside <= TELLING_ELSEWHERE))
            if len(telling):
                code = telling[0]
                message = (
                    f"{name!r} gives the target away by being {state}: it is for {inside[code]:.0%} of "
                    f"{labels[code]}, and for {outside[code]:.0%} of the others. {_advice(name)}"
                )
                findings.append(Finding("leak", message, "blocks_promotion", str(name)))
                break
    return findings


def _leaking_values(table: Table, names: list[str], rows: np.ndarray) -> list[Finding]:
    task = table.outcomes.task
    rows = np.random.default_rng(0).permutation(rows)[:MOST_ROWS]
    truth = task.guessable(table.outcomes[rows])
    if truth is None:
        return []
    findings = []
    for name in names:
        values = table.cleaned[name].values[rows]
        parts = [values.codes if isinstance(values, pd.Categorical) else values]
        if table.columns[name].kind == "text":
            parts += _word_indicators(values)
        share, limit = max(_errors_removed(task, truth, part) for part in parts)
        if share >= limit:
            message = f"{name!r} alone gives the target away: it removes {share:.0%} of a constant guess's error."
            findings.append(Finding("leak", f"{message} {_advice(name)}", "blocks_promotion", str(name)))
    return findings


def _word_indicators(texts: pd.Categorical) -> list[np.ndarray]:
    each = [words(spelling(text)) for text in texts]
    common = Counter(word for found in each for word in sorted(found)).most_common(MOST_WORDS)
    return [np.array([word in found for found in each]) for word, _ in common]


def _errors_removed(task: Task, truth: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The share of a constant guess's errors that a column removes, and the share from which it is a leak."""
    order = values.argsort(kind="stable")
    ordered = values[order]
    # Blanks sort last, and count as one level.
    n_levels = 1 + np.count_nonzero((ordered[1:] != ordered[:-1]) & ~pd.isna(ordered[:-1]))
    few = max(truth.shape[1] + 2, min(MOST_NUMBER_LEVELS, len(truth) // FEWEST_LEVEL_ROWS))
    if values.dtype.kind != "f" or n_levels <= few:
        return task.errors_removed(truth, _guesses_by_level(truth, values)), task.leak_share(has_few_levels=True)
    share = task.errors_removed(truth, _guesses_by_neighbours(truth, order))
    # Neighbours blur the edges of a clean rule, so a suspect gets an exact look.
    if share >= SUSPECT_SHARE:
        share = max(share, task.errors_removed_by_rule(truth, values))
    return share, task.leak_share(has_few_levels=False)


def _guesses_by_level(truth: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each row is guessed from the other rows of its level, or from all rows if it is alone in it."""
    codes = np.unique(values, return_inverse=True)[1]
    sums = np.column_stack([np.bincount(codes, column) for column in truth.T])
    n_others = np.bincount(codes)[codes, None] - 1
    return np.asarray((sums[codes] - truth + FALLBACK_WEIGHT * truth.mean(axis=0)) / (n_others + FALLBACK_WEIGHT))


def _guesses_by_neighbours(truth: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each row is guessed from the rows beside it in this order."""
    running = np.concatenate([np.zeros_like(truth[:1]), truth[order].cumsum(axis=0)])
    rank = order.argsort()
    start = np.maximum(rank - NEIGHBOURS, 0)
    end = np.minimum(rank + NEIGHBOURS + 1, len(truth))
    return np.asarray((running[end] - running[start] - truth) / (end - start - 1)[:, None])

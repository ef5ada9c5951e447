"""Finding a column that gives the target away by itself."""

from collections import Counter

import numpy as np
import pandas as pd

from tabtrial.data.findings import Finding
from tabtrial.data.table import Table
from tabtrial.predictor.cells import spelling, words

# The share of a constant prediction's errors that one column must remove to count as a leak.
# Real markers stay below: TSH removes about 0.75 of them for hypothyroidism.
LEAK_IN_LEVELS, LEAK_IN_MEASUREMENTS, LEAK_IN_REGRESSION = 0.90, 0.95, 0.98
MOST_ROWS, FEWEST_ERRORS, NEIGHBOURS, MOST_WORDS = 5000, 5, 3, 100
# Being blank, or being filled in, gives a class away if it holds for this share of the class and so few other rows.
TELLING_IN_CLASS = 0.75
TELLING_ELSEWHERE = 0.1
# A smaller class could show that by chance in one of many columns.
FEWEST_TELLING_ROWS = 10


def find_leaks(table: Table, allowed: tuple[str, ...], rows: np.ndarray | None = None) -> list[Finding]:
    """A finding for each feature that gives the target away in these rows, by its values or by being blank."""
    rows = np.arange(len(table.y)) if rows is None else rows
    names = [name for name in table.features if name not in allowed]
    findings = _leaking_values(table, names, rows)
    named = {finding.column for finding in findings}
    return findings + _leaking_blanks(table, [name for name in names if name not in named], rows)


def _advice(name: str) -> str:
    return (
        f"If it is known only after the outcome, pass --drop {name!r}; if it is a real marker, pass --allow {name!r}."
    )


def _leaking_blanks(table: Table, names: list[str], rows: np.ndarray) -> list[Finding]:
    """All rows are counted, since a sample would hold too few of a rare outcome. A number's tails act as classes."""
    y = table.y[rows]
    labels = [f"the rows of class {label!r}" for label in table.target.classes]
    if not labels:
        low, high = np.quantile(y, [0.1, 0.9])
        y = (y >= low).astype(int) + (y > high)
        labels = [f"the rows with {which} outcomes" for which in ("the lowest", "middling", "the highest")]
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
    rows = np.random.default_rng(0).permutation(rows)[:MOST_ROWS]
    y, is_regression = table.y[rows], not table.target.classes
    if (y != y[0]).sum() == 0 or (not is_regression and len(y) - np.bincount(y).max() < FEWEST_ERRORS):
        return []
    # In standard units, no target is too large or too far from zero for sums of squares.
    y = (y - y.mean()) / y.std() if is_regression else y
    outcomes = y[:, None] if is_regression else np.eye(y.max() + 1, dtype=np.float32)[y]
    findings = []
    for name in names:
        values = table.cleaned[name].values[rows]
        parts = [values.codes if isinstance(values, pd.Categorical) else values]
        parts += _word_indicators(values) if table.columns[name].kind == "text" else []
        share, limit = max(_errors_removed(part, y, outcomes, is_regression) for part in parts)
        if share >= (LEAK_IN_REGRESSION if is_regression else limit):
            message = (
                f"{name!r} alone gives the target away: it removes {share:.0%} of a constant guess's error. "
                + _advice(name)
            )
            findings.append(Finding("leak", message, "blocks_promotion", str(name)))
    return findings


def _word_indicators(texts: pd.Categorical) -> list[np.ndarray]:
    each = [words(spelling(text)) for text in texts]
    common = Counter(word for found in each for word in sorted(found)).most_common(MOST_WORDS)
    return [np.array([word in found for found in each]) for word, _ in common]


def _errors_removed(
    values: np.ndarray, y: np.ndarray, outcomes: np.ndarray, is_regression: bool
) -> tuple[float, float]:
    def removed(guess: np.ndarray) -> float:
        if is_regression:
            return float(1 - np.mean((guess[:, 0] - y) ** 2) / y.var())
        return float(1 - (guess.argmax(axis=1) != y).sum() / (len(y) - np.bincount(y).max()))

    order = values.argsort(kind="stable")
    ordered = values[order]
    n_levels = 1 + np.count_nonzero((ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1]))
    if values.dtype.kind != "f" or n_levels <= max(outcomes.shape[1] + 2, min(10, len(y) // 10)):
        # Each row is guessed from the other rows of its level.
        codes = np.unique(values, return_inverse=True)[1]
        sums = np.column_stack([np.bincount(codes, outcome) for outcome in outcomes.T])
        others = np.bincount(codes)[codes, None] - 1
        return removed((sums[codes] - outcomes + 1e-6 * outcomes.mean(axis=0)) / (others + 1e-6)), LEAK_IN_LEVELS
    running = np.concatenate([np.zeros_like(outcomes[:1]), outcomes[order].cumsum(axis=0)])
    rank = order.argsort()
    low, high = np.maximum(rank - NEIGHBOURS, 0), np.minimum(rank + NEIGHBOURS + 1, len(y))
    share = removed((running[high] - running[low] - outcomes) / (high - low - 1)[:, None])
    if share < 0.6:
        return share, LEAK_IN_MEASUREMENTS
    # Neighbours blur the edges of a clean rule, so a suspect gets an exact look.
    if is_regression:
        pair = pd.DataFrame({"column": values, "y": y}).dropna()
        line = max(pair.corr(method).iloc[0, 1] ** 2 for method in ("pearson", "spearman")) if len(pair) > 2 else 0.0
        return max(share, line * len(pair) / len(y)), LEAK_IN_MEASUREMENTS
    from sklearn.tree import DecisionTreeClassifier

    ranks = pd.Series(values).rank(method="dense").fillna(0).to_numpy()[:, None]
    tree = DecisionTreeClassifier(max_leaf_nodes=outcomes.shape[1], random_state=0).fit(ranks, y)
    return max(share, removed(np.eye(outcomes.shape[1])[tree.predict(ranks)])), LEAK_IN_MEASUREMENTS

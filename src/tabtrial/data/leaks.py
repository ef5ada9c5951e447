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


def find_leaks(table: Table, allowed: tuple[str, ...], rows: np.ndarray | None = None) -> list[Finding]:
    rows = np.random.default_rng(0).permutation(np.arange(len(table.y)) if rows is None else rows)[:MOST_ROWS]
    y, is_regression = table.y[rows], not table.target.classes
    if (y != y[0]).sum() == 0 or (not is_regression and len(y) - np.bincount(y).max() < FEWEST_ERRORS):
        return []
    outcomes = y[:, None] if is_regression else np.eye(y.max() + 1, dtype=np.float32)[y]
    findings = []
    for name in (name for name in table.features if name not in allowed):
        values = table.cleaned[name].values[rows]
        parts = [values.codes if isinstance(values, pd.Categorical) else values]
        parts += _word_indicators(values) if table.columns[name].kind == "text" else []
        share, limit = max(_errors_removed(part, y, outcomes, is_regression) for part in parts)
        if share >= (LEAK_IN_REGRESSION if is_regression else limit):
            message = (
                f"{name!r} alone gives the target away: it removes {share:.0%} of a constant guess's error. If it is "
                f"known only after the outcome, pass --drop {name!r}; if it is a real marker, pass --allow {name!r}."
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

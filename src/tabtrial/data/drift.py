"""Whether later rows differ from the training rows, judged from binned counts that reveal no subject."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, chdtri, chndtr, xlogy

from tabtrial.predictor.columns import Column
from tabtrial.predictor.schema import Schema
from tabtrial.privacy import FEWEST_LEVEL_SUBJECTS, FEWEST_SUMMARISED_SUBJECTS, one_row_each, subjects_per_code
from tabtrial.tasks.weighting import effective_weights

# One column's entry in a model's reference.json. Older models have only "edges" and "counts".
Reference = dict[str, Any]

# Deciles, and the far tails where there are subjects enough.
QUANTILES = np.array([0.01, *np.arange(1, 10) / 10, 0.99])
# A value that this share of the subjects hold gets a bin to itself, so that rows above and below it are seen.
HEAP_SHARE = 0.05
# Further levels share the bins in turn.
MOST_LEVEL_BINS = 200
# The share of unseen levels is estimated less well than a count is, by about this factor in variance.
RARE_LEVEL_VARIANCE = 2.0
# The customary limits of the population stability index.
MODERATE = 0.1
LARGE = 0.25
# How often rows like the training rows are said to have drifted, in any column.
FALSE_ALARM_RATE = 0.02
# A heap's bin is wide enough for the same value after a trip through float32, but far from the next value.
MARGIN_OF_VALUE = 1e-6
MARGIN_OF_GAP = 1e-3
SMALLEST_MARGIN = 1e-300
# Added to each count, so that an empty bin has a finite logarithm.
PSEUDOCOUNT = 0.5
# Williams's correction overshoots where a bin expects less than a row, and would then hide any change.
LARGEST_CORRECTION = 0.3
# Rows are too few to tell unless a shift of one standard deviation, whose index is about 1, would be found this often.
POWER = 0.8
GROSS = 1.0
# The verdicts on a column, beside "none".
MODERATE_DRIFT = "moderate"
LARGE_DRIFT = "large"
TOO_FEW = "too few to tell"


@dataclass(frozen=True)
class Shift:
    """How far one column has moved. `size` is its verdict, and `index` its population stability index."""

    index: float
    size: str
    missing_before: float
    missing_now: float
    # Which part has moved. They describe a drift, and do not decide it.
    is_missingness_changed: bool
    are_values_changed: bool

    @property
    def has_drifted(self) -> bool:
        """Whether the change is beyond chance, and large enough to matter."""
        return self.size in (MODERATE_DRIFT, LARGE_DRIFT)


def drift_reference(
    schema: Schema, values: np.ndarray, subjects: np.ndarray | None = None, weights: np.ndarray | None = None
) -> dict[str, Reference]:
    """For each column, its bins and the training rows' count in each. The last bin is missing or unseen.

    Edges lie on values that many subjects share, or are means over several subjects. With sampling `weights`, the
    counts are those of a plain sample of the population that is as precise, so they compare with unweighted rows.
    """
    if subjects is None:
        subjects = np.arange(len(values))
    subjects = np.unique(subjects, return_inverse=True)[1]
    apart = one_row_each(subjects)
    weights = _as_counts(weights, len(values))
    return {
        column.name: _reference(column, np.ascontiguousarray(cells), subjects, apart, weights)
        for column, cells in zip(schema.columns, values.T, strict=True)
    }


def drift(
    schema: Schema,
    reference: dict[str, Reference],
    values: np.ndarray,
    subjects: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> pd.DataFrame:
    """The `shifts` as a table, the largest first."""
    lines = [
        [name, shift.index, shift.size, shift.missing_before, shift.missing_now]
        for name, shift in zip(schema.names, shifts(schema, reference, values, subjects, weights), strict=True)
    ]
    names = ["Column", "Stability index", "Drift", "Missing or unseen in training", "Missing or unseen now"]
    return pd.DataFrame(lines, columns=names).sort_values("Stability index", ascending=False, ignore_index=True)


def shifts(
    schema: Schema,
    reference: dict[str, Reference],
    values: np.ndarray,
    subjects: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> list[Shift]:
    """Each column's population stability index against training, and whether it is more than sampling alone gives.

    `values` is what `Schema.read` gives. A column has drifted if its values have, or how often it is missing, or
    how often a text holds one of its words.
    """
    if subjects is None:
        subjects = np.arange(len(values))
    subjects = np.unique(subjects, return_inverse=True)[1]
    apart = one_row_each(subjects)
    weights = _as_counts(weights, len(values))
    level = FALSE_ALARM_RATE / len(schema.columns)
    found = []
    for column, cells in zip(schema.columns, values.T, strict=True):
        stored = reference[column.name]
        clustering = stored.get("clustering", 1)
        if len(apart) < len(cells):
            # These rows may have more visits for each subject than training had.
            clustering = max(clustering, _clustering(bins_of(column, stored, cells), subjects, apart))
        found.append(_shift(column, stored, cells, weights, clustering, level))
    return found


def _as_counts(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    return np.ones(n_rows) if weights is None else effective_weights(weights)


def _shift(
    column: Column, stored: Reference, cells: np.ndarray, weights: np.ndarray, clustering: float, level: float
) -> Shift:
    before = np.array(stored["counts"])
    now = np.bincount(bins_of(column, stored, cells), weights, len(before))
    missing_before = before[-1] / before.sum()
    before = _allowing_for_luck(before, now, stored.get("lucky", 0))
    missingness = (_against_rest(before[-1], before), _against_rest(now[-1], now))
    pairs = [(before, now), missingness]
    for count, found in zip(stored.get("words", []), _word_counts(column, cells, weights), strict=False):
        pairs.append((_against_rest(count, before), _against_rest(found, now)))
    level /= len(pairs)
    proven = [_stability_index(*pair) for pair in pairs if _p_value(*pair, clustering) < level]
    largest = max(proven, default=0)
    size = _size(largest)
    if size == "none" and _power(before, now, clustering, level) < POWER:
        size = TOO_FEW
    is_missingness_changed = _p_value(*missingness, clustering) < FALSE_ALARM_RATE
    has_values = bool(before[:-1].sum() and now[:-1].sum() and stored["edges"])
    return Shift(
        index=max(_stability_index(before, now), largest),
        size=size,
        missing_before=float(missing_before),
        missing_now=float(now[-1] / now.sum()),
        is_missingness_changed=is_missingness_changed,
        are_values_changed=has_values and _p_value(before[:-1], now[:-1], clustering) < FALSE_ALARM_RATE,
    )


def _power(before: np.ndarray, now: np.ndarray, clustering: float, level: float) -> float:
    """How often samples of these sizes would prove a gross change."""
    freedom = max(np.count_nonzero(before) - 1, 1)
    effective_rows = before.sum() * now.sum() / (before.sum() + now.sum()) / clustering
    return float(1 - chndtr(chdtri(freedom, level), freedom, GROSS * effective_rows))


def _reference(
    column: Column, cells: np.ndarray, subjects: np.ndarray, apart: np.ndarray, weights: np.ndarray
) -> Reference:
    stored: Reference = {}
    if column.kind == "category":
        stored["wrap"] = MOST_LEVEL_BINS
        stored["edges"] = (np.arange(min(column.n_codes, MOST_LEVEL_BINS) - 1) + 0.5).tolist()
    elif column.kind == "text":
        stored["words"] = _word_counts(column, cells, weights)
        stored["edges"] = (np.arange(min(column.n_codes, len(QUANTILES))) + 0.5).tolist()
    else:
        stored["edges"] = _edges(cells[apart]).tolist()
    bins = bins_of(column, stored, cells)
    counts = np.bincount(bins, weights, len(stored["edges"]) + 2).astype(float)
    n_subjects = np.bincount(bins, minlength=len(counts))
    if len(apart) < len(cells):
        n_subjects = subjects_per_code(bins, subjects, len(counts))
        stored["clustering"] = _clustering(bins, subjects, apart)
    if column.kind == "category":
        if n_subjects[-1] >= FEWEST_SUMMARISED_SUBJECTS:
            stored["lucky"] = float(counts[:-1][n_subjects[:-1] == FEWEST_LEVEL_SUBJECTS].sum())
            stored["clustering"] = RARE_LEVEL_VARIANCE * stored.get("clustering", 1)
    else:
        # The exact count of a bin with few subjects would be a fact about them.
        is_small = (n_subjects > 0) & (n_subjects < FEWEST_SUMMARISED_SUBJECTS)
        counts[is_small] = FEWEST_SUMMARISED_SUBJECTS / 2 * len(cells) / len(apart)
    return stored | {"counts": counts.round(1).tolist()}


def _edges(cells: np.ndarray) -> np.ndarray:
    """`cells` holds one value of each subject."""
    known = np.sort(cells[~np.isnan(cells)])
    fewest = FEWEST_SUMMARISED_SUBJECTS
    if len(known) < fewest:
        return known[:0]
    heap_size = max(fewest, int(HEAP_SHARE * len(known)))
    starts = known[: len(known) - heap_size + 1]
    heaps = np.unique(starts[starts == known[heap_size - 1 :]])
    # Cuts are a whole number of floors apart, so that few subjects get few bins.
    places = np.unique((QUANTILES * len(known) / fewest).round().astype(int) * fewest)
    places = places[(places >= fewest) & (places <= len(known) - fewest)]
    around = known[places[:, None] + np.arange(-fewest, fewest)]
    # Where many share the value at a cut, a mean with their few neighbours would give those away.
    is_shared = (around == known[places, None]).sum(axis=1) >= fewest
    cuts = np.where(is_shared, known[places], (around / around.shape[1]).sum(axis=1))
    margins = np.minimum(
        MARGIN_OF_VALUE * np.abs(heaps), MARGIN_OF_GAP * np.diff(np.unique(known) / 2).min(initial=np.inf)
    )
    margins = 10 ** np.floor(np.log10(np.maximum(margins, SMALLEST_MARGIN)))
    below = np.nextafter(heaps - margins, -np.inf)
    return np.unique(np.concatenate([cuts[~np.isin(cuts, heaps)], below, heaps + margins]))


def bins_of(column: Column, stored: Reference, cells: np.ndarray) -> np.ndarray:
    """Each cell's bin among those of the stored reference."""
    if column.kind == "text":
        cells = np.bitwise_count(cells.astype(np.int64))
    if "wrap" in stored:
        cells = cells % stored["wrap"]
    return np.where(np.isnan(cells), len(stored["edges"]) + 1, np.searchsorted(stored["edges"], cells))


def _word_counts(column: Column, cells: np.ndarray, weights: np.ndarray) -> list[int]:
    if column.kind != "text":
        return []
    masks = cells.astype(np.int64)
    return [round(float(weights @ (masks >> code & 1))) for code in range(column.n_codes)]


def _clustering(bins: np.ndarray, subjects: np.ndarray, apart: np.ndarray) -> float:
    """The design effect: how many rows tell as much as one independent row, since a subject's rows are alike."""
    partner = apart[np.argsort(subjects[apart])][subjects]
    is_other = partner != np.arange(len(bins))
    by_chance = np.sum((np.bincount(bins) / len(bins)) ** 2)
    agreement = np.mean(bins[is_other] == bins[partner[is_other]])
    likeness = max(agreement - by_chance, 0) / (1 - by_chance) if by_chance < 1 else 1
    rows_each = np.sum(np.bincount(subjects) ** 2) / len(bins)
    return round(float(1 + (rows_each - 1) * likeness), 2)


def _allowing_for_luck(before: np.ndarray, now: np.ndarray, lucky: float) -> np.ndarray:
    """The training counts, with as many of the `lucky` rows counted as unseen as the new rows call for.

    Those rows' levels only just passed the floor on subjects. By Good and Turing, new rows may hold that many more
    unseen levels without any change in the population.
    """
    moved = np.clip(now[-1] / now.sum() * before.sum() - before[-1], 0, lucky)
    return np.append(before[:-1] * (1 - moved / max(before[:-1].sum(), 1)), before[-1] + moved)


def _against_rest(count: float, counts: np.ndarray) -> np.ndarray:
    return np.array([count, max(counts.sum() - count, 0)])


def _shares(counts: np.ndarray) -> np.ndarray:
    padded = counts + PSEUDOCOUNT
    return np.asarray(padded / padded.sum())


def _size(index: float) -> str:
    if index >= LARGE:
        return LARGE_DRIFT
    if index >= MODERATE:
        return MODERATE_DRIFT
    return "none"


def _stability_index(before: np.ndarray, now: np.ndarray) -> float:
    used = (before + now) > 0
    expected = _shares(before[used])
    found = _shares(now[used])
    return float(np.sum((found - expected) * np.log(found / expected)))


def _p_value(before: np.ndarray, now: np.ndarray, clustering: float) -> float:
    """The G-test that both samples have one distribution, with Williams's correction for small counts."""
    table = np.array([before, now])[:, (before + now) > 0] / clustering
    freedom = table.shape[1] - 1
    if not freedom:
        return 1.0
    total = table.sum()
    by_sample = table.sum(axis=1)
    by_bin = table.sum(axis=0)
    statistic = 2 * xlogy(table, table * total / np.outer(by_sample, by_bin)).sum()
    sparseness = (np.sum(total / by_sample) - 1) * (np.sum(total / by_bin) - 1) / (6 * total * freedom)
    return float(chdtrc(freedom, max(statistic, 0) / (1 + min(sparseness, LARGEST_CORRECTION))))

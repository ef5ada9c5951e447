"""How many rows of a table would equal a given row by chance alone."""

import numpy as np
import pandas as pd

# More columns than this add time, but no certainty.
MOST_COLUMNS = 300
# Enough rows to tell coarse columns from fine ones.
MOST_SAMPLED_ROWS = 2000
# A column of numbers with more values than this is a measurement, whose nearby values are about equally likely.
MOST_COARSE_LEVELS = 20
# The values on each side from which a measurement's local density is taken.
NEIGHBOURS = 5
# A measurement's value that this many different rows hold is a heap, such as a limit of detection.
FEWEST_HEAPED_ROWS = 4
# A column that parts none of this many expected ties is computed from the others, as BMI is from height and weight.
FEWEST_UNPARTED_TIES = 5
# Such a column is usually the finest, and less is lost by doubting that one alone.
FEWEST_UNPARTED_LAST_TIES = 0.3
# No further column can change the verdict on a row this unlikely.
NEGLIGIBLE = 1e-15
# Rows are alike if the columns' common trend puts them in the same band of this many standard deviations.
BAND_WIDTH = 0.5
# Gaps below this share of a number are the rounding error of arithmetic, not steps of the scale.
ROUNDING_ERROR = 1e-12


def expected_equals(distinct: pd.DataFrame, counts: np.ndarray) -> np.ndarray:
    """For each distinct row, how many rows of the table chance would give its values.

    `counts` says how often each occurs. Columns are taken from coarse to fine, and a value's probability is
    judged among the rows that agree so far, or are alike. So columns that go together, such as one-hot indicators,
    a questionnaire's items or a panel of tests that is missing as a whole, do not make an ordinary row look rare.
    """
    expected = np.full(len(counts), float(counts.sum()))
    # Rows with the same context agree on every column so far.
    context = np.zeros(len(counts), np.int64)
    trend = np.zeros(len(counts))
    # Whether a row has been at the lowest, the highest and the usual value of every column so far.
    is_plain = np.ones((3, len(counts)), bool)
    columns = _coarsest_first(distinct)
    for values in columns:
        codes = pd.factorize(values, sort=True)[0] + 1
        refined = _refined(context, codes)
        bands = pd.factorize(np.floor(_standardised(trend, counts) / BAND_WIDTH))[0]
        shares = _overall_shares(values, codes, counts)
        shares = np.maximum(shares, _shares_in_context(context, refined, counts))
        shares = np.maximum(shares, _shares_in_context(bands, _refined(bands, codes), counts))
        # That two rows both lack a value is no sign of one record.
        shares[codes == 0] = 1
        ties_to_part = np.sum(np.minimum(expected, 1) * (1 - shares)) / 2
        fewest = FEWEST_UNPARTED_LAST_TIES if values is columns[-1] else FEWEST_UNPARTED_TIES
        if refined.max() == context.max() and ties_to_part >= fewest:
            continue
        expected *= shares
        context = refined
        scores = _standardised(codes, counts)
        if (counts * trend) @ scores < 0:
            scores = -scores
        trend += scores
        is_plain &= (codes == 0) | (codes == np.array([[1], [codes.max()], [np.bincount(codes).argmax()]]))
        if expected[counts > 1].max() < NEGLIGIBLE and not is_plain[:, counts > 1].any():
            break
    # Any number of people have no symptom at all, or full marks on every item.
    return np.where(is_plain.any(axis=0), np.maximum(expected, counts), expected)


def _refined(context: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.asarray(pd.factorize(context * (len(codes) + 1) + codes)[0])


def _standardised(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    centred = values - np.average(values, weights=counts)
    return np.asarray(centred / (np.sqrt(np.average(centred**2, weights=counts)) or 1))


def _coarsest_first(distinct: pd.DataFrame) -> list[pd.Series]:
    columns = [values for _, values in distinct.iloc[:, :MOST_COLUMNS].items()]
    step = len(distinct) // MOST_SAMPLED_ROWS + 1
    return sorted(columns, key=lambda values: len(pd.unique(values.array[::step])))


def _overall_shares(values: pd.Series, codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The probability of each row's value. A row's own copies must not make a measurement look common."""
    holders = np.bincount(codes, counts)[codes]
    shares = holders / counts.sum()
    if values.dtype.kind not in "fiu" or codes.max() <= MOST_COARSE_LEVELS:
        return shares
    numbers = values.to_numpy(float)
    is_heap = np.bincount(codes)[codes] >= FEWEST_HEAPED_ROWS
    is_heap |= ~np.isfinite(numbers) | (numbers == 0)
    if is_heap.all():
        return shares
    # A scale's floor and ceiling collect every value beyond them.
    is_heap |= (numbers == np.nanmin(numbers)) | (numbers == np.nanmax(numbers))
    rows_per_value = np.maximum(holders - counts, _rows_per_step(numbers, counts))
    return np.where(is_heap, shares, np.minimum(rows_per_value / counts.sum(), 1))


def _rows_per_step(numbers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How many rows fall on one step of the measurement's scale, around each number."""
    is_known = np.isfinite(numbers)
    levels, place = np.unique(numbers[is_known], return_inverse=True)
    gaps = np.diff(levels)
    step = gaps[gaps > ROUNDING_ERROR * np.abs(levels[1:])].min(initial=gaps.max())
    rows_at = np.bincount(place, counts[is_known])
    rows_below = np.append(0, rows_at.cumsum())
    low = np.maximum(place - NEIGHBOURS, 0)
    high = np.minimum(place + NEIGHBOURS, len(levels) - 1)
    around = rows_below[high + 1] - rows_below[low] - rows_at[place]
    density = np.zeros(len(numbers))
    density[is_known] = around * step / np.maximum(levels[high] - levels[low], step)
    return density


def _shares_in_context(context: np.ndarray, refined: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The share of each row's value among the rows that agree with it so far, where others hold it too."""
    share = np.bincount(refined, counts)[refined] / np.bincount(context, counts)[context]
    n_witnesses = np.bincount(refined)[refined] - 1
    # One other row can agree by luck, so the share counts in full only once there are several.
    return np.asarray(share * n_witnesses**2 / (n_witnesses**2 + 1))

"""Censoring that goes with the risk, as when the sickest leave a study first.

One estimate of censoring for all rows then misjudges how often the event happens, and would bend right risks into
wrong ones. Among rows of similar risk, it does not.
"""

import numpy as np

from tabtrial.tasks.censoring import CENSORED, Censoring, Status, sums_from

# Ten bands leave little difference in risk within each. A smaller band would estimate its censoring poorly.
MOST_BANDS = 10
FEWEST_BAND_ROWS = 60


def statuses_by_risk(censoring: Censoring, risks: np.ndarray, horizons: dict[int, float]) -> dict[int, Status]:
    """As `Censoring.status` at each of the rising `horizons`, with an estimate of censoring for each band of `risks`.

    A band that was not followed until a horizon joins its neighbour.
    """

    def band_of(rows: np.ndarray) -> tuple[np.ndarray, Censoring]:
        return rows, Censoring(censoring.values[rows], censoring.weights[rows])

    n_bands = np.clip(len(risks) // FEWEST_BAND_ROWS, 1, MOST_BANDS)
    bands = [band_of(rows) for rows in np.array_split(np.argsort(risks, kind="stable"), n_bands)]
    statuses = {}
    for index, horizon in horizons.items():
        while len(bands) > 1 and not all(reached := [band.can_judge(np.array(horizon)) for _, band in bands]):
            first = min(int(np.argmin(reached)), len(bands) - 2)
            pair = slice(first, first + 2)
            bands[pair] = [band_of(np.concatenate([rows for rows, _ in bands[pair]]))]
        status = Status(np.zeros(len(risks), bool), np.zeros(len(risks)))
        for rows, band in bands:
            status.has_event[rows], status.weights[rows] = band.status(horizon)
        statuses[index] = status
    return statuses


def dropout_trend(censoring: Censoring, risks: np.ndarray, until: float) -> float:
    """The standard errors by which rows of higher risk are censored sooner, before `until`: a log-rank test."""
    order = censoring.order
    times = censoring.ordered_times
    weights = censoring.weights[order]
    ranks = (np.searchsorted(np.sort(risks), risks) / len(risks))[order]
    first_of_time = np.searchsorted(times, times)
    mean_rank_at_risk = (sums_from(weights * ranks) / sums_from(weights))[first_of_time]
    has_left = (censoring.endings[order] == CENSORED) & (times < until)
    excess = (weights * (ranks - mean_rank_at_risk))[has_left]
    return float(excess.sum() / (np.linalg.norm(excess) or 1))

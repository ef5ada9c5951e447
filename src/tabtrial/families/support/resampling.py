"""Rebalancing a fold's training rows, with imbalanced-learn."""

from dataclasses import dataclass

import numpy as np

RESAMPLINGS = ("none", "ros", "rus", "smote", "tomek", "nearmiss", "smote_tomek", "smote_enn", "class_weight")
# A class this small is left as it is: growing it would only copy it, and matching it would empty the others.
FEWEST_CLASS_ROWS = 3


@dataclass
class Resampled:
    """The positions of the real rows to train on, then any synthetic rows. `y` covers both."""

    positions: np.ndarray
    synthetic: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None


def resample(name: str, x: np.ndarray, y: np.ndarray, levels: np.ndarray, seed: int) -> Resampled:
    everything = Resampled(np.arange(len(y)), x[:0], y)
    counts = {label: count for label, count in enumerate(np.bincount(y).tolist()) if count >= FEWEST_CLASS_ROWS}
    if len(counts) < 2:
        return everything
    if name == "class_weight":
        weights = 1 / np.where(np.isin(y, list(counts)), np.bincount(y)[y], max(counts.values()))
        return Resampled(everything.positions, x[:0], y, weights / weights.mean())
    from imblearn import over_sampling as over
    from imblearn import under_sampling as under

    largest, smallest = (dict.fromkeys(counts, size(counts.values())) for size in (max, min))
    synthetic, all_y = _smote(x, y, levels, counts, seed) if name.startswith("smote") else (x[:0], y)
    if name == "smote":
        return Resampled(everything.positions, synthetic, all_y)
    sampler = {
        "ros": over.RandomOverSampler(sampling_strategy=largest, random_state=seed),
        "rus": under.RandomUnderSampler(sampling_strategy=smallest, random_state=seed),
        "nearmiss": under.NearMiss(sampling_strategy=smallest, n_neighbors=min(3, int(np.bincount(y)[y].min()))),
        "tomek": under.TomekLinks(
            sampling_strategy=[c for c in counts if counts[c] > min(counts.values())] or list(counts)
        ),
        "smote_tomek": under.TomekLinks(sampling_strategy=list(counts)),
        "smote_enn": under.EditedNearestNeighbours(sampling_strategy=list(counts)),
    }[name]
    sampler.fit_resample(_for_distances(np.concatenate([x, synthetic]), levels), all_y)
    kept = sampler.sample_indices_
    # Cleaning may not remove a class altogether.
    kept = np.sort(np.concatenate([kept, np.flatnonzero(~np.isin(all_y, all_y[kept]))]))
    return Resampled(kept[kept < len(y)], synthetic[kept[kept >= len(y)] - len(y)], all_y[kept])


def _standardised(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    known = np.ma.masked_invalid(numbers.astype(float))
    centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(1)
    spread = np.where(spread > 0, spread, 1)
    return np.nan_to_num((numbers - centre) / spread), centre, spread


def _for_distances(x: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Standardised numbers, and indicators: codes are not distances."""
    indicators = [x[:, [feature]] == np.arange(min(levels[feature], 50)) for feature in np.flatnonzero(levels)]
    return np.hstack([_standardised(x[:, levels == 0])[0], *indicators])


def _smote(
    x: np.ndarray, y: np.ndarray, levels: np.ndarray, counts: dict[int, int], seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Synthetic rows whose categories are always real levels, and the outcomes of the real and synthetic rows."""
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    is_category = levels > 0
    prepared = np.nan_to_num(x, nan=-1).astype(float)
    prepared[:, ~is_category], centre, spread = _standardised(x[:, ~is_category])
    options = {
        "sampling_strategy": dict.fromkeys(counts, max(counts.values())),
        "k_neighbors": min(5, min(counts.values()) - 1),
        "random_state": seed,
    }
    if is_category.all():
        sampler = SMOTEN(**options)
    else:
        sampler = SMOTENC(np.flatnonzero(is_category).tolist(), **options) if is_category.any() else SMOTE(**options)
    grown, all_y = sampler.fit_resample(prepared, y)
    synthetic = np.array(grown[len(y) :], dtype=float)
    synthetic[:, ~is_category] = synthetic[:, ~is_category] * spread + centre
    synthetic[(synthetic == -1) & is_category] = np.nan
    return synthetic.astype(np.float32), all_y

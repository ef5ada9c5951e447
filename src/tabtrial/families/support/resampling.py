"""Rebalancing a fold's training rows, with imbalanced-learn."""

from dataclasses import dataclass

import numpy as np

RESAMPLINGS = ("none", "ros", "rus", "smote", "tomek", "nearmiss", "smote_tomek", "smote_enn", "class_weight")
# A class this small is left as it is: growing it would only copy it, and matching it would empty the others.
FEWEST_CLASS_ROWS = 3
# imbalanced-learn's defaults, which a small class lowers.
SMOTE_NEIGHBOURS = 5
NEARMISS_NEIGHBOURS = 3
# Bounds the memory that a category takes in a search for neighbours.
MOST_INDICATORS = 50
# SMOTE takes no missing values, so a missing level is given a code of its own.
MISSING_CODE = -1


@dataclass
class Resampled:
    """The positions of the real rows to train on, then any synthetic rows. `y` covers both."""

    positions: np.ndarray
    synthetic: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None


def resample(name: str, x: np.ndarray, y: np.ndarray, levels: np.ndarray, seed: int) -> Resampled:
    """Balance the classes `y` by one of `RESAMPLINGS`. `levels` counts each feature's levels, and is 0 for a number."""
    everything = Resampled(np.arange(len(y)), x[:0], y)
    counts = {label: count for label, count in enumerate(np.bincount(y).tolist()) if count >= FEWEST_CLASS_ROWS}
    if len(counts) < 2:
        return everything
    if name == "class_weight":
        weights = 1 / np.where(np.isin(y, list(counts)), np.bincount(y)[y], max(counts.values()))
        return Resampled(everything.positions, x[:0], y, weights / weights.mean())
    from imblearn import over_sampling as over
    from imblearn import under_sampling as under

    fewest = min(counts.values())
    largest = dict.fromkeys(counts, max(counts.values()))
    smallest = dict.fromkeys(counts, fewest)
    larger_classes = [label for label, count in counts.items() if count > fewest]
    n_neighbours = min(NEARMISS_NEIGHBOURS, int(np.bincount(y)[y].min()))
    synthetic, all_y = _smote(x, y, levels, counts, seed) if name.startswith("smote") else (x[:0], y)
    if name == "smote":
        return Resampled(everything.positions, synthetic, all_y)
    sampler = {
        "ros": over.RandomOverSampler(sampling_strategy=largest, random_state=seed),
        "rus": under.RandomUnderSampler(sampling_strategy=smallest, random_state=seed),
        "nearmiss": under.NearMiss(sampling_strategy=smallest, n_neighbors=n_neighbours),
        "tomek": under.TomekLinks(sampling_strategy=larger_classes or list(counts)),
        "smote_tomek": under.TomekLinks(sampling_strategy=list(counts)),
        "smote_enn": under.EditedNearestNeighbours(sampling_strategy=list(counts)),
    }[name]
    sampler.fit_resample(_for_distances(np.concatenate([x, synthetic]), levels), all_y)
    kept = sampler.sample_indices_
    # Cleaning may not remove a class altogether.
    kept = np.sort(np.concatenate([kept, np.flatnonzero(~np.isin(all_y, all_y[kept]))]))
    is_real = kept < len(y)
    return Resampled(kept[is_real], synthetic[kept[~is_real] - len(y)], all_y[kept])


def _standardised(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    known = np.ma.masked_invalid(numbers.astype(float))
    centre = known.mean(axis=0).filled(0)
    spread = known.std(axis=0).filled(1)
    spread = np.where(spread > 0, spread, 1)
    return np.nan_to_num((numbers - centre) / spread), centre, spread


def _for_distances(x: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Standardised numbers, and indicators: codes are not distances."""
    indicators = [
        x[:, [feature]] == np.arange(min(levels[feature], MOST_INDICATORS)) for feature in np.flatnonzero(levels)
    ]
    return np.hstack([_standardised(x[:, levels == 0])[0], *indicators])


def _smote(
    x: np.ndarray, y: np.ndarray, levels: np.ndarray, counts: dict[int, int], seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Synthetic rows whose categories are always real levels, and the outcomes of the real and synthetic rows."""
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    is_category = levels > 0
    prepared = np.nan_to_num(x, nan=MISSING_CODE).astype(float)
    prepared[:, ~is_category], centre, spread = _standardised(x[:, ~is_category])
    options = {
        "sampling_strategy": dict.fromkeys(counts, max(counts.values())),
        "k_neighbors": min(SMOTE_NEIGHBOURS, min(counts.values()) - 1),
        "random_state": seed,
    }
    if is_category.all():
        sampler = SMOTEN(**options)
    elif is_category.any():
        sampler = SMOTENC(np.flatnonzero(is_category).tolist(), **options)
    else:
        sampler = SMOTE(**options)
    grown, all_y = sampler.fit_resample(prepared, y)
    synthetic = np.array(grown[len(y) :], dtype=float)
    synthetic[:, ~is_category] = synthetic[:, ~is_category] * spread + centre
    synthetic[(synthetic == MISSING_CODE) & is_category] = np.nan
    return synthetic.astype(np.float32), all_y

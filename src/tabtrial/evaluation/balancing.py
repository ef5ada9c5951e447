"""Dealing whole groups to parts, so that each part gets its share of the rows and of every class."""

import itertools

import numpy as np
from scipy.sparse import csr_array

# Swaps between two parts are sought among this many of each one's groups: the largest, and others at random.
MOST_CANDIDATES = 64
# Bounds the time. A deal stops improving much sooner, as a rule.
MOST_SWEEPS = 30
# A smaller gain is rounding, and could make two swaps undo each other for ever.
SMALLEST_GAIN = 1e-12
# With few groups one deal can get stuck far from the best, and more deals cost little.
MOST_GROUPS_TO_REDEAL = 200
N_DEALS = 6
# Up to this many groups are placed one by one. More are so small that an even sequence does as well.
MOST_PLACED_GROUPS = 2000
# Its multiples cover the span from 0 to 1 more evenly than those of any other number.
GOLDEN_RATIO = (np.sqrt(5) - 1) / 2


def balanced_parts(
    unit_of: np.ndarray, strata: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Each group's part. `unit_of` and `strata` number each row's group and class from 0, the rarest class first.

    The groups are dealt, and then moved or swapped while that brings the parts nearer to their `shares`.
    """
    loads = _loads(unit_of, strata)
    n_units = loads.shape[0]
    sizes = np.bincount(unit_of)
    rarest = np.full(n_units, strata.max())
    np.minimum.at(rarest, unit_of, strata)
    n_deals = N_DEALS if n_units <= MOST_GROUPS_TO_REDEAL else 1
    deals = []
    imbalances = []
    for _ in range(n_deals):
        if n_units <= MOST_PLACED_GROUPS:
            parts = _placed(loads.toarray(), shares, random)
        else:
            parts = spread_evenly(np.lexsort([random.random(n_units), sizes, rarest]), shares)
        _fill_empty_parts(parts, sizes, len(shares))
        imbalances.append(_improve(parts, loads, sizes, shares, random))
        deals.append(parts)
    return deals[int(np.argmin(imbalances))]


def _loads(unit_of: np.ndarray, strata: np.ndarray) -> csr_array:
    """For each group, its share of every class, and last of all rows."""
    strata = np.unique(strata, return_inverse=True)[1]
    columns = np.concatenate([strata, np.full(len(strata), strata.max() + 1)])
    row_shares = 1 / np.bincount(columns)[columns]
    # Entries at the same place add up.
    return csr_array((row_shares, (np.tile(unit_of, 2), columns)))


def _placed(loads: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Roughly from the heaviest down, each group goes to the part that is emptiest of what it holds."""
    parts = np.empty(len(loads), int)
    filled = np.zeros((len(shares), loads.shape[1]))
    # The noise makes seeds and deals differ.
    weights = np.linalg.norm(loads, axis=1) * random.uniform(0.5, 1, len(loads))
    for unit in np.argsort(-weights):
        parts[unit] = ((filled + loads[unit] / 2) @ loads[unit] / shares).argmin()
        filled[parts[unit]] += loads[unit]
    return parts


def spread_evenly(order: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each item's part, such that any stretch of `order` is split nearly in proportion to the `shares`."""
    turns = np.arange(len(order)) * GOLDEN_RATIO % 1
    parts = np.empty(len(order), int)
    parts[order] = np.searchsorted(shares.cumsum()[:-1], turns, "right")
    return parts


def _fill_empty_parts(parts: np.ndarray, sizes: np.ndarray, n_parts: int) -> None:
    """Each empty part takes the smallest group that another part can spare."""
    for part in np.setdiff1d(np.arange(n_parts), parts):
        spare = np.flatnonzero(np.bincount(parts)[parts] > 1)
        if len(spare):
            parts[spare[sizes[spare].argmin()]] = part


def _improve(
    parts: np.ndarray, loads: csr_array, sizes: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> float:
    """Changes `parts` in place. Returns the imbalance that is left, a chi-squared distance from the shares."""
    excess = np.array([(parts == part) @ loads - share for part, share in enumerate(shares)])
    by_size = np.argsort(-sizes, kind="stable")
    for _ in range(MOST_SWEEPS):
        dealt = parts[by_size]
        offers = [_candidates(by_size[dealt == part], random) for part in range(len(shares))]
        # The last line stands for no group, which turns a swap into a move.
        offered = [np.vstack([loads[units].toarray(), np.zeros(loads.shape[1])]) for units in offers]
        n_held = np.bincount(parts, minlength=len(shares))
        has_changed = False
        for a, b in itertools.combinations(np.flatnonzero(n_held).tolist(), 2):
            costs = _swap_costs(offered[a], offered[b], excess[[a, b]], shares[[a, b]])
            # A group is swapped once a sweep, and no part is left empty.
            costs[:-1][parts[offers[a]] != a] = np.inf
            costs[:, :-1][:, parts[offers[b]] != b] = np.inf
            if n_held[a] == 1:
                costs[:-1, -1] = np.inf
            if n_held[b] == 1:
                costs[-1, :-1] = np.inf
            ours, theirs = np.unravel_index(costs.argmin(), costs.shape)
            if costs[ours, theirs] > -SMALLEST_GAIN:
                continue
            for source, goal, pick in ((a, b, ours), (b, a, theirs)):
                if pick < len(offers[source]):
                    parts[offers[source][pick]] = goal
                    excess[[source, goal]] += np.outer([-1, 1], offered[source][pick])
                    n_held[[source, goal]] += [-1, 1]
            has_changed = True
        if not has_changed:
            break
    return float(np.sum(excess**2 / shares[:, None]))


def _candidates(by_size: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if len(by_size) <= MOST_CANDIDATES:
        return by_size
    n_largest = MOST_CANDIDATES // 4
    others = random.choice(by_size[n_largest:], MOST_CANDIDATES - n_largest, replace=False)
    return np.append(by_size[:n_largest], others)


def _swap_costs(ours: np.ndarray, theirs: np.ndarray, excess: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The change in imbalance from swapping each of one part's loads with each of another's."""
    slope = 2 * (excess[1] / shares[1] - excess[0] / shares[0])
    squares = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1) - 2 * ours @ theirs.T
    return np.asarray((ours @ slope)[:, None] - theirs @ slope + squares * (1 / shares).sum())

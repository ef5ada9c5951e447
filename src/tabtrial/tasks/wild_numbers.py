"""Finding the few numbers that lie far beyond all others, as a typing error or another unit does."""

import numpy as np

# The yardstick is the furthest number but for so many, or for this share of them.
FEWEST_SUSPECTS = 5
SUSPECT_SHARE = 0.01
# A slipped decimal point puts a number about this many times further out.
WILD_RATIO = 10
# With a smaller share of the squared spread, they hardly sway a fit.
LEAST_SHARE_OF_SPREAD = 0.25


def are_wild(values: np.ndarray) -> np.ndarray:
    """Marks them, but only if they hold much of the spread between them."""
    none = np.zeros(len(values), bool)
    n_suspects = max(FEWEST_SUSPECTS, int(SUSPECT_SHARE * len(values)))
    if len(values) <= 2 * n_suspects:
        return none
    distances = np.abs(values - np.median(values))
    yardstick = np.sort(distances)[-n_suspects - 1]
    if not yardstick:
        return none
    is_wild = distances / WILD_RATIO > yardstick
    squares = (distances / distances.max()) ** 2
    return is_wild if squares[is_wild].sum() >= LEAST_SHARE_OF_SPREAD * squares.sum() else none

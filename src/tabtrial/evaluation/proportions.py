"""Score intervals for the metrics that are shares of rows. They stay sound for a class of a few rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from tabtrial.evaluation.metrics import Scorer
from tabtrial.predictor.model import decide

Z_95 = float(ndtri(0.975))
Limits = tuple[float, float]


def wilson(successes: float, total: float) -> Limits:
    """Wilson's 95% interval for a share. The counts need not be whole."""
    if not total:
        return 0.0, 1.0
    centre = (successes + Z_95**2 / 2) / (total + Z_95**2)
    radius = Z_95 * np.sqrt(max(successes * (total - successes), 0) / total + Z_95**2 / 4) / (total + Z_95**2)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)


@dataclass(frozen=True)
class Share:
    """A share of rows, and the number of independent rows that would measure it as well."""

    value: float
    size: float

    @classmethod
    def of(cls, hits: np.ndarray, counted: np.ndarray, unit_of: np.ndarray | None) -> "Share":
        """The share of `hits` among the `counted` rows. `unit_of` numbers the rows' groups, if there are any.

        Groups shrink the size by their design effect and their degrees of freedom (Korn and Graubard, 1998).
        """
        total = int(np.count_nonzero(counted))
        if not total:
            return cls(np.nan, 0)
        value = np.count_nonzero(hits & counted) / total
        if unit_of is None:
            return cls(value, total)
        sizes = np.bincount(unit_of[counted])
        n_units = np.count_nonzero(sizes)
        # The size if each group's rows all fared alike, which must be assumed where the rows cannot show otherwise.
        least = total**2 / np.sum(sizes**2)
        if n_units < 2 or value in (0, 1):
            return cls(value, least)
        residuals = np.bincount(unit_of[counted], hits[counted]) - value * sizes
        variance = np.sum(residuals**2) / total**2 * n_units / (n_units - 1)
        size = min(value * (1 - value) / variance, total) if variance else total
        return cls(value, max(size * (Z_95 / stdtrit(n_units - 1, 0.975)) ** 2, least))

    @property
    def limits(self) -> Limits:
        """The 95% interval."""
        return wilson(self.value * self.size, self.size)


def class_shares_of(scorer: Scorer, unit_of: np.ndarray | None) -> dict[str, Share]:
    """Accuracy, and each class's shares under keys such as "recall/2". "overlap" is that of its rows and its calls."""
    decisions = decide(scorer.outputs, None) if scorer.decisions is None else scorer.decisions
    is_right = decisions == scorer.y
    shares = {"accuracy": Share.of(is_right, np.ones(len(is_right), bool), unit_of)}
    for label in range(scorer.target.size):
        actual = scorer.y == label
        called = decisions == label
        shares[f"recall/{label}"] = Share.of(is_right, actual, unit_of)
        shares[f"precision/{label}"] = Share.of(is_right, called, unit_of)
        shares[f"specificity/{label}"] = Share.of(~called, ~actual, unit_of)
        shares[f"overlap/{label}"] = Share.of(is_right, actual | called, unit_of)
    return shares


def share_limits(scorer: Scorer, shares: dict[str, Share]) -> dict[str, Limits]:
    """The intervals of the metrics that are a share, a function of one, or a mean of independent ones."""
    limits = {name: share.limits for name, share in shares.items()}
    labels = range(scorer.target.size)
    for label in labels:
        low, high = limits.pop(f"overlap/{label}")
        limits[f"f1/{label}"] = (2 * low / (1 + low), 2 * high / (1 + high))
    # Each class's distance to its own limit adds in squares (Zou and Donner, 2008).
    recalls = [share for label in labels if (share := shares[f"recall/{label}"]).size]
    values = np.array([share.value for share in recalls])
    below, above = np.linalg.norm([share.limits for share in recalls] - values[:, None], axis=0) / len(values)
    limits["balanced_accuracy"] = (values.mean() - below, values.mean() + above)
    if scorer.target.task == "binary":
        for name in ("precision", "recall", "specificity", "f1"):
            limits[name] = limits[f"{name}/{scorer.target.positive}"]
    return limits

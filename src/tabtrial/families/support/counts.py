"""Poisson's and Tweedie's losses, for a target that is never negative. The model then scores its mean's logarithm."""

from tabtrial.families.base import Params, Shape, Space
from tabtrial.tasks.base import SQUARED_ERROR

# The hyperparameter's name, in the families that have it.
TARGET_LOSS = "target_loss"
# The variance grows with this power of the mean. Between 1 and 2, it suits amounts of which some are exactly zero.
VARIANCE_POWERS = {"poisson": 1.0, "tweedie": 1.5}


def loss_space(shape: Shape) -> Space:
    """The choice of a loss, if the target leaves one."""
    return {TARGET_LOSS: [SQUARED_ERROR, *VARIANCE_POWERS]} if shape.suited_loss else {}


def learns_log_mean(params: Params) -> bool:
    """Whether a configuration has one of these losses."""
    return params.get(TARGET_LOSS) in VARIANCE_POWERS

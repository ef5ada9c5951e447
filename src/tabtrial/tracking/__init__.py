"""MLflow: runs, packaged models and the registry."""

from tabtrial.tracking.environment import make_private

make_private()

"""The Python interface. Keywords are the command line's options, with underscores.

The work is imported at the point of use, so that each call pays only for what it needs.
"""

from tabtrial.api.browsing import export_report, leaderboard, prune, searches
from tabtrial.api.predicting import export, load, predict, predict_in_blocks
from tabtrial.api.promoting import promote, rollback, versions
from tabtrial.api.training import compare, features, inspect, run, run_since
from tabtrial.api.validating import evaluate, monitor

__all__ = [
    "compare",
    "evaluate",
    "export",
    "export_report",
    "features",
    "inspect",
    "leaderboard",
    "load",
    "monitor",
    "predict",
    "predict_in_blocks",
    "promote",
    "prune",
    "rollback",
    "run",
    "run_since",
    "searches",
    "versions",
]

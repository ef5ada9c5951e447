"""Progress and notices, on stderr."""

import math
import shutil
import sys
import time
from collections.abc import Iterable

from tabtrial.data.findings import counted
from tabtrial.data.table import Table
from tabtrial.metrics.base import Metric
from tabtrial.search.cache import TrialRecord

MOST_NOTICES = 25


def printable(text: object) -> str:
    """Without the control characters by which a cell could command the terminal."""
    return "".join(mark if mark.isprintable() or mark == "\n" else " " for mark in str(text))


class Console:
    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self._is_live = sys.stderr.isatty()
        self._started, self._last_shown = time.monotonic(), -math.inf
        self._n_trials = 0
        self._best: TrialRecord | None = None

    def say(self, text: object) -> None:
        if not self.quiet:
            print("\r\x1b[K" * self._is_live + printable(text), file=sys.stderr)

    def notices(self, items: Iterable[object]) -> None:
        items = list(items)
        for item in items[:MOST_NOTICES]:
            self.say(f"  - {item}")
        if len(items) > MOST_NOTICES:
            self.say(f"  - and {len(items) - MOST_NOTICES} more; `tabtrial inspect` lists them all.")

    def table(self, table: Table) -> None:
        features = counted(len(table.features), "feature")
        self.say(f"{len(table.outcomes):,} rows, {features}. Target {table.target.name!r}: {table.outcomes.task}.")
        self.notices(f"Left out {name!r}: {reason}." for name, reason in table.ignored.items())

    def status(self, text: str) -> None:
        now = time.monotonic()
        if self.quiet or now - self._last_shown < (0.1 if self._is_live else 5):
            return
        self._last_shown, line = now, printable(f"[{now - self._started:4.0f} s] {text}")
        if self._is_live:
            print(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr)

    def trial(self, record: TrialRecord, metric: Metric) -> None:
        """Count a finished trial, and show the best so far."""
        self._n_trials += 1
        self._best = min(record, self._best or record, key=lambda trial: trial.rank)
        progress = counted(self._n_trials, "trial")
        if (score := self._best.score(metric)) is not None:
            progress += f", best cv {metric.name} {score:.4g} ({self._best.name})"
        self.status(progress)

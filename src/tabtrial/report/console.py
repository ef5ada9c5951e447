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

# More would scroll the first ones off the screen.
MOST_NOTICES = 25
# Seconds between updates of the status: a terminal redraws one line, but a log keeps every one.
TERMINAL_PAUSE = 0.1
LOG_PAUSE = 5
# Returns to the start of a terminal's line and erases it.
CLEAR_LINE = "\r\x1b[K"


def printable(text: object) -> str:
    """Without the control characters by which a cell could command the terminal."""
    return "".join(mark if mark.isprintable() or mark == "\n" else " " for mark in str(text))


class Console:
    """What a command says while it works. With `quiet` it says nothing."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self._is_live = sys.stderr.isatty()
        self._started = time.monotonic()
        self._last_shown = -math.inf
        self._n_trials = 0
        self._best: TrialRecord | None = None

    def say(self, text: object) -> None:
        """A line that stays."""
        if self.quiet:
            return
        start = CLEAR_LINE if self._is_live else ""
        print(start + printable(text), file=sys.stderr)

    def notices(self, items: Iterable[object]) -> None:
        """A list, cut short if it is long."""
        items = list(items)
        for item in items[:MOST_NOTICES]:
            self.say(f"  - {item}")
        if len(items) > MOST_NOTICES:
            self.say(f"  - and {len(items) - MOST_NOTICES} more; `tabtrial inspect` lists them all.")

    def table(self, table: Table) -> None:
        """What was read, and which columns are left out."""
        features = counted(len(table.features), "feature")
        self.say(f"{len(table.outcomes):,} rows, {features}. Target {table.target.name!r}: {table.outcomes.task}.")
        self.notices(f"Left out {name!r}: {reason}." for name, reason in table.ignored.items())

    def status(self, text: str) -> None:
        """A line of progress, which the next one replaces. It is dropped if it comes too soon after the last."""
        now = time.monotonic()
        pause = TERMINAL_PAUSE if self._is_live else LOG_PAUSE
        if self.quiet or now - self._last_shown < pause:
            return
        self._last_shown = now
        line = printable(f"[{now - self._started:4.0f} s] {text}")
        if self._is_live:
            # A line that wrapped could not be erased.
            width = shutil.get_terminal_size().columns - 1
            print(CLEAR_LINE + line[:width], end="", file=sys.stderr, flush=True)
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

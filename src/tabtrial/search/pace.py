"""How slowly this machine is working just now, so that a run's time, and that kept for its last steps, suit it."""

import json
import statistics
import time
from collections import deque
from collections.abc import Callable

# What `_probe` takes, in CPU seconds, on a machine of slowness 1.
USUAL_PROBE_SECONDS = 1.6e-3
PROBE_ITEMS = 1500
# The processor is probed so often, and judged by so many of the latest probes.
SECONDS_BETWEEN_PROBES = 0.5
N_PROBES = 9
# Fits wait a little even on a free machine, for the system's own work.
USUAL_CROWDING = 1.1
# A fit's share in the crowding halves with every so many seconds of later fits.
HALF_LIFE_SECONDS = 4.0
# Until fits have taken this long, the machine is taken to be free.
PRIOR_SECONDS = 0.5
# A fit that sleeps, or a laptop that did, says nothing about the processor.
MOST_CROWDING = 6.0


def _probe() -> float:
    """The CPU seconds of some interpreted work, like that of packaging and reporting."""
    started = time.thread_time()
    json.loads(json.dumps({f"{number:x}": [number, str(number)] for number in range(PROBE_ITEMS)}))
    return time.thread_time() - started


def processor_slowness() -> float:
    """How many times longer than usual this processor takes just now, before any fit has run. It may be under 1."""
    return statistics.median_low(_probe() for _ in range(N_PROBES)) / USUAL_PROBE_SECONDS


class Pace:
    """Measures the processor's speed by a small probe, and other programs' share of it by how long fits wait."""

    def __init__(
        self,
        probe: Callable[[], float] = _probe,
        clock: Callable[[], float] = time.monotonic,
        own_cpu_clock: Callable[[], float] = time.process_time,
    ) -> None:
        self._own_cpu_clock = own_cpu_clock
        self._own_cpu_seconds: float | None = None
        self._probe = probe
        self._clock = clock
        self._probes: deque[float] = deque(maxlen=N_PROBES)
        self._next_probe = clock()
        self._seconds = PRIOR_SECONDS * USUAL_CROWDING
        self._cpu_seconds = PRIOR_SECONDS

    def observe(self, seconds: float, cpu_seconds: float) -> None:
        """Learn from a fit that took `seconds`, of which it computed for `cpu_seconds`."""
        # What this process computed meanwhile, such as tracking, kept the fit waiting too, and is no rival's doing.
        own = self._own_cpu_clock()
        if self._own_cpu_seconds is not None:
            cpu_seconds += own - self._own_cpu_seconds
        self._own_cpu_seconds = own
        kept = 0.5 ** (seconds / HALF_LIFE_SECONDS)
        self._seconds = kept * self._seconds + seconds
        self._cpu_seconds = kept * self._cpu_seconds + cpu_seconds

    def slowness(self) -> float:
        """How many times longer than usual work takes. It is at least 1, since ending early does no harm."""
        if self._clock() >= self._next_probe:
            # The first of two pays for memory that is new to it.
            self._probes.append(min(self._probe(), self._probe()))
            self._next_probe = self._clock() + SECONDS_BETWEEN_PROBES
        processor = statistics.median_low(self._probes) / USUAL_PROBE_SECONDS
        waiting = self._seconds / max(self._cpu_seconds, self._seconds / MOST_CROWDING)
        crowding = waiting / USUAL_CROWDING
        return max(processor * max(crowding, 1), 1)

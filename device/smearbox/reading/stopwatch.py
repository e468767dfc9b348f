"""Split a frame's time between its stages."""

import time
from collections import defaultdict

from smearbox.reading.outcome import Timings


class Stopwatch:
    def __init__(self) -> None:
        self._ms: defaultdict[str, float] = defaultdict(float)
        self._lapped = time.perf_counter()

    def lap(self, stage: str, network_ms: float = 0.0) -> None:
        """Give the time since the last lap to a stage of `Timings`, less the part that the network took."""
        now = time.perf_counter()
        self._ms[f"{stage}_ms"] += (now - self._lapped) * 1000 - network_ms
        self._ms["network_ms"] += network_ms
        self._lapped = now

    @property
    def timings(self) -> Timings:
        return Timings(**self._ms)

"""Time several things side by side, so that a busy or hot processor slows them all alike."""

import os
import platform
import random
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import trange

TOTAL = "total"
# Idle workers of a thread pool spin for a moment, which must not be charged to the next trial.
_SETTLE_S = 0.01

# One run of what is timed. It answers with milliseconds, for TOTAL and for any steps.
Trial = Callable[[], Mapping[str, float]]
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Times:
    ms: Mapping[str, list[float]]

    def median(self, step: str = TOTAL) -> float:
        return float(np.median(self.ms[step]))

    def mean(self, step: str = TOTAL) -> float:
        return float(np.mean(self.ms[step]))

    def cells(self) -> list[str]:
        """The median and the 95th percentile, for a table."""
        return [f"{self.median():.1f}", f"{np.percentile(self.ms[TOTAL], 95):.1f}"]


def interleave(trials: Mapping[Key, Trial], rounds: int) -> dict[Key, Times]:
    """Each trial once in each round, in a new order. A first round warms up, and is left out."""
    ms: dict[Key, dict[str, list[float]]] = {key: defaultdict(list) for key in trials}
    order, rng = list(trials), random.Random(0)
    for lap in trange(rounds + 1, desc="Timing", leave=False, disable=None):
        rng.shuffle(order)
        for key in order:
            for step, taken in trials[key]().items():
                if lap:
                    ms[key][step].append(taken)
            time.sleep(_SETTLE_S)
    return {key: Times(dict(steps)) for key, steps in ms.items()}


def timed(work: Callable[[], object]) -> Trial:
    def trial() -> dict[str, float]:
        started = time.perf_counter()
        work()
        return {TOTAL: (time.perf_counter() - started) * 1000}

    return trial


def warmed(trial: Trial) -> Trial:
    """The second of two runs. A camera's stream keeps a reader in the caches, and taking turns pushes it out."""

    def twice() -> Mapping[str, float]:
        trial()
        return trial()

    return twice


def thread_counts() -> list[int]:
    """The numbers of threads to time: one, and one for each core."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return sorted({1, usable or 1})


def hardware() -> str:
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    # A Raspberry Pi names its board last, under "Model".
    names = [line.partition(":")[2].strip() for line in lines if line.startswith(("model name", "Model"))]
    name = names[-1] if names else platform.processor()
    return f"{name} ({platform.machine()}), {thread_counts()[-1]} cores, Python {platform.python_version()}"

"""What reading one frame gives."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from smearbox.exam.cues import Cues
from smearbox.exam.terms import Label
from smearbox.vision.detection import Detection
from smearbox.vision.frame_gates import Reason

# The key of a detection too weak to be followed from frame to frame.
UNTRACKED = -1


class Hint(StrEnum):
    """What the microscopist should do about the frame under the objective."""

    SLOWER = "slower"
    REFOCUS = "refocus"
    LOST = "lost"
    CHECK_OBJECTIVE = "check-objective"


class Sighting(NamedTuple):
    """One detection, and what it adds to the slide.

    `key` numbers the object within its film. `counted` puts it in the tally, once for each key.
    A `fresh` sighting is worth keeping: the first of its object, or a clearly better one.
    """

    detection: Detection
    counted: bool
    fresh: bool
    key: int


@dataclass(frozen=True)
class Timings:
    gates_ms: float = 0.0
    registration_ms: float = 0.0
    normalising_ms: float = 0.0
    network_ms: float = 0.0
    decoding_ms: float = 0.0
    second_look_ms: float = 0.0


class Stopwatch:
    """Splits a frame's time between its steps."""

    def __init__(self) -> None:
        self._ms: defaultdict[str, float] = defaultdict(float)
        self._lapped = time.perf_counter()

    def lap(self, step: str, network_ms: float = 0.0) -> None:
        """Give the time since the last lap to a step of `Timings`, less the part that the network took."""
        now = time.perf_counter()
        self._ms[f"{step}_ms"] += (now - self._lapped) * 1000 - network_ms
        self._ms["network_ms"] += network_ms
        self._lapped = now

    @property
    def timings(self) -> Timings:
        return Timings(**self._ms)


@dataclass(frozen=True)
class Reading:
    """What one frame adds to its slide. Its `sightings` come best first.

    A used frame has the `state` that `SlideReader.restore` needs, and the slide's `wrong_scale` once it is committed.
    `proposals` are its fresh sightings of parasites, however low their final scores, and are the ledger's to settle.
    `cues` tell the quality of its film. `same_dust` gives the sights of one speck on the camera, in this field or
    earlier ones, a key to share in place of their own.
    `plane_um` is its corner's place in the last field, if it shows that film again at another focus.
    """

    reason: Reason | None = None
    new_area_mm2: float = 0.0
    sightings: tuple[Sighting, ...] = ()
    hint: Hint | None = None
    strong_suspect: bool = False
    focus: float = 0.0
    timings: Timings = field(default_factory=Timings)
    state: bytes = field(default=b"", repr=False)
    wrong_scale: float | None = None
    proposals: tuple[Sighting, ...] = field(default=(), repr=False)
    cues: Cues = field(default_factory=dict, repr=False)
    plane_um: complex | None = None
    same_dust: Mapping[int, int] = field(default_factory=dict, repr=False)

    @property
    def used(self) -> bool:
        return self.reason is None


def listed_from(thresholds: Mapping[Label, float], min_score: float | None) -> dict[Label, float]:
    """The score from which a reading lists each class. What counts is always listed."""
    return {label: score if min_score is None else min(score, min_score) for label, score in thresholds.items()}

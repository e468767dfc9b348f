"""What reading one frame gives."""

from dataclasses import astuple, dataclass, field
from enum import StrEnum

from smearbox.vision.detection import Detection
from smearbox.vision.quality import Reason

# The key of a detection too weak to be followed from frame to frame.
UNTRACKED = -1


class Advice(StrEnum):
    """What the microscopist should do about the frame under the objective."""

    SLOWER = "slower"
    REFOCUS = "refocus"
    LOST = "lost"
    CHECK_OBJECTIVE = "check-objective"


@dataclass(frozen=True, slots=True)
class Sighting:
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

    @property
    def total_ms(self) -> float:
        return float(sum(astuple(self)))


@dataclass(frozen=True)
class Reading:
    """`sightings` come best first. `state` is what `SlideReader.restore` needs of a used frame."""

    reason: Reason | None = None
    new_area_mm2: float = 0.0
    sightings: tuple[Sighting, ...] = ()
    advice: Advice | None = None
    strong_suspect: bool = False
    focus: float = 0.0
    timings: Timings = field(default_factory=Timings)
    state: bytes = field(default=b"", repr=False)

    @property
    def used(self) -> bool:
        return self.reason is None

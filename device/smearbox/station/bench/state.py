"""What every open phone is shown, as one unchanging value, and the means to wait for the next."""

import secrets
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from smearbox.exam.terms import Film
from smearbox.hardware.camera import CameraFault
from smearbox.reading.outcome import Hint
from smearbox.records.examinations import Examination
from smearbox.records.faults import StorageFault
from smearbox.station.bench.custody import Hand
from smearbox.station.bench.leading import Way
from smearbox.station.case import AssessedSlide
from smearbox.station.motors.state import MotorState
from smearbox.station.refusals import Refusal
from smearbox.vision.frame_gates import Reason


@dataclass(frozen=True, kw_only=True)
class PressResult:
    """What came of a press, of an undo, or of the latest frame of a sweep. `field` is set if one was stored."""

    field: int | None = None
    reason: Reason | None = None
    refusal: Refusal | None = None
    hint: Hint | None = None
    undone: bool = False
    strong_suspect: bool = False
    cells: int = 0
    suspects: int = 0
    ms: float = 0.0


class SlideMode(StrEnum):
    """A slide is UNIDENTIFIED until the reader says that it is the one under the objective."""

    NONE = "none"
    UNIDENTIFIED = "unidentified"
    READY = "ready"
    SWEEPING = "sweeping"


@dataclass(frozen=True)
class OnStage:
    """A slide has `ended` once it is signed, or its `keeper` has turned to signing."""

    examination: Examination
    assessed: AssessedSlide
    mode: SlideMode
    keeper: Hand | None
    ended: bool

    @property
    def identified(self) -> bool:
        return self.mode in (SlideMode.READY, SlideMode.SWEEPING)

    @property
    def sweeping(self) -> bool:
        return self.mode is SlideMode.SWEEPING


@dataclass(frozen=True, kw_only=True)
class BenchState:
    """`obstacle` is why a press would be refused. There is a `way` while the box leads the hand to a suspect."""

    on_stage: OnStage | None = None
    obstacle: Refusal | None = Refusal.NO_SLIDE
    last: PressResult | None = None
    way: Way | None = None
    signals: int = 0
    camera_fault: CameraFault | None = None
    model_faults: Mapping[Film, str] = field(default_factory=dict)
    storage_fault: StorageFault | None = None
    clock_trusted: bool = True
    set_up: bool = False
    motors: MotorState | None = None

    @property
    def photos_only(self) -> bool:
        """Whether the box has no camera, as against one whose cable has come loose."""
        return self.camera_fault is CameraFault.NONE or (self.camera_fault is CameraFault.MISSING and not self.set_up)


class BenchFeed:
    """The latest state of the bench, with a revision that changes whenever the state does."""

    def __init__(self) -> None:
        # From a random start, so that a phone never takes a restarted box's state for the one that it has.
        self._posted = secrets.randbits(40), BenchState()
        self._changed = threading.Condition()

    @property
    def state(self) -> BenchState:
        return self._posted[1]

    def post(self, bench: BenchState) -> None:
        with self._changed:
            revision, former = self._posted
            if bench != former:
                self._posted = revision + 1, bench
                self._changed.notify_all()

    def read(self, after: int | None = None, timeout_s: float = 0.0) -> tuple[int, BenchState]:
        """The revision and the state, as soon as that is not revision `after`, or when the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: self._posted[0] != after, timeout_s)
            return self._posted

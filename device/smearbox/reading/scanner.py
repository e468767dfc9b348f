"""Picture and video files, read as the fields of one slide or each by itself."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from smearbox.exam.tally import Tally
from smearbox.exam.terms import Label
from smearbox.reading.alone import read_alone
from smearbox.reading.files.finding import TooLargeError
from smearbox.reading.files.frames import Footage, Frame
from smearbox.reading.files.pages import NEEDS_COLOUR
from smearbox.reading.ledger import Ledger
from smearbox.reading.outcome import Reading, Sighting
from smearbox.reading.scales import Scales
from smearbox.reading.slide import SlideReader
from smearbox.reading.stacks import sharpest_first
from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Picture
from smearbox.vision.detector import Detector
from smearbox.vision.frame_gates import Reason, is_grey


@dataclass(frozen=True)
class ScannedField:
    """A frame is used unless it has a `reason`. `problem` tells the user what to do about a file.

    `suspects` are the sightings that are in the tally: of new suspects, or clearer ones of earlier suspects.
    """

    frame: Frame
    um_per_px: float | None
    reason: Reason | None
    sightings: tuple[Sighting, ...] = ()
    suspects: tuple[Sighting, ...] = ()
    ms: float = 0.0
    problem: str = ""

    @property
    def lacks_scale(self) -> bool:
        return self.reason is Reason.UNREADABLE and not self.frame.error

    def counted(self, label: Label) -> int:
        return sum(sighting.counted and sighting.detection.label is label for sighting in self.sightings)


def unfit(frame: Frame, um_per_px: float | None) -> ScannedField | None:
    """The outcome of a frame that no reader need look at."""
    if frame.picture is None:
        reason = Reason.TOO_LARGE if isinstance(frame.error, TooLargeError) else Reason.UNREADABLE
        return ScannedField(frame, um_per_px, reason, problem=str(frame.error))
    if is_grey(frame.picture):
        problem = f"{frame.source} is grey-scale. {NEEDS_COLOUR}"
        return ScannedField(frame, um_per_px, Reason.NOT_A_FILM, problem=problem)
    if um_per_px is None:
        problem = f"{frame.source} has no scale. Give the one of its size as --um-per-px {frame.framing}=X."
        return ScannedField(frame, None, Reason.UNREADABLE, problem=problem)
    return None


class Scanner:
    """Reads frames as the daemon does: a picture as a press, a video as a sweep. `min_score` lists weaker objects."""

    def __init__(
        self, detector: Detector, scales: Scales, *, independent: bool = False, min_score: float | None = None
    ) -> None:
        self._detector, self._scales, self._min_score = detector, scales, min_score
        self._independent = independent
        self._slide: SlideReader | None = None
        self._ledger = Ledger(detector.bundle.card.film, detector.bundle.card.performance)

    @property
    def tally(self) -> Tally:
        return self._ledger.tally()

    def scan(self, footage: Footage) -> Iterator[ScannedField]:
        """The outcome of every frame, in the order of the files."""
        early, due = {}, 0
        for frame in footage.frames() if self._independent else sharpest_first(footage, self._scales):
            early[frame.number] = self._scan(frame)
            del frame
            while due in early:
                yield early.pop(due)
                due += 1

    def _scan(self, frame: Frame) -> ScannedField:
        um_per_px = self._scales.of(frame)
        if refused := unfit(frame, um_per_px):
            return refused
        assert frame.picture is not None and um_per_px
        started = time.perf_counter()
        reading = self._read(frame.picture, um_per_px, moving=frame.moving)
        ms = (time.perf_counter() - started) * 1000
        if reading.reason is Reason.TOO_LARGE:
            problem = f"{frame.source} would show more film than a microscope can, at {um_per_px:g} um per pixel."
            return ScannedField(frame, um_per_px, reading.reason, problem=f"{problem} Check the scale.")
        suspects = tuple(self._ledger.suspects_in(reading)) if reading.used else ()
        if reading.used and self._slide:
            self._slide.commit(reading)
            self._ledger.add_reading(reading)
        return ScannedField(frame, um_per_px, reading.reason, reading.sightings, suspects, ms)

    def _read(self, picture: Picture, um_per_px: float, *, moving: bool) -> Reading:
        if self._independent:
            return read_alone(self._detector, picture, um_per_px, self._min_score)
        self._slide = self._slide or SlideReader(self._detector, Calibration(um_per_px=um_per_px), self._min_score)
        return (self._slide.sweep if moving else self._slide.press)(picture, um_per_px=um_per_px)

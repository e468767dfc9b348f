"""The one loop over picture and video files, and the scanner that counts them without storing anything."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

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
from smearbox.vision.detection import Picture
from smearbox.vision.detector import Detector
from smearbox.vision.frame_gates import Reason, is_grey


@dataclass(frozen=True)
class ScannedField:
    """A frame is used unless it has a `reason`. `problem` tells the user what to do about a file.

    `suspects` are the sightings that it brought to the review: of suspects and near misses, new or seen more clearly.
    """

    frame: Frame
    um_per_px: float | None
    reason: Reason | None
    sightings: tuple[Sighting, ...] = ()
    suspects: Sequence[Sighting] = ()
    ms: float = 0.0
    problem: str = ""
    same_dust: Mapping[int, int] = field(default_factory=dict)

    @property
    def lacks_scale(self) -> bool:
        return self.reason is Reason.UNREADABLE and not self.frame.error

    def counted(self, label: Label) -> int:
        return sum(sighting.counted and sighting.detection.label is label for sighting in self.sightings)


# Reads a frame's picture at a scale, and gives the reading and the suspects that it brought.
Count = Callable[[Frame, Picture, float], tuple[Reading, Sequence[Sighting]]]


def scan_frames(
    frames: Iterable[Frame], scale_of: Callable[[Frame], float | None], count: Count
) -> Iterator[ScannedField]:
    """What came of each frame. `count` gets those that are fit to be read."""
    # A loop's variable would keep a phone's photo in memory while the next is decoded.
    return map(partial(_scan, scale_of, count), frames)


def _scan(scale_of: Callable[[Frame], float | None], count: Count, frame: Frame) -> ScannedField:
    um_per_px = scale_of(frame)
    if frame.picture is None:
        reason = Reason.TOO_LARGE if isinstance(frame.error, TooLargeError) else Reason.UNREADABLE
        return ScannedField(frame, um_per_px, reason, problem=str(frame.error))
    if is_grey(frame.picture):
        problem = f"{frame.source} is grey-scale. {NEEDS_COLOUR}"
        return ScannedField(frame, um_per_px, Reason.NOT_A_FILM, problem=problem)
    if um_per_px is None:
        problem = f"{frame.source} has no scale. Give the one of its size as --um-per-px {frame.framing}=X."
        return ScannedField(frame, None, Reason.UNREADABLE, problem=problem)
    started = time.perf_counter()
    reading, suspects = count(frame, frame.picture, um_per_px)
    ms = (time.perf_counter() - started) * 1000
    if reading.reason is Reason.TOO_LARGE:
        problem = f"{frame.source} would show more film than a microscope can, at {um_per_px:g} um per pixel."
        return ScannedField(frame, um_per_px, reading.reason, problem=f"{problem} Check the scale.")
    return ScannedField(frame, um_per_px, reading.reason, reading.sightings, suspects, ms, same_dust=reading.same_dust)


class Scanner:
    """Reads frames as the daemon does: a picture as a press, a video as a sweep. `min_score` lists weaker objects."""

    def __init__(
        self, detector: Detector, scales: Scales, *, independent: bool = False, min_score: float | None = None
    ) -> None:
        self._detector, self._scales, self._min_score = detector, scales, min_score
        self._independent = independent
        self._reader = SlideReader(detector, None, min_score)
        self._ledger = Ledger(detector.bundle.card.film, detector.bundle.card.performance)

    @property
    def tally(self) -> Tally:
        return self._ledger.tally()

    def scan(self, footage: Footage) -> Iterator[ScannedField]:
        """The outcome of every frame, in the order of the files."""
        early, due = {}, 0
        frames = footage.frames() if self._independent else sharpest_first(footage, self._scales)
        for scanned in scan_frames(frames, self._scales.of, self._count):
            early[scanned.frame.number] = scanned
            del scanned
            while due in early:
                yield early.pop(due)
                due += 1

    def _count(self, frame: Frame, picture: Picture, um_per_px: float) -> tuple[Reading, Sequence[Sighting]]:
        if self._independent:
            return read_alone(self._detector, picture, um_per_px, self._min_score), ()
        reading = (self._reader.sweep if frame.moving else self._reader.press)(picture, um_per_px)
        self._reader.commit(reading)
        return reading, self._ledger.add_reading(reading) if reading.used else ()

"""Read one film of a slide, frame by frame, so that each piece of film and each object counts once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from smearbox.exam.terms import STANDARD_FIELD_MM2, Label
from smearbox.reading.coverage import Coverage
from smearbox.reading.coverage_map import CoverageMap
from smearbox.reading.field_state import FieldState, Link
from smearbox.reading.gates import FilmGate
from smearbox.reading.outcome import UNTRACKED, Advice, Reading, Sighting
from smearbox.reading.sightings import CLEARLY_BETTER, as_objects, sight
from smearbox.reading.stopwatch import Stopwatch
from smearbox.reading.strips import Strip, mask_of, once_each, whole_frame
from smearbox.reading.sweep import Sweep
from smearbox.reading.tracking import Position, Tracker
from smearbox.vision.calibration import Calibration, CalibrationError
from smearbox.vision.correction import Correction
from smearbox.vision.detection import Picture
from smearbox.vision.detector import Detector
from smearbox.vision.dust import DustWatch, without_dust
from smearbox.vision.motion import relief_of
from smearbox.vision.normalise import TooMuchFilmError, View
from smearbox.vision.quality import Reason, judge
from smearbox.vision.texture import Grey, Texture, texture_of

# Suspects are followed down to this score, so that there are enough to review on a clean slide.
REVIEW_FLOOR = 0.1

# Less new film than this is the play in the stage.
_LEAST_NEW_SHARE = 0.015
# A suspect is worth a signal if a healthy slide would raise one in no more than every fifth standard field.
_STRONG_FALSE_PER_MM2 = 0.2 / STANDARD_FIELD_MM2
# Further than the width of a speck, so that what stays in place is on the sensor.
_MOVED_PX = 15


@dataclass(frozen=True)
class _Frame:
    """A frame that passed the quality gates, laid on the counted film. `new` is a coarse mask."""

    view: View
    texture: Texture
    position: Position
    beneath: list[Link]
    new: Grey

    def share(self, mask: Grey) -> float:
        return cv2.countNonZero(mask) / cv2.countNonZero(self.texture.film)


class SlideReader:
    """Reading a frame changes no coverage: store a used reading, then `commit` it. One thread at a time.

    Detections are listed down to `min_score`, which has no effect on what is counted. Pass the
    same `dust` to every reader of one camera, and what it learnt on one slide serves the next.
    """

    def __init__(
        self,
        detector: Detector,
        calibration: Calibration,
        min_score: float = REVIEW_FLOOR,
        *,
        dust: DustWatch | None = None,
    ) -> None:
        self._detector, self._card = detector, detector.bundle.card
        self._calibration = calibration
        self._correction: Correction | None = None
        self._min_score = min_score
        self._floor = min(REVIEW_FLOOR, *self._card.thresholds.values())
        self._dust = dust or DustWatch()
        self._unobserved_px = np.zeros(2)
        self._coverage = Coverage()
        self._tracker = Tracker(self._coverage)
        self._gate = FilmGate(self._card.film)
        self._sweep = Sweep()
        self._last_state: FieldState | None = None

    @property
    def area_mm2(self) -> float:
        return self._coverage.area_mm2

    @property
    def fields(self) -> int:
        return len(self._coverage)

    def press(self, picture: Picture) -> Reading:
        """Read a still field."""
        return self._read(picture, sweeping=False)

    def sweep(self, picture: Picture) -> Reading:
        """Read the next frame of a moving stage. Only its new film is searched, unless the stage is at rest."""
        return self._read(picture, sweeping=True)

    def commit(self, reading: Reading) -> None:
        """Mark a reading's film as covered. No other reading may have been committed since it was made."""
        if not reading.used:
            return
        state, position = FieldState.from_bytes(reading.state), self._tracker.last
        if position and state == self._last_state:
            self._coverage.add(state, position.landmarks)
            self._tracker.last = position.as_field(state.number)
        else:
            self._coverage.add(state)

    def undo(self) -> None:
        """Take back the last field, if there is one."""
        if self.fields:
            self._coverage.remove_last()
        self._tracker.last, self._sweep = None, Sweep()

    def restore(self, states: Iterable[bytes]) -> None:
        """Cover the film of stored readings, in the order in which they were committed."""
        for state in states:
            self._coverage.add(FieldState.from_bytes(state))

    def coverage_map(self) -> CoverageMap:
        last = self._tracker.last
        return CoverageMap(self._coverage.layout, (last.links[0], last.outline) if last and last.links else None)

    def _read(self, picture: Picture, *, sweeping: bool) -> Reading:
        watch = Stopwatch()
        self._last_state = None
        try:
            view = self._look(picture)
        except TooMuchFilmError:
            return Reading(Reason.TOO_LARGE)
        watch.lap("normalising")
        texture = texture_of(view)
        quality = judge(view, texture)
        watch.lap("gates")
        if quality.reason is Reason.BLURRED:
            hurried = quality.streaked or (sweeping and self._sweep.hurried)
            reading = Reading(quality.reason, advice=Advice.SLOWER if hurried else Advice.REFOCUS)
        elif quality.reason:
            reading = Reading(quality.reason)
        else:
            frame = self._lay(view, texture, sweeping)
            watch.lap("registration")
            reading = self._read_swept(frame, watch) if sweeping else self._read_still(frame, watch)
        watch.lap("registration")
        return replace(reading, focus=quality.focus, timings=watch.timings)

    def _look(self, picture: Picture) -> View:
        if not self._calibration.fits(picture):
            raise CalibrationError("The camera's picture is not the size it was at set-up. Set it up again.")
        view = self._detector.look(picture, self._calibration.um_per_px)
        self._correction = self._correction or Correction(self._calibration, view)
        return self._correction(view)

    def _lay(self, view: View, texture: Texture, sweeping: bool) -> _Frame:
        relief = relief_of(texture, self._dust.mask(texture))
        position = self._tracker.locate(relief, texture.outline, thorough=not sweeping)
        beneath = self._coverage.beneath(position.links, texture.coarse.shape)
        self._unobserved_px += position.step or (_MOVED_PX, 0)
        return _Frame(view, texture, position, beneath, self._coverage.uncovered(texture.film, beneath))

    def _read_still(self, frame: _Frame, watch: Stopwatch) -> Reading:
        return self._search(frame, [whole_frame(frame.view, frame.new.shape)], watch)

    def _read_swept(self, frame: _Frame, watch: Stopwatch) -> Reading:
        plan = self._sweep.plan(frame.view, frame.texture, frame.position, frame.new, begun=self.fields > 0)
        reading = self._search(frame, plan.strips, watch) if plan.strips else Reading(Reason.REPEAT)
        if plan.strips and reading.reason is Reason.REPEAT:
            self._sweep.found_nothing(frame.texture)
        return replace(reading, advice=reading.advice or plan.advice)

    def _search(self, frame: _Frame, strips: list[Strip], watch: Stopwatch) -> Reading:
        joined, new_share = bool(frame.position.links), frame.share(frame.new)
        if refusal := self._gate.refusal(frame.view, frame.texture, joined=joined, new_share=new_share):
            watch.lap("gates")
            return Reading(refusal.reason, advice=refusal.advice)
        if np.hypot(*self._unobserved_px) >= _MOVED_PX and new_share >= _LEAST_NEW_SHARE:
            self._dust.observe(frame.texture)
            self._unobserved_px[:] = 0
        watch.lap("gates")
        view = without_dust(frame.view, self._dust.mask(frame.texture))
        watch.lap("normalising")
        found = []
        for strip in strips:
            found.append((strip, self._detector.find(view.window(*strip.run), min(self._min_score, self._floor))))
            watch.lap("decoding", self._detector.network_ms)

        rows, columns = frame.new.shape
        zoom = columns / view.lit.shape[1] / view.source_px[0], rows / view.lit.shape[0] / view.source_px[1]
        detections = once_each(found, zoom)
        followed = [detection for detection in detections if detection.score >= self._floor]
        seen = as_objects(followed, self._card.thresholds, zoom, frame.texture.film)
        sighted = sight(followed, seen, self._coverage.objects(frame.beneath), self._coverage.next_key)
        sightings = (
            *(s for s in sighted.sightings if s.counted or s.detection.score >= self._min_score),
            *(Sighting(detection, False, False, UNTRACKED) for detection in detections[len(followed) :]),
        )
        new_share = frame.share(frame.new & mask_of(strips, frame.new.shape))
        if new_share < _LEAST_NEW_SHARE and not any(map(self._is_news, sighted.sightings)):
            return Reading(Reason.REPEAT, sightings=tuple(replace(s, fresh=False) for s in sightings))
        self._last_state = state = FieldState(
            number=self.fields,
            area_mm2=new_share * view.area_mm2,
            shape=(rows, columns),
            links=frame.position.links,
            windows=tuple(strip.read for strip in strips),
            packed_outline=frame.texture.outline.astype("<f4").tobytes(),
            packed_objects=sighted.records.tobytes(),
            relief=frame.position.relief.to_jpeg() if frame.position.landmarks else b"",
        )
        strong = any(map(self._is_strong, sighted.sightings))
        return Reading(None, state.area_mm2, sightings, strong_suspect=strong, state=state.to_bytes())

    def _is_news(self, sighting: Sighting) -> bool:
        """Whether a sighting alone makes a frame of covered film worth keeping."""
        detection = sighting.detection
        suspect = sighting.fresh and detection.label is Label.PARASITE
        return sighting.counted or (suspect and detection.score >= self._floor + CLEARLY_BETTER)

    def _is_strong(self, sighting: Sighting) -> bool:
        detection = sighting.detection
        return (
            sighting.fresh
            and detection.label is Label.PARASITE
            and detection.score >= self._card.thresholds[Label.PARASITE]
            and self._card.performance.false_per_mm2_at(detection.score) <= _STRONG_FALSE_PER_MM2
        )


def read_alone(detector: Detector, picture: Picture, um_per_px: float, min_score: float | None = None) -> Reading:
    """Read a field that is unrelated to any other: no gates, and everything over its threshold counts."""
    watch, thresholds = Stopwatch(), detector.bundle.card.thresholds
    listed_from = 1.0 if min_score is None else min_score
    try:
        view = detector.look(picture, um_per_px)
    except TooMuchFilmError:
        return Reading(Reason.TOO_LARGE)
    watch.lap("normalising")
    detections = detector.find(view, None if min_score is None else min(min_score, *thresholds.values()))
    sightings = tuple(
        Sighting(detection, counted, True, key)
        for key, detection in enumerate(detections)
        if (counted := detection.score >= thresholds[detection.label]) or detection.score >= listed_from
    )
    watch.lap("decoding", detector.network_ms)
    return Reading(None, view.area_mm2, sightings, timings=watch.timings)

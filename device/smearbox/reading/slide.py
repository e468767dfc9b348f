"""Read one film of a slide, frame by frame, so that each piece of film and each object counts once."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from smearbox.exam.performance import Performance
from smearbox.exam.terms import REFERENCE_CELL, STANDARD_FIELD_MM2, Film, Label
from smearbox.reading.gates import FilmGate, Ruling
from smearbox.reading.outcome import UNTRACKED, Hint, Reading, Sighting, Stopwatch, listed_from
from smearbox.reading.registration.coverage import Coverage
from smearbox.reading.registration.coverage_map import CoverageMap
from smearbox.reading.registration.field_state import FieldState, Link, Zoom
from smearbox.reading.registration.tracking import Position, Tracker
from smearbox.reading.same_dust import SameDust
from smearbox.reading.sightings import CLEARLY_BETTER, as_detections, as_objects, first_score, sight
from smearbox.reading.sweep import Strip, Sweep, mask_of, once_each, whole_frame
from smearbox.reading.wayfinder import Wayfinder
from smearbox.vision.calibration import Calibration, CalibrationError, OpticsCorrection
from smearbox.vision.cues import measure_cues
from smearbox.vision.detection import Detection, Picture
from smearbox.vision.detector import Detector
from smearbox.vision.dust import DustWatch, paint_out_dust, without_dust
from smearbox.vision.frame_gates import Quality, Reason, judge
from smearbox.vision.normalise import TooMuchFilmError, View
from smearbox.vision.texture import COARSE_UM_PER_PX, Grey, Texture, fine_detail_of, texture_of

# Less new film than this is the play in the stage.
_LEAST_NEW_SHARE = 0.015
# Further than the width of a speck, so that what stays in place is on the sensor.
_MOVED_PX = 15
# A stage that has strayed no further than this was only refocused.
_SAME_PLACE_UM = 8.0
# The turn, in radians, or the zoom by which a phone may stray while its owner refocuses.
_STEADY_HAND = 0.04
# A suspect is strong, and worth a signal, if a healthy slide raises one in no more than every fifth standard field.
_STRONG_FALSE_PER_MM2 = 0.2 / STANDARD_FIELD_MM2


@dataclass(frozen=True)
class _LaidFrame:
    """A frame that passed the quality gates, laid on the counted film. `new` is a coarse mask."""

    view: View
    texture: Texture
    position: Position
    beneath: list[Link]
    new: Grey
    sweeping: bool

    @property
    def zoom(self) -> Zoom:
        (rows, columns), (height, width) = self.new.shape, self.view.lit.shape
        return columns / width / self.view.source_px[0], rows / height / self.view.source_px[1]

    @property
    def turned(self) -> bool:
        return any(abs(pose.turn - 1) > _STEADY_HAND for _, pose in self.beneath)

    def plane_um(self, field: int) -> complex | None:
        """Its corner's place in a counted field, if it shows the same film and next to no other."""
        pose = dict(self.beneath).get(field)
        if pose is None or pose.turned or self.share(self.new) >= _LEAST_NEW_SHARE:
            return None
        shift_um = pose.shift * COARSE_UM_PER_PX
        return shift_um if abs(shift_um) <= _SAME_PLACE_UM else None

    def share(self, mask: Grey) -> float:
        return cv2.countNonZero(mask) / cv2.countNonZero(self.texture.film)


class SlideReader:
    """The reader of one film, for one thread at a time.

    Reading a frame changes no coverage: store a used reading, then `commit` it.

    Without a `calibration`, each picture brings its own scale.
    `min_score` also lists detections under the thresholds, and has no effect on what is counted. Pass the
    same `dust` to every reader of one camera, and what it learnt on one slide serves the next.
    """

    def __init__(
        self,
        detector: Detector,
        calibration: Calibration | None,
        min_score: float | None = None,
        *,
        dust: DustWatch | None = None,
    ) -> None:
        self._detector, self._card = detector, detector.bundle.card
        self._calibration = calibration
        self._correction: OpticsCorrection | None = None
        self._listed_from = listed_from(self._card.thresholds, min_score)
        # An object that scored lower than this would be clearly better at the threshold, whether remembered or not.
        self._followed_from = {label: score - CLEARLY_BETTER for label, score in self._card.thresholds.items()}
        # A thin film's white cells are only listed: nothing is counted against them.
        self._followed_from |= dict.fromkeys(self._card.classes[2:], math.inf)
        if second := detector.second_look:
            self._followed_from[Label.PARASITE] = second.card.proposed_from
        self._found_from = {label: min(score, self._listed_from[label]) for label, score in self._followed_from.items()}
        self._strong_from = _strong_from(self._card.performance)
        self._camera_dust, self._other_dust = dust or DustWatch(), DustWatch()
        self._dust = self._camera_dust
        self._same_dust = SameDust()
        self._unobserved_px = np.zeros(2)
        self._coverage = Coverage()
        self._tracker = Tracker(self._coverage)
        self._gate = FilmGate(self._card.film)
        self._sweep = Sweep()
        self._zoom: Zoom | None = None
        self._repeated: _LaidFrame | None = None
        # The last frame's stored form and its state, until the next frame.
        self._pending: tuple[bytes, FieldState] | None = None

    @property
    def area_mm2(self) -> float:
        return self._coverage.area_mm2

    @property
    def fields(self) -> int:
        return len(self._coverage)

    @property
    def wrong_scale(self) -> float | None:
        """How many times their true size the cells look, if the counted fields show a wrong objective or zoom."""
        return self._gate.wrong_scale

    def press(self, picture: Picture, um_per_px: float | None = None) -> Reading:
        """Read a still field. A picture with its own `um_per_px` owes nothing to the calibration, and has any size.

        Only the camera that was set up on the box is known to be fixed. Any other picture may be turned or magnified.
        """
        return self._read(picture, um_per_px, sweeping=False)

    def sweep(self, picture: Picture, um_per_px: float | None = None) -> Reading:
        """Read the next frame of a moving stage. Only its new film is searched, unless the stage is at rest."""
        return self._read(picture, um_per_px, sweeping=True)

    def as_plane(self, repeat: Reading) -> Reading:
        """The last reading, which added nothing, as a field that covers no film and is only there to be looked at."""
        if not self._repeated:
            return repeat
        frame = self._repeated
        state = _covering_nothing(self.fields, frame.texture, frame.position.links[:1], self.wrong_scale)
        plane_um = frame.plane_um(self.fields - 1)
        return replace(repeat, reason=None, state=state.to_bytes(), wrong_scale=self.wrong_scale, plane_um=plane_um)

    def commit(self, reading: Reading) -> None:
        """Mark a reading's film as covered. No other reading may have been committed since it was made."""
        if not reading.used:
            return
        position = self._tracker.last
        if position and self._pending and reading.state == self._pending[0]:
            self._coverage.add(self._pending[1], position.relief, position.landmarks, position.spots)
            self._gate.add(self._pending[1])
            self._tracker.last = position.as_field(self._pending[1].number)
        else:
            self.restore([reading.state])

    def undo(self) -> None:
        """Take back the last field, if there is one."""
        if self.fields:
            self._coverage.remove_last()
            self._gate.remove_last()
        self._tracker.last, self._sweep = None, Sweep()

    def restore(self, states: Iterable[bytes]) -> None:
        """Cover the film of stored readings, in the order in which they were committed."""
        for state in map(FieldState.from_bytes, states):
            self._coverage.add(state)
            self._gate.add(state)

    def coverage_map(self) -> CoverageMap:
        last = self._tracker.last
        return CoverageMap(self._coverage.patches, (last.links[0], last.outline) if last and last.links else None)

    def wayfinder(self) -> Wayfinder:
        """For the camera's pictures, from where it last was. It serves until a field is added or taken back."""
        fixed = self._calibration and self._calibration.frame_size
        return Wayfinder(self._coverage, self._look, self._camera_dust, self._tracker.last, hand_held=not fixed)

    def counted_in_view(self) -> list[Detection]:
        """The counted cells and suspects in the last frame, in its pixels, if that frame was placed."""
        last = self._tracker.last
        if not last or not self._zoom:
            return []
        rows, columns = last.relief.detail.shape
        objects = self._coverage.objects(self._coverage.beneath(last.links, (rows, columns)))
        inside = ((objects["place"] > -1) & (objects["place"] < (columns, rows))).all(axis=1)
        return as_detections(objects[inside], REFERENCE_CELL[self._card.film], self._zoom)

    def _read(self, picture: Picture, um_per_px: float | None, *, sweeping: bool) -> Reading:
        watch = Stopwatch()
        self._pending = self._zoom = self._repeated = None
        self._dust = self._other_dust if um_per_px else self._camera_dust
        try:
            view = self._detector.look(picture, um_per_px) if um_per_px else self._look(picture)
        except TooMuchFilmError:
            return Reading(Reason.TOO_LARGE)
        watch.lap("normalising")
        texture = texture_of(view)
        # Dust is sharp whatever the focus, and shows on clear glass.
        quality = judge(view, replace(texture, fine=without_dust(texture.fine, self._dust.mask(texture))))
        watch.lap("gates")
        if quality.reason is Reason.BLURRED:
            reading = self._read_blurred(view, texture, quality, sweeping)
            watch.lap("gates")
        elif quality.reason:
            reading = Reading(quality.reason)
        else:
            fixed = not um_per_px and self._calibration and self._calibration.frame_size
            frame = self._lay(view, texture, sweeping=sweeping, hand_held=not fixed)
            self._zoom = frame.zoom
            watch.lap("registration")
            reading = self._read_swept(frame, watch) if sweeping else self._read_still(frame, watch)
        watch.lap("registration")
        if reading.new_area_mm2:
            cell = REFERENCE_CELL[self._card.film]
            cells = [seen.detection for seen in reading.sightings if seen.counted and seen.detection.label is cell]
            reading = replace(reading, cues=measure_cues(view, texture, cells, quality.focus))
            watch.lap("gates")
        return replace(reading, focus=quality.focus, timings=watch.timings)

    def _look(self, picture: Picture) -> View:
        if not (self._calibration and self._calibration.fits(picture)):
            raise CalibrationError("The camera's picture is not the size it was at set-up. Set it up again.")
        view = self._detector.look(picture, self._calibration.um_per_px)
        self._correction = self._correction or OpticsCorrection(self._calibration, view)
        return self._correction(view)

    def _lay(self, view: View, texture: Texture, *, sweeping: bool, hand_held: bool) -> _LaidFrame:
        relief = fine_detail_of(texture, self._dust.mask(texture))
        position = self._tracker.locate(relief, texture.outline, thorough=not sweeping, hand_held=hand_held)
        beneath = self._coverage.beneath(position.links, texture.coarse.shape)
        self._unobserved_px += position.step or (_MOVED_PX, 0)
        return _LaidFrame(view, texture, position, beneath, self._coverage.uncovered(texture.film, beneath), sweeping)

    def _read_blurred(self, view: View, texture: Texture, quality: Quality, sweeping: bool) -> Reading:
        # A sweep that has counted film has shown that its scale can look sharp.
        if not (sweeping and self.area_mm2) and (ruling := self._gate.judge_blurred(view, texture)):
            return self._uncounted(texture, ruling)
        hurried = quality.streaked or (sweeping and self._sweep.hurried)
        return Reading(Reason.BLURRED, hint=Hint.SLOWER if hurried else Hint.REFOCUS)

    def _read_still(self, frame: _LaidFrame, watch: Stopwatch) -> Reading:
        return self._search(frame, [whole_frame(frame.view, frame.new.shape)], watch)

    def _read_swept(self, frame: _LaidFrame, watch: Stopwatch) -> Reading:
        plan = self._sweep.plan(frame.view, frame.texture, frame.position, frame.new, begun=self.fields > 0)
        reading = self._search(frame, plan.strips, watch) if plan.strips else Reading(Reason.REPEAT)
        if plan.strips and reading.reason is Reason.REPEAT:
            self._sweep.found_nothing(frame.texture)
        return replace(reading, hint=reading.hint or plan.hint)

    def _search(self, frame: _LaidFrame, strips: list[Strip], watch: Stopwatch) -> Reading:
        joined, new_share = bool(frame.position.links), frame.share(frame.new)
        ruling = self._gate.judge(frame.view, frame.texture, joined=joined, new_share=new_share)
        if ruling.reason or ruling.only_evidence:
            watch.lap("gates")
            return self._uncounted(frame.texture, ruling)
        if np.hypot(*self._unobserved_px) >= _MOVED_PX and new_share >= _LEAST_NEW_SHARE:
            self._dust.observe(frame.texture)
            self._unobserved_px[:] = 0
        watch.lap("gates")
        view = frame.view
        paint_out_dust(view.transmittance, self._dust.mask(frame.texture))
        watch.lap("normalising")
        found = []
        for strip in strips:
            found.append((strip, self._detector.propose(view.window(*strip.run), self._found_from)))
            watch.lap("decoding", self._detector.network_ms)
        # A proposal that the second look rejects is still followed, so that it gets no second chance.
        detections = self._detector.decide(view, once_each(found, frame.zoom), self._found_from | {Label.PARASITE: 0})
        watch.lap("second_look")
        return self._count(frame, strips, detections, ruling)

    def _uncounted(self, texture: Texture, ruling: Ruling) -> Reading:
        """A frame that is set aside, or else a field that covers no film and only keeps the gate's verdict."""
        if ruling.reason:
            return Reading(ruling.reason, hint=ruling.hint)
        state = _covering_nothing(self.fields, texture, (), ruling.wrong_scale)
        return Reading(hint=Hint.CHECK_OBJECTIVE, state=state.to_bytes(), wrong_scale=ruling.wrong_scale)

    def _count(self, frame: _LaidFrame, strips: list[Strip], detections: list[Detection], ruling: Ruling) -> Reading:
        followed = [found for found in detections if first_score(found) >= self._followed_from[found.label]]
        seen = as_objects(followed, self._card.thresholds, frame.zoom, frame.texture.film)
        earlier = self._coverage.objects(frame.beneath)
        sighted = sight(
            followed, seen, earlier, frame.texture.film, frame.new, self._coverage.next_key, turned=frame.turned
        )
        new_share = frame.share(frame.new & mask_of(strips, frame.new.shape))
        sightings = self._listed(sighted.sightings, detections)
        # A weaker proposal may have been just too weak to follow before, and so is no clearer now.
        clearer_from = self._followed_from[Label.PARASITE] + CLEARLY_BETTER
        if new_share < _LEAST_NEW_SHARE and not sighted.shows_more(clearer_from, self._card.performance.threshold):
            self._repeated = frame
            return Reading(Reason.REPEAT, sightings=tuple(s._replace(counted=False, fresh=False) for s in sightings))
        links, ruling = frame.position.links, self._gate.judge_counted(ruling, sighted.records)
        # Nothing says which of two pictures has the true scale, so the area errs low.
        magnified = max(1 / abs(self._coverage.patches.place_of(links[0])[1].turn), 1) if links else 1
        state = FieldState(
            number=self.fields,
            area_mm2=new_share * frame.view.area_mm2 / magnified**2,
            shape=(frame.new.shape[0], frame.new.shape[1]),
            links=tuple((number, (shift.real, shift.imag)) for number, (shift, _) in links),
            turns=tuple((turn.real, turn.imag) for _, (_, turn) in links),
            windows=tuple(strip.read for strip in strips),
            packed_outline=frame.texture.outline.astype("<f4").tobytes(),
            packed_objects=sighted.records.tobytes(),
            relief=frame.position.relief.to_jpeg() if frame.position.landmarks else b"",
            nuclei=ruling.nuclei,
            wrong_scale=ruling.wrong_scale,
        )
        self._pending = state.to_bytes(), state
        proposals = tuple(each for each in sighted.sightings if each.fresh and each.detection.label is Label.PARASITE)
        return Reading(
            new_area_mm2=state.area_mm2,
            sightings=sightings,
            hint=Hint.CHECK_OBJECTIVE if ruling.wrong_scale else None,
            strong_suspect=any(each.detection.score >= self._strong_from for each in proposals),
            state=self._pending[0],
            wrong_scale=ruling.wrong_scale,
            proposals=proposals,
            plane_um=frame.plane_um(self.fields - 1),
            same_dust=self._repeats_of_dust(frame, sighted.sightings),
        )

    def _repeats_of_dust(self, frame: _LaidFrame, sightings: Sequence[Sighting]) -> dict[int, int]:
        # A thin film's suspect has its red cell's box, which does not tell where in the cell the parasite is.
        if self._card.film is Film.THIN:
            return {}
        first_new, threshold = self._coverage.next_key, self._card.performance.threshold
        parasites = [seen for seen in sightings if seen.detection.label is Label.PARASITE]
        suspects = (seen for seen in parasites if seen.key >= first_new and seen.detection.score >= threshold)
        self._same_dust.note(self.fields, frame.texture, frame.zoom, suspects)
        self._same_dust.forget(seen.key for seen in parasites if seen.key < first_new)
        return self._same_dust.shared_keys(self._dust.mask(frame.texture))

    def _listed(self, followed: Iterable[Sighting], detections: Iterable[Detection]) -> tuple[Sighting, ...]:
        listed = [seen for seen in followed if seen.detection.score >= self._listed_from[seen.detection.label]]
        listed += [
            Sighting(found, False, False, UNTRACKED)
            for found in detections
            if found.score >= self._listed_from[found.label] and first_score(found) < self._followed_from[found.label]
        ]
        return tuple(sorted(listed, key=lambda seen: -seen.detection.score))


def _covering_nothing(number: int, texture: Texture, links: Sequence[Link], wrong_scale: float | None) -> FieldState:
    return FieldState(
        number=number,
        area_mm2=0,
        shape=(texture.coarse.shape[0], texture.coarse.shape[1]),
        packed_outline=texture.outline.astype("<f4").tobytes(),
        links=tuple((earlier, (shift.real, shift.imag)) for earlier, (shift, _) in links),
        windows=(),
        packed_objects=b"",
        relief=b"",
        wrong_scale=wrong_scale,
    )


def _strong_from(performance: Performance) -> float:
    rare = (point.score for point in performance.curve if point.false_per_mm2 <= _STRONG_FALSE_PER_MM2)
    return max(performance.threshold, next(rare, 1.0))

"""Count one slide: pictures from any source in, stored fields out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from smearbox.exam.terms import Film, Label
from smearbox.exam.thresholds import Thresholds
from smearbox.reading.ledger import cells_in
from smearbox.reading.outcome import Reading, Sighting
from smearbox.reading.registration.field_state import FieldStateError
from smearbox.reading.slide import SlideReader
from smearbox.records.database import Database
from smearbox.records.examinations import find_examination
from smearbox.records.fields import NewField, add_field, traces_of
from smearbox.records.pictures import Pictures, encode
from smearbox.records.scan_places import ScanPlace, add_scan_place
from smearbox.records.slides import Slide, find_slide
from smearbox.records.suspects import add_suspect, change_key, keep_look, retire_object_keys, suspects_of
from smearbox.station.case import AssessedSlide, load_ledger
from smearbox.station.models.detectors import Models
from smearbox.station.refusals import Refusal, RefusedError, found
from smearbox.station.sources import Source
from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Box, Detection, Picture
from smearbox.vision.detector import Detector
from smearbox.vision.dust import DustWatch
from smearbox.vision.frame_gates import Reason
from smearbox.vision.normalise import resample

# Light resolves about 0.2 um, so a finer picture would only fill the card.
_FINEST_STORED_UM_PER_PX = 0.1


@dataclass(frozen=True)
class Shot:
    """A picture to count. One from a `file` has its own `um_per_px`, and a `press_key` is stored with its field.

    So is the `place` at which the motors took it. One to `keep` is stored for the review even if it adds nothing.
    """

    picture: Picture
    source: Source
    moving: bool = False
    press_key: str | None = None
    um_per_px: float | None = None
    file: str | None = None
    place: ScanPlace | None = None
    keep: bool = False


class SlideCounter:
    def __init__(
        self,
        slide: Slide,
        database: Database,
        pictures: Pictures,
        models: Models,
        thresholds: Thresholds,
        dust: dict[Film, DustWatch],
    ) -> None:
        self.slide = slide
        self._database = database
        self._pictures = pictures
        self._models = models
        self._thresholds = thresholds
        self._dust = dust
        self._reader: SlideReader | None = None
        self._untraced = 0
        self._reading_with: tuple[Detector, Calibration | None] | None = None
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been decided or changed in the records."""
        with self._database.read() as connection:
            self.slide = found(find_slide(connection, self.slide.id))
            self.examination = found(find_examination(connection, self.slide.serial))
            self._ledger = load_ledger(connection, self.slide, self._thresholds)
        # Fields only ever go from the end, and taking one back is quicker than covering a long slide again.
        traced = self._ledger.fields - self._untraced
        if self._reader and self._reader.fields == traced + 1 > 0:
            self._reader.undo()
        elif self._reader and self._reader.fields != traced:
            self._reader = None
        self._assess()

    def reader(self, source: Source) -> SlideReader:
        """A reader that knows the film covered so far."""
        detector, kept = self._models.detector_of(self.slide), self._reading_with
        # A file needs no calibration, so the camera's reader serves it.
        calibration = source.calibration or (kept[1] if kept else None)
        if not (self._reader and kept and kept[0] is detector and kept[1] is calibration):
            reader = SlideReader(detector, calibration, dust=self._dust[self.slide.film])
            try:
                with self._database.read() as connection:
                    reader.restore(traces_of(connection, self.slide.id))
            except FieldStateError as error:
                raise RefusedError(Refusal.COVERAGE_LOST) from error
            self._untraced = self._ledger.fields - reader.fields
            if self._untraced and not reader.fields:
                self._count_on_without_traces()
            self._reader, self._reading_with = reader, (detector, calibration)
        return self._reader

    def count(self, shot: Shot) -> tuple[Reading, Sequence[Sighting]]:
        """Read a picture and store what it adds. Returns the reading, with its suspects and near misses."""
        if shot.source.calibration and not shot.source.calibration.fits(shot.picture):
            raise RefusedError(Refusal.CAMERA_CHANGED)
        if not self._ledger.fields and self.slide.set_up != shot.source.set_up:
            with self._database.write() as connection:
                self._models.provide_slide(connection, self.slide.serial, self.slide.film, shot.source.set_up)
            self.refresh()
        reader = self.reader(shot.source)
        reading = (reader.sweep if shot.moving else reader.press)(shot.picture, shot.um_per_px)
        if shot.keep and reading.reason is Reason.REPEAT:
            reading = reader.as_plane(reading)
        if not reading.used:
            return reading, ()
        suspects = self._ledger.add_reading(reading, partial(self._store, shot, reading))
        # Film is covered only once it is stored.
        reader.commit(reading)
        self._assess()
        return reading, suspects

    def in_view(self) -> list[Detection]:
        """The counted objects in the picture that was read last."""
        return self._reader.counted_in_view() if self._reader else []

    def _count_on_without_traces(self) -> None:
        """Signing drops the traces, and an amendment to "count pending" can open the slide again.

        Film that is met twice would flatter a negative, so such a slide is counted anew. But the parasites that a
        result rests on cannot be deleted, and their density is a ratio, which film that is met twice does not bias.
        """
        with self._database.write() as connection:
            if not any(sight.evidence for sight in suspects_of(connection, self.slide.id)):
                raise RefusedError(Refusal.COVERAGE_LOST)
            retire_object_keys(connection, self.slide.id)
        self.refresh()

    def _store(self, shot: Shot, reading: Reading, suspects: Sequence[Sighting]) -> tuple[int, list[int]]:
        picture, calibration = shot.picture, shot.source.calibration
        um_per_px = shot.um_per_px or found(calibration).um_per_px
        zoom = min(1.0, um_per_px / _FINEST_STORED_UM_PER_PX)
        size = round(picture.shape[1] * zoom), round(picture.shape[0] * zoom)
        # A sweep takes thousands of small steps, and only those with a suspect will be looked at.
        pictured = suspects or not shot.moving
        name = self._pictures.add(encode(resample(picture, size))) if pictured else None
        others = [_zoomed(other, zoom) for seen in reading.sightings if (other := self._as_other_object(seen))]
        field = NewField(
            area_mm2=reading.new_area_mm2,
            cells=cells_in(reading, self.slide.film),
            picture=name,
            width=size[0],
            height=size[1],
            um_per_px=um_per_px / zoom,
            trace=reading.state,
            cues=reading.cues,
            other_objects=others if name else (),
            press_key=shot.press_key,
            source=shot.file,
            wrong_scale=reading.wrong_scale,
            plane_um=reading.plane_um,
        )
        ids = []
        with self._database.write() as connection:
            field_id = add_field(connection, self.slide.id, field)
            if shot.place:
                add_scan_place(connection, field_id, shot.place)
            for seen in suspects:
                suspect, near_miss = _zoomed(seen.detection, zoom), self._ledger.misses(seen)
                ids.append(add_suspect(connection, field_id, suspect, seen.key, near_miss=near_miss))
                keep_look(connection, ids[-1], self.slide.base_sha256, suspect.look)
            for key, shared in reading.same_dust.items():
                change_key(connection, self.slide.id, key, shared)
        return field_id, ids

    def _as_other_object(self, seen: Sighting) -> Detection | None:
        """A cell, or a suspect that an earlier field holds."""
        if seen.detection.label is not Label.PARASITE:
            return seen.detection
        score = None if seen.fresh else self._ledger.score_of(seen.key)
        return replace(seen.detection, score=score) if score else None

    def _assess(self) -> None:
        self.assessed = AssessedSlide.of(self.slide, self._ledger, self.examination.patient, self._thresholds)


def _zoomed(detection: Detection, zoom: float) -> Detection:
    return replace(detection, box=cast(Box, tuple(px * zoom for px in detection.box)))

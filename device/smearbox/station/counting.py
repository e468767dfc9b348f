"""Count one slide: pictures in, stored fields out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from smearbox.exam.tally import Suspect
from smearbox.exam.terms import Film, Label
from smearbox.exam.thresholds import DEFAULTS, Thresholds
from smearbox.reading.ledger import cells_in
from smearbox.reading.outcome import Reading, Sighting
from smearbox.reading.registration.field_state import FieldStateError
from smearbox.reading.slide import SlideReader
from smearbox.records.database import Database
from smearbox.records.examinations import find_examination
from smearbox.records.fields import NewField, add_field, traces_of
from smearbox.records.pictures import Pictures, encode
from smearbox.records.proposals import (
    StoredProposal,
    add_proposals,
    give_up_picture_without_suspect,
    keep_look,
    remove_proposal,
)
from smearbox.records.slides import Slide, find_slide
from smearbox.records.suspects import add_suspect, score_in_place
from smearbox.station.bench.state import PressResult
from smearbox.station.case import AssessedSlide, load_ledger
from smearbox.station.refusals import Refusal, RefusedError, found
from smearbox.station.trailing import JudgedProposal
from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Box, Detection, Picture
from smearbox.vision.detector import Detector
from smearbox.vision.dust import DustWatch
from smearbox.vision.normalise import resample

# Light resolves about 0.2 um, so a finer picture would only fill the card.
_FINEST_STORED_UM_PER_PX = 0.1
# A thin film's threshold is high, for counting. Under a stain that the model does not know, hardly a parasite may reach
# it, and without near misses the reader would have nothing to review and the box nothing to learn from.
_LEAST_NEAR_MISS = 0.1
# For a slide that has had only photos so far. Each of them brings its own scale.
_NO_CAMERA = Calibration(um_per_px=1.0)


class SlideCounter:
    def __init__(
        self,
        slide: Slide,
        database: Database,
        pictures: Pictures,
        thresholds: Thresholds,
        dust: dict[Film, DustWatch],
        *,
        trailing: bool = True,
    ) -> None:
        self._trailing = trailing
        self.slide = slide
        self._database = database
        self._pictures = pictures
        self._thresholds = thresholds
        self._dust = dust
        self._reader: SlideReader | None = None
        self._reading_with: tuple[Detector, Calibration] | None = None
        self.refresh()

    @property
    def enough(self) -> bool:
        return self.assessed.assessment.enough

    def refresh(self) -> None:
        """Take in what has been decided or changed in the records."""
        with self._database.read() as connection:
            self.slide = found(find_slide(connection, self.slide.id))
            self.examination = found(find_examination(connection, self.slide.serial))
            self._ledger = load_ledger(connection, self.slide)
        # Fields only ever go from the end, and taking one back is quicker than covering a long slide again.
        if self._reader and self._reader.fields == self._ledger.fields + 1:
            self._reader.undo()
        elif self._reader and self._reader.fields != self._ledger.fields:
            self._reader = None
        self._assess()

    def reader(self, detector: Detector, calibration: Calibration) -> SlideReader:
        """A reader that knows the film covered so far."""
        kept = self._reading_with
        if not (self._reader and kept and kept[0] is detector and kept[1] is calibration):
            reader = SlideReader(detector, calibration, dust=self._dust[self.slide.film], trailing=self._trailing)
            try:
                with self._database.read() as connection:
                    reader.restore(traces_of(connection, self.slide.id))
            except FieldStateError as error:
                raise RefusedError(Refusal.COVERAGE_LOST) from error
            # Signing drops the traces, and an amendment to "count pending" can open the slide again.
            if reader.fields != self._ledger.fields:
                raise RefusedError(Refusal.COVERAGE_LOST)
            self._reader, self._reading_with = reader, (detector, calibration)
        return self._reader

    def count(
        self, picture: Picture, detector: Detector, calibration: Calibration, *, moving: bool, press_key: str | None
    ) -> tuple[Reading, PressResult]:
        """Read a picture, and store what it adds. Film is covered only once it is stored."""
        if not calibration.fits(picture):
            raise RefusedError(Refusal.CAMERA_CHANGED)
        reader = self.reader(detector, calibration)
        reading = reader.sweep(picture) if moving else reader.press(picture)
        attempt = PressResult(reason=reading.reason, hint=reading.hint, strong_suspect=reading.strong_suspect)
        if not reading.used:
            return reading, attempt
        field_id = self._store(picture, calibration.um_per_px, reading, moving, press_key)
        reader.commit(reading)
        self._assess()
        return reading, replace(attempt, field=field_id, cells=cells_in(reading, self.slide.film))

    def count_photo(
        self, picture: Picture, detector: Detector, um_per_px: float, *, moving: bool, press_key: str, source: str
    ) -> Reading:
        """Count a picture from the file `source`, which owes nothing to the box's camera and its set-up."""
        reader = self.reader(detector, self._reading_with[1] if self._reading_with else _NO_CAMERA)
        reading = reader.sweep(picture, um_per_px) if moving else reader.press(picture, um_per_px)
        if reading.used:
            self._store(picture, um_per_px, reading, moving, press_key, source)
            reader.commit(reading)
            self._assess()
        return reading

    def with_suspects(self, attempt: PressResult) -> PressResult:
        """A press's news, with what the second look has made of its field so far."""
        if attempt.field is None:
            return attempt
        ledger = self._ledger
        return replace(
            attempt, suspects=ledger.first_seen_in(attempt.field), unjudged=ledger.unjudged_in(attempt.field)
        )

    def take_in(self, settled: Sequence[tuple[StoredProposal, Suspect | None]]) -> None:
        """Take in what `store_opinions` has stored of this slide."""
        for proposal, suspect in settled:
            self._ledger.add_unjudged(proposal.field_id, proposal.object_key, -1)
            if suspect:
                self._ledger.add_sight(proposal.field_id, proposal.object_key, suspect)
        self._assess()

    def in_view(self) -> tuple[dict[int, Detection], list[Detection]]:
        """The counted objects by their keys, and the proposals that wait, in the picture that was read last."""
        counted, unjudged = {}, []
        for key, seen in (self._reader.counted_in_view() if self._reader else {}).items():
            if seen.label is not Label.PARASITE or self._ledger.score_of(key):
                counted[key] = seen
            elif self._ledger.is_unjudged(key):
                unjudged.append(seen)
        return counted, unjudged

    def _store(
        self,
        picture: Picture,
        um_per_px: float,
        reading: Reading,
        moving: bool,
        press_key: str | None,
        source: str | None = None,
    ) -> int:
        suspects = self._ledger.suspects_in(reading)
        zoom = min(1.0, um_per_px / _FINEST_STORED_UM_PER_PX)
        size = round(picture.shape[1] * zoom), round(picture.shape[0] * zoom)
        # A sweep takes thousands of small steps, and only those with a suspect will be looked at.
        pictured = suspects or reading.proposals or not moving
        name = self._pictures.add(encode(resample(picture, size))) if pictured else None
        others = [_zoomed(other, zoom) for seen in reading.sightings if (other := self._as_other_object(seen))]
        proposals = [(_zoomed(detection, zoom), key, crop) for detection, key, crop in reading.proposals]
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
            press_key=press_key,
            source=source,
            wrong_scale=reading.wrong_scale,
        )
        with self._database.write() as connection:
            field_id = add_field(connection, self.slide.id, field)
            ids = [add_suspect(connection, field_id, _zoomed(seen.detection, zoom), seen.key) for seen in suspects]
            add_proposals(connection, self.slide.id, field_id, proposals, swept=moving)
        self._ledger.add_reading(reading, field_id, ids)
        return field_id

    def _as_other_object(self, seen: Sighting) -> Detection | None:
        """A cell, or a suspect that an earlier field holds."""
        if seen.detection.label is not Label.PARASITE:
            return seen.detection
        score = None if seen.fresh else self._ledger.score_of(seen.key)
        return replace(seen.detection, score=score) if score else None

    def _assess(self) -> None:
        self.assessed = AssessedSlide.of(self.slide, self._ledger, self.examination.patient, self._thresholds)


def store_opinions(
    database: Database, pictures: Pictures, slide: Slide, judged: Sequence[JudgedProposal]
) -> list[tuple[StoredProposal, Suspect | None]]:
    """Settle the proposals that still wait, and return each with the suspect or near miss that it became, if any."""
    settled: list[tuple[StoredProposal, Suspect | None]] = []
    with database.write(repeatable=True) as connection:
        least = threshold = slide.performance.threshold
        if slide.film is Film.THIN:
            least = min(threshold, max(_LEAST_NEAR_MISS, score_in_place(connection, slide.id, DEFAULTS.review_size)))
        for proposal, opinion in judged:
            if not remove_proposal(connection, proposal):
                continue
            suspect = None
            if opinion.score >= least:
                final, near_miss = opinion.revise(proposal.detection), opinion.score < threshold
                suspect_id = add_suspect(connection, proposal.field_id, final, proposal.object_key, near_miss=near_miss)
                suspect = Suspect(suspect_id, final.score, near_miss=near_miss)
                keep_look(connection, suspect.id, slide.base_sha256, proposal.detection.score, opinion.features)
            settled.append((proposal, suspect))
        swept = {proposal.field_id for proposal, _ in settled if proposal.swept}
        unneeded = [give_up_picture_without_suspect(connection, field_id) for field_id in swept]
    for name in filter(None, unneeded):
        pictures.remove(name)
    return settled


def _zoomed(detection: Detection, zoom: float) -> Detection:
    return replace(detection, box=cast(Box, tuple(px * zoom for px in detection.box)))

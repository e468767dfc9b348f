"""An examination with all that belongs to it: its slides as the rules see them, its results and opinions."""

import sqlite3
from dataclasses import dataclass
from typing import Self

from smearbox.exam.assessment import Assessment, Conclusion, assess, conclude
from smearbox.exam.opinions import PlacedOpinion
from smearbox.exam.result import Result
from smearbox.exam.tally import Tally
from smearbox.exam.thresholds import Thresholds
from smearbox.reading.ledger import Ledger
from smearbox.records.examinations import Examination, Patient, find_examination, has_fields
from smearbox.records.fields import cues_of, fields_of
from smearbox.records.opinions import opinions_of
from smearbox.records.results import SignedResult, results_of
from smearbox.records.slides import Slide, find_slide, slides_of
from smearbox.records.suspects import suspects_of
from smearbox.station.refusals import Refusal, RefusedError, found


@dataclass(frozen=True)
class AssessedSlide:
    slide: Slide
    fields: int
    last_field: int | None
    tally: Tally
    assessment: Assessment

    @classmethod
    def of(cls, slide: Slide, ledger: Ledger, patient: Patient, thresholds: Thresholds) -> Self:
        tally = ledger.tally(patient.cells_per_ul(slide.film))
        return cls(slide, ledger.fields, ledger.last_field, tally, assess(tally, thresholds))


@dataclass(frozen=True)
class Case:
    examination: Examination
    slides: tuple[AssessedSlide, ...]
    results: tuple[SignedResult, ...]
    opinions: tuple[PlacedOpinion, ...]

    @classmethod
    def load(cls, connection: sqlite3.Connection, serial: int, thresholds: Thresholds) -> Self:
        examination = found(find_examination(connection, serial))
        slides = tuple(
            AssessedSlide.of(slide, load_ledger(connection, slide, thresholds), examination.patient, thresholds)
            for slide in slides_of(connection, serial)
        )
        opinions = tuple(opinion for each in slides for opinion in opinions_of(connection, each.slide.id))
        return cls(examination, slides, tuple(results_of(connection, serial)), opinions)

    @property
    def read_slides(self) -> list[AssessedSlide]:
        return [slide for slide in self.slides if slide.fields]

    @property
    def conclusion(self) -> Conclusion:
        return conclude(slide.assessment for slide in self.read_slides)

    @property
    def result(self) -> SignedResult | None:
        """The result in force."""
        return self.results[-1] if self.results else None

    @property
    def confirmed_ids(self) -> set[int]:
        return {suspect.id for slide in self.slides for suspect in slide.tally.confirmed}

    def experts_differ_from(self, result: Result) -> bool:
        return any(opinion.differs_from(result, self.confirmed_ids) for opinion in self.opinions)


def load_ledger(connection: sqlite3.Connection, slide: Slide, thresholds: Thresholds) -> Ledger:
    ledger = Ledger(slide.film, slide.performance, slide.own_scores, thresholds.review_size)
    cues = cues_of(connection, slide.id)
    for field in fields_of(connection, slide.id):
        ledger.add_field(field.id, field.area_mm2, field.cells, field.wrong_scale, cues[field.id])
    for sight in suspects_of(connection, slide.id):
        ledger.add_sight(sight.field_id, sight.object_key, sight.suspect)
    return ledger


def open_examination(connection: sqlite3.Connection, serial: int) -> Examination:
    """The examination, which is refused once it is closed."""
    examination = found(find_examination(connection, serial))
    if not examination.open:
        raise RefusedError(Refusal.SIGNED)
    return examination


def open_slide(connection: sqlite3.Connection, slide_id: int) -> Slide:
    """The slide, which is refused once its examination is closed."""
    slide = found(find_slide(connection, slide_id))
    open_examination(connection, slide.serial)
    return slide


def is_empty(connection: sqlite3.Connection, examination: Examination) -> bool:
    return examination.result_id is None and not has_fields(connection, examination.serial)

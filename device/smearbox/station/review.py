"""The review: suspects and fields to look at, and the reader's decisions about them."""

import secrets
import sqlite3
from collections import Counter, deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from smearbox.exam.sample import sample_in_force
from smearbox.exam.tally import Verdict
from smearbox.exam.terms import Film, LifeStage
from smearbox.exam.thresholds import Thresholds
from smearbox.records.fields import Field, fields_of, find_field, other_objects_in, stack_of
from smearbox.records.pictures import Pictures
from smearbox.records.slides import Slide, find_slide, slides_of
from smearbox.records.suspects import (
    Manner,
    StoredSuspect,
    add_mark,
    find_suspect,
    has_lost_its_evidence,
    keep_look,
    set_stage,
    set_verdict,
    suspects_in,
    suspects_of,
    suspects_of_bulk,
    undo_bulk,
)
from smearbox.station.case import load_ledger, open_slide
from smearbox.station.models.detectors import Models
from smearbox.station.planes import Plane, Stacks
from smearbox.station.refusals import Refusal, RefusedError, found
from smearbox.station.transactions import Transactions
from smearbox.translations import N_
from smearbox.vision.detection import Box, Detection

# The box of a ring on a thick film, and of an infected red cell on a thin one.
_MARK_UM = {Film.THICK: 4.0, Film.THIN: 8.0}
# A bulk decision's number is drawn at random, so that a late tap on Undo can never name a newer one.
_BULK_NUMBERS = 10**14
_SHOWN_REMEMBERED = 2000


@dataclass(frozen=True)
class FieldContents:
    """A field with its own suspects, and all else that its picture shows."""

    field: Field
    sights: list[StoredSuspect]
    other_objects: list[Detection]


@dataclass(frozen=True)
class BulkDecision:
    """A bulk decision, with how many suspects still have its verdict."""

    number: int
    verdict: Verdict
    suspects: int


@dataclass(frozen=True)
class SlideSights:
    """Every sight of a slide's suspects by its id, the fields whose picture is kept, and their focal planes."""

    by_id: dict[int, StoredSuspect]
    pictured_fields: set[int]
    stacks: Stacks

    def has_picture(self, suspect_id: int) -> bool:
        sight = self.by_id.get(suspect_id)
        return sight is not None and (sight.field_id in self.pictured_fields or sight.cut_out is not None)

    def planes(self, suspect_id: int) -> list[Plane]:
        sight = self.by_id.get(suspect_id)
        return self.stacks.planes_of(sight) if sight else []

    @property
    def bulk_decisions(self) -> list[BulkDecision]:
        sizes = Counter((sight.bulk, sight.suspect.verdict) for sight in self.by_id.values())
        return [BulkDecision(bulk, verdict, size) for (bulk, verdict), size in sizes.items() if bulk and verdict]


class Review:
    def __init__(
        self,
        transactions: Transactions,
        pictures: Pictures,
        models: Models,
        thresholds: Thresholds,
    ) -> None:
        self._models = models
        self._shown: deque[int] = deque(maxlen=_SHOWN_REMEMBERED)
        self._transactions, self._pictures, self._thresholds = transactions, pictures, thresholds

    def fields(self, slide_id: int) -> list[Field]:
        """A slide's fields, in reading order."""
        with self._transactions.read() as connection:
            return fields_of(connection, found(find_slide(connection, slide_id)).id)

    def field(self, field_id: int) -> FieldContents:
        with self._transactions.read() as connection:
            field = found(find_field(connection, field_id))
            return FieldContents(field, suspects_in(connection, field_id), other_objects_in(connection, field_id))

    def sight(self, suspect_id: int) -> StoredSuspect:
        with self._transactions.read() as connection:
            return found(find_suspect(connection, suspect_id))

    def sights(self, slide_id: int) -> SlideSights:
        with self._transactions.read() as connection:
            sights, fields = suspects_of(connection, slide_id), fields_of(connection, slide_id)
        pictured = {each.id for each in fields if each.picture}
        return SlideSights({sight.suspect.id: sight for sight in sights}, pictured, Stacks(fields))

    def picture_path(self, field_id: int) -> Path:
        """Where a field's picture is kept. A small backup may have left the file out."""
        with self._transactions.read() as connection:
            return self._pictures.path(found(found(find_field(connection, field_id)).picture))

    def crop(self, suspect_id: int) -> bytes:
        """A suspect's enlarged picture, as a JPEG."""
        with self._transactions.read() as connection:
            sight = found(find_suspect(connection, suspect_id))
            field = found(find_field(connection, sight.field_id))
        jpeg = found(self._pictures.crop(field.picture, sight.box, field.um_per_px, sight.cut_out))
        self._shown.append(suspect_id)
        return jpeg

    def plane_crop(self, suspect_id: int, plane_id: int) -> bytes:
        """A suspect's place in another of its focal planes, which is named by its field's id, as a JPEG."""
        with self._transactions.read() as connection:
            sight = found(find_suspect(connection, suspect_id))
            stacks = Stacks(stack_of(connection, found(find_field(connection, sight.field_id))))
        plane = found(next((plane for plane in stacks.planes_of(sight) if plane.field.id == plane_id), None))
        return found(self._pictures.crop(plane.field.picture, plane.box, plane.field.um_per_px))

    def decide(
        self,
        suspect_ids: Collection[int],
        verdict: Verdict,
        *,
        was: Verdict | None,
        reader: str,
        manner: Manner = Manner.ONE_BY_ONE,
    ) -> int | None:
        """Decide all of these or none. Several at once are a bulk decision, whose number is returned.

        `was` is the verdict that the reader saw, so that a decision from another phone is never lost.
        """
        manner = Manner.BULK if len(set(suspect_ids)) > 1 else manner
        bulk = 1 + secrets.randbelow(_BULK_NUMBERS) if manner is Manner.BULK else None
        samples: dict[int, set[int]] = {}
        shown = set(self._shown)
        with self._transactions.transaction() as transaction:
            connection = transaction.connection
            for suspect_id in suspect_ids:
                sight = found(find_suspect(connection, suspect_id))
                field, slide = _open_field(connection, sight.field_id)
                if sight.suspect.verdict not in (was, verdict):
                    raise RefusedError(Refusal.CHANGED)
                how = Manner.WITHOUT_PICTURE if manner is Manner.ONE_BY_ONE and not field.picture else manner
                # The same verdict again adds something only when it is the first to rest on a look at the picture.
                first_look = how is Manner.ONE_BY_ONE and sight.manner is not Manner.ONE_BY_ONE
                if sight.suspect.verdict is verdict and not first_look:
                    continue
                if slide.serial not in samples:
                    samples[slide.serial] = self._sampled(connection, slide.serial)
                in_sample = suspect_id in samples[slide.serial]
                set_verdict(
                    connection,
                    suspect_id,
                    verdict,
                    reader=reader,
                    manner=how,
                    in_sample=in_sample,
                    bulk=bulk,
                    shown=suspect_id in shown,
                )
            for serial in samples:
                if has_lost_its_evidence(connection, serial):
                    raise RefusedError(Refusal.EVIDENCE)
                if bulk:
                    transaction.audit(reader, N_("Decided suspects in bulk"), str(serial))
        return bulk if samples else None

    def undo_bulk(self, bulk: int, *, reader: str) -> None:
        """Take back a bulk decision. A suspect that has been decided again since then keeps its newer verdict."""
        with self._transactions.transaction() as transaction:
            connection = transaction.connection
            sights = suspects_of_bulk(connection, bulk)
            serials = {_open_field(connection, sight.field_id)[1].serial for sight in sights}
            if any(sight.evidence for sight in sights):
                raise RefusedError(Refusal.EVIDENCE)
            undo_bulk(connection, bulk, reader=reader)
            for serial in serials:
                transaction.audit(reader, N_("Undid a bulk decision"), str(serial))

    def name_stage(self, suspect_id: int, stage: LifeStage | None, *, reader: str) -> None:
        """Confirm a suspect as a parasite of this stage. None takes back the stage alone."""
        with self._transactions.transaction() as transaction:
            connection = transaction.connection
            field, slide = _open_field(connection, found(find_suspect(connection, suspect_id)).field_id)
            if stage:
                self._confirm(connection, suspect_id, field, slide, reader)
            set_stage(connection, suspect_id, stage)

    def mark(self, field_id: int, point: tuple[float, float], stage: LifeStage | None, *, reader: str) -> int:
        """Confirm a parasite: the suspect that is at `point` already, or else a new one.

        `point` is in shares of the picture's width and height.
        """
        with self._transactions.transaction() as transaction:
            connection = transaction.connection
            field, slide = _open_field(connection, field_id)
            x, y = point[0] * field.width, point[1] * field.height
            for sight in suspects_in(connection, field_id):
                left, top, width, height = sight.box
                if left <= x <= left + width and top <= y <= top + height:
                    suspect_id = sight.suspect.id
                    break
            else:
                side = _MARK_UM[slide.film] / field.um_per_px
                suspect_id = self._add_mark(connection, slide, field, (x - side / 2, y - side / 2, side, side))
                transaction.audit(reader, N_("Marked a parasite"), str(slide.serial))
            self._confirm(connection, suspect_id, field, slide, reader)
            if stage:
                set_stage(connection, suspect_id, stage)
            return suspect_id

    def _confirm(
        self, connection: sqlite3.Connection, suspect_id: int, field: Field, slide: Slide, reader: str
    ) -> None:
        """Confirm a parasite that the reader has seen in its whole field."""
        manner = Manner.ONE_BY_ONE if field.picture else Manner.WITHOUT_PICTURE
        in_sample = suspect_id in self._sampled(connection, slide.serial)
        set_verdict(connection, suspect_id, Verdict.CONFIRMED, reader=reader, manner=manner, in_sample=in_sample)

    def _add_mark(self, connection: sqlite3.Connection, slide: Slide, field: Field, box: Box) -> int:
        """Add a missed parasite, with what the slide's model makes of that place if it can still be asked."""
        detector = None
        with suppress(RefusedError):
            detector = self._models.detector_of(slide)
        if not (detector and field.picture) or (picture := self._pictures.read(field.picture)) is None:
            return add_mark(connection, field.id, box)
        seen = detector.look_at(detector.look(picture, field.um_per_px), box)
        suspect_id = add_mark(connection, field.id, box, seen.score)
        keep_look(connection, suspect_id, slide.base_sha256, seen.look)
        return suspect_id

    def _sampled(self, connection: sqlite3.Connection, serial: int) -> set[int]:
        """The suspects in the random samples of an examination's films, whether or not one is asked for yet."""
        tallies = (load_ledger(connection, slide, self._thresholds).tally() for slide in slides_of(connection, serial))
        return {suspect.id for tally in tallies for suspect in sample_in_force(tally, self._thresholds)}


def _open_field(connection: sqlite3.Connection, field_id: int) -> tuple[Field, Slide]:
    field = found(find_field(connection, field_id))
    return field, open_slide(connection, field.slide_id)

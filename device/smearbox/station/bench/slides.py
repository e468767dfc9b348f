"""What the reader does with slides: start one, put one on the stage or park it, sweep, and take fields back."""

import sqlite3
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from smearbox.errors import SmearboxError
from smearbox.exam.tally import Verdict
from smearbox.exam.terms import Film
from smearbox.records.blinding import without_hidden
from smearbox.records.codes import canonical_code
from smearbox.records.controls import check_purpose
from smearbox.records.examinations import Examination, Patient, add_examination, next_serial, open_examinations
from smearbox.records.fields import fields_of, find_field, remove_fields
from smearbox.records.photos import last_photo_of
from smearbox.records.pictures import Pictures
from smearbox.records.scan_places import find_scan_place, scan_places_of
from smearbox.records.slides import Slide, has_had_slides, put_on_stage
from smearbox.records.suspects import suspects_of
from smearbox.station.bench.bench import Bench
from smearbox.station.bench.custody import Hand
from smearbox.station.bench.leading import place_of
from smearbox.station.bench.optics import Optics
from smearbox.station.case import is_empty, open_examination, open_slide
from smearbox.station.models.detectors import Models
from smearbox.station.motors.scan_map import scan_map_png
from smearbox.station.refusals import Refusal, RefusedError, found
from smearbox.station.storage import StorageWatch
from smearbox.station.transactions import Transaction, Transactions
from smearbox.translations import N_


@dataclass(frozen=True)
class StartConsent:
    """What a start form said that it `parks`, and whether `another` examination of an open code is meant."""

    parks: int | None = None
    another: bool = False


class StageTakenError(SmearboxError):
    """Since the start form was shown, somebody has put a slide on the stage."""


class AlreadyOpenError(SmearboxError):
    def __init__(self, examinations: list[Examination]) -> None:
        super().__init__("This patient code has an open examination.")
        self.examinations = examinations


class NotLastFieldError(RefusedError):
    """The field to undo is gone already, or a later one has been counted."""

    def __init__(self) -> None:
        super().__init__(Refusal.CHANGED)


class ConfirmedParasitesError(RefusedError):
    """These confirmed parasites would be deleted, and the caller has not named them all."""

    def __init__(self, suspect_ids: list[int]) -> None:
        super().__init__(Refusal.CONFIRMED_PARASITES)
        self.suspect_ids = suspect_ids


class Slides:
    """`forget_frames` drops the live frames that the camera has taken so far, which may show another slide."""

    def __init__(
        self,
        transactions: Transactions,
        bench: Bench,
        *,
        models: Models,
        optics: Optics,
        pictures: Pictures,
        storage: StorageWatch,
        simulated: bool,
        forget_frames: Callable[[], None],
    ) -> None:
        self._transactions, self._bench, self._optics = transactions, bench, optics
        self._models, self._pictures, self._storage = models, pictures, storage
        self._simulated, self._forget_frames = simulated, forget_frames

    def waiting(self, reader: str) -> list[Examination]:
        """The examinations that are unsigned or whose count is pending, unless they are hidden from this reader."""
        with self._transactions.read() as connection:
            return _open_to(connection, reader)

    def next_serial(self) -> int:
        with self._transactions.read() as connection:
            return next_serial(connection)

    def start(self, patient: Patient, film: Film | None, hand: Hand, consent: StartConsent | None = None) -> int:
        """Open an examination, park any other slide, and put its `film` on the stage. None is for reading by eye.

        With `consent`, nothing is started that goes beyond it.
        """
        with self._transactions.turn():
            former, free = self._bench.on_stage, self._bench.is_free_for(hand)
            with self._transactions.transaction() as transaction:
                free |= not has_had_slides(transaction.connection)
                serial = self._admit(transaction, patient, hand.reader, consent)
                if former and former.examination.serial == serial:
                    # A second tap.
                    free = former.keeper == hand
                elif former and not former.ended and consent and consent.parks != former.assessed.slide.id:
                    raise StageTakenError
                put_on_stage(transaction.connection, None)
                slide_id = film and self._mount(transaction.connection, serial, film)
            if slide_id and free:
                self._bench.identify(slide_id, hand)
            elif (slide_id or former) and not free:
                self._bench.touch(None)
        return serial

    def start_off_stage(self, patient: Patient, film: Film | None, hand: Hand, consent: StartConsent | None) -> int:
        """Open an examination for photos, and leave the stage to whoever has it."""
        with self._transactions.transaction() as transaction:
            serial = self._admit(transaction, patient, hand.reader, consent)
            if film:
                self._provide(transaction.connection, serial, film)
        return serial

    def provide(self, serial: int, film: Film) -> int:
        """An examination's slide of this film, added if need be. It is not put on the stage."""
        with self._transactions.transaction() as transaction:
            return self._provide(transaction.connection, serial, film)

    def take_up(self, serial: int, film: Film, hand: Hand) -> int:
        """Put an examination's film on the stage, new or parked. It must be identified before it is counted."""
        with self._transactions.transaction() as transaction:
            slide_id = self._mount(transaction.connection, serial, film)
            self._bench.touch(hand)
        return slide_id

    def identify(self, slide_id: int, hand: Hand) -> None:
        """The reader says that this slide is the one under the objective."""
        with self._transactions.turn():
            slide = self._bench.holding(slide_id).assessed.slide
            # A slide with no field yet takes on the model that is in use now.
            if slide.film not in self._models.faults and not self._storage.fault:
                self.provide(slide.serial, slide.film)
            self._bench.identify(slide_id, hand)

    def leave(self, hand: Hand) -> None:
        """The reader turns to something that may change the slide, so the box stops counting and will ask."""
        with self._transactions.turn():
            self._bench.leave(hand)

    def park(self, slide_id: int, hand: Hand) -> None:
        with self._transactions.transaction() as transaction:
            self._bench.holding(slide_id)
            self._bench.touch(hand)
            put_on_stage(transaction.connection, None)

    def sweep(self, slide_id: int, hand: Hand, *, on: bool) -> None:
        with self._transactions.turn():
            if not on:
                self._bench.stop_sweep(slide_id)
            elif self._storage.fault:
                raise RefusedError(Refusal.STORAGE)
            else:
                self._forget_frames()
                self._bench.start_sweep(slide_id)
                self._bench.touch(hand)

    def find(self, suspect_id: int, *, on: bool) -> None:
        """Start or stop leading the hand to a suspect of the slide on the stage."""
        with self._transactions.turn():
            if not on:
                self._bench.stop_leading(suspect_id)
                return
            with self._transactions.read() as connection:
                slide_id, place = place_of(connection, suspect_id)
            self._forget_frames()
            self._bench.lead_to(slide_id, suspect_id, place)

    def map_png(self, slide_id: int) -> bytes:
        """The film that is covered. A scan's columns do not touch, so only the motors know how they lie."""
        with self._transactions.turn():
            last = self._bench.holding(slide_id).assessed.last_field
            with self._transactions.read() as connection:
                scanned = find_field(connection, last) if last and find_scan_place(connection, last) else None
                places = scan_places_of(connection, slide_id) if scanned else []
            covered = None if scanned else self._bench.coverage_map(slide_id)
        if scanned:
            return scan_map_png(places, complex(scanned.width, scanned.height) * scanned.um_per_px)
        return found(covered).png()

    def undo(
        self, slide_id: int | None, field_id: int | None = None, *, deleting: Collection[int] = (), reader: str = ""
    ) -> None:
        """Take back the last field of the slide on the stage. `deleting` names the confirmed parasites that may go.

        With `field_id`, only if that is still the last. In a sweep no phone can know the last field, so any will do.
        A place that a scan read in several planes goes as one.
        """
        with self._transactions.turn():
            on_stage = self._bench.identified(slide_id)
            slide, last_field = on_stage.assessed.slide, on_stage.assessed.last_field
            if field_id not in (None, last_field) and not on_stage.sweeping:
                raise NotLastFieldError
            # A sweep would count the same film again with its next frame.
            self._bench.stop_sweep(slide.id)
            if last_field is None:
                raise RefusedError(Refusal.NOTHING_TO_UNDO)
            with self._transactions.transaction() as transaction:
                first = _first_plane(transaction.connection, slide.id, last_field)
                names = _delete_fields(transaction, slide, first, deleting, reader)
            self._remove_pictures(names)
            self._bench.note_undo()

    def undo_photo(self, slide_id: int, field_id: int | None, *, deleting: Collection[int], reader: str) -> None:
        """Take back a slide's last photo or video, on the stage or off it, if `field_id` is still its last field."""
        with self._transactions.transaction() as transaction:
            slide = open_slide(transaction.connection, slide_id)
            _, fields = last_photo_of(transaction.connection, slide_id)
            if field_id and field_id not in fields[:1]:
                raise NotLastFieldError
            if not fields:
                raise RefusedError(Refusal.NOTHING_TO_UNDO)
            names = _delete_fields(transaction, slide, fields[-1], deleting, reader)
        self._remove_pictures(names)

    def clear(self, slide_id: int, *, deleting: Collection[int] = (), reader: str) -> None:
        """Drop all of a slide's fields, to count it again. `deleting` names the confirmed parasites that may go."""
        with self._transactions.transaction() as transaction:
            slide = open_slide(transaction.connection, slide_id)
            names = _delete_fields(transaction, slide, 0, deleting, reader)
            self._models.provide_slide(transaction.connection, slide.serial, slide.film, self._optics.set_up)
            transaction.audit(reader, N_("Cleared a film's count"), str(slide.serial))
        self._remove_pictures(names)

    def _admit(self, transaction: Transaction, patient: Patient, reader: str, consent: StartConsent | None) -> int:
        """A new examination, unless this reader has started the same one and it is still empty."""
        connection, code = transaction.connection, canonical_code(patient.patient_code)
        check_purpose(connection, patient)
        namesakes = [
            waiting
            for waiting in _open_to(connection, reader)
            if waiting.simulated == self._simulated and canonical_code(waiting.patient.patient_code) == code
        ]
        for waiting in namesakes:
            if (waiting.patient, waiting.reader) == (patient, reader) and is_empty(connection, waiting):
                return waiting.serial
        if namesakes and consent and not consent.another:
            raise AlreadyOpenError(namesakes)
        serial = add_examination(connection, patient, reader=reader, at=transaction.now, simulated=self._simulated)
        transaction.audit(reader, N_("Started an examination"), str(serial))
        return serial

    def _provide(self, connection: sqlite3.Connection, serial: int, film: Film) -> int:
        open_examination(connection, serial)
        return self._models.provide_slide(connection, serial, film, self._optics.set_up)

    def _mount(self, connection: sqlite3.Connection, serial: int, film: Film) -> int:
        slide_id = self._provide(connection, serial, film)
        put_on_stage(connection, slide_id)
        return slide_id

    def _remove_pictures(self, names: Iterable[str]) -> None:
        for name in names:
            self._pictures.remove(name)


def _first_plane(connection: sqlite3.Connection, slide_id: int, last_field: int) -> int:
    """The first of the fields that the motors took at the last one's place. One taken by hand stands alone."""
    if not (last := find_scan_place(connection, last_field)):
        return last_field
    first = last_field
    for field in reversed(fields_of(connection, slide_id)):
        place = find_scan_place(connection, field.id)
        if not place or (place.mounting, place.middle) != (last.mounting, last.middle):
            break
        first = field.id
    return first


def _delete_fields(
    transaction: Transaction, slide: Slide, from_id: int, deleting: Collection[int], reader: str
) -> list[str]:
    """Delete a slide's fields from one on. Returns their pictures, to be removed once that is committed."""
    sights = suspects_of(transaction.connection, slide.id, from_id)
    if any(sight.evidence for sight in sights):
        raise RefusedError(Refusal.EVIDENCE)
    if confirmed := [sight.suspect.id for sight in sights if sight.suspect.verdict is Verdict.CONFIRMED]:
        if not set(confirmed) <= set(deleting):
            raise ConfirmedParasitesError(confirmed)
        transaction.audit(reader, N_("Deleted confirmed parasites"), str(slide.serial))
    return remove_fields(transaction.connection, slide.id, from_id)


def _open_to(connection: sqlite3.Connection, reader: str) -> list[Examination]:
    return without_hidden(connection, reader, open_examinations(connection))

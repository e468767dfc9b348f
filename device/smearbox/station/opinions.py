"""Ask an expert about some suspects, and take in the answer. Both work after signing too, since answers take hours."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import lru_cache

from smearbox.errors import FieldError
from smearbox.exam.opinions import Opinion
from smearbox.exam.thresholds import Thresholds
from smearbox.records.blinding import hidden_from, without_hidden
from smearbox.records.codes import code_key, code_words
from smearbox.records.examinations import Examination, disputed_examinations, find_examination, set_disputed
from smearbox.records.fields import Field, fields_of
from smearbox.records.opinions import OpinionRequest, add_opinion, add_request, find_request, requests_of
from smearbox.records.pictures import Pictures
from smearbox.records.slides import find_slide
from smearbox.records.suspects import StoredSuspect, suspects_of
from smearbox.reports.opinion.answers import DAMAGED, AnswerError, fingerprint, new_key, read_answers
from smearbox.reports.opinion.page import Sheet
from smearbox.reports.opinion.pictures import CloseUp, close_up, whole_field
from smearbox.station.case import Case
from smearbox.station.planes import Plane, Stacks
from smearbox.station.refusals import found
from smearbox.station.transactions import Transactions
from smearbox.translations import N_
from smearbox.vision.detection import Box, Picture

MOST_SUSPECTS = 12
# A shorter code, such as "2", is in many a harmless question, and names nobody.
_SHORTEST_TELLING_CODE = 3

_HOW_MANY = N_("Choose from 1 to %(most)d suspects.")
_GONE = N_("One of these suspects has no picture any more. Choose again.")
_NAMES_THE_PATIENT = N_("The question holds the patient's code. Leave it out: this file goes outside the clinic.")
_OTHER_BOX = N_("This answer is for another box, or for a question that was asked after the restored backup was made.")
_OTHER_SLIDE = N_("This answer is for another slide. Nothing was saved.")
_OTHER_EXAMINATION = N_("This answer is for another slide: examination No. %(serial)d. Paste it there.")
_OTHER_FILM = N_("This answer is for this examination's other film. Paste it there.")
_NO_NAME = N_("This answer has no name. Enter the expert's name.")


class Opinions:
    def __init__(self, transactions: Transactions, pictures: Pictures, thresholds: Thresholds) -> None:
        self._transactions, self._pictures, self._thresholds = transactions, pictures, thresholds

    def disputed(self, reader: str) -> list[Examination]:
        """The signed examinations that an expert has contradicted since, unless they are hidden from this reader."""
        with self._transactions.read() as connection:
            return without_hidden(connection, reader, disputed_examinations(connection))

    def requests(self, slide_id: int) -> list[OpinionRequest]:
        with self._transactions.read() as connection:
            return requests_of(connection, slide_id)

    def ask(self, slide_id: int, suspect_ids: Collection[int], question: str, *, reader: str) -> str:
        """Returns the request's key. The same question on the same suspects, as from a second tap, is one request."""
        chosen = tuple(sorted(set(suspect_ids)))
        if not 0 < len(chosen) <= MOST_SUSPECTS:
            raise FieldError("suspects", _HOW_MANY, most=MOST_SUSPECTS)
        with self._transactions.transaction() as transaction:
            connection = transaction.connection
            examination = found(find_examination(connection, found(find_slide(connection, slide_id)).serial))
            pictured = {field.id for field in fields_of(connection, slide_id) if field.picture}
            if set(chosen) - {
                each.suspect.id for each in suspects_of(connection, slide_id) if each.field_id in pictured
            }:
                raise FieldError("suspects", _GONE)
            if _holds_code(question, examination.patient.patient_code):
                raise FieldError("question", _NAMES_THE_PATIENT)
            for request in requests_of(connection, slide_id):
                if (request.suspect_ids, request.question) == (chosen, question):
                    return request.key
            key = new_key()
            add_request(connection, key, slide_id, chosen, question, reader=reader, at=transaction.now)
            transaction.audit(reader, N_("Asked for a second opinion"), str(examination.serial))
            return key

    def sheet(self, slide_id: int, key: str) -> Sheet:
        """What a request's file shows."""
        with self._transactions.read() as connection:
            request = found(next((each for each in requests_of(connection, slide_id) if each.key == key), None))
            slide = found(find_slide(connection, slide_id))
            simulated = found(find_examination(connection, slide.serial)).simulated
            fields = {field.id: field for field in fields_of(connection, slide_id)}
            sights = {sight.suspect.id: sight for sight in suspects_of(connection, slide_id)}
        read, stacks = lru_cache(maxsize=2)(self._picture), Stacks(fields.values())
        close_ups = []
        boxes: dict[Field, dict[int, Box]] = defaultdict(dict)
        for number, suspect_id in enumerate(request.suspect_ids, start=1):
            if suspect_id is None:
                close_ups.append(CloseUp(number, [], 0))
                continue
            sight = sights[suspect_id]
            close_ups.append(_close_up(number, sight, fields[sight.field_id], stacks, read))
            boxes[fields[sight.field_id]][number] = sight.box
        wholes = [
            whole_field(picture, field.um_per_px, places, among=len(boxes))
            for field, places in boxes.items()
            if (picture := read(field)) is not None
        ]
        # The first fields of a slide are stored before the wrong objective is noticed.
        scale_known = not any(field.wrong_scale for field in (*boxes, *list(fields.values())[-1:]))
        return Sheet(key, request.question, slide.film, simulated, scale_known, close_ups, wholes)

    def take(self, slide_id: int, pasted: str, *, expert: str, reader: str) -> int:
        """Store all the answers in a text or none, and say how many were new. `expert` names one that has no name."""
        answers, new = read_answers(pasted), []
        with self._transactions.transaction() as transaction:
            connection = transaction.connection
            serial = found(find_slide(connection, slide_id)).serial
            for key, answer in answers:
                request = _request_answered(connection, slide_id, key, answer, reader)
                opinion = replace(answer, expert=answer.expert or expert)
                if not opinion.expert:
                    raise FieldError("expert", _NO_NAME)
                if fingerprint(opinion) not in {fingerprint(each.opinion) for each in request.opinions}:
                    add_opinion(connection, request.id, opinion, reader=reader, at=transaction.now)
                    transaction.audit(reader, N_("Pasted a second opinion"), str(serial))
                    new.append(opinion)
            if new and (case := Case.load(connection, serial, self._thresholds)).result:
                placed = (each for each in case.opinions if each.opinion in new)
                if any(each.differs_from(case.result.result, case.confirmed_ids) for each in placed):
                    set_disputed(connection, serial, disputed=True)
        return len(new)

    def _picture(self, field: Field) -> Picture | None:
        return self._pictures.read(field.picture) if field.picture else None


def _close_up(
    number: int, sight: StoredSuspect, field: Field, stacks: Stacks, read: Callable[[Field], Picture | None]
) -> CloseUp:
    planes = sorted([Plane(field, sight.box), *stacks.planes_of(sight)], key=lambda plane: plane.field.id)
    jpegs = {
        plane.field.id: close_up(picture, plane.box, plane.field.um_per_px)
        for plane in planes
        if (picture := read(plane.field)) is not None
    }
    return CloseUp(number, list(jpegs.values()), list(jpegs).index(field.id) if field.id in jpegs else 0)


def _request_answered(
    connection: sqlite3.Connection, slide_id: int, key: str, answer: Opinion, reader: str
) -> OpinionRequest:
    request = find_request(connection, key)
    if request is None:
        raise AnswerError(_OTHER_BOX)
    if request.slide_id != slide_id:
        here, there = (found(find_slide(connection, each)).serial for each in (slide_id, request.slide_id))
        if here == there:
            raise AnswerError(_OTHER_FILM)
        # The reader has the expert's words in hand, so its number would give a blind read away.
        if hidden_from(connection, reader, only=there):
            raise AnswerError(_OTHER_SLIDE)
        raise AnswerError(_OTHER_EXAMINATION, serial=there)
    if len(answer.calls) != len(request.suspect_ids):
        raise AnswerError(DAMAGED)
    return request


def _holds_code(question: str, code: str) -> bool:
    """Whether some neighbouring words of a question spell the code."""
    words, wanted = code_words(question).split(), code_words(code).replace(" ", "")
    runs = ("".join(words[start:end]) for end in range(len(words) + 1) for start in range(end))
    return len(code_key(code)) >= _SHORTEST_TELLING_CODE and wanted in runs

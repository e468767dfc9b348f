"""Which results a reader may not see. This is the only place that decides it.

Nobody sees what would give away a slide that they may still have to read blind. While they could re-read any slide of
a month's sample, that is the whole sample: it has five of each kind, so the others' results tell the last ones'. Of a
slide whose answer they must not have yet, it is every reading. What they have read themselves is never hidden.
"""

import sqlite3
from collections.abc import Iterable
from enum import StrEnum

from smearbox.records.controls import examinations_of, note_answers_seen, unanswered_slides
from smearbox.records.examinations import IMPORTER, Examination
from smearbox.records.results import readers_of


class Blind(StrEnum):
    SECOND_READ = "second-read"
    SAMPLE = "sample"
    ROUND = "round"
    CONTROL = "control"

    @property
    def can_be_given_up(self) -> bool:
        """Whether it hides a patient's result, which their care may need."""
        return self in (Blind.SECOND_READ, Blind.SAMPLE)


def hidden_from(connection: sqlite3.Connection, reader: str, *, only: int | None = None) -> dict[int, Blind]:
    """The serial numbers of the examinations that are hidden from this reader, each with the reason."""
    blinds = _of_samples(connection, reader, only) | _of_known_slides(connection, reader, only)
    return {serial: blind for serial, blind in blinds.items() if only in (None, serial)}


def without_hidden(
    connection: sqlite3.Connection, reader: str, examinations: Iterable[Examination]
) -> list[Examination]:
    return [each for each in examinations if not hidden_from(connection, reader, only=each.serial)]


def may_re_read(connection: sqlite3.Connection, reader: str, serial: int) -> bool:
    return _of_samples(connection, reader, serial).get(serial) is Blind.SECOND_READ


def unblind(connection: sqlite3.Connection, reader: str, serial: int) -> bool:
    """Let a reader see the result, and so give up its second read. False if it was not theirs to give up."""
    if serial not in _of_samples(connection, reader, serial):
        return False
    connection.execute("INSERT INTO unblinded_readers (examination_id, reader) VALUES (?, ?)", (serial, reader))
    return True


def unblind_wholly(connection: sqlite3.Connection, reader: str) -> bool:
    """This reader is given every record, and so reads none of it blind. False if that changes nothing."""
    serials = _of_samples(connection, reader, None)
    connection.executemany("INSERT INTO unblinded_readers VALUES (?, ?)", [(serial, reader) for serial in serials])
    return note_answers_seen(connection, reader) or bool(serials)


def _of_samples(connection: sqlite3.Connection, reader: str, only: int | None) -> dict[int, Blind]:
    """With `only`, other samples than that examination's are left out."""
    rows = connection.execute(
        """SELECT examination_id, month, reader IS NULL FROM second_reads
           WHERE month IN (SELECT month FROM second_reads WHERE reader IS NULL)
               AND (:only IS NULL OR month = (SELECT month FROM second_reads WHERE examination_id = :only))
               AND examination_id NOT IN (SELECT examination_id FROM unblinded_readers WHERE reader = :reader)""",
        {"reader": reader, "only": only},
    ).fetchall()
    unseen = [row for row in rows if reader not in readers_of(connection, row[0])]
    months = {month for _, month, awaited in unseen if awaited}
    return {
        serial: Blind.SECOND_READ if awaited else Blind.SAMPLE for serial, month, awaited in unseen if month in months
    }


def _of_known_slides(connection: sqlite3.Connection, reader: str, only: int | None) -> dict[int, Blind]:
    # Every press asks this, and mostly of a patient's slide.
    is_control = "SELECT 1 FROM examinations WHERE id = ? AND purpose = 'control'"
    if only and not connection.execute(is_control, (only,)).fetchone():
        return {}
    return {
        serial: Blind.ROUND if in_round else Blind.CONTROL
        for slide_id, in_round in unanswered_slides(connection, reader).items()
        for serial in examinations_of(connection, slide_id)
        if only in (None, serial) and _is_anothers(connection, reader, serial)
    }


def _is_anothers(connection: sqlite3.Connection, reader: str, serial: int) -> bool:
    """An imported slide is nobody's until somebody reviews it."""
    readers = readers_of(connection, serial) - {IMPORTER}
    return bool(readers) and reader not in readers


# From each kind of record that shows something of an examination, to that examination's serial number.
_OWNERS = {
    "serial": "SELECT ?",
    "slide_id": "SELECT examination_id FROM slides WHERE id = ?",
    "field_id": "SELECT examination_id FROM fields JOIN slides ON slides.id = slide_id WHERE fields.id = ?",
    "suspect_id": """SELECT examination_id FROM suspects JOIN fields ON fields.id = field_id
                     JOIN slides ON slides.id = slide_id WHERE suspects.id = ?""",
}
RECORD_KINDS = frozenset(_OWNERS)


def serial_of(connection: sqlite3.Connection, kind: str, record_id: int) -> int | None:
    """The examination that a record of one of the RECORD_KINDS belongs to."""
    row = connection.execute(_OWNERS[kind], (record_id,)).fetchone()
    return int(row[0]) if row else None

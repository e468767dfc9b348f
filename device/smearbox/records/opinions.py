"""Second opinions: which suspects were sent to an expert, and what came back."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from smearbox.exam.opinions import Call, Opinion, PlacedOpinion
from smearbox.exam.result import Species
from smearbox.records.examinations import local_time, stored_time
from smearbox.records.results import listed


@dataclass(frozen=True)
class OpinionRequest:
    """`suspect_ids` are in the file's order, with None for one whose field has been undone since."""

    id: int
    key: str
    slide_id: int
    question: str
    reader: str
    asked_at: datetime | None
    suspect_ids: tuple[int | None, ...]
    opinions: tuple[PlacedOpinion, ...]


def add_request(
    connection: sqlite3.Connection,
    key: str,
    slide_id: int,
    suspect_ids: Sequence[int],
    question: str,
    *,
    reader: str,
    at: datetime | None,
) -> None:
    request_id = connection.execute(
        "INSERT INTO opinion_requests (key, slide_id, question, reader, asked_at) VALUES (?, ?, ?, ?, ?)",
        (key, slide_id, question, reader, at and local_time(at)),
    ).lastrowid
    rows = [(request_id, number, suspect_id) for number, suspect_id in enumerate(suspect_ids, start=1)]
    connection.executemany("INSERT INTO asked_suspects VALUES (?, ?, ?)", rows)


def add_opinion(
    connection: sqlite3.Connection, request_id: int, opinion: Opinion, *, reader: str, at: datetime | None
) -> None:
    said = opinion.expert, ",".join(opinion.calls), ",".join(opinion.species), opinion.note, opinion.checked
    connection.execute(
        """INSERT INTO opinions (request_id, expert, calls, species, note, checked, reader, pasted_at)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        (request_id, *said, reader, at and local_time(at)),
    )


def find_request(connection: sqlite3.Connection, key: str) -> OpinionRequest | None:
    row = connection.execute("SELECT * FROM opinion_requests WHERE key = ?", (key,)).fetchone()
    return _request(connection, row) if row else None


def requests_of(connection: sqlite3.Connection, slide_id: int) -> list[OpinionRequest]:
    """Oldest first, as are their opinions."""
    rows = connection.execute("SELECT * FROM opinion_requests WHERE slide_id = ? ORDER BY id", (slide_id,))
    return [_request(connection, row) for row in rows]


def opinions_of(connection: sqlite3.Connection, slide_id: int) -> list[PlacedOpinion]:
    return [opinion for request in requests_of(connection, slide_id) for opinion in request.opinions]


def _request(connection: sqlite3.Connection, row: sqlite3.Row) -> OpinionRequest:
    asked = connection.execute(
        "SELECT suspect_id FROM asked_suspects WHERE request_id = ? ORDER BY number", (row["id"],)
    )
    suspect_ids = tuple(suspect_id for (suspect_id,) in asked)
    answers = connection.execute("SELECT * FROM opinions WHERE request_id = ? ORDER BY id", (row["id"],)).fetchall()
    sights = tuple(_sights(connection, row["slide_id"], each) for each in suspect_ids) if answers else ()
    last = {answer["expert"].casefold(): answer["id"] for answer in answers}
    opinions = tuple(PlacedOpinion(_opinion(each), sights, each["id"] not in last.values()) for each in answers)
    at = stored_time(row["asked_at"])
    return OpinionRequest(
        row["id"], row["key"], row["slide_id"], row["question"], row["reader"], at, suspect_ids, opinions
    )


def _opinion(row: sqlite3.Row) -> Opinion:
    species = listed(Species, row["species"])
    return Opinion(row["expert"], listed(Call, row["calls"]), species, row["note"], bool(row["checked"]))


def _sights(connection: sqlite3.Connection, slide_id: int, suspect_id: int | None) -> frozenset[int]:
    """A clearer sight of the same object may take a suspect's place in the review while the expert is looking."""
    rows = connection.execute(
        """SELECT suspects.id FROM fields JOIN suspects ON field_id = fields.id WHERE slide_id = :slide
           AND (suspects.id = :id OR object_key = (SELECT object_key FROM suspects WHERE id = :id))""",
        {"slide": slide_id, "id": suspect_id},
    )
    return frozenset(sight for (sight,) in rows)

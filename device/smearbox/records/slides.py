"""Slides: the thick or the thin film of an examination. One of them at most is on the stage."""

import json
import sqlite3
from dataclasses import dataclass, field
from typing import Self

from pydantic import TypeAdapter

from smearbox.exam.performance import Performance
from smearbox.exam.terms import Film
from smearbox.records.learning import head_in_force, own_scores
from smearbox.vision.bundle import Bundle

_PERFORMANCE = TypeAdapter(Performance)
_SLIDES = "SELECT *, (SELECT head FROM learnt_heads WHERE sha256 = bundle_sha256) AS learnt_head FROM slides"


@dataclass(frozen=True)
class Slide:
    """`bundle_sha256` names its model: the bundle `base_sha256`, with the `learnt_head` if there is one.

    `own_scores` are those of the clinic's own parasites on its source's `set_up`, as known when the slide was begun.
    """

    id: int
    serial: int
    film: Film
    bundle_sha256: str
    performance: Performance
    on_stage: bool
    base_sha256: str
    learnt_head: bytes | None = field(repr=False)
    set_up: str | None
    own_scores: tuple[float, ...]

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        film, on_stage = Film(row["film"]), bool(row["on_stage"])
        performance = _PERFORMANCE.validate_json(row["performance"])
        learnt = row["base_sha256"], row["learnt_head"], row["set_up"], tuple(json.loads(row["own_scores"]))
        return cls(row["id"], row["examination_id"], film, row["bundle_sha256"], performance, on_stage, *learnt)


def provide_slide(connection: sqlite3.Connection, serial: int, bundle: Bundle, set_up: str = "") -> int:
    """The examination's slide of the bundle's film, added if need be.

    One with no field yet takes on this bundle, with what it has learnt and shown on this set-up of the microscope.
    """
    film, learnt = bundle.card.film, head_in_force(connection, bundle.sha256, set_up)
    connection.execute(
        """INSERT INTO slides (examination_id, film, bundle_sha256, base_sha256, performance, set_up, own_scores)
           VALUES (?, ?, ?, ?, ?, ?, ?)
           ON CONFLICT (examination_id, film) DO UPDATE
           SET bundle_sha256 = excluded.bundle_sha256, base_sha256 = excluded.base_sha256,
               performance = excluded.performance, set_up = excluded.set_up, own_scores = excluded.own_scores
           WHERE NOT EXISTS (SELECT 1 FROM fields WHERE slide_id = slides.id)""",
        (
            serial,
            film,
            (learnt or bundle).sha256,
            bundle.sha256,
            _PERFORMANCE.dump_json(bundle.card.performance).decode(),
            set_up,
            json.dumps([round(score, 4) for score in own_scores(connection, film, bundle.sha256, set_up)]),
        ),
    )
    return next(slide.id for slide in slides_of(connection, serial) if slide.film is film)


def slides_of(connection: sqlite3.Connection, serial: int) -> list[Slide]:
    rows = connection.execute(f"{_SLIDES} WHERE examination_id = ? ORDER BY film", (serial,))
    return [Slide.from_row(row) for row in rows]


def find_slide(connection: sqlite3.Connection, slide_id: int) -> Slide | None:
    row = connection.execute(f"{_SLIDES} WHERE id = ?", (slide_id,)).fetchone()
    return Slide.from_row(row) if row else None


def slide_on_stage(connection: sqlite3.Connection) -> Slide | None:
    row = connection.execute(f"{_SLIDES} WHERE on_stage").fetchone()
    return Slide.from_row(row) if row else None


def has_had_slides(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_sequence WHERE name = 'slides'").fetchone() is not None


def bundles_of_open_slides(connection: sqlite3.Connection) -> set[str]:
    """The hashes of the bundle files that may have more to read."""
    rows = connection.execute(
        "SELECT base_sha256 FROM examinations CROSS JOIN slides ON examination_id = examinations.id WHERE open"
    )
    return {sha256 for (sha256,) in rows}


def put_on_stage(connection: sqlite3.Connection, slide_id: int | None) -> None:
    """Park the slide that is on the stage, and put this one there, if any."""
    connection.execute("UPDATE slides SET on_stage = 0 WHERE on_stage")
    connection.execute("UPDATE slides SET on_stage = 1 WHERE id = ?", (slide_id,))

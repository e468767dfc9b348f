"""Stored fields with what a reader decided on them: the evidence for a report, and the labels for a model."""

import sqlite3
from dataclasses import dataclass

from smearbox.exam.result import Outcome
from smearbox.exam.tally import Verdict
from smearbox.exam.terms import Film, LifeStage
from smearbox.records.database import Database
from smearbox.records.pictures import Pictures
from smearbox.vision.detection import Box


@dataclass(frozen=True)
class Decision:
    box: Box
    verdict: Verdict
    stage: LifeStage | None


@dataclass(frozen=True)
class ReviewedField:
    """`uninfected`: its slide was signed negative."""

    slide_id: int
    picture: str
    width: int
    height: int
    um_per_px: float
    uninfected: bool
    decisions: tuple[Decision, ...]


def confirmed_crops(database: Database, pictures: Pictures, serial: int, *, limit: int) -> list[bytes]:
    """JPEGs of an examination's confirmed parasites. The best of each film and stage come first.

    While its count is pending, they are those that stood confirmed when the result was released.
    """
    with database.read() as connection:
        rows = connection.execute(
            """SELECT picture, um_per_px, suspects.* FROM examinations JOIN slides ON examination_id = examinations.id
               JOIN fields ON slide_id = slides.id JOIN suspects ON field_id = fields.id
               WHERE examination_id = ? AND iif(open, evidence, verdict = 'confirmed')
                 AND coalesce(picture, cut_out) IS NOT NULL
               ORDER BY row_number() OVER (PARTITION BY film, stage ORDER BY score DESC), score DESC LIMIT ?""",
            (serial, limit),
        ).fetchall()
    crops = (pictures.crop(row["picture"], _box(row), row["um_per_px"], row["cut_out"]) for row in rows)
    return [crop for crop in crops if crop]


def reviewed_fields(database: Database, film: Film, *, limit: int, per_slide: int) -> list[ReviewedField]:
    """Fields of real patients' signed slides, newest first: those with a decision, then a negative slide's others.

    Control slides are left out, as another laboratory may have stained them, and so is a slide that was signed
    negative over a confirmed parasite.
    """
    found: list[ReviewedField] = []
    with database.read() as connection:
        slides = connection.execute(
            """SELECT slides.id, outcome FROM slides
               CROSS JOIN examinations ON examinations.id = slides.examination_id JOIN results ON results.id = result_id
               WHERE slides.film = ? AND NOT simulated AND purpose != 'control' AND outcome != 'invalid'
               ORDER BY slides.id DESC""",
            (film,),
        )
        for slide_id, outcome in slides:
            found += _fields_of(connection, slide_id, uninfected=outcome == Outcome.NEGATIVE)[:per_slide]
            if len(found) >= limit:
                break
    return found[:limit]


def _fields_of(connection: sqlite3.Connection, slide_id: int, *, uninfected: bool) -> list[ReviewedField]:
    decisions: dict[int, list[Decision]] = {}
    for row in connection.execute(
        "SELECT suspects.* FROM fields JOIN suspects ON field_id = fields.id WHERE slide_id = ? AND verdict NOT NULL",
        (slide_id,),
    ):
        decision = Decision(_box(row), Verdict(row["verdict"]), LifeStage(row["stage"]) if row["stage"] else None)
        if uninfected and decision.verdict is Verdict.CONFIRMED:
            return []
        decisions.setdefault(row["field_id"], []).append(decision)
    rows = connection.execute(
        "SELECT id, picture, width, height, um_per_px FROM fields WHERE slide_id = ? AND picture IS NOT NULL",
        (slide_id,),
    )
    fields = [
        ReviewedField(slide_id, picture, width, height, um_per_px, uninfected, tuple(decisions.get(field_id, ())))
        for field_id, picture, width, height, um_per_px in rows
        if uninfected or field_id in decisions
    ]
    return sorted(fields, key=lambda field: not field.decisions)


def _box(row: sqlite3.Row) -> Box:
    return row["x"], row["y"], row["width"], row["height"]

"""Suspects, and what the reader decided about each."""

import sqlite3
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from smearbox.exam.tally import Suspect, Verdict
from smearbox.exam.terms import LifeStage
from smearbox.vision.detection import Box, Detection, Look


class Manner(StrEnum):
    """How a verdict was given. Only ONE_BY_ONE says that the reader judged this very picture."""

    ONE_BY_ONE = "one-by-one"
    WITHOUT_PICTURE = "without-picture"
    BULK = "bulk"


@dataclass(frozen=True, slots=True)
class StoredSuspect:
    """One sight of an object. Those of a slide that share an `object_key` are the same object.

    `stage_hint` is the model's guess: only a person's word is ever the suspect's `stage`. `manner` and `in_sample`
    belong to the verdict, and are None where they are not known. `bulk` numbers the bulk decision that gave it.
    `evidence` is a parasite that a signed result rests on. `cut_out` is its JPEG, once its field's picture is gone.
    """

    suspect: Suspect
    field_id: int
    object_key: int | None
    box: Box
    stage_hint: LifeStage | None
    manner: Manner | None
    in_sample: bool | None
    bulk: int | None
    evidence: bool
    cut_out: bytes | None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        stage, verdict, hint, manner = row["stage"], row["verdict"], row["stage_hint"], row["manner"]
        return cls(
            Suspect(
                row["id"],
                row["score"],
                stage and LifeStage(stage),
                verdict and Verdict(verdict),
                bool(row["marked"]),
                bool(row["near_miss"]),
                row["other_species"],
            ),
            row["field_id"],
            row["object_key"],
            (row["x"], row["y"], row["width"], row["height"]),
            stage_hint=hint and LifeStage(hint),
            manner=manner and Manner(manner),
            in_sample=None if row["in_sample"] is None else bool(row["in_sample"]),
            bulk=row["bulk"],
            evidence=bool(row["evidence"]),
            cut_out=row["cut_out"],
        )


def add_suspect(
    connection: sqlite3.Connection, field_id: int, found: Detection, object_key: int, *, near_miss: bool = False
) -> int:
    (suspect_id,) = connection.execute(
        """INSERT INTO suspects (field_id, object_key, score, x, y, width, height, stage_hint, near_miss, other_species)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
        (field_id, object_key, found.score, *found.box, found.stage, near_miss, found.other_species),
    ).fetchone()
    return int(suspect_id)


def change_key(connection: sqlite3.Connection, slide_id: int, object_key: int, new_key: int) -> None:
    """Make the sights of one object sights of another."""
    connection.execute(
        """UPDATE suspects SET object_key = ?
           WHERE object_key = ? AND field_id IN (SELECT id FROM fields WHERE slide_id = ?)""",
        (new_key, object_key, slide_id),
    )


def keep_look(connection: sqlite3.Connection, suspect_id: int, bundle_sha256: str, look: Look | None) -> None:
    """Keep what a bundle's two networks made of a suspect, to learn from. A bundle with one network gives no look."""
    if look:
        row = suspect_id, bundle_sha256, look.first_score, look.features.astype("<f2").tobytes()
        connection.execute("INSERT OR REPLACE INTO looks VALUES (?, ?, ?, ?)", row)


def unjudged_suspects(connection: sqlite3.Connection) -> list[StoredSuspect]:
    """The undecided suspects that a migration made of proposals, in the order of their fields."""
    rows = connection.execute(
        "SELECT suspects.* FROM unjudged CROSS JOIN suspects ON id = suspect_id WHERE verdict IS NULL ORDER BY field_id"
    )
    return [StoredSuspect.from_row(row) for row in rows]


def forget_unjudged(connection: sqlite3.Connection) -> None:
    connection.execute("DELETE FROM unjudged")


def remove_suspect(connection: sqlite3.Connection, suspect_id: int) -> None:
    connection.execute("DELETE FROM suspects WHERE id = ?", (suspect_id,))


def add_mark(connection: sqlite3.Connection, field_id: int, box: Box, missed_score: float | None = None) -> int:
    """Add an object that the reader pointed out, where the model gave `missed_score`. It still needs its verdict."""
    (suspect_id,) = connection.execute(
        """INSERT INTO suspects (field_id, score, x, y, width, height, marked, missed_score)
           VALUES (?, 1, ?, ?, ?, ?, 1, ?) RETURNING id""",
        (field_id, *box, missed_score),
    ).fetchone()
    return int(suspect_id)


def set_verdict(
    connection: sqlite3.Connection,
    suspect_id: int,
    verdict: Verdict,
    *,
    reader: str,
    manner: Manner,
    in_sample: bool,
    bulk: int | None = None,
    shown: bool = False,
) -> None:
    connection.execute(
        """UPDATE suspects SET verdict = :verdict, reader = :reader, manner = :manner, in_sample = :in_sample,
               bulk = :bulk, shown = :shown, verdict_before = iif(:bulk IS NULL, NULL, verdict)
           WHERE id = :id""",
        {
            "id": suspect_id,
            "verdict": verdict,
            "reader": reader,
            "manner": manner,
            "in_sample": in_sample,
            "bulk": bulk,
            "shown": shown,
        },
    )


def undo_bulk(connection: sqlite3.Connection, bulk: int, *, reader: str) -> None:
    """Bring back the verdicts that a bulk decision replaced. How those were given is no longer known."""
    connection.execute(
        """UPDATE suspects SET verdict = verdict_before, reader = iif(verdict_before IS NULL, NULL, ?),
               manner = NULL, in_sample = NULL, bulk = NULL, verdict_before = NULL
           WHERE bulk = ?""",
        (reader, bulk),
    )


def retire_object_keys(connection: sqlite3.Connection, slide_id: int) -> None:
    """Move a slide's object keys out of the way of a reader that starts again from 0."""
    connection.execute(
        "UPDATE suspects SET object_key = object_key - ? WHERE field_id IN (SELECT id FROM fields WHERE slide_id = ?)",
        (2**32, slide_id),
    )


def set_stage(connection: sqlite3.Connection, suspect_id: int, stage: LifeStage | None) -> None:
    connection.execute("UPDATE suspects SET stage = ? WHERE id = ?", (stage, suspect_id))


def has_lost_its_evidence(connection: sqlite3.Connection, serial: int) -> bool:
    """Whether an examination was signed over confirmed parasites, and has none left."""
    (lost,) = connection.execute(
        """SELECT max(evidence) AND NOT max(verdict IS 'confirmed') FROM slides
           JOIN fields ON slide_id = slides.id JOIN suspects ON field_id = fields.id WHERE examination_id = ?""",
        (serial,),
    ).fetchone()
    return bool(lost)


def find_suspect(connection: sqlite3.Connection, suspect_id: int) -> StoredSuspect | None:
    row = connection.execute("SELECT * FROM suspects WHERE id = ?", (suspect_id,)).fetchone()
    return StoredSuspect.from_row(row) if row else None


def suspects_of(connection: sqlite3.Connection, slide_id: int, from_field_id: int = 0) -> list[StoredSuspect]:
    """A slide's suspects, in its fields from one on."""
    rows = connection.execute(
        """SELECT suspects.* FROM suspects JOIN fields ON fields.id = field_id
           WHERE slide_id = ? AND fields.id >= ? ORDER BY suspects.id""",
        (slide_id, from_field_id),
    )
    return [StoredSuspect.from_row(row) for row in rows]


def suspects_in(connection: sqlite3.Connection, field_id: int) -> list[StoredSuspect]:
    rows = connection.execute("SELECT * FROM suspects WHERE field_id = ? ORDER BY id", (field_id,))
    return [StoredSuspect.from_row(row) for row in rows]


def suspects_of_bulk(connection: sqlite3.Connection, bulk: int) -> list[StoredSuspect]:
    """The suspects whose verdict is still the one that a bulk decision gave."""
    rows = connection.execute("SELECT * FROM suspects WHERE bulk = ? ORDER BY id", (bulk,))
    return [StoredSuspect.from_row(row) for row in rows]

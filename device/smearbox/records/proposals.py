"""Proposals that wait for the second look, and what is kept of each look."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from smearbox.exam.terms import Label, LifeStage
from smearbox.vision.decode import Floats
from smearbox.vision.detection import Detection, Picture


@dataclass(frozen=True)
class StoredProposal:
    id: int
    slide_id: int
    field_id: int
    object_key: int
    detection: Detection
    swept: bool
    crop: bytes


def add_proposals(
    connection: sqlite3.Connection,
    slide_id: int,
    field_id: int,
    proposals: Iterable[tuple[Detection, int, Picture]],
    *,
    swept: bool,
) -> None:
    """Each is a detection in the stored picture, its object's key, and its crop."""
    connection.executemany(
        """INSERT INTO proposals (slide_id, field_id, object_key, first_score, first_stage, x, y, width, height, swept,
           crop) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            (slide_id, field_id, key, found.score, found.stage, *found.box, swept, crop.tobytes())
            for found, key, crop in proposals
        ],
    )


def slides_with_proposals(connection: sqlite3.Connection) -> list[int]:
    """The slides that have proposals, oldest first."""
    return [slide_id for (slide_id,) in connection.execute("SELECT DISTINCT slide_id FROM proposals ORDER BY slide_id")]


def best_proposals(connection: sqlite3.Connection, slide_id: int, limit: int) -> list[StoredProposal]:
    rows = connection.execute(
        """SELECT id, field_id, object_key, first_score, first_stage, swept, crop, x, y, width, height FROM proposals
           WHERE slide_id = ? ORDER BY first_score DESC LIMIT ?""",
        (slide_id, limit),
    )
    return [
        StoredProposal(
            number,
            slide_id,
            field_id,
            key,
            Detection(Label.PARASITE, score, tuple(box), stage and LifeStage(stage)),
            bool(swept),
            crop,
        )
        for number, field_id, key, score, stage, swept, crop, *box in rows
    ]


def unjudged_of(connection: sqlite3.Connection, slide_id: int) -> list[tuple[int, int]]:
    """The field and the object's key of each of a slide's proposals."""
    rows = connection.execute("SELECT field_id, object_key FROM proposals WHERE slide_id = ?", (slide_id,))
    return [(field_id, key) for field_id, key in rows]


def proposal_ids(connection: sqlite3.Connection, slide_id: int) -> range:
    """The span of the ids of a slide's proposals. A later proposal has a higher id."""
    first, last = connection.execute(
        "SELECT min(id), max(id) FROM proposals WHERE slide_id = ?", (slide_id,)
    ).fetchone()
    return range(first, last + 1) if first else range(0)


def remove_proposal(connection: sqlite3.Connection, proposal: StoredProposal) -> bool:
    """Returns False if it has gone already, with its field or with a register that was replaced."""
    gone = connection.execute("DELETE FROM proposals WHERE id = ? AND crop = ?", (proposal.id, proposal.crop))
    return gone.rowcount > 0


def give_up_picture_without_suspect(connection: sqlite3.Connection, field_id: int) -> str | None:
    """Unlink a field from its picture if all in it was rejected. Returns it, to be removed once that is committed."""
    row = connection.execute(
        """SELECT picture FROM fields WHERE id = :id AND picture IS NOT NULL
           AND NOT EXISTS (SELECT 1 FROM proposals WHERE field_id = :id)
           AND NOT EXISTS (SELECT 1 FROM suspects WHERE field_id = :id)""",
        {"id": field_id},
    ).fetchone()
    if row:
        connection.execute("UPDATE fields SET picture = NULL, other_objects = '[]' WHERE id = ?", (field_id,))
    return str(row["picture"]) if row else None


def keep_look(
    connection: sqlite3.Connection, suspect_id: int, bundle_sha256: str, first_score: float, features: Floats
) -> None:
    connection.execute(
        "INSERT OR REPLACE INTO looks (suspect_id, bundle_sha256, first_score, features) VALUES (?, ?, ?, ?)",
        (suspect_id, bundle_sha256, first_score, features.astype("<f2").tobytes()),
    )

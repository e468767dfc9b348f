"""What the box learns from, the heads that it has learnt, and the scores of the clinic's own parasites."""

import json
import sqlite3
from dataclasses import asdict, dataclass, replace
from typing import Self

from smearbox.exam.terms import Film
from smearbox.records.controls import still_to_read_blind
from smearbox.vision.detection import Box

_MOST_SLIDES, _MOST_OWN_SCORES = 1000, 200
# The review offers a bulk decision only once each of its pictures has been on the screen.
_ON_SIGHT = "(manner = 'one-by-one' OR (manner = 'bulk' AND shown))"

# The signed slides of real film whose decisions can be believed. A result that goes against its slide's decisions
# puts them in doubt. A control is read again and again, and only its last reading is taken. It waits until nobody is
# blind to it, since every count of what was learnt would tell the other readers whether it is positive.
_TEACHING_SLIDES = f"""
    SELECT slides.id, slides.examination_id, set_up, unlearnt, base_sha256 FROM slides
    CROSS JOIN examinations ON examinations.id = slides.examination_id JOIN results ON results.id = result_id
    WHERE slides.film = :film AND NOT simulated AND outcome != 'invalid'
      AND examinations.id NOT IN (SELECT value FROM json_each(:blind))
      AND (outcome != 'negative') = EXISTS (
          SELECT 1 FROM signed_decisions JOIN suspects ON suspects.id = suspect_id
          WHERE slide_id = slides.id AND verdict = 'confirmed')
      AND NOT (purpose = 'control' AND EXISTS (
          SELECT 1 FROM examinations AS again JOIN slides AS same ON same.examination_id = again.id
          WHERE again.canonical = examinations.canonical AND again.id > examinations.id
            AND again.result_id IS NOT NULL AND same.film = :film))
    ORDER BY slides.id DESC LIMIT {_MOST_SLIDES}"""


@dataclass(frozen=True)
class TeachingSlide:
    id: int
    set_up: str | None


@dataclass(frozen=True)
class StoredExample:
    """A yes or a no that a reader gave to a picture. The look is None if it was another bundle's, or was not kept."""

    suspect_id: int
    parasite: bool
    look: tuple[float, bytes] | None
    picture: str | None
    um_per_px: float
    box: Box


@dataclass(frozen=True, kw_only=True)
class LearntHead:
    """The bundle `base_sha256` with this `head` is the bundle `sha256`.

    It was fitted to `decisions` on `slides` up to `last_slide_fitted`, and proved on the later ones up to
    `last_slide_proved`, where it ranked as `rank` and the base as `rank_unlearnt`.
    """

    sha256: str
    film: Film
    base_sha256: str
    set_up: str
    head: bytes
    slides: int
    decisions: int
    last_slide_fitted: int
    last_slide_proved: int
    later_decisions: int
    rank: float
    rank_unlearnt: float

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        return replace(cls(**{name: row[name] for name in cls.__dataclass_fields__}), film=Film(row["film"]))


def teaching_slides(connection: sqlite3.Connection, film: Film) -> list[TeachingSlide]:
    """The slides of this film to learn from, newest first."""
    rows = connection.execute(_TEACHING_SLIDES, _teaching(connection, film))
    return [TeachingSlide(row["id"], row["set_up"]) for row in rows if not row["unlearnt"]]


def teaching_set_ups(connection: sqlite3.Connection, film: Film) -> dict[str, int]:
    """The set-ups that have had a slide of this film to learn from, with the serial of the last one, newest first."""
    query = f"""SELECT set_up, max(examination_id) FROM ({_TEACHING_SLIDES}) WHERE set_up NOT NULL
                GROUP BY set_up ORDER BY max(id) DESC"""
    return dict(map(tuple, connection.execute(query, _teaching(connection, film))))


def examples_of(connection: sqlite3.Connection, slide_id: int, base_sha256: str) -> list[StoredExample]:
    rows = connection.execute(
        f"""SELECT suspects.id, verdict = 'confirmed', first_score, features, picture, um_per_px,
               x, y, suspects.width, suspects.height
           FROM signed_decisions AS signed JOIN suspects ON suspects.id = signed.suspect_id
           JOIN fields ON fields.id = field_id
           LEFT JOIN looks ON looks.suspect_id = suspects.id AND looks.bundle_sha256 = ?
           WHERE signed.slide_id = ? AND {_ON_SIGHT} AND verdict != 'unsure' AND wrong_scale IS NULL
           ORDER BY suspects.id""",
        (base_sha256, slide_id),
    )
    return [
        StoredExample(number, bool(parasite), features and (first_score, features), picture, um_per_px, tuple(box))
        for number, parasite, first_score, features, picture, um_per_px, *box in rows
    ]


def own_scores(connection: sqlite3.Connection, film: Film, base_sha256: str, set_up: str) -> list[float]:
    """What a bundle gave the latest asexual parasites on one set-up that were sampled or missed, lowest first."""
    rows = connection.execute(
        f"""SELECT iif(marked, missed_score, score) FROM ({_TEACHING_SLIDES}) AS taught
            CROSS JOIN signed_decisions ON slide_id = taught.id CROSS JOIN suspects ON suspects.id = suspect_id
            WHERE base_sha256 = :base AND set_up = :set_up AND verdict = 'confirmed' AND {_ON_SIGHT}
              AND iif(marked, missed_score IS NOT NULL, in_sample OR near_miss) AND stage IS NOT 'gametocyte'
            LIMIT {_MOST_OWN_SCORES}""",
        _teaching(connection, film) | {"base": base_sha256, "set_up": set_up},
    )
    return sorted(score for (score,) in rows)


def head_in_force(connection: sqlite3.Connection, base_sha256: str, set_up: str) -> LearntHead | None:
    """The latest head that has proved itself with this bundle on this set-up, unless learning is switched off."""
    row = connection.execute(
        """SELECT * FROM learnt_heads WHERE base_sha256 = ? AND set_up = ? AND NOT undone
           AND film NOT IN (SELECT film FROM learning_off) ORDER BY id DESC""",
        (base_sha256, set_up),
    ).fetchone()
    return LearntHead.from_row(row) if row else None


def add_head(connection: sqlite3.Connection, learnt: LearntHead) -> None:
    columns = asdict(learnt)
    names, values = ", ".join(columns), ", ".join(f":{name}" for name in columns)
    connection.execute(f"INSERT INTO learnt_heads ({names}) VALUES ({values})", columns)


def undo_head(connection: sqlite3.Connection, learnt: LearntHead) -> None:
    """Go back to the head before. The slides that this one added teach no more, or it would be learnt again."""
    connection.execute("UPDATE learnt_heads SET undone = 1 WHERE sha256 = ?", (learnt.sha256,))
    former = head_in_force(connection, learnt.base_sha256, learnt.set_up)
    connection.execute(
        """UPDATE slides SET unlearnt = 1 WHERE film = :film AND id > :before
           AND id <= iif(set_up = :set_up, :last_slide_proved, :last_slide_fitted)""",
        asdict(learnt) | {"before": former.last_slide_fitted if former else 0},
    )


def is_learning_on(connection: sqlite3.Connection, film: Film) -> bool:
    return connection.execute("SELECT 1 FROM learning_off WHERE film = ?", (film,)).fetchone() is None


def switch_learning(connection: sqlite3.Connection, film: Film, *, on: bool) -> None:
    off = "INSERT OR IGNORE INTO learning_off VALUES (?)"
    connection.execute("DELETE FROM learning_off WHERE film = ?" if on else off, (film,))


def _teaching(connection: sqlite3.Connection, film: Film) -> dict[str, str]:
    """The parameters of `_TEACHING_SLIDES`."""
    return {"film": film, "blind": json.dumps(still_to_read_blind(connection))}

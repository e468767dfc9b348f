"""The files that were given for a slide, and the scales of the phones that took them."""

import json
import sqlite3
from dataclasses import dataclass
from itertools import groupby

from smearbox.records.examinations import Examination

# A picture's long and short side, and a digest of its optics.
StoredFraming = tuple[int, int, str]

_FIELDS = """(SELECT count(*) FROM fields
              WHERE press_key > 'photo:' || photos.id || ':' AND press_key < 'photo:' || photos.id || ';')"""
_PHOTOS = f"""SELECT id, name, sha256, fields_given, reason, um_per_px,
                  json_extract(framing, '$[0]'), json_extract(framing, '$[1]'), {_FIELDS}
              FROM photos"""


@dataclass(frozen=True)
class Photo:
    """`fields` are those that the slide has from it now, which are fewer than `fields_given` after an undo."""

    id: int
    name: str
    sha256: str
    fields_given: int | None
    reason: str | None
    um_per_px: float | None
    long_px: int | None
    short_px: int | None
    fields: int

    @property
    def counted(self) -> bool:
        return self.fields > 0 and self.fields == self.fields_given

    def press_key(self, frame: int | None) -> str:
        return f"photo:{self.id}:{frame or 0}"


@dataclass(frozen=True)
class PhoneScale:
    framing: StoredFraming
    um_per_px: float
    view_radius_px: float | None


def provide_photo(connection: sqlite3.Connection, slide_id: int, name: str, sha256: str) -> Photo:
    key = slide_id, name, sha256
    connection.execute("INSERT OR IGNORE INTO photos (slide_id, name, sha256) VALUES (?, ?, ?)", key)
    return Photo(*connection.execute(f"{_PHOTOS} WHERE slide_id = ? AND name = ? AND sha256 = ?", key).fetchone())


def finish_photo(connection: sqlite3.Connection, photo_id: int, reason: str) -> None:
    """Note that a file has been read to its end. `reason` is kept if it gave no field."""
    fields = Photo(*connection.execute(f"{_PHOTOS} WHERE id = ?", (photo_id,)).fetchone()).fields
    connection.execute(
        "UPDATE photos SET fields_given = ?, reason = ? WHERE id = ?", (fields, None if fields else reason, photo_id)
    )


def note_scale(
    connection: sqlite3.Connection, photo_id: int, phone: str | None, framing: StoredFraming, um_per_px: float
) -> None:
    connection.execute(
        "UPDATE photos SET phone = ?, framing = ?, um_per_px = ? WHERE id = ?",
        (phone, json.dumps(framing), um_per_px, photo_id),
    )


def photos_of(connection: sqlite3.Connection, slide_id: int) -> list[Photo]:
    return [Photo(*row) for row in connection.execute(f"{_PHOTOS} WHERE slide_id = ? ORDER BY id", (slide_id,))]


def last_photo_of(connection: sqlite3.Connection, slide_id: int) -> tuple[int | None, list[int]]:
    """The id of the photo that gave a slide's last field, if one did, and its fields at the slide's end, last first."""
    rows = connection.execute(
        "SELECT id, source, press_key FROM fields WHERE slide_id = ? ORDER BY id DESC", (slide_id,)
    )
    by_photo = groupby(rows, lambda row: int(row["press_key"].split(":")[1]) if row["source"] else None)
    photo_id, fields = next(by_photo, (None, ()))
    return photo_id, [row["id"] for row in fields] if photo_id else []


def scales_on_slide(connection: sqlite3.Connection, slide_id: int, phone: str | None) -> dict[StoredFraming, float]:
    """The latest scale of each framing at which the slide has fields from this phone."""
    kept = {photo.id for photo in photos_of(connection, slide_id) if photo.fields}
    rows = connection.execute(
        "SELECT id, framing, um_per_px FROM photos WHERE slide_id = ? AND phone IS ? AND framing NOT NULL ORDER BY id",
        (slide_id, phone),
    )
    return {_framing(framing): um_per_px for photo_id, framing, um_per_px in rows if photo_id in kept}


def counted_for_another(connection: sqlite3.Connection, slide_id: int, sha256: str) -> Examination | None:
    """The other examination that has fields from this file, unless it is invalid, or both read one control slide."""
    row = connection.execute(
        f"""SELECT theirs.* FROM photos JOIN slides ON slides.id = photos.slide_id
            JOIN examinations AS theirs ON theirs.id = slides.examination_id
            JOIN examinations AS ours ON ours.id = (SELECT examination_id FROM slides WHERE id = ?)
            WHERE sha256 = ? AND theirs.id != ours.id AND {_FIELDS}
                AND NOT EXISTS (SELECT 1 FROM results WHERE id = theirs.result_id AND outcome = 'invalid')
                AND NOT (theirs.purpose = 'control' AND ours.purpose = 'control'
                         AND theirs.canonical = ours.canonical)""",
        (slide_id, sha256),
    ).fetchone()
    return Examination.from_row(row) if row else None


def scales_of_phone(connection: sqlite3.Connection, phone: str | None) -> list[PhoneScale]:
    """The one that was kept last comes last."""
    rows = connection.execute(
        "SELECT framing, um_per_px, view_radius_px FROM phone_scales WHERE phone = ? ORDER BY rowid", (phone,)
    )
    return [PhoneScale(_framing(framing), um_per_px, radius_px) for framing, um_per_px, radius_px in rows]


def keep_scale(connection: sqlite3.Connection, phone: str, scale: PhoneScale) -> None:
    connection.execute(
        "INSERT OR REPLACE INTO phone_scales VALUES (?, ?, ?, ?)",
        (phone, json.dumps(scale.framing), scale.um_per_px, scale.view_radius_px),
    )


def _framing(stored: str) -> StoredFraming:
    long_px, short_px, optics = json.loads(stored)
    return long_px, short_px, optics

"""Fields: what each press, or each step of a sweep, added to a slide."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from smearbox.exam.cues import Cues
from smearbox.exam.terms import Label
from smearbox.vision.detection import Detection


@dataclass(frozen=True)
class Field:
    """The size and the scale are those of the stored picture, and so are the boxes of the field's objects."""

    id: int
    slide_id: int
    area_mm2: float
    cells: int
    picture: str | None
    width: int
    height: int
    um_per_px: float
    wrong_scale: float | None
    source: str | None = None
    """The file that it came from, with its page or frame. None for a field from the box's camera."""
    plane_x_um: float | None = None
    plane_y_um: float | None = None
    """Its corner's place in the slide's field before it, if it shows the same film at another focus."""

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        return cls(*(row[name] for name in cls.__dataclass_fields__))


@dataclass(frozen=True, kw_only=True)
class NewField:
    """`other_objects` are all that its picture shows besides its own suspects."""

    area_mm2: float
    cells: int
    picture: str | None
    width: int
    height: int
    um_per_px: float
    trace: bytes
    cues: Cues
    other_objects: Sequence[Detection] = ()
    press_key: str | None = None
    source: str | None = None
    wrong_scale: float | None = None
    plane_um: complex | None = None


def add_field(connection: sqlite3.Connection, slide_id: int, field: NewField) -> int:
    others = [(seen.label, round(seen.score, 3), *(round(px, 1) for px in seen.box)) for seen in field.other_objects]
    x_um, y_um = (None, None) if field.plane_um is None else (field.plane_um.real, field.plane_um.imag)
    packed = {"others": _compact(others), "cues": _compact(field.cues), "x_um": x_um, "y_um": y_um}
    (field_id,) = connection.execute(
        """INSERT INTO fields
           (slide_id, press_key, source, area_mm2, cells, picture, width, height, um_per_px, other_objects, wrong_scale,
            cues, plane_x_um, plane_y_um)
           VALUES
           (:slide_id, :press_key, :source, :area_mm2, :cells, :picture, :width, :height, :um_per_px, :others,
            :wrong_scale, :cues, :x_um, :y_um)
           RETURNING id""",
        vars(field) | packed | {"slide_id": slide_id},
    ).fetchone()
    connection.execute("INSERT INTO traces VALUES (?, ?)", (field_id, field.trace))
    return int(field_id)


def other_objects_in(connection: sqlite3.Connection, field_id: int) -> list[Detection]:
    (stored,) = connection.execute("SELECT other_objects FROM fields WHERE id = ?", (field_id,)).fetchone()
    return [Detection(Label(label), score, (x, y, w, h)) for label, score, x, y, w, h in json.loads(stored)]


def remove_fields(connection: sqlite3.Connection, slide_id: int, from_id: int = 0) -> list[str]:
    """Delete a slide's fields from one on. Returns their pictures, to be removed once that is committed."""
    rows = connection.execute(
        "DELETE FROM fields WHERE slide_id = ? AND id >= ? RETURNING picture", (slide_id, from_id)
    ).fetchall()
    return [picture for (picture,) in rows if picture]


def find_field(connection: sqlite3.Connection, field_id: int) -> Field | None:
    row = connection.execute("SELECT * FROM fields WHERE id = ?", (field_id,)).fetchone()
    return Field.from_row(row) if row else None


def field_of_press(connection: sqlite3.Connection, press_key: str) -> Field | None:
    row = connection.execute("SELECT * FROM fields WHERE press_key = ?", (press_key,)).fetchone()
    return Field.from_row(row) if row else None


def last_field_of(connection: sqlite3.Connection, slide_id: int) -> int | None:
    (field_id,) = connection.execute("SELECT max(id) FROM fields WHERE slide_id = ?", (slide_id,)).fetchone()
    return int(field_id) if field_id else None


def fields_of(connection: sqlite3.Connection, slide_id: int) -> list[Field]:
    """A slide's fields, in reading order."""
    columns = ", ".join(Field.__dataclass_fields__)
    rows = connection.execute(f"SELECT {columns} FROM fields WHERE slide_id = ? ORDER BY id", (slide_id,))
    return [Field(*row) for row in rows]


def stack_of(connection: sqlite3.Connection, field: Field) -> list[Field]:
    """A field and the other focal planes of its film, in reading order."""
    firsts = "FROM fields WHERE slide_id = :slide_id AND plane_x_um IS NULL"
    rows = connection.execute(
        f"""SELECT * FROM fields WHERE slide_id = :slide_id AND id >= (SELECT max(id) {firsts} AND id <= :id)
            AND id < coalesce((SELECT min(id) {firsts} AND id > :id), id + 1) ORDER BY id""",
        vars(field),
    )
    return [Field.from_row(row) for row in rows]


def cues_of(connection: sqlite3.Connection, slide_id: int) -> dict[int, Cues]:
    """The cues of each of a slide's fields, by its id."""
    rows = connection.execute("SELECT id, cues FROM fields WHERE slide_id = ?", (slide_id,))
    return {field_id: json.loads(cues) for field_id, cues in rows}


def trace_of(connection: sqlite3.Connection, field_id: int) -> bytes | None:
    row = connection.execute("SELECT trace FROM traces WHERE field_id = ?", (field_id,)).fetchone()
    return row["trace"] if row else None


def traces_of(connection: sqlite3.Connection, slide_id: int) -> Iterator[bytes]:
    rows = connection.execute(
        "SELECT trace FROM traces JOIN fields ON fields.id = field_id WHERE slide_id = ? ORDER BY field_id", (slide_id,)
    )
    return (trace for (trace,) in rows)


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))

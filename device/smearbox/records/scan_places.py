"""Where the motors took a slide's fields."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

_OF_SLIDE = "FROM scan_places JOIN fields ON fields.id = scan_places.field_id"


@dataclass(frozen=True)
class ScanPlace:
    """`middle` is x + iy in um. The picture was taken `rise_um` above the best focus, which is at `height_um`."""

    mounting: int
    middle: complex
    height_um: float
    rise_um: float

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        return cls(row["mounting"], complex(row["x_um"], row["y_um"]), row["height_um"], row["rise_um"])


def add_scan_place(connection: sqlite3.Connection, field_id: int, place: ScanPlace) -> None:
    row = field_id, place.mounting, place.middle.real, place.middle.imag, place.height_um, place.rise_um
    connection.execute("INSERT INTO scan_places VALUES (?, ?, ?, ?, ?, ?)", row)


def find_scan_place(connection: sqlite3.Connection, field_id: int) -> ScanPlace | None:
    row = connection.execute("SELECT * FROM scan_places WHERE field_id = ?", (field_id,)).fetchone()
    return ScanPlace.from_row(row) if row else None


def last_mounting_of(connection: sqlite3.Connection, slide_id: int) -> int:
    (mounting,) = connection.execute(f"SELECT max(mounting) {_OF_SLIDE} WHERE slide_id = ?", (slide_id,)).fetchone()
    return int(mounting or 0)


def scan_places_of(connection: sqlite3.Connection, slide_id: int) -> list[ScanPlace]:
    """In reading order."""
    rows = connection.execute(f"SELECT scan_places.* {_OF_SLIDE} WHERE slide_id = ? ORDER BY fields.id", (slide_id,))
    return [ScanPlace.from_row(row) for row in rows]


def scanned_traces_of(
    connection: sqlite3.Connection, slide_id: int, mounting: int
) -> Iterator[tuple[ScanPlace, bytes]]:
    rows = connection.execute(
        f"""SELECT scan_places.*, trace {_OF_SLIDE} JOIN traces ON traces.field_id = fields.id
            WHERE slide_id = ? AND mounting = ? ORDER BY fields.id""",
        (slide_id, mounting),
    )
    return ((ScanPlace.from_row(row), row["trace"]) for row in rows)

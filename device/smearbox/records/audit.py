"""The audit trail: who did what, and when."""

import json
import sqlite3
from dataclasses import dataclass
from datetime import datetime

from smearbox.records.blinding import hidden_from
from smearbox.records.database import Database
from smearbox.records.examinations import local_time, stored_time


@dataclass(frozen=True)
class Event:
    """`action` is in English, and is translated where it is shown. `at` is None while the clock is not trusted."""

    at: datetime | None
    reader: str
    action: str
    detail: str = ""


def add_event(connection: sqlite3.Connection, event: Event) -> None:
    connection.execute(
        "INSERT INTO audit (at, reader, action, detail) VALUES (?, ?, ?, ?)",
        (event.at and local_time(event.at), event.reader, event.action, event.detail),
    )


def count_events(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT count(*) FROM audit").fetchone()[0])


def latest_events(database: Database, *, limit: int, offset: int = 0, reader: str = "") -> list[Event]:
    """The latest events, except on examinations hidden from `reader`: "Marked a parasite" tells a result."""
    with database.read() as connection:
        rows = connection.execute(
            """SELECT * FROM audit WHERE detail NOT IN (SELECT value FROM json_each(?))
               ORDER BY id DESC LIMIT ? OFFSET ?""",
            (json.dumps(list(map(str, hidden_from(connection, reader)))), limit, offset),
        )
        return [Event(stored_time(row["at"]), row["reader"], row["action"], row["detail"]) for row in rows]

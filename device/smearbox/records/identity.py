"""Whose register this is: the clinic's name, and the box's lasting identity, such as SB-3F2A91C07D.

The identity is made with the register, and no backup replaces it. A spare that is given another box's backup stays
itself. The examinations that it was given keep their box, and its own get its identity, so no two share a box and a
serial number, even if the first box goes on working.
"""

import sqlite3
from dataclasses import dataclass
from datetime import datetime

from smearbox.records.database import Database
from smearbox.records.examinations import local_time
from smearbox.records.totals import Month


@dataclass(frozen=True, slots=True)
class MonthHistory:
    """What tells a box's copy of a month from its spare's. Results are numbered in the order of their signing.

    `last_result` is the last that changed the month. A spare's backup ended with `inherited_result`, and it has
    `corrected` the month if it has since amended a former box's examination, or entered one from before it took over.
    """

    last_result: int
    inherited_result: int | None = None
    corrected: bool = False


def clinic_name(connection: sqlite3.Connection) -> str:
    """The clinic's name, as it stands on reports."""
    row = connection.execute("SELECT value FROM clinic WHERE key = 'name'").fetchone()
    return str(row["value"]) if row else ""


def set_clinic_name(connection: sqlite3.Connection, name: str) -> None:
    connection.execute("REPLACE INTO clinic (key, value) VALUES ('name', ?)", (name,))


def box_identity(database: Database) -> str:
    with database.read() as connection:
        return _boxes(connection)[-1]


def former_boxes(database: Database) -> list[str]:
    """The boxes whose register this one has taken over by a restore, oldest first."""
    with database.read() as connection:
        return _boxes(connection)[:-1]


def keep_identity(live: sqlite3.Connection, restored: sqlite3.Connection, now: datetime | None) -> None:
    """Make the box that `live` belongs to the keeper of the `restored` register."""
    identity = _boxes(live)[-1]
    if _boxes(restored)[-1] != identity:
        restored.execute(
            "REPLACE INTO boxes SELECT max(position) + 1, ?, (SELECT coalesce(max(id), 0) FROM results), ? FROM boxes",
            (identity, now and local_time(now)),
        )


def month_history(connection: sqlite3.Connection, month: Month) -> MonthHistory:
    inherited, taken_over_at = connection.execute(
        "SELECT inherited_result, taken_over_at FROM boxes ORDER BY position DESC"
    ).fetchone()
    # An amendment that moves an examination to another month changes the month that it left, too.
    last_result, corrected = connection.execute(
        """SELECT coalesce(max(results.id), 0),
               max(results.id > :inherited AND (box != :box OR examined_at < coalesce(:taken_over_at, (
                   SELECT date(min(signed_at)) FROM results WHERE id > :inherited AND corrected_by IS NULL))))
           FROM results JOIN examinations ON examinations.id = examination_id
           WHERE examined_at GLOB :month OR amendment != '' AND EXISTS (
               SELECT 1 FROM json_each(changed_details)
               WHERE json_extract(value, '$.name') = 'examined_at' AND json_extract(value, '$.before') GLOB :month)""",
        {"month": f"{month}-*", "box": _boxes(connection)[-1], "inherited": inherited, "taken_over_at": taken_over_at},
    ).fetchone()
    return MonthHistory(last_result, inherited, bool(corrected))


def _boxes(connection: sqlite3.Connection) -> list[str]:
    return [identity for (identity,) in connection.execute("SELECT identity FROM boxes ORDER BY position")]

"""Examinations: whose blood it is, and when it was examined."""

import sqlite3
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum
from typing import Self

from smearbox.exam.terms import Film

# In the place of a reader, in the examinations that `smearbox import` starts.
IMPORTER = "smearbox import"


class Sex(StrEnum):
    FEMALE = "female"
    MALE = "male"


class Purpose(StrEnum):
    DIAGNOSIS = "diagnosis"
    FOLLOW_UP = "follow-up"
    CONTROL = "control"


@dataclass(frozen=True)
class Patient:
    patient_code: str
    age_years: float | None = None
    sex: Sex | None = None
    purpose: Purpose = Purpose.DIAGNOSIS
    white_cells_per_ul: float | None = None
    red_cells_per_ul: float | None = None

    def cells_per_ul(self, film: Film) -> float | None:
        return self.white_cells_per_ul if film is Film.THICK else self.red_cells_per_ul


@dataclass(frozen=True)
class Examination:
    serial: int
    patient: Patient
    simulated: bool
    examined_at: datetime | None
    reader: str
    result_id: int | None
    open: bool
    box: str
    """The identity of the box that gave out the serial number."""
    disputed: bool = False
    """A second opinion came after the signature and differs from it, and no reader has signed since."""

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        patient = Patient(
            row["patient_code"],
            row["age_years"],
            Sex(row["sex"]) if row["sex"] else None,
            Purpose(row["purpose"]),
            row["white_cells_per_ul"],
            row["red_cells_per_ul"],
        )
        examined_at = stored_time(row["examined_at"])
        simulated, still_open = bool(row["simulated"]), bool(row["open"])
        reader, result_id, disputed = row["reader"], row["result_id"], bool(row["disputed"])
        return cls(row["id"], patient, simulated, examined_at, reader, result_id, still_open, row["box"], disputed)


def local_time(moment: datetime) -> str:
    """A moment as the clock on the wall showed it, so that the text sorts into the clinic's days and months."""
    return moment.replace(tzinfo=None).isoformat(timespec="seconds")


def stored_time(text: str | None) -> datetime | None:
    """What `local_time` wrote, or None where the clock was not trusted."""
    return datetime.fromisoformat(text) if text else None


def add_examination(
    connection: sqlite3.Connection, patient: Patient, *, reader: str, at: datetime | None, simulated: bool = False
) -> int:
    (serial,) = connection.execute(
        """INSERT INTO examinations
               (patient_code, age_years, sex, purpose, white_cells_per_ul, red_cells_per_ul, simulated, examined_at,
                reader)
           VALUES (:patient_code, :age_years, :sex, :purpose, :white_cells_per_ul, :red_cells_per_ul, :simulated, :at,
                :reader)
           RETURNING id""",
        asdict(patient) | {"simulated": simulated, "at": at and local_time(at), "reader": reader},
    ).fetchone()
    return int(serial)


def change_patient(connection: sqlite3.Connection, serial: int, patient: Patient) -> None:
    connection.execute(
        """UPDATE examinations SET patient_code = :patient_code, age_years = :age_years, sex = :sex, purpose = :purpose,
               white_cells_per_ul = :white_cells_per_ul, red_cells_per_ul = :red_cells_per_ul
           WHERE id = :serial""",
        asdict(patient) | {"serial": serial},
    )


def find_examination(connection: sqlite3.Connection, serial: int) -> Examination | None:
    row = connection.execute("SELECT * FROM examinations WHERE id = ?", (serial,)).fetchone()
    return Examination.from_row(row) if row else None


def open_examinations(connection: sqlite3.Connection) -> list[Examination]:
    """The examinations not yet signed, or signed with the count pending, oldest first."""
    return [
        Examination.from_row(row) for row in connection.execute("SELECT * FROM examinations WHERE open ORDER BY id")
    ]


def disputed_examinations(connection: sqlite3.Connection) -> list[Examination]:
    rows = connection.execute("SELECT * FROM examinations WHERE disputed ORDER BY id")
    return [Examination.from_row(row) for row in rows]


def set_disputed(connection: sqlite3.Connection, serial: int, *, disputed: bool) -> None:
    connection.execute("UPDATE examinations SET disputed = ? WHERE id = ?", (disputed, serial))


def examinations_of_code(connection: sqlite3.Connection, code: str) -> list[Examination]:
    """Those of this patient code, however it is spelt, oldest first."""
    rows = connection.execute("SELECT * FROM examinations WHERE canonical = canonical_code(?) ORDER BY id", (code,))
    return [Examination.from_row(row) for row in rows]


def set_examined_at(connection: sqlite3.Connection, serial: int, moment: datetime) -> None:
    connection.execute("UPDATE examinations SET examined_at = ? WHERE id = ?", (local_time(moment), serial))


def has_fields(connection: sqlite3.Connection, serial: int) -> bool:
    query = "SELECT 1 FROM fields JOIN slides ON slides.id = slide_id WHERE examination_id = ? LIMIT 1"
    return connection.execute(query, (serial,)).fetchone() is not None


def remove_examination(connection: sqlite3.Connection, serial: int) -> None:
    connection.execute("DELETE FROM examinations WHERE id = ?", (serial,))


def next_serial(connection: sqlite3.Connection) -> int:
    last = connection.execute("SELECT seq FROM sqlite_sequence WHERE name = 'examinations'").fetchone()
    return int(last[0]) + 1 if last else 1

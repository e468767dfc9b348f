"""Control slides: films whose truth is known, and that are read like any patient's."""

from dataclasses import dataclass

from smearbox.records.database import Database
from smearbox.records.results import SignedResult


@dataclass(frozen=True)
class ControlSlide:
    code: str
    positive: bool
    per_ul: float | None = None


@dataclass(frozen=True)
class ControlReading:
    """`signed` is the first result, since an amendment may be made knowing the answer."""

    serial: int
    slide: ControlSlide
    signed: SignedResult


def control_slides(database: Database) -> list[ControlSlide]:
    with database.read() as connection:
        rows = connection.execute("SELECT * FROM control_slides ORDER BY code")
        return [ControlSlide(row["code"], bool(row["positive"]), row["per_ul"]) for row in rows]


def set_control_slide(database: Database, slide: ControlSlide) -> None:
    with database.write() as connection:
        connection.execute("REPLACE INTO control_slides VALUES (?, ?, ?)", (slide.code, slide.positive, slide.per_ul))


def remove_control_slide(database: Database, code: str) -> None:
    with database.write() as connection:
        connection.execute("DELETE FROM control_slides WHERE code = ?", (code,))


def latest_control_readings(database: Database, *, limit: int) -> list[ControlReading]:
    with database.read() as connection:
        rows = connection.execute(
            """SELECT results.*, code, positive, control_slides.per_ul AS known_per_ul
               FROM examinations CROSS JOIN control_slides ON code = patient_code
               JOIN results ON results.id = (SELECT min(id) FROM results WHERE examination_id = examinations.id)
               WHERE purpose = 'control' AND NOT simulated ORDER BY examinations.id DESC LIMIT ?""",
            (limit,),
        )
        return [
            ControlReading(
                row["examination_id"],
                ControlSlide(row["code"], bool(row["positive"]), row["known_per_ul"]),
                SignedResult.from_row(row),
            )
            for row in rows
        ]

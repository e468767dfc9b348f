"""The monthly blind second read: five weak positives and five negatives, drawn at random."""

import random
import sqlite3
from dataclasses import dataclass
from datetime import datetime

from smearbox.exam.result import Outcome
from smearbox.records.database import Database
from smearbox.records.examinations import Examination, local_time
from smearbox.records.results import SignedResult
from smearbox.records.totals import Month

OF_EACH = 5
WEAK_PER_UL = 1000


@dataclass(frozen=True)
class Reading:
    reader: str
    outcome: Outcome
    per_ul: float | None = None


@dataclass(frozen=True)
class SecondRead:
    """`first` is the result as it stood at the draw."""

    month: str
    examination: Examination
    first: SignedResult
    second: Reading | None


def draw_sample(database: Database, month: Month, chance: random.Random) -> None:
    """Fill the month's sample up. What was drawn stays drawn, so nobody can draw again for easier slides."""
    with database.write() as connection:
        slides = connection.execute(
            """SELECT examinations.id, result_id, outcome, per_ul
               FROM examinations JOIN results ON results.id = result_id
               WHERE examined_at BETWEEN :month AND :month || '-32' AND purpose != 'control'
                   AND NOT simulated AND NOT open AND outcome != 'invalid'
                   AND examinations.id NOT IN (SELECT examination_id FROM second_reads)""",
            {"month": str(month)},
        ).fetchall()
        chance.shuffle(slides)
        drawn = [read.first.result.outcome for read in _second_reads(connection, "month = ?", str(month))]
        negatives_drawn = drawn.count(Outcome.NEGATIVE)
        negatives = [slide for slide in slides if slide["outcome"] == Outcome.NEGATIVE]
        positives = sorted((slide for slide in slides if slide["outcome"] != Outcome.NEGATIVE), key=_strength)
        chosen = negatives[: OF_EACH - negatives_drawn] + positives[: OF_EACH - len(drawn) + negatives_drawn]
        connection.executemany(
            "INSERT INTO second_reads (examination_id, result_id, month) VALUES (?, ?, ?)",
            [(slide["id"], slide["result_id"], str(month)) for slide in chosen],
        )


def sample_of(database: Database, month: Month) -> list[SecondRead]:
    """By serial number, which gives no result away."""
    with database.read() as connection:
        return _second_reads(connection, "month = ?", str(month))


def find_second_read(database: Database, serial: int) -> SecondRead | None:
    with database.read() as connection:
        return next(iter(_second_reads(connection, "examination_id = ?", serial)), None)


def finished_second_reads(database: Database, since: Month, until: Month) -> list[SecondRead]:
    with database.read() as connection:
        return _second_reads(connection, "reader IS NOT NULL AND month BETWEEN ? AND ?", str(since), str(until))


def record_second_read(database: Database, serial: int, reading: Reading, at: datetime | None) -> bool:
    """False if the slide has its second read already: that is never changed."""
    with database.write() as connection:
        recorded = connection.execute(
            """UPDATE second_reads SET reader = ?, outcome = ?, per_ul = ?, read_at = ?
               WHERE examination_id = ? AND reader IS NULL""",
            (reading.reader, reading.outcome, reading.per_ul, at and local_time(at), serial),
        )
        return recorded.rowcount == 1


def _strength(slide: sqlite3.Row) -> float:
    """All the weak ones tie, and so keep their shuffled order. The next weakest fill a month that has too few."""
    if slide["outcome"] == Outcome.GAMETOCYTES_ONLY:
        return WEAK_PER_UL
    return float(max(slide["per_ul"] or float("inf"), WEAK_PER_UL))


def _second_reads(connection: sqlite3.Connection, condition: str, *values: object) -> list[SecondRead]:
    rows = connection.execute(
        f"SELECT examination_id, result_id, month, reader, outcome, per_ul FROM second_reads WHERE {condition}", values
    )
    return [
        SecondRead(
            month,
            Examination.from_row(connection.execute("SELECT * FROM examinations WHERE id = ?", (serial,)).fetchone()),
            SignedResult.from_row(connection.execute("SELECT * FROM results WHERE id = ?", (result_id,)).fetchone()),
            Reading(reader, Outcome(outcome), per_ul) if reader else None,
        )
        for serial, result_id, month, reader, outcome, per_ul in sorted(map(tuple, rows))
    ]

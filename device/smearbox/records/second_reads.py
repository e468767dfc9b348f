"""The monthly samples for a blind second read, and what the second readers said."""

import random
import sqlite3
from dataclasses import dataclass
from datetime import datetime

from smearbox.exam.result import Outcome, Species
from smearbox.exam.second_reads import SecondResult, choose_sample
from smearbox.records.examinations import Examination, local_time
from smearbox.records.results import SignedResult, listed
from smearbox.records.totals import Month


@dataclass(frozen=True)
class SecondRead:
    """`first` is the result as it stood at the draw."""

    month: str
    examination: Examination
    first: SignedResult
    second: SecondResult | None


def draw_sample(connection: sqlite3.Connection, month: Month, chance: random.Random) -> int:
    """Fill the month's sample up, and return by how many. What was drawn stays, so nobody can draw easier slides."""
    rows = connection.execute(
        """SELECT examinations.id, outcome, per_ul FROM examinations JOIN results ON results.id = result_id
           WHERE examined_at BETWEEN :month AND :month || '-32' AND purpose != 'control' AND NOT simulated AND NOT open
               AND examinations.id NOT IN (SELECT examination_id FROM second_reads)""",
        {"month": str(month)},
    )
    slides = {serial: (Outcome(outcome), per_ul) for serial, outcome, per_ul in rows}
    chosen = choose_sample(slides, [read.first.result.outcome for read in samples_of(connection, month, month)], chance)
    connection.executemany(
        """INSERT INTO second_reads (examination_id, result_id, month)
           SELECT id, result_id, ? FROM examinations WHERE id = ?""",
        [(str(month), serial) for serial in chosen],
    )
    return len(chosen)


def samples_of(connection: sqlite3.Connection, since: Month, until: Month) -> list[SecondRead]:
    """The slides drawn from these months, by serial number, which gives no result away."""
    return _second_reads(connection, "month BETWEEN ? AND ?", str(since), str(until))


def find_second_read(connection: sqlite3.Connection, serial: int) -> SecondRead | None:
    return next(iter(_second_reads(connection, "examination_id = ?", serial)), None)


def record_second_read(connection: sqlite3.Connection, serial: int, opinion: SecondResult, at: datetime | None) -> bool:
    """Store a second read. Returns False if the slide has one already: that is never changed."""
    recorded = connection.execute(
        """UPDATE second_reads SET reader = ?, outcome = ?, species = ?, per_ul = ?, read_at = ?
           WHERE examination_id = ? AND reader IS NULL""",
        (opinion.reader, opinion.outcome, ",".join(opinion.species), opinion.per_ul, at and local_time(at), serial),
    )
    return recorded.rowcount == 1


def _second_reads(connection: sqlite3.Connection, condition: str, *values: object) -> list[SecondRead]:
    reads = []
    for row in connection.execute(f"SELECT * FROM second_reads WHERE {condition} ORDER BY examination_id", values):
        examination = connection.execute("SELECT * FROM examinations WHERE id = ?", (row["examination_id"],)).fetchone()
        first = connection.execute("SELECT * FROM results WHERE id = ?", (row["result_id"],)).fetchone()
        species = listed(Species, row["species"])
        second = SecondResult(row["reader"], Outcome(row["outcome"]), species, row["per_ul"]) if row["reader"] else None
        reads.append(SecondRead(row["month"], Examination.from_row(examination), SignedResult.from_row(first), second))
    return reads

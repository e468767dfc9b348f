"""Control slides and proficiency rounds: films whose result is known, and that are read like any patient's.

A reader is graded once on each slide: on their first reading, as it stood when they could first know the answer. That
is at the close of a round, and for the clinic's own slides when the reading is finished.
"""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from smearbox.exam.competence import ControlError, ControlSlide
from smearbox.exam.result import Species
from smearbox.records.examinations import Patient, Purpose
from smearbox.records.results import SignedResult, listed
from smearbox.records.totals import Month
from smearbox.translations import N_

# In `until_result`, for the slides of a withdrawn round. No result lies below it.
_WITHDRAWN = -1
_LAST_RESULT = "(SELECT coalesce(max(id), 0) FROM results)"
_OF_EXAMINATION = "FROM results AS sibling WHERE sibling.examination_id = results.examination_id"
_BLIND_UNTIL = f"min(coalesce(until_result, {_LAST_RESULT}), coalesce(seen.after_result, {_LAST_RESULT}))"
# Each reading as it stood while its reader was blind, beside the answer that was in force when it was first signed.
_READINGS = f"""
    FROM control_slides CROSS JOIN control_results USING (canonical) CROSS JOIN results ON results.id = result_id
        LEFT JOIN seen_answers AS seen ON control_id = control_slides.id AND seen.reader = results.reader
    WHERE (SELECT min(id) {_OF_EXAMINATION}) > control_slides.after_result AND result_id <= {_BLIND_UNTIL}
        AND result_id = iif(
            round_id IS NULL,
            (SELECT min(id) {_OF_EXAMINATION} AND NOT count_pending),
            (SELECT max(id) {_OF_EXAMINATION} AND id <= {_BLIND_UNTIL}))"""
# A withdrawn round's slides wait for the corrected sheet.
_STILL_TO_READ = f"""(until_result IS NULL OR until_result = {_WITHDRAWN}
    AND id = (SELECT max(id) FROM control_slides AS later WHERE later.canonical = control_slides.canonical))"""


@dataclass(frozen=True)
class Round:
    """A proficiency round, without its answers. `read` has, for each reader, the codes that they have signed."""

    id: int
    name: str
    open: bool
    codes: tuple[str, ...]
    read: dict[str, set[str]]


@dataclass(frozen=True)
class ControlReading:
    """`signed` is the result that is graded."""

    serial: int
    slide_id: int
    slide: ControlSlide
    signed: SignedResult


def control_slides(connection: sqlite3.Connection) -> list[ControlSlide]:
    """The clinic's own control slides. Those of a round are not among them."""
    query = "SELECT * FROM control_slides WHERE until_result IS NULL AND round_id IS NULL ORDER BY code"
    return [_slide(row) for row in connection.execute(query)]


def check_purpose(connection: sqlite3.Connection, patient: Patient) -> None:
    """Raise ControlError if a patient is given the code of a control slide, or of an open round's."""
    if patient.purpose is not Purpose.CONTROL and (row := _in_force(connection, patient.patient_code)):
        message = N_(
            "%(code)s is a control slide. Choose the purpose “Control slide”, or give the patient another code."
        )
        raise ControlError("purpose", message, code=row["code"])


def set_control_slide(connection: sqlite3.Connection, slide: ControlSlide) -> None:
    """A new answer for a known code holds from now on. Earlier readings keep the one that they were graded by."""
    row = _in_force(connection, slide.code)
    if row and row["round_id"]:
        raise _in_use(slide.code)
    if not row or _slide(row).call != slide.call:
        remove_control_slide(connection, slide.code)
        _add(connection, slide, None)


def remove_control_slide(connection: sqlite3.Connection, code: str) -> None:
    """The grades that the slide gave stay."""
    connection.execute(
        f"""UPDATE control_slides SET until_result = {_LAST_RESULT}
            WHERE canonical = canonical_code(?) AND until_result IS NULL AND round_id IS NULL""",
        (code,),
    )


def open_round(connection: sqlite3.Connection, name: str, slides: Iterable[ControlSlide]) -> None:
    round_id = connection.execute("INSERT INTO rounds (name) VALUES (?)", (name,)).lastrowid
    for slide in slides:
        if _in_force(connection, slide.code):
            raise _in_use(slide.code)
        _add(connection, slide, round_id)


def close_round(connection: sqlite3.Connection, round_id: int) -> str | None:
    """Returns the round's name, or None if it was not open. What is signed from now on is not graded."""
    closed = connection.execute(
        "UPDATE rounds SET open = 0 WHERE id = ? AND open RETURNING name", (round_id,)
    ).fetchone()
    connection.execute(
        f"UPDATE control_slides SET until_result = {_LAST_RESULT} WHERE round_id = ? AND until_result IS NULL",
        (round_id,),
    )
    return closed["name"] if closed else None


def withdraw_round(connection: sqlite3.Connection, round_id: int) -> str | None:
    """Forget an open round, whose sheet was wrong. Returns its name, or None if it was not open."""
    found = connection.execute("SELECT name FROM rounds WHERE id = ? AND open", (round_id,)).fetchone()
    if found:
        connection.execute(
            "UPDATE control_slides SET round_id = NULL, until_result = ? WHERE round_id = ?", (_WITHDRAWN, round_id)
        )
        connection.execute("DELETE FROM rounds WHERE id = ?", (round_id,))
    return found["name"] if found else None


def latest_rounds(connection: sqlite3.Connection, *, limit: int) -> list[Round]:
    """The open rounds first, then the newest."""
    rounds = []
    for row in connection.execute("SELECT * FROM rounds ORDER BY open DESC, id DESC LIMIT ?", (limit,)).fetchall():
        # In the order of the codes, since the sheet's own order may tell the negatives from the positives.
        codes = connection.execute(
            "SELECT code FROM control_slides WHERE round_id = ? ORDER BY length(code), code", (row["id"],)
        )
        read: dict[str, set[str]] = {}
        query = f"SELECT code, results.reader {_READINGS} AND round_id = ?"
        for code, reader in connection.execute(query, (row["id"],)):
            read.setdefault(reader, set()).add(code)
        rounds.append(Round(row["id"], row["name"], bool(row["open"]), tuple(code for (code,) in codes), read))
    return rounds


def unanswered_slides(connection: sqlite3.Connection, reader: str) -> dict[int, bool]:
    """The ids of the slides whose answer this reader must not have yet, each with whether it is a round's.

    An administrator has the answers of the clinic's own slides.
    """
    rows = connection.execute(
        f"""SELECT id, round_id IS NOT NULL OR until_result IS NOT NULL AS in_round FROM control_slides AS slide
            WHERE id IN (SELECT id FROM control_slides WHERE {_STILL_TO_READ}) AND (in_round OR NOT (
                EXISTS (SELECT 1 FROM readers WHERE name = :reader AND administrator)
                OR EXISTS (SELECT 1 FROM seen_answers WHERE control_id = slide.id AND reader = :reader)
                OR EXISTS (SELECT 1 {_READINGS} AND control_slides.id = slide.id AND results.reader = :reader)))""",
        {"reader": reader},
    )
    return {slide_id: bool(in_round) for slide_id, in_round in rows}


def examinations_of(connection: sqlite3.Connection, slide_id: int) -> list[int]:
    """The serial numbers of a slide's readings, signed or not."""
    rows = connection.execute(
        """SELECT examinations.id FROM control_slides JOIN examinations USING (canonical)
           WHERE purpose = 'control' AND control_slides.id = ?
               AND NOT EXISTS (SELECT 1 FROM results WHERE examination_id = examinations.id AND id <= after_result)""",
        (slide_id,),
    )
    return [serial for (serial,) in rows]


def still_to_read_blind(connection: sqlite3.Connection) -> list[int]:
    """The serial numbers of the readings of each slide whose answer some reader must not have yet."""
    in_rounds = {slide_id for slide_id, in_round in unanswered_slides(connection, "").items() if in_round}
    readers = connection.execute("SELECT name FROM readers WHERE active").fetchall()
    slides = in_rounds.union(*(unanswered_slides(connection, name) for (name,) in readers))
    return [serial for slide_id in slides for serial in examinations_of(connection, slide_id)]


def note_answers_seen(connection: sqlite3.Connection, reader: str) -> bool:
    """This reader has had the open rounds' answers. False if there were none that they had not had before."""
    added = connection.execute(
        f"""INSERT OR IGNORE INTO seen_answers SELECT id, ?, {_LAST_RESULT} FROM control_slides
            WHERE round_id IS NOT NULL AND until_result IS NULL""",
        (reader,),
    )
    return added.rowcount > 0


def control_readings(connection: sqlite3.Connection, since: Month, until: Month) -> list[ControlReading]:
    """The readings that are graded and were signed in these months, oldest first. Those of an open round are not."""
    rows = connection.execute(
        f"""SELECT control_slides.*, examination_id, result_id, results.reader, substr(signed_at, 1, 7) AS month
            {_READINGS} AND (round_id IS NULL OR until_result IS NOT NULL)
            ORDER BY iif(round_id IS NULL, result_id, (SELECT min(id) {_OF_EXAMINATION}))"""
    )
    firsts: dict[tuple[int, str], sqlite3.Row] = {}
    for row in rows:
        firsts.setdefault((row["id"], row["reader"]), row)
    return [
        ControlReading(row["examination_id"], row["id"], _slide(row), _result(connection, row["result_id"]))
        for row in firsts.values()
        if str(since) <= row["month"] <= str(until)
    ]


def skipped_slides(connection: sqlite3.Connection, since: Month, until: Month) -> dict[str, dict[int, ControlSlide]]:
    """What each reader left unsigned of the closed rounds that they took part in in these months, by the slides' ids.

    A reader who was given the answers could not go on.
    """
    rows = connection.execute(
        f"""WITH readings AS MATERIALIZED (
                SELECT control_slides.id, round_id, results.reader, substr(signed_at, 1, 7) AS month
                {_READINGS} AND round_id IS NOT NULL AND until_result IS NOT NULL)
            SELECT control_slides.*, reader
            FROM (SELECT DISTINCT round_id, reader FROM readings WHERE month BETWEEN ? AND ?)
                JOIN control_slides USING (round_id)
            WHERE (id, reader) NOT IN (
                SELECT id, reader FROM readings UNION SELECT control_id, reader FROM seen_answers)
            ORDER BY id""",
        (str(since), str(until)),
    )
    skipped: dict[str, dict[int, ControlSlide]] = {}
    for row in rows:
        skipped.setdefault(row["reader"], {})[row["id"]] = _slide(row)
    return skipped


def _add(connection: sqlite3.Connection, slide: ControlSlide, round_id: int | None) -> None:
    """The first answer for a code also grades what was read before it came, and so does one after a withdrawal."""
    connection.execute(
        f"""INSERT INTO control_slides (code, canonical, positive, species, per_ul, round_id, after_result)
            VALUES (:code, canonical_code(:code), :positive, :species, :per_ul, :round_id,
                coalesce((SELECT iif(until_result = {_WITHDRAWN}, after_result, {_LAST_RESULT})
                          FROM control_slides WHERE canonical = canonical_code(:code) ORDER BY id DESC LIMIT 1), 0))""",
        vars(slide) | {"species": ",".join(slide.species), "round_id": round_id},
    )


def _in_force(connection: sqlite3.Connection, code: str) -> sqlite3.Row | None:
    query = "SELECT * FROM control_slides WHERE canonical = canonical_code(?) AND until_result IS NULL"
    row: sqlite3.Row | None = connection.execute(query, (code,)).fetchone()
    return row


def _in_use(code: str) -> ControlError:
    return ControlError("code", N_("The code %(code)s is taken by a control slide or an open round."), code=code)


def _slide(row: sqlite3.Row) -> ControlSlide:
    species = listed(Species, row["species"])
    return ControlSlide(row["code"], bool(row["positive"]), species, row["per_ul"])


def _result(connection: sqlite3.Connection, result_id: int) -> SignedResult:
    return SignedResult.from_row(connection.execute("SELECT * FROM results WHERE id = ?", (result_id,)).fetchone())

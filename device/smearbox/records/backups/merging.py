"""What a restore would take from the register, and what the box keeps through one.

Each function takes a connection to the backup's register, with the box's own attached as `live`.
"""

import sqlite3
from dataclasses import dataclass

from smearbox.records.accounts import name_key
from smearbox.records.controls import close_round

_SAME_EXAMINATION = """SELECT 1 FROM main.examinations AS theirs WHERE theirs.id = ours.id AND (
    theirs.box = ours.box OR (theirs.patient_code, theirs.examined_at) IS (ours.patient_code, ours.examined_at))"""
_IN_BOTH = f"SELECT id FROM live.examinations AS ours WHERE EXISTS ({_SAME_EXAMINATION})"
_KEPT_SECOND_READS = f"""SELECT * FROM live.second_reads WHERE examination_id IN ({_IN_BOTH}) AND result_id IN (
    SELECT id FROM main.results JOIN live.results USING (id, examination_id, reader, signed_at))"""
_DETAILS = "id, patient_code, age_years, sex, purpose, white_cells_per_ul, red_cells_per_ul"
_SIGNATURE = "id, examination_id, outcome, reader, signed_at, corrected_at"
_OPINIONS = """SELECT key, expert, calls, species, note
    FROM {0}.opinions JOIN {0}.opinion_requests ON opinion_requests.id = request_id"""
# Two boxes give out the same ids, and a restore may have moved them. So each slide's first field gives the `shift`.
_WORKED_ON_SINCE = f"""
    WITH twins AS MATERIALIZED (
        SELECT examination_id, ours.id AS our_slide, theirs.id AS their_slide,
            (SELECT min(id) FROM main.fields WHERE slide_id = theirs.id)
            - (SELECT min(id) FROM live.fields WHERE slide_id = ours.id) AS shift
        FROM live.slides AS ours LEFT JOIN main.slides AS theirs USING (examination_id, film))
    SELECT id FROM (SELECT {_DETAILS} FROM live.examinations EXCEPT SELECT {_DETAILS} FROM main.examinations)
    UNION
    SELECT examination_id FROM (SELECT {_SIGNATURE} FROM live.results EXCEPT SELECT {_SIGNATURE} FROM main.results)
    UNION
    SELECT examination_id FROM twins CROSS JOIN live.fields AS ours ON slide_id = our_slide WHERE NOT EXISTS (
        SELECT 1 FROM main.fields AS theirs
        WHERE theirs.id = ours.id + shift AND (theirs.slide_id, theirs.cues) = (their_slide, ours.cues))
    UNION
    SELECT examination_id FROM twins
    CROSS JOIN live.fields ON slide_id = our_slide CROSS JOIN live.suspects AS ours ON field_id = fields.id
    WHERE verdict IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM main.suspects AS theirs WHERE theirs.field_id = ours.field_id + shift
            AND (theirs.x, theirs.y, theirs.verdict, theirs.stage) IS (ours.x, ours.y, ours.verdict, ours.stage))
    UNION
    SELECT examination_id FROM live.slides JOIN (
        SELECT slide_id FROM live.opinion_requests WHERE key NOT IN (SELECT key FROM main.opinion_requests)
        UNION SELECT slide_id FROM live.opinion_requests
        JOIN ({_OPINIONS.format("live")} EXCEPT {_OPINIONS.format("main")}) USING (key)) ON slide_id = slides.id
    UNION
    SELECT examination_id FROM (
        SELECT examination_id, reader FROM live.second_reads WHERE reader IS NOT NULL
        EXCEPT SELECT examination_id, reader FROM main.second_reads
        EXCEPT SELECT examination_id, reader FROM ({_KEPT_SECOND_READS}))"""
_NUMBERED_ENTRIES = """SELECT id, entry, row_number() OVER (PARTITION BY entry ORDER BY id) AS repetition
    FROM (SELECT id, json_array(at, reader, action, detail) AS entry FROM {}.audit)"""


@dataclass(frozen=True, slots=True)
class AffectedExamination:
    serial: int
    patient_code: str
    result_id: int | None


def leaving(both: sqlite3.Connection) -> list[AffectedExamination]:
    """The box's examinations that the backup lacks, newest first."""
    return _examinations(both, f"NOT EXISTS ({_SAME_EXAMINATION})")


def set_back(both: sqlite3.Connection) -> list[AffectedExamination]:
    """The examinations with a result, correction, field, decision, opinion or second read that the backup lacks."""
    return _examinations(both, f"id IN ({_WORKED_ON_SINCE}) AND EXISTS ({_SAME_EXAMINATION})")


def arriving_readers(both: sqlite3.Connection) -> list[str]:
    """The open accounts that only the backup has."""
    ours = _readers(both, "live")
    return [row["name"] for key, row in _readers(both, "main").items() if row["active"] and key not in ours]


def closing_readers(both: sqlite3.Connection, restorer: str) -> list[str]:
    """The box's open accounts that are closed in the backup. Whoever restores it is never locked out."""
    closed = {key for key, row in _readers(both, "main").items() if not row["active"]} - {name_key(restorer)}
    return [row["name"] for key, row in _readers(both, "live").items() if row["active"] and key in closed]


def keep_readers(both: sqlite3.Connection, restorer: str) -> None:
    """The box's PINs and rights win, and an account that either has closed is closed."""
    merged = {key: dict(row) for key, row in _readers(both, "main").items()}
    closing = closing_readers(both, restorer)
    for key, row in _readers(both, "live").items():
        # The backup's results name the reader in the backup's spelling.
        name = merged.get(key, row)["name"]
        merged[key] = dict(row) | {"name": name, "active": row["active"] and row["name"] not in closing}
    both.execute("DELETE FROM main.readers")
    for reader in merged.values():
        both.execute(f"INSERT INTO main.readers VALUES ({', '.join('?' * len(reader))})", tuple(reader.values()))


def keep_what_was_seen(both: sqlite3.Connection) -> None:
    """Nobody becomes blind again: samples and second reads stay, and so does who has seen a result or an answer."""
    # Ids can name the same things only where one register came from the other, or both from a third.
    if not both.execute("SELECT 1 FROM live.boxes JOIN main.boxes USING (identity)").fetchone():
        return
    both.execute(
        f"""REPLACE INTO main.second_reads {_KEPT_SECOND_READS}
            AND examination_id NOT IN (SELECT examination_id FROM main.second_reads WHERE reader IS NOT NULL)"""
    )
    both.execute(
        f"""INSERT OR IGNORE INTO main.unblinded_readers SELECT * FROM (
               SELECT examination_id, reader FROM live.unblinded_readers
               UNION SELECT examination_id, reader FROM live.second_reads
               UNION SELECT examination_id, reader FROM live.results
               UNION SELECT examination_id, opinions.reader FROM live.slides
                   JOIN live.opinion_requests ON slide_id = slides.id
                   JOIN live.opinions ON request_id = opinion_requests.id
               UNION SELECT examination_id, reader FROM live.slides
                   JOIN live.fields ON slide_id = slides.id JOIN live.suspects ON field_id = fields.id)
           WHERE reader IS NOT NULL AND examination_id IN (SELECT examination_id FROM main.second_reads)
               AND examination_id IN ({_IN_BOTH})"""
    )
    last_result = "(SELECT coalesce(max(id), 0) FROM main.results)"
    both.execute(
        f"""INSERT OR IGNORE INTO main.seen_answers SELECT control_id, reader, {last_result} FROM (
                SELECT control_id, reader FROM live.seen_answers
                UNION SELECT control_slides.id, reader FROM live.control_slides
                    JOIN live.control_results USING (canonical) JOIN live.results ON results.id = result_id
                WHERE round_id IS NULL AND result_id > after_result AND NOT count_pending)
            WHERE control_id IN (
                SELECT id FROM main.control_slides JOIN live.control_slides USING (id, canonical, after_result))"""
    )
    closed = "SELECT id FROM main.rounds JOIN live.rounds AS ours USING (id, name) WHERE NOT ours.open"
    for (round_id,) in both.execute(closed).fetchall():
        close_round(both, round_id)


def keep_audit_trail(both: sqlite3.Connection) -> None:
    """The box's whole trail follows the entries that only the backup has."""
    both.execute(
        f"""DELETE FROM main.audit WHERE id IN (
            SELECT id FROM ({_NUMBERED_ENTRIES.format("main")})
            WHERE (entry, repetition) IN (SELECT entry, repetition FROM ({_NUMBERED_ENTRIES.format("live")})))"""
    )
    columns = "at, reader, action, detail"
    both.execute(f"INSERT INTO main.audit ({columns}) SELECT {columns} FROM live.audit ORDER BY id")


def keep_counters(both: sqlite3.Connection) -> None:
    """No serial number, nor any other id, is given out twice."""
    counters = dict(both.execute("SELECT name, seq FROM main.sqlite_sequence"))
    for table, last in both.execute("SELECT name, seq FROM live.sqlite_sequence").fetchall():
        both.execute("DELETE FROM main.sqlite_sequence WHERE name = ?", (table,))
        both.execute("INSERT INTO main.sqlite_sequence VALUES (?, ?)", (table, max(last, counters.get(table, 0))))


def _examinations(both: sqlite3.Connection, condition: str) -> list[AffectedExamination]:
    query = f"SELECT id, patient_code, result_id FROM live.examinations AS ours WHERE {condition} ORDER BY id DESC"
    return [AffectedExamination(*row) for row in both.execute(query)]


def _readers(both: sqlite3.Connection, schema: str) -> dict[str, sqlite3.Row]:
    """A register's accounts by the key of their names. Of two with one key, only the first could ever sign in."""
    readers: dict[str, sqlite3.Row] = {}
    for row in both.execute(f"SELECT * FROM {schema}.readers ORDER BY name COLLATE NOCASE"):
        readers.setdefault(name_key(row["name"]), row)
    return readers

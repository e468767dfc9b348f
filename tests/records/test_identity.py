import csv
import io
import json
import re
import sqlite3
from contextlib import ExitStack, closing

import pytest

from registers import amend, enter, negative, positive
from smearbox.records.backups.archive import pack
from smearbox.records.backups.restore import Restoration
from smearbox.records.backups.writing import MANIFEST, stream_backup
from smearbox.records.database import Database, migrate, schema_scripts
from smearbox.records.identity import box_identity, former_boxes
from smearbox.records.pictures import Pictures
from smearbox.records.pieces import Piece
from smearbox.records.register import Search, signed_entries
from smearbox.reports.spreadsheets import register_csv


@pytest.fixture
def box(tmp_path):
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(closing(Database(tmp_path / name)))


def backup_of(database):
    return b"".join(stream_backup(database, Pictures(database.path.parent)))


def restore(backup, database):
    database.check()
    restoration = Restoration(database.path.parent, database)
    restoration.begin(len(backup))
    restoration.receive(Piece(io.BytesIO(backup), 0, len(backup)))
    restoration.unpack()
    restoration.switch()
    restoration.clear()


def exported(database):
    rows = csv.DictReader(io.StringIO("".join(register_csv(signed_entries(database, Search())))[1:]))
    return {row["patient_code"]: (row["box"], int(row["serial"])) for row in rows}


def test_each_box_has_its_own_identity_for_good(box):
    identity = box_identity(box("first"))
    assert re.fullmatch(r"SB-[0-9A-F]{10}", identity)
    assert box_identity(box("first")) == identity != box_identity(box("second"))


def test_a_spare_keeps_the_past_rows_and_never_repeats_a_serial_of_the_first_box(box):
    first, spare = box("first"), box("spare")
    old, new = box_identity(first), box_identity(spare)
    enter(first, "past", negative())
    restore(backup_of(first), spare)
    enter(first, "on the first", negative())
    enter(spare, "on the spare", negative())
    amend(spare, 1, positive(amendment="Missed"))
    assert exported(first) == {"past": (old, 1), "on the first": (old, 2)}
    assert exported(spare) == {"past": (old, 1), "on the spare": (new, 2)}
    assert (box_identity(spare), former_boxes(spare)) == (new, [old])

    restore(backup_of(spare), first)
    enter(first, "back home", negative())
    assert exported(first) == {"past": (old, 1), "on the spare": (new, 2), "back home": (old, 3)}
    assert former_boxes(first) == [new]


def test_a_box_that_goes_back_to_its_own_backup_stays_itself(box):
    database = box("first")
    identity, backup = box_identity(database), backup_of(database)
    enter(database, "lost", negative())
    restore(backup, database)
    enter(database, "later", negative())
    assert (exported(database), former_boxes(database)) == ({"later": (identity, 2)}, [])


def released_register(folder, pin_hash):
    """Make a register of the first release's schema, and return its backup."""
    folder.mkdir()
    with closing(sqlite3.connect(folder / "smearbox.sqlite", isolation_level=None)) as connection:
        migrate(connection, schema_scripts()[:4])
        connection.executescript(f"""
            INSERT INTO readers (name, pin_hash, administrator) VALUES ('Ama', '{pin_hash}', 1);
            INSERT INTO examinations (patient_code, purpose, simulated, examined_at, reader)
                VALUES ('past', 'diagnosis', 0, '2026-03-14T09:30:00', 'Ama');
            INSERT INTO results (examination_id, outcome, method, film, reader, signed_at)
                VALUES (1, 'negative', 'eye', 'thick', 'Ama', '2026-03-14T09:30:00');
            UPDATE examinations SET result_id = 1, open = 0;""")
    with closing(sqlite3.connect(folder / "smearbox.sqlite")) as connection:
        files = [(MANIFEST, b'{"format": 1, "schema": 4}')]
        for table in ("examinations", "readers", "results"):
            columns = [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]
            rows = connection.execute(f"SELECT {', '.join(columns)} FROM {table}").fetchall()
            files.append((f"tables/{table}/0.json", json.dumps({"columns": columns, "rows": rows}).encode()))
    return b"".join(pack(files))


def test_rows_of_the_first_release_get_one_identity_whether_upgraded_or_restored(box, tmp_path):
    backup = released_register(tmp_path / "upgraded", "one salt")
    released_register(tmp_path / "another clinic", "another salt")
    upgraded, spare = box("upgraded"), box("spare")
    restore(backup, spare)
    assert exported(upgraded) == exported(spare) == {"past": (box_identity(upgraded), 1)}
    assert len({box_identity(each) for each in (upgraded, spare, box("another clinic"))}) == 3

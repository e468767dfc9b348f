import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from smearbox.exam.density import plain_density
from smearbox.exam.result import HandCount, Method, Outcome, Result, Species
from smearbox.exam.terms import Film, LifeStage
from smearbox.records.database import Database, migrate, schema_scripts, schema_version
from smearbox.records.examinations import Patient, add_examination, find_examination
from smearbox.records.faults import StorageError, StorageFault
from smearbox.records.results import SignedResult, add_result, results_of

SIGNED = SignedResult(
    Result(
        Outcome.POSITIVE, Method.EYE, Film.THICK, (Species.VIVAX,), (LifeStage.RING,), hand_count=HandCount(120, 204)
    ),
    "Reader",
    datetime(2026, 3, 9, 8, 30),
    plain_density(Film.THICK, 120, 204, 8000),
)


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path)) as database:
        with database.write() as connection:
            add_result(connection, add_examination(connection, Patient("P-1"), reader="Reader", at=None), SIGNED)
        yield database


def fault_of(action):
    with pytest.raises(StorageError) as raised:
        action()
    return raised.value.fault


def test_a_result_reads_back_as_it_was_signed_and_dates_its_examination(database):
    with database.read() as connection:
        assert results_of(connection, 1) == [SIGNED]
        assert find_examination(connection, 1).examined_at == SIGNED.signed_at


@pytest.mark.parametrize("statement", ["UPDATE results SET outcome = 'negative'", "DELETE FROM results"])
def test_a_signed_result_cannot_be_overwritten(database, statement):
    with pytest.raises(sqlite3.IntegrityError, match="signed result"), database.write() as connection:
        connection.execute(statement)


def test_a_write_that_fails_half_way_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        add_examination(connection, Patient("P-2"), reader="Reader", at=None) / 0
    with database.read() as connection:
        assert find_examination(connection, 2) is None


def test_a_later_script_upgrades_a_register_and_keeps_its_results(database):
    scripts = [*schema_scripts(), "ALTER TABLE examinations ADD COLUMN ward TEXT DEFAULT 'outpatients';"]
    with database.connect() as connection:
        migrate(connection, scripts)
        assert schema_version(connection) == len(scripts)
        assert connection.execute("SELECT ward FROM examinations").fetchone()[0] == "outpatients"
        assert results_of(connection, 1) == [SIGNED]


@pytest.mark.parametrize("version", range(1, len(schema_scripts())))
def test_every_earlier_schema_is_upgraded_on_opening(tmp_path, version):
    with closing(Database(tmp_path)) as database:
        with closing(sqlite3.connect(database.path, isolation_level=None)) as connection:
            migrate(connection, schema_scripts()[:version])
            add_examination(connection, Patient("P-1"), reader="Reader", at=None)
        with database.read() as connection:
            assert schema_version(connection) == len(schema_scripts())
            assert find_examination(connection, 1).patient.patient_code == "P-1"


def test_a_migration_that_fails_changes_nothing(database):
    with database.connect() as connection:
        with pytest.raises(sqlite3.OperationalError):
            migrate(connection, [*schema_scripts(), "DROP TABLE traces;", "DROP TABLE no_such_table;"])
        assert schema_version(connection) == len(schema_scripts())
        assert connection.execute("SELECT count(*) FROM traces").fetchone()[0] == 0


def test_a_register_from_a_later_release_is_refused(database):
    with database.write() as connection:
        connection.execute("PRAGMA user_version = 999")
    database.close()
    assert fault_of(database.check) is StorageFault.NEWER


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: b"junk" * 100 + whole[400:],
        lambda whole: whole[:8192] + bytes(len(whole) - 8192),
    ],
    ids=["emptied", "header", "pages"],
)
def test_a_damaged_file_is_reported_and_left_as_it_is(database, damage):
    database.close()
    whole = database.path.read_bytes()
    database.path.write_bytes(damage(whole))
    assert fault_of(database.check) is StorageFault.DAMAGED
    assert database.path.read_bytes() == damage(whole)
    database.path.write_bytes(whole)
    database.check()


def test_nothing_is_made_in_a_folder_that_is_unfit(tmp_path):
    assert fault_of(Database(tmp_path / "data", unfit=lambda: "it is in RAM").check) is StorageFault.VOLATILE
    assert list(tmp_path.iterdir()) == []

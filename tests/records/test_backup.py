import gzip
import io
import itertools
import json
import operator
import os
import shutil
import signal
import sys
import tarfile
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from registers import amend, contents, enter, negative, positive, store_field
from smearbox.records.accounts import hash_pin, pin_is_right, set_pin
from smearbox.records.backups import restore as restore_module
from smearbox.records.backups.archive import LARGEST_FILE_BYTES, pack
from smearbox.records.backups.restore import Restoration
from smearbox.records.backups.unpacking import BackupError
from smearbox.records.backups.writing import MANIFEST, stream_backup
from smearbox.records.database import Database, schema_scripts
from smearbox.records.pictures import Pictures
from smearbox.records.pieces import Piece
from smearbox.records.register import Search, find_entries
from staff import add_account

sharing_fixtures = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def backup(database, pictures):
    add_account(database, "Ama", administrator=True)
    serial = enter(database, "Koné-1", negative())
    store_field(database, pictures, serial, "confirmed", "rejected")
    store_field(database, pictures, serial, "rejected")
    amend(database, serial, positive(amendment="Second look"))
    store_field(database, pictures, enter(database, "parked"), None)
    return b"".join(stream_backup(database, pictures))


@pytest.fixture
def other_box(tmp_path):
    """One that has records of its own."""
    folder = tmp_path / "other"
    with closing(Database(folder)) as database:
        for code in "abc":
            store_field(database, Pictures(folder), enter(database, code, negative()), "rejected")
    return folder


def restore(folder, backup):
    with closing(Database(folder)) as database:
        database.check()
        restoration = Restoration(folder, database)
        try:
            restoration.begin(len(backup))
            restoration.receive(Piece(io.BytesIO(backup), 0, len(backup)))
            restoration.unpack()
            restoration.switch()
        finally:
            restoration.clear()
        return restoration


def as_on_the_other_box(folder):
    """The backup's contents, with its ids moved past both registers' 3 slides, 3 fields and 4 suspects."""
    rows, pictures = contents(folder)
    for table, shifts in {"slides": (3,), "fields": (3, 3), "traces": (3,), "suspects": (4, 3)}.items():
        rows[table] = [(*map(operator.add, row, shifts), *row[len(shifts) :]) for row in rows[table]]
    return rows, pictures


def lets_in(database, name, pin):
    with database.read() as connection:
        return pin_is_right(connection, name, pin)


def files_of(backup):
    with tarfile.open(fileobj=io.BytesIO(backup)) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def packed(files):
    return b"".join(pack(files.items()))


def everything_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_empty_box_gets_the_same_register_pictures_and_readers(backup, database, tmp_path):
    assert restore(tmp_path / "new", backup).replaced_registers() == {}
    assert contents(tmp_path / "new") == contents(database.path.parent)
    assert len(contents(tmp_path / "new")[1]) == 3
    with closing(Database(tmp_path / "new")) as restored:
        assert lets_in(restored, "Ama", "2580")
        assert len(find_entries(restored, Search("oné"), limit=9)) == 1


def test_a_small_backup_keeps_the_pictures_of_confirmed_parasites_and_open_slides(backup, database, pictures, tmp_path):
    restore(tmp_path / "new", b"".join(stream_backup(database, pictures, all_pictures=False)))
    rows, kept = contents(tmp_path / "new")
    names = list(contents(database.path.parent)[1])
    assert set(kept) == {names[0], names[2]}
    assert rows["results"] == contents(database.path.parent)[0]["results"]


def test_the_replaced_register_is_kept_and_its_serial_numbers_are_not_given_out_again(backup, database, other_box):
    before = contents(other_box)
    (replaced,) = restore(other_box, backup).replaced_registers().values()
    assert contents(replaced) == before
    assert contents(other_box) == as_on_the_other_box(database.path.parent)
    assert set(Pictures(other_box).names()) == set(contents(other_box)[1])
    with closing(Database(other_box)) as restored:
        assert enter(restored, "next") == 4


def test_an_old_backup_brings_back_no_old_pin(backup, database):
    with database.write() as connection:
        set_pin(connection, "Ama", hash_pin("3691"))
    restore(database.path.parent, backup)
    assert not lets_in(database, "Ama", "2580")
    assert lets_in(database, "Ama", "3691")


def test_a_backup_of_an_earlier_schema_is_migrated(backup, database, tmp_path, monkeypatch):
    later = [*schema_scripts(), "ALTER TABLE examinations ADD COLUMN ward TEXT NOT NULL DEFAULT 'A';"]
    before = contents(database.path.parent)[0]["examinations"]
    for module in ("database", "backups.unpacking"):
        monkeypatch.setattr(f"smearbox.records.{module}.schema_scripts", lambda: later)
    restore(tmp_path / "new", backup)
    assert contents(tmp_path / "new")[0]["examinations"] == [(*row, "A") for row in before]


@pytest.mark.parametrize("manifest", [{"format": 2, "schema": 1}, {"format": 1, "schema": 999}])
def test_a_backup_from_a_later_release_says_so(backup, other_box, manifest):
    with pytest.raises(BackupError, match="later release"):
        restore(other_box, packed(files_of(backup) | {MANIFEST: json.dumps(manifest).encode()}))


@pytest.mark.parametrize(
    "content",
    [b"", b"serial,result\n", gzip.compress(b"notes"), packed({"photo.jpg": b"x"})],
    ids=["empty", "csv", "gzip", "another-archive"],
)
def test_another_kind_of_file_is_named_as_such(other_box, content):
    with pytest.raises(BackupError, match="not a smearbox backup"):
        restore(other_box, content)


@given(data=st.data())
@sharing_fixtures
def test_a_damaged_backup_is_refused_and_changes_nothing(backup, other_box, data):
    before = everything_under(other_box)
    # Past the gzip header, whose date and flags carry no records.
    at = data.draw(st.integers(10, len(backup) - 1))
    flipped = backup[:at] + bytes([backup[at] ^ 0xFF]) + backup[at + 1 :]
    with pytest.raises(BackupError):
        restore(other_box, data.draw(st.sampled_from([backup[:at], flipped, backup[:at] + backup[at + 1 :]])))
    assert everything_under(other_box) == before


_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5) | st.just("../../escape"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["base64", "rows", "format"]), inner),
    max_leaves=4,
)


@given(data=st.data())
@sharing_fixtures
def test_an_edited_backup_is_refused_or_gives_a_register_that_opens(backup, tmp_path, data):
    files, folder = files_of(backup), tmp_path / "edited"
    name = data.draw(st.sampled_from([name for name in files if name.endswith(".json")]))
    part = json.loads(files[name])
    if "rows" in part and data.draw(st.booleans()):
        part["rows"][0][data.draw(st.integers(0, len(part["columns"]) - 1))] = data.draw(_JSON)
    else:
        part = data.draw(_JSON)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        restore(folder, packed(files | {name: json.dumps(part).encode()}))
    except BackupError:
        assert contents(folder)[0]["examinations"] == []
    else:
        assert all(len(name) == 32 for name in contents(folder)[1])
        with closing(Database(folder)) as restored:
            assert len(find_entries(restored, Search(simulated=True), limit=9)) == 2


@pytest.mark.parametrize("name", ["../escape", "pictures/../../escape.jpg", "tables/sqlite_schema/0.json", "models/x"])
def test_a_file_that_does_not_belong_is_written_nowhere(backup, other_box, tmp_path, name):
    before = everything_under(tmp_path)
    with pytest.raises(BackupError, match="damaged"):
        restore(other_box, packed(files_of(backup) | {name: b"{}"}))
    assert everything_under(tmp_path) == before


@pytest.mark.parametrize("sizes", [[LARGEST_FILE_BYTES + 1], [LARGEST_FILE_BYTES] * 3])
def test_a_backup_that_unpacks_to_too_much_is_refused(backup, other_box, sizes):
    zeros = {f"pictures/{number:032x}.jpg": bytes(size) for number, size in enumerate(sizes)}
    with pytest.raises(BackupError) as refusal:
        restore(other_box, packed(files_of(backup) | zeros))
    assert "unpacks to more" in str(refusal.value.__cause__)


def test_a_backup_too_large_for_the_card_is_refused_before_it_is_sent(database):
    restoration = Restoration(database.path.parent, database)
    with pytest.raises(BackupError, match=r"no room|larger than any"):
        restoration.begin(shutil.disk_usage(database.path).free)


def restore_until_killed(folder, backup, last_line):
    """In a child process, which gets kill -9 at that line of the restoring module's work. True if it was killed."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    lines = itertools.count()

    def trace(frame, _event, _arg):
        if frame.f_code.co_filename != restore_module.__file__:
            return None
        if next(lines) == last_line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    try:
        sys.settrace(trace)
        restore(folder, backup)
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_kill_9_at_any_step_leaves_the_old_register_or_the_new(backup, database, other_box, tmp_path):
    old, new = contents(other_box), as_on_the_other_box(database.path.parent)
    database.close()
    switched = []
    for last_line in itertools.count(0, 5):
        folder = shutil.copytree(other_box, tmp_path / f"killed-{last_line}")
        killed = restore_until_killed(folder, backup, last_line)
        found = contents(folder)
        assert found in (old, new)
        if found == new:
            assert contents(folder / "replaced" / "1") == old
        if not killed:
            break
        switched.append(found == new)
    assert found == new
    assert set(switched) == {False, True}

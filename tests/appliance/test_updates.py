import io
import itertools
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from boxes import KEY, Programs, flashed_box, helper_of, update_file
from needs import need
from smearbox.appliance.helper_client import Action, HelperError, ask_helper
from smearbox.appliance.releases import Releases, UpdateOutcome
from smearbox.appliance.update_file import LARGEST_BYTES, UpdateError, sign_application, unpack_update
from smearbox.appliance.updater import Updater
from smearbox.records.database import Database


@pytest.fixture(autouse=True)
def _spare_this_machines_disks(monkeypatch):
    monkeypatch.setattr(os, "sync", lambda: None)


@pytest.fixture
def box(tmp_path):
    layout = flashed_box(tmp_path)
    with closing(Database(layout.records)) as database, database.write() as connection:
        connection.execute("CREATE TABLE patients AS SELECT 'P-1' AS code")
    return layout


def running_version(layout):
    package = layout.updates / "current/smearbox/__init__.py"
    return package.read_text() if package.exists() else "flashed"


def patients(layout):
    with closing(Database(layout.records)) as database, database.read() as connection:
        return [row["code"] for row in connection.execute("SELECT code FROM patients")]


def migrate_badly(layout):
    with closing(sqlite3.connect(Database(layout.records).path)) as connection:
        connection.executescript("DELETE FROM patients; PRAGMA user_version = 99")


def unpack(update, folder):
    unpack_update(io.BytesIO(update), KEY.public_key(), folder / "out")


def needs(layout, *libraries):
    described = layout.root / "application/smearbox-9.dist-info/METADATA"
    described.parent.mkdir(parents=True, exist_ok=True)
    described.write_text("".join(f"Requires-Dist: {library}\n" for library in ("click>=8.2", *libraries)))


def brings(layout, name, version):
    described = layout.root / f"application/{name}.dist-info/METADATA"
    described.parent.mkdir(parents=True, exist_ok=True)
    described.write_text(f"Name: {name}\nVersion: {version}\n")
    (layout.root / f"application/{name}.py").write_text(version)
    needs(layout, f"{name}=={version}")


def install(layout, version, healthy=lambda: True, programs=None):
    with helper_of(layout, programs or Programs(), healthy) as ask:
        ask(Action.UPDATE, io.BytesIO(update_file(layout.root, version)))


def test_a_healthy_update_is_kept_and_the_one_before_it_removed(box):
    install(box, "1")
    install(box, "2")
    assert (running_version(box), Releases(box).outcome, patients(box)) == ("2", UpdateOutcome.INSTALLED, ["P-1"])
    assert len([path for path in box.updates.iterdir() if path.is_dir() and not path.is_symlink()]) == 1


@pytest.mark.parametrize("former", ["flashed", "1"])
def test_an_unhealthy_update_goes_back_to_the_former_version_and_its_database(box, former):
    if former != "flashed":
        install(box, former)
    programs = Programs()
    install(box, "2", lambda: migrate_badly(box), programs)
    assert (running_version(box), Releases(box).outcome, patients(box)) == (former, UpdateOutcome.ROLLED_BACK, ["P-1"])
    assert programs.calls[-1] == "systemctl start smearbox.service"


def test_an_update_that_crashes_after_a_healthy_start_goes_back(box):
    invocations = itertools.count()
    install(box, "1", programs=lambda *command: str(next(invocations)))
    assert (running_version(box), Releases(box).outcome) == ("flashed", UpdateOutcome.ROLLED_BACK)


@pytest.mark.parametrize("healthy", [True, False])
def test_a_power_cut_at_any_step_leaves_one_whole_version_with_its_records(tmp_path, box, monkeypatch, healthy):
    class PowerCut(BaseException):
        pass

    def sync():
        if next(syncs) >= cut_at:
            raise PowerCut

    install(box, "former = 1")
    for cut_at in itertools.count():  # noqa: B007 (sync reads it)
        syncs, releases = itertools.count(), Releases(box)
        release = Updater(box, Programs()).unpack(io.BytesIO(update_file(tmp_path, "new = 1")))
        before = running_version(box)
        try:
            with monkeypatch.context() as failing:
                failing.setattr(os, "sync", sync)
                releases.begin_trial(release)
                releases.keep_trial() if healthy else (migrate_badly(box), releases.roll_back())
            break
        except PowerCut:
            Releases(box).undo_interrupted_trial()
            assert running_version(box) in (before, "new = 1" if healthy else before)
            assert patients(box) == ["P-1"]
    assert cut_at >= 6


def test_an_update_signed_by_someone_else_changes_nothing(box):
    programs = Programs()
    with helper_of(box, programs) as ask, pytest.raises(HelperError, match="not signed by"):
        ask(Action.UPDATE, update_file(box.root, key=Ed25519PrivateKey.generate()))
    assert not programs.calls and not list(box.updates.glob("release-*"))


@given(data=st.data())
def test_no_changed_or_shortened_update_is_unpacked(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("update")
    update = update_file(folder)
    at = data.draw(st.integers(0, len(update) - 1))
    changed = update[:at] + bytes([update[at] ^ data.draw(st.integers(1, 255))]) + update[at + 1 :]
    for damaged in (changed, update[:at], update + b"\0"):
        with pytest.raises(UpdateError):
            unpack(damaged, folder)
    assert not (folder / "out").exists()


def test_a_signed_file_without_the_application_or_past_the_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UpdateError, match="not a smearbox update"):
        unpack(sign_application(tmp_path, KEY), tmp_path)
    monkeypatch.setattr("smearbox.appliance.update_file.LARGEST_UNPACKED_BYTES", 10_000)
    with pytest.raises(UpdateError, match="too large"):
        unpack(update_file(tmp_path, "#" * 10_001), tmp_path)
    unpack(update_file(tmp_path, "#" * 10_000), tmp_path)


def test_an_endless_upload_is_refused_with_its_cause_and_leaves_nothing(box):
    with (
        helper_of(box, Programs()) as ask,
        Path("/dev/zero").open("rb") as zeros,
        pytest.raises(HelperError, match="large"),
    ):
        ask(Action.UPDATE, zeros)
    assert [path.name for path in box.updates.iterdir()] == ["lock"]


@pytest.mark.parametrize("free_bytes", [[LARGEST_BYTES - 1], [LARGEST_BYTES, 10]])
def test_a_full_card_refuses_an_update_before_anything_stops(box, monkeypatch, free_bytes):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free_bytes.pop(0)))
    programs = Programs()
    with pytest.raises(HelperError, match="too little room"):
        install(box, "version = 1", programs=programs)
    assert not programs.calls and not list(box.updates.glob("release-*"))


@pytest.mark.parametrize("library", ["new_library", "flask"])
def test_an_update_brings_its_libraries_and_they_go_back_with_it(box, library):
    for version, healthy in (("0.1", True), ("0.2", False)):
        brings(box, library, version)
        install(box, version, lambda healthy=healthy: healthy)
        assert (box.updates / f"current/{library}.py").read_text() == running_version(box) == "0.1"


@pytest.mark.parametrize(
    ("library", "advice"),
    [("no-such-library", "flash the new image"), ("numpy>=999.1", "flash the new image"), ("flask==0.1", "older than")],
)
def test_an_update_that_counts_on_a_library_which_the_card_lacks_is_refused_before_anything_stops(box, library, advice):
    needs(box, library)
    programs = Programs()
    with pytest.raises(HelperError, match=advice):
        install(box, "1", programs=programs)
    assert not programs.calls and running_version(box) == "flashed" and not list(box.updates.glob("release-*"))


@pytest.mark.parametrize("commit", ["98c2bea", "dba924b"])
def test_an_earlier_releases_own_code_refuses_an_update_and_says_what_to_do(tmp_path, commit):
    shown = subprocess.run(
        ["git", "show", f"{commit}:device/smearbox/appliance/update_file.py"],
        cwd=Path(__file__).parent,
        capture_output=True,
    )
    need(shown.stdout, "needs the repository's history")
    released = {}
    exec(shown.stdout, released)
    with pytest.raises(released["UpdateError"], match="Make a backup, and flash the new image"):
        released["unpack_update"](update_file(tmp_path), KEY.public_key(), tmp_path / "out")
    older = released["sign_application"](tmp_path / "application", KEY)
    with pytest.raises(UpdateError, match="older than the box's card"):
        unpack(older, tmp_path)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("action", "argument"),
    [("reboot", b""), (Action.SET_CLOCK, b"tomorrow"), (Action.SET_CLOCK, b"0"), (Action.SET_CLOCK, b"1800000000 -f")],
)
def test_the_helper_runs_nothing_for_a_request_that_is_not_on_its_list(box, action, argument):
    programs = Programs()
    with helper_of(box, programs) as ask, pytest.raises(HelperError):
        ask(action, argument)
    assert not programs.calls


def test_a_helper_that_is_not_there_gets_a_message(box):
    with pytest.raises(HelperError, match="did not answer"):
        ask_helper(box.helper_socket, Action.SHUT_DOWN, b"")

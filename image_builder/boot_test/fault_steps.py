"""Power cuts, a dead or frozen daemon, and updates good and bad."""

import random
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from image_builder.boot_test.guest import wait_for
from image_builder.boot_test.phone import NoAnswerError
from image_builder.boot_test.rig import FIELDS_PER_BOOT, POWER_CUTS, Rig, show
from image_builder.libraries import copy_application
from smearbox.appliance.releases import Outcome
from smearbox.appliance.update_file import sign_application

_NEW_VERSION = "99.0"
_MIGRATES_AND_CRASHES = """
import sqlite3
sqlite3.connect("/data/records/smearbox.sqlite").executescript("DELETE FROM fields; PRAGMA user_version = 99")
raise RuntimeError("This update crashes on purpose.")
"""


def power_cuts(rig: Rig) -> None:
    slide_id = rig.start_slide("POWER")
    chance = random.Random(1)
    acknowledged: set[str] = set()
    for boot in range(1, POWER_CUTS + 1):
        presses = _press_until_the_power_fails(rig, slide_id, chance)
        acknowledged |= {str(press["last"]["field"]) for press in presses if press["last"]["used"]}
        rig.start(boot)
        stored, last, now = (
            set(rig.query(f"SELECT id FROM fields WHERE slide_id = {slide_id}")),
            presses[-1]["slide"],
            rig.slide(),
        )
        pictures = set(
            rig.guest.shell("find /data/records/pictures -type f -size +0 -printf '%f\\n' | cut -c-32").split()
        )
        show(
            acknowledged
            and acknowledged <= stored
            and (
                now["fields"] == last["fields"] + 1
                or (now["fields"], now["counts"]) == (last["fields"], last["counts"])
            )
            and set(rig.query("SELECT picture FROM fields WHERE picture NOT NULL")) <= pictures
            and rig.query("PRAGMA integrity_check") == ["ok"],
            f"cut {boot}: all {len(acknowledged)} acknowledged fields are among the {len(stored)} stored, "
            "with their pictures, and the database is whole",
        )
        rig.phone.post(f"/api/slides/{slide_id}/identify")


def _press_until_the_power_fails(rig: Rig, slide_id: int, chance: random.Random) -> list[Any]:
    """The power fails at a random moment within a press's own duration of the second answer."""
    presses = []
    with suppress(NoAnswerError):
        for count in range(1, FIELDS_PER_BOOT + 1):
            began_s = time.monotonic()
            presses.append(rig.phone.post(f"/api/slides/{slide_id}/press"))
            if count == 2:
                cut = threading.Timer(chance.random() * (time.monotonic() - began_s), rig.guest.cut_power)
                cut.start()
    cut.join()
    return presses


def watchdog(rig: Rig) -> None:
    for signal, what, cause in (("KILL", "killed", "signal"), ("STOP", "frozen", "watchdog")):
        before = _daemon_process(rig)
        rig.guest.shell(f"kill -{signal} {before}")
        wait_for("a new daemon", lambda before=before: _daemon_process(rig) not in (before, "0"))  # type: ignore[misc]
        rig.sign_in()
        verdict = rig.guest.shell("journalctl -u smearbox -o cat | grep 'Failed with result' | tail -1")
        show(f"'{cause}'" in verdict, f"a {what} daemon came back ({verdict})")


def _daemon_process(rig: Rig) -> str:
    return rig.guest.shell("systemctl show -P MainPID smearbox")


def update(rig: Rig) -> None:
    rig.phone.post(f"/api/slides/{rig.start_slide('UPDATE')}/press")
    fields = rig.query("SELECT id FROM fields")
    good = _update_file(rig)
    tampered = good[:-100] + bytes([good[-100] ^ 1]) + good[-99:]
    before = _daemon_process(rig)
    refused = rig.phone.upload("/box/update", "update", tampered).status == 302
    unpacked = rig.guest.shell("find /data/updates -name 'release-*'")
    show(refused and not unpacked and _daemon_process(rig) == before, "an update with one bit changed was refused")
    for content, expected, what in (
        (good, Outcome.INSTALLED, "a good update"),
        (_update_file(rig, main=_MIGRATES_AND_CRASHES), Outcome.ROLLED_BACK, "one that empties a table and crashes"),
    ):
        show(rig.phone.upload("/box/update", "update", content).status == 202, f"{what} was taken")
        outcome = wait_for(
            "the update to end", lambda: rig.guest.shell("cat /data/updates/outcome 2> /dev/null || true")
        )
        rig.sign_in()
        runs_new_version = f"smearbox {_NEW_VERSION}" in rig.phone.send("GET", "/box").text
        show(
            outcome == expected and runs_new_version and rig.query("SELECT id FROM fields") == fields,
            f"it was {outcome}: the box runs version {_NEW_VERSION}, with all {len(fields)} fields",
        )


def _update_file(rig: Rig, main: str | None = None) -> bytes:
    with TemporaryDirectory() as scratch:
        application = Path(scratch)
        copy_application(application, _NEW_VERSION)
        if main:
            (application / "smearbox/__main__.py").write_text(main)
        return sign_application(application, rig.key)

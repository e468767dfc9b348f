"""Power cuts, a dead or frozen daemon, and updates good and bad."""

import random
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

from image_builder.base import remove_tree
from image_builder.boot_test.guest import wait_for
from image_builder.boot_test.phone import NoAnswerError
from image_builder.boot_test.rig import FIELDS_PER_BOOT, POWER_CUTS, BootRig
from image_builder.claims import show
from image_builder.libraries import copy_application
from smearbox.appliance.releases import UpdateOutcome
from smearbox.appliance.update_file import sign_application

_NEW_VERSION = "99.0"
_LIST_PICTURES = r"find /data/records/pictures -type f -size +0 -printf '%f\n' | cut -c-32"
_MIGRATES_AND_CRASHES = """
import sqlite3
sqlite3.connect("/data/records/smearbox.sqlite").executescript("DELETE FROM fields; PRAGMA user_version = 99")
raise RuntimeError("This update crashes on purpose.")
"""


def power_cuts(rig: BootRig) -> None:
    slide_id = rig.start_slide("POWER")
    chance = random.Random(1)
    acknowledged: set[str] = set()
    for boot in range(1, POWER_CUTS + 1):
        presses = _press_until_the_power_fails(rig, slide_id, chance)
        acknowledged |= {str(press["last"]["field"]) for press in presses if press["last"]["used"]}
        rig.start(boot)
        stored = set(rig.query(f"SELECT id FROM fields WHERE slide_id = {slide_id}"))
        told, now = presses[-1]["slide"], rig.slide()
        # The press that the power cut may have been stored, though its answer never came.
        agrees = now["fields"] == told["fields"] + 1 or all(now[key] == told[key] for key in ("fields", "counts"))
        pictures = set(rig.guest.shell(_LIST_PICTURES).split())
        has_pictures = set(rig.query("SELECT picture FROM fields WHERE picture NOT NULL")) <= pictures
        whole = rig.query("PRAGMA integrity_check") == ["ok"]
        show(
            acknowledged and acknowledged <= stored and has_pictures and whole,
            f"cut {boot}: all {len(acknowledged)} acknowledged fields are among the {len(stored)} stored, "
            "with their pictures, and the database is whole",
        )
        show(
            agrees,
            f"it had said {told['counts']} in {told['fields']} fields, and has {now['counts']} in {now['fields']}",
        )
        rig.phone.post(f"/api/slides/{slide_id}/identify")


def _press_until_the_power_fails(rig: BootRig, slide_id: int, chance: random.Random) -> list[Any]:
    """The power fails at a random moment within a press's own duration of the second answer."""
    press = partial(rig.phone.post, f"/api/slides/{slide_id}/press")
    presses = [press()]
    began_s = time.monotonic()
    presses.append(press())
    cut = threading.Timer(chance.random() * (time.monotonic() - began_s), rig.guest.cut_power)
    cut.start()
    with suppress(NoAnswerError):
        while len(presses) < FIELDS_PER_BOOT:
            presses.append(press())
    cut.join()
    return presses


def watchdog(rig: BootRig) -> None:
    for signal, what, cause in (("KILL", "killed", "signal"), ("STOP", "frozen", "watchdog")):
        before = _daemon_process(rig)
        rig.guest.shell(f"kill -{signal} {before}")
        rig.guest.shell(f"while kill -0 {before} 2> /dev/null; do sleep 2; done")
        rig.sign_in()
        verdict = rig.guest.shell("journalctl -u smearbox -o cat | grep 'Failed with result' | tail -1")
        show(f"'{cause}'" in verdict and _daemon_process(rig) != before, f"a {what} daemon came back ({verdict})")


def _daemon_process(rig: BootRig) -> str:
    return rig.guest.shell("systemctl show -P MainPID smearbox")


def update(rig: BootRig) -> None:
    rig.phone.post(f"/api/slides/{rig.start_slide('UPDATE')}/press")
    fields = rig.query("SELECT id FROM fields")
    good = _good_update(rig)
    tampered = good[:-100] + bytes([good[-100] ^ 1]) + good[-99:]
    before = _daemon_process(rig)
    refused = rig.phone.upload("/box/update", "update", tampered).status == 302
    unpacked = rig.guest.shell("find /data/updates -name 'release-*'")
    show(refused and not unpacked and _daemon_process(rig) == before, "an update with one bit changed was refused")
    for content, expected, what in (
        (good, UpdateOutcome.INSTALLED, "a good update"),
        (_crashing_update(rig), UpdateOutcome.ROLLED_BACK, "one that empties a table and crashes"),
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


def _good_update(rig: BootRig) -> bytes:
    application = rig.folder / "good-update"
    remove_tree(application)
    copy_application(application, _NEW_VERSION)
    return sign_application(application, rig.key)


def _crashing_update(rig: BootRig) -> bytes:
    package = rig.folder / "crashing-update/smearbox"
    package.mkdir(parents=True, exist_ok=True)
    (package / "__init__.py").write_text(_MIGRATES_AND_CRASHES)
    return sign_application(package.parent, rig.key)

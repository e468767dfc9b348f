"""Reaching a new version: updates good and bad, with libraries that the card lacks, and an older box's backup."""

import json
import random
import re
from pathlib import Path
from typing import Any

from image_builder.base import remove_tree
from image_builder.boot_test.guest import wait_for
from image_builder.boot_test.rig import BootRig
from image_builder.claims import show
from image_builder.libraries import PROJECT, install_wheels, locked_wheels
from image_builder.update import gather_update
from smearbox.appliance.releases import UpdateOutcome
from smearbox.appliance.update_file import LARGEST_BYTES, sign_application

_NEW_VERSION = "99.0"
# Small, and made of machine code, which cannot be loaded from where nothing may be run.
_NEW_LIBRARY, _NEWER_LIBRARY = "xxhash==3.5.0", "xxhash==3.6.0"
_REPLACED_LIBRARY = "opencv-python-headless"
_RELEASED = PROJECT / "tests/released/0.2.0"
_RELEASED_ADMINISTRATOR = {"name": "Ama", "pin": "2580"}
_MIGRATES_AND_CRASHES = """
import sqlite3
sqlite3.connect("/data/records/smearbox.sqlite").executescript("DELETE FROM fields; PRAGMA user_version = 99")
raise RuntimeError("This update crashes on purpose.")
"""


def update(rig: BootRig) -> None:
    rig.phone.post(f"/api/slides/{rig.start_slide('UPDATE')}/press")
    fields = rig.query("SELECT id FROM fields")
    good, crashing = _good_update(rig), sign_application(_gathered(rig, _MIGRATES_AND_CRASHES, _NEWER_LIBRARY), rig.key)
    tampered = crashing[:-100] + bytes([crashing[-100] ^ 1]) + crashing[-99:]
    before = rig.daemon_process()
    refused = rig.phone.upload("/box/update", "update", tampered).status == 302
    unpacked = rig.guest.shell("find /data/updates -name 'release-*'")
    show(refused and not unpacked and rig.daemon_process() == before, "an update with one bit changed was refused")
    for content, expected, what in (
        (good, UpdateOutcome.INSTALLED, f"a good update of {len(good) >> 20} MiB, with {_NEW_LIBRARY},"),
        (crashing, UpdateOutcome.ROLLED_BACK, f"one with {_NEWER_LIBRARY} that empties a table and crashes"),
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
        _runs_the_good_updates_libraries(rig)
    mounts = rig.guest.shell(f"findmnt --task {rig.daemon_process()} -no OPTIONS --target /data/records")
    show("noexec" in mounts, "nothing can be run from where the daemon can write")
    show(_NEW_VERSION in rig.guest.shell("/usr/local/bin/smearbox --version"), "the console runs the update too")


def _runs_the_good_updates_libraries(rig: BootRig) -> None:
    release = rig.guest.shell("realpath /data/updates/current")
    loaded = rig.guest.shell(f"grep -o '{release}/[^/]*/' /proc/{rig.daemon_process()}/maps | sort -u")
    version = rig.guest.shell(f"cd {release}; echo xxhash-*.dist-info").removesuffix(".dist-info").replace("-", "==")
    show(
        "/xxhash/" in loaded and "/cv2/" in loaded and version == _NEW_LIBRARY,
        f"the daemon has loaded the update's {version}, and its OpenCV in place of the card's",
    )


def _good_update(rig: BootRig) -> bytes:
    largest = [entry for wheel, entry in locked_wheels().items() if wheel.startswith(_REPLACED_LIBRARY)]
    folder = _gathered(rig, "\nimport xxhash\n", _NEW_LIBRARY, *largest)
    # Up to the limit, which the smallest board's memory has to bear.
    spare_bytes = LARGEST_BYTES - len(sign_application(folder, rig.key)) - 2**20
    (folder / "ballast").write_bytes(random.Random(1).randbytes(spare_bytes))
    return sign_application(folder, rig.key)


def _gathered(rig: BootRig, at_import: str, *libraries: str) -> Path:
    folder = rig.folder / "update"
    remove_tree(folder)
    gather_update(folder, locked_wheels(), _NEW_VERSION)
    # pip wants hashes for all of a file's entries, or for none.
    for entry in libraries:
        install_wheels([entry], folder)
    with (folder / "smearbox/__init__.py").open("a") as package:
        package.write(at_import)
    return folder


def restore(rig: BootRig) -> None:
    phone = rig.phone
    checked = phone.upload("/administration/backup/restore", "backup", (_RELEASED / "backup-small.tar.gz").read_bytes())
    show(checked.status == 302, "the box took a backup that release 0.2.0 wrote")
    key = re.findall(r'name="key" value="(\w+)"', phone.send("GET", "/administration/backup/confirm").text)[0]
    phone.send("POST", "/administration/backup/confirm", f"key={key}".encode(), "application/x-www-form-urlencoded")
    rig.administrator = _RELEASED_ADMINISTRATOR
    rig.sign_in()
    then = json.loads((_RELEASED / "examinations.json").read_text())
    now = [phone.get(f"/api/examinations/{each['serial']}") for each in then]
    show(
        list(map(_summary, now)) == list(map(_summary, then)),
        f"its own administrator signed in, and found all {len(then)} examinations with their fields and results",
    )


def _summary(examination: Any) -> object:
    results = [
        (result["outcome"], result["density"] and result["density"]["per_ul"]) for result in examination["results"]
    ]
    return examination["patient_code"], results, [slide["fields"] for slide in examination["slides"]]

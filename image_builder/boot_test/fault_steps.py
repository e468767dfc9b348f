"""Power cuts, and a dead or frozen daemon."""

import random
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

from image_builder.boot_test.phone import NoAnswerError
from image_builder.boot_test.rig import FIELDS_PER_BOOT, POWER_CUTS, BootRig
from image_builder.claims import show

_LIST_PICTURES = r"find /data/records/pictures -type f -size +0 -printf '%f\n' | cut -c-32"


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
        before = rig.daemon_process()
        rig.guest.shell(f"kill -{signal} {before}")
        rig.guest.shell(f"while kill -0 {before} 2> /dev/null; do sleep 2; done")
        rig.sign_in()
        verdict = rig.guest.shell("journalctl -u smearbox -o cat | grep 'Failed with result' | tail -1")
        show(f"'{cause}'" in verdict and rig.daemon_process() != before, f"a {what} daemon came back ({verdict})")

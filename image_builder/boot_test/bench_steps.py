"""Counting on the emulated box: real fields, the button, the pedal, the camera and the clock."""

import json
import re
import sys
from datetime import datetime, timedelta, timezone

from image_builder.boot_test.guest import wait_for
from image_builder.boot_test.rig import FIELDS_PER_BOOT, BootRig
from image_builder.claims import show
from image_builder.tools import output_of
from smearbox.exam.terms import Film

_TOLERANCE = 0.02
_PLUG_IN_CAMERA = "modprobe vivid n_devs=1 node_types=0x1 num_inputs=1 input_types=0x0; udevadm settle"
_AWAIT_BEEP = """(
until read led < sim_gpio1/value && read buzzer < sim_gpio2/value && [ $led$buzzer = 11 ]; do sleep 0.1; done
touch /tmp/beeped
) > /dev/null 2>&1 &"""


def clock(rig: BootRig) -> None:
    now = datetime.now(timezone(timedelta(hours=3)))
    offered = rig.phone.post("/api/clock", time=now.isoformat())
    show(not offered["trusted"], f"a new box believes it is {rig.guest.shell('date -I')}, and does not trust that")
    confirmed = rig.phone.post("/api/clock", time=now.isoformat(), confirmed=True)
    ahead_s = int(rig.guest.shell("date +%s")) - now.timestamp()
    show(confirmed["trusted"] and -1 <= ahead_s < 120, "the root helper set the clock to a signed-in phone's time")


def counting(rig: BootRig) -> None:
    slide_id = rig.start_slide("COUNT")
    for _ in range(FIELDS_PER_BOOT):
        on_box = rig.phone.post(f"/api/slides/{slide_id}/press")["slide"]
    scan = ("scan", rig.fields(0), "--film", "thick", "--um-per-px", str(rig.um_per_px), "--json")
    on_host = json.loads(output_of(sys.executable, "-m", "smearbox", *scan).splitlines()[-1])
    machine = rig.guest.shell("uname -m")
    show(on_box["fields"] == on_host["fields"] > 0, f"the {machine} daemon read {on_box['fields']} real fields")
    for label in ("parasite", "wbc"):
        box, host = on_box["counts"][label], on_host["counts"][label]
        show(host and abs(box - host) <= _TOLERANCE * host, f"{label}: {box} on the box, {host} by this machine's scan")


def operators(rig: BootRig) -> None:
    table = rig.guest.shell("/usr/local/bin/smearbox bench --operators")
    rows = re.findall(r"(?m)^\| (thick|thin) `(\w+)` +\| +(\d+) +\| (.*?) +\| (.*?) +\|$", table)
    show(len(rows) == len(Film), "both bundles load on aarch64")
    for film, bundle, count, int8, delegated in rows:
        show(
            int8 == delegated == "all",
            f"{film} bundle {bundle}: of {count} operators, {int8} are INT8, and XNNPACK takes {delegated}",
        )


def button(rig: BootRig) -> None:
    # The new slide may have displaced one that was being counted, and the button then waits for the reader's word.
    rig.start_slide("BUTTON")

    def reaches(fields: int) -> bool:
        return wait_for(f"{fields} fields", lambda: bool(rig.slide()["fields"] == fields), 600)

    rig.press_button()
    show(reaches(1), "a simulated GPIO edge counted a field")
    rig.gpio_lines(_AWAIT_BEEP)
    rig.press_button(hold_s=2.5)
    show(reaches(0), "a long press undid it")
    show(
        wait_for("a beep", lambda: rig.guest.shell("find /tmp -name beeped"), 60), "the LED and buzzer lines went high"
    )
    rig.guest.monitor("device_add usb-kbd,id=pedal")
    held = "ls -l /proc/$(systemctl show -P MainPID smearbox)/fd | grep /dev/input || true"
    wait_for("the daemon to take the pedal", lambda: rig.guest.shell(held), 600)
    rig.guest.monitor("sendkey b 300")
    show(reaches(1), "a USB pedal, plugged in meanwhile, counted a field")
    rig.guest.monitor("device_del pedal")


def camera(rig: BootRig) -> None:
    rig.guest.shell(_PLUG_IN_CAMERA)
    rig.restart_daemon(f"--camera usb:0 --um-per-px {rig.um_per_px}")
    picture = wait_for("a live picture", lambda: rig.phone.send("GET", "/api/live.jpg").text)
    show("JFIF" in picture[:20], "a virtual V4L2 camera gives the sandboxed daemon frames")
    slide_id = rig.start_slide("CAMERA")
    attempt = rig.phone.post(f"/api/slides/{slide_id}/press")["last"]
    show(not attempt["used"], f"a press took its colour bars, and set them aside: {attempt['text']}")
    driver = "/sys/bus/platform/drivers/vivid"
    rig.guest.shell(f"echo vivid.0 > {driver}/unbind")
    fault = wait_for("a camera fault", lambda: rig.phone.health().get("camera", "ok").removeprefix("ok"), 600)
    show(fault, f"unplugged, it is reported as '{fault}'")
    rig.guest.shell("for _ in $(seq 30); do rmmod vivid && break; sleep 1; done")
    rig.guest.shell(_PLUG_IN_CAMERA)
    show(
        wait_for("the camera", lambda: rig.phone.health().get("camera") == "ok", 600), "plugged in again, it came back"
    )

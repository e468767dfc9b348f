"""The running box that the steps share, with the hand that presses its button."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from image_builder.boot_test.guest import Guest, source_drop_in, wait_for
from image_builder.boot_test.phone import ScriptedPhone
from image_builder.claims import show
from image_builder.tools import BuildError, output_of
from smearbox.hardware.gpio import BUTTON_LINE, BUZZER_LINE, LED_LINE
from smearbox.reading.files.finding import list_sources
from smearbox.station.office.button_proofs import PRESSES_NEEDED

POWER_CUTS = 5
FIELDS_PER_BOOT = 5
HEALTHY = {"camera": "ok", "model": "ok", "storage": "ok"}

# A folder camera stops at its end, and three steps take fields from the first boot's, each for a slide of its own.
_SHOWINGS = 4
_ADMINISTRATOR = {"name": "Boot test", "pin": "493817"}
_SIMULATED_LINES = "/sys/devices/platform/gpio-sim.0/gpiochip*"
_PLUG_IN_HEADER = f"""
modprobe gpio-sim; cd /sys/kernel/config/gpio-sim
mkdir -p header/bank/line0 header/bank/line1 header/bank/line2; cd header; echo 3 > bank/num_lines
echo {BUTTON_LINE} > bank/line0/name; echo {LED_LINE} > bank/line1/name; echo {BUZZER_LINE} > bank/line2/name
echo 1 > live
"""


class BootRig:
    def __init__(self, image: Path, folder: Path, key: Ed25519PrivateKey, fields: Path, um_per_px: float) -> None:
        self.image, self.folder, self.key, self.um_per_px = image, folder, key, um_per_px
        self.fields_disk = _fields_disk(list_sources(fields), folder)
        self.guest = Guest(image, folder / "first", fields_disk=self.fields_disk)
        self.phone = ScriptedPhone(self.guest.port)
        self.administrator = _ADMINISTRATOR
        self._header_plugged_in = self._has_administrator = False

    def fields(self, boot: int) -> Path:
        return self.folder / "fields" / str(boot)

    def source(self, boot: int) -> str:
        return f"--camera /mnt/{boot} --um-per-px {self.um_per_px}"

    def start(self, boot: int = 0) -> None:
        """Each boot shows other fields, as a stage would that had been moved on."""
        self.guest.power_on(self.source(boot))
        self._header_plugged_in = False
        self.sign_in()

    def restart_daemon(self, source: str) -> None:
        self.guest.shell(
            "cd /run/systemd/system; mkdir -p smearbox.service.d\n"
            f"printf '{source_drop_in(source)}' > smearbox.service.d/zz-source.conf\n"
            "systemctl daemon-reload; systemctl restart smearbox"
        )
        self.sign_in()

    def sign_in(self) -> None:
        wait_for("a healthy daemon", lambda: self.phone.health() == HEALTHY)
        self.phone.token = ""
        if not self._has_administrator:
            self._plug_in_header()
            claim = self.phone.post("/api/first-use", **self.administrator)["claim"]
            self.press_button(times=PRESSES_NEEDED)
            self._has_administrator = "token" in self.phone.post(f"/api/first-use/{claim}")
            show(self._has_administrator, f"{PRESSES_NEEDED} presses of the GPIO button make the first administrator")
        self.phone.token = self.phone.post("/api/sign-in", **self.administrator)["token"]

    def daemon_process(self) -> str:
        return self.guest.shell("systemctl show -P MainPID smearbox")

    def press_button(self, *, times: int = 1, hold_s: float = 0.2) -> None:
        self._plug_in_header()
        self.guest.shell(
            f"cd {_SIMULATED_LINES}/sim_gpio0; for _ in $(seq {times}); do\n"
            f"echo pull-down > pull; sleep {hold_s}; echo pull-up > pull; sleep 0.3; done"
        )

    def gpio_lines(self, script: str) -> str:
        return self.guest.shell(f"cd {_SIMULATED_LINES}; {script}")

    def start_slide(self, code: str) -> int:
        slide_id = int(self.phone.post("/api/examinations", patient_code=code, film="thick")["slides"][0]["id"])
        self.phone.post(f"/api/slides/{slide_id}/identify")
        return slide_id

    def slide(self) -> Any:
        """The slide on the stage."""
        return self.phone.get("/api/bench")["slide"]

    def query(self, statement: str) -> list[str]:
        """The first column of each row, read as the daemon's user so that no file of root's is left there."""
        script = (
            "import sqlite3\n"
            f"for row in sqlite3.connect('/data/records/smearbox.sqlite').execute('{statement}'): print(row[0])"
        )
        return self.guest.shell(f'setpriv --reuid smearbox python3 -c "{script}"').split()

    def _plug_in_header(self) -> None:
        if not self._header_plugged_in:
            self.guest.shell(_PLUG_IN_HEADER)
            # The daemon turns the line's pull-up on when it has found it.
            wait_for("the daemon to take the button", lambda: self.gpio_lines("cat sim_gpio0/pull") == "pull-up")
            self._header_plugged_in = True


def _fields_disk(fields: Sequence[Path], folder: Path) -> Path:
    needed = FIELDS_PER_BOOT * (POWER_CUTS + 1)
    if len(fields) < needed:
        raise BuildError(f"The test needs {needed} different fields, and there are {len(fields)}.")
    for index, field in enumerate(fields[:: len(fields) // needed][:needed]):
        scanned, shown = (folder / part / str(index // FIELDS_PER_BOOT) for part in ("fields", "camera"))
        scanned.mkdir(parents=True, exist_ok=True)
        shown.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(field, scanned / field.name)
        for showing in range(_SHOWINGS):
            (shown / f"{showing}-{field.name}").hardlink_to(scanned / field.name)
    output_of("mke2fs", "-q", "-t", "ext4", "-L", "fields", "-d", folder / "camera", folder / "fields.img", "512M")
    return folder / "fields.img"

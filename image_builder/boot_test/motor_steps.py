"""A motor board on a serial port. The board is the tests' fake, on this machine, behind an emulated USB adapter."""

import runpy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from image_builder.boot_test.guest import wait_for
from image_builder.boot_test.rig import BootRig
from image_builder.claims import show
from image_builder.libraries import PROJECT

_SCANNED_FIELDS = 3
_PORT, _OTHER_PORT = "/dev/ttyUSB0", "/dev/ttyUSB1"
_UART = "/dev/ttyAMA0"
# What a new start would do, without the wait.
_SET_MOTORS = """
rm -f /run/smearbox-box/motors.env /run/udev/rules.d/*motors*; udevadm control --reload
find /dev -name 'tty[AU]*' | xargs chgrp dialout; mount -o remount,rw /boot/firmware
sed -i 's|^motors = .*|motors = {motors}|' /boot/firmware/smearbox.txt; mount -o remount,ro /boot/firmware
systemctl restart smearbox-setup
"""
# As the daemon's user, with its groups, and in its control group, which is where systemd restricts devices.
_OPENS = """
echo $$ > /sys/fs/cgroup/system.slice/smearbox.service/cgroup.procs
groups=$(sed -n 's/^Groups:\\s*//p' /proc/$(systemctl show -P MainPID smearbox)/status | xargs | tr ' ' ,)
for port in {ports}; do
    setpriv --reuid smearbox --regid smearbox --groups $groups \\
        dd if=$port iflag=nonblock,noctty count=0 2> /dev/null && echo $port
done; true
"""


def serial_port(rig: BootRig) -> None:
    def opened() -> list[str]:
        return rig.guest.shell(_OPENS.format(ports=f"{_PORT} {_OTHER_PORT} {_UART} /dev/vda")).split()

    with _named(rig, _PORT), _plugged_in(rig, _PORT), _plugged_in(rig, _OTHER_PORT):
        show(opened() == [_PORT], f"of three serial ports and the card, the sandbox opens only {_PORT}")
        lasting_name = rig.guest.shell(f"find -L /dev/serial/by-id -samefile {_OTHER_PORT}")
        for name, port in ((lasting_name, _OTHER_PORT), (_UART, _UART)):
            rig.guest.shell(_SET_MOTORS.format(motors=f"grbl:{name}"))
            show(opened() == [port], f"with {name} named while it is plugged in, it opens only that")


def scan(rig: BootRig) -> None:
    """The daemon's simulated microscope follows the steps that the board reports."""
    with _named(rig, _PORT), _plugged_in(rig, _PORT) as board:
        rig.restart_daemon("--camera sim")
        rig.phone.post(f"/api/slides/{rig.start_slide('SCAN')}/autoscan", on=True)
        bench = wait_for("a scan", lambda: _bench_once(rig, lambda slide: slide["fields"] >= _SCANNED_FIELDS))
        fields, jogs = bench["slide"]["fields"], sum(line.startswith("$J=") for line in board.heard)
        show(
            fields >= _SCANNED_FIELDS and jogs,
            f"the motors set themselves up, and scanned {fields} fields in {jogs} moves: {bench['motors']}",
        )
    after = wait_for("the scan to stop", lambda: _bench_once(rig, lambda slide: False))
    show(
        after["motors"]["fault"] and after["slide"]["fields"] >= fields,
        f"a pulled cable stopped it, and its fields are kept: {after['motors']}",
    )


def _bench_once(rig: BootRig, reached: Callable[[Any], bool]) -> Any:
    """The bench if its slide has got that far, or the scan has ended."""
    bench = rig.phone.get("/api/bench")
    return bench if reached(bench["slide"]) or not bench["slide"]["scanning"] else None


@contextmanager
def _named(rig: BootRig, port: str) -> Iterator[None]:
    """Only for a while, since with motors the button starts a scan."""
    rig.guest.shell(_SET_MOTORS.format(motors=f"grbl:{port}"))
    try:
        yield
    finally:
        rig.guest.shell(_SET_MOTORS.format(motors=""))


@contextmanager
def _plugged_in(rig: BootRig, port: str) -> Iterator[Any]:
    name = port.removeprefix("/dev/")
    with runpy.run_path(str(PROJECT / "tests/motor_boards.py"))["FakeGrbl"]() as board:
        rig.guest.monitor(f"chardev-add serial,id={name},path={board.path}")
        rig.guest.monitor(f"device_add usb-serial,id={name},chardev={name}")
        try:
            wait_for(port, lambda: rig.guest.shell(f"find /dev -name {name}; udevadm settle"), 300)
            yield board
        finally:
            rig.guest.monitor(f"device_del {name}")
            wait_for(f"{port} to go", lambda: not rig.guest.shell(f"find /dev -name {name}"), 300)
            rig.guest.monitor(f"chardev-remove {name}")

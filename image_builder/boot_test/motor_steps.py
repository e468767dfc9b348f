"""A motor board on a serial port. The board is the tests' fake, on this machine, behind an emulated USB adapter."""

import runpy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from image_builder.boot_test.guest import wait_for
from image_builder.boot_test.rig import MOTORS_PORT, BootRig
from image_builder.claims import show
from image_builder.libraries import PROJECT

_OTHER_PORT = "/dev/ttyUSB1"
_CONSOLE = "/dev/ttyAMA0"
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
    with _plugged_in(rig, MOTORS_PORT), _plugged_in(rig, _OTHER_PORT):
        opened = rig.guest.shell(_OPENS.format(ports=f"{MOTORS_PORT} {_OTHER_PORT} {_CONSOLE} /dev/vda")).split()
    show(opened == [MOTORS_PORT], f"of three serial ports and the card, the sandbox opens the named one: {opened}")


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

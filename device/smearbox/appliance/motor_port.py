"""Letting the daemon reach the serial port that smearbox.txt names.

Its unit allows serial ports as a kind, since a board may be plugged in at any time. But every port belongs to a group
that the daemon is not in, and a udev rule hands it the named one.
"""

from smearbox.appliance.layout import DAEMON_USER, BoxLayout
from smearbox.appliance.system import Run


def grant_motor_port(layout: BoxLayout, motors: str, run: Run) -> None:
    """`motors` has met its setting's rule, so it holds no quote, space or wildcard."""
    device = motors.partition(":/dev/")[2]
    named = f'{"SYMLINK" if "/" in device else "KERNEL"}=="{device}"'
    layout.motors_option.write_text(f'MOTORS="--motors {motors}"\n')
    layout.motors_rule.parent.mkdir(parents=True, exist_ok=True)
    layout.motors_rule.write_text(f'SUBSYSTEM=="tty", {named}, GROUP="{DAEMON_USER}", MODE="0660"\n')
    run("udevadm", "control", "--reload")
    run("udevadm", "trigger", "--settle", "--subsystem-match=tty", "--sysname-match=tty[AU]*")

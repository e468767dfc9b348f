"""The machine that the daemon runs on: somebody's laptop, or the box with systemd's watchdog."""

import logging
import os
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol
from zoneinfo import ZoneInfo

from smearbox.appliance.clock import BoxClock
from smearbox.appliance.helper_client import AskHelper, ask_helper
from smearbox.appliance.layout import BoxLayout
from smearbox.appliance.provisioning.boot_file import read_settings
from smearbox.appliance.releases import Releases
from smearbox.appliance.storage import volatile_reason
from smearbox.hardware.button import Button
from smearbox.hardware.clock import Clock, SystemClock
from smearbox.hardware.feedback import Feedback, TerminalFeedback
from smearbox.hardware.keyboard import KeyboardButton, is_own_terminal
from smearbox.hardware.pedal import UsbPedal

log = logging.getLogger(__name__)

_STDIN = 0
_FEED_EVERY_S = 2.0
_STALLED_S = 30.0


class Host(Protocol):
    @property
    def clock(self) -> Clock: ...

    @property
    def language(self) -> str | None: ...

    def buttons(self) -> list[Button]: ...

    def feedback(self) -> Feedback: ...

    def storage_fault(self, data_dir: Path) -> str | None:
        """Why nothing may be recorded in `data_dir`, or None."""

    def ready(self) -> None:
        """Call once the page's port is bound."""

    def progress(self, loop: str = "station") -> None:
        """Call on every turn of each working loop, idle or not."""


class Laptop:
    clock = SystemClock()
    language = None

    def buttons(self) -> list[Button]:
        """A USB pedal types into the terminal, like any keyboard."""
        return [KeyboardButton(_STDIN)] if is_own_terminal(_STDIN) else []

    def feedback(self) -> Feedback:
        return TerminalFeedback(sys.stdout)

    def storage_fault(self, data_dir: Path) -> str | None:
        return None

    def ready(self) -> None:
        """Nothing supervises the daemon."""

    def progress(self, loop: str = "station") -> None:
        """Nothing supervises the daemon."""


class Box:
    def __init__(self, layout: BoxLayout, ask_helper: AskHelper, *, notify_socket: str | None = None) -> None:
        self.layout = layout
        self.ask_helper = ask_helper
        self.releases = Releases(layout)
        self.settings = read_settings(layout.public_settings).settings
        self.language = self.settings.language or None
        zone = self.settings.time_zone
        self.clock = BoxClock(layout, ask_helper, zone=ZoneInfo(zone) if zone else None)
        self._notify_socket = notify_socket
        self._watchdog = Watchdog(partial(self._notify, "WATCHDOG=1"))

    def buttons(self) -> list[Button]:
        from smearbox.hardware.gpio import GpioButton  # gpiod exists only on Linux.

        return [GpioButton(), UsbPedal()]

    def feedback(self) -> Feedback:
        from smearbox.hardware.gpio import GpioFeedback

        return GpioFeedback()

    def storage_fault(self, data_dir: Path) -> str | None:
        return volatile_reason(data_dir, self.layout.data)

    def ready(self) -> None:
        self._notify("READY=1")

    def progress(self, loop: str = "station") -> None:
        self._watchdog.progress(loop)

    def _notify(self, state: str) -> None:
        if self._notify_socket:
            notify(self._notify_socket, state)


def open_host(*, appliance: bool) -> Host:
    if not appliance:
        return Laptop()
    layout = BoxLayout()
    return Box(layout, partial(ask_helper, layout.helper_socket), notify_socket=os.environ.get("NOTIFY_SOCKET"))


def notify(address: str, state: str) -> None:
    """Tell systemd a state, as sd_notify(3) does. An address that starts with @ is in the abstract namespace."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)
    except OSError as error:
        log.warning("systemd could not be told %s: %s", state, error)


class Watchdog:
    """A watchdog that is fed only while every loop that has reported still turns. It has no thread to hide a hang."""

    def __init__(self, feed: Callable[[], None], *, now_s: Callable[[], float] = time.monotonic) -> None:
        self._feed = feed
        self._now_s = now_s
        self._turned_at_s: dict[str, float] = {}
        self._fed_at_s = -_FEED_EVERY_S

    def progress(self, loop: str) -> None:
        self._turned_at_s[loop] = now_s = self._now_s()
        if now_s - self._fed_at_s >= _FEED_EVERY_S and now_s - min(self._turned_at_s.copy().values()) < _STALLED_S:
            self._fed_at_s = now_s
            self._feed()

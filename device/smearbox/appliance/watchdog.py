"""Telling systemd that the daemon is up, and that it is still getting work done."""

import logging
import socket
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

_FEED_EVERY_S = 2.0
_STALLED_S = 30.0


def notify(address: str, state: str) -> None:
    """sd_notify(3). An address that starts with @ is in the abstract namespace."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)
    except OSError as error:
        log.warning("systemd could not be told %s: %s", state, error)


class Watchdog:
    """Fed only while every loop that has ever reported is still turning. It has no thread of its own to hide a hang."""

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

"""Trying an update, as root: stop the daemon, switch, and go back unless it comes up healthy."""

import compileall
import json
import logging
import shutil
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from smearbox.appliance.layout import DAEMON_UNIT, BoxLayout
from smearbox.appliance.releases import Releases
from smearbox.appliance.system import ProgramError, Run
from smearbox.appliance.update_file import unpack_update

log = logging.getLogger(__name__)

_PROBATION_S = 20.0
_LONGEST_WAIT_S = 120.0


def daemon_is_healthy(port: int = 80) -> bool:
    """The camera is left out: an unplugged one is no fault of the update."""
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", "/healthz")
        health = json.load(connection.getresponse())
        return bool(health["model"] == health["storage"] == "ok")
    except (OSError, HTTPException, ValueError, KeyError):
        return False
    finally:
        connection.close()


class Updater:
    def __init__(
        self,
        layout: BoxLayout,
        run: Run,
        *,
        healthy: Callable[[], bool] = daemon_is_healthy,
        probation_s: float = _PROBATION_S,
        longest_wait_s: float = _LONGEST_WAIT_S,
    ) -> None:
        self._layout = layout
        self._releases = Releases(layout)
        self._run = run
        self._healthy = healthy
        self._probation_s = probation_s
        self._longest_wait_s = longest_wait_s

    def unpack(self, update: IO[bytes]) -> Path:
        """Verify an update and unpack it, beside the running application."""
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self._layout.update_key.read_text()))
        release = self._releases.new_folder()
        try:
            unpack_update(update, key, release)
        except BaseException:
            shutil.rmtree(release)
            raise
        return release

    def switch_to(self, release: Path) -> None:
        # The daemon cannot write here, and would otherwise compile everything again at each start.
        compileall.compile_dir(release, quiet=2)
        self._systemctl("stop")
        try:
            self._releases.begin_trial(release)
            if self._comes_up_healthy():
                self._releases.keep_trial()
        finally:
            if self._releases.on_trial:
                log.error("The update did not come up healthy. Going back.")
                self._systemctl("stop")
                self._releases.roll_back()
            self._systemctl("start")

    def _comes_up_healthy(self) -> bool:
        """Whether the daemon starts, and then stays healthy through its probation without being restarted."""
        try:
            self._systemctl("start")
        except ProgramError:
            return False
        started = self._invocation()
        began_s = unhealthy_at_s = time.monotonic()
        while time.monotonic() - began_s < self._longest_wait_s and self._invocation() == started:
            if not self._healthy():
                unhealthy_at_s = time.monotonic()
            elif time.monotonic() - unhealthy_at_s >= self._probation_s:
                return True
            time.sleep(self._probation_s / 10)
        return False

    def _invocation(self) -> str:
        return self._systemctl("show", "--property=InvocationID")

    def _systemctl(self, *arguments: str) -> str:
        return self._run("systemctl", *arguments, DAEMON_UNIT)

"""The root helper. systemd starts one for each connection to its socket, which only the daemon's user can open.

A request is an action's name on one line, then its argument up to the end of the stream. The answer is one line of
JSON. The helper always runs the flashed application, so no update can change what root does.
"""

import fcntl
import json
import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, BinaryIO

from smearbox.appliance.helper_client import Action, HelperError
from smearbox.appliance.layout import BoxLayout
from smearbox.appliance.provisioning.box_settings import checked_changes
from smearbox.appliance.releases import Releases
from smearbox.appliance.system import Run, run
from smearbox.appliance.update_file import LARGEST_BYTES, TOO_LARGE, UpdateError, require_room
from smearbox.appliance.updater import Updater
from smearbox.errors import SmearboxError
from smearbox.records.durable import write_durably
from smearbox.translations import N_

_LONGEST_LINE = 32
_LARGEST_SETTINGS_BYTES = 4096
_PLAUSIBLE_TIMES_S = range(1_700_000_000, 4_100_000_000)


def answer(request: BinaryIO, reply: BinaryIO, layout: BoxLayout, run: Run, updater: Updater) -> None:
    with ExitStack() as held:
        try:
            afterwards = _accept(request, layout, run, updater, held)
        except (SmearboxError, OSError) as error:
            _send(reply, str(error))
            return
        _send(reply, None)
        afterwards()


def _accept(request: BinaryIO, layout: BoxLayout, run: Run, updater: Updater, held: ExitStack) -> Callable[[], object]:
    """Check the request, and return the part that stops the daemon, which has to wait for the answer to be sent."""
    match request.readline(_LONGEST_LINE).strip().decode(errors="replace"):
        case Action.SET_CLOCK:
            seconds = request.read(_LONGEST_LINE)
            if not seconds.isdigit() or int(seconds) not in _PLAUSIBLE_TIMES_S:
                raise HelperError(N_("That date cannot be right. Correct the phone's clock."))
            run("date", f"--set=@{int(seconds)}")
            return lambda: None
        case Action.SHUT_DOWN:
            # The pause lets the page that says when to unplug reach the phone.
            return lambda: run(
                "systemd-run", "--on-active=3", "--timer-property=AccuracySec=1", "systemctl", "poweroff"
            )
        case Action.UPDATE:
            _lock_updates(layout, held)
            # On the card, where memory is spared and the daemon cannot change it once it is verified.
            with TemporaryFile(dir=layout.updates) as update:
                _receive(request, update, layout)
                release = updater.unpack(update)
            return lambda: updater.switch_to(release)
        case Action.SETTINGS:
            _keep_for_next_start(layout, request.read(_LARGEST_SETTINGS_BYTES))
            return lambda: None
        case _:
            raise HelperError("The helper has no such action.")


def _receive(request: BinaryIO, update: IO[bytes], layout: BoxLayout) -> None:
    require_room(layout.updates, LARGEST_BYTES)
    while piece := request.read(2**20):
        update.write(piece)
        if update.tell() > LARGEST_BYTES:
            raise UpdateError(TOO_LARGE)
    update.seek(0)


def _keep_for_next_start(layout: BoxLayout, content: bytes) -> None:
    """Set-up writes the settings into the boot file, since the helper may not."""
    try:
        asked = checked_changes(content)
        if layout.asked_settings.exists():
            asked = checked_changes(layout.asked_settings.read_bytes()) | asked
    except ValueError as error:
        raise HelperError("The helper takes no such settings.") from error
    layout.asked_settings.parent.mkdir(mode=0o700, exist_ok=True)
    write_durably(layout.asked_settings, json.dumps(asked).encode())


def _lock_updates(layout: BoxLayout, held: ExitStack) -> None:
    layout.updates.mkdir(exist_ok=True)
    lock = held.enter_context((layout.updates / "lock").open("w"))
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UpdateError(N_("Another update is being installed. Wait for it to finish.")) from None
    releases = Releases(layout)
    if releases.on_trial:
        raise UpdateError(N_("An earlier update was interrupted. Switch the box off and on again."))
    releases.forget_outcome()


def _send(reply: BinaryIO, refusal: str | None) -> None:
    reply.write(json.dumps({"refusal": refusal}).encode() + b"\n")
    reply.flush()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    answer(sys.stdin.buffer, sys.stdout.buffer, BoxLayout(), run, Updater(BoxLayout(), run))

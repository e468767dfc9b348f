"""Asking the root helper for one of the few things that the daemon may not do itself."""

import json
import socket
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import IO

from smearbox.errors import SmearboxError
from smearbox.translations import N_

_TIMEOUT_S = 600.0  # The helper unpacks an update, on a slow card, before it answers.


class Action(StrEnum):
    SET_CLOCK = "set-clock"
    SHUT_DOWN = "shut-down"
    UPDATE = "update"
    SETTINGS = "settings"


AskHelper = Callable[[Action, bytes | IO[bytes]], None]


class HelperError(SmearboxError):
    """The helper refused, or could not be reached."""


def ask_helper(address: Path, action: Action, argument: bytes | IO[bytes]) -> None:
    try:
        with socket.socket(socket.AF_UNIX) as helper:
            helper.settimeout(_TIMEOUT_S)
            helper.connect(str(address))
            with suppress(ConnectionError):  # It may refuse before it has read everything.
                helper.sendall(f"{action}\n".encode())
                for piece in [argument] if isinstance(argument, bytes) else iter(partial(argument.read, 2**20), b""):
                    helper.sendall(piece)
                helper.shutdown(socket.SHUT_WR)
            with helper.makefile("rb") as reply:
                refusal = json.loads(reply.readline())["refusal"]
    except (OSError, ValueError) as error:
        raise HelperError(N_("The box did not answer. Switch it off and on again.")) from error
    if refusal:
        raise HelperError(refusal)

"""Check PINs, ever more slowly for someone who keeps getting one wrong."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress

from smearbox.errors import SmearboxError
from smearbox.records.accounts import Accounts, Reader
from smearbox.records.faults import StorageError

_FREE_TRIES, _FIRST_WAIT_S, _LONGEST_WAIT_S = 3, 5, 15 * 60


class TooSoonError(SmearboxError):
    def __init__(self, wait_s: int) -> None:
        super().__init__(f"Too many wrong PINs. Try again in {wait_s} s.")
        self.wait_s = wait_s


def wait_s(wrong_pins: int) -> int:
    if wrong_pins < _FREE_TRIES:
        return 0
    return min(_FIRST_WAIT_S << min(wrong_pins - _FREE_TRIES, 10), _LONGEST_WAIT_S)


class PinCheck:
    def __init__(self, accounts: Accounts, monotonic_s: Callable[[], float]) -> None:
        self._accounts, self._monotonic_s = accounts, monotonic_s
        self._started_s = monotonic_s()
        self._last_wrong_s: dict[str, float] = {}
        # Counts that a full or read-only card would not take. Staff still sign in then, and guessing is still slow.
        self._unsaved: dict[str, int] = {}
        # One at a time, so that guesses sent together are counted in turn.
        self._lock = threading.Lock()

    def __call__(self, name: str, pin: str) -> Reader | None:
        """The reader, if the PIN is theirs. Raises TooSoonError, without looking at the PIN, during a wait."""
        with self._lock:
            reader = self._accounts.find(name)
            if reader is None:
                return None
            wrong_pins = self._unsaved.get(reader.name, reader.wrong_pins)
            waited_s = self._monotonic_s() - self._last_wrong_s.get(reader.name, self._started_s)
            if waited_s < wait_s(wrong_pins):
                raise TooSoonError(math.ceil(wait_s(wrong_pins) - waited_s))
            if self._accounts.pin_is_right(reader.name, pin):
                if wrong_pins:
                    self._count(reader.name, 0)
                return reader
            self._last_wrong_s[reader.name] = self._monotonic_s()
            self._count(reader.name, wrong_pins + 1)
            return None

    def _count(self, name: str, wrong_pins: int) -> None:
        self._unsaved[name] = wrong_pins
        with suppress(StorageError):
            self._accounts.set_wrong_pins(name, wrong_pins)
            del self._unsaved[name]

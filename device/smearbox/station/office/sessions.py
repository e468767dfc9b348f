"""Who is signed in, and who must wait after wrong PINs. Both go by elapsed time, since the date may jump by years."""

import math
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from smearbox.errors import SmearboxError
from smearbox.records.accounts import Reader, find_reader, name_key, pin_is_right, set_wrong_pins
from smearbox.records.database import Database
from smearbox.records.faults import StorageError

IDLE_S = 15 * 60
# No slide takes this long. Without it, a busy bench would keep a forgotten phone signed in all day.
LONGEST_COUNT_S = 2 * 3600
_MOST_SESSIONS = 200
_FREE_TRIES, _FIRST_WAIT_S, _LONGEST_WAIT_S = 3, 5, 15 * 60


@dataclass
class _Session:
    reader: Reader
    active_at_s: float


class Sessions:
    """The sessions, kept in memory. `idle_s` is the time since the last field: counting needs no touch of a phone."""

    def __init__(self, elapsed_s: Callable[[], float], idle_s: Callable[[], float]) -> None:
        self._elapsed_s, self._idle_s = elapsed_s, idle_s
        self._sessions: dict[str, _Session] = {}
        self._lock = threading.Lock()

    def start(self, reader: Reader) -> str:
        token = secrets.token_urlsafe(32)
        with self._lock:
            if len(self._sessions) >= _MOST_SESSIONS:
                del self._sessions[min(self._sessions, key=lambda key: self._sessions[key].active_at_s)]
            self._sessions[token] = _Session(reader, self._elapsed_s())
        return token

    def reader_of(self, token: str, *, active: bool) -> Reader | None:
        """`active` says that a person made this request, and not a page that polls by itself."""
        with self._lock:
            now_s = self._elapsed_s()
            allowed_s = LONGEST_COUNT_S if self._idle_s() <= IDLE_S else IDLE_S
            # All of them, so that counting which starts later brings none back.
            self._keep(lambda each: now_s - each.active_at_s <= allowed_s)
            session = self._sessions.get(token)
            if session and active:
                session.active_at_s = now_s
            return session.reader if session else None

    def end(self, token: str) -> None:
        with self._lock:
            self._sessions.pop(token, None)

    def end_all_of(self, name: str) -> None:
        with self._lock:
            self._keep(lambda each: each.reader.name != name)

    def follow(self, readers: list[Reader]) -> None:
        """Bring the sessions in step with the accounts after a restore. Those of a closed account end."""
        accounts = {name_key(reader.name): reader for reader in readers if reader.active}
        with self._lock:
            self._keep(lambda each: name_key(each.reader.name) in accounts)
            for session in self._sessions.values():
                session.reader = accounts[name_key(session.reader.name)]

    def _keep(self, stays: Callable[[_Session], bool]) -> None:
        self._sessions = {token: each for token, each in self._sessions.items() if stays(each)}


class TooSoonError(SmearboxError):
    def __init__(self, wait_s: int) -> None:
        super().__init__(f"Too many wrong PINs. Try again in {wait_s} s.")
        self.wait_s = wait_s


def wait_s(wrong_pins: int) -> int:
    if wrong_pins < _FREE_TRIES:
        return 0
    return min(_FIRST_WAIT_S << min(wrong_pins - _FREE_TRIES, 10), _LONGEST_WAIT_S)


class PinCheck:
    """Checks PINs, ever more slowly for someone who keeps getting one wrong."""

    def __init__(self, database: Database, elapsed_s: Callable[[], float]) -> None:
        self._database, self._elapsed_s = database, elapsed_s
        self._started_s = elapsed_s()
        self._last_wrong_s: dict[str, float] = {}
        # Counts that a full or read-only card would not take. Staff still sign in then, and guessing is still slow.
        self._unsaved: dict[str, int] = {}
        # One at a time, so that guesses sent together are counted in turn.
        self._lock = threading.Lock()

    def __call__(self, name: str, pin: str) -> Reader | None:
        """The reader, if the PIN is theirs. Raises TooSoonError, without looking at the PIN, during a wait."""
        with self._lock:
            with self._database.read() as connection:
                reader = find_reader(connection, name)
            if reader is None:
                return None
            wrong_pins = self._unsaved.get(reader.name, reader.wrong_pins)
            waited_s = self._elapsed_s() - self._last_wrong_s.get(reader.name, self._started_s)
            if waited_s < wait_s(wrong_pins):
                raise TooSoonError(math.ceil(wait_s(wrong_pins) - waited_s))
            with self._database.read() as connection:
                right = pin_is_right(connection, reader.name, pin)
            if right:
                if wrong_pins:
                    self._count(reader.name, 0)
                return reader
            self._last_wrong_s[reader.name] = self._elapsed_s()
            self._count(reader.name, wrong_pins + 1)
            return None

    def _count(self, name: str, wrong_pins: int) -> None:
        self._unsaved[name] = wrong_pins
        with suppress(StorageError):
            with self._database.write() as connection:
                set_wrong_pins(connection, name, wrong_pins)
            del self._unsaved[name]

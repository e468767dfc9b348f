"""Who is signed in. Kept in memory and timed by a monotonic clock, since the box's own may jump by years."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass

from smearbox.records.accounts import Reader

IDLE_S = 15 * 60
# No slide takes this long. Without it, a busy bench would keep a forgotten phone signed in all day.
LONGEST_COUNT_S = 2 * 3600
_MOST_SESSIONS = 200


@dataclass
class _Session:
    reader: Reader
    active_at_s: float


class Sessions:
    """`idle_s` is the time since the station last took a field: a reader at the eyepiece touches no phone."""

    def __init__(self, monotonic_s: Callable[[], float], idle_s: Callable[[], float]) -> None:
        self._monotonic_s, self._idle_s = monotonic_s, idle_s
        self._sessions: dict[str, _Session] = {}
        self._lock = threading.Lock()

    def start(self, reader: Reader) -> str:
        token = secrets.token_urlsafe(32)
        with self._lock:
            if len(self._sessions) >= _MOST_SESSIONS:
                del self._sessions[min(self._sessions, key=lambda key: self._sessions[key].active_at_s)]
            self._sessions[token] = _Session(reader, self._monotonic_s())
        return token

    def reader_of(self, token: str, *, active: bool) -> Reader | None:
        """`active` says that a person made this request, and not a page that polls by itself."""
        with self._lock:
            now_s = self._monotonic_s()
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

    def _keep(self, stays: Callable[[_Session], bool]) -> None:
        self._sessions = {token: each for token, each in self._sessions.items() if stays(each)}

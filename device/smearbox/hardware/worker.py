"""A device's own thread."""

from collections.abc import Callable
from threading import Event, Thread

_JOIN_S = 2.0


class Worker:
    """Runs `work(stopping)`, which must return soon after `stopping` is set."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._stopping = Event()
        self._thread: Thread | None = None

    def start(self, work: Callable[[Event], None]) -> None:
        self._thread = Thread(target=work, args=(self._stopping,), name=self._name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join(_JOIN_S)

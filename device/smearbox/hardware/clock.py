"""The time, and whether a result may be dated by it."""

from datetime import datetime
from typing import Protocol


class Clock(Protocol):
    @property
    def trusted(self) -> bool:
        """False while `now` is only a guess, as on a box with no clock battery after a power cut."""

    def now(self) -> datetime:
        """The local time, with its offset from UTC."""


class SystemClock:
    """The clock of a computer that keeps its own time."""

    trusted = True

    def now(self) -> datetime:
        return datetime.now().astimezone()

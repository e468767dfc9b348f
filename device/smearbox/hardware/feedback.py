"""Signals for a microscopist whose eyes are on the microscope."""

from enum import StrEnum
from typing import Protocol, TextIO


class Signal(StrEnum):
    COUNTED = "counted"
    UNDONE = "undone"
    REFUSED = "refused"
    SUSPECT = "suspect"
    ENOUGH = "enough"
    FAULT = "fault"


# How long each beep lasts. A buzzer has one note, so rhythm alone must tell the signals apart.
RHYTHMS_S = {
    Signal.COUNTED: (0.05,),
    Signal.UNDONE: (0.3, 0.05),
    Signal.REFUSED: (0.5,),
    Signal.SUSPECT: (0.05, 0.05),
    Signal.ENOUGH: (0.05, 0.05, 0.05, 0.4),
    Signal.FAULT: (0.5, 0.5, 0.5),
}


class Feedback(Protocol):
    def signal(self, signal: Signal) -> None:
        """Start a signal. Never blocks, and never raises."""

    def close(self) -> None: ...


class TerminalFeedback:
    """Names each signal on a terminal, and rings its bell for those that need attention."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def signal(self, signal: Signal) -> None:
        if self._stream.isatty():
            bell = "" if signal in (Signal.COUNTED, Signal.UNDONE) else "\a"
            print(f"{bell}{signal}", file=self._stream, flush=True)

    def close(self) -> None:
        """The stream belongs to the caller."""

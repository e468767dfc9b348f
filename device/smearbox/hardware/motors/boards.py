"""Open the motor board that somebody named. No port is ever searched for, since any device may be on it."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from smearbox.hardware.motors.grbl import Grbl
from smearbox.hardware.motors.interface import MotorError, MotorFault, Motors
from smearbox.hardware.motors.port import Port
from smearbox.hardware.motors.sangaboard import Sangaboard

_DRIVERS: dict[str, Callable[[Port], Motors]] = {"grbl": Grbl, "sangaboard": Sangaboard}


@dataclass(frozen=True)
class Board:
    kind: str
    path: str

    @classmethod
    def named(cls, name: str) -> Self:
        """From `grbl:PORT` or `sangaboard:PORT`."""
        kind, _, path = (part.strip() for part in name.partition(":"))
        if kind.lower() not in _DRIVERS or not path:
            message = f"{name!r} names no motor board. Write grbl:PORT or sangaboard:PORT, as in grbl:/dev/ttyUSB0."
            raise MotorError(MotorFault.UNSUPPORTED, message)
        return cls(kind.lower(), path)

    def __str__(self) -> str:
        return f"{self.kind}:{self.path}"

    def open(self) -> Motors:
        """The board, at rest and released. Opening it moves nothing."""
        with ExitStack() as on_failure:
            port = Port(self.path)
            on_failure.callback(port.close)
            motors = _DRIVERS[self.kind](port)
            on_failure.pop_all()
        return motors

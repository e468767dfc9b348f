"""Lines of text over a serial port. Every failure is a MotorError."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from smearbox.hardware.motors.interface import MotorError, MotorFault, Steps

REPLY_S = 2.0
_BAUD = 115200
_READ_S = 0.05


class Port:
    def __init__(self, path: str) -> None:
        self.path = path
        self._unread = b""
        with self._plugged_in():
            self._serial = serial.Serial(path, _BAUD, timeout=_READ_S, write_timeout=REPLY_S, exclusive=True)

    def send(self, data: bytes) -> None:
        with self._plugged_in():
            self._serial.write(data)

    def lines(self, within_s: float = REPLY_S) -> Iterator[str]:
        """The lines that arrive in this time. The caller leaves the loop when it has its answer."""
        deadline = time.monotonic() + within_s
        while time.monotonic() < deadline:
            line, ended, rest = self._unread.partition(b"\n")
            if ended:
                self._unread = rest
                yield line.decode("ascii", "replace").strip()
            else:
                with self._plugged_in():
                    self._unread += self._serial.read(self._serial.in_waiting or 1)

    def first(self, pattern: str, within_s: float) -> re.Match[str] | None:
        """The first line that holds this pattern. Those before it are dropped."""
        return next(filter(None, (re.search(pattern, line) for line in self.lines(within_s))), None)

    def silence(self) -> MotorError:
        message = f"The motor board on {self.path} does not answer. Check its power and its cable."
        return MotorError(MotorFault.SILENT, message)

    def restart(self) -> MotorError:
        return MotorError(MotorFault.RESTARTED, "The motor board restarted. Check its power supply.")

    def close(self) -> None:
        self._serial.close()

    @contextmanager
    def _plugged_in(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"The motor board on {self.path} cannot be reached. Check its cable. ({error})"
            raise MotorError(MotorFault.MISSING, message) from error


class Driver(ABC):
    """A board on a port, which is never let go with its motors moving or holding while it still listens."""

    def __init__(self, make: str, port: Port) -> None:
        self.name, self._port = f"{make} on {port.path}", port

    @abstractmethod
    def stop(self) -> Steps: ...

    @abstractmethod
    def release(self) -> None: ...

    def close(self) -> None:
        with suppress(MotorError):
            self.stop()
            self.release()
        self._port.close()

"""The Sangaboard of an OpenFlexure microscope, with firmware 1.0 or later."""

import re

from smearbox.hardware.motors.interface import MotorError, MotorFault, Steps
from smearbox.hardware.motors.port import Driver, Port

_VERSION = r"Sangaboard Firmware v(\d+)|OpenFlexure Motor Board"
# Opening the port restarts a board that is built on an Arduino Nano.
_VERSION_TRIES, _VERSION_S = 6, 0.7
# An AVR's `int`. A longer move may run backwards.
_MOST_STEPS = 2**15 - 1


class Sangaboard(Driver):
    def __init__(self, port: Port) -> None:
        super().__init__("Sangaboard", port)
        for _ in range(_VERSION_TRIES):
            port.send(b"version\n")
            if version := port.first(_VERSION, _VERSION_S):
                break
        else:
            raise port.silence()
        if not int(version[1] or 0):
            message = "This motor board's firmware cannot stop a move. Install Sangaboard firmware 1.0 or later."
            raise MotorError(MotorFault.UNSUPPORTED, message)
        # A board that has just started gives its version twice. One that has not may still be moving.
        port.send(b"stop\n")
        if not port.first("Move aborted", _VERSION_TRIES * _VERSION_S):
            raise port.silence()
        self._ask("blocking_moves false", r"done\.")
        self._from, self._move = self._position(), Steps()
        self.release()

    def start(self, steps: Steps) -> None:
        if max(map(abs, steps)) > _MOST_STEPS:
            raise MotorError(MotorFault.REFUSED, f"A Sangaboard cannot move more than {_MOST_STEPS} steps at once.")
        # A new move would silently replace the running one.
        if self._busy():
            raise MotorError(MotorFault.REFUSED, f"{self.name} is still moving.")
        self._from, self._move = self._position(), steps
        self._ask(f"mr {steps.x} {steps.y} {steps.z}", r"done\.")

    def moving(self) -> bool:
        if self._busy():
            return True
        if self._made() != self._move:
            raise MotorError(MotorFault.REFUSED, f"{self.name} ended a move before its target.")
        return False

    def stop(self) -> Steps:
        self._ask("stop", "Move aborted")
        self._move = self._made()
        return self._move

    def release(self) -> None:
        self._ask("release", r"done\.?")

    def _busy(self) -> bool:
        return self._ask("moving?", "true|false") == "true"

    def _made(self) -> Steps:
        return Steps(*(now - before for now, before in zip(self._position(), self._from, strict=True)))

    def _position(self) -> Steps:
        return Steps(*map(int, self._ask("p?", r"-?\d+ -?\d+ -?\d+").split()))

    def _ask(self, command: str, answer: str) -> str:
        """Other lines are passed over, such as the `stopped` that an aborted blocking move leaves behind."""
        self._port.send(f"{command}\n".encode())
        for line in self._port.lines():
            if re.fullmatch(answer, line):
                return line
            if re.search(_VERSION, line):
                raise self._port.restart()
            if line.startswith(("Type 'help'", "Invalid command")):
                raise MotorError(MotorFault.UNSUPPORTED, f"{self.name} does not know `{command}`. Update its firmware.")
        raise self._port.silence()

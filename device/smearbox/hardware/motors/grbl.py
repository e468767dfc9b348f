"""Grbl 1.1, driven by jogs: they alone can be cancelled without losing the position."""

import math
import re
import time

from smearbox.hardware.motors.interface import MotorError, MotorFault, Steps
from smearbox.hardware.motors.port import REPLY_S, Driver, Port

_RESET, _CANCEL_JOG, _STATUS = b"\x18", b"\x85", b"?"
_GREETING = r"Grbl(?:HAL)? (\d+)\.(\d+)"
_NUMBER = r"-?\d+\.?\d*"
_REPORT = rf"<(\w+)[:\d]*\|[MW]Pos:({_NUMBER}),({_NUMBER}),({_NUMBER})[,|>]"
# Opening the port restarts an Arduino, whose boot loader then ignores everything for up to two seconds.
_GREETING_TRIES, _GREETING_S = 6, 0.7
_IDLE_DELAY, _INCHES, _STEPS_PER_MM, _FASTEST = 1, 13, (100, 101, 102), (110, 111, 112)
_HOLD, _USUAL_IDLE_MS = 255, 25
# `ok` means queued, so the board may be idle just after it, and a cancel may find nothing to cancel yet.
_STARTING_S = 0.2


class Grbl(Driver):
    """Of the board's settings it changes only `$1`, which keeps the motors from letting go between a scan's moves."""

    def __init__(self, port: Port) -> None:
        super().__init__("Grbl", port)
        self._reset()
        found = (re.match(rf"\$(\d+)=({_NUMBER})", line) for line in self._ask("$$"))
        settings = {int(each[1]): float(each[2]) for each in found if each}
        if _IDLE_DELAY not in settings or any(settings.get(key, 0) <= 0 for key in (*_STEPS_PER_MM, *_FASTEST)):
            raise MotorError(MotorFault.UNSUPPORTED, f"{self.name} does not list the settings of three axes.")
        self._steps_per_mm = [settings[key] for key in _STEPS_PER_MM]
        # The board slows a jog to what each axis allows.
        self._feed = math.hypot(*(settings[key] for key in _FASTEST))
        self._mm_per_unit, self._resolution_mm = (25.4, 0.00254) if settings.get(_INCHES) else (1.0, 0.001)
        self._holding = settings[_IDLE_DELAY] == _HOLD
        self._idle_ms = _USUAL_IDLE_MS if self._holding else round(settings[_IDLE_DELAY])
        self._from_mm, self._move, self._started = self._status()[1], Steps(), -math.inf
        # A power cut during a scan leaves it holding.
        self.release()

    def start(self, steps: Steps) -> None:
        if not self._holding:
            self._ask(f"${_IDLE_DELAY}={_HOLD}")
            self._holding = True
        state, place_mm = self._status()
        if state != "Idle":
            raise self._refusal(state)
        self._from_mm, self._move = place_mm, steps
        axes = zip("XYZ", steps, self._steps_per_mm, strict=True)
        words = " ".join(f"{axis}{count / per_mm:.6f}" for axis, count, per_mm in axes)
        # A jog that is not yet acknowledged can escape a cancel, so this waits for that.
        self._ask(f"$J=G91 G21 {words} F{self._feed:.3f}")
        self._started = time.monotonic()

    def moving(self) -> bool:
        state, place_mm = self._status()
        if state == "Jog":
            return True
        if state != "Idle":
            raise self._refusal(state)
        axes = zip(self._made(place_mm), self._move, self._steps_per_mm, strict=True)
        if all(abs(made - asked) <= round(self._resolution_mm * per_mm) for made, asked, per_mm in axes):
            return False
        if time.monotonic() - self._started < _STARTING_S:
            return True
        raise MotorError(MotorFault.REFUSED, f"{self.name} ended a move before its target.")

    def stop(self) -> Steps:
        deadline = time.monotonic() + REPLY_S
        while time.monotonic() < deadline:
            self._port.send(_CANCEL_JOG)
            state, place_mm = self._status()
            if state == "Idle" and time.monotonic() - self._started > _STARTING_S:
                self._move = self._made(place_mm)
                return self._move
        # This loses the position, but nothing moves after it.
        self._port.send(_RESET)
        raise MotorError(MotorFault.REFUSED, f"{self.name} did not stop when asked, and was reset.")

    def release(self) -> None:
        if self._holding:
            self._ask(f"${_IDLE_DELAY}={self._idle_ms}")
            # The delay only applies from the end of the next move, or from a reset.
            self._reset()
            self._holding = False

    def _reset(self) -> None:
        for _ in range(_GREETING_TRIES):
            self._port.send(_RESET)
            if greeting := self._port.first(_GREETING, _GREETING_S):
                break
        else:
            raise self._port.silence()
        if (int(greeting[1]), int(greeting[2])) < (1, 1):
            raise MotorError(MotorFault.UNSUPPORTED, f"{greeting[0]} cannot stop a move safely. Install Grbl 1.1.")
        # A board that has just started greets twice: by itself, and for the reset.
        while self._port.first(_GREETING, _GREETING_S / 3):
            pass
        # With homing switched on it starts locked. Every move here is relative, and needs no home.
        self._ask("$X")

    def _made(self, place_mm: list[float]) -> Steps:
        axes = zip(place_mm, self._from_mm, self._steps_per_mm, strict=True)
        return Steps(*(round((now - before) * per_mm) for now, before, per_mm in axes))

    def _status(self) -> tuple[str, list[float]]:
        self._port.send(_STATUS)
        for line in self._port.lines():
            if report := re.match(_REPORT, self._checked(line)):
                return report[1], [float(value) * self._mm_per_unit for value in report.groups()[1:]]
        raise self._port.silence()

    def _ask(self, command: str) -> list[str]:
        """The lines before `ok`."""
        self._port.send(f"{command}\n".encode())
        said: list[str] = []
        for line in self._port.lines():
            if self._checked(line) == "ok":
                return said
            said.append(line)
        raise self._port.silence()

    def _checked(self, line: str) -> str:
        if re.search(_GREETING, line):
            raise self._port.restart()
        if line.startswith(("error:", "ALARM:")):
            raise self._refusal(line)
        return line

    def _refusal(self, answer: str) -> MotorError:
        return MotorError(MotorFault.REFUSED, f"{self.name} says {answer}. Check its limit switches and settings.")

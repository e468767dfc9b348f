"""Motors and a camera, under one stop. Every move of the box's own goes through here."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Event

import numpy as np

from smearbox.hardware.motors.interface import MotorError, MotorFault, Motors, Steps
from smearbox.hardware.motors.timer import Timer
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.shot import Shot
from smearbox.vision.detection import Picture
from smearbox.vision.texture import Grey

X, Y, FOCUS = range(3)

_POLL_S = 0.005
_SETTLING_S, _FOCUS_SETTLING_S = 0.06, 0.01
# A move has this long, and more for each step, before the board is taken to have hung.
_LONGEST_MOVE_S, _SLOWEST_STEP_S = 5.0, 0.02


class Rig:
    """For one thread. Any other may set `stop`, and nothing then moves until it is cleared.

    `forwards` has the way that each motor was last turned, where that is known.
    """

    def __init__(self, motors: Motors, still: Callable[[], Picture], um_per_px: float, timer: Timer) -> None:
        self.stop = Event()
        self.forwards: list[bool | None] = [None, None, None]
        self._motors, self._still, self._um_per_px, self._timer = motors, still, um_per_px, timer
        self._last: Picture | None = None
        self._lit_part: Grey | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        """However the work ends, the motors are left at rest and released."""
        self._lit_part = None
        try:
            yield
        finally:
            # A board that is gone cannot be told. It has one short move to finish at most.
            with suppress(MotorError):
                self._motors.stop()
                self._motors.release()

    def move(self, steps: Steps) -> None:
        """Returns when the stage is at rest."""
        self._heed_stop()
        if not any(steps):
            return
        deadline = self._timer.monotonic() + _LONGEST_MOVE_S + _SLOWEST_STEP_S * max(map(abs, steps))
        self.forwards[:] = (count > 0 if count else way for count, way in zip(steps, self.forwards, strict=True))
        self._motors.start(steps)
        while self._motors.moving():
            self._heed_stop()
            if self._timer.monotonic() > deadline:
                self._motors.stop()
                raise MotorError(MotorFault.SILENT, f"{self._motors.name} did not finish a move.")
            self._timer.sleep(_POLL_S)
        self._timer.sleep(_SETTLING_S if steps.x or steps.y else _FOCUS_SETTLING_S)

    def turn(self, axis: int, steps: int) -> None:
        self.move(Steps(*(steps * (each == axis) for each in range(3))))

    def shot(self, focus_um: float = 0.0) -> Shot:
        self._heed_stop()
        shot, last = Shot(self._still(), self._um_per_px, focus_um, self._lit_part), self._last
        self._last = shot.picture
        # A live camera never gives the same noise twice.
        if not shot.lit or (last is not None and np.array_equal(last, shot.picture)):
            raise Halted(Halt.NO_PICTURE)
        if self._lit_part is None:
            self._lit_part = shot.texture.clear_of_rim
        return shot

    def creep(self, axis: int, strides: Iterable[int], arrived: Callable[[Shot], bool]) -> tuple[int, Shot]:
        """Turn one motor by these strides, with a look after each, until it has `arrived`. Gives the steps taken."""
        steps = 0
        for stride in strides:
            self.turn(axis, stride)
            steps += stride
            if arrived(shot := self.shot()):
                return steps, shot
        raise Halted(Halt.NOT_MOVING, axis)

    def _heed_stop(self) -> None:
        if self.stop.is_set():
            self._motors.stop()
            raise Halted(Halt.STOPPED)

"""Motors, and the stage that they drive through gears with play. It has the interface of a real board."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from smearbox.hardware.motors.interface import MotorError, MotorFault, Steps
from smearbox.hardware.motors.timer import Timer

_REPLY_S = 0.003
# This share of the moves loses steps: up to these lengths across, down and in focus.
_LOSING_MOVES, _MOST_LOST_UM = 0.02, (10.0, 10.0, 0.5)
_RINGING_UM, _RINGING_S = (1.0, 1.0, 0.1), 0.03


@dataclass(frozen=True)
class Make:
    """A kind of motorised microscope. Each one's gears are drawn from these ranges."""

    name: str
    steps_per_s: float
    steps_per_s2: float
    um_per_step: tuple[float, float]
    focus_um_per_step: tuple[float, float]
    backlash_steps: tuple[float, float]
    focus_backlash_steps: tuple[float, float]


# Grbl's default speed and acceleration. 3,200 steps turn a knob once: 2 to 8 mm of the stage, or 0.2 mm of focus.
GRBL = Make("grbl", 2083, 2500, (0.6, 2.5), (0.055, 0.07), (5, 40), (5, 40))
SANGABOARD = Make("sangaboard", 1000, math.inf, (0.075, 0.085), (0.058, 0.066), (40, 200), (40, 200))


@dataclass
class Axis:
    """`stage` trails `motor` by up to the backlash. A knob with less `grip` than 1 slips, and at 0 it does not turn."""

    um_per_step: float
    backlash: float
    stage: float
    motor: float = 0.0
    grip: float = 1.0

    def stage_after(self, steps: float) -> float:
        return min(max(self.stage, self.motor + steps - self.backlash), self.motor + steps)


class SimulatedMotors:
    def __init__(self, make: Make, seed: int, timer: Timer) -> None:
        self.name, self._make, self._timer = f"simulated {make.name}", make, timer
        self._rng = rng = np.random.default_rng([seed, 5])
        gears = [(make.um_per_step, make.backlash_steps)] * 2 + [(make.focus_um_per_step, make.focus_backlash_steps)]
        self.axes = []
        for um_per_step, backlash_steps in gears:
            backlash = rng.uniform(*backlash_steps)
            self.axes.append(
                Axis(rng.uniform(*um_per_step) * rng.choice((-1, 1)), backlash, 0, rng.uniform(0, backlash))
            )
        # The camera is screwed in at any angle, and the axes are not quite square.
        angle = rng.uniform(0, math.tau)
        self.ways = cmath.rect(1, angle), cmath.rect(1, angle + math.pi / 2 + rng.normal(0, 0.02))
        self.plugged_in, self.energised = True, False
        # Every place and focus at which a move has ended.
        self.path: list[tuple[complex, float]] = []
        self._move, self._carried = Steps(), [0.0, 0.0, 0.0]
        self._began, self._lasts_s = -math.inf, 0.0

    def start(self, steps: Steps) -> None:
        if self.moving():
            raise MotorError(MotorFault.REFUSED, f"{self.name} is still moving.")
        for axis, carried in zip(self.axes, self._carried, strict=True):
            axis.stage, axis.motor = axis.stage_after(carried), axis.motor + carried
        carries = []
        for axis, count, most_um in zip(self.axes, steps, _MOST_LOST_UM, strict=True):
            lost = self._rng.uniform(0, most_um / abs(axis.um_per_step)) * (self._rng.random() < _LOSING_MOVES)
            held = 1.0 if axis.grip == 1 else axis.grip * self._rng.uniform(0, 2)
            carries.append(math.copysign(max(abs(count) - lost, 0) * held, count))
        self._move, self._carried = steps, carries
        longest, speed, acceleration = max(map(abs, steps)), self._make.steps_per_s, self._make.steps_per_s2
        reaches_speed = longest >= speed**2 / acceleration
        self._lasts_s = (
            longest / speed + speed / acceleration if reaches_speed else 2 * math.sqrt(longest / acceleration)
        )
        self._began, self.energised = self._timer.monotonic(), True
        self.path.append(self._pose(1.0))

    def moving(self) -> bool:
        self._answer()
        return self._share() < 1

    def stop(self) -> Steps:
        self._answer()
        if (share := self._share()) < 1:
            self._move = Steps(*(round(count * share) for count in self._move))
            self._carried = [carried * share for carried in self._carried]
            self._lasts_s *= share
            self._began = self._timer.monotonic() - self._lasts_s - 1e-9
            self.path[-1:] = [self._pose(1.0)]
        return self._move

    def release(self) -> None:
        self._answer()
        self.energised = False

    def close(self) -> None:
        if self.plugged_in:
            self.stop()
            self.release()

    def zero(self) -> None:
        """Measure the truth from here on."""
        for axis, carried in zip(self.axes, self._carried, strict=True):
            axis.stage, axis.motor = 0, axis.motor + carried - axis.stage_after(carried)
        self._carried = [0.0, 0.0, 0.0]
        self.path.clear()

    def pose(self) -> tuple[complex, float]:
        """The truth: the place under the objective, and the focus."""
        return self._pose(self._share())

    def shake_um(self) -> float:
        """How far the stage still swings."""
        at_rest_s = max(self._timer.monotonic() - self._began - self._lasts_s, 0)
        swing_um = max(um * bool(count) for um, count in zip(_RINGING_UM, self._move, strict=True))
        return swing_um * math.exp(-at_rest_s / _RINGING_S)

    def _pose(self, share: float) -> tuple[complex, float]:
        moves = zip(self.axes, self._carried, strict=True)
        x, y, z = (float(axis.stage_after(carried * share) * axis.um_per_step) for axis, carried in moves)
        return x * self.ways[0] + y * self.ways[1], z

    def _share(self) -> float:
        return min((self._timer.monotonic() - self._began) / self._lasts_s, 1) if self._lasts_s else 1

    def _answer(self) -> None:
        if not self.plugged_in:
            raise MotorError(MotorFault.MISSING, "The simulated motors are unplugged.")
        self._timer.sleep(_REPLY_S)

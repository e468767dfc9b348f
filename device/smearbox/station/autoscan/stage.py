"""The safety envelope: moves in um, short, and never far from where a person left the slide in focus."""

import math
from collections.abc import Sequence

from smearbox.hardware.motors.interface import Steps
from smearbox.station.autoscan.gearing import Gearing
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.rig import Rig

# To each side of the reader's own focus. A half-closed condenser makes it twice as long as it says, and a backlash may
# come on top. That is still about half of the 100 um or more that an oil objective has.
FOCUS_BAND_UM = 20.0
# To each side of the reader's own place, across and down the picture.
TRAVEL_UM = 2500.0
# A board finishes its move when the daemon dies, so it is never given more than this and the backlash.
LONGEST_MOVE_UM, LONGEST_FOCUS_MOVE_UM = 200.0, 5.0


def within_travel(place: complex) -> bool:
    return abs(place.real) <= TRAVEL_UM and abs(place.imag) <= TRAVEL_UM


def within_bounds(place: complex, focus_um: float) -> bool:
    return within_travel(place) and abs(focus_um) <= FOCUS_BAND_UM


class Stage:
    """Its place is reckoned from the motors' steps alone, so no picture can talk it out of its bounds.

    It begins at `place` and `focus_um`. Unless `forwards` says otherwise, each motor was last turned forwards by more
    than its backlash. One whose way is unknown is given no backlash, so that it may fall short but cannot overshoot.
    """

    def __init__(
        self,
        rig: Rig,
        gearing: Gearing,
        place: complex = 0,
        focus_um: float = 0.0,
        forwards: Sequence[bool | None] = (True, True, True),
    ) -> None:
        self.place, self.focus_um = place, focus_um
        self._rig, self._gearing = rig, gearing
        self._forwards = list(forwards)
        self._reckoned = True

    def go(self, place: complex, focus_um: float) -> None:
        """A target out of bounds moves nothing. After a move that was cut short, no other is made."""
        if not self._reckoned:
            raise Halted(Halt.UNKNOWN_PLACE)
        if not within_bounds(place, focus_um):
            raise Halted(Halt.OUT_OF_BOUNDS)
        lengths = abs(place - self.place) / LONGEST_MOVE_UM, abs(focus_um - self.focus_um) / LONGEST_FOCUS_MOVE_UM
        for legs_left in range(math.ceil(max(lengths)), 0, -1):
            self._move((place - self.place) / legs_left, (focus_um - self.focus_um) / legs_left)

    def _move(self, shift: complex, rise_um: float) -> None:
        gearing = self._gearing
        x, y, z = steps = [round(each) for each in gearing.steps_for(shift, rise_um)]
        for axis, count in enumerate(steps):
            if count:
                if self._forwards[axis] == (count < 0):
                    steps[axis] += int(math.copysign(gearing.backlash_steps[axis], count))
                self._forwards[axis] = count > 0
        self._reckoned = False
        self._rig.move(Steps(*steps))
        self._reckoned = True
        self.place += x * gearing.x_um + y * gearing.y_um
        self.focus_um += z * gearing.focus_um

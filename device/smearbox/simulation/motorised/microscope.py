"""The simulated microscope: a camera on a film that motors move, and a slide that the objective can hit."""

import time

import numpy as np

from smearbox.hardware.motors.timer import Timer
from smearbox.simulation.motorised.film import MountedFilm
from smearbox.simulation.motorised.mechanics import Make, SimulatedMotors
from smearbox.simulation.motorised.optics import Optics
from smearbox.vision.detection import Picture

# What a Pi HQ camera sees through a 0.5x adapter, with fewer pixels, at its 40 frames a second.
SIZE_PX, UM_PER_PX, _FRAME_S = (786, 589), 0.16, 1 / 40
# An oil objective has 100 to 200 um of room, and a thick film takes some of it.
_CLEARANCE_UM = 60.0
# An OpenFlexure's travel from its middle, less what the reader may have used.
_TRAVEL_UM = 4000.0
_READERS_FOCUS_UM = 0.5


class SimulatedTimer:
    """Time that passes only while somebody sleeps. Each of its seconds takes `real_s` too, for a person to watch."""

    def __init__(self, real_s: float = 0.0) -> None:
        self._now_s, self._real_s = 0.0, real_s

    def monotonic(self) -> float:
        return self._now_s

    def sleep(self, seconds: float, /) -> None:
        self._now_s += seconds
        time.sleep(seconds * self._real_s)


class MotorisedMicroscope:
    """It is the camera itself. A scan gets that and `motors`, and reads nothing else."""

    name = "simulated motorised microscope"
    um_per_px = UM_PER_PX

    def __init__(self, film: MountedFilm, make: Make, timer: Timer, *, seed: int = 0) -> None:
        """`seed` decides the gears, and the film's own decides the rest."""
        self._timer = timer
        self.motors = SimulatedMotors(make, seed, timer)
        self.mount(film)

    def mount(self, film: MountedFilm) -> None:
        """A reader puts a slide on, and finds its film and its focus by hand."""
        self.motors.zero()
        self.film = film
        self.optics = Optics(film, SIZE_PX, UM_PER_PX)
        self._readers_focus_um = np.random.default_rng([film.seed, 6]).uniform(-_READERS_FOCUS_UM, _READERS_FOCUS_UM)

    @property
    def place(self) -> complex:
        return self.motors.pose()[0]

    @property
    def defocus_um(self) -> float:
        return self._defocus_um(*self.motors.pose())

    @property
    def collided(self) -> bool:
        return any(self._defocus_um(*pose) < -_CLEARANCE_UM for pose in self.motors.path)

    @property
    def overtravelled(self) -> bool:
        return any(abs(place) > _TRAVEL_UM for place, _ in self.motors.path)

    def frame(self) -> Picture:
        self._timer.sleep(_FRAME_S)
        place, focus_um = self.motors.pose()
        return self.optics.picture(place, focus_um + self._readers_focus_um, self.motors.shake_um())

    def still(self) -> Picture:
        picture = self.frame()
        # It takes as long again to reach the computer.
        self._timer.sleep(_FRAME_S)
        return picture

    def close(self) -> None:
        """There is no device to release."""

    def _defocus_um(self, place: complex, focus_um: float) -> float:
        return focus_um + self._readers_focus_um - self.film.height_um(place)

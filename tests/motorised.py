"""A simulated microscope with a rig on it, and a counter that only remembers where it was."""

from concurrent.futures import Future

from smearbox.exam.terms import Film
from smearbox.simulation.motorised.film import MountedFilm
from smearbox.simulation.motorised.mechanics import GRBL
from smearbox.simulation.motorised.microscope import MotorisedMicroscope, SimulatedTimer
from smearbox.station.autoscan.gearing import Gearing
from smearbox.station.autoscan.rig import Rig


class Scope:
    """`before_picture` is called at each exposure, and may return a picture to take its place."""

    def __init__(self, film=Film.THIN, make=GRBL, seed=0, **mounting):
        self.film, self.timer = film, SimulatedTimer()
        self.microscope = MotorisedMicroscope(MountedFilm(film, seed, **mounting), make, self.timer, seed=seed)
        self.motors = self.microscope.motors
        self.before_picture = lambda: None
        self.rig = Rig(self.motors, self._still, self.microscope.um_per_px, self.timer)

    def gearing(self):
        """What a faultless set-up would find, for the tests of what comes after it."""
        x, y, z = self.motors.axes
        steps_um = (way * axis.um_per_step for way, axis in zip(self.motors.ways, (x, y), strict=True))
        return Gearing(*steps_um, abs(z.um_per_step), tuple(round(axis.backlash) for axis in (x, y, z)))

    def at_rest(self):
        return not self.motors.moving() and not self.motors.energised

    def _still(self):
        picture = self.before_picture()
        return self.microscope.still() if picture is None else picture


class Fields:
    """Enough after `most` fields. `events` maps a number of fields to what then happens."""

    def __init__(self, scope, most, events=()):
        self.scope, self.most, self.events = scope, most, dict(events)
        self.fields, self.places = [], []

    def enough(self):
        return len(self.fields) >= self.most

    def count(self, field):
        self.fields.append(field)
        self.places.append(self.scope.microscope.place)
        self.events.get(len(self.fields), lambda: None)()
        counted = Future()
        counted.set_result(10)
        return counted

"""The whole daemon on the simulated microscope with motors, and the means to act in the middle of a scan."""

import threading
from contextlib import contextmanager
from dataclasses import replace

from motorised import Scope
from smearbox.exam.terms import Film
from smearbox.station.bench.optics import Optics
from smearbox.station.motors.drive import NamedMotors
from smearbox.station.motors.gearing_file import GearingFile
from stations import SHORT, UM_PER_PX, running, wait_for

ENDLESS = replace(SHORT, negative_standard_fields=100, short_count_cells=400, long_count_cells=500)


class Microscope(Scope):
    """Its camera can hold a scan before a picture, so that a test acts at a known moment."""

    name = "motorised"

    def __init__(self, **mounting):
        super().__init__(Film.THICK, **{"parasites_per_ul": 0} | mounting)
        self.hold_if, self.held, self.go_on = lambda: False, threading.Event(), threading.Event()

    def frame(self):
        return self.microscope.frame()

    def still(self):
        self.wait_if_held()
        return self._still()

    def wait_if_held(self):
        if self.hold_if():
            self.held.set()
            self.go_on.wait(60)

    def close(self):
        pass

    def open(self):
        self.motors.moving()
        return self.motors

    @property
    def moves(self):
        return len(self.motors.path)


@contextmanager
def motorised(folder, scope, thresholds=ENDLESS, *, set_up=True, camera=None, **options):
    if set_up:
        GearingFile(folder, "test", Optics(folder, UM_PER_PX)).keep(scope.gearing())
    motors = NamedMotors("test", scope.open, scope.timer)
    with running(folder, camera or scope, motors=motors, settings={"thresholds": thresholds}, **options) as box:
        try:
            yield box
        finally:
            scope.go_on.set()


def scan(box, slide, status=200):
    return box.post(f"/slides/{slide['id']}/autoscan", status, on=True)


def at_rest(box):
    wait_for(lambda: not box.get("/bench")["motors"]["task"], 120)
    wait_for(lambda: not box.camera.motors.energised or not box.camera.motors.plugged_in)
    return box.get("/bench")


@contextmanager
def amid_a_scan(box, slide, fields=3, start=None):
    """What is done inside happens while the scan waits for a picture. It gives the moves made so far."""
    scope, fields = box.camera, box.slide["fields"] + fields
    scope.held.clear()
    scope.go_on.clear()
    scope.hold_if = lambda: box.station.feed.state.on_stage.assessed.fields >= fields
    start() if start else scan(box, slide)
    assert scope.held.wait(60)
    scope.hold_if = lambda: False
    with box.station.transactions.turn():
        pass
    yield scope.moves
    scope.go_on.set()

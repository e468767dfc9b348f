import numpy as np

from motorised import Scope
from smearbox.exam.terms import Film
from smearbox.hardware.motors.interface import Steps
from smearbox.simulation.motorised.mechanics import SANGABOARD
from smearbox.station.autoscan.shot import Shot


def moved(scope, *steps):
    before = scope.microscope.place
    scope.motors.start(Steps(*steps))
    scope.timer.sleep(100)
    return abs(scope.microscope.place - before)


def test_a_reversal_loses_the_backlash_and_some_moves_lose_steps():
    scope = Scope(make=SANGABOARD)
    axis = scope.motors.axes[0]
    moved(scope, 500)
    assert moved(scope, -int(axis.backlash)) == 0
    moved(scope, 500)
    short = [moved(scope, 200) < 199 * abs(axis.um_per_step) for _ in range(300)]
    assert 1 <= sum(short) <= 15


def test_the_objective_can_hit_the_slide_and_the_stage_can_run_out():
    scope = Scope(make=SANGABOARD)
    assert not scope.microscope.collided and not scope.microscope.overtravelled
    moved(scope, 0, 0, 2000)
    moved(scope, 0, 0, -4000)
    moved(scope, 60_000)
    assert scope.microscope.collided and scope.microscope.overtravelled


def test_a_picture_is_smeared_until_the_stage_has_settled():
    scope = Scope(make=SANGABOARD)
    scope.motors.start(Steps(10))
    early, _ = scope.microscope.frame(), scope.timer.sleep(0.1)
    assert Shot(early, 0.16).sharpness < 0.9 * Shot(scope.microscope.frame(), 0.16).sharpness


def test_cells_pile_up_where_a_thin_film_is_thick():
    microscope = Scope(Film.THIN, radius_um=5000).microscope
    film = microscope.film
    places = [complex(x, y) for x in range(-2000, 2000, 200) for y in range(-2000, 2000, 200)]
    even, thickest = min(places, key=lambda place: abs(film.thickness(place) - 0.9)), max(places, key=film.thickness)
    shares = [Shot(microscope.optics.picture(at, film.height_um(at)), 0.16).piled_share for at in (even, thickest)]
    assert shares[0] < 0.03 and shares[1] > 0.08
    assert np.ptp([film.height_um(place) for place in places]) > 2

import cmath

import pytest

from motorised import Scope
from smearbox.exam.terms import Film
from smearbox.simulation.motorised.mechanics import GRBL, SANGABOARD
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.set_up import set_up


def halt_of(scope):
    with pytest.raises(Halted) as raised:
        set_up(scope.rig, scope.film)
    assert scope.at_rest() and not scope.microscope.collided
    return raised.value.halt, raised.value.axis


@pytest.mark.parametrize(
    ("film", "make", "seed"), [(Film.THICK, GRBL, 11), (Film.THIN, SANGABOARD, 11), (Film.THICK, SANGABOARD, 29)]
)
def test_the_gearing_is_found_from_the_picture(film, make, seed):
    scope = Scope(film, make, seed)
    found, true = set_up(scope.rig, film), scope.gearing()
    assert cmath.isclose(found.x_um, true.x_um, rel_tol=0.015) and cmath.isclose(found.y_um, true.y_um, rel_tol=0.015)
    # The condenser's opening is part of the ruler.
    assert found.depth_of_field_steps == pytest.approx(true.depth_of_field_steps, rel=0.3)
    for axis, steps, most_um in zip(scope.motors.axes, found.backlash_steps, (2, 2, 0.3), strict=True):
        assert abs((steps - axis.backlash) * axis.um_per_step) < most_um
    assert abs(scope.microscope.place) < 40 and abs(scope.microscope.defocus_um) < 0.5 and scope.at_rest()


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(("grip", "halt"), [(0, Halt.NOT_MOVING), (0.5, Halt.SLIPPING)])
def test_a_knob_that_does_not_turn_or_slips_is_named(axis, grip, halt):
    scope = Scope()
    scope.motors.axes[axis].grip = grip
    assert halt_of(scope) == (halt, "XYZ"[axis])


def test_a_focus_motor_in_the_stages_socket_is_found_before_it_has_gone_far():
    scope = Scope()
    start = scope.motors.start
    scope.motors.start = lambda steps: start(steps._replace(x=steps.z, z=steps.x))
    assert halt_of(scope) == (Halt.MISWIRED, "X")
    assert abs(scope.microscope.defocus_um) < 5


def test_a_motor_on_the_coarse_focus_is_refused_within_the_band():
    scope = Scope()
    scope.motors.axes[2].um_per_step, scope.motors.axes[2].backlash, scope.motors.axes[2].motor = -1.0, 3, 1
    assert halt_of(scope) == (Halt.TOO_COARSE, "Z")
    assert max(abs(focus_um) for _, focus_um in scope.motors.path) < 15


def test_blur_that_stops_growing_does_not_lead_the_objective_on():
    scope = Scope()
    scope.motors.axes[2].um_per_step, scope.motors.axes[2].backlash, scope.motors.axes[2].motor = -0.25, 8, 4
    microscope = scope.microscope
    scope.before_picture = lambda: microscope.optics.picture(microscope.place, max(scope.motors.pose()[1], -4))
    assert halt_of(scope) == (Halt.SLIPPING, "Z")
    assert max(abs(focus_um) for _, focus_um in scope.motors.path) < 15


def test_nothing_moves_without_sharp_film_in_view():
    for place, focus_um in (20_000, None), (0, 4.0):
        scope = Scope()
        height_um = focus_um or scope.microscope.film.height_um(place)
        scope.before_picture = lambda scope=scope, at=(place, height_um): scope.microscope.optics.picture(*at)
        assert halt_of(scope) == (Halt.NO_FILM, None)
        assert not scope.motors.path

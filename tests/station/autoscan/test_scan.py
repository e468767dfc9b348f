from dataclasses import replace
from itertools import combinations, count

import cv2
import numpy as np
import pytest

from motorised import Fields, Scope
from scanned_slides import scan_slide
from smearbox.exam.terms import Film
from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.motors.interface import MotorError, Steps
from smearbox.simulation.motorised.film import MountedFilm
from smearbox.simulation.motorised.mechanics import SANGABOARD
from smearbox.simulation.motorised.optics import Optics
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.scan import Ending, Scan
from smearbox.station.autoscan.stage import FOCUS_BAND_UM, Stage


def scan_of(scope):
    return Scan(scope.film, scope.gearing())


def assert_distinct_and_well_placed(fields):
    assert min(abs(one - other) for one, other in combinations(fields.places, 2)) > 40
    errors = np.array([field.place for field in fields.fields]) - fields.places
    assert np.abs(errors - errors[0]).max() < 3


def test_a_thick_film_from_set_up_to_a_suspect_with_the_boxs_own_reader():
    outcome = scan_slide(1, standard_fields=10)
    assert outcome.ending == Ending.ENOUGH and not outcome.collided
    assert outcome.area_mm2 == pytest.approx(outcome.true_area_mm2, rel=0.03)
    assert outcome.cells == pytest.approx(outcome.true_cells, rel=0.1)
    assert np.quantile(np.abs(outcome.defocus_um), 0.9) < 0.3
    assert outcome.parasites_found > 30 and outcome.parasites_found_twice <= 1
    assert outcome.deep_found_by_stack >= 1
    assert len(outcome.suspects) == 3 and all(off < 0.1 and abs(um) < 0.3 for off, um in outcome.suspects)


def test_a_small_film_is_read_to_its_edge_and_the_scan_ends_on_film():
    scope = Scope(Film.THICK, radius_um=260)
    fields = Fields(scope, 1000)
    assert scan_of(scope).run(scope.rig, fields) is Ending.NO_MORE_FILM
    assert 12 <= len(fields.fields) <= 35 and {len(field.shots) for field in fields.fields} <= {3, 4}
    assert_distinct_and_well_placed(fields)
    assert abs(scope.microscope.place) < 330 and abs(scope.microscope.defocus_um) < 0.5 and scope.at_rest()


def test_a_stopped_scan_goes_on_after_a_hand_has_moved_the_slide_and_reads_no_film_twice():
    scope = Scope(make=SANGABOARD)
    scan, fields = scan_of(scope), Fields(scope, 14, {7: scope.rig.stop.set})
    for _ in range(2):
        with pytest.raises(Halted, match="stopped"):
            scan.run(scope.rig, fields)
    assert len(fields.fields) == 7 and scope.at_rest()

    scope.motors.start(Steps(-500, 300, -10))
    scope.timer.sleep(2)
    scope.rig.stop.clear()
    assert scan.run(scope.rig, fields) is Ending.ENOUGH
    assert_distinct_and_well_placed(fields)

    scan.go_to(scope.rig, fields.fields[2].place + 30j)
    assert abs(scope.microscope.place - fields.places[2] - 30j) < 5 and abs(scope.microscope.defocus_um) < 0.3


def other_slide(scope):
    scope.microscope.optics = Optics(MountedFilm(scope.film, 99), (786, 589), 0.16)


def test_nothing_moves_for_a_suspect_on_a_slide_that_was_changed():
    scope = Scope()
    scan = scan_of(scope)
    scan.run(scope.rig, Fields(scope, 2))
    other_slide(scope)
    moves = len(scope.motors.path)
    with pytest.raises(Halted) as raised:
        scan.go_to(scope.rig, 0)
    assert raised.value.halt is Halt.UNKNOWN_PLACE and len(scope.motors.path) == moves


def showing(picture_of):
    def mishap(scope):
        last = scope.microscope.still()
        scope.before_picture = lambda: picture_of(scope, last)

    return mishap


def loose(*axes):
    def mishap(scope):
        for axis in axes:
            scope.motors.axes[axis].grip = 0

    return mishap


def unplugged_camera(scope, last):
    raise CameraError(CameraFault.MISSING, "No camera.")


def bare_glass(scope, last):
    return scope.microscope.optics.picture(20_000, scope.microscope.film.height_um(20_000))


@pytest.mark.parametrize(
    ("mishap", "error", "most_moves"),
    [
        (showing(unplugged_camera), "No camera", 1),
        (showing(lambda scope, last: last), "frozen", 2),
        (showing(lambda scope, last: scope.microscope.still() // 20), "dark", 1),
        (lambda scope: setattr(scope.motors, "plugged_in", False), "unplugged", 0),
        (loose(0, 1), "no longer follows", 5),
        (loose(0), "no longer follows", 10),
        (loose(2), "no longer follows", 16),
        (showing(bare_glass), "no longer follows", 10),
        (other_slide, "no longer follows", 30),
    ],
)
def test_a_mishap_ends_the_scan_within_a_few_moves(mishap, error, most_moves):
    scope, moves = Scope(), []
    fields = Fields(scope, 100, {4: lambda: (mishap(scope), moves.append(len(scope.motors.path)))})
    with pytest.raises((Halted, CameraError, MotorError), match=error):
        scan_of(scope).run(scope.rig, fields)
    assert len(scope.motors.path) - moves[0] <= most_moves and len(fields.fields) <= 5
    scope.motors.plugged_in, scope.motors.energised = True, scope.motors.energised and scope.motors.plugged_in
    assert scope.at_rest() and not scope.microscope.collided


def test_film_that_slopes_out_of_the_band_is_not_followed():
    scope = Scope()
    film = scope.microscope.film
    film.height_um, film.thickness = lambda place: -0.02 * place.real, lambda at: at.real > -64 and abs(at.imag) < 64
    fields = Fields(scope, 1000)
    assert scan_of(scope).run(scope.rig, fields) is Ending.NO_MORE_FILM
    assert 0.8 < max(place.real for place in fields.places) * 0.02 / FOCUS_BAND_UM < 1.04
    assert max(abs(focus_um) for _, focus_um in scope.motors.path) <= FOCUS_BAND_UM + 2


def test_film_inside_an_eyepieces_circle_is_scanned():
    scope = Scope(Film.THICK)
    circle = cv2.circle(np.zeros((589, 786), np.uint8), (393, 294), 285, 255, -1)
    scope.before_picture = lambda: cv2.copyTo(scope.microscope.still(), circle)
    fields = Fields(scope, 10)
    assert scan_of(scope).run(scope.rig, fields) is Ending.ENOUGH
    errors = np.array([field.place for field in fields.fields]) - fields.places
    assert np.abs(errors - errors[0]).max() < 3


def test_a_gearing_measured_under_a_half_closed_condenser_still_cannot_reach_the_slide():
    for seed in range(8):
        scope = Scope(make=SANGABOARD, seed=seed)
        gearing = scope.gearing()
        stage = Stage(scope.rig, replace(gearing, focus_um=gearing.focus_um / 2))
        for focus_um in -FOCUS_BAND_UM, FOCUS_BAND_UM:
            stage.go(0, focus_um)
        assert max(abs(focus_um) for _, focus_um in scope.motors.path) > 1.9 * FOCUS_BAND_UM
        assert not scope.microscope.collided


def test_a_scan_goes_on_if_more_film_is_called_for_while_it_is_ending():
    scope = Scope()
    fields = Fields(scope, 3)
    scope.before_picture = lambda: setattr(fields, "most", 5) if len(fields.fields) == 3 else None
    assert scan_of(scope).run(scope.rig, fields) is Ending.ENOUGH and len(fields.fields) == 5


@pytest.mark.parametrize("pictures", range(33, 41))
def test_whichever_picture_is_the_first_of_another_slide_it_is_neither_counted_nor_remembered(pictures):
    """These are all the pictures of two fields, each of which needs one more at its best focus."""
    scope, taken, strangers = Scope(Film.THICK, parasites_per_ul=0), count(), []
    scan, fields = scan_of(scope), Fields(scope, 8)

    def picture():
        if next(taken) != pictures:
            return None
        other_slide(scope)
        scope.rig.stop.set()
        strangers.append(scope.microscope.still())
        return strangers[0]

    scope.before_picture = picture
    for halt in "stopped", "does not recognise":
        with pytest.raises(Halted, match=halt):
            scan.run(scope.rig, fields)
        scope.rig.stop.clear()
    assert fields.fields and not any(shot.picture is strangers[0] for field in fields.fields for shot in field.shots)


@pytest.mark.parametrize("pictures", range(13, 24))
def test_a_slide_that_is_changed_while_the_scan_takes_hold_of_the_first_is_not_counted(pictures):
    scope, taken = Scope(Film.THICK, seed=1), count(1)
    scope.before_picture = lambda: other_slide(scope) if next(taken) == pictures else None
    fields = Fields(scope, 2)
    with pytest.raises(Halted):
        scan_of(scope).run(scope.rig, fields)
    assert not fields.fields


def test_a_slide_that_was_changed_in_the_set_up_is_not_counted():
    scope = Scope(Film.THICK)
    first_seen, fields = scope.rig.shot(), Fields(scope, 2)
    other_slide(scope)
    with pytest.raises(Halted, match="no longer follows"):
        scan_of(scope).run(scope.rig, fields, first_seen)
    assert not fields.fields

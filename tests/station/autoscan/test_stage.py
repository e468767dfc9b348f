import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motorised import Scope
from smearbox.hardware.motors.interface import MotorError, Steps
from smearbox.simulation.motorised.mechanics import GRBL, SANGABOARD
from smearbox.station.autoscan.halts import Halt, Halted
from smearbox.station.autoscan.stage import FOCUS_BAND_UM, LONGEST_FOCUS_MOVE_UM, LONGEST_MOVE_UM, TRAVEL_UM, Stage


class Recorder:
    """A rig that makes each move at once, with no lost step."""

    def __init__(self, axes):
        self.axes, self.moves_um = axes, []
        for axis in axes:
            axis.motor = axis.backlash = round(axis.backlash)

    def move(self, steps):
        moved = []
        for axis, count in zip(self.axes, steps, strict=True):
            moved.append(abs((axis.stage_after(count) - axis.stage) * axis.um_per_step))
            axis.stage, axis.motor = axis.stage_after(count), axis.motor + count
        self.moves_um.append(moved)


def lengths(most):
    return st.floats(-1.5 * most, 1.5 * most) | st.sampled_from([math.nan, math.inf, most, -most])


@given(
    st.sampled_from([GRBL, SANGABOARD]),
    st.integers(0, 9),
    st.lists(st.tuples(lengths(TRAVEL_UM), lengths(TRAVEL_UM), lengths(FOCUS_BAND_UM)), max_size=8),
)
def test_whatever_is_asked_the_stage_keeps_its_bounds_and_moves_a_little_at_a_time(make, seed, targets):
    scope = Scope(make=make, seed=seed)
    rig, gearing = Recorder(scope.motors.axes), scope.gearing()
    stage = Stage(rig, gearing)
    for x, y, z in targets:
        if abs(x) <= TRAVEL_UM and abs(y) <= TRAVEL_UM and abs(z) <= FOCUS_BAND_UM:
            stage.go(complex(x, y), z)
            across, down, focus = (axis.stage for axis in rig.axes)
            assert abs(across * gearing.x_um + down * gearing.y_um - complex(x, y)) < 2
            assert focus * gearing.focus_um == pytest.approx(z, abs=0.04)
        else:
            moves = len(rig.moves_um)
            with pytest.raises(Halted, match="further"):
                stage.go(complex(x, y), z)
            assert len(rig.moves_um) == moves
    assert all(max(x, y) < LONGEST_MOVE_UM + 5 and z < LONGEST_FOCUS_MOVE_UM + 0.1 for x, y, z in rig.moves_um)


def test_a_stop_ends_a_move_at_once_and_the_stage_makes_no_other():
    scope = Scope(make=SANGABOARD)
    stage, sleep = Stage(scope.rig, scope.gearing()), scope.timer.sleep

    def sleep_and_press_stop(seconds):
        sleep(seconds)
        if scope.timer.monotonic() > 0.5:
            scope.rig.stop.set()

    scope.timer.sleep = sleep_and_press_stop
    with pytest.raises(Halted) as raised:
        stage.go(2000, 0)
    assert raised.value.halt is Halt.STOPPED and scope.timer.monotonic() < 0.53 and not scope.motors.moving()

    scope.timer.sleep = sleep
    scope.rig.stop.clear()
    with pytest.raises(Halted):
        stage.go(0, 0)
    assert len(scope.motors.path) == 1


def test_a_move_that_never_ends_is_given_up():
    scope = Scope()
    scope.motors.start(Steps(1))
    scope.motors.start, scope.motors.moving = lambda steps: None, lambda: True
    with pytest.raises(MotorError, match="did not finish"):
        scope.rig.move(Steps(10))

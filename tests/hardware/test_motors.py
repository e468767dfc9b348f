import time
from contextlib import closing, contextmanager

import pytest

from motor_boards import FakeGrbl, FakeSangaboard
from smearbox.hardware.motors.boards import Board
from smearbox.hardware.motors.interface import MotorError, MotorFault, Steps

FAKES = {"grbl": FakeGrbl, "sangaboard": FakeSangaboard}
both = pytest.mark.parametrize("kind", FAKES)


@contextmanager
def connected(kind, **options):
    with FAKES[kind](**options) as board, closing(Board.named(f"{kind}:{board.path}").open()) as motors:
        yield board, motors


@contextmanager
def fails(fault, match=None):
    with pytest.raises(MotorError, match=match) as raised:
        yield
    assert raised.value.fault is fault


def move(motors, *steps):
    motors.start(Steps(*steps))
    while motors.moving():
        pass


def until(condition):
    while not condition():
        time.sleep(0.002)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("grbl", {}),
        ("grbl", {"deaf_s": 0.9, "settings": {22: 1}}),
        ("grbl", {"settings": {10: 0, 13: 1, 100: 80.0, 102: 333.333}}),
        ("grbl", {"greeting": "GrblHAL 1.1f ['$' or '$HELP' for help]"}),
        ("sangaboard", {}),
        ("sangaboard", {"deaf_s": 0.9, "version": "Sangaboard Firmware v1.0-beta"}),
    ],
)
def test_a_move_is_over_only_when_every_step_is_made(kind, options):
    with connected(kind, **options) as (board, motors):
        assert board.steps == (0, 0, 0)
        move(motors, 1000, -333, 7)
        assert board.steps == (1000, -333, 7)
        for _ in range(5):
            move(motors, 1, 0, -1)
        move(motors, 0, 0, 0)
        assert board.steps == (1005, -333, 2)


@both
def test_a_stop_says_how_far_the_move_came(kind):
    with connected(kind, steps_per_s=500) as (board, motors):
        motors.start(Steps(30_000, 0, -3000))
        until(lambda: board.steps[0] > 20)
        made = motors.stop()
        assert not board.moving and not motors.moving()
        assert made == board.steps
        move(motors, -5, 0, 0)
        assert board.steps[0] == made.x - 5


@both
def test_a_stop_catches_a_move_that_has_hardly_begun(kind):
    with connected(kind, steps_per_s=500) as (board, motors):
        motors.start(Steps(30_000))
        made = motors.stop()
        time.sleep(0.05)
        assert not board.moving and made == board.steps


@both
def test_motors_hold_between_moves_and_are_stopped_and_released_at_the_end(kind):
    with connected(kind, steps_per_s=500) as (board, motors):
        move(motors, 5, 0, 0)
        assert board.energised and (kind != "grbl" or board.settings[1] == 255)
        motors.release()
        assert not board.energised
        motors.start(Steps(30_000))
        motors.close()
        assert not board.moving and not board.energised


def test_a_grbl_that_a_power_cut_left_holding_is_released():
    with connected("grbl", settings={1: 255}) as (board, _):
        assert not board.energised


@both
def test_a_board_that_was_left_moving_is_stopped_by_opening_it(kind):
    with FAKES[kind](steps_per_s=500) as board:
        time.sleep(0.02)
        board.obey("$J=G91 G21 X100 F500" if kind == "grbl" else "mr 30000 0 0")
        until(lambda: board.moving)
        with closing(Board(kind, board.path).open()) as motors:
            assert not board.moving
            before = board.steps[1]
            for _ in range(2):
                move(motors, 0, 4, 0)
            assert board.steps[1] == before + 8


@both
@pytest.mark.parametrize(
    ("mishap", "fault"),
    [
        (lambda board: board.unplug(), MotorFault.MISSING),
        (lambda board: board.boot(), MotorFault.RESTARTED),
        (lambda board: board.halt(), MotorFault.REFUSED),
    ],
)
def test_a_move_that_is_cut_short_is_never_taken_for_done(kind, mishap, fault):
    with connected(kind, steps_per_s=500) as (board, motors):
        motors.start(Steps(30_000))
        until(lambda: board.moving)
        # Out of its move, so that Grbl's restart raises no alarm first.
        board.halt()
        mishap(board)
        with fails(fault):
            while motors.moving():
                pass


@both
def test_a_board_that_falls_silent_is_named(kind):
    with connected(kind) as (board, motors):
        board.deaf = True
        with fails(MotorFault.SILENT, board.path):
            motors.start(Steps(1))
        board.deaf = False


@both
def test_a_second_move_never_replaces_or_follows_a_running_one(kind):
    with connected(kind, steps_per_s=500) as (board, motors):
        motors.start(Steps(30_000))
        until(lambda: board.moving)
        with fails(MotorFault.REFUSED):
            motors.start(Steps(0, 0, 5))
        assert board.steps[2] == 0


def test_grbls_limits_are_errors():
    with connected("grbl", steps_per_s=500) as (board, motors):
        board.settings[20] = 1
        with fails(MotorFault.REFUSED, "error:15"):
            motors.start(Steps(5))
        board.settings[20] = 0
        motors.start(Steps(30_000))
        until(lambda: board.moving)
        board.hit_limit()
        with fails(MotorFault.REFUSED, "ALARM:1"):
            motors.moving()


def test_a_move_that_a_sangaboard_would_run_backwards_is_refused():
    with connected("sangaboard") as (board, motors), fails(MotorFault.REFUSED):
        motors.start(Steps(z=40_000))
    assert board.steps == (0, 0, 0)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("grbl", {"greeting": "Grbl 0.9j ['$' for help]"}), ("sangaboard", {"version": "OpenFlexure Motor Board v0.4"})],
)
def test_firmware_that_cannot_stop_is_refused(kind, options):
    with fails(MotorFault.UNSUPPORTED, "cannot stop"), connected(kind, **options):
        pass


def test_a_port_has_one_user(tmp_path):
    with connected("sangaboard") as (board, _), fails(MotorFault.MISSING):
        Board("sangaboard", board.path).open()
    with fails(MotorFault.MISSING, "absent"):
        Board("grbl", str(tmp_path / "absent")).open()


@pytest.mark.parametrize("name", ["", "grbl", "grbl: ", "/dev/ttyUSB0", "marlin:/dev/ttyUSB0"])
def test_a_board_needs_its_kind_and_its_port(name):
    with fails(MotorFault.UNSUPPORTED, "grbl:PORT"):
        Board.named(name)


def test_a_port_may_hold_colons():
    assert Board.named("GRBL: /dev/serial/by-path/usb-0:1.2") == Board("grbl", "/dev/serial/by-path/usb-0:1.2")

import os
import pty
import queue
import termios

import pytest

from smearbox.hardware.button import Press, PressTimer
from smearbox.hardware.feedback import RHYTHMS_S, Signal
from smearbox.hardware.keyboard import KeyboardButton
from smearbox.hardware.pedal import EV_KEY, INPUT_EVENT, UsbPedal

CTRL, B = 29, 48


@pytest.mark.parametrize(
    ("moves", "presses"),
    [
        ([("down", 0), ("tick", 0.1), ("up", 0.2)], [Press.COUNT]),
        ([("down", 0), ("tick", 1.6)], [Press.UNDO]),
        ([("down", 0), ("tick", 1.6), ("tick", 9), ("up", 10)], [Press.UNDO]),
        ([("down", 0), ("up", 2)], [Press.UNDO]),
        ([("up", 0), ("tick", 5)], []),
        ([("down", 0), ("up", 0.1), ("down", 0.2), ("up", 0.3), ("tick", 5)], [Press.COUNT] * 2),
    ],
)
def test_a_short_press_counts_and_a_long_one_only_undoes(moves, presses):
    heard = []
    timer = PressTimer(heard.append)
    for move, at_s in moves:
        getattr(timer, move)(at_s)
    assert heard == presses


def test_every_signal_has_a_rhythm_of_its_own():
    assert len({RHYTHMS_S[signal] for signal in Signal}) == len(Signal)


def test_the_keyboard_counts_and_undoes_and_leaves_the_terminal_as_it_was():
    keys, terminal = pty.openpty()
    before, heard = termios.tcgetattr(terminal), queue.SimpleQueue()
    button = KeyboardButton(terminal)
    button.start(heard.put)
    os.write(keys, b"\nx U")
    assert [heard.get(timeout=10) for _ in range(3)] == [Press.COUNT, Press.COUNT, Press.UNDO]
    button.close()
    assert termios.tcgetattr(terminal) == before
    os.close(keys)
    os.close(terminal)


def plug_in(system, name, bus):
    (system / "dev/input").mkdir(parents=True, exist_ok=True)
    os.mkfifo(system / "dev/input" / name)
    device = os.open(system / "dev/input" / name, os.O_RDWR)
    (system / "sys/class/input" / name / "device/id").mkdir(parents=True)
    (system / "sys/class/input" / name / "device/id/bustype").write_text(f"{bus}\n")
    return os.fdopen(device, "wb", buffering=0)


def key_events(*moves):
    return b"".join(INPUT_EVENT.pack(0, 0, EV_KEY, key, value) for key, value in moves)


def test_a_pedal_is_pressed_once_whatever_keys_it_sends_and_the_power_button_is_no_pedal(tmp_path):
    heard = queue.SimpleQueue()
    pedal = UsbPedal(system=tmp_path)
    pedal.start(heard.put)
    with plug_in(tmp_path, "event0", "0019") as power_button, plug_in(tmp_path, "event1", "0003") as foot:
        power_button.write(key_events((116, 1), (116, 0)))
        foot.write(key_events((CTRL, 1), (B, 1), (B, 2), (B, 0), (CTRL, 0), (B, 1)))
        assert [heard.get(timeout=10) for _ in range(2)] == [Press.COUNT, Press.UNDO]
        pedal.close()
    assert heard.empty()

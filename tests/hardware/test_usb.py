import math
from pathlib import Path

import cv2
import numpy as np
import pytest

from smearbox.hardware.live import LiveCamera
from smearbox.hardware.usb import UsbSensor


class FakeVideo:
    """A camera that looks at a lamp, and starts with the white balance that its automatic mode last had."""

    def __init__(self, lamp_k):
        self.lamp_k, self.controls = lamp_k, {cv2.CAP_PROP_WB_TEMPERATURE: 6500, cv2.CAP_PROP_AUTO_WB: 1}

    def set(self, control, value):
        if control == cv2.CAP_PROP_WB_TEMPERATURE:
            assert not self.controls[cv2.CAP_PROP_AUTO_WB], "the driver would refuse it"
            value = min(max(value, 2800), 6500)
        self.controls[control] = value
        return True

    def get(self, control):
        return self.controls.get(control, 0)

    def retrieve(self):
        # By Wien's law, at 450 and 610 nm, and gamma-encoded.
        blue_to_red = math.exp(8400 * (1 / self.controls[cv2.CAP_PROP_WB_TEMPERATURE] - 1 / self.lamp_k) / 2.2)
        white = np.array([blue_to_red, blue_to_red**0.5, 1])
        self.frames = getattr(self, "frames", 0) + 1
        return True, np.full((8, 8, 3), white / white.max() * 210 + self.frames % 2).astype(np.uint8)

    def isOpened(self):
        return True

    def grab(self):
        return True


@pytest.mark.parametrize("lamp_k", [2400, 2800, 3200, 6000, 9000])
def test_a_usb_cameras_white_balance_is_set_for_the_lamp_and_then_held(monkeypatch, lamp_k):
    video = FakeVideo(lamp_k)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: video)
    with monkeypatch.context() as plugged_in:
        plugged_in.setattr(Path, "exists", lambda _: True)
        sensor = UsbSensor(0)
    camera = LiveCamera(lambda: sensor, name="usb:0", metering_s=0)
    whites = [camera.frame()[0, 0].astype(int) for _ in range(5)]
    assert whites[-1].min() >= 0.6 * whites[-1].max()
    assert (whites[-1] == whites[-3]).all()

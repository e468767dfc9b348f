import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smearbox.hardware.camera import CameraError, CameraFault
from smearbox.hardware.exposure import white_of
from smearbox.hardware.live import LiveCamera
from smearbox.hardware.usb import usb_camera_numbers


class Microscope:
    """A sensor behind an eyepiece: a lit square in a black surround, gamma-encoded, with noise."""

    name = "bench"

    def __init__(self, lamp=(1.0, 1.0, 1.0)):
        self.lamp = np.array(lamp)
        self.plugged_in, self.frozen = True, False
        self.exposures, self.closed = [], 0
        self._noise = np.random.default_rng(0)

    def open(self):
        self._check_cable()
        return self

    def capture(self, *, fresh):
        self._check_cable()
        exposure = self.exposures[-1]
        light = self.lamp * exposure.light_us / 15_000 * (exposure.blue_gain / 2, 1, exposure.red_gain / 2)
        picture = np.zeros((40, 40, 3))
        picture[8:24, 8:24] = 255 * light ** (1 / 2.2)
        noise = 0 if self.frozen or not self.lamp.any() else self._noise.normal(0, 1, picture.shape)
        return (picture + noise).clip(0, 255).astype(np.uint8)

    def expose(self, exposure):
        self.exposures.append(exposure)

    def close(self):
        self.closed += 1

    def _check_cable(self):
        if not self.plugged_in:
            raise CameraError(CameraFault.MISSING, "unplugged")


def camera_on(microscope):
    return LiveCamera(microscope.open, name="auto", retry_s=0, frozen_s=0.01, metering_s=0)


@given(power=st.floats(-3, 6), red=st.floats(0.5, 3), blue=st.floats(0.3, 2))
def test_exposure_settles_on_any_lamp_with_the_background_unclipped_and_is_then_held(power, red, blue):
    microscope = Microscope(2**power * np.array((blue, 1, red)))
    camera = camera_on(microscope)
    for _ in range(15):
        camera.frame()
    settled = len(microscope.exposures)
    for _ in range(5):
        white = white_of(camera.frame())
    assert len(microscope.exposures) <= settled + 1
    assert 155 <= max(white.blue, white.green, white.red) <= 250
    assert min(white.blue, white.green, white.red) >= 0.55 * white.green


def test_a_darker_field_does_not_change_the_exposure():
    microscope = Microscope()
    camera = camera_on(microscope)
    camera.frame()
    microscope.lamp *= (0.9, 0.6, 0.8)
    camera.frame()
    assert len(microscope.exposures) == 1


def test_an_unplugged_camera_comes_back_with_the_exposure_that_it_had():
    microscope = Microscope((0.3, 0.3, 0.3))
    camera = camera_on(microscope)
    before = [white_of(camera.frame()) for _ in range(5)][-1]
    microscope.plugged_in = False
    for _ in range(2):
        with pytest.raises(CameraError, match="unplugged"):
            camera.still()
    microscope.plugged_in = True
    assert white_of(camera.still()).green == pytest.approx(before.green, abs=3)
    assert microscope.closed == 1


def test_a_repeated_picture_is_never_handed_over_even_after_reopening():
    microscope = Microscope()
    camera = camera_on(microscope)
    microscope.frozen = True
    camera.frame()
    for _ in range(2):
        with pytest.raises(CameraError) as failure:
            camera.still()
        assert failure.value.fault is CameraFault.FROZEN
    microscope.frozen = False
    assert camera.still().any()


def test_a_lamp_that_is_off_is_not_a_frozen_camera():
    camera = camera_on(Microscope((0.0, 0.0, 0.0)))
    assert not any(camera.frame().any() for _ in range(3))


def test_only_the_picture_nodes_of_usb_cameras_are_found(tmp_path):
    for number, bus, index in ((0, "platform", 0), (10, "usb", 0), (11, "usb", 1), (2, "usb", 0)):
        node = tmp_path / f"video{number}"
        (node / "device").mkdir(parents=True)
        (node / "device/subsystem").symlink_to(tmp_path / bus)
        (node / "index").write_text(f"{index}\n")
    assert usb_camera_numbers(tmp_path) == [2, 10]

import cv2
import numpy as np
import pytest

from motorised import Scope
from real_fields import SETS, real_fields
from smearbox.exam.terms import Film
from smearbox.station.autoscan.autofocus import REACH_UM, find_focus
from smearbox.station.autoscan.gearing import DEPTH_OF_FIELD_UM
from smearbox.station.autoscan.shot import Shot

UM_PER_PX = 0.16


class WaveOptics:
    """Defocus by diffraction, with spherical aberration, shot noise, a flickering lamp and dust on the sensor.

    The simulator blurs each body by a Gaussian. This has rings, and is not the same above and below the focus.
    """

    def __init__(self, picture, rng):
        self._light, self._rng = (picture / np.float32(255)) ** 2.2, rng
        frequencies = np.fft.fftfreq(96, UM_PER_PX)
        self._sine = np.hypot(frequencies, frequencies[:, None]) * 0.55 / 1.515
        self._dust = np.ones(picture.shape[:2], np.float32)
        for x, y in rng.integers(picture.shape[1::-1], size=(6, 2)).tolist():
            cv2.circle(self._dust, (x, y), 4, 0.4, -1)
        self.best_um = max(np.arange(-1, 1, 0.02), key=lambda um: np.sum(self._spread(um) ** 2))

    def _spread(self, defocus_um):
        rim = 1.0 / 1.515
        waves = defocus_um * 1.515 / 0.55 * np.sqrt(1 - self._sine.clip(0, 1) ** 2) + 0.2 * (self._sine / rim) ** 4
        spread = np.abs(np.fft.fftshift(np.fft.ifft2((self._sine <= rim) * np.exp(2j * np.pi * waves)))) ** 2
        return (spread / spread.sum()).astype(np.float32)

    def look(self, focus_um):
        light = cv2.filter2D(self._light, -1, self._spread(focus_um)).clip(0) * self._dust[..., None]
        light *= self._rng.uniform(0.95, 1.0)
        light += np.sqrt(light / 4000) * self._rng.standard_normal(light.shape, np.float32)
        return Shot((255 * light.clip(0, 1) ** (1 / 2.2)).astype(np.uint8), UM_PER_PX, focus_um)


@pytest.mark.parametrize("name", SETS)
def test_the_sharpest_plane_of_real_fields_is_found(shared_data, name):
    rng = np.random.default_rng(0)
    for field, start_um in zip(real_fields(name, 4), (-2.6, -0.5, 0.9, 2.2), strict=True):
        picture = field.at_scale(UM_PER_PX).picture
        top, left = (max((side - most) // 2, 0) for side, most in zip(picture.shape, (400, 520), strict=False))
        optics = WaveOptics(picture[top : top + 400, left : left + 520], rng)
        stack = find_focus(optics.look, start_um, field.film)
        assert stack.best_um == pytest.approx(optics.best_um, abs=DEPTH_OF_FIELD_UM / 2), field.name


@pytest.mark.parametrize("film", Film)
def test_dust_on_the_camera_or_in_the_oil_is_never_taken_for_film(film):
    for seed in range(3):
        microscope = Scope(film, seed=seed).microscope
        optics, glass = microscope.optics, 20_000

        def focus_from(place, above_um, optics=optics, microscope=microscope):
            def look(focus_um):
                assert abs(focus_um - above_um) <= REACH_UM
                return Shot(optics.picture(place, microscope.film.height_um(place) + focus_um), UM_PER_PX, focus_um)

            return find_focus(look, above_um, film)

        assert focus_from(glass, optics.oil_height_um) is None
        assert focus_from(0, 2.5).best_um == pytest.approx(0, abs=0.5)
        from_the_oil = focus_from(0, optics.oil_height_um)
        assert from_the_oil is None or abs(from_the_oil.best_um) < 1


def test_a_focus_that_changes_nothing_has_no_peak():
    optics = Scope().microscope.optics
    assert find_focus(lambda focus_um: Shot(optics.picture(0, 0), UM_PER_PX, focus_um), 0, Film.THIN) is None

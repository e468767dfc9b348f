"""Apply a calibration's flat field and circle to each view."""

from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from smearbox.vision.calibration import Calibration
from smearbox.vision.detection import Picture
from smearbox.vision.normalise import WHITE, View
from smearbox.vision.texture import Grey

# The rim is half dark and fringed with colour.
_RIM_UM = 1.5


class Correction:
    """For the views of one camera at one working scale. `normalise` has already taken out the lamp and vignette."""

    def __init__(self, calibration: Calibration, first: View) -> None:
        self._blemishes: Picture | None = None
        self._circle: Grey | None = None
        if calibration.flat and ((blemishes := calibration.flat.blemishes()) < WHITE).any():
            self._blemishes = cast(Picture, cv2.resize(blemishes, first.lit.shape[::-1]))
        if circle := calibration.circle:
            clear_radius = circle.radius - _RIM_UM / calibration.um_per_px
            x, y, radius = (round(value / first.source_px[0]) for value in (circle.x, circle.y, max(clear_radius, 0)))
            self._circle = cast(Grey, cv2.circle(np.zeros_like(first.lit), (x, y), radius, (255,), cv2.FILLED))

    def __call__(self, view: View) -> View:
        transmittance, lit = view.transmittance, view.lit
        if self._blemishes is not None:
            transmittance = cast(Picture, cv2.divide(transmittance, self._blemishes, scale=WHITE))
        if self._circle is not None:
            # Glare outside the eyepiece's circle can be bright enough to pass for film.
            lit = lit & self._circle
            transmittance = cast(Picture, cv2.copyTo(transmittance, lit, np.full_like(transmittance, WHITE)))
        return replace(view, transmittance=transmittance, lit=lit)

"""A camera on a simulated slide. A test moves its stage; in the demo it moves by itself."""

import time
from enum import StrEnum
from typing import cast

import cv2
import numpy as np

from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.detection import Detection, Picture

_FIELDS_IN_A_ROW = 8
_SWEEP_FIELDS_PER_FRAME = 0.04
_NOISE_LEVELS = 1.5
_NOISE_SHIFT_PX = 64


class Tour(StrEnum):
    """How the stage moves by itself, along rows that run to and fro: after each press, or with each frame."""

    FIELD_BY_FIELD = "field-by-field"
    SWEEP = "sweep"


class SimulatedCamera:
    """`slide` and `tour` may be changed at any time. The stage's place is the view's top left corner."""

    name = "simulated slide"

    def __init__(
        self,
        slide: SimulatedSlide,
        *,
        width_px: int = 640,
        height_px: int = 480,
        um_per_px: float = 0.16,
        seed: int = 0,
        tour: Tour | None = None,
        frame_interval_s: float = 1 / 15,
    ) -> None:
        self.slide, self.tour = slide, tour
        self.width_px, self.height_px, self.um_per_px = width_px, height_px, um_per_px
        self.x_um = self.y_um = self.focus_um = 0.0
        self._frame_interval_s = frame_interval_s
        self._fields_toured = 0.0
        self._rng = np.random.default_rng(seed)
        # Fresh noise would cost more than the film does. Each frame takes another window of this.
        shape = height_px + _NOISE_SHIFT_PX, width_px + _NOISE_SHIFT_PX, 3
        self._noise = np.empty(shape, np.int8)
        for line in self._noise:
            line[:] = np.rint(self._rng.standard_normal(line.shape, np.float32) * _NOISE_LEVELS)

    def move_to(self, x_um: float, y_um: float) -> None:
        self.x_um, self.y_um = x_um, y_um

    def move_by(self, dx_um: float, dy_um: float) -> None:
        self.move_to(self.x_um + dx_um, self.y_um + dy_um)

    def refocus(self, focus_um: float) -> None:
        self.focus_um = focus_um

    def picture(self) -> Picture:
        """An exposure of the present view, which neither waits nor moves the stage."""
        view = self.slide.render(self.x_um, self.y_um, self.width_px, self.height_px, self.um_per_px, self.focus_um)
        left, top = self._rng.integers(_NOISE_SHIFT_PX, size=2)
        noise = self._noise[top : top + self.height_px, left : left + self.width_px]
        return cast(Picture, cv2.add(view, noise, dtype=cv2.CV_8U))

    def truth(self) -> list[Detection]:
        """What a faultless detector would find in the present view, through its whole depth."""
        found = []
        for body in self.slide.truth(self.x_um, self.y_um, *self._field_um):
            x, y = (body.x_um - self.x_um) / self.um_per_px, (body.y_um - self.y_um) / self.um_per_px
            size = body.size_um / self.um_per_px
            found.append(Detection(body.label, 1.0, (x - size / 2, y - size / 2, size, size), body.stage))
        return found

    def frame(self) -> Picture:
        time.sleep(self._frame_interval_s)
        if self.tour is Tour.SWEEP:
            self._go_on(_SWEEP_FIELDS_PER_FRAME)
        return self.picture()

    def still(self) -> Picture:
        picture = self.picture()
        if self.tour is Tour.FIELD_BY_FIELD:
            self._go_on(1)
        return picture

    def close(self) -> None:
        """There is no device to release."""

    @property
    def _field_um(self) -> tuple[float, float]:
        return self.width_px * self.um_per_px, self.height_px * self.um_per_px

    def _go_on(self, fields: float) -> None:
        before = _place_in_tour(self._fields_toured)
        self._fields_toured += fields
        self.move_by(*((_place_in_tour(self._fields_toured) - before) * self._field_um).tolist())


def _place_in_tour(fields: float) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    """Column and row after this many fields. A row's last field turns downwards."""
    row, along = divmod(fields, _FIELDS_IN_A_ROW)
    last = _FIELDS_IN_A_ROW - 1
    column = min(along, last)
    return np.array([last - column if row % 2 else column, row + along - column])

"""Pictures of a mounted film. A scan takes a thousand, so each body is one of a stock of drawings, made once."""

import math
from functools import cache, lru_cache
from typing import cast

import cv2
import numpy as np

from smearbox.exam.terms import Film, LifeStage
from smearbox.simulation.contents import SIZE_UM, THICK_HALF_DEPTH_UM, FilmObject, Kind
from smearbox.simulation.drawing import EOSIN, UM_PER_PX, Plane, draw
from smearbox.simulation.motorised.film import MountedFilm
from smearbox.simulation.slide import BLUR_PER_DEFOCUS, HAZE, LAMP, REACH_UM, SHARPEST_BLUR_UM, body_blur_um
from smearbox.vision.detection import Picture

_LOOKS = 48
# Each drawing's blur is this many times the one before.
_BLUR_RATIO = 1.06
# Further from the film, the rest of the blur is put on the whole picture.
_DRAWN_DEFOCUS_UM = 2.5
_HAZE_CELL_PX, _HAZE_BLOCK = 5, 64
_NOISE_LEVELS, _NOISE_SHIFT_PX = 1.5, 64
_CAMERA_SPECKS = 5
# Dust floats in the oil at one height, with a speck in each square of this side.
_OIL_HEIGHT_UM, _OIL_SQUARE_UM, _OIL_SEEN_UM = (5.0, 20.0), 70.0, 8.0


class Optics:
    """An objective, a condenser that is opened more or less, and a camera with dust on it."""

    def __init__(self, film: MountedFilm, size_px: tuple[int, int], um_per_px: float) -> None:
        self._film, self._size_px, self._um_per_px = film, size_px, um_per_px
        self._rng = rng = np.random.default_rng([film.seed, 2])
        self.size_um = complex(*size_px) * um_per_px
        self.oil_height_um = rng.uniform(*_OIL_HEIGHT_UM)
        self._aperture = rng.uniform(0.85, 1.15)
        self._camera_dust = [
            (*rng.integers(size_px).tolist(), int(rng.integers(_LOOKS))) for _ in range(_CAMERA_SPECKS)
        ]
        self._noise_at = 0
        self._haze_block = lru_cache(maxsize=64)(self._draw_haze_block)

    def picture(self, middle: complex, focus_um: float, shake_um: float = 0.0) -> Picture:
        """The view around a place. A stage that still shakes smears it."""
        corner = (middle - self.size_um / 2) / self._um_per_px
        left, top = round(corner.real), round(corner.imag)
        half_depth_um = THICK_HALF_DEPTH_UM if self._film.film is Film.THICK else 0.0
        off_um = focus_um - self._film.height_um(middle)
        beyond_um = max(abs(off_um) - half_depth_um, 0)
        drawn_um = min(beyond_um, _DRAWN_DEFOCUS_UM)
        picture = self._background(middle, left, top, self._spread(drawn_um))

        slope = complex(*(self._film.height_um(middle + way) - self._film.height_um(middle) for way in (1, 1j)))
        reach = complex(REACH_UM, REACH_UM)
        for body in self._film.bodies(middle - self.size_um / 2 - reach, self.size_um + 2 * reach):
            here_um = off_um - ((complex(body.x_um, body.y_um) - middle) * slope.conjugate()).real
            within_um = min(max(here_um, -half_depth_um), half_depth_um)
            seen_at_um = body.depth_um + (within_um - body.depth_um) * self._aperture
            outside = self._spread(min(abs(here_um - within_um), _DRAWN_DEFOCUS_UM))
            drawing = self._drawing(
                body.kind, body.stage, body.seed, math.hypot(body_blur_um(body, seen_at_um), outside)
            )
            _shade(
                picture, drawing, round(body.x_um / self._um_per_px) - left, round(body.y_um / self._um_per_px) - top
            )
        rest_um = math.sqrt(self._spread(beyond_um) ** 2 - self._spread(drawn_um) ** 2 + shake_um**2)
        if (blur_px := min(rest_um, REACH_UM) / self._um_per_px) > 0.3:
            picture = _blurred(picture, blur_px)

        self._shade_with_oil(picture, left, top, off_um - self.oil_height_um)
        for x, y, look in self._camera_dust:
            _shade(picture, self._drawing(Kind.DEPOSIT, None, look, SHARPEST_BLUR_UM), x, y)
        # Fresh noise would cost more than the film does. Each picture takes another window of one sheet of it.
        self._noise_at = (self._noise_at + int(self._rng.integers(1, _NOISE_SHIFT_PX**2))) % _NOISE_SHIFT_PX**2
        (x, y), (width, height) = divmod(self._noise_at, _NOISE_SHIFT_PX), self._size_px
        return cast(Picture, cv2.add(picture, _noise(width, height)[y : y + height, x : x + width], dtype=cv2.CV_8U))

    def _spread(self, defocus_um: float) -> float:
        return BLUR_PER_DEFOCUS * self._aperture * defocus_um

    def _drawing(self, kind: Kind, stage: LifeStage | None, seed: int, blur_um: float) -> Picture:
        blur = round(math.log(blur_um / SHARPEST_BLUR_UM, _BLUR_RATIO))
        return _stock_drawing(kind, stage, seed % _LOOKS, blur, self._um_per_px)

    def _shade_with_oil(self, picture: Picture, left: int, top: int, defocus_um: float) -> None:
        if abs(defocus_um) > _OIL_SEEN_UM:
            return
        blur_um, side = math.hypot(SHARPEST_BLUR_UM, self._spread(defocus_um)), round(_OIL_SQUARE_UM / self._um_per_px)
        for column in range(left // side, (left + self._size_px[0]) // side + 1):
            for row in range(top // side, (top + self._size_px[1]) // side + 1):
                x, y, look = self._chance(3, column, row).integers((side, side, 4)).tolist()
                drawing = self._drawing(Kind.DEPOSIT, None, look, blur_um)
                _shade(picture, drawing, column * side + x - left, row * side + y - top)

    def _background(self, middle: complex, left: int, top: int, blur_um: float) -> Picture:
        (width, height), lamp = self._size_px, LAMP[self._film.film]
        thickness = self._film.thickness(middle) if self._film.film is Film.THICK else 0
        cell, margin = _HAZE_CELL_PX, _HAZE_BLOCK // 2
        x, y, columns, rows = left // cell - 2, top // cell - 2, width // cell + 6, height // cell + 6
        haze = np.zeros((rows, columns), np.float32)
        if thickness:
            across = range((x - margin) // _HAZE_BLOCK, (x + columns + margin) // _HAZE_BLOCK + 1)
            down = range((y - margin) // _HAZE_BLOCK, (y + rows + margin) // _HAZE_BLOCK + 1)
            noise = np.block([[self._haze_block(column, row) for column in across] for row in down])
            noise = noise[y - margin - down.start * _HAZE_BLOCK :, x - margin - across.start * _HAZE_BLOCK :]
            noise = noise[: rows + 2 * margin, : columns + 2 * margin]
            for clouds, density in HAZE:
                # Blurring white noise by s pixels leaves 1 / (2 s sqrt(pi)) of its spread.
                own_px = _HAZE_BLOCK / clouds / 2
                smooth = cv2.GaussianBlur(noise, (0, 0), math.hypot(own_px, blur_um / self._um_per_px / cell))
                haze += smooth[margin:-margin, margin:-margin] * (density * thickness * 2 * own_px * math.sqrt(math.pi))
        small = cv2.merge([level * (1 - haze * (dye + 0.1)) for level, dye in zip(lamp, EOSIN, strict=True)])
        whole = cv2.resize(cv2.convertScaleAbs(small), None, fx=cell, fy=cell)
        return cast(Picture, whole[top - y * cell :, left - x * cell :][:height, :width])

    def _draw_haze_block(self, column: int, row: int) -> Plane:
        return self._chance(4, column, row).standard_normal((_HAZE_BLOCK, _HAZE_BLOCK), np.float32)

    def _chance(self, purpose: int, column: int, row: int) -> np.random.Generator:
        return np.random.default_rng([self._film.seed, 2**16 + purpose, column % 2**32, row % 2**32])


@lru_cache(maxsize=20_000)
def _stock_drawing(kind: Kind, stage: LifeStage | None, look: int, blur: int, um_per_px: float) -> Picture:
    """The light that passes, of 255."""
    rng = np.random.default_rng([kind, look])
    size_um = rng.normal(7.5, 0.35) if kind is Kind.RED_CELL else rng.uniform(*SIZE_UM[kind])
    body = FilmObject(kind, 0, 0, 0, size_um, int(rng.integers(2**62)), stage)
    passing = draw(body, SHARPEST_BLUR_UM * _BLUR_RATIO**blur)
    zoom = UM_PER_PX / um_per_px
    reach, old_reach = int(len(passing) // 2 * zoom), len(passing) // 2
    to_camera = np.array([[zoom, 0, reach - old_reach * zoom], [0, zoom, reach - old_reach * zoom]])
    shrunk = cv2.warpAffine(passing, to_camera, (2 * reach + 1,) * 2, borderMode=cv2.BORDER_REPLICATE)
    return cast(Picture, cv2.convertScaleAbs(shrunk, alpha=255))


@cache
def _noise(width: int, height: int) -> np.ndarray[tuple[int, ...], np.dtype[np.int8]]:
    shape = height + _NOISE_SHIFT_PX, width + _NOISE_SHIFT_PX, 3
    return np.asarray(np.rint(np.random.default_rng(0).standard_normal(shape, np.float32) * _NOISE_LEVELS), np.int8)


def _blurred(picture: Picture, blur_px: float) -> Picture:
    """A wide blur is done on fewer pixels. Each way through a pyramid blurs by one pixel itself."""
    if blur_px < 3:
        return cast(Picture, cv2.GaussianBlur(picture, (0, 0), blur_px))
    half = _blurred(cast(Picture, cv2.pyrDown(picture)), math.sqrt(blur_px**2 - 2) / 2)
    return cast(Picture, cv2.pyrUp(half, dstsize=picture.shape[1::-1]))


def _shade(picture: Picture, passing: Picture, x: int, y: int) -> None:
    reach = len(passing) // 2
    left, top = max(x - reach, 0), max(y - reach, 0)
    part = picture[top : max(y + reach + 1, 0), left : max(x + reach + 1, 0)]
    if part.size:
        drawn = passing[top - y + reach :, left - x + reach :][: part.shape[0], : part.shape[1]]
        cv2.multiply(part, drawn, dst=part, scale=1 / 255)

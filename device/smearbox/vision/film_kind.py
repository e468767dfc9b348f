"""Tell a thin film from a thick one, and both from what is no film."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.vision.normalise import View, resample
from smearbox.vision.round_cells import RED_CELL_UM, cells_of_radius
from smearbox.vision.texture import COARSE_UM_PER_PX, Grey, Texture

_HALVED_UM_PER_PX = 2 * COARSE_UM_PER_PX
# White cells alone never darken this much of a thick film.
_SHEET_SHARE = 0.12
# Shares of the film under round things of a red cell's size. A thick film stays far under the first.
_PLAINLY_RED_CELLS, _SOME_RED_CELLS = 0.17, 0.04
_SURELY_THIN, _MAYBE_THIN = 1.22, 1.13
_LONE_CELLS_TWO_TONE = 0.89
# Anaemic cells are few, and their pale middles blur the two tones. White cells that are as pale cover less.
_HOLLOW_CELLS_TWO_TONE, _HOLLOW_CELLS_COVER = 0.8, 0.06
_NUCLEUS_LEVEL = 90

_LEAST_HUE = 0.13
_STROKE_PX, _STROKE_DEPTH = 7, 30
_DIRECTIONS = 18
# Print puts four to fifteen times the mean energy into the direction of its lines, and a film one to three times.
_FAINTLY_LINED, _LINED, _PLAINLY_LINED = 3.5, 4.2, 5.5
_SOME_STROKES, _MANY_STROKES, _ALL_STROKES = 0.04, 0.25, 0.6
_INK_TWO_TONE = 0.85


class _Tones(NamedTuple):
    """A split into dark and light: the share of the variance that it explains, and the dark side's share and level."""

    explained: float
    dark_share: float
    dark_level: float


class Pattern:
    """How a field's stain is laid out. A thin film is a sheet of round cells of one tone, on clear glass.

    Each cue is measured only if the answer depends on it.
    """

    def __init__(self, texture: Texture) -> None:
        self._texture = texture

    @property
    def plainly_red_cells(self) -> bool:
        """Whether the field is a sheet of round cells of the right size. Nothing else looks so, in any colour."""
        return self._red_cell_cover > _PLAINLY_RED_CELLS and not self.is_print

    @cached_property
    def is_print(self) -> bool:
        """Whether the frame holds thin strokes that run in lines. Letters are round, and blue ink looks like stain."""
        strokes = self._stroke_share
        if not _SOME_STROKES < strokes <= _ALL_STROKES:
            return strokes > _ALL_STROKES
        lined = _strongest_direction(self._texture)
        if lined < _FAINTLY_LINED or lined > _PLAINLY_LINED:
            return lined > _PLAINLY_LINED
        # A scratch or a row of cells makes a line too, but cells are solid.
        if lined > _LINED:
            return strokes > self._red_cell_cover / 2
        if strokes > _MANY_STROKES and self._red_cell_cover < _SOME_RED_CELLS:
            return True
        return strokes > self._red_cell_cover and self._tones.explained > _INK_TWO_TONE

    @property
    def cells_explain_stain(self) -> bool:
        """Whether a fair part of what is dark is round, and of a red cell's size."""
        return self._red_cell_cover > self._tones.dark_share / 3

    @property
    def surely_thin(self) -> bool:
        if self._tones.dark_share <= _SHEET_SHARE or self._red_cell_cover < _SOME_RED_CELLS:
            return False
        return self.plainly_red_cells or self._thinness > _SURELY_THIN

    @property
    def surely_thick(self) -> bool:
        if self.plainly_red_cells:
            return False
        tones = self._tones
        two_tone = _HOLLOW_CELLS_TWO_TONE if self._red_cell_cover > _HOLLOW_CELLS_COVER else _LONE_CELLS_TWO_TONE
        lone_red_cells = tones.explained > two_tone and tones.dark_level > _NUCLEUS_LEVEL
        return not lone_red_cells and (tones.dark_share <= _SHEET_SHARE or self._thinness < _MAYBE_THIN)

    @property
    def _thinness(self) -> float:
        return self._tones.explained + (self._red_cell_cover + _evenness(*self._halved)) / 2

    @cached_property
    def _red_cell_cover(self) -> float:
        return cells_of_radius(*self._halved, RED_CELL_UM / 2 / _HALVED_UM_PER_PX).cover

    @cached_property
    def _stroke_share(self) -> float:
        strokes = cv2.morphologyEx(self._texture.fine, cv2.MORPH_BLACKHAT, np.ones((_STROKE_PX,) * 2, np.uint8))
        return cv2.countNonZero(cv2.inRange(strokes, (_STROKE_DEPTH + 1,), (255,))) / strokes.size

    @cached_property
    def _tones(self) -> _Tones:
        return _two_tones(self._texture.coarse, self._texture.clear_of_rim)

    @cached_property
    def _halved(self) -> tuple[Grey, Grey]:
        film = self._texture.clear_of_rim
        size = max(film.shape[1] // 2, 1), max(film.shape[0] // 2, 1)
        return resample(self._texture.coarse, size), cast(Grey, cv2.resize(film, size, interpolation=cv2.INTER_NEAREST))


def is_stained(view: View, texture: Texture) -> bool:
    """Whether the dark things have a Romanowsky stain's colour: from pink to blue, and never grey, brown or green."""
    size = max(texture.coarse.shape[1] // 2, 1), max(texture.coarse.shape[0] // 2, 1)
    colours, grey, film = (
        cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)
        for image in (view.transmittance, texture.coarse, texture.clear_of_rim)
    )
    darkness = cv2.subtract(cv2.blur(grey, (7, 7)), grey)
    light, dark = (
        cv2.mean(colours, cv2.bitwise_and(cv2.inRange(darkness, (low,), (high,)), film))
        for low, high in ((0, 0), (2 * cv2.mean(darkness, film)[0], 255))
    )
    blue, green, red, _ = (glass - stain for glass, stain in zip(light, dark, strict=True))
    if green <= 0:
        return False
    blue, red = blue / green, red / green
    return math.hypot(blue - 1, red - 1) > _LEAST_HUE and blue < 1.25 and min(blue, red) < 0.95 and blue + red > 0.2


def _evenness(grey: Grey, film: Grey) -> float:
    """How evenly the contrast is spread: near 0.85 over a whole field, and 0.4 if a few white cells hold it."""
    values = grey.astype(np.float32)
    band = cv2.GaussianBlur(values, (5, 5), 1) - cv2.blur(values, (9, 9))
    root_mean_square = cv2.norm(band, cv2.NORM_L2, film) / max(cv2.countNonZero(film), 1) ** 0.5
    return float(cv2.mean(np.abs(band), film)[0] / max(root_mean_square, 1e-6))


def _two_tones(grey: Grey, film: Grey) -> _Tones:
    """The best split of a field into dark and light, by Otsu's method."""
    shares = cv2.calcHist([grey], [0], film, [256], [0, 256]).ravel().astype(np.float64)
    shares /= max(shares.sum(), 1)
    dark = shares.cumsum()
    # The darkest hundredth is levelled, so that one nucleus among pale cells does not draw the split to itself.
    levels = np.maximum(np.arange(256), np.searchsorted(dark, 0.01))
    dark_sums = (shares * levels).cumsum()
    mean = dark_sums[-1]
    between = (mean * dark - dark_sums) ** 2 / (dark * (1 - dark)).clip(1e-6)
    split = between.argmax()
    variance = max(shares @ (levels - mean) ** 2, 1e-6)
    return _Tones(between[split] / variance, dark[split], dark_sums[split] / max(dark[split], 1e-6))


def _strongest_direction(texture: Texture) -> float:
    """The energy of the ink's layout in its strongest direction, over the mean of all directions."""
    film = texture.clear_of_rim
    darkness = cv2.subtract(cv2.blur(texture.coarse, (9, 9)), texture.coarse, mask=film, dtype=cv2.CV_32F).clip(0)
    ink = cv2.sqrt(cv2.blur(darkness, (3, 3)).clip(0))
    ink = cv2.subtract(ink, cv2.blur(ink, (21, 21)))
    window, directions = _spectrum_layout(ink.shape)
    padded = np.zeros((cv2.getOptimalDFTSize(len(ink)), directions.shape[1]), np.float32)
    np.multiply(ink, window, out=padded[: len(ink), : ink.shape[1]])
    spectrum = cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT)[: len(directions)]
    energy = np.bincount(directions.ravel(), (spectrum[..., 0] ** 2 + spectrum[..., 1] ** 2).ravel())
    return float(energy.max() / max(energy.mean(), 1e-9))


@lru_cache(maxsize=2)
def _spectrum_layout(shape: tuple[int, int]) -> tuple[cv2.typing.MatLike, NDArray[np.intp]]:
    """A window for a picture, and the direction of each frequency in the half of its spectrum that is not a mirror."""
    rows, columns = map(cv2.getOptimalDFTSize, shape)
    angles = np.arctan2(np.fft.rfftfreq(rows)[:, None], np.fft.fftfreq(columns))
    return cv2.createHanningWindow(shape[::-1], cv2.CV_32F), (angles / np.pi * _DIRECTIONS).astype(
        np.intp
    ) % _DIRECTIONS

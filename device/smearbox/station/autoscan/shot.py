"""What a picture says of the film and its focus."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import cv2
import numpy as np

from smearbox.vision.detection import Picture
from smearbox.vision.frame_gates import lighting_fault
from smearbox.vision.normalise import WHITE, View, normalise, resample
from smearbox.vision.texture import (
    COARSE_UM_PER_PX,
    FINE_UM_PER_PX,
    FineDetail,
    Floats,
    Grey,
    Texture,
    fine_detail_of,
    texture_of,
)

_TILE_PX = 32
# In grey levels, between 1.5 and 4 um: above a camera's noise, and under the faintest film some way out of focus.
_FILM_CONTRAST, _LEAST_FILM_SHARE = 0.5, 0.3
# An optical density, and how many times the usual one a pile has.
_PALEST_CELL, _PILED = 0.12, 1.6
_BLURS_UM = np.array([0, 0.3, 0.6, 0.9, 1.2, 1.6, 2.0, 2.5, 3.0, 4.0])


@dataclass(frozen=True, eq=False)
class Shot:
    """A picture at one focus. Each measure is worked out when it is first asked for.

    Shots that are compared need one mask of the `lit_part`. Their own differ where a dark cell lies in a corner.
    """

    picture: Picture
    um_per_px: float
    focus_um: float = 0.0
    lit_part: Grey | None = None

    @property
    def size_um(self) -> complex:
        return complex(*self.picture.shape[1::-1]) * self.um_per_px

    @property
    def film_um(self) -> complex:
        """The size of a window that holds only film. It is less than the picture's inside an eyepiece's circle."""
        film = self.texture.film
        _, _, width, height = cv2.boundingRect(film)
        return complex(width, height) * COARSE_UM_PER_PX * cv2.countNonZero(film) / max(width * height, 1)

    @property
    def piled_share(self) -> float:
        """The share of a thin film's cells that lie on others, and so are twice as dark."""
        density = np.log(WHITE / self.texture.fine.clip(1))
        cells = density[density > _PALEST_CELL]
        return float(np.mean(cells > _PILED * np.median(cells))) if cells.size else 0.0

    @cached_property
    def texture(self) -> Texture:
        return texture_of(self._view)

    @cached_property
    def relief(self) -> FineDetail:
        return fine_detail_of(self.texture)

    @cached_property
    def lit(self) -> bool:
        return lighting_fault(self._view) is None

    @cached_property
    def shows_film(self) -> bool:
        """Whether it is more than bare glass, sharp or not."""
        return self.film_contrast > _FILM_CONTRAST

    @cached_property
    def film_contrast(self) -> float:
        """The coarse detail that a good part of the picture has, and so no speck can lend it."""
        return float(np.quantile(self._tiles(2.0, 5.0), 1 - _LEAST_FILM_SHARE))

    @cached_property
    def sharpness(self) -> float:
        """Comparable only with other shots of the same film."""
        return _strength(self._tiles(0.7, 1.6))

    @cached_property
    def cell_contrast(self) -> float:
        """The strength of what is as large as a cell. Specks add next to nothing to it, and blur only takes away."""
        return _strength(self._tiles(6.0, 14.0))

    def blur_um_of(self, other: "Shot") -> float:
        """The Gaussian blur that would make this shot as soft as another one of the same film.

        Each tile votes by the cells in it, so dust that stays sharp, or comes into focus, is outvoted.
        """
        ladder, contrasts = self._blurred_contrasts, replace(other, lit_part=self._lit)._contrasts(0)
        blurs = [np.interp(-contrast, -rungs, _BLURS_UM) for contrast, rungs in zip(contrasts, ladder.T, strict=True)]
        return float(np.quantile(blurs, 0.5, weights=ladder[len(ladder) // 2] ** 2, method="inverted_cdf"))

    @cached_property
    def _blurred_contrasts(self) -> Floats:
        return np.minimum.accumulate(np.array([self._contrasts(blur_um) for blur_um in _BLURS_UM]))

    @property
    def _lit(self) -> Grey:
        return self.texture.clear_of_rim if self.lit_part is None else self.lit_part

    @cached_property
    def _view(self) -> View:
        return normalise(self.picture, self.um_per_px, FINE_UM_PER_PX)

    @cached_property
    def _green(self) -> Floats:
        """At one brightness. The local white would not do, since it changes with the focus."""
        size = self.size_um / FINE_UM_PER_PX
        green = resample(cast(Grey, cv2.extractChannel(self.picture, 1)), (round(size.real), round(size.imag)))
        return green.astype(np.float32) * np.float32(200 / max(cv2.mean(green)[0], 1))

    def _contrasts(self, blur_um: float) -> Floats:
        blur_px = blur_um / FINE_UM_PER_PX
        return self._tiles(math.hypot(2.0, blur_px), math.hypot(4.0, blur_px))

    def _tiles(self, finest_px: float, coarsest_px: float) -> Floats:
        """The strength of the detail between two sizes, in each tile that is clear of an eyepiece's rim."""
        green = self._green
        tiles = max(green.shape[1] // _TILE_PX, 1), max(green.shape[0] // _TILE_PX, 1)
        # Coarse detail is measured on fewer pixels. Each step down the pyramid blurs by one pixel itself.
        while finest_px >= 2:
            green = cast(Floats, cv2.pyrDown(green))
            finest_px, coarsest_px = (math.sqrt(size**2 - 1) / 2 for size in (finest_px, coarsest_px))
        band = cv2.GaussianBlur(green, (0, 0), finest_px) - cv2.GaussianBlur(green, (0, 0), coarsest_px)
        energy = cv2.resize(band * band, tiles, interpolation=cv2.INTER_AREA)
        lit = cv2.resize(self._lit, tiles, interpolation=cv2.INTER_AREA)
        return cast(Floats, np.sqrt(energy[lit == lit.max()]))


def _strength(tiles: Floats) -> float:
    return float(np.sqrt(np.mean(tiles**2)))

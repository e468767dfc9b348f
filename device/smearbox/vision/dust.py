"""Dust on the sensor: the specks that stay where they are while the film moves."""

import math
from collections import deque
from functools import reduce
from typing import cast

import cv2
import numpy as np

from smearbox.vision.texture import Grey, Texture

_VIEWS_KEPT = 8
_LEAST_SIGHTINGS = 3
# The share of frames that may show false dust, where specks in the film happen to fall on one pixel.
_FALSE_DUST = 0.02
_SPECK_DEPTH = 10
_HALO = np.ones((5, 5), np.uint8)
_REACH, _WIDEST = np.ones((9, 9), np.uint8), np.ones((13, 13), np.uint8)
_RING = cast(Grey, cv2.circle(np.zeros((9, 9), np.uint8), (4, 4), 4, (1,)))


class DustWatch:
    """Learns a camera's dust from a few views of different film. Keep one for as long as the camera runs."""

    def __init__(self) -> None:
        self._specks: deque[Grey] = deque()
        self._views: deque[Grey] = deque(maxlen=_VIEWS_KEPT)
        self._sightings: Grey = np.zeros((0, 0), np.uint8)
        self._dust: Grey | None = None

    def observe(self, texture: Texture) -> None:
        """Take in a frame whose film has moved since the last one."""
        if self._sightings.shape != texture.coarse.shape:
            self._specks.clear()
            self._views.clear()
            self._sightings = np.zeros_like(texture.coarse)
        if len(self._specks) == _VIEWS_KEPT:
            self._sightings -= self._specks.popleft()
        depth = cv2.subtract(cv2.erode(texture.coarse, _RING), texture.coarse)
        self._specks.append((depth > _SPECK_DEPTH).view(np.uint8))
        self._sightings += self._specks[-1]
        self._views.append(texture.coarse)
        dust = cv2.inRange(self._sightings, (self._sightings_needed(self._sightings),), (255,))
        self._dust = self._shadow_of(dust) if cv2.countNonZero(dust) else None

    def mask(self, texture: Texture) -> Grey | None:
        """Where a frame's coarse texture is under dust, or None for a clean sensor."""
        return self._dust if self._dust is not None and self._dust.shape == texture.coarse.shape else None

    def _shadow_of(self, middles: cv2.typing.MatLike) -> Grey:
        """The specks with these middles. A large one reaches as far as the picture is dark in every view."""
        lightest = reduce(np.maximum, self._views)
        dark = cv2.inRange(cv2.morphologyEx(lightest, cv2.MORPH_BLACKHAT, _WIDEST), (2 * _SPECK_DEPTH,), (255,))
        large = cv2.dilate(cv2.bitwise_and(dark, cv2.dilate(middles, _REACH)), np.ones((3, 3), np.uint8))
        return cast(Grey, cv2.bitwise_or(cv2.dilate(middles, _HALO), large))

    def _sightings_needed(self, sightings: Grey) -> int:
        """A number of sightings that the film's own specks, at the density seen, hardly ever reach."""
        views = len(self._specks)
        chance = np.count_nonzero((sightings > 0) & (sightings < _LEAST_SIGHTINGS)) / sightings.size / views
        for needed in range(_LEAST_SIGHTINGS, views + 1):
            if math.comb(views, needed) * chance**needed * sightings.size < _FALSE_DUST:
                return needed
        return views + 1


def without_dust(image: Grey, dust: Grey | None) -> Grey:
    return image if dust is None else paint_out_dust(image.copy(), dust)


def paint_out_dust(image: Grey, dust: Grey | None) -> Grey:
    """Fill each speck in from the film around it, in a frame of any scale, in grey or colour. Returns that frame."""
    if dust is not None:
        zoom = image.shape[1] / dust.shape[1]
        for outline in cv2.findContours(dust, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, width, height = (round(value * zoom) for value in cv2.boundingRect(outline))
            speck = image[y : y + height, x : x + width]
            speck[:] = _bridged(speck)
    return image


def _bridged(patch: Grey) -> Grey:
    """A smooth surface that meets a patch's four sides (a Coons patch)."""
    values = patch.astype(np.float32)
    size = patch.shape[1::-1]
    sides = values[[0, -1]], values[:, [0, -1]], values[[0, -1]][:, [0, -1]]
    down, across, corners = (cv2.resize(side, size) for side in sides)
    return cast(Grey, (down + across - corners).clip(0, 255).astype(np.uint8))

"""Dust on the sensor: the specks that stay where they are while the film moves."""

import math
from collections import deque
from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from smearbox.vision.normalise import View
from smearbox.vision.texture import Grey, Texture

_VIEWS_KEPT = 8
_LEAST_SIGHTINGS = 3
# The share of frames that may show false dust, where specks in the film happen to fall on one pixel.
_FALSE_DUST = 0.02
_SPECK_DEPTH = 10
_HALO_PX = 2
_RING = cast(Grey, cv2.circle(np.zeros((9, 9), np.uint8), (4, 4), 4, (1,)))


class DustWatch:
    """Learns a camera's dust from a few views of different film. Keep one for as long as the camera runs."""

    def __init__(self) -> None:
        self._specks: deque[Grey] = deque(maxlen=_VIEWS_KEPT)
        self._dust: Grey | None = None

    def observe(self, texture: Texture) -> None:
        """Take in a frame whose film has moved since the last one."""
        if self._specks and self._specks[0].shape != texture.coarse.shape:
            self._specks.clear()
        depth = cv2.subtract(cv2.erode(texture.coarse, _RING), texture.coarse)
        self._specks.append((depth > _SPECK_DEPTH).astype(np.uint8))
        sightings = cast(Grey, np.sum(self._specks, axis=0, dtype=np.uint8))
        dust = cv2.inRange(sightings, (self._sightings_needed(sightings),), (255,))
        halo = np.ones((2 * _HALO_PX + 1,) * 2, np.uint8)
        self._dust = cast(Grey, cv2.dilate(dust, halo)) if dust.any() else None

    def mask(self, texture: Texture) -> Grey | None:
        """Where a frame's coarse texture is under dust, or None for a clean sensor."""
        return self._dust if self._dust is not None and self._dust.shape == texture.coarse.shape else None

    def _sightings_needed(self, sightings: Grey) -> int:
        """So many that the film's own specks, at the density seen, hardly ever reach it."""
        views = len(self._specks)
        chance = np.count_nonzero((sightings > 0) & (sightings < _LEAST_SIGHTINGS)) / sightings.size / views
        for needed in range(_LEAST_SIGHTINGS, views + 1):
            if math.comb(views, needed) * chance**needed * sightings.size < _FALSE_DUST:
                return needed
        return views + 1


def without_dust(view: View, dust: Grey | None) -> View:
    """The view with each speck filled in from the film around it, so that the network never sees it."""
    if dust is None:
        return view
    transmittance = view.transmittance.copy()
    zoom = view.lit.shape[1] / dust.shape[1]
    for outline in cv2.findContours(dust, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = (round(value * zoom) for value in cv2.boundingRect(outline))
        speck = transmittance[y : y + height, x : x + width]
        speck[:] = _bridged(speck)
    return replace(view, transmittance=transmittance)


def _bridged(patch: Grey) -> Grey:
    """A smooth surface that meets a patch's four sides (a Coons patch)."""
    values = patch.astype(np.float32)
    size = patch.shape[1::-1]
    sides = values[[0, -1]], values[:, [0, -1]], values[[0, -1]][:, [0, -1]]
    down, across, corners = (cv2.resize(side, size) for side in sides)
    return cast(Grey, (down + across - corners).clip(0, 255).astype(np.uint8))

"""Small grey copies of a view at fixed scales, so that the gates and registration do not depend on the model's."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.vision.normalise import View, resample

Grey = NDArray[np.uint8]
# The corners of a convex shape, as rows of x and y.
Outline = NDArray[np.float32]

FINE_UM_PER_PX = 0.36
COARSE_UM_PER_PX = 2 * FINE_UM_PER_PX

_SUBPIXEL_BITS = 4
_RIM = np.ones((11, 11), np.uint8)


@dataclass(frozen=True)
class Texture:
    """Green transmittance, which every part of the stain absorbs.

    `outline` bounds the lit film in coarse pixels, `film` is its mask, and `clear_of_rim` is the part
    of that which a small filter can read without touching the surround.
    """

    fine: Grey
    coarse: Grey
    outline: Outline
    film: Grey
    clear_of_rim: Grey


def texture_of(view: View) -> Texture:
    height, width = view.lit.shape
    zoom = view.um_per_px / COARSE_UM_PER_PX
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    fine = resample(cast(Grey, cv2.extractChannel(view.transmittance, 1)), (2 * size[0], 2 * size[1]))
    lit = cast(Grey, cv2.resize(view.lit, size, interpolation=cv2.INTER_NEAREST_EXACT))
    if cv2.countNonZero(lit) == lit.size:
        corners = [(0, 0), (size[0] - 1, 0), (size[0] - 1, size[1] - 1), (0, size[1] - 1)]
        return Texture(fine, resample(fine, size), np.array(corners, np.float32), lit, lit)
    outline = _outline_of(lit)
    return Texture(fine, resample(fine, size), outline, *masks_of(outline, lit.shape))


def fill(mask: Grey, outline: Outline, value: int = 255) -> Grey:
    """Paint an outline's inside onto `mask`, and return it."""
    if len(outline):
        corners = np.rint(outline * (1 << _SUBPIXEL_BITS)).astype(np.int32)
        cv2.fillConvexPoly(mask, corners, (value,), shift=_SUBPIXEL_BITS)
    return mask


def masks_of(outline: Outline, shape: tuple[int, ...]) -> tuple[Grey, Grey]:
    """A texture's `film` and `clear_of_rim`. The frame's own edges are no rim."""
    film = fill(np.zeros(shape, np.uint8), outline)
    return film, film if cv2.countNonZero(film) == film.size else cast(Grey, cv2.erode(film, _RIM))


def _outline_of(lit: Grey) -> Outline:
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return np.zeros((0, 2), np.float32)
    return cv2.convexHull(np.concatenate(contours)).reshape(-1, 2).astype(np.float32)

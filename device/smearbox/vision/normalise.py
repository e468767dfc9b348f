"""Bring a picture to the model's scale, and take out the lamp, the vignette and the eyepiece's surround."""

from dataclasses import dataclass, replace
from typing import Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.errors import SmearboxError
from smearbox.vision.detection import Picture

# The transmittance of clear glass. It leaves room above for noise.
WHITE = 224
# About 1.5 mm2 of film, or 60 standard fields: more than any objective that resolves a parasite can show.
MAX_WORKING_PIXELS = 40_000_000

_COARSE = 8
# Wider than a white cell or a clump of red cells, so that the window nearly always holds some background.
_WHITE_WINDOW_UM = 21.0
_SURROUND_SHARE = 0.3
_UNLIT_LEVEL = 12
# A file's blank parts are black, over more coarse pixels than any stain is. They may part the film into pieces.
_BLANK_LEVEL, _BLANK_PATCH, _SMALLEST_PIECE = 6, np.ones((5, 5), np.uint8), 0.1

# The network's input for each transmittance: optical density, compressed so that a faint ring
# and a dense nucleus both keep their detail in eight bits.
_DENSITY = np.log(WHITE / np.arange(256).clip(4))
NETWORK_INPUT = (np.arcsinh(_DENSITY / 0.25) - 0.6).astype(np.float32)


class TooMuchFilmError(SmearboxError):
    """At its stated scale, the picture shows more film than a microscope can."""


@dataclass(frozen=True)
class View:
    """A picture at a working scale.

    `transmittance` is `pixels` over the local white, with clear glass and the surround at WHITE.
    `lit` is 255 on film and 0 on the surround. A point (x, y) here is at
    (origin + (x, y)) * source_px in the source picture.
    """

    pixels: Picture
    transmittance: Picture
    lit: NDArray[np.uint8]
    um_per_px: float
    source_px: tuple[float, float]
    origin: tuple[int, int] = (0, 0)

    @property
    def area_mm2(self) -> float:
        return cv2.countNonZero(self.lit) * self.um_per_px**2 / 1e6

    def window(self, x: int, y: int, width: int, height: int) -> Self:
        """A part of this view, without copying. What is found in it keeps its place in the source."""
        part = np.s_[y : y + height, x : x + width]
        return replace(
            self,
            pixels=self.pixels[part],
            transmittance=self.transmittance[part],
            lit=self.lit[part],
            origin=(self.origin[0] + x, self.origin[1] + y),
        )


def normalise(picture: Picture, um_per_px: float, working_um_per_px: float) -> View:
    height, width = picture.shape[:2]
    zoom = um_per_px / working_um_per_px
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    if size[0] * size[1] > MAX_WORKING_PIXELS:
        raise TooMuchFilmError(
            f"At {um_per_px:g} um per pixel this picture would show {width * um_per_px / 1000:.1f} x "
            f"{height * um_per_px / 1000:.1f} mm of film, which is too much for one field. Check the scale."
        )
    pixels = resample(picture, size)
    coarse = resample(pixels, (max(size[0] // _COARSE, 1), max(size[1] // _COARSE, 1)))
    window = (round(_WHITE_WINDOW_UM / working_um_per_px / _COARSE) | 1,) * 2
    white = cv2.blur(cv2.dilate(coarse, np.ones(window, np.uint8)), window)
    transmittance = cast(Picture, cv2.divide(pixels, cv2.resize(white, size), scale=WHITE))
    if _corners_are_lit(coarse) and not cv2.countNonZero(_blank(coarse)):
        lit = np.full(size[::-1], 255, np.uint8)
    else:
        lit = _lit_film(pixels)
        transmittance = cast(Picture, cv2.copyTo(transmittance, lit, np.full_like(transmittance, WHITE)))
    return View(pixels, transmittance, lit, working_um_per_px, (width / size[0], height / size[1]))


def resample(picture: Picture, size: tuple[int, int]) -> Picture:
    """Resize to (width, height) without aliasing."""
    # OpenCV averages areas quickly only at exactly one half, so halve first and interpolate the rest.
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        height, width = picture.shape[0] // 2, picture.shape[1] // 2
        even = picture[: 2 * height, : 2 * width]
        picture = cast(Picture, cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
    return picture if picture.shape[1::-1] == size else cast(Picture, cv2.resize(picture, size))


def _corners_are_lit(coarse: Picture) -> bool:
    """Lit film is convex, so then all of the frame is."""
    dimmest = min(max(coarse[row, column].tolist()) for row in (0, -1) for column in (0, -1))
    return bool(dimmest > max(cv2.norm(coarse, cv2.NORM_INF) * _SURROUND_SHARE, _UNLIT_LEVEL))


def _blank(coarse: Picture) -> cv2.typing.MatLike:
    return cv2.morphologyEx(cv2.inRange(coarse, (0,) * 3, (_BLANK_LEVEL,) * 3), cv2.MORPH_OPEN, _BLANK_PATCH)


def _lit_film(pixels: Picture) -> NDArray[np.uint8]:
    """The mask of film. An eyepiece's circle cut by a frame is convex, so dark cells stay inside its hull."""
    height, width = pixels.shape[:2]
    # The frame's outermost pixels get coarse ones of their own, or a rim that runs close to its edge would go unseen.
    margins = _COARSE, _COARSE + -height % _COARSE, _COARSE, _COARSE + -width % _COARSE
    framed = cast(Picture, cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_REPLICATE))
    coarse = resample(framed, (framed.shape[1] // _COARSE, framed.shape[0] // _COARSE))
    brightness = np.maximum(np.maximum(coarse[..., 0], coarse[..., 1]), coarse[..., 2])
    level = max(float(cv2.blur(brightness, (5, 5)).max()) * _SURROUND_SHARE, _UNLIT_LEVEL)
    bright = (brightness > level).astype(np.uint8)
    if not bright.any():
        return np.zeros((height, width), np.uint8)
    outlines, _ = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull, least = np.zeros_like(bright), _SMALLEST_PIECE * max(map(cv2.contourArea, outlines))
    for outline in outlines:
        if cv2.contourArea(outline) >= least:
            cv2.fillConvexPoly(hull, cv2.convexHull(outline), (255,))
    hull[_blank(coarse) > 0] = 0
    if hull.all():
        return np.full((height, width), 255, np.uint8)
    # The rim is half dark and fringed with colour, so it goes with the surround.
    inside = cv2.resize(cv2.erode(hull, np.ones((3, 3), np.uint8)), None, fx=_COARSE, fy=_COARSE)
    inside = inside[_COARSE : _COARSE + height, _COARSE : _COARSE + width]
    return cast(NDArray[np.uint8], cv2.threshold(inside, 127, 255, cv2.THRESH_BINARY)[1])

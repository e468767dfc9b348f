"""Small grey copies of a view at fixed scales, so that the gates and registration do not depend on the model's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.vision.normalise import View, resample

Grey = NDArray[np.uint8]
Floats = NDArray[np.float32]
# The corners of a convex shape, as rows of x and y.
Outline = NDArray[np.float32]

FINE_UM_PER_PX = 0.36
COARSE_UM_PER_PX = 2 * FINE_UM_PER_PX

_SUBPIXEL_BITS = 4
_RIM = np.ones((11, 11), np.uint8)
# In grey levels. Fainter detail is mostly sensor noise, and is not raised to full strength.
_NOISE_FLOOR = 0.5
_DISTINCT = 0.6
_GREY_LEVELS = 24
_JPEG_QUALITY = 80
_MIDDLE = 0.7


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


@dataclass(frozen=True, eq=False)
class FineDetail:
    """Detail of one to a few micrometres, with faint film raised to the strength of a white cell.

    So no single dark thing, such as dust, can outvote the film around it. It is 0 where `valid` is.
    """

    detail: Floats
    valid: Grey

    @cached_property
    def spectrum(self) -> Floats:
        return self.spectrum_at(transform_shape(self))

    @cached_property
    def smooth(self) -> Floats:
        return cast(Floats, cv2.GaussianBlur(self.detail, (5, 5), 0))

    @cached_property
    def energy(self) -> float:
        return cv2.norm(self.detail, cv2.NORM_L2SQR) / self.detail.size

    @property
    def distinct(self) -> bool:
        """Whether the film stands so far above the noise that it would surely be recognised again."""
        return cv2.mean(np.abs(self.detail), self.valid)[0] > _DISTINCT

    def spectrum_at(self, shape: tuple[int, int]) -> Floats:
        rows, columns = self.detail.shape
        padded = cv2.copyMakeBorder(self.detail, 0, shape[0] - rows, 0, shape[1] - columns, cv2.BORDER_CONSTANT)
        return cast(Floats, cv2.dft(padded))

    def peaks(self, spacing_px: int, margin_px: int, most: int) -> NDArray[np.intp]:
        """The darkest and the lightest points of their surroundings, as flat indices. At most the `most` strongest."""
        smooth, around = self.smooth, np.ones((spacing_px, spacing_px), np.uint8)
        peaks = (smooth == cv2.erode(smooth, around)) & (smooth < 0)
        peaks |= (smooth == cv2.dilate(smooth, around)) & (smooth > 0)
        peaks[:margin_px] = peaks[-margin_px:] = peaks[:, :margin_px] = peaks[:, -margin_px:] = False
        at = np.flatnonzero(peaks)
        return at if len(at) <= most else at[np.argpartition(-np.abs(smooth.take(at)), most)[:most]]

    def near_border(self, x: NDArray[np.intp], y: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which points lie in the film's outer part. Two frames of one size cannot overlap without it."""
        left, top, width, height = cv2.boundingRect(self.valid)
        across, down = np.abs(2 * (x - left) - width), np.abs(2 * (y - top) - height)
        near = (across > _MIDDLE * width) | (down > _MIDDLE * height)
        is_circle = not self.valid[top, left]
        return near | (np.hypot(across, down) > _MIDDLE * max(width, height)) if is_circle else near

    def to_jpeg(self) -> bytes:
        grey = cv2.addWeighted(self.detail, _GREY_LEVELS, self.detail, 0, 128, dtype=cv2.CV_8U)
        return bytes(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1])

    @classmethod
    def from_jpeg(cls, jpeg: bytes, outline: Outline) -> Self:
        grey = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
        if grey is None:
            raise ValueError("The picture of the film cannot be decoded.")
        _, valid = masks_of(outline, grey.shape)
        return cls(masked(cast(Floats, (grey.astype(np.float32) - 128) / _GREY_LEVELS), valid), valid)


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


def fine_detail_of(texture: Texture, dust: Grey | None = None) -> FineDetail:
    grey = texture.coarse.astype(np.float32)
    valid = texture.clear_of_rim
    if dust is not None:
        valid = cast(Grey, cv2.subtract(valid, dust))
    smooth = cv2.GaussianBlur(grey, (3, 3), 0)
    detail = smooth - cv2.GaussianBlur(smooth, (7, 7), 0)
    strength = cv2.blur(np.abs(detail), (5, 5)) + _NOISE_FLOOR
    return FineDetail(masked(detail / strength, valid), valid)


def transform_shape(*reliefs: FineDetail) -> tuple[int, int]:
    """A size that holds each of these reliefs, and is quick to transform."""
    rows, columns = (max(relief.detail.shape[axis] for relief in reliefs) for axis in (0, 1))
    return cv2.getOptimalDFTSize(rows), cv2.getOptimalDFTSize(columns)


def masked(values: Floats, mask: Grey) -> Floats:
    return cast(Floats, cv2.copyTo(values, mask))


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

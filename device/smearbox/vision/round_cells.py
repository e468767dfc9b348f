"""Find round, dark cells by their outlines alone, whatever the stain, and however they crowd or touch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.vision.normalise import resample
from smearbox.vision.texture import Grey

# A dried red cell on a thin film. The patients in three laboratories' sets lie within a tenth of it.
RED_CELL_UM = 7.5
# Red cells differ by less than this. The blots on a thick film, and the gaps in a clump, differ by more.
RED_CELL_SPREAD = 0.11
# Round things of one size that cover this share of the film are plainly its cells.
PLAIN_COVER = 0.2

# 1 is an outline that brightens outwards all the way round. Touching cells hide a part of each other's.
_ROUND = 0.55
# A slope under this share of white for each radius is the grain of the background, and no cell's edge.
_FAINTEST_EDGE = 0.03
_SEARCH_RADIUS_PX = 5.0
_SIZES_PER_OCTAVE = 4
_RAYS = 24
_RAY_STEPS = np.linspace(0.6, 1.5, 37)


@dataclass(frozen=True)
class RoundCells:
    """Cells of about one size. `cover` is the share of the searched film that they fill."""

    centres: NDArray[np.float32]
    radius_px: float
    cover: float


def cells_of_radius(grey: Grey, lit: Grey, radius_px: float) -> RoundCells:
    """The cells within about a fifth of one radius, which should be a few pixels."""
    slope_x, slope_y = (cv2.Sobel(grey, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    strength = cv2.magnitude(slope_x, slope_y) + _FAINTEST_EDGE * max(cv2.mean(grey, lit)[0], 1) / radius_px
    slope_x, slope_y = slope_x / strength, slope_y / strength
    roundness = sum(
        cv2.sepFilter2D(slope_x, -1, across, down, borderType=cv2.BORDER_CONSTANT)
        + cv2.sepFilter2D(slope_y, -1, down, across, borderType=cv2.BORDER_CONSTANT)
        for across, down in _outward_ring(radius_px)
    )
    highest = cv2.dilate(cast(NDArray[np.float32], roundness), np.ones((2 * round(radius_px) + 1,) * 2, np.uint8))
    rows, columns = divmod(np.flatnonzero((roundness == highest) & (highest > _ROUND) & (lit > 0)), grey.shape[1])
    cover = len(rows) * np.pi * radius_px**2 / max(cv2.countNonZero(lit), 1)
    return RoundCells(np.column_stack([columns, rows]).astype(np.float32), radius_px, cover)


def commonest_cells(
    grey: Grey, lit: Grey, smallest_px: float, largest_px: float, *, searched_radii: int, likely_px: float | None = None
) -> RoundCells:
    """The cells of the radius, within a range, that fills the most of a square that is `searched_radii` wide.

    The other radii are not tried if cells near the `likely_px` one plainly fill the film.
    """

    def commonest(octaves: NDArray[np.float64]) -> RoundCells:
        by_size = _cells_by_size(grey, lit, octaves, round(searched_radii * _SEARCH_RADIUS_PX))
        none = RoundCells(np.zeros((0, 2), np.float32), smallest_px, 0.0)
        return max(by_size, key=lambda cells: cells.cover, default=none)

    octaves = np.arange(np.log2(smallest_px), np.log2(largest_px), 1 / _SIZES_PER_OCTAVE)
    if likely_px:
        cells = commonest(octaves[np.abs(octaves - np.log2(likely_px)) * _SIZES_PER_OCTAVE < 2])
        # A winner at either end of these four sizes may be only the flank of another.
        if cells.cover > PLAIN_COVER and abs(np.log2(cells.radius_px / likely_px)) * _SIZES_PER_OCTAVE < 1:
            return cells
    return commonest(octaves)


def diameters_px(grey: Grey, cells: RoundCells) -> NDArray[np.float64]:
    """Each cell's diameter, from the steepest brightening along rays out of its centre."""
    if not len(cells.centres):
        return np.zeros(0)
    # The cells may come from a small part of the picture, and only that is worth smoothing.
    left, top = (cells.centres.min(axis=0) - 2 * cells.radius_px).clip(0).astype(int).tolist()
    right, bottom = (cells.centres.max(axis=0) + 2 * cells.radius_px).astype(int).tolist()
    smooth = cv2.GaussianBlur(grey[top:bottom, left:right].astype(np.float32), (0, 0), cells.radius_px / 16)
    centres = cells.centres - (left, top)
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    along = _RAY_STEPS * cells.radius_px
    x, y = (
        (centres[:, axis, None, None] + np.outer(direction, along)).reshape(-1, len(along)).astype(np.float32)
        for axis, direction in enumerate((np.cos(angles), np.sin(angles)))
    )
    profiles = cv2.remap(smooth, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    radii = along[np.gradient(profiles, axis=1).argmax(axis=1)].reshape(-1, 2, _RAYS // 2)
    # Opposite rays are added, so that a centre which is a little off does not matter.
    return cast(NDArray[np.float64], np.median(radii.sum(axis=1), axis=1))


def spread(values: NDArray[np.float64]) -> float:
    """The standard deviation over the median, unmoved by a few strays."""
    return float(1.4826 * np.median(np.abs(values / np.median(values) - 1)))


def _cells_by_size(grey: Grey, lit: Grey, octaves: NDArray[np.float64], side_px: int) -> Iterator[RoundCells]:
    left, top, width, height = cv2.boundingRect(lit)
    for octave in octaves:
        shrink = float(2**octave / _SEARCH_RADIUS_PX)
        size = [min(int(side / shrink), side_px) for side in (width, height)]
        if min(size) < 6 * _SEARCH_RADIUS_PX:
            return
        across, down = (round(side * shrink) for side in size)
        x, y = left + (width - across) // 2, top + (height - down) // 2
        middle = np.s_[y : y + down, x : x + across]
        small_lit = cast(Grey, cv2.resize(lit[middle], size, interpolation=cv2.INTER_NEAREST))
        found = cells_of_radius(resample(grey[middle], (size[0], size[1])), small_lit, _SEARCH_RADIUS_PX)
        centres = (found.centres + 0.5) * shrink - 0.5 + (x, y)
        yield RoundCells(centres.astype(np.float32), _SEARCH_RADIUS_PX * shrink, found.cover)


@cache
def _outward_ring(radius_px: float) -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    """The x parts of the outward normals on a soft ring, as a sum of rows times columns, which filter much faster.

    Their transpose holds the y parts.
    """
    reach = round(radius_px * 1.25)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    distance = np.hypot(x, y)
    weight = np.exp(-(((distance - radius_px) / max(0.12 * radius_px, 0.5)) ** 2) / 2)
    columns, sizes, rows = np.linalg.svd((weight * x / distance.clip(1) / weight.sum()).astype(np.float32))
    terms = zip(columns.T, sizes, rows, strict=True)
    # OpenCV halves its work on a kernel that mirrors exactly, which rounding in the SVD spoils.
    return [
        ((row - row[::-1]) * size / 2, (column + column[::-1]) / 2)
        for column, size, row in terms
        if size > sizes[0] / 100
    ]

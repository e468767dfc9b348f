"""Measure a microscope's scale, from a thin film's red cells or from a stage micrometer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.errors import SmearboxError
from smearbox.vision.detection import Picture
from smearbox.vision.film_kind import Pattern
from smearbox.vision.normalise import View, normalise, resample
from smearbox.vision.round_cells import RED_CELL_SPREAD, RED_CELL_UM, commonest_cells, diameters_px, spread
from smearbox.vision.texture import Grey, texture_of

FINEST_UM_PER_PX, COARSEST_UM_PER_PX = 0.02, 0.75

_LONGEST_SIDE_PX = 1400
_LEAST_COVER = 0.12
_LEAST_CELLS = 5
_LEAST_CELLS_IN_ALL = 10

_LEAST_DIVISIONS = 3
_MOST_UNEVEN_RULING = 0.03


class ScaleError(SmearboxError):
    """The pictures do not show what is needed to measure the scale."""


@dataclass(frozen=True)
class Scale:
    """A measured scale. `measured` counts the cells or divisions, and `spread` is their relative scatter."""

    um_per_px: float
    measured: int
    spread: float


def scale_from_red_cells(pictures: Iterable[Picture], likely: Scale | None = None) -> Scale:
    """The scale of one microscope's fields. Those that show no sheet of red cells are passed over.

    A `likely` scale is tried first, which is quicker if it is right.
    """
    fields = [diameters for picture in pictures if len(diameters := _red_cell_diameters_px(picture, likely))]
    if sum(map(len, fields)) < _LEAST_CELLS_IN_ALL:
        raise ScaleError(
            "Too few red cells were found to measure the scale. "
            "Use sharp fields of a thin film, where the cells lie side by side."
        )
    diameters = np.concatenate(fields)
    return Scale(RED_CELL_UM / float(np.median(diameters)), len(diameters), spread(diameters))


def scale_from_micrometer(picture: Picture, division_um: float = 10.0) -> Scale:
    """The scale from a stage micrometer's ruling, which may lie at any angle."""
    if not 0 < division_um < np.inf:
        raise ScaleError("The micrometer's division must be a positive number of micrometres.")
    view = _flattened(picture)
    grey = cv2.GaussianBlur(cv2.cvtColor(view.pixels, cv2.COLOR_BGR2GRAY), (5, 5), 0)
    widest_line = np.ones((max(grey.shape) // 16 | 1,) * 2, np.uint8)
    gaps = np.diff(_line_places_px(cast(Grey, cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, widest_line))))
    if len(gaps) >= _LEAST_DIVISIONS:
        even = gaps[np.abs(gaps / np.median(gaps) - 1) < _MOST_UNEVEN_RULING]
        if len(even) >= max(_LEAST_DIVISIONS, 0.75 * len(gaps)):
            return Scale(division_um / float(even.mean()) / view.source_px[0], len(even), spread(even))
    raise ScaleError("No evenly ruled lines were found. Bring at least four of the micrometer's lines into focus.")


def _flattened(picture: Picture) -> View:
    """A view of modest size. Its scale is unknown, so the local white is taken over a fifth of the frame."""
    longest = max(picture.shape[:2])
    field_um = 100.0
    return normalise(picture, field_um / longest, field_um / min(longest, _LONGEST_SIDE_PX))


def _red_cell_diameters_px(picture: Picture, likely: Scale | None) -> NDArray[np.float64]:
    view = _flattened(picture)
    green = cast(Grey, cv2.extractChannel(view.transmittance, 1))
    shrunk = view.source_px[0]
    smallest, largest = (RED_CELL_UM / 2 / scale / shrunk for scale in (COARSEST_UM_PER_PX, FINEST_UM_PER_PX))
    likely_px = RED_CELL_UM / 2 / likely.um_per_px / shrunk if likely else None
    cells = commonest_cells(green, view.lit, max(smallest, 4), max(largest, 4), searched_radii=50, likely_px=likely_px)
    if cells.cover < _LEAST_COVER or len(cells.centres) < _LEAST_CELLS:
        return np.zeros(0)
    diameters = diameters_px(green, cells)
    # If these are red cells, then at the scale that they give, the picture is a thin film.
    texture = texture_of(replace(view, um_per_px=RED_CELL_UM / float(np.median(diameters))))
    pattern = Pattern(texture)
    if spread(diameters) > RED_CELL_SPREAD or pattern.surely_thick or pattern.is_print:
        return np.zeros(0)
    return diameters * shrunk


def _line_places_px(darkness: Grey) -> NDArray[np.float64]:
    """The middles of the dark lines, measured across the ruling."""
    y, x = np.indices(darkness.shape, np.float32)
    angle = _angle_across_lines(darkness)
    across = x * np.cos(angle) + y * np.sin(angle)
    places = np.rint(across - across.min()).astype(np.intp).ravel()
    pixels = np.bincount(places)
    sums = np.bincount(places, darkness.ravel())
    profile = np.convolve(sums / pixels.clip(pixels.max() / 2), np.ones(3) / 3, "same")
    # Every fifth and tenth line is longer than the rest, so the cut is low.
    dark = profile > np.median(profile) + max((profile.max() - np.median(profile)) / 4, 3)
    edges = np.flatnonzero(np.diff(dark, prepend=False, append=False)).reshape(-1, 2)
    return np.array([np.average(np.arange(start, end), weights=profile[start:end]) for start, end in edges])


def _angle_across_lines(grey: Grey) -> float:
    """The direction in which most of the brightness changes, from the structure tensor."""
    small = resample(grey, (max(grey.shape[1] // 2, 1), max(grey.shape[0] // 2, 1))).astype(np.float32)
    smooth = cv2.GaussianBlur(small, (0, 0), 1)
    x, y = (cv2.Scharr(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    return float(np.arctan2(2 * np.vdot(x, y), np.vdot(x, x) - np.vdot(y, y)) / 2)

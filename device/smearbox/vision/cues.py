"""Measure what a field shows of its stain, its optics and its camera. The cells are the reference on every film."""

import math
from collections.abc import Sequence
from heapq import nsmallest
from typing import cast

import cv2
import numpy as np

from smearbox.exam.cues import Cue, Cues, mean_cues
from smearbox.exam.terms import STANDARD_FIELD_MM2, Label
from smearbox.vision.decode import Floats
from smearbox.vision.detection import Detection
from smearbox.vision.normalise import WHITE, View
from smearbox.vision.second_look import logit
from smearbox.vision.texture import COARSE_UM_PER_PX, Texture

# Every field of a thin film has cells to measure, and many of a thick one have none.
_CELLS_MEASURED = {Label.WBC: 2, Label.RBC: 1}
_CELL_SIDE_UM = 11.5
_BAND_UM = 36.0, 5.8
# Green, then red less green and blue less green.
_OPPONENTS = np.array([[0, 1, 0], [0, -1, 1], [1, -1, 0]], np.float32)
# A dot is narrower than this window, and takes this share of the film's light away.
_DOT_WINDOW, _DOT_DEPTH = np.ones((5, 5), np.uint8), 0.25
_LEAST_CONTRAST = 2
_FINE_PX, _COARSE_PX = 0.7, 2.2
_DIRECTIONS = np.array([[math.cos(turn * math.pi / 4), math.sin(turn * math.pi / 4)] for turn in range(4)], np.float32)


def measure_cues(view: View, texture: Texture, cells: Sequence[Detection], focus: float) -> Cues:
    """The cues of a field that passed the gates with this `focus`, and in which the network found these `cells`."""
    # The digits of a cell's place say nothing of it, where its score would pick the best stained.
    chosen = nsmallest(_CELLS_MEASURED[cells[0].label], cells, key=lambda cell: cell.box[1] % 1) if cells else []
    cues = {Cue.FOCUS: focus, **_of_film(texture), **_of_background(view, texture)}
    of_cells = mean_cues([_of_cell(view, cell) for cell in chosen])
    return {cue: round(value, 3) for cue, value in (*cues.items(), *of_cells.items())}


def _of_film(texture: Texture) -> dict[Cue, float]:
    ground = max(cv2.mean(texture.coarse, texture.film)[0], 1)
    depth = cv2.morphologyEx(texture.coarse, cv2.MORPH_BLACKHAT, _DOT_WINDOW)
    deepest = cv2.max(cv2.dilate(depth, None), _DOT_DEPTH * ground)  # type: ignore[call-overload]
    dots = cv2.countNonZero(cv2.compare(depth, deepest, cv2.CMP_GE))
    standard_fields = cv2.countNonZero(texture.film) * COARSE_UM_PER_PX**2 / 1e6 / STANDARD_FIELD_MM2
    return {Cue.HAZE: math.log(WHITE / ground), Cue.DOTS: math.log(dots / standard_fields + 5)}


def _of_background(view: View, texture: Texture) -> dict[Cue, float]:
    x, y = (texture.outline.mean(axis=0) * view.lit.shape[1] / texture.film.shape[1]).tolist()
    band = _around(x, y, _BAND_UM[0] / view.um_per_px, _BAND_UM[1] / view.um_per_px)
    light = cv2.transform(view.transmittance[band].astype(np.float32), _OPPONENTS)
    smooth, ground = cv2.blur(light, (3, 3)), cv2.blur(light, (9, 9))
    grain, mottle = cv2.mean(cv2.absdiff(light, smooth)), cv2.mean(cv2.absdiff(smooth, ground))
    levels = cv2.mean(view.pixels[band])[:3]
    return {
        Cue.GRAIN: math.log(grain[0] + 0.1),
        Cue.MOTTLE: math.log(mottle[0] + 0.1),
        Cue.COLOUR_GRAIN: math.log(grain[1] + grain[2] + 0.1),
        Cue.COLOUR_MOTTLE: math.log(mottle[1] + mottle[2] + 0.1),
        Cue.DIMMEST: math.log(min(levels) + 1),
        Cue.BRIGHTEST: max(levels) / 255,
    }


def _of_cell(view: View, cell: Detection) -> Cues:
    x, y = (centre / size for centre, size in zip(cell.centre, view.source_px, strict=True))
    side_px = _CELL_SIDE_UM / view.um_per_px
    patch = view.transmittance[_around(x, y, side_px, side_px)]
    green = cv2.extractChannel(patch, 1)
    inside = cv2.threshold(green, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    body, film = cv2.mean(patch, inside), cv2.mean(patch, cv2.bitwise_not(inside))
    contrast, width_px = film[1] - body[1], math.sqrt(cv2.countNonZero(inside))
    if contrast < _LEAST_CONTRAST or not width_px:
        return {}
    in_blue, in_green, in_red = (math.log((film[colour] + 1) / (body[colour] + 1)) for colour in range(3))
    across, down = (cv2.Sobel(green, cv2.CV_32F, *order).ravel() for order in ((1, 0), (0, 1)))
    xx, yy, xy = float(across @ across), float(down @ down), float(across @ down)
    # The smaller eigenvalue of the structure tensor.
    softer = max((xx + yy) / 2 - math.hypot((xx - yy) / 2, xy), 1)
    levels = green.astype(np.float32)
    detail = cv2.norm(cv2.blur(levels, (3, 3)), cv2.blur(levels, (7, 7)), cv2.NORM_L1, inside)
    blurs_um = _blurs_px(levels) * view.um_per_px
    return {
        Cue.STAIN: math.log(in_green),
        Cue.RED: in_red / in_green,
        Cue.BLUE: in_blue / in_green,
        Cue.EDGE: math.log(softer / contrast**2 / width_px),
        Cue.EVENNESS: math.log(2 * softer / max(xx + yy, 2)),
        Cue.MOST_BLUR: math.log(blurs_um.max()),
        Cue.LEAST_BLUR: math.log(blurs_um.min()),
        Cue.DETAIL: math.log((detail + 1) / width_px**2 / contrast),
        Cue.SIZE: math.log(width_px * view.um_per_px),
        Cue.CERTAINTY: logit(cell.score),
    }


def _blurs_px(levels: Floats) -> Floats:
    """The blur of a patch's edges in four directions, as a Gaussian's standard deviation.

    Smoothing flattens a sharp edge more than a soft one. Across a step of blur b, smoothed by s, the fourth powers of
    the slope add up in proportion to (b^2 + s^2)^-1.5, so two smoothings give b without the step's height.
    """
    fine, coarse = (_steepness(cv2.GaussianBlur(levels, (0, 0), px)) for px in (_FINE_PX, _COARSE_PX))
    ratio = ((fine / coarse) ** (2 / 3)).clip(1.15, 8)
    return cast(Floats, np.sqrt((_COARSE_PX**2 - ratio * _FINE_PX**2) / (ratio - 1)))


def _steepness(levels: cv2.typing.MatLike) -> Floats:
    slopes = _DIRECTIONS @ [cv2.Sobel(levels, cv2.CV_32F, *order).ravel() for order in ((1, 0), (0, 1))]
    slopes *= slopes
    return cast(Floats, np.einsum("ij,ij->i", slopes, slopes) + 1)


def _around(x: float, y: float, width: float, height: float) -> tuple[slice, slice]:
    rows, columns = (slice(max(int(at - side / 2), 0), int(at + side / 2)) for at, side in ((y, height), (x, width)))
    return rows, columns

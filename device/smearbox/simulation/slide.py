"""A film without edges, drawn only where and when somebody looks at it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import cast

import cv2
import numpy as np

from smearbox.exam.terms import Film, Label, LifeStage
from smearbox.simulation.contents import SQUARE_UM, THICK_HALF_DEPTH_UM, FilmObject, Kind, Smear
from smearbox.simulation.drawing import EOSIN, UM_PER_PX, Plane, draw
from smearbox.vision.detection import Picture

# Dense enough that most fields hold a parasite.
USUAL_PARASITES_PER_UL = {Film.THICK: 5_000, Film.THIN: 150_000}

_SQUARE_PX = round(SQUARE_UM / UM_PER_PX)
SHARPEST_BLUR_UM = 0.14
BLUR_PER_DEFOCUS = 0.35
_FOCUS_STEP_UM = 0.25
# No body reaches further from its centre, blur included.
REACH_UM = 11.0
LAMP = {Film.THICK: (222, 214, 238), Film.THIN: (226, 228, 230)}
# What lysed red cells leave behind: (clouds along a square's side, their optical density).
HAZE = ((4, 0.045), (16, 0.03), (64, 0.018))
_LABELS = {Kind.WHITE_CELL: Label.WBC, Kind.RED_CELL: Label.RBC, Kind.PARASITE: Label.PARASITE}


@dataclass(frozen=True)
class Truth:
    """An object's centre. An infected red cell is there twice: as `rbc`, and as `parasite` with a stage."""

    label: Label
    x_um: float
    y_um: float
    size_um: float
    depth_um: float
    stage: LifeStage | None = None


class SimulatedSlide:
    def __init__(
        self, film: Film, seed: int = 0, *, parasites_per_ul: float | None = None, deposit_per_mm2: float = 60.0
    ) -> None:
        self.film = film
        density = USUAL_PARASITES_PER_UL[film] if parasites_per_ul is None else parasites_per_ul
        self._smear = Smear(film, seed, density, deposit_per_mm2)
        self._bodies = lru_cache(maxsize=256)(self._smear.bodies)
        self._square = lru_cache(maxsize=24)(self._paint_square)
        self._joined = lru_cache(maxsize=1)(self._join_squares)

    def render(
        self, x_um: float, y_um: float, width_px: int, height_px: int, um_per_px: float, focus_um: float = 0.0
    ) -> Picture:
        """The noiseless view of a window whose top left corner is at (x_um, y_um). Focus 0 is mid-film."""
        half_depth_um = THICK_HALF_DEPTH_UM if self.film is Film.THICK else 0.0
        within_film_um = min(max(focus_um, -half_depth_um), half_depth_um)
        plane_um = round(within_film_um / _FOCUS_STEP_UM) * _FOCUS_STEP_UM
        columns, rows = squares_over(x_um, width_px * um_per_px), squares_over(y_um, height_px * um_per_px)

        zoom = um_per_px / UM_PER_PX
        left = (x_um - columns.start * SQUARE_UM) / UM_PER_PX + (zoom - 1) / 2
        top = (y_um - rows.start * SQUARE_UM) / UM_PER_PX + (zoom - 1) / 2
        picture = cv2.warpAffine(
            self._joined(columns, rows, plane_um),
            np.array([[zoom, 0, left], [0, zoom, top]]),
            (width_px, height_px),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        if beyond_film_um := abs(focus_um - within_film_um):
            picture = cv2.GaussianBlur(picture, (0, 0), BLUR_PER_DEFOCUS * beyond_film_um / um_per_px)
        return cast(Picture, picture)

    def truth(self, x_um: float, y_um: float, width_um: float, height_um: float) -> list[Truth]:
        """The cells and parasites whose centres lie in a window, at any depth."""
        found = []
        for body in self._within(x_um, y_um, width_um, height_um):
            place = body.x_um, body.y_um, body.size_um, body.depth_um
            if body.kind in _LABELS:
                found.append(Truth(_LABELS[body.kind], *place))
            if body.stage:
                found.append(Truth(Label.PARASITE, *place, body.stage))
        return found

    def _within(self, x_um: float, y_um: float, width_um: float, height_um: float) -> Iterator[FilmObject]:
        for column, row in product(squares_over(x_um, width_um), squares_over(y_um, height_um)):
            for body in self._bodies(column, row):
                if 0 <= body.x_um - x_um < width_um and 0 <= body.y_um - y_um < height_um:
                    yield body

    def _join_squares(self, columns: range, rows: range, focus_um: float) -> Picture:
        lines = [np.hstack([self._square(column, row, focus_um) for column in columns]) for row in rows]
        return np.vstack(lines)

    def _paint_square(self, column: int, row: int, focus_um: float) -> Picture:
        light = self._background(column, row)
        left_um, top_um, side_um = column * SQUARE_UM, row * SQUARE_UM, SQUARE_UM + 2 * REACH_UM
        for body in self._within(left_um - REACH_UM, top_um - REACH_UM, side_um, side_um):
            x, y = math.floor((body.x_um - left_um) / UM_PER_PX), math.floor((body.y_um - top_um) / UM_PER_PX)
            blur_um = body_blur_um(body, focus_um)
            outside_px = max(-x, -y, x - _SQUARE_PX, y - _SQUARE_PX)
            if outside_px * UM_PER_PX < body.size_um + 2 * blur_um:
                _shade(light, draw(body, blur_um), x, y)
        return cast(Picture, cv2.multiply(light, LAMP[self.film], dtype=cv2.CV_8U))  # type: ignore[call-overload]

    def _background(self, column: int, row: int) -> Plane:
        if self.film is Film.THIN:
            return np.ones((_SQUARE_PX, _SQUARE_PX, 3), np.float32)
        # Each square's clouds are cut from those of all nine around it, so that they join without a seam.
        around = [[self._smear.rng(Kind.BACKGROUND, column + dx, row + dy) for dx in (-1, 0, 1)] for dy in (-1, 0, 1)]
        haze = np.zeros((_SQUARE_PX, _SQUARE_PX), np.float32)
        for clouds, density in HAZE:
            noise = np.block([[rng.standard_normal((clouds, clouds), np.float32) for rng in line] for line in around])
            near, cloud_px = noise[clouds - 2 : 2 * clouds + 2, clouds - 2 : 2 * clouds + 2], _SQUARE_PX // clouds
            smooth = cv2.resize(near * density, None, fx=cloud_px, fy=cloud_px, interpolation=cv2.INTER_CUBIC)
            haze += smooth[2 * cloud_px : -2 * cloud_px, 2 * cloud_px : -2 * cloud_px]
        return cast(Plane, cv2.merge([1 - haze * (dye + 0.1) for dye in EOSIN]))


def squares_over(start_um: float, length_um: float) -> range:
    return range(math.floor(start_um / SQUARE_UM), math.floor((start_um + length_um) / SQUARE_UM) + 1)


def body_blur_um(body: FilmObject, focus_um: float) -> float:
    # A white cell is nearly as deep as the film, so some of it is always sharp.
    defocus_um = abs(body.depth_um - focus_um) * (0.3 if body.kind is Kind.WHITE_CELL else 1.0)
    return math.hypot(SHARPEST_BLUR_UM, BLUR_PER_DEFOCUS * defocus_um)


def _shade(light: Plane, passing: Plane, x: int, y: int) -> None:
    """Dim `light` by a drawing centred on (x, y), which may lie partly or wholly outside it."""
    reach = len(passing) // 2
    left, top = max(x - reach, 0), max(y - reach, 0)
    right, bottom = min(x + reach + 1, _SQUARE_PX), min(y + reach + 1, _SQUARE_PX)
    if left < right and top < bottom:
        light[top:bottom, left:right] *= passing[top - y + reach :, left - x + reach :][: bottom - top, : right - left]

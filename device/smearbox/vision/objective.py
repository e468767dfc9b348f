"""Notice that the cells are no longer the size that the calibration says: someone has turned the nosepiece."""

from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

from smearbox.vision.round_cells import RED_CELL_SPREAD, RED_CELL_UM, commonest_cells, diameters_px, spread
from smearbox.vision.texture import COARSE_UM_PER_PX, FINE_UM_PER_PX, Texture

# Patients' red cells differ by a tenth, and by a fifth in iron deficiency. The next objective is 0.6 or less.
_SAME_SIZE = 1.55
_LEAST_COVER, _LEAST_CELLS = 0.16, 8

_NUCLEUS_LEVEL = 125
_SPECK_UM = 1.9
_NUCLEUS_UM = (4.2, 13.0)
_BLOBS_KEPT = 40
_LEAST_GIANTS = 8


def red_cells_changed_size(texture: Texture) -> bool:
    """Whether a field is a sheet of round cells that are too small or too large to be red cells."""
    film = texture.film.repeat(2, axis=0).repeat(2, axis=1)
    radius_px = RED_CELL_UM / 2 / FINE_UM_PER_PX
    cells = commonest_cells(texture.fine, film, radius_px / 3, radius_px * 3, searched_radii=32)
    if cells.cover < _LEAST_COVER or len(cells.centres) < _LEAST_CELLS:
        return False
    sizes = diameters_px(texture.fine, cells) / 2 / radius_px
    return spread(sizes) <= RED_CELL_SPREAD and not 1 / _SAME_SIZE < float(np.median(sizes)) < _SAME_SIZE


class NucleusWatch:
    """A thick film has no red cells, so its white cells' nuclei are the ruler. That takes several fields."""

    def __init__(self) -> None:
        self._diameters_um: deque[float] = deque(maxlen=_BLOBS_KEPT)

    def observe(self, texture: Texture) -> None:
        # The largest go in last, so that a crowd of parasites cannot push out the white cells of its own field.
        self._diameters_um.extend(sorted(_dark_blobs_um(texture)))

    @property
    def changed_size(self) -> bool:
        smallest, largest = _NUCLEUS_UM
        nuclei = sum(smallest <= diameter <= largest for diameter in self._diameters_um)
        giants = sum(diameter > largest for diameter in self._diameters_um)
        shrunk = len(self._diameters_um) == _BLOBS_KEPT and nuclei + giants <= 1
        return shrunk or giants >= max(_LEAST_GIANTS, nuclei)


def _dark_blobs_um(texture: Texture) -> Iterator[float]:
    """The widest circle inside each compact, dark thing."""
    dark = cv2.inRange(texture.coarse, (0,), (_NUCLEUS_LEVEL - 1,))
    depth = cv2.distanceTransform(dark, cv2.DIST_L2, 3)
    for outline in cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        if min(width, height) * COARSE_UM_PER_PX > _SPECK_UM:
            box = np.s_[y : y + height, x : x + width]
            radius = cv2.norm(depth[box], cv2.NORM_INF)
            compact = cv2.countNonZero(dark[box]) < 3 * np.pi * radius * radius
            if compact and 2 * radius * COARSE_UM_PER_PX > _SPECK_UM:
                yield 2 * radius * COARSE_UM_PER_PX

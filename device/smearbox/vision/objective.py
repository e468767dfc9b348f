"""Notice that the cells are not the size that the scale says: the objective or the zoom has changed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from smearbox.vision.normalise import View
from smearbox.vision.round_cells import (
    PLAIN_COVER,
    RED_CELL_SPREAD,
    RED_CELL_UM,
    RoundCells,
    commonest_cells,
    diameters_px,
    spread,
)
from smearbox.vision.texture import FINE_UM_PER_PX, Texture

# Patients' red cells differ by a tenth, and by a fifth in anaemia. The next objective is 0.6, the next zoom 1.5.
_RED_CELL_SIZES = 0.74, 1.33
_NEAR_THE_SCALE, _CLEARLY_FEWER, _FAR_FEWER = 0.15, 0.6, 0.5
_LEAST_COVER, _LEAST_CELLS = 0.15, 8

# A white cell's nucleus on a thick film. Films differ by a fifth either way, with how fast they dried.
NUCLEUS_UM = 7.1
_SMALLEST_UM, _LARGEST_UM = 5.15, 9.7
# The network's box round a white cell is about as wide, and differs less between films.
# This is half way to a zoom of 1.5.
_LARGEST_CELL_UM = 9.0
# A clinic's own model may draw loose boxes, so they have a say only while the nuclei are this large too.
_LARGE_NUCLEI_UM = 1.1 * NUCLEUS_UM
# A nucleus takes away this share of the green and of the red light. Platelets and parasites let more red through.
_NUCLEUS_GREEN, _NUCLEUS_RED = 0.5, 0.45
_NEARLY_AS_DARK, _NEARLY_AS_LARGE = 0.8, 0.7
# Of the way from the film to its darkest stain. A deeper outline would part the lobes of a nucleus.
_OUTLINE_DEPTH = 0.4
_SPECK_UM, _RING_UM, _LEAST_ROUNDNESS = 2.0, 3.4, 0.5
_BLOTS_TRIED, _NUCLEI_PER_FIELD = 10, 5
# A nucleus that is this much past a limit, as a logarithm, casts a whole vote against the scale.
_WHOLE_VOTE = 0.12
_MOST_VOTES_OF_A_FIELD, _VOTES_TO_SUSPECT, _VOTES_TO_BE_SURE = 3.0, 4.0, 14.0


def red_cell_size(texture: Texture) -> float | None:
    """How many times its true size a red cell looks, or None if the field is no sheet of round cells."""
    film = texture.film.repeat(2, axis=0).repeat(2, axis=1)
    radius_px = RED_CELL_UM / 2 / FINE_UM_PER_PX
    # Nearly always the scale is right, and one size takes a tenth of the time.
    cells = commonest_cells(texture.fine, film, radius_px, radius_px * 1.1, searched_radii=28)
    if cells.cover > PLAIN_COVER and (size := _size_of(cells, texture)) and abs(size - 1) < _NEAR_THE_SCALE:
        return size
    commonest = commonest_cells(texture.fine, film, radius_px / 3, radius_px * 3, searched_radii=28)
    size = _size_of(commonest, texture)
    # The corners of crowded cells pass for small round things, so another size must win clearly. A larger size must
    # win by more, since the few large cells of an anaemia cover much film.
    margin = _FAR_FEWER if commonest.radius_px > cells.radius_px else _CLEARLY_FEWER
    return size if size and (is_red_cell_size(size) or cells.cover < margin * commonest.cover) else None


def _size_of(cells: RoundCells, texture: Texture) -> float | None:
    if cells.cover < _LEAST_COVER or len(cells.centres) < _LEAST_CELLS:
        return None
    sizes = diameters_px(texture.fine, cells) * FINE_UM_PER_PX / RED_CELL_UM
    return float(np.median(sizes)) if spread(sizes) <= RED_CELL_SPREAD else None


def is_red_cell_size(size: float) -> bool:
    return _RED_CELL_SIZES[0] < size < _RED_CELL_SIZES[1]


class Nucleus(NamedTuple):
    """A round, dark thing on a thick film. `darkness` is the share of the red light that it takes away."""

    diameter_um: float
    darkness: float


def nuclei_in(view: View, texture: Texture) -> list[Nucleus]:
    """The darkest few nuclei of a field."""
    blots: list[Nucleus] = []
    for blot in _blots(view, texture):
        # They come largest first, and beside a whole nucleus the specks do not matter.
        if blot.diameter_um < _RING_UM and any(d > _SMALLEST_UM and darkness >= _NUCLEUS_RED for d, darkness in blots):
            break
        blots.append(blot)
    blots.sort(key=lambda blot: -blot.darkness)
    least = max(_NUCLEUS_RED, _NEARLY_AS_DARK * blots[0].darkness) if blots else 0
    dark = [blot for blot in blots if blot.darkness >= least]

    def is_one_of_a_crowd(blot: Nucleus) -> bool:
        """Whether a small blot is only the darkest of many of its size, as a parasite or a platelet may be."""
        alike = sum(paler.diameter_um > _NEARLY_AS_LARGE * blot.diameter_um for paler in blots[len(dark) :])
        return blot.diameter_um < _RING_UM and alike > 3 * len(dark)

    return [blot for blot in dark if not is_one_of_a_crowd(blot)][:_NUCLEI_PER_FIELD]


@dataclass(frozen=True)
class _Votes:
    """The votes against the scale, less those for it: `in_all` fields, in the `latest` run, and in the worst run."""

    in_all: float = 0.0
    latest: float = 0.0
    worst: float = 0.0

    def plus(self, votes: float) -> "_Votes":
        votes = min(votes, _MOST_VOTES_OF_A_FIELD)
        latest = max(self.latest + votes, 0)
        return _Votes(self.in_all + votes, latest, max(self.worst, latest))

    @property
    def sure(self) -> bool:
        return self.worst >= _VOTES_TO_BE_SURE

    @property
    def against(self) -> bool:
        return self.sure or self.in_all >= _VOTES_TO_SUSPECT


@dataclass(frozen=True)
class NucleusRuler:
    """What the nuclei so far say of a thick film's scale. It has no red cells to go by, so this takes a few fields.

    A field without a nucleus says nothing, and neither does a crowd of things that are paler than the film's nuclei.
    More film can overturn a suspicion, until the ruler is `sure`.
    """

    _too_small: _Votes = _Votes()
    _too_large: _Votes = _Votes()
    _latest: tuple[Nucleus, ...] = ()

    def plus(self, nuclei: Sequence[Nucleus], cells_um: Sequence[float] = ()) -> "NucleusRuler":
        """The ruler after one more field, in which the network counted whole white cells of these widths."""
        latest = (*self._latest, *nuclei)[-2 * int(_VOTES_TO_BE_SURE) :]
        if not latest:
            return self
        darkness = median(nucleus.darkness for nucleus in latest)
        sizes = [nucleus.diameter_um for nucleus in nuclei if nucleus.darkness >= _NEARLY_AS_DARK * darkness]
        # Much on a film is smaller than a nucleus and little is larger, so one of full size outvotes several.
        # A lump of deposit is larger still, and bears nothing out.
        too_small = sum(_vote(_SMALLEST_UM / size, least=-3) for size in sizes if size < _LARGEST_UM)
        too_large = sum(_vote(size / _LARGEST_UM, least=-1) for size in sizes)
        if median(nucleus.diameter_um for nucleus in latest) > _LARGE_NUCLEI_UM:
            too_large += max(
                sum(_vote(size / _LARGEST_CELL_UM, least=-1) for size in cells_um), -_MOST_VOTES_OF_A_FIELD
            )
        return NucleusRuler(self._too_small.plus(too_small), self._too_large.plus(too_large), latest)

    @property
    def sure(self) -> bool:
        return self._too_small.sure or self._too_large.sure

    @property
    def settled(self) -> bool:
        """Whether many nuclei have borne the scale out, and the latest have not spoken against it."""
        votes = self._too_small, self._too_large
        return all(each.in_all < -_VOTES_TO_SUSPECT and not each.latest for each in votes)

    @property
    def wrong_scale(self) -> float | None:
        """How many times their true size the nuclei look, if that is too far from 1."""
        if not (self._too_small.against or self._too_large.against):
            return None
        size_um = median(nucleus.diameter_um for nucleus in self._latest[-int(_VOTES_TO_BE_SURE) :])
        return (max(size_um, _LARGEST_UM) if self._too_large.against else min(size_um, _SMALLEST_UM)) / NUCLEUS_UM


def _vote(past_limit: float, *, least: float) -> float:
    return min(max(math.log(past_limit) / _WHOLE_VOTE, least), 1)


def _blots(view: View, texture: Texture) -> Iterator[Nucleus]:
    """A field's largest dark things. One that cannot be a nucleus has no darkness."""
    background, darkest = cv2.mean(texture.coarse, texture.film)[0], cv2.minMaxLoc(texture.coarse)[0]
    palest = (1 - _NUCLEUS_GREEN) * background
    if darkest > palest:
        return
    dark = cv2.inRange(texture.fine, (0,), (math.floor(background - _OUTLINE_DEPTH * (background - darkest)),))
    outlines = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    zoom = view.lit.shape[1] / dark.shape[1]
    for outline in sorted(outlines, key=len, reverse=True)[:_BLOTS_TRIED]:
        hull = cv2.convexHull(outline)
        # An outline runs through the middles of its pixels.
        area_px = cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1
        radius_px, (left, top, width, height) = math.sqrt(area_px / math.pi), cv2.boundingRect(hull)
        cut = min(left, top, dark.shape[1] - left - width, dark.shape[0] - top - height) == 0
        roundness = (radius_px / (cv2.minEnclosingCircle(hull)[1] + 0.5)) ** 2
        diameter_um = round(2 * radius_px * FINE_UM_PER_PX, 2)
        pale = cv2.minMaxLoc(texture.fine[top : top + height, left : left + width])[0] > palest
        if pale or cut or roundness < _LEAST_ROUNDNESS or diameter_um < _SPECK_UM:
            yield Nucleus(diameter_um, 0)
            continue
        rows = slice(max(round((top - height / 2) * zoom), 0), round((top + 1.5 * height) * zoom))
        columns = slice(max(round((left - width / 2) * zoom), 0), round((left + 1.5 * width) * zoom))
        around = view.transmittance[rows, columns]
        corners = np.rint((hull + 0.5) * zoom - (columns.start + 0.5, rows.start + 0.5)).astype(np.int32)
        inside = cv2.fillConvexPoly(np.zeros(around.shape[:2], np.uint8), corners, (255,))
        blot, film = cv2.mean(around, inside), cv2.mean(around, cv2.bitwise_not(inside))
        green, red = (1 - blot[channel] / max(film[channel], 1) for channel in (1, 2))
        yield Nucleus(diameter_um, round(red, 2) if green >= _NUCLEUS_GREEN else 0)

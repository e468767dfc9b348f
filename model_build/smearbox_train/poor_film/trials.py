"""Put labelled fields through random faults, and measure both what the box would see of each fault and what it costs.

The cues come from a run of fields, as a stretch of one slide would. The cost is measured on parasites from all the
fields, because small rings suffer far more than large parasites, and a film's cues cannot tell which a patient has.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.exam.cues import Cue, Cues, mean_cues
from smearbox.exam.losses import STRONG_SHARE, WEAK_SHARE
from smearbox.exam.stretches import FIELDS_IN_A_STRETCH
from smearbox.exam.terms import REFERENCE_CELL, Film, Label
from smearbox.vision.cues import measure_cues
from smearbox.vision.detection import Box, Picture
from smearbox.vision.detector import Detector
from smearbox.vision.frame_gates import judge
from smearbox.vision.matching import Mark, match
from smearbox.vision.second_look import sigmoid
from smearbox.vision.texture import texture_of
from smearbox_train.datasets.fields import LabelledField, load_picture
from smearbox_train.poor_film.faults import draw_faults, spoil

_TILE_UM = {Film.THICK: 16.0, Film.THIN: 22.0}
_TILES_ACROSS = 8
_LARGEST_FIELD_UM = 170.0, 120.0
_MOST_FIELDS_OF_A_SET, _MOST_FIELDS_IN_A_RUN, _FEWEST_FIELDS_IN_A_RUN = 60, 11, 3
# A score counts by degrees over this many log odds around a cut, which steadies a share of few parasites.
_SOFT_CUT = 0.15


@dataclass(frozen=True)
class SpoiltFilm:
    """The `severities` of one film's faults, its cues, and its losses as `exam.losses.Loss` defines them."""

    severities: Mapping[str, float]
    cues: Cues
    weak: float
    strong: float
    cells: float


class _Seen(NamedTuple):
    cues: Cues
    cells: int


class _Tile(NamedTuple):
    picture: Picture
    box: Box


def parasites_in(field: LabelledField) -> list[Mark]:
    return [mark for mark in field.marks if mark.label is Label.PARASITE and not (mark.unsure or mark.rejected)]


class FaultBench:
    """A detector, and the sets of labelled fields that it is tried on. All are kept at the detector's scale."""

    def __init__(self, detector: Detector, sets: Sequence[Sequence[LabelledField]]) -> None:
        self._detector, self._card = detector, detector.bundle.card
        self._tile_px = round(_TILE_UM[self._card.film] / self._card.um_per_px)
        self._sets: list[list[tuple[Picture, _Seen | None]]] = []
        tiles: list[_Tile] = []
        for fields in (fields for fields in sets if any(map(parasites_in, fields))):
            self._sets.append([])
            for field in fields[:: -(-len(fields) // _MOST_FIELDS_OF_A_SET)]:
                view = detector.look(load_picture(field.path), field.scale)
                tiles += (self._tile(view.transmittance, mark, view.source_px) for mark in parasites_in(field))
                picture = self._middle(view.pixels, view.lit)
                self._sets[-1].append((picture, self._see(picture)))
        sheets = -(-len(tiles) // _TILES_ACROSS**2)
        self._sheets = [self._sheet(tiles[first::sheets]) for first in range(sheets)]
        self._odds = [self._log_odds(*sheet) for sheet in self._sheets]
        self._cuts = np.quantile(np.concatenate(self._odds), [1 - WEAK_SHARE, 1 - STRONG_SHARE])

    def clean_fields(self) -> list[Cues]:
        """The cues of each field that shows a cell."""
        return [seen.cues for fields in self._sets for _, seen in fields if seen and Cue.STAIN in seen.cues]

    def clean_films(self) -> Iterator[SpoiltFilm]:
        for fields in self._sets:
            for first in range(0, len(fields), 2):
                if film := self._cues_and_cells(fields, first, {}, 0):
                    yield SpoiltFilm({}, film[0], 0, 0, 0)

    def spoilt_film(self, seed: int) -> SpoiltFilm | None:
        """None where the box would set the fields aside, or would recognise no cell in them."""
        rng = np.random.default_rng([seed, 1])
        severities, weights = draw_faults(rng), np.sqrt([len(fields) for fields in self._sets])
        fields = self._sets[rng.choice(len(self._sets), p=weights / weights.sum())]
        if not (film := self._cues_and_cells(fields, int(rng.integers(len(fields))), severities, seed)):
            return None
        (sheet, boxes), before = self._sheets[seed % len(self._sheets)], self._odds[seed % len(self._sheets)]
        spoilt = spoil(sheet, self._card.um_per_px, severities, seed)
        after = self._log_odds(spoilt, boxes * spoilt.shape[1] / sheet.shape[1])
        weak, strong = (_odds_of_reaching(before, cut) - _odds_of_reaching(after, cut) for cut in self._cuts)
        return SpoiltFilm(severities, film[0], weak, strong, film[1])

    def _cues_and_cells(
        self, fields: Sequence[tuple[Picture, _Seen | None]], first: int, severities: Mapping[str, float], seed: int
    ) -> tuple[Cues, float] | None:
        pairs: list[tuple[_Seen, _Seen]] = []
        for picture, before in [*fields[first:], *fields[:first]][:_MOST_FIELDS_IN_A_RUN]:
            after = self._see(spoil(picture, self._card.um_per_px, severities, seed)) if severities else before
            if before and after:
                pairs.append((before, after))
            if sum(Cue.STAIN in seen.cues for _, seen in pairs) == FIELDS_IN_A_STRETCH:
                break
        cues = mean_cues([seen.cues for _, seen in pairs])
        if len(pairs) < _FEWEST_FIELDS_IN_A_RUN or Cue.STAIN not in cues:
            return None
        cells_before, cells_after = (sum(pair[side].cells for pair in pairs) for side in (0, 1))
        return cues, math.log((cells_before + 1) / (cells_after + 1))

    def _see(self, picture: Picture) -> _Seen | None:
        view = self._detector.look(picture, self._card.um_per_px)
        quality = judge(view, texture := texture_of(view))
        if quality.reason:
            return None
        found = self._detector.proposer.find(view, self._card.thresholds)
        cells = [each for each in found if each.label is REFERENCE_CELL[self._card.film]]
        return _Seen(measure_cues(view, texture, cells, quality.focus), len(cells))

    def _log_odds(self, sheet: Picture, boxes: NDArray[np.float64]) -> NDArray[np.float64]:
        """Of each parasite's final score. One that was not proposed has a very low one."""
        card, least = self._card, self._card.thresholds | {Label.PARASITE: 0.001}
        view, marks = self._detector.look(sheet, card.um_per_px), [Mark(Label.PARASITE, tuple(b)) for b in boxes]
        scores = dict.fromkeys(marks, 0.001)
        for found, mark in match(self._detector.find(view, least), marks, card.film, card.um_per_px):
            if mark:
                scores[mark] = found.score
        shares = np.clip(list(scores.values()), 1e-4, 1 - 1e-4)
        return cast(NDArray[np.float64], np.log(shares / (1 - shares)))

    def _middle(self, pixels: Picture, lit: NDArray[np.uint8]) -> Picture:
        left, top, width, height = cv2.boundingRect(lit) if lit.any() else (0, 0, *lit.shape[::-1])
        spare_x, spare_y = (
            max(side - round(most_um / self._card.um_per_px), 0) // 2
            for side, most_um in zip((width, height), _LARGEST_FIELD_UM, strict=True)
        )
        return pixels[top + spare_y : top + height - spare_y, left + spare_x : left + width - spare_x].copy()

    def _tile(self, transmittance: Picture, mark: Mark, source_px: tuple[float, float]) -> _Tile:
        centre, size = np.divide(mark.centre, source_px), np.divide(mark.box[2:], source_px)
        corner = np.rint(centre - self._tile_px / 2).astype(int)
        rows, columns = (
            np.arange(start, start + self._tile_px).clip(0, side - 1)
            for start, side in zip(corner[::-1], transmittance.shape[:2], strict=True)
        )
        return _Tile(transmittance[np.ix_(rows, columns)], (*(centre - corner - size / 2), *size))

    def _sheet(self, tiles: Sequence[_Tile]) -> tuple[Picture, NDArray[np.float64]]:
        """The tiles as one picture, which costs no more than one field to spoil and to search, and their boxes."""
        places = range(-(-len(tiles) // _TILES_ACROSS) * _TILES_ACROSS)
        grid = np.reshape([tiles[n % len(tiles)].picture for n in places], (-1, _TILES_ACROSS, *tiles[0].picture.shape))
        corners = [(n % _TILES_ACROSS, n // _TILES_ACROSS, 0, 0) for n in range(len(tiles))]
        return np.vstack([np.hstack(row) for row in grid]), np.multiply(corners, self._tile_px) + [t.box for t in tiles]


def _odds_of_reaching(log_odds: NDArray[np.float64], cut: float) -> float:
    reaching = float(sigmoid((log_odds - cut) / _SOFT_CUT).sum())
    return math.log((reaching + 0.5) / (len(log_odds) - reaching + 0.5))

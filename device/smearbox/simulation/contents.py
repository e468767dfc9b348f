"""What lies on a simulated film, square by square. A square depends only on the seed and its own place."""

import math
from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import STANDARD_FIELD_MM2, Film, LifeStage
from smearbox.exam.thresholds import DEFAULTS

SQUARE_UM = 64
# Objects lie within this distance of the middle of a thick film.
THICK_HALF_DEPTH_UM = 2.0
# A well-made thick film shows 10 to 20 white cells in a standard field.
WHITE_CELLS_PER_MM2 = 14 / STANDARD_FIELD_MM2

_DEEP_PARASITES = 0.1
# The share of the film where a parasite would touch no white cell.
_CLEAR_OF_WHITE_CELLS = 0.96
_RED_CELL_SPACING_UM = 6.7
_RED_CELL_TRIES = 120
_STAGES = {LifeStage.RING: 0.6, LifeStage.TROPHOZOITE: 0.25, LifeStage.SCHIZONT: 0.08, LifeStage.GAMETOCYTE: 0.07}


class Kind(IntEnum):
    WHITE_CELL = 0
    RED_CELL = 1
    PARASITE = 2
    PLATELET = 3
    DEPOSIT = 4
    SPECK = 5
    BACKGROUND = 6


SIZE_UM = {
    Kind.WHITE_CELL: (6.0, 8.5),
    Kind.PARASITE: (2.3, 3.1),
    Kind.PLATELET: (1.4, 2.8),
    Kind.DEPOSIT: (2.0, 6.0),
    Kind.SPECK: (0.5, 1.1),
}


@dataclass(frozen=True, slots=True)
class FilmObject:
    """One thing on the film. A red cell with a `stage` is infected. `seed` decides its looks."""

    kind: Kind
    x_um: float
    y_um: float
    depth_um: float
    size_um: float
    seed: int
    stage: LifeStage | None = None


@dataclass(frozen=True)
class Smear:
    """The blood and how it was spread."""

    film: Film
    seed: int
    parasites_per_ul: float
    deposit_per_mm2: float

    def rng(self, kind: Kind, column: int, row: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, kind, column % 2**32, row % 2**32])

    def bodies(self, column: int, row: int) -> list[FilmObject]:
        if self.film is Film.THIN:
            found = self._red_cells(column, row)
            per_mm2 = {Kind.PLATELET: 200.0}
        else:
            found = []
            blood_ul_per_mm2 = WHITE_CELLS_PER_MM2 / DEFAULTS.white_cells_per_ul
            per_mm2 = {
                Kind.WHITE_CELL: WHITE_CELLS_PER_MM2,
                Kind.PARASITE: self.parasites_per_ul * blood_ul_per_mm2 / _CLEAR_OF_WHITE_CELLS,
                Kind.PLATELET: 2000.0,
                Kind.SPECK: 9000.0,
            }
        for kind, rate in (per_mm2 | {Kind.DEPOSIT: self.deposit_per_mm2}).items():
            rng = self.rng(kind, column, row)
            for _ in range(rng.poisson(rate * SQUARE_UM**2 / 1e6)):
                x, y = ((rng.random(2) + np.array([column, row])) * SQUARE_UM).tolist()
                depth = _depth_um(kind, rng) if self.film is Film.THICK else 0.0
                found.append(FilmObject(kind, x, y, depth, rng.uniform(*SIZE_UM[kind]), int(rng.integers(2**62))))
        white_cells = [body for body in found if body.kind is Kind.WHITE_CELL]
        return [body for body in found if body.kind is not Kind.PARASITE or not _touches(body, white_cells)]

    def _red_cells(self, column: int, row: int) -> list[FilmObject]:
        """A monolayer: of two tries that fall too close, the later one gives way (Matern's hard-core process)."""
        own = self._tries(column, row)
        near = np.vstack([self._tries(column + dx, row + dy) for dx, dy in product((-1, 0, 1), repeat=2)])
        from_middle = np.abs(near[:, :2] - (np.array([column, row]) + 0.5) * SQUARE_UM).max(axis=1)
        near = near[from_middle < SQUARE_UM / 2 + _RED_CELL_SPACING_UM]
        close = np.hypot(own[:, :1] - near[:, 0], own[:, 1:2] - near[:, 1]) < _RED_CELL_SPACING_UM
        placed = own[~(close & (near[:, 2] < own[:, 2:])).any(axis=1)]

        rng = self.rng(Kind.PARASITE, column, row)
        cells = []
        for x, y, _ in placed.tolist():
            size, seed = rng.normal(7.5, 0.35), int(rng.integers(2**62))
            if rng.random() >= self.parasites_per_ul / DEFAULTS.red_cells_per_ul:
                cells.append(FilmObject(Kind.RED_CELL, x, y, 0.0, size, seed))
            else:
                stage = list(_STAGES)[rng.choice(len(_STAGES), p=list(_STAGES.values()))]
                swelling = 1.05 if stage is LifeStage.RING else 1.2
                cells.append(FilmObject(Kind.RED_CELL, x, y, 0.0, size * swelling, seed, stage))
        return cells

    def _tries(self, column: int, row: int) -> NDArray[np.float64]:
        """Rows of x, y and turn."""
        chances = self.rng(Kind.RED_CELL, column, row).random((_RED_CELL_TRIES, 3))
        chances[:, :2] = (chances[:, :2] + np.array([column, row])) * SQUARE_UM
        return chances


def _touches(body: FilmObject, others: list[FilmObject]) -> bool:
    """A white cell fills the film's depth, so no parasite lies over or under one."""
    return any(
        math.dist((body.x_um, body.y_um), (other.x_um, other.y_um)) < (body.size_um + other.size_um) / 2
        for other in others
    )


def _depth_um(kind: Kind, rng: np.random.Generator) -> float:
    """An object's depth in the film. Most parasites settle near one plane, and the others only show on refocusing."""
    if kind is Kind.WHITE_CELL:
        return 0.0
    if kind is not Kind.PARASITE:
        return rng.uniform(-THICK_HALF_DEPTH_UM, THICK_HALF_DEPTH_UM)
    if rng.random() < _DEEP_PARASITES:
        return float(rng.choice([-THICK_HALF_DEPTH_UM, THICK_HALF_DEPTH_UM]))
    return rng.uniform(-0.4, 0.4)

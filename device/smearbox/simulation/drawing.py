"""How each thing on a Giemsa-stained film absorbs light."""

import math
from collections.abc import Callable
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import LifeStage
from smearbox.simulation.contents import FilmObject, Kind

UM_PER_PX = 0.125

Plane = NDArray[np.float32]

# Optical densities in blue, green and red.
EOSIN = np.array([0.16, 0.50, 0.10], np.float32)
_HAEMOGLOBIN = np.array([0.30, 0.46, 0.17], np.float32)
_NUCLEUS = np.array([1.05, 2.90, 2.20], np.float32)
_CHROMATIN = np.array([0.75, 2.20, 1.05], np.float32)
_FREE_CHROMATIN = np.array([0.60, 2.00, 1.15], np.float32)
_CYTOPLASM = np.array([0.22, 0.72, 0.68], np.float32)
_PIGMENT = np.array([1.10, 0.85, 0.50], np.float32)
_PRECIPITATE = np.array([0.45, 0.75, 0.70], np.float32)
_DEBRIS = np.array([0.38, 0.88, 0.45], np.float32)


class _Canvas:
    """Optical density in blue, green and red around one body. Places are complex: um from its centre."""

    def __init__(self, body: FilmObject) -> None:
        reach = math.ceil((0.65 * body.size_um + 0.7) / UM_PER_PX)
        steps = np.arange(-reach, reach + 1, dtype=np.float32) * UM_PER_PX
        self.rng = np.random.default_rng(body.seed)
        self.places = (steps + 1j * steps[:, None]) * self.turn()
        self.density: Plane = np.zeros((3, *self.places.shape), np.float32)

    def turn(self) -> complex:
        return complex(np.exp(2j * np.pi * self.rng.random()))

    def within(self, radius: float) -> complex:
        return radius * math.sqrt(self.rng.random()) * self.turn()

    def disc(self, radius: float, at: complex = 0, *, edge: float = 0.12, uneven: float = 0.0) -> Plane:
        """A mask with a soft `edge`, whose outline wanders by the share `uneven`."""
        offsets = self.places - at
        distance = np.abs(offsets)
        if uneven:
            angle = np.angle(offsets)
            for lobes in (2, 3, 4):
                distance *= 1 + self.rng.normal(0, uneven / (lobes - 1)) * np.cos(lobes * angle + self.rng.random() * 7)
        return cast(Plane, np.clip((radius - distance) / (2 * edge) + 0.5, 0, 1))

    def mottle(self, grain_um: float, strength: float) -> Plane:
        side = len(self.places)
        cells = max(2, round(side * UM_PER_PX / grain_um))
        noise = self.rng.standard_normal((cells, cells), np.float32)
        return cast(Plane, np.maximum(0, 1 + strength * cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)))

    def stain(self, mask: Plane, dye: Plane, low: float, high: float) -> None:
        self.density += (dye * self.rng.uniform(low, high))[:, None, None] * mask


def draw(body: FilmObject, blur_um: float) -> Plane:
    """The share of light that passes, as a square centred on the body."""
    canvas = _Canvas(body)
    _PAINTERS[body.kind](canvas, body)
    blur_px = blur_um / UM_PER_PX
    margin = math.ceil(2 * blur_px)
    passing = cv2.merge(list(np.exp(-canvas.density)))
    passing = cv2.copyMakeBorder(passing, *(margin,) * 4, cv2.BORDER_CONSTANT, value=(1, 1, 1))
    return cast(Plane, cv2.GaussianBlur(passing, (0, 0), blur_px))


def _white_cell(canvas: _Canvas, body: FilmObject) -> None:
    radius = body.size_um / 2
    if canvas.rng.random() < 0.55:
        nucleus = canvas.disc(0.85 * radius, edge=0.3, uneven=0.07)
    else:
        lobes = int(canvas.rng.integers(3, 5))
        places = 0.5 * radius * np.exp(2j * np.pi * (np.arange(lobes) + canvas.rng.normal(0, 0.1, lobes)) / lobes)
        nucleus = np.max([canvas.disc(0.55 * radius, at, edge=0.3, uneven=0.1) for at in places.tolist()], axis=0)
    canvas.stain(canvas.disc(1.1 * radius, edge=0.8, uneven=0.06) * canvas.mottle(1.0, 0.3), EOSIN, 0.2, 0.7)
    canvas.stain(nucleus * canvas.mottle(1.2, 0.15), _NUCLEUS, 0.75, 1.15)


def _red_cell(canvas: _Canvas, body: FilmObject) -> None:
    radius = body.size_um / 2
    cell = canvas.disc(radius, edge=0.15, uneven=0.035)
    pallor = canvas.disc(0.4 * radius, canvas.within(0.4), edge=0.4 * radius) * canvas.rng.uniform(0.25, 0.6)
    canvas.stain(cell * (1 - pallor) * canvas.mottle(0.9, 0.025), _HAEMOGLOBIN, 0.9, 1.15)
    if body.stage is LifeStage.RING:
        _ring(canvas, canvas.rng.uniform(1.0, 1.4), canvas.within(0.45 * radius))
    elif body.stage:
        _grown_parasite(canvas, body.stage, radius, cell)


def _grown_parasite(canvas: _Canvas, stage: LifeStage, cell_radius: float, cell: Plane) -> None:
    share, dots, dot_um = {
        LifeStage.TROPHOZOITE: (0.55, 1, 0.55),
        LifeStage.SCHIZONT: (0.8, 14, 0.42),
        LifeStage.GAMETOCYTE: (0.9, 0, 0.0),
    }[stage]
    radius = share * cell_radius
    body = canvas.disc(radius, edge=0.35, uneven=0.2 * (1 - share)) * cell
    canvas.stain(cell * canvas.mottle(0.4, 0.6), EOSIN, 0.2, 0.4)
    canvas.stain(body * canvas.mottle(0.8, 0.4), _CYTOPLASM, 0.45, 0.7)
    for _ in range(dots):
        canvas.stain(canvas.disc(dot_um, canvas.within(0.85 * radius), uneven=0.1), _CHROMATIN, 0.35, 0.55)
    if not dots:
        canvas.stain(canvas.disc(1.1, canvas.within(0.6 * radius), edge=0.5, uneven=0.1), _CHROMATIN, 0.15, 0.25)
    canvas.stain(body * np.maximum(canvas.mottle(0.45, 1.0) - 1.6, 0), _PIGMENT, 0.3, 0.5)


def _free_ring(canvas: _Canvas, body: FilmObject) -> None:
    """Lysis shrinks a ring, and often breaks its loop into a comma or a pair of wings beside the dot."""
    radius = 0.38 * body.size_um
    loop = canvas.disc(radius, uneven=0.1) * (1 - canvas.disc(canvas.rng.uniform(0.35, 0.6) * radius, 0.3 * radius))
    gap = canvas.disc(0.8 * radius, 1.1 * radius * np.exp(1j * canvas.rng.uniform(-2, 2)), edge=0.3)
    canvas.stain(loop * (1 - gap * canvas.rng.random()) * canvas.mottle(0.7, 0.35), _CYTOPLASM, 0.55, 0.85)
    canvas.stain(canvas.disc(canvas.rng.uniform(0.33, 0.43), 0.75 * radius), _FREE_CHROMATIN, 0.75, 1.1)


def _ring(canvas: _Canvas, radius: float, at: complex) -> None:
    """A loop of blue cytoplasm, thickest opposite a red chromatin dot."""
    loop = canvas.disc(radius, at, uneven=0.08) * (1 - canvas.disc(0.62 * radius, at + 0.25 * radius))
    canvas.stain(loop * canvas.mottle(0.8, 0.25), _CYTOPLASM, 0.6, 0.9)
    dot = canvas.disc(canvas.rng.uniform(0.42, 0.55), at + 0.75 * radius * np.exp(1j * canvas.rng.normal(0, 0.4)))
    canvas.stain(dot, _CHROMATIN, 0.65, 0.9)


def _platelet(canvas: _Canvas, body: FilmObject) -> None:
    outline = canvas.disc(body.size_um / 2, edge=0.45, uneven=0.12)
    canvas.stain(outline * canvas.mottle(0.6, 0.3), EOSIN, 0.3, 0.8)


def _deposit(canvas: _Canvas, body: FilmObject) -> None:
    for _ in range(canvas.rng.integers(2, 8)):
        grain = canvas.disc(canvas.rng.uniform(0.15, 0.5), canvas.within(body.size_um / 2), uneven=0.2)
        canvas.stain(grain, _PRECIPITATE, 0.3, 1.2)


def _speck(canvas: _Canvas, body: FilmObject) -> None:
    canvas.stain(canvas.disc(body.size_um / 2), _DEBRIS, 0.06, 0.25)


_PAINTERS: dict[Kind, Callable[[_Canvas, FilmObject], None]] = {
    Kind.WHITE_CELL: _white_cell,
    Kind.RED_CELL: _red_cell,
    Kind.PARASITE: _free_ring,
    Kind.PLATELET: _platelet,
    Kind.DEPOSIT: _deposit,
    Kind.SPECK: _speck,
}

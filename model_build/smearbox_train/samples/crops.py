"""Cut a turned and zoomed crop out of a scene."""

import math
from dataclasses import dataclass
from typing import TypeVar, cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from smearbox.vision.decode import Floats
from smearbox.vision.detection import Picture
from smearbox.vision.normalise import WHITE
from smearbox_train.samples.scenes import CELL, DENSITY_OF, KINDS, PARASITE, WHITE_CELL, Scene, Thing

Matrix = NDArray[np.float64]
T = TypeVar("T", np.uint8, np.float32)
# Labellers skip the cells that a picture's edge cuts.
UNLABELLED_EDGE_UM = 4.5


@dataclass
class Crop:
    """A square of optical density with its things, in micrometres from its corner.

    `known` (rows, columns, kinds) is true where no thing means no object. The rest is its scene's.
    """

    density: Floats
    um_per_px: float
    things: list[Thing]
    known: NDArray[np.bool_]
    cell_density: Floats
    uninfected: bool

    @property
    def side_um(self) -> float:
        return len(self.density) * self.um_per_px

    def overlay(self, other: "Crop") -> None:
        """Lay another piece of film on this one, as where a film is spread too thickly."""
        self.density, self.things = self.density + other.density, self.things + other.things
        self.known, self.uninfected = self.known & other.known, self.uninfected and other.uninfected


def turn(rng: Generator, zoom: float = 1.0) -> Matrix:
    """Any rotation, perhaps mirrored: a film has no up."""
    angle, mirror = rng.uniform(0, 2 * math.pi), 1 if rng.random() < 0.5 else -1
    cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
    return np.array([[cos * mirror, -sin], [sin * mirror, cos]])


def warp(picture: NDArray[T], placing: Matrix, side_px: int, fill: float) -> NDArray[T]:
    """`placing` maps the picture's pixels to the crop's, both measured from the corner, not a pixel's centre."""
    shifted = placing.copy()
    shifted[:, 2] += placing[:, :2].sum(axis=1) / 2 - 0.5
    return cast(NDArray[T], cv2.warpAffine(picture, shifted, (side_px, side_px), borderValue=(fill,) * 3))


def density_at(
    transmittance: Picture, um_per_px: float, placing_um: Matrix, side_px: int, crop_um_per_px: float
) -> Floats:
    placing = placing_um * (um_per_px, um_per_px, 1) / crop_um_per_px
    return cast(Floats, cv2.LUT(warp(transmittance, placing, side_px, WHITE), DENSITY_OF))


def placing(linear: Matrix, source: tuple[float, float], target: tuple[float, float]) -> Matrix:
    return np.column_stack([linear, target - linear @ source])


def cut(scene: Scene, placing_um: Matrix, side_px: int, um_per_px: float) -> Crop:
    density = density_at(scene.transmittance, scene.um_per_px, placing_um, side_px, um_per_px)
    (a, b, dx), (c, d, dy) = placing_um.tolist()
    low, high = -5, side_px * um_per_px + 5
    things = [
        # The box of the turned ellipse, since cells are round and a turned box would grow.
        Thing(x, y, math.hypot(a * t.width, b * t.height), math.hypot(c * t.width, d * t.height), *t[4:])
        for t in scene.things
        if low < (x := a * t.x + b * t.y + dx) < high and low < (y := c * t.x + d * t.y + dy) < high
    ]
    known = np.zeros((side_px, side_px, len(KINDS)), np.uint8)
    known[..., PARASITE] = scene.known[PARASITE]
    known[..., WHITE_CELL] = scene.known[WHITE_CELL]
    if scene.known[CELL]:
        edge, (width, height) = UNLABELLED_EDGE_UM, scene.size_um
        inner = np.array(
            [[edge, edge, 1], [width - edge, edge, 1], [width - edge, height - edge, 1], [edge, height - edge, 1]]
        )
        cv2.fillConvexPoly(known, (inner @ placing_um.T / um_per_px).astype(np.int32), tuple(map(int, scene.known)))
    return Crop(density, um_per_px, things, known.view(bool), scene.cell_density, scene.uninfected)

"""Draw augmented training crops. The seed and the step decide a batch, so a resumed run goes on as it would have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from smearbox.exam.terms import Film
from smearbox.vision.bundle import Layout
from smearbox.vision.decode import Floats
from smearbox.vision.detection import Picture
from smearbox.vision.normalise import NETWORK_INPUT
from smearbox_train.recipe import Training
from smearbox_train.samples import optics
from smearbox_train.samples.crops import Crop, Matrix, cut, density_at, placing, turn
from smearbox_train.samples.grafts import Donor, ThickScenes
from smearbox_train.samples.scenes import CELL, PARASITE, Scene, Status, Thing
from smearbox_train.samples.targets import Slots, Targets

_NEAR_PARASITE, _NEAR_CELL = 0.45, 0.08
_SOILED, _AT_RIM, _AT_EDGE, _FADED = 0.15, 0.04, 0.15, 0.3
_CRENATED, _OVERLAID = 0.12, 0.06
_STEPS_PER_SIZE = 10


@dataclass(frozen=True)
class Material:
    """What there is to train on: each set's scenes and each donor of grafts, with their weights."""

    sets: Sequence[tuple[Sequence[Scene], float]]
    donors: Sequence[tuple[Donor, float]] = ()

    @property
    def scenes(self) -> list[Scene]:
        return [scene for scenes, _ in self.sets for scene in scenes]


class Places:
    """Where in one set a crop is worth taking."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._scenes = scenes
        sure = [(s, t) for s in scenes for t in s.things if t.status in (Status.SURE, Status.LOOSE)]
        parasites = [(s, t) for s, t in sure if t.kind == PARASITE]
        stages = Counter(thing.stage for _, thing in parasites)
        # Rare stages are drawn more often.
        self.parasites = [
            (s, t) for s, t in parasites for _ in range(round((max(stages.values()) / stages[t.stage]) ** 0.5))
        ]
        self.cells = [(s, t) for s, t in sure if t.kind != PARASITE]
        self.hard = [(s, t) for s in scenes for t in (*s.hard, *(t for t in s.marked if t.status is Status.ABSENT))]

    def draw(self, hard_share: float, rng: Generator) -> tuple[Scene, tuple[float, float]]:
        luck = rng.random()
        pools: list[tuple[list[tuple[Scene, Thing]], float]]
        pools = [(self.parasites, _NEAR_PARASITE), (self.cells, _NEAR_CELL), (self.hard, hard_share)]
        for pool, share in pools:
            if pool and 0 <= luck < share:
                scene, thing = pool[rng.integers(len(pool))]
                return scene, (thing.x, thing.y)
            luck -= share
        scene = self._scenes[int(rng.integers(len(self._scenes)))]
        spots = rng.integers(scene.lit.shape, size=(8, 2))
        row, column = spots[scene.lit[spots[:, 0], spots[:, 1]].argmax()] * scene.um_per_px
        return scene, (column, row)


class Batches:
    """The batches of one round, from the scenes as they were last mined."""

    def __init__(self, material: Material, layout: Layout, training: Training) -> None:
        self._layout, self._training = layout, training
        usable = [(scenes, weight) for scenes, weight in material.sets if any(s.things or any(s.known) for s in scenes)]
        self._places = [(Places(scenes), weight) for scenes, weight in usable or material.sets]
        self._donors = list(material.donors)
        if layout.film is Film.THICK:
            self._donors += [(ThickScenes(scenes), weight) for scenes, weight in usable]
        self._paired = [scene for scene in material.scenes if scene.low_cost is not None]
        self._slots = cache(lambda side_px: Slots(layout, side_px))

    def labelled(self, step: int) -> tuple[Floats, Targets]:
        sizes = self._training.crop_px
        side_px = int(np.random.default_rng([self._training.seed, 0, step // _STEPS_PER_SIZE]).choice(sizes))
        rng = np.random.default_rng([self._training.seed, 1, step])
        crops = [self._crop(side_px, side_px / float(np.median(sizes)), rng) for _ in range(self._training.batch)]
        targets = Targets(*map(np.stack, zip(*map(self._slots(side_px).targets, crops), strict=True)))
        cheap = rng.random(len(crops)) < self._training.cheap_optics
        targets.kinds[cheap, :, PARASITE] *= self._training.cheap_optics_recall
        return network_inputs([self._photograph(*shot, rng) for shot in zip(crops, cheap, strict=True)]), targets

    def pictures(self, step: int) -> list[Picture]:
        """A batch's worth of transmittance, without targets."""
        rng = np.random.default_rng([self._training.seed, 3, step])
        side_px = self._training.crop_px[0]
        cheap = rng.random(self._training.batch) < self._training.cheap_optics
        return [self._photograph(self._crop(side_px, 1, rng), each, rng) for each in cheap]

    def pairs(self, step: int) -> Floats:
        """Unaugmented regions through a good microscope, then the same regions through a low-cost one."""
        rng = np.random.default_rng([self._training.seed, 2, step])
        side_px, um_per_px = self._training.crop_px[0], self._layout.um_per_px
        good, cheap = [], []
        for _ in range(max(self._training.batch // 2, 2)):
            places = Places([self._paired[rng.integers(len(self._paired))]]) if self._paired else self._some_set(rng)
            scene, centre = places.draw(0, rng)
            where = placing(np.eye(2), centre, (side_px * um_per_px / 2,) * 2)
            density = density_at(scene.transmittance, scene.um_per_px, where, side_px, um_per_px)
            good.append(optics.through_good_optics(density))
            if scene.low_cost is None:
                cheap.append(optics.through_cheap_optics(optics.restain(density, rng), um_per_px, rng))
            else:
                seen = density_at(scene.low_cost, scene.um_per_px, where, side_px, um_per_px)
                cheap.append(optics.through_good_optics(seen))
        return network_inputs(good + cheap)

    def _some_set(self, rng: Generator) -> Places:
        return self._places[_weighted([weight for _, weight in self._places], rng)][0]

    def _graft(self, crop: Crop, rng: Generator) -> None:
        if self._donors:
            self._donors[_weighted([weight for _, weight in self._donors], rng)][0].graft(crop, rng)

    def _crop(self, side_px: int, stretch: float, rng: Generator) -> Crop:
        um_per_px = self._layout.um_per_px
        scene, centre = self._some_set(rng).draw(self._training.hard_negatives, rng)
        margin = 0.02 if rng.random() < _AT_EDGE else 0.2
        x, y = rng.uniform(margin, 1 - margin, 2) * side_px * um_per_px
        where: Matrix = placing(turn(rng, stretch * optics.scale_error(rng)), centre, (x, y))
        crop = cut(scene, where, side_px, um_per_px)
        if self._layout.film is Film.THIN and rng.random() < _OVERLAID:
            scene, centre = self._some_set(rng).draw(0, rng)
            crop.overlay(cut(scene, placing(turn(rng, stretch), centre, (y, x)), side_px, um_per_px))
        if self._layout.film is Film.THIN and rng.random() < _CRENATED:
            crop.density = optics.crenate(crop.density, um_per_px, rng)
        for cell in crop.things if self._layout.film is Film.THICK else ():
            radius_um = max(cell.width, cell.height) / 2
            if cell.kind == CELL and cell.status is Status.SURE and rng.random() < _FADED:
                centre_px = cell.x / um_per_px, cell.y / um_per_px
                crop.density = optics.fade(crop.density, centre_px, radius_um / um_per_px, rng)
        if rng.random() < self._training.grafts:
            self._graft(crop, rng)
        if rng.random() < _SOILED:
            crop.density = optics.soil(crop.density, um_per_px, rng)
        if rng.random() < _AT_RIM:
            inside_um = optics.eyepiece_stop(crop.density.shape, um_per_px, rng)
            crop.density = optics.behind_stop(crop.density, inside_um, rng)
            crop.things = [_seen_past(thing, inside_um, um_per_px) for thing in crop.things]
        return crop

    def _photograph(self, crop: Crop, cheap: bool, rng: Generator) -> Picture:
        density = crop.density
        if self._training.redyed and rng.random() < self._training.redyed:
            density = optics.redye(density, crop.cell_density, rng)
        density = optics.restain(density, rng, self._training.stain_spread)
        if cheap:
            return optics.through_cheap_optics(density, crop.um_per_px, rng)
        return optics.through_good_optics(density)


def _seen_past(thing: Thing, inside_um: Floats, um_per_px: float) -> Thing:
    row, column = (min(max(int(value / um_per_px), 0), len(inside_um) - 1) for value in (thing.y, thing.x))
    return thing if inside_um[row, column] > thing.width / 2 else thing._replace(status=Status.UNSURE)


def _weighted(weights: Sequence[float], rng: Generator) -> int:
    edges = np.cumsum(weights)
    return min(int(edges.searchsorted(rng.random() * edges[-1], "right")), len(weights) - 1)


def network_inputs(pictures: Sequence[Picture]) -> Floats:
    return cast(Floats, np.stack([cv2.LUT(picture, NETWORK_INPUT) for picture in pictures]))

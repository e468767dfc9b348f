"""Graft single objects into crops. Optical densities add, so a graft takes on its new background."""

import math
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol, cast

import cv2
import numpy as np
from numpy.random import Generator

from smearbox.exam.terms import LifeStage
from smearbox.vision.decode import Floats
from smearbox.vision.normalise import resample
from smearbox_train.datasets.fields import PICTURE_SUFFIXES, DatasetError, load_picture
from smearbox_train.samples.crops import Crop, placing, turn, warp
from smearbox_train.samples.scenes import (
    CELL,
    DENSITY_OF,
    NO_SPECIES,
    NO_STAGE,
    PARASITE,
    WHITE_CELL,
    Scene,
    Status,
    Thing,
    stage_index,
    touches,
)

_RING_UM, _SPECK_UM = 4.0, 4.6
_SPECK_DENSITY, _LEAST_DENSITY = 0.04, 0.2
_DRAWN = 6
# Optical density in blue, green and red.
_CYTOPLASM, _CHROMATIN = np.array([0.25, 0.8, 1.1]), np.array([0.7, 1.2, 0.8])


class Graft(NamedTuple):
    """The density that an object adds to its background, centred."""

    density: Floats
    um_per_px: float
    infected: bool
    size_um: float
    stage: int = NO_STAGE
    species: int = NO_SPECIES


class Donor(Protocol):
    def graft(self, crop: Crop, rng: Generator) -> None: ...


class CropArchive:
    """A zip of single objects, read as they are needed."""

    def __init__(self, path: Path, um_per_px: float) -> None:
        try:
            self._archive = zipfile.ZipFile(path)
        except (OSError, zipfile.BadZipFile) as error:
            raise DatasetError(f"{path} cannot be read: {error}") from error
        self._names = [name for name in self._archive.namelist() if name.lower().endswith(PICTURE_SUFFIXES)]
        if not self._names:
            raise DatasetError(f"{path} holds no pictures.")
        self._root = zipfile.Path(self._archive)
        self.um_per_px = um_per_px

    def __len__(self) -> int:
        return len(self._names)

    def load(self, index: int) -> tuple[np.ndarray, bool]:
        return load_picture(self._root / self._names[index]), "parasite" in Path(self._names[index]).parts


class ThickSpots:
    """Square crops of a thick film, each with a parasite or something else in its middle."""

    def __init__(self, archive: CropArchive) -> None:
        self._archive = archive

    def graft(self, crop: Crop, rng: Generator) -> None:
        for _ in range(2):
            picture, infected = self._archive.load(int(rng.integers(len(self._archive))))
            _on_free_film(crop, Graft(_lifted(DENSITY_OF[picture]), self._archive.um_per_px, infected, _RING_UM), rng)


class ThickScenes:
    """The training fields' own parasites, and as many of their look-alikes, so that a graft as such tells nothing."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._parasites = [(s, t) for s in scenes for t in s.marked if t.kind == PARASITE and t.status is Status.SURE]
        self._others = [(scene, thing) for scene in scenes for thing in scene.hard]

    def graft(self, crop: Crop, rng: Generator) -> None:
        for infected, pool in ((True, self._parasites), (False, self._others)):
            if pool:
                scene, thing = pool[rng.integers(len(pool))]
                size_um = max(thing.width, thing.height, 3.0)
                side = round((size_um * 1.2 + 2) / scene.um_per_px)
                centre = thing.x / scene.um_per_px - 0.5, thing.y / scene.um_per_px - 0.5
                patch = cv2.getRectSubPix(scene.transmittance, (side, side), centre)
                graft = Graft(_lifted(DENSITY_OF[patch]), scene.um_per_px, infected, size_um, species=thing.species)
                _on_free_film(crop, graft, rng)


class ThinScenes:
    """The training fields' own parasites, and the platelets and specks of uninfected ones, laid on other red cells.

    Without this, a model learns that the laboratories which gave only healthy film never have a parasite.
    """

    def __init__(self, scenes: Sequence[Scene]) -> None:
        parasites = [
            _inclusion(scene, thing, radius_um, infected=True)
            for scene in scenes
            for thing in scene.marked
            if thing.kind == PARASITE and (radius_um := _parasite_radius_um(thing))
        ]
        specks = [_inclusion(s, t, _SPECK_UM / 2, infected=False) for s in scenes if s.uninfected for t in _specks(s)]
        self._pools = [pool for grafts in (parasites, specks) if (pool := list(filter(_shows, grafts)))]

    def graft(self, crop: Crop, rng: Generator) -> None:
        hosts = _healthy_cells(crop)
        for pool, index in zip(self._pools, rng.permutation(len(hosts)), strict=False):
            host, graft = hosts[index], pool[rng.integers(len(pool))]
            across = min(host.width, host.height)
            zoom = min(across / graft.size_um, rng.uniform(0.8, 1.2))
            x, y = (rng.uniform(-1, 1, 2) * (across - graft.size_um * zoom) * 0.45 + host[:2]).tolist()
            _add(crop, _deeply_stained(graft, rng), (x, y), zoom, rng.uniform(0.7, 1.3), rng)
            crop.things.append(_hosting(host, graft))


class RedCells:
    """Single red cells on black. They make whole films, or lend their inclusions to a crop's own cells."""

    def __init__(self, archive: CropArchive, um_per_px: float, stage: LifeStage | None = None) -> None:
        self._archive, self._um_per_px, self._stage = archive, um_per_px, stage_index(stage)
        self._cell = cache(self._prepare)

    def graft(self, crop: Crop, rng: Generator) -> None:
        if not (hosts := _healthy_cells(crop)):
            return
        if rng.random() < 0.7:
            self._lend_inclusions(crop, hosts, rng)
        else:
            self._replace_film(crop, hosts[0], rng)

    def _lend_inclusions(self, crop: Crop, hosts: list[Thing], rng: Generator) -> None:
        for index in rng.permutation(len(hosts))[:2]:
            host, (_, _, inclusions) = hosts[index], self._draw(rng)
            zoom = min(0.9 * min(host.width, host.height) / inclusions.size_um, 1.2)
            _add(crop, _deeply_stained(inclusions, rng), (host.x, host.y), zoom, rng.uniform(0.9, 1.6), rng)
            crop.things.append(_hosting(host, inclusions))

    def _replace_film(self, crop: Crop, model: Thing, rng: Generator) -> None:
        """A cell on black has lost its background, so it is dyed like a cell of the crop that it replaces."""
        side = max(round(model.width * 0.8 / crop.um_per_px), 1)
        x, y = (max(round(value / crop.um_per_px) - side // 2, 0) for value in (model.x, model.y))
        dye = np.median(crop.density[y : y + side, x : x + side].reshape(-1, 3), axis=0).clip(0.06)
        contrast = rng.uniform(0.9, 1.3) * max(float(dye.mean()) / 0.25, 1) ** 0.5
        crop.density[:], crop.known[:], crop.things = 0, True, []
        for x_um, y_um in rng.uniform(0, crop.side_um, (9, 2)).tolist():
            if any(math.hypot(x_um - other.x, y_um - other.y) < 7 for other in crop.things):
                continue
            outline, cell, _ = self._draw(rng)
            dyed = (cell.density * contrast + outline[..., None] * dye * rng.uniform(0.85, 1.15)).clip(0)
            zoom = rng.uniform(0.85, 1.25)
            _add(crop, cell._replace(density=dyed.astype(np.float32)), (x_um, y_um), zoom, 1, rng)
            host = Thing(x_um, y_um, cell.size_um * zoom, cell.size_um * zoom, CELL)
            crop.things += [host, _hosting(host, cell)]

    def _draw(self, rng: Generator) -> tuple[Floats, Graft, Graft]:
        """Of a few cells, the most spotted of the first one's class.

        That passes over infected cells whose parasite was cut off with their rim, which would teach
        that a faint speck is a parasite, and favours the uninfected ones that carry such specks.
        """
        cells = [self._cell(index) for index in rng.integers(len(self._archive), size=_DRAWN).tolist()]
        infected = cells[0][2].infected
        alike = [cell for cell in cells if cell[2].infected == infected]
        return max(alike, key=lambda cell: float(cell[2].density.max()))

    def _prepare(self, index: int) -> tuple[Floats, Graft, Graft]:
        """A cell's soft outline, its density against its own body, and its small dark inclusions alone."""
        picture, infected = self._archive.load(index)
        inside = cv2.erode((picture.max(axis=2) > 50).astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=(0,))
        body = np.median(picture[inside > 0], axis=0) if inside.any() else np.full(3, 255)
        picture[inside == 0] = body
        zoom = self._archive.um_per_px / self._um_per_px
        size = max(round(picture.shape[1] * zoom), 1), max(round(picture.shape[0] * zoom), 1)
        picture = resample(picture, size)
        outline = cast(Floats, cv2.GaussianBlur(cv2.resize(inside.astype(np.float32), size), (0, 0), 0.8))
        density = DENSITY_OF[picture]
        smooth = DENSITY_OF[cv2.medianBlur(picture, round(_RING_UM / self._um_per_px) | 1)]
        against_body = (density - DENSITY_OF[body.astype(int)]) * outline[..., None]
        inclusions = (density - smooth).clip(0) * outline[..., None]
        size_um = math.sqrt(size[0] * size[1]) * self._um_per_px
        whole = Graft(against_body, self._um_per_px, infected, size_um, self._stage)
        return outline, whole, whole._replace(density=inclusions)


def _healthy_cells(crop: Crop) -> list[Thing]:
    others = [thing for thing in crop.things if thing.kind != CELL]
    return [
        thing
        for thing in crop.things
        if thing.kind == CELL
        and thing.status is Status.SURE
        and 0 < min(thing.x, thing.y) <= max(thing.x, thing.y) < crop.side_um
        and not any(touches(thing, other) for other in others)
    ]


def _deeply_stained(graft: Graft, rng: Generator) -> Graft:
    """Half the time, a ring as good Giemsa shows it: purple chromatin and blue cytoplasm, as dense as a platelet.

    The labelled rings are all faint, and a model would otherwise take whatever is dense for a platelet.
    """
    if not graft.infected or graft.stage != stage_index(LifeStage.RING) or rng.random() < 0.5:
        return graft
    depth = graft.density.mean(axis=2, keepdims=True)
    depth = (depth / max(depth.max(), 0.05) - 0.08).clip(0)
    colour = _CYTOPLASM + (_CHROMATIN - _CYTOPLASM) * depth
    density = depth ** rng.uniform(0.6, 1) * colour * rng.uniform(0.5, 1.3)
    return graft._replace(density=density.astype(np.float32))


def _hosting(cell: Thing, graft: Graft) -> Thing:
    status = Status.SURE if graft.infected else Status.ABSENT
    return cell._replace(kind=PARASITE, status=status, stage=graft.stage, species=graft.species)


def _parasite_radius_um(thing: Thing) -> float:
    """Zero for one that cannot be parted from its cell, as an older parasite fills it."""
    if thing.status is Status.LOOSE:
        return max(thing.width, thing.height) / 2 + 0.9
    young = thing.status is Status.SURE and thing.stage == stage_index(LifeStage.RING)
    return min(thing.width, thing.height) * 0.45 if young else 0


def _specks(scene: Scene) -> list[Thing]:
    """A field's clearest small bodies that absorb red light, as azure does and haemoglobin does not."""
    red = DENSITY_OF[scene.transmittance[..., 2]]
    small, wide = (cv2.blur(red, (round(um / scene.um_per_px) | 1,) * 2) for um in (1.2, _SPECK_UM))
    relief = np.asarray(small - 1.5 * wide)
    window = np.ones((round(_SPECK_UM / scene.um_per_px) | 1,) * 2, np.uint8)
    rows, columns = np.nonzero((relief == cv2.dilate(relief, window)) & (relief > _SPECK_DENSITY))
    clearest = np.argsort(-relief[rows, columns])[:4]
    specks = [Thing(columns[i] * scene.um_per_px, rows[i] * scene.um_per_px, 0, 0, PARASITE) for i in clearest]
    return [s for s in specks if not any(t.kind == WHITE_CELL and touches(s, t) for t in scene.things)]


def _inclusion(scene: Scene, thing: Thing, radius_um: float, *, infected: bool) -> Graft:
    """What a round patch holds over the level of its own rim."""
    side = round(2 * radius_um / scene.um_per_px)
    centre = thing.x / scene.um_per_px - 0.5, thing.y / scene.um_per_px - 0.5
    density = DENSITY_OF[cv2.getRectSubPix(scene.transmittance, (side, side), centre)]
    steps = np.linspace(-1, 1, side, dtype=np.float32)
    reach = np.hypot(steps, steps[:, None])
    added = (density - np.median(density[(reach > 0.7) & (reach < 1)], axis=0)).clip(0)
    faded = added * ((1 - reach) * 5).clip(0, 1)[..., None]
    return Graft(faded, scene.um_per_px, infected, 2 * radius_um, thing.stage)


def _shows(graft: Graft) -> bool:
    return bool(cv2.blur(graft.density, (3, 3)).max() > _LEAST_DENSITY)


def _lifted(density: Floats) -> Floats:
    """Take away the background, as the patch's border shows it, and fade out towards that border."""
    border = np.concatenate([density[0], density[-1], density[:, 0], density[:, -1]])
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in density.shape[:2])
    fade = ((1 - np.hypot(x, y[:, None])) * 4).clip(0, 1)
    return cast(Floats, (density - np.median(border, axis=0)).clip(-0.04) * fade[..., None])


def _on_free_film(crop: Crop, graft: Graft, rng: Generator) -> None:
    x, y = rng.uniform(2, crop.side_um - 2, 2).tolist()
    taken = any(math.hypot(x - t.x, y - t.y) < (t.width + graft.size_um) / 2 + 1 for t in crop.things)
    if not taken:
        zoom = rng.uniform(0.85, 1.2)
        _add(crop, graft, (x, y), zoom, rng.uniform(0.8, 1.25), rng)
        size_um = graft.size_um * zoom
        crop.things.append(_hosting(Thing(x, y, size_um, size_um, PARASITE), graft))


def _add(crop: Crop, graft: Graft, at_um: tuple[float, float], zoom: float, strength: float, rng: Generator) -> None:
    middle = graft.density.shape[1] / 2, graft.density.shape[0] / 2
    target = at_um[0] / crop.um_per_px, at_um[1] / crop.um_per_px
    matrix = placing(turn(rng, zoom * graft.um_per_px / crop.um_per_px), middle, target)
    crop.density += warp(graft.density * np.float32(strength), matrix, len(crop.density), 0)

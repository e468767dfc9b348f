"""A scene: a normalised field held in memory, with its objects measured in micrometres."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smearbox.exam.terms import Film, LifeStage
from smearbox.vision.bundle import CLASSES
from smearbox.vision.decode import Floats
from smearbox.vision.detection import Picture
from smearbox.vision.matching import Mark
from smearbox.vision.normalise import WHITE, View, normalise, resample
from smearbox_train.datasets.fields import LabelledField, load_picture

# Indices of a network's classes. CELL is what parasites are counted against, and only a thin film has the third.
PARASITE, CELL, WHITE_CELL = KINDS = range(3)
NO_STAGE = NO_SPECIES = -1
SPECIES = ("falciparum", "vivax", "ovale", "malariae")
# Scenes are kept this much finer than the working scale, so that turning a crop does not soften it.
_OVERSAMPLING = 1.4
DENSITY_OF = np.log(WHITE / np.arange(256).clip(4)).astype(np.float32)


class Status(IntEnum):
    SURE = 0
    LOOSE = 1  # it is there, but its box is not the one to learn
    UNSURE = 2
    ABSENT = 3


class Thing(NamedTuple):
    """An object by its centre. `kind` is one of KINDS."""

    x: float
    y: float
    width: float
    height: float
    kind: int
    status: Status = Status.SURE
    stage: int = NO_STAGE
    species: int = NO_SPECIES


@dataclass
class Scene:
    """`complete` says, for each kind, whether no mark means no object. Mining fills `guessed` and `hard`.

    `missed` is the share of parasites without a mark, where that is known.
    """

    transmittance: Picture
    lit: NDArray[np.uint8]
    um_per_px: float
    marked: list[Thing]
    complete: tuple[bool, ...]
    missed: float = 0
    uninfected: bool = False
    low_cost: Picture | None = None
    guessed: list[Thing] | None = None
    hard: list[Thing] = field(default_factory=list)

    @property
    def things(self) -> list[Thing]:
        return self.marked + (self.guessed or [])

    @property
    def known(self) -> tuple[bool, ...]:
        return self.complete if self.guessed is None else (True,) * len(self.complete)

    @property
    def size_um(self) -> tuple[float, float]:
        return self.lit.shape[1] * self.um_per_px, self.lit.shape[0] * self.um_per_px

    @cached_property
    def cell_density(self) -> Floats:
        """The usual optical density of whatever is stained, which on a thin film is a red cell's."""
        density = DENSITY_OF[self.transmittance[::4, ::4]].reshape(-1, 3)
        depth = density.sum(axis=1)
        return np.asarray(np.median(density[depth >= np.percentile(depth, 85) / 2], axis=0))

    def view(self, um_per_px: float) -> View:
        """This scene as the detector would see it. What is found in it is in micrometres."""
        size = max(round(self.size_um[0] / um_per_px), 1), max(round(self.size_um[1] / um_per_px), 1)
        transmittance = resample(self.transmittance, size)
        return View(transmittance, transmittance, resample(self.lit, size), um_per_px, (um_per_px,) * 2)


def load_scene(
    field: LabelledField,
    film: Film,
    working_um_per_px: float,
    *,
    loose_boxes: bool = False,
    missed: float = 0,
    stage: LifeStage | None = None,
) -> Scene:
    """`stage` is that of the parasites whose marks give none."""
    view = normalise(load_picture(field.path), field.scale, max(field.scale, working_um_per_px / _OVERSAMPLING))
    labels = CLASSES[film]
    things = [
        _thing(mark, labels.index(mark.label), field.scale, loose_boxes, stage)
        for mark in field.marks
        if mark.label in labels
    ]
    if film is Film.THIN:
        things += _host_cells(things)
    complete = tuple(kind < len(labels) and field.knows_all(labels[kind]) for kind in KINDS)
    missed = 0 if field.uninfected else missed
    return Scene(view.transmittance, view.lit, view.um_per_px, things, complete, missed, field.uninfected)


def stage_index(stage: LifeStage | None) -> int:
    return list(LifeStage).index(stage) if stage else NO_STAGE


def _thing(mark: Mark, kind: int, um_per_px: float, loose_boxes: bool, usual_stage: LifeStage | None) -> Thing:
    status = Status.LOOSE if loose_boxes and kind == PARASITE else Status.SURE
    status = Status.ABSENT if mark.rejected else Status.UNSURE if mark.unsure else status
    x, y, width, height = (value * um_per_px for value in (*mark.centre, *mark.box[2:]))
    stage = stage_index(mark.stage or usual_stage) if kind == PARASITE else NO_STAGE
    species = SPECIES.index(mark.species) if mark.species in SPECIES else NO_SPECIES
    return Thing(x, y, width, height, kind, status, stage, species)


def _host_cells(things: list[Thing]) -> list[Thing]:
    """An infected cell is a red cell too, though some sets mark it only once."""
    cells = [thing for thing in things if thing.kind == CELL]
    return [
        thing._replace(kind=CELL, stage=NO_STAGE)
        for thing in things
        if thing.kind == PARASITE and thing.status is Status.SURE and not any(touches(thing, cell) for cell in cells)
    ]


def touches(a: Thing, b: Thing) -> bool:
    """Whether two things are the same object: one's centre is within the other."""
    reach = max(a.width, a.height, b.width, b.height, 5.0) / 2
    return (a.x - b.x) ** 2 + (a.y - b.y) ** 2 < reach**2

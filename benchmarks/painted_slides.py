"""Whole thick films, built from the real validation fields with their parasites painted out down to a known density."""

import cmath
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from real_fields import DATA
from smearbox.exam.terms import Label
from smearbox.exam.thresholds import DEFAULTS
from smearbox.vision.detection import Picture
from smearbox.vision.matching import Mark
from smearbox.vision.normalise import resample
from smearbox_train.datasets import read_dataset
from smearbox_train.datasets.fields import LabelledField, load_picture
from smearbox_train.poor_film.faults import spoil
from smearbox_train.scoring.poor_optics import through_poor_optics

THICK_SETS = ("four-species", "lacuna")
UM_PER_PX, FRAME_SIZE = 0.22, (640, 480)
# The box knows a field again however it is turned, so each copy is also bent by two waves, which keep its area.
_WAVE_HEIGHT_PX, _WAVE_LENGTHS_PX = 6, (250, 450)
# The labels in this many copies of each field give a patient's white cells and parasites.
USUAL_POSES = 8

Fault = Callable[[Picture, int], Picture]


def _with(**severities: float) -> Fault:
    return lambda picture, _: spoil(picture, UM_PER_PX, severities, seed=2)


FAULTS: dict[str, Fault] = {
    "clean": _with(),
    "pale": _with(pale=0.6),
    "soft": _with(defocus=0.5),
    "pale-and-soft": _with(pale=0.5, defocus=0.4),
    "poor-optics": lambda picture, pose: through_poor_optics(picture, UM_PER_PX, seed=pose),
}


class _Pose(NamedTuple):
    """How one copy of a field lies in the frame."""

    centre: complex
    turn: complex
    mirrored: bool
    wave_lengths_px: Sequence[float]
    wave_phases: Sequence[float]

    def in_field(self) -> tuple[Any, Any]:
        """The field's x and y under each pixel of the frame."""
        x, y = (np.arange(side, dtype=np.float32) - side / 2 for side in FRAME_SIZE)
        x = x[None, :] + self._wave(0, y)[:, None]
        y = (y[:, None] + self._wave(1, x)) * (-1) ** self.mirrored
        cos, sin = self.turn.real, self.turn.imag
        return cos * x - sin * y + self.centre.real, sin * x + cos * y + self.centre.imag

    def in_frame(self, point: complex) -> tuple[float, float]:
        point = (point - self.centre) / self.turn
        y = point.imag * (-1) ** self.mirrored - float(self._wave(1, point.real))
        return point.real - float(self._wave(0, y)) + FRAME_SIZE[0] / 2, y + FRAME_SIZE[1] / 2

    def _wave(self, axis: int, along: Any) -> Any:
        return _WAVE_HEIGHT_PX * np.sin(along * (math.tau / self.wave_lengths_px[axis]) + self.wave_phases[axis])


class PaintableField:
    """One labelled field, any of whose parasites can be painted out. They are known by their place in `parasites`."""

    def __init__(self, labelled: LabelledField, seed: int) -> None:
        zoom, self._seed = labelled.scale / UM_PER_PX, seed
        width, height = (round(side * zoom) for side in labelled.size)
        self._picture = resample(load_picture(labelled.path), (width, height))
        marks = [Mark(mark.label, cast(Any, tuple(px * zoom for px in mark.box))) for mark in labelled.marks]
        self.parasites = [mark for mark in marks if mark.label is Label.PARASITE]
        self._white_cells = [mark for mark in marks if mark.label is not Label.PARASITE]
        self._ground = self._plain_film(marks)
        self.usual_parasites, self.usual_white_cells = (
            sum(len(self._moved(kind, pose)) for pose in range(USUAL_POSES))
            for kind in (self.parasites, self._white_cells)
        )
        lit_px = sum(_lit(self.frame(pose, (), "clean")[0]).sum() for pose in range(USUAL_POSES))
        self.usual_mm2 = float(lit_px) * UM_PER_PX**2 / 1e6

    def frame(self, pose: int, kept: Collection[int], fault: str) -> tuple[Picture, dict[Mark, int]]:
        """A copy of the field with only the `kept` parasites, and those of them that it shows."""
        shown = [mark for number, mark in enumerate(self.parasites) if number in kept]
        cover = self._discs([mark for mark in self.parasites if mark not in shown]) * (1 - self._discs(shown))
        painted = cv2.blendLinear(self._ground, self._picture, cover, 1 - cover)
        picture = cast(Picture, cv2.remap(painted, *self._pose(pose).in_field(), cv2.INTER_CUBIC))
        marks = {mark: number for mark, number in self._moved(self.parasites, pose).items() if number in kept}
        # A fault of the film or the optics leaves the surround black.
        return cast(Picture, FAULTS[fault](picture, pose) * _lit(picture)[..., None]), marks

    def _pose(self, pose: int) -> "_Pose":
        rng = np.random.default_rng([self._seed, pose])
        lengths, (turn, *phases) = rng.uniform(*_WAVE_LENGTHS_PX, 2).tolist(), rng.uniform(0, math.tau, 3).tolist()
        return _Pose(complex(*self._picture.shape[1::-1]) / 2, cmath.rect(1, turn), bool(pose % 2), lengths, phases)

    def _moved(self, marks: Sequence[Mark], pose: int) -> dict[Mark, int]:
        posed, moved = self._pose(pose), {}
        for number, mark in enumerate(marks):
            (x, y), (width, height) = posed.in_frame(complex(*mark.centre)), mark.box[2:]
            if 0 <= x < FRAME_SIZE[0] and 0 <= y < FRAME_SIZE[1]:
                moved[Mark(mark.label, (x - width / 2, y - height / 2, width, height))] = number
        return moved

    def _plain_film(self, marks: Sequence[Mark]) -> Picture:
        """The colour of the film around each place, with the faint texture of film that lies a little way off."""
        free = (1 - self._discs(marks)) * _lit(self._picture) + 1e-3
        light, weight = (cv2.blur(plane, (41, 41)) for plane in (self._picture * free[..., None], free))
        colour = light / weight[..., None]
        texture = np.roll(((self._picture - colour) * free[..., None]).clip(-4, 4), (57, 83), (0, 1))
        return cast(Picture, (colour + texture).clip(0, 255).astype(np.uint8))

    def _discs(self, marks: Collection[Mark]) -> Any:
        discs = np.zeros(self._picture.shape[:2], np.float32)
        for mark in marks:
            radius_px = max(*mark.box[2:], 3.5 / UM_PER_PX) / 2 + 1 / UM_PER_PX
            cv2.circle(discs, (round(mark.centre[0]), round(mark.centre[1])), round(radius_px), (1,), cv2.FILLED)
        return cv2.blur(discs, (5, 5))


@cache
def fields_of(thick_set: str) -> list[PaintableField]:
    labelled = read_dataset(DATA / "thick" / thick_set / "val.json").fields
    return [PaintableField(field, seed) for seed, field in enumerate(labelled)]


class Place(NamedTuple):
    """One place on a slide: which field of the set, its pose, and the parasites that are left in it."""

    field: int
    pose: int
    kept: frozenset[int]


@dataclass(frozen=True)
class PaintedSlide:
    """A patient's thick film. `seed` draws its fields, with repeats, and `infection` the parasites that are left."""

    thick_set: str
    fault: str
    seed: int
    per_ul: float = 0
    infection: int = 0

    @property
    def code(self) -> str:
        return f"{self.thick_set}-{self.fault}-{self.seed}-{self.per_ul:.0f}"

    @property
    def white_cells_per_mm2(self) -> float:
        """By the labels."""
        own = [fields_of(self.thick_set)[number] for number in self._own_fields()]
        return sum(field.usual_white_cells for field in own) / sum(field.usual_mm2 for field in own)

    def places(self) -> Iterator[Place]:
        """The film, without end."""
        fields, own, rng = fields_of(self.thick_set), self._own_fields(), np.random.default_rng([self.seed, 1])
        white_cells = sum(fields[number].usual_white_cells for number in own)
        unpainted_per_ul = DEFAULTS.white_cells_per_ul * sum(fields[n].usual_parasites for n in own) / white_cells
        infection, poses = np.random.default_rng([self.seed, self.infection, round(self.per_ul)]), count()
        while True:
            for number in rng.permutation(own).tolist():
                left = infection.random(len(fields[number].parasites)) < self.per_ul / unpainted_per_ul
                yield Place(number, next(poses), frozenset(np.flatnonzero(left).tolist()))

    def frames(self) -> Iterator[tuple[Picture, dict[Mark, int]]]:
        fields = fields_of(self.thick_set)
        return (fields[place.field].frame(place.pose, place.kept, self.fault) for place in self.places())

    def _own_fields(self) -> list[int]:
        fields = len(fields_of(self.thick_set))
        return [int(number) for number in np.random.default_rng(self.seed).integers(fields, size=fields)]


def _lit(picture: Picture) -> Any:
    return cv2.blur(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (3, 3)) > 8

"""Run a network over labelled fields, and judge each detection against the marks."""

from collections.abc import Sequence
from dataclasses import dataclass

from smearbox.exam.terms import Film, Label
from smearbox.vision.bundle import Layout
from smearbox.vision.detection import Detection
from smearbox.vision.detector import Finder, Proposer
from smearbox.vision.matching import Mark, match
from smearbox.vision.normalise import View, normalise
from smearbox_train.datasets.fields import Dataset, LabelledField, load_picture
from smearbox_train.scoring.poor_optics import through_poor_optics

MIN_SCORE = 0.02


@dataclass(frozen=True)
class JudgedField:
    """One field's detections, best first, each with the mark that it found. Those on unsure marks are left out."""

    field: LabelledField
    film_mm2: float
    finds: tuple[tuple[Detection, Mark | None], ...]

    def marks(self, label: Label) -> list[Mark]:
        return [mark for mark in self.field.marks if mark.label is label and not (mark.unsure or mark.rejected)]

    def of(self, label: Label) -> list[tuple[Detection, Mark | None]]:
        return [find for find in self.finds if find[0].label is label]


class Examiner:
    """A labelled set, normalised once so that several networks can be tried on it."""

    def __init__(self, dataset: Dataset, layout: Layout, *, poor_optics: bool = False) -> None:
        self.name, self.fields, self._layout = dataset.name, dataset.fields, layout
        self.views: list[View] = []
        for seed, field in enumerate(dataset.fields):
            picture = load_picture(field.path)
            picture = through_poor_optics(picture, field.scale, seed) if poor_optics else picture
            self.views.append(normalise(picture, field.scale, layout.um_per_px))

    def examine(self, finder: Finder | Proposer) -> list[JudgedField]:
        min_scores = dict.fromkeys(self._layout.classes, MIN_SCORE)
        return [
            judge(field, self._layout.film, view.area_mm2, finder.find(view, min_scores))
            for field, view in zip(self.fields, self.views, strict=True)
        ]


def judge(field: LabelledField, film: Film, film_mm2: float, detections: Sequence[Detection]) -> JudgedField:
    finds = match(detections, [mark for mark in field.marks if not mark.rejected], film, field.scale)
    return JudgedField(field, film_mm2, tuple((found, mark) for found, mark in finds if not (mark and mark.unsure)))

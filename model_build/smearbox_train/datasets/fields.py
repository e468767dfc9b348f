"""What every reader of labels gives."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

from smearbox.errors import SmearboxError
from smearbox.exam.terms import Film, Label
from smearbox.reading.files import finding as files
from smearbox.reading.files.pictures import read_picture
from smearbox.vision.detection import Picture
from smearbox.vision.matching import Mark

PICTURE_SUFFIXES = tuple(sorted(files.PICTURE_SUFFIXES))


class DatasetError(SmearboxError):
    """A label file or a picture cannot be used."""


@dataclass(frozen=True)
class LabelledField:
    """One picture. Every object of the `complete` classes is marked; for the others, no mark says nothing."""

    path: Path | zipfile.Path
    size: tuple[int, int]
    um_per_px: float | None
    group: str
    marks: tuple[Mark, ...] = ()
    complete: frozenset[Label] = frozenset()
    uninfected: bool = False

    @property
    def scale(self) -> float:
        if self.um_per_px is None:
            raise DatasetError(f"{self.path} has no scale. Give --um-per-px, or um_per_px for its set in a recipe.")
        return self.um_per_px

    def knows_all(self, label: Label) -> bool:
        return label in self.complete or (label is Label.PARASITE and self.uninfected)


@dataclass(frozen=True)
class Dataset:
    """`bad_boxes` says which boxes were mended or dropped, and where they are."""

    name: str
    fields: tuple[LabelledField, ...]
    film: Film | None = None
    bad_boxes: tuple[str, ...] = ()


def load_picture(path: Path | zipfile.Path) -> Picture:
    """A field's picture, loose or zipped, through `scan`'s reader and limits."""
    return read_picture(path)

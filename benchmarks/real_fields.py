"""The labelled validation fields, which are not part of the project."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from smearbox.exam.terms import Film, Label
from smearbox.reading.files.pictures import read_picture
from smearbox.vision.detection import Picture
from smearbox.vision.matching import Mark
from smearbox.vision.normalise import resample

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ("thick/four-species", "thick/lacuna", "thin/iml", "thin/falciparum-masks", "thin/nih-phone")


@dataclass(frozen=True)
class RealField:
    """Fields of one `group` come from one patient, slide or run of overlapping pictures.

    `parasites` are the labelled ones.
    """

    name: str
    film: Film
    group: str
    um_per_px: float
    picture: Picture
    parasites: tuple[Mark, ...]
    uninfected: bool

    def at_scale(self, um_per_px: float) -> "RealField":
        zoom = self.um_per_px / um_per_px
        height, width = (round(side * self.um_per_px / um_per_px) for side in self.picture.shape[:2])
        parasites = tuple(_parasite([value * zoom for value in mark.box]) for mark in self.parasites)
        return replace(self, um_per_px=um_per_px, picture=resample(self.picture, (width, height)), parasites=parasites)


def real_fields(name: str, most: int | None = None, *, one_a_group: bool = False) -> Iterator[RealField]:
    """A set's validation fields, or `most` of them, evenly spread."""
    coco, film = json.loads((DATA / name / "val.json").read_text()), Film(name.split("/")[0])
    images = coco["images"]
    (parasite,) = (category["id"] for category in coco["categories"] if category["name"] == Label.PARASITE)
    labels = [label for label in coco["annotations"] if label["category_id"] == parasite]
    if one_a_group:
        images = list({image["group"]: image for image in images}.values())
    for image in images[:: max(len(images) // (most or len(images)), 1)][:most]:
        picture = read_picture(DATA / name / image["file_name"])
        parasites = tuple(_parasite(label["bbox"]) for label in labels if label["image_id"] == image["id"])
        uninfected = image.get("uninfected", False)
        yield RealField(image["file_name"], film, image["group"], image["um_per_px"], picture, parasites, uninfected)


def _parasite(box: Sequence[float]) -> Mark:
    x, y, width, height = box
    return Mark(Label.PARASITE, (x, y, width, height))

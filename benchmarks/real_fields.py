"""The labelled validation fields, which are not part of the project."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from smearbox.exam.terms import Film
from smearbox.reading.files.pictures import read_picture
from smearbox.vision.detection import Picture
from smearbox.vision.normalise import resample

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ("thick/four-species", "thick/lacuna", "thin/iml", "thin/falciparum-masks", "thin/nih-phone")


@dataclass(frozen=True)
class RealField:
    """Fields of one `group` come from one patient, slide or run of overlapping pictures."""

    name: str
    film: Film
    group: str
    um_per_px: float
    picture: Picture

    def at_scale(self, um_per_px: float) -> "RealField":
        height, width = (round(side * self.um_per_px / um_per_px) for side in self.picture.shape[:2])
        return replace(self, um_per_px=um_per_px, picture=resample(self.picture, (width, height)))


def real_fields(name: str, most: int | None = None, *, one_a_group: bool = False) -> Iterator[RealField]:
    """A set's validation fields, or `most` of them, evenly spread."""
    images = json.loads((DATA / name / "val.json").read_text())["images"]
    if one_a_group:
        images = list({image["group"]: image for image in images}.values())
    for image in images[:: max(len(images) // (most or len(images)), 1)][:most]:
        picture = read_picture(DATA / name / image["file_name"])
        yield RealField(image["file_name"], Film(name.split("/")[0]), image["group"], image["um_per_px"], picture)

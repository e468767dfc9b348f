"""Detections as a COCO file, to be corrected in CVAT or Label Studio and given to `smearbox-train adapt`."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from smearbox.exam.terms import Film, Label
from smearbox.reading.scanner import ScannedField

_CATEGORIES = {label: number for number, label in enumerate(Label, 1)}
_DESCRIPTION = "model-labelled by smearbox scan: detections that no person has checked"


def coco_picture(field: ScannedField, slide: str) -> dict[str, Any]:
    """A used picture with all that it shows. What was counted on an earlier one would else be taught as background."""
    assert field.frame.picture is not None
    height, width = field.frame.picture.shape[:2]
    annotations = []
    for found in (seen.detection for seen in field.sightings):
        x, y, across, down = found.box
        left, top = max(x, 0), max(y, 0)
        box = [round(side, 1) for side in (left, top, min(x + across, width) - left, min(y + down, height) - top)]
        guesses = {"score": round(found.score, 4)} | ({"stage": found.stage} if found.stage else {})
        shape = {"bbox": box, "area": round(box[2] * box[3], 1), "iscrowd": 0, "segmentation": []}
        # CVAT keeps only what is among the attributes.
        annotations.append({"category_id": _CATEGORIES[found.label], **shape, **guesses, "attributes": guesses})
    picture = {"file_name": field.frame.source, "width": width, "height": height, "um_per_px": field.um_per_px}
    return picture | {"group": slide, "annotations": annotations}


class CocoWriter:
    """Writes each picture as it comes, so that a large study takes no more memory than a small one."""

    def __init__(self, folder: Path, pictures: IO[str], annotations: IO[str]) -> None:
        self._folder = folder
        self._files = {"images": pictures, "annotations": annotations}
        self._written = dict.fromkeys(self._files, 0)

    def add(self, pictures: Iterable[dict[str, Any]]) -> None:
        for picture in pictures:
            path = picture["file_name"].absolute()
            name = Path(os.path.relpath(path, self._folder)) if path.drive == self._folder.drive else path
            record = {key: value for key, value in picture.items() if key != "annotations"}
            number = self._write("images", record | {"file_name": name.as_posix()})
            for annotation in picture["annotations"]:
                self._write("annotations", {"image_id": number} | annotation)

    def _write(self, kind: str, record: dict[str, Any]) -> int:
        number = self._written[kind] = self._written[kind] + 1
        self._files[kind].write(("" if number == 1 else ",") + "\n" + json.dumps({"id": number} | record))
        return number


@contextmanager
def coco_writer(file: IO[str], folder: Path, film: Film) -> Iterator[CocoWriter]:
    """`folder` is the file's own, from which the pictures are named. An interrupted run leaves the slides so far."""
    info = {"description": _DESCRIPTION, "film": film, "complete": []}
    categories = [{"id": number, "name": label, "supercategory": ""} for label, number in _CATEGORIES.items()]
    file.write(f'{{"info": {json.dumps(info)}, "licenses": [], "categories": {json.dumps(categories)}, "images": [')
    with TemporaryFile("w+", encoding="utf-8") as annotations:
        try:
            yield CocoWriter(folder.absolute(), file, annotations)
        finally:
            file.write('\n], "annotations": [')
            annotations.seek(0)
            shutil.copyfileobj(annotations, file)
            file.write("\n]}\n")

"""Labelled sets drawn from the simulated slide."""

import json

import cv2

from smearbox.exam.terms import REFERENCE_CELL, Film, Label
from smearbox.simulation.slide import SimulatedSlide

UM_PER_PX = 0.2
WIDTH, HEIGHT = 400, 320
_DENSE = {Film.THICK: 12_000, Film.THIN: 400_000}


def simulated_field(film, seed, parasites_per_ul=None):
    """A picture, and its objects as (label, box, stage)."""
    slide = SimulatedSlide(film, seed, parasites_per_ul=_DENSE[film] if parasites_per_ul is None else parasites_per_ul)
    objects = []
    for truth in slide.truth(0, 0, WIDTH * UM_PER_PX, HEIGHT * UM_PER_PX):
        x, y, size = (value / UM_PER_PX for value in (truth.x_um, truth.y_um, truth.size_um))
        objects.append((truth.label, [x - size / 2, y - size / 2, size, size], truth.stage))
    return slide.render(0, 0, WIDTH, HEIGHT, UM_PER_PX), objects


def write_coco(path, film, seeds, parasites_per_ul=None):
    """One field for each seed, in a folder named like the file."""
    folder, images, annotations = path.with_suffix(""), [], []
    folder.mkdir(parents=True)
    for seed in seeds:
        picture, objects = simulated_field(film, seed, parasites_per_ul)
        cv2.imwrite(str(folder / f"{seed}.png"), picture)
        size = {"width": WIDTH, "height": HEIGHT, "um_per_px": UM_PER_PX}
        images.append({"id": seed, "file_name": f"{folder.name}/{seed}.png", "group": f"slide {seed}", **size})
        annotations += [
            {"image_id": seed, "category_id": list(Label).index(label), "bbox": box, "iscrowd": 0, "stage": stage}
            for label, box, stage in objects
        ]
    info = {"film": film, "complete": [Label.PARASITE, REFERENCE_CELL[film]]}
    categories = [{"id": index, "name": label} for index, label in enumerate(Label)]
    path.write_text(json.dumps({"info": info, "images": images, "annotations": annotations, "categories": categories}))
    return path

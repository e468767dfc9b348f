"""Look a set over before training on it."""

import hashlib
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import cv2
import numpy as np

from smearbox.exam.terms import Label
from smearbox.reading.files.finding import open_source
from smearbox.vision.detection import Picture
from smearbox_train.datasets.fields import Dataset, LabelledField, load_picture

# The sizes in micrometres that boxes can have when the scale is right.
_PLAUSIBLE_UM = {Label.PARASITE: (1.5, 14), Label.WBC: (5, 18), Label.RBC: (6, 11)}
_COLOURS = {Label.PARASITE: (0, 0, 230), Label.WBC: (230, 110, 0), Label.RBC: (0, 160, 0)}
_LISTED, _SHEET_COLUMNS, _SHEET_ROWS, _TILE_PX = 10, 3, 2, 600


def describe(dataset: Dataset) -> Iterator[str]:
    fields = dataset.fields
    empty = sum(not field.marks for field in fields)
    yield f"{len(fields)} fields in {len({field.group for field in fields})} groups, {empty} without a mark"
    for (size, um_per_px), count in Counter((field.size, field.um_per_px) for field in fields).most_common(_LISTED):
        yield f"{count} of {size[0]} x {size[1]} at {f'{um_per_px:g} um/px' if um_per_px else 'an unknown scale'}"
    for label in Label:
        yield from _describe_class(fields, label)
    if missing := sum(not field.path.exists() for field in fields):
        yield f"{missing} pictures are missing"
    yield f"{len(dataset.bad_boxes)} bad boxes"
    yield from (f"  {problem}" for problem in dataset.bad_boxes[:_LISTED])


def leaks(datasets: Sequence[Dataset]) -> Iterator[str]:
    """The groups and the picture files that two of the sets share."""
    holds: dict[str, dict[str, set[str]]] = {"groups": defaultdict(set), "pictures": defaultdict(set)}
    names = {}
    for dataset in datasets:
        for field in (field for field in dataset.fields if field.path.exists()):
            with open_source(field.path) as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
            names[digest] = field.path.name
            holds["groups"][dataset.name].add(field.group)
            holds["pictures"][dataset.name].add(digest)
    for kind, by_set in holds.items():
        for (one, these), (other, those) in combinations(by_set.items(), 2):
            if shared := sorted(names.get(key, key) for key in these & those):
                yield f"{one} and {other} share {len(shared)} {kind}: {', '.join(shared[:_LISTED])}"


def sample_sheet(dataset: Dataset) -> Picture:
    """A few fields with their marks: parasites red, white cells blue, red cells green."""
    sheet = np.zeros((_SHEET_ROWS * _TILE_PX, _SHEET_COLUMNS * _TILE_PX, 3), np.uint8)
    present = [field for field in dataset.fields if field.path.exists()]
    for place, index in enumerate(np.random.default_rng(0).permutation(len(present))[: _SHEET_COLUMNS * _SHEET_ROWS]):
        picture = load_picture(present[index].path)
        zoom = _TILE_PX / max(picture.shape)
        tile = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        for mark in sorted(present[index].marks, key=lambda mark: mark.label is Label.PARASITE):
            cv2.rectangle(tile, [round(value * zoom) for value in mark.box], _COLOURS[mark.label])
        row, column = divmod(place, _SHEET_COLUMNS)
        sheet[row * _TILE_PX :, column * _TILE_PX :][: len(tile), : tile.shape[1]] = tile
    return sheet


def _describe_class(fields: Sequence[LabelledField], label: Label) -> Iterator[str]:
    marks = [(field, mark) for field in fields for mark in field.marks if mark.label is label]
    if not marks:
        return
    kinds = Counter("rejected" if m.rejected else "unsure" if m.unsure else m.stage or "plain" for _, m in marks)
    details = "".join(f", {count} {kind}" for kind, count in sorted(kinds.items()) if kind != "plain")
    extent = "complete" if all(label in field.complete for field in fields) else "partly labelled"
    yield f"{len(marks)} {label} ({extent}){details}; median size {statistics.median(m.size for _, m in marks):.0f} px"
    if sizes_um := [mark.size * field.um_per_px for field, mark in marks if field.um_per_px]:
        size_um, (low, high) = statistics.median(sizes_um), _PLAUSIBLE_UM[label]
        yield f"  that is {size_um:.1f} um" + (
            "" if low <= size_um <= high else f", not {low} to {high}: check the scale"
        )

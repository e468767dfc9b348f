"""Put what a label file drew onto the upright picture, whichever way the labelling tool showed it."""

import re
import statistics
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from smearbox.exam.terms import Film, Label
from smearbox.reading.files.pictures import read_header
from smearbox.vision.matching import Mark
from smearbox_train.datasets.fields import DatasetError, LabelledField, load_picture
from smearbox_train.datasets.folders import Files
from smearbox_train.datasets.marks import Corners, Marker, Shape

Size = tuple[int, int]
# One scale for a whole set, or one for each picture width.
Scale = float | Mapping[int, float] | None

# For each EXIF orientation, what makes the stored pixels upright: swap x and y, then mirror x, then mirror y.
_TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}
# Roboflow's altered copies of one picture differ only in this ending.
_COPY_ENDING = re.compile(r"\.rf\.[0-9a-f]+(\.\w+)?$")
# Boxes must stand out from the film around them by this many grey levels, and this many times more than the other way.
_CLEAR_STAIN, _CLEAR_TIMES = 3, 3
_UNSTATED = "Pictures with an EXIF rotation whose labels do not show which way they were drawn. {}"
_OUTCOMES = {
    True: "The set's boxes fit the pictures as stored, and are turned with them. Check with `inspect --samples`",
    False: "The set's boxes fit the upright pictures, and are left so. Check with `inspect --samples`",
    None: "The boxes are left as on the upright pictures, and may be misplaced. Check with `inspect --samples`, and "
    "remove the pictures' orientation tag if they are",
}


@dataclass
class Drawing:
    """One picture's shapes as `source` has them. `size` is what it says of the picture, and `relative` is YOLO's."""

    source: Path
    picture: Path
    shapes: list[Shape] = field(default_factory=list)
    size: Size | None = None
    relative: bool = False
    um_per_px: float | None = None
    group: str | None = None
    complete: frozenset[Label] | None = None
    uninfected: bool = False
    film: Film | None = None


@dataclass(frozen=True)
class _Frame:
    """A drawing's picture, with its upright size, its EXIF orientation and the scale that a microscope wrote."""

    picture: Path | zipfile.Path
    size: Size
    orientation: int = 1
    um_per_px: float | None = None


def place_drawings(drawings: Sequence[Drawing], files: Files, marker: Marker, scale: Scale) -> list[LabelledField]:
    """Where a file does not say which classes are complete, those that the set marks are."""
    marker.check_classes(shape for drawing in drawings for shape in drawing.shapes)
    frames = [_frame(drawing, files, marker) for drawing in drawings]
    unturned = _drawn_unturned(drawings, frames, marker)
    fields = [_place(*each, marker, scale) for each in zip(drawings, frames, unturned, strict=True)]
    marked = frozenset(mark.label for placed in fields for mark in placed.marks)
    return [
        replace(placed, complete=marked if drawing.complete is None else drawing.complete)
        for placed, drawing in zip(fields, drawings, strict=True)
    ]


def _frame(drawing: Drawing, files: Files, marker: Marker) -> _Frame:
    picture = files.locate(drawing.picture)
    if files.has(drawing.picture):
        header = read_header(picture)
        return _Frame(picture, header.size, header.orientation, header.um_per_px)
    if not drawing.size:
        raise DatasetError(f"{drawing.source}: the picture {drawing.picture} is missing. Export it with the labels.")
    marker.note("Pictures that are missing", drawing.picture)
    return _Frame(picture, drawing.size)


def _place(drawing: Drawing, frame: _Frame, unturned: bool, marker: Marker, scale: Scale) -> LabelledField:
    picture, size, orientation = frame.picture, frame.size, frame.orientation if unturned else 1
    shown = _stored(size, orientation)
    zoom = 1.0
    if drawing.shapes and drawing.size and drawing.size != shown:
        if drawing.size == shown[::-1] or _misfit(drawing.size, shown) > 0.01:
            raise DatasetError(
                f"{drawing.source}: the labels were drawn on {drawing.size[0]} x {drawing.size[1]} pixels, and "
                f"{picture} has {size[0]} x {size[1]}. Use the picture as it was before it was turned or cut."
            )
        marker.note("Pictures that were resized after labelling, whose boxes are resized with them", drawing.picture)
        zoom = shown[0] / drawing.size[0]
    marks = _marks(drawing, size, orientation, marker)
    group = _COPY_ENDING.sub("", drawing.group or drawing.picture.stem)
    given = scale.get(size[0]) if isinstance(scale, Mapping) else scale
    um_per_px = drawing.um_per_px / zoom if drawing.um_per_px else given or frame.um_per_px
    return LabelledField(picture, size, um_per_px, group, marks, uninfected=drawing.uninfected)


def _marks(drawing: Drawing, size: Size, orientation: int, marker: Marker) -> tuple[Mark, ...]:
    """The marks on the upright picture of `size`, for shapes that were drawn on pixels of this orientation."""
    swap, mirror_x, mirror_y = _TURNS.get(orientation, (0, 0, 0))
    drawn = (1, 1) if drawing.relative else drawing.size or _stored(size, orientation)
    zoom_x, zoom_y = (side / drawn_side for side, drawn_side in zip(size, drawn[::-1] if swap else drawn, strict=True))

    def upright(corners: Corners) -> Corners:
        x0, y0, x1, y1 = (corners[1], corners[0], corners[3], corners[2]) if swap else corners
        x0, y0, x1, y1 = x0 * zoom_x, y0 * zoom_y, x1 * zoom_x, y1 * zoom_y
        x0, x1 = (size[0] - x1, size[0] - x0) if mirror_x else (x0, x1)
        y0, y1 = (size[1] - y1, size[1] - y0) if mirror_y else (y0, y1)
        return x0, y0, x1, y1

    marks = (marker.mark(replace(shape, corners=upright(shape.corners)), size) for shape in drawing.shapes)
    return tuple(mark for mark in marks if mark)


def _drawn_unturned(drawings: Sequence[Drawing], frames: Sequence[_Frame], marker: Marker) -> list[bool]:
    """For each drawing, whether the labelling tool ignored its picture's EXIF rotation."""
    ways: dict[int, bool | None] = {}
    unstated = set()
    for index, (drawing, frame) in enumerate(zip(drawings, frames, strict=True)):
        if frame.orientation == 1 or not drawing.shapes:
            continue
        stored = _stored(frame.size, frame.orientation)
        if drawing.size and stored != frame.size:
            ways[index] = _misfit(drawing.size, stored) < _misfit(drawing.size, frame.size)
        else:
            ways[index] = _stain_shows_unturned(drawing, frame, marker)
            unstated.add(index)
    # One tool drew the whole set, so a picture that shows nothing follows the others, if those agree.
    shown = set(ways.values()) - {None}
    usual = shown.pop() if len(shown) == 1 else None
    for index, own in ways.items():
        ways[index] = way = usual if own is None else own
        if index in unstated:
            marker.note(_UNSTATED.format(_OUTCOMES[way]), drawings[index].picture)
        elif way:
            marker.note("Pictures whose labels ignore their EXIF rotation, and are turned too", drawings[index].picture)
    return [bool(ways.get(index)) for index in range(len(drawings))]


def _stain_shows_unturned(drawing: Drawing, frame: _Frame, marker: Marker) -> bool | None:
    """Whether the boxes lie on stained objects when turned with the picture. None where neither way is clear."""
    green = load_picture(frame.picture)[..., 1]
    ways = (_marks(drawing, frame.size, way, Marker(marker.classes)) for way in (1, frame.orientation))
    upright, stored = (_stain(green, marks, len(drawing.shapes)) for marks in ways)
    return stored > upright if max(upright, stored) > max(_CLEAR_STAIN, _CLEAR_TIMES * min(upright, stored)) else None


def _stain(green: np.ndarray, marks: Sequence[Mark], shapes: int) -> float:
    """How much darker the middle of a box is than the film around it, on average. Stain absorbs green."""

    def patch(mark: Mark, times: float) -> np.ndarray:
        sides = max(round(mark.box[2] * times), 1), max(round(mark.box[3] * times), 1)
        return cv2.getRectSubPix(green, sides, mark.centre)

    darker = [float(np.median(patch(mark, 2)) - patch(mark, 0.6).mean()) for mark in marks]
    return statistics.fmean(darker + [0.0] * (shapes - len(darker)))


def _stored(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation in range(5, 9) else size


def _misfit(one: Size, other: Size) -> float:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1)

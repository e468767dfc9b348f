"""The separate parts of a COCO segmentation, which may be one object's or each an object."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from smearbox.reading.files.finding import MAX_PIXELS
from smearbox_train.datasets.fields import DatasetError
from smearbox_train.datasets.marks import Corners, corners_around

# The lobes of a nucleus, or a ring and its dot, lie within this many times the largest of them.
_WIDEST_OBJECT = 3
# Of the largest part's side. A brush leaves specks beside what it paints.
_SPECK = 0.15


def parts_of_polygons(segmentation: Sequence[Any]) -> list[Corners]:
    """Some tools write a single polygon without the list around it, or a rectangle as two corners."""
    polygons = segmentation if all(isinstance(part, list) for part in segmentation) else [segmentation]
    return [corners_around(polygon) for polygon in polygons if len(polygon) >= 4]


def parts_of_mask(where: str, mask: Mapping[str, Any]) -> list[Corners]:
    """The mask is runs of 0 and 1 in turn, column by column."""
    try:
        (height, width), counts = mask["size"], mask["counts"]
        runs = _unpacked(counts) if isinstance(counts, str) else counts
        if not 0 < sum(runs) == height * width <= MAX_PIXELS:
            return []
        columns = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(width, height)
    except (KeyError, TypeError, ValueError) as error:
        raise DatasetError(f"{where}: the segmentation is neither polygons nor a run-length mask.") from error
    boxes = [
        cv2.boundingRect(outline)
        for outline in cv2.findContours(columns, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    ]
    parts: list[Corners] = [(x, y, x + across, y + down) for y, x, down, across in boxes]
    least = _SPECK * max(map(_side, parts), default=0)
    return sorted(part for part in parts if _side(part) >= least)


def around_all(parts: Sequence[Corners]) -> Corners:
    return corners_around([value for part in parts for value in part])


def are_scattered(parts: Sequence[Corners]) -> bool:
    """Whether the parts lie too far apart to be one object."""
    return len(parts) > 1 and _side(around_all(parts)) > _WIDEST_OBJECT * max(map(_side, parts))


def _side(corners: Corners) -> float:
    left, top, right, bottom = corners
    return max(right - left, bottom - top)


def _unpacked(counts: str) -> list[int]:
    """COCO's text for runs: signed numbers in five bits a letter. From the fourth, each adds to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for letter in counts:
        bits = ord(letter) - 48
        value, shift = value | (bits & 0x1F) << shift, shift + 5
        if not bits & 0x20:
            value -= bool(bits & 0x10) << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs

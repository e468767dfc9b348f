"""In a sweep, run the network only on the strips of a frame that hold new film."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.reading.field_state import Window, Zoom
from smearbox.vision.detection import Detection
from smearbox.vision.normalise import View
from smearbox.vision.texture import COARSE_UM_PER_PX, Grey

# A strip reaches back into covered film, for the objects that the last frame's edge cut...
_OVERLAP_PX = round(5.8 / COARSE_UM_PER_PX)
# ...and further still, because what its own edge cuts is dropped.
_CONTEXT_PX = round(2.2 / COARSE_UM_PER_PX)
# The network is slow to prepare for a new size, so strips come in a few widths of the view's pixels.
_WIDTHS_PX = (96, 144, 208, 288, 368, 512, 768)
# A sliver smaller than this share of the frame waits until it has grown.
_LEAST_SHARE = 0.012


@dataclass(frozen=True)
class Strip:
    """`run` is given to the network, in the view's pixels. `read` is the part that counts, in coarse pixels."""

    run: Window
    read: Window
    whole: bool = False

    def holds(self, x: float, y: float) -> bool:
        left, top, width, height = self.read
        return left <= x < left + width and top <= y < top + height


def whole_frame(view: View, shape: tuple[int, ...]) -> Strip:
    return Strip((0, 0, view.lit.shape[1], view.lit.shape[0]), (0, 0, shape[1], shape[0]), whole=True)


def strips_over(new: Grey, view: View) -> list[Strip]:
    """The cheapest way to cover the new film: one strip, two in an L, or the whole frame."""
    plans = [[whole_frame(view, new.shape)]]
    for axis in (0, 1):
        amounts = _amounts(new, axis)
        busiest = _strip(amounts > amounts.max() / 2, axis, view, new.shape)
        rest = new & ~mask_of([busiest], new.shape)
        if cv2.countNonZero(rest) < _LEAST_SHARE * new.size:
            plans.append([busiest])
            if busiest.run[2 + axis] <= _WIDTHS_PX[1]:
                break
        else:
            plans.append([busiest, _strip(_amounts(rest, 1 - axis) > 0, 1 - axis, view, new.shape)])
            plans.append([_strip(amounts > 0, axis, view, new.shape)])
    return min(plans, key=lambda plan: sum(strip.run[2] * strip.run[3] for strip in plan))


def mask_of(strips: Sequence[Strip], shape: tuple[int, ...]) -> Grey:
    mask = np.zeros(shape, np.uint8)
    for left, top, width, height in (strip.read for strip in strips):
        mask[top : top + height, left : left + width] = 255
    return mask


def once_each(found: Sequence[tuple[Strip, list[Detection]]], zoom: Zoom) -> list[Detection]:
    """The strips' detections, best first. Where strips cross, the first speaks."""
    if len(found) == 1 and found[0][0].whole:
        return found[0][1]
    kept = []
    for strip, detections in found:
        for detection in detections:
            x, y = detection.centre
            if next((other for other, _ in found if other.holds(x * zoom[0], y * zoom[1])), None) is strip:
                kept.append(detection)
    return sorted(kept, key=lambda detection: -detection.score)


def _amounts(mask: Grey, axis: int) -> NDArray[np.int32]:
    return cast(NDArray[np.int32], cv2.reduce(mask, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel())


def _strip(wanted: NDArray[np.bool_], axis: int, view: View, shape: tuple[int, ...]) -> Strip:
    """The strip over the wanted columns (axis 0) or rows (axis 1)."""
    length, view_length = len(wanted), view.lit.shape[1 - axis]
    zoom = view_length / length
    first, last = np.flatnonzero(wanted)[[0, -1]].tolist()
    start, end = max(first - _OVERLAP_PX, 0), min(last + 1 + _OVERLAP_PX, length)
    run_start, run_end = int(max(start - _CONTEXT_PX, 0) * zoom), int(min(end + _CONTEXT_PX, length) * zoom)
    width = min(next((width for width in _WIDTHS_PX if width >= run_end - run_start), view_length), view_length)
    run_start = min(run_start, view_length - width)
    if axis == 0:
        return Strip((run_start, 0, width, view.lit.shape[0]), (start, 0, end - start, shape[0]))
    return Strip((0, run_start, view.lit.shape[1], width), (0, start, shape[1], end - start))

"""Decide, for each frame of a sweep, which strips of new film to search and what to tell the microscopist."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.reading.outcome import Hint
from smearbox.reading.registration.field_state import Window, Zoom
from smearbox.reading.registration.tracking import Position
from smearbox.vision.detection import Detection
from smearbox.vision.normalise import View
from smearbox.vision.texture import COARSE_UM_PER_PX, Grey, Texture

# New film waits until it is worth a run of the network, and a field in the store.
_WORTH_A_STRIP = 0.33
_MOST_UNREAD = 0.03
# Along a row that overlaps the last one widely, the new film would leave the frame before it grew that large.
_LONGEST_WAIT = 0.36
# So it would when the stage turns by more than this, in radians.
_TURN = 0.7
_STILL_PX = 0.5
# In grey levels of the coarse texture, whose noise is about one.
_VISIBLE_CHANGE = 12
# Of the frame, from one frame to the next. The track breaks at about 0.8.
_HURRIED, _TOO_FAST = 0.2, 0.5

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
    """A part of a frame. The network is `run` on it in the view's pixels, and `read` counts, in coarse pixels."""

    run: Window
    read: Window
    whole: bool = False

    def holds(self, x: float, y: float) -> bool:
        left, top, width, height = self.read
        return left <= x < left + width and top <= y < top + height


@dataclass(frozen=True)
class SweepPlan:
    strips: list[Strip] = field(default_factory=list)
    hint: Hint | None = None


class Sweep:
    """The stage's recent movement, from which each frame is planned."""

    def __init__(self) -> None:
        # From one frame to the next, in frames across and down.
        self._step = 0j
        self._waited = 0.0
        self._track_frames = 1.0
        self._searched_in_vain: Grey | None = None
        self._adrift = False

    @property
    def hurried(self) -> bool:
        """Whether the stage was last seen moving fast enough to blur a frame."""
        return abs(self._step) > _HURRIED

    def plan(self, view: View, texture: Texture, position: Position, new: Grey, *, begun: bool) -> SweepPlan:
        """The plan for one frame. `begun` says that some film has been counted, so there is a track to lose."""
        rows, columns = new.shape
        last_step = self._step
        self._step = complex(position.step[0] / columns, position.step[1] / rows) if position.step else 0j
        self._waited += abs(self._step)
        self._track_frames = self._track_frames if position.step else 1.0
        whole = [whole_frame(view, new.shape)]
        was_adrift, self._adrift = self._adrift, not position.links and not position.step
        if not position.links:
            # Film that cannot be told from one frame to the next would count as new in every frame.
            trusted = not was_adrift or position.step or position.relief.distinct
            return SweepPlan(whole if trusted else [], Hint.LOST if begun else None)
        if position.step_px < _STILL_PX:
            # At rest the microscopist refocuses, and suspects may appear anywhere.
            return SweepPlan(whole if self._has_changed(texture) else [])
        hint = Hint.SLOWER if abs(self._step) > _TOO_FAST else None
        # Film that is waiting when the track breaks goes unread, so a short track lets little wait.
        enough = min(_MOST_UNREAD * self._track_frames, _WORTH_A_STRIP)
        new_share = cv2.countNonZero(new) / cv2.countNonZero(texture.film)
        leaving = self._waited > _LONGEST_WAIT or abs(cmath.phase(self._step * last_step.conjugate())) > _TURN
        if new_share < (_MOST_UNREAD if leaving else enough):
            return SweepPlan([], hint)
        self._waited = 0.0
        self._track_frames += new_share
        return SweepPlan(_strips_over(new, view), hint)

    def found_nothing(self, texture: Texture) -> None:
        """Spare the network this frame, for as long as it stays the same."""
        self._searched_in_vain = texture.coarse

    def _has_changed(self, texture: Texture) -> bool:
        before = self._searched_in_vain
        if before is None or before.shape != texture.coarse.shape:
            return True
        return bool(cv2.norm(before, texture.coarse, cv2.NORM_INF) > _VISIBLE_CHANGE)


def whole_frame(view: View, shape: tuple[int, ...]) -> Strip:
    return Strip((0, 0, view.lit.shape[1], view.lit.shape[0]), (0, 0, shape[1], shape[0]), whole=True)


def _strips_over(new: Grey, view: View) -> list[Strip]:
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

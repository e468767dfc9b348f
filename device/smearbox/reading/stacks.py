"""Focus stacks: pictures in a row that show one field at several heights.

A slide's reader takes a field's area and cells from the first picture that shows it, and only new parasites from later
ones. So a stack is read rightly if its sharpest height comes first. The blur gate sets aside those that are not sharp.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.reading.files.frames import Footage, Frame
from smearbox.reading.scales import Scales
from smearbox.vision.detection import Picture
from smearbox.vision.frame_gates import judge_live
from smearbox.vision.normalise import TooMuchFilmError, normalise

_SKETCH_PX = 160
# Focusing moves the picture a little, and a hand more.
_DRIFT_PX = 12
_LEAST_LIKENESS = 0.6
# A larger picture is decoded a second time instead of being kept while the next one is, which a 1 GB board cannot do.
_LARGEST_KEPT_BYTES, _KEPT_SHARE_OF_LIMIT = 160 * 10**6, 0.2


def sharpest_first(footage: Footage, scales: Scales) -> Iterator[Frame]:
    """Every frame in order, except that each stack begins with its sharpest height."""
    stack = _Stack(footage, scales)
    for frame in footage.frames():
        if frame.picture is None or frame.filmed:
            yield from stack.finish()
            yield frame
            continue
        sketch = _sketch(frame.picture)
        finished = None
        if not stack.continues_with(frame, sketch):
            finished, stack = stack, _Stack(footage, scales)
        stack.add(frame, sketch)
        del frame
        yield from finished.finish() if finished else ()
    yield from stack.finish()


class _Stack:
    """The heights so far. Only the first keeps its picture, since most stacks end there."""

    def __init__(self, footage: Footage, scales: Scales) -> None:
        self._footage, self._scales = footage, scales
        self._heights: list[Frame] = []
        self._focus: list[float] = []
        self._sketch = np.zeros((0, 0), np.float32)

    def continues_with(self, frame: Frame, sketch: NDArray[np.float32]) -> bool:
        if not self._heights or (frame.framing, sketch.shape) != (self._heights[-1].framing, self._sketch.shape):
            return False
        middle = sketch[_DRIFT_PX:-_DRIFT_PX, _DRIFT_PX:-_DRIFT_PX]
        return bool(
            middle.size and cv2.matchTemplate(self._sketch, middle, cv2.TM_CCORR_NORMED).max() >= _LEAST_LIKENESS
        )

    def add(self, frame: Frame, sketch: NDArray[np.float32]) -> None:
        if self._heights:
            self._focus.append(self._focus_of(frame))
        room = min(_LARGEST_KEPT_BYTES, _KEPT_SHARE_OF_LIMIT * self._footage.most_bytes)
        kept = not self._heights and frame.picture is not None and frame.picture.nbytes <= room
        self._heights.append(frame if kept else replace(frame, picture=None))
        self._sketch = sketch

    def finish(self) -> Iterator[Frame]:
        heights, later_focus, self._heights, self._focus = self._heights, self._focus, [], []
        if heights and heights[0].picture is None:
            heights[0] = next(self._footage.again(heights[:1]))
        if len(heights) > 1:
            focus = [self._focus_of(heights[0]), *later_focus]
            heights[0] = replace(heights[0], picture=None)
            yield from self._footage.again([heights.pop(focus.index(max(focus))), *heights])
        else:
            yield from heights

    def _focus_of(self, frame: Frame) -> float:
        um_per_px = self._scales.of(frame)
        if frame.picture is None or not um_per_px or not self._footage.has_room_to_read(frame.picture, um_per_px):
            return 0.0
        try:
            return judge_live(frame.picture, um_per_px).focus
        except TooMuchFilmError:
            return 0.0


def _sketch(picture: Picture) -> NDArray[np.float32]:
    """The film's coarse pattern, which blur leaves alone, without the lamp and the eyepiece's circle."""
    field_um = 100.0
    step = max(max(picture.shape[:2]) // (4 * _SKETCH_PX), 1)
    sample = np.ascontiguousarray(picture[::step, ::step])
    view = normalise(sample, field_um / max(sample.shape[:2]), field_um / _SKETCH_PX)
    green = view.transmittance[..., 1].astype(np.float32)
    pattern = cv2.GaussianBlur(green, (0, 0), 1.5) - cv2.GaussianBlur(green, (0, 0), 4)
    return cast(NDArray[np.float32], pattern * (cv2.erode(view.lit, np.ones((17, 17), np.uint8)) > 0))

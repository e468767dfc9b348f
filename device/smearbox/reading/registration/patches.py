"""Where the counted fields lie. Fields that overlap form a patch, and nothing is known of the way between patches."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import cv2
import numpy as np

from smearbox.reading.registration.field_state import FieldState, Link
from smearbox.reading.registration.motion import Bounds, Pose
from smearbox.vision.texture import Grey, fill

_CELL_PX = 96


@dataclass(slots=True)
class LaidField:
    """A counted field in its patch. `lit` bounds its film in its own frame, and `bounds` in the patch."""

    state: FieldState
    lit: Bounds
    lit_throughout: bool
    patch: int
    pose: Pose
    bounds: Bounds = field(init=False)

    def __post_init__(self) -> None:
        self.move(self.patch, self.pose)

    def move(self, patch: int, pose: Pose) -> None:
        self.patch, self.pose, self.bounds = patch, pose, pose.bounds_of(self.lit)

    def paint(self, mask: Grey, pose: Pose, *, value: int, zoom: float = 1.0) -> None:
        """Mark the film that this field read, with its frame at `pose` before zooming."""
        if pose.turned:
            self._paint_turned(mask, pose, value, zoom)
            return
        x, y = pose.shift.real, pose.shift.imag
        for left, top, width, height in self.state.windows:
            edges = x + left, y + top, x + left + width, y + top + height
            left_px, top_px, right_px, bottom_px = (max(round(edge * zoom), 0) for edge in edges)
            part = mask[top_px:bottom_px, left_px:right_px]
            if self.lit_throughout:
                part[:] = value
            elif part.size:
                corner = np.array([x * zoom - left_px, y * zoom - top_px], np.float32)
                fill(part, self.state.outline * np.float32(zoom) + corner, value)

    def _paint_turned(self, mask: Grey, pose: Pose, value: int, zoom: float) -> None:
        for left, top, width, height in self.state.windows:
            window = np.add([(0, 0), (width, 0), (width, height), (0, height)], (left - 0.5, top - 0.5))
            area, read = cv2.intersectConvexConvex(self.state.outline, window.astype(np.float32))
            if area > 0:
                fill(mask, pose.carry(read.reshape(-1, 2).astype(np.float32)) * np.float32(zoom), value)


class Patches:
    def __init__(self) -> None:
        self.fields: list[LaidField] = []
        self.members: dict[int, list[LaidField]] = {}
        self._cells: defaultdict[tuple[int, int, int], list[LaidField]] = defaultdict(list)

    def add(self, state: FieldState) -> None:
        """Lay the next field. One that overlaps several patches joins them."""
        outline, links = state.outline, state.poses
        left, top, width, height = cv2.boundingRect(outline)
        lit_throughout = cv2.contourArea(outline) == (state.shape[0] - 1) * (state.shape[1] - 1)
        patch, pose = self.place_of(links[0]) if links else (state.number, Pose())
        laid = LaidField(state, (left, top, left + width, top + height), lit_throughout, patch, pose)
        self.fields.append(laid)
        self._enter(laid)
        for link in links[1:]:
            patch, pose = self.place_of(link)
            if patch == laid.patch:
                continue
            if len(self.members[patch]) <= len(self.members[laid.patch]):
                self._move(patch, laid.patch, laid.pose.of(pose.inverse))
            else:
                self._move(laid.patch, patch, pose.of(laid.pose.inverse))

    def place_of(self, link: Link) -> tuple[int, Pose]:
        """The patch that a link leads into, and the linked frame's pose there."""
        anchor = self.fields[link[0]]
        return anchor.patch, anchor.pose.of(link[1])

    def around(self, link: Link, shape: tuple[int, ...]) -> list[Link]:
        """The fields that a linked frame of this shape reaches, each with the frame's pose in it."""
        patch, pose = self.place_of(link)
        bounds = left, top, right, bottom = pose.bounds_of((0, 0, shape[1], shape[0]))
        near = {laid.state.number: laid for cell in _cells_under(patch, bounds) for laid in self._cells.get(cell, ())}
        return [
            (number, pose.seen_from(laid.pose))
            for number, laid in near.items()
            if laid.bounds[0] < right and left < laid.bounds[2] and laid.bounds[1] < bottom and top < laid.bounds[3]
        ]

    def _enter(self, laid: LaidField) -> None:
        self.members.setdefault(laid.patch, []).append(laid)
        for cell in _cells_under(laid.patch, laid.bounds):
            self._cells[cell].append(laid)

    def _move(self, patch: int, into: int, by: Pose) -> None:
        for laid in self.members.pop(patch):
            for cell in _cells_under(patch, laid.bounds):
                self._cells.pop(cell, None)
            laid.move(into, by.of(laid.pose))
            self._enter(laid)


def _cells_under(patch: int, bounds: Bounds) -> Iterator[tuple[int, int, int]]:
    left, top, right, bottom = (int(edge // _CELL_PX) for edge in bounds)
    return product([patch], range(left, right + 1), range(top, bottom + 1))

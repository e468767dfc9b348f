"""Where the counted fields lie. Fields that overlap form a patch, and nothing is known of the way between patches."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from smearbox.reading.field_state import FieldState, Link
from smearbox.vision.motion import Shift
from smearbox.vision.texture import Grey, fill

# Left, top, right, bottom.
Bounds = tuple[float, float, float, float]

_CELL_PX = 96


@dataclass(slots=True)
class Laid:
    """A field, the bounds of its lit film in its own frame, and the place of that frame in its patch."""

    state: FieldState
    bounds: Bounds
    lit_throughout: bool
    patch: int
    x: float = 0.0
    y: float = 0.0

    def paint(self, mask: Grey, x: float, y: float, *, value: int, zoom: float = 1.0) -> None:
        """Mark the film that this field read, with the corner of its frame at (x, y) before zooming."""
        for left, top, width, height in self.state.windows:
            edges = x + left, y + top, x + left + width, y + top + height
            left_px, top_px, right_px, bottom_px = (max(round(edge * zoom), 0) for edge in edges)
            part = mask[top_px:bottom_px, left_px:right_px]
            if self.lit_throughout:
                part[:] = value
            elif part.size:
                corner = np.array([x * zoom - left_px, y * zoom - top_px], np.float32)
                fill(part, self.state.outline * np.float32(zoom) + corner, value)


class Layout:
    def __init__(self) -> None:
        self.fields: list[Laid] = []
        self.patches: dict[int, list[Laid]] = {}
        self._cells: defaultdict[tuple[int, int, int], list[Laid]] = defaultdict(list)

    def add(self, state: FieldState) -> None:
        """A field that overlaps several patches joins them."""
        outline = state.outline
        left, top, width, height = cv2.boundingRect(outline)
        lit_throughout = cv2.contourArea(outline) == (state.shape[0] - 1) * (state.shape[1] - 1)
        field = Laid(state, (left, top, left + width, top + height), lit_throughout, patch=state.number)
        if state.links:
            field.patch, (field.x, field.y) = self.place_of(state.links[0])
        self.fields.append(field)
        self._enter(field)
        for link in state.links[1:]:
            patch, (x, y) = self.place_of(link)
            if patch == field.patch:
                continue
            if len(self.patches[patch]) <= len(self.patches[field.patch]):
                self._move(patch, field.patch, (field.x - x, field.y - y))
            else:
                self._move(field.patch, patch, (x - field.x, y - field.y))

    def place_of(self, link: Link) -> tuple[int, Shift]:
        """The patch that a link leads into, and the linked frame's place there."""
        number, (x, y) = link
        anchor = self.fields[number]
        return anchor.patch, (anchor.x + x, anchor.y + y)

    def around(self, link: Link, shape: tuple[int, ...]) -> list[Link]:
        """The fields that a linked frame of this shape reaches, each with the frame's shift from it."""
        patch, (x, y) = self.place_of(link)
        cells = _cells_under(patch, x, y, (0, 0, shape[1], shape[0]))
        near = {field.state.number: field for cell in cells for field in self._cells.get(cell, ())}
        return [
            (number, (x - field.x, y - field.y))
            for number, field in near.items()
            if field.bounds[0] - shape[1] < x - field.x < field.bounds[2]
            and field.bounds[1] - shape[0] < y - field.y < field.bounds[3]
        ]

    def _enter(self, field: Laid) -> None:
        self.patches.setdefault(field.patch, []).append(field)
        for cell in _cells_under(field.patch, field.x, field.y, field.bounds):
            self._cells[cell].append(field)

    def _move(self, patch: int, into: int, by: Shift) -> None:
        for field in self.patches.pop(patch):
            for cell in _cells_under(patch, field.x, field.y, field.bounds):
                self._cells.pop(cell, None)
            field.patch, field.x, field.y = into, field.x + by[0], field.y + by[1]
            self._enter(field)


def _cells_under(patch: int, x: float, y: float, bounds: Bounds) -> Iterator[tuple[int, int, int]]:
    left, top, right, bottom = (int((edge + at) // _CELL_PX) for edge, at in zip(bounds, (x, y, x, y), strict=True))
    return product([patch], range(left, right + 1), range(top, bottom + 1))

"""A picture of the film that has been counted."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.reading.registration.field_state import Link
from smearbox.reading.registration.motion import Pose
from smearbox.reading.registration.patches import LaidField, Patches
from smearbox.vision.texture import Outline

_BACKGROUND, _COVERED, _IN_VIEW = (244, 242, 242), (170, 90, 130), (0, 110, 230)
_GAP_PX = 24
# So that the first field does not fill the map.
_LEAST_SPAN_PX = 600


@dataclass(frozen=True)
class _Patch:
    """A patch to draw. `corner` and `size` bound its fields, in the patch's own coarse pixels."""

    fields: Sequence[LaidField]
    in_view: Outline | None
    corner: NDArray[np.float64]
    size: NDArray[np.float64]


class CoverageMap:
    """A snapshot of the coverage, so another thread may draw it. Patches that never touched stand side by side."""

    def __init__(self, patches: Patches, in_view: tuple[Link, Outline] | None) -> None:
        self._patches = {patch: [copy(field) for field in fields] for patch, fields in patches.members.items()}
        self._in_view: dict[int, Outline] = {}
        if in_view:
            patch, pose = patches.place_of(in_view[0])
            self._in_view[patch] = pose.carry(in_view[1])

    def png(self, size_px: int = 320) -> bytes:
        patches = [_measured(fields, self._in_view.get(patch)) for patch, fields in sorted(self._patches.items())]
        places, extent = _shelved(patches)
        span = max(*extent, _LEAST_SPAN_PX) + 2 * _GAP_PX
        zoom = size_px / span
        covered = np.zeros((size_px, size_px), np.uint8)
        in_view = []
        for patch, place in zip(patches, places, strict=True):
            origin = place - patch.corner + (span - extent) / 2
            for field in patch.fields:
                field.paint(covered, Pose(complex(*origin)).of(field.pose), value=255, zoom=zoom)
            if patch.in_view is not None:
                in_view.append(np.rint((patch.in_view + origin) * zoom).astype(np.int32))
        return painted_map(covered, in_view)


def painted_map(covered: NDArray[np.uint8], in_view: Sequence[NDArray[np.int32]]) -> bytes:
    """A PNG of a mask, with outlines on it."""
    picture = np.where(covered[..., None] > 0, _COVERED, _BACKGROUND).astype(np.uint8)
    cv2.polylines(picture, in_view, True, _IN_VIEW, 2, cv2.LINE_AA)
    return cv2.imencode(".png", picture)[1].tobytes()


def _measured(fields: Sequence[LaidField], in_view: Outline | None) -> _Patch:
    corners = np.array([field.bounds for field in fields]).reshape(-1, 2, 2)
    corners = corners.reshape(-1, 2) if in_view is None else np.vstack([corners.reshape(-1, 2), in_view])
    return _Patch(fields, in_view, corners.min(axis=0), np.ptp(corners, axis=0))


def _shelved(patches: Sequence[_Patch]) -> tuple[list[NDArray[np.float64]], NDArray[np.float64]]:
    """A place for each patch, in rows that fill a square, and the size of the whole."""
    width = math.sqrt(sum(np.prod(patch.size + _GAP_PX) for patch in patches))
    places, extent = [], np.zeros(2)
    x = y = 0.0
    for patch in patches:
        if x and x + patch.size[0] / 2 > width:
            x, y = 0.0, extent[1] + _GAP_PX
        places.append(np.array([x, y]))
        extent = np.maximum(extent, places[-1] + patch.size)
        x += patch.size[0] + _GAP_PX
    return places, extent

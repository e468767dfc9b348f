"""A picture of the film that a scan has counted, with each field where the motors took it."""

from collections.abc import Sequence

import numpy as np

from smearbox.reading.registration.coverage_map import painted_map
from smearbox.records.scan_places import ScanPlace

_SIZE_PX = 320
# So that the first field does not fill the map.
_LEAST_SPAN_PICTURES = 4


def scan_map_png(places: Sequence[ScanPlace], picture_um: complex) -> bytes:
    """The last mounting's fields, with the last one outlined."""
    middles = np.array([(at.middle.real, at.middle.imag) for at in places if at.mounting == places[-1].mounting])
    size = np.array([picture_um.real, picture_um.imag])
    span_um = max(*(np.ptp(middles, axis=0) + 1.5 * size), *(_LEAST_SPAN_PICTURES * size))
    corners = middles - size / 2 - (middles.min(axis=0) + middles.max(axis=0) - span_um) / 2
    windows = np.rint(np.hstack([corners, corners + size]) * _SIZE_PX / span_um).astype(np.int32)
    covered = np.zeros((_SIZE_PX, _SIZE_PX), np.uint8)
    for left, top, right, bottom in windows:
        covered[top:bottom, left:right] = 255
    return painted_map(covered, [windows[-1][[[0, 1], [2, 1], [2, 3], [0, 3]]]])

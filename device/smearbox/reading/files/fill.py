"""The flat colour with which a scanner or an editor fills what it has no picture of.

It is made black, like an eyepiece's surround, so that it is no film. Glass that a bright lamp has burnt out is flat
too, but it runs in between the cells, whereas a fill ends at a drawn edge.
"""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.vision.detection import Picture

_Mask = NDArray[np.uint8]

# All lengths are in the pixels of a sample that has about this many.
_SAMPLE_PIXELS = 320 * 240
_LEAST_SHARE, _MOST_COLOURS = 0.004, 3
# In grey levels: the most that compression adds near an edge, the least step there, black, and an unlit surround.
_MOST_RIPPLE, _LEAST_STEP, _BLACK, _UNLIT = 20, 4, 12, 64
# Compression leaves small flat patches in the glass's own colour, so a fill in that colour must be larger.
_LEAST_SHARE_IF_FAINT = 0.04
_RINGING_PX, _STRAIGHT_PX, _CURVE_PX = 5, 13, 21
# Of a fill's edge: what is a step in colour, and what is straight or evenly curved.
_STEP_SHARE, _DRAWN_SHARE = 0.5, 0.85
# Film that was cut out along a curve is one piece, and more of the picture than a cell is.
_ONE_PIECE, _LEAST_CUT_OUT = 0.97, 0.25


def blacken_fill(picture: Picture) -> Picture:
    """The picture, changed in place."""
    height, width = picture.shape[:2]
    step = max(round((height * width / _SAMPLE_PIXELS) ** 0.5), 1)
    if min(height, width) < 2 * _STRAIGHT_PX * step:
        return picture
    sample = cast(Picture, cv2.resize(picture, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_NEAREST))
    for colour in _flat_colours(sample):
        if (fill := _fill_of(sample, colour)) is not None:
            # A little more than the sample shows, since the edge lies between its pixels, and may be blended.
            wider = cv2.dilate(fill, _square(3))
            columns = np.minimum((np.arange(width) + step // 2) // step, wider.shape[1] - 1)
            rows = np.minimum((np.arange(height) + step // 2) // step, len(wider) - 1)
            for row in np.flatnonzero(wider.any(axis=1)):
                top, bottom = np.searchsorted(rows, (row, row + 1))
                picture[top:bottom] &= np.repeat(~wider[row, columns], 3).reshape(-1, 3)
    return picture


def _flat_colours(sample: Picture) -> list[NDArray[np.uint8]]:
    """The commonest colours that stay exactly the same over a patch. A camera's noise leaves none."""
    sparse = cv2.resize(sample, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_NEAREST)
    flat = cv2.inRange(cv2.morphologyEx(sparse, cv2.MORPH_GRADIENT, _square(3)), (0, 0, 0), (0, 0, 0))
    if cv2.countNonZero(flat) < (least := _LEAST_SHARE * flat.size):
        return []
    packed, counts = np.unique(cv2.cvtColor(sparse, cv2.COLOR_BGR2BGRA).view(np.uint32)[flat > 0], return_counts=True)
    commonest = packed[np.argsort(-counts)[: min(np.count_nonzero(counts >= least), _MOST_COLOURS)]]
    return [colour for colour in commonest.view(np.uint8).reshape(-1, 4)[:, :3] if colour.max() > _BLACK]


def _fill_of(sample: Picture, colour: NDArray[np.uint8]) -> _Mask | None:
    def within(levels: int) -> _Mask:
        low, high = (tuple(int(level) + way * levels for level in colour) for way in (-1, 1))
        return cast(_Mask, cv2.inRange(sample, low, high))

    # The further the colour is from most of the film's, the more it rings, and the less it can be taken for film.
    distances = np.abs(sample[::8, ::8].astype(np.int16) - colour).max(axis=2)
    others = np.sort(distances[distances > 0])
    ripple = min(int(others[len(others) // 4]) // 2, _MOST_RIPPLE) if len(others) else 0
    ripple, least = (ripple, _LEAST_SHARE) if ripple > _LEAST_STEP else (0, _LEAST_SHARE_IF_FAINT)
    alike = within(ripple)
    if cv2.countNonZero(core := _opened(alike, _square(_RINGING_PX))) < least * alike.size:
        return None
    unlit = cast(_Mask, cv2.dilate(cv2.inRange(sample, (0,) * 3, (_UNLIT,) * 3), _square(_RINGING_PX)))
    film = ~(within(max(3 * ripple // 2, _LEAST_STEP)) | unlit)
    # Nearly all compressed glass ends here, before the slower steps.
    if _share_beside(_edge(core), film, 3) < _STEP_SHARE / 2:
        return None
    alike = _without_specks(cast(_Mask, cv2.medianBlur(alike, _RINGING_PX)))
    # A scale bar or a caption on the fill goes with it.
    fill = ~_without_specks(~alike)
    edge = _edge(fill)
    if cv2.countNonZero(alike) < least * alike.size or _share_beside(edge, film & ~fill, 3) < _STEP_SHARE:
        return None
    across, down = (_opened(edge, np.ones(shape, np.uint8)) for shape in ((1, _STRAIGHT_PX), (_STRAIGHT_PX, 1)))
    if _share_beside(edge, across | down, 3) > _DRAWN_SHARE:
        return fill
    clean = cv2.countNonZero(fill & within(1)) > cv2.countNonZero(fill) / 2
    return fill if clean and _surrounds_a_cut_out(fill, edge) else None


def _surrounds_a_cut_out(fill: _Mask, edge: _Mask) -> bool:
    pieces = cv2.connectedComponentsWithStats(~fill)[2][1:, cv2.CC_STAT_AREA]
    one_piece = pieces.max() >= max(_ONE_PIECE * pieces.sum(), _LEAST_CUT_OUT * fill.size)
    outside = fill[[0, -1]].any() or fill[:, [0, -1]].any()
    smoothed = cast(_Mask, cv2.inRange(cv2.blur(fill, (_CURVE_PX, _CURVE_PX)), (128,), (255,)))
    return bool(one_piece and outside and _share_beside(edge, _edge(smoothed), 1) > _DRAWN_SHARE)


def _share_beside(edge: _Mask, mask: _Mask, reach_px: int) -> float:
    beside = cv2.bitwise_and(edge, cv2.dilate(mask, _square(2 * reach_px + 1)))
    return cv2.countNonZero(beside) / max(cv2.countNonZero(edge), 1)


def _edge(mask: _Mask) -> _Mask:
    return cast(_Mask, cv2.subtract(mask, cv2.erode(mask, _square(3))))


def _without_specks(mask: _Mask) -> _Mask:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    kept = (stats[:, cv2.CC_STAT_AREA] >= _LEAST_SHARE * mask.size).astype(np.uint8) * np.uint8(255)
    return cast(_Mask, kept.take(np.asarray(labels, np.int32)) & mask)


def _opened(mask: cv2.typing.MatLike, shape: _Mask) -> _Mask:
    return cast(_Mask, cv2.morphologyEx(mask, cv2.MORPH_OPEN, shape))


def _square(side_px: int) -> _Mask:
    return np.ones((side_px, side_px), np.uint8)

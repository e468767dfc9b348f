"""How far the stage moved between two frames, if they show the same film at all.

A stage only slides, so under a fixed camera a motion is a shift. Shifts are in coarse pixels: the place of the later
frame's corner in the earlier frame.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from smearbox.vision.texture import FineDetail, Floats, masked, transform_shape

Shift = tuple[float, float]
# Left, top, right, bottom.
Bounds = tuple[float, float, float, float]

_PEAKS_TRIED = 3
# In standard deviations of the correlation. Unrelated frames give a highest peak of about four.
_CHANCE_PEAK = 5.0
_LEAST_OVERLAP = 0.06
_LEAST_AGREEMENT = 0.25
# Round cells line up by chance, and the fewer are compared the better they do.
_LEAST_EVIDENCE = 24.0
_CLIMB_STEPS = 4
_AT_REST_PX = 1.0
_TILE_PX = 10


class Pose(NamedTuple):
    """How one frame lies in another: its point z = x + iy is at `turn * z + shift` there.

    The angle of `turn` is how far a hand-held camera was turned, and its length is the change of scale.
    """

    shift: complex = 0j
    turn: complex = 1 + 0j

    @property
    def turned(self) -> bool:
        return abs(self.turn - 1) > 1e-9

    @property
    def inverse(self) -> "Pose":
        return Pose(-self.shift / self.turn, 1 / self.turn)

    @property
    def matrix(self) -> Floats:
        shift, turn = self
        return np.array([(turn.real, -turn.imag, shift.real), (turn.imag, turn.real, shift.imag)], np.float32)

    def at(self, point: complex) -> complex:
        return self.turn * point + self.shift

    def of(self, inner: "Pose") -> "Pose":
        """The pose of a third frame, which lies at `inner` in the frame that has this pose."""
        return Pose(self.turn * inner.shift + self.shift, self.turn * inner.turn)

    def seen_from(self, other: "Pose") -> "Pose":
        """This frame's pose in another frame, which lies in the same place at `other`."""
        return Pose((self.shift - other.shift) / other.turn, self.turn / other.turn)

    def carry(self, points: Floats) -> Floats:
        """Where rows of x and y come to lie."""
        matrix = self.matrix
        return points @ matrix[:, :2].T + matrix[:, 2]

    def bounds_of(self, bounds: Bounds) -> Bounds:
        if self.turn == 1:
            x, y = self.shift.real, self.shift.imag
            return bounds[0] + x, bounds[1] + y, bounds[2] + x, bounds[3] + y
        corners = [self.at(complex(x, y)) for x in bounds[::2] for y in bounds[1::2]]
        across, down = [corner.real for corner in corners], [corner.imag for corner in corners]
        return min(across), min(down), max(across), max(down)


@dataclass(frozen=True)
class Match:
    """Two frames of the same film. `agreement` is their correlation over the `pixels` that they share."""

    shift: Shift
    agreement: float
    pixels: int
    turn: complex = 1 + 0j

    @property
    def pose(self) -> Pose:
        return Pose(complex(*self.shift), self.turn)

    @property
    def evidence(self) -> float:
        return math.atanh(min(self.agreement, 0.99)) * math.sqrt(self.pixels)

    @property
    def at_rest(self) -> bool:
        return max(map(abs, self.shift)) <= _AT_REST_PX


def find_motion(earlier: FineDetail, later: FineDetail) -> Match | None:
    """The match of two frames, if any. Whatever sits on the sensor votes for rest, so rest comes last."""
    at_rest = None
    for guess in _likely_shifts(earlier, later):
        match = match_near(earlier, later, guess)
        if match and not match.at_rest:
            return match
        at_rest = at_rest or match
    return at_rest


def match_near(earlier: FineDetail, later: FineDetail, guess: Shift) -> Match | None:
    """The match within a few pixels of a guess, to a fraction of a pixel."""
    x, y = round(guess[0]), round(guess[1])
    climbed = []
    for _ in range(_CLIMB_STEPS):
        around = _fits_around(earlier, later, x, y)
        if around is None:
            return None
        climbed.append((x, y))
        row, column = divmod(int(around.argmax()), 3)
        # At a shift of half a pixel, each of two neighbours can point to the other.
        if (x + column - 1, y + row - 1) in climbed:
            break
        x, y = x + column - 1, y + row - 1
    else:
        return None
    first, second, pixels = _shared_film(earlier, later, x, y)
    agreement = float(np.vdot(first, second) / max(cv2.norm(first) * cv2.norm(second), 1e-6))
    match = Match((x + _summit(around[1]), y + _summit(around[:, 1])), agreement, pixels)
    if agreement < _LEAST_AGREEMENT or match.evidence < _LEAST_EVIDENCE:
        return None
    return None if match.at_rest and not agree_throughout(first, second) else match


def _likely_shifts(earlier: FineDetail, later: FineDetail) -> Iterator[Shift]:
    shape = rows, columns = transform_shape(earlier, later)
    first, second = (r.spectrum if r.spectrum.shape == shape else r.spectrum_at(shape) for r in (earlier, later))
    correlation = cv2.idft(cv2.mulSpectrums(first, second, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    energy = math.sqrt(earlier.energy * later.energy)
    chance = _CHANCE_PEAK * cv2.norm(correlation) / math.sqrt(correlation.size)
    highest = None
    for _ in range(_PEAKS_TRIED):
        _, height, _, (x, y) = cv2.minMaxLoc(correlation)
        highest = highest or height
        if height < highest / 4:
            return
        # The transform wraps round, so a peak stands for four shifts. The one that makes the peak goes on.
        shifts = product((x, x - columns), (y, y - rows))
        total, pixels, shift = max((*_product_at(earlier, later, *shift), shift) for shift in shifts)
        if total > _LEAST_AGREEMENT / 2 * pixels * energy:
            yield shift
        if height < chance:
            return
        correlation[np.ix_(np.arange(y - 3, y + 4) % rows, np.arange(x - 3, x + 4) % columns)] = 0


def _overlap(earlier: FineDetail, later: FineDetail, x: int, y: int) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
    """The same film as a part of each frame."""
    left, top = max(x, 0), max(y, 0)
    right = max(min(earlier.detail.shape[1], later.detail.shape[1] + x), left)
    bottom = max(min(earlier.detail.shape[0], later.detail.shape[0] + y), top)
    return np.s_[top:bottom, left:right], np.s_[top - y : bottom - y, left - x : right - x]


def _product_at(earlier: FineDetail, later: FineDetail, x: int, y: int) -> tuple[float, int]:
    """The frames' product at a shift, and the number of pixels in it."""
    first, second = _overlap(earlier, later, x, y)
    part = earlier.detail[first]
    if part.size < _least_shared_px(earlier, later):
        return 0.0, part.size
    return float(np.einsum("ij,ij", part, later.detail[second])), part.size


def _least_shared_px(earlier: FineDetail, later: FineDetail) -> float:
    return _LEAST_OVERLAP * min(earlier.detail.size, later.detail.size)


def _fits_around(earlier: FineDetail, later: FineDetail, x: int, y: int) -> Floats | None:
    """How well the frames fit at a shift and its eight neighbours, or None if they barely overlap."""
    first, second = _overlap(earlier, later, x, y)
    part, middle = earlier.detail[first], later.detail[second][1:-1, 1:-1]
    if not middle.size or part.size < _least_shared_px(earlier, later):
        return None
    rows, columns = middle.shape
    moved = (part[down : down + rows, across : across + columns] for down in range(3) for across in range(3))
    return np.array([-cv2.norm(each, middle, cv2.NORM_L2SQR) for each in moved], np.float32).reshape(3, 3)


def _shared_film(earlier: FineDetail, later: FineDetail, x: int, y: int) -> tuple[Floats, Floats, int]:
    first, second = _overlap(earlier, later, x, y)
    both = earlier.valid[first] & later.valid[second]
    return masked(earlier.detail[first], both), masked(later.detail[second], both), cv2.countNonZero(both)


def agree_throughout(first: Floats, second: Floats) -> bool:
    """Whether most tiles that show anything agree. Dust agrees with itself only where it lies."""
    tiles = max(first.shape[1] // _TILE_PX, 1), max(first.shape[0] // _TILE_PX, 1)
    shared, strength = (
        cv2.resize(values, tiles, interpolation=cv2.INTER_AREA)
        for values in (first * second, (first * first + second * second) / 2)
    )
    showing = strength > strength.mean() / 2
    return bool(np.quantile(shared[showing] / strength[showing], 0.3) > _LEAST_AGREEMENT)


def _summit(heights: Floats) -> float:
    """Where a parabola through three heights peaks, from the middle one."""
    before, middle, after = heights.tolist()
    return float(min(max((after - before) / max(2 * (2 * middle - before - after), 1e-9), -1), 1))

"""Recognise film in a hand-held picture, which may be turned by any angle and a little magnified.

Each dark or light spot of a relief is described by the rings of film around it, in a way that turning does not change.
Spots that resemble those of one earlier field, and lie alike, give a pose. The pixels then confirm or refute it.
Points are complex numbers, x + iy, in coarse pixels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from smearbox.reading.registration.motion import Match, Pose, agree_throughout, match_near
from smearbox.vision.texture import FineDetail, Floats, masked

Points = NDArray[np.complex64]

# Either of two pictures may be a tenth off the scale.
_MOST_MAGNIFIED = 1.25

_SPACING_PX, _MARGIN_PX = 5, 3
_FILM_PER_SPOT_PX, _MOST_SPOTS, _ASKING_ANYWAY = 36, 1500, 250
# Each ring's radius, and the most waves round it that the relief's detail can hold.
_RINGS = ((2.3, 3), (4.4, 4), (6.5, 6), (8.6, 7), (10.7, 7))
_WAVES = [(ring, waves) for ring, (_, most) in enumerate(_RINGS) for waves in range(most + 1)]
# One wave round the two inner rings gives the way that a spot faces.
_FACING = [_WAVES.index((ring, 1)) for ring in (0, 1)]
# The inner rings' means say little more than that there is a spot.
_DESCRIBING = [at for at, wave in enumerate(_WAVES) if wave not in ((0, 0), (1, 0), (0, 1))]
# The signs that noise flips least sort the spots into drawers, so a search compares only about a tenth of them.
_SORTING = [_WAVES.index(wave) for wave in ((0, 2), (1, 2), (2, 1), (2, 2), (1, 3))]
_DOUBTFUL_SIGNS = 2
_FLIPS = (np.arange(1 << _DOUBTFUL_SIGNS)[:, None] >> np.arange(_DOUBTFUL_SIGNS)) & 1
# A drawer's newest spots are all compared, and as many of its older ones, evenly spread. This bounds the time once a
# slide is longer than a negative.
_MOST_COMPARED = 1200
_SPOT = np.dtype([("field", np.int32), ("place", np.complex64), ("facing", np.complex64)])

_LEAST_LIKENESS, _PAIRS_PER_FIELD = 0.6, 48
_SAME_TURN, _SAME_PLACE_PX = 0.45, 2.5
_LEAST_PAIRS = 3
_MOST_GUESSES = 10

_STEPS, _FITTED_PIXELS, _SETTLED_PX = 8, 2000, 0.1
# The agreement that each step must have added, or the fit is given up.
_HOPELESS = 0.07
# A turn that moves the shared film less than this is a stage that slid.
_UNTURNED_PX = 0.4
_LEAST_OVERLAP = 0.06
# More than a shift needs, because a pose has more ways to fit by chance.
_LEAST_AGREEMENT, _LEAST_EVIDENCE = 0.3, 30.0


def _ring_tables() -> tuple[Points, Points]:
    """The points on all rings, and the weights that take their values to the strength and phase of each wave."""
    circles = [np.exp(2j * np.pi * np.arange(2 * most + 4) / (2 * most + 4)) for _, most in _RINGS]
    weights = [
        np.concatenate(
            [(at == ring) * circle**waves * _RINGS[at][0] ** 0.5 / len(circle) for at, circle in enumerate(circles)]
        )
        for ring, waves in _WAVES
    ]
    points = np.concatenate([radius * circle for (radius, _), circle in zip(_RINGS, circles, strict=True)])
    return points.astype(np.complex64), np.ascontiguousarray(np.transpose(weights), np.complex64)


_RING_POINTS, _RING_WEIGHTS = _ring_tables()


@dataclass(frozen=True)
class Spots:
    """A relief's spots. `looks` describe them, `signs` choose their drawers, and those `asking` are looked up."""

    place: Points
    facing: Points
    looks: NDArray[np.int8]
    signs: Floats
    light: NDArray[np.bool_]
    asking: NDArray[np.intp]

    @property
    def drawers(self) -> NDArray[np.intp]:
        return np.asarray(np.column_stack([self.signs > 0, self.light]) @ (1 << np.arange(len(_SORTING) + 1)))


def spots_of(relief: FineDetail) -> Spots:
    smooth, width = relief.smooth, relief.valid.shape[1]
    at = relief.peaks(_SPACING_PX, _MARGIN_PX, min(cv2.countNonZero(relief.valid) // _FILM_PER_SPOT_PX, _MOST_SPOTS))
    y, x = np.divmod(at, width)
    middle = smooth.take(at)

    def summit(step: int) -> Floats:
        before, after = smooth.take(at - step), smooth.take(at + step)
        return cast(Floats, np.abs(middle - before) / (np.abs(2 * middle - before - after) + 1e-9) - 0.5)

    place = (x + summit(1) + 1j * (y + summit(width))).astype(np.complex64)
    waves = (_values_at(smooth, place[:, None] + _RING_POINTS) @ _RING_WEIGHTS.view(np.float32)).view(np.complex64)
    facing = np.exp(1j * np.angle(waves[:, _FACING].sum(axis=1))).astype(np.complex64)
    waves *= np.vander(facing.conj(), _RINGS[-1][1] + 1, increasing=True)[:, [count for _, count in _WAVES]]
    looks = waves.take(_DESCRIBING, axis=1).view(np.float32)
    looks *= 127 / (np.linalg.norm(looks, axis=1, keepdims=True) + 1e-9)
    # Some from the middle too, for a wide overlap or a smaller picture that lies wholly inside this one.
    asking = np.flatnonzero(relief.near_border(x, y) | (np.arange(len(at)) % max(len(at) // _ASKING_ANYWAY, 1) == 0))
    return Spots(place, facing, np.rint(looks).astype(np.int8), waves[:, _SORTING].real, middle > 0, asking)


class SpotIndex:
    """The spots of earlier fields, which are added in rising order."""

    def __init__(self) -> None:
        self._spots = [bytearray() for _ in range(2 << len(_SORTING))]
        self._looks = [bytearray() for _ in self._spots]

    def add(self, field: int, spots: Spots) -> None:
        records = np.zeros(len(spots.place), _SPOT)
        records["field"], records["place"], records["facing"] = field, spots.place, spots.facing
        for drawer, members in _grouped(spots.drawers):
            self._spots[drawer] += records.take(members).tobytes()
            self._looks[drawer] += spots.looks[members].tobytes()

    def remove_last(self, field: int) -> None:
        for spots, looks in zip(self._spots, self._looks, strict=True):
            kept = int(np.searchsorted(np.frombuffer(spots, _SPOT)["field"], field))
            del spots[kept * _SPOT.itemsize :], looks[kept * 2 * len(_DESCRIBING) :]

    def guesses(self, spots: Spots) -> Iterator[tuple[int, Pose]]:
        """Earlier fields that may show the same film, each with this frame's pose in it, likeliest first."""
        asked, found = self._likest(spots)
        here, there = spots.place[asked], found["place"]
        first, second = _lying_alike(found["field"], here, there, found["facing"] * spots.facing[asked].conj())
        backing = np.bincount(np.concatenate([first, second]), minlength=1)
        for _ in range(_MOST_GUESSES):
            best = int(backing.argmax())
            if backing[best] < _LEAST_PAIRS - 1:
                return
            pairs = np.concatenate([[best], second[first == best], first[second == best]])
            backing[pairs] = 0
            if pose := _pose_from(here[pairs], there[pairs]):
                yield int(found["field"][best]), pose

    def _likest(self, spots: Spots) -> tuple[NDArray[np.intp], NDArray[Any]]:
        """Pairs of a spot's number and an earlier spot like it: the best few of each field, field by field."""
        doubtful = 1 << np.argsort(np.abs(spots.signs[spots.asking]), axis=1)[:, :_DOUBTFUL_SIGNS]
        drawers = (spots.drawers[spots.asking, None] ^ doubtful @ _FLIPS.T).ravel()
        asked = spots.asking.repeat(len(_FLIPS))
        looks = spots.looks.astype(np.float32)
        likeness, records = np.zeros(len(asked), np.float32), np.zeros((len(asked), _SPOT.itemsize), np.uint8)
        for drawer, asking in _grouped(drawers):
            if self._spots[drawer]:
                known = np.frombuffer(self._looks[drawer], np.int8).reshape(-1, looks.shape[1])
                older = max(len(known) - _MOST_COMPARED, 0)
                compared = np.r_[: older : older // _MOST_COMPARED + 1, older : len(known)] if older else None
                table = looks[asked[asking]] @ (known if compared is None else known[compared]).astype(np.float32).T
                best = table.argmax(axis=1)
                likeness[asking] = table[np.arange(len(best)), best]
                best = best if compared is None else compared[best]
                records[asking] = np.frombuffer(self._spots[drawer], np.uint8).reshape(len(known), -1)[best]
        found = records.view(_SPOT).ravel()
        order = np.lexsort((-likeness, found["field"]))
        order = order[likeness[order] > _LEAST_LIKENESS * 127**2]
        fields = found["field"][order]
        order = order[np.arange(len(order)) - np.searchsorted(fields, fields) < _PAIRS_PER_FIELD]
        return asked[order], found.take(order)


def match_turned(earlier: FineDetail, later: FineDetail, guess: Pose) -> Match | None:
    """The match within a few pixels of a guessed pose."""
    shared = np.flatnonzero(_laid_on(earlier.valid, later, guess) & later.valid)
    least_px = max(_LEAST_OVERLAP * min(earlier.detail.size, later.detail.size), _LEAST_EVIDENCE)
    if len(shared) < least_px:
        return None
    shared, width = shared[:: -(-len(shared) // _FITTED_PIXELS)], later.detail.shape[1]
    points = (shared % width + 1j * (shared // width)).astype(np.complex64)
    pose = _fitted(earlier, later, points, guess)
    if not pose or not _is_plausible(pose):
        return None
    middle = complex(points.mean())
    if abs(pose.turn - 1) * np.abs(points - middle).max() < _UNTURNED_PX:
        shift = pose.at(middle) - middle
        return match_near(earlier, later, (shift.real, shift.imag))
    both = _laid_on(earlier.valid, later, pose) & later.valid
    first, second = masked(_laid_on(earlier.detail, later, pose), both), masked(later.detail, both)
    agreement = float(np.vdot(first, second) / max(cv2.norm(first) * cv2.norm(second), 1e-6))
    match = Match((pose.shift.real, pose.shift.imag), agreement, cv2.countNonZero(both), pose.turn)
    if agreement < _LEAST_AGREEMENT or match.evidence < _LEAST_EVIDENCE or match.pixels < least_px:
        return None
    # Dirt and a pointer in the eyepiece turn with the picture, and agree only where they lie.
    return match if agree_throughout(first, second) else None


def _fitted(earlier: FineDetail, later: FineDetail, points: Points, pose: Pose) -> Pose | None:
    """The nearby pose at which the later frame's points best fit the earlier frame, by Gauss and Newton's method."""
    middle = complex(points.mean())
    arms = points - middle
    reach = float(np.abs(arms).max())
    wanted, right, left, below, above = _values_at(later.smooth, points + np.array([[0], [1], [-1], [1j], [-1j]]))
    slopes = (right - left + 1j * (below - above)) / 2
    swings = slopes * arms.conj() / reach
    effects = np.array([slopes.real, slopes.imag, swings.real, swings.imag], np.float32)
    solution = np.linalg.pinv(effects @ effects.T) @ effects
    for step in range(_STEPS):
        found = _values_at(earlier.smooth, (pose.turn * points + pose.shift)[None])[0]
        agreement = float(found @ wanted / (np.linalg.norm(found) * np.linalg.norm(wanted) + 1e-6))
        if agreement < min(_HOPELESS * (step + 1), _LEAST_AGREEMENT):
            return None
        # Noise steepens the slopes and so shortens the steps, by about as much as it lowers the agreement.
        x, y, stretch, twist = (solution @ (wanted - found) / max(agreement, 0.5)).tolist()
        turn = complex(stretch, twist) / reach
        pose = pose.of(Pose(complex(x, y) - turn * middle, 1 + turn))
        if abs(complex(x, y)) + abs(turn) * reach < _SETTLED_PX:
            break
    return pose


def _lying_alike(
    fields: NDArray[np.int32], here: Points, there: Points, turns: Points
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The couples among pairs of spots that one pose would explain. The pairs come field by field."""
    numbers = np.arange(len(fields))
    followers = np.searchsorted(fields, fields, "right") - numbers - 1
    first = np.repeat(numbers, followers)
    second = np.arange(len(first)) + np.repeat(numbers + 1 + followers - followers.cumsum(), followers)
    alike = np.flatnonzero(np.abs(turns[first] - turns[second]) < _SAME_TURN)
    first, second = first[alike], second[alike]
    expected = (here[second] - here[first]) * (turns[first] + turns[second]) / 2
    apart, error = np.abs(expected), np.abs(there[second] - there[first] - expected)
    alike = np.flatnonzero((apart > _SAME_PLACE_PX) & (error < _SAME_PLACE_PX + (_MOST_MAGNIFIED - 1) * apart))
    return first[alike], second[alike]


def _pose_from(here: Points, there: Points) -> Pose | None:
    source, target = (points.view(np.float32).reshape(-1, 2) for points in (here, there))
    matrix, agreeing = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=_SAME_PLACE_PX, maxIters=60)
    if matrix is None or agreeing.sum() < _LEAST_PAIRS:
        return None
    pose = Pose(complex(*matrix[:, 2]), complex(*matrix[:, 0]))
    return pose if _is_plausible(pose) else None


def _is_plausible(pose: Pose) -> bool:
    return 1 / _MOST_MAGNIFIED < abs(pose.turn) < _MOST_MAGNIFIED


def _laid_on(image: NDArray[Any], later: FineDetail, pose: Pose) -> NDArray[Any]:
    """An image of the earlier frame, as the later frame would show it."""
    way = cv2.INTER_NEAREST if image.dtype == np.uint8 else cv2.INTER_LINEAR
    return cv2.warpAffine(image, pose.matrix, later.detail.shape[::-1], flags=way | cv2.WARP_INVERSE_MAP)


def _values_at(image: Floats, points: NDArray[np.complexfloating[Any, Any]]) -> Floats:
    """An image between its pixels, at a table of points. It is 0 outside."""
    if not points.size:
        return np.zeros(points.shape, np.float32)
    places = points.astype(np.complex64).view(np.float32).reshape(*points.shape, 2)
    return cast(Floats, cv2.remap(image, places, np.zeros(0, np.float32), cv2.INTER_LINEAR))


def _grouped(drawers: NDArray[np.intp]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each drawer that occurs, with the places where it does."""
    order, start = np.argsort(drawers.astype(np.uint8), kind="stable"), 0
    for drawer, count in enumerate(np.bincount(drawers).tolist()):
        if count:
            yield drawer, order[start : start + count]
            start += count
